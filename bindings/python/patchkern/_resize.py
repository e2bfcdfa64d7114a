"""The arguments of a resize, spelled as in PyTorch."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

_LARGEST = 2**63 - 1


def _pair(given: Any, name: str, kind: type[Any], noun: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) else [given, given]
    if len(values) != 2 or not all(isinstance(v, kind) and 0 < v <= _LARGEST for v in values):
        raise ValueError(f"{name} is {given!r}; it must be one positive {noun} or two")
    return values


def pack_target(size: Any, scale_factor: Any) -> tuple[list[int], list[float]]:
    """The size and the scale of a pk_resize_desc."""
    if (size is None) == (scale_factor is None):
        raise ValueError("either size or scale_factor must be given, but not both")
    if size is None:
        return [0, 0], _pair(scale_factor, "scale_factor", Real, "number")
    return _pair(size, "size", Integral, "int"), [0, 0]
