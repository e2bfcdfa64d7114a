"""Strided shapes: where each element of a tensor lies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from . import _core

# NumPy 1.25 moved it.
_AxisError = getattr(np, "exceptions", np).AxisError

Fallback = TypeVar("Fallback")


@dataclass(frozen=True, init=False, repr=False)
class Shape:
    """Dims, strides and an offset, counted in elements: element i lies at offset + i . strides.

    By default the strides are row-major, and the offset puts the lowest element at 0. Methods give
    new shapes over the same elements. A negative axis or index counts from the end.
    """

    dims: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    size: int = field(compare=False)
    contiguous: bool = field(compare=False)
    """Whether the elements are dense and row-major, from any offset."""

    def __init__(
        self, dims: Iterable[int], strides: Iterable[int] | None = None, offset: int | None = None
    ) -> None:
        (dims, strides, offset), size, contiguous = _core.shape_describe((dims, strides, offset))
        vars(self).update(
            dims=dims, strides=strides, offset=offset, size=size, contiguous=contiguous
        )

    @classmethod
    def parse(cls, text: str) -> "Shape":
        """Reads what str() writes, such as "Shape[2, 3] strides [1, 2] offset 4"."""
        return cls(*_core.shape_parse(text))

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def _fields(self) -> tuple[Any, ...]:
        return self.dims, self.strides, self.offset

    def __repr__(self) -> str:
        return _core.shape_format(self._fields)

    def __iter__(self) -> Iterator[int]:
        """The elements' offsets, in row-major order."""
        return _core.Offsets(self._fields)

    def __getitem__(self, axis: int) -> int:
        try:
            return self.dims[axis]
        except IndexError:
            raise _AxisError(axis, self.rank) from None

    def at_or(self, axis: int, fallback: Fallback) -> int | Fallback:
        """An axis's dim, or the fallback where there is no such axis."""
        return self.dims[axis] if -self.rank <= axis < self.rank else fallback

    def _derive(self, operation: str, values: Iterable[int]) -> "Shape":
        return Shape(*_core.shape_derive(self._fields, operation, values))

    def view(self, dims: Iterable[int]) -> "Shape":
        """Other dims, of which one may be -1. It fails where no strides give the same order."""
        return self._derive("view", dims)

    def range(self, ranges: Iterable[Sequence[int]]) -> "Shape":
        """A half-open (begin, end) of each leading axis, which must lie inside it."""
        return self._derive("range", [end for first, last in ranges for end in (first, last)])

    def step(self, steps: Iterable[int]) -> "Shape":
        """Every step-th element of each leading axis; a negative step starts at the far end."""
        return self._derive("step", steps)

    def squeeze(self, axes: Iterable[int] | None = None) -> "Shape":
        """Drops those axes, which must have size 1, or else all that have."""
        return self.squeeze_all() if axes is None else self._derive("squeeze", axes)

    def squeeze_first(self, count: int) -> "Shape":
        """Drops the axes of size 1 among the first `count`."""
        return self._derive("squeeze_first", [count])

    def squeeze_all(self) -> "Shape":
        return self.squeeze_first(self.rank)

    def unsqueeze(self, axis: int) -> "Shape":
        """Adds an axis of size 1, which is that axis of the result."""
        return self._derive("unsqueeze", [axis])

    def extend_front(self, rank: int) -> "Shape":
        """Adds axes of size 1 in front, up to that rank."""
        return self._derive("extend_front", [rank])

    def broadcast(self, other: "Shape | Iterable[int]", ignore_from: int | None = None) -> "Shape":
        """This shape stretched to the joint dims, but for the result's axes from `ignore_from`."""
        target = other if isinstance(other, Shape) else Shape(other)
        return Shape(*_core.shape_broadcast(self._fields, target._fields, ignore_from))

    def transpose(self, first: int, second: int) -> "Shape":
        """Swaps two axes."""
        return self._derive("transpose", [first, second])

    def permute(self, axes: Iterable[int]) -> "Shape":
        """Axis i of the result is axes[i]."""
        return self._derive("permute", axes)
