"""The nodes of a quantized ResNet in float64, as an oracle for each 8-bit tensor's rounding."""

import numpy as np
import torch
from onnx import helper, numpy_helper
from torch.nn import functional


def dequantize(q, scale, zero=0, axis=0):
    dims = [-1 if a == axis else 1 for a in range(q.ndim)]
    scale, zero = (np.reshape(v, dims).astype(float) for v in (scale, zero))
    return (q - zero) * scale


def steps(x, scale, zero):
    """QuantizeLinear, but for its rounding."""
    limits = np.iinfo(zero.dtype)
    return np.clip(x / float(scale) + int(zero), limits.min, limits.max)


def conv(x, w, bias, *, strides, pads, **_):
    return functional.conv2d(*map(torch.tensor, (x, w, bias)), strides, pads[:2]).numpy()


def max_pool(x, *, kernel_shape, strides, pads, **_):
    x = torch.tensor(x.astype(float))
    return functional.max_pool2d(x, kernel_shape, strides, pads[:2]).numpy()


def linear(operate, v, bias, output, **attributes):
    """`v` starts with an input and weights, each followed by its scale and zero point."""
    bias = dequantize(bias, v[1].astype(float) * v[4])
    return steps(operate(dequantize(*v[:3]), dequantize(*v[3:6]), bias, **attributes), *output)


def gemm(x, w, bias, **_):
    return x @ w.T + bias


def mean(x):
    return x.mean((2, 3), keepdims=True)


OPERATORS = {
    "QuantizeLinear": lambda x, *encoding: steps(x.astype(float), *encoding),
    "DequantizeLinear": dequantize,
    "Conv": conv,
    "Add": np.add,
    "MaxPool": max_pool,
    "GlobalAveragePool": mean,
    "Flatten": lambda x, axis: x.reshape(len(x), -1),
    "Gemm": gemm,
    "QLinearConv": lambda *v, **given: linear(conv, v, v[8], v[6:8], **given),
    "QLinearAdd": lambda *v: steps(dequantize(*v[:3]) + dequantize(*v[3:6]), *v[6:]),
    "QLinearGlobalAveragePool": lambda *v, **_: steps(mean(dequantize(*v[:3])), *v[3:]),
    "QGemm": lambda *v, **_: linear(gemm, v, v[6], v[7:]),
}


def rounded_tensors(graph):
    """The names of the 8-bit tensors that nodes round."""
    return [node.output[0] for node in graph.node if node.op_type.startswith("Q")]


def rounding_errors(graph, feeds, results):
    """For each of the rounded tensors, the most steps by which `results` miss its real value.
    That is computed from the results before it, so that no error is carried on."""
    values = {given.name: numpy_helper.to_array(given) for given in graph.initializer} | feeds
    errors = {}
    for node in graph.node:
        attributes = {given.name: helper.get_attribute_value(given) for given in node.attribute}
        name = node.output[0]
        values[name] = OPERATORS[node.op_type](*(values[i] for i in node.input), **attributes)
        if name in results:
            errors[name] = np.abs(results[name] - values[name]).max()
            values[name] = results[name]
    return errors
