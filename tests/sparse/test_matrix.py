"""BlockSparse: conversions, libraries, files and refusals."""

import numpy as np
import pytest
import scipy.sparse
import tilework as tw
from sparse_oracle import MOST, arrays_of, assert_product, padded, random_matrix
from tilework import BlockSparse

GPU = pytest.mark.gpu


def dense_of(matrix):
    return padded(matrix, matrix.dtype).toarray()[: matrix.shape[0], : matrix.shape[1]]


@pytest.mark.parametrize("dtype", ["u2", "u4", "f4", "f8"])
@pytest.mark.parametrize("m", [1, 3, 8, 32])
def test_conversions_agree(device, rng, dtype, m):
    dense = (rng.integers(1, 999, (70, 45)) * (rng.random((70, 45)) < 0.05)).astype(dtype)
    csr, (rows, cols) = scipy.sparse.csr_array(dense), np.nonzero(dense)
    order = rng.permutation(rows.size)
    for made in (
        BlockSparse.from_dense(dense, block_size=m),
        BlockSparse.from_dense(dense.T, block_size=m).T,
        BlockSparse.from_scipy(csr.tocsc(), block_size=1).with_block_size(m),
        BlockSparse.from_csr(csr.data, csr.indices, csr.indptr, csr.shape, block_size=m),
        BlockSparse.from_coordinates(
            rows[order], cols[order], csr.data[order], csr.shape, block_size=m
        ),
    ):
        a = made.to(device)
        assert (a.shape, a.block_size, a.dtype, a.device[:3]) == ((70, 45), m, dtype, device[:3])
        assert a.blocks == len(set(zip(rows // m, cols // m, strict=True)))
        np.testing.assert_array_equal(np.asarray(a.to_dense()), dense, strict=True)
    i, j, values = map(np.asarray, a.to_coordinates())
    for back in (
        a.to_scipy(),
        scipy.sparse.csr_array(tuple(map(np.asarray, a.to_csr())), a.shape),
        scipy.sparse.coo_array((values, (i, j)), a.shape),
    ):
        np.testing.assert_array_equal(back.toarray(), dense, strict=True)


@pytest.mark.parametrize("m", [1, 2, 3, 4, 6, 8, 20, 32])
@pytest.mark.parametrize("rows", [40, 3000])
def test_the_block_size_is_detected(rng, m, rows):
    entries = random_matrix(rng, rows * m, rows * m, m, 2 / rows, np.float64).to_scipy().tocoo()
    assert BlockSparse.from_scipy(entries).block_size == m
    most = rng.random(entries.nnz) < 0.97
    kept = entries.row[most], entries.col[most], entries.data[most]
    assert BlockSparse.from_coordinates(*kept, entries.shape).block_size == m


def test_sorted_data_is_used_in_place_and_unsorted_data_is_sorted(rng):
    data = rng.random((3, 2, 2))
    assert BlockSparse(data, [0, 2, 1], [0, 2, 3], (4, 6)).data is data
    shuffled = BlockSparse(data, [2, 0, 1], [0, 2, 3], (4, 6))
    assert shuffled.indices.tolist() == [0, 2, 1]
    assert (shuffled.data == data[[1, 0, 2]]).all()
    with pytest.raises(ValueError, match="read-only"):
        shuffled.indices[0] = 9


def test_repeated_entries_add_up_and_listed_zeros_stay():
    a = BlockSparse.from_coordinates([1, 0, 1], [1, 0, 1], [2.0, 0, 3], (2, 2), block_size=1)
    assert a.data.ravel().tolist() == [0, 5]
    with pytest.raises(ValueError, match=r"\(0, 0\) add up to 80000, too large for uint16"):
        BlockSparse.from_coordinates([0, 0], [0, 0], np.full(2, 40_000, np.uint16), (1, 1))


@pytest.mark.parametrize("size", [1, 3, 4, 10, 60])
def test_diagonal_blocks(device, rng, size):
    a = random_matrix(rng, 50, 50, 4, 0.6, np.float32)
    whole = np.eye(-(-50 // size) * size, dtype=np.float32)
    whole[:50, :50] = dense_of(a)
    expected = [whole[i : i + size, i : i + size] for i in range(0, 50, size)]
    np.testing.assert_array_equal(
        np.asarray(a.to(device).diagonal_blocks(size)), expected, strict=True
    )


def test_block_jacobi_and_a_plan_need_only_numpy(device):
    a = BlockSparse.from_dense(np.diag([2.0, 4, 8, 16, 32]), block_size=2).to(device)
    inverses = np.asarray(tw.inv(a.diagonal_blocks(3)))
    assert np.einsum("bii->bi", inverses).ravel().tolist() == [
        1 / 2,
        1 / 4,
        1 / 8,
        1 / 16,
        1 / 32,
        1,
    ]
    c = a.plan(a).run(np.asarray(a.data).astype(np.int8), a.data)
    assert np.diag(np.asarray(c.to_dense())).tolist() == [4, 16, 64, 256, 1024]


def test_types_and_block_sizes_are_reconciled(device, rng):
    a, b = (
        random_matrix(rng, 24, 36, 6, 0.5, bound=9),
        random_matrix(rng, 36, 20, 4, 0.5, np.float32),
    )
    c = a.to(device) @ b.to(device)
    assert (c.dtype, c.block_size) == (np.float64, 2)
    np.testing.assert_allclose(dense_of(c), dense_of(a) @ dense_of(b).astype(float), atol=1e-12)
    x = rng.random((5, 24))
    np.testing.assert_allclose(x @ a.to(device), x @ dense_of(a))
    np.testing.assert_allclose(x[0] @ a.to(device), x[0] @ dense_of(a))
    np.testing.assert_array_equal(a.to(device) @ ([1] * 36), dense_of(a).sum(axis=1))


ONE = np.ones((1, 2, 2))
SQUARE = BlockSparse(ONE.astype(np.uint16), [0], [0, 1], (2, 2))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: BlockSparse(ONE, [1], [0, 1], (2, 2)), ValueError, r"\(0, 1\) is out of range"),
        (lambda: BlockSparse(ONE, [2**32], [0, 1], (2, 2)), ValueError, "out of range"),
        (lambda: BlockSparse(ONE, [0], [0, 2], (2, 2)), ValueError, "from 0 to the 1 blocks"),
        (lambda: BlockSparse(ONE, [0], [0, 2, 1], (4, 2)), ValueError, "falls after row 1"),
        (lambda: BlockSparse(ONE, [0], [0, 1], (4, 2)), ValueError, "must have 3 entries"),
        (lambda: BlockSparse(ONE, [0.0], [0, 1], (2, 2)), TypeError, "must hold integers"),
        (lambda: BlockSparse(ONE, [0], [0, 1], (2, 1)), ValueError, "padding must be zero"),
        (lambda: BlockSparse(ONE[0], [0], [0, 1], (2, 2)), ValueError, "square blocks"),
        (lambda: BlockSparse(ONE * 1j, [0], [0, 1], (2, 2)), TypeError, "only real numbers"),
        (lambda: BlockSparse(np.ones((2, 1, 1)), [0, 0], [0, 2], (1, 1)), ValueError, "repeated"),
        (lambda: BlockSparse.from_dense(ONE[0], block_size=33), ValueError, "1 to 32, not 33"),
        (lambda: BlockSparse.from_dense(ONE[0], block_size=2.0), TypeError, "block_size must be"),
        (
            lambda: BlockSparse.from_csr([1, 2], [0, 1], [0, 2, 1], (2, 2)),
            ValueError,
            "indptr ends at 1",
        ),
        (lambda: BlockSparse.from_coordinates([-1], [0], [1], (2, 2)), ValueError, "out of range"),
        (lambda: BlockSparse.from_dense([[0.5]]).astype("u2"), ValueError, "cannot hold the value"),
        (lambda: SQUARE @ SQUARE @ SQUARE, TypeError, "convert uint32"),
        (lambda: SQUARE @ np.ones(3), ValueError, r"\(2, 2\) and \(3,\) do not fit"),
        (lambda: SQUARE @ BlockSparse.from_dense(np.eye(3)), ValueError, "do not fit"),
        (lambda: SQUARE.plan(SQUARE.astype("f4"), path="dense"), ValueError, "is for uint16"),
        (lambda: SQUARE.plan(SQUARE).run(ONE, ONE), TypeError, "the plan is for uint16"),
        (lambda: SQUARE.plan(SQUARE).run(ONE[0], ONE), ValueError, r"not \(1, 2, 2\)"),
        (lambda: SQUARE.plan(SQUARE.astype("f8")).run(ONE, ONE, out=ONE), ValueError, "overlap"),
        (lambda: SQUARE.matmul(ONE[0], out=ONE[0]), ValueError, "overlaps"),
        (lambda: tw.inv(SQUARE), TypeError, "to_dense"),
        (lambda: SQUARE.to("gpu"), ValueError, "the device must be"),
    ],
)
def test_refusals(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


@pytest.mark.large
def test_a_result_too_large_is_refused_with_its_size():
    n = 2**22
    a = BlockSparse(
        np.ones((n // 32, 32, 32), np.uint16),
        np.zeros(n // 32, int),
        np.arange(n // 32 + 1),
        (n, 32),
    )
    with pytest.raises(MemoryError, match=r"needs 64\.06 TiB"):
        a @ a.T


@pytest.mark.parametrize("name", ["a.blk", "a.blk.gz", "a.mtx", "a", "a.npy"])
@pytest.mark.parametrize("dtype", ["u2", "u4"])
def test_files_round_trip(tmp_path, rng, name, dtype):
    a = random_matrix(rng, 30, 30, 4, 0.3).astype(dtype)
    a.data[0, 0, 0] = np.iinfo(dtype).max
    tw.save(tmp_path / name, a)
    loaded = tw.load(tmp_path / name)
    assert np.array_equal(loaded if name == "a.npy" else loaded.to_dense(), dense_of(a))
    assert loaded.dtype == ("f8" if name == "a.mtx" else dtype)


@pytest.mark.parametrize("n", [0x8B1F, 0x088B1F, 0xFEFF, 0xBFBBEF, 0x2525])
def test_sizes_that_look_like_other_formats(tmp_path, n):
    a = BlockSparse.from_coordinates([n - 1], [3], np.uint16([7]), (n, n), block_size=2)
    tw.save(tmp_path / "a", a)
    assert all(
        np.array_equal(x, y)
        for x, y in zip(arrays_of(tw.load(tmp_path / "a")), arrays_of(a), strict=True)
    )


def converter(library, device):
    module = pytest.importorskip(library)
    if library == "torch":
        return lambda x: module.from_numpy(x).to(device)
    if library == "cupy":
        return module.array
    return lambda x: module.device_put(x, module.devices(device)[0])


def to_numpy(x):
    return x.cpu().numpy() if hasattr(x, "cpu") else x.get() if hasattr(x, "get") else np.asarray(x)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize(
    ("library", "where"),
    [
        *((name, "cpu") for name in ("torch", "jax")),
        *(pytest.param(name, "cuda", marks=GPU) for name in ("torch", "cupy", "jax")),
    ],
)
def test_results_stay_in_their_library(rng, library, where, dtype):
    convert = converter(library, where)
    host = random_matrix(rng, 62, 62, 4, 0.2, dtype)
    host.data[::2] = 0
    a = BlockSparse(convert(host.data), host.indices, host.indptr, host.shape)
    x = np.ones((62, 2), dtype)
    c, y, planned = a @ a, a @ convert(x), a.plan(a).run(a.data, a.data)
    for result in (c.data, y, planned.data, a.to_dense(), a.T.data, a.diagonal_blocks(3)):
        assert (type(result), result.device) == (type(a.data), a.data.device)
    assert_product(host, host, c)
    assert_product(host, host, planned, structural=True)
    expected = np.minimum(dense_of(host).astype(float) @ x, MOST)
    np.testing.assert_allclose(to_numpy(y), expected, atol=1e-4)
    assert np.array_equal(dense_of(BlockSparse.from_dense(a.to_dense())), dense_of(host))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_torch_layouts(device, rng):
    torch = pytest.importorskip("torch")
    dense = torch.from_numpy(dense_of(random_matrix(rng, 24, 36, 3, 0.2, np.float32))).to(device)
    for tensor in (
        dense,
        dense.to_sparse_coo(),
        dense.to_sparse_csr(),
        dense.to_sparse_csc(),
        dense.to_sparse_bsr((3, 3)),
    ):
        a = BlockSparse.from_torch(tensor)
        assert (a.block_size, a.data.device) == (3, dense.device)
        assert torch.equal(a.to_torch().to_dense(), dense)


@GPU
def test_a_plan_replays_from_a_graph(rng):
    torch = pytest.importorskip("torch")
    host = random_matrix(rng, 300, 300, 3, 0.1, np.float32)
    a = BlockSparse(torch.from_numpy(host.data).cuda(), host.indices, host.indptr, host.shape)
    plan = a.plan(a)
    c, graph = plan.run(a.data, a.data), torch.cuda.CUDAGraph()
    taken = torch.cuda.memory_stats()["allocation.all.allocated"]
    plan.run(a.data, a.data, out=c.data)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == taken
    with torch.cuda.graph(graph):
        plan.run(a.data, a.data, out=c.data)
    a.data.mul_(2)
    host.data[:] *= 2
    graph.replay()
    assert_product(host, host, c)


@GPU
def test_a_matrix_may_be_collected_while_a_graph_is_captured(rng):
    torch = pytest.importorskip("torch")
    garbage = [random_matrix(rng, 30, 30, 3, 0.5).to("cuda")]
    ones, graph = torch.ones(4, device="cuda") + 0, torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        twos = ones + 1
        garbage.clear()
    graph.replay()
    assert twos.tolist() == [2] * 4
