"""Fused functions in PyTorch, JAX, CuPy and Dask."""

import io

import numpy as np
import pytest
import tilework as tw
from fused import assert_agree, kalman, to_numpy, tracks

step = tw.fuse(kalman)


def score(a, b, scale):
    w = tw.solve(tw.matmul(a, a.mT) + a * a.mT * 0.1, b)
    return scale * (w * w).sum((-2, -1)) + tw.slogdet(a)[1], 2 * a


def systems(count=5):
    rng = np.random.default_rng(0)
    return np.eye(2) + 0.2 * rng.random((2, 2)), rng.random((count, 2, 1))


def test_every_library(transfers):
    to, _ = transfers
    arguments = [to(x) for x in tracks(100, 4, 2, np.float32)]
    results, info = step(*arguments, return_info=True)
    assert type(results[0]) is type(info) is type(arguments[0])
    assert_agree([*results, info], [*kalman(*arguments), np.zeros(100, np.int32)])
    assert_agree(tw.fuse(score)(*arguments[1::-1], 2), score(*arguments[1::-1], 2), 30_000)
    with pytest.raises(tw.LinAlgError, match="100 of 100"):
        step(*arguments[:-1], -1000 * arguments[-1])
    with pytest.raises(TypeError, match="but r is a NumPy array"):
        step(*arguments[:-1], np.eye(2))


def test_torch_checks_both_modes_and_second_derivatives(torch, device):
    """One result has no batch axes, so its cotangent must count once."""
    inputs = [
        torch.tensor(x, device=device, requires_grad=True) for x in (*systems(), np.float64(2))
    ]
    options = {"check_batched_grad": False, "fast_mode": True}
    assert torch.autograd.gradcheck(tw.fuse(score), inputs, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(tw.fuse(score), inputs, **options)


@pytest.mark.parametrize("n", [6, 9, 13])
def test_kalman_gradients_in_torch(torch, device, dtype, n):
    inputs = [torch.tensor(x, device=device, requires_grad=True) for x in tracks(99, n, 3, dtype)]

    def gradients(function):
        return torch.autograd.grad(sum((x * x).sum() for x in function(*inputs)), inputs)

    assert_agree(gradients(step), gradients(kalman))


@pytest.mark.parametrize("batch", [(), (3, 1)])
def test_a_large_shared_matrix_has_no_gradient_for_each_item_in_torch(torch, device, batch):
    def function(w, x):
        y = tw.solve(w + w.mT, tw.matmul(w.mT, torch.exp(x)), method="cholesky")
        return (y * y * x).sum((-2, -1))

    w = torch.eye(12, dtype=torch.float64) + 0.02 * torch.rand(*batch, 12, 12)
    inputs = [x.double().to(device).requires_grad_() for x in (w, torch.rand(40, 12, 1))]
    fused = tw.fuse(function)
    assert fused.explain(*inputs).count("an ordinary call") == 2
    compiled = torch.compile(fused, backend="aot_eager", fullgraph=True)
    expected, *found = (
        torch.autograd.grad(f(*inputs).sum(), inputs) for f in (function, fused, compiled)
    )
    for gradients in found:
        assert_agree(gradients, expected)


def test_torch_func(torch, device):
    a, b = (torch.tensor(x, device=device) for x in systems(20))
    many = torch.stack([a, a.mT, 2 * a])
    for transform in [
        lambda f: torch.vmap(f, (0, None, None))(many, b, 0.5),
        lambda f: torch.vmap(f, (None, 1, 0))(a, b.movedim(0, 1), b[:, 0, 0]),
        lambda f: [torch.func.hessian(lambda x: f(x, b, 2.0)[0].sum())(a)],
        lambda f: [torch.vmap(torch.func.grad(lambda x: f(x, b, 2.0)[0].sum()))(many)],
    ]:
        assert_agree(transform(tw.fuse(score)), transform(score))


def test_the_backward_pass_is_one_fused_call_in_torch(torch):
    arguments = [torch.tensor(x, requires_grad=True) for x in tracks(50, 3, 2)]
    calls = []

    class Counting(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, given=(), options=None):
            calls.append(str(function))
            return function(*given, **options or {})

    results = step(*arguments)
    with Counting():
        torch.autograd.backward(results, [x.detach() for x in results])
    assert [name for name in calls if "tilework" in name] == ["tilework.fused.default"]


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.gpu)])
def test_torch_compile(torch, device, backend):
    fused = tw.fuse(score)

    def loss(function, a, b, scale):
        return function(a, b, scale)[0].sum()

    torch._dynamo.reset()
    compiled = torch.compile(lambda *x: loss(fused, *x), backend=backend, fullgraph=True)
    for count, scale in [(20, 0.5), (31, 1.5), (45, 2.5)]:
        inputs = [torch.tensor(x, device=device, requires_grad=True) for x in systems(count)]
        found, expected = compiled(*inputs, scale), loss(score, *inputs, scale)
        assert_agree(
            [found, *torch.autograd.grad(found, inputs)],
            [expected, *torch.autograd.grad(expected, inputs)],
        )


def test_torch_compile_with_statuses_and_fixed_numbers(torch):
    @tw.fuse
    def powers(a, count):
        for _ in range(count):
            a = a @ a
        return tw.eigh(a)

    compiled = torch.compile(
        lambda a, n: powers(a, n, return_info=True), backend="aot_eager", fullgraph=True
    )
    a = torch.diag_embed(torch.rand(20, 2))
    for count in (1, 2, 3):
        result, info = compiled(a, count)
        assert_agree(
            [result.eigenvalues, info], [tw.eigvalsh(a ** (2**count)), np.zeros(20, np.int32)]
        )


def test_torch_export(torch):
    class Filter(torch.nn.Module):
        def forward(self, *arguments):
            return step(*arguments)

    arguments, file = tuple(map(torch.tensor, tracks(20, 3, 2))), io.BytesIO()
    torch.export.save(torch.export.export(Filter(), arguments), file)
    assert_agree(torch.export.load(file).module()(*arguments), kalman(*arguments))


def test_torch_constants_and_functions(torch):
    weights, a = torch.eye(2), torch.rand(20, 2, 2)

    def function(x):
        y = torch.cat([weights @ x.exp(), weights * x - tw.matmul(weights, x)], dim=-1)
        return torch.where(y > 1, y, torch.sqrt(abs(y))).sum(dim=-1, keepdim=True)

    def habits(x):
        with torch.no_grad():
            scale = 2 * x
        y = x.transpose(-1, -2).flip(-1) + torch.eye(x.size(-1), dtype=x.dtype, device=x.device)
        y = torch.tril(y, diagonal=-1) * x.detach() + x.clamp(min=0) * scale + x.clamp(max=0)
        return y + torch.ones_like(x.sqrt()) + x.clamp(min=0)

    assert_agree([tw.fuse(function)(a)], [function(a)])
    x = (a * (a > 0.5)).requires_grad_()
    found, expected = tw.fuse(habits)(x), habits(x)
    gradients = [torch.autograd.grad(y.sum(), x)[0] for y in (found, expected)]
    assert_agree([found, gradients[0]], [expected, gradients[1]])
    frozen = torch.nn.Parameter(torch.eye(2), requires_grad=False)
    for mistake, message in [(lambda y: y.max(-1)[0], "amax"), (lambda y: y @ frozen, "argument")]:
        with pytest.raises(TypeError, match=message):
            tw.fuse(mistake)(a)
    weights.requires_grad_()
    with pytest.raises(TypeError, match="pass it as an argument"):
        tw.fuse(lambda y: function(y))(a)


@pytest.mark.gpu
@pytest.mark.parametrize("n", [3, 20])
def test_a_torch_graph_captures_even_the_first_call(torch, n):
    arguments = [torch.tensor(x, device="cuda") for x in tracks(500, n, 2)]
    fused = tw.fuse(lambda scale, *rest: [scale * x + np.eye(n, 1) for x in kalman(*rest)])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results, _ = fused(0.375, *arguments, return_info=True)
    arguments[0] += 1
    graph.replay()
    assert_agree(results, [0.375 * to_numpy(x) + np.eye(n, 1) for x in kalman(*arguments)])


@pytest.fixture
def jax(device):
    module = pytest.importorskip("jax")
    with module.enable_x64(), module.default_device(module.devices(device)[0]):
        yield module


def test_jax_transforms(jax):
    a, b = map(jax.numpy.asarray, systems(20))
    many = jax.numpy.stack([a, a.mT, 2 * a])
    for transform in [
        lambda f: jax.jit(f)(a, b, 0.5),
        lambda f: jax.jit(lambda x: f(x.mT, np.asarray(b), 3))(a),
        lambda f: jax.vmap(f, (0, None, None))(many, b, 0.5),
        lambda f: [jax.hessian(lambda x: f(x, b, 2.0)[0].sum())(a)],
        lambda f: jax.grad(lambda *x: sum(y.sum() for y in f(*x)), (0, 1, 2))(a, b, 2.0),
        lambda f: jax.lax.scan(lambda c, x: (c + f(x, b, 1.0)[0], None), b[:, 0, 0], many)[:1],
    ]:
        assert_agree(transform(tw.fuse(score)), transform(score))


@pytest.mark.parametrize("n", [3, 20])
def test_jax_statuses_and_one_call_each_way(jax, n):
    arguments = [jax.numpy.asarray(x) for x in tracks(50, n, 2)]
    broken = [arguments[0], arguments[1].at[3].multiply(-1e6), *arguments[2:]]
    (x, _), info = jax.jit(lambda *x: step(*x, return_info=True))(*broken)
    assert np.flatnonzero(info).tolist() == np.flatnonzero(np.isnan(x).any((1, 2))).tolist() == [3]

    def gradient(function):
        return jax.jit(jax.grad(lambda *x: (function(*x)[0] ** 2).sum(), (1, 3)))

    assert gradient(step).lower(*arguments).as_text().count("custom_call @tilework") == 2
    assert_agree(gradient(step)(*arguments), gradient(kalman)(*arguments))


def test_jax_constants_may_be_made_within_jit(jax):
    fused = tw.fuse(lambda a, scale: a + scale * 2 * jax.numpy.eye(2))
    assert_agree([jax.jit(lambda a: fused(a, 1.5))(jax.numpy.ones((2, 2)))], [1 + 3 * np.eye(2)])


def test_jax_refuses_a_tracer_that_is_no_argument(jax):
    a = jax.numpy.ones((2, 2))
    with pytest.raises(TypeError, match="pass it as an argument"):
        jax.grad(lambda x: tw.fuse(lambda y: y * x)(a).sum())(a)


@pytest.mark.gpu
def test_cupy_is_asynchronous_on_its_own_stream():
    cupy = pytest.importorskip("cupy")
    arguments = [cupy.asarray(x) for x in tracks(100, 4, 2)]
    expected = step(*arguments)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        results, _ = step(*arguments, return_info=True)
        stream.end_capture().launch(stream)
        stream.synchronize()
    assert_agree(results, expected, 0)


def test_dask():
    da = pytest.importorskip("dask.array")
    x, p, z, *model = tracks(100, 3, 2)
    for given in [(x, p, z), (x[:6, None], p[0], z), (x[:6, None], p[None], z[0])]:
        lazy = [da.from_array(given[0], chunks=2), given[1], da.from_array(given[2], chunks=40)]
        results, info = step(*lazy, *model, return_info=True)
        expected, expected_info = step(*given, *model, return_info=True)
        assert [y.shape for y in (*results, info)] == [y.shape for y in (*expected, expected_info)]
        assert_agree(da.compute(*results, info), [*expected, expected_info])
    p[77] *= -1e6
    with pytest.raises(tw.LinAlgError, match="matrix 77"):
        step(x, da.from_array(p, chunks=30), z, *model)[0].compute()
    a, shared = da.from_array(np.float64([-1, 1, 1])[:, None, None], chunks=1), np.ones((1, 1, 1))
    results, _ = tw.fuse(lambda a, s: (tw.cholesky(a), 2 * s))(a, shared, return_info=True)
    assert_agree([results[1].compute()], [2 * shared])
    doubled = da.from_array(x, chunks=(30, 3, 1)).map_blocks(tw.fuse(lambda a: a + a), meta=x)
    assert_agree([doubled.compute()], [2 * x])
