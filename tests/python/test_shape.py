"""Shapes, tensors and fills against NumPy."""

import gc
import pickle
import random
import weakref

import numpy as np
import pytest

import patchkern as pk


def derive(rng, shape, array):
    """One random operation, on a Shape and on the array of its offsets."""
    rank = array.ndim
    choice = rng.randrange(8)
    if choice == 0 and array.size:
        dims = [rng.choice([1, 2, 3]) for _ in range(rng.randrange(3))]
        dims.insert(rng.randint(0, len(dims)), -1)
        if array.size % -np.prod(dims) == 0:
            reshaped = array.reshape(dims)
            if np.shares_memory(reshaped, array):
                return shape.view(dims), reshaped
            with pytest.raises(ValueError, match="contiguous"):
                shape.view(dims)
    if choice == 1:
        ranges = [sorted(rng.choices([0, n, n, n // 2], k=2)) for n in array.shape[:2]]
        ranges = [
            (a - n if 0 < a < n else a, b) for (a, b), n in zip(ranges, shape.dims, strict=False)
        ]
        return shape.range(ranges), array[(*(slice(*r) for r in ranges), ...)]
    if choice == 2:
        steps = rng.choices([1, -1, 2, -2, 3, -7], k=rng.randint(0, rank))
        return shape.step(steps), array[(*(slice(None, None, s) for s in steps), ...)]
    if choice == 3:
        axes = [a - rank for a in range(rank) if array.shape[a] == 1 and rng.random() < 0.7]
        return shape.squeeze(axes), array.squeeze(tuple(axes))
    if choice == 4 and rank < 7:
        axis = rng.randint(-rank - 1, rank)
        return shape.unsqueeze(axis), np.expand_dims(array, axis)
    if choice == 5 and rank < 6:
        other = [2] + [rng.choice([1, 2]) if n == 1 else rng.choice([1, n]) for n in array.shape]
        joint = np.broadcast_shapes(other, array.shape)
        return shape.broadcast(pk.Shape(other)), np.broadcast_to(array, joint)
    if choice > 5 and rank:
        a, b = rng.randrange(-rank, rank), rng.randrange(-rank, rank)
        return shape.transpose(a, b), array.swapaxes(a, b)
    return shape, array


@pytest.mark.parametrize("seed", range(10))
def test_random_chains_agree_with_numpy(seed):
    rng = random.Random(seed)
    for _ in range(150):
        shape = pk.Shape(rng.choices([1, 2, 3, 4, 6], k=rng.randrange(5)))
        memory = np.arange(shape.size)
        array, tensor = memory.reshape(shape.dims), pk.Tensor(memory)
        for _ in range(6):
            shape, array = derive(rng, shape, array)
            assert shape.dims == array.shape
            assert list(shape) == array.ravel().tolist()
            assert shape.contiguous == array.flags.c_contiguous
            assert pk.Shape.parse(str(shape)) == shape
        np.testing.assert_array_equal(tensor.view(shape), array)
        np.testing.assert_array_equal(tensor.view(shape).as_tensor(), array)


def test_a_shape_is_a_value():
    shape = pk.Shape([2, 1, 3], strides=[-3, 9, 1])
    assert (shape.offset, shape.size, shape.rank, shape[-1]) == (3, 6, 3, 3)
    assert (shape.at_or(3, 7), shape.at_or(-3, 7)) == (7, 2)
    assert shape.extend_front(5).squeeze_first(2) == shape != pk.Shape([2, 1, 3])
    assert shape.squeeze_all().dims == (2, 3)
    assert len({shape, pickle.loads(pickle.dumps(shape))}) == 1
    assert pk.Shape([3, 4]).broadcast([5, 4, 2], ignore_from=-2).strides == (0, 4, 1)
    with pytest.raises(IndexError):
        shape[3]


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: pk.Shape([-1]), "dims"),
        (lambda: pk.Shape([2**40, 2**40]), "2\\^56"),
        (lambda: pk.Shape([2**70]), "64 bits"),
        (lambda: pk.Shape([1] * 9), "limit is 8"),
        (lambda: pk.Shape([2, 3], [1]), "1 strides"),
        (lambda: pk.Shape([2, 3]).view([4, -1]), "6 elements"),
        (lambda: pk.Shape([1, 3]).squeeze([0, -2]), "repeated"),
        (lambda: pk.Shape([1, 3]).squeeze([1]), "size 3"),
        (lambda: pk.Shape([2]).broadcast([3]), "do not broadcast"),
        (lambda: pk.Shape.parse("Shape[2 3]"), "position 8"),
        (lambda: pk.Shape.parse("Shape[2]\0x"), "null"),
        (lambda: pk.Tensor(np.zeros(4)).view(pk.Shape([5])), "spans"),
        (lambda: pk.Fill.values([1, 2, 3]).make([2]), "3 values for 2 elements"),
        (lambda: pk.Fill.pattern(0).make([2]), "modulus is 0"),
        (lambda: pk.Fill.constant(300).make([2], "uint8"), "uint8 cannot hold"),
        (lambda: pk.Fill().make([2]), "external"),
    ],
)
def test_errors(call, text):
    with pytest.raises(ValueError, match=text):
        call()


def test_views_share_memory_and_keep_it():
    array = np.arange(24, dtype=np.float32).reshape(2, 3, 4)[:, ::-1].copy()[::-1]
    want, alive = array[:, 1:, 1:3].copy(), weakref.ref(array.base)
    exported = np.from_dlpack(pk.Tensor(array).slice(1, 1, 3).slice(-1, 1, -1))
    assert np.shares_memory(exported, array)
    del array
    gc.collect()
    np.testing.assert_array_equal(exported, want)
    del exported
    gc.collect()
    assert alive() is None


def test_read_only_stays_so_and_torch_shares():
    assert not pk.Tensor(memoryview(b"abc")).slice(0, 1, 2).numpy().flags.writeable
    torch = pytest.importorskip("torch")
    source = torch.zeros(2, 3)
    torch.from_dlpack(pk.Tensor(source).slice(1, 2, 3)).fill_(1)
    assert source.tolist() == [[0, 0, 1]] * 2


def test_copyto_changes_the_layout():
    source = pk.Fill.random(1).make([2, 19, 7, 9])
    target = np.empty((2, 7, 9, 19), np.float32).transpose(0, 3, 1, 2)
    pk.copyto(target, source)
    np.testing.assert_array_equal(target, source)


def test_fills():
    assert pk.Fill.zero().make([2]).tolist() == [0, 0]
    assert pk.Fill.pattern(3, -1).make([2, 2], "int8").tolist() == [[-1, 0], [1, -1]]
    assert pk.Fill.constant(0.5).make([]).tolist() == 0.5
    assert pk.Fill.values([2**62 + 1]).make([1], "int64").tolist() == [2**62 + 1]
    assert set(pk.Fill.random(3, 2, 4).make([200], "int32")) == {2, 3, 4}
    uniform = pk.Fill.random(3).make([20000], "float64")
    assert abs(uniform.mean()) < 0.02
    assert abs(np.corrcoef(uniform, pk.Fill.random(4).make([20000]))[0, 1]) < 0.03
    values = np.append(uniform * np.logspace(-9, 5, 20000), [0, -0.0, np.inf, 2049, 2051, 65520])
    with np.errstate(over="ignore"):
        want = values.astype(np.float16)
    assert pk.Fill.values(values).make(values.shape, "float16").tobytes() == want.tobytes()
