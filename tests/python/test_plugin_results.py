"""Models in which a last bit, a stale shape or a rare attribute decides the result."""

import numpy as np
import onnx
import pytest
from plugin_support import Builder, options, plain, traced, unoptimized

pytestmark = pytest.mark.plugin

UINT8 = onnx.TensorProto.UINT8


def grey_levels(rank, size):
    """A flat image for each of the 256 levels."""
    levels = np.arange(256, dtype=np.float32).reshape(-1, 1, *[1] * rank)
    return levels * np.ones([size] * rank, np.float32)


@pytest.mark.parametrize(("rank", "kernel"), [(1, 41), (2, 11), (3, 7)])
@pytest.mark.parametrize("divisor", ["number", "tensor", "computed"])
def test_a_box_divided_by_its_area_keeps_every_grey_level(rank, kernel, divisor):
    net, image = Builder(), grey_levels(rank, kernel + 2)
    box = np.ones([1, 1] + [kernel] * rank, np.float32)
    area = {
        "number": lambda: float(box.size),
        "tensor": lambda: np.full([3] * rank, box.size, np.float32),
        "computed": lambda: net.Conv(net.input(np.ones_like(image)), box),
    }[divisor]()
    mean = net.Cast(net.Div(net.Conv(net.input(image), box), area), to=UINT8)
    result = traced(net.model(mean, kind=UINT8), net.feeds)
    assert result.left == ["Cast"]
    np.testing.assert_array_equal(result.outputs[0], grey_levels(rank, 3))


ARITHMETIC = {
    "by zero and by tiny numbers": lambda net, x: net.Div(x, np.float32([0, 1e-42, 3e38, -7] * 2)),
    "of a constant": lambda net, x: net.Div(49.0, x),
    "difference": lambda net, x: net.Sub(net.Sub(x, 0.1), net.Neg(x)),
    "product and sum": lambda net, x: net.Add(net.Mul(x, 0.1), -0.3),
    "prelu": lambda net, x: net.PRelu(x, np.float32([0.1])),
    "normalisation": lambda net, x: net.BatchNormalization(
        x, *np.float32([[0.7] * 4, [0] * 4, [3, -7, 11, 5], [4] * 4]), epsilon=0.0
    ),
    "average": lambda net, x: net.AveragePool(x, kernel_shape=[7, 7]),
    "mean": lambda net, x: net.ReduceMean(x, [2, 3]),
    "norm": lambda net, x: net.LpPool(x, kernel_shape=[2, 1], p=1),
    "gate just short of hard swish": lambda net, x: net.Floor(
        net.Mul(x, net.HardSigmoid(x, alpha=0.1666666))
    ),
}


@pytest.mark.parametrize("after", ARITHMETIC)
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("unit", [1, 1 / 16])
def test_what_follows_exact_sums_has_the_cpu_providers_bits(after, op, unit):
    net = Builder()
    image = net.random.integers(-3, 4, (9, 4, 8, 8)).astype(np.float32)
    weights = np.float32(net.random.integers(-1, 2, (4, 4, 3, 3)) * unit)
    x = getattr(net, op)(net.input(image), weights, pads=[1] * 4)
    assert net.check_bits(ARITHMETIC[after](net, x)).left in ([], ["Floor"])


@pytest.mark.parametrize("dims", [(5, 4), (5, 4, 9), (2, 4, 3, 3, 3)])
def test_a_normalisation_alone_maps_its_mean_to_zero(dims):
    net, mean = Builder(), np.float32([123, 117, 104, 77])
    x = net.input(np.ones(dims, np.float32) * mean.reshape(4, *[1] * (len(dims) - 2)), "no rank")
    y = net.BatchNormalization(x, net.floats(4), np.zeros(4, np.float32), mean, mean)
    result = traced(net.model(y), net.feeds, claim="all")
    assert result.left == []
    assert not result.outputs[0].any()


LARGE_ENOUGH_FOR_WINOGRAD = {1: [2000], 2: [56, 56], 3: [14, 14, 14]}


def mask_with_full_and_empty_windows(net, rank):
    mask = np.ones((1, 32, *LARGE_ENOUGH_FOR_WINOGRAD[rank]), np.float32)
    mask[..., : mask.shape[-1] // 3] = 0
    mask[net.random.random(mask.shape) < 0.02 / 3**rank] = 0
    return mask


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("after", ["Equal", "Floor", "Greater", "Sqrt"])
def test_a_mask_under_weights_of_one_is_counted_exactly(rank, after):
    net = Builder()
    ones = np.ones((32, 32, *[3] * rank), np.float32)
    count = net.Conv(net.input(mask_with_full_and_empty_windows(net, rank)), ones)
    operands = {"Equal": [float(ones[0].size)], "Greater": [0.0]}.get(after, [])
    y = net.Cast(getattr(net, after)(count, *operands), to=onnx.TensorProto.FLOAT)
    result = net.check_bits(y, settings=options)
    assert "Conv" not in result.left
    assert result.outputs[0].min() == 0 < result.outputs[0].max()


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_sparse_non_negative_weights_give_no_negative_output(op, rank):
    net = Builder()
    weights = np.abs(net.floats(64, 64, *[3] * rank))
    weights[net.random.random(weights.shape) > 0.1 / 3**rank] = 0
    image = np.maximum(net.floats(1, 64, *LARGE_ENOUGH_FOR_WINOGRAD[rank]), 0)
    result = net.check(getattr(net, op)(net.input(image), weights))
    assert result.left == []
    assert result.outputs[0].min() == 0


NEAREST = [
    ("half_pixel", "round_prefer_floor"),
    ("half_pixel", "round_prefer_ceil"),
    ("asymmetric", "floor"),
]


@pytest.mark.parametrize(("transform", "rounding"), NEAREST)
def test_a_model_whose_input_was_opened_after_shape_inference(transform, rounding):
    net = Builder()
    x = net.MaxPool(net.input(net.floats(1, 8, 8, 8)), kernel_shape=[2, 2], strides=[2, 2])
    x = net.Resize(
        x, "", "", [1, 8, 16, 16], coordinate_transformation_mode=transform, nearest_mode=rounding
    )
    y = net.Conv(x, np.eye(8, dtype=np.float32).reshape(8, 8, 1, 1))
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(net.model(y)))
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        dim.Clear()
    model = model.SerializeToString()
    for batch, rows, columns in (1, 8, 8), (1, 12, 12), (1, 4, 16), (1, 64, 14), (3, 48, 10):
        feeds = {"x0": net.floats(batch, 8, rows, columns)}
        result = traced(model, feeds)
        assert result.left == []
        np.testing.assert_array_equal(
            result.outputs[0], plain(model).run(None, feeds)[0], strict=True
        )


def normalise(net, x):
    return net.BatchNormalization(x, *np.abs(net.floats(4, 4)))


DECLARED_AS_IMAGES = {
    "normalisation": normalise,
    "normalisation of learned sums": lambda net, x: normalise(
        net, net.Add(x, net.Reshape(net.conv(net.input(net.floats(1, 1, 1, 1)), 1, 1), [1]))
    ),
    "mean": lambda net, x: net.ReduceMean(x, [-1, -2]),
    "mean without its axes": lambda net, x: net.ReduceMean(x, [-1, -2], keepdims=0),
    "flattened": lambda net, x: net.Flatten(x, axis=-1),
    "joined": lambda net, x: net.Concat(x, x, axis=-1),
}


@pytest.mark.parametrize("dims", [(3, 4), (3, 4, 5), (2, 4, 7, 3), (2, 4, 3, 5, 6)])
@pytest.mark.parametrize("node", DECLARED_AS_IMAGES)
def test_a_stale_rank(node, dims):
    net = Builder()
    y = DECLARED_AS_IMAGES[node](net, net.stale(net.floats(*dims), (1, 4, 8, 8)))
    assert net.check(y, settings=unoptimized, claim="all").left == ["Max"]


@pytest.mark.parametrize("dims", [(1, 2, 4, 4), (1, 2, 5, 9)])
def test_a_linear_resize_to_sizes_after_a_stale_shape(dims):
    net = Builder()
    y = net.Resize(
        net.stale(net.floats(*dims), (1, 2, 8, 8)), "", "", [1, 2, 16, 16], mode="linear"
    )
    assert net.check(y, claim="all").left == ["Max"]


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_qlinear_average_pool_counts_an_overhang_as_padding(rank, dtype):
    net, encoding = Builder(), (np.float32(1), dtype(0))
    y = net.QLinearAveragePool(
        net.input(np.full([1, 1] + [3] * rank, 104, dtype)),
        *encoding * 2,
        kernel_shape=[2] * rank,
        strides=[2] * rank,
        ceil_mode=1,
        count_include_pad=1,
        domain="com.microsoft",
    )
    result = traced(net.model(net.DequantizeLinear(y, *encoding)), net.feeds, claim="all")
    np.testing.assert_array_equal(result.outputs[0][0, 0], 104 / 2 ** np.indices([2] * rank).sum(0))


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(("kernel", "outputs"), [(3, 1), (4, 0), (5, 0)])
def test_a_window_that_fits_nowhere(op, ceil_mode, kernel, outputs):
    net = Builder()
    x = net.input(net.floats(1, 3, 7, 2), "open")
    y = getattr(net, op)(x, kernel_shape=[2, kernel], strides=[2, 2], ceil_mode=ceil_mode)
    result = net.check(y)
    assert (result.left, result.outputs[0].shape) == ([], (1, 3, 3 + ceil_mode, outputs))


@pytest.mark.parametrize(
    "shapes",
    [
        [(1, 2, 3), (0, 0, 0)],
        [(0, 0, 0), (1, 2, 3), (5, 0, 1), (1, 4, 3)],
        [(0, 2, 3), (0, 0, 0)],
        [(2, 0, 0, 0), (1, 2, 3, 4)],
    ],
)
def test_empty_inputs_of_a_concatenation_need_not_match(shapes):
    net = Builder()
    y = net.Concat(*(net.input(net.floats(*dims), "open") for dims in shapes), axis=1)
    assert net.check_bits(y, claim="all").left == []


def qdq_conv(net, bias_scales, **bias_attributes):
    """Its input is 0, so it gives its bias."""
    x = net.DequantizeLinear(net.input(np.zeros((1, 4, 3, 3), np.uint8)), 1.0)
    scales = np.float32([1, 2, 1, 2])
    weights = net.DequantizeLinear(np.ones((4, 4, 1, 1), np.int8), scales, axis=0)
    bias = net.DequantizeLinear(np.int32([10] * 4), bias_scales, axis=0, **bias_attributes)
    return net.Conv(x, weights, bias)


def test_a_bias_that_is_dequantized_in_blocks():
    """Repeating its two scales would give the sums' own, but each stands for two neighbours."""
    net = Builder(opset=21)
    result = traced(net.model(qdq_conv(net, np.float32([1, 2]), block_size=2)), net.feeds)
    assert result.outputs[0][0, :, 0, 0].tolist() == [10, 10, 20, 20]
    net = Builder(opset=21)
    assert net.check(qdq_conv(net, np.float32([1, 2, 1, 2]), block_size=0)).left == []


def network_of_many_operators():
    net = Builder()
    x = net.conv(net.input(net.floats(1, 4, 8, 8)), 4, 4)
    x = net.BatchNormalization(x, *np.abs(net.floats(4, 4)))
    x = net.Mul(x, net.Sigmoid(x))
    x = net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)), 0.5)
    x = net.Resize(net.MaxPool(x, kernel_shape=[2, 2]), "", np.float32([1, 1, 2, 2]))
    return net, net.Transpose(net.Add(net.ReduceMean(x, [2, 3]), x))


def quantized_network():
    net = Builder()
    y = net.QuantizeLinear(net.Relu(qdq_conv(net, np.float32([1, 2, 1, 2]))), 0.5)
    return net, net.DequantizeLinear(y, 0.5)


@pytest.mark.parametrize("network", [network_of_many_operators, quantized_network])
def test_an_unknown_attribute_leaves_its_node(network):
    """ONNX's checker lets through any name that starts with two underscores."""
    net, y = network()
    assert net.check(y, settings=unoptimized, claim="all").left == []
    for node in net.nodes:
        node.attribute.append(onnx.helper.make_attribute("__unknown", 1))
        assert node.op_type in net.check(y, settings=unoptimized, claim="all").left
        del node.attribute[-1]
