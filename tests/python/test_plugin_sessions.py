"""What a session's options, and a caller's own memory, ask of the plugin."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from plugin_support import RELEASE, Builder, assert_close, options, plain, traced, unoptimized

import patchkern as pk
import patchkern.onnxruntime as plugin

pytestmark = pytest.mark.plugin


@pytest.fixture
def net():
    """Its result has its input's shape, and is `net.y`."""
    net = Builder()
    net.y = net.conv(net.Relu(net.conv(net.input(net.floats(1, 32, 24, 24)), 32, 32)), 32, 32, 1)
    return net


def misaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    assert not moved.flags.aligned
    return moved


def replacing(replacements):
    """The runtime's optimisers would read the file's constants, so they are off."""
    settings = unoptimized()
    values = {name: ort.OrtValue.ortvalue_from_numpy(data) for name, data in replacements.items()}
    for name, value in values.items():
        settings.add_initializer(name, value)
    return settings, values  # which must outlive the session


def float_layers(net):
    x = net.conv(net.input(net.floats(1, 4, 6, 6)), 4, 8)
    x = net.BatchNormalization(x, *np.abs(net.floats(4, 8)))
    x = net.Clip(net.Mul(net.Sub(x, net.floats(8, 1, 1)), 3.0), -1.0, 2.0)
    return net.conv(net.Slice(x, [1], [4], [-1]), 8, 8)


def quantized_layers(net):
    x = net.QuantizeLinear(net.input(net.floats(1, 4, 6, 6)), 0.02, np.uint8(40))
    weights = net.random.integers(-30, 30, (8, 4, 3, 3), np.int8), 0.01, np.int8(0)
    bias = net.random.integers(-999, 999, 8, np.int32)
    y = net.QLinearConv(x, 0.02, np.uint8(40), *weights, 0.03, np.uint8(50), bias)
    return net.DequantizeLinear(y, 0.03, np.uint8(50))


@pytest.mark.parametrize("layers", [float_layers, quantized_layers])
def test_a_session_may_replace_any_constant(layers):
    net = Builder()
    model = net.model(layers(net))
    (original,) = plain(model, unoptimized()).run(None, net.feeds)
    changes = 0
    for constant in net.constants:
        doubled = np.array(onnx.numpy_helper.to_array(constant) * 2)
        ours, theirs = (replacing({constant.name: doubled}) for _ in range(2))
        result = traced(model, net.feeds, ours[0], claim="all")
        want = plain(model, theirs[0]).run(None, net.feeds)
        assert result.left == []
        assert_close(result.outputs, want)
        changes += not np.array_equal(want[0], original)
    assert changes >= len(net.constants) - 1  # a zero point of 0 stays


@pytest.mark.parametrize("place", [np.array, misaligned])
def test_first_runs_race_to_replaced_weights(net, place):
    model = net.model(net.y)
    ours, theirs = (replacing({"c0": place(Builder(1).floats(32, 32, 3, 3))}) for _ in range(2))
    want = plain(model, theirs[0]).run(None, net.feeds)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            session = plugin.session(model, ours[0])
            for result in pool.map(session.run, [None] * 4, [net.feeds] * 4):
                assert_close(result, want)


@pytest.mark.parametrize(("replaced", "inputs"), [(None, 1), ("unknown", 1), ("c2", 5)])
def test_constants_are_kept_only_if_one_is_replaced(net, tmp_path, replaced, inputs):
    settings, _values = replacing({replaced: net.floats(32, 32, 1, 1)} if replaced else {})
    settings.enable_profiling, settings.profile_file_prefix = True, str(tmp_path / "profile")
    session = plugin.session(net.model(net.y), settings)
    session.run(None, net.feeds)
    events = json.loads(Path(session.end_profiling()).read_text())
    (node,) = (event["args"] for event in events if event["name"].endswith("_kernel_time"))
    assert len(node["input_type_shape"]) == inputs


@pytest.mark.parametrize("route", ["device", "policy"])
def test_weights_may_be_replaced_after_the_plugin_is_chosen(net, route):
    model, weights = net.model(net.y), net.floats(32, 32, 3, 3)
    theirs, values = replacing({"c0": weights})
    plugin.register()
    ours = unoptimized()

    def choose(devices, *_):
        return [device for device in devices if device.ep_name == plugin.PROVIDER]

    if route == "device":
        ours.add_provider_for_devices(choose(ort.get_ep_devices()), {})
    else:
        ours.set_provider_selection_policy_delegate(choose)
    ours.add_initializer("c0", values["c0"])
    session = ort.InferenceSession(model, ours, enable_fallback=False)
    assert session.get_providers()[0] == plugin.PROVIDER
    assert_close(session.run(None, net.feeds), plain(model, theirs).run(None, net.feeds))


def test_layers_may_share_their_weights():
    net = Builder()
    x, weights = net.input(net.floats(1, 32, 24, 24)), net.name_of(net.floats(32, 32, 3, 3) / 17)
    for pad in 0, 1, 1:
        x = net.Conv(x, weights, pads=[pad] * 4)
    net.check(net.Add(x, net.ReduceMax(weights, keepdims=0)), settings=unoptimized)


def run_bound(session, x, outputs):
    binding = session.io_binding()
    binding.bind_input("x0", "cpu", 0, x.dtype, x.shape, x.ctypes.data)
    for name, y in outputs.items():
        binding.bind_output(name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)


@pytest.mark.parametrize("memory", ["same", "overlapping", "misaligned input", "misaligned output"])
def test_any_memory_may_be_bound(net, memory):
    image, session = net.feeds["x0"], plugin.session(net.model(net.y), options())
    (want,) = session.run(None, net.feeds)
    room = np.empty(image.size + 100, np.float32)
    x, shifted = room[: image.size].reshape(image.shape), room[100:].reshape(image.shape)
    x[...] = image
    x, y = {
        "same": (x, x),
        "overlapping": (x, shifted),
        "misaligned input": (misaligned(image), shifted),
        "misaligned output": (x, misaligned(image)),
    }[memory]
    run_bound(session, x, {net.y: y})
    np.testing.assert_array_equal(y, want)


def test_two_outputs_may_share_memory(net):
    twin = net.Neg(net.Neg(net.y))
    session = plugin.session(net.model(net.y, twin), unoptimized(), claim="all")
    y = np.empty_like(net.feeds["x0"])
    run_bound(session, net.feeds["x0"], {net.y: y, twin: y})
    np.testing.assert_array_equal(y, session.run(None, net.feeds)[0])


def test_a_session_that_saves_its_context_runs(net, tmp_path):
    settings, saved = options(), tmp_path / "net_ctx.onnx"
    settings.add_session_config_entry("ep.context_enable", "1")
    settings.add_session_config_entry("ep.context_file_path", str(saved))
    model = net.model(net.y)
    assert_close(traced(model, net.feeds, settings).outputs, plain(model).run(None, net.feeds))


def test_a_model_that_needs_the_cpu_provider_too(net):
    result = net.check(net.conv(net.Cos(net.y), 32, 8))
    assert result.subgraphs == (2 if RELEASE > (1, 23, 0) else 0)


def test_a_terminated_run_starts_no_subgraph(net):
    session, stop = plugin.session(net.model(net.y), options()), ort.RunOptions()
    stop.terminate, stop.log_severity_level = True, 4
    with pytest.raises(Exception, match="terminate"):
        session.run(None, net.feeds, stop)


@pytest.mark.parametrize("algorithm", ["direct", "winograd", "broadcast", "row"])
def test_the_algorithm_is_that_of_a_conv(algorithm):
    net = Builder()
    image, weights = net.floats(1, 32, 24, 24), net.floats(32, 32, 3, 3)
    result = traced(net.model(net.Conv(net.input(image), weights)), net.feeds, algorithm=algorithm)
    other = "broadcast" if algorithm == "winograd" else "winograd"
    assert np.array_equal(result.outputs[0], pk.Conv(weights, algorithm=algorithm)(image))
    assert not np.array_equal(result.outputs[0], pk.Conv(weights, algorithm=other)(image))


@pytest.mark.parametrize("algorithm", ["winograd", "stencil"])
def test_layers_that_an_algorithm_declines_still_run(net, algorithm):
    assert net.check(net.y, algorithm=algorithm).left == []


def test_options_are_optional_and_reusable(net):
    model, shared = net.model(net.y), options()
    for settings in None, shared, shared:
        assert plugin.session(model, settings).get_providers()[0] == plugin.PROVIDER
    if plugin.PROVIDER in ort.get_available_providers():
        assert plugin.PROVIDER not in ort.InferenceSession(model, shared).get_providers()


def test_reused_options_take_each_calls_keywords():
    net, shared = Builder(), options()
    model = net.model(net.Relu(net.input(net.floats(4, 9))))
    for claim in "gainful", "all", "gainful":
        assert traced(model, net.feeds, shared, claim=claim).subgraphs == (claim == "all")
        for name in "claim", "algorithm":
            with pytest.raises(Exception, match=f"{name} is .bogus."):
                plugin.session(model, shared, **{name: "bogus"})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"thread": "2"}, "the option 'thread' is unknown"),
        ({"Claim": "all"}, "the option 'Claim' is unknown"),
        ({"threads": "two"}, "threads is 'two'"),
        ({"claim": "most"}, "claim is 'most'"),
        ({"algorithm": "best"}, 'algorithm is "best"'),
    ],
)
def test_a_bad_provider_option_is_named(net, given, message):
    settings = options()
    devices = [device for device in ort.get_ep_devices() if device.ep_name == plugin.PROVIDER]
    settings.add_provider_for_devices(devices, given)
    with pytest.raises(Exception, match=message):
        ort.InferenceSession(net.model(net.y), settings, enable_fallback=False)


def test_loading_it_leaves_the_hosts_threads_free():
    script = """
import os, pathlib
cores = os.sched_getaffinity(0)
import patchkern.onnxruntime
patchkern.onnxruntime.register()
assert os.sched_getaffinity(0) == cores
assert "omp.so" not in pathlib.Path("/proc/self/maps").read_text()
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"OMP_PROC_BIND": "true"}, check=True
    )
