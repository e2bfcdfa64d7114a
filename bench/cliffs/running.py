"""Preparing a case to be timed, and checking a few of its outputs against the definition."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from cases import Case
from numpy.typing import NDArray

import patchkern as pk

Array = NDArray[Any]
NUMPY_BORDERS = {"replicate": "edge", "circular": "wrap"}
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.standard_normal(1 << 23, np.float32)


@dataclass
class Runner:
    call: Callable[[], object]
    algorithm: str


def noise(shape: tuple[int, ...]) -> Array:
    return np.resize(NOISE[RANDOM.integers(1000) :][: np.prod(shape)], shape)


def make_input(case: Case) -> Array:
    channels = case.groups * case.inputs
    if case.channels_last:
        x = np.moveaxis(noise((case.batch, *case.size, channels)), -1, 1)
    else:
        x = noise((case.batch, channels, *case.size))
    return x if case.dtype == "float32" else np.clip(x * 40 + 128, 0, 255).astype(case.dtype)


def make_weights(case: Case) -> Array:
    """With the axes groups, outputs, inputs and taps."""
    if case.is_layer:
        return noise((case.groups, case.outputs, case.inputs, *case.kernel))
    width = 3 if case.op == "gaussian" else 0
    lines = [np.exp(-(np.linspace(-width, width, taps) ** 2) / 2) for taps in case.kernel]
    taps = reduce(np.multiply.outer, [line / line.sum() for line in lines])
    taps = noise(case.kernel) if case.op == "noise" else taps
    return np.broadcast_to(taps, (case.groups, 1, 1, *case.kernel))


def live_taps(case: Case, axis: int, output: int) -> tuple[Array, Array]:
    """An output's taps on one axis, and the cells that they read."""
    size, pad = case.size[axis], case.pad(axis)
    taps = np.arange(case.kernel[axis])
    if case.op == "transposed":
        cells, rest = np.divmod(output + pad - taps * case.dilation, case.stride)
        cells[rest != 0] = -1
    else:
        cells = output * case.stride - pad + taps * case.dilation
    if case.border != "zeros":
        mode: Any = NUMPY_BORDERS.get(case.border, case.border)
        cells = np.pad(np.arange(size), pad, mode)[cells + pad]
    live = (cells >= 0) & (cells < size)
    return taps[live], cells[live]


def check_output(case: Case, x: Array, weights: Array, y: Array, at: tuple[int, ...]) -> None:
    group, member = divmod(at[1], case.outputs)
    taps, cells = zip(*(live_taps(case, a, o) for a, o in enumerate(at[2:])), strict=True)
    inputs = np.arange(case.inputs)
    terms = x[at[0]][np.ix_(group * case.inputs + inputs, *cells)].astype(np.float64)
    if case.is_pool:
        want = terms.max() if case.op == "max" else terms.mean()
        bound = 1e-5 if case.dtype == "float32" else 0.501
    else:
        terms *= weights[group, member][np.ix_(inputs, *taps)]
        want, bound = terms.sum(), 1e-3 * np.sqrt(np.square(terms).sum()) + 1e-4
    if not abs(y[at] - want) <= bound:
        raise SystemExit(f"{case}: output {at} is {y[at]}, and should be {want}")


def prepare(case: Case, isa: str | None) -> Runner:
    x, weights = make_input(case), make_weights(case)
    padding = [case.pad(a) for a in range(len(case.size))]
    common: dict[str, Any] = {"stride": case.stride, "padding": padding, "threads": 1, "isa": isa}
    function: Callable[..., Array]
    algorithm = ""
    if case.is_pool:
        pool: Callable[..., Array] = pk.max_pool if case.op == "max" else pk.avg_pool
        function = partial(pool, kernel=case.kernel, **common)
    else:
        transposed = case.op == "transposed"
        packed = weights.swapaxes(1, 2) if transposed else weights
        function = conv = pk.Conv(
            packed.reshape(-1, *packed.shape[2:]),
            groups=case.groups,
            dilation=case.dilation,
            padding_mode=case.border,
            transposed=transposed,
            **common,
        )
        algorithm = conv.plan(x).algorithm
    y = function(x)
    for at in np.zeros(y.ndim, int), np.subtract(y.shape, 1), RANDOM.integers(y.shape):
        check_output(case, x, weights, y, tuple(map(int, at)))
    return Runner(partial(function, x, out=y), algorithm)
