"""The nodes between convolutions, and their fusions, against PyTorch in float64."""

import random

import numpy as np
import pytest
from support import ISAS

import patchkern as pk

torch = pytest.importorskip("torch")
F = torch.nn.functional


def channels_last(x):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)


def assert_near(got, want, bound=2e-5):
    want = np.asarray(want)
    assert got.shape == want.shape
    assert np.linalg.norm(got - want) <= bound * np.linalg.norm(want)


class Net:
    """Grows a graph of images, and PyTorch's value of its latest node."""

    def __init__(self, seed, dims):
        self.pick, self.rng, self.g = random.Random(seed), np.random.default_rng(seed), pk.Graph()
        self.data = self.floats(*dims)
        self.x, self.t = self.g.input(dims), torch.tensor(self.data).double()

    def floats(self, *dims):
        return self.rng.standard_normal(dims, np.float32)

    def constant(self, *dims):
        values = self.floats(*dims)
        return self.g.constant(values), torch.tensor(values).double()

    def conv(self, outs=None, kernel=None, padding=None, algorithm="auto"):
        ins, outs = self.t.shape[1], outs or self.pick.choice([4, 12, 16, 36])
        kernel = kernel or self.pick.choice([1, 2, 3, 5])
        if padding is None:
            padding = self.pick.randrange(kernel) if min(self.t.shape[2:]) >= kernel else kernel
        w, b = self.floats(outs, ins, kernel, kernel) / (kernel * ins**0.5), self.floats(outs)
        self.x = self.g.conv(self.x, pk.Conv(w, b, padding=padding, algorithm=algorithm))
        self.t = F.conv2d(self.t, torch.tensor(w).double(), torch.tensor(b).double(), 1, padding)

    def pad(self, mode=None, pads=None):
        mode = mode or self.pick.choice(["zeros", "zeros", "reflect", "replicate", "circular"])
        most = min(2, min(self.t.shape[2:]) - 1)
        least = -1 if mode == "zeros" and most == 2 else 0
        pads = pads or [self.pick.randint(least, most) for _ in range(4)]
        value = self.pick.choice([0.0, 0.0, 1.5]) if mode == "zeros" else None
        self.x = self.g.pad(self.x, [pads[2:], pads[:2]], mode=mode, value=value or 0.0)
        self.t = F.pad(self.t, pads, mode.replace("zeros", "constant"), value)

    def upsample(self, factors=None):
        factors = factors or [self.pick.randint(1, 3 if n < 12 else 1) for n in self.t.shape[2:]]
        self.x = self.g.upsample(self.x, factors)
        self.t = self.t.repeat_interleave(factors[0], 2).repeat_interleave(factors[1], 3)

    def spread(self, mode=None):
        n, c, h, w = self.t.shape
        if c % 4 == 0:
            mode = mode or self.pick.choice(["CRD", "DCR"])
            self.x = self.g.depth_to_space(self.x, 2, mode=mode)
            if mode == "DCR":
                self.t = self.t.reshape(n, 4, -1, h, w).transpose(1, 2).reshape(n, c, h, w)
            self.t = F.pixel_shuffle(self.t, 2)

    def gather(self):
        if self.t.shape[2] % 2 == self.t.shape[3] % 2 == 0:
            self.x, self.t = self.g.space_to_depth(self.x, 2), F.pixel_unshuffle(self.t, 2)

    def group_norm(self):
        c = self.t.shape[1]
        groups = self.pick.choice([g for g in range(1, c + 1) if c % g == 0])
        (w, tw), (b, tb) = self.constant(c), self.constant(c)
        self.x = self.g.group_norm(self.x, groups, w, b, eps=0.1)
        self.t = torch.group_norm(self.t, groups, tw, tb, 0.1)

    def spelled_group_norm(self):
        dims = list(self.t.shape)
        groups = 2 - dims[1] % 2
        x = self.g.group_norm(self.g.reshape(self.x, [dims[0], groups, -1]), None, eps=0.1)
        self.x, self.t = self.g.reshape(x, dims), torch.group_norm(self.t, groups, eps=0.1)

    def layer_norm(self):
        first = self.pick.randrange(4)
        last = self.pick.choice([first, 3])
        axes = list(range(first, last + 1))
        (w, tw), (b, tb) = self.constant(*self.t.shape[last:]), self.constant(self.t.shape[3])
        self.x = self.g.layer_norm(self.x, w, b, start_dim=first, end_dim=last, eps=0.1)
        centred = self.t - self.t.mean(axes, keepdim=True)
        self.t = centred / (centred.square().mean(axes, keepdim=True) + 0.1).sqrt() * tw + tb

    def softmax(self):
        axis = self.pick.randrange(-4, 4)
        self.x, self.t = self.g.softmax(self.x, axis), self.t.softmax(axis)

    def mlp(self):
        g, c = self.g, self.t.shape[1]
        w, v, b = self.floats(40, c) / c**0.5, self.floats(c, 40) / 6, self.floats(40)
        gain, tgain = self.constant(c)
        x = g.linear(g.layer_norm(g.permute(self.x, [0, 2, 3, 1]), eps=0.1), w, b)
        x = g.multiply(gain, g.linear(g.activation(x, "gelu"), v))
        w, v, b = (torch.tensor(array).double() for array in (w, v, b))
        t = F.linear(F.layer_norm(self.t.permute(0, 2, 3, 1), [c], eps=0.1), w, b)
        t = tgain * F.linear(F.gelu(t), v)
        self.x = g.add(self.x, g.permute(x, [0, 3, 1, 2]))
        self.t = self.t + t.permute(0, 3, 1, 2)

    def snake(self):
        g, (a, ta) = self.g, self.constant(self.t.shape[1], 1, 1)
        self.x = g.add(self.x, g.multiply(g.power(g.sin(g.multiply(a, self.x)), 2), a))
        self.t = self.t + (ta * self.t).sin() ** 2 * ta

    def terms(self):
        """A formula with shared terms, which may be too long for one pass."""
        g, known = self.g, [(self.x, self.t)]
        for _ in range(self.pick.randint(1, 14)):
            dims = [self.pick.choice([1, n]) for n in self.t.shape[self.pick.randint(0, 4) :]]
            other = self.pick.choice([self.constant(*dims), self.pick.choice(known)])
            (a, ta), (b, tb) = self.pick.sample([known[-1], other], 2)
            root = g.power(g.add(g.power(b, 2), g.constant(1.0)), 0.5), (tb**2 + 1).sqrt()
            choices = [
                (g.subtract(a, b), ta - tb),
                (g.activation(g.add(a, b), "relu"), (ta + tb).relu()),
                (g.activation(g.multiply(a, b), "tanh"), (ta * tb).tanh()),
                (g.divide(a, root[0]), ta / root[1]),
            ]
            known.append(self.pick.choice(choices))
        self.x, self.t = g.add(known[-1][0], self.x), known[-1][1] + self.t

    def run(self, **options):
        program = self.g.compile(self.x, threads=1, **options)
        assert_near(program(self.data), self.t)
        return program.plan(self.data)


STEPS = "conv conv conv pad pad upsample spread gather group_norm spelled_group_norm layer_norm"
STEPS += " softmax mlp snake terms"


@pytest.mark.parametrize("seed", range(150))
def test_random_graphs(seed):
    pick = random.Random(seed)
    net = Net(
        seed, [pick.randint(1, 2), pick.choice([1, 4, 20, 40]), *pick.sample(range(2, 15), 2)]
    )
    for step in pick.choices(STEPS.split(), k=pick.randint(1, 6)):
        getattr(net, step)()
    for data in (net.data, channels_last(net.data), np.repeat(net.data, 2, 3)[..., ::2]):
        options = {"isa": pick.choice(ISAS), "strip_rows": pick.choice([0, 1, 3])}
        got = net.g.compile(net.x, threads=1, **options)(data)
        assert_near(got, net.t)


def test_threads_do_not_change_the_bits():
    net = Net(0, [2, 48, 90, 70])
    for step in ("group_norm", "snake", "mlp", "softmax", "spelled_group_norm", "layer_norm"):
        getattr(net, step)()
    for data in (net.data, channels_last(net.data)):
        one, three = (net.g.compile(net.x, threads=n, strip_rows=-1)(data) for n in (1, 3))
        assert_near(one, net.t)
        np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_a_pad_becomes_a_border(mode):
    net = Net(0, [1, 8, 9, 10])
    net.pad(mode, [1, 2, 0, 1])
    net.conv(8, 3, 0)
    assert net.run().plans == 1


@pytest.mark.parametrize("mode", [None, "reflect"])
def test_an_upsampling_becomes_phases(mode):
    net = Net(0, [1, 64, 40, 40])
    net.upsample([2, 2])
    if mode:
        net.pad(mode, [1, 1, 1, 1])
    net.conv(64, 3, 0 if mode else 1, "direct")
    assert "Upsample" not in net.run().explanation


@pytest.mark.parametrize("mode", ["CRD", "DCR"])
def test_a_conv_writes_the_shuffled_image(mode):
    net = Net(0, [1, 8, 90, 100])
    net.conv(128, 1, 0)
    net.x, net.t = net.g.activation(net.x, "relu"), net.t.relu()
    net.spread(mode)
    net.conv(32, 1, 0)
    assert net.run().copied_bytes == 0


def test_a_chain_is_one_pass_and_a_product_takes_its_activation():
    net = Net(0, [1, 16, 9, 9])
    net.snake()
    assert net.run().plans == 1
    net = Net(0, [1, 16, 9, 9])
    net.mlp()
    assert "Linear 4 + Activation 5" in net.run().explanation


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("layout", [np.asarray, channels_last])
@pytest.mark.parametrize("offset", [0, 1e3, -1e6])
def test_norms_are_accurate_far_from_zero(isa, layout, offset):
    data = np.float32(np.random.default_rng(0).standard_normal((2, 36, 150, 131)) + offset)
    data[0, 0, 0, 0] += 1e3
    g, t = pk.Graph(), torch.tensor(data).double()
    x = g.input(data.shape)
    norms = {
        g.group_norm(x, 4): F.group_norm(t, 4),
        g.group_norm(x, None): F.instance_norm(t),
        g.layer_norm(x): F.layer_norm(t, t.shape[3:]),
        g.layer_norm(x, start_dim=1): F.layer_norm(t, t.shape[1:]),
        g.softmax(x, 1): t.softmax(1),
    }
    for got, want in zip(g.compile(norms, isa=isa)(layout(data)), norms.values(), strict=True):
        assert_near(got, want, 1e-6)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("length", [5, 70])
def test_what_is_not_finite_stays_in_its_line(isa, length):
    data = np.random.default_rng(0).standard_normal((20, length), np.float32)
    data[0, 1], data[1, 2], data[2, 0], data[3] = np.nan, np.inf, -np.inf, -np.inf
    g, t = pk.Graph(), torch.tensor(data).double()
    x = g.input(data.shape)
    softmax, norm = g.compile([g.softmax(x), g.layer_norm(x)], isa=isa)(data)
    np.testing.assert_allclose(softmax, t.softmax(1), rtol=2e-6)
    np.testing.assert_allclose(norm, F.layer_norm(t, [length]), atol=1e-6)


@pytest.mark.parametrize("isa", ISAS)
def test_the_sine_of_any_float(isa):
    sizes = np.concatenate([np.geomspace(1e-38, 1e38, 20000), np.arange(11000) * np.pi, [0]])
    data = np.float32(np.concatenate([sizes, -sizes]))
    g = pk.Graph()
    program = g.compile(g.sin(g.input([None])), isa=isa)
    np.testing.assert_allclose(program(data), np.sin(np.float64(data)), rtol=4e-7, atol=1e-12)
    assert np.isnan(program(np.float32([np.inf, np.nan]))).all()


def test_empty_tensors():
    g = pk.Graph()
    x = g.input([2, 4, 0, 6])
    nodes = [g.softmax(x), g.group_norm(x, 2), g.linear(x, np.ones((3, 6), np.float32))]
    nodes += [g.upsample(x, [2, 2]), g.pad(x, [(1, 0), (0, 0)], value=2)]
    results = g.compile(nodes)(np.zeros((2, 4, 0, 6), np.float32))
    assert [result.shape for result in results] == [g.shape(node) for node in nodes]
    np.testing.assert_array_equal(results[-1], np.full((2, 4, 1, 6), 2))


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda g, x: g.group_norm(x, 4), "divide into 4 groups"),
        (lambda g, x: g.group_norm(x, 2, g.constant([1.0] * 5)), "each channel or each group"),
        (lambda g, x: g.layer_norm(x, g.constant([1.0] * 5)), "does not broadcast"),
        (lambda g, x: g.layer_norm(x, eps=-1), "epsilon is -1"),
        (lambda g, x: g.softmax(x, 4), "axis"),
        (lambda g, x: g.pad(x, [(4, 0)], mode="reflect"), "too few for pads of 4 and 0"),
        (lambda g, x: g.pad(x, [(-3, -2)]), "too few"),
        (lambda g, x: g.depth_to_space(x, 2), "multiple of 4"),
        (lambda g, x: g.space_to_depth(x, 2), "multiple of 2"),
        (lambda g, x: g.upsample(x, [2]), "must have rank 3"),
        (lambda g, x: g.linear(x, np.ones((2, 3), np.float32)), "a last axis of 3"),
    ],
)
def test_bad_nodes_are_refused(add, message):
    g = pk.Graph()
    with pytest.raises(ValueError, match=message):
        add(g, g.input([1, 6, 3, 4]))


def test_a_profile_lists_each_step():
    g = pk.Graph()
    program = g.compile(g.softmax(g.sin(g.input([9, 9]), name="wave")), strip_rows=-1)
    data, out = np.ones((9, 9), np.float32), np.empty((9, 9), np.float32)
    steps = program.profile(data, out=out)
    assert [step.explanation.split(":")[0] for step in steps] == ['Sin 1 "wave"', "Softmax 2"]
    assert all(step.seconds >= 0 for step in steps)
    np.testing.assert_array_equal(out, program(data))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("exponent", [0.5, -0.5, 0.3, 1, 1.5, 4, -7, 0, 77.7, 1e9, np.inf, np.nan])
def test_a_power_is_within_one_unit_in_the_last_place(isa, exponent):
    every = np.random.default_rng(0).integers(0, 2**32, 50000, np.uint32).view(np.float32)
    ends = [0, -0.0, 1, -1, np.inf, -np.inf, 1e-45, 3.4e38]
    x = np.concatenate([every, np.linspace(0.25, 4, 50000, dtype="f"), np.float32(ends)])
    graph = pk.Graph()
    program = graph.compile(graph.power(graph.input([None]), exponent), isa=isa)
    with np.errstate(all="ignore"):
        want = np.power(x.astype(float), np.full(len(x), float(np.float32(exponent))))
        np.testing.assert_array_max_ulp(program(x), want.astype(np.float32), 1)
    if exponent == 0.5:
        assert np.array_equal(program(np.arange(999, dtype=np.float32) ** 2), np.arange(999))
