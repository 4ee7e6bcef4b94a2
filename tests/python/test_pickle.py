"""Everything that the package gives can be pickled and copied, and old pickles still open."""

import copy
import io
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import tilework as tw
from graph_oracle import graph_on, power_series, uniform
from sparse_oracle import arrays_of, random_matrix

MATRIX = np.array([[0, 2, 0], [3, 0, 0], [0, 5, 1]], np.uint16)


@pytest.fixture(params=[2, pickle.HIGHEST_PROTOCOL, "read-only buffers", "deepcopy"])
def again(request):
    def through_buffers(x):
        buffers = []
        text = pickle.dumps(x, 5, buffer_callback=buffers.append)
        return pickle.loads(text, buffers=[bytes(buffer) for buffer in buffers])

    ways = {"read-only buffers": through_buffers, "deepcopy": copy.deepcopy}
    return ways.get(request.param, lambda x: pickle.loads(pickle.dumps(x, request.param)))


@pytest.mark.parametrize("kind", [np.uint16, np.float32, np.float64])
@pytest.mark.parametrize(("rows", "share"), [(50, 0.2), (50, 0), (0, 0)])
def test_sparse_matrices_and_plans(again, device, rng, kind, rows, share):
    a = random_matrix(rng, rows, rows, 4, share, kind).to(device)
    for matrix in (a, a @ a):
        other = again(matrix)
        assert repr(other) == repr(matrix)
        np.testing.assert_equal(arrays_of(other), arrays_of(matrix))
    np.testing.assert_equal(arrays_of(again(a) @ a), arrays_of(a @ a))
    plan = a.plan(a)
    other = again(plan)
    assert (other.path, other.rule) == (plan.path, plan.rule)
    np.testing.assert_equal(*(arrays_of(x.run(a.data, a.data)) for x in (plan, other)))


def test_graphs_closures_and_bits(again, device, rng):
    edges = uniform(rng, 100)
    graph = graph_on(device, edges, 100)
    graph.names = np.array([f"n{node:03}" for node in range(100)], object)
    other = again(graph)
    assert repr(other) == repr(graph)
    assert other.node("n007") == 7
    closure = again(tw.closure(other, steps=3, reflexive=True))
    expected = power_series(edges, 100, 3) | np.eye(100, dtype=bool)
    np.testing.assert_array_equal(closure.to_dense(), expected)
    bits = again(closure.to_bits())
    assert bits.device == closure.device == graph.device
    np.testing.assert_array_equal((bits @ bits).to_dense(), expected @ expected)
    assert again(tw.condensation(graph)).graph.node_count == tw.condensation(graph)[0].node_count


def test_factors_without_pivoting_stay_so(again):
    other = again(tw.lu_factor([[4.0, 1], [2, 3]], pivot="none"))
    assert (other.pivot, tw.lu_solve(other, [5, 5]).tolist()) == ("none", [1, 1])


@pytest.mark.parametrize("pivot", ["partial", "complete"])
def test_factors_and_errors(again, pivot):
    lu = tw.lu_factor(MATRIX, pivot=pivot)
    assert sorted(lu.cols) == [0, 1, 2]
    other = again(lu)
    assert (other.pivot, other.info) == (pivot, 0)
    np.testing.assert_allclose(tw.lu_solve(other, MATRIX), np.eye(3), atol=1e-15)
    assert again(tw.slogdet(MATRIX)).sign == -1
    assert again(tw.devices()) == tw.devices()
    with pytest.raises(tw.LinAlgError) as caught:
        tw.cholesky([np.eye(2), -np.eye(2)])
    assert str(again(caught.value)) == str(caught.value)
    assert again(caught.value).info.tolist() == [0, 1]


def test_the_library_is_kept(transfers):
    there, back = transfers
    dense = there(MATRIX.astype(np.float32))
    a = tw.BlockSparse.from_dense(dense)
    made = a, a.plan(a), tw.Graph.from_matrix(dense), tw.BitMatrix(dense)
    a, plan, graph, bits = pickle.loads(pickle.dumps(made))
    results = plan.run(a.data, a.data).to_dense(), tw.strong_components(graph), bits.to_dense()
    assert {type(result) for result in results} == {type(dense)}
    np.testing.assert_equal([*map(back, results)], [MATRIX @ MATRIX, [0, 0, 2], MATRIX != 0])


@pytest.mark.gpu
def test_our_own_gpu_arrays(again):
    values = tw.BlockSparse.from_dense(MATRIX, block_size=1).to("cuda").to_csr()[0]
    other = again(values)
    assert isinstance(other, tw.GpuArray)
    assert np.asarray(other).tolist() == [2, 3, 5, 1]


def samples():
    a = tw.BlockSparse.from_dense(MATRIX, block_size=2)
    graph = tw.Graph.from_matrix(MATRIX)
    graph.names = np.array(["a", "b", "c"], object)
    lu = tw.lu_factor(MATRIX, pivot="complete")
    others = tw.slogdet(MATRIX), tw.condensation(graph), tw.LinAlgError("no", np.int32([0, 1]))
    return a, a.plan(a), graph, tw.closure(graph, steps=1), tw.BitMatrix(MATRIX), lu, *others


class PublicNamesOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert "tilework" not in module or (module == "tilework" and name in tw.__all__)
        return super().find_class(module, name)


@pytest.mark.parametrize("path", [None, *sorted(Path(__file__).parent.glob("pickles/*"))])
def test_each_release_opens(path):
    """Each file has the samples, as that release pickled them."""
    text = path.read_bytes() if path else pickle.dumps(samples())
    a, plan, graph, closure, bits, lu, log, condensed, error = PublicNamesOnly(
        io.BytesIO(text)
    ).load()
    np.testing.assert_array_equal(plan.run(a.data, a.data).to_dense(), MATRIX @ MATRIX)
    assert (graph.indices.tolist(), graph.node("c")) == ([1, 0, 1, 2], 2)
    np.testing.assert_equal([closure.to_dense(), bits.to_dense()], [MATRIX != 0] * 2)
    assert (lu.rank(), log.sign, condensed.graph.node_count, error.info[1]) == (3, -1, 2, 1)


@pytest.mark.parametrize(
    ("which", "damage", "message"),
    [
        (0, {"indices": np.int32([0, 1, 9])}, "9"),
        (2, {"indices": np.int32([0, 1, 2, 9])}, "9|outside"),
        (4, {"shape": (3, 65)}, "are not the words"),
    ],
)
def test_damaged_and_later_pickles_are_refused(which, damage, message):
    sample = samples()[which]
    number, parts = sample.__getstate__()
    with pytest.raises(ValueError, match=message):
        object.__new__(type(sample)).__setstate__((number, parts | damage))
    with pytest.raises(ValueError, match="by a later tilework"):
        object.__new__(type(sample)).__setstate__((number + 1, parts))


def test_sizes_count_the_arrays(rng):
    a = random_matrix(rng, 2000, 2000, 4, 0.1)
    for x in (a, tw.Graph.from_matrix(a), tw.BitMatrix(a.to_dense())):
        assert sys.getsizeof(x) == pytest.approx(len(pickle.dumps(x)), rel=0.01)
