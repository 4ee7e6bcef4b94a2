"""tw.matmul as its callers meet it: shapes, types, libraries, streams and errors."""

from functools import partial

import numpy as np
import pytest
import tilework as tw
from gemm_oracle import ISAS
from kernels import against_guard_pages, to_host


def integers(rng, *shapes, dtype=np.float32):
    return [rng.integers(-4, 5, shape).astype(dtype) for shape in shapes]


@pytest.mark.parametrize(
    "pair",
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((3, 5), (5,)),
        ((2, 4, 3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 1, 3, 5), (4, 5, 6)),
    ],
)
def test_shapes_are_those_of_numpy(xp, rng, pair):
    a, b = integers(rng, *pair)
    np.testing.assert_array_equal(
        to_host(tw.matmul(xp.asarray(a), xp.asarray(b))), a @ b, strict=True
    )


@pytest.mark.parametrize("types", ["fff", "fdd", "eff", "iid", "?dd", "Hfd"])
def test_the_wider_type_wins(types):
    product = tw.matmul(np.ones((2, 3), types[0]), np.ones((3, 2), types[1]))
    np.testing.assert_array_equal(product, np.full((2, 2), 3, types[2]), strict=True)


def test_lists_and_broadcast_views(rng):
    assert tw.matmul([[1, 2]], [[3], [4]], alpha=0.5).tolist() == [[5.5]]
    a, b = (np.broadcast_to(x, (3, 70, 70)) for x in integers(rng, (70,), (70, 1)))
    assert np.array_equal(tw.matmul(a, b), a @ b)


def test_results_stay_in_the_library(transfers, rng):
    send, fetch = transfers
    for pair in (((900, 800), (800, 700)), ((1000, 3, 3), (1000, 3, 3))):
        a, b = integers(rng, *pair)
        left = send(a)
        c = tw.matmul(left, send(b))
        assert (type(c), c.device, c.dtype) == (type(left), left.device, left.dtype)
        assert np.array_equal(fetch(c), a @ b)


@pytest.mark.gpu
def test_products_replay_from_a_graph(torch, rng):
    a, b = integers(rng, (1024, 1024), (1024, 1024))
    left, right = torch.zeros(a.shape, device="cuda"), torch.tensor(b, device="cuda")
    tw.matmul(left, right)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        c = tw.matmul(tw.matmul(left, right), right[:, :8])
    left.copy_(torch.tensor(a))
    graph.replay()
    assert np.array_equal(c.cpu().numpy(), a @ b @ b[:, :8])


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(512, 512), (100, 20_000)])
def test_products_in_a_graph_wait_for_copies_and_fills(torch, rng, dtype, shape):
    a, b = integers(rng, shape, shape[::-1], dtype=dtype)
    source, right = torch.tensor(a, device="cuda"), torch.tensor(b, device="cuda")
    left = torch.zeros_like(source)
    tw.matmul(left, right, precision="native")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        copied = tw.matmul(left.copy_(source), right, precision="native")
        cleared = tw.matmul(left.zero_(), right, precision="native")
    for _ in range(3):
        graph.replay()
        assert np.array_equal(copied.cpu().numpy(), a @ b)
        assert not cleared.any()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("kind", "precision"), [("float32", "auto"), ("float32", "native"), ("float64", "native")]
)
def test_chained_products_wait_for_each_other_and_not_for_the_gpu(torch, kind, precision):
    shift = torch.eye(1024, device="cuda", dtype=getattr(torch, kind)).roll(1, 0)
    shifted = partial(tw.matmul, shift, precision=precision)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda.synchronize()
        x = shifted(shifted(shifted(shift)))
        torch.cuda._sleep(10**9)
        for _ in range(40):
            x = shifted(x)
        assert not stream.query()
        assert torch.equal(x, shift.roll(43, 0))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("device", ["cpu"])
def test_nothing_outside_is_read(force, isa, dtype, rng):
    force("gemm", None, isa)
    squares = [(shape, shape) for shape in ((13, 13), (67, 67), (21, 3, 3))]
    thin = [((9, k), (k, n)) for k in (3, 77) for n in (1, 2, 5)] + [((1, 13), (13, 37))]
    for pair in squares + thin:
        a, b = integers(rng, *pair, dtype=dtype)
        for left, right in zip(against_guard_pages(a), against_guard_pages(b), strict=True):
            assert np.array_equal(tw.matmul(left, right), a @ b)
            assert np.array_equal(tw.matmul(right.mT, left.mT), (a @ b).mT)


def test_bad_calls():
    a, square = np.ones((2, 3)), np.ones((3, 3))
    for call, error, cause in [
        (lambda: tw.matmul(a, a), ValueError, r"\(2, 3\) and \(2, 3\)"),
        (lambda: tw.matmul(a, 2.0), ValueError, r"\(2, 3\) and \(\).*scalar"),
        (lambda: tw.matmul(a, square, precision="half"), ValueError, "'half'"),
        (lambda: tw.matmul(a, square, beta=1), ValueError, "needs out"),
        (lambda: tw.matmul(a, square, out=a), ValueError, "the result overlaps"),
        (lambda: tw.matmul(a, square, out=a.astype("f")), TypeError, "float32"),
        (lambda: tw.matmul(a, square, out=np.broadcast_to(1.0, (2, 3))), ValueError, "read-only"),
        (lambda: tw.matmul(a, square * 1j, out=np.ones((2, 3))), TypeError, "complex128"),
        (lambda: tw.matmul(a, square, alpha="2"), TypeError, "real number"),
        (lambda: tw.matmul(a, square, alpha=1j), TypeError, "alpha must be real"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert (a == 1).all()
