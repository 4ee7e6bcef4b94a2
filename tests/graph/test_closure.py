"""Closures and mutual reach against the power series, by every path and in strips."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
import tilework as tw
from graph_oracle import SAMPLES, SHAPES, graph_on, layers, path, power_series, published, uniform

WAYS = [{"path": "sparse"}, {"path": "dense"}, {"path": "sparse", "memory": 1}]


def assert_is(closure, expected, rng, chunk=100_003):
    n = len(expected)
    first, end = sorted(rng.integers(0, n + 1, 2).tolist())
    u, v = rng.integers(0, max(n, 1), (2, 3 * n))
    chunks = list(closure.pairs(chunk))
    assert closure.count() == expected.sum()
    assert [len(x) for x in chunks[:-1]] == [chunk] * (len(chunks) - 1)
    assert np.array_equal(np.vstack([np.empty((0, 2)), *chunks]), np.argwhere(expected))
    assert np.array_equal(closure.reaches(u, v), expected[u, v])
    assert closure.count(range(first, end)) == expected[first:end].sum()
    assert np.asarray(closure.to_dense()).tobytes() == expected.tobytes()
    assert np.array_equal(closure.to_bits(range(first, end)).to_dense(), expected[first:end])
    assert closure.count() == expected.sum()


@pytest.mark.parametrize("steps", [None, 0, 1, 2, 7])
@pytest.mark.parametrize("shape", SHAPES)
def test_closure_is_the_power_series(device, rng, shape, steps):
    n = 1100
    edges = SHAPES[shape](rng, n)
    graph, expected = graph_on(device, edges, n), power_series(edges, n, steps)
    with_identity = expected | np.eye(n, dtype=bool)
    for way in WAYS:
        assert_is(tw.closure(graph, steps=steps, **way), expected, rng)
        reflexive = tw.closure(graph, steps=steps, reflexive=True, **way)
        assert reflexive.count() == with_identity.sum()
        assert np.array_equal(reflexive.to_dense(), with_identity)
    assert np.array_equal(tw.mutual_reach(graph, steps=steps), with_identity & with_identity.T)


@pytest.mark.parametrize("steps", [None, 0, 1, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_searching_from_each_source(device, force, rng, shape, steps):
    force("graph", "search")
    edges = SHAPES[shape](rng, 1100)
    graph, expected = graph_on(device, edges, 1100), power_series(edges, 1100, steps)
    for reflexive in (False, True):
        closure = tw.closure(graph, steps=steps, reflexive=reflexive)
        assert not closure.is_whole
        assert_is(closure, expected | (np.eye(1100, dtype=bool) & reflexive), rng)


@pytest.mark.parametrize("reflexive", [False, True])
@pytest.mark.parametrize(("children", "leaves"), [(511, 0), (512, 0), (513, 0), (32, 15), (32, 16)])
def test_searches_at_the_most_that_a_gpu_counts(device, force, children, leaves, reflexive):
    force("graph", "search")
    n = 1 + children * (1 + leaves)
    tails = np.repeat(np.arange(1 + children), [children, *[leaves] * children])
    closure = tw.closure(graph_on(device, (tails, np.arange(1, n)), n), reflexive=reflexive)
    assert closure.count(range(1)) == n - 1 + reflexive
    assert closure.count() == n - 1 + children * leaves + n * reflexive


@pytest.mark.parametrize("name", ["steps", "memory"])
def test_a_float_is_refused_by_name(name):
    with pytest.raises(TypeError, match=f"{name} must be an integer, not 2.0"):
        tw.closure(np.eye(2), **{name: 2.0})


def test_a_large_forest_is_listed_in_linear_time(device, rng):
    """Rows of bits would take minutes."""
    nodes = rng.permutation(2_000_000).reshape(-1, 4)
    edges = np.stack([nodes[:, :-1].ravel(), nodes[:, 1:].ravel()])
    pairs = np.vstack(
        [np.asarray(x) for x in tw.closure(graph_on(device, edges, nodes.size)).pairs()]
    )
    expected = np.stack([nodes[:, side].ravel() for side in np.triu_indices(4, 1)], 1)
    assert np.array_equal(pairs, expected[np.lexsort(expected.T[::-1])])


def test_small_graphs_at_every_bound(device, rng):
    for n in (0, 1, 2, 3, 5, 9, 63, 64, 65):
        edges = uniform(rng, n, 1.4)
        graph = graph_on(device, edges, n)
        for steps in (*range(min(n, 10) + 2), None, 2**70):
            expected = power_series(edges, n, steps)
            with_identity = expected | np.eye(n, dtype=bool)
            for way in WAYS[:2]:
                assert_is(tw.closure(graph, steps=steps, **way), expected, rng, 97)
            assert_is(tw.closure(graph, steps=steps, reflexive=True), with_identity, rng, 97)
            mutual = tw.mutual_reach(graph, steps=steps)
            assert np.array_equal(mutual, with_identity & with_identity.T)


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
@pytest.mark.parametrize("device", ["cpu"])
def test_instruction_sets(force, rng, isa):
    force(isa=isa)
    edges = SHAPES["large rings"](rng, 1500)
    for steps in (None, 4):
        for way in WAYS:
            closure = tw.closure(graph_on("cpu", edges, 1500), steps=steps, **way)
            assert_is(closure, power_series(edges, 1500, steps), rng)


def test_all_six_edges_give_nine_pairs(device):
    closure = tw.closure(tw.Graph.from_matrix(1 - np.eye(3)).to(device))
    assert closure.count() == 9
    assert closure.reaches(1, 1) is True


@pytest.mark.parametrize("steps", [None, 1000])
def test_long_path(device, steps):
    n, most = 40_000, steps or 39_999
    closure = tw.closure(graph_on(device, path(np.arange(n)), n), steps=steps, memory=2**24)
    assert closure.count() == most * n - most * (most + 1) // 2
    assert closure.reaches([[0], [n - 1]], [0, most, n - 1]).tolist() == [
        [False, True, steps is None],
        [False, False, False],
    ]
    assert np.flatnonzero(closure.to_dense(range(20_000, 20_001)))[[0, -1]].tolist() == [
        20_001,
        min(20_000 + most, n - 1),
    ]


@pytest.mark.parametrize("is_cycle", [False, True])
def test_ten_million_nodes_in_a_line_are_counted(device, is_cycle):
    n = 10_000_000
    closure = tw.closure(graph_on(device, path(np.arange(n + is_cycle) % n), n))
    assert closure.count() == (n * n if is_cycle else n * (n - 1) // 2)
    assert closure.is_whole == is_cycle


def band(n, span):
    """Each node leads to the next `span`."""
    return np.hstack([[np.arange(n - step), np.arange(step, n)] for step in range(1, span + 1)])


DEEP = {
    "band": lambda rng: band(1500, 2),
    "thick band": lambda rng: band(1100, 40),
    "ladder": lambda rng: layers(rng, [2] * 700, 0),
    "far edges": lambda rng: layers(rng, [3] * 600, 1),
    "narrow and wide": lambda rng: layers(rng, [*[1] * 150, 600, *[5] * 9, 500, *[30] * 40], 0.01),
    "any widths": lambda rng: layers(rng, (90 * rng.random(140) ** 4).astype(int) + 1, 0.05),
}


@pytest.mark.parametrize("shape", DEEP)
def test_deep_graphs(device, rng, shape):
    edges = DEEP[shape](rng)
    n = edges.max() + 1
    for named in (edges, rng.permutation(n)[edges]):
        graph, expected = graph_on(device, named, n), power_series(named, n)
        for memory in (None, 1):
            assert_is(tw.closure(graph, path="sparse", memory=memory), expected, rng)


def test_a_long_band_is_counted_in_source_ranges(device):
    n = 60_000
    closure = tw.closure(graph_on(device, band(n, 2), n), memory=2**26)
    assert not closure.is_whole
    assert closure.count() == n * (n - 1) // 2


def test_a_band_is_searched_within_a_few_steps(device):
    """Even on a GPU, whose usual limit of 32 edges a source this is beyond."""
    n, steps = 2**18, 14
    tw.set_threads(2)
    try:
        closure = tw.closure(graph_on(device, band(n, 2), n), steps=steps)
    finally:
        tw.set_threads(None)
    assert not closure.is_whole
    assert closure._is_counted
    assert closure.count() == np.minimum(np.arange(n), 2 * steps).sum()


@pytest.mark.parametrize("steps", [None, 0, 3])
@pytest.mark.parametrize("shape", ["uniform", "large rings", "acyclic", "star"])
def test_every_kind_of_range_is_counted(device, rng, shape, steps):
    n = 1600
    edges = SHAPES[shape](rng, n)
    graph, expected = graph_on(device, edges, n), power_series(edges, n, steps)
    cuts = [0, 1, 63, 64, 511, 513, 1024, n - 1, n]
    for way, reflexive in product(WAYS[:2], (False, True)):
        closure = tw.closure(graph, steps=steps, reflexive=reflexive, **way)
        by_source = (expected | (np.eye(n, dtype=bool) & reflexive)).sum(axis=1)
        assert closure.is_whole
        for first, end in combinations_with_replacement(cuts, 2):
            assert closure.count(range(first, end)) == by_source[first:end].sum()


def test_a_range_is_counted_without_its_rows(device):
    """They would be two terabytes of bits."""
    n = 4_000_000
    closure = tw.closure(graph_on(device, path(np.arange(n + 1) % n), n))
    assert closure.count(range(1, n)) == (n - 1) * n


@pytest.mark.parametrize("leads_down", [False, True])
def test_a_tree_is_searched_wherever_its_root_is(device, leads_down):
    levels = 19
    children = np.arange(1, 2**levels - 1)
    edges = np.stack([children, (children - 1) // 2])[:: -1 if leads_down else 1]
    closure = tw.closure(graph_on(device, edges, 2**levels - 1))
    assert closure._is_counted
    assert not closure.is_whole
    assert closure.count() == sum(depth * 2**depth for depth in range(levels))


def test_dense_graph(device, rng):
    a = np.triu(rng.random((1500, 1500)) < 0.2, 1)
    graph = tw.Graph.from_matrix(a).to(device)
    for steps in (2, None):
        assert_is(tw.closure(graph, steps=steps), power_series(np.argwhere(a).T, 1500, steps), rng)


def test_listings_and_threads_share_a_closure(device, rng):
    edges = uniform(rng, 1200)
    expected = power_series(edges, 1200)
    closure = tw.closure(graph_on(device, edges, 1200), memory=1)
    with ThreadPoolExecutor(3) as pool:
        list(
            pool.map(
                lambda seed: assert_is(closure, expected, np.random.default_rng(seed)), range(3)
            )
        )


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(device, data, name):
    columns = (1, 2) if "original" in name else None
    graph = tw.load(data / "graphs" / name, kind="graph", columns=columns).to(device)
    sizes = np.unique(np.asarray(tw.strong_components(graph)), return_counts=True)[1]
    found = [graph.node_count, graph.edge_count, len(sizes), sizes.max()]
    for memory in (None, 2**22):
        assert [*found, tw.closure(graph, memory=memory).count()] == published(data, name)


def test_bad_questions(device):
    graph = graph_on(device, path(np.arange(3)), 3)
    for way in WAYS:
        with pytest.raises(ValueError, match="outside 0 to 2"):
            tw.closure(graph, **way).reaches([0, 3], 1)
    for call, cause in [
        (lambda: tw.closure(graph, steps=-1), "at least 0"),
        (lambda: tw.mutual_reach(graph, steps=-1), "at least 0"),
        (lambda: tw.closure(graph, memory=0), "positive"),
        (lambda: tw.closure(graph, path="fast"), "path must be"),
        (lambda: tw.closure(graph).pairs(0), "at least 1"),
        (lambda: tw.closure(graph).count(range(4)), "within the 3 nodes"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


def test_matrix_too_large_is_refused():
    graph = tw.Graph.from_edges([], [], 5_000_000)
    for call in (tw.closure(graph).to_dense, lambda: tw.mutual_reach(graph)):
        with pytest.raises(MemoryError, match=r"22\.74 TiB"):
            call()
