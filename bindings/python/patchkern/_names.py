"""The package's public names."""

from ._core import __version__, algorithms, copyto, isas
from .conv import Conv, PlanInfo
from .filters import Fir, FirInfo, convolve, correlate
from .graph import Graph, Program
from .patch import Patch
from .patches import fold, unfold
from .pool import avg_pool, lp_pool, max_pool, sum_pool
from .quantized import Encoding, QuantizedConv
from .resampling import Resampler, ResamplerInfo, lowpass, resample
from .shape import Shape
from .stream import Stream
from .tensor import Fill, Tensor

__all__ = [
    "Conv",
    "Encoding",
    "Fill",
    "Fir",
    "FirInfo",
    "Graph",
    "Patch",
    "PlanInfo",
    "Program",
    "QuantizedConv",
    "Resampler",
    "ResamplerInfo",
    "Shape",
    "Stream",
    "Tensor",
    "__version__",
    "algorithms",
    "avg_pool",
    "convolve",
    "copyto",
    "correlate",
    "fold",
    "isas",
    "lowpass",
    "lp_pool",
    "max_pool",
    "resample",
    "sum_pool",
    "unfold",
]
