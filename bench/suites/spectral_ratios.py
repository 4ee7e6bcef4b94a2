"""LAPACK's test ratios for the results of the spectral family."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
CHECKED_VALUES = 1 << 13  # at each of the start, the middle and the end of the batch


def sample_of(batch: int, entries: int) -> list[slice]:
    count = min(max(CHECKED_VALUES // entries, 1), batch)
    return [slice(at, at + count) for at in (0, (batch - count) // 2, batch - count)]


def module_of(a: Any) -> Any:
    """NumPy or PyTorch."""
    return np if isinstance(a, np.ndarray) else sys.modules["torch"]


def norm(a: Any) -> Any:
    return module_of(a).amax(abs(a).sum(-2), -1)


def adjoint(a: Any) -> Any:
    return a.conj().mT


def widened(a: Any) -> Any:
    xp = module_of(a)
    return xp.asarray(a, dtype=xp.promote_types(a.dtype, xp.float64))


def orthogonality(q: Any) -> Any:
    return norm(adjoint(q) @ q - module_of(q).eye(q.shape[-1], dtype=q.dtype, device=q.device))


def worst_ratio(operation: str, a: Array, results: Sequence[Array]) -> float:
    """NaN if any result is. Eigenvalues are those of the lower triangle."""
    unit = max(a.shape[1:]) * float(np.finfo(a.dtype).eps) / 2
    a, *parts = map(widened, (a, *results))
    if operation.startswith("eig"):
        a = np.tril(a) + adjoint(np.tril(a, -1))
    orthogonal = []
    if operation == "eigh":
        w, v = parts
        error, orthogonal = v * w[:, None] @ adjoint(v) - a, [v]
    elif operation == "svd":
        u, s, vh = parts
        error, orthogonal = u * s[:, None] @ vh - a, [u, vh.mT]
    elif operation == "polar":
        u, p = parts
        error, orthogonal = np.concatenate([u @ p - a, p - adjoint(p)], -1), [u]
    else:
        error = (parts[0] - getattr(np.linalg, operation)(a))[:, None]
    relative = norm(error) / np.maximum(norm(a), np.finfo(np.float64).tiny)
    return float(np.max([relative, *map(orthogonality, orthogonal)]) / unit)
