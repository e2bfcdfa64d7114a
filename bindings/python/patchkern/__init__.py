"""SIMD kernels for convolution, pooling and FIR filtering on CPUs."""

from ._core import __version__ as __version__
from ._core import isas as isas
from .patch import Patch as Patch
