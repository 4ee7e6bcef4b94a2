"""Random block matrices, and their products by SciPy in wide integers or float64."""

import numpy as np
import scipy.sparse
import tilework as tw

MOST = 2**32 - 1


def from_pattern(rng, pattern, m, dtype=np.uint16, shape=None, bound=2**16):
    """A matrix with random values in the blocks of a pattern, and zeros in its padding."""
    pattern = scipy.sparse.csr_array(pattern)
    shape = shape or (pattern.shape[0] * m, pattern.shape[1] * m)
    sizes = (pattern.nnz, m, m)
    data = rng.integers(0, bound, sizes) if dtype == np.uint16 else rng.standard_normal(sizes)
    rows = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))
    data[rows[:, None] * m + np.arange(m) >= shape[0]] = 0
    data.swapaxes(1, 2)[pattern.indices[:, None].astype(int) * m + np.arange(m) >= shape[1]] = 0
    return tw.BlockSparse(data.astype(dtype), pattern.indices, pattern.indptr, shape)


def random_pattern(rng, rows, cols, share):
    count = round(share * rows * cols)
    places = rng.choice(rows * cols, count, replace=False)
    return scipy.sparse.coo_array((np.ones(count), np.divmod(places, max(cols, 1))), (rows, cols))


def random_matrix(rng, rows, cols, m, share, dtype=np.uint16, bound=2**16):
    pattern = random_pattern(rng, -(-rows // m), -(-cols // m), share)
    return from_pattern(rng, pattern, m, dtype, (rows, cols), bound)


def half_saturating(terms):
    """The bound on values for which about half of the sums of this many products saturate."""
    return int(min(2 * np.sqrt(2**32 / max(terms, 1)), 2**16))


def arrays_of(matrix):
    host = matrix.to("cpu")
    return tuple(np.asarray(x) for x in (host.data, host.indices, host.indptr))


def padded(matrix, dtype):
    data, indices, indptr = arrays_of(matrix)
    shape = [-(-size // matrix.block_size) * matrix.block_size for size in matrix.shape]
    return scipy.sparse.bsr_array((data.astype(dtype), indices, indptr), shape)


def expected_product(a, b, structural=False):
    """Returns (data, indices, indptr)."""
    exact = a.dtype == np.uint16
    c = padded(a, np.uint64 if exact else float) @ padded(b, np.uint64 if exact else float)
    if a.block_size == 1:  # SciPy leaves out the sums that are zero
        c = with_structure(a, b, c)
    c.sort_indices()
    if exact and not structural:
        c.eliminate_zeros()
    return np.minimum(c.data, MOST).astype(np.uint32) if exact else c.data, c.indices, c.indptr


def with_structure(a, b, c):
    left, right = (padded(x, float).tocsr() for x in (a, b))
    left.data[:] = right.data[:] = 1
    full = left @ right
    full.sort_indices()
    rows = np.repeat(np.arange(full.shape[0]), np.diff(full.indptr))
    values = c.tocsr().sorted_indices()[rows, full.indices] if full.nnz else np.zeros(0, c.dtype)
    return scipy.sparse.bsr_array((values.reshape(-1, 1, 1), full.indices, full.indptr), c.shape)


def assert_product(a, b, c, structural=False, roundings=16):
    data, indices, indptr = arrays_of(c)
    expected, *pattern = expected_product(a, b, structural)
    assert c.shape == (a.shape[0], b.shape[1])
    np.testing.assert_array_equal(indptr, pattern[1])
    np.testing.assert_array_equal(indices, pattern[0])
    if a.dtype == np.uint16:
        np.testing.assert_array_equal(data, expected, strict=True)
        return
    sizes = (tw.BlockSparse(abs(arrays_of(x)[0]), *arrays_of(x)[1:], x.shape) for x in (a, b))
    assert data.dtype == a.dtype
    assert (
        abs(data - expected) <= roundings * np.finfo(a.dtype).eps * expected_product(*sizes)[0]
    ).all()


def block_file(n, m, places, values, dtype="<u2"):
    records = np.zeros(len(places), [("place", "<i4", 2), ("values", dtype, (m, m))])
    records["place"], records["values"] = np.reshape(places, (-1, 2)), values
    return np.array([n, m, len(places)], "<i4").tobytes() + records.tobytes()


def block_file_of(n, data, indices, indptr, order=slice(None)):
    places = np.stack([np.repeat(np.arange(len(indptr) - 1), np.diff(indptr)), indices], axis=1)
    return block_file(n, data.shape[-1], places[order], data[order], data.dtype)
