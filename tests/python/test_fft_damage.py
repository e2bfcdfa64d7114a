"""Filtering through an FFT keeps a plain sum's habits: local damage, silence, sign, whole numbers.

The oracle is SciPy in float64, on data from which the outliers have been taken out.
"""

import numpy as np
import pytest
from scipy import signal

import patchkern as pk

FILL = 9.97e36
FILTERS = [
    # taps, algorithm, block, up, down
    (31, "auto", None, 1, 1),
    (31, "fft", None, 1, 1),
    (200, "auto", 512, 1, 1),
    (3000, "fft", None, 1, 1),
    (700, "partitioned", 16, 1, 1),
    (4096, "partitioned", 64, 1, 1),
    (4097, "partitioned", 1000, 1, 1),
    (20000, "auto", 64, 1, 1),
    (1001, "fft", None, 3, 2),
    (2500, "partitioned", 32, 3, 1),
]


def stream(x, taps, algorithm, block, up, down):
    fir = pk.Fir(taps, algorithm=algorithm, block=block, up=up, down=down, dtype=x.dtype)
    size = block or 5000
    return np.concatenate([*(fir(x[i : i + size]) for i in range(0, len(x), size)), fir.flush()])


def upfirdn(x, taps, up, down):
    stuffed = np.zeros((len(x) - 1) * up + 1, np.result_type(x, np.float64))
    stuffed[::up] = x
    return signal.fftconvolve(stuffed, taps.astype(np.float64))[::down]


def reached(mask, count, up, down):
    """The outputs whose windows hold a marked sample."""
    return upfirdn(mask, np.ones(count), up, down) > 0.5


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


def draw_taps(rng, kind, shape):
    taps = np.ones(shape) if kind == "box" else rng.standard_normal(shape)
    return (taps / taps.size).astype(np.float32)


def draw_marks(rng, size, span):
    """Lone samples and runs, far enough apart to leave some windows clear."""
    mask = np.zeros(size, bool)
    for start in range(rng.integers(span, 2 * span), size - span, 3 * span + 700):
        mask[start : start + rng.choice([1, 1, 7, span // 2, span + 300])] = True
    return mask


@pytest.mark.parametrize("kind", ["noise", "box"])
@pytest.mark.parametrize(("count", "algorithm", "block", "up", "down"), FILTERS)
def test_an_outlier_of_any_size_stays_in_its_windows(kind, count, algorithm, block, up, down):
    rng = np.random.default_rng(count)
    taps = draw_taps(rng, kind, count)
    for value in [30, -100, 300, 1000, -9999, 1e6, 1e20, FILL]:
        x = rng.standard_normal(8 * count + 5000).astype(np.float32)
        if value == 1e6:
            x = (x + 1j * x[::-1]).astype(np.complex64)
        mask = draw_marks(rng, len(x), count // up)
        x[mask] = 0
        want = upfirdn(x, taps, up, down)
        x[mask] = value
        got = stream(x, taps, algorithm, block, up, down)
        inside = reached(mask, count, up, down)
        assert np.abs(got - want)[~inside].max() < 1e-3 * rms(want[~inside]), value
        want = upfirdn(x, taps, up, down)
        assert rms(got - want) < 1e-5 * rms(want), value


@pytest.mark.parametrize(("count", "algorithm", "block", "up", "down"), FILTERS)
def test_outliers_of_many_sizes_leave_one_after_another(count, algorithm, block, up, down):
    rng = np.random.default_rng(1)
    taps = draw_taps(rng, "noise", count)
    x = rng.standard_normal(3 * count + 500).astype(np.float32)
    times = count // up + 3 + 5 * np.arange(6)
    x[times] = [1e36, -1e30, 1e24, 1e18, -1e12, 1e6]
    got = stream(x, taps, algorithm, block, up, down)
    for time in times:
        size = abs(float(x[time]))
        x[time] = 0
        want = upfirdn(x, taps, up, down)
        after = np.arange(len(want)) * down >= time * up + count
        assert np.abs(got - want)[after].max() < 1e-3 * size / 1e6 * np.linalg.norm(taps)


@pytest.mark.parametrize(("count", "algorithm", "block", "up", "down"), FILTERS)
def test_silence_is_zero_and_an_envelope_is_never_negative(count, algorithm, block, up, down):
    rng = np.random.default_rng(2)
    size = 8 * count + 5000
    x = (draw_marks(rng, size, count // up) * rng.standard_normal(size) ** 2).astype(np.float32)
    taps = np.hanning(count).astype(np.float32)
    got = stream(x, taps, algorithm, block, up, down)
    silent = ~reached(x != 0, count, up, down)
    assert silent.any()
    assert not got[silent].any()
    assert got.min() == 0
    assert stream(x, -taps, algorithm, block, up, down).max() == 0
    assert rms(got - upfirdn(x, taps, up, down)) < 1e-5 * rms(got)


@pytest.mark.parametrize(("count", "algorithm", "block", "up", "down"), FILTERS)
def test_whole_numbers_give_whole_numbers(count, algorithm, block, up, down):
    rng = np.random.default_rng(3)
    x = rng.integers(-3, 4, 3 * count + 1000).astype(np.float32)
    taps = rng.integers(-1, 3, count).astype(np.float32)
    got = stream(x, taps, algorithm, block, up, down)
    assert np.array_equal(got, np.rint(upfirdn(x, taps, up, down)))


@pytest.mark.parametrize("count", [40, 1000, 3844, 70000])
@pytest.mark.parametrize(("up", "down"), [(1, 1), (1, 4), (3, 2)])
def test_a_long_direct_mean_of_a_flat_signal(count, up, down):
    taps = np.full(count, 1 / count, np.float32)
    for level in np.linspace(1, 2, 7 if count < 5000 else 2, endpoint=False):
        x = np.full(count + 300, level + 0.01, np.float32)
        fir = pk.Fir(taps, algorithm="direct", up=up, down=down)
        want = upfirdn(x, taps, up, down)
        got = fir(x)[-100:]
        assert np.abs(got / want[: -(-len(x) * up // down)][-100:] - 1).max() < 2e-6


SHAPES = [
    # the input's, the taps'
    ((5000,), (301,)),
    ((300,), (4000,)),
    ((2000,), (2000,)),
    ((200, 180), (15, 15)),
    ((90, 300), (31, 4)),
    ((40, 30), (70, 90)),
    ((1, 3000), (9, 100)),
    ((300, 1), (20, 20)),
]


def windows_of(mask, taps, mode):
    return signal.fftconvolve(mask.astype(float), np.ones(taps.shape), mode) > 0.5


@pytest.mark.parametrize("function", ["convolve", "correlate"])
@pytest.mark.parametrize("mode", ["full", "same"])
@pytest.mark.parametrize(("shape", "taps_shape"), SHAPES)
def test_an_outlier_in_a_whole_signal_or_image(function, mode, shape, taps_shape):
    rng = np.random.default_rng(shape[0])
    ours, theirs = getattr(pk, function), getattr(signal, function)
    for value in [100, 1000, -9999, 1e6, FILL, np.nan]:
        taps = draw_taps(rng, rng.choice(["noise", "box"]), taps_shape)
        x = (rng.standard_normal(shape) + rng.choice([0, 100])).astype(np.float32)
        mask = np.zeros(shape, bool)
        side = rng.choice([1, 10])
        mask[tuple(slice(size // 9, size // 9 + side) for size in shape)] = True
        x[mask] = 0
        want = theirs(x.astype(np.float64), taps.astype(np.float64), mode, "fft")
        x[mask] = value
        got = ours(x, taps, mode, "fft")
        inside = windows_of(mask, taps, mode)
        assert np.abs(got - want)[~inside].max(initial=0) < 1e-3 * rms(want), value
        if np.isnan(value):
            assert np.isnan(got[inside]).all()
        else:
            want = theirs(x.astype(np.float64), taps.astype(np.float64), mode, "fft")
            assert rms(got - want) < 1e-5 * rms(want), value


@pytest.mark.parametrize("mode", ["full", "same"])
@pytest.mark.parametrize(("shape", "taps_shape"), SHAPES)
def test_masks_and_silence_in_a_whole_signal_or_image(mode, shape, taps_shape):
    rng = np.random.default_rng(shape[-1])
    mask = rng.random(shape) < 0.5
    mask[..., shape[-1] // 3 :] &= shape[-1] == 1
    mask[2 * shape[0] // 3 + 1 :] = False
    counts = np.rint(signal.fftconvolve(mask.astype(float), np.ones(taps_shape), mode))
    assert np.array_equal(pk.convolve(mask.astype("f"), np.ones(taps_shape, "f"), mode), counts)
    x = (mask * rng.random(shape) ** 8).astype(np.float32)
    got = pk.convolve(x, (rng.random(taps_shape) ** 8).astype(np.float32), mode, "fft")
    assert got.min() >= 0
    assert not got[counts == 0].any()


def test_a_fill_value_in_a_raster_under_default_settings():
    x = (100 + np.random.default_rng(0).standard_normal((512, 512))).astype(np.float32)
    box = np.full((15, 15), 1 / 225, np.float32)
    want = signal.fftconvolve(x.astype(np.float64), box.astype(np.float64), "same")
    x[200, 300] = FILL
    spoiled = np.abs(pk.convolve(x, box, "same") - want) > 1e-3
    assert spoiled[193:208, 293:308].all()
    assert spoiled.sum() == 225
