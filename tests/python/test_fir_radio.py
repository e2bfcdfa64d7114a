"""A radio's samples, tuned and decimated, against NumPy and SciPy in float64."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fir_support import each_isa, error, in_chunks, noise, wide
from scipy import signal
from scipy.io import wavfile

import patchkern as pk

TYPES = {"ci16": (np.int16, 0, 32768), "ci8": (np.int8, 0, 128), "cu8": (np.uint8, 127.5, 128)}
BUILD = Path(os.environ.get("PATCHKERN_BUILD", Path(pk.__file__).parents[2]))
RECEIVER = BUILD.resolve() / "examples/example_fm_receiver"
needs_receiver = pytest.mark.skipif(not RECEIVER.exists(), reason="the examples are not built")


def samples(rng, dtype, shape):
    """Random samples of that type, and their values."""
    if dtype == "complex64":
        x = noise(rng, shape, True)
        return x, wide(x)
    kind, zero, scale = TYPES[dtype]
    x = rng.integers(np.iinfo(kind).min, np.iinfo(kind).max, (*shape, 2), kind, endpoint=True)
    return x, (x.astype(float) - zero) / scale @ [1, 1j]


def tuned(values, frequencies):
    """Each sample's frequency turns the phase of those after it."""
    steps = np.broadcast_to(frequencies, values.shape[-1])
    return values * np.exp(
        -2j * np.pi * (np.cumsum(steps, dtype=np.longdouble) - steps).astype(float)
    )


@each_isa
@pytest.mark.parametrize("dtype", [*TYPES, "complex64"])
@pytest.mark.parametrize("down", [1, 3, 10, 25, 100])
def test_tuning_and_decimating(isa, dtype, down):
    rng = np.random.default_rng(down)
    x, values = samples(rng, dtype, (2, 9000))
    taps, frequency = (
        signal.firwin(12 * down + 1, 0.8 / down).astype(np.float32),
        rng.uniform(-1, 1),
    )
    fir = pk.Fir(taps, down=down, channels=2, dtype=dtype, frequency=frequency, isa=isa)
    pieces = [fir(chunk) for chunk in np.split(x, [1, 1, 8, 400, 801, 5000], axis=1)]
    want = signal.upfirdn(wide(taps), tuned(values, frequency), 1, down)
    assert error(np.concatenate([*pieces, fir.flush()], axis=1), want) < 1e-6


@each_isa
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(("down", "count"), [(8, 1000), (50, 6001), (1000, 30000)])
def test_flat_signals_under_long_boxes(isa, is_complex, down, count):
    x = np.full(4 * count, 0.7 + 0.3j if is_complex else 0.7)
    x, taps = x.astype(np.complex64 if is_complex else np.float32), np.full(count, 0.1, np.float32)
    fir = pk.Fir(taps, down=down, dtype=x.dtype, algorithm="direct", isa=isa)
    want = signal.upfirdn(wide(taps), wide(x), 1, down)
    assert error(in_chunks(fir, x, np.random.default_rng(0), 2 * count), want) < 3e-6


@pytest.mark.parametrize("dtype", TYPES)
def test_untuned_samples_are_exact_in_any_layout(dtype):
    x, values = samples(np.random.default_rng(0), dtype, (3, 500))
    fir = pk.Fir([1], channels=3, dtype=dtype)
    interleaved = x.transpose(1, 0, 2).copy().transpose(1, 0, 2)
    for chunk in (x, interleaved, np.asfortranarray(x), np.dstack([x, x])[..., :3][..., :2]):
        assert np.array_equal(fir(chunk), values)
    assert np.array_equal(fir(x[::-1, ::-2]), values[::-1, ::-2])
    assert np.array_equal(fir(x[..., ::-1]), 1j * values.conj())
    assert fir(x[:, :0]).shape == (3, 0)


@pytest.mark.parametrize("dtype", ["ci16", "complex64"])
def test_retuning_keeps_the_phase(dtype):
    rng = np.random.default_rng(1)
    x, values = samples(rng, dtype, (5005,))
    taps, frequencies = noise(rng, 41), [0, 0.123, -0.4, 0, 1e-7]
    fir, pieces = pk.Fir(taps, down=2, dtype=dtype), []
    for frequency, chunk in zip(frequencies, np.split(x, 5), strict=True):
        fir.set_frequency(frequency)
        with pytest.raises(ValueError, match="frequency is 1e\\+08"):
            fir.set_frequency(100e6)
        fir = fir.copy()
        pieces.append(fir(chunk))
    want = signal.upfirdn(wide(taps), tuned(values, np.repeat(frequencies, 1001)), 1, 2)
    assert error(np.concatenate([*pieces, fir.flush()]), want) < 1e-6
    assert error(fir(x), signal.upfirdn(wide(taps), tuned(values, 1e-7), 1, 2)[:2503]) < 1e-6


def test_chunks_of_another_type_are_refused():
    fir, x = pk.Fir([1, 2], dtype="ci16", frequency=0.1), np.ones((8, 2), np.int16)
    fir(x)
    twin = fir.copy()
    for kind, message, chunk in [
        (TypeError, "array of int16; .* their dtype", x.astype(np.uint8)),
        (TypeError, "array of int16; .* their dtype", np.ones(8, np.complex64)),
        (ValueError, r"must be \(time, 2\)", x.ravel()),
        (ValueError, r"must be \(time, 2\)", x.T),
    ]:
        with pytest.raises(kind, match=message):
            fir(chunk)
    np.testing.assert_array_equal(fir(x), twin(x))


def receive(folder, *arguments):
    return subprocess.run([RECEIVER, *arguments], cwd=folder, capture_output=True, text=True)


@needs_receiver
@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_the_fm_receiver_finds_its_station_s_tone(tmp_path):
    time = np.arange(600_000) / 2.4e6

    def station(offset, tone):
        return np.exp(2j * np.pi * offset * time + 50e3j / tone * np.sin(2 * np.pi * tone * time))

    air = 0.3 * station(-300e3, 1000) + 0.6 * station(100e3, 3000)
    np.round(air.view(float) * 128 + 127.5).astype(np.uint8).tofile(tmp_path / "air.cu8")
    for offset, tone in [("-300000", 1000), ("100e3", 3000)]:
        assert receive(tmp_path, "air.cu8", offset, "sound.wav").returncode == 0
        rate, sound = wavfile.read(tmp_path / "sound.wav")
        assert (rate, sound.shape) == (48000, (12000,))
        sizes = np.abs(np.fft.rfft(sound[-9600:])) / 4800
        emphasis = abs(1 + 2j * np.pi * tone * 75e-6)
        assert sizes[tone // 5] == pytest.approx(50 / 75 / emphasis, rel=0.02)
        assert np.linalg.norm(np.delete(sizes, tone // 5)) < 3e-3 * sizes[tone // 5]


@needs_receiver
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.cu8", "0", "sound.wav"], "none.cu8"),
        (["air.cu8", "98.5MHz", "sound.wav"], "offset"),
        (["air.cu8", "98.5e6", "sound.wav"], "offset"),
        (["air.cu8", "0", "air.cu8"], "another file"),
    ],
)
def test_the_fm_receiver_names_what_is_wrong(tmp_path, arguments, message):
    (tmp_path / "air.cu8").write_bytes(b"1234")
    result = receive(tmp_path, *arguments)
    assert result.returncode == 1
    assert message in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"1234"]
