"""A graph of shape operations and layers, and the programs compiled from it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arguments, _core
from ._arguments import Activation, Padding, PerAxis
from ._resize import pack_target
from .conv import Conv
from .pool import _AVERAGE, _MAX
from .quantized import Encoding, QuantizedConv, pack_encoding
from .stream import Stream
from .tensor import Fill, Tensor

Node: TypeAlias = int
Slice: TypeAlias = slice | Sequence[int]
ShuffleMode: TypeAlias = Literal["CRD", "DCR"]

_INT64 = np.iinfo(np.int64)


class NodeInfo(NamedTuple):
    op: str
    inputs: tuple[Node, ...]
    name: str | None


class ProgramInfo(NamedTuple):
    """How a program runs on one set of inputs."""

    isa: str
    plans: int
    """Passes over a tensor, after fusing."""
    steps: int
    """Runs of plans that go strip by strip count once."""
    copied_bytes: int
    arena_bytes: int
    explanation: str

    def __str__(self) -> str:
        return self.explanation


class StepTime(NamedTuple):
    seconds: float
    explanation: str


class Program:
    """What Graph.compile gives. ``program(*inputs, out=None)`` runs the graph.

    Inputs come in the order of their nodes, with any sizes and strides. A new layout is planned at
    its first call, with no repacking. Any number of threads may call one Program at once.
    """

    def __init__(
        self,
        graph: _core.Graph,
        input_dims: Iterable[Sequence[int]],
        outputs: Node | Iterable[Node],
        options: tuple[Any, ...],
    ) -> None:
        self._input_dims = tuple(input_dims)
        self._single = not isinstance(outputs, Iterable)
        nodes = tuple(outputs) if isinstance(outputs, Iterable) else (outputs,)
        for node in nodes:
            graph.node(node)
        # The copy keeps out the nodes that are added later.
        self._program = graph.copy().compile(nodes, *options)

    def _outs(self, out: Any) -> tuple[Any, ...]:
        return () if out is None else (out,) if self._single else tuple(out)

    def __call__(self, *inputs: _arguments.Tensor, out: Any = None) -> Any:
        results = self._program.run(inputs, self._outs(out))
        if out is not None:
            return out
        return results[0] if self._single else results

    def plan(self, *inputs: _arguments.Tensor, out: Any = None) -> ProgramInfo:
        """Plans a call with these operands, without running it, and says how it would run."""
        return ProgramInfo(*self._program.describe(inputs, self._outs(out)))

    def stream(
        self,
        block: int | None = None,
        *,
        algorithm: str | None = None,
        flush_denormals: bool = True,
    ) -> Stream:
        """A new Stream of this graph along its inputs' last axis, with Conv.stream's arguments.

        A node that cannot stream is refused by name. If an input has an unknown dim other than its
        first and its last, the refusal and the stream's delay wait for the first chunk.
        """
        stream = Stream(self._program, block, algorithm, flush_denormals, not self._single)
        frames = [dims[:-1] for dims in self._input_dims]
        if all(dim >= 0 for frame in frames for dim in frame[1:]):
            stream._probe(*(np.empty([*map(abs, frame), 0], np.float32) for frame in frames))
        return stream

    def profile(self, *inputs: _arguments.Tensor, out: Any = None, runs: int = 5) -> list[StepTime]:
        """Runs the program that many times, and gives each step's shortest time."""
        if runs < 1:
            raise ValueError(f"runs is {runs}; it must be at least 1")
        tries = [self._program.profile(inputs, self._outs(out)) for _ in range(runs)]
        return [StepTime(*min(step)) for step in zip(*tries, strict=True)]


def _slice_ends(part: Slice) -> tuple[int, int, int]:
    part = part if isinstance(part, slice) else slice(*part)
    step = 1 if part.step is None else part.step
    if step == 0:
        raise ValueError("a slice's step is 0")
    first, last = (0, _INT64.max) if step > 0 else (_INT64.max, _INT64.min)
    return (
        first if part.start is None else part.start,
        last if part.stop is None else part.stop,
        step,
    )


def _shuffle(block: int, mode: ShuffleMode) -> tuple[int, bool]:
    if mode not in ("CRD", "DCR"):
        raise ValueError(f"mode is {mode!r}; it must be 'CRD' or 'DCR'")
    return block, mode == "CRD"


def _norm_inputs(x: Node, weight: Node | None, bias: Node | None) -> list[Node]:
    if weight is None and bias is not None:
        raise ValueError("a norm takes a bias only with a weight")
    return [node for node in (x, weight, bias) if node is not None]


class Graph:
    """Each method that adds a node gives its number. Errors name the node, and add nothing."""

    def __init__(self) -> None:
        self._graph = _core.Graph()
        self._dtypes: dict[Node, np.dtype[Any]] = {}
        self._input_dims: list[list[int]] = []

    def _add(
        self,
        op: str,
        inputs: Iterable[Node],
        name: str | None,
        dtype: DTypeLike | None = None,
        **fields: Any,
    ) -> Node:
        """The result has that dtype, or else its first input's."""
        listed = list(inputs)
        node = self._graph.add(op, listed, name, fields)
        self._dtypes[node] = self.dtype(listed[0]) if dtype is None else np.dtype(dtype)
        return node

    def input(
        self,
        dims: Iterable[int | None],
        dtype: DTypeLike = "float32",
        *,
        fill: Fill | None = None,
        name: str | None = None,
    ) -> Node:
        """A dim of None is unknown until a run. A run may give other sizes for the rest, too."""
        known = [-1 if dim is None else dim for dim in dims]
        node = self._add(
            "Input",
            (),
            name,
            np.dtype(dtype),
            dims=known,
            type=np.empty(0, dtype),
            fill=fill or Fill(),
        )
        self._input_dims.append(known)
        return node

    def constant(
        self, values: Any, dtype: DTypeLike = "float32", *, name: str | None = None
    ) -> Node:
        """A copy of the values, cast to that dtype."""
        if np.dtype(dtype).kind in "iu":
            array = _arguments.as_integers(values, "values", dtype)
        else:
            array = _arguments.as_array(values).astype(dtype, casting="same_kind", copy=False)
        return self._add("Constant", (), name, array.dtype, constant=array)

    def reshape(self, x: Node, dims: Iterable[int | None], *, name: str | None = None) -> Node:
        """One dim may be -1, to be inferred. None keeps the input's dim on the same axis."""
        given = [_INT64.min if dim is None else dim for dim in dims]
        return self._add("Reshape", [x], name, dims=given)

    def flatten(
        self, x: Node, start_dim: int = 0, end_dim: int = -1, *, name: str | None = None
    ) -> Node:
        """Merges those axes, both included."""
        return self._add("Flatten", [x], name, axis=[start_dim, end_dim])

    def squeeze(
        self, x: Node, axes: Iterable[int] | None = None, *, name: str | None = None
    ) -> Node:
        """Drops those axes, or else all of size 1."""
        listed = None if axes is None else list(axes)
        return self._add("Unsqueeze" if listed == [] else "Squeeze", [x], name, axes=listed)

    def unsqueeze(self, x: Node, axes: Iterable[int], *, name: str | None = None) -> Node:
        """Adds axes of size 1, counted in the result."""
        return self._add("Unsqueeze", [x], name, axes=axes)

    def transpose(
        self, x: Node, axes: Iterable[int] | None = None, *, name: str | None = None
    ) -> Node:
        """Axis i of the result is axes[i]; by default they are reversed."""
        return self._add("Transpose", [x], name, axes=axes)

    def permute(self, x: Node, axes: Iterable[int], *, name: str | None = None) -> Node:
        return self._add("Permute", [x], name, axes=axes)

    def broadcast(self, x: Node, dims: Iterable[int], *, name: str | None = None) -> Node:
        """As np.broadcast_to."""
        return self._add("Broadcast", [x], name, dims=dims)

    def expand(self, x: Node, dims: Iterable[int], *, name: str | None = None) -> Node:
        """As broadcast, but a dim of 1 or -1 keeps the input's."""
        return self._add("Expand", [x], name, dims=dims)

    def slice(
        self,
        x: Node,
        slices: Iterable[Slice],
        axes: Iterable[int] | None = None,
        *,
        name: str | None = None,
    ) -> Node:
        """A slice, or (start, stop[, step]), for each of those axes: by default the first ones."""
        ends = [_slice_ends(part) for part in slices]
        listed = list(range(len(ends)) if axes is None else axes)
        if len(listed) != len(ends):
            raise ValueError(f"there are {len(ends)} slices for {len(listed)} axes")
        return self._add("Slice", [x], name, axes=listed, slices=sum(ends, ()))

    def concatenate(self, xs: Iterable[Node], axis: int = 0, *, name: str | None = None) -> Node:
        return self._add("Concatenate", xs, name, axis=[axis])

    def stack(self, xs: Iterable[Node], axis: int = 0, *, name: str | None = None) -> Node:
        return self._add("Stack", xs, name, axis=[axis])

    def conv(self, x: Node, conv: Conv | QuantizedConv, *, name: str | None = None) -> Node:
        """A convolution, transposed or not. The graph shares its packed weights."""
        if not isinstance(conv, QuantizedConv):
            return self._add("Conv", [x], name, conv=conv)
        dtype = self.dtype(x)
        return self._add("Conv", [x], name, conv._result_dtype(dtype), conv=conv._conv_for(dtype))

    def linear(self, x: Node, weight: Any, bias: Any = None, *, name: str | None = None) -> Node:
        """x @ weight.T + bias, with a weight of (outputs, inputs), as in PyTorch."""
        matrix = _arguments.as_array(weight)
        if matrix.ndim != 2:
            raise ValueError(f"weight has {matrix.ndim} axes; it must have 2")
        return self._linear(x, Conv(matrix[:, :, None], bias), name=name)

    def _linear(self, x: Node, conv: Conv, *, name: str | None = None) -> Node:
        return self._add("Linear", [x], name, conv=conv)

    def _pool(
        self, x: Node, name: str | None, kind: int, kernel: Any, *window: Any, **fields: Any
    ) -> Node:
        rank = len(kernel) if isinstance(kernel, Sequence) else self._spatial_rank(x, kernel)
        return self._add("Pool", [x], name, pool=(kind, rank, kernel, *window), **fields)

    def _spatial_rank(self, x: Node, kernel: int | None) -> int:
        self.node(x)
        try:
            return 1 if kernel is None else len(self.shape(x)) - 2
        except ValueError:
            raise ValueError("after an unknown dim, kernel needs one size per axis") from None

    def max_pool(
        self,
        x: Node,
        kernel: PerAxis | None,
        *,
        stride: PerAxis | None = None,
        dilation: PerAxis = 1,
        padding: Padding = 0,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> Node:
        """As patchkern.max_pool. A kernel of None covers the whole image."""
        return self._pool(x, name, _MAX, kernel, stride, dilation, padding, ceil_mode, False)

    def avg_pool(
        self,
        x: Node,
        kernel: PerAxis | None,
        *,
        stride: PerAxis | None = None,
        dilation: PerAxis = 1,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = False,
        encodings: tuple[Encoding, Encoding] | None = None,
        name: str | None = None,
    ) -> Node:
        """As patchkern.avg_pool. A kernel of None covers the whole image.

        An 8-bit input takes its own encoding and the result's.
        """
        window = stride, dilation, padding, ceil_mode, count_include_pad
        scales = {} if encodings is None else {"pool_scales": (*encodings[0], *encodings[1])}
        return self._pool(x, name, _AVERAGE, kernel, *window, **scales)

    def interpolate(
        self,
        x: Node,
        size: PerAxis | None = None,
        scale_factor: float | Sequence[float] | None = None,
        *,
        mode: Literal["bilinear"],
        align_corners: bool = False,
        name: str | None = None,
    ) -> Node:
        """Resizes the rows and columns of a float32 image, as PyTorch's interpolate does."""
        if mode != "bilinear":
            raise ValueError(f"mode is {mode!r}; it must be 'bilinear'")
        resize = *pack_target(size, scale_factor), align_corners
        return self._add("Interpolate", [x], name, resize=resize)

    def upsample(self, x: Node, factors: Iterable[int], *, name: str | None = None) -> Node:
        """Repeats the cells of each spatial axis, as nearest-neighbour resizing does."""
        return self._add("Upsample", [x], name, dims=factors)

    def pad(
        self,
        x: Node,
        pads: Iterable[tuple[int, int]],
        axes: Iterable[int] | None = None,
        *,
        mode: Literal["zeros", "reflect", "replicate", "circular", "symmetric"] = "zeros",
        value: float = 0.0,
        name: str | None = None,
    ) -> Node:
        """A pair (before, after) for each of those axes: by default the last ones, in order.

        A negative pad removes cells. `value` takes the place of the zeros.
        """
        pairs = list(pads)
        listed = list(range(-len(pairs), 0) if axes is None else axes)
        if len(listed) != len(pairs):
            raise ValueError(f"there are {len(pairs)} pads for {len(listed)} axes")
        ends = [before for before, _ in pairs], [after for _, after in pairs]
        return self._add("Pad", [x], name, axes=listed, pad=(*ends, mode, value))

    def depth_to_space(
        self, x: Node, block: int, *, mode: ShuffleMode = "CRD", name: str | None = None
    ) -> Node:
        """As PyTorch's pixel_shuffle, or with mode "DCR" as ONNX's default."""
        return self._add("DepthToSpace", [x], name, shuffle=_shuffle(block, mode))

    def space_to_depth(
        self, x: Node, block: int, *, mode: ShuffleMode = "CRD", name: str | None = None
    ) -> Node:
        """The inverse of depth_to_space."""
        return self._add("SpaceToDepth", [x], name, shuffle=_shuffle(block, mode))

    def softmax(self, x: Node, axis: int = -1, *, name: str | None = None) -> Node:
        return self._add("Softmax", [x], name, axis=[axis])

    def layer_norm(
        self,
        x: Node,
        weight: Node | None = None,
        bias: Node | None = None,
        *,
        start_dim: int = -1,
        end_dim: int = -1,
        eps: float = 1e-5,
        name: str | None = None,
    ) -> Node:
        """Normalizes over those axes, both included. The weight and the bias broadcast to x."""
        inputs = _norm_inputs(x, weight, bias)
        return self._add("LayerNorm", inputs, name, axis=[start_dim, end_dim], norm=(0, eps))

    def group_norm(
        self,
        x: Node,
        groups: int | None,
        weight: Node | None = None,
        bias: Node | None = None,
        *,
        eps: float = 1e-5,
        name: str | None = None,
    ) -> Node:
        """As PyTorch's. With groups of None, it is an instance norm."""
        if groups is not None and groups < 1:
            raise ValueError(f"groups is {groups}; it must be at least 1")
        return self._add("GroupNorm", _norm_inputs(x, weight, bias), name, norm=(groups or 0, eps))

    def sin(self, x: Node, *, name: str | None = None) -> Node:
        return self._add("Sin", [x], name)

    def power(self, x: Node, exponent: float, *, name: str | None = None) -> Node:
        return self._add("Power", [x], name, exponent=exponent)

    def subtract(self, a: Node, b: Node, *, name: str | None = None) -> Node:
        return self._add("Subtract", [a, b], name)

    def add(self, a: Node, b: Node, *, name: str | None = None) -> Node:
        return self._add("Add", [a, b], name)

    def multiply(self, a: Node, b: Node, *, name: str | None = None) -> Node:
        return self._add("Multiply", [a, b], name)

    def divide(self, a: Node, b: Node, *, name: str | None = None) -> Node:
        return self._add("Divide", [a, b], name)

    def activation(self, x: Node, activation: Activation, *, name: str | None = None) -> Node:
        """Any activation that a Conv takes."""
        return self._add("Activation", [x], name, activation=activation)

    def quantize(
        self, x: Node, encoding: Encoding, dtype: DTypeLike = "uint8", *, name: str | None = None
    ) -> Node:
        """From float32 to uint8 or int8, as ONNX's QuantizeLinear."""
        return self._add(
            "Quantize", [x], name, dtype, result=pack_encoding(dtype, *encoding, "output")
        )

    def dequantize(self, x: Node, encoding: Encoding, *, name: str | None = None) -> Node:
        first = pack_encoding(self.dtype(x), *encoding, "input")
        return self._add("Dequantize", [x], name, np.float32, first=first)

    def quantized_add(
        self,
        a: Node,
        b: Node,
        encodings: tuple[Encoding, Encoding, Encoding],
        *,
        activation: Activation = None,
        name: str | None = None,
    ) -> Node:
        """Dequantizes both, adds, clamps and quantizes, to the dtype of a.

        The encodings are those of a, b and the result.
        """
        first, second, result = encodings
        return self._add(
            "QuantizedAdd",
            [a, b],
            name,
            first=pack_encoding(self.dtype(a), *first, "input"),
            second=pack_encoding(self.dtype(b), *second, "input"),
            result=pack_encoding(self.dtype(a), *result, "output"),
            activation=activation,
        )

    def __len__(self) -> int:
        return len(self._graph)

    def __str__(self) -> str:
        return str(self._graph)

    def dot(self) -> str:
        """The graph in Graphviz's language."""
        return self._graph.dot()

    def node(self, node: Node) -> NodeInfo:
        return NodeInfo(*self._graph.node(node))

    def shape(self, node: Node) -> tuple[int, ...]:
        """A node's dims, for the dims that the inputs were made with."""
        return self._graph.dims(node)

    def dtype(self, node: Node) -> np.dtype[Any]:
        self.node(node)
        return self._dtypes[node]

    def topological_sort(self, node: Node) -> list[Node]:
        """The nodes that this one depends on, each after its own inputs, and itself last."""
        return list(memoryview(self._graph.sort(node)).cast("i"))

    def from_fills(self) -> list[NDArray[Any]]:
        """An array for each input, from its fill. An input with none is refused by name."""
        return [Tensor._of(handle).numpy() for handle in self._graph.from_fills()]

    def compile(
        self,
        outputs: Node | Iterable[Node],
        *,
        threads: int | None = None,
        strip_rows: int = 0,
        isa: str | None = None,
    ) -> Program:
        """A program that gives that node, or a tuple of those nodes.

        Args:
            threads: At most this many; by default OpenMP's number.
            strip_rows: Forces strips of this height wherever they can be used; -1 forbids them.
            isa: One of isas(). Each Conv keeps its own.
        """
        return Program(self._graph, self._input_dims, outputs, (threads, strip_rows, isa))
