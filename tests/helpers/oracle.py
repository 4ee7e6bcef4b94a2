"""Test matrices, and LAPACK's measures of a result, in double precision. Those of a complex
type are complex throughout."""

import numpy as np

RATIO_LIMIT = 30


def roundoff(dtype):
    return float(np.finfo(dtype).eps) / 2


def transposed(a):
    return a.swapaxes(-1, -2)


def adjoint(a):
    return transposed(a).conj()


def is_complex(dtype):
    return np.dtype(dtype).kind == "c"


def wide_type(dtype):
    return np.complex128 if is_complex(dtype) else np.float64


def widened(a):
    return a.astype(wide_type(a.dtype))


def abs1(a):
    """|re| + |im|, by which pivots are chosen."""
    return np.abs(a.real) + np.abs(a.imag)


def all_nan(a):
    """In both parts."""
    return np.isnan(a.real).all() and (not is_complex(a.dtype) or np.isnan(a.imag).all())


def _drawn(draw, dtype):
    return (draw() + 1j * draw() if is_complex(dtype) else draw()).astype(dtype)


def gaussian(rng, shape, dtype):
    return _drawn(lambda: rng.standard_normal(shape), dtype)


def uniform(rng, shape, dtype):
    """Between -1 and 1 in each part, and in double precision."""
    return _drawn(lambda: rng.uniform(-1, 1, shape), wide_type(dtype))


def whole_numbers(rng, low, high, shape, dtype):
    return _drawn(lambda: rng.integers(low, high, shape), dtype)


def units(rng, shape, dtype):
    """Signs, or powers of i."""
    return rng.choice([-1, 1, -1j, 1j] if is_complex(dtype) else [-1, 1], shape)


def random_spd(rng, batch, n, dtype):
    root = random_general(rng, batch, n, wide_type(dtype))
    a = root @ adjoint(root) + n * np.eye(n)
    return ((a + adjoint(a)) / 2).astype(dtype)


def with_condition(rng, n, condition, dtype=np.float64):
    q = np.linalg.qr(gaussian(rng, (n, n), wide_type(dtype))).Q
    a = (q * np.geomspace(1, 1 / condition, n)) @ adjoint(q)
    return (a + adjoint(a)) / 2


def lapack_kinds(rng, n, dtype):
    """The positive definite kinds of LAPACK's own tests, as one batch."""
    u, small = roundoff(dtype), float(np.finfo(dtype).tiny) / roundoff(dtype) / 4
    dense = with_condition(rng, n, 2, dtype)
    kinds = [
        np.diag(np.geomspace(1, 0.5, n)),
        dense,
        with_condition(rng, n, np.sqrt(0.1 / u), dtype),
        with_condition(rng, n, 0.1 / u, dtype),
        dense * small,
        dense / small,
        dense * 1e-30,
    ]
    return np.stack(kinds).astype(dtype)


def random_general(rng, batch, n, dtype):
    return gaussian(rng, (*np.atleast_1d(batch).astype(int), n, n), dtype)


def general_kinds(rng, n, dtype):
    """The nonsingular general kinds of LAPACK's own tests, as one batch."""
    u, small = roundoff(dtype), float(np.finfo(dtype).tiny) / roundoff(dtype) / 4
    left, right = np.linalg.qr(gaussian(rng, (2, n, n), wide_type(dtype))).Q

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
    signs = units(rng, (batch, n, 1), dtype) * units(rng, (batch, 1, n), dtype)
    return (runs * signs)[..., rng.permutation(n)].astype(dtype)


def textbook_lu(matrix, pivot):
    """The factors, rows and columns, taking the first largest entry in row-major order."""
    a, n = widened(matrix), len(matrix)
    rows, cols = np.arange(n), np.arange(n)
    for k in range(n):
        searched = abs1(a[k:, k:] if pivot == "complete" else a[k:, k : k + 1])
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
        diagonal = np.diagonal(lower, axis1=-2, axis2=-1)
        assert ((diagonal.real > 0) & (diagonal.imag == 0)).all(), label
        scale, u = _scale(a), roundoff(lower.dtype)
        a, lower = a / scale, lower / np.sqrt(scale)
        ratio = _norm(lower @ adjoint(lower) - a) / (a.shape[-1] * _norm(a) * u)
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
        pivots = np.diagonal(upper, axis1=-2, axis2=-1)
        rounding = 1 + 16 * u * is_complex(lower.dtype)  # of |re| + |im|, and of a quotient
        phases = np.exp(1j * np.angle(pivots))[..., None, :] if is_complex(lower.dtype) else 1
        is_largest = abs1(lower * phases) <= abs1(phases) * rounding
        assert is_largest.all(), f"{label}: a pivot was not the largest of its column"
        if lu.pivot == "complete":
            assert (abs1(upper).max(axis=-1) <= abs1(pivots) * rounding).all(), label
        a = np.take_along_axis(a / scale, lu.rows[..., None], -2)
        a = np.take_along_axis(a, lu.cols[..., None, :], -1)
        error, allowed = _norm(lower @ upper - a), RATIO_LIMIT * n * _norm(a) * u
        assert (error <= allowed).all(), f"{label}: errors {error} against {allowed}"


def assert_solves(a, b, x, label=""):
    assert x.shape == np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:], label
    if x.size:
        scale, u = _scale(a), roundoff(x.dtype)
        a, b, x = a / scale, b / scale, widened(x)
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
