"""LAPACK's test ratios for the results of the qr family, on arrays of NumPy or PyTorch."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .qr_cases import DEFICIENT_EVERY, Case
from .spectral_ratios import adjoint, module_of, norm, orthogonality, widened

TINY = 1e-300  # a random matrix of one entry may be 0
LONGEST_SIDE = 4096  # that counts in a bound: a million rows would excuse any result in f32


def frobenius(a: Any) -> Any:
    return (abs(a) ** 2).sum((-2, -1)) ** 0.5


def pseudoinverse(a: Any, epsilon: float) -> Any:
    return module_of(a).linalg.pinv(a, rtol=max(a.shape[-2:]) * epsilon)


def least_squares_errors(case: Case, epsilon: float, a: Any, b: Any, x: Any) -> Iterator[Any]:
    """The residual is orthogonal to A's columns, and x to its null space."""
    b, x, side = b[..., None], x[..., None], min(max(case.m, case.n), LONGEST_SIDE)
    error, scale = adjoint(a) @ (b - a @ x), module_of(a).maximum(norm(a), norm(a.mT))
    yield norm(error) / (scale * (norm(b) + scale * norm(x)))
    # In the 1-norm even x = 0 passes for a very tall A. This bound does not grow beyond 64 rows.
    scale = frobenius(a)
    yield frobenius(error) / (scale * (frobenius(b) + scale * frobenius(x))) * max(side / 64, 1)
    if case.m < case.n or case.kind in DEFICIENT_EVERY:
        inverse = pseudoinverse(a, epsilon)
        yield norm(x - inverse @ (a @ x)) / (norm(a) * norm(inverse) * norm(x))


def errors(case: Case, epsilon: float, a: Any, *others: Any) -> Iterator[Any]:
    """Each is relative, and should be of the order of max(m, n) times the roundoff."""
    xp = module_of(a)
    size = norm(a) + TINY
    if case.operation == "qr":
        q, r = others
        yield from (norm(q @ r - a) / size, orthogonality(q), norm(xp.tril(r, -1)) / size)
    elif case.operation == "qr_r":
        (r,) = others
        yield norm(r.mT @ r - a.mT @ a) / (size * norm(a.mT) + TINY)
        yield norm(xp.tril(r, -1)) / size
    elif case.operation == "lstsq":
        yield from least_squares_errors(case, epsilon, a, *others)
    elif case.operation == "pinv":
        inverse = pseudoinverse(a, epsilon)
        yield norm(others[0] - inverse) / (norm(a) * norm(inverse) ** 2)
    elif case.operation == "svd":
        u, s, vh = others
        yield from (norm(u * s[:, None] @ vh - a) / size, orthogonality(u), orthogonality(vh.mT))
    else:
        values = np.linalg.svdvals(np.asarray(a if xp is np else a.cpu()))
        expected = xp.asarray(values, device=a.device)
        yield xp.amax(abs(others[0] - expected), -1) / expected[:, 0]


def worst_ratio(case: Case, arrays: Sequence[Any]) -> float:
    """The arrays are the operands and then the results. The ratio is NaN if any of them is."""
    epsilon = float(module_of(arrays[0]).finfo(arrays[0].dtype).eps)
    found = errors(case, epsilon, *map(widened, arrays))
    unit = min(max(case.m, case.n), LONGEST_SIDE) * epsilon / 2
    return float(np.max([float(error.max()) for error in found])) / unit
