"""Numbers the nodes of edges that are given by name, as columns of strings or by networkx."""

import sys
from collections import defaultdict
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._libraries import NUMPY, library_of
from ._names import objects
from ._storage import INDEX, INDPTR

TEXT = str, bytes


class Column(NamedTuple):
    """The names at one end of the edges: `items`, or with codes items[codes]."""

    items: list[Any]
    codes: NDArray[Any] | None = None


def _missing(name: str, place: int) -> ValueError:
    return ValueError(f"{name} has a missing value at position {place}; drop or fill those edges")


def _is_missing(item: Any) -> bool:
    if isinstance(item, float | np.floating):
        return bool(np.isnan(item))
    return item is None or item is getattr(sys.modules.get("pandas"), "NA", None)


def _strings_or_none(items: list[Any], name: str) -> Column | None:
    """None if they are no strings at all."""
    kinds = set(map(type, items))
    if all(hasattr(kind, "__index__") for kind in kinds):
        return None
    if any(all(issubclass(kind, text) for kind in kinds) for text in TEXT):
        return Column(items)
    for place, item in enumerate(items):
        if _is_missing(item):
            raise _missing(name, place)
    for text in TEXT:
        if any(issubclass(kind, text) for kind in kinds):
            other = next(item for item in items if not isinstance(item, text))
            raise TypeError(
                f"{name} has strings, but also the {type(other).__name__} {other!r}; "
                "names must all be strings"
            )
    return None


def _is_encoded(x: Any) -> bool:
    """Whether pandas finds the distinct values without making an object of each entry."""
    dtype = getattr(x, "dtype", None)
    return hasattr(x, "factorize") and (
        hasattr(dtype, "categories") or getattr(dtype, "storage", None) == "pyarrow"
    )


def read_column(x: Any, name: str) -> Any:
    """Return a Column if x holds names, and otherwise what should be node numbers."""
    if library_of(x) is not NUMPY:
        return x
    if isinstance(x, list | tuple):
        return _strings_or_none(list(x), name) or x
    if _is_encoded(x):
        codes, distinct = x.factorize()
        if (codes < 0).any():
            raise _missing(name, int(codes.argmin()))
        column = _strings_or_none(distinct.tolist(), name)
        return Column(column.items, codes) if column else x
    array = NUMPY.adopt(x, name)
    if array.dtype.kind == "f" and array.ndim == 1 and np.isnan(array).any():
        raise _missing(name, int(np.isnan(array).argmax()))
    if array.dtype.kind not in "OSUT":
        return array
    if array.ndim != 1:
        raise ValueError(f"{name} must have one axis, but has shape {array.shape}")
    items = array.tolist()
    return _strings_or_none(items, name) or items


def number_columns(tails: Any, heads: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the names in rising order, and the tails and the heads as places among them."""
    if not isinstance(tails, Column) or not isinstance(heads, Column):
        named, other = ("tails", "heads") if isinstance(tails, Column) else ("heads", "tails")
        raise TypeError(f"{named} holds names, but {other} does not; give both as strings")
    if isinstance(tails.items[0], str) != isinstance(heads.items[0], str):
        raise TypeError("of tails and heads, one holds str and the other bytes")
    seen: dict[Any, int] = defaultdict(count().__next__)  # numbers a name when it first comes
    ends = [
        np.fromiter(map(seen.__getitem__, column.items), INDEX, len(column.items))
        for column in (tails, heads)
    ]
    distinct = list(seen)
    order = np.array(sorted(range(len(distinct)), key=distinct.__getitem__))
    places = np.empty(len(order), INDEX)
    places[order] = np.arange(len(order), dtype=INDEX)
    numbered = [
        places[end] if column.codes is None else places[end][column.codes]
        for end, column in zip(ends, (tails, heads), strict=True)
    ]
    return objects(distinct)[order], numbered[0], numbered[1]


def is_networkx(graph: Any) -> bool:
    return isinstance(graph, getattr(sys.modules.get("networkx"), "Graph", ()))


def networkx_rows(graph: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the nodes in the graph's own order, and its indices and indptr."""
    nodes = {name: node for node, name in enumerate(graph)}
    rows = list(map(dict(graph.adjacency()).__getitem__, nodes))
    indptr = np.cumsum([0, *map(len, rows)], dtype=INDPTR)
    indices = np.fromiter(map(nodes.__getitem__, chain.from_iterable(rows)), INDEX, indptr[-1])
    return objects(nodes), indices, indptr
