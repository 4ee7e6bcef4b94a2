"""With the switch on, PyTorch's operators give for complex tensors what they gave without it."""

import functools
import itertools

import pytest
from switch_oracle import compare

pytestmark = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning"),
    pytest.mark.usefixtures("_everywhere"),
]
BOTH = False, True


def with_gradients(torch, call, inputs):
    found = torch.utils._pytree.tree_leaves(call())
    loss = sum((x + (1 + 2j)).abs().sum() for x in found if x.requires_grad)
    return found, torch.autograd.grad(loss, inputs)


@pytest.fixture(params=["complex64", "complex128"])
def random(torch, device, request):
    torch.manual_seed(0)
    return lambda *shape: torch.randn(shape, dtype=getattr(torch, request.param), device=device)


@pytest.fixture
def served(torch, accelerate, random):
    """Compares the results, and their gradients by the inputs."""

    def run(calls, *inputs):
        leaves = [x.detach().requires_grad_() for x in inputs]
        both = functools.partial(with_gradients, torch, lambda: calls(*leaves), leaves)
        both()  # so that no error passes for a result
        tolerance = 1e-3 if random().dtype is torch.complex64 else 1e-9
        return compare(torch, accelerate, both, tolerance)

    return run


def forms(a):
    return a, a.conj(), a.mH


def test_cholesky(torch, random, served):
    def calls(a, b):
        found = [torch.linalg.cholesky(a @ a.mH, upper=x) for x in BOTH]
        found += [torch.cholesky_solve(b, y, x) for x in BOTH for y in forms(a)]
        return found, [torch.cholesky_inverse(found[x], x) for x in BOTH]

    a = random(5, 3, 3) + 4 * torch.eye(3, device=random().device)
    assert {"linalg_cholesky_ex", "cholesky_solve", "cholesky_inverse"} <= {
        *served(calls, a, random(5, 3, 2))
    }


def test_solves(torch, random, served):
    linalg = torch.linalg

    def calls(a, b):
        found, factors = [linalg.lu(a), linalg.inv(a.mH)], linalg.lu_factor(a)
        for left, other in itertools.product(BOTH, BOTH):
            found.append(linalg.lu_solve(*factors, b, left=left, adjoint=other))
            found += [linalg.solve_triangular(x, b, left=left, upper=other) for x in forms(a)]
        found += [linalg.solve(x, b.conj(), left=left) for x in forms(a) for left in BOTH]
        return found, linalg.solve(a, b[..., 0]), linalg.solve_triangular(a, b.conj(), upper=True)

    a = random(5, 3, 3) + 4 * torch.eye(3, device=random().device)[[1, 0, 2]]
    names = "lu", "inv_ex", "lu_factor_ex", "lu_solve", "solve_triangular", "solve_ex"
    assert {f"linalg_{x}" for x in names} <= {*served(calls, a, random(5, 3, 3))}


@pytest.mark.parametrize("n", [3, 17])
def test_determinants(torch, random, served, n):
    calls = lambda a: [(torch.linalg.det(x), torch.linalg.slogdet(x)) for x in forms(a)]  # noqa: E731
    found = served(calls, torch.linalg.qr(random(5, n, n)).Q.contiguous())
    assert (found["linalg_det"], found["linalg_slogdet"]) == (3, 3)


@pytest.mark.parametrize("shape", [(5, 4, 3), (5, 3, 4)], ids=str)
def test_decompositions(torch, random, served, shape, device):
    linalg, drivers = torch.linalg, ("gels", "gelsy", "gelsd") if device == "cpu" else ("gels",)

    def calls(a, b):
        (w, v), (u, s, vh) = (
            linalg.eigh(a @ a.mH + 1j * b @ b.mT - 1j * b.conj() @ b.mH, "U"),
            linalg.svd(a, False),
        )
        found = [w, (v * w[..., None, :].sin()) @ v.mH, s, u @ vh, linalg.qr(a), linalg.pinv(a)]
        found += [linalg.lstsq(a, b, driver=x) for x in drivers]
        constant = a.detach()
        return found, linalg.svdvals(constant.mH), linalg.eigvalsh(constant[:, :3, :3].conj())

    names = "eigh", "svd", "qr", "pinv", "lstsq"
    assert {f"linalg_{x}" for x in names} <= {*served(calls, random(*shape), random(*shape[:2], 2))}


def test_products_of_lazy_conjugates(torch, accelerate, random, served):
    def calls(a, b):
        pairs = [*itertools.product(forms(a), forms(b))]
        found = [torch.bmm(x, y) for x, y in pairs]
        return found, [torch.baddbmm(a, x, y, alpha=2j, beta=1 - 1j) for x, y in pairs]

    a, b = random(5, 3, 3), random(5, 3, 3)
    assert served(calls, a, b)["baddbmm"] == 9
    assert compare(torch, accelerate, lambda: a.mH @ b.conj(), 1e-5) == {"bmm": 1}
    assert not compare(torch, accelerate, lambda: torch.bmm(a, b, out=a.new_empty(5, 3, 3).conj()))


SAMPLED = [
    *(f"linalg.{x}" for x in ("cholesky_ex", "solve_ex", "inv_ex", "lu", "lu_solve", "det")),
    *(f"linalg.{x}" for x in ("slogdet", "solve_triangular", "qr", "lstsq", "pinv", "svdvals")),
    *("linalg.eigvalsh", "cholesky_solve", "cholesky_inverse", "bmm", "baddbmm", "matmul"),
]


@pytest.mark.parametrize("name", SAMPLED)
def test_the_samples_that_pytorch_ships(torch, accelerate, device, name):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    count = 0
    for info in (x for x in op_db if x.name == name):
        for x in info.sample_inputs(device, torch.complex128, requires_grad=True):
            call = functools.partial(info, x.input, *x.args, **x.kwargs)
            both = functools.partial(with_gradients, torch, call, x.input)
            count += bool(compare(torch, accelerate, both, 1e-7))
    assert count > 0
