"""The steps that a function has taken so far."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

VERSION = 1  # of a program's text, which exported PyTorch programs hold

_current: ContextVar["Trace"] = ContextVar("trace")


class Step(NamedTuple):
    """Every value is a matrix: a vector is a row, and a number is 1 by 1. The details are

    input            the axes that an item has
    constant         the values, by rows
    call             the name, flags and scalar of a Call, and then the axes of each operand
    result           which output of the call
    slice            the first row and column, and their strides
    concat           the axis, 0 or 1

    `largest` takes the largest entries along the axes where its shape has 1, and `detach` drops
    derivatives. The other kinds are those of tw_step_kind.
    """

    kind: str
    operands: Sequence[int]
    shape: Sequence[int]
    details: Sequence[Any] = ()


class Output(NamedTuple):
    number: int
    ndim: int


class NeedsNumbers(BaseException):
    """Python has asked for the value of something that depends on these inputs alone. It passes
    the function's own handlers by."""


class Trace:
    def __init__(self, dtype: str, steps: Iterable[Step] = (), expands: bool = False) -> None:
        self.dtype, self.steps = dtype, list(steps)
        self.expands = expands  # it writes out the steps that the library lacks
        self.checks: list[int] = []  # the statuses of the calls that would raise
        self.numbers: set[int] = set()  # the inputs that are Python's numbers

    @staticmethod
    def current() -> "Trace":
        if not (trace := _current.get(None)):
            raise ValueError("a value has outlived the call of its fused function")
        return trace

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def add(self, kind: str, operands: Sequence[int], shape: Sequence[int], *details: Any) -> int:
        self.steps.append(Step(kind, tuple(operands), tuple(shape), details))
        return len(self.steps) - 1

    def needed_by(self, numbers: Iterable[int]) -> list[int]:
        needed = set(numbers)
        for number in range(max(needed, default=-1), -1, -1):
            if number in needed:
                needed.update(self.steps[number].operands)
        return sorted(needed)

    def inputs_of(self, numbers: Iterable[int]) -> list[int]:
        return [n for n in self.needed_by(numbers) if self.steps[n].kind == "input"]

    def text(
        self, outputs: Sequence[Output], checks: Sequence[int] = (), kept: Iterable[int] = ()
    ) -> tuple[str, tuple[int, ...]]:
        """Return the program that gives those outputs, and which of the inputs it takes."""
        needed = self.needed_by([*(x.number for x in outputs), *checks, *kept])
        new = {old: i for i, old in enumerate(needed)}
        steps = [self.steps[n] for n in needed]
        steps = [step._replace(operands=[new[n] for n in step.operands]) for step in steps]
        parts = steps, [(new[n], ndim) for n, ndim in outputs], [new[n] for n in checks]
        inputs = [n for n, step in enumerate(self.steps) if step.kind == "input"]
        used = tuple(i for i, n in enumerate(inputs) if n in new)
        return json.dumps([VERSION, self.dtype, *parts], separators=(",", ":")), used
