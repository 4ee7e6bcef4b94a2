"""LAPACK's test ratios for eigenvalues, the SVD and polar factors, and matrices to try them on."""

import numpy as np
from oracle import adjoint, gaussian, is_complex, wide_type

LIMIT = 30


def wide(x):
    """Products in f64 would add errors as large as those that are measured."""
    return x.astype(
        np.result_type(x, np.float64 if np.finfo(x.dtype).bits == 32 else np.longdouble)
    )


def norm(a):
    return np.abs(a).sum(-2).max(-1, initial=0)


def roundoff(x):
    return np.finfo(x.dtype).eps / 2


def residual(a, product):
    """Results that are subnormal have fewer bits."""
    size = max(a.shape[-2:])
    floor = size * wide(np.finfo(a.dtype).smallest_normal)
    return norm(wide(a) - product) / (size * np.maximum(norm(wide(a)), floor) * roundoff(a))


def orthogonality(q, size):
    gram = adjoint(wide(q)) @ wide(q)
    return norm(gram - np.eye(q.shape[-1])) / (size * roundoff(q))


def eigh_ratios(a, w, v):
    return residual(a, wide(v) * w[..., None, :] @ adjoint(wide(v))), orthogonality(v, a.shape[-1])


def svd_ratios(a, u, s, vh):
    p, size = s.shape[-1], max(a.shape[-2:])
    product = wide(u[..., :p]) * s[..., None, :] @ wide(vh[..., :p, :])
    return residual(a, product), orthogonality(u, size), orthogonality(vh.mT, size)


def assert_ratios(ratios):
    for ratio in ratios:
        assert (ratio < LIMIT).all(), (np.argmax(~(ratio < LIMIT)), ratio.max())


def assert_signs(columns):
    """The first entry within 1 part in 1,024 of the largest is real and positive. Turning a
    complex column rounds its magnitudes, so one at that very limit may count either way."""
    sizes = np.abs(columns)
    least = sizes.max(-2, keepdims=True) * sizes.dtype.type(1 - 2**-10)
    slack = 8 * roundoff(columns) * is_complex(columns.dtype)
    is_tied = sizes > least * (1 + slack)
    may_be_first = (sizes > least * (1 - slack)) & (is_tied.cumsum(-2) == is_tied)
    assert (may_be_first & (columns.real > 0) & (columns.imag == 0)).any(-2).all()


def assert_eigh(a, w, v):
    assert_ratios(eigh_ratios(a, w, v))
    assert (w[..., 1:] >= w[..., :-1]).all()
    assert_signs(v)


def assert_svd(a, u, s, vh):
    assert_ratios(svd_ratios(a, u, s, vh))
    assert (s[..., 1:] <= s[..., :-1]).all()
    assert not np.signbit(s).any()
    assert_signs(vh.mT if a.shape[-2] >= a.shape[-1] else u)


def assert_values(a, values, expected):
    scale = np.maximum(np.abs(expected).max(-1), np.finfo(a.dtype).smallest_normal)
    error = np.abs(wide(values) - expected).max(-1) / scale
    assert_ratios([error / (max(a.shape[-2:]) * roundoff(a))])


def spectra(rng, p, dtype):
    """LAPACK's even, geometric and clustered ones, and some of each rank."""
    eps, steps = float(np.finfo(dtype).eps), np.linspace(0, 1, p)
    ranks = sorted({*range(min(p, 9)), p // 2, p - 1, p})
    return np.array(
        [
            1 - (1 - eps) * steps,
            eps**steps,
            np.where(steps == 0, 1, eps),
            np.where(steps == 1, eps, 1),
            1 + 10 * eps * steps,
            1 + 1e-4 * rng.standard_normal(p),
            np.ceil(3 * steps),
            *(np.arange(p) < rank for rank in ranks),
        ]
    )


def orthogonal(rng, count, rows, cols, dtype=np.float64):
    return np.linalg.qr(gaussian(rng, (count, rows, cols), wide_type(dtype))).Q


def phases(rng, count, dtype):
    """Some keep an entry real, or make it imaginary."""
    return (
        rng.choice([1, 1j, -1j, 0.6 + 0.8j, -0.28 + 0.96j], count)
        if is_complex(dtype)
        else np.ones(count)
    )


def structured(rng, m, n, dtype):
    """Matrices with exact zeros and ties, and graded ones."""
    i, j = np.indices((m, n))
    dense = gaussian(rng, (m, n), wide_type(dtype))
    beside = np.abs(i - j) == 1
    grades = 1e-30 ** ((i + j) / max(m + n - 2, 1))
    return np.array(
        [
            np.zeros((m, n)),
            np.ones((m, n)),
            np.eye(m, n),
            -np.eye(m, n)[::-1],
            dense,
            dense * (i == j),
            dense * (i // 2 == j // 2),
            dense * (i % 3 != 1) * (j % 3 != 1),
            dense * grades,
            dense * grades[::-1, ::-1],
            beside,
            j == i + 1,
            beside + (i == j) * np.abs(i - (n - 1) / 2),  # Wilkinson's
            beside * 1e-10 + (i == j),
            1 / (1 + i + j),
        ]
    )


def with_extreme_scales(a, dtype):
    limits = np.finfo(dtype)
    large = float(limits.max) / (8 * max(a.shape[-2:]) * np.abs(a).max())
    small = float(limits.smallest_normal)
    return np.concatenate([a, a * large, a * small, a * small / 1024]).astype(dtype)


def symmetrized(a):
    """The Hermitian matrix with that lower triangle."""
    diagonal = np.where(np.eye(a.shape[-1], dtype=bool), a.real, 0)
    return np.tril(a, -1) + diagonal + adjoint(np.tril(a, -1))


def symmetric_kinds(rng, n, dtype):
    values = spectra(rng, n, dtype)
    values = np.concatenate([values, values * rng.choice([-1, 1], values.shape)])
    q = orthogonal(rng, len(values), n, n, dtype)
    turns = phases(rng, n, dtype)
    turned = structured(rng, n, n, dtype) * np.outer(turns, turns.conj())
    a = np.concatenate([q * values[:, None] @ adjoint(q), turned])
    return symmetrized(with_extreme_scales(a, dtype))


def general_kinds(rng, m, n, dtype):
    values = spectra(rng, min(m, n), dtype)
    u, v = (orthogonal(rng, len(values), size, min(m, n), dtype) for size in (m, n))
    turned = structured(rng, m, n, dtype) * np.outer(phases(rng, m, dtype), phases(rng, n, dtype))
    a = np.concatenate([u * values[:, None] @ adjoint(v), turned])
    return with_extreme_scales(a, dtype)
