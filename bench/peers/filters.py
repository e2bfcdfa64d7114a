"""Times large kernels beside SciPy, and blurs, boxes and maxima beside OpenCV, on one thread.

Results are verified first, the two take turns, and the best time of each counts. Both allocate
their results.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import best_seconds

import patchkern as pk

Array = NDArray[Any]
Case = tuple[str, Callable[[], Array], Callable[[], Array]]
RANDOM = np.random.default_rng(0)
IMAGE = (1080, 1920)


def noise(*shape: int) -> Array:
    return RANDOM.standard_normal(shape, np.float32)


def name_of(*shapes: tuple[int, ...]) -> str:
    return " with ".join("x".join(map(str, shape)) for shape in shapes)


def through_conv(conv: pk.Conv, x: Array) -> Array:
    result: Array = conv(x[None, None])[0, 0]
    return result


def large() -> Iterator[Case]:
    from scipy.signal import fftconvolve

    for size, kernel, rank in [
        (100_000, 1001, 1),
        (480_000, 48_001, 1),
        (512, 31, 2),
        (2048, 65, 2),
        (1000, 257, 2),
        (64, 15, 3),
        (128, 31, 3),
    ]:
        x, taps = noise(*[size] * rank), noise(*[kernel] * rank)
        conv = pk.Conv(np.flip(taps)[None, None], padding="same", threads=1)
        peer = partial(fftconvolve, x, taps, "same")
        name = name_of(x.shape, taps.shape)
        yield f"Conv, {name}", partial(through_conv, conv, x), peer
        yield f"convolve, {name}", partial(pk.convolve, x, taps, "same", threads=1), peer


def shapes() -> Iterator[Case]:
    from scipy.signal import fftconvolve

    for sizes in [((1, 100_000), (32, 512)), ((1000, 1), (1, 1000)), ((100,), (5,))]:
        x, taps = (noise(*size) for size in sizes)
        peer: Callable[..., Array] = fftconvolve if x.ndim > 1 else np.convolve
        yield name_of(*sizes), partial(pk.convolve, x, taps, threads=1), partial(peer, x, taps)


def blur(x: Array, taps: Array) -> Callable[[], Array]:
    taps = np.float32(taps).reshape(taps.shape + (1,) * (x.ndim - 2))
    return partial(pk.correlate, x, taps, "same", boundary="reflect", threads=1)


def gaussians() -> Iterator[Case]:
    import cv2

    colours = RANDOM.integers(0, 256, (*IMAGE, 3), np.uint8)
    for x in noise(*IMAGE), noise(*IMAGE, 3), colours:
        for size in (5,) if x is colours else (5, 9, 15, 31, 51):
            line = cv2.getGaussianKernel(size, size / 6)
            peer = partial(cv2.GaussianBlur, x, (size, size), size / 6)
            yield f"{x.dtype} {name_of(x.shape, (size, size))}", blur(x, line * line.T), peer


def boxes() -> Iterator[Case]:
    import cv2

    for x in noise(*IMAGE), noise(*IMAGE, 3):
        for size in 3, 7, 15, 31, 151, 501:
            ours = blur(x, np.full((size, size), 1 / size**2))
            yield name_of(x.shape, (size, size)), ours, partial(cv2.blur, x, (size, size))


def maximum(x: Array, size: int) -> Array:
    image = np.atleast_3d(x).transpose(2, 0, 1)[None]
    result: Array = pk.max_pool(image, size, stride=1, padding=size // 2, threads=1)
    return result[0].transpose(1, 2, 0).reshape(x.shape)


def maxima() -> Iterator[Case]:
    import cv2

    for shape in IMAGE, (*IMAGE, 3):
        for x in noise(*shape), RANDOM.integers(0, 256, shape, np.uint8):
            for size in 3, 5, 9, 31, 151:
                peer = partial(cv2.dilate, x, np.ones((size, size), np.uint8))
                yield f"{x.dtype} {name_of(shape, (size, size))}", partial(maximum, x, size), peer


GROUPS = {group.__name__: group for group in (large, shapes, gaussians, boxes, maxima)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    names = parser.parse_args().groups
    if {"gaussians", "boxes", "maxima"} & set(names):
        import cv2

        cv2.setNumThreads(1)
    for group in names:
        print(f"{group:48} patchkern, ms     peer, ms    ratio")
        for name, ours, peer in GROUPS[group]():
            want = peer()
            bound = 1e-2 if want.dtype == np.uint8 else 1e-4  # OpenCV rounds a blur of bytes
            if not np.linalg.norm(ours() - want * 1.0) <= bound * np.linalg.norm(want * 1.0):
                raise SystemExit(f"{name}: the results differ")
            own, other = best_seconds([ours, peer], 0.1)
            print(f"  {name:46} {own * 1e3:13.4f} {other * 1e3:12.4f} {other / own:7.2f}x")


if __name__ == "__main__":
    main()
