"""A block-sparse matrix as a Dask collection."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.base import DaskMethodsMixin
from dask.delayed import Delayed, delayed

from .._arguments import integer
from .._sparse import BlockSparse, wrap

USUAL_PANELS = 16


def _cut(a: BlockSparse, count: int) -> list[BlockSparse]:
    """Each row counts as one more block, so that empty ones are shared out too."""
    own, host, m = a._storage, a._storage.on_host(), a.block_size
    work = host.indptr + np.arange(len(host.indptr))
    edges = np.unique(np.searchsorted(work, np.linspace(0, work[-1], min(count, len(work)) + 1)))
    panels = []
    for first, end in pairwise(edges.tolist()):
        blocks = slice(host.indptr[first], host.indptr[end])
        panel = replace(
            host,
            shape=(min(end * m, a.shape[0]) - first * m, a.shape[1]),
            indptr=host.indptr[first : end + 1] - blocks.start,
            indices=host.indices[blocks],
            data=host.data[blocks],
        )
        panels.append(wrap(panel.moved(own.library, own.place[0])))
    return panels or [a]


def _stacked(chunks: Sequence[Sequence[BlockSparse]]) -> BlockSparse:
    """The result has the largest blocks that lie within a block of every row range."""
    panels = [panel for (panel,) in chunks]
    if len(panels) == 1:
        return panels[0]
    heights, own = [panel.shape[0] for panel in panels], panels[0]._storage
    m = math.gcd(*heights[:-1], *(panel.block_size for panel in panels))
    hosts = [wrap(panel._storage.on_host()).with_block_size(m)._storage for panel in panels]
    whole = replace(
        hosts[0],
        shape=(sum(heights), own.shape[1]),
        indptr=np.concatenate([[0], *(np.diff(host.indptr) for host in hosts)]).cumsum(),
        indices=np.concatenate([host.indices for host in hosts]),
        data=np.concatenate([host.data for host in hosts]),
    )
    return wrap(whole.moved(own.library, own.place[0]))


def _as_declared(panel: Any, number: int, shape: tuple[int, int], dtype: np.dtype[Any]) -> Any:
    if not isinstance(panel, BlockSparse):
        raise TypeError(f"panel {number} is a {type(panel).__name__}, not a BlockSparse")
    if (panel.shape, panel.dtype) != (shape, dtype):
        raise ValueError(f"panel {number} is {panel}, but was declared as {shape} of {dtype}")
    return panel


class RowPanels(DaskMethodsMixin):  # type: ignore[misc]
    """A BlockSparse in row ranges, which `compute()` gathers.

    Each of `panels` is a BlockSparse, or a Delayed or a Future that gives one, with its entry of
    `heights` as rows and `cols` columns.
    """

    __array_ufunc__ = None

    def __init__(
        self, panels: Sequence[Any], heights: Sequence[int], cols: int, dtype: Any
    ) -> None:
        if not 0 < len(panels) == len(heights):
            raise ValueError(f"there are {len(panels)} panels and {len(heights)} heights")
        own, parts = np.dtype(dtype).newbyteorder("="), []
        for number, (panel, height) in enumerate(zip(panels, heights, strict=True)):
            shape = integer(height, "a height"), integer(cols, "cols")
            part = delayed(_as_declared)(panel, number, shape, own)
            parts.append(da.from_delayed(part, shape, own))
        # An array only lends its bookkeeping: its chunks are the ranges, and never meet NumPy.
        self._array = da.concatenate([part for part in parts if part.shape[0]] or parts[:1])

    @staticmethod
    def split(a: BlockSparse, count: int = USUAL_PANELS) -> "RowPanels":
        """Cut a matrix into at most `count` row ranges with about as many blocks each."""
        if not isinstance(a, BlockSparse):
            raise TypeError(f"a must be a BlockSparse, not {type(a).__name__}")
        if integer(count, "count") < 1:
            raise ValueError(f"count must be at least 1, not {count}")
        panels = _cut(a, count)
        return RowPanels(panels, [panel.shape[0] for panel in panels], a.shape[1], a.dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.heights), self._array.chunks[1][0]

    @property
    def heights(self) -> tuple[int, ...]:
        return tuple(self._array.chunks[0])

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._array.dtype
        return dtype

    def __repr__(self) -> str:
        return f"<RowPanels {self.shape} of {self.dtype}, in {len(self.heights)} panels>"

    def to_delayed(self) -> list[Delayed]:
        """Return the row ranges, so that each can be used or saved where it is made."""
        return list(self._array.to_delayed()[:, 0])

    def _whole(self) -> Delayed:
        return delayed(_stacked)([[panel] for panel in self.to_delayed()])

    def __matmul__(self, other: Any) -> Any:
        from ._matmul import matmul  # which needs this class

        return matmul(self, other)

    __dask_scheduler__ = staticmethod(da.Array.__dask_scheduler__)
    __dask_optimize__ = staticmethod(da.Array.__dask_optimize__)

    def __dask_graph__(self) -> Any:
        return self._array.__dask_graph__()

    def __dask_layers__(self) -> Any:
        return self._array.__dask_layers__()

    def __dask_keys__(self) -> Any:
        return self._array.__dask_keys__()

    def __dask_tokenize__(self) -> Any:
        return RowPanels.__name__, self._array.name

    def __dask_postcompute__(self) -> Any:
        return _stacked, ()

    def __dask_postpersist__(self) -> Any:
        return self._rebuild, ()

    def _rebuild(self, graph: Any, **options: Any) -> "RowPanels":
        rebuild, arguments = self._array.__dask_postpersist__()
        return panels_of(rebuild(graph, *arguments, **options))


def panels_of(array: da.Array) -> RowPanels:
    panels = object.__new__(RowPanels)
    panels._array = array
    return panels
