"""Runs the README's PyTorch example, which finds an installed package by its entry point."""

import importlib
import re
import sys
from pathlib import Path

import readme

# Loaded first, so that PyTorch has to run on the OpenMP runtime that the package brings.
core = importlib.import_module("patchkern._core")
torch = importlib.import_module("torch")
assert Path(core.__file__).is_relative_to(sys.prefix)
assert "patchkern.torch" not in sys.modules

torch.manual_seed(0)
example = {}
exec(readme.example("torch.compile"), example)
model, compiled = example["model"], example["fast"]
x = torch.randn(1, 3, 224, 224)


def run(function):
    """The result, and whether PyTorch ran a convolution for it."""
    with torch.autograd.profiler.profile() as profile:
        y = function(x)
    return y, any(event.name == "aten::convolution" for event in profile.function_events)


with torch.no_grad():
    (want, in_eager), (got, in_compiled) = run(model), run(compiled)
assert in_eager
assert not in_compiled, "the backend left a convolution to PyTorch"
assert got.shape == want.shape
assert (got - want).norm() <= 1e-5 * want.norm()

runtimes = set(re.findall(r"\S*/libgomp\S*", Path("/proc/self/maps").read_text()))
assert len(runtimes) == 1, f"several OpenMP runtimes are loaded: {runtimes}"
