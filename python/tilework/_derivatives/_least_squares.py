"""The rules for P = A^+ and X = P B. While the rank stays the same (Golub and Pereyra),

    dP = -P dA P + P P^H dA^H (I - A P) + (I - P A) dA^H P^H P.

The products are ordered so that no square of A's longer side is formed.
"""

import math
from collections.abc import Sequence
from typing import Any

from .._operations import Call, Operand, Operation
from ._complex import adjoint
from ._products import summed_product
from ._rule import Arrays, Framework, Rule, plus, sum_to


class KeptChange(Rule):
    """A tolerance splits a tall A into K + D, where D has the singular values that count as zero,
    and P = K^+. The singular vectors turn as A changes, so P sees a change E as the F with

        F = E + L(F),  L(F) = P^H F^H D + D F^H P^H.

    That map of E is its own adjoint, and dF is its value at dE + dL(F). P and D carry the
    derivatives, and the constant A that they came from gives the value."""

    composite = Operation(
        -1,
        None,
        (Operand("e", "mn"), Operand("p", "nm"), Operand("d", "mn"), Operand("a", "mn")),
        (Operand("f", "mn"),),
    )

    @staticmethod
    def evaluate(framework: Framework, call: Call, inputs: Arrays) -> Arrays:
        """In A's singular vectors, L(F)_ij = r conj(F_ji), where r is a dropped value over a kept
        one if i and j are one of each, and otherwise 0."""
        matmul, xp, e = framework.matmul, framework.xp, inputs[0]
        u, s, vh, _ = framework.apply(Call("svd"), inputs[3:])
        is_kept = s > call.scalar * s[..., :1]
        dropped, kept = xp.where(is_kept, 0, s), xp.where(is_kept, s, math.inf)
        r = dropped[..., None, :] / kept[..., :, None]
        r = r + r.mT
        c = matmul(matmul(adjoint(u), e), adjoint(vh))
        return (e + matmul(u, matmul(r * (adjoint(c) + r * c) / ((1 - r) * (1 + r)), vh)),)

    @staticmethod
    def reads_input(i: int, wanted: Sequence[bool]) -> bool:
        return i > 0

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return wanted[1] or wanted[2]

    def solve(self, e: Any) -> Any:
        return self.framework.apply(self.call, (e, *self.inputs[1:]))[0]

    def coupling(self, p: Any, d: Any) -> Any:
        """Return L(F), which is linear in P and in D."""
        if p is None or d is None:
            return None
        matmul, f = self.framework.matmul, self.results[0]
        return matmul(adjoint(p), matmul(adjoint(f), d)) + matmul(d, adjoint(matmul(p, f)))

    def forward(self, tangents: Arrays) -> Arrays:
        (p, d), (de, dp, dd) = self.inputs[1:3], tangents[:3]
        return (self.solve(plus(de, plus(self.coupling(dp, d), self.coupling(p, dd)))),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        ge = self.solve(cotangents[0])
        if not self.reads_results(wanted):
            return (ge,)
        matmul, (p, d), f = self.framework.matmul, self.inputs[1:3], self.results[0]
        gp = matmul(matmul(adjoint(f), d), adjoint(ge)) + matmul(matmul(adjoint(ge), d), adjoint(f))
        return ge, gp, matmul(f, matmul(p, ge)) + matmul(ge, matmul(p, f))


class Truncating(Rule):
    def as_tall(self, x: Any) -> Any:
        m, n = self.shapes[0][-2:]
        return x.mT if m < n else x

    def kept_change(self, change: Any, p: Any) -> Any:
        """Return a tangent or cotangent of A as the formula for dP needs it. What the default
        tolerance drops is rounding error, so then that is the change itself."""
        if self.call.scalar <= 0:
            return change
        framework, matmul = self.framework, self.framework.matmul
        e, p, a = self.as_tall(change), self.as_tall(p), self.as_tall(self.inputs[0])
        inputs = e, p, a - matmul(a, matmul(p, a)), framework.constant(a)
        return self.as_tall(framework.apply(Call("kept_change", 0, self.call.scalar), inputs)[0])


class Pseudoinverse(Truncating):
    """For m >= n, or else on the transpose. With M = P dA,

    dP = (M^H - M - P A M^H) P + P P^H (dA - A M)^H.
    """

    def forward(self, tangents: Arrays) -> Arrays:
        matmul, da = self.framework.matmul, self.kept_change(tangents[0], self.results[0])
        a, p, da = self.as_tall(self.inputs[0]), self.as_tall(self.results[0]), self.as_tall(da)
        m = matmul(p, da)
        within = matmul(adjoint(m) - m - matmul(matmul(p, a), adjoint(m)), p)
        return (self.as_tall(within + matmul(matmul(p, adjoint(p)), adjoint(da - matmul(a, m)))),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        matmul, gp = self.framework.matmul, self.as_tall(cotangents[0])
        a, p = self.as_tall(self.inputs[0]), self.as_tall(self.results[0])
        h, z = matmul(gp, adjoint(p)), matmul(adjoint(gp), matmul(p, adjoint(p)))
        gm = adjoint(h) - h - matmul(adjoint(h), matmul(p, a)) - matmul(adjoint(a), z)
        return (self.kept_change(self.as_tall(z + matmul(adjoint(p), gm)), self.results[0]),)


class LeastSquares(Truncating):
    """With the residual R = B - A X, and W = dA^H P^H X,

        dX = W + P (dB - dA X + P^H dA^H R - A W).

    That applies P or its adjoint three times, so P is formed, once for each distinct A."""

    @staticmethod
    def reads_input(i: int, wanted: Sequence[bool]) -> bool:
        return i == 0 or wanted[0]

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return wanted[0]

    def truncated(self, name: str, *inputs: Any) -> Any:
        return self.framework.apply(Call(name, 0, self.call.scalar), inputs)[0]

    def forward(self, tangents: Arrays) -> Arrays:
        matmul, (a, b), (da, db) = self.framework.matmul, self.inputs, tangents
        if da is None:
            return (self.truncated("lstsq", a, db),)
        p, x = self.truncated("pinv", a), self.results[0]
        da = self.kept_change(da, p)
        w = matmul(adjoint(da), matmul(adjoint(p), x))
        change = (
            matmul(adjoint(p), matmul(adjoint(da), b - matmul(a, x))) - matmul(da, x) - matmul(a, w)
        )
        return (w + matmul(p, plus(db, change)),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        matmul, (a, b), (gx,) = self.framework.matmul, self.inputs, cotangents
        if not wanted[0]:
            return None, self.truncated("lstsq", adjoint(a), gx)
        p, x, shape = self.truncated("pinv", a), self.results[0], self.shapes[0]
        gb = matmul(adjoint(p), gx)

        def outer(left: Any, right: Any) -> Any:
            return summed_product(self.framework, left, adjoint(right), gx.shape[:-2], shape, 1.0)

        ga = outer(b - matmul(a, x), matmul(p, gb)) - outer(gb, x)
        ga = ga + outer(matmul(adjoint(p), x), gx - matmul(adjoint(a), gb))
        return self.kept_change(sum_to(ga, shape), p), gb
