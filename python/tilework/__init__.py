"""Batched small-matrix kernels for NumPy, PyTorch, CuPy and JAX arrays, on CPUs and CUDA GPUs."""

from . import _native
from ._devices import Device, devices, set_threads
from ._errors import LinAlgError
from ._files import load, save
from ._linalg import cho_solve, cholesky, solve

__version__ = _native.version()

__all__ = [
    "Device",
    "LinAlgError",
    "__version__",
    "cho_solve",
    "cholesky",
    "devices",
    "load",
    "save",
    "set_threads",
    "solve",
]
