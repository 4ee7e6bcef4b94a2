"""The Python interface's rules on shapes, types, outputs and errors."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilework as tw
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_factors, assert_solves, random_spd

RNG = np.random.default_rng(5)
A = random_spd(RNG, 6, 4, np.float64)


def solve(a, b, **options):
    return tw.solve(a, b, method="cholesky", **options)


def test_lists_and_a_single_matrix():
    a = [[4, 12, -16], [12, 37, -43], [-16, -43, 98]]
    factor, info = tw.cholesky(a, return_info=True)
    assert factor.tolist() == [[2, 0, 0], [6, 1, 0], [-8, 5, 3]]
    assert (factor.dtype, info.dtype, info.shape) == (np.float64, np.int32, ())
    assert (tw.cholesky(a, upper=True) == factor.T).all()
    np.testing.assert_allclose(solve(a, [0, 6, 39]), [1, 1, 1], rtol=1e-12)
    np.testing.assert_allclose(tw.cho_solve(factor, [0, 6, 39]), [1, 1, 1], rtol=1e-12)


@pytest.mark.parametrize(
    ("a_type", "b_type", "expected"),
    [
        ("f4", "f4", "f4"),
        ("f4", "f8", "f8"),
        ("f2", "f2", "f4"),
        ("i4", "f4", "f8"),
        ("?", "u1", "f8"),
        (">f4", ">f4", "f4"),
    ],
)
def test_result_types(a_type, b_type, expected):
    x = solve(np.eye(2, dtype=a_type), np.array([1, 0], b_type))
    assert (x.dtype, x.tolist()) == (np.dtype(expected), [1, 0])


@pytest.mark.parametrize(
    ("a_batch", "b_batch"),
    [((), (5,)), ((5,), ()), ((5, 1), (7,)), ((2, 1, 3), (4, 1)), ((0,), (1,)), ((2,) * 6, (2,))],
)
def test_batch_axes_broadcast(a_batch, b_batch):
    a, b = random_spd(RNG, a_batch, 3, np.float64), RNG.standard_normal((*b_batch, 3, 2))
    assert_solves(a, b, solve(a, b))
    assert (solve(a, b[..., 0], vectors=True) == solve(a, b)[..., 0]).all()


def test_info_follows_the_broadcast_batch():
    a = random_spd(RNG, (3, 1), 2, np.float32)
    a[1, 0, 1, 1] = -1
    info = solve(a, np.ones((2, 1, 4, 2, 1), np.float32), return_info=True)[1]
    assert (info == np.broadcast_to(np.array([0, 2, 0])[:, None], (2, 3, 4))).all()


def test_batch_axes_that_cannot_merge():
    a = random_spd(RNG, (4, 6, 5), 3, np.float64)[::2, 1:5, ::-2].transpose(2, 0, 1, 3, 4)
    assert_factors(a, tw.cholesky(a))


def test_a_field_of_packed_records():
    records = np.zeros(6, [("tag", "u1"), ("a", "f8", (4, 4))])
    records["a"] = A
    assert (tw.cholesky(records["a"]) == tw.cholesky(A)).all()


def test_failure_names_the_matrices():
    a = np.tile(np.eye(2), (3, 4, 1, 1))
    a[1:, :, 1, 1] = 0
    with pytest.raises(
        np.linalg.LinAlgError, match=r"8 of 12 .* \(1, 0\) \(pivot 2\).*3 more"
    ) as e:
        tw.cholesky(a)
    for error in (e.value, pickle.loads(pickle.dumps(e.value))):
        assert isinstance(error, tw.LinAlgError)
        assert error.info.tolist() == [[0] * 4, [2] * 4, [2] * 4]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: tw.cholesky(np.ones(3)), ValueError, r"square.*\(3,\)"),
        (lambda: tw.cholesky(np.ones((2, 3))), ValueError, r"square.*\(2, 3\)"),
        (lambda: tw.cholesky(A.astype(np.clongdouble)), TypeError, "long double"),
        (lambda: tw.cholesky("text"), TypeError, "dtype"),
        (lambda: tw.cholesky(np.ones((1,) * 9)), ValueError, "batch axes"),
        (lambda: tw.cholesky(np.ma.masked_greater(A, 1)), ValueError, "masked"),
        (lambda: tw.cholesky(A, out=np.empty((2, *A.shape))), ValueError, r"\(2, 6, 4, 4\)"),
        (lambda: tw.cholesky(A, out=A.astype("f4")), TypeError, "float32"),
        (lambda: tw.cholesky(A, out=A.tolist()), TypeError, "list"),
        (lambda: tw.cholesky(A, out=np.broadcast_to(A, A.shape)), ValueError, "read-only"),
        (lambda: tw.cho_solve((A[0], False), A[0]), TypeError, "upper=not lower"),
        (lambda: tw.cholesky(A[:-1], out=A[1:]), ValueError, "overlaps"),
        (lambda: tw.cholesky(A, out=A.swapaxes(1, 2)), ValueError, "overlaps"),
        (lambda: solve(A, A[0], out=A), ValueError, "overlaps"),
        (lambda: solve(A, np.ones((6, 4))), ValueError, r"\(6, 4, 4\).*\(6, 4\).*vectors=True"),
        (lambda: solve(A, np.ones((5, 4, 1))), ValueError, "broadcast"),
        (lambda: solve(A, 1.0), ValueError, "b must be"),
        (lambda: solve(A, None), TypeError, "b has dtype object"),
        (lambda: tw.solve(A, A, method="qr"), ValueError, "'qr'"),
        (lambda: tw.set_threads(-1), ValueError, "thread count"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(call, error, cause):
    before = A.copy()
    with pytest.raises(error, match=cause):
        call()
    assert (before == A).all()


@pytest.mark.parametrize("order", "<>=")
def test_a_byte_order_that_is_spelled_out(order):
    a = A.astype(A.dtype.newbyteorder(order))
    assert (tw.cholesky(a) == tw.cholesky(A)).all()
    assert (tw.matmul(a, a) == tw.matmul(A, A)).all()


def test_the_parts_of_an_augmented_matrix_do_not_overlap():
    b = RNG.standard_normal((6, 4, 2))
    both = np.concatenate([A, b], axis=2)
    solve(both[..., :4], both[..., 4:], out=both[..., 4:])
    assert_solves(A, b, both[..., 4:])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_overlap_is_refused_exactly_when_numpy_finds_it(data):
    memory = np.ones((12, 8, 8))

    def some_view():
        cuts = []
        for length, extent in zip(memory.shape, (3, 2, 2), strict=True):
            step = data.draw(st.integers(1, 3))
            start = data.draw(st.integers(0, length - 1 - step * (extent - 1)))
            cuts.append(slice(start, start + step * (extent - 1) + 1, step))
        view = memory[tuple(cuts)][:: data.draw(st.sampled_from([1, -1]))]
        return view.swapaxes(1, 2) if data.draw(st.booleans()) else view

    a, out = some_view(), some_view()
    in_place = (a.ctypes.data, a.strides) == (out.ctypes.data, out.strides)
    if np.shares_memory(a, out) and not in_place:
        with pytest.raises(ValueError, match="overlaps"):
            tw.cholesky(a, out=out, return_info=True)
    else:
        assert tw.cholesky(a, out=out, return_info=True)[1].tolist() == [2, 2, 2]


def test_calls_from_several_threads():
    batches = [random_spd(RNG, 2000, n, np.float32) for n in range(2, 18)]
    with ThreadPoolExecutor(4) as pool:
        for a, factor in zip(batches, pool.map(tw.cholesky, batches), strict=True):
            assert_factors(a, factor)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_hang():
    a = random_spd(RNG, 20000, 8, np.float32)
    expected = tw.cholesky(a)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (pool.apply_async(tw.cholesky, (a,)).get(timeout=60) == expected).all()


def test_devices_start_with_the_cpu():
    cpu = tw.devices()[0]
    assert cpu.device == "cpu"
    assert cpu.architecture in ("portable", "avx2", "avx512")


@pytest.mark.parametrize(
    "call",
    [
        lambda a: tw.cholesky(a, upper="L"),
        lambda a: tw.cho_solve(a, a, upper="lower"),
        lambda a: tw.solve(a, a, method="cholesky", upper="L"),
        lambda a: tw.inv(a, method="cholesky", upper="L"),
        lambda a: tw.solve_triangular(a, a, upper="L"),
        lambda a: tw.solve_triangular(a, a, unit_diagonal="N"),
        lambda a: tw.lu_solve(tw.lu_factor(a), a, transpose="N"),
    ],
)
def test_lapack_letters_that_would_select_the_opposite_are_refused(call):
    with pytest.raises(TypeError, match="must be True or False"):
        call(np.eye(2))


@pytest.mark.parametrize("word", ["T", "False"])
def test_a_triangular_solve_takes_no_string_as_transpose(word):
    with pytest.raises(TypeError, match="must be True or False"):
        tw.solve_triangular(np.eye(2), np.eye(2), transpose=word)


def test_the_letter_u_still_selects_the_upper_triangle():
    assert tw.cholesky([[4.0, 2], [2, 5]], upper="U").tolist() == [[2, 1], [0, 2]]
