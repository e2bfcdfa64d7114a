"""SIMD kernels for convolution, pooling, FIR filtering and resampling on CPUs."""

import importlib as _importlib
import importlib.util as _util
import typing as _typing

if _typing.TYPE_CHECKING:
    from ._names import *  # noqa: F403
else:
    # The extension loads OpenMP, which can tie the process to one core. So it is loaded at the
    # first use of a name, and never for a program that uses only `patchkern.onnxruntime`.
    def _load() -> dict[str, object]:
        names = _importlib.import_module("._names", __name__)
        globals().update({name: getattr(names, name) for name in names.__all__})
        globals()["__all__"] = names.__all__
        return globals()

    def __getattr__(name: str) -> object:
        if name.isidentifier() and _util.find_spec(f".{name}", __name__):
            return _importlib.import_module(f".{name}", __name__)
        if name not in _load():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted(_load())
