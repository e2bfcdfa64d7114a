"""Changing a signal's sample rate, and designing low-pass filters."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arguments import Tensor, as_array, is_complex_type


def _not_zero(name: str, value: float) -> float:
    """To the C library, 0 would mean the default."""
    if value == 0:
        raise ValueError(f"{name} may not be 0")
    return value


def lowpass(
    passband: float,
    stopband: float,
    *,
    rate: float = 1.0,
    attenuation: float = 120.0,
    gain: float = 1.0,
) -> NDArray[np.float32]:
    """The taps of a linear-phase low-pass filter: an odd number, from a Kaiser window.

    Args:
        passband, stopband: Where the one ends and the other starts, from 0 to rate / 2.
        rate: The filter's sample rate. For a Fir with `up`, that is up times the input's.
        attenuation: How far down the stop band and the pass band's ripple are: 20 to 140 dB.
        gain: In the pass band. For a Fir with `up`, give up.
    """
    return _core.lowpass(
        passband,
        stopband,
        _not_zero("rate", rate),
        _not_zero("attenuation", attenuation),
        _not_zero("gain", gain),
    )


def resample(
    x: Tensor,
    in_rate: float,
    out_rate: float,
    *,
    quality: str = "high",
    out: Tensor | None = None,
    isa: str | None = None,
) -> NDArray[Any]:
    """A whole signal at another rate: ceil(n * out_rate / in_rate) outputs, with no delay.

    Args:
        x: A list, or an array of float32, complex64, or 8-bit or 16-bit integers. Time is last.
        in_rate, out_rate: In any one unit. Equal rates give a copy.
        quality: "low", "medium", "high" or "best".
        out: Takes the float32 or complex64 result, for an x of one or two axes.
        isa: One of isas(); by default PATCHKERN_ISA, or else the fastest.
    """
    signal = as_array(x, "x")
    kind = signal.dtype.kind
    if (kind in "iu" and signal.itemsize <= 2) or (isinstance(x, (list, tuple)) and kind in "iufc"):
        signal = signal.astype(np.complex64 if kind == "c" else np.float32)
    if out is not None and signal.ndim > 2:
        raise ValueError(f"x has {signal.ndim} axes; with out, it must have one or two")
    if out is not None or signal.ndim < 2 or (signal.ndim == 2 and len(signal)):
        return _core.resample(signal, in_rate, out_rate, quality, out, isa)
    *batch, length = signal.shape
    rows = math.prod(batch)
    flat = signal.reshape(rows, length) if rows else np.zeros((1, length), signal.dtype)
    result = _core.resample(flat, in_rate, out_rate, quality, None, isa)
    return result[:rows].reshape(*batch, result.shape[-1])


@dataclass(frozen=True)
class ResamplerInfo:
    """What a resampler does to a signal."""

    isa: str
    quality: str
    passband: float
    """Where the pass band ends, in the rates' unit."""
    stopband: float
    """Where the stop band starts."""
    attenuation: float
    """Of aliases, images and noise, in dB."""
    ratio: float
    """The outputs for each input, now. set_ratio takes min_ratio to max_ratio."""
    min_ratio: float
    max_ratio: float
    latency: float
    """The signal's delay in input samples, which never changes."""
    delay: int
    """The same in outputs."""


class Resampler(_core.Resampler):
    """Changes the rate of a stream, by a ratio that may itself change.

    ``resampler(chunk, out=None)`` takes any length, with time last and any strides. Joined, the
    results and ``flush()`` are ``delay`` outputs and then what ``resample`` gives. An ``out`` may
    be longer than the result, which is then a view of its start. One thread at a time uses a
    Resampler.

    Args:
        in_rate, out_rate: In any one unit.
        channels: Chunks have the shape (channels, time). By default they have one axis.
        quality: "low", "medium", "high" or "best".
        dtype: The samples': "float32" or "complex64".
        block: The usual length of a chunk. It is only a hint; the default suits long chunks.
        min_ratio: The lowest that set_ratio will be given, for which the filter is designed. By
            default it is designed for out_rate / in_rate, and the ratio may fall by 10%.
        isa: One of isas(); by default PATCHKERN_ISA, or else the fastest.
        flush_denormals: Treats denormal numbers as zero during a call.
    """

    def __init__(
        self,
        in_rate: float,
        out_rate: float,
        *,
        channels: int | None = None,
        quality: str = "high",
        dtype: DTypeLike = "float32",
        block: int | None = None,
        min_ratio: float | None = None,
        isa: str | None = None,
        flush_denormals: bool = True,
    ) -> None:
        lowest = 0.0 if min_ratio is None else _not_zero("min_ratio", min_ratio)
        flags = (is_complex_type(dtype), not flush_denormals)
        super().__init__(in_rate, out_rate, quality, channels, block, lowest, *flags, isa)

    @property
    def info(self) -> ResamplerInfo:
        return ResamplerInfo(*self._describe())

    @property
    def delay(self) -> int:
        """The signal's delay in outputs: exact at the first ratio, and rounded at any other."""
        return self.info.delay
