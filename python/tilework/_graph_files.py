"""Graphs from and to files, with their nodes' names."""

import re
import warnings
from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import integer
from ._devices import CPU
from ._graph import Graph, wrap
from ._libraries import NUMPY, library_of
from ._placement import Placement
from ._storage import INDPTR

INPUTS, HEADERS = (
    (None, "matrix", "edges", "adjacency"),
    (None, True, False),
)  # as in src/io/graph.h
ENCODING = "utf-8", "surrogateescape"  # which keeps any bytes


def _names(count: int, first: int, numbers: Any, text: Any) -> NDArray[Any]:
    if numbers is None:
        return np.arange(first, first + count, dtype=INDPTR)
    values = np.frombuffer(numbers, INDPTR)
    if text is None:
        return values
    joined = bytes(text)
    return np.array([joined[i:j].decode(*ENCODING) for i, j in pairwise(values.tolist())], object)


def warn_of(path: bytes, doubts: bytes, stacklevel: int) -> None:
    for doubt in doubts.splitlines():
        warnings.warn((path + b": " + doubt).decode(*ENCODING), stacklevel=stacklevel)


def load_graph(
    path: bytes,
    content: str | None,
    header: bool | None,
    columns: tuple[int, int] | None,
    comments: bool,
) -> Graph:
    if content not in INPUTS:
        raise ValueError(f'input must be "matrix", "edges", "adjacency" or None, not {content!r}')
    if header not in HEADERS:
        raise ValueError(f"header must be True, False or None, not {header!r}")
    counted = (0, 0) if columns is None else tuple(integer(c, "a column") + 1 for c in columns)
    if columns is not None and (len(counted) != 2 or min(counted) < 1 or len(set(counted)) < 2):
        raise ValueError(f"columns must be two different indices from 0, not {columns!r}")
    placement = Placement(NUMPY, CPU)
    made, names, doubts = _native.load_graph(
        placement.context, path, INPUTS.index(content), HEADERS.index(header), counted, not comments
    )
    warn_of(path, doubts, stacklevel=4)
    graph = wrap(placement, made)
    graph.names = _names(graph.node_count, *names)
    return graph


def save_edges(path: bytes, graph: Graph) -> None:
    names, numbers, starts, text = graph.names, None, None, None
    if names is not None and len(names) != graph.node_count:
        raise ValueError(f"the graph has {graph.node_count} nodes, but {len(names)} names")
    if names is not None and np.asarray(names).dtype.kind == "i":
        numbers = np.ascontiguousarray(names, INDPTR)
    elif names is not None:
        encoded = [x if isinstance(x, bytes) else str(x).encode(*ENCODING) for x in names]
        if (distinct := len(set(encoded))) < len(names) and distinct < len(set(names)):
            twice = Counter(encoded).most_common(1)[0][0]
            raise ValueError(f"different names would all be written as {twice[:40]!r}")
        for name in encoded:
            if not 0 < len(name) <= _native.LONGEST_NAME or re.search(b"[\n\r\0]", name):
                raise ValueError(
                    f"the name {name[:40]!r} is empty, too long or has a line end or a zero byte"
                )
        starts, text = np.cumsum([0, *map(len, encoded)], dtype=INDPTR), b"".join(encoded)
    host = graph.to("cpu")
    _native.save_edges(path, host._native, numbers, starts, text)
    if not path.lower().removesuffix(b".gz").endswith(b".mtx"):
        _warn_of_isolated_nodes(path, host)


def _warn_of_isolated_nodes(path: bytes, graph: Graph) -> None:
    indptr, indices = (library_of(x).to_numpy(x) for x in (graph.indptr, graph.indices))
    is_isolated = np.diff(indptr) == 0
    is_isolated[indices] = False
    if count := np.count_nonzero(is_isolated):
        doubt = f"an edge list leaves out the {count} nodes without edges; .mtx keeps them"
        warn_of(path, doubt.encode(), stacklevel=5)
