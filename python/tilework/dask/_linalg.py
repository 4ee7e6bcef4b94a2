"""The batched calls on Dask arrays of NumPy or CuPy chunks, with the arguments of the plain ones.

Shapes and options are checked at once. A failed matrix raises ChunkError when its chunk is
computed; with return_info=True, `info` is a Dask array too. `out` is a Dask array, which as in
Dask's own functions comes to stand for the result.
"""

from typing import Any

from .. import _linalg, _lu
from .._lu import SignedLogarithm
from .._types import Method, Pivot
from ._chunks import map_operation


def cholesky(a: Any, *, upper: bool = False, out: Any = None, return_info: bool = False) -> Any:
    """tilework.cholesky on each chunk."""
    return map_operation(_linalg.cholesky, "cholesky", (a,), out, return_info, upper=upper)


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
    name, options = "cholesky_solve_factored", {"upper": upper, "vectors": vectors}
    return map_operation(_linalg.cho_solve, name, (factor, b), out, return_info, **options)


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
    name = "cholesky_solve" if method == "cholesky" else "lu_solve"
    options = {"method": method, "upper": upper, "vectors": vectors}
    return map_operation(_linalg.solve, name, (a, b), out, return_info, **options)


def solve_triangular(
    a: Any,
    b: Any,
    *,
    upper: bool = False,
    transpose: bool = False,
    conjugate: bool = False,
    unit_diagonal: bool = False,
    vectors: bool = False,
    out: Any = None,
    return_info: bool = False,
) -> Any:
    """tilework.solve_triangular on each chunk."""
    call, options = _linalg.solve_triangular, {"upper": upper, "transpose": transpose}
    options |= {"conjugate": conjugate, "unit_diagonal": unit_diagonal, "vectors": vectors}
    return map_operation(call, "solve_triangular", (a, b), out, return_info, **options)


def inv(
    a: Any,
    *,
    method: Method = "partial",
    upper: bool = False,
    out: Any = None,
    return_info: bool = False,
) -> Any:
    """tilework.inv on each chunk."""
    name = "cholesky_inverse" if method == "cholesky" else "lu_inverse"
    options = {"method": method, "upper": upper}
    return map_operation(_linalg.inv, name, (a,), out, return_info, **options)


def det(a: Any, *, pivot: Pivot = "partial", return_info: bool = False) -> Any:
    """tilework.det on each chunk."""
    return map_operation(_lu.det, "determinant", (a,), None, return_info, pivot=pivot)


def slogdet(a: Any, *, pivot: Pivot = "partial", return_info: bool = False) -> Any:
    """tilework.slogdet on each chunk. Compute both parts together, and the work is done once."""
    parts, info = map_operation(_lu.slogdet, "log_determinant", (a,), None, True, pivot=pivot)
    return (SignedLogarithm(*parts), info) if return_info else SignedLogarithm(*parts)
