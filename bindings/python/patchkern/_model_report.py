"""What `python -m patchkern` measures and prints."""

import csv
import io
import json
import multiprocessing
import os
import re
import shlex
import tempfile
import time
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

    def session(
        self, with_plugin: bool, options: ort.SessionOptions | None = None, **keywords: Any
    ) -> ort.InferenceSession:
        options = options or ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # two take turns
        if with_plugin:
            return plugin.session(self.model, options, **keywords)
        options.log_severity_level = 3  # errors only; an export can draw hundreds of warnings
        return ort.InferenceSession(self.model, options, ["CPUExecutionProvider"])


def _check_dims(inputs: list[Any], dims: dict[str, int]) -> None:
    """Names every open dim that still needs a size. A batch needs none."""
    missing = {
        dim: one.name
        for one in inputs
        for dim in one.shape[1:]
        if not isinstance(dim, int) and dim not in dims
    }
    if missing:
        flags = " ".join(f"--dim {shlex.quote(f'{dim}=SIZE')}" for dim in missing)
        cure = f"{flags} or --inputs" if all(missing) else "--inputs, as a dim has no name"
        raise ValueError(f"the input {min(missing.values())!r} has an open shape; give {cure}")


def _random_input(declared: Any, dims: dict[str, int]) -> NDArray[Any]:
    """Floats are Gaussian and integers are 1. An open batch is 1, unless `dims` has it."""
    shape = [dim if isinstance(dim, int) else dims.get(dim, 1) for dim in declared.shape]
    kind = declared.type.removeprefix("tensor(").removesuffix(")")
    dtype = np.dtype(_TYPES.get(kind, kind))
    if dtype.kind != "f":
        return np.ones(shape, dtype)
    return np.asarray(np.random.default_rng(0).standard_normal(shape), dtype)


def load(model: Path, inputs: Path | None, dims: dict[str, int], threads: int) -> Job:
    if not model.is_file():
        raise ValueError(f"{model}: there is no such file")
    job = Job(model, threads, dict(np.load(inputs)) if inputs else {})
    declared = job.session(False).get_inputs()
    if unknown := dims.keys() - {dim for one in declared for dim in one.shape}:
        raise ValueError(f"no input has a dim named {min(unknown)!r}")
    unfed = [one for one in declared if one.name not in job.feeds]
    _check_dims(unfed, dims)
    job.feeds |= {one.name: _random_input(one, dims) for one in unfed}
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


@dataclass
class _Trace:
    """What one run with the plugin showed."""

    plans: list[str]  # the library's line for each convolution that it planned
    steps: str  # the plugin's profile
    left_out: list[str]  # the names of the convolutions that the runtime ran itself


def _trace(job: Job) -> _Trace:
    """It takes over the standard error, so it needs a process of its own."""
    os.environ["PATCHKERN_TRACE"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        log, steps = Path(folder, "log"), Path(folder, "steps")
        with log.open("w") as file:
            os.dup2(file.fileno(), 2)
        steps.touch()
        options = ort.SessionOptions()
        options.enable_profiling = True
        options.profile_file_prefix = str(Path(folder, "nodes"))
        session = job.session(True, options, claim="all", profile=steps)
        session.run(None, job.feeds)
        events = Path(session.end_profiling()).read_text(errors="replace")
        return _Trace(
            re.findall(r"^patchkern bench .*", log.read_text(errors="replace"), re.MULTILINE),
            steps.read_text(errors="replace"),
            [
                event["name"].removesuffix("_kernel_time")
                for event in json.loads(events, strict=False)
                if "Conv" in event["args"].get("op_name", "")
            ],
        )


def _layer_of(plan: str) -> tuple[str, ...]:
    flags = dict(re.findall(r"--([a-z-]+) (\d\S*)", plan))
    batch, channels, *space = flags["input"].split("x")
    sizes = batch, channels, flags["out-channels"], "x".join(space)
    kind = str(int("--transposed" in plan)), flags.get("output-padding", "0")
    return *sizes, *(flags[name] for name in _GEOMETRY), *kind


def _nodes(trace: _Trace) -> list[tuple[str, str]]:
    """Each plan's kind of node and name. Plans are made in the order of the steps.

    Where the two do not pair up, as in a loop, the names are left empty.
    """
    algorithms = re.findall(r"--algorithm (\w+)", "\n".join(trace.plans))
    steps = re.findall(r'\t *(Conv|Linear) \d+(?: "([^\t\n]*?)")?[^\t\n"]*: (\w+) on ', trace.steps)
    steps = [step for step in steps if step[2] in algorithms]
    if [step[2] for step in steps] != algorithms:
        return [("", "")] * len(trace.plans)
    return [(kind, name) for kind, name, _ in steps]


def _notes(trace: _Trace) -> list[str]:
    notes = []
    if left_out := list(dict.fromkeys(trace.left_out)):
        notes.append(
            f"the table leaves out {len(left_out)} of the model's convolutions, "
            f"such as {left_out[0]!r}, which the plugin does not run"
        )
    if re.search(r": (de)?quantize on ", trace.steps):
        notes.append("the model is quantized: give `patchkern bench` --type uint8 or --type int8")
    return notes


def layer_table(job: Job) -> tuple[str, list[str]]:
    """The table, with equal layers in one row under the first one's name; and notes about it."""
    trace = _in_new_process(_trace, job)
    if not trace.plans and trace.left_out:
        raise ValueError(
            f"the plugin runs no convolution of the model, such as {trace.left_out[0]!r}"
        )
    if not trace.plans:
        raise ValueError("the model has no convolution")
    layers: dict[tuple[str, ...], list[str]] = {}
    for plan, (kind, name) in zip(trace.plans, _nodes(trace), strict=True):
        layer_class = "linear" if kind == "Linear" else ""
        layers.setdefault((*_layer_of(plan), layer_class), []).append(name)
    text = io.StringIO()
    table = csv.writer(text, delimiter="\t", lineterminator="\n")
    titles = ["network", "name", "count", "batch", "in_channels", "out_channels", "input"]
    titles += [*(flag.replace("-", "_") for flag in _GEOMETRY), "transposed", "output_padding"]
    rows = [[job.model.stem, names[0], len(names), *row] for row, names in layers.items()]
    # `bench` works out every other class, so only a model with products needs that column.
    titles += ["class"] if any(row[-1] for row in rows) else []
    table.writerows([titles, *(row[: len(titles)] for row in rows)])
    return text.getvalue().rstrip("\n"), _notes(trace)
