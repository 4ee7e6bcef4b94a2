"""The Python interface of QR, least squares and pseudoinverses."""

import pickle

import numpy as np
import pytest
import tilework as tw

SHAPES = [(3, 3), (2, 1, 5, 2), (4, 2, 5), (0, 3, 2), (2, 3, 0), (0, 3)]
CALLS = {
    "qr": tw.qr,
    "complete": lambda a, **options: tw.qr(a, mode="complete", **options),
    "r": lambda a, **options: tw.qr(a, mode="r", **options),
    "lstsq": lambda a, **options: tw.lstsq(a, a, **options),
    "pinv": tw.pinv,
}


def parts(result):
    return list(result) if isinstance(result, tuple) else [result]


def assert_close(ours, theirs):
    for x, y in zip(parts(ours), parts(theirs), strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("mode", ["reduced", "complete", "r"])
@pytest.mark.parametrize("shape", SHAPES)
def test_factors_are_numpys_with_their_signs(rng, dtype, shape, mode):
    a = rng.standard_normal(shape).astype(dtype)
    ours, theirs = tw.qr(a, mode=mode), np.linalg.qr(a, mode)
    assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
    assert_close(ours, theirs)


@pytest.mark.parametrize("shape", SHAPES)
def test_pseudoinverses_are_numpys(rng, dtype, shape):
    a = rng.standard_normal(shape).astype(dtype)
    assert_close(tw.pinv(a), np.linalg.pinv(a))


@pytest.mark.parametrize(("m", "n"), [(5, 3), (3, 5), (3, 3), (0, 2), (2, 0)])
@pytest.mark.parametrize(
    ("of_a", "of_b"), [((), ()), ((5,), (5,)), ((), (40,)), ((4,), ()), ((2, 1), (3,)), ((0,), ())]
)
def test_broadcasting_and_vectors(rng, m, n, of_a, of_b):
    a, b = rng.standard_normal((*of_a, m, n)), rng.standard_normal((*of_b, m, 2))
    x = np.linalg.pinv(a) @ b
    ranks = np.full(x.shape[:-2], min(m, n), np.int32)
    assert_close(tw.lstsq(a, b), (x, ranks))
    assert_close(tw.lstsq(a, b[..., 0], vectors=True), (x[..., 0], ranks))
    assert_close(tw.lstsq(a, np.ones(m)).solution, np.linalg.pinv(a).sum(-1))


def test_lists_integers_and_single_matrices():
    a = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    x, rank = tw.lstsq(a, a)
    assert_close(x, np.array([[5, 2, -1], [2, 2, 2], [-1, 2, 5]]) / 6)
    assert (type(rank), rank) == (np.int32, 2)
    assert_close(tw.pinv([[3, 4]]), np.array([[3], [4]]) / 25)
    assert_close(tw.qr(np.array([[3], [4]], np.int8), mode="r"), np.array([[-5.0]]))
    assert tw.lstsq(np.eye(2, dtype=np.float32), [1, 2]).solution.dtype == np.float64


@pytest.mark.parametrize(
    ("rtol", "rank"),
    [(None, 3), (0, 4), (1e-3, 2), (np.float32(0.25), 1), (np.array(0.1), 2), (1, 0), (np.inf, 0)],
)
@pytest.mark.parametrize("scale", [1, 2.0**-60])
def test_values_up_to_the_tolerance_count_as_zero(rtol, rank, scale):
    values = scale * np.array([4, 1, 1e-8, 1e-20])
    a, inverses = np.eye(5, 4) * values, (np.arange(4) < rank) / values
    assert_close(tw.lstsq(a, np.ones(5), rtol=rtol), (inverses, np.int32(rank)))
    assert_close(tw.pinv(a.T, rtol=rtol), np.eye(5, 4) * inverses)


def test_the_default_tolerance_follows_the_type_and_the_longer_side(dtype):
    a = np.eye(20, 2, dtype=dtype) * np.array([1, 10 * np.finfo(dtype).eps], dtype)
    assert [tw.lstsq(x, x).rank for x in (a, a.T, a[:5])] == [1, 1, 2]


@pytest.mark.parametrize("name", CALLS)
def test_results_come_in_the_callers_library(transfers, rng, name):
    there, back = transfers
    a = rng.standard_normal((7, 5, 3)).astype(np.float32)
    for x in (a, a[0]):
        result, info = CALLS[name](there(x), return_info=True)
        assert {type(part) for part in (*parts(result), info)} == {type(there(x))}
        assert_close(tuple(map(back, parts(result))), CALLS[name](x))


@pytest.mark.parametrize("name", CALLS)
def test_a_matrix_that_is_not_finite_fails_alone(name):
    call, a = CALLS[name], np.tile(np.eye(3, 2), (3, 1, 1))
    a[1, 2, 0] = np.inf
    with pytest.raises(tw.LinAlgError, match=r"1 of 3 .* matrix 1 \(NaN or an infinity\)") as e:
        call(a)
    result, info = call(a, return_info=True)
    assert info.tolist() == e.value.info.tolist() == [0, 1, 0]
    for found, expected in zip(parts(result), parts(call(a[::2])), strict=True):
        assert found[1] == -1 if found.dtype == np.int32 else np.isnan(found[1]).all()
        assert (found[::2] == expected).all()


def test_nan_in_b_spoils_only_its_column():
    x, rank = tw.lstsq(np.eye(3, 2), [[1, np.nan], [2, 0], [3, 0]])
    assert (x[:, 0].tolist(), np.isnan(x[:, 1]).all(), rank) == ([1, 2], True, 2)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("a", "error", "cause"),
    [
        (np.ones(3), tw.LinAlgError, r"shape \(3,\)"),
        (1.0, tw.LinAlgError, r"shape \(\)"),
        (np.eye(2, dtype=np.clongdouble), TypeError, "long double"),
        (np.eye(2, dtype=object), TypeError, r"dtype object.*\.astype\(float\)"),
    ],
)
def test_wrong_arrays_are_named(name, a, error, cause):
    with pytest.raises(error, match=cause):
        CALLS[name](a)


@pytest.mark.parametrize(
    ("shape", "vectors", "cause", "has_hint"),
    [
        ((7, 5), False, r"\(7, 5, 3\).*\(7, 5\)", True),
        ((7, 3), False, r"\(7, 5, 3\).*\(7, 3\)", False),
        ((7, 3, 2), False, r"\(7, 5, 3\).*\(7, 3, 2\)", False),
        ((7, 3), True, r"\(7, 5, 3\).*\(7, 3\)", False),
        ((3,), False, r"\(7, 5, 3\).*\(3,\)", False),
        ((6, 5, 5), False, "do not broadcast", False),
    ],
)
def test_a_b_that_does_not_fit_is_named(shape, vectors, cause, has_hint):
    with pytest.raises(ValueError, match=cause) as raised:
        tw.lstsq(np.ones((7, 5, 3)), np.ones(shape), vectors=vectors)
    assert type(raised.value) is ValueError
    assert ("pass vectors=True" in str(raised.value)) == has_hint


@pytest.mark.parametrize(
    ("names", "option", "error", "cause"),
    [
        (["qr"], {"mode": "raw"}, ValueError, "mode must be .* not 'raw'"),
        (["lstsq"], {"vectors": "no"}, TypeError, "vectors must be True or False"),
        (["lstsq", "pinv"], {"rtol": -1}, ValueError, "rtol must be at least 0, not -1"),
        (["lstsq", "pinv"], {"rtol": np.nan}, ValueError, "rtol must be at least 0, not nan"),
        (["lstsq", "pinv"], {"rtol": np.ones(2)}, TypeError, "rtol must be one number"),
        (["lstsq", "pinv"], {"rtol": [0.1]}, TypeError, "rtol must be one number"),
        (["lstsq", "pinv"], {"rtol": "0.1"}, TypeError, "rtol must be a real number"),
        (["lstsq", "pinv"], {"rtol": True}, TypeError, "rtol must be a real number"),
        (["lstsq", "pinv"], {"rtol": np.False_}, TypeError, "rtol must be a real number"),
    ],
)
def test_wrong_options_are_named(names, option, error, cause):
    for name in names:
        with pytest.raises(error, match=cause):
            CALLS[name](np.eye(2), **option)


@pytest.mark.parametrize("name", ["qr", "lstsq"])
def test_results_pickle_by_their_public_names(name):
    result = CALLS[name]([[2, 1], [1, 3]])
    text = pickle.dumps(result)
    assert b"tilework." not in text
    assert type(pickle.loads(text)) is type(result)
    np.testing.assert_equal(pickle.loads(text), result)


def test_a_design_of_one_axis_gets_a_hint():
    with pytest.raises(tw.LinAlgError, match=r"pass a\[:, None\]"):
        tw.lstsq(np.ones(5), np.ones(5))


@pytest.mark.parametrize(
    ("shape", "has_hint"), [((5, 2), True), ((7, 5, 2), True), ((6, 5, 2), False), ((4,), False)]
)
def test_columns_that_are_passed_as_vectors_get_a_hint(shape, has_hint):
    with pytest.raises(ValueError, match="b has shape") as raised:
        tw.lstsq(np.ones((7, 5, 3)), np.ones(shape), vectors=True)
    assert ("drop vectors=True" in str(raised.value)) == has_hint


def test_jax_is_named_in_refusals():
    jax = pytest.importorskip("jax")
    a = jax.numpy.eye(2)
    with pytest.raises(TypeError, match="a is a NumPy array, but b is a JAX array"):
        tw.lstsq(np.eye(2), a)
    for name in ("lstsq", "pinv"):
        with pytest.raises(TypeError, match="rtol is being traced, but must be static"):
            jax.jit(lambda rtol, call=CALLS[name]: call(a, rtol=rtol))(0.1)
    assert_close(np.asarray(jax.jit(tw.pinv, static_argnames="rtol")(a, rtol=0.1)), np.asarray(a))
