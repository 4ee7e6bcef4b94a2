"""Test matrices, and LAPACK's measures of a result, in float64."""

import numpy as np

RATIO_LIMIT = 30


def roundoff(dtype):
    return float(np.finfo(dtype).eps) / 2


def transposed(a):
    return a.swapaxes(-1, -2)


def random_spd(rng, batch, n, dtype):
    root = rng.standard_normal((*np.atleast_1d(batch).astype(int), n, n))
    a = root @ transposed(root) + n * np.eye(n)
    return ((a + transposed(a)) / 2).astype(dtype)


def with_condition(rng, n, condition):
    q = np.linalg.qr(rng.standard_normal((n, n))).Q
    a = (q * np.geomspace(1, 1 / condition, n)) @ q.T
    return (a + a.T) / 2


def lapack_kinds(rng, n, dtype):
    """The positive definite kinds of LAPACK's own tests, as one batch."""
    u, small = roundoff(dtype), float(np.finfo(dtype).tiny) / roundoff(dtype) / 4
    dense = with_condition(rng, n, 2)
    kinds = [
        np.diag(np.geomspace(1, 0.5, n)),
        dense,
        with_condition(rng, n, np.sqrt(0.1 / u)),
        with_condition(rng, n, 0.1 / u),
        dense * small,
        dense / small,
        dense * 1e-30,
    ]
    return np.stack(kinds).astype(dtype)


def random_general(rng, batch, n, dtype):
    return rng.standard_normal((*np.atleast_1d(batch).astype(int), n, n)).astype(dtype)


def general_kinds(rng, n, dtype):
    """The nonsingular general kinds of LAPACK's own tests, as one batch."""
    u, small = roundoff(dtype), float(np.finfo(dtype).tiny) / roundoff(dtype) / 4
    left, right = np.linalg.qr(rng.standard_normal((2, n, n))).Q

    def conditioned(condition):
        return (left * np.geomspace(1, 1 / condition, n)) @ right

    dense = conditioned(2)
    triangle = np.linalg.qr(dense).R
    kinds = [np.diag(np.geomspace(1, 0.5, n)), triangle, triangle.T, dense]
    kinds += [conditioned(np.sqrt(0.1 / u)), conditioned(0.1 / u)]
    return np.stack([*kinds, dense * small, dense / small, dense * 1e-30]).astype(dtype)


def unimodular(rng, batch, n, dtype):
    """Signed, shuffled runs of ones. Elimination keeps every entry at 0 or 1 in magnitude, so it is
    exact, and nearly every pivot is a tie."""
    ends = np.sort(rng.integers(0, n, (batch, n, 2)), axis=-1)
    runs = (ends[..., :1] <= np.arange(n)) & (np.arange(n) <= ends[..., 1:])
    signs = rng.choice([-1, 1], (batch, n, 1)) * rng.choice([-1, 1], (batch, 1, n))
    return (runs * signs)[..., rng.permutation(n)].astype(dtype)


def textbook_lu(matrix, pivot):
    """The factors, rows and columns, taking the first largest entry in row-major order."""
    a, n = matrix.astype(np.float64), len(matrix)
    rows, cols = np.arange(n), np.arange(n)
    for k in range(n):
        searched = np.abs(a[k:, k:] if pivot == "complete" else a[k:, k : k + 1])
        p, q = np.add(np.unravel_index(searched.argmax(), searched.shape), k)
        a[[k, p]], rows[[k, p]] = a[[p, k]], rows[[p, k]]
        a[:, [k, q]], cols[[k, q]] = a[:, [q, k]], cols[[q, k]]
        a[k + 1 :, k] /= a[k, k] or 1
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a, rows, cols


def _norm(a):
    return np.abs(a).sum(axis=-2).max(axis=-1, initial=0)


def _scale(a):
    """A power of four near each matrix's size, so that the checks cannot overflow or underflow."""
    largest = np.abs(a).max(axis=(-1, -2), keepdims=True, initial=0).astype(np.float64)
    return np.ldexp(1.0, np.frexp(largest)[1] // 2 * 2)


def assert_factors(a, lower, label=""):
    assert lower.shape == a.shape, label
    assert (np.triu(lower, 1) == 0).all(), label
    if a.size:
        assert (np.diagonal(lower, axis1=-2, axis2=-1) > 0).all(), label
        scale, u = _scale(a), roundoff(lower.dtype)
        a, lower = a / scale, lower / np.sqrt(scale)
        ratio = _norm(lower @ transposed(lower) - a) / (a.shape[-1] * _norm(a) * u)
        assert (ratio < RATIO_LIMIT).all(), f"{label}: ratio {ratio.max()}"


def assert_lu(a, lu, label=""):
    n = a.shape[-1]
    assert lu.factors.shape == a.shape, label
    for order in (lu.rows, lu.cols):
        assert (order.dtype, order.shape) == (np.int32, a.shape[:-1]), label
        assert (np.sort(order) == np.arange(n)).all(), label
    if a.size:
        scale, u = _scale(a), roundoff(lu.factors.dtype)
        lower, upper = np.tril(lu.factors, -1) + np.eye(n), np.triu(lu.factors) / scale
        assert (np.abs(lower) <= 1).all(), f"{label}: a pivot was not the largest of its column"
        if lu.pivot == "complete":
            pivots = np.abs(np.diagonal(upper, axis1=-2, axis2=-1))
            assert (np.abs(upper).max(axis=-1) == pivots).all(), label
        a = np.take_along_axis(a / scale, lu.rows[..., None], -2)
        a = np.take_along_axis(a, lu.cols[..., None, :], -1)
        error, allowed = _norm(lower @ upper - a), RATIO_LIMIT * n * _norm(a) * u
        assert (error <= allowed).all(), f"{label}: errors {error} against {allowed}"


def assert_solves(a, b, x, label=""):
    assert x.shape == np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:], label
    if x.size:
        scale, u = _scale(a), roundoff(x.dtype)
        a, b, x = a / scale, b / scale, x.astype(np.float64)
        error = np.abs(b - a @ x).sum(axis=-2)
        allowed = RATIO_LIMIT * _norm(a)[..., None] * np.abs(x).sum(axis=-2) * u
        assert (error <= allowed).all(), f"{label}: error over its bound by {error / allowed}"
        assert np.isfinite(x).all(), label


def diagonal_blocks(matrix, m):
    """Of a dense or sparse matrix. The last is padded with the identity."""
    blocks = np.tile(np.eye(m), (-(-matrix.shape[0] // m), 1, 1))
    for block, first in zip(blocks, range(0, matrix.shape[0], m), strict=True):
        part = matrix[first : first + m, first : first + m]
        block[: part.shape[0], : part.shape[0]] = part.toarray() if hasattr(part, "tocsr") else part
    return blocks
