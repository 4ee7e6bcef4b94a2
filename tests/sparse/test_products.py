"""Every product on every instruction set and GPU kernel, by each path in turn."""

import numpy as np
import pytest
import scipy.sparse
import tilework as tw
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kernels import Fenced
from sparse_oracle import (
    MOST,
    arrays_of,
    assert_product,
    from_pattern,
    half_saturating,
    padded,
    random_matrix,
    random_pattern,
)

TYPES = [np.uint16, np.float32, np.float64]


def check(place, a, b, dense=True):
    """Both paths are held to the same oracle, and so to the same bytes."""
    left, right = a.to(place), b.to(place)
    c = left.matmul(right, path="sparse")
    assert_product(a, b, c)
    if dense and a.dtype == np.uint16:
        for found, wanted in zip(
            arrays_of(left.matmul(right, path="dense")), arrays_of(c), strict=True
        ):
            np.testing.assert_array_equal(found, wanted, strict=True)
    return arrays_of(c)[0]


def full(rows, cols, value, m):
    return tw.BlockSparse.from_dense(np.full((rows, cols), value, np.uint16), block_size=m)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_block_size(place, rng, dtype):
    for m in range(1, 33):
        rows, inner, cols = 7 * m + m // 2, 12 * m - 1, 37 * m + 1
        bound = half_saturating(inner * 0.3 * 0.4)
        a = random_matrix(rng, rows, inner, m, 0.3, dtype, bound)
        data = check(place, a, random_matrix(rng, inner, cols, m, 0.4, dtype, bound))
        assert dtype != np.uint16 or m < 4 or 0.05 < (data == MOST).mean() < 0.95


@pytest.mark.parametrize("share", [0.002, 0.02, 0.15, 0.6, 1])
@pytest.mark.parametrize(
    ("m", "dtype"), [(4, np.uint16), (8, np.uint16), (3, np.float32), (6, np.float64)]
)
def test_from_nearly_empty_to_full(place, rng, share, m, dtype):
    inner = 290 * m
    bound = half_saturating(m + inner * share**2)
    a = random_matrix(rng, 35 * m, inner, m, share, dtype, bound)
    check(place, a, random_matrix(rng, inner, 150 * m, m, share, dtype, bound))


@pytest.mark.parametrize("m", [1, 2, 4, 5, 8])
def test_exact_and_saturated_sums(place, m):
    assert check(place, full(1, 1, 4097, m), full(1, 1, 4097, m))[0, 0, 0] == 16_785_409
    assert check(place, full(1, 1, 65535, m), full(1, 1, 65535, m))[0, 0, 0] == 65535**2
    assert check(place, full(1, 2, 65535, m), full(2, 1, 65535, m))[0, 0, 0] == MOST
    for last, expected in ((65534, MOST - 2), (65535, MOST)):  # 65535^2 + 2 * 65535 is 2^32 - 1
        a, b = (np.array(x, np.uint16) for x in ([[65535, 2]], [[65535], [last]]))
        pair = (tw.BlockSparse.from_dense(x, block_size=m) for x in (a, b))
        assert check(place, *pair)[0, 0, 0] == expected


@pytest.mark.parametrize("terms", [257, 16_513, 33_026, 66_052, 140_000])
@pytest.mark.parametrize("m", [4, 7, 8, 32])
def test_sums_of_bytes_never_wrap(place, terms, m):
    values = np.array([1, 255, 256, 257, 0xFF00, 0xFFFF, 0x8000, 181], np.uint16)
    a = tw.BlockSparse.from_dense(np.repeat(values[:, None], terms, axis=1), block_size=m)
    data = check(place, a, a.T)
    assert (data == MOST).any()
    assert data[0, 0, 0] == terms


@pytest.mark.parametrize("m", [1, 2, 3, 4, 8])
def test_blocks_of_zeros_are_left_out_but_planned(place, rng, m):
    a, b = (random_matrix(rng, 90 * m, 90 * m, m, 0.06) for _ in range(2))
    for matrix in (a, b):
        matrix.data[rng.random(matrix.data.shape) > 0.6 / m**1.5] = 0
    plan = a.to(place).plan(b.to(place))
    assert 0 < len(check(place, a, b)) < plan.blocks
    assert_product(a, b, plan.run(a.data, b.data), structural=True)
    a.data[:] = 0
    assert len(check(place, a, b)) == 0


def test_zeros_are_dropped_from_a_large_result(place, rng):
    a, b = random_matrix(rng, 4000, 8, 4, 0.9), random_matrix(rng, 8, 3000, 4, 0.9)
    a.data[::3] = b.data[::5] = 0
    check(place, a, b)


def test_256_true_terms_do_not_wrap_to_false(place):
    a = tw.BlockSparse.from_dense(np.ones((1, 256), bool), block_size=1)
    assert check(place, a, a.T).tolist() == [[[256]]]


def test_float_products_keep_cancelled_blocks(place):
    a = tw.BlockSparse.from_dense([[1.0, 1.0]], block_size=1)
    b = tw.BlockSparse.from_dense([[1.0], [-1.0]], block_size=1)
    assert check(place, a, b).tolist() == [[[0.0]]]


@pytest.mark.parametrize("dtype", TYPES)
def test_empty_operands(place, rng, dtype):
    for rows, inner, cols in [(0, 0, 0), (0, 8, 8), (8, 0, 8), (8, 8, 0), (9, 9, 9)]:
        for left, right in ((0, 0), (1, 0), (0, 1)):
            a = random_matrix(rng, rows, inner, 4, left, dtype)
            assert len(check(place, a, random_matrix(rng, inner, cols, 4, right, dtype))) == 0


@pytest.mark.parametrize(
    ("m", "dtype"), [(1, np.float64), (4, np.uint16), (3, np.uint16), (3, np.float32)]
)
def test_one_very_long_row(place, rng, m, dtype):
    n = 400_000 // m**2
    pattern = scipy.sparse.vstack(
        [random_pattern(rng, 40, n, 3 / n), np.ones((1, n)), random_pattern(rng, 2, n, 0.02)]
    )
    a = from_pattern(rng, pattern, m, dtype, bound=40_000)
    b = from_pattern(rng, random_pattern(rng, n, n, 2 / n), m, dtype, bound=40_000)
    check(place, a, b, dense=False)
    check(place, from_pattern(rng, random_pattern(rng, 20, 43, 0.1), m, dtype), a, dense=False)


@pytest.mark.parametrize("length", [1, 5, 30, 60, 300])
def test_columns_far_apart(place, rng, length):
    cols = 2**31 - 1 if length == 5 else 3_000_000
    a = random_matrix(rng, 24, 300, 1, length / 300, np.float64)
    rows = np.repeat(np.arange(300), length)
    chosen = rng.choice(np.append(rng.integers(0, cols, 40 * length**2), [0, cols - 1]), rows.size)
    columns, narrow = np.unique(chosen, return_inverse=True)
    b = tw.BlockSparse.from_coordinates(
        rows, narrow, rng.random(rows.size), (300, columns.size), block_size=1
    )
    wide = tw.BlockSparse(b.data, columns[b.indices], b.indptr, (300, cols))
    data, indices, indptr = arrays_of(a.to(place) @ wide.to(place))
    assert np.isin(indices, columns).all()
    assert_product(
        a, b, tw.BlockSparse(data, np.searchsorted(columns, indices), indptr, (24, columns.size))
    )


def test_a_huge_identity(place):
    n = 4_194_305
    identity = tw.BlockSparse(np.ones((n, 1, 1), np.uint16), np.arange(n), np.arange(n + 1), (n, n))
    data, indices, indptr = arrays_of(identity.to(place) @ identity.to(place))
    assert (data == 1).all()
    assert np.array_equal(indices, np.arange(n))
    assert np.array_equal(indptr, np.arange(n + 1))


@pytest.mark.gpu
@pytest.mark.alone  # it takes 24 GiB
def test_more_than_2_to_the_31_entries():
    cupy = pytest.importorskip("cupy")
    n = 46_341
    a = tw.BlockSparse.from_dense(cupy.ones((n, 1), np.uint16), block_size=1)
    for path in ("sparse", "dense"):
        c = a.matmul(a.T, path=path)
        assert c.blocks == 2_147_488_281 == int(c.indptr[-1])
        assert all(
            int(part.min()) == int(part.max()) == 1 for part in cupy.array_split(c.data.ravel(), 4)
        )
        assert bool((c.indices[-n:] == cupy.arange(n)).all())
        del c
    cupy.get_default_memory_pool().free_all_blocks()


@pytest.mark.parametrize("offset", ["rows", "unaligned"])
@pytest.mark.parametrize(
    ("m", "dtype", "path"),
    [(m, dtype, "sparse") for m in (1, 3, 4, 5, 6, 8, 12) for dtype in TYPES]
    + [(m, np.uint16, "dense") for m in (3, 4, 8)],
)
def test_a_plan_writes_all_of_a_fenced_result(place, rng, m, dtype, path, offset):
    xp = np if place == "cpu" else pytest.importorskip("cupy")
    a, b = (random_matrix(rng, 50 * m - 1, 50 * m - 1, m, 0.15, dtype, 30_000) for _ in range(2))
    left, right = (tw.BlockSparse(xp.array(x.data), x.indices, x.indptr, x.shape) for x in (a, b))
    plan = left.plan(right, path=path)
    results = []
    for _ in range(2):
        a.data[:] = a.data // 2 if dtype == np.uint16 else -a.data
        inputs = [Fenced(xp, x.data, offset) for x in (a, b)]
        poison = np.full((plan.blocks, m, m), MOST - 5 if dtype == np.uint16 else np.nan)
        out = Fenced(xp, poison.astype(np.uint32 if dtype == np.uint16 else dtype), offset)
        c = plan.run(inputs[0].view, inputs[1].view, out=out.view)
        assert c.data is out.view
        assert_product(a, b, c, structural=True)
        results.append(out.written())
        inputs[0].assert_unchanged()
    assert dtype == np.uint16 or np.array_equal(results[0], -results[1])


def test_floats_have_the_same_bits_on_every_run(place, rng):
    a, b = (random_matrix(rng, 1500, 1500, 3, 0.3, np.float32).to(place) for _ in range(2))
    found = set()
    for threads in (1, 2, 5):
        tw.set_threads(threads)
        found.add(arrays_of(a @ b)[0].tobytes())
    tw.set_threads(None)
    assert len(found) == 1


def test_the_rule_follows_the_counted_work(place, rng):
    for share, expected in ((0.005, "sparse"), (1, "dense")):
        a = random_matrix(rng, 2048, 2048, 4, share).to(place)
        plan = a.plan(a)
        _, indices, indptr = arrays_of(a)
        assert plan.products == np.diff(indptr)[indices].sum()
        assert plan.path == expected
        assert plan.rule.startswith(f"{expected} path for {plan.products} block products")


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("m", [1, 2, 3, 4, 6, 8, 13, 32])
def test_times_a_dense_matrix(place, rng, dtype, m):
    xp = np if place == "cpu" else pytest.importorskip("cupy")
    exact = dtype == np.uint16
    for share, cols, layout in [
        *((0.4, cols, "rows") for cols in (1, 2, 4, 17, 75)),
        *((0.03, 1, "stepped"), (1, 1, "reversed"), (0.2, 3, "columns"), (0.2, 40, "padded")),
        *((0.2, 20, "columns"), (0, 5, "rows")),
    ]:
        bound = half_saturating(share * 40 * m)
        a = random_matrix(rng, 30 * m - m // 2, 40 * m - m // 3, m, share, dtype, bound)
        x = rng.uniform(0 if exact else -bound, bound, (a.shape[1], cols)).astype(dtype)
        poison = np.full(
            (1, a.shape[0], cols), 7 if exact else np.nan, np.uint32 if exact else dtype
        )
        given, out = Fenced(xp, x[None], layout), Fenced(xp, poison, layout)
        index = np.s_[0, :, 0] if cols == 1 else 0
        a.to(place).matmul(given.view[index], out=out.view[index])
        wide = padded(a, float).toarray()[: a.shape[0], : a.shape[1]]
        gap = abs(out.written()[0] - (np.minimum(wide @ x, MOST) if exact else wide @ x))
        assert (gap <= (0 if exact else 16 * np.finfo(dtype).eps) * (abs(wide) @ abs(x))).all()


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    sizes=st.tuples(*[st.integers(1, 300)] * 3),
    m=st.sampled_from([1, 2, 3, 4, 8, 11]),
    shares=st.tuples(*[st.floats(0, 1)] * 2),
    bound=st.sampled_from([2, 256, 9000, 2**16]),
)
def test_random_shapes(place, sizes, m, shares, bound):
    rng = np.random.default_rng(sizes)
    a = random_matrix(rng, *sizes[:2], m, shares[0] ** 3, bound=bound)
    check(place, a, random_matrix(rng, *sizes[1:], m, shares[1] ** 3, bound=bound))
