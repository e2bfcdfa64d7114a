"""Convolution and transposed convolution."""

import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from . import _core
from ._arguments import Activation, Padding, PerAxis, Tensor, as_float32
from ._immutable import Immutable
from .patch import Patch
from .stream import Stream


@dataclass(frozen=True)
class PlanInfo(Immutable):
    """How an operator runs on one set of operands."""

    isa: str
    algorithm: str
    tile: tuple[int, ...]
    """Outputs per tile on each spatial axis; 1 where there is no transform."""
    output_shape: tuple[int, ...]
    scratch_bytes: int
    """For each thread."""
    explanation: str
    """The choice, and why each other algorithm declined or lost."""
    patches: tuple[Patch, ...] = field(default=(), compare=False, repr=False)
    """The geometry that the plan runs on: one Patch, or up to one per phase when transposed.

    Their strides are those that the kernels use, which may be a staged block's. They belong to this
    machine's plan, so a pickle leaves them out.
    """

    @classmethod
    def _of(cls, fields: dict[str, Any]) -> Self:
        patches = tuple(Patch.__new__(Patch)._wrap(handle) for handle in fields.pop("patches"))
        return cls(**fields, patches=patches)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(value for name, value in vars(self).items() if name != "patches")

    def __str__(self) -> str:
        return self.explanation


class Conv(_core.Conv, Immutable):
    """A float32 convolution over 1 to 4 spatial axes, whose weights are packed once.

    ``conv(x, out=None, residual=None)`` gives ``activation(convolve(x) + bias + residual)``.
    ``x`` has the axes batch, channels and space, with any sizes and strides. The result is
    channels-last in memory when ``x`` is. ``residual`` may be ``out``. Any number of threads may
    call one Conv at once.

    Args:
        weight: (output channels, input channels / groups, *kernel), or when transposed
            (input channels, output channels / groups, *kernel).
        bias: One for each output channel.
        stride, dilation, output_padding: One int, or one for each spatial axis.
        padding: The same, or a (before, after) pair for each axis, or "valid", "same",
            "same_upper" or "same_lower".
        padding_mode: "zeros", "reflect", "replicate", "circular" or "symmetric".
        output_size: The spatial size of a transposed convolution's output, from which its padding
            follows, as with ONNX's output_shape.
        activation: "relu", "relu6", "leaky_relu", "sigmoid", "tanh", "silu", "hardswish", "gelu",
            ("leaky_relu", slope) or ("clamp", min, max).
        algorithm: "auto"; "direct" for the best that uses no transform; or one of algorithms().
        threads: At most this many; by default OpenMP's number.
        isa: One of isas(); by default PATCHKERN_ISA, or else the fastest.
        tile: Forces Winograd's algorithm, with this many outputs per tile on each axis.
        measure: Times the candidates on each new input layout, and keeps the fastest.
        cold_weights: Plans for weights that leave the caches between calls, as in a large network.
        transform_limit: Bytes of transformed weights; by default 10 times the packed ones.
        flush_denormals: Treats denormal numbers as zero during a call.
        picklable: Keeps a float32 copy of the weights for pickle, which cannot read packed ones.
    """

    _arguments: tuple[Any, Any, dict[str, Any]] | None = None

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        padding: Padding = 0,
        padding_mode: str = "zeros",
        groups: int = 1,
        transposed: bool = False,
        output_padding: PerAxis = 0,
        output_size: PerAxis | None = None,
        activation: Activation = None,
        algorithm: str = "auto",
        threads: int | None = None,
        isa: str | None = None,
        tile: PerAxis | None = None,
        measure: bool = False,
        cold_weights: bool = False,
        transform_limit: int | None = None,
        flush_denormals: bool = False,
        picklable: bool = False,
    ) -> None:
        weight = as_float32(weight, "weight")
        bias = None if bias is None else np.asarray(as_float32(bias, "bias"), order="C")
        options = {
            "stride": stride,
            "dilation": dilation,
            "padding": padding,
            "padding_mode": padding_mode,
            "groups": groups,
            "transposed": transposed,
            "output_padding": output_padding,
            "output_size": output_size,
            "activation": activation,
            "algorithm": algorithm,
            "threads": threads,
            "isa": isa,
            "tile": tile,
            "measure": measure,
            "cold_weights": cold_weights,
            "transform_limit": transform_limit,
            "flush_denormals": flush_denormals,
        }
        super().__init__(weight, bias, **options)
        if picklable:
            self._arguments = copy.deepcopy((weight, bias, options))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._arguments is None:
            raise TypeError(
                "this Conv holds only packed weights; to pickle it, make it with picklable=True"
            )
        return Conv.__new__, (type(self),), vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        weight, bias, options = state["_arguments"]
        super().__init__(weight, bias, **options)
        vars(self).update(state)

    def plan(
        self, x: Tensor, out: Tensor | None = None, residual: Tensor | None = None
    ) -> PlanInfo:
        """Plans a call with these operands, without running it, and says how it would run."""
        return PlanInfo._of(self._describe(x, out, residual))

    def stream(
        self,
        *,
        block: int | None = None,
        algorithm: str | None = None,
        flush_denormals: bool = True,
    ) -> Stream:
        """A new Stream of this convolution along its last axis.

        Args:
            block: The usual frames in a chunk, only a hint; by default those of the first.
            algorithm: In place of this Conv's. The bits of "direct" do not depend on the chunks.
            flush_denormals: Treats denormal numbers as zero during a call.
        """
        return Stream(self, block, algorithm, flush_denormals)
