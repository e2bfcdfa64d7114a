"""Compiles and runs the programs in README.md and docs/, and the first example."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import patchkern

ROOT = Path(__file__).parents[2]
PACKAGES = Path(patchkern.__file__).parents[1]
BUILD = Path(os.environ.get("PATCHKERN_BUILD", PACKAGES.parent))


def blocks(language):
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]:
        text = page.read_text()
        for block in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, block.start()) + 1
            marks = [pytest.mark.plugin] if "patchkern.onnxruntime" in block[1] else []
            yield pytest.param(block[1], marks=marks, id=f"{page.name}:{line}")


def run(command, folder):
    environment = os.environ | {"PYTHONPATH": str(PACKAGES)}
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compile_and_run(source, folder):
    if not (BUILD / "libpatchkern.so").exists():
        pytest.skip("PATCHKERN_BUILD names no build folder with the shared library")
    (folder / "block.c").write_text(source)
    flags = ["-std=c17", "-Wall", "-Werror", f"-I{ROOT / 'include'}", "-pthread"]
    links = [f"-L{BUILD.resolve()}", f"-Wl,-rpath,{BUILD.resolve()}", "-lpatchkern", "-lm"]
    run([os.environ.get("CC", "cc"), *flags, "block.c", *links, "-o", "block"], folder)
    return run(["./block"], folder)


@pytest.mark.parametrize("source", list(blocks("c")))
def test_c_block(source, tmp_path):
    compile_and_run(source, tmp_path)


@pytest.mark.parametrize("source", list(blocks("python")))
def test_python_block(source, tmp_path):
    (tmp_path / "block.py").write_text(source)
    run([sys.executable, "block.py"], tmp_path)


def test_first_example(tmp_path):
    source = (ROOT / "examples/first.c").read_text()
    assert source.count("\n") < 20
    assert compile_and_run(source, tmp_path) == "54 63 90 99\n"


@pytest.mark.download
def test_resnet18_example(tmp_path):
    assert "20 convolutions" in run([sys.executable, ROOT / "examples/resnet18.py"], tmp_path)
