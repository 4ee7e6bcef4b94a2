"""Batched Cholesky factorizations, general and triangular solves, and inverses.

Arrays are used in place with any strides. Results come from the same library, on the same device
and stream. A failed matrix raises LinAlgError; with return_info=True a call returns (result, info)
instead, with NaN for each failed matrix, and never waits for the GPU.
"""

from typing import Any, Literal, overload

import numpy as np

from ._batched import run_one
from ._operations import (
    COMPLETE,
    CONJUGATE,
    TRANSPOSE,
    UNIT_DIAGONAL,
    UNPIVOTED,
    UPPER,
    VECTORS,
    is_set,
    is_true,
)
from ._types import Array, ArrayLike, Method


def _family_of(method: str, upper: bool) -> tuple[str, int]:
    """Return the start of the operation's name, and its flags."""
    if method == "cholesky":
        return "cholesky", UPPER * is_set("upper", upper)
    if method not in ("partial", "complete", "unpivoted"):
        choices = '"partial", "complete", "unpivoted" or "cholesky"'
        raise ValueError(f"method must be {choices}, not {method!r}")
    if upper:
        raise ValueError('upper=True needs method="cholesky"; LU reads the whole matrix')
    return "lu", COMPLETE if method == "complete" else UNPIVOTED if method == "unpivoted" else 0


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
    """Factor positive definite matrices (..., n, n) as L L^H, or with upper=True as U^H U.

    Only that triangle of `a` is read, and of its diagonal the real part. The other triangle of the
    result is zero. `out` may be `a` itself. info is 0, or the 1-based index of the first pivot that
    is not positive.
    """
    return run_one("cholesky", UPPER * is_set("upper", upper), (a,), out, return_info)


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
    if type(factor) is tuple and len(factor) == 2 and isinstance(factor[1], bool | np.bool_):
        raise TypeError("factor must be an array; for SciPy's (c, lower), pass c, upper=not lower")
    flags = UPPER * is_set("upper", upper) | VECTORS * bool(vectors)
    return run_one("cholesky_solve_factored", flags, (factor, b), out, return_info)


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
    axes broadcast, and `out` may be `b` itself. One matrix that serves many systems is factored
    once. The default is LU with partial pivoting. method="unpivoted" is for matrices that need no
    exchanges, such as diagonally dominant ones. method="cholesky" is for positive definite
    matrices, and reads only the lower triangle, or with upper=True the upper one.
    """
    family, flags = _family_of(method, upper)
    return run_one(family + "_solve", flags | VECTORS * bool(vectors), (a, b), out, return_info)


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
    family, flags = _family_of(method, upper)
    return run_one(family + "_inverse", flags, (a,), out, return_info)


@overload
def solve_triangular(
    a: Array,
    b: Array,
    *,
    upper: bool = ...,
    transpose: bool = ...,
    conjugate: bool = ...,
    unit_diagonal: bool = ...,
    vectors: bool = ...,
    out: Array | None = ...,
    return_info: Literal[False] = ...,
) -> Array: ...
@overload
def solve_triangular(
    a: Array,
    b: Array,
    *,
    upper: bool = ...,
    transpose: bool = ...,
    conjugate: bool = ...,
    unit_diagonal: bool = ...,
    vectors: bool = ...,
    out: Array | None = ...,
    return_info: Literal[True],
) -> tuple[Array, Any]: ...
@overload
def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    *,
    upper: bool = ...,
    transpose: bool = ...,
    conjugate: bool = ...,
    unit_diagonal: bool = ...,
    vectors: bool = ...,
    out: Any | None = ...,
    return_info: bool = ...,
) -> Any: ...
def solve_triangular(
    a: Any,
    b: Any,
    *,
    upper: bool = False,
    transpose: bool = False,
    conjugate: bool = False,
    unit_diagonal: bool = False,
    vectors: bool = False,
    out: Any | None = None,
    return_info: bool = False,
) -> Any:
    """Solve A X = B, or with transpose=True A^T X = B, for triangular A. Shapes are as in solve.

    conjugate=True takes the conjugate of A, so both together solve A^H X = B.

    Only the lower triangle of `a` is read, or with upper=True the upper one. With
    unit_diagonal=True its diagonal is taken to be 1. info is 0, or the 1-based index of the first
    diagonal entry that is zero or not finite.
    """
    flags = UPPER * is_set("upper", upper) | TRANSPOSE * is_true("transpose", transpose)
    flags |= UNIT_DIAGONAL * is_set("unit_diagonal", unit_diagonal) | VECTORS * bool(vectors)
    flags |= CONJUGATE * is_true("conjugate", conjugate)
    return run_one("solve_triangular", flags, (a, b), out, return_info)
