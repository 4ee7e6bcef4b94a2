"""Batched, block-sparse and graph kernels for NumPy, PyTorch, CuPy and JAX, on CPUs and GPUs."""

from . import _native
from ._boolean import BitMatrix
from ._closure import Closure, closure
from ._devices import Device, devices, set_threads
from ._errors import LinAlgError
from ._files import load, save
from ._fuse import fuse
from ._gpu_array import GpuArray
from ._graph import Condensation, Graph, condensation, mutual_reach, strong_components
from ._least_squares import LstsqResult, QRResult, lstsq, pinv, qr
from ._linalg import cho_solve, cholesky, inv, solve, solve_triangular
from ._lu import LU, SignedLogarithm, det, lu_factor, lu_solve, slogdet
from ._matmul import matmul
from ._ragged import Ragged
from ._sparse import BlockSparse, SparsePlan
from ._spectral import EighResult, PolarResult, SVDResult, cond, eigh, eigvalsh, polar, svd, svdvals

__version__ = _native.version()

__all__ = [
    "LU",
    "BitMatrix",
    "BlockSparse",
    "Closure",
    "Condensation",
    "Device",
    "EighResult",
    "GpuArray",
    "Graph",
    "LinAlgError",
    "LstsqResult",
    "PolarResult",
    "QRResult",
    "Ragged",
    "SVDResult",
    "SignedLogarithm",
    "SparsePlan",
    "__version__",
    "cho_solve",
    "cholesky",
    "closure",
    "cond",
    "condensation",
    "det",
    "devices",
    "eigh",
    "eigvalsh",
    "fuse",
    "inv",
    "load",
    "lstsq",
    "lu_factor",
    "lu_solve",
    "matmul",
    "mutual_reach",
    "pinv",
    "polar",
    "qr",
    "save",
    "set_threads",
    "slogdet",
    "solve",
    "solve_triangular",
    "strong_components",
    "svd",
    "svdvals",
]

# A pickle names its class's module, and only this name is sure to last.
for _member in map(globals().get, __all__):
    if isinstance(_member, type):
        _member.__module__ = __name__
