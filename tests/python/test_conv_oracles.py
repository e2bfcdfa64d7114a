"""Conv against ONNX's backend test data, PyTorch and ONNX Runtime."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper, numpy_helper
from support import ISAS
from torch.nn import functional

import patchkern as pk

ONNX_DATA = Path(os.environ.get("ONNX_TEST_DATA", "/usr/share/libonnx-testdata/data"))
SEED = int(os.environ.get("PATCHKERN_TEST_SEED", "0"))
CASES = int(120 * float(os.environ.get("PATCHKERN_TEST_SCALE", "1")))


def assert_close(got, wanted, context):
    assert got.shape == wanted.shape, context
    assert np.linalg.norm(got - wanted) <= 1e-5 * np.linalg.norm(wanted), context


def channels_last(array):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 1, -1)), -1, 1)


def reversed_and_spaced(array):
    holder = np.full([2 * size for size in array.shape], np.nan, array.dtype)
    view = holder[(slice(None, None, -2),) * array.ndim]
    view[...] = array
    return view


LAYOUTS = [np.ascontiguousarray, channels_last, reversed_and_spaced]


def onnx_conv_cases():
    for path in sorted(ONNX_DATA.glob("*/*[cC]onv*/model.onnx")):
        if [node.op_type for node in onnx.load(path).graph.node] in (["Conv"], ["ConvTranspose"]):
            yield path.parent


def keywords_of(node):
    given = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    auto_pad = given.get("auto_pad", b"NOTSET").decode()
    padding = list(zip(*np.reshape(given["pads"], (2, -1)), strict=True)) if "pads" in given else 0
    return {
        "transposed": node.op_type == "ConvTranspose",
        "stride": given.get("strides", 1),
        "dilation": given.get("dilations", 1),
        "groups": given.get("group", 1),
        "padding": padding if auto_pad == "NOTSET" else auto_pad.lower(),
        "output_padding": given.get("output_padding", 0),
        "output_size": given.get("output_shape"),
    }


def test_onnx_data_is_installed():
    assert len(list(onnx_conv_cases())) >= 46, "install libonnx-testdata, or set ONNX_TEST_DATA"


@pytest.mark.parametrize("folder", list(onnx_conv_cases()), ids=lambda folder: folder.name)
def test_onnx_backend_case(folder):
    def load(name):
        return numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0" / f"{name}.pb"))

    graph = onnx.load(folder / "model.onnx").graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    fed = [value.name for value in graph.input if value.name not in values]
    values |= {name: load(f"input_{i}") for i, name in enumerate(fed)}
    x, *weights = (values[name] for name in graph.node[0].input)
    for isa in ISAS:
        conv = pk.Conv(*weights, isa=isa, **keywords_of(graph.node[0]))
        for layout in LAYOUTS:
            assert_close(conv(layout(x)), load("output_0"), (isa, layout.__name__))


def draw_layer(random, rank, transposed):
    """An input, weights, a bias and geometry, with no padding yet."""
    groups, inputs, outputs = [
        (1, *random.integers(1, 5, 2)),
        (1, *random.integers(8, 50, 2)),
        (random.integers(2, 40), 1, random.integers(1, 3)),
        (random.integers(2, 6), *random.integers(1, 18, 2)),
    ][random.integers(4)]
    kernel = random.integers(1, [12, 6, 4, 4][rank - 1], rank)
    stride, dilation = random.choice([1, 1, 1, 2, 2, 3], (2, rank))
    if random.random() < 0.3:  # what the fast algorithms take
        kernel[:], stride[:] = 3, 1
    size = random.integers(1, [150, 24, 8, 4][rank - 1], rank)
    size += 0 if transposed else (kernel - 1) * dilation
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    x = random.standard_normal((random.integers(1, 3), groups * inputs, *size), np.float32)
    weight = random.standard_normal((*channels, *kernel), np.float32)
    bias = random.standard_normal(groups * outputs, np.float32)
    geometry = {"stride": stride.tolist(), "dilation": dilation.tolist(), "groups": int(groups)}
    return x, weight, bias, geometry


def check_every_way(random, x, weight, bias, keywords, wanted):
    for isa in ISAS:
        for algorithm in ("auto", "direct"):
            conv = pk.Conv(weight, bias, isa=isa, algorithm=algorithm, **keywords)
            for layout in LAYOUTS[:2]:
                context = (x.shape, weight.shape, keywords, isa, algorithm, layout.__name__)
                assert_close(conv(layout(x)), wanted, context)
        source, target = random.choice(LAYOUTS, 2)
        out = target(np.full(wanted.shape, np.nan, np.float32))
        assert_close(conv(source(x), out), wanted, (*context[:-1], source, target))


def doubles(*arrays):
    return (torch.from_numpy(array).double() for array in arrays)


@pytest.mark.parametrize("case", range(CASES))
def test_convolution_agrees_with_pytorch(case):
    random = np.random.default_rng([SEED, 1, case])
    rank = case % 3 + 1
    x, weight, bias, geometry = draw_layer(random, rank, transposed=False)
    mode = str(random.choice(["zeros", "zeros", "zeros", "reflect", "replicate", "circular"]))
    pads = random.integers(0, 5, (rank, 2))
    if mode in ("reflect", "circular"):  # PyTorch wraps only once
        pads = np.minimum(pads, np.array(x.shape[2:])[:, None] - 1)

    image, *parameters = doubles(x, weight, bias)
    padded = functional.pad(image, pads[::-1].ravel().tolist(), mode.replace("zeros", "constant"))
    wanted = getattr(functional, f"conv{rank}d")(padded, *parameters, **geometry).numpy()
    keywords = {**geometry, "padding": pads.tolist(), "padding_mode": mode}
    check_every_way(random, x, weight, bias, keywords, wanted)


@pytest.mark.parametrize("case", range(CASES // 2))
def test_transposed_convolution_agrees_with_pytorch(case):
    random = np.random.default_rng([SEED, 2, case])
    rank = case % 3 + 1
    x, weight, bias, geometry = draw_layer(random, rank, transposed=True)
    stride, dilation = np.array(geometry["stride"]), np.array(geometry["dilation"])
    span = stride * (np.array(x.shape[2:]) - 1) + dilation * (np.array(weight.shape[2:]) - 1)
    geometry["padding"] = np.minimum(random.integers(0, 4, rank), span // 2).tolist()
    geometry["output_padding"] = random.integers(0, np.maximum(stride, dilation)).tolist()

    peer = getattr(functional, f"conv_transpose{rank}d")
    wanted = peer(*doubles(x, weight, bias), **geometry).numpy()
    check_every_way(random, x, weight, bias, {**geometry, "transposed": True}, wanted)


def run_in_onnxruntime(node, feeds):
    def declare(name):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)

    graph = helper.make_graph([node], "conv", [declare(name) for name in feeds], [declare("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


def draw_onnx_padding(random, x, weight, attributes, transposed):
    """Leaves out what ONNX Runtime refuses, or reads otherwise than the standard."""
    rank = x.ndim - 2
    stride, dilation = np.array(attributes["strides"]), np.array(attributes["dilations"])
    reach = dilation * (np.array(weight.shape[2:]) - 1) + 1
    full = stride * (np.array(x.shape[2:]) - 1) + reach
    choice = random.integers(3)
    if choice == 0 and (reach >= stride).all():
        auto_pad = str(random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
        return {"auto_pad": auto_pad} | ({} if transposed else {"dilations": [1] * rank})
    if choice == 1 and transposed:
        return {"output_shape": np.maximum(full - random.integers(0, 4, rank), 1).tolist()}
    pads = random.integers(0, 4, (2, rank))
    return {"pads": (np.minimum(pads, (full - 1) // 2) if transposed else pads).ravel().tolist()}


@pytest.mark.parametrize("case", range(CASES // 2))
def test_onnx_attributes_agree_with_onnxruntime(case):
    random = np.random.default_rng([SEED, 3, case])
    transposed = case // 4 % 2 == 1
    x, weight, bias, geometry = draw_layer(random, case % 4 + 1, transposed)
    attributes = dict(zip(("strides", "dilations", "group"), geometry.values(), strict=True))
    attributes |= draw_onnx_padding(random, x, weight, attributes, transposed)
    feeds = {"x": x, "w": weight, "b": bias}
    node = helper.make_node("ConvTranspose" if transposed else "Conv", feeds, ["y"], **attributes)
    check_every_way(random, x, weight, bias, keywords_of(node), run_in_onnxruntime(node, feeds))


@pytest.mark.parametrize(
    ("activation", "peer"),
    [
        ("relu", functional.relu),
        ("relu6", functional.relu6),
        ("leaky_relu", functional.leaky_relu),
        (("leaky_relu", 0.3), lambda y: functional.leaky_relu(y, 0.3)),
        (("clamp", -1, 0.5), lambda y: y.clamp(-1, 0.5)),
        ("sigmoid", functional.sigmoid),
        ("tanh", functional.tanh),
        ("silu", functional.silu),
        ("hardswish", functional.hardswish),
        ("gelu", functional.gelu),
    ],
)
def test_epilogue_agrees_with_pytorch(activation, peer):
    random = np.random.default_rng(SEED)
    x, weight, bias, residual = (
        random.standard_normal(shape, np.float32)
        for shape in [(2, 5, 9, 11), (19, 5, 3, 3), 19, (2, 19, 9, 11)]
    )
    wanted = peer(functional.conv2d(*doubles(x, weight, bias), padding=1) + torch.tensor(residual))
    for isa in ISAS:
        conv = pk.Conv(weight, bias, padding=1, activation=activation, isa=isa)
        for layout in LAYOUTS:
            assert_close(conv(layout(x), residual=layout(residual)), wanted.numpy(), (isa, layout))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("zeros", [0.3, 0.66, 0.95])
@pytest.mark.parametrize(("kernel", "stride"), [(1, 1), (1, 2), (3, 2)])
def test_rectified_inputs_match_pytorch(kernel, stride, zeros, isa):
    rng = np.random.default_rng(SEED)
    weight = rng.standard_normal((160, 72, kernel, kernel), np.float32)
    x = np.maximum(rng.random((2, 72, 23, 29), np.float32) - zeros, 0)
    keywords = {"stride": stride, "padding": kernel // 2}
    wanted = functional.conv2d(torch.tensor(x).double(), torch.tensor(weight).double(), **keywords)
    convs = [pk.Conv(weight, isa=isa, threads=threads, **keywords) for threads in (1, 2)]
    for layout in LAYOUTS:
        alone, together = (conv(layout(x)) for conv in convs)
        assert_close(alone, wanted.numpy(), layout)
        assert alone.tobytes() == together.tobytes()


@pytest.mark.parametrize("shape", [(1, 1801, 1903), (1100, 55, 57)])
@pytest.mark.parametrize(
    ("size", "stride", "dilation"), [(3, 1, 1), (3, 2, 1), (5, 2, 1), (5, 1, 2)]
)
def test_planes_large_enough_to_be_prefetched(shape, size, stride, dilation):
    rng = np.random.default_rng(SEED)
    x = rng.standard_normal((1, *shape), np.float32)
    weights = rng.standard_normal((shape[0], 1, size, size), np.float32)
    options = {"stride": stride, "dilation": dilation, "groups": shape[0]}
    options["padding"] = size // 2 * dilation
    wanted = functional.conv2d(torch.from_numpy(x), torch.from_numpy(weights), **options)
    assert_close(pk.Conv(weights, **options)(x), wanted.numpy(), options)
