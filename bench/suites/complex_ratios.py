"""LAPACK's test ratios for the results of the complex family."""

from typing import Any

import numpy as np

from . import qr_cases, qr_ratios, spectral_ratios
from .complex_cases import DECOMPOSITIONS, MIMO, NOISE, PRODUCTS, Case
from .qr_libraries import Peer
from .spectral_ratios import Array, adjoint, norm, sample_of, widened


def relative_errors(operation: str, a: Array, *others: Array) -> Any:
    """The arrays are the operands and then the results. Each error should be about the roundoff."""
    n, x = a.shape[-1], others[-1]
    if operation == "cholesky":
        return norm(x @ adjoint(x) - a) / (n * norm(a))
    if operation == "slogdet":
        (sign, logarithm), expected = others, np.linalg.slogdet(a)
        error = abs(sign * np.exp(logarithm - expected[1]) / expected[0] - 1)
        return error / (n * np.linalg.cond(a, 1) + abs(expected[1]))
    if operation == "inv":
        return norm(a @ x - np.eye(n)) / (n * norm(a) * norm(x))
    if operation in PRODUCTS:
        left, right = a if operation == "matmul" else adjoint(a), (a, *others)[-2]
        return norm(left @ right - x) / (norm(left) * norm(right))
    if operation in MIMO:
        gram, b = adjoint(a) @ a + NOISE * np.eye(n), others[0]
        return norm(gram @ x - adjoint(a) @ b) / (norm(gram) * norm(x) + norm(a.mT) * norm(b))
    return norm(a @ x - others[0]) / (norm(a) * norm(x))


def ratio_of(library: Peer, case: Case, operands: list[Any], result: Any) -> float:
    """The worst of a sample, or NaN if a result is."""
    parts = sample_of(len(operands[0]), case.m * case.n)
    results = result if isinstance(result, tuple) else [result]
    a, *others = (library.get(x, parts) for x in (*operands[:2], *results))
    if case.operation in DECOMPOSITIONS:
        ratio = spectral_ratios.worst_ratio(case.operation, a, others)
    elif case.operation in ("qr", "lstsq"):
        own = qr_cases.Case(case.operation, case.dtype, case.m, case.n, "gaussian", case.batch)
        ratio = qr_ratios.worst_ratio(own, [a, *others])
    else:
        errors = relative_errors(case.operation, *map(widened, (a, *others)))
        ratio = errors.max() / (np.finfo(a.dtype).eps / 2)
    return float(f"{ratio:.3g}")
