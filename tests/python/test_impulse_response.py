"""The example that applies an impulse response to a sound file."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import signal
from scipy.io import wavfile

import patchkern

BUILD = Path(os.environ.get("PATCHKERN_BUILD", Path(patchkern.__file__).parents[2]))
PROGRAM = BUILD.resolve() / "examples/example_impulse_response"
pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="the examples are not built")


def run(folder, output="wet.wav"):
    command = [PROGRAM, "dry.wav", "hall.wav", output]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
@pytest.mark.parametrize(("channels", "sets"), [(1, 1), (2, 1), (1, 2), (3, 3)])
def test_the_output_is_the_whole_convolution(tmp_path, channels, sets):
    rng = np.random.default_rng(0)
    dry = rng.integers(-32768, 32767, (3001, channels), np.int16)
    hall = rng.standard_normal((5000, sets), np.float32)
    wavfile.write(tmp_path / "dry.wav", 48000, dry)
    wavfile.write(tmp_path / "hall.wav", 48000, hall)
    assert run(tmp_path).returncode == 0
    rate, wet = wavfile.read(tmp_path / "wet.wav")
    want = signal.fftconvolve(dry / 32768, hall.astype(float), axes=0)
    assert rate == 48000
    assert np.linalg.norm(wet.reshape(want.shape) - want) < 1e-5 * np.linalg.norm(want)


@pytest.mark.parametrize(
    ("rate", "shape", "output", "message"),
    [
        (44100, (9, 1), "wet.wav", "sample rate"),
        (48000, (9, 3), "wet.wav", "mono"),
        (48000, (0, 1), "wet.wav", "no taps"),
        (48000, (9, 1), "./dry.wav", "another file"),
    ],
)
def test_mismatched_files_are_refused(tmp_path, rate, shape, output, message):
    wavfile.write(tmp_path / "dry.wav", 48000, np.ones((9, 2), np.float32))
    wavfile.write(tmp_path / "hall.wav", rate, np.ones(shape, np.float32))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(tmp_path, output)
    assert result.returncode == 1
    assert message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
