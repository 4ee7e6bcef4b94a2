"""The rule for a fused program. Its derivatives are programs too, made from its steps' rules."""

import sys
from collections.abc import Sequence
from typing import Any

from .._operations import Call, program_of
from ._rule import Arrays, Rule


class Fused(Rule):
    """The derivatives compute the steps again, which costs less than storing them."""

    differentiable = sys.maxsize  # all but the statuses, which are no floats

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return False

    def derived(self, derivative: Any, changes: Arrays) -> list[Any]:
        """A derivative takes some of the inputs and the changes, and gives what is not zero."""
        text, used, gives = derivative
        arrays = [*self.inputs, *(x for x in changes if x is not None)]
        call, inputs = Call("fused", program=text), [arrays[i] for i in used]
        found = iter(self.framework.apply(call, inputs) if any(gives) else ())
        return [next(found) if is_given else None for is_given in gives]

    def forward(self, tangents: Arrays) -> Arrays:
        xp, given = self.framework.xp, tuple(x is not None for x in tangents)
        found = self.derived(program_of(self.call).forward(given), tangents)
        return [
            xp.zeros_like(result) if x is None else xp.broadcast_to(x, result.shape)
            for x, result in zip(found, self.results, strict=False)
        ]

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        program = program_of(self.call)
        cotangents = cotangents[: len(program.outputs)]
        given = tuple(x is not None for x in cotangents)
        return self.derived(program.reverse(given, tuple(wanted)), cotangents)
