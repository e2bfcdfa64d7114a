"""Tensors that share memory with their views, and fills."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arguments, _core
from .shape import Shape


class Tensor:
    """A Shape over the memory of an array, a buffer or a DLPack tensor, which it keeps alive.

    Nothing here copies: not views, nor ``np.asarray(tensor)``, nor any library's ``from_dlpack``.
    """

    def __init__(self, data: _arguments.Tensor) -> None:
        data = _core.resolve(data, "data", True)
        array = np.from_dlpack(data) if _only_dlpack(data) else np.asarray(data)
        if not array.flags.aligned:
            raise ValueError("data is not aligned for its dtype")
        self._adopt(_core.tensor_wrap(array), array.flags.writeable)

    def _adopt(self, handle: _core.Tensor, writeable: bool) -> None:
        fields, dtype, self._address = handle.describe()
        self._handle = handle
        self._writeable = writeable
        self._shape = Shape(*fields)
        self._dtype = np.dtype(dtype)

    @classmethod
    def _of(cls, handle: _core.Tensor, writeable: bool = True) -> "Tensor":
        tensor = cls.__new__(cls)
        tensor._adopt(handle, writeable)
        return tensor

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def view(self, shape: Shape) -> "Tensor":
        """The same memory under a shape derived from ours, such as ``t.shape.transpose(0, 1)``."""
        return self._of(self._handle.view(shape._fields), self._writeable)

    def slice(self, axis: int, begin: int, end: int) -> "Tensor":
        """The view of begin..end on one axis."""
        return self._of(self._handle.slice(axis, begin, end), self._writeable)

    def as_tensor(self) -> "Tensor":
        """This view as a tensor that starts at its own first element, with an offset of 0."""
        return self._of(self._handle.as_tensor(), self._writeable)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        size = self._dtype.itemsize
        return {
            "version": 3,
            "typestr": self._dtype.str,
            "shape": self._shape.dims,
            "strides": tuple(stride * size for stride in self._shape.strides),
            "data": (self._address + self._shape.offset * size, not self._writeable),
        }

    def numpy(self) -> NDArray[Any]:
        return np.asarray(self)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()

    def __repr__(self) -> str:
        return f"Tensor({self._dtype}, {self._shape})"


def _only_dlpack(data: Any) -> bool:
    return hasattr(data, "__dlpack__") and not hasattr(data, "__array_interface__")


class Fill(NamedTuple):
    """Data from a short description; the same on every platform. Fill() is external."""

    kind: int = 0
    modulus_and_shift: tuple[int, int] = (0, 0)
    value: float = 0.0
    listed: NDArray[Any] | None = None
    seed: int = 0
    low: float = 0.0
    high: float = 0.0

    @classmethod
    def zero(cls) -> "Fill":
        return cls(1)

    @classmethod
    def pattern(cls, modulus: int, shift: int = 0) -> "Fill":
        """Element p, in row-major order, is p % modulus + shift."""
        return cls(2, (modulus, shift))

    @classmethod
    def constant(cls, value: float) -> "Fill":
        return cls(3, value=value)

    @classmethod
    def values(cls, values: Any) -> "Fill":
        """One value for each element, in row-major order."""
        array = _arguments.as_array(values).ravel()
        if np.can_cast(array.dtype, np.int64):
            return cls(4, listed=array.astype(np.int64))
        return cls(5, listed=array.astype(np.float64, casting="same_kind"))

    @classmethod
    def random(cls, seed: int, low: float = 0.0, high: float = 0.0) -> "Fill":
        """Uniform in low..high. By default -1..1, or -128..127 for integers (uint8: 0..255)."""
        return cls(6, seed=seed, low=low, high=high)

    def make(self, dims: Iterable[int], dtype: DTypeLike = "float32") -> NDArray[Any]:
        """A new row-major array."""
        array = np.empty(tuple(dims), dtype)
        _core.fill(self, array)
        return array
