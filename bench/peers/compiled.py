"""Times torch.compile's patchkern backend, beside eager channels-last and Inductor with freezing.

The engines take turns as in networks.py, after their results have been verified. The ratio is to
the faster peer. A network is a name of timm's with a dot, which is pretrained, or an architecture
of torchvision's, which is seeded. All run on photographs. Inductor needs a C++ compiler.
"""

import argparse
import copy
from functools import partial
from typing import Any

import models
import timm
import torch
import torchvision
from networks import race
from torch import nn

from patchkern.torch import backend

NAMES = (
    "resnet18.a1_in1k resnet50.a1_in1k efficientnet_b0.ra_in1k vgg11 googlenet squeezenet1_1 "
    "densenet121 mobilenet_v2 mobilenet_v3_large shufflenet_v2_x1_0 regnet_y_400mf convnext_tiny"
)


def load(name: str) -> nn.Module:
    if "." in name:
        return timm.create_model(name, pretrained=True).eval()
    return models.settled(partial(torchvision.models.get_model, name), 224).eval()


def compare(name: str, threads: int, seconds: float) -> str:
    torch._dynamo.reset()
    torch.set_num_threads(threads)
    last = torch.channels_last
    eager = load(name).to(memory_format=last)
    inputs: list[Any] = [torch.from_numpy(x).to(memory_format=last) for x in models.photographs()]
    engines = [
        torch.compile(eager, backend=backend),
        eager,
        torch.compile(copy.deepcopy(eager), options={"freezing": True}),
    ]
    with torch.no_grad():
        want = eager(inputs[0])
        errors = [float((engine(inputs[0]) - want).norm() / want.norm()) for engine in engines]
        if not all(error <= 1e-4 for error in errors):
            raise SystemExit(f"{name}: the relative errors are {errors}")
        own, *peers = race(engines, inputs, seconds, 0)
    times = " ".join(f"{time * 1e3:14.3f}" for time in (own, *peers))
    return f"{name:24} {threads:7} {times} {min(peers) / own:7.2f}x {errors[0]:8.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NAMES.split(), help=f"default: {NAMES}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=5, help="for each row")
    arguments = parser.parse_args()
    print(f"PyTorch {torch.__version__}")
    columns = " ".join(f"{name + ', ms':>14}" for name in ("patchkern", "eager", "Inductor"))
    print(f"{'network':24} threads {columns} {'ratio':>8} {'error':>8}")
    for name in arguments.networks:
        for threads in arguments.threads:
            print(compare(name, threads, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
