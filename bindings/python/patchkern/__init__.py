"""SIMD kernels for convolution, pooling and FIR filtering on CPUs."""

from ._core import __version__ as __version__
from ._core import algorithms as algorithms
from ._core import copyto as copyto
from ._core import isas as isas
from .conv import Conv as Conv
from .conv import PlanInfo as PlanInfo
from .filters import Fir as Fir
from .filters import FirInfo as FirInfo
from .filters import convolve as convolve
from .filters import correlate as correlate
from .graph import Graph as Graph
from .graph import Program as Program
from .patch import Patch as Patch
from .patches import fold as fold
from .patches import unfold as unfold
from .pool import avg_pool as avg_pool
from .pool import lp_pool as lp_pool
from .pool import max_pool as max_pool
from .pool import sum_pool as sum_pool
from .quantized import Encoding as Encoding
from .quantized import QuantizedConv as QuantizedConv
from .shape import Shape as Shape
from .stream import Stream as Stream
from .tensor import Fill as Fill
from .tensor import Tensor as Tensor
