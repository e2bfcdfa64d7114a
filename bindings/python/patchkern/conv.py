"""Convolution and transposed convolution."""

from dataclasses import dataclass

import numpy as np

from . import _core
from ._arguments import Activation, Padding, PerAxis, Tensor, as_float32
from .stream import Stream


@dataclass(frozen=True)
class PlanInfo:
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

    def __str__(self) -> str:
        return self.explanation


class Conv(_core.Conv):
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
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        output_size: The spatial size of a transposed convolution's output, from which its padding
            follows, as with ONNX's output_shape.
        activation: "relu", "relu6", "leaky_relu", "sigmoid", "tanh", "silu", "hardswish", "gelu",
            ("leaky_relu", slope) or ("clamp", min, max).
        algorithm: "auto"; "direct" for the best that uses no transform; or one of algorithms().
        threads: At most this many; by default OpenMP's number.
        isa: One of isas(); by default PATCHKERN_ISA, or else the fastest.
        tile: Forces Winograd's algorithm, with this many outputs per tile on each axis.
        measure: Times the candidates on each new input layout, and keeps the fastest.
        transform_limit: Bytes of transformed weights; by default 10 times the packed ones.
        flush_denormals: Treats denormal numbers as zero during a call.
    """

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
        transform_limit: int | None = None,
        flush_denormals: bool = False,
    ) -> None:
        super().__init__(
            as_float32(weight, "weight"),
            None if bias is None else np.asarray(as_float32(bias, "bias"), order="C"),
            stride=stride,
            dilation=dilation,
            padding=padding,
            padding_mode=padding_mode,
            groups=groups,
            transposed=transposed,
            output_padding=output_padding,
            output_size=output_size,
            activation=activation,
            algorithm=algorithm,
            threads=threads,
            isa=isa,
            tile=tile,
            measure=measure,
            transform_limit=transform_limit,
            flush_denormals=flush_denormals,
        )

    def plan(
        self, x: Tensor, out: Tensor | None = None, residual: Tensor | None = None
    ) -> PlanInfo:
        """Plans a call with these operands, without running it, and says how it would run."""
        return PlanInfo(**self._describe(x, out, residual))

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
