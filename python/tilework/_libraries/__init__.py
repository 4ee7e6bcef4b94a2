"""Finds an array's library. Only NumPy is imported; the others are found among the modules that the
caller has loaded."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._base import CONTAINERS, ON_CPU, Library, Shape, promoted, too_wide
from ._cupy import CuPy
from ._jax import Jax
from ._numpy import NumPy

__all__ = [
    "CONTAINERS",
    "NUMPY",
    "ON_CPU",
    "Jax",
    "Library",
    "Shape",
    "library_for_module",
    "library_of",
    "promoted",
    "register",
    "too_wide",
]

_by_type: dict[type, Library] = {}
_by_module: dict[str, Library] = {}


def register(array_type: type, library: Library) -> None:
    _by_type[array_type] = library


def _torch_library(_: object = None) -> Library:
    """torch.compile runs an import for real, where it could not follow the making of a library."""
    from ._torch import TORCH

    return TORCH


_ADAPTERS: dict[str, tuple[str, Callable[[Any], Library]]] = {
    "torch": ("Tensor", _torch_library),
    "cupy": ("ndarray", CuPy),
    "jax": ("Array", Jax),
}


def library_for_module(name: str) -> Library:
    return _by_module.get(name) or _by_module.setdefault(
        name, _ADAPTERS[name][1](sys.modules[name])
    )


def _is_compiled_tensor(x: object) -> bool:
    """Compiled code must not depend on which types have been met so far."""
    torch = sys.modules["torch"]
    return bool(torch.compiler.is_dynamo_compiling()) and isinstance(x, torch.Tensor)


def library_of(x: object) -> Library:
    """Return the library that x belongs to. Anything else is left to numpy.asarray."""
    if "torch._dynamo" in sys.modules and _is_compiled_tensor(x):
        return _torch_library()
    library = _by_type.get(type(x))
    if library is not None:
        return library
    for name, (array_type, _) in _ADAPTERS.items():
        if isinstance(x, getattr(sys.modules.get(name), array_type, ())):
            library = _by_type[type(x)] = library_for_module(name)
            return library
    return NUMPY


NUMPY: Library = NumPy(library_of)
register(np.ndarray, NUMPY)
