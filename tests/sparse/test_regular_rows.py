"""Rows that the CPU's kernels take a short way: those that repeat, are full, or are very short."""

import numpy as np
import pytest
import scipy.sparse
import tilework as tw
from sparse_oracle import arrays_of, assert_product, from_pattern, padded


@pytest.fixture(params=[1, 3])
def _threads(request):
    tw.set_threads(request.param)
    yield
    tw.set_threads(None)


def periodic(rng, shape, period, flaws):
    """Each row is that `period` above, as many columns on, but for a share of moved entries."""
    has = rng.random((period, 9)) < 0.6
    has[:, -1] = True
    rows, kinds = np.nonzero(has[np.arange(shape[0]) % period])
    cols = rows + np.array([-70, -9, -2, -1, 0, 1, 3, 5, period])[kinds]
    cols += rng.random(len(cols)) < flaws
    kept = (cols >= 0) & (cols < shape[1])
    return scipy.sparse.coo_array((np.ones(kept.sum()), (rows[kept], cols[kept])), shape).tocsr()


def check_product(place, a, b):
    left, right = a.to(place), b.to(place)
    assert_product(a, b, left @ right)
    assert left.plan(right).products == np.diff(b.indptr)[a.indices].sum()


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("period", [1, 2, 3, 6, 7, 64, 128, 129])
def test_rows_with_a_period(place, rng, period):
    rows = max(12_000, 300 * period)
    a = from_pattern(rng, periodic(rng, (rows, rows + 50), period, 0.004), 1, np.float64)
    for own_period in (period, period + 1):
        b = periodic(rng, (rows + 50, rows - 90), own_period, 0.004)
        check_product(place, a, from_pattern(rng, b, 1, np.float64))


@pytest.mark.parametrize("cols", [600, 640, 70_001])
@pytest.mark.parametrize("missing", [0, 1])
def test_full_rows(place, rng, cols, missing):
    """One row of B fills a row of C, and so do two others together, or all but a column of it."""
    b = scipy.sparse.lil_array(scipy.sparse.eye_array(2000, cols))
    b[3, missing:] = b[4, missing::2] = b[5, missing + 1 :: 2] = 1
    a = np.zeros((4, 2000))
    a[0, [3, 9]] = a[1, [4, 5]] = a[2, 3:] = a[3, [4, 9]] = 1
    check_product(place, *(from_pattern(rng, x, 1, np.float64) for x in (a, b)))


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_transposes_of_very_short_rows(device, rng, dtype):
    """Neighbouring rows share their columns, as in a prolongator, and some are empty."""
    n = 700_001
    lengths = rng.choice(3, n, p=[0.03, 0.47, 0.5])
    lengths[:100] = lengths[n // 2 : n // 2 + 100] = lengths[-100:] = 0
    rows, within = np.nonzero(np.arange(2) < lengths[:, None])
    pattern = scipy.sparse.coo_array((np.ones(len(rows)), (rows, rows // 8 + within)), (n, n // 7))
    a = from_pattern(rng, pattern, 1, dtype)
    expected = padded(a, dtype).tocsc()
    data, indices, indptr = arrays_of(a.to(device).T)
    np.testing.assert_array_equal(indptr, expected.indptr)
    np.testing.assert_array_equal(indices, expected.indices)
    np.testing.assert_array_equal(data.ravel(), expected.data)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.float64])
def test_every_width_of_tile(place, rng, dtype):
    a = from_pattern(rng, periodic(rng, (101, 90), 3, 0.1), 1, dtype, bound=99)
    a = tw.BlockSparse(np.round(a.data), a.indices, a.indptr, a.shape)
    wide = padded(a, float).toarray()
    for cols in (8, 16, 32, 48, 127):
        x, y = (rng.integers(0, 99, shape).astype(dtype) for shape in ((90, cols), (cols, 101)))
        xp = np if place == "cpu" else pytest.importorskip("cupy")
        own = a.to(place)
        assert (own @ xp.array(x) == xp.array(wide @ x)).all()
        assert (xp.array(y) @ own == xp.array(y @ wide)).all()
