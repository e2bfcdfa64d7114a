"""A backend for inference with ``torch.compile(model, backend="patchkern")``.

PyTorch traces the model into ATen operators. Runs of those that hold a convolution or a product
with weights become patchkern graphs, and PyTorch runs the rest.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import RestartAnalysis
from torch.autograd import forward_ad
from torch.nn import functional

from .partition import hand_over
from .resizing import interpolate_whole
from .strides import batch_norm_as_eager

__all__ = ["backend"]

STAND_INS = {functional.interpolate: interpolate_whole, functional.batch_norm: batch_norm_as_eager}


def _use_stand_ins(module: fx.GraphModule) -> None:
    for target, stand_in in STAND_INS.items():
        for node in module.graph.find_nodes(op="call_function", target=target):
            node.target = stand_in
    module.recompile()


def _needs_gradients(module: fx.GraphModule) -> bool:
    (output,) = module.graph.find_nodes(op="output")
    values = (node.meta.get("example_value") for node in output.all_input_nodes)
    return any(isinstance(value, torch.Tensor) and value.requires_grad for value in values)


def _compile(module: fx.GraphModule, example_inputs: Sequence[Any]) -> Any:
    """None where PyTorch had better run the graph as it was written."""
    if any(
        getattr(node.target, "__name__", "") == "_enter_dual_level" for node in module.graph.nodes
    ):
        return None  # resizing would drop its tangents
    gains = False

    def for_inference(graph: fx.GraphModule, _: Sequence[Any]) -> Any:
        nonlocal gains
        facts: Any = torch._guards.TracingContext.get().fw_metadata
        changed = {i for i, given in enumerate(facts.input_info) if given.mutates_data}
        ours = hand_over(graph, set(facts.static_input_indices), changed)
        gains = ours is not None
        return make_boxed_func((ours or graph).forward)

    _use_stand_ins(module)
    compiled = aot_autograd(
        fw_compiler=lambda graph, _: make_boxed_func(graph.forward),
        inference_compiler=for_inference,
    )(module, example_inputs)
    return compiled if gains else None


def backend(module: fx.GraphModule, example_inputs: Sequence[Any], **_: Any) -> Any:
    """What ``backend="patchkern"`` names. It may also be given to torch.compile itself, whose
    ``mode`` and ``options`` it ignores."""
    if _needs_gradients(module):
        warnings.warn(
            "patchkern leaves a graph that needs gradients to PyTorch; for inference, call the "
            "model under torch.no_grad() or torch.inference_mode()",
            stacklevel=2,
        )
        return module.forward
    try:
        compiled = _compile(module, example_inputs)
    except RestartAnalysis:  # PyTorch's way to trace again
        raise
    except Exception as error:
        warnings.warn(f"patchkern leaves a graph to PyTorch: {error!r}", stacklevel=2)
        compiled = None
    if compiled is None:
        return module.forward

    def run(*inputs: Any) -> Any:
        """PyTorch does not trace again for inputs with tangents, which a subgraph would drop."""
        return (compiled if forward_ad._current_level < 0 else module.forward)(*inputs)

    return run
