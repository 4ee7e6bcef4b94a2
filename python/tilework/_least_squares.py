"""Batched QR factorizations, least squares and pseudoinverses.

A matrix with NaN or an infinity raises LinAlgError. With return_info=True a call returns
(result, info) instead, with NaN for each failed matrix, and never waits for the GPU. info is 0, or
1 for a matrix that is not finite, or 2 for one whose SVD was needed and did not converge.
"""

from typing import Any, Literal, NamedTuple, overload

from ._batched import run
from ._libraries import Jax, library_of
from ._libraries._base import is_complex_valued
from ._operations import VECTORS, is_true
from ._types import Array, ArrayLike

QR_OPERATIONS = {"reduced": "qr", "complete": "qr_full", "r": "qr_r"}
Factors = Literal["reduced", "complete"]


class QRResult(NamedTuple):
    """A = Q R, where Q has orthonormal columns and R is upper triangular."""

    Q: Any
    R: Any


class LstsqResult(NamedTuple):
    """The least-squares solutions of least norm, and the ranks of the matrices as int32."""

    solution: Any
    rank: Any


def qr_operation(mode: str) -> str:
    if mode not in QR_OPERATIONS:
        raise ValueError(f'mode must be "reduced", "complete" or "r", not {mode!r}')
    return QR_OPERATIONS[mode]


def tolerance_of(rtol: float | None) -> float:
    if rtol is None:
        return -1.0
    if isinstance(rtol, bool):
        raise TypeError(f"rtol must be a real number, not {rtol!r}")
    if not isinstance(rtol, (int, float)):  # a compiler's symbol for one cannot be asked for more
        if isinstance(rtol, list | tuple) or getattr(rtol, "ndim", 0):
            raise TypeError("rtol must be one number for the whole batch, not an array")
        dtype = str(getattr(rtol, "dtype", ""))
        if isinstance(rtol, str) or "bool" in dtype or is_complex_valued(rtol):
            raise TypeError(f"rtol must be a real number, not {rtol!r}")
        library = library_of(rtol)
        if isinstance(library, Jax) and isinstance(rtol, library.tracer):
            raise TypeError(
                "rtol is being traced, but must be static; pass a Python number, and under jit "
                "name it in static_argnames"
            )
    if not rtol >= 0:
        raise ValueError(f"rtol must be at least 0, not {rtol}")
    return float(rtol)


@overload
def qr(a: ArrayLike, *, mode: Factors = ..., return_info: Literal[False] = ...) -> QRResult: ...
@overload
def qr(
    a: ArrayLike, *, mode: Factors = ..., return_info: Literal[True]
) -> tuple[QRResult, Any]: ...
@overload
def qr(a: ArrayLike, *, mode: str = ..., return_info: bool = ...) -> Any: ...
def qr(a: Any, *, mode: str = "reduced", return_info: bool = False) -> Any:
    """Factor matrices (..., m, n) as Q R, by Householder reflectors and with LAPACK's signs.

    R's diagonal is real. With p = min(m, n), Q is (..., m, p) and R is (..., p, n). With
    mode="complete" they are (..., m, m) and (..., m, n), and mode="r" returns R alone, without the
    work for Q.
    """
    *factors, info = run(qr_operation(mode), 0, (a,), None, return_info)
    result = factors[0] if mode == "r" else QRResult(*factors)
    return (result, info) if return_info else result


@overload
def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    *,
    rtol: float | None = ...,
    vectors: bool = ...,
    return_info: Literal[False] = ...,
) -> LstsqResult: ...
@overload
def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    *,
    rtol: float | None = ...,
    vectors: bool = ...,
    return_info: Literal[True],
) -> tuple[LstsqResult, Any]: ...
@overload
def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    *,
    rtol: float | None = ...,
    vectors: bool = ...,
    return_info: bool = ...,
) -> Any: ...
def lstsq(
    a: Any, b: Any, *, rtol: float | None = None, vectors: bool = False, return_info: bool = False
) -> Any:
    """Return the X of least norm that minimizes |A X - B|, and the rank of A, whatever that is.

    `a` is (..., m, n). `b` is (..., m, k), or one vector, or with vectors=True (..., m). Batch axes
    broadcast, and the ranks have their shape. Singular values of at most `rtol` times the largest
    count as zero; the default is max(m, n) times the machine epsilon. A failed matrix has rank -1.
    """
    flags = VECTORS * is_true("vectors", vectors)
    x, rank, info = run("lstsq", flags, (a, b), None, return_info, tolerance_of(rtol))
    result = LstsqResult(x, library_of(rank).scalar(rank))
    return (result, info) if return_info else result


@overload
def pinv(a: Array, *, rtol: float | None = ..., return_info: Literal[False] = ...) -> Array: ...
@overload
def pinv(
    a: Array, *, rtol: float | None = ..., return_info: Literal[True]
) -> tuple[Array, Any]: ...
@overload
def pinv(a: ArrayLike, *, rtol: float | None = ..., return_info: bool = ...) -> Any: ...
def pinv(a: Any, *, rtol: float | None = None, return_info: bool = False) -> Any:
    """Return the pseudoinverses (..., n, m) of matrices (..., m, n). `rtol` is as in lstsq."""
    inverse, info = run("pinv", 0, (a,), None, return_info, tolerance_of(rtol))
    return (inverse, info) if return_info else inverse
