"""Times whole networks through the plugin, beside ONNX Runtime alone and OpenVINO.

The engines take turns, after their results have been verified. A turn runs each of the network's
inputs in order, so that no branch predictor learns one, and an engine's time is the mean over the
inputs of the fastest run on each. The ratio is to the faster peer.
A network is one of the names below, an architecture of torchvision's, or an .onnx file.
"""

import argparse
import itertools
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

import patchkern.onnxruntime

NAMES = (
    "vae_decoder esrgan style_transfer kokoro piper unet resnet18 resnet50 yolov8n mobilenet_v2 "
    "efficientnet_b0 mobilenet_v3 convnext_tiny resnet18_fp16 resnet50_fp16 mobilenet_v2_fp16 "
    "resnet18_qdq resnet18_qdq_int8 resnet18_qoperator resnet18_dynamic resnet50_qdq "
    "mobilenet_v2_qdq mobilenet_v3_qdq efficientnet_b0_qdq yolov8n_qdq yolov8n_qoperator"
)
CORES = sorted(os.sched_getaffinity(0))
Feeds = dict[str, NDArray[Any]]
Engine = Callable[[Feeds], list[NDArray[Any]]]


def make(name: str, path: Path) -> None:
    import models

    network = models.NETWORKS[name]() if name in models.NETWORKS else models.vision(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    feeds = [network.feeds, *network.others]
    stacked: dict[str, Any] = {name: np.stack([one[name] for one in feeds]) for name in feeds[0]}
    np.savez(path.with_suffix(".inputs.npz"), **stacked)
    path.write_bytes(network.model)


def read_feeds(path: Path, session: ort.InferenceSession) -> list[Feeds]:
    """From the .inputs.npz beside the model, whose first axis counts the inputs, or the one input
    in its .npz; or else random floats, with 1 for each open dim."""
    if path.with_suffix(".inputs.npz").exists():
        stacked = dict(np.load(path.with_suffix(".inputs.npz")))
        return [dict(zip(stacked, one, strict=True)) for one in zip(*stacked.values(), strict=True)]
    if path.with_suffix(".npz").exists():
        return [dict(np.load(path.with_suffix(".npz")))]
    draw = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    shapes = {
        input.name: [dim if isinstance(dim, int) else 1 for dim in input.shape]
        for input in session.get_inputs()
    }
    return [{name: draw(shape) for name, shape in shapes.items()} for _ in range(4)]


def session_options(threads: int) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if 1 < threads <= len(CORES):
        # The scheduler may wake a worker on its caller's core, and then leave it there.
        workers = ";".join(str(core + 1) for core in CORES[1:threads])
        options.add_session_config_entry("session.intra_op_thread_affinities", workers)
    return options


def openvino_engine(path: Path, threads: int) -> Engine | None:
    """In float32, tuned for latency. None if OpenVINO is missing, or cannot take the model."""
    # Its package would import the model converter, which reports its use over the network.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    try:
        import openvino

        request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    except (ImportError, RuntimeError) as error:
        reason = str(error).strip().splitlines()[-1]
        print(f"No OpenVINO for {path.stem}: {reason}", file=sys.stderr)
        return None
    return lambda feeds: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())


def race(engines: list[Engine], inputs: list[Feeds], seconds: float, pause: float) -> list[float]:
    """A turn starts with a pause, for the last engine's threads to fall asleep. It has at least
    three runs, so that an engine finds its own weights in the caches."""
    best = np.full((len(engines), len(inputs)), np.inf)
    end = time.perf_counter() + seconds
    while np.isinf(best).any() or time.perf_counter() < end:
        for times, engine in zip(best, engines, strict=True):
            time.sleep(pause)
            os.sched_setaffinity(0, CORES[:1])
            turn = time.perf_counter()
            for run in itertools.count():
                start = time.perf_counter()
                if run > max(2, len(inputs)) and start > turn + seconds / 50:
                    break
                index = run % len(inputs)
                engine(inputs[index])
                times[index] = min(times[index], time.perf_counter() - start)
    os.sched_setaffinity(0, CORES)
    return list(best.mean(axis=1))


def error_of(engine: Engine, reference: Engine, inputs: list[Feeds]) -> float:
    errors = [
        np.linalg.norm(got.astype(float) - want) / (np.linalg.norm(want.astype(float)) or 1)
        for feeds in inputs[:2]
        for got, want in zip(engine(feeds), reference(feeds), strict=True)
    ]
    return float(np.max(errors))  # which keeps a NaN, as max does not


def compare(path: Path, threads: int, seconds: float) -> str:
    session = ort.InferenceSession(path, session_options(threads), ["CPUExecutionProvider"])
    inputs = read_feeds(path, session)
    plain = partial(session.run, None)
    ours = partial(patchkern.onnxruntime.session(path, session_options(threads)).run, None)
    # In a quantized network, a value that rounds the other way is off by a whole step.
    bound = 5e-2 if b"QuantizeLinear" in path.read_bytes() else 1e-4
    bound = 1e-3 if path.stem.endswith("fp16") else bound
    error = error_of(ours, plain, inputs)
    if not error <= bound:
        # Kokoro accumulates phases, so the runtime's own optimisations change its output as much.
        settings = session_options(threads)
        settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        raw = ort.InferenceSession(path, settings, ["CPUExecutionProvider"])
        bound = 2 * error_of(partial(raw.run, None), plain, inputs)
        print(f"{path.stem} differs from itself by {bound / 2:.1e} unoptimised.", file=sys.stderr)
    if not error <= bound:
        raise SystemExit(f"{path.stem}: the relative error is {error:.1e}")
    other = openvino_engine(path, threads)
    if other and not error_of(other, plain, inputs) <= bound:
        print(f"OpenVINO disagrees on {path.stem}, and is left out.", file=sys.stderr)
        other = None
    own, *peers = race(
        [ours, plain, *([other] if other else [])], inputs, seconds, 0.1 * (threads > 1)
    )
    times = [f"{seconds * 1e3:12.3f}" for seconds in (own, *peers)] + [f"{'-':>12}"]
    return f"{path.stem:24} {threads:7} {' '.join(times[:3])} {min(peers) / own:7.2f}x {error:8.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NAMES.split(), help=f"default: {NAMES}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=5, help="for each row")
    parser.add_argument("--folder", type=Path, default=Path("build/networks"), help="for models")
    arguments = parser.parse_args()
    if max(arguments.threads) > len(CORES):
        cause = " (OMP_PROC_BIND ties it: unset that)" if "OMP_PROC_BIND" in os.environ else ""
        print(f"Threads will share cores: this process has {len(CORES)}{cause}.", file=sys.stderr)
    print(f"ONNX Runtime {ort.__version__}")
    columns = " ".join(f"{name + ', ms':>12}" for name in ("plugin", "alone", "OpenVINO"))
    print(f"{'network':24} threads {columns} {'ratio':>8} {'error':>8}")
    for name in arguments.networks:
        path = Path(name) if name.endswith(".onnx") else arguments.folder / f"{name}.onnx"
        if not path.exists() and not name.endswith(".onnx"):
            make(name, path)
        for threads in arguments.threads:
            print(compare(path, threads, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
