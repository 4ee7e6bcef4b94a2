"""LAPACK's pivots, from and to our permutations."""

import itertools

import numpy as np
import pytest
import scipy.linalg
import tilework as tw


def host(x):
    return x.get() if hasattr(x, "get") else x


def played(swaps):
    rows = np.arange(len(swaps))
    for k, other in enumerate(swaps):
        rows[[k, other]] = rows[[other, k]]
    return rows


@pytest.mark.parametrize("n", [1, 2, 3, 8, 31, 32, 33, 130])
@pytest.mark.parametrize("base", [0, 1])
def test_against_lapack(xp, rng, n, base):
    a = rng.standard_normal((3, 50, n, n))
    factors, pivots = scipy.linalg.lu_factor(a)
    lu = tw.lu_factor(xp.asarray(a))
    assert lu.swaps(base).dtype == np.int32
    assert (host(lu.swaps(base)) == pivots + base).all()
    theirs = tw.LU.from_swaps(xp.asarray(factors), xp.asarray(pivots.astype(np.int64) + base), base)
    assert (theirs.rows == lu.rows).all()
    np.testing.assert_allclose(host(tw.lu_solve(theirs, xp.asarray(a))) - np.eye(n), 0, atol=1e-7)


@pytest.mark.parametrize("n", [0, 5, 4095, 4096])
def test_any_permutation_returns(xp, dtype, rng, n):
    orders = [*itertools.permutations(range(n))] if n < 6 else [rng.permutation(n) for _ in "ab"]
    rows = xp.asarray(np.array(orders, np.int32))
    factors = xp.broadcast_to(xp.ones((), dtype), (len(rows), n, n))
    swaps = tw.LU(factors, rows).swaps()
    assert (host(swaps) >= np.arange(n)).all()
    assert [played(x).tolist() for x in host(swaps)] == rows.tolist()
    assert (tw.LU.from_swaps(factors, swaps).rows == rows).all()


def test_what_is_wrong_is_named(xp):
    factors = xp.ones((2, 3, 3))
    for rows in ([0, 0, 1], [0, 1, 3], [-1, 0, 1], [2, 2, 0]):
        with pytest.raises(ValueError, match="no permutation of 0 to n - 1 in matrix 1"):
            tw.LU(factors, xp.array([[0, 1, 2], rows])).swaps()
    for swaps, base in (([1, 2, 3], 0), ([0, 1, 2], 1), ([-(2**31), 1, 2], 1)):
        with pytest.raises(ValueError, match=f"out of range for base={base} in matrix 1"):
            tw.LU.from_swaps(factors, xp.array([[1, 2, 2], swaps]), base)
    with pytest.raises(ValueError, match="shape"):
        tw.LU.from_swaps(factors, xp.zeros((2, 2), int))
    with pytest.raises(ValueError, match="base must be 0 or 1"):
        tw.lu_factor(factors).swaps(2)
    with pytest.raises(ValueError, match="partial pivoting"):
        tw.lu_factor(factors, pivot="complete").swaps()
