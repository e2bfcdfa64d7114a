"""Uses a wheel from a newer Python and NumPy on the oldest that it allows, and the oldest glibc."""

import contextlib
import ctypes
import os
import pickle
import sys
from pathlib import Path

import numpy as np

import patchkern as pk

assert sys.version_info[:2] == (3, 11)
assert np.__version__.startswith("1.24.")
assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.17"

# ONNX Runtime needs a newer glibc, but this finds any function that the plugin lacks.
ctypes.CDLL(str(Path(pk.__file__).with_name("libpatchkern_onnxruntime.so")), os.RTLD_NOW)

x = np.arange(16, dtype=np.float32).reshape(1, 1, 16)
conv = pickle.loads(pickle.dumps(pk.Conv([[[1, 1]]], picklable=True)))
sums = x[..., 1:] + x[..., :-1]
graph = pk.Graph()
program = graph.compile(graph.conv(graph.input(x.shape), conv))
fir, stream = pk.Fir([1, 1]), conv.stream()
assert np.array_equal(conv(x), sums)
assert np.array_equal(conv(pk.Tensor(x)), sums)
assert np.array_equal(program(x), sums)
assert np.array_equal(stream(x), sums)
assert np.array_equal(fir(x[0, 0])[1:], sums[0, 0])
assert np.array_equal(pk.convolve(x[0, 0] * np.complex64(1j), [1, 1], "valid"), sums[0, 0] * 1j)
assert np.array_equal(pk.max_pool(x, 2), x[..., 1::2])
with contextlib.suppress(IndexError):
    pk.Shape([2])[1]
    sys.exit("there is no axis 1")

# None, True and False are immortal from Python 3.12 on. Here a lost reference ends in an abort.
patch = pk.Patch([4], [3])
CALLS = {
    "Fir.reset": fir.reset,
    "Fir.set_taps": lambda: fir.set_taps([1, 2]),
    "Stream.reset": stream.reset,
    "Patch.visit_output": lambda: patch.visit_output(lambda *_: None),
    "Zone.visit_output": lambda: patch.zones[0].visit_output(lambda *_: None),
    "copyto": lambda: pk.copyto(np.empty_like(x), x),
    "Shape": lambda: pk.Shape([2, 3]).contiguous,
    "Program": lambda: program(x),
}
ROUNDS = 200
for name, call in CALLS.items():
    call()
    before = [sys.getrefcount(value) for value in (None, True, False)]
    for _ in range(ROUNDS):
        call()
    after = [sys.getrefcount(value) for value in (None, True, False)]
    assert np.allclose(before, after, rtol=0, atol=ROUNDS / 4), (name, before, after)
