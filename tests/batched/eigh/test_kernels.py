"""Every kernel of eigh against LAPACK's ratios, in every layout and beside failures."""

import numpy as np
import pytest
import tilework as tw
from kernels import (
    LAYOUTS,
    against_guard_pages,
    kernel_fixtures,
    same_bits,
    to_host,
    typed,
)
from oracle import all_nan, gaussian, is_complex, widened
from spectral_kernels import Eigh
from spectral_oracle import assert_eigh, assert_values, symmetric_kinds, symmetrized

SOME_SIZES = 1, 2, 3, 4, 7, 8, 9, 17, 33


variant, dtype, kernel = kernel_fixtures(Eigh)


def random_symmetric(rng, count, n, dtype):
    return symmetrized(gaussian(rng, (count, n, n), dtype))


def check(kernel, a):
    w, v, info = kernel.eigh(a)
    alone, other_info = kernel.eigh(a, "eigvalsh")
    assert not info.any()
    assert not other_info.any()
    assert_eigh(a, w, v)
    assert_values(a, alone, np.linalg.eigvalsh(widened(a)))


def test_every_size(kernel, dtype, rng):
    for n in kernel.every_size([40, 48, 49, 64, 65, 100], dtype):
        check(kernel, random_symmetric(rng, 37 if n < 12 else 3, n, dtype))


def test_kinds_of_matrix(kernel, dtype, rng):
    for n in kernel.sampled([1, 2, 3, 4, 5, 8, 13, 21, 32, 35], dtype):
        check(kernel, symmetric_kinds(rng, n, dtype))


def test_known_results(kernel, dtype):
    def eigh(a):
        w, v, _ = kernel.eigh(np.array([a], dtype))
        return w[0], v[0]

    for diagonal, order in ([1, 1, 1], [0, 1, 2]), ([0, 0, 1], [0, 1, 2]), ([2, 1], [1, 0]):
        w, v = eigh(np.diag(diagonal))
        assert w.tolist() == sorted(diagonal)
        assert (v == np.eye(len(order))[:, order]).all()
    assert eigh(0.01 + 0.99 * np.eye(3))[0] == pytest.approx([0.99, 0.99, 1.02], 1e-6)
    lower = [[1, 0, 0], [2, 1, 0], [3, 2, 1]]
    assert eigh(lower)[0] == pytest.approx([-2, -0.70156212, 5.70156212], 2e-6)
    assert np.sign(eigh([[2, 1], [1, 2]])[1].real).tolist() == [[1, 1], [-1, 1]]
    if is_complex(dtype):
        w, v = eigh([[2, -1j], [1j, 2]])
        assert w == pytest.approx([1, 3], 1e-6)
        assert v * 2**0.5 == pytest.approx(np.array([[1, 1], [-1j, 1j]]), 1e-6)
    small_block = [[1, 0, 0], [0, 2e-10, 1e-10], [0, 1e-10, 2e-10]]
    assert eigh(small_block)[0] == pytest.approx([1e-10, 3e-10, 1], rel=1e-5, abs=0)


def test_layout_triangle_and_place_change_no_bit(kernel, dtype, rng):
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = random_symmetric(rng, 131 if n < 5 else 19, n, dtype)
        a[1::3] *= np.eye(n, dtype=dtype)  # these wait for their neighbours
        expected = kernel.eigh(a)
        for i, layout in enumerate(LAYOUTS):
            for layouts in (layout, "rows"), ("rows", layout):
                found = kernel.eigh(a, upper=bool(i % 2), layouts=layouts)
                assert all(map(same_bits, found, expected)), (n, layouts)
        assert all(map(same_bits, kernel.eigh(a, replaces=1), expected))
        for part in slice(1, 2), slice(5, None), slice(None, None, -1):
            assert all(map(same_bits, kernel.eigh(a[part]), (x[part] for x in expected)))


@pytest.mark.parametrize("name", ["eigh", "eigvalsh"])
def test_a_matrix_that_is_not_finite_fails_alone(kernel, dtype, rng, name):
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = random_symmetric(rng, 18, n, dtype)
        *expected, _ = kernel.eigh(a, name)
        a[0], a[3, 0, 0], a[4, -1, 0], a[9, -1, -1] = np.nan, np.inf, -np.inf, np.nan
        if is_complex(dtype) and n > 1:
            a[4, -1, 0] = complex(1, -np.inf)
        *results, info = kernel.eigh(a, name)
        failed = np.isin(np.arange(18), [0, 3, 4, 9])
        assert (info == failed).all()
        for found, clean in zip(results, expected, strict=True):
            assert all_nan(found[failed])
            assert same_bits(found[~failed], clean[~failed])


def test_nothing_is_read_outside(any_dtype, rng):
    for n in *SOME_SIZES, 49:
        a = random_symmetric(rng, 17, n, any_dtype)
        for tight in against_guard_pages(a):
            assert same_bits(tw.eigh(tight)[1], tw.eigh(a)[1])


@pytest.mark.parametrize(("dtype", "n"), typed([128, 200, 300], [128]))
def test_large_matrices(xp, dtype, rng, n):
    a = random_symmetric(rng, 1, n, dtype)
    assert_eigh(a, *map(to_host, tw.eigh(xp.asarray(a))))


@pytest.mark.gpu
def test_diagonals_that_outgrow_shared_memory(rng):
    cupy = pytest.importorskip("cupy")
    a = random_symmetric(rng, 1, 2600, np.float64)
    assert_values(a, to_host(tw.eigvalsh(cupy.asarray(a))), np.linalg.eigvalsh(a))


def test_the_batch_size_changes_no_bit(kernel, dtype, rng):
    """This many fill the slots of every GPU block more than once."""
    a = random_symmetric(rng, 3, 5, dtype)
    order = np.arange(20_000) % 3
    assert all(map(same_bits, kernel.eigh(a[order]), (x[order] for x in kernel.eigh(a))))


@pytest.mark.large
@pytest.mark.parametrize(("dtype", "n"), typed([1, 2, 3, 4], [1, 2, 3, 4]))
def test_a_million_matrices(xp, dtype, rng, n):
    a = random_symmetric(rng, 1_000_000, n, dtype)
    assert_eigh(a, *map(to_host, tw.eigh(xp.asarray(a))))


@pytest.mark.large
def test_one_failure_in_ten_million(xp):
    a = xp.tile(xp.asarray(np.float32([[2, 1, 0], [1, 2, 0], [0, 0, 5]])), (10_000_000, 1, 1))
    a[7_654_321] = np.nan
    (w, _), info = tw.eigh(a, return_info=True)
    assert to_host(xp.flatnonzero(info)).tolist() == [7_654_321]
    assert int((w == w[0]).all(-1).sum()) == len(a) - 1
    assert to_host(w[-1]) == pytest.approx([1, 3, 5])


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_empty(xp, any_dtype, shape):
    (w, v), info = tw.eigh(xp.empty(shape, any_dtype), return_info=True)
    assert (w.shape, v.shape, info.tolist()) == (shape[:2], shape, [0] * shape[0])
