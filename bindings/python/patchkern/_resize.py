"""Where the outputs of a bilinear resize lie in its input."""

import math
import operator
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

Sampling: TypeAlias = tuple[int, float, float]
"""A pk_sampling: the count of outputs, where the first lies, and the step."""

Sampler: TypeAlias = Callable[[int, int], tuple[Sampling, Sampling]]
"""From an input's rows and columns."""

_LARGEST = 2**63 - 1


def _pair(given: Any, name: str, kind: type[Any], noun: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) else [given, given]
    if len(values) != 2 or not all(isinstance(v, kind) and 0 < v <= _LARGEST for v in values):
        raise ValueError(f"{name} is {given!r}; it must be one positive {noun} or two")
    return values


def _sample(length: int, size: int, scale: float, align_corners: bool) -> Sampling:
    """Either the size or the scale is 0."""
    count = size or min(math.floor(length * scale), _LARGEST)
    if align_corners:
        return count, 0, max(length - 1, 0) / max(count - 1, 1)
    # As in PyTorch, an axis whose length stays is copied, whatever its scale.
    step = 1 if count == length else length / size if size else 1 / scale
    return count, (step - 1) / 2, step


def sampler(size: Any, scale_factor: Any, align_corners: bool) -> Sampler:
    if (size is None) == (scale_factor is None):
        raise ValueError("either size or scale_factor must be given, but not both")
    sizes, scales = [0, 0], [0.0, 0.0]
    if size is None:
        scales = [float(v) for v in _pair(scale_factor, "scale_factor", Real, "number")]
    else:
        sizes = [operator.index(v) for v in _pair(size, "size", Integral, "int")]
    return lambda rows, columns: (
        _sample(rows, sizes[0], scales[0], align_corners),
        _sample(columns, sizes[1], scales[1], align_corners),
    )
