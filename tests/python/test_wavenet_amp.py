"""The example that plays a sound file through a WaveNet."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import wavfile
from torch.nn import functional

import patchkern

BUILD = Path(os.environ.get("PATCHKERN_BUILD", Path(patchkern.__file__).parents[2]))
PROGRAM = BUILD.resolve() / "examples/example_wavenet_amp"
pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="the examples are not built")


def wavenet(signal, weights):
    """Appends the weights that it draws to that list."""
    rng = np.random.default_rng(0)

    def draw(*shape):
        weights.append(rng.uniform(-0.2, 0.2, shape).astype(np.float32))
        return torch.tensor(weights[-1]).double()

    def conv(x, outputs, dilation=0, bias=True):
        weight = draw(outputs, x.shape[1], 3 if dilation else 1)
        x = functional.pad(x, (2 * dilation, 0))
        return functional.conv1d(x, weight, draw(outputs) if bias else None, dilation=dilation or 1)

    x, head = signal, 0
    for channels, heads in [(16, 8), (8, 1)]:
        x = conv(x, channels, bias=False)
        for layer in range(10):
            z = torch.tanh(conv(x, channels, 2**layer) + conv(signal, channels, bias=False))
            head = head + z
            x = x + conv(z, channels)
        head = conv(head, heads)
    return head


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_the_output_is_the_model_on_the_whole_signal(tmp_path):
    dry = np.sin(np.arange(9001) ** 1.3 / 99).astype(np.float32)
    weights = []
    want = wavenet(torch.tensor(dry).double()[None, None], weights).numpy().ravel()
    wavfile.write(tmp_path / "dry.wav", 48000, dry)
    model = b"".join(weight.tobytes() for weight in weights)

    def run(stored, output):
        (tmp_path / "model").write_bytes(stored)
        command = [PROGRAM, "model", "dry.wav", output]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr

    assert "too few" in run(model[:-4], "wet.wav")
    assert "too many" in run(model + model, "wet.wav")
    assert "exists already" in run(model, "dry.wav")
    assert run(model, "wet.wav") == ""
    _, wet = wavfile.read(tmp_path / "wet.wav")
    assert np.linalg.norm(wet - want) < 1e-5 * np.linalg.norm(want)
