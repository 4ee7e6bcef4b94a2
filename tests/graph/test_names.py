"""Graphs from names and from networkx, and questions by name."""

import pickle
import time

import numpy as np
import pytest
import tilework as tw
from graph_oracle import power_series, uniform

TAILS, HEADS = ["lib", "app", "util", "lib"], ["util", "lib", "lib", "é x"]


@pytest.fixture
def nx():
    return pytest.importorskip("networkx")


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


def edges_of(graph):
    host = graph.to("cpu")
    tails = np.repeat(host.names, np.diff(host.indptr))
    return set(zip(tails, host.names[host.indices], strict=True))


def assert_is_the_sample(graph):
    assert graph.names.tolist() == ["app", "lib", "util", "é x"]
    assert edges_of(graph) == set(zip(TAILS, HEADS, strict=True))


@pytest.mark.parametrize("make", [list, tuple, np.array, lambda x: np.array(x, object)])
def test_sequences_of_strings(make):
    assert_is_the_sample(tw.Graph.from_edges(make(TAILS), make(HEADS)))
    assert_is_the_sample(tw.Graph.from_edges(make(TAILS), HEADS))


@pytest.mark.skipif(np.__version__ < "2", reason="StringDType came with NumPy 2")
def test_strings_of_any_length():
    dtype = np.dtypes.StringDType(na_object=None)
    assert_is_the_sample(tw.Graph.from_edges(np.array(TAILS, dtype), np.array(HEADS, dtype)))
    with pytest.raises(ValueError, match="tails has a missing value at position 1"):
        tw.Graph.from_edges(np.array(["a", None], dtype), ["b", "c"])


@pytest.mark.parametrize("dtype", [None, object, "string", "category", "string[pyarrow]", "arrow"])
def test_pandas_columns(pd, dtype):
    if "arrow" in str(dtype):
        arrow = pytest.importorskip("pyarrow")
        dtype = pd.ArrowDtype(arrow.string()) if dtype == "arrow" else dtype
    frame = pd.DataFrame({"from": ["dropped", *TAILS], "to": [None, *HEADS]}, dtype=dtype)
    with pytest.raises(ValueError, match="heads has a missing value at position 0"):
        tw.Graph.from_edges(frame["from"], frame["to"])
    frame = frame.dropna()
    graph = tw.Graph.from_edges(frame["from"], frame["to"])
    assert_is_the_sample(graph)
    assert_is_the_sample(tw.Graph.from_edges(pd.Index(frame["from"]), frame["to"].array))
    back = tw.closure(graph).reaches(frame["to"], frame["from"])
    assert back.tolist() == [True, False, True, False]


@pytest.mark.parametrize("dtype", [None, object, "Int64", "category"])
def test_integer_columns_are_node_numbers(pd, dtype):
    graph = tw.Graph.from_edges(pd.Series([5, 1], dtype=dtype), pd.Series([1, 2], dtype=dtype))
    assert (graph.names, graph.node_count, graph.indices.tolist()) == (None, 6, [2, 1])
    with pytest.raises(ValueError, match="tails has a missing value at position 1"):
        tw.Graph.from_edges(pd.Series([5, None], dtype=dtype), [1, 2])


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ((["a", None], ["b", "c"]), ValueError, "tails has a missing value at position 1"),
        ((["a", "b"], [np.nan, "c"]), ValueError, "heads has a missing value at position 0"),
        (([1, "1"], ["b", "c"]), TypeError, "tails has strings, but also the int 1"),
        ((["a"], [0]), TypeError, "tails holds names, but heads does not"),
        ((["a"], [b"a"]), TypeError, "one holds str and the other bytes"),
        ((["a"], ["b", "c"]), ValueError, "1 tails, but 2 heads"),
        ((["a"], ["b"], 5), ValueError, "node_count is for node numbers"),
        (("ab", "cd"), ValueError, "one axis"),
        (([0.5], [1.5]), TypeError, "must hold integers"),
    ],
)
def test_bad_edges(arguments, error, cause):
    with pytest.raises(error, match=cause):
        tw.Graph.from_edges(*arguments)


def test_questions_by_name(device, rng):
    n = 300
    edges = np.hstack([uniform(rng, n, 1.2), [np.arange(n)] * 2])
    names = np.array([f"node {number}" for number in rng.permutation(n)])
    graph, expected = tw.Graph.from_edges(*names[edges]).to(device), power_series(edges, n)
    closure = tw.closure(graph)
    assert (graph.names[graph.node(names)] == names).all()
    assert np.array_equal(closure.reaches(names[:, None], names.tolist()), expected)
    assert np.array_equal(closure.reaches([[x] for x in names], tuple(names)), expected)
    assert np.array_equal(closure.reaches(names, names[::-1]), expected[:, ::-1].diagonal())
    assert np.array_equal(closure.reaches(graph.node(names[3]), names), expected[3])
    assert closure.reaches(str(names[0]), names[0]) is True
    assert closure.reaches([], names[0]).shape == (0,)
    for ask in (graph.node, lambda name: closure.reaches([names[0], name], names[1])):
        with pytest.raises(KeyError, match="no node is named 'absent'"):
            ask("absent")


def test_a_graph_without_names_says_so():
    graph = tw.Graph.from_edges([0], [1])
    for ask in (graph.node, lambda name: tw.closure(graph).reaches(name, name)):
        with pytest.raises(KeyError, match="the graph has no names"):
            ask("a")


def test_integers_are_numbers_even_where_a_file_has_them_as_names(tmp_path):
    (tmp_path / "g.txt").write_text("2 1\n1 30\n")
    graph = tw.load(tmp_path / "g.txt", kind="graph")
    closure = tw.closure(graph)
    assert closure.reaches((1, 2), (2, 1)).tolist() == [True, False]
    assert closure.reaches([1, 2], [2, 1], by_name=True).tolist() == [False, True]
    assert graph.node(np.array([[30], [1]])).tolist() == [[2], [0]]
    for absent in (0, 3, 31, 2**70, "1"):
        with pytest.raises(KeyError, match=f"no node is named {absent!r}"):
            graph.node(absent)


def test_names_can_be_replaced():
    graph = tw.Graph.from_edges(TAILS, HEADS)
    assert graph.node("lib") == 1
    graph.names = np.array(["z", "lib2", "lib", "z"])
    assert graph.node(["lib", "z"]).tolist() == [2, 0]
    graph.names = np.array([9, 4, 7, 4])
    assert graph.node([7, 4, 9]).tolist() == [2, 1, 0]


def test_one_name_is_found_after_a_change_in_place():
    graph = tw.Graph.from_edges(["p"], ["q"])
    assert graph.node("p") == 0
    graph.names[0] = "z"
    with pytest.raises(KeyError, match="'p'"):
        graph.node("p")
    assert graph.node("z") == 0


def test_integers_stay_numbers_beside_a_list_of_integer_names():
    graph = tw.Graph.from_edges([0], [1])
    graph.names = [5, 7]
    assert tw.closure(graph).reaches(0, 1) is True


def test_floats_do_not_find_integer_names():
    graph = tw.Graph.from_edges([0], [1])
    graph.names = np.array([1, 0])
    with pytest.raises(TypeError, match="integer"):
        tw.closure(graph).reaches(1.0, 0.0)


def test_a_closure_pickles_names_of_its_own():
    closure = tw.closure(tw.Graph.from_edges([0], [1]))
    closure.names = np.array(["p", "q"])
    assert pickle.loads(pickle.dumps(closure)).reaches("p", "q") is True


def test_a_name_is_found_without_a_pass_over_all():
    names = [f"n{number}" for number in range(300_000)]
    start = time.process_time()
    graph = tw.Graph.from_edges(names[:-1], names[1:])
    built = time.process_time()
    assert all(graph.names[graph.node(name)] == name for name in names[::60])
    assert time.process_time() - built < 10 * (built - start)


@pytest.mark.parametrize("kind", ["Graph", "DiGraph", "MultiGraph", "MultiDiGraph"])
def test_networkx_graphs(nx, device, rng, kind):
    nodes = [*((i, "x") for i in range(20)), *"abcdefgh", *range(50, 60), frozenset([1]), 2.5]
    source = getattr(nx, kind)()
    source.add_node("isolated")
    ends = [(nodes[u], nodes[v]) for u, v in uniform(rng, len(nodes), 1.2).T]
    source.add_edges_from([*ends, *ends[:5], ("a", "a")], weight=0)
    directed = nx.DiGraph(source.to_directed())
    graph = tw.Graph.from_networkx(source).to(device)
    assert graph.names.tolist() == list(source)
    assert edges_of(graph) == set(directed.edges)
    closure, expected = tw.closure(graph), nx.transitive_closure(directed)
    for u in source:
        assert graph.names[graph.node(u)] == u
        answers = closure.reaches(u, list(source), by_name=True)
        assert answers.tolist() == [expected.has_edge(u, v) for v in source]


def test_the_functions_take_networkx_graphs(nx):
    source = nx.DiGraph([((0, 1), (1, 0)), ((1, 0), (0, 1)), ((1, 0), (2, 2))])
    assert tw.strong_components(source).tolist() == [0, 0, 2]
    assert tw.condensation(source).graph.edge_count == 1
    assert tw.mutual_reach(source).sum() == 5
    assert tw.strong_components(source.reverse(copy=False).subgraph([(2, 2)])).tolist() == [0]
    assert tw.closure(nx.Graph()).count() == 0
    closure = tw.closure(source)
    assert closure.reaches((0, 1), (2, 2)) is True
    assert closure.reaches([(2, 2), (1, 0)], (0, 1)).tolist() == [False, True]
    assert closure.reaches([2, 1], 0).tolist() == [False, True]
    with pytest.raises(TypeError, match="must be a networkx graph, not list"):
        tw.Graph.from_networkx([(0, 1)])


def test_integers_that_networkx_has_as_other_nodes_are_not_guessed(nx):
    assert tw.closure(nx.path_graph(3, nx.DiGraph)).reaches(0, 2) is True
    closure = tw.closure(nx.DiGraph([(1, 0)]))
    with pytest.raises(ValueError, match="by_name=True"):
        closure.reaches(1, 0)
    assert closure.reaches(1, 0, by_name=True) is True
    assert closure.reaches(1, 0, by_name=False) is False


def test_names_survive_pickles_and_files(nx, device, tmp_path):
    graph = tw.Graph.from_edges(TAILS, HEADS).to(device)
    assert_is_the_sample(pickle.loads(pickle.dumps(graph)))
    for name in ("g.tsv", "g.csv"):
        tw.save(tmp_path / name, graph)
        assert_is_the_sample(tw.load(tmp_path / name, kind="graph", header=False))
    tw.save(tmp_path / "b.tsv", tw.Graph.from_edges(np.array([b"a"]), [b"b"]))
    assert edges_of(tw.load(tmp_path / "b.tsv", kind="graph", header=False)) == {("a", "b")}

    mixed = tw.Graph.from_networkx(nx.DiGraph([((0, 1), 1), (1, "1")])).to(device)
    assert pickle.loads(pickle.dumps(tw.closure(mixed))).reaches((0, 1), "1") is True
    with pytest.raises(ValueError, match="different names would all be written as b'1'"):
        tw.save(tmp_path / "mixed.tsv", mixed)


def test_dask_carries_names_and_takes_networkx_graphs(nx):
    dask, tiled = pytest.importorskip("dask"), pytest.importorskip("tilework.dask")
    closure = dask.delayed(tw.closure)(dask.delayed(tw.Graph.from_edges)(TAILS, HEADS))
    assert closure.reaches("app", "util").compute(scheduler="sync") is True
    source = nx.DiGraph(zip(TAILS, HEADS, strict=True))
    assert tiled.closure_count(source).compute(scheduler="sync") == 9
