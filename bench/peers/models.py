"""Whole networks as ONNX models, for the plugin's benchmark and tests. They are made on demand."""

import io
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

Feeds = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Network:
    model: bytes
    feeds: Feeds
    others: tuple[Feeds, ...] = ()
    """More inputs like `feeds`, for a benchmark to take in turn."""


class UNet(nn.Module):
    """Four levels down and up again, from `width` channels."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        widths = [width << level for level in range(5)]
        self.down = nn.ModuleList(map(self.block, [3, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[3::-1])
        self.merge = nn.ModuleList(self.block(2 * w, w) for w in widths[3::-1])
        self.head = nn.Conv2d(width, 1, 1)

    @staticmethod
    def block(ins: int, outs: int) -> nn.Module:
        layers: list[nn.Module] = []
        for channels in ins, outs:
            conv = nn.Conv2d(channels, outs, 3, padding=1, bias=False)
            layers += [conv, nn.BatchNorm2d(outs), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips: list[torch.Tensor] = []
        for block in self.down:
            x = block(nn.functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            x = merge(torch.cat([up(x), skip], 1))
        return torch.sigmoid(self.head(x))


def images(batch: int, height: int, width: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal((batch, 3, height, width), np.float32)


def photographs(count: int = 8, size: int = 224) -> list[NDArray[np.float32]]:
    """Seeded crops of scikit-learn's two photographs, normalised as for ImageNet."""
    from sklearn.datasets import load_sample_images
    from torchvision.transforms import v2

    torch.manual_seed(0)
    prepare = v2.Compose(
        [
            v2.ToImage(),
            v2.RandomResizedCrop(size, scale=(0.4, 1)),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    sources = [photograph.copy() for photograph in load_sample_images().images]
    return [prepare(sources[i % 2])[None].contiguous().numpy() for i in range(count)]


def export(module: nn.Module, size: int, dynamic: bool = False) -> Network:
    x = images(1, size, size)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            (torch.from_numpy(x),),
            file,
            input_names=["x"],
            dynamic_axes={"x": {0: "batch", 2: "height", 3: "width"}} if dynamic else None,
            opset_version=17,
            dynamo=False,
        )
    return Network(file.getvalue(), {"x": x})


def seeded(make: Callable[[], nn.Module], size: int, dynamic: bool = False) -> Network:
    """With random weights. Normalisations get true statistics, so that the signal never fades, and
    a positive shift, so that rounding errors do not grow from layer to layer."""
    torch.manual_seed(0)
    module = make().train()
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
            nn.init.uniform_(layer.bias, 0.5, 1.5)
    with torch.no_grad():
        module(torch.from_numpy(images(2, size, size, seed=1)))
    return export(module, size, dynamic)


def vision(name: str, size: int = 224, dynamic: bool = False) -> Network:
    """One of torchvision's architectures, seeded."""
    from torchvision.models import get_model

    return seeded(partial(get_model, name), size, dynamic)


def pretrained(name: str) -> Network:
    """One of timm's models, from the Hugging Face hub, with photographs as its inputs."""
    import timm

    first, *others = ({"x": photograph} for photograph in photographs())
    return Network(export(timm.create_model(name, pretrained=True), 224).model, first, (*others,))


def piper(phonemes: int = 120) -> Network:
    """A voice from the Hugging Face hub, with its noise set to zero."""
    from huggingface_hub import hf_hub_download

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    feeds = {
        "input": np.random.default_rng(0).integers(1, 100, (1, phonemes)),
        "input_lengths": np.array([phonemes]),
        "scales": np.array([0, 1, 0], np.float32),
    }
    return Network(Path(hf_hub_download("rhasspy/piper-voices", name)).read_bytes(), feeds)


def quantized(network: Network, form: str = "QDQ", signed: bool = False, **options: Any) -> Network:
    """Statically quantized by ONNX Runtime's own tool, in the form QDQ or QOperator."""
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        remaining = iter([network.feeds])

        def get_next(self) -> Feeds | None:
            return next(self.remaining, None)

    types = quantization.QuantType
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
        source.write_bytes(network.model)
        quantization.quantize_static(
            source,
            result,
            Samples(),
            quantization.QuantFormat[form],
            activation_type=types.QInt8 if signed else types.QUInt8,
            **{"per_channel": True} | options,
        )
        return Network(result.read_bytes(), network.feeds, network.others)


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet18": partial(pretrained, "resnet18.a1_in1k"),
    "resnet50": partial(pretrained, "resnet50.a1_in1k"),
    "mobilenet_v2": partial(pretrained, "mobilenetv2_100.ra_in1k"),
    "unet": partial(seeded, UNet, 256),
    "piper": piper,
    "resnet18_qdq": lambda: quantized(NETWORKS["resnet18"]()),
    "resnet18_qdq_int8": lambda: quantized(NETWORKS["resnet18"](), signed=True),
    "resnet18_qoperator": lambda: quantized(NETWORKS["resnet18"](), "QOperator"),
}
