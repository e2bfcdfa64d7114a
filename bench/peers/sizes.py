"""Measures what changing input sizes cost a session, with the plugin and without.

Each engine runs in a new process, on one thread. It loads the model and then runs 30 sizes, twice
each. The table gives the memory that the process has gained by then, the time to load and run once,
and over the other sizes the worst ratio of a first run to the runtime's own first run. Then
come the speeds of the second runs, over the runtime's and over the plugin's with no bound on its
transformed weights. The engines take turns for a few rounds, and each time is the best of those.
"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime as ort
from networks import Feeds, make, session_options

import patchkern.onnxruntime

SIZES = 30
UNBOUNDED = 2**60


class Result(NamedTuple):
    mebibytes: float
    loading: float
    first: list[float]
    second: list[float]


def inputs(name: str) -> list[Feeds]:
    random = np.random.default_rng(0)
    if name == "kokoro":
        voice = {"style": np.zeros((1, 256), np.float32), "speed": np.ones(1, np.float32)}
        lengths = random.permutation(SIZES) + 8
        return [{"input_ids": random.integers(1, 150, (1, n)), **voice} for n in lengths]
    sides = [(224, 224), *random.integers(96, 513, (SIZES - 1, 2))]
    return [{"input": random.standard_normal((1, 3, *side), np.float32)} for side in sides]


def resident() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def measure(path: Path, with_plugin: bool, limit: int | None) -> Result:
    feeds = inputs(path.stem)
    before, start = resident(), time.perf_counter()
    if with_plugin:
        session = patchkern.onnxruntime.session(path, session_options(1), transform_limit=limit)
    else:
        session = ort.InferenceSession(path, session_options(1), ["CPUExecutionProvider"])
    names = [one.name for one in session.get_inputs()]
    clock = [time.perf_counter()]
    for one in feeds:
        for _ in range(2):
            session.run(None, dict(zip(names, one.values(), strict=True)))
            clock.append(time.perf_counter())
    runs = list(np.diff(clock))
    return Result(resident() - before, clock[1] - start, runs[2::2], runs[3::2])


def best_of(results: list[Result]) -> Result:
    return Result(*(np.min(field, axis=0) for field in zip(*results, strict=True)))


def compare(path: Path, limit: int | None, rounds: int) -> str:
    engines = [(True, limit), (False, None), (True, UNBOUNDED)]
    results: list[list[Result]] = [[] for _ in engines]
    for _ in range(rounds):
        for found, engine in zip(results, engines, strict=True):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                found.append(pool.submit(measure, path, *engine).result())
    ours, theirs, unbounded = (best_of(found) for found in results)
    pairs = (ours.mebibytes, theirs.mebibytes), (ours.loading * 1e3, theirs.loading * 1e3)
    columns = "".join(f"{f'{a:.0f} / {b:.0f} = {a / b:.2f}':>22}" for a, b in pairs)
    stall = max(np.divide(ours.first, theirs.first))
    speeds = "".join(f"{sum(one.second) / sum(ours.second):13.2f}x" for one in (theirs, unbounded))
    return f"{path.stem:16}{columns}{stall:11.2f}{speeds}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=["resnet18_dyn", "resnet34_dyn", "kokoro"])
    parser.add_argument("--folder", type=Path, default=Path("build/networks"), help="for models")
    parser.add_argument("--transform-limit", type=int, help="in bytes")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(
        f"{'network':16}{'memory, MiB':>22}{'loading, ms':>22}{'first run':>11}"
        f"{'over runtime':>14}{'over no limit':>14}"
    )
    for name in arguments.networks:
        path = arguments.folder / f"{name}.onnx"
        if not path.exists():
            make(name, path)
        print(compare(path, arguments.transform_limit, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
