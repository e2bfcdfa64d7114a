"""Quantized nodes through the plugin, in the QDQ and the QOperator form."""

import re

import numpy as np
import pytest
from plugin_support import Builder, plain, traced, unoptimized

pytestmark = pytest.mark.plugin

SCALE, STEP = np.float32(0.02), np.float32(0.07)


class Quantized(Builder):
    """Its tensors are (name, scale, zero point)."""

    def __init__(self, dtype):
        super().__init__()
        self.zero = dtype(np.iinfo(dtype).min + 120)

    def image(self, channels):
        encoding = SCALE, self.zero
        return self.QuantizeLinear(
            self.input(self.floats(2, channels, 9, 11)), *encoding
        ), *encoding

    def quantize(self, x, scale=STEP):
        return self.QuantizeLinear(x, scale, self.zero), scale, self.zero

    def weights(self, dims, channels):
        """Of 7 bits, which the CPU provider sums without saturating on any CPU."""
        scales = self.random.uniform(0.001, 0.003, channels).astype(np.float32)
        return self.random.integers(-63, 64, dims, np.int8), scales, np.zeros(channels, np.int8)

    def float_conv(self, x, ins, outs, channels=(), **attributes):
        weights = self.weights((outs, ins, 3, 3), channels)
        bias = self.random.integers(-9999, 9999, outs, np.int32), x[1] * weights[1]
        operands = [self.DequantizeLinear(*operand, axis=0) for operand in (x, weights, bias)]
        return self.Conv(*operands, pads=[1] * 4, **attributes)

    def linear_conv(self, x, ins, outs, scale=STEP):
        weights = self.weights((outs, ins, 3, 3), outs)
        return self.QLinearConv(*x, *weights, scale, self.zero, pads=[1] * 4), scale, self.zero

    def linear(self, op, *operands, scale=STEP, zero=None, **attributes):
        """One of the runtime's own QLinear operators."""
        encoding = np.float32(scale), self.zero if zero is None else zero
        flat = [part for operand in operands for part in operand]
        inputs = [*encoding, *flat] if op == "Concat" else [*flat, *encoding]
        add = getattr(self, f"QLinear{op}")
        return add(*inputs, domain="com.microsoft", **attributes), *encoding

    def check_steps(self, y, steps=1, **keywords):
        """Against the nodes as ONNX defines them. Few values may round the other way."""
        model = self.model(self.DequantizeLinear(*y))
        result = traced(model, self.feeds, **keywords)
        want = plain(model, unoptimized()).run(None, self.feeds)[0]
        differences = np.rint(np.abs(result.outputs[0] - want) / y[1])
        assert len(np.unique(want)) > 5
        assert differences.max() <= steps
        assert differences.mean() < 0.03
        return result.left


@pytest.fixture(params=[np.uint8, np.int8])
def net(request):
    return Quantized(request.param)


@pytest.mark.parametrize("value", [0, 5000])
def test_only_a_bias_of_zeros_may_have_another_scale(net, value):
    bias = np.full(12, value, np.int32), np.float32(1e-4)
    operands = net.image(12), net.weights((12, 12, 3, 3), ()), bias
    y = net.Conv(*(net.DequantizeLinear(*operand) for operand in operands))
    # The optimiser of ONNX Runtime 1.23 fuses the nodes that we leave, and ignores that scale.
    assert ("Conv" in net.check_steps(net.quantize(y), settings=unoptimized())) == bool(value)


@pytest.mark.parametrize("channels", [(), 12], ids=["per tensor", "per channel"])
@pytest.mark.parametrize("groups", [1, 12])
def test_qdq_convolution(net, channels, groups):
    y = net.float_conv(net.image(12), 12 // groups, 12, channels, group=groups)
    assert net.check_steps(net.quantize(net.Clip(y, -1.0, 1.5))) == []


def test_qdq_convolution_with_a_float_result(net):
    assert (
        net.check(net.Relu(net.float_conv(net.image(5), 5, 7, 7)), settings=unoptimized).left == []
    )


def test_qdq_transposed_convolution(net):
    weights = net.DequantizeLinear(*net.weights((6, 4, 2, 2), 4), axis=1)
    y = net.ConvTranspose(net.DequantizeLinear(*net.image(6)), weights, strides=[2, 2])
    assert net.check_steps(net.quantize(y, SCALE)) == []


AFTER_A_CONVOLUTION = {
    "sum": lambda net, a, b: net.Relu(net.Add(a(), b())),
    "max pool": lambda net, a, b: net.MaxPool(a(), kernel_shape=[3, 3], strides=[2, 2]),
    "average pool": lambda net, a, b: net.AveragePool(a(), kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    "global pool": lambda net, a, b: net.GlobalAveragePool(a()),
    "same scales joined": lambda net, a, b: net.Concat(a(), a(), axis=1),
    "other scales joined": lambda net, a, b: net.Concat(a(), b(), axis=1),
    "transposed": lambda net, a, b: net.Transpose(a(), perm=[0, 2, 3, 1]),
    "product": lambda net, a, b: net.Mul(a(), b()),
}


@pytest.mark.parametrize("after", AFTER_A_CONVOLUTION)
def test_qdq_subgraph_spans(net, after):
    x = net.image(8)
    y = net.quantize(net.float_conv(x, 8, 8))
    a, b = (lambda t=t: net.DequantizeLinear(*t) for t in (y, x))
    assert net.check_steps(net.quantize(AFTER_A_CONVOLUTION[after](net, a, b)), steps=3) == []


def test_qoperator_subgraph(net):
    x, encoding = net.image(8), (STEP, net.zero)
    bias = net.random.integers(-9999, 9999, 8, np.int32)
    y = net.QLinearConv(*x, *net.weights((8, 8, 3, 3), 8), *encoding, bias, pads=[1] * 4)
    y = net.QLinearAdd(y, *encoding, *x, *encoding, domain="com.microsoft")
    y = net.MaxPool(y, kernel_shape=[2, 2])
    y = net.QLinearAveragePool(y, *encoding, *encoding, kernel_shape=[3, 3], domain="com.microsoft")
    assert net.check_steps((y, *encoding)) == []


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_bias_takes_sums_past_int32(net, form):
    """The CPU provider's integer sums wrap here, so the oracle is float64."""
    weights, scales, zeros = net.weights((4, 8, 1, 1), 4)
    scales[:2], bias = 1e-7, np.int32([2**31 - 99, 99 - 2**31, 0, 0])
    limits = np.iinfo(net.zero.dtype)
    image = net.random.integers(limits.min, limits.max, (2, 8, 9, 11), net.zero.dtype)
    operands = (net.input(image), SCALE, net.zero), (weights, scales, zeros), (bias, SCALE * scales)
    if form == "QDQ":
        y = net.quantize(net.Conv(*(net.DequantizeLinear(*each, axis=0) for each in operands)))[0]
    else:
        y = net.QLinearConv(*operands[0], *operands[1], STEP, net.zero, bias)
    result = traced(net.model(net.DequantizeLinear(y, STEP, net.zero)), net.feeds)
    sums = np.einsum("nchw,oc->nhwo", image.astype(float) - net.zero, weights[..., 0, 0]) + bias
    assert sums.max() >= 2**31 > -(2**31) > sums.min()
    want = np.moveaxis(sums * SCALE * scales, 3, 1)
    assert result.left == []
    assert np.abs(result.outputs[0] - want).max() <= 0.5001 * STEP


def test_the_runtime_still_fuses_what_is_left(net):
    y = net.quantize(net.float_conv(net.image(8), 8, 8))
    matrix = net.DequantizeLinear(*net.weights((11, 11), ()))
    y = net.quantize(net.MatMul(net.DequantizeLinear(*y), matrix))
    y = net.quantize(net.float_conv(y, 8, 8))
    model = net.model(net.DequantizeLinear(*y))
    result = traced(model, net.feeds)
    assert "QLinearMatMul" in result.left
    assert "Conv" not in result.left
    assert result.subgraphs > 0
    assert np.abs(result.outputs[0] - plain(model).run(None, net.feeds)[0]).max() < 1.5 * STEP


def test_scales_by_input_channel_are_left(net):
    weights = net.DequantizeLinear(*net.weights((6, 6, 1, 1), 6), axis=1)
    y = net.Conv(net.DequantizeLinear(*net.image(6)), weights)
    assert "Conv" in net.check(y, settings=unoptimized).left


def plans_in(profile):
    """Each plan's algorithm, or "conv" for a convolution's."""
    lines = re.findall(r"(\w+) [^\t:]*: (\w+) on ", profile.read_text())
    return ["conv" if op == "Conv" else algorithm for op, algorithm in lines]


def requantized(net, x, scale):
    return net.DequantizeLinear(*net.quantize(x, np.float32(scale)))


# Each call of x gives a DequantizeLinear of its own, as quantizers write them.
QDQ_FUNCTIONS = {
    "silu": lambda net, x: net.Mul(x(), net.Sigmoid(x())),
    "silu in two steps": lambda net, x: net.Mul(x(), requantized(net, net.Sigmoid(x()), 1 / 128)),
    "hard swish": lambda net, x: net.HardSwish(x()),
    "hard swish in two steps": lambda net, x: net.Mul(
        x(), requantized(net, net.HardSigmoid(x(), alpha=1 / 6), 1 / 128)
    ),
    "sigmoid": lambda net, x: net.Sigmoid(x()),
    "leaky relu": lambda net, x: net.LeakyRelu(x(), alpha=0.13),
}
FUSED = ["quantize", "conv", "conv", "dequantize"]


@pytest.mark.parametrize("function", QDQ_FUNCTIONS)
def test_qdq_function_is_fused_as_a_table(net, function, tmp_path):
    y = net.quantize(net.float_conv(net.image(16), 16, 16), SCALE)
    y = net.quantize(QDQ_FUNCTIONS[function](net, lambda: net.DequantizeLinear(*y)), SCALE * 0.77)
    y = net.quantize(net.float_conv(y, 16, 8), SCALE)
    assert net.check_steps(y, profile=tmp_path / "steps") == []
    assert plans_in(tmp_path / "steps") == FUSED


QOPERATOR_FUNCTIONS = {
    "silu": lambda net, x: net.linear("Mul", x, net.linear("Sigmoid", x, scale=0.008), scale=0.017),
    "sigmoid": lambda net, x: net.linear("Sigmoid", x, scale=0.008),
    "leaky relu": lambda net, x: net.linear("LeakyRelu", x, scale=0.017, alpha=0.13),
    "default leaky relu": lambda net, x: net.linear("LeakyRelu", x, scale=0.017),
    "hard swish": lambda net, x: net.quantize(net.HardSwish(net.DequantizeLinear(*x)), SCALE),
}


@pytest.mark.parametrize("function", QOPERATOR_FUNCTIONS)
def test_qoperator_function_is_fused_as_a_table(net, function, tmp_path):
    y = QOPERATOR_FUNCTIONS[function](net, net.linear_conv(net.image(16), 16, 16, SCALE))
    assert net.check_steps(net.linear_conv(y, 16, 8, SCALE), profile=tmp_path / "steps") == []
    assert plans_in(tmp_path / "steps") == FUSED


def softmax(net, x, **attributes):
    lowest = net.zero.dtype.type(np.iinfo(net.zero.dtype).min)
    return net.linear("Softmax", x, scale=1 / 256, zero=lowest, **attributes)


QLINEAR = {
    "product": lambda net, a, b: net.linear("Mul", a, b),
    "product with a gate": lambda net, a, b: net.linear(
        "Mul", net.linear("GlobalAveragePool", b, scale=0.002), a, scale=0.004
    ),
    "product with a constant": lambda net, a, b: net.linear(
        "Mul", a, (net.zero + net.zero.dtype.type(37), SCALE, net.zero)
    ),
    "join": lambda net, a, b: net.linear("Concat", a, b, a, axis=1),
    "join of columns": lambda net, a, b: net.linear("Concat", b, a, scale=0.033, axis=-1),
    "join of one": lambda net, a, b: net.linear("Concat", a, scale=0.033, axis=0),
    "softmax": lambda net, a, b: softmax(net, a, axis=1, opset=13),
    "last softmax": lambda net, a, b: softmax(net, a, opset=13),
    "flattening softmax": lambda net, a, b: softmax(net, a, axis=2, opset=11),
    "default flattening softmax": lambda net, a, b: softmax(net, a, opset=11),
}


@pytest.mark.parametrize("after", QLINEAR)
def test_qlinear_operator(net, after):
    x = net.image(8)
    assert net.check_steps(QLINEAR[after](net, net.linear_conv(x, 8, 8), x)) == []
