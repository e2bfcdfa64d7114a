"""Winograd within a bound on memory: weights that are transformed in the cache, and few forms."""

import random

import numpy as np
import pytest
from support import ISAS

import patchkern as pk

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("seed", range(60))
def test_weights_that_are_transformed_in_the_cache(seed):
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    rank, groups = pick.randint(1, 3), pick.choice([1, 1, 2])
    ins, outs = pick.choice([20, 33, 70, 150]), pick.choice([16, 24, 70, 100])
    kernel = [pick.choice([[7, 11, 12], [3, 3, 4, 5], [3]][rank - 1]) for _ in range(rank)]
    stride, dilation = pick.choice([(1, 1), (1, 1), (2, 1), (1, 2)])
    window = {"stride": stride, "dilation": dilation, "padding": 2, "groups": groups}
    size = [pick.randint(*[(30, 300), (9, 30), (5, 9)][rank - 1]) for _ in range(rank)]
    w = rng.standard_normal((groups * outs, ins, *kernel), np.float32)
    x = np.moveaxis(rng.standard_normal((2, *size, groups * ins), np.float32), -1, 1)
    x = x + pick.choice([0, 3]) * np.cos(np.arange(size[-1], dtype=np.float32) * pick.random() * 3)
    options = {"algorithm": "winograd", "isa": pick.choice(ISAS), "transform_limit": w.nbytes // 2}
    one, three = (pk.Conv(w, **window, **options, threads=n) for n in (1, 3))
    assert "transformed in the cache" in str(one.plan(x))
    operands = torch.tensor(x).double(), torch.tensor(w).double()
    want = getattr(torch.nn.functional, f"conv{rank}d")(*operands, **window).numpy()
    assert np.linalg.norm(one(x) - want) <= 1e-5 * np.linalg.norm(want)
    np.testing.assert_array_equal(one(x), three(x))


@pytest.mark.parametrize("isa", ISAS)
def test_threads_share_all_the_tiles_of_a_dilated_layer(isa):
    """Shares of unequal size must number the tiles in the same order."""
    rng = np.random.default_rng(0)
    w = rng.standard_normal((24, 70, 7), np.float32)
    options = {"dilation": 2, "padding": 2, "algorithm": "winograd", "isa": isa}
    one, three = (pk.Conv(w, **options, threads=n) for n in (1, 3))
    for length in range(150, 300):
        x = np.moveaxis(rng.standard_normal((2, length, 70), np.float32), -1, 1)
        want = one(x)
        np.testing.assert_array_equal(three(x, out=np.full_like(want, np.nan)), want)


def test_a_new_size_adds_no_copy_of_large_weights():
    w = np.random.default_rng(0).standard_normal((256, 256, 3, 3), np.float32)
    held = {}
    for limit in ({}, {"transform_limit": 1 << 30}):
        conv = pk.Conv(w, padding=1, **limit)
        conv.plan(np.zeros((1, 256, 28, 28), np.float32))
        before = conv.memory_bytes
        for size in [(6, 6), (10, 15), (14, 14), (24, 9), (60, 60)]:
            conv.plan(np.zeros((1, 256, *size), np.float32))
        held[bool(limit)] = conv.memory_bytes - before
    assert held[False] < w.nbytes // 10 < w.nbytes < held[True]
