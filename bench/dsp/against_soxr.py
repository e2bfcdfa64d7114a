"""Times pk.resample and pk.Resampler beside the soxr package at its quality HQ, from Python."""

from collections.abc import Callable
from functools import partial
from timeit import Timer
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

import patchkern as pk

Call = Callable[[], Any]
Rates = tuple[int, int]


def race(name: str, ours: Call, peer: Call, runs: int = 1) -> None:
    turns = [[Timer(call).timeit(runs) / runs for call in (ours, peer)] for _ in range(15)]
    best = 1e6 * np.min(turns, axis=0)
    print(f"{name:48} {best[0]:9.2f} {best[1]:9.2f} {best[1] / best[0]:6.2f}")


def burst(rates: Rates, frames: int, channels: int) -> NDArray[np.float32]:
    """A tone in the pass band that fades in and out, as (time, channels)."""
    tone = np.sin(0.3 * min(rates) / rates[0] * np.arange(frames)) * np.hanning(frames)
    return np.tile(tone.astype(np.float32)[:, None], channels)


def whole(rates: Rates, frames: int, channels: int) -> None:
    x = burst(rates, frames, channels)
    want = soxr.resample(x, *rates)
    if not np.abs(pk.resample(x.T, *rates).T[: len(want)] - want).max() < 1e-3:
        raise SystemExit(f"the results differ for {rates}")
    name = f"{rates[0]} to {rates[1]}, {frames} frames of {channels}"
    race(name, partial(pk.resample, x.T, *rates), partial(soxr.resample, x, *rates))


def stream(rates: Rates, block: int, channels: int) -> None:
    x = np.random.default_rng(0).standard_normal((block, channels), np.float32)
    ours = partial(pk.Resampler, *rates, channels=channels, block=block)
    peer = partial(soxr.ResampleStream, *rates, channels)
    name = f"{rates[0]} to {rates[1]}, blocks of {block} of {channels}"
    race(name, partial(ours(), x.T), partial(peer().resample_chunk, x), 500)
    race("  making that stream", ours, peer, 5)


if __name__ == "__main__":
    print(f"{'microseconds':48} {'patchkern':>9} {'soxr':>9} {'ratio':>6}")
    for pair in [(44100, 48000), (48000, 44100), (48000, 16000), (8000, 48000), (44100, 48001)]:
        for length, count in [(441000, 1), (441000, 2), (16000, 1), (1000, 1)]:
            whole(pair, length, count)
    whole((384000, 100), 3840000, 1)
    whole((1, 1000), 1000, 1)
    whole((44100, 48000), 8000, 256)
    for pair in [(44100, 48000), (48000, 16000)]:
        for length, count in [(64, 1), (64, 2), (480, 2)]:
            stream(pair, length, count)
