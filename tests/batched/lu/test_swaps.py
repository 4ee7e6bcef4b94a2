"""LAPACK's pivots, from and to our permutations."""

import itertools

import numpy as np
import pytest
import scipy.linalg
import tilework as tw
from kernels import ISAS, LAYOUTS, forcing, to_host, typed
from oracle import is_complex, units
from tilework._libraries import library_of
from tilework._operations import OPERATIONS


@pytest.fixture
def dtype(any_dtype):
    return any_dtype


def played(swaps):
    each, rows = np.arange(len(swaps)), np.indices(swaps.shape)[1]
    for k, other in enumerate(swaps.T):
        rows[each, k], rows[each, other] = rows[each, other], rows[each, k]
    return rows


@pytest.mark.parametrize("n", [1, 2, 3, 8, 31, 32, 33, 130])
@pytest.mark.parametrize("base", [0, 1])
def test_against_lapack(xp, rng, n, base):
    a = rng.standard_normal((3, 50, n, n))
    factors, pivots = scipy.linalg.lu_factor(a)
    lu = tw.lu_factor(xp.asarray(a))
    assert lu.swaps(base).dtype == np.int32
    assert (to_host(lu.swaps(base)) == pivots + base).all()
    theirs = tw.LU.from_swaps(xp.asarray(factors), xp.asarray(pivots.astype(np.int64) + base), base)
    assert (theirs.rows == lu.rows).all()
    np.testing.assert_allclose(
        to_host(tw.lu_solve(theirs, xp.asarray(a))) - np.eye(n), 0, atol=1e-7
    )


@pytest.mark.parametrize(("dtype", "n"), typed([0, 5, 4095, 4096], [0, 5]))
def test_any_permutation_returns(xp, dtype, rng, n):
    orders = [*itertools.permutations(range(n))] if n < 6 else [rng.permutation(n) for _ in "ab"]
    rows = xp.asarray(np.array(orders, np.int32))
    factors = xp.broadcast_to(xp.ones((), dtype), (len(rows), n, n))
    swaps = tw.LU(factors, rows).swaps()
    assert (to_host(swaps) >= np.arange(n)).all()
    assert played(to_host(swaps)).tolist() == rows.tolist()
    assert (tw.LU.from_swaps(factors, swaps).rows == rows).all()


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("layout", ["rows", "interleaved", "reversed"])
def test_a_failure_in_any_lane_is_that_matrixs_alone(dtype, rng, isa, layout):
    count, marked = 17 * 16 + 3, np.arange(16) * 17
    number = OPERATIONS["lu_swaps"].number
    for n in (3, 17) if is_complex(dtype) else (1, 2, 3, 8, 9, 16, 17, 32, 33):
        size, view = LAYOUTS[layout](count, n, n)
        for wrong in (None, "zero", "repeat", -1, n, -(2**31)):
            factors, expected = view(units(rng, size, dtype).astype(dtype)), np.zeros(count)
            rows = rng.random((count, n)).argsort().astype(np.int32)
            at = rng.integers(0, n, len(marked))
            if wrong == "zero":
                factors[marked, at, at], expected[marked] = 0, at + 1
            elif wrong == "repeat":
                rows[marked, at], expected[marked] = rows[marked, at - 1], -(n > 1)
            elif wrong:
                rows[marked, at], expected[marked] = wrong, -1
            with forcing("cpu", None, None, isa) as context:
                _, swaps, info = context.run(
                    library_of(rows), 1, number, 0, -1.0, 0, False, (None, None), factors, rows
                )
            assert (info == expected).all()
            assert (swaps[info < 0] == -1).all()
            assert (played(swaps[info >= 0]) == rows[info >= 0]).all()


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
