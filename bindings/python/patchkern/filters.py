"""FIR filtering: of whole arrays, and of streams."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arguments import PerAxis, Tensor, as_array, as_float32, is_complex_type

_IQ_TYPES = {"ci16": 1, "ci8": 2, "cu8": 3}  # the values of pk_iq_type


def _as_taps(values: Any) -> NDArray[Any]:
    array = as_array(values, "taps")
    if array.dtype.kind == "c":
        return array.astype(np.complex64, copy=False)
    return as_float32(array, "taps")


def _convolve(x: Any, taps: Any, mode: str, method: str, axes: Any, *rest: Any) -> NDArray[Any]:
    if isinstance(x, (list, tuple)):
        x = _as_taps(x)
    if type(taps) is not np.ndarray or taps.dtype != np.float32:
        taps = _as_taps(taps)
    if axes is not None:
        axes = tuple(axes) if np.ndim(axes) else (axes,)
    return _core.convolve(x, taps, mode, method, axes, *rest)


def convolve(
    x: Tensor,
    taps: Tensor,
    mode: str = "full",
    method: str = "auto",
    *,
    axes: PerAxis | None = None,
    boundary: str = "zeros",
    out: Tensor | None = None,
    threads: int | None = None,
    isa: str | None = None,
) -> NDArray[Any]:
    """Convolves two arrays, as scipy.signal.convolve does. The result is float32 or complex64.

    Args:
        x: A list, or an array of float32, complex64, or 8-bit or 16-bit integers; 1 to 4 axes.
        taps: Real or complex, with as many axes. They may be larger than x.
        mode: "full", "same" or "valid".
        method: "auto", "direct" or "fft".
        axes: Those to convolve along, as in scipy.signal.fftconvolve; by default all.
        boundary: What lies outside x in the mode "same": one of Conv's padding modes.
        out: Takes the result. It may not overlap x.
        threads: At most this many. A single signal of floats takes one.
        isa: One of isas(); by default PATCHKERN_ISA, or else the fastest.
    """
    return _convolve(x, taps, mode, method, axes, boundary, out, threads, isa, False)


def correlate(
    x: Tensor,
    taps: Tensor,
    mode: str = "full",
    method: str = "auto",
    *,
    axes: PerAxis | None = None,
    boundary: str = "zeros",
    out: Tensor | None = None,
    threads: int | None = None,
    isa: str | None = None,
) -> NDArray[Any]:
    """convolve() with the taps reversed and conjugated, as scipy.signal.correlate is."""
    return _convolve(x, taps, mode, method, axes, boundary, out, threads, isa, True)


@dataclass(frozen=True)
class FirInfo:
    """How a filter runs."""

    isa: str
    algorithm: str
    transform: int
    """The points of the largest FFT; 0 for none."""


def _sample_type(dtype: DTypeLike) -> tuple[bool, int]:
    """Whether the samples are complex, and their pk_iq_type."""
    if isinstance(dtype, str) and dtype in _IQ_TYPES:
        return True, _IQ_TYPES[dtype]
    return is_complex_type(dtype, "float32 or complex64, or for IQ 'ci16', 'ci8' or 'cu8'"), 0


class Fir(_core.Fir):
    """A FIR filter that keeps its history and its phase from one chunk to the next.

    ``fir(chunk, out=None)`` takes any length, with time last and any strides. Joined, the results
    and ``flush()`` are ``scipy.signal.upfirdn(taps, signal, up, down)``. An ``out`` may be longer
    than the result, which is then a view of its start; it may be the chunk itself when the rate
    is kept. One thread at a time uses a Fir, but any may call ``set_taps`` and
    ``set_frequency``.

    Args:
        taps: Real or complex, and finite: (count,), or (channels, count) for each channel's own,
            or a matrix (outputs, inputs, count), which turns (inputs, time) into (outputs, time).
        up, down: The output's rate is up / down times the input's.
        channels: Chunks have the shape (channels, time). By default they have one axis, unless
            the taps have more.
        dtype: The samples': "float32" or "complex64". Results are complex if these or the taps are.
            "ci16", "ci8" and "cu8" are a radio's IQ, in chunks of shape (..., time, 2): int16
            over 32768, int8 over 128, and uint8 less 127.5 over 128.
        frequency: Tunes complex samples: input i is first multiplied by
            exp(-2j * pi * frequency * i). It is in cycles per input sample, from -1 to 1.
        block: The usual length of a chunk. It is only a hint; the default suits long chunks.
        interleaved: A hint that chunks are transposed (time, channels) arrays.
        max_taps: The most that set_taps will be given; by default as many as now.
        algorithm: "auto", "direct", "fft" or "partitioned".
        isa: One of isas(); by default PATCHKERN_ISA, or else the fastest.
        flush_denormals: Treats denormal numbers as zero during a call.
    """

    def __init__(
        self,
        taps: Tensor,
        *,
        up: int = 1,
        down: int = 1,
        channels: int | None = None,
        dtype: DTypeLike = "float32",
        frequency: float = 0.0,
        block: int | None = None,
        interleaved: bool = False,
        max_taps: int | None = None,
        algorithm: str = "auto",
        isa: str | None = None,
        flush_denormals: bool = True,
    ) -> None:
        is_complex, iq = _sample_type(dtype)
        values = np.asarray(_as_taps(taps), order="C")
        if values.ndim > 3:
            raise ValueError(
                f"taps has shape {values.shape}; it must be (count,), (channels, count) or "
                "(outputs, inputs, count)"
            )
        if values.ndim > 1 and channels is None:
            channels = values.shape[-2]
        outputs = len(values) if values.ndim == 3 else None
        self._tap_dtype = values.dtype
        complex_parts = (is_complex, values.dtype.kind == "c")
        super().__init__(
            values,
            (up, down, channels, block, max_taps, outputs),
            (*complex_parts, values.ndim == 2, interleaved, not flush_denormals),
            iq,
            frequency,
            algorithm,
            isa,
        )

    @property
    def info(self) -> FirInfo:
        return FirInfo(*self._describe())

    def set_taps(self, taps: Tensor, *, crossfade: int = 0) -> None:
        """Swaps in new taps, of the first ones' kind, from the next chunk on.

        History and phase are kept. The output fades over ``crossfade`` samples to what the new
        taps give; taps set during a fade wait for the first chunk after it.
        """
        real = self._tap_dtype.kind != "c"
        values = as_float32(taps, "taps") if real else _as_taps(taps)
        self._set_taps(np.asarray(values, self._tap_dtype, order="C"), crossfade)

    def copy(self) -> Self:
        """An independent filter with the same taps, history and phase."""
        other = self._copy()
        vars(other).update(vars(self))
        return other

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()
