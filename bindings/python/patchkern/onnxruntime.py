"""Runs ONNX models in ONNX Runtime, with patchkern as an execution provider."""

import contextlib
import importlib.util
import os
import threading
from pathlib import Path
from typing import Literal

import onnxruntime as ort

PROVIDER = "PatchkernExecutionProvider"

_registering = threading.Lock()
os.register_at_fork(
    before=_registering.acquire,
    after_in_parent=_registering.release,
    after_in_child=_registering.release,
)


def library_path() -> Path:
    """The plugin's shared library, as `register_execution_provider_library` takes it."""
    extension = importlib.util.find_spec("._core", __package__)  # found, but not loaded
    beside = extension.origin if extension and extension.origin else __file__
    path = Path(beside).with_name("libpatchkern_onnxruntime.so")
    if not path.exists():
        raise ImportError(
            "patchkern was built without its ONNX Runtime plugin; install it with pip, or "
            "configure CMake with -DPATCHKERN_ONNXRUNTIME=ON"
        )
    return path


def register() -> None:
    """Makes `PROVIDER` known to ONNX Runtime. Calling it again does nothing."""
    if not hasattr(ort, "register_execution_provider_library"):
        raise ImportError(f"onnxruntime is {ort.__version__}; the plugin needs 1.23 or later")
    with _registering:
        if all(device.ep_name != PROVIDER for device in ort.get_ep_devices()):
            ort.register_execution_provider_library(PROVIDER, str(library_path()))


def _put_in_options(options: ort.SessionOptions, settings: dict[str, str]) -> None:
    """Early releases take a plugin only through the options, which keep it for later sessions."""
    if not options.has_providers():
        devices = [device for device in ort.get_ep_devices() if device.ep_name == PROVIDER]
        options.add_provider_for_devices(devices, {})
    for name, value in settings.items():
        key = f"ep.{PROVIDER.lower()}.{name}"
        with contextlib.suppress(RuntimeError):  # the entry is not there
            if options.get_session_config_entry(key) == value:
                continue  # the runtime would warn of writing it again
        options.add_session_config_entry(key, value)


def session(
    model: str | os.PathLike[str] | bytes,
    options: ort.SessionOptions | None = None,
    *,
    claim: Literal["gainful", "all"] = "gainful",
    algorithm: str = "auto",
    transform_limit: int | None = None,
    profile: str | os.PathLike[str] | None = None,
) -> ort.InferenceSession:
    """An `InferenceSession` with the plugin in front of the CPU provider.

    `model` is a path or a serialised model. With `claim="all"`, the plugin takes every node that
    it can run, even where the CPU provider would be as fast. `algorithm` is any that `Conv` takes,
    such as "direct"; a layer that it cannot run is planned as usual. `transform_limit` bounds
    the bytes of transformed weights that the whole session keeps. Every run appends the times of
    the plugin's steps to the file `profile`.
    """
    register()
    options = options or ort.SessionOptions()
    threads = str(max(options.intra_op_num_threads, 0))
    settings = {"threads": threads, "claim": claim, "algorithm": algorithm}
    settings["transform_limit"] = "auto" if transform_limit is None else str(transform_limit)
    if profile is not None:
        settings["profile"] = os.fspath(profile)
    providers = None
    if PROVIDER in ort.get_available_providers():
        providers = [(PROVIDER, settings), "CPUExecutionProvider"]
    else:
        _put_in_options(options, settings)
    made = ort.InferenceSession(model, options, providers=providers, enable_fallback=False)
    if made.get_providers()[0] != PROVIDER:
        raise ValueError(f"options already puts {made.get_providers()[0]} in front of the plugin")
    return made
