"""Keeping `interpolate` whole. Tracing would spell it out as arithmetic on indices."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.nn import functional


def _interpolate(
    x: torch.Tensor,
    sizes: Sequence[int] | None,
    scales: Sequence[float] | None,
    mode: str,
    align_corners: bool | None,
) -> torch.Tensor:
    result: torch.Tensor = functional.interpolate(x, sizes, scales, mode, align_corners)
    return result


torch.library.custom_op("patchkern::interpolate", _interpolate, mutates_args=()).register_fake(
    _interpolate
)
INTERPOLATE = torch.ops.patchkern.interpolate.default


def _call_whole(x: torch.Tensor, sizes: Any, scales: Any, *options: Any) -> Any:
    def per_axis(given: Any) -> Any:
        return given if isinstance(given, Sequence | None) else [given] * (x.ndim - 2)

    return INTERPOLATE(x, per_axis(sizes), scales and [*map(float, per_axis(scales))], *options)


def keep_resizing_whole(module: fx.GraphModule) -> None:
    """For a graph of torch.compile's that needs no gradients."""
    signature = inspect.signature(functional.interpolate)
    for node in module.graph.find_nodes(op="call_function", target=functional.interpolate):
        call = signature.bind(*node.args, **node.kwargs)
        call.apply_defaults()
        x, sizes, scales, mode, align_corners, *others = call.arguments.values()
        if mode in ("nearest", "bilinear") and not any(others):
            node.target, node.kwargs = _call_whole, {}
            node.args = x, sizes, scales, mode, align_corners
    module.recompile()
