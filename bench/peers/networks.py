"""Times whole networks in ONNX Runtime with all its optimisations, with the plugin and without.

The two sessions take turns, and each one's fastest run counts. Results are verified first.
A network is one of the names below, an architecture of torchvision's, or an .onnx file.
"""

import argparse
import math
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

import patchkern.onnxruntime

NAMES = (
    "resnet18 resnet50 mobilenet_v2 unet piper resnet18_qdq resnet18_qdq_int8 resnet18_qoperator"
)
CORES = sorted(os.sched_getaffinity(0))
Feeds = dict[str, NDArray[Any]]


def make(name: str, path: Path) -> None:
    import models

    network = models.NETWORKS[name]() if name in models.NETWORKS else models.vision(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path.with_suffix(".npz"), **network.feeds)
    path.write_bytes(network.model)


def read_feeds(path: Path, session: ort.InferenceSession) -> Feeds:
    """From the .npz beside the model, or else random floats with 1 for each open dim."""
    if path.with_suffix(".npz").exists():
        return dict(np.load(path.with_suffix(".npz")))
    draw = np.random.default_rng(0).standard_normal
    return {
        input.name: draw([dim if isinstance(dim, int) else 1 for dim in input.shape], np.float32)
        for input in session.get_inputs()
    }


def session_options(threads: int) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if 1 < threads <= len(CORES):
        # The scheduler may wake a worker on its caller's core, and then leave it there.
        workers = ";".join(str(core + 1) for core in CORES[1:threads])
        options.add_session_config_entry("session.intra_op_thread_affinities", workers)
    # Or else the idle session's threads would spin on the cores of the one being timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def race(sessions: list[ort.InferenceSession], feeds: Feeds, seconds: float) -> list[float]:
    """A turn is at least three runs, so that a session finds its own weights in the caches."""
    os.sched_setaffinity(0, CORES[:1])
    best = [math.inf] * len(sessions)
    end = time.perf_counter() + seconds
    while math.inf in best or time.perf_counter() < end:
        for i, session in enumerate(sessions):
            turn, runs = time.perf_counter(), 0
            while runs < 3 or time.perf_counter() < turn + seconds / 50:
                start = time.perf_counter()
                session.run(None, feeds)
                best[i] = min(best[i], time.perf_counter() - start)
                runs += 1
    os.sched_setaffinity(0, CORES)
    return best


def compare(path: Path, threads: int, seconds: float) -> str:
    plain = ort.InferenceSession(path, session_options(threads), providers=["CPUExecutionProvider"])
    ours = patchkern.onnxruntime.session(path, session_options(threads))
    feeds = read_feeds(path, plain)
    errors = [
        np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want.astype(float))
        for got, want in zip(ours.run(None, feeds), plain.run(None, feeds), strict=True)
    ]
    error = np.max(errors)  # which keeps a NaN, as max does not
    # In a quantized network, a value that rounds the other way is off by a whole step.
    if not error <= (5e-2 if b"QuantizeLinear" in path.read_bytes() else 1e-4):
        raise SystemExit(f"{path.stem}: the relative error is {error:.1e}")
    without, with_plugin = race([plain, ours], feeds, seconds)
    times = f"{without * 1e3:10.3f} {with_plugin * 1e3:10.3f} {without / with_plugin:7.2f}x"
    return f"{path.stem:24} {threads:7} {times} {error:8.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NAMES.split(), help=f"default: {NAMES}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=2, help="for each row")
    parser.add_argument("--folder", type=Path, default=Path("build/networks"), help="for models")
    arguments = parser.parse_args()
    if max(arguments.threads) > len(CORES):
        cause = " (OMP_PROC_BIND ties it: unset that)" if "OMP_PROC_BIND" in os.environ else ""
        print(f"Threads will share cores: this process has {len(CORES)}{cause}.", file=sys.stderr)
    print(f"ONNX Runtime {ort.__version__}")
    print(f"{'network':24} threads {'alone, ms':>10} {'plugin, ms':>10} {'ratio':>8} {'error':>8}")
    for name in arguments.networks:
        path = Path(name) if name.endswith(".onnx") else arguments.folder / f"{name}.onnx"
        if not path.exists() and not name.endswith(".onnx"):
            make(name, path)
        for threads in arguments.threads:
            print(compare(path, threads, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
