"""The steps that a function has taken so far."""

import contextlib
import json
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .._operations import OPERATIONS
from ._sources import Source

PYTORCH = "PyTorch"
MOST_OPERANDS = 4  # of a step
# Of a program's text, which exported PyTorch programs hold. Only complex steps need the second.
REAL_VERSION, VERSION = 1, 2
GIVE_REALS = ("real", "imag", "abs", "equal")

_current: ContextVar["Trace"] = ContextVar("trace")


class Step(NamedTuple):
    """Every value is a matrix: a vector is a row, and a number is 1 by 1. The details are

    input            the axes that an item has
    constant         the values, by rows, with two for a complex one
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
    is_complex: bool = False

    def item_shape(self, ndim: int) -> tuple[int, ...]:
        """Return the shape as a matrix, a vector or a number."""
        return tuple(self.shape[2 - ndim :])


class Output(NamedTuple):
    number: int
    ndim: int


class NeedsNumbers(BaseException):
    """Python has asked for the value of something that depends only on the numbers at these places
    among the arguments. It passes the function's own handlers by."""


def dtype_of(real: Any, is_complex: bool) -> np.dtype[Any]:
    """Return a real type, or the complex one whose parts have it."""
    return np.result_type(real, np.complex64) if is_complex else np.dtype(real)


def as_matrix(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) > 2:
        raise ValueError(f"a fused function's values have at most two axes, not the shape {shape}")
    return (1,) * (2 - len(shape)) + tuple(shape)


class Trace:
    def __init__(
        self, dtype: str, steps: Iterable[Step] = (), expands: bool = False, library: str = ""
    ) -> None:
        self.dtype, self.steps = dtype, list(steps)  # the type is that of real values
        self.expands = expands  # it writes out the steps that the library lacks
        self.library = library  # of the arguments, whose habits the values follow
        self.checks: list[int] = []  # the statuses of the calls that would raise
        self.sources: dict[int, Source] = {}  # of the inputs
        self.numbers: set[int] = set()  # the arguments that are Python's numbers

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

    def add(
        self,
        kind: str,
        operands: Sequence[int],
        shape: Sequence[int],
        *details: Any,
        is_complex: bool | None = None,
    ) -> int:
        """The operands decide whether it is complex, except for inputs, constants and results."""
        if is_complex is None:
            meets_complex = any(self.steps[n].is_complex for n in operands)
            is_complex = kind == "complex" or (meets_complex and kind not in GIVE_REALS)
        if (
            self.library == PYTORCH
            and kind not in ("detach", "result")
            and not sys.modules["torch"].is_grad_enabled()
        ):
            operands = [self.add("detach", [n], self.steps[n].shape) for n in operands]
        self.steps.append(Step(kind, tuple(operands), tuple(shape), details, is_complex))
        return len(self.steps) - 1

    def input_for(self, source: Source, shape: Sequence[int] = (), is_complex: bool = False) -> int:
        number = next((n for n, own in self.sources.items() if repr(own) == repr(source)), None)
        if number is None:
            number = self.add("input", (), as_matrix(shape), len(shape), is_complex=is_complex)
        self.sources[number] = source
        return number

    def needed_by(self, numbers: Iterable[int], given: Container[int] = ()) -> list[int]:
        """It does not look behind the steps that are given."""
        needed = set(numbers)
        for number in range(max(needed, default=-1), -1, -1):
            if number in needed and number not in given:
                needed.update(self.steps[number].operands)
        return sorted(needed)

    def failure(self) -> str | None:
        calls = (self.steps[self.steps[n].operands[0]].details[0] for n in self.checks)
        return ", or ".join(dict.fromkeys(str(OPERATIONS[name].failure) for name in calls)) or None

    def text(
        self,
        outputs: Sequence[Output],
        checks: Sequence[int] = (),
        kept: Iterable[int] = (),
        given: dict[int, int] | None = None,
    ) -> tuple[str, list[int]]:
        """Return the program that gives those outputs, and the steps that are its inputs. Those
        that are given become inputs too, with so many axes to an item."""
        given = given or {}
        needed = self.needed_by([*(x.number for x in outputs), *checks, *kept], given)
        new = {old: i for i, old in enumerate(needed)}
        steps = [
            Step("input", (), step.shape, [given[n]], step.is_complex)
            if n in given
            else step._replace(operands=[new[x] for x in step.operands])
            for n, step in ((n, self.steps[n]) for n in needed)
        ]
        version = VERSION if any(x.is_complex for x in steps) else REAL_VERSION
        written = [x if x.is_complex else x[:-1] for x in steps]
        parts = written, [(new[n], ndim) for n, ndim in outputs], [new[n] for n in checks]
        text = json.dumps(
            [version, self.dtype, *parts, self.failure() if checks else None], separators=(",", ":")
        )
        return text, [n for n, step in zip(needed, steps, strict=True) if step.kind == "input"]
