"""The batched calls on Dask arrays of NumPy or CuPy chunks, with the arguments of the plain ones.

Shapes and options are checked at once. A failed matrix raises ChunkError when its chunk is
computed; with return_info=True, `info` is a Dask array too. `out` is a Dask array, which as in
Dask's own functions comes to stand for the result.
"""

from typing import Any

from .. import _linalg, _lu, _operations
from .._lu import SignedLogarithm
from .._types import Method, Pivot
from ._chunks import map_batched, map_listing


def cholesky(a: Any, *, upper: bool = False, out: Any = None, return_info: bool = False) -> Any:
    """tilework.cholesky on each chunk."""
    operation = _operations.CHOLESKY
    return map_batched(_linalg.cholesky, operation, a, None, out, return_info, upper=upper)


def cho_solve(
    factor: Any,
    b: Any,
    *,
    upper: bool = False,
    vectors: bool = False,
    out: Any = None,
    return_info: bool = False,
) -> Any:
    """tilework.cho_solve on each chunk."""
    operation, options = _operations.CHOLESKY_SOLVE_FACTORED, {"upper": upper, "vectors": vectors}
    return map_batched(_linalg.cho_solve, operation, factor, b, out, return_info, **options)


def solve(
    a: Any,
    b: Any,
    *,
    method: Method = "partial",
    upper: bool = False,
    vectors: bool = False,
    out: Any = None,
    return_info: bool = False,
) -> Any:
    """tilework.solve on each chunk."""
    operation = _operations.CHOLESKY_SOLVE if method == "cholesky" else _operations.LU_SOLVE
    options = {"method": method, "upper": upper, "vectors": vectors}
    return map_batched(_linalg.solve, operation, a, b, out, return_info, **options)


def inv(
    a: Any,
    *,
    method: Method = "partial",
    upper: bool = False,
    out: Any = None,
    return_info: bool = False,
) -> Any:
    """tilework.inv on each chunk."""
    operation = _operations.CHOLESKY_INVERSE if method == "cholesky" else _operations.LU_INVERSE
    options = {"method": method, "upper": upper}
    return map_batched(_linalg.inv, operation, a, None, out, return_info, **options)


def det(a: Any, *, pivot: Pivot = "partial", return_info: bool = False) -> Any:
    """tilework.det on each chunk."""
    values, info = map_listing(_lu.det, a, lists=1, pivot=pivot)
    return (values, info) if return_info else values


def slogdet(a: Any, *, pivot: Pivot = "partial", return_info: bool = False) -> Any:
    """tilework.slogdet on each chunk. Compute both parts together, and the work is done once."""
    *parts, info = map_listing(_lu.slogdet, a, lists=2, pivot=pivot)
    return (SignedLogarithm(*parts), info) if return_info else SignedLogarithm(*parts)
