"""The one list of LU cases. Every kernel runs each of them, at the sizes that it covers."""

import itertools

import numpy as np
import pytest
import tilework as tw
from kernels import (
    COMPLEX_TYPES,
    LAYOUTS,
    Lu,
    builds_of,
    kernel_fixtures,
    same_bits,
    to_host,
)
from oracle import (
    adjoint,
    all_nan,
    assert_lu,
    assert_solves,
    gaussian,
    general_kinds,
    is_complex,
    random_general,
    textbook_lu,
    transposed,
    uniform,
    unimodular,
    units,
    wide_type,
    widened,
)
from tilework._operations import CONJUGATE, TRANSPOSE

# Both sides of every change of kernel, panel height or number of warps, on any back end.
BOUNDARIES = [
    n + side for n in (36, 40, 44, 48, 56, 64, 72, 80, 96, 112, 128, 136) for side in (0, 1)
]
SOME_SIZES = [1, 2, 3, 4, 5, 8, 9, 12, 14, 16, 19, 24, 25, 32, 33, 47, 70]


@pytest.fixture(params=["partial", "complete"])
def pivot(request):
    return request.param


variant, dtype, forced_kernel = kernel_fixtures(Lu)


@pytest.fixture
def kernel(forced_kernel, pivot):
    forced_kernel.pivot = pivot
    return forced_kernel


def random_b(rng, a, rhs):
    return gaussian(rng, (*a.shape[:-1], rhs), a.dtype)


def identities(a):
    return np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape)


def test_lapack_kinds_at_every_size(kernel, dtype, rng):
    for n in kernel.every_size(BOUNDARIES, dtype):
        a = general_kinds(rng, n, dtype)
        b = (widened(a) @ uniform(rng, (len(a), n, 1), dtype)).astype(dtype)
        lu = kernel.factor(a)
        assert (lu.info == 0).all(), n
        assert_lu(a, lu, n)
        for matrices, (x, info) in (
            (a, kernel.solve(a, b)),
            (a, kernel.solve_factored(lu, b)),
            (transposed(a), kernel.solve_factored(lu, b, transpose=True)),
        ):
            assert (info == 0).all(), n
            assert_solves(matrices, b, x, n)


def test_ties_go_to_the_first_largest_entry(kernel, dtype, rng):
    for n in kernel.sampled([*SOME_SIZES, 100, 140], dtype):
        a = unimodular(rng, 9 if n < 33 else 2, n, dtype)
        lu = kernel.factor(a)
        for m, matrix in enumerate(a):
            factors, rows, cols = textbook_lu(matrix, kernel.pivot)
            assert (lu.rows[m].tolist(), lu.cols[m].tolist()) == (rows.tolist(), cols.tolist()), n
            assert (lu.factors[m] == factors).all(), n
            assert lu.info[m] == next(iter(np.flatnonzero(np.diag(factors) == 0) + 1), 0), n


def test_the_last_bit_decides_a_pivot(kernel, dtype, rng):
    eps = np.finfo(dtype).eps
    for n in kernel.sampled([*SOME_SIZES, 100, 140], dtype):
        lower = np.tril(1 - eps * rng.integers(1, 5, (5, n, n)), -1) + np.eye(n)
        order = rng.permuted(np.tile(np.arange(n), (5, 1)), axis=1)
        a = np.take_along_axis(lower * units(rng, (5, n, n), dtype), order[..., None], 1)
        a *= 2.0 ** (n // 2 - np.arange(n))  # so that complete pivoting keeps the columns in order
        assert (kernel.factor(a.astype(dtype)).rows == np.argsort(order)).all(), n


@pytest.mark.parametrize("rhs", [0, 1, 2, 15, 200])
def test_right_hand_sides(kernel, dtype, rng, rhs):
    for n in kernel.sampled([*SOME_SIZES, 128], dtype):
        a = random_general(rng, 19 if n < 33 else 2, n, dtype)
        b, lu = random_b(rng, a, rhs), kernel.factor(a)
        x, info = kernel.solve(a, b)
        assert (info == 0).all(), n
        assert_solves(a, b, x, n)
        assert same_bits(kernel.solve(a, b[..., -1:])[0], x[..., -1:]), n
        assert same_bits(kernel.solve_factored(lu, b)[0], x), n
        assert_solves(transposed(a), b, kernel.solve_factored(lu, b, transpose=True)[0], n)


@pytest.mark.parametrize("variant", builds_of(Lu, COMPLEX_TYPES))
def test_a_conjugate_solve_is_that_of_the_conjugated_matrix(kernel, dtype, rng):
    for n, rhs in itertools.product(kernel.sampled(SOME_SIZES, dtype), (1, 19)):
        a = random_general(rng, 5, n, dtype)
        b, lu = random_b(rng, a, rhs), kernel.factor(a)
        x = kernel.solve(a.conj(), b)[0]
        assert_solves(a.conj(), b, x, n)
        assert same_bits(kernel.solve_factored(lu, b, conjugate=True)[0], x), n
        turned = kernel.solve_factored(lu, b, transpose=True, conjugate=True)[0]
        assert_solves(adjoint(a), b, turned, n)
        assert same_bits(kernel.solve_with(CONJUGATE, a, b)[0], x), n
        assert same_bits(kernel.solve_with(CONJUGATE | TRANSPOSE, transposed(a), b)[0], x), n


def test_an_inverse_is_the_solution_for_the_identity(kernel, dtype, rng):
    for n in kernel.sampled([*range(1, 34), 47, 70, 128], dtype):
        a = general_kinds(rng, n, dtype)
        inverse, info = kernel.inverse(a)
        assert (info == 0).all(), n
        assert_solves(a[:6], identities(a[:6]), inverse[:6], n)
        assert (inverse == kernel.solve(a, identities(a))[0]).all(), n


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_bits(kernel, dtype, rng, layout):
    others = itertools.cycle(LAYOUTS)
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = random_general(rng, 531 if n < 4 else 67 if n < 18 else 9, n, dtype)
        b, lu = random_b(rng, a, (1, 3, 21)[n % 3]), kernel.factor(a)
        x, inverse = kernel.solve(a, b)[0], kernel.inverse(a)[0]
        assert_lu(a, lu, n)
        assert_solves(a, b, x, n)
        turned = kernel.solve_factored(lu, b, transpose=True)[0]
        assert same_bits(kernel.determinants(a, layout=layout)[0], kernel.determinants(a)[0]), n
        for options in (
            {"layouts": (layout,) * 3, "in_place": True},
            {"layouts": (layout, next(others), next(others))},
        ):
            again = kernel.factor(a, **options)
            assert same_bits(again.factors, lu.factors), (n, options)
            assert same_bits(again.rows, lu.rows), (n, options)
            assert same_bits(again.cols, lu.cols), (n, options)
            assert same_bits(kernel.solve(a, b, **options)[0], x), (n, options)
            assert same_bits(kernel.inverse(a, **options)[0], inverse), (n, options)
            assert same_bits(kernel.solve_factored(lu, b, transpose=True, **options)[0], turned)


def test_place_in_the_batch_changes_no_bit(kernel, dtype, rng):
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = random_general(rng, 37, n, dtype)
        a[::3] = unimodular(rng, 13, n, dtype)
        b = random_b(rng, a, 1)
        factors, x = kernel.factor(a).factors, kernel.solve(a, b)[0]
        for count in (0, 1, 300):
            chosen = rng.integers(0, 37, count)
            assert same_bits(kernel.factor(a[chosen]).factors, factors[chosen]), (n, count)
            assert same_bits(kernel.solve(a[chosen], b[chosen])[0], x[chosen]), (n, count)


@pytest.mark.parametrize("layout", ["rows", "interleaved"])
@pytest.mark.parametrize("rhs", [1, 2])
def test_a_singular_matrix_is_named_and_spoils_no_other(kernel, dtype, rng, layout, rhs):
    layouts = (layout,) * 3
    for n in kernel.sampled([*SOME_SIZES, 128], dtype):
        good, columns = random_general(rng, 1, n, dtype), [0, n // 2, n - 1]
        a = np.repeat(good, 9, axis=0)
        a[[1, 3, 5], :, columns] = a[7] = 0
        statuses = [k + 1 if kernel.pivot == "partial" else n for k in columns] + [1]
        b, lu = np.ones((9, n, rhs), dtype), kernel.factor(a, layouts=layouts)
        assert_lu(a, lu, n)
        assert lu.info[1::2].tolist() == statuses, n
        for (result, info), (alone, _) in (
            (kernel.solve(a, b, layouts=layouts), kernel.solve(good, b[:1])),
            (kernel.solve_factored(lu, b, layouts=layouts), kernel.solve(good, b[:1])),
            (kernel.inverse(a, layouts=layouts), kernel.inverse(good)),
        ):
            assert info.tolist() == lu.info.tolist(), n
            assert all_nan(result[1::2]), n
            assert (result[::2] == alone).all(), n
        assert all_nan(kernel.solve_factored(lu, b, transpose=True)[0][1::2]), n


def test_equal_rows_cancel_exactly(kernel, dtype, rng):
    for n in kernel.sampled(SOME_SIZES[1:], dtype):
        a = random_general(rng, 20, n, dtype)
        a[:, -1] = -2 * a[:, 0]
        assert (kernel.factor(a).info == n).all(), n


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_one_bad_value_anywhere_shows(kernel, dtype, rng, value):
    for n in kernel.sampled([*SOME_SIZES, 131], dtype):
        places = np.arange(n * n) if n < 13 else [0, n - 1, -n, -1, *rng.integers(0, n * n, 8)]
        good = np.eye(n, dtype=dtype) if n % 2 else random_general(rng, 1, n, dtype)[0]
        a = np.tile(good, (len(places) + 1, 1, 1))
        part = a.imag if is_complex(dtype) and n % 3 else a.real
        part[np.arange(len(places)), *np.unravel_index(np.mod(places, n * n), (n, n))] = value
        lu, (x, info) = kernel.factor(a), kernel.solve(a, np.ones((len(a), n, 1), dtype))
        assert (info[:-1] > 0).all(), n
        assert info.tolist() == lu.info.tolist(), n
        assert all_nan(x[:-1]), n
        assert not np.isfinite(lu.factors[:-1]).all(axis=(1, 2)).any(), n
        assert not np.isfinite(kernel.determinants(a)[0][:-1]).any(), n
        assert (np.sort(lu.rows) == np.arange(n)).all(), n
        assert (np.sort(lu.cols) == np.arange(n)).all(), n
        assert info[-1] == 0, n
        assert_solves(a[-1], np.ones((n, 1)), x[-1], n)


def test_identity_zero_identity(kernel, dtype, rng):
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = np.stack([np.eye(n), np.zeros((n, n)), np.eye(n)]).astype(dtype)
        b = random_b(rng, a, 1)
        (x, info), (inverse, _) = kernel.solve(a, b), kernel.inverse(a)
        assert info.tolist() == [0, 1, 0]
        assert (x[::2] == b[::2]).all()
        assert (inverse[::2] == a[::2]).all()
        assert all_nan(x[1])
        assert all_nan(inverse[1])
        results = [result.tolist() for result in kernel.determinants(a)]
        assert results == [[1, 0, 1], [1, 0, 1], [0, -np.inf, 0], [0, 1, 0]]


def test_scaling_by_a_power_of_two_changes_no_bit(kernel, dtype, rng):
    scale = dtype(2).real ** (np.finfo(dtype).maxexp * 2 // 3)
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = random_general(rng, 3, n, dtype)
        b = random_b(rng, a, 1)
        x = kernel.solve(a, b)[0]
        assert same_bits(kernel.solve(a * scale, b * scale)[0], x), n
        assert same_bits(kernel.solve(a / scale, b / scale)[0], x), n


def test_extreme_pivots(kernel, dtype):
    limits = np.finfo(dtype)
    values = np.array([limits.smallest_subnormal * 4, limits.tiny / 4, -limits.max, 49], dtype)
    values *= 1 - 1j if is_complex(dtype) else 1
    for n in kernel.sampled(SOME_SIZES, dtype):
        a = values[:, None, None] * np.eye(n, dtype=dtype)
        a[:, 1:, 0] = values[:, None] / 2
        b = np.zeros((4, n, 1), dtype)
        b[:, 0, 0] = values
        x, info = kernel.solve(a, b)
        assert (info == 0).all(), n
        assert (x[..., 0] == [1] + [-0.5] * (n - 1)).all(), n


def test_a_solution_may_nearly_overflow(kernel, dtype):
    pivots = np.array([0.2, 0.45, 0.75, 1.5, 1.9, 3], dtype)[:, None, None]
    for n in kernel.sampled(SOME_SIZES, dtype):
        b = np.zeros((len(pivots), n, 1), dtype)
        b[:, :1] = np.minimum(pivots.real, 1) * (0.95 * np.finfo(dtype).max)
        x, info = kernel.solve(pivots * np.eye(n, dtype=dtype), b)
        assert not info.any(), n
        np.testing.assert_allclose(x, b.real / pivots.real, rtol=4 * np.finfo(dtype).eps)


def test_an_overflowing_solution_is_infinite(kernel, dtype):
    for n in kernel.sampled(SOME_SIZES, dtype):
        a, b = np.eye(n, dtype=dtype)[None] / 8, np.zeros((1, n, 1), dtype)
        b[0, 0] = -np.finfo(dtype).max
        x, info = kernel.solve(a, b)
        assert (x[0, 1:, 0].tolist(), info[0]) == ([0] * (n - 1), 0), n
        assert not np.isfinite(x[0, 0, 0]) if is_complex(dtype) else x[0, 0, 0] == -np.inf, n


def test_determinants_are_lapacks(kernel, dtype, rng):
    for n in kernel.sampled([*SOME_SIZES, 131], dtype):
        well = np.linalg.qr(random_general(rng, 20, n, wide_type(dtype))).Q * rng.uniform(0.5, 2, n)
        a = well.astype(dtype)
        values, signs, logs, info = kernel.determinants(a)
        expected, tolerance = np.linalg.slogdet(widened(a)), 30 * n * np.finfo(dtype).eps
        assert values.dtype == signs.dtype == dtype
        assert logs.dtype == signs.real.dtype
        assert (info == 0).all(), n
        assert (abs(signs - expected.sign) <= tolerance * is_complex(dtype)).all(), n
        assert (abs(abs(widened(signs)) - 1) <= 2 * np.finfo(dtype).eps).all(), n
        assert (np.abs(logs - expected.logabsdet) < tolerance).all(), n
        assert (np.abs(values / (signs * np.exp(expected.logabsdet)) - 1) < tolerance).all(), n


def test_only_a_determinant_itself_overflows(kernel, dtype):
    limits = np.finfo(dtype)
    huge, least = 2.0 ** (limits.maxexp - 1), float(limits.smallest_subnormal)
    for n in kernel.sampled([4, 14, 40], dtype):
        diagonals = np.ones((6, n))
        diagonals[:, :4] = [
            [huge, huge, 1 / huge, -1 / huge],
            [huge, huge, huge, -huge],
            [least, least, least, least],
            [huge, huge, huge, 0],
            [least, 3, 1, 1],
            [1 + float(limits.eps), 1, 1, 1],
        ]
        values, signs, logs, _ = kernel.determinants(
            (diagonals[..., None] * np.eye(n)).astype(dtype)
        )
        assert values.tolist() == [-1, -np.inf, 0, 0, 3 * least, 1 + limits.eps], n
        assert signs.tolist() == [-1, -1, 1, 0, 1, 1], n
        expected = [0, 4 * np.log(huge), 4 * np.log(least), -np.inf, np.log(3 * least), limits.eps]
        np.testing.assert_allclose(logs, expected, rtol=4 * limits.eps, equal_nan=False)


@pytest.mark.parametrize("variant", builds_of(Lu, COMPLEX_TYPES))
def test_no_magnitude_overflows_in_a_determinant(kernel, dtype):
    limits = np.finfo(dtype)
    huge, least = 2.0 ** (limits.maxexp - 1), float(limits.smallest_subnormal)
    for n in kernel.covered([4, 14, 40], dtype):
        a = np.tile(np.eye(n, dtype=dtype), (2, 1, 1))
        a[0, 0, 0], a[0, 1, 1] = complex(1.5 * huge, 1.5 * huge), complex(0, 2 / huge)
        a[1, 0, 0], a[1, 1, 1] = complex(3 * least, 4 * least), huge
        values, signs, logs, info = kernel.determinants(a)
        expected = np.array([-3 + 3j, (3 + 4j) * (least * huge)])
        assert (values.tolist(), info.tolist()) == (expected.tolist(), [0, 0]), n
        np.testing.assert_allclose(signs, expected / abs(expected), rtol=4 * limits.eps)
        np.testing.assert_allclose(logs, np.log(abs(expected)), rtol=4 * limits.eps)


def test_a_list_that_is_no_permutation_is_reported(kernel, dtype, rng):
    for n in kernel.sampled(SOME_SIZES[1:], dtype):
        a = random_general(rng, 7, n, dtype)
        b, lu = random_b(rng, a, 3), kernel.factor(a)
        spoiled = lu.cols if kernel.pivot == "complete" else lu.rows
        lu.rows[1, 0], spoiled[2, -1], spoiled[3, 0], spoiled[4, 1] = (
            n,
            -1,
            spoiled[3, 1],
            2**31 - 1,
        )
        for transpose in (False, True):
            x, info = kernel.solve_factored(lu, b, transpose=transpose)
            assert info.tolist() == [0, -1, -1, -1, -1, 0, 0], n
            assert all_nan(x[1:5]), n
            assert_solves(transposed(a[5:]) if transpose else a[5:], b[5:], x[5:], n)


def test_size_zero(kernel, dtype):
    a = np.zeros((3, 0, 0), dtype)
    lu, (x, info) = kernel.factor(a), kernel.solve(a, np.zeros((3, 0, 2), dtype))
    assert (lu.factors.shape, lu.rows.shape, x.shape) == ((3, 0, 0), (3, 0), (3, 0, 2))
    assert lu.info.tolist() == info.tolist() == kernel.inverse(a)[1].tolist() == [0] * 3
    assert [result.tolist() for result in kernel.determinants(a)] == [[1] * 3] * 2 + [[0] * 3] * 2


@pytest.mark.parametrize("count", [65_537, 524_281])
@pytest.mark.large
def test_long_batches_are_right_to_the_last_matrix(kernel, dtype, rng, count):
    n = kernel.covered([3, 9, 13], dtype)[0]
    count //= 32 if kernel.is_sampled(dtype) else 1
    a = random_general(rng, 101, n, dtype)
    a[50] = 0
    b, chosen = random_b(rng, a, 1), np.arange(count) % 101
    long, short = kernel.factor(a[chosen], layouts=("unaligned",) * 3), kernel.factor(a)
    x, info = kernel.solve(a[chosen], b[chosen])
    assert same_bits(long.factors, short.factors[chosen])
    assert same_bits(long.rows, short.rows[chosen])
    assert same_bits(x, kernel.solve(a, b)[0][chosen])
    assert (info == (chosen == 50)).all()
    assert (long.info == info).all()


def test_solutions_may_overwrite_the_matrices(kernel, dtype, rng):
    for n in kernel.sampled([4, 14, 24, 70], dtype):
        a, b = random_general(rng, (2, 5), n, dtype)
        both, lu = kernel.xp.array(a), tw.lu_factor(kernel.xp.array(a), pivot=kernel.pivot)
        tw.solve(both, kernel.xp.array(b), method=kernel.pivot, out=both)
        tw.lu_solve(lu, kernel.xp.array(b), out=lu.factors)
        assert_solves(a, b, to_host(both), n)
        assert_solves(a, b, to_host(lu.factors), n)
