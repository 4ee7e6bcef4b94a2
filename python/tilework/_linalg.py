"""Batched factorizations and solves.

Arrays are used in place with any strides. Results come from the same library, on the same device
and stream. A failed matrix raises LinAlgError; with return_info=True a call returns (result, info)
instead, with NaN for each failed matrix, and never waits for the GPU.
"""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeVar, overload

from ._batched import run_cholesky


class _Array(Protocol):
    @property
    def shape(self) -> Any: ...


Array = TypeVar("Array", bound=_Array)
Method = Literal["partial", "complete", "cholesky"]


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
    a: _Array | Sequence[Any], *, upper: bool = ..., out: Any | None = ..., return_info: bool = ...
) -> Any: ...
def cholesky(
    a: Any, *, upper: bool = False, out: Any | None = None, return_info: bool = False
) -> Any:
    """Factor positive definite matrices (..., n, n) as L L^T, or with upper=True as U^T U.

    Only that triangle of `a` is read, and the other triangle of the result is zero. `out` may be
    `a` itself. info is 0, or the 1-based index of the first pivot that is not positive.
    """
    return run_cholesky(a, None, out, upper, return_info)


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
    factor: _Array | Sequence[Any],
    b: _Array | Sequence[Any],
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
    return run_cholesky(
        factor, b, out, upper, return_info, solves=True, factored=True, vectors=vectors
    )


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
    a: _Array | Sequence[Any],
    b: _Array | Sequence[Any],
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
    axes broadcast, and `out` may be `b` itself. method="cholesky" is for positive definite
    matrices, and reads only the lower triangle, or with upper=True the upper one.
    """
    if method in ("partial", "complete"):
        raise NotImplementedError(
            f"LU with {method} pivoting is not in this version; "
            'for positive definite matrices pass method="cholesky"'
        )
    if method != "cholesky":
        raise ValueError(f'method must be "partial", "complete" or "cholesky", not {method!r}')
    return run_cholesky(a, b, out, upper, return_info, solves=True, vectors=vectors)
