"""Dynamically quantized models through the plugin, against the CPU provider and NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto
from plugin_support import Builder, assert_close, options, plain, traced, unoptimized

import patchkern.onnxruntime as plugin

pytestmark = pytest.mark.plugin

f32 = np.float32
INPUTS = {
    "mixed": lambda x: x,
    "zeros": np.zeros_like,
    "negative": lambda x: -1 - np.abs(x),
    "positive": lambda x: 1 + np.abs(x),
    "constant": lambda x: np.full_like(x, 3),
    "negative constant": lambda x: np.full_like(x, -3),
    "huge": lambda x: x * f32(1e25),
    "tiny": lambda x: x * f32(1e-25),
    "ties": lambda x: np.clip(np.rint(x * 99) / 2, -100.5, 154.5),
}
LAYERS = {"dense": (24, 1, 3, 1), "depthwise": (24, 24, 3, 2), "pointwise": (40, 1, 1, 1)}


def integer_conv(net, x, outs, groups, kernel, stride, ins=24):
    """Gives the int32 sums and their scale. No CPU saturates on uint8 weights."""
    quantized, scale, zero = net.DynamicQuantizeLinear(x, results=3)
    weights = net.random.integers(0, 256, (outs, ins // groups, kernel, kernel), np.uint8)
    window = {"pads": [kernel // 2] * 4, "strides": [stride] * 2, "group": groups}
    zero_point = np.uint8(128 if groups > 1 else 119)
    return net.ConvInteger(quantized, weights, zero, zero_point, **window), scale


def dynamic_conv(net, x, outs, *window):
    """As the runtime's quantize_dynamic writes a convolution."""
    sums, scale = integer_conv(net, x, outs, *window)
    y = net.Mul(net.Cast(sums, to=TensorProto.FLOAT), net.Mul(scale, 0.001))
    return net.Add(y, net.floats(1, outs, 1, 1))


def quantize_dynamically(x):
    low, high = x.min(initial=0), x.max(initial=0)
    scale = (high - low) / f32(255) if high > low else f32(1)
    zero = np.rint(-low / scale)
    return np.clip(np.rint(x / scale) + zero, 0, 255), scale, zero


@pytest.mark.parametrize("dims", [(), (1,), (70,), (3, 5), (2, 6, 9, 11), (2, 1, 2, 3, 2, 2, 3)])
def test_the_encoding_is_the_runtimes(dims):
    net = Builder()
    x = np.asarray(net.floats(*dims))
    results = net.DynamicQuantizeLinear(net.input(x), results=3)
    casts = [net.Cast(result, to=TensorProto.FLOAT) for result in results]
    model = net.model(*casts)
    assert "DynamicQuantizeLinear" not in traced(model, net.feeds, claim="all").left
    ours, theirs = plugin.session(model, options(), claim="all"), plain(model)
    for change in INPUTS.values():
        feeds = {"x0": np.asarray(change(x), f32)}
        wanted = zip(theirs.run(None, feeds), quantize_dynamically(feeds["x0"]), strict=True)
        for got, (want, formula) in zip(ours.run(None, feeds), wanted, strict=True):
            np.testing.assert_array_equal(got, want, strict=True)
            np.testing.assert_array_equal(got, formula)


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("threads", [1, 2])
def test_sums_are_exact_as_inputs_and_sizes_change(layer, threads):
    net = Builder()
    sums, _ = integer_conv(net, net.input(net.floats(1, 24, 9, 9), "open"), *LAYERS[layer])
    model = net.model(sums, kind=TensorProto.INT32)
    assert traced(model, net.feeds).left == []
    ours, theirs = plugin.session(model, options(threads)), plain(model)
    for dims in (1, 24, 9, 9), (2, 24, 50, 41), (1, 24, 1, 1), (1, 24, 9, 9):
        for change in INPUTS.values():
            feeds = {"x0": change(net.floats(*dims))}
            got, want = ours.run(None, feeds)[0], theirs.run(None, feeds)[0]
            np.testing.assert_array_equal(got, want, strict=True)


def network():
    net = Builder()
    x = net.input(net.floats(1, 24, 9, 9), "open")
    y = net.Add(net.Relu(dynamic_conv(net, x, *LAYERS["dense"])), x)
    y = net.Clip(dynamic_conv(net, y, *LAYERS["depthwise"]), 0.0, 6.0)
    return net, net.model(dynamic_conv(net, y, *LAYERS["pointwise"]))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_network_is_one_subgraph(threads):
    net, model = network()
    result = traced(model, net.feeds)
    assert (result.left, result.subgraphs) == ([], 1)
    ours, theirs = plugin.session(model, options(threads)), plain(model, unoptimized())
    for dims in (1, 24, 9, 9), (2, 24, 70, 61):
        for change in INPUTS.values():
            feeds = {"x0": change(net.floats(*dims))}
            assert_close(ours.run(None, feeds), theirs.run(None, feeds), 1e-3)


def test_callers_at_once_keep_their_own_encodings():
    net, model = network()
    session = plugin.session(model, options(2))
    feeds = [{"x0": change(net.floats(1, 24, 30, 30))} for change in INPUTS.values()]
    wanted = [session.run(None, each)[0] for each in feeds]
    with ThreadPoolExecutor(2) as pool:
        got = list(pool.map(lambda each: session.run(None, each)[0], feeds * 8))
    np.testing.assert_array_equal(got, wanted * 8)


def test_an_empty_batch_gives_an_empty_result():
    _, model = network()
    feeds = {"x0": np.zeros((0, 24, 9, 9), f32)}
    assert plugin.session(model, options()).run(None, feeds)[0].shape == (0, 40, 5, 5)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("dims", [(), (1,)])
def test_the_zero_point_may_be_an_input(dtype, dims):
    net, limits = Builder(), np.iinfo(dtype)
    x = net.random.integers(limits.min, limits.max, (1, 8, 6, 7), dtype, endpoint=True)
    weights = net.random.integers(-128, 128, (5, 8, 3, 3), np.int8)
    sums = net.ConvInteger(net.input(x), weights, net.input(np.zeros(dims, dtype)), pads=[1] * 4)
    model = net.model(net.Cast(sums, to=TensorProto.FLOAT))
    assert traced(model, net.feeds).left == []
    session = plugin.session(model, options())
    for zero in limits.min, 77, limits.max:
        padded = np.pad(x[0].astype(int) - zero, [(0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
        (got,) = session.run(None, {"x0": x, "x1": np.full(dims, zero, dtype)})
        np.testing.assert_array_equal(got[0], np.einsum("chwij,ocij->ohw", windows, weights))


def test_two_convs_share_one_encoding_and_a_cast_keeps_its_input():
    net = Builder()
    quantized, _, zero = net.DynamicQuantizeLinear(net.input(net.floats(1, 8, 9, 9)), results=3)
    first, second = (
        net.ConvInteger(quantized, net.random.integers(0, 256, (8, 8, 1, 1), np.uint8), zero)
        for _ in range(2)
    )
    results = [net.Cast(sums, to=TensorProto.FLOAT) for sums in (first, second, net.Neg(second))]
    assert "ConvInteger" not in net.check_bits(net.Add(*results[:2]), results[2]).left


def test_a_matrix_product_keeps_its_quantizer():
    net = Builder()
    quantized, scale, zero = net.DynamicQuantizeLinear(net.input(net.floats(4, 16)), results=3)
    weights = net.random.integers(0, 256, (16, 8), np.uint8)
    sums = net.MatMulInteger(quantized, weights, zero, np.uint8(128))
    y = net.Mul(net.Cast(sums, to=TensorProto.FLOAT), net.Mul(scale, 0.001))
    assert net.check(y).left == ["DynamicQuantizeMatMul"]
