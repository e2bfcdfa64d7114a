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

from .partition import hand_over
from .resizing import keep_resizing_whole

__all__ = ["backend"]


def _weight_positions() -> set[int]:
    """The inputs that are parameters or buffers, and that the graph does not change."""
    facts: Any = torch._guards.TracingContext.get().fw_metadata
    return {i for i in facts.static_input_indices if not facts.input_info[i].mutates_data}


def _compile(module: fx.GraphModule, _: Sequence[Any]) -> Any:
    return make_boxed_func(hand_over(module, _weight_positions()).forward)


def backend(module: fx.GraphModule, example_inputs: Sequence[Any]) -> Any:
    """What ``backend="patchkern"`` names. It may also be given to torch.compile itself."""
    tensors = (value for value in example_inputs if isinstance(value, torch.Tensor))
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        warnings.warn(
            "patchkern leaves a graph that needs gradients to PyTorch; for inference, call the "
            "model under torch.no_grad() or torch.inference_mode()",
            stacklevel=2,
        )
        return module.forward
    keep_resizing_whole(module)
    compiler = aot_autograd(
        fw_compiler=lambda graph, _: make_boxed_func(graph.forward), inference_compiler=_compile
    )
    return compiler(module, example_inputs)
