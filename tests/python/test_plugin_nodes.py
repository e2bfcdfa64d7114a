"""ONNX's node tests with the plugin in front, and random nodes against the CPU provider."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from plugin_support import Builder, assert_close, options, plain, traced, unoptimized

import patchkern.onnxruntime as plugin

pytestmark = pytest.mark.plugin

ONNX_DATA = Path(os.environ.get("ONNX_TEST_DATA", "/usr/share/libonnx-testdata/data"))
CASES = 150 * int(os.environ.get("PATCHKERN_TEST_SCALE", "1"))
CONVOLUTIONS = {"Conv", "ConvTranspose", "ConvInteger", "QLinearConv"}


def read_values(folder, prefix, infos):
    readers = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }
    values = {}
    for i, info in enumerate(infos):
        proto, convert = readers[info.type.WhichOneof("value")]
        data = (folder / "test_data_set_0" / f"{prefix}_{i}.pb").read_bytes()
        values[info.name] = convert(proto.FromString(data))
    return values


def read_case(folder):
    model = onnx.load(folder / "model.onnx")
    given = {initializer.name for initializer in model.graph.initializer}
    feeds = read_values(folder, "input", [i for i in model.graph.input if i.name not in given])
    return model, feeds, list(read_values(folder, "output", model.graph.output).values())


def matches(got, want):
    """With the tolerance of ONNX's own runner."""
    if isinstance(want, list):
        return len(got) == len(want) and all(map(matches, got, want))
    if want is None or want.dtype.kind != "f":
        return np.array_equal(got, want)
    return got.shape == want.shape and np.allclose(got, want, 1e-3, 1e-7, equal_nan=True)


def freeze(model, feeds):
    """Turns every input but the first into a constant."""
    first = model.graph.input[0]
    for name in feeds.keys() - {first.name}:
        model.graph.initializer.append(numpy_helper.from_array(feeds[name], name))
    del model.graph.input[1:]
    model.ir_version = max(model.ir_version, 4)
    return model.SerializeToString(), {first.name: feeds[first.name]}


@pytest.fixture(scope="module")
def passing():
    """The cases that pass without the plugin."""
    cases = {}
    for folder in sorted(path.parent for path in ONNX_DATA.glob("*/*/model.onnx")):
        try:
            model, feeds, want = read_case(folder)
            if matches(plain(model.SerializeToString()).run(None, feeds), want):
                cases[folder.name] = model, feeds, want
        except Exception:
            continue
    assert len(cases) > 700, "install libonnx-testdata, or set ONNX_TEST_DATA"
    return cases


@pytest.mark.parametrize("claim", ["gainful", "all"])
def test_what_passes_without_the_plugin_passes_with_it(passing, claim):
    for name, (model, feeds, want) in passing.items():
        session = plugin.session(model.SerializeToString(), options(), claim=claim)
        assert matches(session.run(None, feeds), want), name


def test_with_parameters_frozen(passing):
    claimed = set()
    for name, (model, feeds, want) in passing.items():
        if len(feeds) == 0 or not all(isinstance(data, np.ndarray) for data in feeds.values()):
            continue
        ops = {node.op_type for node in model.graph.node}
        frozen = freeze(onnx.ModelProto.FromString(model.SerializeToString()), feeds)
        try:
            plain(frozen[0])
        except Exception:
            assert not ops & CONVOLUTIONS, name
            continue
        result = traced(*frozen, claim="all")
        assert matches(result.outputs, want), name
        if ops <= CONVOLUTIONS:
            assert (result.subgraphs, result.left) == (1, []), name
        if result.subgraphs and not result.left:
            claimed |= ops
    assert claimed >= CONVOLUTIONS | {
        *("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", "BatchNormalization"),
        *("Add", "Sum", "Sub", "Mul", "Div", "Neg", "Clip", "Relu", "LeakyRelu", "PRelu"),
        *("Tanh", "Sigmoid", "HardSigmoid", "HardSwish", "Reshape", "Flatten", "Expand"),
        *("Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Concat", "Resize"),
        *("Gemm", "MatMul", "InstanceNormalization", "Softmax", "Pad"),
        *("DepthToSpace", "SpaceToDepth", "Sin", "Pow"),
    }


def test_layer_norms_without_their_statistics(passing):
    cases = [c for c in passing.values() if c[0].graph.node[0].op_type == "LayerNormalization"]
    assert cases
    for given, feeds, want in cases:
        model = onnx.ModelProto.FromString(given.SerializeToString())
        del model.graph.output[1:], model.graph.node[0].output[1:]
        result = traced(model.SerializeToString(), feeds, claim="all")
        assert result.left == []
        assert matches(result.outputs, want[:1])


def draw_window(random, rank):
    """Any attributes that the schema allows, sensible or not."""
    attributes = {"kernel_shape": random.integers(1, 5, rank).tolist()}
    if random.random() < 0.7:
        attributes["strides"] = random.integers(1, 4, rank).tolist()
    if random.random() < 0.3:
        attributes["dilations"] = random.integers(1, 4, rank).tolist()
    if random.random() < 0.35:
        attributes["auto_pad"] = str(random.choice(["VALID", "SAME_UPPER", "SAME_LOWER"]))
    elif random.random() < 0.7:
        attributes["pads"] = random.integers(0, attributes["kernel_shape"] * 2).tolist()
    return attributes


def draw_image(net, channels, rank):
    dims = (net.random.integers(1, 3), channels, *net.random.integers(1, 10, rank))
    if net.random.random() < 0.25:
        return net.stale(net.floats(*dims), (1, channels, *net.random.integers(1, 10, rank)))
    return net.input(net.floats(*dims), net.random.choice(["fixed", "open", "no rank"]))


def draw_convolution(net):
    random = net.random
    rank, groups, ins, outs = random.integers(1, [4, 4, 12, 12]).tolist()
    x, window = draw_image(net, groups * ins, rank), draw_window(random, rank)
    bias = [net.floats(groups * outs)] * random.integers(2)
    if random.random() < 0.5:
        weights = net.floats(groups * outs, ins, *window["kernel_shape"])
        return [net.Conv(x, weights, *bias, group=groups, **window)]
    stride = np.array(window.get("strides", [1] * rank))
    if random.random() < 0.4:
        window["output_padding"] = random.integers(0, stride).tolist()
    if random.random() < 0.3:
        size = stride * net.feeds["x0"].shape[2:] + random.integers(-2, 4, rank)
        window["output_shape"] = np.maximum(size, 1).tolist()
    weights = net.floats(groups * ins, outs, *window["kernel_shape"])
    return [net.ConvTranspose(x, weights, *bias, group=groups, **window)]


def draw_pool(net):
    random = net.random
    net.opset = int(random.choice([11, 17, 19, 22]))
    op, rank = random.choice(["MaxPool", "AveragePool", "LpPool"]), random.integers(1, 4)
    window = draw_window(random, rank) | {"ceil_mode": int(random.random() < 0.3)}
    if op == "AveragePool":
        window["count_include_pad"] = int(random.integers(2))
    if op != "MaxPool" and net.opset < 19:
        window.pop("dilations", None)
    return [getattr(net, op)(draw_image(net, random.choice([1, 3, 16]), rank), **window)]


def draw_shape_operation(net):
    random = net.random
    rank = random.integers(1, 4)
    x = draw_image(net, random.integers(1, 7), rank)
    axis = int(random.integers(-2 - rank, 2 + rank))
    ends = [*range(-12, 12), -(2**63), 2**63 - 1]
    match random.integers(4):
        case 0:
            start, stop, step = *random.choice(ends, 2), random.choice([-3, -1, 1, 2])
            return [net.Slice(x, [start], [stop], [axis], [step])]
        case 1:
            parts = int(random.integers(1, 4))
            return net.Split(x, axis=axis, num_outputs=parts, results=parts)
        case 2:
            return [net.Flatten(net.Transpose(x), axis=axis)]
    return [net.Reshape(net.Concat(x, x, axis=axis), [0, -1, 2])]


def draw_resize(net):
    random = net.random
    channels, mode = random.choice([1, 3, 16, 37]), random.choice(["linear", "nearest"])
    image = net.floats(2, channels, *random.choice([1, 2, 5, 70], 2))
    x = net.input(image)
    if random.random() < 0.7:  # so that its channels are last
        x = net.Transpose(net.input(np.moveaxis(image, 1, 3).copy()), perm=[0, 3, 1, 2])
    scales = np.float32([1, 1, *random.choice([1, 2, 2, 3, 3, 4, 2.5, 2.3, 0.6], 2)])
    sizes = np.maximum(scales * image.shape, 1).astype(np.int64)
    transforms = ["half_pixel", "asymmetric"] * 2 + ["pytorch_half_pixel", "align_corners"]
    y = net.Resize(
        x,
        "",
        *([scales] if random.random() < 0.5 else ["", sizes]),
        mode=mode,
        coordinate_transformation_mode=random.choice(transforms),
        nearest_mode=random.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    )
    return [net.Transpose(y, perm=[0, 2, 3, 1]) if random.random() < 0.5 else y]


@pytest.mark.parametrize("draw", [draw_convolution, draw_pool, draw_shape_operation, draw_resize])
def test_random_nodes_agree_with_the_cpu_provider(draw):
    claimed, wrong = 0, []
    for seed in range(CASES):
        net = Builder(seed)
        model = net.model(*draw(net))
        try:
            want = plain(model, unoptimized()).run(None, net.feeds)
        except Exception:
            continue
        try:
            result = traced(model, net.feeds, claim="all")
            assert_close(result.outputs, want)
            claimed += result.left in ([], ["Max"])
        except Exception as error:
            node = " ".join(onnx.printer.to_text(net.nodes[-1]).split())
            shapes = net.feeds["x0"].shape, want[0].shape
            wrong.append(f"seed {seed}, opset {net.opset}, {shapes}: {node}: {error!s:.90}")
    assert not wrong, "\n".join(wrong)
    assert claimed > CASES // 3


@pytest.mark.parametrize(
    ("opset", "sizes", "attributes", "message"),
    [
        (19, [2, 2, 3], {}, "do not add up"),
        (19, [2, 2, 5], {}, "do not add up"),
        (13, None, {"results": 3}, "equal parts"),
        (19, None, {"results": 7, "num_outputs": 7}, "too short"),
    ],
)
def test_a_split_must_fit_an_open_axis(opset, sizes, attributes, message):
    net = Builder(opset=opset)
    operands = [net.input(net.floats(1, 2, 8), "open"), *([np.int64(sizes)] if sizes else [])]
    model = net.model(*net.Split(*operands, axis=2, **{"results": 3} | attributes))
    with pytest.raises(Exception, match=f"patchkern: 'Split0_0': .*{message}"):
        traced(model, net.feeds, claim="all")


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil"])
def test_nearest_resizing_breaks_ties_as_the_standard_says(rounding):
    net = Builder()
    x, like = (net.input(net.floats(1, 1, 1, 2), declared="open") for _ in range(2))
    sizes = net.Concat(net.Slice(net.Shape(x), [0], [2]), net.Shape(like, start=2), axis=0)
    model = net.model(net.Resize(x, "", "", sizes, nearest_mode=rounding))
    for length, size in (14, 19), (2, 7), (4, 13), (14, 9), (26, 23), (6, 29), (20, 27):
        ramp = np.arange(length, dtype=np.float32).reshape(1, 1, 1, -1)
        result = traced(model, {x: ramp, like: net.floats(1, 1, 1, size)}, claim="all")
        assert "Resize" not in result.left
        centres = (2 * np.arange(size) + 1) * length - (rounding == "round_prefer_floor")
        np.testing.assert_array_equal(result.outputs[0].ravel(), centres // (2 * size))
