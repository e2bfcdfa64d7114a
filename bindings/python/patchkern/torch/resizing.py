"""Keeping `interpolate` whole. Tracing would spell it out as arithmetic on indices."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensor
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


SCHEMA = "(Tensor x, SymInt[]? sizes, float[]? scales, str mode, bool? align_corners) -> Tensor"
torch.library.custom_op(
    "patchkern::interpolate", _interpolate, mutates_args=(), schema=SCHEMA
).register_fake(_interpolate)
INTERPOLATE = torch.ops.patchkern.interpolate.default


def interpolate_whole(*args: Any, **kwargs: Any) -> Any:
    """Stands for `interpolate`. It differs only while a plain tensor is being traced, since the
    custom operator has no derivative."""
    call = inspect.signature(functional.interpolate).bind(*args, **kwargs)
    call.apply_defaults()
    x, sizes, scales, mode, align_corners, recomputes, antialias = call.arguments.values()
    if not isinstance(x, FunctionalTensor) or x.requires_grad or antialias or mode == "area":
        return functional.interpolate(*args, **kwargs)
    sizes, scales = (
        given if isinstance(given, Sequence | None) else [given] * (x.ndim - 2)
        for given in (sizes, scales)
    )
    scales = scales and [*map(float, scales)]
    if recomputes and scales:
        pairs = zip(x.shape[2:], scales, strict=True)
        sizes, scales = [torch.sym_int(dim * scale) for dim, scale in pairs], None
    return INTERPOLATE(x, sizes, scales, mode, align_corners)
