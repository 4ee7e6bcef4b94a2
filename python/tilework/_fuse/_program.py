"""A program, which is known by its text."""

import functools
import json
from typing import NamedTuple

from .._cached import cached_property
from .._operations import Operand, Operation
from ._compiled import Compiled
from ._differentiation import forward_of, reverse_of
from ._encoding import encode
from ._trace import REAL_VERSION, VERSION, Output, Step, Trace, dtype_of
from ._value import Value

FIRST_LETTER = 0x100  # of the axes, since an operation gives p a meaning


class Derivative(NamedTuple):
    text: str
    used: tuple[int, ...]  # among the inputs, and then the changes that are given
    gives: tuple[bool, ...]  # whether each result is not zero


class Program:
    def __init__(self, text: str) -> None:
        version, *fields = json.loads(text)
        if version not in (REAL_VERSION, VERSION):
            raise ValueError(f"a fused program of version {version} needs a later tilework")
        self.dtype, steps, outputs, self.checks, self.failure = fields
        self.steps, self.outputs = [Step(*x) for x in steps], [Output(*x) for x in outputs]
        self.input_shapes = [x.item_shape(*x.details) for x in self.steps if x.kind == "input"]
        self.output_shapes = [self.steps[n].item_shape(ndim) for n, ndim in self.outputs]
        operands = [x for x in self.steps if x.kind == "input"]
        operands += [self.steps[n] for n, _ in self.outputs]
        self.dtypes = [dtype_of(self.dtype, x.is_complex) for x in operands]
        self.forward = functools.cache(self._forward)
        self.reverse = functools.cache(self._reverse)

    @cached_property
    def operation(self) -> Operation:
        """It is a row of the table to the frameworks. Each size has a letter of its own."""
        shapes = [*self.input_shapes, *self.output_shapes]
        sizes = dict.fromkeys(size for shape in shapes for size in shape)
        letters = {size: chr(FIRST_LETTER + i) for i, size in enumerate(sizes)}
        axes = ["".join(letters[size] for size in shape) for shape in shapes]
        operands = tuple(
            Operand(f"operand {i}", own, dtype=self.dtypes[i].name) for i, own in enumerate(axes)
        )
        count, info = len(self.input_shapes), Operand("info", "", True, True)
        fixed = tuple((letter, size) for size, letter in letters.items())
        return Operation(-1, self.failure, operands[:count], (*operands[count:], info), sizes=fixed)

    @cached_property
    def compiled(self) -> Compiled:
        words = encode(Trace(self.dtype, self.steps), self.outputs, self.checks)
        return Compiled(words, self.dtypes, self.input_shapes, self.output_shapes, self.failure)

    def _forward(self, given: tuple[bool, ...]) -> Derivative:
        trace = Trace(self.dtype, self.steps)
        return _derivative(trace, forward_of(trace, self.outputs, given))

    def _reverse(self, given: tuple[bool, ...], wanted: tuple[bool, ...]) -> Derivative:
        trace = Trace(self.dtype, self.steps)
        return _derivative(trace, reverse_of(trace, self.outputs, given, wanted))


def _derivative(trace: Trace, results: list[Value | None]) -> Derivative:
    text, used = trace.text([Output(x.number, x.ndim) for x in results if x is not None])
    inputs = [n for n, step in enumerate(trace.steps) if step.kind == "input"]
    return Derivative(text, tuple(map(inputs.index, used)), tuple(x is not None for x in results))


parse = functools.lru_cache(1024)(Program)
