"""The one list of Cholesky cases. Every kernel runs each of them, at the sizes that it covers."""

import itertools

import numpy as np
import pytest
import scipy.linalg
import tilework as tw
from kernels import (
    COMPLEX_TYPES,
    LAYOUTS,
    Cholesky,
    builds_of,
    kernel_fixtures,
    same_bits,
    to_host,
)
from oracle import (
    adjoint,
    all_nan,
    assert_factors,
    assert_solves,
    gaussian,
    is_complex,
    lapack_kinds,
    random_spd,
    uniform,
    whole_numbers,
    widened,
)

# Both sides of every change of kernel, size class or team, on any back end.
BOUNDARIES = [
    n + side for n in (40, 44, 48, 56, 64, 68, 72, 80, 88, 96, 112, 128, 160) for side in (0, 1)
]
SOME_SIZES = [1, 2, 3, 4, 5, 8, 9, 12, 15, 17, 24, 26, 31, 33, 42, 45, 47, 53, 70]


variant, dtype, kernel = kernel_fixtures(Cholesky)


def test_lapack_kinds_at_every_size(kernel, dtype, rng):
    for n in kernel.every_size(BOUNDARIES, dtype):
        a = lapack_kinds(rng, n, dtype)
        b = (widened(a) @ uniform(rng, (len(a), n, 1), dtype)).astype(dtype)
        factor, info = kernel.cholesky(a)
        assert (info == 0).all(), n
        assert_factors(a, factor, n)
        for x, info in (kernel.solve(a, b), kernel.solve(factor, b, factored=True)):
            assert (info == 0).all(), n
            assert_solves(a, b, x, n)


def test_factor_is_lapacks(kernel, dtype, rng):
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = random_spd(rng, 3, n, dtype)
        expected = [scipy.linalg.cholesky(widened(m), lower=True) for m in a]
        assert np.abs(kernel.cholesky(a)[0] - expected).max() < 20 * n * np.finfo(dtype).eps


def test_whole_number_factors_are_exact(kernel, dtype, rng):
    for n in kernel.sampled(SOME_SIZES, dtype):
        lower = np.tril(whole_numbers(rng, -3, 4, (4, n, n), dtype), -1)
        lower += np.eye(n) * 2 ** rng.integers(0, 3, n)
        assert (kernel.cholesky((lower @ adjoint(lower)).astype(dtype))[0] == lower).all(), n
        roots = rng.integers(1, 4000, (9, n, 1)) * np.eye(n)
        assert (kernel.cholesky((roots * roots).astype(dtype))[0] == roots).all(), n


@pytest.mark.parametrize("rhs", [0, 1, 2, 15, 200])
def test_right_hand_sides(kernel, dtype, rng, rhs):
    for n in kernel.sampled([*SOME_SIZES, 128], dtype):
        a = random_spd(rng, 19 if n < 33 else 3, n, dtype)
        b = gaussian(rng, (len(a), n, rhs), dtype)
        x, info = kernel.solve(a, b)
        assert (info == 0).all(), n
        assert_solves(a, b, x, n)
        assert_solves(a, b, kernel.solve(kernel.cholesky(a)[0], b, factored=True)[0], n)
        assert same_bits(kernel.solve(a, b[..., -1:])[0], x[..., -1:]), n


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_triangles_give_the_same_bits(kernel, dtype, rng, layout):
    others = itertools.cycle(LAYOUTS)
    for n in kernel.sampled([*SOME_SIZES, 128], dtype):
        a = random_spd(rng, 531 if n < 4 else 67 if n < 18 else 19, n, dtype)
        b = gaussian(rng, (len(a), n, (1, 3, 21)[n % 3]), dtype)
        factor, x = kernel.cholesky(a)[0], kernel.solve(a, b)[0]
        assert_factors(a, factor, n)
        assert_solves(a, b, x, n)
        from_factor = kernel.solve(factor, b, factored=True)[0]
        for options in (
            {"layouts": (layout,) * 3, "upper": True},
            {"layouts": (layout,) * 3, "in_place": True, "upper": n % 2 == 0},
            {"layouts": (layout, next(others), next(others))},
        ):
            assert same_bits(kernel.cholesky(a, **options)[0], factor), (n, options)
            assert same_bits(kernel.solve(a, b, **options)[0], x), (n, options)
            assert same_bits(kernel.solve(factor, b, factored=True, **options)[0], from_factor)


def test_an_inverse_is_the_solution_for_the_identity(kernel, dtype, rng):
    layouts = itertools.cycle(LAYOUTS)
    for n in kernel.sampled([*SOME_SIZES, 128], dtype):
        a = random_spd(rng, 35 if n < 33 else 3, n, dtype)
        a[1, -1, -1] = -1
        identity = np.broadcast_to(np.eye(n, dtype=dtype), a.shape)
        expected, statuses = kernel.solve(a, identity)
        assert_solves(a[::2], identity[::2], expected[::2], n)
        for options in ({"upper": True}, {"in_place": True}):
            inverse, info = kernel.inverse(a, layouts=(next(layouts),) * 3, **options)
            assert np.array_equal(inverse, expected, equal_nan=True), (n, options)
            assert info.tolist() == statuses.tolist() == [0, n] + [0] * (len(a) - 2)


@pytest.mark.parametrize("variant", builds_of(Cholesky, COMPLEX_TYPES))
def test_the_diagonals_imaginary_part_is_ignored(kernel, dtype, rng):
    def spoiled(a):
        a, diagonal = a.copy(), np.diag_indices(a.shape[-1])
        a.imag[:, *diagonal] = rng.choice([-3, 1e30, np.inf, np.nan], a.shape[:-1])
        return a

    for n in kernel.sampled([*SOME_SIZES, 100], dtype):
        a, upper = random_spd(rng, 5, n, dtype), n % 2 == 0
        factor = kernel.cholesky(a)[0]
        assert same_bits(kernel.cholesky(spoiled(a), upper=upper)[0], factor), n
        assert (kernel.inverse(spoiled(a), upper=upper)[0] == kernel.inverse(a)[0]).all(), n
        for k in (1, 5):
            b = gaussian(rng, (5, n, k), dtype)
            assert same_bits(kernel.solve(spoiled(a), b, upper=upper)[0], kernel.solve(a, b)[0]), n


@pytest.mark.parametrize("variant", builds_of(Cholesky, COMPLEX_TYPES))
def test_a_given_factor_may_have_a_complex_diagonal(kernel, dtype, rng):
    """L D is a factor too, if D is diagonal and unitary."""
    for n, k in itertools.product(kernel.sampled([*SOME_SIZES, 100], dtype), (1, 5)):
        a, b = random_spd(rng, 5, n, dtype), gaussian(rng, (5, n, k), dtype)
        phases = rng.choice([1, 1j, 0.6 - 0.8j], (5, 1, n))
        factor = (np.linalg.cholesky(widened(a)) * phases).astype(dtype)
        x, info = kernel.solve(factor, b, factored=True, upper=n % 2 == 0)
        assert not info.any(), n
        assert_solves(a, b, x, n)
        assert same_bits(kernel.solve(factor[-1:], b[-1:], factored=True)[0], x[-1:]), n


def test_place_in_the_batch_changes_no_bit(kernel, dtype, rng):
    for n in kernel.sampled(SOME_SIZES, dtype):
        a, b = random_spd(rng, 37, n, dtype), gaussian(rng, (37, n, 1), dtype)
        factor, x = kernel.cholesky(a)[0], kernel.solve(a, b)[0]
        for count in (0, 1, 300):
            chosen = rng.integers(0, 37, count)
            assert same_bits(kernel.cholesky(a[chosen])[0], factor[chosen]), (n, count)
            assert same_bits(kernel.solve(a[chosen], b[chosen])[0], x[chosen]), (n, count)


def failing_matrices(good):
    """Pairs of a spoiled copy of `good` and its status."""
    n = len(good)
    for k in sorted({0, n // 2, n - 1}):
        zero_column, negative, not_a_number, infinite = (good.copy() for _ in range(4))
        zero_column[k, :] = zero_column[:, k] = 0
        negative[k, k] = -1
        not_a_number[k, k // 2] = np.nan
        infinite[k, 0] = -np.inf
        yield from ((m, k + 1) for m in (zero_column, negative, not_a_number, infinite))
    if is_complex(good.dtype) and n > 1:
        imaginary = good.copy()
        imaginary.imag[-1, 0] = np.nan
        yield imaginary, n
    yield np.diag([-41000] + [5] * (n - 1)).astype(good.dtype), 1
    yield np.full_like(good, np.nan), 1
    yield np.zeros_like(good), 1
    if n > 1:
        yield np.ones_like(good), 2


@pytest.mark.parametrize("layout", ["rows", "interleaved"])
@pytest.mark.parametrize("rhs", [1, 2])
def test_a_failed_matrix_is_nan_and_spoils_no_other(kernel, dtype, rng, layout, rhs):
    layouts = (layout,) * 3
    for n in kernel.sampled([*SOME_SIZES, 128], dtype):
        good = random_spd(rng, 1, n, dtype)
        bad, statuses = zip(*failing_matrices(good[0]), strict=True)
        a = np.repeat(good, 2 * len(bad) + 1, axis=0)
        a[1::2] = bad
        b = np.ones((len(a), n, rhs), dtype)
        for (result, info), (alone, _) in (
            (kernel.cholesky(a, layouts=layouts), kernel.cholesky(good)),
            (kernel.solve(a, b, layouts=layouts), kernel.solve(good, b[:1])),
        ):
            assert tuple(info[1::2]) == statuses, n
            assert all_nan(result[1::2]), n
            assert (info[::2] == 0).all(), n
            assert (result[::2] == alone).all(), n


def test_identity_zero_identity(kernel, dtype):
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = np.stack([np.eye(n), np.zeros((n, n)), np.eye(n)]).astype(dtype)
        factor, info = kernel.cholesky(a)
        assert info.tolist() == [0, 1, 0]
        assert (factor[::2] == np.eye(n)).all()
        assert all_nan(factor[1])


def test_an_unusable_factor_is_reported(kernel, dtype, rng):
    for n in kernel.sampled(SOME_SIZES, dtype):
        a, b = random_spd(rng, 4, n, dtype), np.ones((4, n, 1), dtype)
        factor = np.linalg.cholesky(a)
        factor[0, n // 2, n // 2], factor[1, -1, -1] = 0, np.nan
        factor[2] *= -1  # still a factor of the same matrix
        x, info = kernel.solve(factor, b, factored=True)
        assert info.tolist() == [n // 2 + 1, n, 0, 0]
        assert all_nan(x[:2])
        assert_solves(a[2:], b[2:], x[2:], n)


def test_extreme_pivots(kernel, dtype):
    limits = np.finfo(dtype)
    values = np.array([limits.smallest_subnormal, limits.tiny / 3, limits.max, np.inf])
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = np.stack([np.diag(np.full(n, value)) for value in values])
        factor, info = kernel.cholesky(a.astype(dtype))
        assert (info == 0).all(), n
        np.testing.assert_allclose(factor, np.sqrt(a), rtol=4 * limits.eps, equal_nan=False)


def test_size_zero(kernel, dtype):
    a = np.zeros((3, 0, 0), dtype)
    for (result, info), shape in (
        (kernel.cholesky(a), (3, 0, 0)),
        (kernel.solve(a, np.zeros((3, 0, 2), dtype)), (3, 0, 2)),
    ):
        assert (result.shape, info.tolist()) == (shape, [0, 0, 0])


@pytest.mark.parametrize("count", [65_537, 524_281])
@pytest.mark.large
def test_long_batches_are_right_to_the_last_matrix(kernel, dtype, rng, count):
    n = kernel.covered([3, 9, 45], dtype)[0]
    count = min(count, 2**27 // n**2) // (32 if kernel.is_sampled(dtype) else 1)
    a, b = random_spd(rng, 101, n, dtype), gaussian(rng, (101, n, 1), dtype)
    a[50, 1, 1] = -1
    chosen = np.arange(count) % 101
    for long, short in (
        (kernel.cholesky(a[chosen], layouts=("unaligned",) * 3), kernel.cholesky(a)),
        (kernel.solve(a[chosen], b[chosen]), kernel.solve(a, b)),
    ):
        assert same_bits(long[0], short[0][chosen])
        assert (long[1] == np.where(chosen == 50, 2, 0)).all()


@pytest.mark.large
def test_few_matrices_with_very_many_right_hand_sides(kernel, dtype, rng):
    for n in kernel.sampled([3, 12, 50], dtype):
        a, b = (
            random_spd(rng, 2, n, dtype),
            gaussian(rng, (2, n, 4003 if kernel.is_sampled(dtype) else 40_003), dtype),
        )
        x = kernel.solve(a, b, in_place=True)[0]
        assert_solves(a, b, x, n)
        assert same_bits(kernel.solve(a, b[..., -1:])[0], x[..., -1:]), n


def test_solutions_may_overwrite_the_matrices(kernel, dtype, rng):
    for n in kernel.sampled([4, 24, 70], dtype):
        a, b = random_spd(rng, 5, n, dtype), gaussian(rng, (5, n, n), dtype)
        both = kernel.xp.array(a)
        tw.solve(both, kernel.xp.array(b), method="cholesky", out=both)
        assert_solves(a, b, to_host(both), n)
