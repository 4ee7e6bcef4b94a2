"""The batched calls on Dask arrays give the bits of the plain ones."""

import inspect
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import tilework as tw
import tilework.dask as twd
from oracle import random_spd

CALLS = [
    ("cholesky", {}),
    ("cholesky", {"upper": True}),
    ("inv", {}),
    ("inv", {"method": "cholesky", "upper": True}),
    ("det", {}),
    ("slogdet", {"pivot": "complete"}),
    ("eigh", {"upper": True}),
    ("eigvalsh", {}),
    ("svd", {}),
    ("cond", {}),
    ("polar", {"proper": True}),
    ("qr", {}),
    ("pinv", {"rtol": 0.5}),
]


def lazy(x, chunks):
    return da.from_array(x, chunks, asarray=False)


def flat(results):
    return [x for part in results for x in flat(part)] if isinstance(results, tuple) else [results]


def assert_same(host, found, expected):
    """Also chunk by chunk, since a wrong description of those would not show in the whole."""
    for one, other in zip(flat(found), flat(expected), strict=True):
        kind = np.ndarray if isinstance(other, np.generic) else type(other)  # a meta is no scalar
        assert (one.shape, one.dtype, type(one._meta)) == (other.shape, other.dtype, kind)
        np.testing.assert_array_equal(host(one.compute()), host(other), strict=True)
        last = one.blocks[(-1,) * one.ndim] if one.ndim else one
        assert last.compute().shape == last.shape


@pytest.mark.parametrize(
    "name", sorted({"cho_solve", "solve", "solve_triangular", "svdvals", "lstsq", *dict(CALLS)})
)
def test_the_arguments_are_the_same(name):
    ours, plain = (inspect.signature(getattr(x, name)).parameters.values() for x in (twd, tw))
    assert [(p.name, p.kind, p.default) for p in ours] == [
        (p.name, p.kind, p.default) for p in plain
    ]


@pytest.mark.parametrize(("name", "options"), CALLS)
@pytest.mark.parametrize(
    ("batch", "chunks"),
    [((100,), (33, 5, 5)), ((6, 7), (4, 3, 5, 5)), ((20,), (7, 2, 3)), ((), -1), ((0,), -1)],
)
def test_one_operand(xp, host, no_tasks, rng, dtype, name, options, batch, chunks):
    a = xp.asarray(random_spd(rng, batch, 5, dtype) + np.tri(5, dtype=dtype) / 4)
    for extra in ({}, {"return_info": True}):
        with no_tasks():
            found = getattr(twd, name)(lazy(a, chunks), **options, **extra)
        assert_same(host, found, getattr(tw, name)(a, **options, **extra))


@pytest.mark.parametrize(
    ("batch", "a_chunks", "b_shape", "b_chunks", "vectors"),
    [
        ((50,), (20, 4, 4), (50, 4, 3), (15, 4, 3), False),
        ((50,), (20, 2, 4), (50, 4, 7), (50, 3, 2), False),
        ((50,), (20, 4, 4), (50, 4), (20, 2), True),
        ((4,), (3, 4, 4), (4, 4), -1, True),
        ((4,), (3, 4, 4), (4, 4), -1, False),
        ((50,), (20, 4, 4), (4,), 2, False),
        ((), -1, (50, 4), (20, 4), True),
        ((), -1, (4, 100), (4, 30), False),
        ((), -1, (4,), -1, False),
        ((5, 1), (2, 1, 4, 4), (6, 4, 2), (4, 4, 2), False),
        ((1,), -1, (0, 4, 2), -1, False),
    ],
)
@pytest.mark.parametrize("method", ["partial", "complete", "cholesky", "factored", "triangular"])
def test_solves(xp, host, no_tasks, rng, batch, a_chunks, b_shape, b_chunks, vectors, method):
    a, b = xp.asarray(random_spd(rng, batch, 4, np.float32)), xp.asarray(rng.random(b_shape))
    name, options = {
        "factored": ("cho_solve", {}),
        "triangular": ("solve_triangular", {"upper": True, "unit_diagonal": True}),
    }.get(method, ("solve", {"method": method}))
    for extra in ({"vectors": vectors}, {"vectors": vectors, "return_info": True}):
        with no_tasks():
            found = getattr(twd, name)(lazy(a, a_chunks), lazy(b, b_chunks), **options, **extra)
        assert_same(host, found, getattr(tw, name)(a, b, **options, **extra))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("svd", "svdvals", "cond", "qr", "pinv")),
        ("svd", {"full_matrices": False}),
        ("qr", {"mode": "complete"}),
        ("qr", {"mode": "r"}),
    ],
)
@pytest.mark.parametrize(
    ("shape", "chunks"), [((9, 5, 2), (4, 3, 2)), ((3, 4, 1, 3), 2), ((2, 5), -1), ((0, 3, 2), -1)]
)
def test_rectangles(xp, host, no_tasks, rng, name, options, shape, chunks):
    a = xp.asarray(rng.random(shape))
    for extra in ({}, {"return_info": True}):
        with no_tasks():
            found = getattr(twd, name)(lazy(a, chunks), **options, **extra)
        assert_same(host, found, getattr(tw, name)(a, **options, **extra))


@pytest.mark.parametrize(
    ("a_shape", "a_chunks", "b_shape", "b_chunks", "vectors"),
    [
        ((50, 6, 3), (20, 6, 3), (50, 6, 2), (20, 6, 2), False),
        ((50, 3, 6), (20, 2, 4), (50, 3, 7), (15, 2, 3), False),
        ((50, 6, 3), (20, 6, 3), (50, 6), (20, 6), True),
        ((50, 3, 6), (20, 3, 6), (3,), 2, False),
        ((6, 3), -1, (50, 6), (20, 6), True),
        ((6, 3), -1, (6, 100), (6, 30), False),
        ((4, 4), -1, (4,), -1, False),
        ((1, 6, 3), -1, (5, 6, 2), -1, False),
        ((5, 1, 6, 3), (2, 1, 6, 3), (6, 6, 2), (4, 6, 2), False),
        ((1, 6, 3), -1, (0, 6, 2), -1, False),
    ],
)
def test_least_squares(xp, host, no_tasks, rng, a_shape, a_chunks, b_shape, b_chunks, vectors):
    """The tolerance lowers some of the ranks."""
    a, b = xp.asarray(rng.random(a_shape, np.float32)), xp.asarray(rng.random(b_shape))
    for extra in ({"vectors": vectors}, {"vectors": vectors, "rtol": 0.2, "return_info": True}):
        with no_tasks():
            found = twd.lstsq(lazy(a, a_chunks), lazy(b, b_chunks), **extra)
        assert_same(host, found, tw.lstsq(a, b, **extra))


def test_empty_matrices_in_several_chunks():
    a = lazy(np.ones((8, 5, 3)), 2)[:, :0]
    assert twd.svdvals(a).compute().shape == (8, 0)
    with pytest.raises(tw.LinAlgError, match=r"empty.*\(8, 0, 3\)"):
        twd.cond(a)


def test_decompositions_have_named_parts_and_name_their_failures():
    a = np.tile(np.eye(2), (10, 1, 1))
    a[7] = np.inf
    for call, kind in (
        (twd.eigh, tw.EighResult),
        (twd.svd, tw.SVDResult),
        (twd.polar, tw.PolarResult),
        (twd.qr, tw.QRResult),
        (lambda x, **options: twd.lstsq(x, np.ones(2), **options), tw.LstsqResult),
    ):
        result, (reported, info) = call(lazy(a, 4)), call(lazy(a, 4), return_info=True)
        assert type(result) is type(reported) is kind
        assert np.flatnonzero(info.compute()).tolist() == [7]
        with pytest.raises(twd.ChunkError, match=r"matrix 7 \(NaN or an infinity\)"):
            result[-1].compute()


def made_by_blocks(x, chunks):
    def make(block_info=None):
        return x[tuple(slice(*span) for span in block_info[None]["array-location"])]

    return da.map_blocks(make, chunks=lazy(x, chunks).chunks, meta=x[(slice(0),) * x.ndim])


MAKERS = {
    "blocks": made_by_blocks,
    "elementwise": lambda x, chunks: da.zeros(x.shape, chunks=chunks) + lazy(x, chunks),
    "transposed": lambda x, chunks: made_by_blocks(x.T, chunks[::-1]).T,
}


@pytest.mark.parametrize("make_b", MAKERS)
@pytest.mark.parametrize("make_a", MAKERS)
@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((6,), (6,)), ((1,), (6,)), ((6,), (1,)), ((), (6,)), ((4, 1), (6,))]
)
def test_operands_that_dask_may_fuse(rng, make_a, make_b, a_batch, b_batch):
    a, b = rng.random((*a_batch, 3, 3)), rng.random((*b_batch, 3, 4))
    lazy_a = MAKERS[make_a](a, (2,) * len(a_batch) + (3, 3))
    lazy_b = MAKERS[make_b](b, (2, 3, 2))
    assert_same(np.asarray, twd.solve(lazy_a, lazy_b), tw.solve(a, b))
    assert_same(np.asarray, twd.slogdet(lazy_a), tw.slogdet(a))


@pytest.mark.parametrize("make", [made_by_blocks, lambda x, at: da.ones(x.shape, chunks=at) + 1])
def test_a_solve_makes_both_operands_in_its_own_task(rng, make):
    a, b = make(rng.random((8, 1, 1)), (2, 1, 1)), make(rng.random((8, 1)), (2, 1))
    (x,) = dask.optimize(twd.solve(a, b, vectors=True))
    assert sum(type(task).__name__ == "Task" for task in dict(x.dask).values()) == 4


def test_an_operand_that_broadcasts_is_made_once():
    made, meta = [], np.empty((0, 0, 0))
    a = da.map_blocks(lambda: made.append(1) or np.eye(2)[None], chunks=((1,), 2, 2), meta=meta)
    b = da.map_blocks(lambda: np.ones((2, 2, 1)), chunks=((2, 2, 2), 2, 1), meta=meta)
    np.testing.assert_array_equal(twd.solve(a, b).compute(), np.ones((6, 2, 1)), strict=True)
    assert made == [1]


def test_plain_operands_and_out():
    a = da.from_array(np.tile([[2, 0], [0, 4]], (5, 1, 1)), (2, 2, 2))
    assert twd.solve(a, [2, 8]).compute().tolist() == [[1, 2]] * 5
    assert twd.det([[1, 2], [3, 4]]).compute() == pytest.approx(-2)
    floats = a.astype(float)
    assert twd.inv(floats, out=floats) is floats
    assert floats.compute().tolist() == [[[0.5, 0], [0, 0.25]]] * 5


def test_a_chunk_is_factored_once_for_all_results(monkeypatch):
    sizes, plain = [], tw.slogdet
    monkeypatch.setattr(
        "tilework._lu.slogdet", lambda a, **options: sizes.append(len(a)) or plain(a, **options)
    )
    dask.compute(twd.slogdet(da.ones((5, 2, 2), chunks=(3, 2, 2)), return_info=True))
    assert sorted(sizes) == [0, 2, 3]  # the empty one finds the type


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (twd.cholesky, "not positive definite"),
        (twd.inv, "singular or not finite"),
        (lambda a, **options: twd.solve(a, a.rechunk({-1: 2}), **options), "singular"),
        (lambda a, **options: twd.solve(a, a[..., 0], vectors=True, **options), "singular"),
    ],
)
@pytest.mark.parametrize(
    ("batch", "chunks", "index"), [((100,), (30,), 77), ((6, 7), (4, 3), (5, 4))]
)
def test_failures_are_named_in_the_whole_batch(xp, host, rng, call, fault, batch, chunks, index):
    a, expected = random_spd(rng, batch, 3, np.float64), np.zeros(batch, np.int32)
    a[index], expected[index] = np.diag([1, 0, 1]), 2
    a = lazy(xp.asarray(a), (*chunks, 3, 3))
    with pytest.raises(tw.LinAlgError, match=f"in one chunk is {fault}") as caught:
        call(a).compute()
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert f"matrix {index} (pivot 2)" in str(error)
        np.testing.assert_array_equal(error.info, expected, strict=True)
    result, info = map(host, dask.compute(*call(a, return_info=True)))
    np.testing.assert_array_equal(info, expected)
    np.testing.assert_array_equal(np.isnan(result).reshape(*batch, -1).any(axis=-1), expected != 0)


def test_elimination_without_pivoting(rng):
    a = rng.random((10, 3, 3)) + 3 * np.eye(3)
    found = twd.solve(lazy(a, 4), a, method="unpivoted"), twd.det(lazy(a, 4), pivot="none")
    expected = tw.solve(a, a, method="unpivoted"), tw.det(a, pivot="none")
    assert all(map(np.array_equal, dask.compute(*found), expected))
    a[7] = 0
    with pytest.raises(twd.ChunkError, match=r"matrix 7 \(pivot 1\); pivoting was turned off"):
        twd.inv(lazy(a, 4), method="unpivoted").compute()


def test_a_failure_in_one_matrix_or_a_vast_batch():
    with pytest.raises(tw.LinAlgError, match=r"the matrix is not positive") as caught:
        twd.cholesky(np.ones((2, 2))).compute()
    assert caught.value.info == 2
    vast = da.ones((10**13, 2, 2), chunks=((10**13 - 3, 3), 2, 2))
    with pytest.raises(tw.LinAlgError, match=r"3 of 3 .* matrix 9999999999997 \(pivot 2\)"):
        twd.cholesky(vast).blocks[1].compute()


A = da.ones((6, 3, 3), chunks=(2, 3, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: twd.det(A[:, :2]), ValueError, r"square matrices.*\(6, 2, 3\)"),
        (lambda: twd.solve(A, A[:, 0]), ValueError, "vectors=True"),
        (lambda: twd.eigh(A[:, :2]), tw.LinAlgError, r"square matrices.*\(6, 2, 3\)"),
        (lambda: twd.svd(A[0, 0]), tw.LinAlgError, r"shape \(3,\)"),
        (lambda: twd.qr(A, mode="raw"), ValueError, "'raw'"),
        (lambda: twd.pinv(A, rtol=-1), ValueError, "rtol must be at least 0"),
        (lambda: twd.lstsq(A[..., :2], A[:, 0]), ValueError, "vectors=True"),
        (lambda: twd.lstsq(A, A[:, 0], vectors="no"), TypeError, "True or False"),
        (lambda: twd.cond(A[:, :0]), tw.LinAlgError, "empty"),
        (lambda: twd.eigvalsh(A, upper="L"), TypeError, "True or False"),
        (lambda: twd.solve(A, A[:4]), ValueError, "do not broadcast"),
        (lambda: twd.inv(A, method="qr"), ValueError, "'qr'"),
        (lambda: twd.slogdet(A, pivot="rook"), ValueError, "'rook'"),
        (lambda: twd.cholesky(A.astype(np.clongdouble)), TypeError, "long double"),
        (lambda: twd.inv(A[A[:, 0, 0] > 0]), ValueError, "a.compute_chunk_sizes"),
        (lambda: twd.inv(A, out=np.empty(A.shape)), TypeError, "must be a Dask array"),
        (lambda: twd.inv(A, out=A[:2]), ValueError, "out has shape"),
        (lambda: twd.inv(A, out=A.astype("f4")), TypeError, "out has dtype"),
    ],
)
def test_mistakes_are_refused_at_once(no_tasks, call, error, message):
    with no_tasks(), pytest.raises(error, match=message):
        call()


def test_masked_entries_are_refused():
    with pytest.raises(ValueError, match="masked"):
        twd.det(np.ma.masked_equal(np.eye(2), 0)).compute()
