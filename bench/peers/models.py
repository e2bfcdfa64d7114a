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
from architectures import UNet, Yolo, esrgan, style_transfer, vae_decoder
from numpy.typing import NDArray
from torch import nn

Feeds = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Network:
    model: bytes
    feeds: Feeds
    others: tuple[Feeds, ...] = ()
    """More inputs like `feeds`, for a benchmark to take in turn."""


def images(
    batch: int, height: int, width: int, seed: int = 0, channels: int = 3
) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal((batch, channels, height, width), np.float32)


def channels_of(module: nn.Module) -> int:
    return next(layer.in_channels for layer in module.modules() if isinstance(layer, nn.Conv2d))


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
    x = images(1, size, size, channels=channels_of(module))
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


def settled(make: Callable[[], nn.Module], size: int) -> nn.Module:
    """With random weights. Normalisations get true statistics, so that the signal never fades, and
    a positive shift, so that rounding errors do not grow from layer to layer."""
    torch.manual_seed(0)
    module = make().train()
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
            nn.init.uniform_(layer.bias, 0.5, 1.5)
    with torch.no_grad():
        module(torch.from_numpy(images(2, size, size, 1, channels_of(module))))
    return module


def seeded(make: Callable[[], nn.Module], size: int, dynamic: bool = False) -> Network:
    return export(settled(make, size), size, dynamic)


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


def kokoro(tokens: int = 40) -> Network:
    """From the Hugging Face hub, with a random voice."""
    from huggingface_hub import hf_hub_download

    random = np.random.default_rng(0)
    feeds = {
        "input_ids": random.integers(1, 150, (1, tokens)),
        "style": random.standard_normal((1, 256), np.float32) / 10,
        "speed": np.ones(1, np.float32),
    }
    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    return Network(Path(path).read_bytes(), feeds)


def halved(network: Network) -> Network:
    """In float16, by ONNX Runtime's own tool, with float32 inputs and outputs."""
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    with warnings.catch_warnings(action="ignore"):
        model = convert_float_to_float16(onnx.load_from_string(network.model), keep_io_types=True)
    return Network(model.SerializeToString(), network.feeds, network.others)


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


def dynamically_quantized(network: Network) -> Network:
    """By ONNX Runtime's own tool. Each layer's input is quantized anew in every run."""
    from onnxruntime import quantization

    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
        source.write_bytes(network.model)
        quantization.quantize_dynamic(source, result, weight_type=quantization.QuantType.QUInt8)
        return Network(result.read_bytes(), network.feeds, network.others)


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet18": partial(pretrained, "resnet18.a1_in1k"),
    "resnet50": partial(pretrained, "resnet50.a1_in1k"),
    "mobilenet_v2": partial(pretrained, "mobilenetv2_100.ra_in1k"),
    "unet": partial(seeded, UNet, 256),
    "efficientnet_b0": partial(pretrained, "efficientnet_b0.ra_in1k"),
    "mobilenet_v3": partial(pretrained, "mobilenetv3_large_100.ra_in1k"),
    "convnext_tiny": partial(vision, "convnext_tiny"),
    "vae_decoder": partial(seeded, vae_decoder, 24),
    "esrgan": partial(seeded, esrgan, 128),
    "style_transfer": partial(seeded, style_transfer, 256),
    "yolov8n": partial(seeded, Yolo, 640),
    "piper": piper,
    "kokoro": kokoro,
    "resnet18_dyn": partial(vision, "resnet18", dynamic=True),
    "resnet34_dyn": partial(vision, "resnet34", dynamic=True),
    "resnet18_fp16": lambda: halved(NETWORKS["resnet18"]()),
    "resnet50_fp16": lambda: halved(NETWORKS["resnet50"]()),
    "mobilenet_v2_fp16": lambda: halved(NETWORKS["mobilenet_v2"]()),
    "resnet18_qdq": lambda: quantized(NETWORKS["resnet18"]()),
    "resnet18_qdq_int8": lambda: quantized(NETWORKS["resnet18"](), signed=True),
    "resnet18_qoperator": lambda: quantized(NETWORKS["resnet18"](), "QOperator"),
    "resnet18_dynamic": lambda: dynamically_quantized(NETWORKS["resnet18"]()),
    "resnet50_qdq": lambda: quantized(NETWORKS["resnet50"]()),
    "mobilenet_v2_qdq": lambda: quantized(NETWORKS["mobilenet_v2"]()),
    "mobilenet_v3_qdq": lambda: quantized(NETWORKS["mobilenet_v3"]()),
    "efficientnet_b0_qdq": lambda: quantized(NETWORKS["efficientnet_b0"]()),
    "yolov8n_qdq": lambda: quantized(NETWORKS["yolov8n"]()),
    "yolov8n_qoperator": lambda: quantized(NETWORKS["yolov8n"](), "QOperator"),
}
