"""What the plugin claims, and how its sessions behave."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from plugin_support import RELEASE, Builder, assert_close, options, plain, traced, unoptimized

import patchkern.onnxruntime as plugin

pytestmark = pytest.mark.plugin


def start(declared="fixed", **keywords):
    net = Builder(**keywords)
    return net, net.conv(net.input(net.floats(2, 5, 12, 10), declared), 5, 16)


def normalise(net, x, channels):
    variance = np.abs(net.floats(channels)) + np.float32(0.5)
    return net.BatchNormalization(x, *net.floats(3, channels), variance, epsilon=0.01)


def gelu(net, x):
    return net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)), 0.5)


def gate(net, x):
    return net.Mul(x, net.HardSigmoid(net.conv(net.GlobalAveragePool(x), 16, 16, 1)))


def shuffle(net, x):
    groups = net.Transpose(net.Reshape(x, [0, 2, 8, 12, 10]), perm=[0, 2, 1, 3, 4])
    return net.Reshape(groups, [0, 16, 12, 10])


def upsample(net, x):
    return normalise(
        net, net.ConvTranspose(x, net.floats(16, 8, 2, 2), strides=[2, 2], group=2), 16
    )


BETWEEN_CONVOLUTIONS = {
    "residual": lambda net, x: net.Relu(net.Add(net.conv(x, 16, 16), x)),
    "folded normalisation": lambda net, x: normalise(net, x, 16),
    "transposed and normalised": upsample,
    "silu": lambda net, x: net.Mul(x, net.Sigmoid(x)),
    "hard swish": lambda net, x: net.Mul(net.HardSigmoid(x, alpha=1 / 6), x),
    "gelu": gelu,
    "prelu": lambda net, x: net.PRelu(x, net.floats(16, 1, 1)),
    "arithmetic": lambda net, x: net.Div(net.Sub(net.Sub(x, 0.25), net.Tanh(x)), 3.0),
    "gate": gate,
    "shuffle": shuffle,
    "swapped halves": lambda net, x: net.Concat(
        *net.Split(x, [6, 10], axis=1, results=2)[::-1], axis=1
    ),
    "pooled": lambda net, x: net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]),
    "interpolated": lambda net, x: net.Resize(x, "", np.float32([1, 1, 16, 16]), mode="linear"),
    "enlarged": lambda net, x: net.Resize(x, "", np.float32([1, 1, 2, 3])),
}


@pytest.mark.parametrize("declared", ["fixed", "no rank"])
@pytest.mark.parametrize("between", BETWEEN_CONVOLUTIONS)
def test_one_subgraph_spans(between, declared):
    net, x = start(declared)
    y = net.conv(BETWEEN_CONVOLUTIONS[between](net, x), 16, 3)
    result = net.check(y, settings=unoptimized)
    assert (result.subgraphs, result.left) == (1, [])


@pytest.mark.parametrize("keepdims", [0, 1])
def test_a_normalisation_and_a_mean_that_cannot_fold(keepdims):
    net, x = start()
    y = net.ReduceMean(normalise(net, net.Relu(x), 16), [-1, 2], keepdims=keepdims)
    assert net.check(y).left == []


def test_gelu_as_an_operator():
    net, x = start(opset=20)
    assert net.check(net.Gelu(x)).left == []
    net, x = start(opset=20)
    assert net.check(net.Gelu(x, approximate="tanh")).left == ["Gelu"]


def test_a_value_with_another_use_is_not_folded_away():
    net, x = start()
    sigmoid = net.Sigmoid(x)
    assert net.check(x, sigmoid, net.Mul(x, sigmoid), normalise(net, x, 16), claim="all").left == []


def test_a_path_through_the_cpu_provider_divides_subgraphs():
    net, x = start()
    result = net.check(net.Add(net.conv(net.Cos(x), 16, 16), net.conv(x, 16, 16)))
    assert (result.subgraphs, result.left) == (2, ["Cos"])


def test_transposes_at_the_ends_are_claimed():
    net = Builder()
    x = net.Transpose(net.input(net.floats(1, 9, 9, 4)), perm=[0, 3, 1, 2])
    assert net.check(net.Transpose(net.conv(x, 4, 8), perm=[0, 2, 3, 1])).left == []


def test_what_gains_nothing_is_left():
    net = Builder()
    x = net.input(net.floats(4, 9))
    assert net.check(net.Relu(net.Add(x, net.Transpose(net.Transpose(x))))).subgraphs == 0
    net, x = start()
    assert net.check(net.Max(net.Neg(x), x)).left == ["Max", "Neg"]


def test_small_layers_are_claimed_beside_a_gainful_one():
    net = Builder()
    x = net.conv(net.input(net.floats(1, 1, 8, 8)), 1, 64)
    assert net.check(net.conv(net.conv(net.Relu(x), 64, 64), 64, 1)).left == []


def test_weights_that_are_not_constant_are_left():
    net = Builder()
    y = net.Conv(net.input(net.floats(1, 2, 5, 5)), net.input(net.floats(3, 2, 3, 3)))
    assert net.check(y).subgraphs == 0


def test_convolutions_that_predict_durations_are_left():
    net = Builder()
    x = net.Conv(net.input(net.floats(1, 4, 20), "open"), net.floats(4, 4, 3))
    y = net.Conv(x, net.floats(4, 4, 3))
    result = net.check(net.Ceil(x), y, net.Ceil(net.Cast(net.Shape(y), to=1)))
    assert (result.subgraphs, result.left.count("Conv")) == (1, 1)


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs(seed):
    net, x = start(["fixed", "open"][seed % 2], seed=seed)
    layers = [
        lambda a, b: net.conv(a, 16, 16),
        lambda a, b: net.conv(net.Concat(a, b, axis=1), 32, 16, 1),
        lambda a, b: net.Add(a, b),
        lambda a, b: net.Mul(a, net.Sigmoid(b)),
        lambda a, b: net.Relu(a),
        lambda a, b: normalise(net, a, 16),
        lambda a, b: net.Slice(a, [-1], [-99], [1], [-1]),
        lambda a, b: net.Max(a, b),
        lambda a, b: net.Abs(a),
    ]
    values = [x]
    for layer in net.random.choice(layers, 20):
        values.append(layer(*map(str, net.random.choice(values[-5:], 2))))
    outputs = {values[-1], *map(str, net.random.choice(values, 2))}
    for claim in "gainful", "all":
        assert "Conv" not in net.check(*sorted(outputs), claim=claim).left


@pytest.mark.parametrize("condition", [False, True])
def test_branches_that_capture_values_and_weights(condition):
    net, x = start()
    weights, branches = net.name_of(net.floats(16, 16, 1, 1)), {}
    for branch in "then_branch", "else_branch":
        inner = Builder()
        inner.nodes.append(onnx.helper.make_node("Conv", [x, weights], [branch]))
        branches[branch] = inner.graph(inner.Relu(branch) if branch[0] == "t" else branch)
    chosen = net.If(net.input(np.array(condition)), **branches)
    y = net.Mish(net.Add(net.conv(chosen, 16, 16), x))  # the runtime expands it afterwards
    assert "Conv" not in net.check(y).left or RELEASE < (1, 24, 4)


def test_convolutions_before_inside_and_after_a_loop():
    net, x = start()
    weights, info = net.name_of(net.floats(16, 16, 1, 1) / 4), onnx.helper.make_tensor_value_info
    nodes = [
        onnx.helper.make_node("Conv", ["carried", weights], ["next"]),
        onnx.helper.make_node("Identity", ["going"], ["still"]),
    ]
    inputs = [info("i", 7, []), info("going", 9, []), info("carried", 1, None)]
    body = onnx.helper.make_graph(
        nodes, "body", inputs, [info("still", 9, []), info("next", 1, None)]
    )
    y = net.conv(net.Loop(np.int64(3), np.array(True), x, body=body), 16, 16)
    assert net.check(y).subgraphs == 5 or RELEASE < (1, 24, 4)


@pytest.fixture(scope="module")
def open_model():
    net, x = start("open")
    y = net.MaxPool(net.Relu(net.conv(x, 16, 32)), kernel_shape=[2, 2], strides=[2, 2])
    return net.model(net.conv(y, 32, 8))


def feeds_of(seed):
    random = np.random.default_rng(seed)
    batch, height, width = random.integers([0, 2, 2], [3, 50, 50])
    return {"x0": random.standard_normal((batch, 5, height, width), np.float32)}


@pytest.mark.parametrize("threads", [1, 2])
def test_concurrent_runs_with_more_shapes_than_are_kept(open_model, threads):
    session, reference = plugin.session(open_model, options(threads)), plain(open_model)

    def check(seed):
        feeds = feeds_of(seed % 50)
        assert_close(session.run(None, feeds), reference.run(None, feeds))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(200)))


def test_it_starts_no_thread_and_gives_the_same_bits_on_any(open_model):
    feeds = {"x0": Builder().floats(2, 5, 96, 96)}
    sessions = [plugin.session(open_model, options(threads)) for threads in (1, 3)]
    before = set(os.listdir("/proc/self/task"))
    one, three = (session.run(None, feeds)[0] for session in sessions)
    assert set(os.listdir("/proc/self/task")) <= before
    assert np.array_equal(one, three)


def test_a_bad_input_names_the_node_and_spoils_nothing(open_model):
    session = plugin.session(open_model, options())
    with pytest.raises(Exception, match=r"patchkern: .*Conv0_0.*channels"):
        session.run(None, {"x0": np.zeros((1, 4, 8, 8), np.float32)})
    assert_close(session.run(None, feeds_of(0)), plain(open_model).run(None, feeds_of(0)))


def test_a_path_with_external_weights(tmp_path):
    net, x = start()
    path = tmp_path / "net.onnx"
    onnx.save(onnx.load_from_string(net.model(x)), path, save_as_external_data=True)
    for model in path, str(path):
        result = traced(model, net.feeds)
        assert result.left == []
        assert_close(result.outputs, plain(path).run(None, net.feeds))


def test_the_c_example(tmp_path):
    example = plugin.library_path().parents[2] / "examples" / "example_onnxruntime"
    if not example.exists():
        pytest.skip("the example was not built")
    net, x = start()
    path = tmp_path / "net.onnx"
    path.write_bytes(net.model(x))
    ramp = np.arange(1200, dtype=np.float32).reshape(2, 5, 12, 10) / 1200
    want = plain(path).run(None, {"x0": ramp})[0]
    printed = subprocess.check_output([example, plugin.library_path(), path], text=True)
    place, value = printed.split(" = ")
    assert place == f"{x}[{want.argmax()}]"
    assert float(value) == pytest.approx(want.max(), 1e-4)
