"""Known answers, large matrices, shared factors and threads, through the usual choice of kernel."""

import numpy as np
import pytest
import scipy.linalg
import tilework as tw
from kernels import (
    LAYOUTS,
    Fenced,
    Lu,
    against_guard_pages,
    forced,
    is_built,
    same_bits,
    to_host,
    typed,
)
from oracle import (
    adjoint,
    all_nan,
    assert_lu,
    assert_solves,
    gaussian,
    is_complex,
    random_general,
    transposed,
    unimodular,
    wide_type,
)


@pytest.fixture
def dtype(any_dtype):
    return any_dtype


@pytest.fixture(params=["partial", "complete"])
def kernel(device, request):
    with forced(Lu, device, None, None) as chosen:
        chosen.pivot = request.param
        yield chosen


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([[1, 3, -2], [3, 5, 6], [2, 4, 3]], [5, 7, 8], [-15, 8, 2]),
        ([[0, 2], [-3, 0]], [1, -4], [4 / 3, 1 / 2]),
    ],
)
def test_known_solutions(kernel, dtype, a, b, expected):
    x = kernel.solve(np.array([a], dtype), np.array([b], dtype)[..., None])[0]
    np.testing.assert_allclose(x.ravel(), expected, rtol=100 * np.finfo(dtype).eps)


def test_a_known_complex_inverse(kernel, complex_dtype):
    a = (np.arange(3)[:, None] + 1j * np.arange(3)) * (1 + 999 * np.eye(3))
    inverse = kernel.inverse(a[None].astype(complex_dtype))[0]
    np.testing.assert_allclose(inverse[0], np.linalg.inv(a), rtol=30 * np.finfo(complex_dtype).eps)
    assert abs(inverse[0, 0, 0] - (-333.66658 + 333.66658j)) < 1e-3


@pytest.mark.parametrize("scale", [1e30, 1e-30])
def test_a_scaled_complex_solve_is_as_unscaled(kernel, rng, scale):
    for n in (1, 2, 3, 8, 13, 20, 40, 140):
        a = np.linalg.qr(random_general(rng, 5, n, np.complex128)).Q
        b = gaussian(rng, (5, n, 1), np.complex128)
        x, info = kernel.solve(*((scale * given).astype(np.complex64) for given in (a, b)))
        assert not info.any(), n
        assert abs(x - adjoint(a) @ b).max() < 2e-6 * n, n


def test_complex_pivots_are_chosen_by_the_sum_of_the_parts(kernel, complex_dtype):
    a = np.array([[[5, 1], [3 + 3j, 1]]], complex_dtype)
    assert kernel.factor(a).rows.tolist() == [[1, 0]]


def test_every_permutation_of_three_is_undone(kernel, dtype, rng):
    a, b = random_general(rng, 3000, 3, dtype), gaussian(rng, (3000, 3, 1), dtype)
    lu = kernel.factor(a)
    assert len(np.unique(lu.cols if kernel.pivot == "complete" else lu.rows, axis=0)) == 6
    assert_solves(a, b, kernel.solve(a, b)[0])


def test_only_complete_pivoting_solves_wilkinsons_matrix(kernel, rng):
    a = (np.eye(60) - np.tri(60, k=-1))[None]
    a[..., -1] = 1
    b = a @ rng.uniform(-1, 1, (60, 1))
    x, growth = kernel.solve(a, b)[0], np.abs(kernel.factor(a).factors).max()
    if kernel.pivot == "complete":
        assert_solves(a, b, x)
    else:
        assert growth == 2.0**59
        assert np.abs(a @ x - b).max() > 1e-3


def test_determinant_of_a_constant_matrix(kernel, dtype):
    values, signs, logs, info = kernel.determinants(np.full((1, 3, 3), 0.8909, dtype))
    assert (values[0], signs[0], logs[0], info[0]) == (0, 0, -np.inf, 2)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_partial_pivots_are_lapacks(device, dtype, rng):
    with forced(Lu, device, None, None) as kernel:
        for n in (3, 8, 13, 30, 50, 128, 150):
            a = random_general(rng, 4, n, dtype)
            lu = kernel.factor(a)
            for m, matrix in enumerate(a):
                places, lower, upper = scipy.linalg.lu(matrix, p_indices=True)
                assert (lu.rows[m] == np.argsort(places)).all(), n
                assert np.abs(lu.factors[m] - (lower + upper - np.eye(n))).max() < 1e-10, n


def test_ranks(device, dtype, rng):
    with forced(Lu, device, None, None) as kernel:
        for n in (0, 1, 3, 8, 20, 45):
            ranks = np.arange(n + 1)
            left, right = np.linalg.qr(random_general(rng, (2, n + 1), n, wide_type(dtype))).Q
            a = (left * (np.arange(n) < ranks[:, None, None])) @ right
            for scale in (1e-25, 1, 1e25):
                lu = tw.lu_factor(kernel.xp.array((a * scale).astype(dtype)), pivot="complete")
                assert lu.rank().dtype == np.int32
                assert to_host(lu.rank()).tolist() == ranks.tolist(), n
        graded = np.stack([np.diag([1e-3, 4, 0, 0.5]), np.diag([1, np.nan, 1, 1])]).astype(dtype)
        graded *= -1j if is_complex(dtype) else 1
        lu = tw.lu_factor(kernel.xp.array(graded), pivot="complete")
        found = [to_host(lu.rank(tol)).tolist() for tol in (None, 0, 0.01, 0.5, 4)]
        assert found == [[3, -1], [3, -1], [2, -1], [1, -1], [0, -1]]


def test_a_complex_rank_counts_magnitudes(xp, complex_dtype):
    most = float(np.finfo(complex_dtype).max)
    pivots = [[3 + 4j, 4.5], [complex(most, most), most], [1, complex(0, np.nan)]]
    factors = np.zeros((3, 2, 2), complex_dtype)
    factors[:, [0, 1], [0, 1]] = pivots
    order = xp.asarray(np.tile(np.int32([0, 1]), (3, 1)))
    lu = tw.LU(xp.asarray(factors), order, order)
    found = [to_host(lu.rank(tol)).tolist() for tol in (None, 4.9, 5.1)]
    assert found == [[2, 2, -1], [1, 2, -1], [0, 2, -1]]


def test_large_matrices(kernel, dtype, rng):
    names = [kernel.name_for(n, dtype) for n in range(65, 500)]
    last_before_change = 64 + names.index(names[-1])
    for n in (last_before_change, last_before_change + 1, 301)[: 3 - is_complex(dtype)]:
        a, b = random_general(rng, 3, n, dtype), gaussian(rng, (3, n, 70), dtype)
        a[1, :, -1] = 0
        lu, (x, info) = kernel.factor(a, in_place=True), kernel.solve(a, b)
        inverse = kernel.inverse(a, in_place=True)[0]
        assert lu.info.tolist() == info.tolist() == [0, n, 0]
        assert_lu(a, lu, n)
        assert all_nan(x[1])
        assert all_nan(inverse[1])
        assert_solves(a[::2], b[::2], x[::2], n)
        assert_solves(a[::2], np.eye(n), inverse[::2], n)


@pytest.mark.parametrize(("dtype", "layout"), typed(LAYOUTS, ["columns", "interleaved"]))
def test_one_matrix_against_many_gives_the_bits_of_its_copies(kernel, dtype, rng, layout):
    layouts = ("rows", layout, layout)
    for n, count, rhs in (
        *((1, 70, 1), (3, 5000, 1), (3, 700, 2), (6, 17, 300), (8, 1, 3000), (13, 333, 5)),
        *((20, 40, 17), (32, 100, 1), (47, 150, 3), (128, 33, 2), (250, 16, 9)),
    ):
        a, b = random_general(rng, 1, n, dtype), gaussian(rng, (count, n, rhs), dtype)
        columns = transposed(b).reshape(-1, n, 1)[-15:]
        copies, lu = np.repeat(a, 15, axis=0), kernel.factor(a)
        for (x, info), (expected, _) in (
            (kernel.solve(a, b, layouts=layouts, in_place=n % 2), kernel.solve(copies, columns)),
            (
                kernel.solve_factored(lu, b, transpose=True, layouts=layouts),
                kernel.solve_factored(kernel.factor(copies), columns, transpose=True),
            ),
        ):
            assert info.tolist() == [0] * count
            assert same_bits(transposed(x).reshape(-1, n, 1)[-15:], expected), n
        assert_solves(transposed(a), b, x, n)
        x, info = kernel.solve(0 * a, b, layouts=layouts)
        assert info.tolist() == [1] * count
        assert all_nan(x), n


@pytest.mark.large
def test_few_matrices_with_very_many_right_hand_sides(kernel, dtype, rng):
    for n in (3, 12, 50):
        a, b = (
            random_general(rng, 3, n, dtype),
            gaussian(rng, (3, n, 2003 if kernel.is_sampled(dtype) else 20_003), dtype),
        )
        a[1] = 0
        x, info = kernel.solve(a, b, in_place=True)
        assert info.tolist() == [0, 1, 0]
        assert all_nan(x[1])
        assert_solves(a[::2], b[::2], x[::2], n)
        assert same_bits(kernel.solve(a, b[..., -1:])[0][::2], x[::2, :, -1:]), n


@pytest.mark.parametrize("n", [3, 10, 35])
@pytest.mark.parametrize(
    ("a_batch", "b_batch"),
    [((4, 1), (1, 40)), ((5,), (3, 5)), ((40, 1), (2,)), ((2, 1, 3), (20, 1))],
)
def test_permutations_broadcast_with_their_factors(kernel, rng, n, a_batch, b_batch):
    a, b = random_general(rng, a_batch, n, np.float64), rng.standard_normal((*b_batch, n, 2))
    on_device = kernel.xp.array(a), kernel.xp.array(b)
    lu = tw.lu_factor(on_device[0], pivot=kernel.pivot)
    assert_solves(a, b, to_host(tw.solve(*on_device, method=kernel.pivot)))
    assert_solves(a, b, to_host(tw.lu_solve(lu, on_device[1])))
    assert_solves(transposed(a), b, to_host(tw.lu_solve(lu, on_device[1], transpose=True)))


@pytest.mark.parametrize("n", [3, 10, 35])
def test_lists_follow_batch_axes_that_do_not_merge(kernel, rng, n):
    a = random_general(rng, (7, 3), n, np.float32)
    turned = Fenced(kernel.xp, a.reshape(21, n, n), "rows").view.reshape(a.shape).swapaxes(0, 1)
    lu, expected = tw.lu_factor(turned, pivot=kernel.pivot), kernel.factor(a.reshape(21, n, n))
    for found, wanted in (
        (lu.rows, expected.rows),
        (lu.cols, expected.cols),
        (tw.slogdet(turned, pivot=kernel.pivot).sign, kernel.determinants(a.reshape(21, n, n))[1]),
    ):
        assert (to_host(found).swapaxes(0, 1).reshape(wanted.shape) == wanted).all()


@pytest.mark.parametrize(
    ("device", "n"),
    [("cpu", 16), *(pytest.param("cuda", n, marks=pytest.mark.gpu) for n in (7, 16, 100))],
)
@pytest.mark.large
def test_more_than_two_to_the_31_elements(device, n, rng):
    with forced(Lu, device, None, None) as kernel:
        xp = kernel.xp
        free = tw.devices()[0].memory_bytes if xp is np else xp.cuda.Device().mem_info[0]
        if free < 18 << 30:
            pytest.skip("it needs 18 GiB of memory")
        ends = random_general(rng, 1000, n, np.float32)
        expected = kernel.factor(ends)
        a = xp.zeros((2**31 // (n * n) + 1001, n, n), np.float32)
        a[-1000:] = xp.array(ends)
        lu = tw.lu_factor(a, out=a)
        assert (to_host(a[-1000:]) == expected.factors).all()
        assert (to_host(lu.rows[-1000:]) == expected.rows).all()
        assert to_host(lu.info[-1001:]).tolist() == [1] + [0] * 1000
        del a, lu
        if xp is not np:
            xp.get_default_memory_pool().free_all_blocks()


@pytest.mark.parametrize(("dtype", "rhs"), typed([1, 16, 19], [1, 19]))
def test_nothing_is_read_past_a_buffer(dtype, rng, rhs):
    for n in (*range(1, 20), 33, 47):
        a, b = random_general(rng, 32, n, dtype), gaussian(rng, (32, n, rhs), dtype)
        for matrices, columns in zip(against_guard_pages(a), against_guard_pages(b), strict=True):
            assert_solves(a, b, tw.solve(matrices, columns), n)
            assert_solves(a[0], b, tw.solve(matrices[0], columns), n)
            lu = tw.lu_factor(matrices, out=matrices)
            assert_solves(a, b, tw.lu_solve(lu, columns, out=columns), n)


@pytest.mark.parametrize(
    ("dtype", "n"),
    [*((np.float32, n) for n in (1, 3, 16, 33, 130)), (np.complex64, 33), (np.complex128, 3)],
)
def test_threads_and_streamed_output_change_no_bit(dtype, n, rng):
    few = random_general(rng, 13, n, dtype)
    chosen = np.arange((10 << 20) // few[0].nbytes) % 13
    a, expected = few[chosen], tw.lu_factor(few)
    b = a.reshape(-1, n)
    shared = tw.solve(few[0], few.reshape(-1, n), vectors=True).reshape(few.shape)
    try:
        for threads in (1, 2, 5):
            tw.set_threads(threads)
            memory = np.full(a.nbytes + 128, 0xAB, np.uint8)
            lu = tw.lu_factor(a, out=np.ndarray(a.shape, a.dtype, memory, 71))
            assert same_bits(lu.factors, expected.factors[chosen])
            assert same_bits(lu.rows, expected.rows[chosen])
            assert (np.delete(memory, np.s_[71 : 71 + a.nbytes]) == 0xAB).all()
            assert same_bits(tw.solve(few[0], b, vectors=True).reshape(a.shape), shared[chosen])
    finally:
        tw.set_threads(None)


@pytest.mark.parametrize("pivot", ["partial", "complete"])
@pytest.mark.parametrize(
    ("device", "names", "isa"),
    [
        *(("cpu", ("compact", "rows"), isa) for isa in ("portable", "avx2", "avx512")),
        pytest.param("cuda", (None, "block", "large", "tall"), None, marks=pytest.mark.gpu),
    ],
)
def test_the_kernels_of_a_device_round_alike(device, names, isa, pivot, dtype, rng):
    """Shared factors send a solve to another kernel, which must change no result."""
    names = [name for name in names if is_built(Lu, device, name, dtype)]
    with forced(Lu, device, names[0], isa) as kernel:
        sizes = kernel.covered(range(1, 50), dtype)
    for n in sizes:
        a = np.concatenate([random_general(rng, 3, n, dtype), unimodular(rng, 2, n, dtype)])
        b, results = gaussian(rng, (5, n, 18), dtype), []
        for name in names:
            with forced(Lu, device, name, isa) as kernel:
                kernel.pivot = pivot
                solutions = [kernel.solve(a, columns)[0] for columns in (b, b[..., :1])]
                results.append(np.dstack([kernel.factor(a).factors, *solutions]))
        assert all(np.array_equal(r, results[0], equal_nan=True) for r in results), n


@pytest.mark.parametrize(("dtype", "is_subnormal"), typed([False, True], []))
def test_how_exact_a_division_is(xp, rng, dtype, is_subnormal):
    """The dividend is the exact product of the pivot and the quotient, near underflow."""
    limits, count = np.finfo(dtype), 100_000
    bits = limits.nmant // 2 - 1
    pivots, quotients = rng.integers(1, 2**bits, (2, count)).astype(dtype)
    exponents = limits.minexp + (-limits.nmant if is_subnormal else rng.integers(0, 30, count))
    shifts = rng.integers(limits.minexp - limits.nmant, 1, count)
    a, b = np.ldexp(pivots, shifts), np.ldexp(pivots * quotients, exponents)
    x = tw.solve(xp.asarray(a[:, None, None]), xp.asarray(b[:, None]), vectors=True)
    expected = np.ldexp(quotients, exponents - shifts)
    allowed = np.spacing(expected)
    if xp is not np and dtype == np.float64:  # b is scaled by about a^-1/2, and may stay subnormal
        allowed += limits.smallest_subnormal / np.sqrt(a)
    assert (abs(np.array(x[:, 0].tolist(), dtype) - expected) <= is_subnormal * allowed).all()
