"""Conv's Python interface: arrays, arguments, errors, the plan cache and threads."""

import copy
import ctypes
import multiprocessing
import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import ISAS

import patchkern as pk


def integers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


WEIGHT = integers(6, 4, 3, 3)
X = integers(2, 4, 7, 8)
Y = np.einsum(
    "ncyxij,ocij->noyx", np.lib.stride_tricks.sliding_window_view(X, (3, 3), (2, 3)), WEIGHT
)


@pytest.fixture
def conv():
    return pk.Conv(WEIGHT, algorithm="direct")


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def misaligned(array):
    return np.frombuffer(bytearray(b"." + array.tobytes()), array.dtype, offset=1).reshape(
        array.shape
    )


@pytest.mark.parametrize(
    "wrap", [np.asarray, memoryview, torch.from_numpy, OnlyDLPack, np.ctypeslib.as_ctypes]
)
def test_borrows_any_tensor(conv, wrap):
    out = np.zeros(Y.shape, np.float32)
    wrapped = wrap(out)
    assert conv(wrap(X), out=wrapped) is wrapped
    assert np.array_equal(out, Y)


def test_reads_broadcast_and_misaligned_inputs(conv):
    assert np.array_equal(conv(np.broadcast_to(X[:1], X.shape)), Y[[0, 0]])
    assert np.array_equal(conv(misaligned(X)), Y)


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, torch.from_numpy])
def test_does_not_copy_a_strided_input(wrap):
    x = np.ones((1, 1, 2000, 2000), np.float32)[:, :, ::2, ::2]
    conv = pk.Conv([[[[1]]]], stride=100)
    tracemalloc.start()
    conv(wrap(x))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes // 10


def test_output_follows_the_input_layout_and_is_aligned(conv):
    first = conv(X)
    last = conv(torch.from_numpy(X).contiguous(memory_format=torch.channels_last))
    assert first.flags.c_contiguous
    assert last.transpose(0, 2, 3, 1).flags.c_contiguous
    assert np.array_equal(first, last)
    outputs = [conv(X[:, :, :rows]) for rows in range(3, 8)]
    assert all(y.ctypes.data % 64 == 0 and y.flags.writeable for y in outputs)


def test_channel_slices_of_one_buffer():
    both = integers(2, 10, 7, 8)
    conv = pk.Conv(WEIGHT, padding="same", algorithm="direct")
    wanted = conv(both[:, :4])
    conv(both[:, :4], out=both[:, 4:])
    assert np.array_equal(both[:, 4:], wanted)


def test_residual_may_be_the_output(conv):
    y = np.ones_like(Y)
    assert np.array_equal(conv(X, y, y), Y + 1)


def test_empty_batch(conv):
    assert conv(X[:0]).shape == (0, *Y.shape[1:])


@pytest.mark.parametrize(
    "cast",
    [
        np.ndarray.tolist,
        OnlyDLPack,
        lambda a: a.astype(np.int8),
        lambda a: a.astype(np.float16),
        lambda a: a.astype(">f8"),
        lambda a: np.repeat(a, 2, -1)[..., ::2],
        lambda a: torch.nn.Parameter(torch.tensor(a, dtype=torch.bfloat16)),
    ],
)
def test_casts_weights_and_bias(cast):
    bias = integers(6)
    y = pk.Conv(cast(WEIGHT), cast(bias), algorithm="direct")(X)
    assert np.array_equal(y, Y + bias[:, None, None])


def test_keeps_its_own_weights():
    weight = WEIGHT.copy()
    conv = pk.Conv(weight, algorithm="direct")
    weight[...] = np.nan
    assert np.array_equal(conv(X), Y)


@pytest.mark.parametrize(
    ("padding", "wanted"),
    [
        (0, [21, 32]),
        ("valid", [21, 32]),
        (1, [10, 21, 32, 3]),
        (np.int64(1), [10, 21, 32, 3]),
        ([1], [10, 21, 32, 3]),
        ([(1, 2)], [10, 21, 32, 3, 0]),
        (np.array([[1, 2]]), [10, 21, 32, 3, 0]),
        ("same", [21, 32, 3]),
        ("same_upper", [21, 32, 3]),
        ("same_lower", [10, 21, 32]),
    ],
)
def test_padding_forms(padding, wanted):
    y = pk.Conv([[[1, 10]]], padding=padding)(np.float32([[[1, 2, 3]]]))
    assert y.ravel().tolist() == wanted


def test_absurd_stride_gives_one_output():
    assert np.array_equal(pk.Conv(WEIGHT, stride=2**32, algorithm="direct")(X), Y[:, :, :1, :1])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"stride": 0}, "stride is 0"),
        ({"stride": (1, -2)}, "stride is -2"),
        ({"stride": 1.5}, "stride has 1.5"),
        ({"stride": 2**70}, "stride is 1180591620717411303424"),
        ({"stride": (1, 1, 1)}, r"stride is \(1, 1, 1\)"),
        ({"stride": (1, None)}, "stride has None"),
        ({"dilation": 0}, "dilation is 0"),
        ({"padding": -1}, "padding is -1"),
        ({"padding": [(1, 2, 3), 0]}, r"padding is \(1, 2, 3\)"),
        ({"padding": [None, 0]}, "padding has None"),
        ({"padding": "full"}, "padding is 'full'.*same_lower"),
        ({"padding_mode": "wrap"}, "padding_mode is 'wrap'.*circular"),
        ({"groups": 0}, "groups is 0"),
        ({"groups": 4}, "groups"),
        ({"output_padding": 1}, "output_padding"),
        ({"output_size": 9}, "output_size"),
        ({"transposed": True, "output_size": 0}, "output_size is 0"),
        ({"bias": [1, 2]}, r"bias has shape \(2,\); it must be \(6,\)"),
        ({"bias": 1}, r"bias has shape \(\)"),
        ({"bias": np.ones(6), "transposed": True}, r"it must be \(4,\)"),
        ({"activation": "swish"}, "activation is 'swish'.*silu"),
        ({"activation": "clamp"}, "activation is 'clamp'"),
        ({"activation": ("relu", 1)}, r"activation is \('relu', 1\)"),
        ({"activation": ("clamp", 2, 1)}, "min is 2"),
        ({"algorithm": "magic"}, "magic"),
        ({"isa": "mmx"}, "mmx.*portable"),
        ({"isa": 2}, "isa is 2"),
        ({"threads": 0}, "threads is 0"),
        ({"tile": 0}, "tile is 0"),
    ],
)
def test_refuses_bad_arguments(keywords, message):
    with pytest.raises(ValueError, match=message):
        pk.Conv(WEIGHT, **keywords)


def test_refuses_bad_weights():
    with pytest.raises(ValueError, match="weight has 2 axes"):
        pk.Conv(np.ones((3, 3)))
    with pytest.raises(ValueError, match="weight has 7 axes"):
        pk.Conv(np.ones([1] * 7))
    with pytest.raises(TypeError, match="weight has dtype complex64"):
        pk.Conv(WEIGHT.astype(np.complex64))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X.astype(np.float64), "x has dtype float64; cast it to float32"),
        (X.astype(">f4"), "x has dtype >f4; cast it to float32"),
        (torch.tensor(X).half(), "x has dtype float16; cast it to float32"),
        (torch.tensor(X).bfloat16(), "x has dtype torch.bfloat16; cast it to float32"),
        (X.tolist(), "x is a <class 'list'>"),
    ],
)
def test_refuses_inputs_of_other_types(conv, x, message):
    with pytest.raises(TypeError, match=message):
        conv(x)


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ({"x": X[:, :3]}, "channels"),
        ({"x": X[0]}, "rank"),
        ({"x": X[:, :, :2]}, "fit"),
        ({"x": torch.tensor(X, requires_grad=True)}, "x cannot be borrowed.*detach"),
        ({"residual": Y[:1]}, "residual"),
        ({"residual": np.array(1, np.float32)}, "residual has no axes"),
        ({"out": np.array(1, np.float32)}, "out has no axes"),
        ({"out": Y[:, :5].copy()}, "output"),
        ({"out": np.broadcast_to(Y, Y.shape)}, "out is read-only"),
        ({"out": misaligned(Y)}, "out is not aligned"),
        ({"out": np.lib.stride_tricks.as_strided(Y.copy(), strides=(0, 0, 4, 4))}, "overlap"),
    ],
)
def test_refuses_bad_operands(conv, operands, message):
    out = np.full_like(Y, 7)
    with pytest.raises(ValueError, match=message):
        conv(**{"x": X, "out": out} | operands)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("count", "names"), [(0, []), (0, ["out"]), (4, []), (1, ["x"]), (2, ["out"]), (1, ["output"])]
)
def test_refuses_malformed_calls(conv, count, names):
    with pytest.raises(TypeError, match="argument"):
        conv(*[X] * count, **dict.fromkeys(names, X))


def test_refuses_to_run_in_place():
    x = X.copy()
    with pytest.raises(ValueError, match="shares elements"):
        pk.Conv(integers(4, 4, 1, 1))(x, out=x)
    assert np.array_equal(x, X)


def test_is_initialised_exactly_once(conv):
    with pytest.raises(TypeError, match="not an initialised Conv"):
        pk.Conv.__new__(pk.Conv)(X)
    with pytest.raises(TypeError, match="only once"):
        conv.__init__(WEIGHT)
    assert np.array_equal(conv(X), Y)


def test_releases_its_operands(conv):
    x, out, residual, wrong = X.copy(), Y.copy(), Y.copy(), Y[:1].copy()
    before = [sys.getrefcount(array) for array in (x, out, residual, wrong)]
    conv(x, out, residual)
    conv.plan(memoryview(x), out, residual)
    with pytest.raises(ValueError, match="residual"):
        conv(x, out, wrong)
    assert [sys.getrefcount(array) for array in (x, out, residual, wrong)] == before


@pytest.mark.parametrize("isa", ISAS)
def test_plan_tells_the_choice(isa):
    plan = pk.Conv(WEIGHT, isa=isa).plan(X)
    assert (plan.isa, plan.output_shape, len(plan.tile)) == (isa, Y.shape, 2)
    assert all(name in str(plan) for name in pk.algorithms())


def test_tile_forces_winograd_and_adds_to_the_memory():
    x, weight = integers(1, 16, 12, 12), integers(16, 16, 3, 3)
    conv = pk.Conv(weight, tile=(2, 4))
    packed = conv.memory_bytes
    plan = conv.plan(x)
    assert (plan.algorithm, plan.tile) == ("winograd", (2, 4))
    assert weight.nbytes <= packed < conv.memory_bytes
    np.testing.assert_allclose(conv(x), pk.Conv(weight, algorithm="direct")(x), atol=1e-2)


def test_measured_plan_is_right():
    np.testing.assert_allclose(pk.Conv(WEIGHT, measure=True)(X), Y, atol=1e-3)


def test_flush_denormals_holds_for_the_call_only():
    tiny = np.full((1, 1, 4), 1e-40, np.float32)
    assert not pk.Conv([[[1]]], flush_denormals=True)(tiny).any()
    assert np.array_equal(pk.Conv([[[1]]])(tiny), tiny)


def test_plan_cache_is_bounded():
    conv = pk.Conv(integers(2, 2, 3))
    x = integers(1, 2, 3000)
    tracemalloc.start()
    for length in range(3, 3000):
        conv(x[:, :, :length])
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000


def test_threads_share_a_conv_while_plans_are_evicted():
    conv = pk.Conv(integers(8, 8, 3), algorithm="direct", threads=1)
    x = integers(1, 8, 2000)
    wanted = conv(x)

    def agrees(length):
        return np.array_equal(conv(x[:, :, :length]), wanted[:, :, : length - 2])

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(agrees, np.random.default_rng(0).integers(1900, 2000, 2000)))


def test_a_run_releases_the_gil():
    conv = pk.Conv(integers(32, 32, 3, 3), threads=1)
    x = integers(1, 32, 128, 128)
    out = conv(x)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that the other thread runs only when this one lets go
    try:
        other.start()
        go.set()
        assert any(conv(x, out) is out and ran for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_thread_count_and_forking_keep_the_bits():
    x, weight = np.sin(integers(1, 32, 64, 64)), np.sin(integers(32, 32, 3, 3))
    wanted = pk.Conv(weight, threads=1)(x)
    conv = pk.Conv(weight, threads=3)
    assert np.array_equal(conv(x), wanted)

    context = multiprocessing.get_context("fork")
    same = context.Value(ctypes.c_bool)
    child = context.Process(target=lambda: setattr(same, "value", (conv(x) == wanted).all()))
    child.start()
    child.join(60)
    child.kill()
    assert same.value


def test_a_new_size_reuses_a_tile_that_it_would_not_have_chosen():
    def image(size):
        return integers(1, size, size, 64).transpose(0, 3, 1, 2)

    weight = np.random.default_rng(0).standard_normal((64, 64, 3, 3))
    first = pk.Conv(weight, padding=1)
    tile = first.plan(image(64)).tile
    packed = pk.Conv(weight).memory_bytes
    conv = pk.Conv(weight, padding=1, transform_limit=first.memory_bytes - packed)
    assert conv.plan(image(64)).tile == tile != (1, 1)
    assert [conv.plan(image(size)).tile for size in range(33, 42)] == [tile] * 9


@pytest.mark.parametrize(("groups", "kernel", "stride"), [(1, 1, 1), (40, 3, 1), (40, 5, 2)])
def test_tensors_that_outgrow_the_caches(groups, kernel, stride):
    x = integers(2, 401, 403, 40).transpose(0, 3, 1, 2)
    weight = integers(40, 40 // groups, kernel, kernel)
    geometry = {"groups": groups, "stride": stride, "padding": kernel // 2}
    want = torch.nn.functional.conv2d(torch.from_numpy(x), torch.from_numpy(weight), **geometry)
    np.testing.assert_array_equal(pk.Conv(weight, algorithm="direct", **geometry)(x), want.numpy())


def test_cold_weights_reach_the_planner():
    weight = np.random.default_rng(0).standard_normal((128, 128, 3, 3))
    x = integers(1, 14, 14, 128).transpose(0, 3, 1, 2)
    warm, cold = (pk.Conv(weight, padding=1, cold_weights=flag) for flag in (False, True))
    assert str(cold.plan(x)) != str(warm.plan(x))
    assert np.linalg.norm(cold(x) - warm(x)) <= 1e-5 * np.linalg.norm(warm(x))


def test_a_conv_is_its_own_copy(conv):
    assert copy.copy(conv) is copy.deepcopy([conv])[0] is conv


def test_pickling_needs_the_weights(conv):
    with pytest.raises(TypeError, match="picklable=True"):
        pickle.dumps(conv)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_holds_what_the_conv_was_made_from(protocol):
    weight, bias, stride = WEIGHT.copy(), np.ones(6, np.float32), [2, 1]
    conv = pk.Conv(weight, bias, stride=stride, algorithm="direct", picklable=True)
    weight[:] = bias[:] = stride[0] = 3
    for _ in range(2):
        conv = pickle.loads(pickle.dumps(conv, protocol))
        np.testing.assert_array_equal(conv(X), Y[:, :, ::2] + 1)


def test_a_spawned_process_takes_a_conv():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        y = pool.apply_async(pk.Conv(WEIGHT, algorithm="direct", picklable=True), [X]).get(60)
    np.testing.assert_array_equal(y, Y)
