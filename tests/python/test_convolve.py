"""convolve and correlate against SciPy in float64."""

import numpy as np
import pytest
from scipy import signal
from support import ISAS

import patchkern as pk

MODES = ["full", "same", "valid"]
SIZES = [
    ((1,), (1,)),
    ((9,), (4,)),
    ((4,), (9,)),
    ((5,), (12,)),
    ((700,), (700,)),
    ((9000,), (33,)),
    ((40,), (5001,)),
    ((1, 30), (1, 4)),
    ((30, 1), (4, 1)),
    ((20, 37), (3, 4)),
    ((3, 4), (20, 37)),
    ((5, 30), (12, 3)),
    ((60, 50), (31, 24)),
]


def noise(rng, shape, is_complex):
    real = rng.standard_normal(shape, np.float32)
    return real + 1j * rng.standard_normal(shape, np.float32) if is_complex else real


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize(("size", "taps_size"), SIZES)
def test_every_mode_matches_scipy(isa, name, size, taps_size):
    rng = np.random.default_rng(0)
    for complex_x, complex_taps, mode in np.ndindex(2, 2, 3):
        x, taps = noise(rng, size, complex_x), noise(rng, taps_size, complex_taps)
        x = [x, x[::-1], np.asfortranarray(x)][rng.integers(3)]
        try:
            want = getattr(signal, name)(x.astype(complex), taps.astype(complex), MODES[mode])
        except ValueError:
            with pytest.raises(ValueError, match="valid mode"):
                getattr(pk, name)(x, taps, MODES[mode], isa=isa)
            continue
        for method in ["auto", "direct", "fft"]:
            got = getattr(pk, name)(x, taps, MODES[mode], method, isa=isa)
            assert (got.shape, got.dtype) == (want.shape, np.result_type(x, taps))
            assert np.linalg.norm(got - want) < 1e-5 * np.linalg.norm(want)


@pytest.mark.parametrize("method", ["auto", "direct", "fft"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("flawed", [[0], [1], [0, 1]])
@pytest.mark.parametrize("sizes", [((1000,), (200,)), ((90, 70), (21, 30))])
def test_a_flaw_in_either_operand_stays_in_its_window(method, mode, flawed, sizes):
    rng = np.random.default_rng(0)
    operands = [noise(rng, size, len(flawed) == 2) for size in sizes]
    want = signal.fftconvolve(*operands, mode)
    for side in flawed:
        operands[side].flat[[3, 100]] = np.inf, np.nan
    finite_terms = signal.fftconvolve(*(np.isfinite(x) * 1.0 for x in operands), mode)
    spoiled = signal.fftconvolve(*map(np.ones, sizes), mode) - finite_terms > 0.5
    got = pk.convolve(*operands, mode, method)
    np.testing.assert_array_equal(~np.isfinite(got), spoiled)
    np.testing.assert_allclose(got[~spoiled], want[~spoiled], atol=1e-3)


def test_an_infinite_tap_outside_the_signal_adds_nothing():
    assert pk.convolve(np.float32([1, 2, 3]), [np.inf, 1]).tolist() == [np.inf] * 3 + [3]


def test_taps_are_cast_and_small_integers_are_exact():
    assert pk.convolve(np.float32([1, 2, 3]), [1, 10]).tolist() == [1, 12, 23, 30]
    assert pk.correlate(np.float32([1, 2, 3]), [1j, 10], "valid").tolist() == [20 - 1j, 30 - 2j]


@pytest.mark.parametrize(
    ("size", "taps_size", "options", "message"),
    [
        ((4,), (0,), {}, "no samples in the taps"),
        ((0,), (4,), {}, "no samples in the input"),
        ((4, 4), (2,), {}, "rank 2, but the taps have rank 1"),
        ((2, 2, 2), (2, 2, 2), {}, "1 or 2"),
        ((4,), (2,), {"mode": "wrap"}, "mode"),
        ((4,), (2,), {"method": "fast"}, "method"),
    ],
)
def test_bad_arguments_are_refused(size, taps_size, options, message):
    with pytest.raises(ValueError, match=message):
        pk.convolve(np.ones(size, np.float32), np.ones(taps_size), **options)


def test_float64_input_is_refused():
    with pytest.raises(TypeError, match="cast it to float32"):
        pk.convolve(np.ones(4), [1])
