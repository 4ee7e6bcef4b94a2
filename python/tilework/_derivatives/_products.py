"""The rule for C = alpha A B."""

import math
from collections.abc import Sequence
from typing import Any

from ._rule import Arrays, Framework, Rule, broadcast_axes, plus


def summed_product(
    framework: Framework, a: Any, b: Any, batch: Any, shape: Any, alpha: float, precision: int = 0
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

            return framework.matmul(joined(a), joined(b.mT).mT, alpha, precision).reshape(shape)
    return framework.matmul(a, b, alpha, precision)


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
        (a, b), (g,), options = self.inputs, cotangents, (self.call.scalar, self.call.flags)
        framework, batch, shapes = self.framework, g.shape[:-2], self.shapes
        return (
            summed_product(framework, g, b.mT, batch, shapes[0], *options) if wanted[0] else None,
            summed_product(framework, a.mT, g, batch, shapes[1], *options) if wanted[1] else None,
        )
