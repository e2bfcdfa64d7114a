"""Classifies a photograph with a pretrained ResNet-18 whose convolutions patchkern runs.

Each convolution, and then the whole network, is compared with PyTorch's. Needs torch, timm,
scikit-learn and pillow, and downloads 47 MB of weights from Hugging Face the first time.
"""

import copy
import sys

import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_image
from timm.data import ImageNetInfo, create_transform, resolve_model_data_config

import patchkern as pk

MODEL = "timm/resnet18.a1_in1k"
BOUND = 1e-5


def relative_error(got: torch.Tensor, wanted: torch.Tensor) -> float:
    return float((got - wanted).norm() / wanted.norm())


class CheckedConv(torch.nn.Module):
    """Stands in for a Conv2d, and reports its error against that layer in float64."""

    def __init__(self, name: str, layer: torch.nn.Conv2d) -> None:
        super().__init__()
        self.name = name
        self.peer = copy.deepcopy(layer).double()
        self.error = float("nan")
        self.conv = pk.Conv(
            layer.weight,
            layer.bias,
            stride=layer.stride,
            dilation=layer.dilation,
            padding=layer.padding,
            groups=layer.groups,
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.from_numpy(self.conv(x))
        self.error = relative_error(y, self.peer(x.double()))
        shapes = " -> ".join("x".join(map(str, t.shape[1:])).rjust(10) for t in (x, y))
        print(f"{self.name:22} {shapes}  {self.conv.plan(x).algorithm:10} error {self.error:.1e}")
        return y


def replace_convolutions(model: torch.nn.Module) -> list[CheckedConv]:
    layers = [
        CheckedConv(name, layer)
        for name, layer in model.named_modules()
        if isinstance(layer, torch.nn.Conv2d)
    ]
    for layer in layers:
        model.set_submodule(layer.name, layer)
    return layers


@torch.no_grad()
def main() -> int:
    model = timm.create_model(f"hf-hub:{MODEL}", pretrained=True).eval()
    transform = create_transform(**resolve_model_data_config(model))
    photograph = Image.fromarray(load_sample_image("china.jpg"))
    x = transform(photograph)[None].contiguous(memory_format=torch.channels_last)

    wanted = model(x)
    layers = replace_convolutions(model)
    got = model(x)

    error = relative_error(got, wanted)
    label = ImageNetInfo().index_to_description(int(got.argmax()))
    print(f"{len(layers)} convolutions; the logits differ from PyTorch's by {error:.1e}: {label}")
    return 0 if error <= BOUND and all(layer.error <= BOUND for layer in layers) else 1


if __name__ == "__main__":
    sys.exit(main())
