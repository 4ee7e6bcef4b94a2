"""Random matrices with every distribution of rows, against SciPy."""

import numpy as np
import pytest
import scipy.sparse
import tilework as tw
from sparse_oracle import MOST, arrays_of, assert_product, from_pattern, padded


def pairs(rows, cols, shape):
    pattern = scipy.sparse.coo_array((np.ones(len(rows)), (rows, cols)), shape).tocsr()
    pattern.sum_duplicates()
    return pattern


def with_full_row(n, offsets):
    band = scipy.sparse.diags_array([1.0] * len(offsets), offsets=offsets, shape=(n, n))
    return band.tocsr() + pairs(np.full(n, n // 2), np.arange(n), (n, n))


def rmat(rng, n):
    scale = (n // 16).bit_length()
    quarters = rng.choice(4, (4 << scale, scale), p=[0.57, 0.19, 0.19, 0.05])
    rows, cols = (bits @ 2 ** np.arange(scale) for bits in np.divmod(quarters, 2))
    return pairs(rows, cols, (1 << scale,) * 2)


def stencil(n, axes):
    line = scipy.sparse.diags_array(
        [1.0] * 3, offsets=[-1, 0, 1], shape=[round(n ** (1 / axes))] * 2
    )
    return (
        scipy.sparse.kronsum(line, line, "csr")
        if axes == 2
        else scipy.sparse.kron(scipy.sparse.kron(line, line, "csr"), line, "csr")
    )


def drawn(rng, shape, count, power=1):
    return pairs(
        (shape[0] * rng.random(count) ** power).astype(int), rng.integers(0, shape[1], count), shape
    )


PATTERNS = {
    "diagonal and full row": lambda rng, n: with_full_row(n, [0]),
    "tridiagonal and full row": lambda rng, n: with_full_row(n, [-1, 0, 1]),
    "power law": lambda rng, n: drawn(rng, (n, n), 3 * n, 4),
    "R-MAT": rmat,
    "5-point": lambda rng, n: stencil(n, 2),
    "27-point": lambda rng, n: stencil(n // 16, 3),
    "few long rows": lambda rng, n: drawn(rng, (12, n), 4 * n),
    "one row": lambda rng, n: drawn(rng, (1, n), 9 * n),
    "mostly empty": lambda rng, n: drawn(rng, (n, n), 300, 9),
    "rows of 22": lambda rng, n: drawn(rng, (n // 40, n // 40), 22 * n // 40),
}
KINDS = [(1, "f4"), (1, "f8"), (1, "u2"), (2, "f4"), (2, "u2"), (3, "f8"), (5, "f4"), (8, "f8")]


@pytest.fixture(params=PATTERNS)
def name(request):
    return request.param


@pytest.fixture(params=KINDS, ids=str)
def a(request, name, rng):
    """Blocks above 1 have padding."""
    m, dtype = request.param
    pattern = PATTERNS[name](rng, {1: 90_000, 2: 24_000, 3: 12_000}.get(m, 5000))
    shape = tuple(size * m - m // 2 for size in pattern.shape)
    return from_pattern(rng, pattern, m, np.dtype(dtype).type, shape, bound=2000)


def as_scipy(a):
    return padded(a, float).tocsr()[: a.shape[0], : a.shape[1]]


def with_spoilt_padding(a, xp):
    data = a.data.copy()
    rows = np.repeat(np.arange(len(a.indptr) - 1), np.diff(a.indptr))
    within, m = np.arange(a.block_size), a.block_size
    outside = (rows[:, None, None] * m + within[:, None] >= a.shape[0]) | (
        a.indices[:, None, None] * m + within >= a.shape[1]
    )
    own = tw.BlockSparse(xp.array(data), a.indices, a.indptr, a.shape)
    own.data[xp.array(outside)] = 9 if a.dtype.kind == "u" else np.nan
    return own


def on_host(x):
    return x.get() if hasattr(x, "get") else x


def test_dense_products(a, xp, rng):
    own, matrix = with_spoilt_padding(a, xp), as_scipy(a)
    for tail in ((), (3,), (16,)):
        for transposes, operator in ((False, matrix), (True, matrix.T)):
            x = rng.uniform(0, 900, (operator.shape[1], *tail)).astype(a.dtype)
            first, again = (
                on_host((xp.array(x).T @ own).T if transposes else own @ xp.array(x))
                for _ in range(2)
            )
            np.testing.assert_array_equal(first, again)
            if a.dtype.kind == "u":
                np.testing.assert_array_equal(first, np.minimum(operator @ x, MOST))
            else:
                assert (
                    abs(first - operator @ x) <= 32 * np.finfo(a.dtype).eps * (abs(operator) @ x)
                ).all()


def test_transposes_and_sparse_products(a, xp):
    own = with_spoilt_padding(a, xp)
    expected = padded(a, a.dtype).T
    expected.sort_indices()
    for found, wanted in zip(
        arrays_of(own.T), (expected.data, expected.indices, expected.indptr), strict=True
    ):
        np.testing.assert_array_equal(found, wanted)
    b, right = (a, own) if a.shape[0] == a.shape[1] else (a.T, own.T)
    c = own.matmul(right, path="sparse")
    terms = np.diff(a.indptr).max() * a.block_size  # the contract allows a rounding for each
    assert_product(a, b, c, roundings=max(16, 2 * np.sqrt(terms)))
    if a.dtype.kind == "f":
        np.testing.assert_array_equal(
            arrays_of(own.plan(right).run(own.data, right.data))[0], arrays_of(c)[0]
        )


@pytest.mark.parametrize("m", [1, 3])
def test_sums_and_changes_of_block_size(name, xp, rng, m):
    pattern = PATTERNS[name](rng, 9000)
    shape = tuple(size * m - m // 2 for size in pattern.shape)
    a, b = (
        from_pattern(rng, p, m, np.float64, shape)
        for p in (pattern, drawn(rng, pattern.shape, 9000, 2))
    )
    own = with_spoilt_padding(a, xp)
    c = own - with_spoilt_padding(b, xp) * 3
    assert (padded(c, float) != padded(a, float) - 3 * padded(b, float)).nnz == 0
    assert np.array_equal(on_host(own.diagonal()), as_scipy(a).diagonal())
    for size in (1, 2, 7, None):
        for found, wanted in zip(
            arrays_of(own.with_block_size(size)), arrays_of(a.with_block_size(size)), strict=True
        ):
            assert size in (m, None) or np.array_equal(found, wanted)
        assert own.with_block_size(size).block_size == a.with_block_size(size).block_size
        assert (as_scipy(own.with_block_size(size)) != as_scipy(a)).nnz == 0


def test_the_bits_do_not_depend_on_the_threads(name, rng):
    a = from_pattern(rng, PATTERNS[name](rng, 200_000), 1, np.float32)
    x, y = (rng.standard_normal(size, np.float32) for size in a.shape)
    found, t = set(), a.T
    for threads in (1, 2, 5):
        tw.set_threads(threads)
        found.add(
            b"".join(r.tobytes() for r in (x @ a, a @ y, y @ t, a @ np.stack([y] * 4, 1), a.T.data))
        )
    tw.set_threads(None)
    assert len(found) == 1
