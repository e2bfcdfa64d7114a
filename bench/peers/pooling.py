"""Times pooling, or patch extraction, beside PyTorch, from Python. Results are verified first.

To hold both sides to AVX2, set PATCHKERN_ISA=avx2, ATEN_CPU_CAPABILITY=avx2 and
ONEDNN_MAX_CPU_ISA=AVX2.
"""

import argparse
import math
import random
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from timing import best_seconds

import patchkern as pk

Runner = Callable[[], Any]


@dataclass(frozen=True)
class Layer:
    op: str
    shape: tuple[int, ...]
    kernel: int | None
    stride: int = 1
    padding: int = 0

    def __str__(self) -> str:
        window = f"k{self.kernel} s{self.stride} p{self.padding}" if self.kernel else "global"
        return f"{self.op} {'x'.join(map(str, self.shape))} {window}"


POOLS = [
    Layer("max", (1, 64, 112, 112), 3, 2, 1),  # ResNet
    Layer("max", (1, 64, 224, 224), 2, 2),  # VGG
    Layer("max", (1, 512, 28, 28), 2, 2),
    Layer("max", (1, 256, 13, 13), 3, 2),  # AlexNet
    Layer("max", (1, 512, 14, 14), 3, 1, 1),  # GoogLeNet
    Layer("max", (1, 256, 20, 20), 5, 1, 2),  # YOLO
    Layer("max", (1, 64, 16, 56, 56), 2, 2),  # C3D
    Layer("max", (1, 128, 4000), 4, 4),  # M5
    Layer("argmax", (1, 128, 56, 56), 2, 2),  # SegNet
    Layer("avg", (1, 288, 35, 35), 3, 1, 1),  # Inception
    Layer("avg", (1, 768, 17, 17), 5, 3),
    Layer("avg", (1, 128, 56, 56), 2, 2),  # DenseNet
    Layer("avg", (1, 2048, 7, 7), None),  # ResNet
    Layer("avg", (1, 96, 56, 56), None),  # EfficientNet
]
PATCHES = [
    Layer(op, *layer)
    for op in ("unfold", "fold")
    for layer in [
        ((1, 3, 224, 224), 7, 2, 3),
        ((1, 3, 224, 224), 16, 16, 0),
        ((1, 64, 56, 56), 3, 1, 1),
        ((1, 128, 56, 56), 3, 2, 1),
        ((1, 256, 14, 14), 3, 1, 1),
        ((1, 512, 7, 7), 3, 1, 1),
    ]
]


def random_layers(ops: list[str], seed: int) -> Iterator[Layer]:
    draw = random.Random(seed)
    while True:
        op = draw.choice(ops)
        rank = 2 if "fold" in op else draw.choice([1, 2, 2, 2, 3])
        size = [draw.randint(7, (5000, 130, 30)[rank - 1]) for _ in range(rank)]
        channels = draw.choice([3, 16, 64, 256, draw.randint(1, 400), 8 * draw.randint(1, 64)])
        shape = (draw.choice([1, 1, 2, 4]), channels, *size)
        kernel = draw.choice([2, 2, 3, 3, 3, 4, 5, 7, 3 if "fold" in op else 0])
        stride = draw.choice([1, 2, 2, kernel])
        if math.prod(shape) < (3e5 if "fold" in op else 2e6):
            yield Layer(op, shape, kernel or None, stride, draw.choice([0, kernel // 2]))


def pool_runners(layer: Layer, x: torch.Tensor, threads: int) -> tuple[Runner, Runner]:
    array, rank, kind = x.numpy(), x.ndim - 2, layer.op.removeprefix("arg")
    ours = pk.max_pool if kind == "max" else pk.avg_pool
    window = {"stride": layer.stride, "padding": layer.padding} if layer.kernel else {}
    options: dict[str, Any] = {"return_indices": True} if layer.op == "argmax" else {}
    theirs = getattr(F, f"{'' if layer.kernel else 'adaptive_'}{kind}_pool{rank}d")
    if kind == "avg" and layer.kernel:
        options["count_include_pad"] = False
    options |= window
    return (
        lambda: ours(array, layer.kernel, threads=threads, **options),
        lambda: theirs(x, layer.kernel or 1, **options),
    )


def patch_runners(layer: Layer, x: torch.Tensor, threads: int) -> tuple[Runner, Runner]:
    array, size, kernel = x.numpy(), x.shape[2:], layer.kernel or 1
    window: dict[str, Any] = {"stride": layer.stride, "padding": layer.padding}
    if layer.op == "unfold":
        return (
            lambda: pk.unfold(array, kernel, threads=threads, **window),
            lambda: F.unfold(x, kernel, **window),
        )
    patches = pk.unfold(array, kernel, **window)
    tensor = torch.from_numpy(patches)
    return (
        lambda: pk.fold(patches, size, kernel, threads=threads, **window),
        lambda: F.fold(tensor, size, kernel, **window),
    )


def compare(layer: Layer, channels_last: bool, threads: int, budget: float) -> list[float]:
    x = torch.randn(layer.shape)
    if channels_last:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    ours, theirs = (patch_runners if "fold" in layer.op else pool_runners)(layer, x, threads)
    got, want = (ours(), theirs()) if layer.op == "argmax" else ([ours()], [theirs()])
    for a, b in zip(got, want, strict=True):
        if not np.allclose(a, b.numpy(), rtol=1e-5, atol=1e-5):
            raise SystemExit(f"{layer}: the results differ")
    return best_seconds((ours, theirs), budget)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patches", action="store_true", help="time unfold and fold")
    parser.add_argument("--random", type=int, metavar="COUNT", help="draw that many layers")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--time", type=float, default=30, help="milliseconds for each runner")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    layers = PATCHES if args.patches else POOLS
    if args.random:
        drawn = random_layers([layer.op for layer in layers], args.seed)
        layers = [next(drawn) for _ in range(args.random)]

    print(f"{'microseconds':40}{'channels-first':>27}{'channels-last':>27}")
    print(" " * 40 + f"{'patchkern':>10}{'PyTorch':>10}{'ratio':>7}" * 2)
    ratios = []
    for layer in layers:
        times = [compare(layer, last, args.threads, args.time / 1e3) for last in (False, True)]
        ratios.append([theirs / ours for ours, theirs in times])
        cells = [f"{a * 1e6:10.1f}{b * 1e6:10.1f}{b / a:7.2f}" for a, b in times]
        print(f"{layer!s:40}" + "".join(cells))
    for name, summary in ("geometric mean", statistics.geometric_mean), ("worst", min):
        print(
            f"{name:40}" + "".join(f"{summary(side):27.2f}" for side in zip(*ratios, strict=True))
        )


if __name__ == "__main__":
    main()
