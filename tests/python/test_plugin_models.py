"""Whole models: the nodes between convolutions, float16, defaults, limits and the command."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from plugin_support import Builder, assert_close, options, plain, traced, unoptimized

import patchkern.onnxruntime as plugin

pytestmark = pytest.mark.plugin


def start(declared="fixed", opset=19):
    net = Builder(opset=opset)
    return net, net.conv(net.input(net.floats(2, 16, 12, 10), declared), 16, 32)


def spelled_layer_norm(net, x, axes, square):
    d = net.Sub(x, net.ReduceMean(x, axes))
    return net.Div(d, net.Sqrt(net.Add(net.ReduceMean(square(d), axes), 1e-5)))


def spelled_group_norm(net, x):
    y = net.InstanceNormalization(net.Reshape(x, [0, 4, -1]), net.floats(4), net.floats(4))
    return net.Mul(net.Reshape(y, net.Shape(x)), net.floats(32, 1, 1))


def mlp(net, x):
    x = net.LayerNormalization(net.Transpose(x, perm=[0, 2, 3, 1]), net.floats(32), net.floats(32))
    x = net.Relu(net.Add(net.floats(48), net.MatMul(x, net.floats(32, 48))))
    return net.Transpose(net.MatMul(x, net.floats(48, 32)), perm=[0, 3, 1, 2])


def gate(net, x):
    pooled = net.Flatten(net.GlobalAveragePool(x))
    y = net.Gemm(pooled, net.floats(8, 32), net.floats(1, 8), transB=1, beta=0.5)
    y = net.Sigmoid(net.Gemm(net.Relu(y), net.floats(8, 32), 0.25))
    return net.Mul(x, net.Unsqueeze(y, [2, 3]))


def dim(net, x, axis):
    return net.Unsqueeze(net.Gather(net.Shape(x), np.int64(axis)), [0])


def channel_shuffle(net, x):
    half = net.Div(dim(net, x, 1), [2])
    dims = net.Concat(dim(net, x, 0), [2], half, net.Slice(net.Shape(x), [2], [4]), axis=0)
    return net.Reshape(net.Transpose(net.Reshape(x, dims), perm=[0, 2, 1, 3, 4]), net.Shape(x))


def resized(net, x, mode, more, **attributes):
    rows, columns = net.Mul(dim(net, x, 2), [2]), net.Add(dim(net, x, -1), [more])
    sizes = net.Concat(net.Slice(net.Shape(x), [0], [2]), rows, columns, axis=0)
    return net.Resize(x, "", "", sizes, mode=mode, **attributes)


BETWEEN = {
    "layer norm": lambda net, x: net.LayerNormalization(x, net.floats(12, 10), axis=2),
    "over channels": lambda net, x: spelled_layer_norm(net, x, [1], lambda d: net.Pow(d, 2.0)),
    "over pixels": lambda net, x: spelled_layer_norm(net, x, [-2, -1], lambda d: net.Mul(d, d)),
    "instance norm": lambda net, x: net.InstanceNormalization(x, net.floats(32), net.floats(32)),
    "group norm": spelled_group_norm,
    "mlp": mlp,
    "gate": gate,
    "softmax": lambda net, x: net.Softmax(x, axis=1),
    "snake": lambda net, x: net.Add(x, net.Div(net.Pow(net.Sin(x), 2.0), 3.0)),
    "power": lambda net, x: net.Pow(net.Sigmoid(x), np.float32([1.5])),
    "reflected": lambda net, x: net.Pad(x, [0, 0, 1, 2, 0, 0, 3, 0], mode="reflect"),
    "edge": lambda net, x: net.Pad(x, [1, 2], "", [-1], mode="edge"),
    "constant": lambda net, x: net.Pad(x, [1, 0, 1, 2, 0, 0, 3, 0], 2.5),
    "shuffles": lambda net, x: net.DepthToSpace(
        net.SpaceToDepth(x, blocksize=2), blocksize=2, mode="CRD"
    ),
    "channel shuffle": channel_shuffle,
    "cropped": lambda net, x: net.Slice(x, [1], net.Sub(dim(net, x, 2), [2]), [2]),
    "bilinear": lambda net, x: resized(net, x, "linear", 3),
    "nearest": lambda net, x: resized(
        net, x, "nearest", 20, nearest_mode="floor", coordinate_transformation_mode="asymmetric"
    ),
}


@pytest.mark.parametrize("declared", ["fixed", "open"])
@pytest.mark.parametrize("name", BETWEEN)
def test_one_subgraph_spans(name, declared):
    net, x = start(declared)
    result = net.check(net.conv(BETWEEN[name](net, x), 32, 16))
    assert (result.subgraphs, result.left) == (1, [])


def test_computed_sizes_need_not_be_whole_multiples():
    net, x = start("open")
    assert net.check(net.conv(resized(net, x, "nearest", 3), 32, 16)).left == []


def test_tied_weights_with_other_biases_and_transposes():
    net, x = start()
    w, b = net.name_of(net.floats(32, 32) / 6), net.name_of(net.floats(32))
    x = net.Reshape(x, [-1, 32])
    for bias, attributes in [(b, {}), (b, {}), (b, {"transB": 1}), (b, {"beta": 2.0}), (1.0, {})]:
        x = net.Cos(net.Gemm(x, w, bias, **attributes))
    assert net.check(x, claim="all").left == ["Cos"] * 5


def test_a_softmax_before_opset_13_takes_all_later_axes():
    net, x = start(opset=11)
    assert net.check(net.conv(net.Softmax(x, axis=2), 32, 16)).left == []


def test_dims_that_the_runtime_computes_choose_the_program():
    net, x = start("open")
    other = net.input(net.floats(2, 32, 6, 20), "open")
    model = net.model(net.conv(net.Reshape(x, net.Shape(other)), 32, 16))
    assert traced(model, net.feeds).left == ["Shape"]
    session = plugin.session(model, options())
    for dims in [(6, 20), (20, 6), (6, 20), (1, 120)]:
        feeds = net.feeds | {other: net.floats(2, 32, *dims)}
        assert_close(session.run(None, feeds), plain(model).run(None, feeds))


def test_a_shape_that_depends_on_elements_is_left():
    net, x = start("open")
    y = net.Reshape(x, net.input(np.int64([2, 32, 6, 20])))
    assert net.check(net.conv(y, 32, 16)).left == ["Reshape"]


def test_float16_is_computed_in_float32_and_rounded_once():
    net = Builder()
    data, w = np.float16(net.floats(1, 16, 9, 11)), np.float16(net.floats(2, 16, 16, 3, 3) / 12)
    y = net.Conv(net.Relu(net.Conv(net.input(data), w[0])), w[1], np.float16(net.floats(16)))
    model = net.model(y, kind=onnx.TensorProto.FLOAT16)
    result = traced(model, net.feeds)
    assert (result.subgraphs, result.left) == (1, [])
    want = plain(model, unoptimized()).run(None, net.feeds)[0]
    assert result.outputs[0].dtype == np.float16
    np.testing.assert_allclose(result.outputs[0], want, rtol=2**-10, atol=1e-5)


def test_a_cast_to_float16_still_rounds():
    net, x = start()
    model = net.model(net.Cast(net.Relu(net.Cast(x, to=10)), to=1))
    (y,) = traced(model, net.feeds, unoptimized(), claim="all").outputs
    np.testing.assert_array_equal(y, np.float16(y))
    assert_close([y], plain(model).run(None, net.feeds), 2**-11)


def test_a_float16_model_with_float32_ends():
    net = Builder()
    x = net.Cast(net.input(net.floats(1, 16, 9, 11)), to=10)
    y = net.Cast(net.Conv(x, np.float16(net.floats(16, 16, 3, 3))), to=1)
    result = traced(net.model(y), net.feeds)
    assert result.left == []
    assert_close(result.outputs, plain(net.model(y)).run(None, net.feeds), 2**-10)


def test_any_run_may_replace_weights_that_are_listed_as_inputs():
    net, x = start()
    model = onnx.load_from_string(net.model(x))
    for name, dims in [("c0", [32, 16, 3, 3]), ("c1", [32])]:
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, 1, dims))
    model = model.SerializeToString()
    assert traced(model, net.feeds).left == []
    session, w, b = plugin.session(model, options()), net.floats(32, 16, 3, 3), net.floats(32)
    for given in [{"c0": w}, {}, {}, {"c0": w}, {"c0": w}, {"c1": b}, {"c1": b}, {}]:
        feeds = net.feeds | given
        assert_close(session.run(None, feeds), plain(model).run(None, feeds))
        w += 1  # the same memory, with other values
        b += 1


def explain(model, feeds, path, **keywords):
    plugin.session(model, options(), profile=path, **keywords).run(None, feeds)
    return path.read_text()


def test_transform_limit_bounds_the_whole_session(tmp_path):
    net = Builder()
    model = net.model(net.conv(net.conv(net.input(net.floats(1, 64, 48, 48)), 64, 64), 64, 64))
    assert explain(model, net.feeds, tmp_path / "a").count("winograd") == 2
    assert "winograd" not in explain(model, net.feeds, tmp_path / "b", transform_limit=0)
    tables = 30_000  # which hold one layer's guard, and no transformed weights
    limited = {"transform_limit": tables, "algorithm": "winograd"}
    assert explain(model, net.feeds, tmp_path / "c", **limited).count("winograd") == 1
    with pytest.raises(Exception, match="transform_limit is '-1'"):
        plugin.session(model, options(), transform_limit=-1)


def test_a_layer_is_claimed_by_its_cost():
    net = Builder()
    assert net.check(net.conv(net.input(net.floats(1, 32, 96, 96)), 32, 3, 9)).left == []
    net = Builder()
    y = net.ConvTranspose(
        net.input(net.floats(1, 8, 128, 128)), net.floats(8, 1, 1, 1), strides=[2, 2]
    )
    assert net.check(y).subgraphs == 0


def test_the_subgraphs_of_a_model_are_bounded():
    net, x = start()
    for _ in range(270):
        x = net.conv(net.Cos(x), 32, 32)
    assert traced(net.model(x), net.feeds).subgraphs == 256


def test_claiming_nothing_is_one_warning(capfd):
    net = Builder()
    y = net.Conv(net.input(net.floats(1, 2, 5, 5)), net.input(net.floats(3, 2, 3, 3)))
    plugin.session(net.model(y))
    (line,) = [line for line in capfd.readouterr().err.splitlines() if "patchkern" in line]
    assert "for Conv 'Conv0_0', a parameter is not constant" in line
    net, x = start()
    plugin.session(net.model(x))
    assert "patchkern" not in capfd.readouterr().err


def command(*arguments):
    line = [sys.executable, "-m", "patchkern", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_the_command(tmp_path):
    net, x = start()
    model = onnx.load_from_string(net.model(net.conv(net.conv(x, 32, 32), 32, 32)))
    model.graph.input[0].type.tensor_type.shape.dim[3].dim_param = "width"
    path = tmp_path / "net.onnx"
    onnx.save(model, path)
    assert "give --dim width=SIZE" in command(path).stderr
    assert "absent.onnx" in command(tmp_path / "absent.onnx").stderr
    report = command(path, "--dim", "width=7", "--seconds", 0).stdout
    assert float(report.split("differ by ")[1].split()[0]) < 1e-5
    assert all(part in report for part in ("memory, MiB", '"Conv2_0"', "[2, 32, 12, 7]"))
    names, *rows = map(str.split, command(path, "--dim", "width=7", "--layers").stdout.splitlines())
    layers = [dict(zip(names, row, strict=True)) for row in rows]
    assert [(row["count"], row["in_channels"], row["input"]) for row in layers] == [
        ("1", "16", "12x7"),
        ("2", "32", "12x7"),
    ]
