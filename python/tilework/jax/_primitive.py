"""One JAX primitive for every call, whose derivatives follow the operation's rule."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from .._batched import check_shapes
from .._derivatives import RULES, Framework, sum_to, with_mapped_axis
from .._libraries import library_for_module
from .._operations import Call, Operand, operation_of
from ._lowering import lower

PRIMITIVE = Primitive("tilework")
PRIMITIVE.multiple_results = True


class JaxFramework(Framework):
    xp = jnp

    def apply(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        return _with_absent(call, PRIMITIVE.bind(*_varying_alike(inputs), call=call))

    def constant(self, x: Any) -> Any:
        return jax.lax.stop_gradient(x)

    def identity(self, like: Any) -> Any:
        return jnp.eye(like.shape[-1], dtype=like.dtype)

    def move_axes(self, x: Any, source: Any, destination: Any) -> Any:
        return jnp.moveaxis(x, source, destination)

    def unless(self, is_bad: Any, usual: Any, other: Callable[[], Any]) -> Any:
        return jax.lax.cond(is_bad.any(), lambda: jnp.where(is_bad, other(), usual), lambda: usual)

    def take_rows(self, x: Any, indices: Any) -> Any:
        x, indices = jnp.broadcast_arrays(x, indices[..., None])
        return jnp.take_along_axis(x, indices[..., :1], -2, mode="clip")

    def put_rows(self, x: Any, indices: Any) -> Any:
        matches = (
            indices[..., None, :] == jnp.arange(indices.shape[-1], dtype=indices.dtype)[:, None]
        )
        return self.take_rows(x, jnp.argmax(matches, -1)) if x.size else x

    def on_gpu(self, x: Any) -> bool:
        """A trace does not know its device."""
        return bool(jax.default_backend() != "cpu")

    def fuses(self) -> bool:
        return True


JAX = JaxFramework()


@contextlib.contextmanager
def _broadcasting() -> Iterator[None]:
    """The rules mix ranks and types, which a program may have forbidden itself."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def _varying_alike(inputs: Sequence[Any]) -> list[Any]:
    """Within shard_map, the operands of a primitive must vary over the same axes of the mesh."""
    own = [jax.typeof(x).mat.varying for x in inputs]
    every = frozenset().union(*own)
    return [
        x if axes == every else jax.lax.pcast(x, tuple(every - axes), to="varying")
        for x, axes in zip(inputs, own, strict=True)
    ]


def _with_absent(call: Call, results: Sequence[Any]) -> list[Any]:
    """The primitive has no result for an output that the call does not give."""
    rest = iter(results)
    return [next(rest) if gives else None for gives in call.gives()]


def _as_arrays(inputs: Sequence[Any]) -> list[Any]:
    """A rule may be given a number of Python's for an array of no axes."""
    return [jnp.asarray(x) if isinstance(x, int | float | complex) else x for x in inputs]


def _present(outputs: Sequence[Any]) -> list[Any]:
    return [x for x in outputs if x is not None]


def _dtype_of(output: Operand, scalar: Any) -> Any:
    if output.is_index or output.dtype:
        return jnp.dtype("int32" if output.is_index else output.dtype)
    return jnp.finfo(scalar).dtype if output.is_real else scalar


def _result_types(*inputs: Any, call: Call) -> list[Any]:
    """Batch axes are sharded as those of the inputs are."""
    check_shapes(call, inputs)
    operation, first = operation_of(call), inputs[0]
    spec, mesh = {}, first.sharding.mesh
    for operand, x in zip(operation.inputs, inputs, strict=False):
        batch = tuple(x.sharding.spec)[: x.ndim - len(operand.axes)]
        spec.update({back: axis for back, axis in enumerate(reversed(batch)) if axis is not None})
        mesh = x.sharding.mesh if mesh.empty else mesh
    types = []
    shapes = operation.shapes(inputs, jnp.broadcast_shapes)
    for output, shape, gives in zip(operation.outputs, shapes, call.gives(), strict=True):
        axes = map(spec.get, reversed(range(len(shape) - len(output.axes))))
        sharding = jax.sharding.NamedSharding(mesh, jax.P(*axes))
        dtype = _dtype_of(output, first.dtype)
        types += [first.update(shape, dtype, False, sharding=sharding)] * gives
    return types


def _forward(inputs: Sequence[Any], tangents: Sequence[Any], call: Call) -> Any:
    rule, found, inputs = RULES.get(call.name), [], _as_arrays(inputs)
    kept = rule.keeping_factors(JAX, call, inputs) if rule else None
    if kept is None:
        outputs = JAX.apply(call, inputs)
    else:
        call, inputs, info = kept
        rule, outputs = RULES[call.name], (JAX.apply(call, inputs)[0], info)
    given = [None if type(x) is ad.Zero else x for x in _as_arrays(tangents)]
    if rule and any(x is not None for x in given):
        with _broadcasting():
            found = [*rule(JAX, call, inputs, outputs, [x.shape for x in inputs]).forward(given)]
    results = _present(outputs)
    zeros = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results[len(found) :]]
    return results, found + zeros


def _transpose(cotangents: Sequence[Any], *operands: Any, call: Call) -> list[Any]:
    """Where a call is linear in an operand, its rule has the transpose for that."""
    inputs, cotangents = _as_arrays(operands), _as_arrays(cotangents)
    wanted = [ad.is_undefined_primal(x) for x in inputs]
    rule, found = RULES[call.name], []
    given = [None if type(x) is ad.Zero else x for x in cotangents[: rule.differentiable]]
    shapes = [(x.aval if linear else x).shape for x, linear in zip(inputs, wanted, strict=True)]
    if any(x is not None for x in given):
        with _broadcasting():
            found = [*rule(JAX, call, inputs, (), shapes).transpose(given, wanted)]
    found += [None] * (len(inputs) - len(found))
    return [
        sum_to(x, shape) if linear and x is not None else None
        for x, shape, linear in zip(found, shapes, wanted, strict=True)
    ]


def _mapped(inputs: Sequence[Any], axes: Sequence[int | None], call: Call) -> Any:
    results = _present(JAX.apply(call, with_mapped_axis(JAX, call, _as_arrays(inputs), axes)))
    return results, [0] * len(results)


def _lowering(context: Any, *operands: Any, call: Call, on_gpu: bool) -> Any:
    rule = RULES.get(call.name)
    if rule is None or rule.composite is None:
        return lower(context, operands, call, on_gpu)
    composite = mlir.lower_fun(lambda *inputs: _present(rule.evaluate(JAX, call, inputs)))
    with _broadcasting():
        return composite(context, *operands)


PRIMITIVE.def_impl(functools.partial(xla.apply_primitive, PRIMITIVE))
PRIMITIVE.def_abstract_eval(_result_types)
ad.primitive_jvps[PRIMITIVE] = _forward
ad.primitive_transposes[PRIMITIVE] = _transpose
batching.primitive_batchers[PRIMITIVE] = _mapped
for _platform in ("cpu", "cuda"):
    # Its text depends on what made its operands, so it must not be cached.
    _rule = functools.partial(_lowering, on_gpu=_platform == "cuda")
    mlir.register_lowering(PRIMITIVE, _rule, platform=_platform, cacheable=False)
library_for_module("jax")
