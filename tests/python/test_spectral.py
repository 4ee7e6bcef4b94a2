"""The Python interface of eigenvalues, singular values and polar factors."""

import pickle

import numpy as np
import pytest
import tilework as tw
from spectral_oracle import assert_eigh, assert_svd, symmetrized

NAMES = ["eigh", "eigvalsh", "svd", "svdvals", "cond", "polar"]


def parts(result):
    return list(result) if isinstance(result, tuple) else [result]


@pytest.mark.parametrize("full_matrices", [False, True])
@pytest.mark.parametrize("shape", [(3, 3), (2, 1, 5, 2), (4, 2, 5), (0, 3, 2), (2, 3, 0), (0, 3)])
def test_shapes_and_types_are_numpys(rng, dtype, shape, full_matrices):
    a = rng.standard_normal(shape).astype(dtype)
    ours, theirs = tw.svd(a, full_matrices=full_matrices), np.linalg.svd(a, full_matrices)
    assert ours._fields == theirs._fields
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
    np.testing.assert_allclose(tw.svdvals(a), theirs.S, rtol=1e-4, strict=True)


def test_lists_and_single_matrices():
    a = [[1, 0, 0], [2, 1, 0], [3, 2, 1]]
    np.testing.assert_allclose(tw.eigh(a).eigenvalues, [-2, -0.70156212, 5.70156212])
    assert tw.eigvalsh(a, upper=True).tolist() == [1, 1, 1]
    assert tw.eigh(a, upper=True).eigenvalues.tolist() == [1, 1, 1]
    number = tw.cond([[2, 0, 0], [0, 8, 0]])
    assert (type(number), number, tw.cond([[0]])) == (np.float64, 4, np.inf)
    reflected = np.diag([3, 2, -1])
    np.testing.assert_allclose(tw.polar(reflected, proper=True), [np.eye(3), reflected], atol=1e-15)
    np.testing.assert_allclose(tw.polar(reflected).P, abs(reflected), atol=1e-15)


def test_results_come_in_the_callers_library(transfers, rng):
    there, back = transfers
    a = rng.standard_normal((7, 5, 3)).astype(np.float32)
    square = symmetrized(a[:, :3])
    assert_svd(a, *map(back, tw.svd(there(a))))
    assert_eigh(square, *map(back, tw.eigh(there(square))))
    for name in NAMES:
        result, info = getattr(tw, name)(there(square), return_info=True)
        assert {type(x) for x in (*parts(result), info)} == {type(there(a))}


@pytest.mark.parametrize("name", NAMES)
def test_a_matrix_that_is_not_finite_fails_alone(name):
    call, a = getattr(tw, name), np.tile(np.eye(2), (3, 1, 1))
    a[1, 1, 0] = np.nan
    with pytest.raises(tw.LinAlgError, match=r"1 of 3 .* matrix 1 \(NaN or an infinity\)") as e:
        call(a)
    with pytest.raises(
        tw.LinAlgError, match=r"the matrix is not decomposed \(NaN or an infinity\)"
    ):
        call(a[1])
    result, info = call(a, return_info=True)
    assert info.tolist() == e.value.info.tolist() == [0, 1, 0]
    for found, expected in zip(parts(result), parts(call(a[::2])), strict=True):
        assert np.isnan(found[1]).all()
        assert (found[::2] == expected).all()


@pytest.mark.parametrize(
    ("names", "a", "error", "cause"),
    [
        (NAMES, np.ones(3), tw.LinAlgError, r"shape \(3,\)"),
        (NAMES, 1.0, tw.LinAlgError, r"shape \(\)"),
        (NAMES, np.eye(2, dtype=np.clongdouble), TypeError, "long double"),
        (["eigh", "eigvalsh", "polar"], np.ones((2, 3)), tw.LinAlgError, r"square.*\(2, 3\)"),
        (["cond"], np.ones((4, 2, 0)), tw.LinAlgError, r"empty.*\(4, 2, 0\)"),
    ],
)
def test_wrong_arrays_are_named(names, a, error, cause):
    for name in names:
        with pytest.raises(error, match=cause):
            getattr(tw, name)(a)


@pytest.mark.parametrize(
    ("name", "flag", "word"),
    [
        ("eigh", "upper", "L"),
        ("eigvalsh", "upper", "lower"),
        ("svd", "full_matrices", "S"),
        ("polar", "proper", "False"),
    ],
)
def test_strings_that_would_select_the_opposite_are_refused(name, flag, word):
    with pytest.raises(TypeError, match=f"{flag} must be True or False"):
        getattr(tw, name)(np.eye(2), **{flag: word})


@pytest.mark.parametrize("name", ["eigh", "svd", "polar"])
def test_results_pickle_by_their_public_names(name):
    result = getattr(tw, name)([[2, 1], [1, 3]])
    text = pickle.dumps(result)
    assert b"tilework." not in text
    assert type(pickle.loads(text)) is type(result)
    np.testing.assert_equal(pickle.loads(text), result)
