"""Makes tilework's own calls, and their derivative rules, work on traced values."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from .._batched import check_shapes
from .._derivatives import RULES, Framework
from .._libraries import Library, register
from .._libraries._base import DTYPES, not_integer
from .._operations import CONJUGATE_A, CONJUGATE_B, OPERATIONS, RAISE, Call
from . import _namespace as xp
from ._numbers import Number
from ._trace import Step, Trace, as_matrix, dtype_of
from ._value import INTEGER, Value, lift, lifted, matrix_at


def operands_of(trace: Trace, call: Step, numbers: Sequence[int]) -> list[Value]:
    return [matrix_at(trace, n, ndim) for n, ndim in zip(numbers, call.details[3:], strict=True)]


class Tracing(Framework):
    xp = xp

    def all_results(self, call: Call, inputs: Sequence[Value]) -> Sequence[Value]:
        trace, operation, rule = inputs[0].trace, OPERATIONS[call.name], RULES.get(call.name)
        numbers = [x.number for x in inputs]
        if trace.expands and rule and rule.composite:
            return rule.evaluate(self, call, inputs)
        shapes = operation.shapes(inputs, np.broadcast_shapes)
        if trace.expands and call.name == "matmul":
            return [Value(trace, trace.add("matmul", numbers, shapes[0], call.flags), shapes[0])]
        step = trace.add("call", numbers, (0, 0), *call[:3], *(x.ndim for x in inputs))
        results = []
        for i, (output, shape) in enumerate(zip(operation.outputs, shapes, strict=True)):
            is_complex = trace.steps[step].is_complex and not (output.is_index or output.is_real)
            number = trace.add("result", [step], as_matrix(shape), i, is_complex=is_complex)
            results.append(Value(trace, number, shape, INTEGER if output.is_index else None))
        return results

    def apply(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        values = lifted(*inputs)
        check_shapes(call, values)
        for operand, x in zip(OPERATIONS[call.name].inputs, values, strict=False):
            if operand.axes and x.ndim != len(operand.axes):
                raise ValueError(f"{operand.name} of one item cannot have the shape {x.shape}")
        if call.name == "matmul":
            flags = zip(values, (CONJUGATE_A, CONJUGATE_B), strict=True)
            factors = [x.conj() if call.flags & flag else x for x, flag in flags]
            (product,) = self.all_results(Call(call.name, call.flags % CONJUGATE_A, 1.0), factors)
            return [product if call.scalar == 1 else call.scalar * product]
        results = self.all_results(call, values)
        if call.statuses == RAISE:
            values[0].trace.checks.append(results[-1].number)
        return [x if gives else None for x, gives in zip(results, call.gives(), strict=True)]

    def constant(self, x: Any) -> Any:
        return xp.detach(x)

    def identity(self, like: Any) -> Any:
        indices = np.arange(like.shape[-1])
        return (lift(like.trace, indices) == indices[:, None]).astype(float)

    def move_axes(self, x: Any, source: Any, destination: Any) -> Any:
        raise AssertionError("one item has no batch axes")

    def unless(self, is_bad: Any, usual: Any, other: Callable[[], Any]) -> Any:
        return xp.where(is_bad, other(), usual)

    def take_rows(self, x: Any, indices: Any) -> Any:
        return (indices[:, None] == np.arange(x.shape[0])) @ x

    def put_rows(self, x: Any, indices: Any) -> Any:
        return (indices == np.arange(x.shape[0])[:, None]) @ x

    def on_gpu(self, x: Any) -> bool:
        return False

    def fuses(self) -> bool:
        return False


TRACING = Tracing()


class Traced(Library):
    name = "traced"

    def accept(self, x: Any, name: str) -> Any:
        return x

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "a fused function can make only tilework's batched calls and float products"
        )

    adopt = place = empty = export = from_numpy = to_numpy = _refuse

    def is_transformed(self, inputs: Sequence[Any]) -> bool:
        return True

    def framework(self) -> Framework:
        return TRACING

    def refuse_with_out(self, x: Any, name: str) -> None:
        raise TypeError("a fused function's values cannot be overwritten, so it cannot use out=")

    def takes_constants(self, x: Any) -> bool:
        return True

    def is_constant(self, x: Any) -> bool:
        return not isinstance(x, Value)

    def constant(self, x: Any) -> Any:
        return lift(Trace.current(), x)

    def float_type(self, x: Any, name: str) -> int:
        return DTYPES.index(dtype_of(x.trace.dtype, x.is_complex()), 1)

    def cast(self, x: Any, dtype: Any) -> Any:
        return x.astype(dtype)

    def dense_int32(self, x: Any, name: str) -> Any:
        if x.numpy_dtype.kind != "i":
            raise not_integer(name, x.numpy_dtype)
        return x

    def is_boolean(self, x: Any) -> bool:
        return bool(x.numpy_dtype.kind == "b")

    def identity_permutation(self, like: Any) -> Any:
        return lift(like.trace, np.arange(like.shape[-1]))


TRACED = Traced()
register(Value, TRACED)
register(Number, TRACED)
