"""What `python -m patchkern` measures and prints."""

import csv
import io
import multiprocessing
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from . import onnxruntime as plugin

T = TypeVar("T")
PROFILED_RUNS = 5
_TYPES = {"float": "float32", "double": "float64"}
_GEOMETRY = ["kernel", "stride", "dilation", "pad-before", "pad-after", "groups"]


@dataclass
class Job:
    model: Path
    threads: int
    feeds: dict[str, NDArray[Any]]

    def session(self, with_plugin: bool, **keywords: Any) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # two take turns
        if with_plugin:
            return plugin.session(self.model, options, **keywords)
        return ort.InferenceSession(self.model, options, ["CPUExecutionProvider"])


def _random_input(declared: Any, dims: dict[str, int]) -> NDArray[Any]:
    """Floats are Gaussian and integers are 1. An open batch is 1, unless `dims` has it."""
    shape = []
    for axis, dim in enumerate(declared.shape):
        if not isinstance(dim, int) and dim not in dims and axis > 0:
            cure = f"--dim {dim}=SIZE or --inputs" if dim else "--inputs"
            raise ValueError(f"axis {axis} of the input {declared.name!r} is open; give {cure}")
        shape.append(dim if isinstance(dim, int) else dims.get(dim, 1))
    kind = declared.type.removeprefix("tensor(").removesuffix(")")
    dtype = np.dtype(_TYPES.get(kind, kind))
    if dtype.kind != "f":
        return np.ones(shape, dtype)
    return np.asarray(np.random.default_rng(0).standard_normal(shape), dtype)


def load(model: Path, inputs: Path | None, dims: dict[str, int], threads: int) -> Job:
    job = Job(model, threads, dict(np.load(inputs)) if inputs else {})
    declared = job.session(False).get_inputs()
    if unknown := dims.keys() - {dim for one in declared for dim in one.shape}:
        raise ValueError(f"no input has a dim named {min(unknown)!r}")
    job.feeds |= {o.name: _random_input(o, dims) for o in declared if o.name not in job.feeds}
    return job


def _in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _start_up(job: Job, with_plugin: bool) -> tuple[float, int]:
    """The seconds to load and run once, and the memory that the session then holds."""
    before, start = _resident_bytes(), time.perf_counter()
    session = job.session(with_plugin)
    session.run(None, job.feeds)
    return time.perf_counter() - start, _resident_bytes() - before


def _difference(ours: list[Any], theirs: list[Any]) -> str:
    worst = 0.0
    for got, want in zip(ours, theirs, strict=True):
        if not isinstance(want, np.ndarray) or want.dtype.kind not in "fiub":
            continue
        if got.shape != want.shape:
            return f"An output's shape differs: {got.shape} for {want.shape}."
        finite = np.isfinite(want)
        if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
            return "The outputs differ in their infinities or NaNs."
        wanted = want[finite].astype(float)
        error = np.linalg.norm(got[finite] - wanted) / (np.linalg.norm(wanted) or 1)
        worst = float(np.maximum(worst, error))
    return f"The outputs differ by {worst:.1e} of their norm."


def _race(job: Job, sessions: list[ort.InferenceSession], seconds: float) -> list[float]:
    """The sessions take turns of two runs, and each keeps its fastest."""
    best = [float("inf")] * len(sessions)
    end = time.perf_counter() + seconds
    while max(best) == float("inf") or time.perf_counter() < end:
        for i in sorted(2 * list(range(len(sessions)))):
            start = time.perf_counter()
            sessions[i].run(None, job.feeds)
            best[i] = min(best[i], time.perf_counter() - start)
    return best


def _profile(job: Job) -> tuple[float, list[tuple[float, list[str]]]]:
    """The fastest of a few runs: its seconds, and each step's with its explanation."""
    runs = []
    with tempfile.NamedTemporaryFile("r", errors="replace") as file:
        session = job.session(True, profile=file.name)
        for _ in range(PROFILED_RUNS):
            start = time.perf_counter()
            session.run(None, job.feeds)
            seconds = time.perf_counter() - start
            lines = [line.rstrip("\n").split("\t") for line in file.readlines()]
            runs.append((seconds, [(float(ns) / 1e9, text) for ns, *text in lines]))
    return min(runs)


def _step_lines(job: Job, most: int) -> list[str]:
    total, steps = _profile(job)
    rest = total - sum(seconds for seconds, _ in steps)
    lines = [f"The plugin runs {len(steps)} steps. The slowest, and what the runtime does:"]
    for seconds, text in [*sorted(steps, reverse=True)[:most], (rest, ["the runtime"])]:
        lines.append(f"{seconds / total:6.1%} {seconds * 1e3:9.3f} ms  {text[0]}")
        lines += [" " * 21 + line for line in text[1:]]
    return lines


def comparison(job: Job, seconds: float, most_steps: int) -> str:
    starts = [_in_new_process(_start_up, job, with_plugin) for with_plugin in (True, False)]
    sessions = [job.session(True), job.session(False)]
    lines = [_difference(*(session.run(None, job.feeds) for session in sessions))]
    rows = {
        "a run, ms": [best * 1e3 for best in _race(job, sessions, seconds)],
        "loading and a first run, ms": [start[0] * 1e3 for start in starts],
        "memory, MiB": [start[1] / 2**20 for start in starts],
    }
    lines.append(f"{'':28}{'plugin':>10}{'without':>10}{'ratio':>8}")
    for name, (ours, theirs) in rows.items():
        lines.append(f"{name:28}{ours:10.2f}{theirs:10.2f}{ours / max(theirs, 1e-9):8.2f}")
    return "\n".join([*lines, "", *_step_lines(job, most_steps)])


def _trace(job: Job) -> str:
    """The library's line for each convolution that it plans."""
    os.environ["PATCHKERN_TRACE"] = "1"
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        os.dup2(file.fileno(), 2)
        job.session(True, claim="all").run(None, job.feeds)
        file.seek(0)
        return file.read()


def layer_table(job: Job) -> str:
    layers: Counter[tuple[str, ...]] = Counter()
    for line in re.findall(r"^patchkern bench .*", _in_new_process(_trace, job), re.MULTILINE):
        flags = dict(re.findall(r"--([a-z-]+) (\d\S*)", line))
        batch, channels, *space = flags["input"].split("x")
        kind = str(int("--transposed" in line)), flags.get("output-padding", "0")
        sizes = batch, channels, flags["out-channels"], "x".join(space)
        layers[(*kind, *sizes, *(flags[name] for name in _GEOMETRY))] += 1
    if not layers:
        raise ValueError("the model has no convolution that the plugin can run")
    text = io.StringIO()
    table = csv.writer(text, delimiter="\t", lineterminator="\n")
    names = ["network", "count", "transposed", "output_padding", "batch", "in_channels"]
    table.writerow([*names, "out_channels", "input", *(n.replace("-", "_") for n in _GEOMETRY)])
    table.writerows([job.model.stem, count, *layer] for layer, count in layers.items())
    return text.getvalue().rstrip("\n")
