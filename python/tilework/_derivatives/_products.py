"""The rule for C = alpha A B, where A or B may stand for its conjugate."""

import math
from collections.abc import Sequence
from typing import Any

from .._operations import CONJUGATE_A, CONJUGATE_B
from ._complex import is_complex
from ._rule import Arrays, Framework, Rule, broadcast_axes, plus


def summed_product(
    framework: Framework, a: Any, b: Any, batch: Any, shape: Any, alpha: float, flags: int = 0
) -> Any:
    """Return alpha A B as the cotangent of an operand of that shape. Where that operand was shared,
    the sum over the batch is one longer product, unless laying it out would move more memory."""
    own = shape[:-2]
    if batch != own:
        (m, k), n = a.shape[-2:], b.shape[-1]
        axes = broadcast_axes(own, batch)
        if axes and (k == 1 or m * n > (m + n) * k):

            def joined(x: Any) -> Any:
                x = x.reshape((1,) * (len(batch) + 2 - x.ndim) + tuple(x.shape))
                x = framework.move_axes(x, axes, tuple(range(-1 - len(axes), -1)))
                kept = x.ndim - 1 - len(axes)
                return x.reshape((*x.shape[:kept], math.prod(x.shape[kept:])))

            return framework.matmul(joined(a), joined(b.mT).mT, alpha, flags).reshape(shape)
    return framework.matmul(a, b, alpha, flags)


class Product(Rule):
    @staticmethod
    def reads_input(i: int, wanted: Sequence[bool]) -> bool:
        return wanted[1 - i]

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return False

    def forward(self, tangents: Arrays) -> Arrays:
        (a, b), (da, db), options = self.inputs, tangents, (self.call.scalar, self.call.flags)
        left = None if da is None else self.framework.matmul(da, b, *options)
        return (plus(left, None if db is None else self.framework.matmul(a, db, *options)),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        return self.products(cotangents[0], wanted, is_complex(cotangents[0]))

    def transpose(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        return self.products(cotangents[0], wanted, False)

    def products(self, g: Any, wanted: Sequence[bool], conjugates: bool) -> Arrays:
        """gA = gC B^H and gB = A^H gC, or with transposes. An operand that stands for its conjugate
        gets the conjugate of that, which is the product of the factors' conjugates."""
        (a, b), alpha, flags = self.inputs, self.call.scalar, self.call.flags
        framework, batch, shapes = self.framework, g.shape[:-2], self.shapes
        for_a = flags ^ CONJUGATE_B * (conjugates != bool(flags & CONJUGATE_A))
        for_b = flags ^ CONJUGATE_A * (conjugates != bool(flags & CONJUGATE_B))
        return (
            summed_product(framework, g, b.mT, batch, shapes[0], alpha, for_a)
            if wanted[0]
            else None,
            summed_product(framework, a.mT, g, batch, shapes[1], alpha, for_b)
            if wanted[1]
            else None,
        )
