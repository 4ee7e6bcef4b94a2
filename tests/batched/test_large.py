"""Matrices that are cut into blocks and spread over a device. A CPU's blocks have 64 rows."""

import functools
import itertools

import numpy as np
import pytest
import tilework as tw
from kernels import (
    ISAS,
    LAYOUTS,
    Cholesky,
    Lu,
    Triangular,
    against_guard_pages,
    forcing,
    same_bits,
    to_host,
    typed,
)
from oracle import (
    adjoint,
    all_nan,
    assert_factors,
    assert_lu,
    assert_solves,
    gaussian,
    is_complex,
    random_general,
    textbook_lu,
    transposed,
    uniform,
    unimodular,
    widened,
)

SIZES = [128, 129, 137, 191, 192, 193, 257, 336, 513, 700]
FACTORS = {
    "transposed": "partial",
    "adjoint": "partial",
    "from_factors": "partial",
    "from_complete": "complete",
}
COMPLEX_WAYS = [
    "cholesky",
    "partial",
    "complete",
    "unpivoted",
    "cho_solve",
    "lower",
    "upper",
    *FACTORS,
    "upper_cholesky",
]
WAYS = [way for way in COMPLEX_WAYS if way not in ("adjoint", "upper_cholesky")]


@pytest.fixture
def dtype(any_dtype):
    return any_dtype


@pytest.fixture
def threads():
    yield tw.set_threads
    tw.set_threads(None)


def dominant(rng, batch, n, dtype):
    """Hermitian and diagonally dominant, so that every method applies."""
    a = uniform(rng, (batch, n, n), dtype)
    return (a + adjoint(a) + (3 if is_complex(dtype) else 2) * n * np.eye(n)).astype(dtype)


def system_for(way, xp, rng, batch, n, dtype):
    """The matrices, and a solver for some of them: `chosen` indexes the batch."""
    pivots = way in ("partial", "complete", *FACTORS)
    a = (random_general if pivots else dominant)(rng, batch, n, dtype)
    given = xp.asarray(a)
    if way in FACTORS:
        lu, turns = tw.lu_factor(given, pivot=FACTORS[way]), way in ("transposed", "adjoint")
        a, fixed = a.conj() if way == "adjoint" else a, {"conjugate": way == "adjoint"}
        parts = (lu.factors, lu.rows, lu.cols)[: 2 + (way == "from_complete")]
        return transposed(a) if turns else a, lambda b, chosen=..., **options: tw.lu_solve(
            tw.LU(*(part[chosen] for part in parts)), b, transpose=turns, **fixed, **options
        )
    if way == "cho_solve":
        given, solve, fixed = tw.cholesky(given), tw.cho_solve, {}
    elif way == "upper_cholesky":
        solve, fixed = tw.solve, {"method": "cholesky", "upper": True}
    elif way in ("lower", "upper"):
        a = np.triu(a) if way == "upper" else np.tril(a)
        solve, fixed = tw.solve_triangular, {"upper": way == "upper"}
    else:
        solve, fixed = tw.solve, {"method": way}
    return a, lambda b, chosen=..., **options: solve(given[chosen], b, **fixed, **options)


@pytest.mark.parametrize(("dtype", "n"), typed(SIZES, [128, 129, 193, 336]))
def test_factors_inverses_and_determinants(xp, dtype, rng, n):
    a, spd = random_general(rng, 1, n, dtype), dominant(rng, 1, n, dtype)
    lu, identity = Lu(xp, None), np.eye(n, dtype=dtype)
    assert_lu(a, lu.factor(a))
    assert_factors(spd, Cholesky(xp, None).cholesky(spd)[0])
    for matrix, method in ((a, "partial"), (spd, "cholesky"), (spd, "unpivoted")):
        inverse = to_host(tw.inv(xp.asarray(matrix), method=method))
        assert_solves(matrix, identity, inverse, method)
        assert (
            inverse == to_host(tw.solve(*map(xp.asarray, (matrix, identity)), method=method))
        ).all()
    sign, logarithm = map(to_host, tw.slogdet(xp.asarray(a)))
    expected = np.linalg.slogdet(widened(a))
    assert abs(sign - expected.sign) <= 300 * n * np.finfo(dtype).eps * is_complex(dtype)
    assert abs(logarithm - expected.logabsdet) < 300 * n * np.finfo(dtype).eps


@pytest.mark.parametrize(("dtype", "way"), typed(WAYS, COMPLEX_WAYS))
def test_a_column_rounds_alike_among_any_others(xp, dtype, rng, way):
    for n in (129, 336) if is_complex(dtype) else SIZES[1::2]:
        a, solve = system_for(way, xp, rng, 1, n, dtype)
        b = gaussian(rng, (1, n, 401 if n < 200 else 37), dtype)
        x = to_host(solve(xp.asarray(b)))
        assert_solves(a, b, x, n)
        for k in (1, 2, 9, 33):
            assert same_bits(to_host(solve(xp.asarray(b[..., -k:]))), x[..., -k:]), (n, k)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("batch", "n", "k"), [(1, 530, 1), (2, 520, 20), (7, 130, 70)])
def test_threads_and_the_batch_change_no_bit(xp, threads, rng, way, batch, n, k):
    b, dtype = gaussian(rng, (batch, n, k), np.float32), np.float32
    threads(1)
    solve = system_for(way, xp, rng, batch, n, dtype)[1]
    alone = np.stack([to_host(solve(xp.asarray(b[m]), m)) for m in range(batch)])
    for count in (3, 16):
        threads(count)
        both = xp.array(b)
        assert same_bits(to_host(solve(both, out=both)), alone), count


def test_threads_change_no_factor(xp, threads, dtype, rng):
    a, spd = (
        xp.asarray(random_general(rng, 4, 330, dtype)),
        xp.asarray(dominant(rng, 4, 330, dtype)),
    )
    results = []
    for count in (1, 3, 16):
        threads(count)
        lu = tw.lu_factor(a)
        made = lu.factors, lu.rows, *tw.slogdet(a), tw.cholesky(spd), tw.inv(spd, method="cholesky")
        results.append([to_host(x).tobytes() for x in made])
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(("dtype", "way"), typed(WAYS, COMPLEX_WAYS))
def test_a_shared_matrix_changes_no_bit(xp, dtype, rng, way):
    solve = system_for(way, xp, rng, 1, 260, dtype)[1]
    for count, k in ((2, 1), (210, 1), (45, 3), (5, 50)):
        b = gaussian(rng, (count, 260, k), dtype)
        x, info = map(to_host, solve(xp.asarray(b), 0, return_info=True))
        assert info.tolist() == [0] * count
        assert same_bits(np.hstack(list(x)), to_host(solve(xp.asarray(np.hstack(list(b))), 0)))


@pytest.mark.parametrize(
    ("dtype", "layout", "n", "k"),
    [
        *(
            (dtype, layout, *sizes)
            for dtype, layout in typed(LAYOUTS, [])
            for sizes in ((270, 1), (131, 21), (259, 21))
        ),
        (np.complex64, "columns", 270, 1),
        (np.complex64, "stepped", 131, 21),
        (np.complex128, "reversed", 131, 1),
        (np.complex128, "columns", 259, 21),
    ],
)
def test_layouts_change_no_bit(xp, dtype, rng, layout, n, k):
    a, spd = random_general(rng, 2, n, dtype), dominant(rng, 2, n, dtype)
    lu, cholesky, triangular = (kind(xp, None) for kind in (Lu, Cholesky, Triangular))
    b, factors, lower = gaussian(rng, (2, n, k), dtype), lu.factor(a), cholesky.cholesky(spd)[0]
    calls = [
        lambda **options: [lu.factor(a, **options).factors],
        lambda **options: lu.solve(a, b, **options),
        lambda **options: lu.inverse(a, **options),
        lambda **options: lu.solve_factored(factors, b, **options),
        lambda **options: lu.solve_factored(factors, b, transpose=True, **options),
        lambda **options: cholesky.cholesky(spd, upper=bool(options), **options),
        lambda **options: cholesky.inverse(spd, **options),
        lambda **options: cholesky.solve(lower, b, factored=True, **options),
        lambda **options: triangular.solve(lower, b, unit_diagonal=True, **options),
        lambda **options: triangular.solve(lower, b, transpose=True, **options),
    ]
    for (number, call), in_place in itertools.product(enumerate(calls), (False, True)):
        assert same_bits(call(layouts=(layout,) * 3, in_place=in_place)[0], call()[0]), number


def test_solutions_may_overwrite_the_matrices(xp, threads, dtype, rng):
    threads(3)
    a, b = xp.asarray(dominant(rng, 4, 260, dtype)), xp.asarray(gaussian(rng, (4, 260, 260), dtype))
    lu = tw.lu_factor(a)
    for matrix, solve in (
        (a, tw.solve),
        (a, tw.solve_triangular),
        (tw.cholesky(a), tw.cho_solve),
        (
            lu.factors,
            lambda factors, b, **options: tw.lu_solve(tw.LU(factors, lu.rows), b, **options),
        ),
    ):
        both = matrix.copy()
        assert same_bits(to_host(solve(both, b, out=both)), to_host(solve(matrix, b)))


@pytest.mark.parametrize(("dtype", "count"), typed([1, 16], [3]))
def test_failures_are_named_and_spoil_no_other(xp, threads, dtype, rng, count):
    threads(count)
    n, places = 270, [0, 63, 64, 150, 269]
    good, b = dominant(rng, 1, n, dtype), xp.asarray(gaussian(rng, (1, n, 3), dtype))
    a = np.repeat(good, 11, axis=0)
    a[range(1, 11, 2), places] = a[range(1, 11, 2), :, places] = 0
    a[7, 150, 150] = np.nan
    for call in (
        tw.cholesky,
        lambda a, **options: tw.inv(a, method="cholesky", **options),
        lambda a, **options: tw.cho_solve(a, b, **options),
        lambda a, **options: tw.solve_triangular(a, b, upper=True, **options),
        lambda a, **options: tw.solve(a, b, **options),
        lambda a, **options: tw.solve(a, b, method="unpivoted", **options),
    ):
        result, info = map(to_host, call(xp.asarray(a), return_info=True))
        assert info[1::2].tolist() == [place + 1 for place in places]
        assert not info[::2].any()
        assert all_nan(result[1::2])
        assert (result[::2] == to_host(call(xp.asarray(good)))).all()


def test_a_list_that_is_no_permutation_is_reported(xp, rng):
    a, b, kernel = random_general(rng, 3, 150, np.float64), np.ones((3, 150, 2)), Lu(xp, None)
    lu = kernel.factor(a)
    lu.rows[0, 149], lu.rows[2, 70] = lu.rows[0, 0], 150
    x, info = kernel.solve_factored(lu, b)
    assert info.tolist() == [-1, 0, -1]
    assert all_nan(x[::2])
    assert_solves(a[1], b[1], x[1])


def test_equal_rows_cancel_exactly(xp, dtype, rng):
    """Each row in turn has a double, so the two meet at every place in a panel."""
    n = 140
    a = np.repeat(random_general(rng, 1, n, dtype), n - 1, axis=0)
    a[:, -1] = a[0, :-1] * rng.choice([1, -1, 0.5], (n - 1, 1))
    assert (to_host(tw.lu_factor(xp.asarray(a), return_info=True)[1]) == n).all()


def test_ties_go_to_the_first_largest_entry(xp, dtype, rng):
    a = unimodular(rng, 1, 270, dtype)
    lu, (factors, rows, _) = Lu(xp, None).factor(a), textbook_lu(a[0], "partial")
    assert lu.rows[0].tolist() == rows.tolist()
    assert (lu.factors[0] == factors).all()


@pytest.mark.parametrize("method", ["cholesky", "partial"])
def test_small_products_add_up_on_the_cpu(rng, method):
    """Each product is under half a unit of the diagonal entry that it is subtracted from."""
    n = 700
    a = np.float32(4096 * np.eye(n) + 0.65 * (1 - np.eye(n)))
    b = gaussian(rng, (n, 1), np.float32)
    assert_solves(a, b, tw.solve(a, b, method=method))


def test_nothing_is_read_past_a_buffer(dtype, rng):
    for n, k in itertools.product((129, 192), (1, 5)):
        a, b = dominant(rng, 1, n, dtype)[0], gaussian(rng, (n, k), dtype)
        for tight, right in zip(against_guard_pages(a), against_guard_pages(b), strict=True):
            assert_solves(a, b, tw.solve(tight, right))
            assert_solves(np.tril(a.T), b, tw.solve_triangular(tight.T, right))
            assert_solves(np.triu(a), b, tw.solve_triangular(tight, right, upper=True))


def test_the_size_alone_chooses_the_cpu_kernel():
    with forcing("cpu", None, None, None) as context:
        for n, batch, k in itertools.product((128, 129, 256, 257), (1, 20), (1, 300)):
            a, b = np.tile(np.eye(n), (batch, 1, 1)), np.ones((batch, n, k))
            for solve, most in ((tw.solve, 128), (tw.cho_solve, 256), (tw.solve_triangular, 128)):
                solve(a, b)
                assert (context.last_kernel()[1] == "large") == (n > most)


def test_no_columns_in_the_place_of_the_matrix(xp):
    a = xp.eye(300)
    for solve in (tw.solve_triangular, tw.cho_solve, tw.solve):
        assert solve(a, a[:, :0], out=a[:, :0]).shape == (300, 0)
    assert (a == xp.eye(300)).all()


def test_narrow_svds_avoid_the_large_cpu_kernel():
    """The large kernel pads each row to 64 doubles, and is then several times slower."""
    with forcing("cpu", None, None, None) as context:
        tw.svdvals(np.ones((20_000, 16)))
        assert context.last_kernel()[1] == "tsqr"
        tw.svd(np.ones((4000, 16)), full_matrices=False)
        assert context.last_kernel()[1] == "columns"


@pytest.mark.parametrize("isa", ISAS)
def test_one_column_with_a_last_block_of_any_size(dtype, rng, isa):
    """The factors are read by rows and by columns, with each kind of diagonal."""
    with forcing("cpu", None, None, isa):
        for n in range(257, 321, 9 if is_complex(dtype) else 1):
            a, b = dominant(rng, 1, n, dtype), gaussian(rng, (n, 2), dtype)
            lu = tw.LU(a, rng.permutation(n).astype(np.int32)[None])
            for solve in (
                functools.partial(tw.lu_solve, lu),
                functools.partial(tw.lu_solve, lu, transpose=True),
                functools.partial(tw.cho_solve, a),
            ):
                assert same_bits(solve(b[:, :1]), solve(b)[..., :1]), n
