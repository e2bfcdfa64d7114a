"""Conv, graphs and streams on data that is not Gaussian, against PyTorch in float64."""

import numpy as np
import pytest
import torch
from support import ISAS
from torch.nn import functional

import patchkern as pk

each_isa = pytest.mark.parametrize("isa", ISAS)


def oracle(x, weight, **options):
    conv = [functional.conv1d, functional.conv2d, functional.conv3d][x.ndim - 3]
    return conv(torch.tensor(x).double(), torch.tensor(weight).double(), **options).numpy()


def through_a_graph(conv, x):
    graph = pk.Graph()
    return graph.compile(graph.conv(graph.input(x.shape), conv))(x)


def through_a_stream(conv, x):
    stream = conv.stream(block=x.shape[-1] // 2)
    return np.concatenate([*map(stream, np.array_split(x, 2, axis=-1)), stream.flush()], axis=-1)


each_interface = pytest.mark.parametrize(
    "run", [pk.Conv.__call__, through_a_graph, through_a_stream], ids=["conv", "graph", "stream"]
)
each_size = pytest.mark.parametrize("size", [(3000,), (40, 44), (9, 12, 14)], ids=len)


def by_channel(values):
    return values.reshape(values.shape[1], -1)


@each_interface
@each_size
@pytest.mark.parametrize("deaf", [False, True])
def test_a_no_data_mark_beside_a_loud_channel(run, size, deaf):
    rng = np.random.default_rng(len(size))
    weight = rng.standard_normal((64, 64) + (3,) * len(size)).astype(np.float32)
    x = (rng.standard_normal((1, 64, *size)) / 100).astype(np.float32)
    x[0, 0] = 1e5 + 1e3 * rng.standard_normal(size)
    if deaf:
        weight[::2, 0] = 0
    else:
        weight[:, 0] *= 1e-7
    want = by_channel(oracle(x, weight))
    marks = rng.random((1, 1, *size)) < 0.01
    clear = oracle(marks, np.ones((1, 1, *weight.shape[2:]))).ravel() == 0
    conv = pk.Conv(weight)
    assert conv.plan(x).algorithm == "winograd"
    for mark in [-3, -30, -9999, 9.97e36]:
        x[0, 1][marks[0, 0]] = mark
        errors = np.abs(by_channel(run(conv, x)) - want)[:, clear].max(axis=1)
        assert (errors < 1e-3 * np.sqrt(np.mean(want**2, axis=1))).all(), mark


@each_interface
@each_size
def test_a_mask_under_ones_is_counted_exactly(run, size):
    x = (np.random.default_rng(0).random((1, 32, *size)) < 0.999).astype(np.float32)
    weight = np.ones((32, 32) + (3,) * len(size), np.float32)
    assert np.array_equal(run(pk.Conv(weight), x), oracle(x, weight))


@each_interface
@each_size
def test_non_negative_operands_give_no_negative_output(run, size):
    rng = np.random.default_rng(1)
    shape = (64, 64) + (3,) * len(size)
    weight = (rng.random(shape) * (rng.random(shape) < 0.02)).astype(np.float32)
    x = (rng.random((1, 64, *size)) * (rng.random((1, 64, *size)) < 0.1)).astype(np.float32)
    assert run(pk.Conv(weight), x).min() == 0


def test_a_plan_says_why_hand_made_weights_get_no_transform():
    x = np.ones((1, 32, 30, 30), np.float32)
    weight = np.ones((32, 32, 3, 3))
    assert "winograd: declined: the weights are whole" in str(pk.Conv(weight).plan(x))
    for options in [{"algorithm": "winograd"}, {"tile": 4}, {"tile": 6}]:
        conv = pk.Conv(weight, **options)
        assert conv.plan(x).algorithm == "winograd"
        assert np.allclose(conv(x), 288, rtol=1e-5)


@each_isa
@pytest.mark.parametrize(("channels", "kernel"), [(64, 3), (16, 3), (64, 5), (16, 5), (256, 3)])
def test_stripes_of_any_period(isa, channels, kernel):
    rng = np.random.default_rng(channels + kernel)
    weight = rng.standard_normal((channels, channels, kernel, kernel)).astype(np.float32)
    conv = pk.Conv(weight, padding="same", isa=isa)
    diagonal = np.add.outer(*[np.arange(56 if channels < 256 else 28)] * 2)
    for period in [2, 3, 3.7, 4, 4.3, 6]:
        phases = rng.random((1, channels, 1, 1))
        x = np.sin(2 * np.pi * (diagonal / period + phases)).astype(np.float32)
        want = oracle(x, weight, padding="same")
        assert np.linalg.norm(conv(x) - want) < 1e-5 * np.linalg.norm(want), period


def agreeing_weights(kind, shape, rng):
    """Weights whose input channels have the same signs, so that equal channels add up."""
    taps = np.indices(shape[2:]).sum(axis=0)
    signs = rng.choice([-1, 1], (shape[0],) + (1,) * (len(shape) - 1))
    noise = rng.standard_normal(shape)
    if kind == "a few low-pass":
        noise[:4] = np.abs(noise[:4])
        return noise
    if kind == "grey":
        return rng.standard_normal((shape[0], 1, *shape[2:])) * (1 + 0.3 * noise)
    pattern = {"low-pass": 1, "checked": (-1.0) ** taps, "corners": taps % taps.max() == 0}[kind]
    return np.abs(noise) * pattern * signs


@pytest.mark.parametrize("kind", ["low-pass", "a few low-pass", "grey", "checked", "corners"])
@pytest.mark.parametrize(
    ("shape", "stride", "size"),
    [
        ((64, 3, 7, 7), 2, (96, 96)),
        ((32, 16, 3, 3), 1, (48, 48)),
        ((32, 32, 5, 5), 1, (32, 32)),
        ((64, 64, 7), 1, (1000,)),
        ((32, 32, 3, 3, 3), 1, (14, 14, 14)),
    ],
)
def test_one_wave_in_every_channel(kind, shape, stride, size):
    weight = agreeing_weights(kind, shape, np.random.default_rng(0)).astype(np.float32)
    conv = pk.Conv(weight, stride=stride)
    sums, magnitudes = (w.sum(axis=1, keepdims=True, dtype=float) for w in (weight, abs(weight)))
    for period in [2, 2.5, 3, 3.7, 4, 5, 7, 9]:
        wave = np.sin(2 * np.pi * (np.indices(size).sum(axis=0) / period + 0.13))
        wave = wave.astype(np.float32)[None, None]
        x = np.moveaxis(np.repeat(wave[0, :, ..., None], shape[1], axis=-1), -1, 1)
        want = by_channel(oracle(wave, sums, stride=stride))
        terms = by_channel(oracle(abs(wave), magnitudes, stride=stride))
        for axis, factor in [(None, 1), (1, 2)]:
            error, plain, cancelled = (
                np.linalg.norm(v, axis=axis) for v in (by_channel(conv(x)) - want, want, terms)
            )
            assert np.all(error < factor * np.maximum(1e-5 * plain, 1e-6 * cancelled)), period


@each_isa
def test_few_channels_of_a_signal_take_no_transform(isa):
    """The guard would cost them more than the transform saves, and far more on sparse inputs."""
    weight = np.random.default_rng(0).standard_normal((8, 8, 11))
    x = np.zeros((1, 20000, 8), np.float32).transpose(0, 2, 1)
    if isa != "portable":  # whose short vectors make the direct sum slow
        assert pk.Conv(weight, isa=isa).plan(x).algorithm != "winograd"
    assert not pk.Conv(weight, isa=isa)(x).any()


@pytest.mark.parametrize("kernel", [(62, 62), (5000,), (15, 15, 15)])
def test_the_mean_of_a_flat_image(kernel):
    weight = np.full((1, 1, *kernel), 1 / np.prod(kernel), np.float32)
    for level in np.linspace(1, 2, 20, dtype=np.float32):
        x = np.full((1, 1, *(size + 9 for size in kernel)), level)
        assert np.allclose(pk.Conv(weight)(x), level, rtol=2e-6, atol=0)
        assert np.allclose(pk.avg_pool(x, kernel, stride=1), level, rtol=1e-5, atol=0)


@pytest.mark.parametrize("algorithm", ["planar", "lanewise", "stencil", "row", "broadcast"])
@pytest.mark.parametrize("dilation", [1, 2])
def test_an_output_larger_than_the_caches_is_computed_once(algorithm, dilation):
    """A second time would add an in-place residual twice."""
    rng = np.random.default_rng(0)
    x, y = rng.integers(-9, 9, (2, 1, 70, 90, 110)).astype(np.float32)
    weight = rng.integers(-3, 4, (70, 1, 3, 3)).astype(np.float32)
    options = {"padding": dilation, "dilation": dilation, "groups": 70}
    want = y + oracle(x, weight, **options)
    pk.Conv(weight, algorithm=algorithm, **options)(x, out=y, residual=y)
    assert np.array_equal(y, want)


@pytest.mark.parametrize("seed", range(24))
def test_a_large_residual_may_be_the_output(seed):
    rng = np.random.default_rng(seed)
    rank, channels = rng.integers(1, 4), int(rng.choice([3, 16, 40]))
    groups = int(rng.choice([1, channels, channels]))
    side = (300_000 / channels) ** (1 / rank)
    x = rng.standard_normal((1, channels, *rng.integers(0.7 * side, 1.4 * side, rank)), np.float32)
    x = np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1) if rng.random() < 0.5 else x
    weight = rng.standard_normal((channels, channels // groups, *rng.choice([1, 3, 3, 5], rank)))
    options = {"dilation": int(rng.choice([1, 2, 3])), "stride": int(rng.choice([1, 1, 2]))}
    options["transposed"] = bool(rng.random() < 0.2)
    ran = 0
    for algorithm in ["auto", *pk.algorithms()]:
        conv = pk.Conv(weight, groups=groups, padding=2, algorithm=algorithm, **options)
        try:
            residual = conv(x)
        except ValueError as error:
            if "declines" not in str(error):
                raise
            continue
        want = conv(x, residual=residual)
        assert np.array_equal(conv(x, out=residual, residual=residual), want), algorithm
        ran += 1
    assert ran >= 2
