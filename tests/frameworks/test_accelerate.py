"""With the switch on, PyTorch's operators give what they gave without it."""

import itertools
import multiprocessing
import sys
import threading
import time
import weakref
from pathlib import Path

import pytest
from switch_oracle import compare, outcome

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")

OPERATORS = [
    *(
        f"linalg.{name}"
        for name in ("cholesky", "cholesky_ex", "solve", "solve_ex", "inv", "inv_ex")
    ),
    *(
        f"linalg.{name}"
        for name in ("lu", "lu_factor", "lu_factor_ex", "lu_solve", "det", "slogdet")
    ),
    *("linalg.solve_triangular", "cholesky_solve", "cholesky_inverse", "logdet", "lu_solve"),
    *("bmm", "baddbmm", "matmul"),
]
DECOMPOSITIONS = {
    **dict.fromkeys(("linalg.eigh", "linalg.eigvalsh"), "linalg_eigh"),
    **dict.fromkeys(("linalg.svd", "linalg.svdvals", "linalg.cond"), "linalg_svd"),
}
COUNTED_AS = {
    "linalg.cholesky": "linalg_cholesky_ex",
    "linalg.solve": "linalg_solve_ex",
    "linalg.inv": "linalg_inv_ex",
    "linalg.lu_factor": "linalg_lu_factor_ex",
    "logdet": "linalg_slogdet",
    "lu_solve": "linalg_lu_solve",
    "matmul": "bmm",
}


@pytest.mark.usefixtures("_everywhere")
@pytest.mark.parametrize("name", OPERATORS)
def test_the_samples_that_pytorch_ships(torch, accelerate, device, name, record_property):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    counts = {"samples": 0, "served": 0, "errors": 0}
    label = COUNTED_AS.get(name, name.replace(".", "_"))  # a gradient may be served without it
    for info in (x for x in op_db if x.name == name):
        for dtype, tolerance in ((torch.float32, 1e-3), (torch.float64, 1e-9)):
            for sample in info.sample_inputs(device, dtype, requires_grad=True):
                for x in (sample, sample.noncontiguous()):

                    def call(x=x, info=info):
                        result = info(x.input, *x.args, **x.kwargs)
                        first = result[-1] if name == "linalg.slogdet" else result
                        first = (
                            first if isinstance(first, torch.Tensor) else first[name == "linalg.lu"]
                        )
                        return result, torch.autograd.grad(first.sum(), x.input)

                    counts["samples"] += 1
                    counts["served"] += label in compare(torch, accelerate, call, tolerance)
        for error in info.error_inputs(device) if info.error_inputs_func else ():
            x = error.sample_input
            with accelerate(), pytest.raises(error.error_type, match=error.error_regex):
                info(x.input, *x.args, **x.kwargs)
            counts["errors"] += 1
    assert counts["served"] > 0
    record_property("counts", counts)


def matrices(torch, device, *shape):
    torch.manual_seed(0)
    a = torch.randn(*shape, dtype=torch.float64, device=device)
    return a, a @ a.mT + torch.eye(shape[-2], device=device)


def without_signs(torch, name, result):
    """Each vector's sign is a choice, and so is the basis beyond the thin factors. This keeps the
    strides, and gives the values and the product of the factors, which have gradients."""
    if name == "linalg.eigh":
        w, v = result
        u, values, vh = v, w, v.mT
    elif name == "linalg.svd":
        u, values, vh = result
    else:
        return result, result
    p = values.shape[-1]
    product = (u[..., :p] * values[..., None, :].sin()) @ vh[..., :p, :]
    layouts = [torch.tensor([*x.shape, *x.stride()]) for x in result]
    return product, values, layouts


@pytest.mark.usefixtures("_everywhere")
@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_the_samples_of_decompositions(torch, accelerate, device, name):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    served = 0
    for info in (x for x in op_db if x.name == name):
        for sample in info.sample_inputs(device, torch.float64, requires_grad=True):
            for x in (sample, sample.noncontiguous()):

                def call(x=x, info=info):
                    found = without_signs(torch, name, info(x.input, *x.args, **x.kwargs))
                    return found, torch.autograd.grad(found[0].sum(), x.input)

                served += DECOMPOSITIONS[name] in compare(torch, accelerate, call, 1e-7)
    assert served > 0


@pytest.mark.usefixtures("_everywhere")
@pytest.mark.parametrize(
    "shape", [(3, 3), (2, 5, 4, 4), (5, 6, 2), (5, 2, 6), (3, 1, 4), (2, 40, 40)]
)
def test_each_form_of_a_decomposition(torch, accelerate, device, shape):
    a, linalg = matrices(torch, device, *shape)[0], torch.linalg
    square = a[..., : min(shape[-2:]), : min(shape[-2:])]

    def calls():
        found = [without_signs(torch, "linalg.svd", linalg.svd(a, x)) for x in (False, True)]
        found += [without_signs(torch, "linalg.eigh", linalg.eigh(square, x)) for x in "LUlu"]
        found += [linalg.eigvalsh(square, x) for x in "LU"] + [linalg.svdvals(a), linalg.cond(a)]
        aten = torch.ops.aten
        return found, aten._linalg_svd(a, True, False), aten._linalg_eigh(square, "U", False)

    served = compare(torch, accelerate, calls)
    assert (served["linalg_eigh"], served["linalg_svd"]) == (7, 5)


@pytest.mark.usefixtures("_everywhere")
def test_decompositions_that_stay_pytorchs(torch, accelerate, device):
    a, linalg = matrices(torch, device, 5, 3, 3)[0], torch.linalg
    failing = a.clone()
    failing[3, 1, 0] = float("nan")
    for call in (
        lambda: linalg.eigvalsh(failing),
        lambda: linalg.svdvals(failing),
        lambda: linalg.eigh(a[:, :2]),
        lambda: linalg.eigh(a, "lower"),
        lambda: linalg.svd(a[0, 0]),
        lambda: linalg.svd(a.long()),
        lambda: linalg.svd(a[:, :0]),
        lambda: linalg.svdvals(a, driver="gesvd"),
        lambda: linalg.svdvals(a, out=a.new_empty(5, 3)),
    ):
        assert not compare(torch, accelerate, call)


def test_decompositions_under_transforms(torch, accelerate, device):
    a = matrices(torch, device, 300, 3, 3)[1]

    def loss(a):
        return (torch.linalg.eigh(a)[1] ** 4).sum() + (torch.linalg.svd(a).Vh ** 4).sum()

    torch.compiler.reset()
    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    for call in (
        lambda: torch.vmap(torch.func.grad(loss))(a),
        lambda: torch.func.jvp(loss, (a,), (a.cos(),)),
        lambda: compiled(a),
    ):
        assert {"linalg_eigh", "linalg_svd"} <= {*compare(torch, accelerate, call)}


@pytest.mark.usefixtures("_everywhere")
def test_wrong_calls_get_pytorchs_errors(torch, accelerate, device):
    (a, definite), linalg = matrices(torch, device, 5, 3, 3), torch.linalg
    (factors, pivots), singular = linalg.lu_factor(a), a.clone()
    singular[3, :, 1] = 0
    for call in (
        lambda: linalg.cholesky(a),
        lambda: linalg.cholesky_ex(-definite, check_errors=True),
        lambda: linalg.cholesky(a[:, :2]),
        lambda: linalg.inv(singular),
        lambda: linalg.solve(singular, a),
        lambda: linalg.lu_factor(singular),
        lambda: linalg.lu_factor_ex(singular, check_errors=True),
        lambda: linalg.solve_ex(singular, a[0, 0], check_errors=True),
        lambda: linalg.solve(a, a[:4]),
        lambda: linalg.solve(a, a[:, :2]),
        lambda: linalg.solve(a, a[0, 0, :1]),
        lambda: linalg.solve(a, a[0, 0, 0]),
        lambda: linalg.solve(a, a[:, 0], left=False),
        lambda: linalg.solve(a[0, 0], a[0, 0]),
        lambda: linalg.solve(a, a.float()),
        lambda: linalg.solve_triangular(a, a[:, :2], upper=True),
        lambda: linalg.lu_solve(factors, pivots.long(), a),
        lambda: linalg.lu_solve(factors, pivots[:2], a),
        lambda: torch.cholesky_solve(a[:4], a),
        lambda: torch.bmm(a, a[:1]),
        lambda: torch.bmm(a, a[:, :2]),
        lambda: torch.bmm(a, a, out=a.float()),
        lambda: torch.baddbmm(a[:2], a, a),
        lambda: torch.baddbmm(a, a, a, alpha=1j),
        lambda: torch.bmm(a[0], a),
    ):
        assert isinstance(outcome(torch, call), tuple)
        compare(torch, accelerate, call)


@pytest.mark.usefixtures("_everywhere")
@pytest.mark.parametrize("bad", [0.0, float("nan"), float("inf")])
def test_failed_matrices(torch, accelerate, device, bad):
    """On a GPU the values of a failed matrix differ, since finding out would mean waiting."""
    (a, definite), linalg = matrices(torch, device, 5, 3, 3), torch.linalg
    a[4, :, 0] = definite[4, 0, 0] = bad
    kept = slice(None if device == "cpu" else 4)
    for call in (
        lambda: linalg.inv_ex(a),
        lambda: linalg.solve_ex(a, definite),
        lambda: linalg.lu_factor_ex(a)[::2],
    ):
        compare(torch, accelerate, lambda call=call: (call()[0][kept], call()[-1]))
    compare(torch, accelerate, lambda: [x[kept] for x in linalg.cholesky_ex(definite)])
    with accelerate():  # as in LAPACK; cuSOLVER lets a NaN pass
        assert linalg.cholesky_ex(definite).info[4] == (bad != float("inf"))
    compare(torch, accelerate, lambda: linalg.solve_triangular(a, a, upper=False)[kept])
    compare(torch, accelerate, lambda: linalg.det(a)[kept if bad else slice(None)])


@pytest.mark.usefixtures("_everywhere")
def test_out_views_and_other_types(torch, accelerate, device):
    (a, definite), linalg = matrices(torch, device, 5, 3, 3), torch.linalg

    def in_place():
        x = a.clone()
        return linalg.inv(x, out=x), x.baddbmm_(a, a, beta=2)

    for call in (
        in_place,
        lambda: torch.bmm(a, a, out=a.new_empty(0)),
        lambda: torch.baddbmm(*[torch._neg_view(a)] * 3) + torch.bmm(torch._neg_view(a), a),
        lambda: torch.bmm(a, a, out=torch.empty_like(a).mT),
        lambda: torch.baddbmm(a[0, 0], a, a, alpha=2, beta=0.5, out=torch.empty_like(a)),
        lambda: linalg.lu_factor(a, out=(torch.empty_like(a), a.new_empty(0).int())),
        lambda: linalg.lu_factor(a[:, :2]),
        lambda: linalg.solve_triangular(a[:, None], a[:0], upper=True),
        lambda: linalg.solve_triangular(torch._neg_view(a), a, upper=True),
        lambda: torch.view_as_real(linalg.solve(a + 1j, a * 1j)),
        lambda: linalg.cholesky(definite.expand(2, 1, 1, 1, 1, 2, 5, 3, 3)),
        lambda: linalg.cholesky(definite).resize_(100).shape == (100,) and a,
    ):
        compare(torch, accelerate, call)


@pytest.mark.usefixtures("_everywhere")
@pytest.mark.parametrize(
    ("batch", "shape", "left"),
    [
        ((2, 5), (2, 5, 3), True),
        ((2, 5), (3,), True),
        ((), (3,), True),
        ((3,), (3, 3), True),
        ((2, 1), (5, 3, 2), True),
        ((), (7, 3, 1), True),
        ((2, 5), (2, 3), False),
    ],
)
def test_a_solve_is_one_call_with_pytorchs_factors(torch, accelerate, device, batch, shape, left):
    a = matrices(torch, device, *batch, 3, 3)[0]
    b = torch.randn(shape, dtype=a.dtype, device=device)
    served = compare(
        torch, accelerate, lambda: [torch._linalg_solve_ex(x, b, left=left) for x in (a, a.mT)]
    )
    assert served == {"linalg_solve_ex": 2}


@pytest.mark.usefixtures("_everywhere")
@pytest.mark.parametrize("shape", [(40, 16, 16), (40, 17, 17), (3, 4, 40, 40), (128, 128)])
def test_determinants_and_their_gradients(torch, accelerate, device, shape):
    a = (matrices(torch, device, *shape)[0] / shape[-1] ** 0.5).requires_grad_()

    def calls(x):
        det, (sign, logarithm) = torch.linalg.det(x), torch.linalg.slogdet(x)
        scaled = det / logarithm.detach().exp()  # so that the tolerance is relative
        return scaled, sign, logarithm, torch.autograd.grad((scaled + logarithm).sum(), a)

    for call in (lambda: calls(a), lambda: calls(a.mT)):
        assert {"linalg_det", "linalg_slogdet"} <= {*compare(torch, accelerate, call)}


def test_a_declined_call_is_not_served_in_part(torch, accelerate, device, monkeypatch):
    from tilework.torch import _aten

    monkeypatch.setattr(_aten, "is_faster", lambda kind, *_: kind in ("lu_factor", "lu_solve"))
    a, linalg = matrices(torch, device, 5, 3, 3)[0], torch.linalg
    assert not compare(torch, accelerate, lambda: (linalg.solve(a, a), a.inverse(), a.det()))


@pytest.mark.usefixtures("_everywhere")
def test_calls_of_one_shape_are_told_apart(torch, accelerate, device):
    (a, definite), solve = matrices(torch, device, 5, 3, 3), torch.linalg.solve_triangular
    options = [
        {"upper": upper, "left": left, "unitriangular": unit}
        for upper, left, unit in itertools.product((False, True), repeat=3)
    ]
    forms = a, a.mT, torch._neg_view(a), a[:1].expand(5, 3, 3), a.float(), torch.nn.Parameter(a)

    def calls():
        found = [solve(x, x + 1, **option) for x in forms for option in options]
        found += [torch.bmm(x, x) for x in forms] + [x @ x[0] for x in forms]
        return found, [torch.linalg.cholesky(definite, upper=x) for x in (False, True, False)]

    assert compare(torch, accelerate, calls, 1e-4)["linalg_solve_triangular"] == 5 * len(options)


@pytest.mark.usefixtures("_everywhere")
def test_a_failure_or_an_overlap_declines_one_call_only(torch, accelerate):
    a, definite = matrices(torch, "cpu", 5, 3, 3)

    def calls():
        x = a.clone()
        torch.bmm(x, a, out=x)
        factors = [torch.linalg.cholesky_ex(sign * definite) for sign in (1, -1, 1)]
        return factors, torch.bmm(a, a, out=x)

    assert compare(torch, accelerate, calls) == {"bmm": 1, "linalg_cholesky_ex": 2}


@pytest.mark.usefixtures("_everywhere")
def test_many_shapes_and_calls_hold_no_memory(torch, accelerate, device):
    a = matrices(torch, device, 3000, 2, 2)[1]
    expected, before = a @ a, sys.getrefcount(a)
    with accelerate() as taken:
        assert all(torch.allclose(a[:i] @ a[:i], expected[:i]) for i in range(1, len(a)))
        blocks = sys.getallocatedblocks()
        for _ in range(5000):
            result = weakref.ref(torch.linalg.cholesky_ex(a).L), torch.bmm(a, a, out=expected)
        assert sys.getallocatedblocks() < blocks + 1000
    assert (result[0](), sys.getrefcount(a), taken.calls["bmm"]) == (None, before, 7999)


@pytest.mark.usefixtures("_everywhere")
def test_a_result_that_is_too_large(torch, accelerate, device):
    a = torch.ones(4, 4, device=device).expand(2**50, 4, 4)
    with accelerate(), pytest.raises(RuntimeError, match="memory"):
        torch.bmm(a, a)


@pytest.mark.gpu
@pytest.mark.usefixtures("_everywhere")
@pytest.mark.parametrize("shape", [(5000, 4, 4), (2, 700, 700)])
def test_streams_and_cuda_graphs(torch, accelerate, shape):
    (a, definite), graph = matrices(torch, "cuda", *shape), torch.cuda.CUDAGraph()

    def step():
        return torch.linalg.solve_triangular(
            torch.linalg.cholesky_ex(definite).L, a @ a, upper=False
        )

    with accelerate() as taken:
        step()
        with torch.cuda.graph(graph):
            found = step()
    a += 1
    graph.replay()
    assert taken.calls.total() == 6
    torch.testing.assert_close(found, step())


def test_code_compiled_after_the_switch_has_its_gradients(torch, accelerate, device):
    a = torch.ones(2, 3, 3, device=device, requires_grad=True)

    def gradient():
        torch.compiler.reset()
        loss = torch.compile(lambda x: (x @ x + x).sum(), backend="aot_eager", fullgraph=True)
        return torch.autograd.grad(loss(a), a)[0]

    torch.ops.aten.matmul.default._dispatch_cache.clear()  # as in a new process
    with accelerate():
        assert (gradient() == 7).all()
    assert (gradient() == 7).all()


def test_transforms_and_compiled_code(torch, accelerate, device):
    a, definite = matrices(torch, device, 300_000, 4, 4)

    def loss(a, definite):
        return (torch.linalg.solve(definite, a) @ torch.linalg.cholesky(definite)).sum()

    torch.compiler.reset()
    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    for call in (
        lambda: torch.vmap(torch.func.grad(loss, (0, 1)))(a, definite),
        lambda: torch.func.jvp(loss, (a, definite), (a, definite)),
        lambda: compiled(a, definite),
    ):
        served = compare(torch, accelerate, call)
        assert {"bmm", "linalg_cholesky_ex", "linalg_solve_ex"} <= {*served}


@pytest.mark.usefixtures("_everywhere")
@pytest.mark.parametrize("mode", ["enable_grad", "no_grad", "inference_mode"])
def test_products_with_a_shared_matrix(torch, accelerate, device, mode):
    a = matrices(torch, device, 5, 3, 3)[0].requires_grad_()
    shared = a[0, :2].detach()
    with getattr(torch, mode)():
        for call in (
            lambda: (shared @ a, a.mT @ shared.T, a[0] @ a, a[:1] @ a, a[:, :1] @ a),
            lambda: torch.autograd.grad((shared @ a @ a @ shared.T).sin().sum(), a),
            lambda: a @ shared,
            lambda: a @ a.float(),
            lambda: a.detach().to_sparse() @ a,
        ):
            compare(torch, accelerate, call)


@pytest.mark.usefixtures("_everywhere")
@pytest.mark.parametrize("is_selective", [False, True])
def test_a_checkpoint_is_recomputed_after_the_switch(torch, accelerate, device, is_selective):
    from torch.utils import checkpoint

    a = matrices(torch, device, 5, 3, 3)[0].requires_grad_()
    shared, kept = a[0].detach(), [torch.ops.aten.mm.default, torch.ops.aten.bmm.default]
    selective = {"context_fn": lambda: checkpoint.create_selective_checkpoint_contexts(kept)}
    options = {"use_reentrant": False} | (selective if is_selective else {})

    def loss(x):
        return (x @ x @ shared).sin().sum()

    with accelerate():
        found = checkpoint.checkpoint(loss, a, **options)
    torch.testing.assert_close(*(torch.autograd.grad(x, a) for x in (found, loss(a))))


def test_export_keeps_its_symbols(torch, accelerate, device):
    class Module(torch.nn.Module):
        def forward(self, a):
            return torch.linalg.inv(a @ a) @ a[0]

    few, many = (matrices(torch, device, count, 4, 4)[1] for count in (5, 70_000))
    torch.compiler.reset()
    with accelerate() as taken, torch._dynamo.config.patch(error_on_recompile=True):
        shapes = {"a": {0: torch.export.Dim("batch")}}
        exported = torch.export.export(Module(), (few,), dynamic_shapes=shapes).run_decompositions()
        compiled = torch.compile(Module(), backend="aot_eager", dynamic=True, fullgraph=True)
        found = [compiled(few), compiled(many), exported.module()(many)]
    assert taken.calls["bmm"] == 4
    torch.testing.assert_close(found, [Module()(x) for x in (few, many, many)])


def test_the_inverse_from_a_factor_is_symmetric(torch, accelerate, device):
    factor = torch.linalg.cholesky(matrices(torch, device, 5000, 8, 8)[1].float())
    with accelerate() as taken:
        inverse = torch.cholesky_inverse(factor)
    assert taken.calls
    assert torch.equal(inverse, inverse.mT)


def is_overridden(torch):
    return "_accelerate.py" in torch._C._dispatch_dump("aten::bmm")


def test_it_ends_while_another_thread_is_in_a_kernel(torch, accelerate):
    a, is_done = matrices(torch, "cpu", 20_000, 4, 4)[1], threading.Event()

    def work():
        while not is_done.is_set():
            torch.linalg.inv(a[:3]), torch.linalg.cholesky(a)

    thread, served = threading.Thread(target=work), 0
    thread.start()
    for _ in range(100):
        with accelerate() as taken:
            is_done.wait(0.005)
        served += taken.calls.total()
    is_done.set()
    thread.join()
    assert served > 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_while_it_is_being_switched_can_undo_it(torch, accelerate, monkeypatch):
    from tilework.torch import _accelerate

    override, has_begun = _accelerate._override, threading.Event()

    def slow_override(library, name, *rest):
        override(library, name, *rest)
        if name == "bmm" and not has_begun.is_set():
            has_begun.set()
            time.sleep(0.5)

    def undo():
        accelerate()
        for active in list(_accelerate._active):
            active.restore()
        assert not is_overridden(torch)

    monkeypatch.setattr(_accelerate, "_override", slow_override)
    thread = threading.Thread(target=accelerate)
    child = multiprocessing.get_context("fork").Process(target=undo)
    thread.start()
    assert has_begun.wait(60)
    child.start()
    child.join(60)
    child.kill()
    thread.join()
    undo()
    assert child.exitcode == 0


def test_gaussian_processes_train_to_the_same_loss(torch, accelerate, device, monkeypatch):
    pytest.importorskip("gpytorch")
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "bench")
    from workloads.gaussian_processes import train

    torch.manual_seed(0)
    x = torch.rand(500, 8, 2, dtype=torch.float64, device=device)
    served = compare(torch, accelerate, lambda: x.new_tensor(train(x, x.sum(-1).sin())), 1e-6)
    assert served.keys() >= {"linalg_cholesky_ex", "linalg_solve_triangular"}


def test_it_counts_nests_and_is_undone(torch, accelerate, device):
    many, one = matrices(torch, device, 200_000, 4, 4)[1], matrices(torch, device, 600, 600)[1]
    outer = accelerate()
    with accelerate() as inner:
        torch.linalg.cholesky(many)
        torch.linalg.cholesky(one)
    thread = threading.Thread(target=torch.linalg.cholesky, args=(many,))
    thread.start()
    thread.join()
    assert is_overridden(torch)
    outer.restore()
    outer.restore()
    torch.linalg.cholesky(many)
    assert (inner.calls, outer.calls) == ({"linalg_cholesky_ex": 1}, {"linalg_cholesky_ex": 2})
    assert not is_overridden(torch)
