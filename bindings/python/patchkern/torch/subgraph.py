"""A run of traced nodes, as one call."""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import fx

from ..graph import Program
from .builder import Builder, Constant
from .facts import arguments_of, dims_of, is_symbolic, memory_order, value_of
from .operators import OPERATORS
from .strides import replayed
from .weights import PackedWeights

KEPT_SIZES = 32


class Ends(NamedTuple):
    """What a subgraph takes, in the order of its arguments, and what it gives."""

    tensors: list[fx.Node]
    symbols: list[fx.Node]
    weights: list[fx.Node]
    outputs: list[fx.Node]


class Compiled(NamedTuple):
    program: Program
    outputs: list[tuple[tuple[int, ...], list[int]]]
    """The shape and the memory order of each."""


@dataclass
class Packed:
    """All that depends on the weights' values."""

    by_node: dict[fx.Node, Any] = field(default_factory=dict)
    by_sizes: OrderedDict[Any, Compiled | None] = field(default_factory=OrderedDict)


class Subgraph:
    """A graph is built for each set of sizes, on convs that they share."""

    def __init__(self, nodes: list[fx.Node], ends: Ends) -> None:
        self.nodes = nodes
        self.ends = ends
        self._formulas = {
            node: value_of(node).node.expr
            for node in [*ends.symbols, *(one for node in nodes for one in node.all_input_nodes)]
            if is_symbolic(node)
        }
        self._orders: list[Any] = [memory_order(node) for node in ends.outputs]
        self._packed = PackedWeights(Packed)
        self._lock = threading.Lock()

    def _lookup(self, values: Mapping[fx.Node, Any], arguments: Sequence[Any]) -> Any:
        """Gives a function from a node to its value, its size or its Constant."""
        ends = self.ends
        later = arguments[len(ends.tensors) :]
        sizes = {
            self._formulas[node]: size for node, size in zip(ends.symbols, later, strict=False)
        }
        weights = dict(zip(ends.weights, later[len(ends.symbols) :], strict=True))

        def lookup(node: fx.Node) -> Any:
            if node in self._formulas:
                return int(self._formulas[node].subs(sizes))
            return values[node] if node in values else Constant(node, weights)

        return lookup

    def _compile(self, packed: Packed, arguments: Sequence[Any], threads: int) -> Compiled:
        values: dict[fx.Node, Any] = {}
        builder = Builder(set(self.nodes), self._lookup(values, arguments), packed.by_node)
        for node, tensor in zip(self.ends.tensors, arguments, strict=False):
            values[node] = builder.value(builder.graph.input(tensor.shape))
        for node in self.nodes:
            builder.current = node
            values[node] = OPERATORS[node.target].add(builder, *builder.resolve(arguments_of(node)))
        results = [values[node] for node in self.ends.outputs]
        for node, result in zip(self.ends.outputs, results, strict=True):
            if any(a not in (None, b) for a, b in zip(dims_of(node), result.shape, strict=True)):
                raise ValueError(f"{node.name} would be {result.shape}, and not {dims_of(node)}")
        program = builder.graph.compile([result.node for result in results], threads=threads)
        shapes = (result.shape for result in results)
        return Compiled(program, list(zip(shapes, self._orders, strict=True)))

    def _compile_or_warn(self, *arguments: Any) -> Compiled | None:
        try:
            return self._compile(*arguments)
        except Exception as error:
            warnings.warn(f"patchkern leaves a subgraph to PyTorch: {error}", stacklevel=2)
            return None

    def _find(self, packed: Packed, arguments: Sequence[Any]) -> Compiled | None:
        count, threads = len(self.ends.tensors), torch.get_num_threads()
        shapes = (tensor.shape for tensor in arguments[:count])
        key = (threads, *shapes, *arguments[count : count + len(self.ends.symbols)])
        known = packed.by_sizes
        with self._lock:
            if key not in known:
                known[key] = self._compile_or_warn(packed, arguments, threads)
            known.move_to_end(key)
            if len(known) > KEPT_SIZES:
                known.popitem(last=False)
            return known[key]

    def _run_in_pytorch(self, arguments: Sequence[Any]) -> list[torch.Tensor]:
        values = dict(zip(self.ends.tensors, arguments, strict=False))
        lookup = self._lookup(values, arguments)
        last_readers = {source: node for node in self.nodes for source in node.all_input_nodes}

        def tensor_of(node: fx.Node) -> Any:
            value = lookup(node)
            return value.get() if isinstance(value, Constant) else value

        for node in self.nodes:
            args, kwargs = fx.map_arg((node.args, node.kwargs), tensor_of)
            values[node] = replayed(node)(*args, **kwargs)
            for source in node.all_input_nodes:
                if last_readers[source] is node and source not in self.ends.outputs:
                    values.pop(source, None)
        return [values[node] for node in self.ends.outputs]

    def as_function(self) -> Callable[..., list[torch.Tensor]]:
        """For a node of an FX graph."""
        count = len(self.ends.tensors)
        first_weight = count + len(self.ends.symbols)

        def patchkern_subgraph(*arguments: Any) -> list[torch.Tensor]:
            packed = self._packed.find(arguments[first_weight:])
            compiled = packed and self._find(packed, arguments)
            if not compiled:
                return self._run_in_pytorch(arguments)
            outputs = [
                torch.empty_permuted(shape, order, dtype=torch.float32, device="cpu")
                for shape, order in compiled.outputs
            ]
            # After .numpy(), the caller could no longer resize a tensor.
            inputs = (np.from_dlpack(one.detach().resolve_neg()) for one in arguments[:count])
            compiled.program(*inputs, out=[tensor.numpy() for tensor in outputs])
            return outputs

        return patchkern_subgraph
