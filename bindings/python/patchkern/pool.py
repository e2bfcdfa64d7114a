"""Pooling over 1 to 4 spatial axes."""

from typing import Any

from . import _core
from ._arguments import Padding, PerAxis, Tensor

_MAX, _AVERAGE, _SUM, _LP = range(4)


def max_pool(
    x: Tensor,
    kernel: PerAxis | None,
    *,
    stride: PerAxis | None = None,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    ceil_mode: bool = False,
    return_indices: bool = False,
    index_order: str = "plane",
    input_scale: float | None = None,
    input_zero_point: int = 0,
    output_scale: float | None = None,
    output_zero_point: int | None = None,
    out: Tensor | None = None,
    threads: int | None = None,
    isa: str | None = None,
) -> Any:
    """The largest value in each window, or NaN if it holds one. Padding is never read.

    Args:
        x: float32, int8 or uint8, with the axes batch, channels and space, and any strides.
            The result is channels-last in memory when ``x`` is.
        kernel: One int, or one for each spatial axis. None pools each whole image.
        stride: By default the kernel.
        padding: The same, or a (before, after) pair for each axis, or "valid", "same",
            "same_upper" or "same_lower".
        ceil_mode: Keeps a last window that overhangs padding given in numbers.
        return_indices: Returns (values, int64 indices). An empty window's index is -1.
        index_order: "plane" counts within one channel of one image, as PyTorch does; "tensor"
            and "column_major" count within all of ``x``, as ONNX's storage orders 0 and 1 do.
        input_scale, input_zero_point: An 8-bit q stands for scale * (q - zero point).
        output_scale, output_zero_point: By default those of the input.
        threads: At most this many; by default OpenMP's number.
        isa: One of isas(); by default PATCHKERN_ISA, or else the fastest.
    """
    window = kernel, stride, dilation, padding, ceil_mode
    scales = input_scale, input_zero_point, output_scale, output_zero_point
    indices = index_order if return_indices else None
    return _core.pool(x, _MAX, window, False, None, indices, scales, out, threads, isa)


def avg_pool(
    x: Tensor,
    kernel: PerAxis | None,
    *,
    stride: PerAxis | None = None,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    input_scale: float | None = None,
    input_zero_point: int = 0,
    output_scale: float | None = None,
    output_zero_point: int | None = None,
    out: Tensor | None = None,
    threads: int | None = None,
    isa: str | None = None,
) -> Any:
    """The mean of each window. The arguments are those of max_pool.

    With ``count_include_pad`` the divisor counts padding, but never a ceil-mode overhang.
    """
    window = kernel, stride, dilation, padding, ceil_mode
    scales = input_scale, input_zero_point, output_scale, output_zero_point
    return _core.pool(x, _AVERAGE, window, count_include_pad, None, None, scales, out, threads, isa)


def sum_pool(
    x: Tensor,
    kernel: PerAxis | None,
    *,
    stride: PerAxis | None = None,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    ceil_mode: bool = False,
    input_scale: float | None = None,
    input_zero_point: int = 0,
    output_scale: float | None = None,
    output_zero_point: int | None = None,
    out: Tensor | None = None,
    threads: int | None = None,
    isa: str | None = None,
) -> Any:
    """The sum of each window. The arguments are those of max_pool."""
    window = kernel, stride, dilation, padding, ceil_mode
    scales = input_scale, input_zero_point, output_scale, output_zero_point
    return _core.pool(x, _SUM, window, False, None, None, scales, out, threads, isa)


def lp_pool(
    x: Tensor,
    kernel: PerAxis | None,
    *,
    stride: PerAxis | None = None,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    ceil_mode: bool = False,
    p: float = 2,
    out: Tensor | None = None,
    threads: int | None = None,
    isa: str | None = None,
) -> Any:
    """The Lp norm of each window of a float32 tensor. The arguments are those of max_pool."""
    window = kernel, stride, dilation, padding, ceil_mode
    return _core.pool(x, _LP, window, False, p, None, (None,) * 4, out, threads, isa)
