"""QuantizedConv and the graph's 8-bit nodes, against NumPy in int64, ONNX's data and runtime."""

import copy
import itertools
import os
import pickle
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import patchkern as pk

ONNX_DATA = Path(os.environ.get("ONNX_TEST_DATA", "/usr/share/libonnx-testdata/data"))
ONNX_CASES = sorted(
    folder
    for pattern in ("node/test_*convinteger*", "node/test_qlinearconv*")
    for folder in ONNX_DATA.glob(pattern)
)
SCALES = {"input_scale": 0.02, "weight_scale": 0.004, "output_scale": 0.3}
ZERO_POINTS = {"input_zero_point": 0, "output_zero_point": 0}
f32 = np.float32


def draw(random, shape, dtype):
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def channels_last(x):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)


def exact_sums(x, weight, stride=1, padding=0, groups=1):
    """A 2-D convolution of centred values, in int64."""
    x = np.pad(x.astype(np.int64), [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = np.lib.stride_tricks.sliding_window_view(x, weight.shape[2:], (2, 3))
    parts = zip(
        np.split(windows[:, :, ::stride, ::stride], groups, 1),
        np.split(weight.astype(np.int64), groups),
        strict=True,
    )
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *part) for part in parts], 1)


def encode(scaled, zero_point, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.rint(scaled) + zero_point, limits.min, limits.max).astype(dtype)


def test_onnx_data_is_installed():
    assert len(ONNX_CASES) >= 4, "install libonnx-testdata, or set ONNX_TEST_DATA"


@pytest.mark.parametrize("folder", ONNX_CASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("isa", pk.isas())
def test_onnx_backend_case(folder, isa):
    *inputs, want = (
        numpy_helper.to_array(onnx.load_tensor(path))
        for path in sorted((folder / "test_data_set_0").glob("*.pb"))
    )
    (node,) = onnx.load(folder / "model.onnx").graph.node
    attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    pads = attributes.pop("pads", [0] * 4)
    assert not attributes
    if node.op_type == "ConvInteger":
        names = ["x", "weight", "input_zero_point", "weight_zero_point"]
    else:
        names = ["x", "input_scale", "input_zero_point", "weight", "weight_scale"]
        names += ["weight_zero_point", "output_scale", "output_zero_point", "bias"]
    given = dict(zip(names, inputs, strict=False))
    x = given.pop("x")
    padding = list(zip(pads[:2], pads[2:], strict=True))
    got = pk.QuantizedConv(**given, padding=padding, output_dtype=want.dtype, isa=isa)(x)
    np.testing.assert_array_equal(got, want, strict=True)


LAYERS = {
    "dense": (24, 40, 1, 3, 1),
    "pointwise": (64, 72, 1, 1, 1),
    "first": (3, 32, 1, 7, 2),
    "grouped": (32, 32, 8, 3, 2),
    "depthwise": (40, 40, 40, 5, 1),
}


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize(("dtype", "weight_dtype"), list(itertools.product("Bb", "bB")))
def test_every_level_has_the_formulas_bits(kind, dtype, weight_dtype):
    inputs, outputs, groups, kernel, stride = LAYERS[kind]
    random = np.random.default_rng(1)
    x = draw(random, (2, inputs, 13, 18), dtype)
    weight = draw(random, (outputs, inputs // groups, kernel, kernel), weight_dtype)
    bias = random.integers(-9999, 9999, outputs, np.int32)
    zero, result_zero = (int(value) for value in draw(random, 2, dtype))
    weight_zero = draw(random, outputs, weight_dtype) * (weight_dtype == "B")
    scales = random.uniform(0.001, 0.004, outputs).astype(f32)
    geometry = {"stride": stride, "padding": kernel // 2, "groups": groups}
    centred = weight.astype(int) - weight_zero[:, None, None, None]
    sums = exact_sums(x.astype(int) - zero, centred, **geometry) + bias[:, None, None]
    products = (f32(0.02) * scales)[:, None, None]
    wants = {
        None: encode(sums.astype(f32) * (products / f32(0.07)), result_zero, dtype),
        "int32": sums.astype(np.int32),
        "float32": sums.astype(f32) * products,
    }
    for isa, (output_dtype, want) in itertools.product(pk.isas(), wants.items()):
        conv = pk.QuantizedConv(
            weight,
            bias,
            input_scale=0.02,
            input_zero_point=zero,
            weight_scale=scales,
            weight_zero_point=weight_zero,
            output_scale=0.07,
            output_zero_point=result_zero,
            output_dtype=output_dtype,
            isa=isa,
            **geometry,
        )
        assert conv.plan(x).isa == isa
        for layout in (x, channels_last(x)):
            np.testing.assert_array_equal(conv(layout), want, strict=True)


@pytest.mark.parametrize("isa", pk.isas())
def test_products_never_saturate(isa):
    x = np.full((1, 2, 1, 1), 255, np.uint8)
    for value, want in ((127, 64770), (-128, -65280)):
        conv = pk.QuantizedConv(
            [[[[value]], [[value]]]], input_zero_point=0, output_dtype="int32", isa=isa
        )
        assert conv(x).item() == want


def test_it_agrees_with_onnxruntime():
    """With uint8 weights, which that runtime widens on every CPU."""
    random = np.random.default_rng(2)
    given = {
        "x": draw(random, (1, 16, 20, 20), "B"),
        "input_scale": np.array(0.02, f32),
        "input_zero_point": np.array(121, "B"),
        "weight": draw(random, (24, 16, 3, 3), "B"),
        "weight_scale": random.uniform(0.001, 0.004, 24).astype(f32),
        "weight_zero_point": np.array(131, "B"),
        "output_scale": np.array(0.05, f32),
        "output_zero_point": np.array(99, "B"),
        "bias": random.integers(-9999, 9999, 24, np.int32),
    }
    node = helper.make_node("QLinearConv", list(given), ["y"], pads=[1] * 4)
    result = helper.make_tensor_value_info("y", onnx.TensorProto.UINT8, None)
    constants = [numpy_helper.from_array(value, name) for name, value in given.items()]
    graph = helper.make_graph([node], "test", [], [result], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    (want,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})
    x = given.pop("x")
    np.testing.assert_array_equal(pk.QuantizedConv(**given, padding=1)(x), want)


def test_one_conv_takes_either_dtype_and_keeps_its_weights():
    weight = np.full((1, 1, 1), 2, np.int8)
    conv = pk.QuantizedConv(weight, input_scale=1, weight_scale=1, output_scale=1, **ZERO_POINTS)
    weight[:] = 0
    for dtype, x, want in (("B", [3, 200], [6, 255]), ("b", [-3, 100], [-6, 127])):
        out = np.empty((1, 1, 2), dtype)
        assert conv(memoryview(np.array([[x]], dtype)), out=out) is out
        assert out.tolist() == [[want]]
    with pytest.raises(TypeError, match="cast it to uint8 or int8"):
        conv(np.zeros((1, 1, 2), f32))
    with pytest.raises(TypeError, match="out"):
        conv(np.zeros((1, 1, 2), "B"), out=np.zeros((1, 1, 2), f32))


@pytest.mark.parametrize("name", SCALES)
@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, 1e300])
def test_a_scale_must_be_positive_and_finite(name, value):
    with pytest.raises(ValueError, match=f"{name.replace('_', '.')} is .* positive and finite"):
        pk.QuantizedConv([[[1]]], **SCALES | {name: value}, **ZERO_POINTS)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"weight": np.full((1, 70000, 1), 127)}, ValueError, "could overflow int32"),
        ({"bias": [2**31 - 5, 0], "output_dtype": "int32"}, ValueError, "could overflow int32"),
        ({"bias": [2**31, 0]}, ValueError, "bias holds .* int32"),
        ({"bias": [0.5, 1]}, TypeError, "bias has dtype float64"),
        ({"bias": [1]}, ValueError, "bias has shape"),
        ({"weight": [[[0.5]]]}, TypeError, "weight has dtype float64"),
        ({"weight": [[[-1, 200]]]}, ValueError, "int8 or uint8"),
        ({"weight_scale": [1, 1, 1]}, ValueError, "weight_scale_count is 3"),
        ({"weight_zero_point": 128}, ValueError, "weight.zero.point is 128"),
        ({"input_zero_point": 256}, ValueError, "input.zero.point is 256"),
        ({"input_scale": [1, 1]}, ValueError, "one number"),
        ({"output_scale": None}, TypeError, "needs output_scale"),
        ({"output_dtype": "float64"}, ValueError, "output.type is float64"),
        ({"activation": "gelu"}, ValueError, "relu, relu6 or a clamp"),
        ({"strides": 2}, TypeError, "strides"),
    ],
)
def test_bad_arguments_are_named(given, error, message):
    with pytest.raises(error, match=message):
        pk.QuantizedConv(**{"weight": [[[1]], [[2]]]} | SCALES | ZERO_POINTS | given)


def quantized_sum(x, y, a, b, c):
    """With the roundings of ONNX Runtime's QLinearAdd, which only settle near ties."""

    def fma(p, q, r):
        return (np.float64(p) * np.float64(q) + r).astype(f32)

    gain_a, gain_b = f32(a.scale) / f32(c.scale), f32(b.scale) / f32(c.scale)
    shift = f32(c.zero_point) - fma(gain_a, a.zero_point, gain_b * f32(b.zero_point))
    steps = fma(x, gain_a, fma(y, gain_b, shift))
    real = (np.float64(x) - a.zero_point) * a.scale + (np.float64(y) - b.zero_point) * b.scale
    np.testing.assert_allclose(steps, real / c.scale + c.zero_point, atol=1e-3)
    return encode(steps, 0, x.dtype)


@pytest.mark.parametrize("isa", pk.isas())
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_element_wise_nodes_round_as_onnx(isa, dtype):
    random = np.random.default_rng(3)
    a, b, c = pk.Encoding(0.25, 7), pk.Encoding(0.013, 100), pk.Encoding(0.3, 20)
    x = (random.integers(-999, 999, (2, 5, 9, 31)) / 8).astype(f32)
    x.flat[:4] = np.inf, -np.inf, 3e38, np.nan
    for shape in (x.shape, (5, 1, 1), (31,)):
        other = draw(random, shape, dtype)
        graph = pk.Graph()
        q = graph.quantize(graph.input(x.shape), a, dtype)
        total = graph.quantized_add(graph.input(shape, dtype), q, (b, a, c), activation="relu")
        program = graph.compile([q, total, graph.dequantize(total, c)], isa=isa)
        with np.errstate(over="ignore"):
            want_q = encode(np.nan_to_num(x) / f32(a.scale), a.zero_point, dtype)
        want = np.maximum(quantized_sum(other, want_q, b, a, c), c.zero_point)
        wants = want_q, want, (want.astype(f32) - 20) * f32(c.scale)
        for layout in (x, channels_last(x), np.flip(np.flip(x).copy())):
            for got, expected in zip(program(layout, other), wants, strict=True):
                np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("strip_rows", [-1, 3])
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_a_quantized_network_equals_its_layers(strip_rows, dtype):
    random = np.random.default_rng(4)
    same, pooled = pk.Encoding(0.05, 9), pk.Encoding(0.03, 4)

    def layer(shape, **options):
        return pk.QuantizedConv(
            draw(random, shape, "b"),
            input_scale=0.05,
            input_zero_point=9,
            weight_scale=0.002,
            output_scale=0.05,
            output_zero_point=9,
            padding=shape[-1] // 2,
            **options,
        )

    first = layer((24, 3, 3, 3), activation="relu")
    depthwise = layer((24, 1, 3, 3), groups=24)
    last = layer((10, 24, 1, 1), output_dtype="float32")
    x = random.normal(size=(2, 3, 40, 36)).astype(f32)
    graph = pk.Graph()
    a = graph.conv(graph.quantize(graph.input(x.shape), same, dtype), first)
    total = graph.quantized_add(a, graph.conv(a, depthwise), (same, same, same))
    small = graph.avg_pool(graph.max_pool(total, 2), 2, encodings=(same, pooled))
    result = graph.activation(graph.conv(small, last), "relu")
    assert graph.dtype(small) == dtype
    assert "QuantizedAdd" in str(graph)

    y = first(encode(x / f32(0.05), 9, dtype))
    y = pk.avg_pool(
        pk.max_pool(quantized_sum(y, depthwise(y), same, same, same), 2),
        2,
        input_scale=0.05,
        input_zero_point=9,
        output_scale=0.03,
        output_zero_point=4,
    )
    got = graph.compile(result, strip_rows=strip_rows)(x)
    np.testing.assert_array_equal(got, np.maximum(last(y), 0), strict=True)


def test_nodes_refuse_wrong_types_and_scales():
    graph = pk.Graph()
    real, byte = graph.input((4,)), graph.input((4,), "uint8")
    with pytest.raises(ValueError, match="must be float32"):
        graph.quantize(byte, pk.Encoding(1))
    with pytest.raises(ValueError, match="must be int8 or uint8"):
        graph.dequantize(real, pk.Encoding(1))
    with pytest.raises(ValueError, match="positive and finite"):
        graph.quantize(real, pk.Encoding(0))


def test_copies_and_later_dtypes_keep_the_first_arguments():
    random = np.random.default_rng(0)
    weight, x = draw(random, (5, 3, 3, 3), np.int8), draw(random, (1, 3, 8, 8), np.int8)
    want = exact_sums(x, weight, stride=2)
    stride = [2, 2]
    conv = pk.QuantizedConv(weight, input_zero_point=0, output_dtype="int32", stride=stride)
    for_uint8 = conv.memory_bytes
    weight[:] = stride[0] = 1
    for same in conv, copy.copy(conv), copy.deepcopy(conv), pickle.loads(pickle.dumps(conv)):
        np.testing.assert_array_equal(same(x), want)
    assert 2 * weight.nbytes <= for_uint8 < conv.memory_bytes


@pytest.mark.parametrize(("algorithm", "groups"), [("winograd", 1), ("row", 1), ("stencil", 32)])
@pytest.mark.parametrize("isa", pk.isas())
def test_a_pickle_keeps_its_algorithm_and_its_bits(algorithm, groups, isa):
    random = np.random.default_rng(5)
    weight = random.normal(0, 25, (32, 32 // groups, 3, 3)).clip(-127, 127).astype("b")
    x = channels_last(draw(random, (1, 32, 12, 12), "B"))
    geometry = {"padding": 1, "groups": groups}
    zeros = {"input_zero_point": 7, "output_zero_point": 99}
    conv = pk.QuantizedConv(weight, algorithm=algorithm, isa=isa, **SCALES, **zeros, **geometry)
    sums = exact_sums(x.astype(int) - 7, weight, **geometry)
    want = encode(sums.astype(f32) * (f32(0.02) * f32(0.004) / f32(0.3)), 99, "B")
    np.testing.assert_array_equal(conv(x), want)
    restored = pickle.loads(pickle.dumps(conv))
    assert restored.plan(x).algorithm == algorithm
    np.testing.assert_array_equal(restored(x), want)


BEFORE, AFTER = pk.Encoding(0.047, 101), pk.Encoding(0.0213, 23)
FUNCTIONS = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "hardswish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    ("leaky_relu", 0.125): lambda x: np.where(x < 0, x / 8, x),
}


def decode(q, encoding):
    return (q.astype(float) - encoding.zero_point) * f32(encoding.scale)


def assert_encodes(got, real, encoding):
    """Only a value within a thousandth of a step of a tie may round either way."""
    limits = np.iinfo(got.dtype)
    steps = np.clip(real / f32(encoding.scale) + encoding.zero_point, limits.min, limits.max)
    assert got.shape == real.shape
    assert np.abs(got - steps).max() <= 0.501


@pytest.mark.parametrize("isa", pk.isas())
@pytest.mark.parametrize("function", FUNCTIONS, ids=str)
def test_a_function_of_a_byte_is_a_table(isa, function):
    for dtype, result in itertools.product("Bb", "Bb"):
        x = (np.arange(2 * 5 * 37) * 7).astype(dtype).reshape(2, 5, 37)
        graph = pk.Graph()
        real = graph.activation(graph.dequantize(graph.input(x.shape, dtype), BEFORE), function)
        program = graph.compile(graph.quantize(real, AFTER, result), isa=isa)
        assert program.plan(x).plans == 1
        assert ": table on" in str(program.plan(x))
        for layout in (x, channels_last(x), x[:, ::-1, ::3], x[:1, :1, :1], x[:0]):
            got = program(layout)
            assert (got.dtype, got.shape) == (result, layout.shape)
            if got.size:
                assert_encodes(got, FUNCTIONS[function](decode(layout, BEFORE)), AFTER)


def between(before, after, shape, **options):
    """A layer from one encoding to another."""
    return pk.QuantizedConv(
        draw(np.random.default_rng(6), shape, "b"),
        input_scale=before.scale,
        input_zero_point=before.zero_point,
        weight_scale=0.009 / np.prod(shape[1:]) ** 0.5,
        output_scale=after.scale,
        output_zero_point=after.zero_point,
        **options,
    )


BEFORE_A_TABLE = {
    "winograd": ((24, 24, 3, 3), {"padding": 1, "algorithm": "winograd"}),
    "depthwise": ((24, 1, 3, 3), {"padding": 1, "groups": 24, "algorithm": "stencil"}),
    "clamped": ((24, 24, 1, 1), {"activation": ("clamp", -1, 2)}),
    "transposed": ((24, 24, 1, 1), {"stride": 2, "transposed": True}),
    "reflected": ((24, 24, 3, 3), {"padding": 4, "dilation": 4, "padding_mode": "reflect"}),
}


@pytest.mark.parametrize("kind", BEFORE_A_TABLE)
@pytest.mark.parametrize("function", FUNCTIONS, ids=str)
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_a_conv_ends_with_its_table(kind, function, dtype):
    shape, options = BEFORE_A_TABLE[kind]
    first, last = between(AFTER, BEFORE, shape, **options), between(AFTER, BEFORE, (8, 24, 3, 3))
    x = draw(np.random.default_rng(7), (2, 24, 41, 30), dtype)
    graph = pk.Graph()
    real = graph.dequantize(graph.conv(graph.input(x.shape, dtype), first), BEFORE)
    inner = graph.quantize(graph.activation(real, function), AFTER, dtype)
    result = graph.conv(inner, last)
    want = FUNCTIONS[function](decode(first(x), BEFORE))
    for layout, threads, strip_rows in ((x, 1, -1), (channels_last(x), 2, -1), (x, 2, 3)):
        alone, both = (
            graph.compile(node, threads=threads, strip_rows=strip_rows) for node in (inner, result)
        )
        assert (alone.plan(layout).plans, both.plan(layout).plans) == (1, 2)
        assert_encodes(alone(layout), want, AFTER)
        np.testing.assert_array_equal(both(layout), last(alone(layout)), strict=True)


def test_a_table_leaves_what_others_read():
    conv = between(AFTER, BEFORE, (16, 16, 1, 1))
    x = draw(np.random.default_rng(8), (1, 16, 9, 9), "B")
    graph = pk.Graph()
    byte = graph.conv(graph.input(x.shape, "B"), conv)
    real = graph.activation(graph.dequantize(byte, BEFORE), "silu")
    tables = [graph.quantize(real, AFTER, dtype) for dtype in "Bb"]
    got, floats, *encoded = graph.compile([byte, real, *tables])(x)
    want = FUNCTIONS["silu"](decode(conv(x), BEFORE))
    np.testing.assert_array_equal(got, conv(x))
    np.testing.assert_allclose(floats, want, atol=1e-5)
    for each in (*encoded, graph.compile(tables[1])(x)):
        assert_encodes(each, want, AFTER)


def requantized(g, x):
    return g.dequantize(g.quantize(x, pk.Encoding(0.11, 3), "b"), pk.Encoding(0.11, 3))


# Of two dequantized tensors; with the number of plans, where the whole becomes tables.
FORMULAS = {
    "the same byte twice": (lambda g, a, b: g.multiply(a, g.activation(a, "sigmoid")), 1),
    "numbers": (lambda g, a, b: g.divide(g.subtract(g.constant(2), a), g.constant([[3]])), 1),
    "power and sine": (lambda g, a, b: g.sin(g.power(a, 2)), 1),
    "two tables": (lambda g, a, b: g.activation(requantized(g, g.sin(a)), "silu"), 1),
    "view": (lambda g, a, b: g.activation(g.transpose(g.sin(a)), "tanh"), 1),
    "slice": (lambda g, a, b: g.slice(g.sin(a), [slice(None, None, -2)], [1]), 1),
    "join": (lambda g, a, b: g.concatenate([a, g.sin(b), a], 1), 3),
    "stack": (lambda g, a, b: g.stack([a, g.sin(b)], 2), 2),
    "two bytes": (lambda g, a, b: g.multiply(a, b), None),
    "two views of one": (lambda g, a, b: g.subtract(a, g.transpose(a)), None),
    "a vector": (lambda g, a, b: g.add(a, g.constant(np.arange(16) / 9)), None),
    "a number of higher rank": (lambda g, a, b: g.add(a, g.constant([[[0.5]]])), None),
    "a broadcast": (lambda g, a, b: g.sin(g.broadcast(a, (3, 16, 16))), None),
    "a pad": (lambda g, a, b: g.activation(g.pad(a, [(1, 2)]), "sigmoid"), None),
    "not finite": (lambda g, a, b: g.divide(g.power(a, 0.5), g.activation(a, "relu")), 1),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_table_has_the_bits_of_the_nodes_that_it_replaces(name):
    formula, plans = FORMULAS[name]
    inputs = [(np.arange(256) * step).astype("B").reshape(16, 16) for step in (1, 77)]
    graph, reference = pk.Graph(), pk.Graph()
    decoded = [graph.dequantize(graph.input((16, 16), "B"), BEFORE) for _ in inputs]
    program = graph.compile(graph.quantize(formula(graph, *decoded), AFTER))
    floats = [reference.input((16, 16)) for _ in inputs]
    nodes = reference.compile(reference.quantize(formula(reference, *floats), AFTER))
    want = nodes(*(decode(x, BEFORE).astype(f32) for x in inputs))
    np.testing.assert_array_equal(program(*inputs), want, strict=True)
    if plans:
        explanation = str(program.plan(*inputs))
        assert explanation.count(": table on") == plans
        assert "dequantize on" not in explanation
