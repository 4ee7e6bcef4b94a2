"""Sums, multiples, diagonals, and the kept transposed pattern."""

import pickle
import sys

import numpy as np
import pytest
import scipy.sparse.linalg
from sparse_oracle import arrays_of, random_matrix
from tilework import BlockSparse


def dense(a):
    return np.asarray(a.to("cpu").to_dense())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("m", [1, 2, 5, 32])
@pytest.mark.parametrize("share", [0, 0.2, 1])
def test_arithmetic_rounds_as_numpy_does(device, rng, dtype, m, share):
    a, b = (random_matrix(rng, 70, 45, m, s, dtype).to(device) for s in (share, 0.3))
    x, y = dense(a), dense(b)
    for found, wanted in [
        (a + b, x + y),
        (b - a, y - x),
        (0.1 * a, 0.1 * x),
        (a * np.float32(3), 3 * x),
        (np.float64(2) * a, 2 * x),
        (a / 4, x / 4),
        (-a, -x),
        (sum([a, b, a]), x + y + x),
    ]:
        assert (found.device, found.block_size) == (a.device, m)
        np.testing.assert_array_equal(dense(found), wanted, strict=True)
    np.testing.assert_array_equal(np.asarray(b.diagonal()), y.diagonal(), strict=True)
    np.testing.assert_array_equal(np.asarray(b.T.diagonal()), y.diagonal(), strict=True)
    assert (a - a).blocks == a.blocks


def test_a_sum_reconciles_types_and_block_sizes(device, rng):
    a, b = random_matrix(rng, 24, 36, 6, 0.5, np.float32), random_matrix(rng, 24, 36, 4, 0.5, float)
    c = a.to(device) + b.to(device)
    assert (c.dtype, c.block_size) == (np.float64, 2)
    np.testing.assert_array_equal(dense(c), dense(a) + dense(b))


def test_infinities_reach_neither_the_padding_nor_the_other_blocks(device):
    a = BlockSparse.from_dense(np.eye(3), block_size=2).to(device)
    assert arrays_of(a * np.inf)[0][1].tolist() == [[np.inf, 0], [0, 0]]
    b = BlockSparse.from_coordinates([0], [2], [np.nan], (3, 3), block_size=2).to(device)
    assert np.isnan(dense(a + b)).sum() == 1


@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (4, 0)])
def test_empty_shapes(device, shape):
    a = BlockSparse.from_dense(np.zeros(shape)).to(device)
    assert ((a + 2 * a).shape, a.T.shape, a.diagonal().shape) == (shape, shape[::-1], (0,))
    assert (np.ones(shape[0]) @ a).tolist() == [0] * shape[1]


A = BlockSparse.from_dense(np.eye(2))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: A + BlockSparse.from_dense(np.eye(3)), ValueError, "a sum needs one shape"),
        (lambda: A + A.astype("u2"), TypeError, "convert uint16 with astype"),
        (lambda: 2 * A.astype("u4"), TypeError, "convert uint32 with astype"),
        (lambda: A + 1, TypeError, "adds only to another"),
        (lambda: np.eye(2) + A, TypeError, "adds only to another"),
        (lambda: np.eye(2) - A, TypeError, "adds only to another"),
        (lambda: A - scipy.sparse.eye_array(2), TypeError, "from_scipy"),
        (lambda: A * A, TypeError, "the matrix product is @"),
        (lambda: np.ones(2) * A, TypeError, "the matrix product is @"),
        (lambda: A * 1j, TypeError, "only real numbers"),
        (lambda: BlockSparse.from_csr([1.0], [0], [0, -1], (1, 1)), ValueError, "ends at -1"),
        (lambda: A * scipy.sparse.eye_array(2), TypeError, "the matrix product is @"),
        (lambda: np.ones((2, 2, 2)) @ A, ValueError, "a vector or a matrix"),
        (lambda: A / 0, ZeroDivisionError, "zero"),
        (lambda: np.ones(3) @ A, ValueError, r"\(3,\) and \(2, 2\) do not fit"),
    ],
)
def test_refusals(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


@pytest.mark.parametrize("m", [1, 3, 4, 9])
def test_the_transposed_pattern_is_kept_and_follows_the_data(xp, rng, m):
    host = random_matrix(rng, 200, 90, m, 0.2, np.float64)
    a = BlockSparse(xp.array(host.data), host.indices, host.indptr, host.shape)
    x, size = xp.array(rng.random((2, 200))), sys.getsizeof(a)
    before, kept = x @ a, a._transposed_product
    assert sys.getsizeof(a) - size == 8 * a.blocks + 8 * (-(-90 // m) + 1)
    a.data *= -2
    assert xp.array_equal(x @ a, -2 * before)
    assert xp.allclose(x[1] @ a, -2 * before[1])
    assert a._transposed_product is kept
    assert xp.array_equal(x @ pickle.loads(pickle.dumps(a)), -2 * before)


def test_results_stay_in_their_library(transfers, rng):
    convert, back = transfers
    host = random_matrix(rng, 62, 50, 4, 0.2, np.float32)
    a = BlockSparse(convert(host.data), convert(host.indices.copy()), host.indptr, host.shape)
    x = rng.random((3, 62), np.float32)
    c = (a + a * convert(np.float32(2))).with_block_size(3)
    for result in (c.data, a.diagonal(), convert(x) @ a):
        assert (type(result), result.device) == (type(a.data), a.data.device)
    np.testing.assert_allclose(back(c.to_dense()), 3 * dense(host), 1e-6)
    np.testing.assert_allclose(back(convert(x) @ a), x @ dense(host), atol=1e-5)


def test_scipy_solvers_take_the_matrix(rng):
    dense, b = rng.random((9, 6)), rng.random(9)
    x = scipy.sparse.linalg.lsqr(BlockSparse.from_dense(dense), b, atol=0, btol=0, iter_lim=99)[0]
    np.testing.assert_allclose(x, np.linalg.lstsq(dense, b)[0])
