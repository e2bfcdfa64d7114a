"""Patch extraction (im2col) and its adjoint (col2im)."""

from collections.abc import Sequence
from typing import Any

from . import _core
from ._arguments import Padding, PerAxis, Tensor


def unfold(
    x: Tensor,
    kernel: PerAxis,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    rows: tuple[int, int] | None = None,
    order: str = "channel_major",
    pad_value: float | None = None,
    out: Tensor | None = None,
    threads: int | None = None,
    isa: str | None = None,
) -> Any:
    """The windows of ``x`` as columns: (batch, channels * taps, outputs), as in PyTorch.

    Each patch is contiguous in memory when ``x`` is channels-last.

    Args:
        x: The axes batch, channels and 1 to 4 of space, with any strides.
        rows: (begin, end), for only those outputs on the first spatial axis.
        order: Of a patch's elements: "channel_major", as in OIHW weights, or "tap_major", as in
            OHWI and HWIO weights. The second is the faster for channels-last tensors.
        pad_value: What lies in the padding; by default 0.
    """
    window = kernel, stride, dilation, padding
    return _core.unfold(x, pad_value, window, rows, order, out, threads, isa)


def fold(
    patches: Tensor,
    output_size: Sequence[int],
    kernel: PerAxis,
    *,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    padding: Padding = 0,
    rows: tuple[int, int] | None = None,
    order: str = "channel_major",
    accumulate: bool = False,
    out: Tensor | None = None,
    threads: int | None = None,
    isa: str | None = None,
) -> Any:
    """The adjoint of unfold: sums float32 patches into an image of that spatial size.

    With ``accumulate`` it adds to ``out``, so that patches may come a few rows at a time.
    """
    if not hasattr(output_size, "__len__"):
        raise ValueError(f"output_size is {output_size!r}; it must have an int for each axis")
    window = kernel, stride, dilation, padding
    size = tuple(output_size)
    return _core.fold(patches, size, accumulate, window, rows, order, out, threads, isa)
