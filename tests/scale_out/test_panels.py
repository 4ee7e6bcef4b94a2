"""Block-sparse products by row panels, and closure counts by strips."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import tilework as tw
import tilework.dask as twd
from graph_oracle import acyclic, graph_on, matrix_of, power_series, uniform
from sparse_oracle import arrays_of, assert_product, from_pattern, random_matrix


def assert_same(a, b):
    assert repr(a) == repr(b)
    np.testing.assert_equal(arrays_of(a), arrays_of(b))


@pytest.mark.parametrize("kind", [np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 3, 1000])
@pytest.mark.parametrize(("rows", "share"), [(101, 0.2), (101, 0), (2, 1), (0, 0)])
def test_products(device, no_tasks, rng, kind, count, rows, share):
    a, b = (random_matrix(rng, *sizes, 4, share, kind) for sizes in ((rows, 58), (58, 31)))
    with no_tasks():
        panels = twd.RowPanels.split(a, count)
        product = twd.matmul(panels, b, device=device)
    assert len(panels.heights) <= count
    assert_same(panels.compute(), a)
    c = product.compute()
    assert (product.shape, product.dtype, c.device) == (c.shape, c.dtype, "cpu")
    assert_product(a, b, c)
    assert [panel.compute().shape[0] for panel in product.to_delayed()] == [*panels.heights]


def test_panels_keep_their_library(xp, rng):
    a = random_matrix(rng, 64, 64, 4, 0.2)
    a = tw.BlockSparse(xp.asarray(a.data), a.indices, a.indptr, a.shape)
    c = twd.matmul(a, a, path="dense").compute()
    assert isinstance(c.data, xp.ndarray)
    assert_same(c, a @ a)


def test_panels_have_about_as_many_blocks(rng):
    a = from_pattern(rng, np.tri(400), 2)
    blocks = [panel.blocks for panel in dask.compute(*twd.RowPanels.split(a, 8).to_delayed())]
    assert len(blocks) == 8
    assert max(blocks) < 1.1 * a.blocks / 8


def test_products_chain_persist_and_mix(rng):
    a, b = random_matrix(rng, 60, 60, 4, 0.2, np.float32), random_matrix(rng, 60, 60, 6, 0.2)
    left, right = twd.RowPanels.split(a, 4), twd.RowPanels.split(b, 3).persist()
    chain = pickle.loads(pickle.dumps((left @ right).persist() @ left))
    assert chain.dtype == np.float64
    found, whole = dask.compute(chain, right)
    assert_same(found, a @ b @ a)
    assert_same(whole, b)
    assert dask.delayed(repr)(left).compute() == repr(a)


@pytest.mark.parametrize(("shape", "chunks"), [((58,), 20), ((58, 7), (30, 3))])
@pytest.mark.parametrize("kind", [np.uint16, np.float32])
def test_dense_operands(device, rng, shape, chunks, kind):
    a, x = random_matrix(rng, 101, 58, 4, 0.3, bound=99), rng.integers(0, 99, shape).astype(kind)
    for operand in (x, da.from_array(x, chunks)):
        y = twd.matmul(a, operand, device=device)
        assert y.dtype == (a @ x).dtype
        np.testing.assert_array_equal(y.compute(), a @ x, strict=True)


def test_panels_made_by_tasks(rng):
    dense = rng.integers(0, 3, (13, 8)).astype(np.uint16)
    make = dask.delayed(tw.BlockSparse.from_dense)
    parts = [make(rows, block_size=4) for rows in np.split(dense, [4, 4, 10])]
    whole = twd.RowPanels(parts, [4, 0, 6, 3], 8, np.uint16).compute()
    assert whole.block_size == 2
    np.testing.assert_array_equal(whole.to_dense(), dense)
    with pytest.raises(ValueError, match=r"panel 3 is .*\(3, 8\).* declared as \(2, 8\)"):
        twd.RowPanels(parts, [4, 0, 6, 2], 8, np.uint16).compute()
    with pytest.raises(TypeError, match="panel 0 is a ndarray"):
        twd.RowPanels([dense], [13], 8, np.uint16).compute()


@pytest.mark.parametrize("strips", [1, 7])
@pytest.mark.parametrize("memory", [None, 1])
@pytest.mark.parametrize(("steps", "reflexive"), [(None, False), (None, True), (3, False)])
@pytest.mark.parametrize("shape", [uniform, acyclic])
def test_closure_counts(device, no_tasks, rng, shape, steps, reflexive, memory, strips):
    edges = shape(rng, 1500)
    options = {"steps": steps, "reflexive": reflexive, "memory": memory, "strips": strips}
    with no_tasks():
        count = twd.closure_count(graph_on("cpu", edges, 1500), device=device, **options)
    expected = power_series(edges, 1500, steps) | np.eye(1500, dtype=bool) & reflexive
    assert count.compute() == expected.sum()


@pytest.mark.parametrize(
    ("nodes", "degree", "memory", "spans"),
    [
        (3000, 3, 1, [(0, 1000), (1000, 2000), (2000, 3000)]),
        (3000, 3, None, []),
        (99_999, 1, 1, []),
    ],
)
def test_no_work_is_repeated(monkeypatch, rng, nodes, degree, memory, spans):
    """The second closure is whole, and the third is counted by a search from each node."""
    graph, asked, plain = graph_on("cpu", acyclic(rng, nodes, degree), nodes), [], tw.Closure.count
    expected = tw.closure(graph).count()
    monkeypatch.setattr(tw.Closure, "count", lambda x, at=None: asked.append(at) or plain(x, at))
    assert twd.closure_count(graph, memory=memory, strips=3).compute() == expected
    assert set(asked) == ({range(*span) for span in spans} or {None})


def test_closure_operands(rng):
    edges = uniform(rng, 50)
    matrix, expected = matrix_of(edges, 50), power_series(edges, 50).sum()
    panels = twd.RowPanels.split(tw.BlockSparse.from_scipy(matrix), 3)
    for graph in (matrix, panels, dask.delayed(matrix), da.from_array(matrix.toarray(), 20)):
        assert twd.closure_count(graph).compute() == expected
    assert twd.closure_count(tw.Graph([], [0])).compute() == 0


A = tw.BlockSparse.from_dense(np.ones((2, 3), np.uint16))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: twd.matmul(A, A), ValueError, r"\(2, 3\) and \(2, 3\)"),
        (lambda: twd.matmul(A, np.ones(2)), ValueError, "do not fit"),
        (lambda: twd.matmul(A, np.ones((3, 1, 1))), ValueError, "a vector or a matrix"),
        (lambda: twd.matmul(np.ones((2, 2)), A), TypeError, "not ndarray"),
        (lambda: twd.matmul(A, A.T.to_scipy()), TypeError, "from_scipy"),
        (lambda: twd.matmul(A, A.T) @ A, TypeError, "uint32"),
        (lambda: twd.matmul(A, A.T, path="short"), ValueError, "'short'"),
        (lambda: twd.matmul(A, A.T, device="gpu"), ValueError, "'gpu'"),
        (lambda: twd.RowPanels.split(A, 0), ValueError, "at least 1"),
        (lambda: twd.RowPanels([A], [2, 2], 3, A.dtype), ValueError, "1 panels and 2 heights"),
        (lambda: twd.closure_count(A, strips=0), ValueError, "at least 1"),
        (lambda: twd.closure_count(A, steps=-1), ValueError, "steps"),
    ],
)
def test_mistakes_are_refused_at_once(no_tasks, call, error, message):
    with no_tasks(), pytest.raises(error, match=message):
        call()
