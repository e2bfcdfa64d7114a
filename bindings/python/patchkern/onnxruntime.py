"""Runs ONNX models in ONNX Runtime, with patchkern as an execution provider."""

import os
import threading
from pathlib import Path
from typing import Literal

import onnxruntime as ort

from . import _core

PROVIDER = "PatchkernExecutionProvider"

_registering = threading.Lock()


def library_path() -> Path:
    """The plugin's shared library, as `register_execution_provider_library` takes it."""
    path = Path(_core.__file__).with_name("libpatchkern_onnxruntime.so")
    if not path.exists():
        raise ImportError(
            "patchkern was built without its ONNX Runtime plugin, as the headers of ONNX Runtime "
            "1.23 or later were not found; add their prefix to CMAKE_PREFIX_PATH and install again"
        )
    return path


def register() -> None:
    """Makes `PROVIDER` known to ONNX Runtime. Calling it again does nothing."""
    if not hasattr(ort, "register_execution_provider_library"):
        raise ImportError(f"onnxruntime is {ort.__version__}; the plugin needs 1.23 or later")
    with _registering:
        if all(device.ep_name != PROVIDER for device in ort.get_ep_devices()):
            ort.register_execution_provider_library(PROVIDER, str(library_path()))


def session(
    model: str | os.PathLike[str] | bytes,
    options: ort.SessionOptions | None = None,
    *,
    claim: Literal["gainful", "all"] = "gainful",
) -> ort.InferenceSession:
    """An `InferenceSession` with the plugin in front of the CPU provider.

    `model` is a path or a serialised model. With `claim="all"`, the plugin takes every node that
    it can run, even where the CPU provider would be as fast.
    """
    register()
    options = options or ort.SessionOptions()
    settings = {"threads": str(max(options.intra_op_num_threads, 0)), "claim": claim}
    providers = None
    if PROVIDER in ort.get_available_providers():
        providers = [(PROVIDER, settings), "CPUExecutionProvider"]
    elif not options.has_providers():  # early releases take a plugin only through the options
        devices = [device for device in ort.get_ep_devices() if device.ep_name == PROVIDER]
        options.add_provider_for_devices(devices, settings)
    made = ort.InferenceSession(model, options, providers=providers, enable_fallback=False)
    if made.get_providers()[0] != PROVIDER:
        raise ValueError(f"options already puts {made.get_providers()[0]} in front of the plugin")
    return made
