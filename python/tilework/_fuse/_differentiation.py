"""Appends a program's derivative to its steps. Calls follow the rules that serve PyTorch and JAX,
and the other steps follow those here. None stands for zero. A change is complex if its value is.
Cotangents follow PyTorch's convention, in which the reverse of a step is its adjoint."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._derivatives import RULES, Rule, sum_to
from .._derivatives._rule import plus
from .._operations import OPERATIONS, Call
from . import _namespace as xp
from ._calls import TRACING, operands_of
from ._trace import Output, Step, Trace, as_matrix
from ._value import Value, as_kind, lift, matrix_at

Partial = Callable[..., Any] | None


def _if_larger(d: Value, a: Value, b: Value) -> Any:
    """Operands that tie share the derivative."""
    return xp.where(a == b, 0.5 * d, xp.where(a < b, 0, d))


def _slope_of_abs(y: Value, a: Value) -> Any:
    return a.conj() / xp.where(y == 0, 1, y) if a.is_complex() else xp.where(a < 0, -1, a > 0)


# For each operand, the change of y = f(a, b, c) by a change d, whose real part is taken for a real
# value. At the conjugates of y, a, b and c, each is its own adjoint.
PARTIALS: dict[str, tuple[Partial, ...]] = {
    "negative": (lambda d, y, a: -d,),
    "abs": (lambda d, y, a: d * _slope_of_abs(y, a),),
    "sqrt": (lambda d, y, a: d / (2 * y),),
    "exp": (lambda d, y, a: d * y,),
    "log": (lambda d, y, a: d / a,),
    "sin": (lambda d, y, a: d * xp.cos(a),),
    "cos": (lambda d, y, a: -d * xp.sin(a),),
    "add": (lambda d, *_: d, lambda d, *_: d),
    "subtract": (lambda d, *_: d, lambda d, *_: -d),
    "multiply": (lambda d, y, a, b: d * b, lambda d, y, a, b: d * a),
    "divide": (lambda d, y, a, b: d / b, lambda d, y, a, b: -(d / b) * y),
    "power": (
        lambda d, y, a, b: d * (b * a ** xp.where(b == 0, 1, b - 1)),
        lambda d, y, a, b: d * (y * xp.log(as_kind(xp.where(a == 0, 1, a), y.is_complex()))),
    ),
    "minimum": (lambda d, y, a, b: _if_larger(d, b, a), lambda d, y, a, b: _if_larger(d, a, b)),
    "maximum": (lambda d, y, a, b: _if_larger(d, a, b), lambda d, y, a, b: _if_larger(d, b, a)),
    "where": (None, lambda d, y, a, *_: xp.where(a, d, 0), lambda d, y, a, *_: xp.where(a, 0, d)),
    "largest": (lambda d, y, a: d * ((a == y) / sum_to(a == y, y.shape)),),
}
LINEAR = ("slice", "transpose", "diagonal", "concat", "conj", "real", "imag", "complex")


def _zeros(trace: Trace, shape: Sequence[int]) -> Any:
    return xp.broadcast_to(lift(trace, 0.0), shape)


def _scattered(g: Value, first: int, stride: int, length: int) -> Any:
    """Return `length` rows, of which g's are those from `first` on by that stride."""
    count, cols = g.shape
    if stride == 0:
        return _scattered(xp.sum(g, 0, keepdims=True), first, 1, length)
    if stride < 0:
        return _scattered(g[::-1], first + (count - 1) * stride, -stride, length)
    parts, end = list[Value](), 0
    for i, rows in enumerate([g] if stride == 1 else [g[i : i + 1] for i in range(count)]):
        gap = first + i * stride - end
        parts += [_zeros(g.trace, (gap, cols)), rows] if gap else [rows]
        end += gap + rows.shape[0]
    return xp.concat(parts + ([_zeros(g.trace, (length - end, cols))] if end < length else []))


def _adjoint(step: Step, g: Value, operands: Sequence[Value]) -> list[Any]:
    rows, cols = operands[0].shape
    if step.kind == "transpose":
        return [g.mT]
    if step.kind in ("conj", "real"):
        return [g.conj()]
    if step.kind == "imag":
        return [xp.complex(0, g)]
    if step.kind == "complex":
        return [g.real, g.imag]
    if step.kind == "diagonal":
        square = xp.where(TRACING.identity(g), g, 0)
        return [_scattered(_scattered(square, 0, 1, rows).mT, 0, 1, cols).mT]
    if step.kind == "slice":
        row, col, down, across = step.details
        return [_scattered(_scattered(g.mT, col, across, cols).mT, row, down, rows)]
    (axis,) = step.details
    ends = np.cumsum([x.shape[axis] for x in operands]).tolist()
    parts = map(slice, [0, *ends], ends)
    return [g[:, part] if axis else g[part] for part in parts]


class Differentiation:
    def __init__(self, trace: Trace, varied: Sequence[bool]) -> None:
        """`varied` says of each input whether it changes."""
        self.trace, self.steps = trace, list(trace.steps)
        self.inputs = [n for n, step in enumerate(self.steps) if step.kind == "input"]
        self.active = {n for n, is_varied in zip(self.inputs, varied, strict=True) if is_varied}
        for n, step in enumerate(self.steps):
            if any(self.passes(step, i) for i in range(len(step.operands))):
                self.active.add(n)

    def passes(self, step: Step, i: int) -> bool:
        """Whether a change of that operand reaches the step's value."""
        if step.operands[i] not in self.active:
            return False
        if step.kind == "result":
            call = self.steps[step.operands[0]]
            count = RULES[call.details[0]].differentiable_outputs(call.is_complex)
            return bool(step.details[0] < count)
        if step.kind == "call":
            return step.details[0] in RULES and not OPERATIONS[step.details[0]].inputs[i].is_index
        return step.kind in LINEAR or (step.kind in PARTIALS and PARTIALS[step.kind][i] is not None)

    def new_input(self, like: int, ndim: int) -> Value:
        step = self.steps[like]
        number = self.trace.add("input", (), step.shape, ndim, is_complex=step.is_complex)
        return matrix_at(self.trace, number)

    def operands(self, step: Step) -> list[Value]:
        return [matrix_at(self.trace, n) for n in step.operands]

    def rule(self, step: Step) -> Rule:
        """The library merges the call with the one that it repeats."""
        call, inputs = Call(*step.details[:3]), operands_of(self.trace, step, step.operands)
        results = TRACING.apply(call, inputs)
        return RULES[call.name](TRACING, call, inputs, results, [x.shape for x in inputs])

    def partial(self, n: int, i: int, d: Any, is_adjoint: bool = False) -> Any:
        step = self.steps[n]
        partial = PARTIALS[step.kind][i]
        if d is None or partial is None or not self.passes(step, i):
            return None
        y, operands = matrix_at(self.trace, n), self.operands(step)
        if not is_adjoint:
            return partial(d, y, *operands)
        if step.kind == "power" and step.is_complex:  # so that a negative base changes its side too
            operands[0] = as_kind(operands[0], True)
        return partial(d, *(x.conj() for x in (y, *operands)))

    def tangent(self, n: int, given: Sequence[Any]) -> Any:
        """For a call it is a list."""
        step = self.steps[n]
        if step.kind == "call":
            rule = self.rule(step)
            shapes = zip(given, rule.shapes, strict=True)
            return rule.forward([d if d is None else d.reshape(shape) for d, shape in shapes])
        if step.kind == "result":
            return given[0][step.details[0]].reshape(step.shape)
        if step.kind in LINEAR:
            pairs = zip(given, self.operands(step), strict=True)
            first, *others = (_zeros(self.trace, x.shape) if d is None else d for d, x in pairs)
            return first.step(step.kind, step.shape, *step.details, others=others)
        total = None
        for i, d in enumerate(given):
            total = plus(total, self.partial(n, i, d))
        return (sum_to if step.kind == "largest" else xp.broadcast_to)(total, step.shape)

    def cotangents(self, n: int, g: Any) -> Sequence[Any]:
        """For a call, g has those of its results by their indices."""
        step = self.steps[n]
        operands = self.operands(step)
        if step.kind in LINEAR:
            found: Sequence[Any] = _adjoint(step, g, operands)
        elif step.kind == "call":
            rule = self.rule(step)
            given = [
                g[i].reshape(x.shape) if i in g else None
                for i, x in enumerate(rule.results[: rule.differentiable_outputs(step.is_complex)])
            ]
            found = rule.reverse(given, [self.passes(step, i) for i in range(len(operands))])
        else:
            found = [self.partial(n, i, g, True) for i in range(len(operands))]
        pairs = zip(found, operands, strict=False)
        return [
            d
            if d is None
            else sum_to(as_kind(d, x.is_complex()).reshape(as_matrix(d.shape)), x.shape)
            for d, x in pairs
        ]


def _with_axes(x: Value | None, ndim: int) -> Value | None:
    return x if x is None else x.reshape(x.shape[2 - ndim :])


def forward_of(
    trace: Trace, outputs: Sequence[Output], given: Sequence[bool]
) -> list[Value | None]:
    """Add an input for each tangent that is given, and return the outputs' tangents."""
    at = Differentiation(trace, given)
    tangents: dict[int, Any] = {}
    for n in sorted(at.active):
        step = at.steps[n]
        own = [tangents[x] if at.passes(step, i) else None for i, x in enumerate(step.operands)]
        tangents[n] = at.tangent(n, own) if own else at.new_input(n, *step.details)
        if step.kind != "call":
            tangents[n] = as_kind(tangents[n], step.is_complex)
    return [_with_axes(tangents.get(n), ndim) for n, ndim in outputs]


def reverse_of(
    trace: Trace, outputs: Sequence[Output], given: Sequence[bool], wanted: Sequence[bool]
) -> list[Value | None]:
    """Add an input for each cotangent that is given, and return the inputs' cotangents."""
    at = Differentiation(trace, wanted)
    sums: dict[int, Any] = {}
    for (n, ndim), is_given in zip(outputs, given, strict=True):
        if is_given:
            sums[n] = plus(sums.get(n), at.new_input(n, ndim))
    for n in sorted(at.active, reverse=True):
        step, g = at.steps[n], sums.get(n)
        if g is None or step.kind == "input":
            continue
        if step.kind == "result":
            sums.setdefault(step.operands[0], {})[step.details[0]] = g
            continue
        for i, d in enumerate(at.cotangents(n, g)):
            if at.passes(step, i):
                sums[step.operands[i]] = plus(sums.get(step.operands[i]), d)
    found = [sums.get(n) if n in at.active else None for n in at.inputs]
    return [_with_axes(g, *at.steps[n].details) for g, n in zip(found, at.inputs, strict=True)]
