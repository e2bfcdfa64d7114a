"""The ATen operators that become graph nodes.

An operator's `add` takes a Builder and the operator's arguments, in which each tensor is a Value, a
Constant or a list of those, and each open size is a number. Its `when` takes the traced arguments.
"""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import fx

from ..conv import Conv
from ..graph import Graph
from .builder import Builder, Constant, Value
from .facts import arguments_of, dims_of, usual, value_of
from .resizing import INTERPOLATE

aten = torch.ops.aten
BATCH_NORM = aten._native_batch_norm_legit_no_training.default
Kind = Literal["layer", "view", "other"]

# A product of fewer rows only streams its weights, which is no reason to hold a large copy of them.
FEW_ROWS, MOST_STREAMED_WEIGHTS = 8, 1 << 21


class Operator(NamedTuple):
    add: Callable[..., Any]
    kind: Kind
    when: Callable[..., bool]
    weights: tuple[int, ...]
    """The arguments that must be constants, or None."""
    results: int | None
    """How many of the results it gives, where there are several; None for all."""


OPERATORS: dict[Any, Operator] = {}


def converts(
    *targets: Any,
    kind: Kind = "other",
    when: Callable[..., bool] = lambda *_: True,
    weights: tuple[int, ...] = (),
    results: int | None = None,
) -> Callable[[Callable[..., Any]], Any]:
    def register(add: Callable[..., Any]) -> Any:
        OPERATORS.update(dict.fromkeys(targets, Operator(add, kind, when, weights, results)))
        return add

    return register


def _is_static(*arguments: Any) -> bool:
    found: list[fx.Node] = []
    fx.map_arg(arguments, found.append)
    return not found


def _per_axis(values: list[int], rank: int) -> list[int]:
    return list(values) * (rank // len(values))


# Layers


def _norm_factors(arguments: Sequence[Any]) -> Any:
    """A batch norm's scale and shift, in float64, from its arguments after the first."""
    weight, bias, mean, variance, _, eps = arguments
    scale = (variance.get().double() + eps).rsqrt() * (1 if weight is None else weight.get())
    return scale, (0 if bias is None else bias.get()) - mean.get() * scale


def _folded_norm(conv: fx.Node) -> fx.Node | None:
    """The batch norm that alone reads a convolution."""
    users = list(conv.users)
    is_conv = conv.target is aten.convolution.default and len(users) == 1
    return users[0] if is_conv and users[0].target is BATCH_NORM else None


@converts(
    aten.convolution.default,
    kind="layer",
    when=lambda x, weight, bias, *geometry: _is_static(geometry),
    weights=(1, 2),
)
def _convolution(b: Builder, x: Value, weight: Constant, bias: Any, *geometry: Any) -> Value:
    stride, padding, dilation, transposed, output_padding, groups = geometry
    norm = _folded_norm(b.current)

    def pack() -> Conv:
        weights, shifts = weight.get(), None if bias is None else bias.get()
        rank = weights.ndim - 2
        if norm in b.claimed:
            scale, shift = _norm_factors(b.resolve(arguments_of(norm)[1:]))
            shifts = shift if shifts is None else shift + shifts * scale
            scale = scale.float().view(groups, 1, -1) if transposed else scale.float()[:, None]
            if transposed:
                scale = scale.expand(-1, len(weights) // groups, -1).flatten(0, 1)
            weights = weights * scale.view(*scale.shape, *[1] * rank)
        return Conv(
            weights,
            shifts,
            stride=_per_axis(stride, rank),
            padding=_per_axis(padding, rank),
            dilation=_per_axis(dilation, rank),
            groups=groups,
            transposed=transposed,
            output_padding=_per_axis(output_padding, rank) if transposed else 0,
        )

    return b.add(Graph.conv, x, b.once(pack))


@converts(BATCH_NORM, weights=(1, 2, 3, 4), results=1)
def _batch_norm(b: Builder, x: Value, *statistics: Any) -> list[Value]:
    source = b.current.args[0]
    if source in b.claimed and _folded_norm(source):
        return [x]
    factors = b.once(lambda: _norm_factors(statistics))
    scale, shift = (b.constant(one.view(-1, *[1] * (len(x.shape) - 2))) for one in factors)
    return [b.add(Graph.add, b.add(Graph.multiply, x, scale), shift)]


def _product_pays(x: fx.Node, weight: fx.Node) -> bool:
    weights = math.prod(map(usual, value_of(weight).shape))
    return usual(value_of(x).shape[0]) >= FEW_ROWS or weights <= MOST_STREAMED_WEIGHTS


@converts(aten.mm.default, kind="layer", when=_product_pays, weights=(1,))
def _product(b: Builder, x: Value, weight: Constant, bias: Any = None) -> Value:
    def pack() -> Conv:
        return Conv(weight.get().T[:, :, None], None if bias is None else bias.get())

    return b.add(Graph._linear, x, b.once(pack))


@converts(
    aten.addmm.default,
    kind="layer",
    when=lambda bias, x, weight, beta, alpha: (
        beta == alpha == 1 and dims_of(bias) == dims_of(weight)[1:] and _product_pays(x, weight)
    ),
    weights=(0, 2),
)
def _biased_product(b: Builder, bias: Constant, x: Value, weight: Constant, *_: Any) -> Any:
    return _product(b, x, weight, bias)


# Arithmetic


def _activation(*targets: Any, of: Callable[..., Any], **options: Any) -> None:
    converts(*targets, **options)(lambda b, x, *rest: b.add(Graph.activation, x, of(*rest)))


def _clamp(low: float | None, high: float | None = None) -> tuple[str, float, float]:
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    return "clamp", min(low, high), high


def _has_numbers(_: fx.Node, *numbers: Any) -> bool:
    return _is_static(numbers) and not any(n is not None and math.isnan(n) for n in numbers)


_activation(aten.relu.default, of=lambda: "relu")
_activation(aten.sigmoid.default, of=lambda: "sigmoid")
_activation(aten.tanh.default, of=lambda: "tanh")
_activation(aten.silu.default, of=lambda: "silu")
_activation(aten.hardswish.default, of=lambda: "hardswish")
_activation(aten.gelu.default, of=lambda _: "gelu", when=lambda x, form: form == "none")
_activation(aten.leaky_relu.default, of=lambda slope: ("leaky_relu", slope), when=_has_numbers)
_activation(aten.hardtanh.default, aten.clamp.default, of=_clamp, when=_has_numbers)
_activation(aten.clamp_min.default, of=_clamp, when=_has_numbers)


@converts(aten.hardsigmoid.default)
def _hard_sigmoid(b: Builder, x: Value) -> Value:
    ramp = b.add(Graph.activation, b.add(Graph.add, x, b.constant(3)), "relu6")
    return b.add(Graph.divide, ramp, b.constant(6))


@converts(aten._prelu_kernel.default)
def _prelu(b: Builder, x: Value, slope: Any) -> Value:
    negative = b.add(Graph.multiply, b.add(Graph.activation, x, _clamp(None, 0)), slope)
    return b.add(Graph.add, b.add(Graph.activation, x, "relu"), negative)


def _arithmetic(method: Callable[..., int], *targets: Any) -> None:
    def add(b: Builder, x: Any, y: Any, alpha: float = 1) -> Value:
        x, y = (b.constant(one) if isinstance(one, int | float) else one for one in (x, y))
        y = y if alpha == 1 else b.add(Graph.multiply, y, b.constant(alpha))
        return b.add(method, x, y)

    converts(*targets)(add)


_arithmetic(Graph.add, aten.add.Tensor, aten.add.Scalar)
_arithmetic(Graph.subtract, aten.sub.Tensor, aten.sub.Scalar)
_arithmetic(Graph.multiply, aten.mul.Tensor, aten.mul.Scalar)
_arithmetic(Graph.divide, aten.div.Tensor, aten.div.Scalar)
converts(aten.neg.default)(lambda b, x: b.add(Graph.multiply, x, b.constant(-1)))
converts(aten.sin.default)(lambda b, x: b.add(Graph.sin, x))
converts(aten.rsub.Scalar, when=lambda x, number, alpha: alpha == 1)(
    lambda b, x, number, _: b.add(Graph.subtract, b.constant(number), x)
)
converts(aten.pow.Tensor_Scalar, when=lambda x, power: power in (2, 3))(
    lambda b, x, power: b.add(Graph.power, x, power)
)


# Pools and norms


def _is_batch(x: fx.Node, rank: int) -> bool:
    return len(dims_of(x)) == rank + 2


def _pools(rank: int, maximum: Any, average: Any) -> None:
    def window(kernel: list[int], stride: list[int], padding: list[int]) -> dict[str, Any]:
        sizes = {"kernel": kernel, "stride": stride or kernel, "padding": padding}
        return {name: _per_axis(values, rank) for name, values in sizes.items()}

    @converts(maximum, when=lambda x, *_: _is_batch(x, rank), results=1)
    def add_maximum(b: Builder, x: Value, *arguments: Any) -> list[Value]:
        *sizes, dilation, ceil_mode = arguments
        options = {"dilation": _per_axis(dilation, rank), "ceil_mode": ceil_mode}
        return [b.add(Graph.max_pool, x, **window(*sizes), **options)]

    @converts(average, when=lambda x, *rest: _is_batch(x, rank) and rest[-1] is None)
    def add_average(b: Builder, x: Value, *arguments: Any) -> Value:
        *sizes, ceil_mode, count_include_pad, _ = arguments
        options = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
        return b.add(Graph.avg_pool, x, **window(*sizes), **options)


_pools(2, aten.max_pool2d_with_indices.default, aten.avg_pool2d.default)
_pools(3, aten.max_pool3d_with_indices.default, aten.avg_pool3d.default)


def _divides_evenly(x: fx.Node, sizes: list[Any]) -> bool:
    pairs = zip(dims_of(x)[2:], sizes, strict=False)
    return _is_batch(x, 2) and _is_static(sizes) and all(dim and dim % n == 0 for dim, n in pairs)


@converts(aten._adaptive_avg_pool2d.default, when=_divides_evenly)
def _adaptive_average(b: Builder, x: Value, sizes: list[int]) -> Value:
    kernel = [dim // size for dim, size in zip(x.shape[2:], sizes, strict=True)]
    return b.add(Graph.avg_pool, x, kernel, stride=kernel)


def _is_over_space(x: fx.Node, axes: list[int] | None, *_: Any) -> bool:
    rank = len(dims_of(x))
    return rank > 2 and sorted(axis % rank for axis in axes or []) == list(range(2, rank))


@converts(aten.mean.dim, when=_is_over_space)
def _mean(b: Builder, x: Value, axes: list[int], keepdim: bool, _: Any) -> Value:
    mean = b.add(Graph.avg_pool, x, None)
    return mean if keepdim else b.add(Graph.reshape, mean, x.shape[:2])


def _is_affine(weight: Any, bias: Any) -> bool:
    return weight is not None or bias is None


@converts(aten.native_layer_norm.default, when=lambda *a: _is_affine(*a[2:4]), results=1)
def _layer_norm(b: Builder, x: Value, sizes: Any, weight: Any, bias: Any, eps: float) -> Any:
    return [b.add(Graph.layer_norm, x, weight, bias, start_dim=-len(sizes), eps=eps)]


@converts(aten.native_group_norm.default, when=lambda *a: _is_affine(*a[1:3]), results=1)
def _group_norm(b: Builder, x: Value, weight: Any, bias: Any, *sizes: Any) -> list[Value]:
    *_, groups, eps = sizes
    return [b.add(Graph.group_norm, x, groups, weight, bias, eps=eps)]


@converts(
    aten._native_batch_norm_legit.no_stats,
    when=lambda x, weight, bias, *_: dims_of(x)[0] == 1 and _is_affine(weight, bias),
    results=1,
)
def _instance_norm(b: Builder, x: Value, weight: Any, bias: Any, *rest: Any) -> list[Value]:
    """PyTorch spells it as a batch norm of one image, with all the channels of the batch."""
    return [b.add(Graph.group_norm, x, None, weight, bias, eps=rest[-1])]


converts(aten._softmax.default, when=lambda x, *_: bool(dims_of(x)))(
    lambda b, x, axis, _: b.add(Graph.softmax, x, axis)
)


# Moving data


def _pads(mode: str, *targets: Any) -> None:
    @converts(*targets, when=lambda x, pads, *_: mode == "zeros" or _are_added(pads))
    def add(b: Builder, x: Value, pads: list[int], value: float = 0) -> Value:
        pairs = list(zip(pads[::2], pads[1::2], strict=True))
        return b.add(Graph.pad, x, pairs[::-1], mode=mode, value=value)


def _are_added(pads: list[Any]) -> bool:
    """PyTorch mirrors before it crops, and a graph after."""
    return _is_static(pads) and min(pads) >= 0


_pads("zeros", aten.constant_pad_nd.default)
_pads("reflect", aten.reflection_pad1d.default, aten.reflection_pad2d.default)
_pads("replicate", aten.replication_pad1d.default, aten.replication_pad2d.default)


def _repeats_evenly(factor: float) -> bool:
    """PyTorch multiplies an index by 1 / factor in float32. If that is too small, as for 41, some
    outputs come from the cell before."""
    return factor >= 1 and factor % 1 == 0 and float(np.float32(1 / factor)) >= 1 / factor


def _whole_factors(x: fx.Node, sizes: list[Any] | None, scales: list[Any] | None) -> Any:
    if not _is_static(sizes, scales):
        return None
    pairs = zip(sizes or [], dims_of(x)[2:], strict=False)
    factors = scales or [size / dim if dim else 0 for size, dim in pairs]
    return factors if all(map(_repeats_evenly, factors)) else None


@converts(
    INTERPOLATE,
    when=lambda x, sizes, scales, mode, _: (
        mode == "bilinear" or (mode == "nearest" and _whole_factors(x, sizes, scales))
    ),
)
def _resize(b: Builder, x: Value, sizes: Any, scales: Any, mode: str, align_corners: Any) -> Value:
    if mode == "nearest":
        return b.add(Graph.upsample, x, map(int, _whole_factors(*arguments_of(b.current)[:3])))
    return b.add(Graph.interpolate, x, sizes, scales, mode=mode, align_corners=bool(align_corners))


converts(aten.pixel_shuffle.default, when=lambda x, _: _is_batch(x, 2))(
    lambda b, x, block: b.add(Graph.depth_to_space, x, block)
)
converts(aten.pixel_unshuffle.default, when=lambda x, _: _is_batch(x, 2))(
    lambda b, x, block: b.add(Graph.space_to_depth, x, block)
)
converts(aten.cat.default)(lambda b, parts, axis: b.add(Graph.concatenate, parts, axis))
converts(aten.stack.default)(lambda b, parts, axis: b.add(Graph.stack, parts, axis))
converts(aten.clone.default)(lambda b, x, *_: x)


def _view(*targets: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    return converts(*targets, kind="view", **options)


def _keeps_elements(x: fx.Node, sizes: list[Any], strides: list[Any], offset: Any) -> bool:
    """PyTorch restrides a channels-last mean on its axes of size 1."""
    old = value_of(x)
    return (
        offset is None
        and [str(value_of(size)) for size in sizes] == [str(dim) for dim in old.shape]
        and all(
            dim == 1 or str(value_of(new)) == str(stride)
            for dim, new, stride in zip(dims_of(x), strides, old.stride(), strict=True)
        )
    )


_view(aten.alias.default, aten.detach.default)(lambda b, x: x)
_view(aten.as_strided.default, when=_keeps_elements)(lambda b, x, *_: x)
_view(operator.getitem)(lambda b, parts, index: parts[index])
_view(aten.view.default, aten._unsafe_view.default)(lambda b, *a: b.add(Graph.reshape, *a))
_view(aten.permute.default)(lambda b, x, axes: b.add(Graph.permute, x, axes))
_view(aten.t.default)(lambda b, x: b.add(Graph.transpose, x))
_view(aten.unsqueeze.default)(lambda b, x, axis: b.add(Graph.unsqueeze, x, [axis]))
_view(aten.expand.default)(lambda b, x, dims, _: b.add(Graph.expand, x, dims))


@_view(aten.squeeze.dim, aten.squeeze.dims, when=lambda x, _: bool(dims_of(x)))
def _squeeze(b: Builder, x: Value, axes: int | list[int]) -> Value:
    listed = [axes] if isinstance(axes, int) else axes
    return b.add(Graph.squeeze, x, [axis for axis in listed if x.shape[axis] == 1])


@_view(aten.transpose.int, when=lambda x, *_: bool(dims_of(x)))
def _swap_axes(b: Builder, x: Value, first: int, second: int) -> Value:
    axes = list(range(len(x.shape)))
    axes[first], axes[second] = axes[second], axes[first]
    return b.add(Graph.permute, x, axes)


@_view(aten.slice.Tensor)
def _slice(b: Builder, x: Value, axis: int, *ends: int | None) -> Value:
    return b.add(Graph.slice, x, [slice(*ends)], [axis])


@_view(aten.select.int)
def _select(b: Builder, x: Value, axis: int, index: int) -> Value:
    return b.add(Graph.squeeze, _slice(b, x, axis, index, index + 1 or None), [axis])


@_view(aten.split.Tensor, aten.split_with_sizes.default)
def _split(b: Builder, x: Value, sizes: int | list[int], axis: int) -> list[Value]:
    length = x.shape[axis]
    cuts = [*range(0, length, sizes), length] if isinstance(sizes, int) else [0, *accumulate(sizes)]
    return [_slice(b, x, axis, *ends) for ends in pairwise(cuts)]
