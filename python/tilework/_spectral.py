"""Batched Hermitian eigenvalues, singular values and polar factors.

A matrix with NaN or an infinity raises LinAlgError. With return_info=True a call returns
(result, info) instead, with NaN for each failed matrix, and never waits for the GPU. info is 0, or
1 for a matrix that is not finite, or 2 for one that did not converge.
"""

from typing import Any, Literal, NamedTuple, overload

from ._batched import run, run_one
from ._errors import LinAlgError
from ._libraries import library_of
from ._libraries._base import COMPLEX_TYPES
from ._operations import PROPER, UPPER, is_set, is_true
from ._ragged import Ragged
from ._types import Array, ArrayLike


class EighResult(NamedTuple):
    """A = V diag(w) V^H, where the real eigenvalues w rise and the eigenvectors are V's columns."""

    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    """A = U diag(S) Vh, in the first min(m, n) columns of U and rows of Vh. S falls."""

    U: Any
    S: Any
    Vh: Any


class PolarResult(NamedTuple):
    """A = U P, where U is unitary and P is Hermitian: if real, orthogonal and symmetric."""

    U: Any
    P: Any


@overload
def eigh(a: ArrayLike, *, upper: bool = ..., return_info: Literal[False] = ...) -> EighResult: ...
@overload
def eigh(
    a: ArrayLike, *, upper: bool = ..., return_info: Literal[True]
) -> tuple[EighResult, Any]: ...
@overload
def eigh(a: ArrayLike, *, upper: bool = ..., return_info: bool = ...) -> Any: ...
def eigh(a: Any, *, upper: bool = False, return_info: bool = False) -> Any:
    """Return the rising eigenvalues and the eigenvectors of Hermitian matrices (..., n, n).

    Only the lower triangle of `a` is read, or with upper=True the upper one. In each eigenvector,
    the first entry within 1 part in 1,024 of the largest magnitude is real and positive.
    """
    values, vectors, info = run("eigh", UPPER * is_set("upper", upper), (a,), None, return_info)
    result = EighResult(values, vectors)
    return (result, info) if return_info else result


@overload
def eigvalsh(a: Array, *, upper: bool = ..., return_info: Literal[False] = ...) -> Array: ...
@overload
def eigvalsh(a: Array, *, upper: bool = ..., return_info: Literal[True]) -> tuple[Array, Any]: ...
@overload
def eigvalsh(a: ArrayLike, *, upper: bool = ..., return_info: bool = ...) -> Any: ...
def eigvalsh(a: Any, *, upper: bool = False, return_info: bool = False) -> Any:
    """Return the eigenvalues of eigh, without the work for the vectors."""
    return run_one("eigvalsh", UPPER * is_set("upper", upper), (a,), None, return_info)


def svd_operation(full_matrices: bool) -> str:
    return "svd_full" if is_true("full_matrices", full_matrices) else "svd"


@overload
def svd(
    a: ArrayLike, *, full_matrices: bool = ..., return_info: Literal[False] = ...
) -> SVDResult: ...
@overload
def svd(
    a: ArrayLike, *, full_matrices: bool = ..., return_info: Literal[True]
) -> tuple[SVDResult, Any]: ...
@overload
def svd(a: ArrayLike, *, full_matrices: bool = ..., return_info: bool = ...) -> Any: ...
def svd(a: Any, *, full_matrices: bool = True, return_info: bool = False) -> Any:
    """Return the singular value decompositions of matrices (..., m, n).

    The p = min(m, n) values fall, and none is negative. U and Vh are square, or with
    full_matrices=False (..., m, p) and (..., p, n). The rows of Vh have their signs or phases as
    in eigh, or if m < n the columns of U do.
    """
    u, values, vh, info = run(svd_operation(full_matrices), 0, (a,), None, return_info)
    result = SVDResult(u, values, vh)
    return (result, info) if return_info else result


@overload
def svdvals(a: Array, *, return_info: Literal[False] = ...) -> Array: ...
@overload
def svdvals(a: Array, *, return_info: Literal[True]) -> tuple[Array, Any]: ...
@overload
def svdvals(a: ArrayLike, *, return_info: bool = ...) -> Any: ...
def svdvals(a: Any, *, return_info: bool = False) -> Any:
    """Return the singular values of svd, without the work for the vectors."""
    return run_one("svdvals", 0, (a,), None, return_info)


def check_not_empty(a: Any) -> None:
    if a.ndim >= 2 and (a.shape[-2] == 0 or a.shape[-1] == 0):
        raise LinAlgError(f"cond is not defined on empty matrices, and a has shape {(*a.shape,)}")


@overload
def cond(a: Array, *, return_info: Literal[False] = ...) -> Array: ...
@overload
def cond(a: Array, *, return_info: Literal[True]) -> tuple[Array, Any]: ...
@overload
def cond(a: ArrayLike, *, return_info: bool = ...) -> Any: ...
def cond(a: Any, *, return_info: bool = False) -> Any:
    """Return the 2-norm condition numbers of matrices (..., m, n), in the shape of the batch.

    Each is the largest singular value over the smallest, or inf if that is 0. As in NumPy, a matrix
    without entries has none, and raises LinAlgError.
    """
    if not isinstance(a, Ragged):
        check_not_empty(a := library_of(a).accept(a, "a"))
    numbers, info = run("cond", 0, (a,), None, return_info)
    numbers = library_of(numbers).scalar(numbers)
    return (numbers, info) if return_info else numbers


@overload
def polar(
    a: ArrayLike, *, proper: bool = ..., return_info: Literal[False] = ...
) -> PolarResult: ...
@overload
def polar(
    a: ArrayLike, *, proper: bool = ..., return_info: Literal[True]
) -> tuple[PolarResult, Any]: ...
@overload
def polar(a: ArrayLike, *, proper: bool = ..., return_info: bool = ...) -> Any: ...
def polar(a: Any, *, proper: bool = False, return_info: bool = False) -> Any:
    """Factor matrices (..., n, n) as U P, where U is the unitary matrix nearest to A.

    P is Hermitian and positive semidefinite. With proper=True, which is for real matrices, U is the
    nearest rotation, whose determinant is +1, and P has one negative eigenvalue if det A < 0.
    """
    # A trace would meet the library's refusal only when it runs.
    if is_true("proper", proper) and not isinstance(a, Ragged):
        a = library_of(a).accept(a, "a")
        if library_of(a).float_type(a, "a") in COMPLEX_TYPES:
            raise ValueError(f"proper=True is for real matrices, but a is complex ({a.dtype})")
    u, p, info = run("polar", PROPER * bool(proper), (a,), None, return_info)
    result = PolarResult(u, p)
    return (result, info) if return_info else result
