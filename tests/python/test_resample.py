"""resample, Resampler and lowpass, against tones that are known exactly, SciPy and soxr."""

import math
from fractions import Fraction

import numpy as np
import pytest
import soxr
from scipy import signal

import patchkern as pk

QUALITIES = {"low": (0.8, 70), "medium": (0.87, 100), "high": (0.913, 125), "best": (0.97, 125)}
RATES = [
    (44100, 48000),
    (48000, 44100),
    (48000, 16000),
    (96000, 48000),
    (8000, 48000),
    (44100, 48001),
    (48000, 47999),
    (48000, 12001),
    (192000, 11025),
    (1.0, math.pi),
    (50 * math.e, 1.0),
]
ISAS = [isa for isa in pk.isas() if "_" not in isa]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def decibels(error):
    """How far each row is below a tone of amplitude 1."""
    return -10 * np.log10(2 * np.mean(np.square(error, dtype=np.float64), axis=-1) + 1e-30)


def tones(frequencies, times):
    return np.sin(2 * np.pi * np.outer(frequencies, times) + 1)


def resample_tones(frequencies, in_rate, out_rate, outputs=1500, **options):
    """The outputs that are clear of both ends, and their times."""
    edge = pk.Resampler(in_rate, out_rate, **options).delay + 1
    frames = math.ceil((outputs + 2 * edge) * in_rate / out_rate)
    x = tones(frequencies, np.arange(frames) / in_rate).astype(np.float32)
    y = pk.resample(x, in_rate, out_rate, **options)
    return y[:, edge:-edge], np.arange(edge, y.shape[1] - edge) / out_rate


def streamed(resampler, x, cuts):
    parts = [resampler(chunk) for chunk in np.split(x, cuts, axis=-1)]
    return np.concatenate([*parts, resampler.flush()], axis=-1)


def relative_error(got, want):
    assert got.shape == want.shape
    return np.linalg.norm(got - want) / np.linalg.norm(want)


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("rates", RATES)
def test_tones_in_the_pass_band_keep_their_level_and_time(rates, quality):
    share, attenuation = QUALITIES[quality]
    info = pk.Resampler(*rates, quality=quality).info
    assert (info.passband, info.stopband) == pytest.approx((share * min(rates) / 2, min(rates) / 2))
    assert info.attenuation == attenuation
    frequencies = info.passband * np.array([0, 0.02, 0.3, 0.55, 0.8, 0.95, 0.98, 0.99, 0.997, 1])
    for isa in ISAS:
        y, times = resample_tones(frequencies, *rates, quality=quality, isa=isa)
        want = tones(frequencies, times)
        gains = np.sum(y * want, axis=1) / np.sum(want * want, axis=1)
        assert np.abs(20 * np.log10(gains)).max() < 0.01
        assert decibels(y - gains[:, None] * want).min() >= attenuation
        assert decibels(y - want).min() >= attenuation - 5


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("rates", [rates for rates in RATES if rates[1] < rates[0]])
def test_tones_in_the_stop_band_vanish(rates, quality):
    in_rate, out_rate = rates
    near = out_rate / 2 * (1 + np.linspace(0, 0.012, 13))
    frequencies = np.minimum([*near, *np.linspace(near[-1], in_rate / 2, 23)], in_rate / 2)
    y, _ = resample_tones(frequencies, *rates, quality=quality)
    assert decibels(y).min() >= QUALITIES[quality][1]


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("ratio", [0.999, 0.501, 0.0092])
def test_the_first_side_lobes_vanish_too(ratio, quality):
    share, attenuation = QUALITIES[quality]
    frequencies = np.minimum(ratio / 2 * (1 + (1 - share) * np.linspace(0, 0.04, 9)), 0.5)
    y, _ = resample_tones(frequencies, 1, ratio, outputs=600, quality=quality)
    assert decibels(y).min() >= attenuation


@pytest.mark.parametrize("rates", [(44100, 48000), (8000, 48000), (44100, 48001)])
def test_tones_past_the_pass_band_leave_no_images(rates):
    frequencies = rates[0] / 2 * np.linspace(0.913, 0.999, 44)
    y, times = resample_tones(frequencies, *rates, outputs=6000)
    want = tones(frequencies, times)
    gains = np.sum(y * want, axis=1) / np.sum(want * want, axis=1)
    assert decibels(y - gains[:, None] * want).min() >= 125


@pytest.mark.parametrize(("rates", "outputs"), [((384000, 100), 60), ((1, 1000), 30000)])
def test_extreme_ratios(rates, outputs):
    frequencies = min(rates) * np.array([0.11, 0.45])
    y, times = resample_tones(frequencies, *rates, outputs=outputs)
    assert decibels(y - tones(frequencies, times)).min() >= 120


def test_the_limits_of_the_ratio():
    assert pk.resample([1.0], 1, 2**20)[0] == pytest.approx(0.9565, abs=1e-4)
    assert pk.resample([1.0], 2**20, 1) * 2**20 == pytest.approx([0.9565], abs=1e-4)


@pytest.mark.parametrize("rates", RATES[:9])
def test_soxr_agrees_in_the_pass_band(rates):
    edge = 0.9 * min(rates) / rates[0]
    taps = signal.firwin(int(200 / edge) | 1, 0.93 * edge, window=("kaiser", 14))
    x = signal.fftconvolve(noise(6000), taps).astype(np.float32)
    want = soxr.resample(x.astype(np.float64), *rates, quality="VHQ")
    assert relative_error(pk.resample(x, *rates)[: len(want)], want) < 1e-4  # soxr droops so much


@pytest.mark.parametrize(("up", "down"), [(160, 147), (147, 160), (1, 3), (6, 1), (3, 100)])
def test_scipy_agrees_on_white_noise(up, down):
    most = max(up, down)
    count, beta = signal.kaiserord(133.5, 0.087 / most)
    taps = signal.firwin(count | 1, 0.9565 / most, window=("kaiser", beta))
    x = noise(5000)
    want = signal.resample_poly(x.astype(np.float64), up, down, window=taps)
    assert relative_error(pk.resample(x, down, up), want) < 1e-3  # the transitions differ a little


@pytest.mark.parametrize("block", [None, 1, 64, 1000])
@pytest.mark.parametrize("rates", RATES)
def test_any_chunks_give_the_whole_signal_after_the_delay(rates, block):
    x = noise(2, 20000)
    resampler = pk.Resampler(*rates, channels=2, block=block)
    want = pk.resample(x, *rates)
    for cuts in [[], range(64, 20000, 64), np.cumsum([0, 1, 1, 0, 2, 700, 3, 9000, 17, 1])]:
        got = streamed(resampler, x, cuts)[:, resampler.delay :]
        assert relative_error(got, want) < 1e-6


@pytest.mark.parametrize("rates", [*RATES[:9], (1, 1.1), (0.3, 0.1)])
def test_counts(rates):
    ratio = Fraction(str(rates[1])) / Fraction(str(rates[0]))
    resampler = pk.Resampler(*rates)
    assert resampler.flush().shape == (0,)
    taken = given = 0
    for length in [0, 1, 2, 7, 137, 13, 480, 4410]:
        assert len(pk.resample(np.ones(length, np.float32), *rates)) == math.ceil(length * ratio)
        taken += length
        given += (due := resampler.output_length(length))
        assert len(resampler(np.ones(length, np.float32))) == due
        assert given == math.ceil(taken * ratio)
    assert resampler.flush_length() == resampler.delay == len(resampler.flush())


@pytest.mark.parametrize("spread", [1e-4, 0.09])
@pytest.mark.parametrize("rates", [*RATES, (48000, 48000)])
def test_changing_the_ratio_leaves_no_click(rates, spread):
    resampler = pk.Resampler(*rates, block=100)
    info = resampler.info
    frequency = 0.8 * info.passband / rates[0]
    x = tones([frequency], np.arange(8000 + 20 * round(info.latency)))[0].astype(np.float32)
    ratio, parts, steps = info.ratio, [], [[0]]
    for index, chunk in enumerate(np.array_split(x, 80)):
        if index > 20:
            ratio = info.ratio * (1 + spread * math.sin(index * index))
            resampler.set_ratio(ratio)
        parts.append(resampler(chunk))
        steps.append(np.full(len(parts[-1]), 1 / np.longdouble(ratio)))
    times = np.cumsum(np.concatenate(steps))[:-1].astype(np.float64) - info.latency
    error = (np.concatenate(parts) - tones([frequency], times)[0])[times > info.latency]
    assert np.abs(error).max() < 2e-6
    assert decibels(error) >= 125
    assert (resampler.info.ratio, resampler.delay) == (ratio, round(info.latency * ratio))


def test_the_next_output_keeps_its_time_when_the_ratio_rises():
    resampler = pk.Resampler(100, 1)
    assert len(resampler(np.ones(1, np.float32))) == 1
    resampler.set_ratio(0.125)
    assert [resampler.output_length(n) for n in (0, 1, 99, 100, 107, 108)] == [0, 0, 0, 1, 1, 2]


def test_min_ratio_keeps_aliases_out():
    resampler = pk.Resampler(48000, 48000, min_ratio=0.5)
    resampler.set_ratio(0.5)
    assert resampler.info.stopband == 12000
    y = resampler(tones([12100], np.arange(9000) / 48000)[0].astype(np.float32))
    assert decibels(y[2 * resampler.delay :]) >= 125


@pytest.mark.parametrize("flaw", [np.nan, np.inf, 1e30, 1e5])
@pytest.mark.parametrize("block", [None, 64])
@pytest.mark.parametrize("rates", [(44100, 48000), (48000, 16000), (192000, 11025), (1, math.pi)])
def test_damage_stays_within_the_latency(rates, block, flaw):
    x = noise(2, 20000)
    resampler = pk.Resampler(*rates, channels=2, block=block)
    cuts = range(64, 20000, 64) if block else []
    want = streamed(resampler, x, cuts)
    x[0, 9001] = flaw
    error = np.abs(streamed(resampler, x, cuts) - want)
    info = resampler.info
    distance = np.abs((np.arange(want.shape[1]) - info.delay) / info.ratio - 9001)
    assert not error[0, distance.argmin()] < 100
    assert error[0, distance > info.latency].max() < 1e-3 * want.std()
    assert error[1].max() < 1e-5


def test_silence_gives_exact_zeros():
    x = np.concatenate([noise(3000), np.zeros(3000, np.float32)])
    assert not pk.resample(x, 44100, 48000)[3400:].any()


@pytest.mark.parametrize("rates", [(44100, 48000), (48000, 16000), (192000, 11025)])
def test_layouts_and_types(rates):
    x = noise(2, 3, 2000)
    want = np.array([[pk.resample(row, *rates) for row in rows] for rows in x])
    assert relative_error(pk.resample(x, *rates), want) < 1e-6
    frames = pk.resample(np.ascontiguousarray(x[0].T).T, *rates)
    assert frames.T.flags.c_contiguous
    assert relative_error(frames, want[0]) < 1e-6
    z = x[0] + 1j * x[1]
    assert relative_error(pk.resample(z, *rates), want[0] + 1j * want[1]) < 1e-6
    resampler = pk.Resampler(*rates, channels=3, dtype="complex64")
    got = streamed(resampler, z[::-1], [700])[::-1, resampler.delay :]
    assert relative_error(got, want[0] + 1j * want[1]) < 1e-6
    out = np.zeros(5000, np.float32)
    assert np.shares_memory(pk.resample(x[0, 0], *rates, out=out[::2]), out)
    assert relative_error(out[::2][: want.shape[-1]], want[0, 0]) < 1e-6
    whole = (1000 * x[0, 0]).astype(np.int16)
    assert np.array_equal(pk.resample(whole, *rates), pk.resample(whole.tolist(), *rates))
    assert pk.resample(x[:0], *rates).shape == want[:0].shape


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("unit", [1, 1j])
def test_many_channels(order, unit):
    x = np.asarray(unit * noise(37, 300), order=order)
    want = np.array([pk.resample(row, 3, 2) for row in x])
    assert relative_error(pk.resample(x, 3, 2), want) < 1e-6


def test_equal_rates_copy_a_whole_signal():
    x = noise(2, 100)
    y = pk.resample(x, 48000, 48000.0)
    assert np.array_equal(x, y)
    assert not np.shares_memory(x, y)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "text"),
    [
        ((0, 1), {}, ValueError, "in_rate is 0"),
        ((1, math.nan), {}, ValueError, "out_rate is nan"),
        (("fast", 1), {}, TypeError, "real number"),
        ((1, 1e7), {}, ValueError, "factor of 1048576"),
        ((1, 2), {"quality": "HQ"}, ValueError, "quality.*HQ.*medium"),
        ((1, 2), {"dtype": "float64"}, ValueError, "dtype is float64"),
        ((1, 2), {"dtype": "ci16"}, ValueError, "dtype is ci16"),
        ((1, 2), {"channels": 0}, ValueError, "channels"),
        ((1, 2), {"min_ratio": 0}, ValueError, "min_ratio"),
    ],
)
def test_bad_options(arguments, options, error, text):
    with pytest.raises(error, match=text):
        pk.Resampler(*arguments, **options)


def test_bad_calls_change_nothing():
    x = noise(2, 500)
    resampler = pk.Resampler(44100, 48000, channels=2)
    first = resampler(x)
    for error, text, call in [
        (TypeError, "float64", lambda: resampler(x.astype(np.float64))),
        (TypeError, "complex64", lambda: resampler(x.astype(np.complex64))),
        (ValueError, r"\(2, time\)", lambda: resampler(x.T)),
        (ValueError, "room for 500", lambda: resampler(x, out=np.empty_like(x))),
        (ValueError, "room for 5", lambda: resampler.flush(out=x[:, :5])),
        (ValueError, "ratio is 0.5.*min_ratio", lambda: resampler.set_ratio(0.5)),
        (TypeError, "float64", lambda: pk.resample(np.zeros(9), 1, 2)),
        (ValueError, "time", lambda: pk.resample(np.zeros((), np.float32), 1, 2)),
    ]:
        with pytest.raises(error, match=text):
            call()
    got = np.concatenate([first, resampler(x), resampler.flush()], axis=1)
    assert np.array_equal(got, streamed(resampler, np.tile(x, 2), [500]))


def test_lowpass_meets_its_specification():
    rng = np.random.default_rng(0)
    cases = [(0.01, 0.0022, 30), (0.01, 0.0012, 40)]  # where the two edges' first ripples meet
    for _ in range(400):
        width = 0.5 * 10 ** rng.uniform(-2, 0)
        passband = (0.5 - width) * rng.choice([0, 0.999999, rng.random(), rng.random()])
        cases.append((width, passband, rng.uniform(20, 140)))
    for width, passband, attenuation in cases:
        taps = pk.lowpass(passband, passband + width, attenuation=attenuation, gain=3)
        assert len(taps) % 2
        assert len(taps) < signal.kaiserord(max(attenuation, 30) + 16, 2 * width)[0] + 4
        bands = [np.linspace(0, passband, 300), np.linspace(passband + width, 0.5, 300)]
        bands = [[*band, *np.linspace(band[0], band[-1], 2 * len(taps))] for band in bands]
        kept, stopped = (np.abs(signal.freqz(taps / 3.0, worN=band, fs=1)[1]) for band in bands)
        assert max(np.abs(kept - 1).max(), stopped.max()) <= 10 ** (-attenuation / 20)
