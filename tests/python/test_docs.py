"""Compiles and runs the programs in README.md and docs/, today's and those of the last release.

A comment after a call that prints is the line that it prints, unless it is a phrase of three words
or more. In Python, a tuple in a comment after an assignment is the shape of what is assigned.
"""

import configparser
import functools
import os
import re
import runpy
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

import patchkern

ROOT = Path(__file__).parents[2]
PACKAGES = Path(patchkern.__file__).parents[1]
BUILD = Path(os.environ.get("PATCHKERN_BUILD", PACKAGES.parent))
RELEASE = "feb3a290e46dc754b96ab7b20dd8db67cf4791ad"

PRINT_WITH_COMMENT = {
    "c": r"\b(?:printf\(|puts\(|fputs\(|fprintf\(stdout).*; *(?:/\*|//) *(.*?) *(?:\*/)?$",
    "python": r"\bprint\(.*\)  # (.*)$",
}
PHRASE = r"[A-Za-z']+(?:[,:;]? [A-Za-z']+){2,}\.?"
ASSIGNMENT_WITH_SHAPE = r"^( *)(\w+) = .*  # (\([\d *+]+,[\d *+,]*\))$"


def current_pages():
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    return {page.name: page.read_text() for page in pages}


def git(*words):
    return subprocess.run(["git", "-C", ROOT, *words], capture_output=True, check=True).stdout


def released_pages():
    """None where git, or that commit, is absent."""
    try:
        paths = git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs").decode().split()
    except (OSError, subprocess.CalledProcessError):
        return None
    pages = [path for path in paths if path.endswith(".md")]
    return {Path(page).name: git("show", f"{RELEASE}:{page}").decode() for page in pages}


def programs(pages):
    for name, text in pages.items():
        for block in re.finditer(r"^```(c|python)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, block.start()) + 1
            marks = [pytest.mark.plugin] if "patchkern.onnxruntime" in block[2] else []
            yield pytest.param(block[1], block[2], marks=marks, id=f"{name}:{line}")


def released_programs():
    pages = released_pages()
    if pages is None:
        reason = f"the released docs are read from git, and commit {RELEASE[:7]} is not here"
        return [pytest.param(None, None, marks=pytest.mark.skip(reason=reason))]
    return list(programs(pages))


def run(command, folder):
    environment = os.environ | {"PYTHONPATH": str(PACKAGES)}
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_c(source, folder):
    if not (BUILD / "libpatchkern.so").exists():
        pytest.skip("PATCHKERN_BUILD names no build folder with the shared library")
    (folder / "block.c").write_text(source)
    flags = ["-std=c17", "-Wall", "-Werror", f"-I{ROOT / 'include'}", "-pthread"]
    links = [f"-L{BUILD.resolve()}", f"-Wl,-rpath,{BUILD.resolve()}", "-lpatchkern", "-lm"]
    run([os.environ.get("CC", "cc"), *flags, "block.c", *links, "-o", "block"], folder)
    return run(["./block"], folder)


def declare_entry_points(folder):
    """As installing the package would, for a program in that folder."""
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    parser = configparser.ConfigParser()
    parser.read_dict(groups)
    (info := folder / "patchkern-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: patchkern\n")
    with (info / "entry_points.txt").open("w") as file:
        parser.write(file)


def run_python(source, folder):
    declare_entry_points(folder)
    if '"model.onnx"' in source:
        runpy.run_path(ROOT / "tests/install/readme.py")["write_model"](folder)
    check = r"\g<0>\n\1assert tuple(\2.shape) == \3, \2.shape"
    (folder / "block.py").write_text(re.sub(ASSIGNMENT_WITH_SHAPE, check, source, flags=re.M))
    return run([sys.executable, "block.py"], folder)


@functools.cache
def output_of(language, source):
    """Cached, since most released programs are still in today's docs."""
    with tempfile.TemporaryDirectory() as folder:
        return {"c": run_c, "python": run_python}[language](source, Path(folder))


def shown_lines(language, source):
    comments = re.findall(PRINT_WITH_COMMENT[language], source, re.MULTILINE)
    return [comment for comment in comments if not re.fullmatch(PHRASE, comment)]


def check_program(language, source):
    output = output_of(language, source)
    later_lines = (line.strip() for line in output.splitlines())
    for shown in shown_lines(language, source):
        assert shown in later_lines, f"a comment shows {shown!r}, but the output is:\n{output}"


@pytest.mark.parametrize(("language", "source"), list(programs(current_pages())))
def test_program(language, source):
    check_program(language, source)


@pytest.mark.parametrize(("language", "source"), released_programs())
def test_released_program(language, source):
    check_program(language, source)


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("c", '#include <stdio.h>\nint main(void) {\n    printf("%d\\n", 12); /* 1 */\n}\n'),
        ("c", '#include <stdio.h>\nint main(void) {\n    puts("direct"); // winograd\n}\n'),
        ("python", "print(1, 2.5)  # 1 2\n"),
        ("python", "print(1)  # 2\nprint(2)  # 1\n"),
        ("python", "x = memoryview(bytes(6))  # (2 * 4,)\n"),
    ],
)
def test_a_wrong_comment_is_caught(language, source):
    with pytest.raises(AssertionError, match=r"a comment shows|AssertionError: \(6,\)"):
        check_program(language, source)


def test_the_outputs_in_the_docs_are_found():
    assert sum(len(shown_lines(*each.values)) for each in programs(current_pages())) >= 5


def test_first_example():
    source = (ROOT / "examples/first.c").read_text()
    assert source.count("\n") < 20
    assert output_of("c", source) == "54 63 90 99\n"


@pytest.mark.download
def test_resnet18_example(tmp_path):
    assert "20 convolutions" in run([sys.executable, ROOT / "examples/resnet18.py"], tmp_path)
