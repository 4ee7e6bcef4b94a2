"""Every kernel of least squares, at every rank, in every layout and beside failures."""

import numpy as np
import pytest
import scipy.linalg
import tilework as tw
from kernels import (
    COMPLEX_TYPES,
    LAYOUTS,
    REAL_TYPES,
    against_guard_pages,
    in_each_part,
    kernel_fixtures,
    same_bits,
    to_host,
    typed,
)
from oracle import all_nan, gaussian, is_complex, uniform, units, widened
from qr_kernels import LeastSquares
from qr_oracle import assert_least_squares, assert_near, of_ranks, spoiled
from spectral_oracle import general_kinds, roundoff

SHAPES = [(2 * n, n) for n in (*range(1, 18), 24, 25, 32, 33, 48, 49, 64, 65)]
SHAPES += [(n, n) for n in (1, 2, 3, 4, 5, 8, 9, 17, 33)]
SHAPES += [(5, 1), (1, 4), (4, 7), (3, 60), (512, 4), (64, 7), (257, 8), (13, 24), (385, 11)]
SHAPES += [(16, 300), (512, 32), (256, 64), (257, 40), (513, 2), (9, 1100)]
SOME_SHAPES = [
    (1, 1),
    (3, 2),
    (3, 3),
    (4, 7),
    (8, 8),
    (33, 6),
    (18, 18),
    (70, 34),
    (3, 530),
    (530, 3),
]


variant, dtype, forced_kernel = kernel_fixtures(LeastSquares)


@pytest.fixture
def kernel(forced_kernel, variant):
    # Products round by the shape of their batch.
    forced_kernel.keeps_bits = variant[0][1] not in ("by_qr", "by_svd")
    return forced_kernel


def assert_same(kernel, found, expected):
    if not kernel.keeps_bits:
        assert_near(found[0], expected[0], 4)
    assert all(map(same_bits, *(x[not kernel.keeps_bits :] for x in (found, expected))))


def mixed_ranks(count, shape):
    """Every third is deficient, unless it is too small for rounding to leave that clear."""
    ranks = np.full(count, min(shape))
    ranks[1::3] = (min(shape) - 1 - np.arange(len(ranks[1::3]))) % min(shape) * (max(shape) > 3)
    return ranks


def test_every_size_and_rank(kernel, dtype, rng):
    for turn, shape in enumerate(kernel.every_shape(SHAPES, dtype)):
        ranks = mixed_ranks(37 if np.prod(shape) < 100 else 3, shape)
        a, inverse = of_ranks(rng, ranks, *shape, dtype)
        b = gaussian(rng, (len(a), shape[0], (1, 2, 15)[turn % 3]), dtype)
        b += a @ gaussian(rng, (shape[1], b.shape[2]), dtype) * dtype(10)
        x, found, info = kernel.lstsq(a, b)
        assert not info.any()
        assert (found == ranks).all(), shape
        assert_least_squares(a, b, x)
        assert_near(x, inverse @ b, 30)
        assert_near(kernel.pinv(a)[0], inverse, 4)


def test_kinds_of_matrix(kernel, dtype, rng):
    for shape in *((n, n) for n in (1, 2, 3, 4, 8, 13)), (4, 7), (20, 3), (40, 7):
        a = general_kinds(rng, *shape, dtype)
        a = a[: -len(a) // 4]  # those are subnormal
        values = np.linalg.svdvals(widened(a))
        sizes = np.abs(a).max((1, 2), keepdims=True)
        b = (uniform(rng, (len(a), shape[0], 2), dtype) * sizes).astype(dtype)
        x, ranks, info = kernel.lstsq(a, b)
        assert not info.any()
        assert_least_squares(a, b, x)
        cutoff, error = (size * 2 * roundoff(a) * values[:, :1] for size in (max(shape), 4))
        assert ((values > cutoff + error).sum(1) <= ranks).all()
        assert (ranks <= (values >= cutoff - error).sum(1)).all()


def test_known_results(kernel, dtype, rng):
    a = np.arange(1, 10, dtype=dtype).reshape(1, 3, 3)
    x, rank, _ = kernel.lstsq(a, a)
    assert rank == 2
    assert_near(x, np.array([[[5, 2, -1], [2, 2, 2], [-1, 2, 5]]]) / 6, 10)
    a = (rng.random((1, 4, 4)) + np.finfo(dtype).max / 2 * np.eye(4)).astype(dtype)
    x, rank, _ = kernel.lstsq(a, np.ones((1, 4, 1), dtype))
    assert rank == 4
    assert x * (np.finfo(dtype).max / 2) == pytest.approx(np.ones((1, 4, 1)), 1e-5)


def test_a_row_and_a_column_are_conjugated(xp, complex_dtype):
    row = np.array([[3j, 4]], complex_dtype)
    for a in row, row.T:
        assert_near(to_host(tw.pinv(xp.asarray(a))), a.T.conj() / 25)
        b = np.full((len(a), 1), 25j, complex_dtype)
        assert_near(to_host(tw.lstsq(xp.asarray(a), xp.asarray(b)).solution), a.T.conj() @ b / 25)


def test_scales_change_nothing_while_the_solution_fits(kernel, dtype, rng):
    """Norms overflow here, and so does the ratio of the largest entries of B and A."""
    real = np.finfo(dtype).dtype.type
    huge = real(2) ** (np.finfo(dtype).maxexp - 1)
    for shape in (40, 6), (6, 40), (700, 3), (3, 700):
        a, b = (
            (uniform(rng, (2, shape[0], k), dtype) / 4 + in_each_part(0.75, dtype)).astype(dtype)
            for k in (shape[1], 2)
        )
        a *= rng.choice(np.array([-1, 1], dtype), a.shape)
        a[1, -1], a[1, :, -1] = a[1, 0], a[1, :, 0]
        x, ranks, _ = kernel.lstsq(a, b)
        for scale in huge, real(2**20):
            found = kernel.lstsq(a * scale, b * huge)
            assert (found[1] == ranks).all()
            assert_near(found[0] / (huge / scale), x, 10)
    a, b = np.array([[[2.0**-20], [0]]], dtype), np.array([[[huge / 2**40], [huge]]], dtype)
    assert kernel.lstsq(a, b)[0] == huge / 2**20


def test_a_value_too_small_to_invert_is_dropped(kernel, dtype):
    root = np.finfo(dtype).max ** 0.51
    x, rank, _ = kernel.lstsq(
        np.diag([root, 1 / root]).astype(dtype)[None], np.ones((1, 2, 1), dtype), 0
    )
    assert rank == 1
    assert (x.ravel() * root).tolist() == pytest.approx([1, 0])


def test_the_tolerance_is_on_singular_values(kernel, dtype, rng):
    """The diagonal of Kahan's matrix does not show its small value."""
    a = np.diag([1, 2.0**-3, 2.0**-6, 0]).astype(dtype)[None]
    for rtol, rank in (0, 3), (0.01, 3), (0.02, 2), (0.5, 1), (1, 0), (np.inf, 0):
        x, found, _ = kernel.lstsq(a, a, rtol)
        assert found == rank
        assert_near(x, np.diag(np.arange(4) < rank)[None])
    steps = np.arange(30)[:, None]
    a = (0.96**steps * (np.eye(30) - 0.28 * np.triu(np.ones((30, 30)), 1))).astype(dtype)[None]
    a *= units(rng, 30, dtype) * units(rng, (30, 1), dtype)
    values = np.linalg.svdvals(widened(a[0]))
    for factor, rank in (0.9, 30), (1.1, 29):
        assert kernel.lstsq(a, a, factor * values[-1] / values[0])[1] == rank


def test_layout_and_place_change_no_bit(kernel, dtype, rng):
    for shape in SOME_SHAPES:
        a = of_ranks(rng, mixed_ranks(67 if max(shape) < 4 else 18, shape), *shape, dtype)[0]
        b = gaussian(rng, (len(a), shape[0], min(shape)), dtype)
        for call, inputs in (kernel.lstsq, (a, b)), (kernel.pinv, (a,)):
            expected = call(*inputs)
            for i, layout in enumerate(LAYOUTS):
                layouts = [layout if (i + j) % 4 else "rows" for j in range(3)]
                assert_same(kernel, call(*inputs, layouts=layouts), expected)
            for i in range(len(inputs) * (shape[0] == shape[1])):
                assert_same(kernel, call(*inputs, replaces=i), expected)
            for part in slice(1, 2), slice(2, 3), slice(None, None, -1):
                assert_same(kernel, call(*(x[part] for x in inputs)), [x[part] for x in expected])


def test_sharing_and_other_columns_change_no_bit(kernel, dtype, rng):
    for shape in SOME_SHAPES:
        for a in of_ranks(rng, mixed_ranks(2, shape), *shape, dtype)[0][:, None]:
            b = gaussian(rng, (200, shape[0], 1), dtype)
            x, ranks, info = kernel.lstsq(a.repeat(200, 0), b)
            assert_same(kernel, kernel.lstsq(a, b), (x, ranks, info))
            assert_same(kernel, kernel.lstsq(a, b.T), (x.T.copy(), ranks[:1], info[:1]))
            b, x = (np.concatenate(np.split(y, 2), 2) for y in (b, x))
            assert_same(kernel, kernel.lstsq(a, b), (x, ranks[:100], info[:100]))


def test_what_is_not_finite_spoils_only_its_own(kernel, dtype, rng):
    for shape in SOME_SHAPES:
        clean = of_ranks(rng, mixed_ranks(18, shape), *shape, dtype)[0]
        a, failed = spoiled(clean)
        b = gaussian(rng, (18, shape[0], 3), dtype)
        for call, others in (kernel.pinv, ()), (kernel.lstsq, (b,)):
            found, expected = call(a, *others), call(clean, *others)
            assert (found[-1] == failed).all()
            assert all_nan(found[0][failed])
            assert_same(kernel, *([x[~failed] for x in each] for each in (found, expected)))
        assert (found[1][failed] == -1).all()
        b[:, -1, 1] = np.nan
        x, *others = kernel.lstsq(clean, b)
        assert all_nan(x[..., 1])
        assert_same(kernel, (x[..., ::2], *others), (expected[0][..., ::2], *expected[1:]))


@pytest.mark.parametrize("rows", [24, 64, 600])
@pytest.mark.parametrize("dtype", REAL_TYPES + COMPLEX_TYPES)
def test_polynomial_fits_are_as_accurate_as_lapacks(xp, dtype, rng, rows):
    """Degrees up to a condition number of 0.1 / u, in the geometric mean over many designs."""
    limit, hardest = 0.2 / np.finfo(dtype).eps, 0
    for degree in range(1, 22, 1 + (np.finfo(dtype).bits == 64)):
        points = (np.arange(rows) + rng.random((60, rows))) / rows
        if is_complex(dtype):
            points = points * np.exp(0.5j * points)
        a = (points[..., None] ** np.arange(degree, -1, -1)).astype(dtype)
        conditions = np.linalg.cond(widened(a))
        if conditions.max() > limit:
            break
        hardest, exact = conditions.max(), rng.standard_normal((len(a), degree + 1, 1))
        b = (a.astype(np.promote_types(dtype, np.longdouble)) @ exact).astype(dtype)
        x, ranks = map(to_host, tw.lstsq(xp.asarray(a), xp.asarray(b), rtol=0))
        peers = [
            [
                scipy.linalg.lstsq(*system, 0, lapack_driver=name)[0]
                for system in zip(a, b, strict=True)
            ]
            for name in ("gelsd", "gelsy")
        ]
        ours, *theirs = (
            np.log2(np.abs(y - exact).max(1) + roundoff(a)).mean() for y in (x, *peers)
        )
        assert (ranks == degree + 1).all()
        assert ours < max(theirs) + 1
    assert hardest > limit / 100


@pytest.mark.parametrize(
    ("dtype", "shape"),
    typed(
        [(400, 390), (140, 260), (128, 128), (600_000, 3), (4, 100_000), (10_000, 70)],
        [(140, 260), (128, 128), (100_000, 3), (4, 30_000), (1100, 70)],
    ),
)
def test_large_matrices(xp, dtype, rng, shape):
    ranks = [min(shape), min(shape) - 1]
    a, inverse = of_ranks(rng, ranks, *shape, dtype)
    b = a @ gaussian(rng, (shape[1], 3), dtype)
    x, found = map(to_host, tw.lstsq(xp.asarray(a), xp.asarray(b)))
    assert found.tolist() == ranks
    assert_near(x, inverse @ b, 30)
    assert_near(to_host(tw.pinv(xp.asarray(a))), inverse, 4)


@pytest.mark.parametrize(
    ("dtype", "case"),
    typed(
        [((20, 3), 300_007), ((3, 20), 300_007), ((600, 4), 7001), ((140, 130), 301)],
        [((20, 3), 300_007), ((3, 20), 300_007), ((600, 4), 7001)],
    ),
)
@pytest.mark.parametrize("lost", [0, 1])
def test_one_design_for_many_systems(xp, dtype, rng, case, lost):
    shape, count = case
    a, inverse = of_ranks(rng, [min(shape) - lost], *shape, dtype)
    b = gaussian(rng, (count, shape[1]), dtype) @ a[0].T
    (x, ranks), info = tw.lstsq(xp.asarray(a[0]), xp.asarray(b), vectors=True, return_info=True)
    assert (ranks == min(shape) - lost).all()
    assert not info.any()
    assert np.abs(to_host(x) - b @ inverse[0].T).max() < 1000 * roundoff(a)


@pytest.mark.large
@pytest.mark.parametrize(("dtype", "n"), typed([1, 2, 3, 4], [1, 2, 3, 4]))
def test_a_million_systems(xp, dtype, rng, n):
    a, b = (gaussian(rng, (1_000_000, n + 1, k), dtype) for k in (n, 1))
    assert_least_squares(a, b, to_host(tw.lstsq(xp.asarray(a), xp.asarray(b)).solution))


@pytest.mark.parametrize("dtype", REAL_TYPES + COMPLEX_TYPES)
def test_nothing_is_read_outside(dtype, rng):
    for shape in SOME_SHAPES:
        a, b = (gaussian(rng, (17, shape[0], k), dtype) for k in (shape[1], 3))
        for tight in zip(against_guard_pages(a), against_guard_pages(b), strict=True):
            assert same_bits(tw.lstsq(*tight).solution, tw.lstsq(a, b).solution)


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 0), (2, 3, 0), (2, 0, 3), (2, 3, 2)])
@pytest.mark.parametrize("k", [0, 2])
def test_empty(xp, shape, k):
    count, m, n = shape
    (x, ranks), info = tw.lstsq(xp.ones(shape), xp.zeros((count, m, k)), return_info=True)
    assert same_bits(to_host(x), np.zeros((count, n, k)))
    assert ranks.tolist() == [min(m, n, 1)] * count
    assert info.tolist() == [0] * count
    assert tw.pinv(xp.ones(shape)).shape == (count, n, m)
