"""Calls that PyTorch cannot see into are refused where they would drop a derivative, or record a
graph that never writes its result."""

import numpy as np
import pytest
import tilework as tw

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

MATRIX = np.array([[4.0, 1], [1, 3]])
CALLS = {
    "sparse": (lambda a: tw.BlockSparse(a[None], [0], [0, 1], (2, 2)) @ a, MATRIX @ MATRIX),
    "x-sparse": (lambda a: a @ tw.BlockSparse.from_dense(a), MATRIX @ MATRIX),
    "graph": (lambda a: 1.0 * tw.mutual_reach(a).to(a), np.ones((2, 2))),
}


@pytest.fixture
def a(torch, device):
    return torch.tensor(MATRIX, device=device)


@pytest.fixture(params=CALLS)
def name(request):
    return request.param


@pytest.fixture
def call(name):
    return CALLS[name][0]


def test_tangents(torch, a, call):
    from torch.autograd import forward_ad

    with forward_ad.dual_level():
        dual = forward_ad.make_dual(a, torch.ones_like(a))
        for mode in (torch.enable_grad, torch.no_grad):
            with mode(), pytest.raises(ValueError, match="forward-mode tangent"):
                call(dual)
        assert torch.equal(call(dual.detach()), call(a))


def test_functional_transforms(torch, a, call):
    for transformed in (
        lambda: torch.func.jvp(call, (a,), (a,)),
        lambda: torch.func.jacfwd(call)(a),
        lambda: torch.func.grad(lambda x: call(x).sum())(a),
        lambda: torch.func.functionalize(call)(a),
    ):
        with pytest.raises(TypeError, match=r"torch\.func"):
            transformed()
    with pytest.raises(TypeError, match="vmap"):
        torch.vmap(call)(a[None])


def test_constants_within_transforms(torch, a, name, call):
    expected = torch.as_tensor(CALLS[name][1], dtype=a.dtype, device=a.device)
    assert torch.allclose(torch.vmap(lambda x: x * call(a))(a.new_ones(1))[0], expected)
    with pytest.raises(TypeError, match=r"torch\.func"):
        torch.func.grad(lambda x: (x * call(a)).sum())(a)


@pytest.mark.parametrize("is_constant", [False, True])
def test_traces(torch, jit_trace, a, call, is_constant):
    from torch.fx.experimental.proxy_tensor import make_fx

    other = a.clone()

    def traced(x):
        return x + call(other if is_constant else x)

    class Module(torch.nn.Module):
        def forward(self, x):
            return traced(x)

    with pytest.raises(TypeError, match=r"torch\.jit\.trace"):
        jit_trace(traced, a)
    for options in (
        {},
        {"pre_dispatch": True},
        {"tracing_mode": "fake", "_allow_non_fake_inputs": True},
    ):
        with pytest.raises(TypeError, match="make_fx"):
            make_fx(traced, **options)(a)
    with pytest.raises(TypeError, match=r"torch\.export"):
        torch.export.export(Module(), (a,), strict=False)


def test_objects_made_earlier_are_not_traced_either(torch, jit_trace, a):
    sparse, graph = tw.BlockSparse.from_dense(a), tw.Graph.from_matrix(a)
    for call in (
        sparse.to_dense,
        lambda: (sparse @ sparse).data,
        lambda: tw.strong_components(graph),
    ):
        with pytest.raises(TypeError, match=r"torch\.jit\.trace"):
            jit_trace(lambda x, call=call: x + call(), a)


def test_fake_tensors(torch, a):
    from torch._subclasses import FakeTensorMode

    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        for x in (mode.from_tensor(a), a):
            with pytest.raises(TypeError, match="FakeTensor"):
                tw.strong_components(x)


def test_compiled_code_leaves_the_graph_for_us(torch, a, name, call):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: call(x * 1) * 1, backend="aot_eager")
    for scale in (2, 1):
        assert torch.equal(compiled(scale * a), call(scale * a))


def test_modes_that_record_nothing_are_let_be(torch, a, name, call):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False), torch.device(a.device):
        np.testing.assert_allclose(call(a).cpu(), CALLS[name][1], atol=1e-14)


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
def test_a_parameter_needs_gradients_to_be_off(torch, a, name, call, mode):
    parameter = torch.nn.Parameter(a)
    with getattr(torch, mode)():
        result = call(parameter)
    assert not result.requires_grad
    np.testing.assert_allclose(result.cpu(), CALLS[name][1], atol=1e-14)
    with pytest.raises(ValueError, match="requires a gradient"):
        call(parameter)


def test_a_parameter_as_out_and_as_sparse_data(torch, a):
    parameter = torch.nn.Parameter(a[None].clone())
    with torch.no_grad():
        assert tw.inv(parameter, out=parameter) is parameter
        sparse = tw.BlockSparse(parameter, [0], [0, 1], (2, 2))
        assert torch.allclose(sparse @ a, torch.eye(2).to(a))
    for use in (lambda: sparse @ a, lambda: sparse @ sparse, lambda: sparse.T, sparse.to_dense):
        with pytest.raises(ValueError, match="data requires a gradient"):
            use()


def test_a_function_with_its_own_rules_may_call_us(torch, a):
    class Inverse(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.inverse = tw.inv(x)
            return context.inverse.clone()

        @staticmethod
        def backward(context, change):
            return -context.inverse.mT @ change @ context.inverse.mT

        @staticmethod
        def jvp(context, change):
            return -context.inverse @ change @ context.inverse

    assert torch.autograd.gradcheck(Inverse.apply, a.requires_grad_(), check_forward_ad=True)


def test_lists_and_scales_are_checked_too(torch, jit_trace, a):
    with pytest.raises(ValueError, match="alpha requires a gradient"):
        tw.matmul(a, a, alpha=torch.tensor(2.0, requires_grad=True), out=a.clone())
    with pytest.raises(TypeError, match="traced; stack them"):
        jit_trace(lambda x: torch.as_tensor(tw.inv([[x, x]])), a.cpu())


@pytest.mark.parametrize("call", [tw.inv, lambda a, out: tw.matmul(a, a, out=out)])
def test_out_has_no_derivative(torch, a, call):
    with pytest.raises(ValueError, match=r"a has a forward-mode tangent, but .* out="):
        torch.func.jvp(lambda x: call(x, out=a.clone()), (a,), (a,))
    with pytest.raises(ValueError, match=r"a requires a gradient, but .* out="):
        torch.func.grad(lambda x: call(x, out=a.clone()).sum())(a)
    with pytest.raises(ValueError, match="out requires a gradient"):
        call(a, out=a.clone().requires_grad_())
