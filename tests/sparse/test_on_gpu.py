"""Conversions of arrays that are on a GPU give what the host's do, and do not leave the GPU."""

import numpy as np
import pytest
import scipy.sparse
import tilework as tw
from sparse_oracle import arrays_of, random_matrix
from tilework import BlockSparse

pytestmark = pytest.mark.gpu


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def assert_same(found, wanted):
    assert (found.device, found.shape) == ("cuda:0", wanted.shape)
    for x, y in zip(arrays_of(found), arrays_of(wanted), strict=True):
        np.testing.assert_array_equal(x, y, strict=True)


@pytest.mark.parametrize("dtype", ["u2", "u4", "f4", "f8", "?"])
@pytest.mark.parametrize(
    ("shape", "count"),
    [((70, 45), 900), ((300_000, 70_000), 50_000), ((3, 2**31 - 1), 5000), ((9, 9), 0)],
)
def test_coordinates_and_unsorted_rows(cupy, rng, dtype, shape, count):
    rows, cols = (rng.integers(0, size, count) for size in shape)
    rows[::7], cols[::7] = rows[:1], cols[:1]
    values = rng.uniform(0, 9, count).astype(dtype)
    indptr = np.searchsorted(np.sort(rows), np.arange(shape[0] + 1))
    for m in (1, 3, None):
        for make, arrays in (
            (BlockSparse.from_coordinates, (rows, cols, values)),
            (BlockSparse.from_csr, (values, cols, indptr)),
        ):
            found, wanted = (
                make(*map(cupy.array, arrays), shape, block_size=m),
                make(*arrays, shape, block_size=m),
            )
            assert_same(found, wanted)
    for x, y in zip(found.to_coordinates(), wanted.to_coordinates(), strict=True):
        np.testing.assert_array_equal(x.get(), y, strict=True)


@pytest.mark.parametrize("m", [1, 2, 3, 6, 20, 32])
def test_detection_dense_arrays_types_and_graphs(cupy, rng, m):
    host = random_matrix(rng, 2400 - 1, 2400 - 1, m, 0.03, np.uint16, bound=40)
    dense = host.to_dense()
    a = BlockSparse.from_dense(cupy.array(dense.T).T)
    assert_same(a, BlockSparse.from_dense(dense))
    assert_same(a.astype("f4").astype("u4"), BlockSparse.from_dense(dense).astype("u4"))
    graph, expected = tw.Graph.from_matrix(a), scipy.sparse.csr_array(dense)
    assert np.array_equal(graph.indices.get(), expected.indices)
    assert np.array_equal(graph.indptr.get(), expected.indptr)
    shuffled = np.lexsort(
        (rng.random(host.blocks), np.repeat(np.arange(len(host.indptr) - 1), np.diff(host.indptr)))
    )
    assert_same(
        BlockSparse(
            *map(cupy.array, (host.data[shuffled], host.indices[shuffled], host.indptr)), host.shape
        ),
        host,
    )


ONE = np.ones((1, 2, 2))


@pytest.mark.parametrize(
    ("make", "arrays", "shape", "cause"),
    [
        (BlockSparse, (ONE, [1], [0, 1]), (2, 2), r"\(0, 1\) is out of range"),
        (BlockSparse, (ONE, [2**32], [0, 1]), (2, 2), "out of range"),
        (BlockSparse, (ONE, [0], [0, 2]), (2, 2), "from 0 to the 1 blocks"),
        (BlockSparse, (ONE, [0], [0, -(2**40), 1]), (4, 2), "falls after row 0"),
        (BlockSparse, (ONE, [0], [0]), (0, 2), "from 0 to the 1 blocks"),
        (BlockSparse, (ONE, [0], [0, 1]), (2, 1), "padding must be zero"),
        (BlockSparse, (np.ones((2, 1, 1)), [0, 0], [0, 2]), (1, 1), "repeated"),
        (BlockSparse.from_coordinates, ([-1], [0], [1.0]), (2, 2), "out of range"),
        (BlockSparse.from_coordinates, ([0], [2**40], [1.0]), (2, 2), "out of range"),
        (BlockSparse.from_coordinates, ([0], [0], [1.0]), (0, 0), "out of range"),
        (BlockSparse.from_coordinates, ([0, 0], [0, 0], np.uint16([40_000] * 2)), (1, 1), "80000"),
        (lambda x, _: BlockSparse.from_dense(x).astype("u2"), ([[1, 0.5, -1]],), None, "value 0.5"),
    ],
)
def test_faults_are_named(cupy, make, arrays, shape, cause):
    with pytest.raises(ValueError, match=cause):
        make(*map(cupy.array, arrays), shape)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_nothing_large_is_copied_to_or_from_the_host(cupy, rng):
    torch, sparse = pytest.importorskip("torch"), pytest.importorskip("cupyx.scipy.sparse")
    host = random_matrix(rng, 30_000, 30_000, 3, 0.003, np.float64)
    csr = sparse.csr_matrix(host.to_scipy().tocsr())
    tensor = host.to("cpu").to_torch().cuda()
    given = [(BlockSparse.from_scipy, x) for x in (csr, csr.tocsc(), csr.tocoo())]
    given += [
        (BlockSparse.from_torch, x)
        for x in (tensor, tensor.to_sparse_coo(), tensor.to_sparse_coo().to_sparse_csr())
    ]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        made = [make(x) for make, x in given]
        for a in (made[0], made[-1]):
            (a.T + 2 * a).astype("f4").with_block_size(2).to_coordinates()
            tw.Graph.from_matrix(a).to_sparse().to_torch()
            a.diagonal() @ a
    trips = [e.device_time for e in profile.events() if "HtoD" in e.name or "DtoH" in e.name]
    assert trips
    assert max(trips) < 30  # microseconds; the indices alone would take more
    for a in made:
        assert_same(a, host)


def test_dense_products_replay_from_a_graph(rng):
    torch = pytest.importorskip("torch")
    host = random_matrix(rng, 40, 30_000, 1, 0.2, np.float32)
    a = BlockSparse(torch.from_numpy(host.data).cuda(), host.indices, host.indptr, host.shape)
    x, graph = torch.rand(30_000, device="cuda"), torch.cuda.CUDAGraph()
    with (
        pytest.raises(ValueError, match="run the product once before"),
        torch.cuda.graph(torch.cuda.CUDAGraph()),
    ):
        (a @ x) @ a
    expected = (a @ x) @ a
    with torch.cuda.graph(graph):
        found = (a @ x) @ a
    a.data.mul_(2)
    graph.replay()
    assert torch.equal(found, 4 * expected)
