"""The values of a subgraph's nodes, while it is turned into a patchkern graph."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import torch
from torch import fx
from torch.fx.node import map_aggregate

from ..graph import Graph, Node
from .strides import replayed

T = TypeVar("T")


@dataclass(frozen=True)
class Value:
    """A tensor in the graph."""

    node: Node
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Constant:
    """A tensor that follows from the weights alone. It is computed only if it is needed."""

    source: fx.Node
    weights: Mapping[fx.Node, torch.Tensor]

    def get(self) -> Any:
        known: dict[fx.Node, Any] = {}

        def compute(node: Any) -> Any:
            if node.op == "placeholder":
                return self.weights[node].detach()
            if node.op == "get_attr":
                return reduce(getattr, node.target.split("."), node.graph.owning_module)
            if node not in known:
                args, kwargs = fx.map_arg((node.args, node.kwargs), compute)
                known[node] = replayed(node)(*args, **kwargs)
            return known[node]

        return compute(self.source)


class Builder:
    """What an operator gets, to add its nodes with."""

    def __init__(
        self,
        claimed: Container[fx.Node],
        lookup: Callable[[fx.Node], Any],
        packed: dict[fx.Node, Any],
    ) -> None:
        self.graph = Graph()
        self.claimed = claimed
        self.current: Any = None
        self._lookup = lookup
        self._packed = packed

    def resolve(self, arguments: Any) -> Any:
        return fx.map_arg(arguments, self._lookup)

    def once(self, make: Callable[[], T]) -> T:
        """What `make` gives for the current node, which graphs for other sizes then share."""
        if self.current not in self._packed:
            self._packed[self.current] = make()
        made: T = self._packed[self.current]
        return made

    def value(self, node: Node) -> Value:
        return Value(node, self.graph.shape(node))

    def constant(self, values: Any) -> Value:
        return self.value(self.graph.constant(values))

    def node_of(self, argument: Any) -> Any:
        if isinstance(argument, Constant):
            argument = self.constant(argument.get())
        return argument.node if isinstance(argument, Value) else argument

    def add(self, method: Callable[..., Node], *arguments: Any, **options: Any) -> Value:
        """Calls one of Graph's methods."""
        nodes: Any = map_aggregate(arguments, self.node_of)
        return self.value(method(self.graph, *nodes, name=self.current.name, **options))
