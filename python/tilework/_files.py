"""Arrays from and to the files that the command line reads and writes."""

import os
from typing import Any, Literal

import numpy as np

from . import _devices, _native
from ._graph import Graph
from ._graph_files import load_graph, save_edges, warn_of
from ._libraries import library_of, too_wide
from ._sparse import BlockSparse, wrap
from ._storage import adopt_made, context_at

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def load(
    path: Path,
    *,
    kind: Literal["graph"] | None = None,
    input: Literal["matrix", "edges", "adjacency"] | None = None,
    header: bool | None = None,
    columns: tuple[int, int] | None = None,
    comments: bool = True,
) -> Any:
    """Read a file, gzipped or not, in any format; that is recognised by content.

    A sparse format gives a BlockSparse with just the file's entries, and the others a NumPy array.
    A BlockSparse is real, so a complex matrix is a dense array whatever its format.
    A bad file raises ValueError with its line and the cause, and a doubtful one gives a warning.

    With kind="graph", a graph's file or a square matrix gives a Graph with its nodes' names. The
    other arguments settle what a text holds, whether it has a header, which columns, from 0, have
    the tails and the heads, and whether lines that start with # or % are comments.
    """
    if kind == "graph":
        return load_graph(os.fsencode(path), input, header, columns, comments)
    if kind is not None:
        raise ValueError(f'kind must be None or "graph", not {kind!r}')
    if (input, header, columns, comments) != (None, None, None, True):
        raise ValueError('input, header, columns and comments need kind="graph"')
    is_sparse, content, doubts = _native.load(os.fsencode(path), _devices.thread_count)
    warn_of(os.fsencode(path), doubts, stacklevel=3)
    if is_sparse:
        return wrap(adopt_made(content))
    data, letter, size, shape = content
    return np.ndarray(shape, np.dtype(f"{letter}{size}"), data)


def save(path: Path, x: object) -> None:
    """Write an array, a BlockSparse or a Graph in the format that the extension names.

    With any other name, an array is written as .npy, a graph as an edge list, and a sparse matrix
    as block binary if that holds it, or else as Matrix Market. Of the formats, .npy and .mtx hold
    complex numbers. The file appears whole or not at all.
    """
    if isinstance(x, Graph):
        if not os.fsencode(path).lower().removesuffix(b".gz").endswith((b".npy", b".blk")):
            save_edges(os.fsencode(path), x)
            return
        x = x.to("cpu").to_sparse()
    if isinstance(x, BlockSparse):
        host = x._storage.on_host()
        context_at(host.place).sparse_save(os.fsencode(path), host.export(), _devices.thread_count)
        return
    array = library_of(x).to_numpy(x)
    dtype = array.dtype
    if dtype.kind not in "fciub":
        raise TypeError(f"cannot save dtype {dtype}: only Booleans and numbers")
    if dtype.itemsize > (16 if dtype.kind == "c" else 8):
        raise too_wide("x", dtype)
    dense = np.asarray(array, dtype.newbyteorder("="), "C")
    _native.save(os.fsencode(path), dense, dtype.kind, _devices.thread_count)
