"""Eigenvalues and SVDs past the ends of panels, tiles, merges and blocks of reflectors."""

import numpy as np
import pytest
import tilework as tw
from kernels import same_bits, to_host, typed
from oracle import adjoint, all_nan, gaussian, widened
from spectral_oracle import general_kinds, symmetric_kinds, symmetrized

LIMIT = 30


def largest(x):
    return np.abs(x).sum(-2).max(-1)


def assert_near(found, expected, size):
    """LAPACK's ratio in f64, since longer floats would take minutes here."""
    allowed = LIMIT * size * np.finfo(expected.dtype).eps / 2 * largest(expected)
    assert (largest(found - expected) <= allowed).all()


def assert_orthonormal(q, size):
    assert_near(adjoint(widened(q)) @ q, np.eye(q.shape[-1], dtype=q.dtype), size)


def unscaled(kinds):
    """The first third; the others repeat it near overflow and underflow."""
    return kinds[: len(kinds) // 3]


def check_eigh(xp, a):
    w, v = map(to_host, tw.eigh(xp.asarray(a)))
    assert (np.diff(w) >= 0).all()
    assert_near(v * widened(w)[..., None, :] @ adjoint(v), a, a.shape[-1])
    assert_orthonormal(v, a.shape[-1])
    assert_near(to_host(tw.eigvalsh(xp.asarray(a)))[..., None], w[..., None], a.shape[-1])


def check_svd(xp, a, full=False):
    u, s, vh = map(to_host, tw.svd(xp.asarray(a), full_matrices=full))
    size, p = max(a.shape[-2:]), s.shape[-1]
    assert (np.diff(s) <= 0).all()
    assert (s >= 0).all()
    assert_near(u[..., :p] * widened(s)[..., None, :] @ vh[..., :p, :], a, size)
    assert_orthonormal(u, size)
    assert_orthonormal(vh.mT, size)
    assert_near(to_host(tw.svdvals(xp.asarray(a)))[..., None], s[..., None], size)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_every_kind_of_spectrum(xp, dtype, rng):
    check_eigh(xp, unscaled(symmetric_kinds(rng, 135, dtype)))
    check_svd(xp, unscaled(general_kinds(rng, 141, 131, dtype)))


def test_glued_wilkinson_matrices(xp):
    """Their eigenvalues come in tight clusters, which deflation has to rotate apart."""
    beside = np.where(np.arange(1, 273) % 21, 1, 1e-9)
    a = np.diag(np.abs(np.arange(273) % 21 - 10.0)) + np.diag(beside, 1)
    check_eigh(xp, a + np.diag(beside, -1))
    check_svd(xp, a)


@pytest.mark.parametrize(("dtype", "n"), [*typed([129, 257, 590], [129, 257]), (np.complex64, 530)])
def test_sizes(xp, dtype, rng, n):
    a = gaussian(rng, (n, n), dtype)
    check_eigh(xp, symmetrized(a))
    check_svd(xp, a)


@pytest.mark.parametrize(("shape", "full"), [((130, 333), True), ((20_000, 17), False)])
def test_rectangles(xp, any_dtype, rng, shape, full):
    check_svd(xp, gaussian(rng, shape, any_dtype), full)


def test_proper_polar_factors_of_any_rank(xp, rng):
    a = rng.standard_normal((6, 130, 130))
    a[2:4, :, 100:], a[4, 0], a[5] = 0, a[4, 1], 0
    u, p = map(to_host, tw.polar(xp.asarray(a), proper=True))
    np.testing.assert_allclose(np.linalg.det(u), 1)
    assert_near(u @ p, a, 130)
    assert (p == p.mT).all()


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_the_batch_and_the_threads_change_no_bit(xp, dtype, rng):
    a = xp.asarray(gaussian(rng, (5, 260, 260), dtype))
    a[1, -1, 0] = np.nan
    for call in (tw.eigh, tw.svd):
        together, info = call(a, return_info=True)
        assert to_host(info).tolist() == [0, 1, 0, 0, 0]
        assert all(all_nan(to_host(x[1])) for x in together)
        for threads in (1, 3):
            tw.set_threads(threads)
            try:
                alone = call(a[-1])
            finally:
                tw.set_threads(None)
            assert all(
                same_bits(to_host(x[-1]), to_host(y)) for x, y in zip(together, alone, strict=True)
            )
