"""Complex values in fused functions: their types, functions, layouts, failures and derivatives."""

import json

import numpy as np
import pytest
import tilework as tw
from fused import assert_agree, channels, compile_for, complex_normal, detect, placed, to_numpy
from kernels import names_of
from tilework._fuse._arguments import Arguments
from tilework._fuse._program import parse


@pytest.fixture(params=["fused", "calls"])
def _each_way(request, device, force):
    (kernel,) = [
        x for x in names_of(device, "fuse") if (x == "calls") == (request.param == "calls")
    ]
    force("fuse", kernel)


each_way = pytest.mark.usefixtures("_each_way")


@pytest.mark.parametrize("n", [1, 4, 8, 16])
def test_mimo_detection(xp, complex_dtype, n):
    h, y, sigma, identity = arguments = channels(77, n, complex_dtype)
    wide = h.astype(complex)
    expected = np.linalg.solve(wide.conj().mT @ wide + sigma * identity, wide.conj().mT @ y)
    fused, arguments = tw.fuse(detect), placed(arguments, xp.asarray)
    assert_agree([fused(*arguments)], [expected.astype(complex_dtype)], 30)
    assert "conj" not in fused.explain(*arguments)


@pytest.mark.large
@pytest.mark.parametrize("n", [4, 8])
def test_mimo_detection_is_one_kernel(n):
    (_, line) = compile_for(tw.fuse(detect), channels(77, n, np.complex64)).splitlines()
    assert "fused in one kernel" in line


@each_way
def test_values_are_real_or_complex_one_by_one(xp, complex_dtype):
    def function(x, z, w):
        square = z[..., :2]
        reals = x * 2, abs(z), z.real, np.imag(z), np.angle(z), tw.svdvals(z), x.imag, x.conj()
        reals += tw.eigvalsh(square), tw.slogdet(square)[1], x * w.real, x * abs(w), z == z * x
        others = x * 1j, x + w, np.conj(z), np.sign(z), tw.matmul(x.mT, z), tw.slogdet(square)[0]
        others += np.concat([x, z], axis=-1), np.where(x > 0, z, x), np.ones_like(z), z.mean(-1)
        return *reals, *others, x.astype(z.dtype), x * w.conjugate(), np.isfinite(z)

    z = complex_normal((70, 2, 3), complex_dtype)
    arguments = xp.asarray(z.imag[::-1].copy()), xp.asarray(z), 0.5 + 2j
    assert_agree(tw.fuse(function)(*arguments), function(*arguments), 30)


def test_the_widest_matrix_gives_the_precision(xp):
    x, z = xp.ones((3, 2, 2), np.float32), xp.ones((3, 2, 2), np.complex64)
    fused = tw.fuse(lambda x, z: (x * 2, x * z * np.complex128(1j)))
    assert [y.dtype for y in fused(x, z)] == [np.float32, np.complex64]
    assert [y.dtype for y in fused(x, 1j)] == [np.float32, np.complex64]
    assert [y.dtype for y in fused(x.astype(float), z)] == [np.float64, np.complex128]
    assert [y.dtype for y in fused(x.astype(int), z)] == [np.int64, np.complex64]


def test_the_conjugate_transpose(xp):
    z = complex_normal((5, 2, 3), complex)
    found = tw.fuse(lambda z: (z.mH, z.mH.mH, z.__array_namespace__().conj(z.mT)))(xp.asarray(z))
    assert_agree(found, [z.conj().mT, z, z.conj().mT], 0)


def of_each_size(dtype, exponents):
    """Every direction, with both sides of each axis."""
    angles = np.exp(1j * np.linspace(-3.1, 3.1, 63))
    axes = [complex(a, b) for s in (1.0, -1.0) for z in (0.0, -0.0) for a, b in ((s, z), (z, s))]
    parts = np.array([*angles, *axes]).view(float) * 10.0 ** np.array(exponents)[:, None]
    return parts.view(complex).astype(dtype).reshape(-1, 1, 1)


@each_way
@pytest.mark.parametrize("name", ["abs", "sqrt", "log", "reciprocal", "exp", "sin", "cos"])
def test_functions_are_accurate_at_any_scale(xp, complex_dtype, name):
    most, function = np.finfo(complex_dtype).maxexp * 0.28, getattr(np, name)
    is_bounded = name in ("exp", "sin", "cos")
    z = of_each_size(complex_dtype, [-most, -5, -0.5, 0.3, 1.5 if is_bounded else most])
    found = to_numpy(tw.fuse(lambda z: function(z + z) / 2)(xp.asarray(z / 2)))
    expected = function((z / 2 + z / 2).astype(np.clongdouble)) / 2
    assert (abs(found - expected) <= 6 * np.finfo(complex_dtype).eps * abs(expected)).all()


@each_way
def test_nothing_overflows_on_the_way(xp, complex_dtype):
    limits = np.finfo(complex_dtype)
    z = np.array([1 + 1j, -1 + 0.5j, 0.5 - 1j]).reshape(3, 1, 1) * (0.9 * float(limits.max))
    z = z.astype(complex_dtype)

    def each(z):
        return z / z.conj(), 1e30 / z, z / (0.95 + 0.95j), np.sqrt(z), np.log(z)

    found = tw.fuse(each)(xp.asarray(z))
    for own, expected in zip(found, each(z.astype(np.clongdouble)), strict=True):
        assert (abs(to_numpy(own) - expected) <= 6 * limits.eps * abs(expected)).all()


@each_way
@pytest.mark.parametrize("name", ["sqrt", "log"])
def test_the_sign_of_zero_picks_the_side_of_a_branch_cut(xp, complex_dtype, name):
    z = np.array([[[complex(-4, 0.0), complex(-4, -0.0)]]] * 3, complex_dtype)
    function = getattr(np, name)
    assert_agree([tw.fuse(lambda z: -function(z))(xp.asarray(z))], [-function(z)], 2)


@each_way
def test_zeros(xp, complex_dtype):
    z, w = xp.zeros((3, 1, 1), complex_dtype), xp.asarray([[0, 2 + 1j]], complex_dtype)
    found = tw.fuse(lambda z, w: (z**w, np.sqrt(z), abs(z), np.sign(z), np.angle(z), np.log(z)))
    power, *zeros, logarithm = map(to_numpy, found(z, w))
    assert power.tolist() == [[[1, 0]]] * 3
    assert not np.any(zeros)
    assert (logarithm == -np.inf).all()


@each_way
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 2, 0)])
@pytest.mark.parametrize("step", [1, -1, 2])
def test_any_strides(xp, complex_dtype, order, step):
    def function(a, b, shared):
        return (a * b + shared).mT, tw.matmul(a.conj().mT, b.real) + 1j, a[..., 1:, ::2].imag

    stored = xp.asarray(complex_normal((70, 6, 5), complex_dtype).transpose(order).copy())
    a = stored.transpose(np.argsort(order).tolist())[:, ::step, ::step]
    arguments = a, a[::-1], a[3]
    assert_agree(tw.fuse(function)(*arguments), function(*arguments), 30)


@each_way
def test_a_failed_item_is_nan_in_both_parts(xp, complex_dtype):
    a = np.tile(np.diag([4 + 7j, 9]).astype(complex_dtype), (40, 1, 1))
    a[33, 1, 1] = -1
    fused = tw.fuse(lambda a: (a.real, tw.cholesky(a) * 1j, a + 1))
    results, info = fused(xp.asarray(a), return_info=True)
    assert to_numpy(info).tolist() == [0] * 33 + [2] + [0] * 6
    for x in map(to_numpy, results):
        assert np.isnan(x[33].view(x.real.dtype)).all()
        assert np.isfinite(np.delete(x, 33, 0)).all()
    assert to_numpy(results[1])[0].tolist() == [[2j, 0], [0, 3j]]


def test_a_proper_polar_factor_is_refused():
    with pytest.raises((TypeError, ValueError), match=r"(?i)proper"):
        tw.fuse(lambda a: tw.polar(a, proper=True))(np.ones((3, 2, 2), complex))


def test_a_factor_that_many_items_share(xp):
    def function(a, b):
        return tw.cho_solve(tw.cholesky(a), b), tw.eigvalsh(a)

    root = complex_normal((3, 1, 9, 9), complex)
    arguments = root @ root.conj().mT + np.eye(9), complex_normal((50, 9, 1), complex).real
    arguments, fused = placed(arguments, xp.asarray), tw.fuse(function)
    assert_agree(fused(*arguments), function(*arguments))
    assert "complex128" in fused.explain(*arguments)


def test_real_programs_keep_their_format():
    def text_of(x):
        tracer = tw.fuse(lambda a: a * a).explain.args[0]
        return Arguments(tracer, [x], ()).lay_out()[1][0][0][3]

    released = '[1,"float64",[["input",[],[1,1],[2]],["multiply",[0,0],[1,1],[]]],[[1,2]],[],null]'
    assert text_of(np.ones((1, 1))) == released
    assert parse(released).dtypes == [np.float64] * 2
    assert json.loads(text_of(np.ones((1, 1), complex)))[0] == 2


def test_dask():
    da = pytest.importorskip("dask.array")
    z = complex_normal((10, 2, 2), np.complex64)
    found = tw.fuse(lambda z: (z.mH @ z, abs(z)))(da.from_array(z, 4))
    assert [x.dtype for x in found] == [np.complex64, np.float32]
    assert_agree([x.compute() for x in found], [z.conj().mT @ z, abs(z)])


def entrywise(xp, x, z):
    """It is made of the framework's own functions, whose derivatives are then the reference."""
    w = xp.exp(z * x) / (2j + z) + xp.sqrt(z + 1j) * xp.log(z.conj() + 3) + (x - 4) ** z + z**x
    w = xp.where(x > 0, xp.sin(w / 9), x) + xp.cos(z.mT.conj()) @ z - xp.angle(z)
    return w.real * abs(w), w * z.imag + 1j * x


def test_derivatives_in_torch(torch, device):
    z = torch.tensor(complex_normal((3, 2, 2), complex), device=device)
    arguments = z.imag.flip(0).requires_grad_(), z.clone().requires_grad_()
    fused = tw.fuse(lambda x, z: entrywise(torch, x, z))
    assert_agree(fused(*arguments), entrywise(torch, *arguments))
    assert torch.autograd.gradcheck(fused, arguments, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(fused, arguments, fast_mode=True)


def test_mimo_detection_in_torch(torch, device):
    h, y, _, identity = placed(channels(3, 3, complex), lambda x: torch.tensor(x, device=device))
    sigma, fused = torch.full((1, 1), 0.5, dtype=torch.float64, device=device), tw.fuse(detect)
    varied = [x.requires_grad_() for x in (h, y, sigma)]
    assert torch.autograd.gradcheck(
        lambda h, y, sigma: fused(h.mH, y, sigma, identity).conj(), varied, check_forward_ad=True
    )
    expected = torch.linalg.solve(h @ h.mH + sigma * identity, h @ y)
    compiled = torch.compile(
        lambda *x: fused(*x, 0.5 + 0j, identity), backend="aot_eager", fullgraph=True
    )
    mapped = torch.vmap(fused, (0, 0, None, None))(h.mH, y, sigma, identity)
    assert_agree([compiled(h.mH, y), mapped], [expected] * 2)


def test_derivatives_in_jax(device):
    jax = pytest.importorskip("jax")

    def derivatives(call, x, z):
        results, pull_back = jax.vjp(call, x, z)
        return *results, *pull_back(results), *jax.jvp(call, (x, z), (x, z * z))[1]

    with jax.enable_x64(), jax.default_device(jax.devices(device)[0]):
        z = jax.numpy.asarray(complex_normal((3, 2, 2), complex))
        fused = tw.fuse(lambda x, z: entrywise(x.__array_namespace__(), x, z))
        compiled = jax.jit(derivatives, static_argnums=0)
        found, expected = (compiled(f, z.imag[::-1], z) for f in (fused, fused.__wrapped__))
        assert_agree(found, expected)
