"""Streamed graphs against PyTorch, in float64, on the whole signal."""

import os
import random
from typing import NamedTuple

import numpy as np
import pytest
import torch
from support import ISAS
from torch.nn import functional

import patchkern as pk

SEEDS = 250 * int(os.environ.get("PATCHKERN_TEST_SCALE", "1"))
PERIOD = 36  # A signal's length is a multiple of this, which two nested strides divide.


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def channels_last(x):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)


def assert_close(got, want):
    assert got.shape == want.shape
    assert np.linalg.norm(got - want) <= 1e-5 * np.linalg.norm(want)


def in_chunks(stream, signals, cuts):
    """Each output, joined, from a stream that gives tuples."""
    chunks = zip(*(np.split(x, cuts, axis=-1) for x in signals), strict=True)
    parts = [*(stream(*chunk) for chunk in chunks), stream.flush()]
    return [np.concatenate(output, axis=-1) for output in zip(*parts, strict=True)]


class Value(NamedTuple):
    node: int
    want: torch.Tensor

    @property
    def channels(self):
        return self.want.shape[1]


class RandomGraph:
    """Each method of BLOCKS keeps its input's length, so that any two branches can meet."""

    BLOCKS = (
        *("conv", "conv", "residual", "gate", "skip", "pool", "chomp", "valid", "resampled"),
        *("padded", "snake", "norm", "widen", "long", "linear"),
    )

    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.rng = np.random.default_rng(seed)
        self.graph = pk.Graph()
        self.isa = self.draw.choice(ISAS)
        self.strides = 0

    def input(self, x):
        return Value(self.graph.input((*x.shape[:-1], None)), torch.tensor(x).double())

    def constant(self, *shape):
        values = self.rng.uniform(0.5, 1.5, shape).astype(np.float32)
        return Value(self.graph.constant(values), torch.tensor(values).double())

    def pair(self, name, a, b):
        theirs = {"add": torch.add, "subtract": torch.sub, "multiply": torch.mul}[name]
        return Value(getattr(self.graph, name)(a.node, b.node), theirs(a.want, b.want))

    def activate(self, x, name):
        return Value(self.graph.activation(x.node, name), getattr(torch, name)(x.want))

    def cut(self, x, axis, part):
        index = (slice(None),) * (axis % x.want.ndim) + (part,)
        return Value(self.graph.slice(x.node, [part], [axis]), x.want[index])

    def pad(self, x, pads, mode="zeros", value=0.0):
        theirs = functional.pad(
            x.want, pads, "constant" if mode == "zeros" else mode, value or None
        )
        return Value(self.graph.pad(x.node, [pads], [-1], mode=mode, value=value), theirs)

    def join(self, parts):
        node = self.graph.concatenate([part.node for part in parts], 1)
        return Value(node, torch.cat([part.want for part in parts], 1))

    def layer(self, x, taps, pads, channels=None, mode="zeros", transposed=False, **options):
        channels = channels or self.draw.choice([1, 3, 8, 16, 24])
        groups = x.channels if channels == x.channels and self.draw.random() < 0.3 else 1
        shape = (x.channels, channels) if transposed else (channels, x.channels)
        weight = self.rng.standard_normal((shape[0], shape[1] // groups, taps))
        weight = (weight / np.sqrt(taps * x.channels / groups)).astype(np.float32)
        bias = self.rng.standard_normal(channels).astype(np.float32)
        activation = self.draw.choice([None, None, "tanh", "relu"])
        conv = pk.Conv(
            *(weight, bias),
            **dict(options, groups=groups, padding=[pads], padding_mode=mode, isa=self.isa),
            transposed=transposed,
            activation=activation,
        )
        weight, bias = torch.tensor(weight).double(), torch.tensor(bias).double()
        if transposed:
            y = functional.conv_transpose1d(x.want, weight, bias, groups=groups, **options)
            y = y[..., pads[0] : y.shape[-1] - pads[1]]
        else:
            padded = functional.pad(x.want, pads, "constant" if mode == "zeros" else mode)
            y = functional.conv1d(padded, weight, bias, groups=groups, **options)
        return Value(self.graph.conv(x.node, conv), getattr(torch, activation or "clone")(y))

    def split(self, total):
        before = self.draw.choice([total, total // 2, self.draw.randint(0, total)])
        return before, total - before

    def border(self, x, pads):
        mode = self.draw.choice(["zeros", "zeros", "reflect", "replicate"])
        return mode if max(pads) < x.want.shape[-1] else "zeros"

    def conv(self, x, channels=None):
        taps, dilation = self.draw.choice([1, 2, 3, 3, 7]), self.draw.choice([1, 1, 2, 9, 40])
        pads = self.split((taps - 1) * dilation)
        return self.layer(x, taps, pads, channels, self.border(x, pads), dilation=dilation)

    def long(self, x):
        taps = self.draw.choice([90, 700])
        pads = self.split(taps - 1)
        channels = self.draw.choice([2, x.channels])
        if self.draw.random() < 0.3:
            return self.layer(self.pad(x, pads), taps, (0, 0), channels)
        return self.layer(x, taps, pads, channels, self.border(x, pads))

    def residual(self, x):
        name = self.draw.choice(["add", "add", "subtract"])
        return self.pair(name, self.conv(self.block(x), x.channels), x)

    def gate(self, x):
        half = self.draw.choice([2, 8])
        z = self.conv(x, 2 * half)
        halves = self.cut(z, 1, slice(half)), self.cut(z, 1, slice(half, None))
        return self.pair("multiply", *map(self.activate, halves, ["tanh", "sigmoid"]))

    def skip(self, x):
        parts = [self.draw.choice([x, self.block(x)]), self.block(x)]
        return self.join(self.draw.sample(parts, 2))

    def pool(self, x, stride=1):
        taps = self.draw.choice([3, 5]) if stride == 1 else stride + 2
        options = {"stride": [stride], "padding": (taps - stride) // 2}
        if self.draw.random() < 0.4:
            node = self.graph.max_pool(x.node, [taps], **options)
            return Value(node, functional.max_pool1d(x.want, taps, **options))
        options["count_include_pad"] = self.draw.random() < 0.5
        node = self.graph.avg_pool(x.node, [taps], **options)
        return Value(node, functional.avg_pool1d(x.want, taps, **options))

    def chomp(self, x):
        reach = self.draw.choice([1, 4, 30])
        return self.cut(self.layer(x, 2, (reach, reach), dilation=reach), -1, slice(None, -reach))

    def valid(self, x):
        x = self.pad(x, self.split(6), value=self.draw.choice([0.0, 1.5]))
        before, after = self.split(6)
        cropped = self.cut(x, 2, slice(before, -after or None))
        return self.pair("add", self.layer(x, 3, (0, 0), x.channels, dilation=3), cropped)

    def padded(self, x):
        pads = self.split(4)
        y = self.pad(x, pads, self.border(x, pads))
        return self.layer(y, 5, (0, 0)) if self.draw.random() < 0.7 else self.pad(y, (-1, -3))

    def down(self, x, stride):
        way = self.draw.choice(["conv", "conv", "pool", "slice"])
        if way == "conv":
            return self.layer(x, 2 * stride, self.split(stride), stride=stride)
        return self.pool(x, stride) if way == "pool" else self.cut(x, -1, slice(1, None, stride))

    def up(self, x, stride):
        if self.draw.random() < 0.3:
            return Value(self.graph.upsample(x.node, [stride]), x.want.repeat_interleave(stride, 2))
        extra = self.draw.choice([0, 1, stride, 5])
        return self.layer(x, stride + extra, self.split(extra), transposed=True, stride=stride)

    def resampled(self, x):
        if self.strides == 2:
            return self.conv(x)
        self.strides += 1
        stride = self.draw.choice([2, 3])
        first, last = self.draw.choice([(self.down, self.up)] * 2 + [(self.up, self.down)])
        y = last(self.block(first(x, stride)), stride)
        self.strides -= 1
        return y

    def snake(self, x):
        alpha = self.activate(self.constant(x.channels, 1), "sigmoid")
        angle = self.pair("multiply", x, alpha)
        sine = Value(self.graph.sin(angle.node), angle.want.sin())
        return self.pair("add", x, self.pair("multiply", sine, sine))

    def norm(self, x):
        x = self.layer(x, 1, (0, 0), 16)
        if self.draw.random() < 0.5:
            return Value(self.graph.softmax(x.node, 1), x.want.softmax(1))
        node = self.graph.layer_norm(x.node, start_dim=1, end_dim=1, eps=0.1)
        return Value(node, functional.layer_norm(x.want.mT, [16], eps=0.1).mT)

    def linear(self, x):
        weight = self.rng.standard_normal((8, x.channels)).astype(np.float32)
        node = self.graph.linear(self.graph.transpose(x.node, [0, 2, 1]), weight)
        want = torch.tensor(weight).double() @ x.want
        return self.activate(Value(self.graph.transpose(node, [0, 2, 1]), want), "tanh")

    def widen(self, x):
        pads = self.split(2)
        node = self.graph.pad(x.node, [pads], [1], value=0.5)
        return Value(node, functional.pad(x.want, (0, 0, *pads), value=0.5))

    def block(self, x):
        crowded = len(self.graph) > 40 or x.channels > 60
        return getattr(self, "conv" if crowded else self.draw.choice(self.BLOCKS))(x)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_graphs_in_random_chunks(seed):
    torch.set_num_threads(1)
    made = RandomGraph(seed)
    draw = made.draw
    batch, length = draw.choice([1, 1, 2]), PERIOD * draw.choice([1, 3, 10, 60])
    signals = [
        normal(batch, draw.choice([1, 2, 16]), length) for _ in range(draw.choice([1, 1, 2]))
    ]
    signals = [channels_last(x) if seed % 2 else x for x in signals]
    inputs = [made.input(x) for x in signals]
    values = [made.join([made.block(x) for x in inputs]) if len(inputs) > 1 else inputs[0]]
    for _ in range(draw.randint(1, 3)):
        values.append(made.block(values[-1]))
    outputs = [values[-1], *draw.sample(values, draw.choice([0, 0, 1]))]
    program = made.graph.compile([value.node for value in outputs], isa=made.isa)
    block = draw.choice([None, 1, 16, 50, 64])
    stream = program.stream(block)
    for cuts in [
        sorted(draw.randint(0, length) for _ in range(draw.randint(0, 40))),
        range(block or 7, length, block or 7),
    ]:
        for got, value in zip(in_chunks(stream, signals, cuts), outputs, strict=True):
            assert_close(got, value.want.numpy())


@pytest.mark.parametrize("seed", range(40))
def test_the_delay_is_the_longest_that_an_output_waits(seed):
    made = RandomGraph(seed)
    x = normal(1, 2, PERIOD * 200)
    stream = made.graph.compile(made.block(made.block(made.input(x))).node).stream()
    start = x.shape[-1] - PERIOD
    given = stream(x[..., :start]).shape[-1]
    waits = []
    for taken in range(start + 1, start + PERIOD + 1):
        given += stream(x[..., taken - 1 : taken]).shape[-1]
        waits.append(taken - given)
    assert max(waits) == stream.delay


def test_causal_layers_have_no_delay_and_branches_wait_for_the_slowest():
    graph = pk.Graph()
    x = graph.input((1, 4, None))
    weight = normal(4, 4, 3)
    causal = graph.conv(x, pk.Conv(weight, dilation=8, padding=[(16, 0)]))
    chomped = graph.slice(graph.conv(causal, pk.Conv(weight, padding=2)), [slice(None, -2)], [2])
    centred = graph.conv(chomped, pk.Conv(weight, dilation=5, padding="same"))
    both = graph.add(graph.max_pool(centred, [3], stride=[1], padding=1), x)
    assert [graph.compile(y).stream().delay for y in (chomped, centred, both)] == [0, 5, 6]
    stream = graph.compile([chomped, both]).stream()
    assert [y.shape[-1] for y in stream(normal(1, 4, 20))] == [20, 14]
    assert [y.shape[-1] for y in stream.flush()] == [0, 6]


@pytest.mark.parametrize("time_first", [False, True])
def test_a_spectrogram_network(time_first):
    graph = pk.Graph()
    x = normal(2, 3, 20, 90)
    node = graph.input((None, 3, 20, None))
    node = graph.transpose(node, [0, 1, 3, 2]) if time_first else node
    node = graph.conv(node, pk.Conv(normal(16, 3, 3, 3), stride=2, padding=1, activation="relu"))
    node = graph.avg_pool(node, [3, 3], stride=[1, 1], padding=1, count_include_pad=False)
    node = graph.upsample(graph.pad(node, [(1, 2), (2, 1)], [2, 3], mode="reflect"), [2, 3])
    node = graph.conv(node, pk.Conv(normal(16, 4, 3, 4), stride=2, padding=1, transposed=True))
    node = graph.flatten(graph.transpose(node, [0, 1, 3, 2]) if time_first else node, 1, 2)
    program = graph.compile([node])
    assert_close(in_chunks(program.stream(), [x], [1, 2, 40, 47])[0], program(x)[0])


def test_a_layer_writes_into_the_next_one_with_no_copy():
    graph = pk.Graph()
    node = graph.input((1, 16, None))
    for dilation in [1, 2, 4]:
        conv = pk.Conv(normal(16, 16, 3), dilation=dilation, padding=[(2 * dilation, 0)])
        node = graph.add(graph.activation(graph.conv(node, conv), "tanh"), node)
    stream = graph.compile(node).stream()
    stream(channels_last(normal(1, 16, 64)))
    assert "copy" not in stream.explain()
    assert stream.explain().count("into a history") == 2


@pytest.mark.parametrize(
    ("add", "reason"),
    [
        (lambda g, x: g.avg_pool(x, None, name="it"), "global pool"),
        (lambda g, x: g.softmax(x, name="it"), "sums over the whole signal"),
        (lambda g, x: g.group_norm(x, 2, name="it"), "sums over the whole signal"),
        (lambda g, x: g.flatten(x, 1, name="it"), "keep time as an axis"),
        (lambda g, x: g.reshape(x, [1, -1, 4], name="it"), "keep time as an axis"),
        (lambda g, x: g.reshape(x, [1, 2, 2, 64], name="it"), "keep time as an axis"),
        (lambda g, x: g.concatenate([x, x], 2, name="it"), "keep time as an axis"),
        (lambda g, x: g.slice(x, [slice(10)], [2], name="it"), "its stop from the end"),
        (lambda g, x: g.slice(x, [slice(None, None, -1)], [2], name="it"), "go forward"),
        (lambda g, x: g.pad(x, [(1, 0)], [2], mode="circular", name="it"), "circular"),
        (lambda g, x: g.max_pool(x, [3], stride=[2], ceil_mode=True, name="it"), "ceil mode"),
        (lambda g, x: g.linear(x, normal(3, 40), name="it"), r"\[1, 4, time\]"),
        (lambda g, x: g.add(x, g.constant(normal(40)), name="it"), "time"),
        (lambda g, x: g.transpose(x, [0, 2, 1], name="it"), "its last axis"),
        (lambda g, x: g.quantize(x, (0.1, 0), name="it"), "only float32"),
        (lambda g, x: g.add(x, g.upsample(x, [2]), name="it"), "different rates"),
        (lambda g, x: g.add(x, g.pad(x, [(1, 0)], [2]), name="it"), "differ in length"),
    ],
)
def test_a_node_that_cannot_stream_is_refused_by_name(add, reason):
    graph = pk.Graph()
    program = graph.compile(add(graph, graph.input((1, 4, None))))
    with pytest.raises((ValueError, NotImplementedError), match=f'"it".*{reason}'):
        program.stream()


def test_bad_calls_leave_a_graph_stream_as_it_was():
    graph = pk.Graph()
    a, b = graph.input((1, None, None)), graph.input((1, 1, None))
    program = graph.compile([graph.multiply(graph.pad(a, [(2, -2)], [2]), b), a])
    stream = program.stream()
    assert stream.delay is None
    x, gain = normal(1, 3, 20), normal(1, 1, 20)
    first = stream(x[..., :5], gain[..., :5])
    rest = x[..., 5:], gain[..., 5:]
    out = np.zeros((2, 1, 3, 16), np.float32)
    with pytest.raises(ValueError, match="input 1 has 14 frames"):
        stream(rest[0], gain[..., 6:])
    with pytest.raises(TypeError, match="takes 2 chunks"):
        stream(rest[0])
    with pytest.raises(ValueError, match="tuple of 2"):
        stream(*rest, out=out[0])
    with pytest.raises(ValueError, match="shares elements"):
        stream(*rest, out=(out[0], out[0]))
    parts = zip(first, stream(*rest, out=tuple(out)), stream.flush(), strict=True)
    for got, want in zip(parts, program(x, gain), strict=True):
        assert np.array_equal(np.concatenate(got, axis=-1), want)


@pytest.mark.parametrize("spike", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("taps", [3, 2000])
def test_damage_stays_in_its_windows(spike, taps):
    graph = pk.Graph()
    node = graph.input((1, 2, None))
    node = graph.conv(node, pk.Conv(normal(32, 2, taps), padding=[(taps - 1, 0)]))
    node = graph.conv(node, pk.Conv(normal(32, 32, 3), padding=[(2, 0)]))
    stream = graph.compile([node]).stream(64)
    x = normal(1, 2, 6000)
    (want,) = in_chunks(stream, [x], range(64, 6000, 64))
    x[0, 1, 1000] = spike
    (got,) = in_chunks(stream, [x], range(64, 6000, 64))
    clear = np.r_[:1000, 1000 + taps + 2 : 6000]
    assert np.abs(got - want)[..., clear].max() < 1e-3 * want.std()


@pytest.mark.parametrize(
    ("inputs", "outputs", "groups"), [(1, 1, 1), (4, 2, 1), (6, 6, 6), (4, 6, 2)]
)
@pytest.mark.parametrize(("pads", "stride"), [((4095, 0), 1), ((2000, 2095), 1), ((5000, 9), 3)])
def test_a_long_kernel_runs_in_partitions(inputs, outputs, groups, pads, stride):
    weight, bias, x = (
        normal(outputs, inputs // groups, 4096),
        normal(outputs),
        normal(2, inputs, 5000),
    )
    conv = pk.Conv(weight, bias, groups=groups, padding=[pads], stride=stride, activation="relu")
    stream = conv.stream(block=64)
    parts = [stream(chunk) for chunk in np.split(x, range(64, 5000, 64), axis=-1)]
    assert "partitioned" in stream.explain()
    assert parts[0].shape[-1] == max(0, (63 + pads[0] - 4095) // stride + 1)
    padded, weight, bias = (
        torch.tensor(a).double() for a in (np.pad(x, [(0, 0)] * 2 + [pads]), weight, bias)
    )
    want = functional.conv1d(padded, weight, bias, stride=stride, groups=groups).relu()
    assert_close(np.concatenate([*parts, stream.flush()], axis=-1), want.numpy())


@pytest.mark.skipif("avx2" not in ISAS, reason="the prices are those of AVX2")
def test_a_short_block_is_not_priced_for_work_that_its_tapes_leave_out():
    graph = pk.Graph()
    node = graph.input((1, 1, None))
    for inputs, taps in [(1, 1), *[(16, 3), (16, 1)] * 10]:
        conv = pk.Conv(normal(16, inputs, taps), padding=[(taps - 1, 0)], isa="avx2")
        node = graph.conv(node, conv)
    assert "row" not in graph.compile(node, isa="avx2").stream(32).explain()


@pytest.mark.parametrize("algorithm", [None, "row", "broadcast"])
@pytest.mark.parametrize("batch", [1, 3])
def test_a_convnext_block_works_on_the_last_axis(batch, algorithm):
    x, taps, scale, weight = normal(batch, 4, 200), normal(24, 4, 3), normal(24), normal(5, 24)
    graph = pk.Graph()
    node = graph.conv(graph.input((batch, 4, None)), pk.Conv(taps, padding=1))
    node = graph.layer_norm(graph.transpose(node, [0, 2, 1]), graph.constant(scale))
    node = graph.transpose(graph.linear(node, weight), [0, 2, 1])
    stream = graph.compile([node]).stream(32, algorithm=algorithm)
    (got,) = in_chunks(stream, [x], [1, 33, 65, 70])
    x, taps, scale, weight = (torch.tensor(a).double() for a in (x, taps, scale, weight))
    normed = functional.layer_norm(functional.conv1d(x, taps, padding=1).mT, [24], scale)
    assert_close(got, (weight @ normed.mT).numpy())


@pytest.mark.parametrize("order", [np.ascontiguousarray, channels_last])
def test_a_norm_that_suits_one_order_of_the_histories_takes_chunks_in_either(order):
    x = normal(1, 16, 5, 40)
    graph = pk.Graph()
    node = graph.transpose(graph.input((1, 16, 5, None)), [3, 1, 0, 2])
    node = graph.transpose(graph.layer_norm(node, start_dim=2, eps=0.1), [2, 1, 3, 0])
    (got,) = in_chunks(graph.compile([node]).stream(8), [order(x)], [8, 9])
    assert_close(got, functional.layer_norm(torch.tensor(x).mT, [5], eps=0.1).mT.numpy())


@pytest.mark.parametrize("algorithm", [None, "row", "broadcast"])
@pytest.mark.parametrize("taps", [1, 3])
def test_a_conv_sums_all_the_copies_of_a_repeated_channel(algorithm, taps):
    graph, weight, x = pk.Graph(), normal(2, 8, taps), normal(1, 1, 100)
    copies = graph.expand(graph.input((1, 1, None)), [-1, 8, -1])
    program = graph.compile([graph.conv(copies, pk.Conv(weight))])
    (got,) = in_chunks(program.stream(64, algorithm=algorithm), [x], [64])
    assert_close(
        got, functional.conv1d(torch.tensor(x).expand(1, 8, -1), torch.tensor(weight)).numpy()
    )


def test_resizing_another_axis_keeps_a_nan_in_its_frame():
    graph, x = pk.Graph(), normal(1, 1, 4, 100)
    x[0, 0, 2, 5] = np.nan
    resized = graph.interpolate(graph.input((1, 1, 4, None)), scale_factor=(2, 1), mode="bilinear")
    program = graph.compile([resized])
    for got in *program(x), *in_chunks(program.stream(16), [x], range(10, 100, 5)):
        assert np.flatnonzero(np.isnan(got).any(axis=(0, 1, 2))).tolist() == [5]


@pytest.mark.parametrize("length", [0, 1, 4, 5, 9])
def test_a_delay_line_takes_a_signal_shorter_than_itself(length):
    graph, x = pk.Graph(), normal(1, 2, length)
    early = graph.slice(graph.input((1, 2, None)), [slice(None, -4)], [2])
    stream = graph.compile([graph.pad(early, [(4, 0)], value=7)]).stream()
    want = np.pad(x[..., :-4], [(0, 0), (0, 0), (4 if length else 0, 0)], constant_values=7)
    for cuts in [], [1, 2]:
        assert np.array_equal(in_chunks(stream, [x], cuts)[0], want)


def test_a_stream_takes_no_chunk_and_no_keyword():
    graph, x = pk.Graph(), normal(1, 4, 8)
    stream = graph.compile(graph.add(*(graph.input((1, 4, None)) for _ in "ab"))).stream()
    assert stream.flush().shape == (1, 4, 0)
    assert np.array_equal(stream(x, x, **{}), 2 * x)
