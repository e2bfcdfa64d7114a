"""Where the strides that tracing predicts are not those that PyTorch's CPU kernels give."""

from typing import Any

import torch
from torch import fx
from torch._prims_common import suggest_memory_format
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.nn import functional

from .facts import usual

aten = torch.ops.aten


def batch_norm_as_eager(*args: Any, **kwargs: Any) -> torch.Tensor:
    """Stands for `batch_norm`. Tracing keeps its input's order in memory, while the kernel gives
    one of the standard formats."""
    y = functional.batch_norm(*args, **kwargs)
    if not isinstance(y, FunctionalTensor) or y.device.type != "cpu":
        return y
    x = args[0] if args else kwargs["input"]
    eager = torch.contiguous_format if x.is_contiguous() else suggest_memory_format(x)
    copy = y.clone(memory_format=eager)  # dropped from the trace if it is not returned
    return y if [*map(usual, y.stride())] == [*map(usual, copy.stride())] else copy


def replayed(node: fx.Node) -> Any:
    """The operator to run for a traced node. A `reshape` is traced as a view wherever the predicted
    strides allow one, and the real ones may not."""
    is_view = node.target in (aten.view.default, aten._unsafe_view.default)
    return aten.reshape.default if is_view else node.target
