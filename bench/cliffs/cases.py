"""Random layers, pools and filters from a very wide range, and their neighbours."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

BORDERS = ("zeros", "reflect", "replicate", "circular", "symmetric")
# Between a case that is all overhead and one that makes a search slow.
LEAST_WORK, MOST_PRODUCTS, MOST_ELEMENTS = 2e5, 1e9, 4e6


@dataclass(frozen=True)
class Case:
    """A filter is a depthwise convolution whose channels share a kernel."""

    op: str  # conv, transposed, max, average, or a filter: noise, gaussian or box
    size: tuple[int, ...]
    kernel: tuple[int, ...]
    batch: int = 1
    groups: int = 1
    inputs: int = 1  # of a group
    outputs: int = 1
    stride: int = 1
    dilation: int = 1
    padded: bool = True
    border: str = "zeros"
    channels_last: bool = False
    dtype: str = "float32"

    @property
    def is_pool(self) -> bool:
        return self.op in ("max", "average")

    @property
    def is_layer(self) -> bool:
        return self.op in ("conv", "transposed")

    def pad(self, axis: int) -> int:
        return (self.kernel[axis] - 1) * self.dilation // 2 if self.padded else 0

    def output(self, axis: int) -> int:
        spare = (self.kernel[axis] - 1) * self.dilation - 2 * self.pad(axis)
        if self.op == "transposed":
            return (self.size[axis] - 1) * self.stride + spare + 1
        return (self.size[axis] - spare - 1) // self.stride + 1

    def pairs(self, axis: int) -> int:
        """The pairs of an output and a tap on one axis whose input is not a zero of the padding."""
        count, limit = self.output(axis), self.size[axis]
        if self.op == "transposed":
            count, limit = limit, count
        if self.border != "zeros":
            return count * self.kernel[axis]
        starts = (tap * self.dilation - self.pad(axis) for tap in range(self.kernel[axis]))
        return sum(
            max(0, min(count, -((start - limit) // self.stride)) - max(0, -(start // self.stride)))
            for start in starts
        )

    def work(self) -> tuple[int, ...]:
        """Its products, inputs, outputs and weights. A time may grow as fast as any of them."""
        axes = range(len(self.size))
        images, pairs = self.batch * self.groups, self.inputs * self.outputs
        return (
            images * pairs * math.prod(map(self.pairs, axes)),
            images * self.inputs * math.prod(self.size),
            images * self.outputs * math.prod(map(self.output, axes)),
            self.groups * pairs * math.prod(self.kernel) if self.is_layer else 1,
        )

    def is_legal(self) -> bool:
        numbers = (*self.size, *self.kernel, self.groups, self.inputs, self.outputs, self.dilation)
        return min(numbers) > 0 and all(
            self.output(a) > 0 and (self.border == "zeros" or self.pad(a) < size)
            for a, size in enumerate(self.size)
        )

    def is_worth_timing(self) -> bool:
        products, *elements = self.work()
        return (
            products > 0
            and max(elements) <= MOST_ELEMENTS
            and products + 8 * sum(elements) >= LEAST_WORK
            and (products <= MOST_PRODUCTS or not self.is_layer)
        )


def number(dice: Random, most: int) -> int:
    """Uniform in the logarithm; a third are powers of two."""
    bits = dice.uniform(0, math.log2(most))
    return int(2 ** round(bits) if dice.random() < 1 / 3 else round(2**bits))


def draw_layer(dice: Random, size: tuple[int, ...]) -> Case:
    taps = dice.choice([1, 1, 3, 3, 3, 5, 7, number(dice, 32)])
    op = dice.choice(["conv"] * 4 + ["transposed"])
    groups, inputs, outputs = dice.choice(
        [(1, number(dice, 2048), number(dice, 2048))] * 3
        + [(number(dice, 2048), 1, 1), (number(dice, 64), number(dice, 64), number(dice, 64))]
    )
    return Case(
        op,
        size,
        (taps,) * len(size),
        groups=groups,
        inputs=inputs,
        outputs=outputs,
        stride=dice.choice([1, 1, 1, 2, number(dice, 8)]),
        dilation=dice.choice([1, 1, 1, number(dice, 512 if len(size) == 1 else 64)]),
        border=dice.choice(BORDERS) if op == "conv" and dice.random() < 0.5 else "zeros",
    )


def draw_pool(dice: Random, size: tuple[int, ...]) -> Case:
    return Case(
        dice.choice(["max", "average"]),
        size,
        (number(dice, 512) + 1,) * len(size),
        groups=dice.choice([1, 3, number(dice, 1024)]),
        stride=dice.choice([1, 1, 2, number(dice, 16)]),
        dtype=dice.choice(["float32", "float32", "uint8"]),
    )


def draw_filter(dice: Random, size: tuple[int, ...]) -> Case:
    return Case(
        dice.choice(["noise", "gaussian", "box"]),
        size,
        (number(dice, max(size) + 1) + 1,) * len(size),
        groups=dice.choice([1, 1, 3]),
        border=dice.choice(BORDERS),
    )


def draw_case(dice: Random) -> Case:
    draw = dice.choice([draw_layer, draw_layer, draw_pool, draw_filter])
    while True:
        rank = dice.choice([1, 2, 2, 2, 3])
        side = number(dice, (1 << 20, 4096, 160)[rank - 1])
        size = tuple(dice.choice([side, max(1, side * 3 // 4), side]) for _ in range(rank))
        case = replace(
            draw(dice, size),
            batch=dice.choice([1, 1, 1, number(dice, 256)]),
            padded=dice.random() < 0.8,
            channels_last=dice.random() < 0.5,
        )
        if case.is_legal() and case.is_worth_timing():
            return case


def nudge(dice: Random, value: int) -> int:
    return value + dice.choice([-1, 1]) * dice.choice([1, 1 + value // 32])


def neighbours(dice: Random, case: Case) -> Iterator[Case]:
    """The case with one thing changed a little, for each thing that it has."""
    yield replace(case, size=(*case.size[:-1], nudge(dice, case.size[-1])))
    yield replace(case, size=tuple(nudge(dice, side) for side in case.size))
    yield replace(case, kernel=(case.kernel[0] + dice.choice([-2, 2]),) * len(case.size))
    if case.groups > 1:
        yield replace(case, groups=nudge(dice, case.groups))
    if case.groups * case.inputs * case.outputs > 1:
        yield replace(case, channels_last=not case.channels_last)
    if case.inputs * case.outputs > 1:
        yield replace(case, inputs=nudge(dice, case.inputs))
        yield replace(case, outputs=nudge(dice, case.outputs))
    if case.dilation > 1:
        yield replace(case, dilation=nudge(dice, case.dilation))
    if case.padded and case.op != "transposed" and not case.is_pool:
        yield replace(case, border=dice.choice(BORDERS))


def draw_pair(dice: Random) -> tuple[Case, Case]:
    while True:
        case = draw_case(dice)
        other = dice.choice(list(neighbours(dice, case)))
        if other != case and other.is_legal() and other.work()[0] > 0:
            return case, other
