"""Batched and block-sparse kernels for NumPy, PyTorch, CuPy and JAX, on CPUs and CUDA GPUs."""

from . import _native
from ._devices import Device, devices, set_threads
from ._errors import LinAlgError
from ._files import load, save
from ._linalg import cho_solve, cholesky, inv, solve
from ._lu import LU, det, lu_factor, lu_solve, slogdet
from ._sparse import BlockSparse, SparsePlan

__version__ = _native.version()

__all__ = [
    "LU",
    "BlockSparse",
    "Device",
    "LinAlgError",
    "SparsePlan",
    "__version__",
    "cho_solve",
    "cholesky",
    "det",
    "devices",
    "inv",
    "load",
    "lu_factor",
    "lu_solve",
    "save",
    "set_threads",
    "slogdet",
    "solve",
]
