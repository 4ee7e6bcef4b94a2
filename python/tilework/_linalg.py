"""Batched Cholesky factorizations, solves and inverses.

Arrays are used in place with any strides. Results come from the same library, on the same device
and stream. A failed matrix raises LinAlgError; with return_info=True a call returns (result, info)
instead, with NaN for each failed matrix, and never waits for the GPU.
"""

from typing import Any, Literal, overload

from . import _operations
from ._batched import run_batched
from ._types import Array, ArrayLike, Method


def _option_for(method: str, upper: bool) -> int:
    """Return the triangle for Cholesky, and the pivoting for LU."""
    if method == "cholesky":
        return bool(upper)
    if method not in ("partial", "complete"):
        raise ValueError(f'method must be "partial", "complete" or "cholesky", not {method!r}')
    if upper:
        raise ValueError('upper=True needs method="cholesky"; LU reads the whole matrix')
    return method == "complete"


@overload
def cholesky(
    a: Array, *, upper: bool = ..., out: Array | None = ..., return_info: Literal[False] = ...
) -> Array: ...
@overload
def cholesky(
    a: Array, *, upper: bool = ..., out: Array | None = ..., return_info: Literal[True]
) -> tuple[Array, Any]: ...
@overload
def cholesky(
    a: ArrayLike, *, upper: bool = ..., out: Any | None = ..., return_info: bool = ...
) -> Any: ...
def cholesky(
    a: Any, *, upper: bool = False, out: Any | None = None, return_info: bool = False
) -> Any:
    """Factor positive definite matrices (..., n, n) as L L^T, or with upper=True as U^T U.

    Only that triangle of `a` is read, and the other triangle of the result is zero. `out` may be
    `a` itself. info is 0, or the 1-based index of the first pivot that is not positive.
    """
    return run_batched(_operations.CHOLESKY, bool(upper), a, None, out, return_info)


@overload
def cho_solve(
    factor: Array,
    b: Array,
    *,
    upper: bool = ...,
    vectors: bool = ...,
    out: Array | None = ...,
    return_info: Literal[False] = ...,
) -> Array: ...
@overload
def cho_solve(
    factor: Array,
    b: Array,
    *,
    upper: bool = ...,
    vectors: bool = ...,
    out: Array | None = ...,
    return_info: Literal[True],
) -> tuple[Array, Any]: ...
@overload
def cho_solve(
    factor: ArrayLike,
    b: ArrayLike,
    *,
    upper: bool = ...,
    vectors: bool = ...,
    out: Any | None = ...,
    return_info: bool = ...,
) -> Any: ...
def cho_solve(
    factor: Any,
    b: Any,
    *,
    upper: bool = False,
    vectors: bool = False,
    out: Any | None = None,
    return_info: bool = False,
) -> Any:
    """Solve A X = B from the result of cholesky. Shapes are as in solve.

    info is 0, or the 1-based index of the first diagonal entry that is zero or NaN.
    """
    operation = _operations.CHOLESKY_SOLVE_FACTORED
    return run_batched(operation, bool(upper), factor, b, out, return_info, vectors)


@overload
def solve(
    a: Array,
    b: Array,
    *,
    method: Method = ...,
    upper: bool = ...,
    vectors: bool = ...,
    out: Array | None = ...,
    return_info: Literal[False] = ...,
) -> Array: ...
@overload
def solve(
    a: Array,
    b: Array,
    *,
    method: Method = ...,
    upper: bool = ...,
    vectors: bool = ...,
    out: Array | None = ...,
    return_info: Literal[True],
) -> tuple[Array, Any]: ...
@overload
def solve(
    a: ArrayLike,
    b: ArrayLike,
    *,
    method: Method = ...,
    upper: bool = ...,
    vectors: bool = ...,
    out: Any | None = ...,
    return_info: bool = ...,
) -> Any: ...
def solve(
    a: Any,
    b: Any,
    *,
    method: Method = "partial",
    upper: bool = False,
    vectors: bool = False,
    out: Any | None = None,
    return_info: bool = False,
) -> Any:
    """Solve A X = B, without storing the factors.

    `b` is (..., n, k), or one vector if it has one axis, or with vectors=True (..., n). Leading
    axes broadcast, and `out` may be `b` itself. The default is LU with partial pivoting, which
    factors one matrix that serves many systems only once. method="cholesky" is for positive
    definite matrices, and reads only the lower triangle, or with upper=True the upper one.
    """
    operation = _operations.CHOLESKY_SOLVE if method == "cholesky" else _operations.LU_SOLVE
    return run_batched(operation, _option_for(method, upper), a, b, out, return_info, vectors)


@overload
def inv(
    a: Array,
    *,
    method: Method = ...,
    upper: bool = ...,
    out: Array | None = ...,
    return_info: Literal[False] = ...,
) -> Array: ...
@overload
def inv(
    a: ArrayLike,
    *,
    method: Method = ...,
    upper: bool = ...,
    out: Any | None = ...,
    return_info: bool = ...,
) -> Any: ...
def inv(
    a: Any,
    *,
    method: Method = "partial",
    upper: bool = False,
    out: Any | None = None,
    return_info: bool = False,
) -> Any:
    """Invert matrices (..., n, n), by solving against the identity. `out` may be `a` itself."""
    operation = _operations.CHOLESKY_INVERSE if method == "cholesky" else _operations.LU_INVERSE
    return run_batched(operation, _option_for(method, upper), a, None, out, return_info)
