"""Times resampling and one-shot convolution beside SciPy and NumPy, from Python."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import signal

import patchkern as pk

Call = Callable[[], Any]
rng = np.random.default_rng(0)


def compare(name: str, ours: Call, *peers: Call) -> None:
    """Checks our result against the first peer's, and then times all of them in turns."""
    want = peers[0]()
    if not np.linalg.norm(ours() - want) <= 1e-4 * np.linalg.norm(want):
        raise SystemExit(f"{name}: the results differ")
    best = [np.inf] * (1 + len(peers))
    end = time.perf_counter() + 0.2
    while time.perf_counter() < end:
        for i, call in [*enumerate([ours, *peers])] * 2 + [(0, ours)] * 3:
            start = time.perf_counter()
            call()
            best[i] = min(best[i], time.perf_counter() - start)
    print(
        f"{name:44} {1e6 * best[0]:9.1f} {1e6 * min(best[1:]):9.1f} {min(best[1:]) / best[0]:7.1f}"
    )


def resample(up: int, down: int) -> None:
    """With the filter that scipy.signal.resample_poly designs."""
    taps = signal.firwin(20 * max(up, down) + 1, 1 / max(up, down)).astype(np.float32)
    x = rng.standard_normal(65536, np.float32)
    fir = pk.Fir(taps, up=up, down=down)
    compare(
        f"upfirdn {up}/{down}, {len(taps)} taps, {len(x)} samples",
        lambda: np.concatenate([fir(x), fir.flush()]),
        partial(signal.upfirdn, taps, x, up, down),
    )


def convolve(size: tuple[int, ...], taps_size: tuple[int, ...]) -> None:
    x, taps = (rng.standard_normal(shape, np.float32) for shape in (size, taps_size))
    peers: list[Any] = [signal.fftconvolve, signal.oaconvolve]
    if x.size * taps.size < 1e7:
        peers.append(np.convolve if x.ndim == 1 else signal.convolve2d)
    calls = [partial(function, x, taps) for function in [pk.convolve, *peers]]
    compare(f"convolve {size} with {taps_size}", *calls)


if __name__ == "__main__":
    print(f"{'microseconds':44} {'patchkern':>9} {'best peer':>9} {'ratio':>7}")
    for rates in [(160, 147), (147, 160), (2, 1), (1, 4)]:
        resample(*rates)
    for length, count in [(100, 5), (1000, 31), (1000, 1000), (65536, 8), (65536, 1000)]:
        convolve((length,), (count,))
    convolve((200_000,), (200_000,))
    for side, taps_side in [(32, 3), (512, 3), (512, 9), (512, 15), (512, 21), (512, 101)]:
        convolve((side, side), (taps_side, taps_side))
