"""Arrays from and to the files that the command line reads and writes."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._libraries import library_of

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def load(path: Path, *, kind: None = None) -> NDArray[Any]:
    """Read a .npy, batch text, Matrix Market, CSV or TSV file, gzipped or not, as a dense array.

    The format is recognised by content. A bad file raises ValueError with its line and the cause.
    """
    if kind is not None:
        raise ValueError(f"kind must be None in this version, not {kind!r}")
    data, letter, size, shape = _native.load(os.fsencode(path))
    return np.ndarray(shape, np.dtype(f"{letter}{size}"), data)


def save(path: Path, x: object) -> None:
    """Write an array in the format that the extension names, or else as .npy.

    The file appears whole or not at all.
    """
    array = library_of(x).to_numpy(x)
    dtype = array.dtype
    if dtype.kind not in "fiub" or dtype.itemsize > 8:
        raise TypeError(f"cannot save dtype {dtype}: only Booleans, integers and real floats")
    _native.save(os.fsencode(path), np.asarray(array, dtype.newbyteorder("="), "C"), dtype.kind)
