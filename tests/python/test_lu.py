"""The LU functions' arguments, results and errors."""

import pickle

import numpy as np
import pytest
import scipy.linalg
import tilework as tw
from oracle import assert_lu, assert_solves, random_general

A = random_general(np.random.default_rng(10), 6, 4, np.float64)
LU = tw.lu_factor(A)
SINGULAR = np.stack([np.eye(2), np.ones((2, 2))])


def test_lists_and_integers_are_taken():
    a = [[1, 3, -2], [3, 5, 6], [2, 4, 3]]
    assert np.allclose(tw.solve(a, [5, 7, 8]), [-15, 8, 2])
    assert np.allclose(tw.lu_solve(tw.lu_factor(a), [5, 7, 8]), [-15, 8, 2])
    assert np.allclose(tw.inv(a) @ a, np.eye(3))
    assert (tw.det(a).shape, float(tw.det(a))) == ((), pytest.approx(-4))
    assert tw.slogdet(a) == (-1, pytest.approx(np.log(4)))


def test_columns_are_the_identity_under_partial_pivoting():
    assert (LU.pivot, LU.cols.dtype, LU.cols.tolist()) == ("partial", np.int32, [[0, 1, 2, 3]] * 6)
    assert repr(LU) == "LU(shape=(6, 4, 4), pivot='partial')"


def test_factors_can_be_pickled_sliced_and_rebuilt():
    lu = pickle.loads(pickle.dumps(tw.lu_factor(A, pivot="complete")))
    assert_lu(A, lu)
    part = tw.LU(lu.factors[::2], lu.rows[::2], lu.cols[::2].astype(np.int64))
    assert_solves(A[::2], A[0], tw.lu_solve(part, A[0]))
    assert part.rank().tolist() == [4] * 3


@pytest.mark.parametrize(
    "stored", [np.asfortranarray, lambda x: x.astype(">i4"), np.ndarray.tolist, np.ma.array]
)
def test_permutations_may_be_stored_in_any_way(stored):
    lu = tw.lu_factor(A, pivot="complete")
    for rows, cols in ((stored(lu.rows), lu.cols), (lu.rows, stored(lu.cols))):
        assert (tw.lu_solve(tw.LU(lu.factors, rows, cols), A) == tw.lu_solve(lu, A)).all()


def test_only_solves_and_inverses_raise_for_a_singular_matrix():
    lu, info = tw.lu_factor(SINGULAR, return_info=True)
    assert lu.info.tolist() == info.tolist() == [0, 2]
    assert tw.det(SINGULAR).tolist() == [1, 0]
    assert tw.slogdet(SINGULAR, return_info=True)[1].tolist() == [0, 2]
    b = np.ones(2)
    for call in (
        lambda: tw.solve(SINGULAR, b),
        lambda: tw.lu_solve(lu, b),
        lambda: tw.inv(SINGULAR),
    ):
        with pytest.raises(tw.LinAlgError, match=r"singular.*matrix 1 \(pivot 2\)") as raised:
            call()
        assert raised.value.info.tolist() == [0, 2]


def test_dominant_matrices_need_no_pivoting():
    a, identity = A + 2 * np.abs(A).sum() * np.eye(4), [[0, 1, 2, 3]] * 6
    lu = tw.lu_factor(a, pivot="none")
    assert_lu(a, lu)
    assert repr(lu) == "LU(shape=(6, 4, 4), pivot='none')"
    assert lu.rows.tolist() == lu.cols.tolist() == lu.swaps().tolist() == identity
    assert_solves(a, A, tw.lu_solve(lu, A))
    assert_solves(a, A, tw.solve(a, A, method="unpivoted"))
    assert_solves(a, np.eye(4), tw.inv(a, method="unpivoted"))
    np.testing.assert_allclose(tw.det(a, pivot="none"), np.linalg.det(a))
    np.testing.assert_allclose(tw.slogdet(a, pivot="none"), np.linalg.slogdet(a))


@pytest.mark.parametrize(("method", "pivot"), [("partial", "partial"), ("unpivoted", "none")])
def test_only_a_failure_without_pivoting_suggests_it(method, pivot):
    for call in (
        lambda: tw.solve(SINGULAR, np.ones(2), method=method),
        lambda: tw.lu_solve(tw.lu_factor(SINGULAR, pivot=pivot), np.ones(2)),
        lambda: tw.inv(SINGULAR, method=method),
    ):
        with pytest.raises(tw.LinAlgError, match=r"matrix 1 \(pivot 2\)") as raised:
            call()
        assert str(raised.value).endswith("and may be needed") == (pivot == "none")


def test_factors_are_widened_to_the_right_hand_sides():
    x = tw.lu_solve(tw.lu_factor(A.astype(np.float32)), A)
    assert x.dtype == np.float64
    assert np.abs(x - np.eye(4)).max() < 1e-4


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: tw.lu_factor(A[:, 1:]), ValueError, r"square.*\(6, 3, 4\)"),
        (lambda: tw.lu_factor(A, pivot="rook"), ValueError, "\"none\", not 'rook'"),
        (lambda: tw.solve(A, A, method="none"), ValueError, "\"unpivoted\".*not 'none'"),
        (lambda: tw.lu_factor(A, pivot="none").rank(), ValueError, "without pivoting.*complete"),
        (lambda: tw.lu_factor(A, out=A[1:]), ValueError, r"\(5, 4, 4\)"),
        (lambda: tw.lu_factor(A[:-1], out=A[1:]), ValueError, "overlaps"),
        (lambda: tw.inv(A, out=A.swapaxes(1, 2)), ValueError, "overlaps"),
        (lambda: tw.inv(A, upper=True), ValueError, "cholesky"),
        (lambda: tw.det(A.astype(np.clongdouble)), TypeError, "long double"),
        (lambda: tw.solve(A, np.ones((6, 3, 1))), ValueError, r"\(6, 4, 4\).*\(6, 3, 1\)"),
        (lambda: tw.lu_solve(LU, np.ones(3)), ValueError, r"\(6, 4, 4\).*\(3,\)"),
        (lambda: tw.lu_solve(scipy.linalg.lu_factor(A[0]), A), TypeError, "tuple"),
        (lambda: tw.lu_solve(tw.LU(A, LU.rows[1:]), A), ValueError, r"\(6, 4, 4\).*\(5, 4\)"),
        (lambda: tw.lu_solve(tw.LU(A, LU.rows * 1.0), A), TypeError, "integers"),
        (lambda: tw.lu_solve(tw.LU(A, LU.rows + 1), A), ValueError, "no permutation"),
        (lambda: tw.lu_solve(tw.LU(A, LU.rows + np.int64(2**32)), A), ValueError, "no permutation"),
        (lambda: LU.rank(), ValueError, "complete"),
        (lambda: tw.lu_factor(A, pivot="complete").rank(-1), ValueError, "at least 0"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(call, error, cause):
    before = A.copy()
    with pytest.raises(error, match=cause):
        call()
    assert (before == A).all()
