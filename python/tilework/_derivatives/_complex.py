"""Conjugates and parts of any framework's arrays. For a real array they are no step at all."""

from typing import Any

from .._operations import CONJUGATE, TRANSPOSE


def is_complex(x: Any) -> bool:
    dtype = x.dtype
    return bool(dtype.is_complex if hasattr(dtype, "is_complex") else dtype.kind == "c")


def conj(x: Any) -> Any:
    return x.conj() if x is not None and is_complex(x) else x


def real(x: Any) -> Any:
    return x.real if is_complex(x) else x


def adjoint(x: Any) -> Any:
    return conj(x).mT


def adjoint_flags(like: Any) -> int:
    """Return the flags of a solve with A^H."""
    return TRANSPOSE | CONJUGATE * is_complex(like)


def hermitian_part(x: Any) -> Any:
    return 0.5 * (x + adjoint(x))


def over(x: Any, divisors: Any) -> Any:
    """Divide by real numbers. As complex ones, infinities would have derivatives of NaN."""
    return x * (1 / divisors) if is_complex(x) else x / divisors
