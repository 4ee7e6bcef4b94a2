"""Ragged matrices against ordinary batches of each size, whose bits they must give."""

import copy
import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse.linalg
import tilework as tw
from kernels import same_bits
from oracle import adjoint, gaussian

SIZES = [3, 0, 1, 17, 3, 50, 2, 3, 33, 8, 130, 8]


def definite(rng, dtype, sizes=SIZES):
    halves = [gaussian(rng, (n, n), dtype) for n in sizes]
    return [x + adjoint(x) + (4 * len(x) + 16) * np.eye(len(x), dtype=dtype) for x in halves]


def parts_of(result, sizes=SIZES):
    if isinstance(result, tw.Ragged) or len(result) == len(sizes):
        return [np.asarray(x) for x in result]
    return np.split(result, np.cumsum(sizes)[:-1])


CALLS = {
    "cholesky": lambda a, b: [tw.cholesky(a, upper=True)],
    "cho_solve": lambda a, b: [tw.cho_solve(tw.cholesky(a), b)],
    "solve": lambda a, b: [tw.solve(a, b, method=x) for x in ("partial", "complete", "cholesky")],
    "inv": lambda a, b: [tw.inv(a), tw.inv(a, method="cholesky")],
    "triangular": lambda a, b: [tw.solve_triangular(a, b, transpose=True, conjugate=True)],
    "lu": lambda a, b: [(x := tw.lu_factor(a)).factors, x.rows, x.cols, x.info, x.swaps(1)],
    "lu_solve": lambda a, b: [
        tw.lu_solve(tw.lu_factor(a, pivot=x), b) for x in ("none", "complete")
    ],
    "rank": lambda a, b: [tw.lu_factor(a, pivot="complete").rank()],
    "slogdet": lambda a, b: tw.slogdet(a),
    "eigh": lambda a, b: tw.eigh(a),
    "svd": lambda a, b: tw.svd(a),
    "qr": lambda a, b: tw.qr(a),
    "cond": lambda a, b: [tw.cond(a) if a.shape[0] else np.finfo(a.dtype).dtype.type(1)],
    "polar": lambda a, b: tw.polar(a, proper=a.dtype.kind == "f"),
    "lstsq": lambda a, b: tw.lstsq(a, b),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_bits_as_alone(name, any_dtype, rng):
    matrices = definite(rng, any_dtype)
    b = gaussian(rng, (sum(SIZES), 2), any_dtype)
    found = [parts_of(x) for x in CALLS[name](tw.Ragged.from_list(matrices), b)]
    for i, pair in enumerate(zip(matrices, parts_of(b), strict=True)):
        for parts, expected in zip(found, CALLS[name](*pair), strict=True):
            assert same_bits(parts[i], np.asarray(expected)), i


@pytest.mark.parametrize("columns", [(), (1,), (5,), (0,)])
def test_products(any_dtype, rng, columns):
    a = tw.Ragged.from_list(gaussian(rng, (n, n), any_dtype) for n in SIZES)
    b, dense = gaussian(rng, (sum(SIZES), *columns), any_dtype), scipy.linalg.block_diag(*a)
    close = {"atol": 3000 * np.finfo(any_dtype).eps, "strict": True}
    np.testing.assert_allclose(a @ b, dense @ b, **close)
    np.testing.assert_allclose(scipy.linalg.block_diag(*(a @ a)), dense @ dense, **close)
    out = b.copy()
    assert tw.matmul(a, b, alpha=2, beta=-1, out=out, conjugate_a=True) is out
    np.testing.assert_allclose(out, 2 * dense.conj() @ b - b, **close)


def test_many_blocks_on_several_threads(rng):
    sizes = rng.integers(0, 9, 40_000)
    a = tw.Ragged(rng.standard_normal((sizes**2).sum()), sizes)
    b = rng.standard_normal(2 * sizes.sum())[::-2]
    x, starts = tw.solve(a, b), np.cumsum(sizes) - sizes
    for n in range(1, 9):
        own = np.flatnonzero(sizes == n)
        rows = starts[own, None] + np.arange(n)
        assert same_bits(x[rows], tw.solve(np.stack([a[i] for i in own]), b[rows], vectors=True))


@pytest.mark.parametrize("block_size", [1, 3, 4])
def test_diagonal_blocks(rng, dtype, block_size):
    dense = (rng.random((sum(SIZES),) * 2) < 0.2) * gaussian(rng, (sum(SIZES),) * 2, dtype)
    blocks = tw.BlockSparse.from_dense(dense, block_size=block_size).diagonal_blocks(SIZES)
    assert blocks.sizes.tolist() == SIZES
    for block, end, n in zip(blocks, np.cumsum(SIZES), SIZES, strict=True):
        np.testing.assert_array_equal(block, dense[end - n : end, end - n : end], strict=True)


def test_a_failure_spoils_one_matrix():
    a = tw.Ragged.from_list([[[4]], np.ones((2, 2)), [[np.nan]], [[9]]])
    factor, info = tw.cholesky(a, return_info=True)
    assert info.tolist() == [0, 2, 1, 0]
    np.testing.assert_array_equal(factor.data, [2, *[np.nan] * 5, 3])
    with pytest.raises(tw.LinAlgError, match=r"2 of 4 .* matrix 1 \(pivot 2\)"):
        tw.solve(a, np.ones(5))


def test_out_and_promotion():
    a = tw.Ragged([4, 2, 0, 0, 2], [1, 2])
    assert tw.solve(a, [4j, 2, 4]).tolist() == [1j, 1, 2]
    floats = tw.Ragged(np.float32(a.data), a.sizes)
    assert tw.inv(floats, out=floats) is floats
    assert floats.data.tolist() == [0.25, 0.5, 0, 0, 0.5]
    assert tw.solve(floats, floats).data.tolist() == [1, 1, 0, 0, 1]


def test_it_is_a_sequence_of_views():
    a = tw.Ragged(np.arange(5.0), [2, 0, 1])
    assert (len(a), a.shape, a[-1].tolist(), a[1].shape) == (3, (3, 3), [[4]], (0, 0))
    a[0][1, 0] = 7
    assert a.data[2] == 7
    empty = tw.Ragged.from_list([])
    assert (len(tw.inv(empty)), tw.solve(empty, np.ones((0, 2))).shape) == (0, (0, 2))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(clone):
    lu = clone(tw.lu_factor(tw.Ragged.from_list([[[2.0]], [[0, 1], [4, 0]]])))
    assert tw.lu_solve(lu, [2, 3, 4]).tolist() == [1, 1, 3]


def test_other_libraries(transfers):
    there, back = transfers
    a, b = (
        tw.Ragged.from_list(there(np.float32(x)) for x in ([[2]], [[0, 1], [4, 0]])),
        there(np.float32([2, 3, 4])),
    )
    if "cpu" not in str(b.device).lower():
        with pytest.raises(ValueError, match="run on the CPU"):
            tw.solve(a, b)
        return
    x = tw.lu_solve(tw.lu_factor(a), b)
    assert type(x) is type(b)
    assert back(x).tolist() == [1, 1, 3]


def test_a_derivative_is_not_dropped(torch):
    a, varied = tw.Ragged(torch.ones(1), [1]), torch.ones(1, requires_grad=True)
    for call in (
        lambda: tw.solve(a, varied),
        lambda: tw.Ragged.from_list([varied[None]]),
        lambda: tw.matmul(a, a, alpha=varied[0]),
    ):
        with pytest.raises((TypeError, ValueError), match="ragged"):
            call()


def test_as_a_preconditioner(rng):
    blocks = tw.Ragged.from_list(definite(rng, np.float64))
    a, b = scipy.linalg.block_diag(*blocks), rng.standard_normal(sum(SIZES))
    x, unfinished = scipy.sparse.linalg.cg(a, b, M=tw.inv(blocks), maxiter=2)
    assert not unfinished
    np.testing.assert_allclose(a @ x, b)


A = tw.Ragged(np.float64([4, 2, 0, 0, 2]), [1, 2])
SPARSE = tw.BlockSparse.from_dense(np.eye(3))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: tw.Ragged(np.ones(4), [1, 2]), ValueError, r"need \(5,\)"),
        (lambda: tw.Ragged(np.ones(5), [1, -2]), ValueError, r"sizes\[1\] is -2"),
        (lambda: tw.Ragged(np.ones(5), [1.0, 2.0]), TypeError, "integers"),
        (lambda: tw.Ragged(np.ones(5), [[1, 2]]), ValueError, "one axis"),
        (lambda: tw.Ragged.from_list([np.eye(2), np.ones((2, 3))]), ValueError, "matrix 1"),
        (lambda: A[:1], TypeError, "must be an integer"),
        (lambda: tw.solve(A, np.ones(3), out=[0, 0, 0]), TypeError, "must be an array"),
        (lambda: tw.solve(A, np.ones(3), out=np.broadcast_to(0.0, 3)), ValueError, "overlaps"),
        (lambda: A[2], IndexError, "out of range"),
        (lambda: tw.solve(A, np.ones(4)), ValueError, "add up to 3"),
        (lambda: tw.solve(A, np.ones((3, 1)), vectors=True), ValueError, r"must be \(3,\)"),
        (lambda: tw.solve(np.eye(3), A), TypeError, "first operand"),
        (lambda: A @ tw.Ragged(A.data, [2, 1]), ValueError, "other sizes"),
        (lambda: tw.inv(A, out=np.ones(5)), TypeError, "must be a Ragged"),
        (lambda: tw.solve(A, np.ones(3), out=np.ones(4)), ValueError, "out has shape"),
        (lambda: tw.lu_solve(tw.LU(A, [0, 1]), np.ones(3)), ValueError, "rows has shape"),
        (lambda: tw.lu_solve(tw.LU(A, [0, 1, 2]), np.ones(3)), ValueError, "no permutation"),
        (lambda: SPARSE.diagonal_blocks([1, 1]), ValueError, "add up to 2"),
    ],
)
def test_refusals(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
