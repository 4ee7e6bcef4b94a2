"""LAPACK's test ratios for QR and least squares, and matrices of a known rank."""

import numpy as np
from oracle import adjoint, is_complex
from spectral_oracle import assert_ratios, norm, orthogonal, orthogonality, residual, roundoff, wide

LONGEST = 256  # of the sides that a bound counts, or it would pass anything for a million rows


def spoiled(clean):
    """A copy in which four matrices are not finite, and which those are."""
    a = clean.copy()
    other = a.imag if is_complex(a.dtype) else a
    a[0], other[3, 0, 0], a.real[4, -1, 0], other[9, -1, -1] = np.nan, np.inf, -np.inf, np.nan
    return a, np.isin(np.arange(len(a)), [0, 3, 4, 9])


def assert_qr(a, q, r):
    size = max(a.shape[-2:])
    ratios = residual(a, wide(q) @ wide(r)), orthogonality(q, size)
    assert_ratios([ratio * max(size / LONGEST, 1) for ratio in ratios])
    assert not np.tril(r, -1).any()
    assert not r.diagonal(0, -2, -1).imag.any()


def assert_least_squares(a, b, x):
    """The residual is orthogonal to A's columns, as in LAPACK's qrt17, where X may be large."""
    size, (a, b, x), u = min(max(a.shape[-2:]), LONGEST), map(wide, (a, b, x)), roundoff(a)
    scale = np.maximum(norm(a), norm(a.mT))
    bound = size * u * scale * (norm(b) + scale * norm(x))
    assert_ratios([norm(adjoint(a) @ (b - a @ x)) / np.where(bound > 0, bound, 1)])


def assert_near(found, expected, condition=1):
    size = min(max(*found.shape[-2:], 4), LONGEST)
    bound = size * roundoff(found) * condition * norm(expected)
    assert_ratios([norm(wide(found) - expected) / np.where(bound > 0, bound, 1)])


def of_ranks(rng, ranks, m, n, dtype):
    """Matrices whose singular values are 1 to 2 or zero, and their pseudoinverses."""
    p = min(m, n)
    kept = np.arange(p) < np.asarray(ranks)[:, None]
    values = rng.uniform(1, 2, kept.shape)
    u, v = (orthogonal(rng, len(kept), size, p, dtype) for size in (m, n))
    a = u * (values * kept)[:, None] @ adjoint(v)
    return a.astype(dtype), v * (kept / values)[:, None] @ adjoint(u)
