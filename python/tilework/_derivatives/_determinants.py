"""The rules for determinants. The gradient of det A is the matrix of cofactors, which is
det(A) A^-T only where that inverse exists."""

from collections.abc import Sequence
from typing import Any

from .._operations import COMPLETE, UNIT_DIAGONAL, UPPER, Call, Operand, Operation
from ._complex import conj, is_complex
from ._factors import Pivoted
from ._rule import Arrays, Framework, Rule, plus


class Determinant(Rule):
    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return False

    def forward(self, tangents: Arrays) -> Arrays:
        return ((self.gradient() * tangents[0]).sum((-2, -1)),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        return (cotangents[0][..., None, None] * conj(self.gradient()),)

    def gradient(self) -> Any:
        framework, xp, (a,) = self.framework, self.framework.xp, self.inputs
        n = a.shape[-1]
        if n > 3:
            return framework.result("cofactors", 0, a)
        if n == 3:
            return xp.linalg.cross(xp.roll(a, -1, -2), xp.roll(a, -2, -2))
        if n == 2:
            return xp.flip(a, (-2, -1)) * (2 * framework.identity(a) - 1)
        return 0 * a + 1


class LogDeterminant(Determinant):
    """With t = tr(A^-1 dA), the logarithm changes by Re t, and the sign s by i s Im t."""

    @classmethod
    def differentiable_outputs(cls, of_complex: bool) -> int:
        return 2 if of_complex else 1

    def gradient(self) -> Any:
        return self.framework.result("lu_inverse", self.call.flags, self.inputs[0]).mT

    def forward(self, tangents: Arrays) -> Arrays:
        (t,) = super().forward(tangents)
        return (t.real, 1j * t.imag * self.results[1]) if is_complex(t) else (t,)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        """The signs are seldom used, so they are found again and not kept."""
        gt, gs = (*cotangents, None)[:2]
        if gs is not None:
            signs = self.framework.apply(Call("log_determinant", self.call.flags), self.inputs)[1]
            gt = plus(gt, 1j * (conj(signs) * gs).imag)
        return super().reverse((gt,), wanted)


def _products_of_others(xp: Any, x: Any) -> Any:
    """Along the last axis, without dividing, since an entry may be zero."""

    def of_earlier(y: Any) -> Any:
        return xp.cumprod(xp.concatenate((xp.ones_like(y[..., :1]), y[..., :-1]), -1), -1)

    return of_earlier(x) * xp.flip(of_earlier(xp.flip(x, (-1,))), (-1,))


class _Ldu:
    """P A Q = L D U, with unit triangles. Complete pivoting bounds their entries by 1 and puts any
    zeros of D last, so that cof(A) = det(P Q) P^T L^-T cof(D) U^-T Q^T at every rank."""

    UNIT_UPPER = UPPER | UNIT_DIAGONAL

    def __init__(self, framework: Framework, a: Any) -> None:
        xp = framework.xp
        factors, rows, cols, _ = framework.apply(Call("lu", COMPLETE), (a,))
        self.pivots = xp.diagonal(factors, 0, -2, -1)
        divisors = xp.where(self.pivots == 0, 1, self.pivots)[..., None]
        scaled = xp.tril(factors) + xp.triu(factors, 1) / divisors
        self.parts = Pivoted(framework, scaled, rows, cols)
        # det(P Q) is -1 for each pair that the two put in different orders. Each counts twice.
        orders = [x[..., :, None] > x[..., None, :] for x in (rows, cols)]
        self.signs = 1 - (orders[0] != orders[1]).sum((-2, -1))[..., None, None] % 4


class Cofactors(Rule):
    """With E = L^-1 P dA Q U^-1, and p_ij the product of the pivots other than i and j,
    d cof(D + E) has -p_ij E_ji off the diagonal and the sum of p_ij E_jj on it. That is the Hessian
    of det A, so it is its own transpose."""

    composite = Operation(-1, None, (Operand("a", "nn"),), (Operand("cofactors", "nn"),))

    @staticmethod
    def evaluate(framework: Framework, call: Call, inputs: Arrays) -> Arrays:
        """det(A) A^-T is accurate however small a pivot is, since both factors have the same one.
        It fails only where one of them is zero or out of range."""
        xp, (a,) = framework.xp, inputs

        def at_any_rank() -> Any:
            ldu = _Ldu(framework, a)
            others = ldu.signs * _products_of_others(xp, ldu.pivots)[..., None]
            return ldu.parts.restore(framework.identity(a) * others, _Ldu.UNIT_UPPER)

        determinants = framework.result("determinant", 0, a.mT)[..., None, None]
        usual = determinants * framework.result("lu_inverse", 0, a.mT)
        is_right = xp.isfinite(usual.sum((-2, -1)))[..., None, None]
        is_right = is_right & (abs(determinants) >= xp.finfo(a.dtype).tiny)
        return (framework.unless(~is_right, usual, at_any_rank),)

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return False

    def forward(self, tangents: Arrays) -> Arrays:
        xp, ldu = self.framework.xp, _Ldu(self.framework, self.inputs[0])
        identity = self.framework.identity(self.inputs[0])
        others = _products_of_others(xp, xp.where(identity != 0, 1, ldu.pivots[..., None, :]))
        p = xp.where(identity != 0, 0, ldu.signs * others)
        e = ldu.parts.reduce(tangents[0], _Ldu.UNIT_UPPER)
        diagonal = (p * xp.diagonal(e, 0, -2, -1)[..., None, :]).sum(-1)
        return (ldu.parts.restore(identity * diagonal[..., None] - p * e.mT, _Ldu.UNIT_UPPER),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        return (conj(self.forward((conj(cotangents[0]),))[0]),)
