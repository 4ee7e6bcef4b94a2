"""Graphs, their strong components and their condensations, on both devices."""

import numpy as np
import pytest
import tilework as tw
from graph_oracle import SHAPES, graph_on, layers, least_fellows, matrix_of, path, uniform
from kernels import forcing
from scipy import sparse


def labels_of(graph):
    labels = np.asarray(tw.strong_components(graph))
    assert labels.dtype == np.int32
    return labels


def rows_of(graph):
    return np.asarray(graph.indptr).tolist(), np.asarray(graph.indices).tolist()


@pytest.mark.parametrize(
    ("edges", "n", "expected"),
    [
        ([(0, 1), (1, 0), (2, 0), (3, 1), *((v, v) for v in range(5))], 5, [0, 0, 2, 3, 4]),
        ([(0, 2), (1, 0), (2, 3), (3, 1), (3, 2)], 4, [0, 0, 0, 0]),
        ([(3, 1), (1, 3), (3, 1)], 5, [0, 1, 2, 1, 4]),
        ([], 3, [0, 1, 2]),
        ([], 0, []),
    ],
)
def test_known_graphs(device, edges, n, expected):
    graph = graph_on(device, np.array(edges, int).reshape(-1, 2).T, n)
    assert (graph.node_count, graph.edge_count, graph.device[:3]) == (
        n,
        len(set(edges)),
        device[:3],
    )
    assert labels_of(graph).tolist() == expected
    assert tw.condensation(graph).graph.node_count == len(set(expected))


def test_many_small_graphs(device, rng):
    for n in [*range(1, 70), 511, 512, 513]:
        for degree in (0.7, 1.3, 2.5):
            edges = uniform(rng, n, degree)
            assert (labels_of(graph_on(device, edges, n)) == least_fellows(edges, n)).all()


@pytest.mark.parametrize("n", [3000, 300_001])
@pytest.mark.parametrize("shape", SHAPES)
def test_components_agree_with_scipy(device, rng, shape, n):
    edges = SHAPES[shape](rng, n)
    graph, expected = graph_on(device, edges, n), least_fellows(edges, n)
    try:
        for threads in (1, 3, 0):
            tw.set_threads(threads)
            assert (labels_of(graph) == expected).all()
    finally:
        tw.set_threads(None)


@pytest.mark.parametrize(
    ("device", "kernel"),
    [
        ("cpu", "tarjan"),
        *(pytest.param("cuda", name, marks=pytest.mark.gpu) for name in ("trim_sources", "bypass")),
    ],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_method_for_deep_graphs_takes_any(device, force, rng, kernel, shape):
    force("graph", kernel)
    for n in (4, 9, 40, 200, 50_000):
        edges = SHAPES[shape](rng, n)
        assert (labels_of(graph_on(device, edges, n)) == least_fellows(edges, n)).all()


def with_reverses(rng, edges, share):
    return np.hstack([edges, edges[::-1, rng.random(edges.shape[1]) < share]])


def with_hubs(rng, edges):
    """Three nodes lead to very many later ones."""
    n = edges.max() + 1
    tails = np.repeat([n // 5, n // 3, n // 2], [20, 700, 9000])
    return np.hstack([edges, [tails, rng.integers(tails + 1, n)]])


def with_cycles_at_the_end(rng, edges):
    last = edges.max()
    return np.hstack([edges, last - uniform(rng, last // 10)])


DEEP = {
    "strip": lambda rng: layers(rng, [100] * 600, 0),
    "too narrow": lambda rng: layers(rng, [3] * 20_000, 0),
    "any widths": lambda rng: layers(rng, (1500 * rng.random(400) ** 8).astype(int) + 1, 0.05),
    "hubs": lambda rng: with_hubs(rng, layers(rng, [60] * 900, 0)),
    "into cycles": lambda rng: with_cycles_at_the_end(rng, layers(rng, [100] * 600, 0)),
    "undirected": lambda rng: with_reverses(rng, layers(rng, [30] * 2000, 0), 1),
    "partly undirected": lambda rng: with_reverses(rng, layers(rng, [30] * 2000, 0), 0.1),
    "undirected path": lambda rng: with_reverses(rng, path(np.arange(60_000)), 0.999),
    "tube": lambda rng: layers(rng, [80] * 700, 0) % (80 * 699),
}


@pytest.mark.parametrize("shape", DEEP)
def test_deep_graphs_however_they_are_numbered(device, rng, shape):
    edges = DEEP[shape](rng)
    n = edges.max() + 1
    for named in (edges, n - 1 - edges, rng.permutation(n)[edges]):
        graph = graph_on(device, named, n)
        assert (labels_of(graph) == least_fellows(named, n)).all()
        found, expected = tw.condensation(graph), tw.condensation(graph.to("cpu"))
        assert np.array_equal(found.components, expected.components)


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("shape", ["strip", "hubs"])
def test_kahns_method_finishes_a_deep_acyclic_graph(device, rng, shape):
    edges = DEEP[shape](rng)
    n = edges.max() + 1
    graph = graph_on(device, rng.permutation(n)[edges], n)
    with forcing(device, "graph", "trim_sources", None) as context:
        assert (labels_of(graph) == np.arange(n)).all()
        assert context.last_kernel() == ("graph", "trim_sources")


@pytest.mark.parametrize("place", [0, 150_000, 299_997])
@pytest.mark.parametrize("falls", [False, True])
def test_one_edge_against_the_order_makes_a_cycle(device, place, falls):
    n = 300_000
    nodes = np.arange(n)
    edges = np.hstack([path(nodes), [nodes, nodes], [[place + 2], [place]]])
    labels = labels_of(graph_on(device, edges[::-1] if falls else edges, n))
    assert (labels == np.where((nodes > place) & (nodes <= place + 2), place, nodes)).all()


@pytest.mark.parametrize("is_cycle", [False, True])
def test_ten_million_nodes_in_a_line(device, is_cycle):
    n = 10_000_000
    graph = graph_on(device, path(np.arange(n + is_cycle) % n), n)
    assert (labels_of(graph) == (0 if is_cycle else np.arange(n))).all()
    assert tw.condensation(graph).graph.edge_count == (0 if is_cycle else n - 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_condensation(device, rng, shape):
    n = 2500
    edges = SHAPES[shape](rng, n)
    condensed, components = tw.condensation(graph_on(device, edges, n))
    components, count = np.asarray(components), condensed.node_count
    numbers, least = np.unique(components, return_index=True)
    assert (numbers == np.arange(count)).all()
    assert (least[components] == least_fellows(edges, n)).all()
    between = components[edges][:, components[edges[0]] != components[edges[1]]]
    expected = matrix_of(between, count)
    assert rows_of(condensed) == (expected.indptr.tolist(), expected.indices.tolist())
    assert (between[0] < between[1]).all()
    levels = np.zeros(count, int)
    for tail, head in sorted(between.T.tolist()):
        levels[head] = max(levels[head], levels[tail] + 1)
    assert (np.lexsort((least, levels)) == numbers).all()


@pytest.mark.parametrize(("n", "degree"), [(1, 3), (5, 9), (700, 300), (200_000, 3), (2**20, 0.01)])
def test_edges_are_sorted_and_distinct(xp, rng, n, degree):
    edges = uniform(rng, n, degree)
    expected = matrix_of(edges, n)
    order = np.argsort(edges[0], kind="stable")
    indptr = np.searchsorted(edges[0, order], np.arange(n + 1))
    for graph in (
        tw.Graph.from_edges(*xp.array(edges), n),
        tw.Graph(xp.array(edges[1, order]), xp.array(indptr)),
    ):
        assert rows_of(graph.to("cpu")) == (expected.indptr.tolist(), expected.indices.tolist())


def test_matrices_are_graphs(device, rng):
    dense = np.where(rng.random((67, 67)) < 0.03, rng.choice([-1, 0.25, np.nan], (67, 67)), -0.0)
    expected = sparse.csr_array(dense != 0)
    stored_zeros = sparse.csr_array((dense.ravel(), np.indices(dense.shape).reshape(2, -1)))
    for matrix in (
        *(dense, dense.astype(np.float16), np.asfortranarray(dense != 0), (dense != 0) * 256),
        *(dense.tolist(), stored_zeros, stored_zeros.tocoo(), sparse.csc_matrix(expected)),
        tw.BlockSparse.from_dense(dense, block_size=4).to(device),
        tw.BitMatrix(dense).to(device),
    ):
        graph = tw.Graph.from_matrix(matrix)
        assert rows_of(graph) == (expected.indptr.tolist(), expected.indices.tolist())
    assert stored_zeros.nnz == dense.size
    assert (np.asarray(graph.to_sparse().to_dense()) == (dense != 0)).all()


def test_identity_in_blocks_has_four_components(device):
    identity = tw.BlockSparse.from_dense(np.eye(4), block_size=2).to(device)
    assert labels_of(identity).tolist() == [0, 1, 2, 3]


def test_entries_that_cancel_are_no_edge():
    cancelled = sparse.csr_array(([1, -1, 1], [1, 1, 0], [0, 2, 3]))
    assert labels_of(cancelled).tolist() == [0, 1]


def test_later_changes_do_not_reach_a_graph():
    indices = np.array([1, 0], np.int32)
    graph = tw.Graph(indices, np.array([0, 1, 2]))
    indices[:] = graph.indices[:] = 99
    assert labels_of(graph).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("indices", "indptr", "cause"),
    [
        ([0, 2], [0, 1, 2], "outside 0 to 1"),
        ([0, -1], [0, 1, 2], "outside 0 to 1|holds -1"),
        ([0, 1], [0, 3, 2], "never fall"),
        ([0, 1], [0, -(2**30), 2], "never fall"),
        ([0, 1], [1, 1, 2], "run from 0"),
        ([0, 1], [0, 1, 1], "number of edges, 2"),
        ([[0, 1]], [0, 1, 2], "one axis"),
    ],
)
def test_bad_rows(transfers, indices, indptr, cause):
    for send in (np.array, transfers[0]):
        with pytest.raises(ValueError, match=cause):
            tw.Graph(send(np.array(indices, np.int32)), send(np.array(indptr, np.int32)))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: tw.Graph([2**32], [0, 1]), ValueError, "out of range"),
        (lambda: tw.Graph([0.5], [0, 1]), TypeError, "integers"),
        (lambda: tw.Graph([], []), ValueError, "indptr is empty"),
        (lambda: tw.Graph.from_edges([0, 1], [1]), ValueError, "2 tails, but 1 heads"),
        (lambda: tw.Graph.from_edges([0], [5], 3), ValueError, "heads holds 5"),
        (lambda: tw.Graph.from_edges([-1], [0]), ValueError, "holds -1"),
        (lambda: tw.Graph.from_edges([], [], 2**31), ValueError, "2\\^31 - 1 nodes"),
        (lambda: tw.strong_components(np.ones((2, 3))), ValueError, r"square, not \(2, 3\)"),
        (lambda: tw.strong_components(sparse.eye_array(2, 3)), ValueError, "square"),
        (lambda: tw.closure(tw.BlockSparse.from_dense(np.ones((2, 3)))), ValueError, "square"),
        (lambda: tw.strong_components(np.eye(2).astype(str)), TypeError, "complex numbers"),
    ],
)
def test_bad_graphs(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_results_stay_in_the_library(transfers, rng):
    send, fetch = transfers
    edges = uniform(rng, 300)
    rows, expected = matrix_of(edges, 300), least_fellows(edges, 300)
    like = send(np.zeros(1, np.float32))
    for graph in (
        tw.Graph(send(rows.indices), send(rows.indptr)),
        tw.Graph.from_edges(*map(send, edges), 300),
        send(rows.toarray().astype(np.float32)),
        send(rows.toarray() != 0),
    ):
        closure = tw.closure(graph)
        results = (
            *(tw.strong_components(graph), tw.mutual_reach(graph), closure.to_dense()),
            *(closure.reaches(*map(send, edges)), next(closure.pairs())),
            *(closure.reaches(0, send(np.arange(300))), tw.condensation(graph).components),
        )
        assert {(type(x), x.device) == (type(like), like.device) for x in results} == {True}
        labels, mutual, dense, answers, pairs, row, _ = map(fetch, results)
        assert (labels == expected).all()
        assert (mutual == (expected == expected[:, None])).all()
        assert answers.all()
        assert (pairs == np.argwhere(dense)).all()
        assert (row == dense[0]).all()
