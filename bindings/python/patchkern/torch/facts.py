"""What tracing has recorded about a node. Nothing here adds a guard on an open size."""

import operator
from typing import Any

import torch
from torch import fx

MOST_RANK = 6


def value_of(node: Any) -> Any:
    """A fake tensor, a symbolic number, or a sequence of those. A literal stands for itself."""
    return node.meta.get("val") if isinstance(node, fx.Node) else node


def is_symbolic(node: fx.Node) -> bool:
    return isinstance(value_of(node), torch.SymInt)


def dims_of(node: fx.Node) -> list[int | None]:
    """None for an open size."""
    return [dim if isinstance(dim, int) else None for dim in value_of(node).shape]


def usual(size: Any) -> int:
    """An open size's value in the call that was traced; 0 if it depends on the data."""
    return size if isinstance(size, int) else int(size.node.hint or 0)


def is_float_tensor(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and (value.dtype, value.device.type, value.layout) == (torch.float32, "cpu", torch.strided)
        and value.ndim <= MOST_RANK
        and all(usual(dim) > 0 for dim in value.shape)
    )


def memory_order(node: fx.Node) -> list[int] | None:
    """A dense tensor's axes from the outermost inward; None for one with gaps or repeats."""
    tensor = value_of(node)
    dims, strides = ([usual(size) for size in sizes] for sizes in (tensor.shape, tensor.stride()))
    order = sorted(range(tensor.ndim), key=lambda axis: (-strides[axis], -dims[axis]))
    size = 1
    for axis in reversed(order):
        if dims[axis] > 1 and strides[axis] != size:
            return None
        size *= dims[axis]
    return order


def arguments_of(node: fx.Node) -> list[Any]:
    """In the order of the operator's schema, with its defaults filled in."""
    if node.target is operator.getitem:
        return list(node.args)
    schema = node.target._schema.arguments
    later = schema[len(node.args) :]
    return [*node.args, *(node.kwargs.get(one.name, one.default_value) for one in later)]
