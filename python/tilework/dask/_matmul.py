"""Block-sparse products by row panels: each task multiplies a panel of A by the whole of B."""

from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.delayed import delayed

from .. import _devices
from .._dense_products import check_dense_shape
from .._products import mismatch, refuse_scipy
from .._sparse import BlockSparse, Path
from ._chunks import COLUMN, INNER, ROW, as_dask, joined, unwrapped
from ._panels import RowPanels, panels_of


def _placed(a: BlockSparse, device: str | None) -> BlockSparse:
    return a if device is None else a.to(device)


def _multiply(a: Any, b: Any, path: Path, device: str | None) -> Any:
    panel = unwrapped(a)
    product = _placed(panel, device).matmul(unwrapped(b), path=path)
    return product.to(panel.device) if isinstance(product, BlockSparse) else product


def _empty(dtype: np.dtype[Any]) -> BlockSparse:
    return BlockSparse(np.empty((0, 1, 1), dtype), [], [0], (0, 0))


def matmul(a: Any, b: Any, *, path: Path = "auto", device: str | None = None) -> Any:
    """Multiply a BlockSparse or RowPanels by another, or by a dense matrix or vector.

    The result is RowPanels or a Dask array, with the rows of `a`'s panels. With a `device` such as
    "cuda", each worker multiplies there, and takes its result back to where its panel was.
    """
    if not isinstance(a, BlockSparse | RowPanels):
        raise TypeError(f"a must be a BlockSparse or RowPanels, not {type(a).__name__}")
    if device is not None:
        _devices.number(device)
    refuse_scipy(b)
    is_sparse = isinstance(b, BlockSparse | RowPanels)
    if is_sparse:
        if a.shape[1] != b.shape[0]:
            raise mismatch(a.shape, b.shape)
        placed = delayed(_placed)(b._whole() if isinstance(b, RowPanels) else b, device)
        whole = da.from_delayed(placed, b.shape, b.dtype)
    else:
        b = as_dask(b, "b")
        check_dense_shape(a.shape, b.shape)
        whole = joined(b, 0)
    sample = _empty(b.dtype) if is_sparse else np.empty(0, b.dtype)
    columns = (COLUMN,) * (whole.ndim - 1)
    panels = RowPanels.split(a) if isinstance(a, BlockSparse) else a
    product = da.blockwise(
        _multiply,
        (ROW, *columns),
        *(panels._array, (ROW, INNER), whole, (INNER, *columns)),
        path=path,
        device=device,
        token="tilework-matmul",
        meta=meta_from_array(whole, dtype=_empty(a.dtype).matmul(sample, path=path).dtype),
    )
    return panels_of(product) if is_sparse else product
