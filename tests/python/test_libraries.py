"""PyTorch, CuPy and JAX arrays: results stay in their library, device and stream."""

import numpy as np
import pytest
import tilework as tw
from oracle import assert_factors, assert_lu, assert_solves, random_general, random_spd
from tilework import _libraries

RNG = np.random.default_rng(6)
A = random_spd(RNG, 50, 9, np.float32)
B = RNG.standard_normal((50, 9, 2)).astype(np.float32)
BUSY_CYCLES = 500_000_000  # about a quarter of a second
gpu = pytest.mark.gpu


def test_results_stay_in_the_library(transfers):
    send, fetch = transfers
    a, b = send(A), send(B)
    factor, info = tw.cholesky(a, return_info=True)
    x = tw.solve(a, b, method="cholesky")
    for result in (factor, info, x):
        assert (type(result), result.device) == (type(a), a.device)
    assert (fetch(info).dtype, fetch(info).tolist()) == (np.int32, [0] * 50)
    assert_factors(A, fetch(factor))
    assert_solves(A, B, fetch(x))
    assert_solves(A, B, fetch(tw.cho_solve(factor, b)))
    assert (fetch(a) == A).all()


@pytest.mark.parametrize("pivot", ["partial", "complete"])
@pytest.mark.parametrize("n", [9, 250])
def test_lu_results_stay_in_the_library(transfers, pivot, n):
    send, fetch = transfers
    a = np.linalg.qr(random_general(RNG, 4, n, np.float32)).Q
    sent, lu = send(a), tw.lu_factor(send(a), pivot=pivot)
    part = tw.LU(lu.factors[::2], lu.rows[::2], lu.cols[::2])
    solutions = [tw.lu_solve(part, sent[::2]), tw.solve(sent[0], sent[0], method=pivot)]
    numbers = [tw.det(sent, pivot=pivot), *tw.slogdet(sent, pivot=pivot), part.rank()]
    for result in (lu.factors, lu.rows, lu.cols, lu.info, tw.inv(sent), *solutions, *numbers):
        assert (type(result), result.device) == (type(sent), sent.device)
    assert_lu(
        a, tw.LU(fetch(lu.factors), fetch(lu.rows), fetch(lu.cols) if pivot == "complete" else None)
    )
    assert all(np.abs(fetch(x) - np.eye(n)).max() < 1e-4 for x in solutions)
    sign = np.linalg.slogdet(a).sign
    for found, expected in zip(numbers, (sign, sign, 0, n), strict=True):
        assert np.abs(fetch(found) - expected).max() < 1e-3
    with pytest.raises(ValueError, match="no permutation"):
        tw.lu_solve(tw.LU(lu.factors, send(np.zeros((4, n), np.int16))), sent)


def test_views_shapes_and_types(transfers):
    send, fetch = transfers
    assert_factors(A[1::3], fetch(tw.cholesky(send(A)[1::3].swapaxes(1, 2))))
    x = tw.solve(send(A), send(B[0, :, 0]), method="cholesky")
    assert_solves(A, B[0, :, :1], fetch(x)[..., None])
    assert fetch(tw.cholesky(send(A[:0]))).shape == (0, 9, 9)
    assert fetch(tw.cholesky(send(np.array([[4]], np.int32)))).tolist() == [[2]]
    assert fetch(tw.cholesky(send(np.array([[4]], np.float16)))).dtype == np.float32
    large = random_spd(RNG, 2, 400, np.float32)
    assert_factors(large, fetch(tw.cholesky(send(large))))


@pytest.mark.parametrize("count", [50, 1024, 1025, 600_000])
def test_failures_and_mixed_libraries(transfers, count):
    send, fetch = transfers
    a = A[np.arange(count) % 50, :4, :4]
    a[7, 3, 3] = -1
    with pytest.raises(tw.LinAlgError, match=r"matrix 7 \(pivot 4\)") as raised:
        tw.cholesky(send(a))
    assert fetch(raised.value.info).tolist() == [4 * (m == 7) for m in range(count)]
    with pytest.raises(TypeError, match="b is a"):
        tw.solve(send(A), B, method="cholesky")


def test_save_takes_any_library(transfers, tmp_path):
    tw.save(tmp_path / "a.npy", transfers[0](A))
    assert (np.load(tmp_path / "a.npy") == A).all()


def test_torch_in_place_and_gradients(torch, device):
    a = torch.tensor(A, device=device)
    assert tw.cholesky(a, out=a) is a
    assert_factors(A, a.cpu().numpy())
    with pytest.raises(ValueError, match=r"a requires a gradient, but .* out= have no derivative"):
        tw.cholesky(a.requires_grad_(), out=torch.empty_like(a))


def test_torch_without_dlpacks_exchange_table(torch, monkeypatch):
    a = torch.tensor(A)[1::3].mT
    monkeypatch.setattr(_libraries.library_of(a), "exchange_table", None)
    assert_factors(A[1::3], tw.cholesky(a).numpy())


def test_jax_arrays_are_never_written():
    jax = pytest.importorskip("jax")
    a = jax.device_put(A, jax.devices("cpu")[0])
    with pytest.raises(TypeError, match="immutable"):
        tw.cholesky(a, out=a)


@gpu
def test_mixed_devices(torch):
    with pytest.raises(ValueError, match="a is on cuda:0, but b is on cpu"):
        tw.solve(torch.tensor(A).cuda(), torch.tensor(B), method="cholesky")


@gpu
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_calls_follow_the_current_stream_without_waiting(torch, library):
    source, a = torch.tensor(A).cuda(), torch.zeros(A.shape, device="cuda")
    stream, operand = torch.cuda.Stream(), a
    current = torch.cuda.stream(stream)
    if library == "cupy":
        cupy = pytest.importorskip("cupy")
        operand, current = cupy.from_dlpack(a), cupy.cuda.Stream(non_blocking=True)
        stream = torch.cuda.ExternalStream(current.ptr)
    with current, torch.cuda.stream(stream):
        tw.cholesky(operand, return_info=True)  # loading a kernel may wait
        torch.cuda.synchronize()
        torch.cuda._sleep(BUSY_CYCLES)
        a.copy_(source)
        factor, _ = tw.cholesky(operand, return_info=True)
        assert not stream.query()
        stream.synchronize()
        assert_factors(A, np.array(factor.tolist(), np.float32))


@gpu
def test_jax_orders_our_work_after_and_before_its_own():
    jax = pytest.importorskip("jax")
    a = jax.numpy.tile(jax.device_put(A), (4000, 1, 1))
    sums = [tw.cholesky(a * 4.0**k, return_info=True)[0][-50:] / 2.0**k for k in range(8)]
    for result in sums:
        assert_factors(A, np.asarray(result))


@gpu
@pytest.mark.parametrize("n", [6, 100, 400])
def test_a_call_replays_from_a_graph(torch, n):
    first, second = random_spd(RNG, (2, 5), n, np.float32)
    a = torch.tensor(first).cuda()
    tw.cholesky(a)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        unchecked = tw.cholesky(-a)
        factor, info = tw.cholesky(a, return_info=True)
    a.copy_(torch.tensor(second))
    graph.replay()
    assert_factors(second, factor.cpu().numpy())
    assert info.tolist() == [0] * 5
    assert unchecked.isnan().all()


@gpu
@pytest.mark.parametrize("n", [6, 20, 100, 250])
def test_lu_calls_replay_from_a_graph(torch, n):
    first, second = np.linalg.qr(random_general(RNG, (2, 20), n, np.float32)).Q
    a = torch.tensor(first).cuda()

    def calls():
        lu = tw.lu_factor(a)
        copies = a[0].expand(a.shape)
        shared = [tw.solve(x, copies[..., :1], return_info=True)[0] for x in (a[0], copies)]
        return tw.lu_solve(lu, a, return_info=True)[0], *shared, tw.det(a)

    calls()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        *solutions, determinants = calls()
    a.copy_(torch.tensor(second))
    graph.replay()
    assert all(np.abs(x.cpu().numpy() - np.eye(n, x.shape[-1])).max() < 1e-4 for x in solutions)
    assert np.abs(determinants.cpu().numpy() - np.linalg.det(second)).max() < 1e-3


def test_a_matrix_of_our_own_serves_any_library(transfers, request):
    there, back = transfers
    device = request.node.callspec.params["transfers"][1]
    matrix = tw.BlockSparse(np.full((1, 2, 2), 3, np.float32), [0], [0, 1], (2, 2)).to(device)
    assert back(matrix @ there(np.ones(2, np.float32))).tolist() == [6, 6]
