"""Whole networks through the plugin, against the CPU provider."""

import models
import numpy as np
import onnx
import pytest
from plugin_support import assert_close, options, plain, traced
from real_arithmetic import rounded_tensors, rounding_errors

pytestmark = pytest.mark.plugin


@pytest.fixture(scope="module")
def resnet18():
    return models.vision("resnet18", 64, dynamic=True)


def check(network, feeds=None, threads=1):
    feeds = feeds or network.feeds
    result = traced(network.model, feeds, options(threads))
    want = plain(network.model).run(None, feeds)
    assert_close(result.outputs, want, 1e-4)
    if want[0].ndim == 2:
        assert (result.outputs[0].argmax(1) == want[0].argmax(1)).all()
    return result


def check_other_shapes(network, left):
    for threads, dims in (1, (1, 224, 224)), (2, (3, 48, 112)):
        result = check(network, {"x": models.images(*dims)}, threads)
        assert (result.subgraphs, result.left) == (1, left)


def test_resnet18(resnet18):
    check_other_shapes(resnet18, ["Gemm"])


def test_mobilenet_v2():
    check_other_shapes(models.vision("mobilenet_v2", 64, dynamic=True), ["Gemm"])


def test_unet():
    check_other_shapes(models.seeded(lambda: models.UNet(16), 64, dynamic=True), [])


@pytest.mark.download
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_pretrained(name):
    result = check(models.NETWORKS[name]())
    assert (result.subgraphs, result.left) == (1, ["Gemm"])


@pytest.mark.download
@pytest.mark.parametrize("phonemes", [7, 120])
def test_piper(phonemes):
    network = models.piper(phonemes)
    left = check(network).left
    # The text encoder and the duration predictor stay; the flow and the vocoder are ours.
    assert "ConvTranspose" not in left
    assert left.count("Conv") + left.count("FusedConv") <= 129 - 60


def quantized(network, form="QDQ", signed=False):
    """Without VNNI, the CPU provider's sums of full 8-bit weights saturate."""
    return models.quantized(network, form, signed, reduce_range=True)


def count_layers(operators):
    return sum("Conv" in op or "Add" in op or "Pool" in op for op in operators)


def run_quantized(network):
    result = traced(network.model, network.feeds)
    assert (result.subgraphs, count_layers(result.left)) == (1, 0)
    return result.outputs[0]


def on_the_cpu(network):
    return plain(network.model).run(None, network.feeds)[0]


def check_each_rounding(network):
    """Each 8-bit value is the nearest to the real one, but for float32's error at a near tie."""
    model = onnx.load_from_string(network.model)
    names = rounded_tensors(model.graph)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    result = traced(model.SerializeToString(), network.feeds, claim="all")
    assert count_layers(result.left) == 0
    results = dict(zip(names, result.outputs[1:], strict=True))
    errors = rounding_errors(model.graph, network.feeds, results)
    assert len(errors) > 30
    assert max(errors.values()) <= 0.5001, errors


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_seeded_uint8(resnet18, form):
    network = quantized(resnet18, form)
    check_each_rounding(network)
    np.testing.assert_array_equal(run_quantized(network), on_the_cpu(network))


def test_seeded_int8(resnet18):
    """With int8 the CPU provider runs some layers in float32. A near tie then rounds the other way,
    and later layers spread that. With uint8, and the same real values, it keeps to integers."""
    network = quantized(resnet18, signed=True)
    check_each_rounding(network)
    np.testing.assert_array_equal(run_quantized(network), on_the_cpu(quantized(resnet18)))


@pytest.mark.download
@pytest.mark.parametrize(("form", "signed"), [("QDQ", False), ("QDQ", True), ("QOperator", False)])
def test_pretrained_quantized(form, signed):
    """One layer's bias takes its sums past int32, where the CPU provider's wrap."""
    network = quantized(models.NETWORKS["resnet18"](), form, signed)
    check_each_rounding(network)
    assert run_quantized(network).argmax() == on_the_cpu(network).argmax()
