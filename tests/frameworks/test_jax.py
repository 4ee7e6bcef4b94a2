"""The ordinary calls under JAX's transforms."""

import functools
import os
import subprocess
import sys

import numpy as np
import pytest
import tilework as tw
from differentiable import CASES, cofactors, definite, operands, singular_matrices

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def _in_f64_on(device):
    with jax.enable_x64(), jax.default_device(jax.devices(device)[0]):
        yield


@pytest.fixture(params=CASES)
def pair(request):
    return [functools.partial(call, jnp) for call in CASES[request.param]]


def arrays(*case):
    return tuple(map(jnp.asarray, operands(*case)))


def assert_close(ours, theirs):
    for x, y in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        assert x.shape == y.shape
        assert np.linalg.norm(np.ravel(x - y)) <= 1e-8 * np.linalg.norm(np.ravel(y))


@pytest.mark.large
def test_check_grads(pair):
    from jax.test_util import check_grads

    check_grads(jax.jit(pair[0]), arrays("broadcast"), order=2)


@pytest.mark.large
def test_vmap_and_gradients_against_jax(pair):
    """A is mapped along an inner axis, and B is shared."""

    def all_of(call, a, b):
        mapped = jax.vmap(call, (1, None))
        gradients = jax.grad(lambda *x: jnp.sin(mapped(*x)).sum(), (0, 1))(a, b)
        return jax.jvp(mapped, (a, b), (jnp.cos(a), b)), gradients

    a, b = arrays(((3,), (), 25, 2))
    assert_close(*(jax.jit(functools.partial(all_of, f))(a.swapaxes(0, 1), b) for f in pair))


@pytest.mark.parametrize("method", ["partial", "complete", "unpivoted", "cholesky"])
def test_kept_factors_to_second_order(method):
    from jax.test_util import check_grads

    solve = jax.jit(lambda a, b: tw.solve(definite(a), b, method=method))
    inputs = arrays(((2,), (2,), 260, 1))
    assert "reusing" in str(jax.make_jaxpr(jax.grad(lambda *x: solve(*x).sum()))(*inputs))
    check_grads(solve, inputs, order=2)


def test_determinants_of_singular_matrices():
    for a in singular_matrices():
        np.testing.assert_allclose(jax.jit(jax.grad(tw.det))(a), cofactors(a), atol=1e-10)
    e = np.eye(4)
    expected = np.einsum("ij,kl->ijkl", e, e) - np.einsum("il,jk->ijkl", e, e)
    np.testing.assert_allclose(jax.jit(jax.hessian(tw.det))(e), expected)


def test_strict_broadcasting():
    gradient = jax.jit(
        jax.grad(lambda a, b: tw.lu_solve(tw.lu_factor(a), b).sum() + tw.det(a).sum())
    )
    inputs = arrays("broadcast")
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        found = gradient(*inputs)
    assert_close(found, gradient(*inputs))


def test_known_values_outside_jit():
    a = jnp.array([[4.0, 99], [1, 3]])
    gradient = jax.grad(lambda a: 2 * jnp.log(jnp.diag(tw.cholesky(a))).sum())(a)
    assert_close(gradient, np.array([[3, -1], [-1, 4]]) / 11)
    second = jax.hessian(lambda t: tw.slogdet(jnp.array([[t + 2, 1], [1, 3]])).logabsdet)(0.7)
    assert second == pytest.approx(-0.178536005)


def test_scan_carries_factors():
    a, b = arrays("plain")

    def ours(a, b):
        step = lambda carried, _: ((carried[0], tw.lu_solve(*carried)), None)  # noqa: E731
        return jax.lax.scan(jax.checkpoint(step), (tw.lu_factor(a), b), length=3)[0][1].sum()

    def theirs(a, b):
        return jnp.linalg.solve(a @ a @ a, b).sum()

    assert_close(*(jax.jit(jax.value_and_grad(f, (0, 1)))(a, b) for f in (ours, theirs)))
    lu = jax.jit(tw.lu_factor)(a[:, ::-1])
    assert (jax.jit(lambda: lu.cols)() == lu.cols).all()
    swaps = jax.jit(lambda lu: lu.swaps())(lu)
    assert (swaps == jax.scipy.linalg.lu_factor(a[:, ::-1])[1]).all()
    assert (jax.jit(tw.LU.from_swaps)(lu.factors, swaps).rows == lu.rows).all()


def test_the_arrays_of_factors_may_be_replaced_by_none():
    """Equinox does that to split a tree."""
    lu = tw.lu_factor(arrays("plain")[0], pivot="complete")
    empty = jax.tree.map(lambda _: None, lu)
    joined = jax.tree.map(lambda _, x: x, empty, lu, is_leaf=lambda x: x is None)
    assert (joined.pivot, joined.cols is lu.cols) == ("complete", True)


def test_an_exported_function_runs(device):
    checks = [jax.export.DisabledSafetyCheck.custom_call("tilework")]
    a, b = arrays("plain")
    exported = jax.export.export(jax.jit(tw.solve), platforms=[device], disabled_checks=checks)
    assert_close(exported(a, b).call(a, b), np.linalg.solve(a, b))


def test_a_failed_matrix_is_nan():
    a = jnp.stack([jnp.eye(2), jnp.ones((2, 2))])
    for transform in (jax.jit, jax.vmap):
        assert np.isnan(transform(tw.inv)(a)).all((1, 2)).tolist() == [False, True]
        assert transform(lambda x: tw.cholesky(x, return_info=True))(a)[1].tolist() == [0, 2]
    assert np.isnan(jax.jit(lambda x: x * tw.inv(a))(1.0)).any()
    with pytest.raises(tw.LinAlgError):
        tw.inv(a)


def test_subnormals_are_kept():
    a = np.float32([[2e-39, 0], [0, 4e-39]])
    assert np.asarray(jax.jit(tw.solve)(a, a)).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "shape", [((3,), (3,), 300, 1), ((), (40,), 20, 1), ((0,), (0,), 4, 1)], ids=str
)
def test_workspace_and_empty_batches(shape):
    a, b = (x.astype(np.float32) for x in arrays(shape))
    for call in (tw.solve, tw.solve_triangular, lambda a, b: tw.matmul(a.mT, a)):
        assert (jax.jit(call)(a, b) == call(a, b)).all()


def test_a_loop_that_xla_may_record():
    a, b = arrays(((), (500,), 20, 1))

    def steps(b):
        return jax.lax.fori_loop(0, 5, lambda _, x: tw.matmul(a, tw.solve(a, x + 1)) * 1.5, b)

    for scale in (1, 2, 3):
        assert_close(jax.jit(steps)(scale * b), 1.5**5 * (scale * b + 3) - 3)


def test_constants_types_and_scales():
    a, b = operands("plain")
    assert_close(jax.jit(lambda x: tw.solve(a, x))(b), np.linalg.solve(a, b))
    assert jax.jit(tw.det)(np.array([[2, 1], [1, 2]])) == 3
    gradient = jax.grad(lambda alpha: tw.matmul(jnp.asarray(a), jnp.ones(3), alpha=alpha).sum())(
        2.0
    )
    assert gradient == pytest.approx(a.sum())


def test_what_is_wrong_is_named_while_tracing():
    a, b = arrays("plain")
    with pytest.raises(tw.LinAlgError, match="square"):
        jax.jit(tw.inv)(b)
    with pytest.raises(ValueError, match="do not fit"):
        jax.jit(tw.matmul)(b, a)
    with pytest.raises(TypeError, match="immutable"):
        jax.jit(lambda x: tw.inv(x, out=x))(a)
    sparse = tw.BlockSparse.from_dense(np.eye(3))
    for call in (lambda x: sparse @ x, tw.strong_components, lambda x: tw.matmul(x > 0, x > 0)):
        with pytest.raises(TypeError, match="sparse matrices, graphs and Boolean products"):
            jax.jit(call)(a[0])


SHARDED = """
import jax, jax.numpy as jnp, numpy as np, tilework as tw
from jax.sharding import AxisType, PartitionSpec as P
a = np.random.default_rng(0).random((8, 5, 5)) + 5 * np.eye(5)
shared = a[0].T
def loss(xp, a, shared):
    x = xp.solve(a, xp.matmul(shared, a)) + xp.det(a)[:, None, None] * xp.solve(shared, a)
    return x.sum((1, 2))
expected = jax.grad(lambda *x: loss(jnp.linalg, *x).sum(), (0, 1))(a, shared)
for kind in (AxisType.Auto, AxisType.Explicit):
    mesh = jax.make_mesh((len(jax.devices()),), ("x",), (kind,))
    whole = lambda *x: loss(tw, *x)
    mapped = jax.shard_map(whole, mesh=mesh, in_specs=(P("x"), P()), out_specs=P("x"))
    for function in (mapped, whole):
        with jax.set_mesh(mesh):
            inputs = jax.device_put((a, shared), (P("x"), P()))
            found = jax.jit(jax.grad(lambda *x: function(*x).sum(), (0, 1)))(*inputs)
        for x, y in zip(found, expected):
            np.testing.assert_allclose(x, y, rtol=1e-8)
"""


@pytest.mark.large
def test_shard_map_and_sharded_arrays(build, device):
    paths = [str(build / "python"), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": device, "JAX_ENABLE_X64": "1"}
    environment = {**os.environ, **variables, "PYTHONPATH": os.pathsep.join(paths)}
    subprocess.run([sys.executable, "-c", SHARDED], env=environment, check=True)
