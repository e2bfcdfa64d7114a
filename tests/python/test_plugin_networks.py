"""Whole networks through the plugin, against the CPU provider."""

import models
import numpy as np
import onnx
import pytest
from plugin_support import assert_close, options, plain, traced

pytestmark = pytest.mark.plugin

FORMS = [("QDQ", False), ("QDQ", True), ("QOperator", False)]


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


def check_quantized(network, signed, left=0):
    """Within a step of the last DequantizeLinear. With int8 activations, the CPU provider runs some
    layers in float32, and is itself two steps from its unoptimised result."""
    graph = onnx.load_from_string(network.model).graph
    last = next(node for node in graph.node if node.output[0] == graph.output[0].name)
    step = next(onnx.numpy_helper.to_array(i) for i in graph.initializer if i.name == last.input[1])
    result = traced(network.model, network.feeds)
    want = plain(network.model).run(None, network.feeds)[0]
    assert np.abs(result.outputs[0] - want).max() <= step * (2.001 if signed else 1.001)
    assert result.subgraphs == 1 + left
    assert sum("Conv" in op or "Add" in op or "Pool" in op for op in result.left) == left


# Without VNNI, the CPU provider's sums of full 8-bit weights saturate.
@pytest.mark.parametrize(("form", "signed"), FORMS)
def test_seeded_quantized(resnet18, form, signed):
    check_quantized(models.quantized(resnet18, form, signed, reduce_range=True), signed)


@pytest.mark.download
@pytest.mark.parametrize(("form", "signed"), FORMS)
def test_pretrained_quantized(form, signed):
    network = models.quantized(models.NETWORKS["resnet18"](), form, signed, reduce_range=True)
    check_quantized(network, signed, left=int(signed))  # one layer's sums could overflow int32
