"""Elimination without pivoting, on every LU kernel."""

import numpy as np
import pytest
import tilework as tw
from kernels import (
    LAYOUTS,
    Lu,
    kernel_fixtures,
    same_bits,
)
from oracle import (
    all_nan,
    assert_solves,
    gaussian,
    is_complex,
    random_general,
    transposed,
    units,
    wide_type,
    widened,
)

SIZES = [1, 2, 3, 4, 7, 8, 9, 12, 13, 16, 19, 23, 26, 32, 33, 70, 140]


variant, dtype, forced_kernel = kernel_fixtures(Lu)


@pytest.fixture
def kernel(forced_kernel):
    forced_kernel.pivot = "none"
    return forced_kernel


def dominant_by_rows(rng, count, n, dtype):
    """Its rows differ in scale, so that pivoting would exchange them."""
    a = random_general(rng, count, n, wide_type(dtype))
    a += np.eye(n) * 2 * np.abs(a).sum(-1, keepdims=True) * units(rng, (count, n, 1), dtype)
    return (a * 64.0 ** rng.integers(0, 3, (count, n, 1))).astype(dtype)


def test_no_row_moves_and_every_call_is_right(kernel, dtype, rng):
    for n in kernel.sampled(SIZES, dtype):
        a = dominant_by_rows(rng, 41 if n < 33 else 2, n, dtype)
        b, lu = gaussian(rng, (len(a), n, 19), dtype), kernel.factor(a)
        x, info = kernel.solve(a, b)
        assert (lu.rows == np.arange(n)).all(), n
        assert not info.any(), n
        assert_solves(a, b, x, n)
        assert same_bits(kernel.solve(a, b[..., :1])[0], x[..., :1]), n
        assert same_bits(kernel.solve_factored(lu, b)[0], x), n
        assert_solves(transposed(a), b, kernel.solve_factored(lu, b, transpose=True)[0], n)
        assert_solves(a, np.eye(n, dtype=dtype), kernel.inverse(a)[0], n)
        _, signs, logarithms, _ = kernel.determinants(a)
        expected = np.linalg.slogdet(widened(a))
        assert (abs(signs - expected.sign) <= 1e-5 * is_complex(dtype)).all(), n
        np.testing.assert_allclose(logarithms, expected.logabsdet, rtol=1e-5, atol=1e-5)


def test_layouts_and_sharing_change_no_bit(kernel, dtype, rng):
    for n, layout in zip(kernel.sampled(SIZES, dtype), [*LAYOUTS] * 3, strict=False):
        a = dominant_by_rows(rng, 37 if n < 33 else 3, n, dtype)
        b = gaussian(rng, (len(a), n, 1), dtype)
        x = kernel.solve(a, b)[0]
        for layouts in ((layout,) * 3, ("columns", "rows", "rows")):
            assert same_bits(kernel.solve(a, b, layouts=layouts, in_place=True)[0], x), n
        assert same_bits(kernel.solve(a[:1], b)[0][0], x[0]), n


def test_the_first_unusable_pivot_is_named(kernel, dtype):
    """These matrices are permutations, which pivoting would solve."""
    for n in kernel.sampled(SIZES[1:], dtype):
        a, places = np.tile(np.eye(n, dtype=dtype), (5, 1, 1)), [0, n // 2 - 1, n - 2]
        for m, k in enumerate(places):
            a[m, [k, k + 1]] = a[m, [k + 1, k]]
        a[3, 0, -1] = np.nan
        x, info = kernel.solve(a, np.ones((5, n, 1), dtype))
        assert info.tolist() == kernel.factor(a).info.tolist() == [k + 1 for k in places] + [n, 0]
        assert all_nan(x[:4]), n
        assert (x[4] == 1).all(), n
        assert np.isnan(kernel.determinants(a)[0][:4]).all(), n


def test_a_long_batch(xp, any_dtype, rng):
    for n in (11, 30):
        a = xp.asarray(dominant_by_rows(rng, 101, n, any_dtype))
        chosen = xp.arange(1001 if xp is np else 100_003) % 101
        x = tw.solve(a, a[..., :1] + 1, method="unpivoted")
        assert (tw.solve(a[chosen], a[chosen][..., :1] + 1, method="unpivoted") == x[chosen]).all()
