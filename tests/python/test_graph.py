"""Graphs against NumPy and PyTorch."""

import random

import numpy as np
import pytest
from support import ISAS

import patchkern as pk


def grow(rng, graph, node, array):
    """One random shape operation, on a node and on its array."""
    rank = array.ndim
    axis = rng.randrange(-rank, rank) if rank else 0
    order = rng.sample(range(rank), rank)
    ends = [None, None, None, 1, -1, -9, 9]
    slices = [slice(*rng.choices(ends, k=2), rng.choice([1, 2, -1, -2])) for _ in range(rank // 2)]
    ones = tuple(a for a in range(rank) if array.shape[a] == 1 and rng.random() < 0.6)
    wider = [2, *(rng.choice([1, 3]) if n == 1 else n for n in array.shape)]
    first = axis % max(rank, 1)
    merged = (*array.shape[:first], int(np.prod(array.shape[first:])))
    choices = [
        lambda: (graph.reshape(node, array.shape[::-1]), array.reshape(array.shape[::-1])),
        lambda: (graph.transpose(node), array.T),
        lambda: (graph.permute(node, order), array.transpose(order)),
        lambda: (graph.squeeze(node, ones), array.squeeze(ones)),
        lambda: (graph.squeeze(node), array.squeeze()),
        lambda: (graph.slice(node, slices), array[(*slices, ...)]),
    ]
    if rank:
        choices.append(lambda: (graph.flatten(node, axis), array.reshape(merged)))
    if rank < 7 and array.size < 2000:
        flipped = graph.slice(node, [slice(None, None, -1)] * rank), np.flip(array)
        choices += [
            lambda: (graph.unsqueeze(node, [-1, 0]), np.expand_dims(array, (-1, 0))),
            lambda: (graph.broadcast(node, wider), np.broadcast_to(array, wider)),
            lambda: (graph.expand(node, [2] + [-1] * rank), np.stack([array] * 2)),
            lambda: (graph.stack([node, flipped[0]], axis), np.stack([array, flipped[1]], axis)),
        ]
        if rank:
            joined = np.concatenate([flipped[1], array, array], axis)
            choices.append(lambda: (graph.concatenate([flipped[0], node, node], axis), joined))
    return rng.choice(choices)()


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64", "float16"])
def test_random_shape_operations_agree_with_numpy(dtype):
    rng = random.Random(dtype)
    for seed in range(400):
        graph = pk.Graph()
        dims = rng.choices([1, 2, 3, 5], k=rng.randrange(5))
        node = graph.input(dims, dtype, fill=pk.Fill.random(seed))
        (x,) = graph.from_fills()
        steps = [(node, x)]
        for _ in range(rng.randint(1, 8)):
            steps.append(grow(rng, graph, *steps[-1]))
            assert graph.shape(steps[-1][0]) == steps[-1][1].shape, graph
        nodes, wanted = zip(steps[-1], rng.choice(steps), strict=True)
        for got, want in zip(graph.compile(nodes)(x), wanted, strict=True):
            np.testing.assert_array_equal(got, want, str(graph), strict=True)


@pytest.mark.parametrize("isa", ISAS)
def test_arithmetic_broadcasts(isa):
    rng = random.Random(1)
    for seed in range(300):
        dims = rng.choices([1, 2, 3, 19, 70], k=rng.randrange(4)) + [2] * rng.choice([0, 0, 5])
        arrays = []
        for _ in range(2):
            own = [rng.choice([n, n, n, 1]) for n in dims][rng.choice([0, 0, 1]) :]
            order = rng.sample(range(len(own)), len(own))
            stored = pk.Fill.random(seed + len(arrays)).make([own[a] for a in order])
            arrays.append(stored.transpose(np.argsort(order)) if own else stored)
        a, b = arrays
        graph = pk.Graph()
        x, y = graph.input(a.shape), graph.constant(b) if seed % 2 else graph.input(b.shape)
        outputs = graph.activation(graph.add(x, y), ("leaky_relu", 0.5)), graph.multiply(y, x)
        program = graph.compile([*outputs, graph.divide(x, y)], isa=isa)
        total, product, quotient = program(*arrays[: 2 - seed % 2])
        np.testing.assert_array_equal(total, np.where(a + b < 0, (a + b) / 2, a + b))
        np.testing.assert_array_equal(product, a * b)
        np.testing.assert_array_equal(quotient, a / b)


@pytest.mark.parametrize("slope", [0, 0.5])
def test_leaky_relu_is_one_function_alone_and_fused(slope):
    values = np.float32([[[-np.inf, -2, 0, 3, np.inf, np.nan]]])
    graph = pk.Graph()
    x = graph.input(values.shape)
    sources = x, graph.multiply(x, graph.constant([1])), graph.conv(x, pk.Conv([[[1.0]]]))
    outputs = [graph.activation(source, ("leaky_relu", slope)) for source in sources]
    want = [-np.inf if slope else 0, -2 * slope, 0, 3, np.inf, np.nan]
    for result in graph.compile(outputs)(values):
        np.testing.assert_array_equal(result.ravel(), want)


@pytest.mark.parametrize("strip_rows", [0, 3])
@pytest.mark.parametrize(
    "name", ["relu", "relu6", "leaky_relu", "sigmoid", "tanh", "silu", "hardswish", "gelu"]
)
def test_a_network_agrees_with_torch_at_any_size(name, strip_rows):
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    shapes = [16, 3, 3, 3], [48, 16, 1, 1], [48, 1, 3, 3], [16, 48, 1, 1], [16, 8, 2, 2]
    w = [pk.Fill.random(i, -0.4, 0.4).make(dims) for i, dims in enumerate(shapes)]
    graph = pk.Graph()
    skip = graph.conv(graph.input([None, 3, None, None]), pk.Conv(w[0], padding=1))
    low = graph.max_pool(graph.activation(skip, name), (2, 2))
    y = graph.activation(graph.conv(low, pk.Conv(w[1])), name)
    y = graph.conv(y, pk.Conv(w[2], padding=1, groups=48, activation=name))
    y = graph.activation(graph.add(graph.conv(y, pk.Conv(w[3])), low), name)
    y = graph.concatenate([skip, graph.conv(y, pk.Conv(w[4], stride=2, transposed=True))], 1)
    program = graph.compile([y, graph.avg_pool(y, None)], strip_rows=strip_rows)

    act = getattr(functional, name)
    t = [torch.from_numpy(weight).double() for weight in w]
    for dims in [1, 3, 20, 14], [2, 3, 6, 38], [1, 3, 20, 14]:
        x = pk.Fill.random(9).make(dims)
        skip = functional.conv2d(torch.from_numpy(x).double(), t[0], padding=1)
        low = functional.max_pool2d(act(skip), 2)
        y = act(functional.conv2d(act(functional.conv2d(low, t[1])), t[2], padding=1, groups=48))
        y = act(functional.conv2d(y, t[3]) + low)
        y = torch.cat([skip, functional.conv_transpose2d(y, t[4], stride=2)], 1)
        for got, want in zip(program(x), [y, y.mean((2, 3), keepdim=True)], strict=True):
            assert np.linalg.norm(got - want.numpy()) <= 1e-5 * np.linalg.norm(want.numpy())
        assert program.plan(x).copied_bytes == 0


def test_out_and_layouts():
    graph = pk.Graph()
    program = graph.compile(graph.activation(graph.input([1, 4, 2, 3]), "relu"))
    x = pk.Fill.random(1).make([1, 2, 3, 4]).transpose(0, 3, 1, 2)
    assert program(x).strides[1] == 4
    wide = np.full((1, 8, 2, 3), 9, np.float32)
    out = wide[:, 2:6]
    assert program(x, out=out) is out
    np.testing.assert_array_equal(out, np.maximum(x, 0))
    assert (wide == 9).sum() == x.size
    with pytest.raises(TypeError, match="cast it to float32"):
        program(x.astype(np.float64))
    with pytest.raises(ValueError, match="2 inputs"):
        program(x, x)
    with pytest.raises(ValueError, match="shares elements"):
        program(x, out=x)


def test_questions_and_errors():
    graph = pk.Graph()
    x = graph.input([2, 3], name="image")
    graph.input([1])
    y = graph.transpose(x)
    assert (len(graph), graph.node(y)) == (3, ("Transpose", (x,), None))
    assert graph.topological_sort(y) == [x, y]
    assert "Transpose(None, Node(0)) -> float32[3, 2]" in str(graph)
    assert "n0 -> n2" in graph.dot()
    with pytest.raises(ValueError, match=r'"image".*external'):
        graph.from_fills()
    with pytest.raises(ValueError, match=r"node 3 \(Permute\): axis 0 is repeated"):
        graph.permute(x, [0, 0])
    for unknown in 3, -1, 2**70:
        with pytest.raises(ValueError, match="unknown"):
            graph.add(x, unknown)
        with pytest.raises(ValueError, match="unknown"):
            graph.compile(unknown)


def test_pooling_ignores_no_argument():
    graph = pk.Graph()
    x = graph.input([1, 2, 7, 7])
    assert graph.shape(graph.max_pool(x, 2, ceil_mode=True)) == (1, 2, 4, 4)
    with pytest.raises(ValueError, match="more axes"):
        graph.max_pool(x, (2, 2, 2))
    with pytest.raises(ValueError, match="no padding"):
        graph.avg_pool(x, None, padding=1)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("declared", [[1, 3, 6, 7], [None] * 4])
def test_interpolation_agrees_with_torch_at_any_size(declared, align_corners, isa):
    torch = pytest.importorskip("torch")
    targets = [{"size": size} for size in (1, 9, (4, 150))]
    targets += [{"scale_factor": scale} for scale in (1, 2, 0.5, 1.1, (1.7, 0.6), (1.05, 3))]
    targets += [{"scale_factor": float(np.float32(5 / 6))}]  # of 6 rows: 4, but 5 in float32
    for target in targets:
        keywords = {"mode": "bilinear", "align_corners": align_corners}
        graph = pk.Graph()
        first = graph.interpolate(graph.input(declared), **target, **keywords)
        program = graph.compile([first, graph.interpolate(first, None, 3, **keywords)], isa=isa)
        last = pk.Fill.random(1).make([2, 13, 2, 37]).transpose(0, 3, 1, 2)
        for x in pk.Fill.random(2).make([1, 3, 6, 7]), last:
            want = torch.from_numpy(x).double()
            for got, step in zip(program(x), [target, {"scale_factor": 3}], strict=True):
                want = torch.nn.functional.interpolate(want, **step, **keywords)
                np.testing.assert_allclose(got, want.numpy(), 0, 1e-6, err_msg=str(target))


@pytest.mark.parametrize(
    ("dims", "keywords", "message"),
    [
        ([1, 1, 2, 2], {}, "either size or scale_factor"),
        ([1, 1, 2, 2], {"size": 2, "scale_factor": 2}, "not both"),
        ([1, 1, 2, 2], {"size": 2.5}, "size is 2.5"),
        ([1, 1, 2, 2], {"size": (1, 2, 3)}, "one positive int or two"),
        ([1, 1, 2, 2], {"scale_factor": float("nan")}, "scale_factor is nan"),
        ([1, 1, 2, 2], {"scale_factor": 9e18}, "passes"),
        ([1, 1, 2, 2], {"size": 2, "mode": "nearest"}, "mode is 'nearest'"),
        ([1, 1, 2], {"size": 2}, "rank 4"),
    ],
)
def test_bad_interpolations_are_named(dims, keywords, message):
    graph = pk.Graph()
    with pytest.raises(ValueError, match=message):
        graph.interpolate(graph.input(dims), **{"mode": "bilinear"} | keywords)


def test_later_nodes_do_not_change_a_program():
    graph = pk.Graph()
    program = graph.compile(graph.activation(graph.input([2]), "relu"))
    graph.input([3])
    assert program(np.float32([-1, 1])).tolist() == [0, 1]


def test_constants_keep_their_values():
    torch = pytest.importorskip("torch")
    graph = pk.Graph()
    precise = graph.constant(torch.tensor([0.1], dtype=torch.float64), "float64")
    results = graph.compile([precise, graph.constant([200], "uint8")])()
    assert [result.item() for result in results] == [0.1, 200]
    with pytest.raises(ValueError, match="must fit int8"):
        graph.constant([200], "int8")


def test_a_pool_refuses_a_scale_of_zero():
    graph = pk.Graph()
    with pytest.raises(ValueError, match="output_scale is 0"):
        graph.avg_pool(graph.input([1, 1, 4], "uint8"), 2, encodings=((1, 0), (0, 0)))
