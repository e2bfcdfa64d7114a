"""The cliff finder's cases and its arithmetic. No time is asserted."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "bench" / "cliffs"


def test_every_drawn_case_gives_the_right_answer():
    command = [sys.executable, FOLDER, "--pairs", "60", "--seed", "3"]
    assert "60 pairs: " in subprocess.check_output(command, text=True)


def test_a_jump_is_what_the_work_does_not_explain(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(FOLDER), *sys.path])
    finder = runpy.run_path(str(FOLDER / "__main__.py"))
    short, long = (finder["Case"]("max", (size,), (1,)) for size in (100, 150))
    assert finder["jump_of"]((short, long), [1, 3]) == pytest.approx(2)
    assert finder["jump_of"]((short, long), [3, 1]) == pytest.approx(3)
    assert finder["Case"]("conv", (5,), (3,), dilation=2).work()[0] == 5 + 3 + 3
