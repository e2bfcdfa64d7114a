"""Noticing that weights have changed since they were packed."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import torch

SAMPLES, MOST_COMPARED = 8, 1 << 16
T = TypeVar("T")


def _samples(tensor: torch.Tensor) -> memoryview:
    """A live view of the float32 elements to compare. It does not keep their memory alive.

    A buffer or a plain tensor may be state, which changes in a few places. So it is compared whole,
    unless it is large and counts versions.
    """
    spans = ((dim - 1) * stride for dim, stride in zip(tensor.shape, tensor.stride(), strict=True))
    count = 1 + sum(spans)
    is_whole = not isinstance(tensor, torch.nn.Parameter) and (
        count <= MOST_COMPARED or tensor.is_inference()
    )
    memory = (ctypes.c_ubyte * (count * 4)).from_address(tensor.data_ptr())
    return memoryview(memory).cast("B").cast("I")[:: 1 if is_whole else count // SAMPLES | 1]


class _Entry(Generic[T]):
    def __init__(self, weights: Sequence[torch.Tensor], forget: Callable[[Any], Any]) -> None:
        self.storages = [weakref.ref(weight.untyped_storage(), forget) for weight in weights]
        self.samples = [_samples(weight) for weight in weights]
        self.versioned = [i for i, weight in enumerate(weights) if not weight.is_inference()]
        self.stamp: Any = None
        self.packed: T | None = None

    def stamp_of(self, weights: Sequence[torch.Tensor]) -> Any:
        """A write through `.data` or NumPy counts no version, so some values are compared too."""
        return [weights[i]._version for i in self.versioned], list(map(bytes, self.samples))


class PackedWeights(Generic[T]):
    """What has been made of each set of weights, until those change or are freed.

    One traced graph may serve many modules of the same kind, so there can be many sets.
    """

    def __init__(self, pack: Callable[[], T]) -> None:
        self._pack = pack
        self._entries: dict[tuple[int, ...], _Entry[T]] = {}
        self._is_new = True

    def find(self, weights: Sequence[torch.Tensor]) -> T | None:
        """None for weights that are new to any call but the first. They may change at every call,
        and packing them would then cost more than it gains."""
        entries = self._entries
        key = tuple(map(torch.Tensor.data_ptr, weights))
        entry = entries.get(key)
        if entry is None:
            owner = weakref.ref(self)
            entry = entries[key] = _Entry(weights, lambda _: _forget(owner(), key))
        stamp = entry.stamp_of(weights)
        is_steady, self._is_new = stamp == entry.stamp or self._is_new, False
        packed = (entry.packed or self._pack()) if is_steady else None
        entry.packed, entry.stamp = packed, stamp
        return packed


def _forget(owner: PackedWeights[Any] | None, key: tuple[int, ...]) -> None:
    if owner is not None:
        owner._entries.pop(key, None)
