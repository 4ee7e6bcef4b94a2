"""Derivatives by complex matrices agree with finite differences, which fixes each framework's
convention and the phases of vectors, and with the frameworks' own calls."""

import functools

import numpy as np
import pytest
import tilework as tw
from differentiable import cofactors

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def adjoint(a):
    return a.conj().mT


def definite(a):
    return (a + adjoint(a)) / 2


def exchanging(a):
    return a[..., [2, 0, 1, 3], :]


def lu_solve(pivot, **options):
    return lambda a, b: tw.lu_solve(tw.lu_factor(exchanging(a), pivot=pivot), b, **options)


def of_rank_two(a):
    return a[..., :2] @ a[..., 2:, :3]


def thin_part(factors):
    return factors[0][..., :3], factors[1]


CASES = {
    "cholesky": lambda a, b: tw.cholesky(definite(a)),
    "cholesky-upper": lambda a, b: tw.cholesky(definite(a), upper=True),
    "solve-cholesky": lambda a, b: tw.solve(definite(a), b, method="cholesky", upper=True),
    "cho_solve": tw.cho_solve,
    "cho_solve-upper": lambda a, b: tw.cho_solve(a, b, upper=True),
    "inv-cholesky": lambda a, b: tw.inv(definite(a), method="cholesky"),
    "solve": lambda a, b: tw.solve(exchanging(a), b),
    "solve-adjoint": lambda a, b: tw.solve(adjoint(a), b.conj(), method="complete"),
    "solve-real-a": lambda a, b: tw.solve(a.real, b),
    "solve-real-b": lambda a, b: tw.solve(a, b.conj().imag),
    "inv": lambda a, b: tw.inv(a.conj()),
    "lu_factor": lambda a, b: tw.lu_factor(exchanging(a), pivot="complete").factors,
    "lu_solve": lu_solve("partial"),
    "lu_solve-transpose": lu_solve("complete", transpose=True),
    "lu_solve-conjugate": lu_solve("partial", conjugate=True),
    "lu_solve-adjoint": lu_solve("complete", transpose=True, conjugate=True),
    "det": lambda a, b: tuple(tw.det(exchanging(a)[..., :n, :n] / 4) for n in (1, 2, 3, 4)),
    "slogdet": lambda a, b: tuple(tw.slogdet(exchanging(a))),
    "triangular": lambda a, b: tw.solve_triangular(a, b, upper=True, conjugate=True),
    "triangular-adjoint": lambda a, b: tw.solve_triangular(a, b, transpose=True, conjugate=True),
    "eigh": lambda a, b: tuple(tw.eigh(definite(a))),
    "eigvalsh": lambda a, b: tw.eigvalsh(definite(a), upper=True),
    "svd": lambda a, b: tuple(tw.svd(a)),
    "svd-tall": lambda a, b: tuple(tw.svd(a[..., 1:], full_matrices=False)),
    "svd-wide": lambda a, b: tuple(tw.svd(a[..., 1:, :], full_matrices=False)),
    "svdvals": lambda a, b: tw.svdvals(a[..., 1:, :]),
    "cond": lambda a, b: tw.cond(a),
    "polar": lambda a, b: tuple(tw.polar(a)),
    "qr-tall": lambda a, b: tuple(tw.qr(a[..., 1:])),
    "qr-wide": lambda a, b: tuple(tw.qr(a[..., 1:, :])),
    "qr-complete": lambda a, b: thin_part(tw.qr(a[..., 1:], mode="complete")),
    "qr-r": lambda a, b: tw.qr(a, mode="r"),
    "lstsq-tall": lambda a, b: tw.lstsq(a[..., 1:], b).solution,
    "lstsq-wide": lambda a, b: tw.lstsq(a[..., 1:, :], b[..., 1:, :]).solution,
    "lstsq-truncated": lambda a, b: tw.lstsq(a, b, rtol=0.6).solution,
    "pinv-deficient": lambda a, b: tw.pinv(of_rank_two(a), rtol=1e-10),
    "pinv-wide": lambda a, b: tw.pinv(a[..., 1:, :]),
    "matmul": lambda a, b: tw.matmul(adjoint(a), b, alpha=0.5 - 2j),
    "matmul-conjugate-a": lambda a, b: tw.matmul(a, b, conjugate_a=True),
    "matmul-conjugate-b": lambda a, b: tw.matmul(a[..., :1], b[..., :1, :], conjugate_b=True),
}
# Each rule that JAX has to transpose, and each with a step for complex numbers alone.
IN_JAX = [
    *("cholesky", "solve-cholesky", "solve-real-a", "lu_solve-adjoint", "slogdet", "eigh"),
    *("svd-wide", "polar", "qr-tall", "lstsq-truncated", "matmul-conjugate-a"),
]


def operands():
    """One B serves two A. The real diagonal dominates, so no pivots are near a tie."""
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(-0.5, 0.5, (*shape, 2)) @ [1, 1j] for shape in ((2, 4, 4), (4, 2)))
    return a + np.diag([6.5, 3, 9.5, 8]), b


def invariants(linalg, a, b):
    """A real function of every call, which does not depend on the phases of vectors."""
    (w, v), (sign, logarithm) = linalg.eigh(definite(a)), linalg.slogdet(a)
    (u, s, vh), (q, r) = linalg.svd(a[..., 1:], full_matrices=False), linalg.qr(a[..., 1:])
    terms = [linalg.cholesky(definite(a)), linalg.solve(a, b[None]), linalg.inv(a), q, r]
    terms += [(v / w[..., None, :]) @ adjoint(v), (u / s[..., None, :]) @ vh, linalg.pinv(a)]
    terms += [sign, logarithm, linalg.det(a / 6), linalg.matmul(a, b)]
    return sum((abs(x + (1 + 2j)) ** 2).sum() for x in terms)


@pytest.fixture
def leaves(torch, device):
    return [torch.tensor(x, device=device, requires_grad=True) for x in operands()]


@pytest.fixture
def jax(device):
    jax = pytest.importorskip("jax")
    with jax.enable_x64(), jax.default_device(jax.devices(device)[0]):
        yield jax


@pytest.mark.parametrize("name", CASES)
def test_finite_differences_in_torch(torch, leaves, name):
    call = CASES[name]
    assert torch.autograd.gradcheck(call, leaves, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(call, leaves, check_fwd_over_rev=True, fast_mode=True)


def test_against_torch(torch, leaves):
    found = []
    for linalg in (tw, torch.linalg):
        first = torch.autograd.grad(invariants(linalg, *leaves), leaves, create_graph=True)
        found.append([first, torch.autograd.grad((first[0].abs() ** 2).sum(), leaves)])
    torch.testing.assert_close(*found)


def test_mapped_and_compiled_in_torch(torch, leaves):
    loss, (a, b) = functools.partial(invariants, tw), leaves
    expected = torch.autograd.grad(loss(a, b), a)[0]
    torch.testing.assert_close(
        torch.vmap(torch.func.grad(loss), (0, None))(a[:, None], b)[:, 0], expected
    )

    def some(a, b):
        w, logarithm = tw.eigvalsh(a), tw.slogdet(a).logabsdet
        return w, logarithm, tw.solve(a.mH, tw.matmul(a.mH, b.conj()))

    torch.compiler.reset()
    found = []
    for call in (some, torch.compile(some, backend="aot_eager", fullgraph=True)):
        results = call(a, b)
        found.append([results, torch.autograd.grad(sum(x.abs().sum() for x in results), leaves)])
    torch.testing.assert_close(*found)


def test_kept_factors_in_torch(torch, device):
    torch.manual_seed(0)
    a, b = (torch.randn(1, 256, k, dtype=torch.complex128, device=device) for k in (256, 1))
    inputs = (a + 64 * torch.eye(256, device=device)).requires_grad_(), b.requires_grad_()
    found = []
    for solve in (torch.linalg.solve, tw.solve, functools.partial(tw.solve, method="cholesky")):
        x = solve(definite(inputs[0]), inputs[1])
        found.append(torch.autograd.grad((x + 1j).abs().sum(), inputs))
    torch.testing.assert_close(found[1:], found[:1] * 2)


def test_a_singular_determinant_in_torch(torch, device):
    a = operands()[0][0]
    a[1] = 0
    x = torch.tensor(a, device=device, requires_grad=True)
    tw.det(x).real.backward()
    np.testing.assert_allclose(x.grad.cpu(), cofactors(a).conj(), atol=1e-10)
    assert torch.autograd.gradgradcheck(tw.det, x, fast_mode=True)


def test_a_further_vector_has_no_derivative_in_torch(torch, leaves):
    """Its phase is arbitrary."""
    for decompose in (tw.svd, functools.partial(tw.qr, mode="complete")):
        further = decompose(leaves[0][..., 1:])[0][..., -1]
        assert not torch.autograd.grad(further.real.sum(), leaves[0])[0].isfinite().all()


@pytest.mark.large
@pytest.mark.parametrize("name", IN_JAX)
def test_finite_differences_in_jax(jax, name):
    from jax.test_util import check_grads

    check_grads(jax.jit(CASES[name]), operands(), order=2 if name in ("slogdet", "eigh") else 1)


@pytest.mark.large
def test_against_jax(jax):
    ours, theirs = (
        jax.jit(jax.grad(functools.partial(invariants, linalg), (0, 1)))(*operands())
        for linalg in (tw, jax.numpy.linalg)
    )
    for x, y in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-8)
