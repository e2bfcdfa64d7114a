"""Matrices of filters against SciPy in float64."""

import numpy as np
import pytest
from fir_support import ALGORITHMS, each_isa, error, in_chunks, noise, wide
from scipy import signal

import patchkern as pk

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


def mixed(taps, x, up=1, down=1):
    """An entry of zeros is left out, as its NaN is."""
    rows = [zip(wide(row), wide(x), strict=True) for row in taps]
    return np.array([sum(signal.upfirdn(h, s, up, down) for h, s in r if h.any()) for r in rows])


def in_blocks(fir, x, block=64):
    pieces = [fir(x[:, at : at + block]) for at in range(0, x.shape[1], block)]
    return np.concatenate([*pieces, fir.flush()], axis=1)


@each_isa
@pytest.mark.parametrize("seed", range(24))
def test_random_matrices(isa, seed):
    rng = np.random.default_rng(seed)
    outputs, inputs, count = rng.integers(1, 5), rng.choice([1, 2, 5, 70]), rng.integers(1, 400)
    up, down = [(1, 1), (1, 1), (1, 10), (3, 2)][seed // 3 % 4]
    taps = noise(rng, (outputs, inputs, count), rng.random() < 0.3)
    x = noise(rng, (inputs, 1500), rng.random() < 0.3)
    x = np.asfortranarray(x) if rng.random() < 0.5 else x
    options = {"dtype": x.dtype, "block": 64, "algorithm": ALGORITHMS[seed % 3], "isa": isa}
    fir = pk.Fir(taps, up=up, down=down, **options)
    want = mixed(taps, x, up, down)
    assert error(in_chunks(fir, x, rng, 700), want) < 1e-6
    assert error(in_blocks(fir, x), want) < 1e-6


@each_algorithm
def test_inputs_of_very_different_scales(algorithm):
    rng = np.random.default_rng(0)
    scales = np.float32([1e-12, 1, 1e12])[:, None]
    taps, x = noise(rng, (3, 3, 700)) / scales, noise(rng, (3, 3000)) * scales
    taps[0, 1:] = 0  # this output hears only the faintest input, and at its own size
    taps[0] *= 1e-12
    got = in_blocks(pk.Fir(taps, block=64, algorithm=algorithm), x)
    assert max(map(error, got, mixed(taps, x))) < 1e-6


@each_isa
@each_algorithm
@pytest.mark.parametrize("flaw", [np.nan, np.inf, 1e9, -1e30])
@pytest.mark.parametrize("count", [256, 1100])
def test_a_flaw_spoils_only_the_windows_that_hold_it(isa, algorithm, flaw, count):
    rng = np.random.default_rng(1)
    taps, x = noise(rng, (3, 4, count)), noise(rng, (4, 4000))
    taps[1, 2] = 0
    want = mixed(taps, x)
    x[2, 1500] = flaw
    got = in_blocks(pk.Fir(taps, block=64, algorithm=algorithm, isa=isa), x)
    held = np.zeros(got.shape, bool)
    held[[0, 2], 1500 : 1500 + count] = True
    assert np.abs(got - want)[~held].max() < 1e-4 * want.std()
    if np.isfinite(flaw):
        assert error(got[held], mixed(taps, x)[held]) < 1e-5
    else:
        assert not np.isfinite(got[held]).any()


@each_algorithm
def test_many_flat_inputs_under_boxes(algorithm):
    taps, x = np.full((1, 2000, 200), 0.1, np.float32), np.full((2000, 448), 0.7, np.float32)
    got = in_blocks(pk.Fir(taps, block=64, algorithm=algorithm), x)
    assert error(got, 2000 * mixed(taps[:, :1], x[:1])) < 1e-5


@each_algorithm
def test_whole_numbers_signs_and_silence_are_kept(algorithm):
    rng = np.random.default_rng(2)
    taps = rng.integers(0, 4, (2, 5, 300)).astype(np.float32)
    x = (rng.integers(0, 9, (5, 3000)) * (rng.random((5, 3000)) < 0.02)).astype(np.float32)
    x[:, 1000:2000] = 0
    assert np.array_equal(in_blocks(pk.Fir(taps, block=64, algorithm=algorithm), x), mixed(taps, x))
    got = in_blocks(pk.Fir(taps / 7, block=64, algorithm=algorithm), x)
    assert got.min() == 0
    assert not got[:, 1299:2000].any()


@each_algorithm
def test_a_new_matrix_fades_in_and_a_bad_one_is_refused(algorithm):
    rng = np.random.default_rng(3)
    old, new, x = noise(rng, (2, 3, 900)), noise(rng, (2, 3, 500)), noise(rng, (3, 2048))
    fir = pk.Fir(old, block=64, algorithm=algorithm)
    fir(x[:, :1024])
    fir.set_taps(new, crossfade=99)
    for bad in (new[0], new[:1], new.transpose(1, 0, 2)):
        with pytest.raises(ValueError, match=r"must be \(2, 3, count\), outputs by inputs"):
            fir.set_taps(bad)
    with pytest.raises(ValueError, match=r"chunk has shape .* must be \(3, time\)"):
        fir(x[:2])
    with pytest.raises(ValueError, match="overlaps"):
        fir(x, out=x[:2])
    gain = np.minimum(np.arange(1, 1025) / 100, 1)
    want = gain * mixed(new, x)[:, 1024:2048] + (1 - gain) * mixed(old, x)[:, 1024:2048]
    assert error(in_blocks(fir.copy(), x[:, 1024:])[:, :1024], want) < 1e-6
