"""Derivatives in PyTorch agree with finite differences and with its own calls."""

import functools

import numpy as np
import pytest
import tilework as tw
from differentiable import CASES, SHAPES, cofactors, operands, singular_matrices

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture
def leaves(torch, device):
    return lambda *arrays: [torch.tensor(x, device=device, requires_grad=True) for x in arrays]


@pytest.fixture(params=CASES)
def pair(request, torch):
    return [functools.partial(call, torch) for call in CASES[request.param]]


@pytest.mark.parametrize("shape", SHAPES)
def test_finite_differences(torch, leaves, pair, shape):
    inputs = leaves(*operands(shape))
    fast = {"fast_mode": shape != "plain", "check_batched_grad": shape == "plain"}
    assert torch.autograd.gradcheck(pair[0], inputs, check_forward_ad=True, **fast)
    assert torch.autograd.gradgradcheck(pair[0], inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("shape", ["broadcast", ((3,), (3,), 33, 2), ((1,), (1,), 260, 1)], ids=str)
def test_against_pytorch_to_second_order(torch, leaves, pair, shape):
    """The larger solves keep their factors."""
    inputs, found = leaves(*operands(shape)), []
    for call in pair:
        result = call(*inputs)
        first = torch.autograd.grad(result.sin().sum(), inputs[0], create_graph=True)[0]
        second = torch.autograd.grad((first**2).sum(), inputs, materialize_grads=True)
        tangents = tuple(x.detach().cos() for x in inputs)
        found.append([result, first, *second, torch.func.jvp(call, tuple(inputs), tangents)[1]])
    for ours, theirs in zip(*found, strict=True):
        assert (ours - theirs).norm() <= 1e-8 * theirs.norm()


@pytest.mark.parametrize("outer", ["jacfwd", "jacrev"])
@pytest.mark.parametrize("inner", ["jacfwd", "jacrev"])
def test_hessians_in_every_order(torch, device, pair, outer, inner):
    a, b = (torch.tensor(x, device=device) for x in operands(((), (), 4, 1)))
    transform = lambda f: getattr(torch.func, outer)(getattr(torch.func, inner)(f))  # noqa: E731
    ours = transform(lambda x: pair[0](x, b).sin().sum())(a)
    theirs = torch.autograd.functional.hessian(lambda x: pair[1](x, b).sin().sum(), a)
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("shape", [((), (), 4, 1), ((), (3,), 4, 1)], ids=str)
def test_vectorized_hessians_of_a_loss_with_zero_tensors(torch, device, pair, shape):
    """The second derivative of abs is a tensor without memory."""
    a, b = (torch.tensor(x, device=device) for x in operands(shape))
    hessian = torch.autograd.functional.hessian
    ours, theirs = (lambda x, f=f: (f(x, b) + 0.1).abs().sum() for f in pair)
    torch.testing.assert_close(hessian(ours, a), hessian(theirs, a))
    torch.testing.assert_close(hessian(ours, a, vectorize=True), hessian(theirs, a))


def test_a_singular_member_changes_no_other_cofactors(torch, leaves):
    a = operands(((3,), (), 5, 1))[0]
    b = a.copy()
    b[1, 0] = 0
    first, second = (torch.autograd.grad(tw.det(x).sum(), x)[0] for x in leaves(a, b))
    assert torch.equal(first[::2], second[::2])
    np.testing.assert_allclose(second[1].cpu(), cofactors(b[1]), atol=1e-9)


def test_cofactors_of_nearly_singular_matrices(torch, leaves, rng):
    a = rng.standard_normal((20, 6, 5)) @ rng.standard_normal((20, 5, 6))
    (x,) = leaves(a)
    tw.det(x).sum().backward()
    np.testing.assert_allclose(x.grad.cpu(), [cofactors(m) for m in a], atol=1e-10)


@pytest.mark.parametrize("a", [*singular_matrices()], ids=lambda a: str(a.shape))
def test_determinants_of_singular_matrices(torch, leaves, a):
    (x,) = leaves(a)
    tw.det(x).backward()
    np.testing.assert_allclose(x.grad.cpu(), cofactors(a), atol=1e-10)
    assert torch.autograd.gradgradcheck(tw.det, x, check_fwd_over_rev=True, fast_mode=True)


def test_cofactors_of_a_determinant_that_underflows(torch, device):
    a = (1e-12 * torch.eye(4, device=device)).requires_grad_()
    tw.det(a).backward()
    np.testing.assert_allclose(a.grad.cpu(), 1e-36 * np.eye(4), rtol=1e-6)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_hessian_of_the_determinant_at_the_identity(torch, device, n):
    e = torch.eye(n, dtype=torch.float64, device=device)
    expected = torch.einsum("ij,kl->ijkl", e, e) - torch.einsum("il,jk->ijkl", e, e)
    torch.testing.assert_close(torch.func.hessian(tw.det)(e), expected)


def test_third_derivative_of_the_determinant(torch, leaves):
    gradient = torch.func.grad(tw.det)
    assert torch.autograd.gradgradcheck(gradient, leaves(operands(((), (), 4, 1))[0]))


def test_known_values(torch, leaves):
    a, t = leaves([[4.0, 99], [1, 3]], np.float64(0.7))
    (2 * tw.cholesky(a).diagonal().log().sum()).backward()
    np.testing.assert_allclose(a.grad.cpu(), np.array([[3, -1], [-1, 4]]) / 11, rtol=1e-6)
    corner, rest = t.new_tensor([[1, 0], [0, 0]]), t.new_tensor([[2, 1], [1, 3]])
    second = torch.func.hessian(lambda t: tw.slogdet(t * corner + rest).logabsdet)(t)
    assert second.item() == pytest.approx(-0.178536005)


@pytest.mark.parametrize("shapes", [((3,), (3,)), ((2, 4, 3), (3,)), ((3,), (2, 3, 4))], ids=str)
def test_products_of_vectors_with_a_tensor_as_alpha(torch, leaves, rng, shapes):
    inputs = leaves(*map(rng.standard_normal, (*shapes, ())))
    call = lambda a, b, alpha: tw.matmul(a, b, alpha=alpha)  # noqa: E731
    torch.testing.assert_close(call(*inputs), inputs[2] * (inputs[0] @ inputs[1]))
    assert torch.autograd.gradcheck(call, inputs, check_forward_ad=True)


@pytest.mark.parametrize("shapes", [((3, 1, 9, 9), (5, 9, 2)), ((4, 2, 2, 9), (2, 9, 8))], ids=str)
def test_a_shared_operand_is_summed_by_one_product(torch, leaves, rng, shapes):
    inputs = leaves(*map(rng.standard_normal, shapes))
    found = [torch.autograd.grad(f(*inputs).sin().sum(), inputs) for f in (tw.matmul, torch.matmul)]
    torch.testing.assert_close(*found)


@pytest.mark.large
def test_one_matrix_against_many_vectors_makes_no_batch_of_gradients(torch, leaves):
    a, b = leaves(*operands(((), (200_000,), 128, 1)))  # that batch would be 26 GB
    tw.solve(a, b).sum().backward()
    expected = torch.autograd.grad(torch.linalg.solve(a, b.sum(0)).sum(), a)[0]
    torch.testing.assert_close(a.grad, expected)


@pytest.mark.parametrize("shape", [((0,), (0,), 5, 2), ((2,), (2,), 0, 2)], ids=str)
def test_empty_arrays(torch, leaves, pair, shape):
    inputs = leaves(*operands(shape))
    if pair[0].func is CASES["cond"][0] and shape[2] == 0:
        with pytest.raises(tw.LinAlgError, match="not defined on empty"):
            pair[0](*inputs)
        return
    pair[0](*inputs).sum().backward()
    assert inputs[0].grad.shape == inputs[0].shape


@pytest.mark.parametrize("n", [3, 130])
@pytest.mark.parametrize("method", ["partial", "unpivoted", "cholesky"])
def test_a_failed_matrix_spoils_no_other_gradient(torch, leaves, method, n):
    matrices = np.stack([np.eye(n)] * 3)
    matrices[1, 2, 2] = 0
    a, b = leaves(matrices, np.ones((3, n)))
    with pytest.raises(tw.LinAlgError, match=r"matrix 1 \(pivot 3\)") as raised:
        tw.solve(a, b, method=method, vectors=True)
    assert str(raised.value).count("pivoting was turned off") == (method == "unpivoted")
    x, info = tw.solve(a, b, method=method, vectors=True, return_info=True)
    x.sum().backward()
    assert info.tolist() == [0, 3, 0]
    assert a.grad[1].isnan().all()
    assert (a.grad[::2] == -1).all()


def test_other_types_and_changes_in_place(torch, device):
    a = torch.eye(2, dtype=torch.bfloat16, device=device, requires_grad=True)
    b = torch.ones(2, 2, dtype=torch.float64, device=device)
    product = tw.matmul(a, b)
    product += 1
    product.sum().backward()
    assert (a.grad.dtype, a.grad.tolist()) == (torch.bfloat16, [[2, 2], [2, 2]])
    inverse = tw.inv(a)
    inverse += 1
    with pytest.raises(RuntimeError, match="inplace operation"):
        inverse.sum().backward()


def test_checkpointing(torch, leaves):
    from torch.utils.checkpoint import checkpoint

    inputs = leaves(*operands("plain"))
    again = checkpoint(tw.solve, *inputs, use_reentrant=False)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sum(), inputs) for x in (again, tw.solve(*inputs)))
    )


def test_every_operation_with_a_float_result_has_a_rule():
    from tilework._derivatives import RULES
    from tilework._operations import OPERATIONS

    floats = {name for name, row in OPERATIONS.items() if not row.outputs[0].is_index}
    assert set(RULES) == floats | {"fused"}  # which has a row for each program


def test_a_subclass_is_kept(torch, device):
    class Marked(torch.Tensor):
        pass

    plain = torch.eye(3, device=device).repeat(4, 1, 1).requires_grad_()
    for a in (plain, plain.as_subclass(Marked), plain):
        assert {type(x) for x in (tw.matmul(a, a), tw.det(a), tw.inv(a))} == {type(a)}


def test_an_interrupt_is_not_lost(torch):
    class Interrupting(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.Tensor.is_neg and not torch.is_grad_enabled():  # within the node
                raise KeyboardInterrupt
            return function(*args, **kwargs or {})

    a = torch.eye(3, requires_grad=True)
    with pytest.raises(KeyboardInterrupt), Interrupting():
        tw.matmul(a, a)
