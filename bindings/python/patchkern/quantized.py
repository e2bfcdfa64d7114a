"""Quantized convolution."""

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arguments import Tensor, as_array, as_float32, as_integers
from .conv import Conv, PlanInfo

_INT8, _UINT8 = np.dtype(np.int8), np.dtype(np.uint8)


class Encoding(NamedTuple):
    """An 8-bit element q stands for ``scale * (q - zero_point)``."""

    scale: float
    zero_point: int = 0


def _one(values: NDArray[Any], name: str) -> Any:
    if values.size != 1:
        raise ValueError(f"{name} has {values.size} values; it must be one number")
    return values.item()


def _scales(values: Any, name: str) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return as_float32(values, name).flatten()


def pack_encoding(dtype: DTypeLike, scale: Any, zero_point: Any, name: str) -> tuple[Any, ...]:
    """What the extension reads as a pk_encoding."""
    return (
        np.empty(0, dtype),
        _one(_scales(scale, f"{name}_scale"), f"{name}_scale"),
        _one(as_integers(zero_point, f"{name}_zero_point", np.int32), f"{name}_zero_point"),
    )


class QuantizedConv:
    """An 8-bit convolution whose results have the same bits on every CPU. It is called like Conv.

    ``sum = bias + convolve(x - input_zero_point, weight - weight_zero_point)`` is exact, and
    padding stands for the input's zero point. By ``output_dtype``, the result is then:

    - uint8 or int8: ``saturate(rint(sum * (input_scale * weight_scale / output_scale))
      + output_zero_point)``, in float32, as ONNX's QLinearConv;
    - float32: ``sum * (input_scale * weight_scale)``, with no output scale or zero point;
    - int32: ``sum``, as ONNX's ConvInteger, with no scales at all.

    Args:
        weight: int8 or uint8, with Conv's axes. Refused if the products' sum could pass int32.
        bias: int32, at the scale input_scale * weight_scale.
        weight_scale, weight_zero_point: One number, or one for each output channel.
        output_dtype: By default that of ``x``, which is uint8 or int8.
        options: Any keyword of Conv. An 8-bit output takes the activations "relu", "relu6" and
            ("clamp", min, max), in real values. Only float32 takes others, or a residual.
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        input_scale: float | None = None,
        input_zero_point: int,
        weight_scale: Tensor | None = None,
        weight_zero_point: Tensor = 0,
        output_scale: float | None = None,
        output_zero_point: int | None = None,
        output_dtype: DTypeLike | None = None,
        **options: Any,
    ) -> None:
        if unknown := options.keys() - (Conv.__init__.__kwdefaults__ or {}).keys():
            raise TypeError(f"QuantizedConv takes no keyword {min(unknown)!r}")
        self._output_dtype = None if output_dtype is None else np.dtype(output_dtype)
        given = {
            "input_scale": input_scale,
            "weight_scale": weight_scale,
            "output_scale": output_scale,
            "output_zero_point": output_zero_point,
        }
        needed = {"int32": 0, "float32": 2}.get(str(self._output_dtype), len(given))
        for name in list(given)[:needed]:
            if given[name] is None:
                raise TypeError(f"QuantizedConv needs {name}")
        self._input = pack_encoding(
            _UINT8, 1 if input_scale is None else input_scale, input_zero_point, "input"
        )[1:]
        self._output = pack_encoding(
            _UINT8,
            1 if output_scale is None else output_scale,
            0 if output_zero_point is None else output_zero_point,
            "output",
        )[1:]
        self._weight = as_integers(weight, "weight", _INT8, _UINT8)
        self._bias = None if bias is None else as_integers(bias, "bias", np.int32)
        self._options = copy.deepcopy(options) | {
            "weight_scale": _scales(1 if weight_scale is None else weight_scale, "weight_scale"),
            "weight_zero_point": as_integers(
                weight_zero_point, "weight_zero_point", np.int32
            ).ravel(),
        }
        self._convs: dict[np.dtype[Any], _core.Conv] = {}
        negative = self._input[1] < 0 or (output_dtype is None and self._output[1] < 0)
        self._conv_for(_INT8 if negative or as_array(input_zero_point).dtype == _INT8 else _UINT8)

    def __getstate__(self) -> dict[str, Any]:
        """A copy packs the weights again, at its first call."""
        return vars(self) | {"_convs": {}}

    @property
    def memory_bytes(self) -> int:
        """The bytes held now: the weights as given, and packed for each dtype of input."""
        return self._weight.nbytes + sum(conv.memory_bytes for conv in list(self._convs.values()))

    def _result_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return dtype if self._output_dtype is None else self._output_dtype

    def _conv_for(self, dtype: np.dtype[Any]) -> _core.Conv:
        """The weights are packed for each dtype of input that comes."""
        conv = self._convs.get(dtype)
        if conv is None:
            if dtype not in (_INT8, _UINT8):
                raise TypeError(f"x has dtype {dtype}; quantize it and cast it to uint8 or int8")
            conv = self._convs[dtype] = _core.Conv(
                self._weight,
                self._bias,
                input_encoding=(np.empty(0, dtype), *self._input),
                output_encoding=(np.empty(0, self._result_dtype(dtype)), *self._output),
                **self._options,
            )
        return conv

    def __call__(self, x: Tensor, out: Tensor | None = None, residual: Tensor | None = None) -> Any:
        dtype = x.dtype if type(x) is np.ndarray else as_array(x).dtype
        return self._conv_for(dtype)(x, out, residual)

    def plan(
        self, x: Tensor, out: Tensor | None = None, residual: Tensor | None = None
    ) -> PlanInfo:
        """Plans a call with these operands, without running it, and says how it would run."""
        return PlanInfo._of(self._conv_for(as_array(x).dtype)._describe(x, out, residual))
