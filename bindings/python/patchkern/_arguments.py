"""The types of arguments that the topics share, and the casting of weights."""

import contextlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core

Tensor: TypeAlias = Any
"""A NumPy array, or anything with the buffer protocol or DLPack."""

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | str | Sequence[int | Sequence[int]]
Activation: TypeAlias = str | tuple[str, float] | tuple[str, float, float] | None


def as_array(values: Any, name: str = "an argument") -> NDArray[Any]:
    """Constants as a NumPy array, from a list, an array or a tensor of any dtype."""
    values = _core.resolve(values, name)
    if hasattr(values, "detach"):  # PyTorch exports neither parameters nor bfloat16 as they are
        values = values.detach()
        values = (
            values.float() if values.is_floating_point() and values.element_size() < 4 else values
        )
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    return np.asarray(values)


def is_complex_type(dtype: DTypeLike, choices: str = "float32 or complex64") -> bool:
    """For the type of a filter's samples."""
    with contextlib.suppress(TypeError):
        dtype = np.dtype(dtype)
        if dtype in (np.dtype(np.float32), np.dtype(np.complex64)):
            return dtype.kind == "c"
    raise ValueError(f"dtype is {dtype}; it must be {choices}")


def as_float32(values: Any, name: str) -> NDArray[np.float32]:
    """Weights, a bias or taps of any real dtype, as float32 with any strides."""
    array = as_array(values, name)
    if not np.can_cast(array.dtype, np.float32, "same_kind"):
        raise TypeError(f"{name} has dtype {array.dtype}; it must hold real numbers")
    return array.astype(np.float32, copy=False)


def as_integers(values: Any, name: str, *dtypes: DTypeLike) -> NDArray[Any]:
    """A copy of the values, in the first of those dtypes that holds them."""
    array = as_array(values, name)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} has dtype {array.dtype}; it must hold integers")
    if array.dtype in dtypes:
        return array.copy()
    for dtype in dtypes:
        if np.array_equal(cast := array.astype(dtype, order="C"), array):
            return cast
    names = " or ".join(np.dtype(dtype).name for dtype in dtypes)
    raise ValueError(f"{name} holds {array.min()} to {array.max()}; it must fit {names}")
