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


def assert_solves(a, b, x, label=""):
    assert x.shape == np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:], label
    if x.size:
        scale, u = _scale(a), roundoff(x.dtype)
        a, b, x = a / scale, b / scale, x.astype(np.float64)
        error = np.abs(b - a @ x).sum(axis=-2)
        allowed = RATIO_LIMIT * _norm(a)[..., None] * np.abs(x).sum(axis=-2) * u
        assert (error <= allowed).all(), f"{label}: error over its bound by {error / allowed}"
        assert np.isfinite(x).all(), label


def diagonal_blocks(dense, m):
    size = -(-len(dense) // m) * m
    padded = np.eye(size)
    padded[: len(dense), : len(dense)] = dense
    return np.stack([padded[i : i + m, i : i + m] for i in range(0, size, m)])
