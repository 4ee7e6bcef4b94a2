"""LU factors, solves from them, and determinants. A singular matrix is no failure of a
factorization or a determinant, so those never raise for it and never wait for the GPU."""

from collections.abc import Iterable
from typing import Any, Generic, Literal, NamedTuple, overload

import numpy as np

from ._batched import BAD_PERMUTATION, run, run_one
from ._errors import LinAlgError, suggest_pivoting
from ._libraries import CONTAINERS, library_of
from ._operations import (
    COMPLETE,
    CONJUGATE,
    ONE_BASED,
    TRANSPOSE,
    UNPIVOTED,
    VECTORS,
    is_set,
    is_true,
)
from ._pickling import Pickled
from ._ragged import Ragged
from ._types import Array, ArrayLike, Pivot


def _flags_for(pivot: str) -> int:
    if pivot not in ("partial", "complete", "none"):
        raise ValueError(f'pivot must be "partial", "complete" or "none", not {pivot!r}')
    return COMPLETE if pivot == "complete" else UNPIVOTED if pivot == "none" else 0


def _convert(name: str, factors: Any, given: Any, base: int, fault: str | None) -> Any:
    """Indices that are checked raise with that fault, except in a trace."""
    if base not in (0, 1):
        raise ValueError(f"base must be 0 or 1, not {base!r}")
    converted, info = run(name, ONE_BASED * int(base), (factors, given), None, fault is not None)
    library = library_of(converted)
    if fault and not library.is_transformed((info,)):
        bad = np.flatnonzero(library.to_numpy(info) == BAD_PERMUTATION)
        if bad.size:
            raise ValueError(f"{fault} in matrix {bad[0]}")
    return converted


class LU(Pickled, Generic[Array]):
    """For each matrix, A[rows][:, cols] = L U.

    `factors` holds both, with L's unit diagonal implied. `rows` and `cols` are 0-based int32
    permutations, (..., n). `info` is 0, or the 1-based index of the first pivot that is zero or not
    finite. LU(factors, rows, cols) also rebuilds one from saved arrays, with an `info` of None.
    """

    def __init__(self, factors: Array, rows: Any, cols: Any = None, info: Any = None) -> None:
        self.factors, self.rows, self.info = factors, rows, info
        self.pivot: Pivot = "partial" if cols is None else "complete"
        self._cols = cols
        library_of(factors)  # which tells its framework of this class

    def _arrays(self) -> dict[str, Any]:
        cols = self._cols if self.pivot == "complete" else None
        return {"factors": self.factors, "rows": self.rows, "cols": cols, "info": self.info}

    def _parts(self) -> dict[str, Any]:
        """The arrays tell partial pivoting from complete, and so the pickles of 0.1.0 do."""
        return self._arrays() | ({"pivot": "none"} if self.pivot == "none" else {})

    def _restore(self, parts: dict[str, Any]) -> None:
        super()._restore({name: x for name, x in parts.items() if name != "pivot"})
        self.pivot = parts.get("pivot", self.pivot)

    def __sizeof__(self) -> int:
        """Dask goes by this when it moves and spills data."""
        return sum(
            getattr(x, "nbytes", 0) for x in (self.factors, self.rows, self._cols, self.info)
        )

    @property
    def cols(self) -> Any:
        """Except under complete pivoting it is the identity, which is made on first use."""
        if self._cols is not None:
            return self._cols
        library = library_of(self.rows)
        if isinstance(self.factors, Ragged):
            identity = self.factors._sizes.identity_permutation()
            return library.from_numpy(identity, library.device(self.rows))
        cols = library.identity_permutation(self.rows)
        if not library.is_transformed((cols,)):  # this may outlive a trace
            self._cols = cols
        return cols

    def swaps(self, base: int = 0) -> Any:
        """Return LAPACK's pivots, as int32: step k exchanged row k with row swaps[..., k].

        SciPy counts those rows from 0, and PyTorch and Fortran from base=1.
        """
        if self.pivot == "complete":
            raise ValueError("swaps are for partial pivoting; complete pivoting has rows and cols")
        is_rebuilt = self.info is None  # so the rows may be anything, and are worth a wait
        fault = "rows is no permutation of 0 to n - 1" if is_rebuilt else None
        return _convert("lu_swaps", self.factors, self.rows, base, fault)

    @classmethod
    def from_swaps(cls, factors: Array, swaps: Any, base: int = 0) -> "LU[Array]":
        """Take factors and pivots as LAPACK's getrf leaves them. It waits to check the pivots."""
        fault = f"swaps has a row that is out of range for base={base}"
        return cls(factors, _convert("lu_from_swaps", factors, swaps, base, fault))

    def rank(self, tol: float | None = None) -> Any:
        """Count each matrix's pivots that are larger than `tol` in magnitude, as int32.

        The default is n times the machine epsilon times the matrix's largest pivot. A matrix with a
        pivot that is not finite gets -1.
        """
        if self.pivot != "complete":
            how = "partial pivoting" if self.pivot == "partial" else "elimination without pivoting"
            raise ValueError(f'{how} does not reveal the rank; pass pivot="complete"')
        if isinstance(tol, complex | np.complexfloating):
            raise TypeError(f"tol must be a real number, not {tol!r}")
        if tol is not None and not tol >= 0:
            raise ValueError(f"tol must be at least 0, not {tol}")
        return run("lu_rank", 0, (self.factors,), tolerance=-1.0 if tol is None else float(tol))[0]

    def __repr__(self) -> str:
        return f"LU(shape={tuple(self.factors.shape)}, pivot={self.pivot!r})"


def _unflatten(pivot: Pivot, parts: Iterable[Any]) -> LU[Any]:
    """A transform may have put anything in the place of an array, None included."""
    lu: LU[Any] = LU(*parts)
    lu.pivot = pivot
    return lu


CONTAINERS.append((LU, lambda lu: (list(lu._arrays().values()), lu.pivot), _unflatten))


class SignedLogarithm(NamedTuple):
    """The determinant is sign * exp(logabsdet)."""

    sign: Any
    logabsdet: Any


@overload
def lu_factor(
    a: Array, *, pivot: Pivot = ..., out: Array | None = ..., return_info: Literal[False] = ...
) -> LU[Array]: ...
@overload
def lu_factor(
    a: ArrayLike, *, pivot: Pivot = ..., out: Any | None = ..., return_info: bool = ...
) -> Any: ...
def lu_factor(
    a: Any, *, pivot: Pivot = "partial", out: Any | None = None, return_info: bool = False
) -> Any:
    """Factor matrices (..., n, n). `out` may be `a` itself.

    pivot="none" is for matrices that need no exchanges, such as diagonally dominant ones.
    """
    factors, rows, cols, info = run("lu", _flags_for(pivot), (a,), out, True)
    lu = LU(factors, rows, cols, info)
    lu.pivot = pivot
    return (lu, info) if return_info else lu


@overload
def lu_solve(
    lu: LU[Array],
    b: Array,
    *,
    transpose: bool = ...,
    conjugate: bool = ...,
    vectors: bool = ...,
    out: Array | None = ...,
    return_info: Literal[False] = ...,
) -> Array: ...
@overload
def lu_solve(
    lu: LU[Any],
    b: ArrayLike,
    *,
    transpose: bool = ...,
    conjugate: bool = ...,
    vectors: bool = ...,
    out: Any | None = ...,
    return_info: bool = ...,
) -> Any: ...
def lu_solve(
    lu: LU[Any],
    b: Any,
    *,
    transpose: bool = False,
    conjugate: bool = False,
    vectors: bool = False,
    out: Any | None = None,
    return_info: bool = False,
) -> Any:
    """Solve A X = B, or A^T X = B, from the result of lu_factor. Shapes are as in solve.

    conjugate=True takes the conjugate of A, so with transpose=True it solves A^H X = B. info is as
    in lu_factor, or -1 where `rows` or `cols` is no permutation.
    """
    if not isinstance(lu, LU):
        kind = type(lu).__name__
        raise TypeError(f"lu must be a tilework.LU, from lu_factor or LU.from_swaps, not {kind}")
    inputs = (lu.factors, b, lu.rows, *([lu.cols] if lu.pivot == "complete" else []))
    flags = TRANSPOSE * is_set("transpose", transpose) | VECTORS * bool(vectors)
    flags |= CONJUGATE * is_true("conjugate", conjugate)
    try:
        return run_one("lu_solve_factored", flags, inputs, out, return_info)
    except LinAlgError as error:
        if lu.pivot == "none":
            suggest_pivoting(error)
        raise


@overload
def det(a: Array, *, pivot: Pivot = ..., return_info: Literal[False] = ...) -> Array: ...
@overload
def det(a: ArrayLike, *, pivot: Pivot = ..., return_info: bool = ...) -> Any: ...
def det(a: Any, *, pivot: Pivot = "partial", return_info: bool = False) -> Any:
    """Return the determinants of matrices (..., n, n), in the shape of the batch.

    With pivot="none", one is right only if its info is 0.
    """
    values, info = run("determinant", _flags_for(pivot), (a,), None, return_info)
    values = library_of(values).scalar(values)
    return (values, info) if return_info else values


@overload
def slogdet(
    a: ArrayLike, *, pivot: Pivot = ..., return_info: Literal[False] = ...
) -> SignedLogarithm: ...
@overload
def slogdet(a: ArrayLike, *, pivot: Pivot = ..., return_info: bool = ...) -> Any: ...
def slogdet(a: Any, *, pivot: Pivot = "partial", return_info: bool = False) -> Any:
    """Return the signs of the determinants and the logarithms of their magnitudes.

    A complex sign has magnitude 1. A singular matrix has the sign 0 and the logarithm -inf.
    """
    logarithms, signs, info = run("log_determinant", _flags_for(pivot), (a,), None, return_info)
    if not signs.ndim:
        signs, logarithms = map(library_of(signs).scalar, (signs, logarithms))
    result = SignedLogarithm(signs, logarithms)
    return (result, info) if return_info else result
