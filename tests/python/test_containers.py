"""Masks, byte orders, Booleans and other things than plain arrays."""

import sys

import numpy as np
import pytest
import scipy.sparse
import tilework as tw

A = np.array([[4.0, 1], [1, 3]])


def test_repeated_booleans_are_true(tmp_path):
    rows, cols, values = [0, 0, 0, 1, 1], [1, 1, 1, 0, 0], np.array([1, 1, 1, 0, 1], bool)
    listed = scipy.sparse.coo_array((values, (rows, cols)), (2, 2))
    scipy.sparse.save_npz(tmp_path / "a.npz", listed)
    for a in (
        tw.BlockSparse.from_coordinates(rows, cols, values, (2, 2)),
        tw.BlockSparse.from_coordinates(rows, cols, values.tolist(), (2, 2), block_size=3),
        tw.BlockSparse.from_csr(values, cols, [0, 3, 5], (2, 2)),
        tw.BlockSparse.from_scipy(listed),
        tw.load(tmp_path / "a.npz"),
    ):
        assert a.to_dense().tolist() == [[0, 1], [1, 0]]


def test_repeated_booleans_of_other_libraries(transfers):
    there, back = transfers
    a = tw.BlockSparse.from_coordinates([0] * 3, [0] * 3, there(np.ones(3, bool)), (1, 1))
    assert back(a.to_dense()).tolist() == [[1]]


def test_big_endian_integers_keep_the_exact_product(device):
    values = np.array([[4097, 65535], [65535, 65535]], ">u2")
    expected = np.minimum(values.astype(int) @ values, 2**32 - 1).tolist()
    for a in (
        tw.BlockSparse.from_dense(values),
        tw.BlockSparse(values[None], [0], [0, 1], (2, 2)),
        tw.BlockSparse.from_coordinates([0, 0, 1, 1], [0, 1, 0, 1], values.ravel(), (2, 2)),
        tw.BlockSparse.from_dense(values.astype(float)).astype(">u2"),
    ):
        a = a.with_block_size(2).to(device)
        planned = a.plan(a).run(values[None], values[None])
        for product in ((a @ a).to_dense(), a @ values, values @ a, planned.to_dense()):
            assert (product.dtype, np.asarray(product).tolist()) == (np.uint32, expected)
    assert tw.BlockSparse.from_dense(values.astype(">u4")).dtype == np.uint32


@pytest.mark.parametrize(
    "call",
    [
        lambda m, _: tw.BlockSparse.from_coordinates(m, [0, 1], [1, 2], (2, 2)),
        lambda m, _: tw.BlockSparse.from_coordinates([0, 1], m, [1, 2], (2, 2)),
        lambda m, _: tw.BlockSparse.from_csr([1, 2], m, [0, 1, 2], (2, 2)),
        lambda m, _: tw.BlockSparse(np.ones((1, 1, 1)), [0], m, (1, 1)),
        lambda m, _: tw.Graph.from_edges(m, [0, 1]),
        lambda m, _: tw.inv([m, m + 1]),
        lambda m, _: tw.inv([[m, [1, 2]]]),
        lambda m, _: tw.matmul(A, A[0], beta=1, out=m * 1.0),
        lambda m, path: tw.save(path, m),
    ],
)
def test_masked_entries_are_refused(call, tmp_path):
    with pytest.raises(ValueError, match="masked entries"):
        call(np.ma.array([0, 1], mask=[0, 1]), tmp_path / "a.npy")


@pytest.mark.parametrize(
    "call",
    [
        lambda **out: tw.cholesky(A, **out),
        lambda **out: tw.solve(A, A, return_info=True, **out)[0],
        lambda **out: tw.lu_factor(A, **out).factors,
        lambda **out: tw.matmul(A, A, **out),
        lambda **out: tw.matmul(A > 2, A > 2, **out),
        lambda **out: tw.BlockSparse.from_dense(A).matmul(A, **out),
    ],
)
def test_a_masked_out_shows_its_result(call):
    expected = call()
    whole = np.ma.masked_all((2, 2, 2), expected.dtype)
    out = whole[0]
    assert call(out=out) is out
    assert whole.tolist() == [expected.tolist(), [[None] * 2] * 2]
    with pytest.raises(ValueError, match="hard mask"):
        call(out=whole[1].harden_mask())


@pytest.mark.parametrize("shape", [(2, 3), (4, 2, 3), (3,), ()])
@pytest.mark.parametrize(
    "call", [tw.cholesky, tw.inv, tw.det, tw.slogdet, tw.lu_factor, lambda a: tw.solve(a, a)]
)
def test_a_matrix_that_is_not_square(call, shape):
    with pytest.raises(np.linalg.LinAlgError, match="square") as raised:
        call(np.ones(shape))
    assert isinstance(raised.value, tw.LinAlgError)
    assert isinstance(raised.value, ValueError)


def test_one_determinant_is_a_scalar(dtype):
    a = A.astype(dtype)
    found = tw.det(a), tw.det(a, return_info=True)[0], *tw.slogdet(a)
    assert [type(x) for x in found] == [dtype] * 4
    assert found == pytest.approx((11, 11, 1, np.log(11)))
    assert tw.det(a[None]).shape == (1,)


def test_a_long_double_is_named(tmp_path):
    a = A.astype(np.longdouble)
    np.save(tmp_path / "a.npy", a)
    for call in (
        tw.inv,
        lambda a: tw.solve(A, a),
        tw.BlockSparse.from_dense,
        lambda a: tw.save(tmp_path / "b", a),
    ):
        with pytest.raises(TypeError, match="long double"):
            call(a)
    with pytest.raises(ValueError, match="long double"):
        tw.load(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "kind", [scipy.sparse.csr_array, scipy.sparse.coo_matrix, scipy.sparse.dok_array]
)
def test_a_sparse_matrix_is_named(kind):
    for call in (
        lambda a: tw.solve(a, A),
        lambda a: tw.solve(A, a),
        tw.det,
        lambda a: tw.matmul(a, A),
    ):
        with pytest.raises(TypeError, match="SciPy sparse"):
            call(kind(A))


def test_a_networkx_graph_is_named():
    networkx = pytest.importorskip("networkx")
    graph = networkx.DiGraph([((0, 1), (1, 0))])  # as an array, its nodes are a square matrix
    for call in (tw.Graph.from_matrix, tw.det):
        with pytest.raises(TypeError, match="networkx graph"):
            call(graph)
    assert tw.strong_components(networkx.to_scipy_sparse_array(graph)).tolist() == [0, 1]


def test_dask_sees_what_an_object_holds(xp):
    sizeof = pytest.importorskip("dask.sizeof").sizeof
    a = xp.tile(xp.eye(8), (1000, 1, 1))
    assert sizeof(tw.lu_factor(a)) == pytest.approx(1000 * (512 + 32 + 4), abs=100)
    assert sizeof(tw.lu_factor(a, pivot="complete")) == pytest.approx(
        1000 * (512 + 64 + 4), abs=100
    )


def test_plans_and_closures_have_sizes(device):
    a = tw.BlockSparse.from_scipy(scipy.sparse.eye_array(4096, k=1), block_size=1).to(device)
    assert sys.getsizeof(a.plan(a)) > 3 * 4094 * 12
    assert sys.getsizeof(tw.closure(a, path="sparse")) > 4096**2 / 8
    assert sys.getsizeof(a.to_dense()) > 4096**2 * 8


def test_sparse_data_can_be_scaled_but_not_replaced():
    a = tw.BlockSparse.from_dense(A)
    a.data *= 2
    with pytest.raises(AttributeError, match="cannot be replaced"):
        a.data = a.data * 2
    assert a.to_dense().tolist() == (2 * A).tolist()
