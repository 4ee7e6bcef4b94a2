"""Batched symmetric eigenvalues, singular values and polar factors.

A matrix with NaN or an infinity raises LinAlgError. With return_info=True a call returns
(result, info) instead, with NaN for each failed matrix, and never waits for the GPU. info is 0, or
1 for a matrix that is not finite, or 2 for one that did not converge.
"""

from typing import Any, NamedTuple

from ._batched import run, run_one
from ._libraries import library_of
from ._operations import PROPER, UPPER, is_set


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


class PolarResult(NamedTuple):
    U: Any
    P: Any


def eigh(a: Any, *, upper: bool = False, return_info: bool = False) -> Any:
    *parts, info = run("eigh", UPPER * is_set("upper", upper), (a,), None, return_info)
    return (EighResult(*parts), info) if return_info else EighResult(*parts)


def eigvalsh(a: Any, *, upper: bool = False, return_info: bool = False) -> Any:
    return run_one("eigvalsh", UPPER * is_set("upper", upper), (a,), None, return_info)


def svd(a: Any, *, full_matrices: bool = True, return_info: bool = False) -> Any:
    *parts, info = run("svd_full" if full_matrices else "svd", 0, (a,), None, return_info)
    return (SVDResult(*parts), info) if return_info else SVDResult(*parts)


def svdvals(a: Any, *, return_info: bool = False) -> Any:
    return run_one("svdvals", 0, (a,), None, return_info)


def cond(a: Any, *, return_info: bool = False) -> Any:
    numbers, info = run("cond", 0, (a,), None, return_info)
    numbers = library_of(numbers).scalar(numbers)
    return (numbers, info) if return_info else numbers


def polar(a: Any, *, proper: bool = False, return_info: bool = False) -> Any:
    *parts, info = run("polar", PROPER * bool(proper), (a,), None, return_info)
    return (PolarResult(*parts), info) if return_info else PolarResult(*parts)
