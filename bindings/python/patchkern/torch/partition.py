"""Choosing the runs of a traced graph that patchkern takes, and calling them in their place."""

import logging
import math
import operator
from collections.abc import Container, Iterable, Iterator
from typing import Any, TypeAlias

import torch
from torch import fx

from .facts import (
    arguments_of,
    dims_of,
    is_float_tensor,
    is_symbolic,
    memory_order,
    usual,
    value_of,
)
from .operators import OPERATORS
from .strides import replayed
from .subgraph import Ends, Subgraph

logger = logging.getLogger("patchkern.torch")
Step: TypeAlias = fx.Node | list[fx.Node]


def _is_pure(node: fx.Node) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload):
        return node.target is operator.getitem
    return (
        node.target.namespace == "aten"
        and not node.is_impure()
        and torch.Tag.nondeterministic_seeded not in node.target.tags
    )


def _is_kernel(node: fx.Node) -> bool:
    """Whether a plain tensor is a convolution's weights or its bias."""
    convs = (user for user in node.users if user.target is torch.ops.aten.convolution.default)
    return any(node in conv.args[1:3] for conv in convs)


def _ancestors(nodes: Iterable[fx.Node]) -> set[fx.Node]:
    found, waiting = set(), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.all_input_nodes
    return found


class _Partition:
    def __init__(self, graph: fx.Graph, weight_positions: Container[int]) -> None:
        self.nodes = list(graph.nodes)
        self.inputs = [node for node in self.nodes if node.op == "placeholder"]
        self.symbols = {value_of(node).node.expr: node for node in self.inputs if is_symbolic(node)}
        self.constants = {
            node
            for position, node in enumerate(self.inputs)
            if (position in weight_positions or _is_kernel(node))
            and is_float_tensor(value_of(node))
            and None not in dims_of(node)
        }
        self.claimed: set[fx.Node] = set()
        for node in self.nodes:
            if self._is_constant(node):
                self.constants.add(node)
            elif self._can_claim(node):
                self.claimed.add(node)

    def _is_constant(self, node: fx.Node) -> bool:
        sources = node.all_input_nodes
        if node.op == "get_attr":
            return isinstance(value_of(node), torch.Tensor)
        return _is_pure(node) and bool(sources) and all(one in self.constants for one in sources)

    def _can_read(self, source: fx.Node) -> bool:
        if is_symbolic(source):
            return all(one in self.symbols for one in value_of(source).node.expr.free_symbols)
        return is_float_tensor(value_of(source))

    def _can_claim(self, node: fx.Node) -> bool:
        if node.op != "call_function" or node.target not in OPERATORS:
            return False
        if node.target is operator.getitem:
            return node.args[0] in self.claimed
        rule, arguments, value = OPERATORS[node.target], arguments_of(node), value_of(node)
        results = value[: rule.results] if isinstance(value, tuple | list) else [value]
        return (
            all(map(is_float_tensor, results))
            and all(map(self._can_read, node.all_input_nodes))
            and all(arguments[i] is None or arguments[i] in self.constants for i in rule.weights)
            and (rule.results is None or all(user.args[1] == 0 for user in node.users))
            and any(
                one not in self.constants and not is_symbolic(one) for one in node.all_input_nodes
            )
            and rule.when(*arguments)
        )

    def operands(self, node: fx.Node) -> list[fx.Node]:
        """What a node needs at run time. A subgraph works out its own sizes and constants."""
        sources: list[fx.Node] = node.all_input_nodes
        if node not in self.claimed:
            return sources
        return [one for one in sources if one not in self.constants and not is_symbolic(one)]

    def _live_nodes(self) -> list[fx.Node]:
        live: set[fx.Node] = set()
        for node in reversed(self.nodes):
            if node in live or node.op in ("placeholder", "output") or node.is_impure():
                live.update([node, *self.operands(node)])
        return [node for node in self.nodes if node in live]

    def _steps(self, live: list[fx.Node]) -> Iterator[Step]:
        """A run goes on until one of PyTorch's nodes reads it. Those keep their order."""
        run: dict[fx.Node, None] = {}
        for node in live:
            if node in self.claimed:
                run[node] = None
                continue
            if any(source in run for source in node.all_input_nodes):
                yield list(run)
                run = {}
            yield node

    def outputs(self, run: list[fx.Node], live: Container[fx.Node]) -> list[fx.Node]:
        inside = set(run)
        return [n for n in run if any(u in live and u not in inside for u in n.users)]

    def _misfits(self, run: list[fx.Node], live: Container[fx.Node]) -> set[fx.Node]:
        """A run needs a layer to gain. A view that left it would be a copy, so PyTorch makes that.
        An operator with several results stays with the nodes that take them apart."""
        if all(OPERATORS[node.target].kind != "layer" for node in run):
            return set(run)
        misfits = set()
        for node in self.outputs(run, live):
            whole = node.args[0] if node.target is operator.getitem else node
            if not isinstance(value_of(node), torch.Tensor) or (
                OPERATORS[whole.target].kind == "view" or memory_order(node) is None
            ):
                misfits |= {whole, *(u for u in whole.users if u.target is operator.getitem)}
        return misfits

    def settle(self) -> tuple[list[Step], set[fx.Node]]:
        while True:
            nodes = self._live_nodes()
            steps, live = list(self._steps(nodes)), set(nodes)
            runs = (step for step in steps if isinstance(step, list))
            misfits = set().union(*(self._misfits(run, live) for run in runs))
            if not misfits:
                return steps, live
            self.claimed -= misfits

    def ends(self, run: list[fx.Node], live: Container[fx.Node]) -> Ends:
        inside = set(run)
        tensors = {one: None for node in run for one in self.operands(node) if one not in inside}
        sources = {one for node in run for one in node.all_input_nodes}
        formulas = (value_of(one).node.expr for one in sources if is_symbolic(one))
        needed = {self.symbols[symbol] for formula in formulas for symbol in formula.free_symbols}
        weights = _ancestors(sources & self.constants)
        return Ends(
            list(tensors),
            [node for node in self.inputs if node in needed],
            [node for node in self.inputs if node in weights],
            self.outputs(run, live),
        )


def _elements(nodes: Iterable[fx.Node]) -> int:
    return sum(math.prod(map(usual, value_of(node).shape)) for node in nodes)


def hand_over(module: fx.GraphModule, static: set[int], changed: set[int]) -> fx.GraphModule | None:
    """The same computation, in which patchkern runs what it can; or None if that gains nothing.

    The sets hold the positions of the parameters and buffers, and of the inputs that the model
    writes to. Tracing has turned each such write into a copy of the whole input.
    """
    partition = _Partition(module.graph, static - changed)
    steps, live = partition.settle()
    layers = [n for n in partition.claimed & live if OPERATORS[n.target].kind == "layer"]
    work = _elements(one for layer in layers for one in (layer, *layer.all_input_nodes))
    if work <= _elements(partition.inputs[position] for position in changed):
        logger.info("subgraphs of %s nodes; left to PyTorch: %s", [], ["the whole graph"])
        return None
    graph = fx.Graph()
    copies: dict[fx.Node, Any] = {}
    for step in steps:
        if isinstance(step, fx.Node):
            copies[step] = graph.node_copy(step, copies.__getitem__)
            copies[step].target = replayed(step)
            continue
        ends = partition.ends(step, live)
        arguments = tuple(copies[node] for node in (*ends.tensors, *ends.symbols, *ends.weights))
        call = graph.call_function(Subgraph(step, ends).as_function(), arguments)
        for index, node in enumerate(ends.outputs):
            copies[node] = graph.call_function(operator.getitem, (call, index))
    left = [str(s.target) for s in steps if isinstance(s, fx.Node) and s.op == "call_function"]
    runs = [len(step) for step in steps if isinstance(step, list)]
    logger.info("subgraphs of %s nodes; left to PyTorch: %s", runs, left)
    return fx.GraphModule(module, graph)
