"""The rule for A = U P. It divides by sums of singular values and not by their gaps, so the
derivatives of every order are finite at the identity."""

from collections.abc import Sequence
from typing import Any

from .._operations import Call, Operand, Operation
from ._factors import Factorization
from ._rule import Arrays, Framework, Rule, plus, symmetric_part
from ._spectral import pair_sums


class SkewSylvester(Rule):
    """The skew X with P X + X P = M - M^T, for symmetric P. That map of M is its own adjoint, and
    dX is its value at dM - dP X."""

    composite = Operation(-1, None, (Operand("p", "nn"), Operand("m", "nn")), (Operand("x", "nn"),))

    @staticmethod
    def evaluate(framework: Framework, call: Call, inputs: Arrays) -> Arrays:
        """In P's eigenvectors, entry (i, j) is divided by w_i + w_j. The diagonal is 0, so one
        eigenvalue may be 0 too, as when points in a plane are aligned."""
        matmul, (p, m) = framework.matmul, inputs
        w, v, _ = framework.apply(Call("eigh"), (p,))
        e = matmul(v.mT, matmul(m, v))
        x = (e - e.mT) / pair_sums(framework, w)
        return (matmul(matmul(v, x), v.mT),)

    @staticmethod
    def reads_input(i: int, wanted: Sequence[bool]) -> bool:
        return i == 0

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return wanted[0]

    def solve(self, m: Any) -> Any:
        return self.framework.result("skew_sylvester", 0, self.inputs[0], m)

    def forward(self, tangents: Arrays) -> Arrays:
        matmul, (dp, dm) = self.framework.matmul, tangents
        change = None if dp is None else matmul(symmetric_part(dp), self.results[0], -1.0)
        return (self.solve(plus(dm, change)),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        matmul, gm = self.framework.matmul, self.solve(cotangents[0])
        return symmetric_part(matmul(gm, self.results[0])) if wanted[0] else None, gm


class Polar(Factorization):
    """With M = U^T dA, dU = U X and dP = M - X P, where P X + X P = M - M^T."""

    differentiable = 2

    def forward(self, tangents: Arrays) -> Arrays:
        matmul, (u, p) = self.framework.matmul, self.results[:2]
        m = matmul(u.mT, tangents[0])
        x = self.framework.result("skew_sylvester", 0, p, m)
        return matmul(u, x), symmetric_part(m - matmul(x, p))

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        matmul, (u, p), (gu, gp) = self.framework.matmul, self.results[:2], cotangents
        gx = None if gu is None else matmul(u.mT, gu)
        if gp is not None:
            gp = symmetric_part(gp)
            gx = plus(gx, matmul(gp, p, -1.0))
        return (matmul(u, plus(gp, self.framework.result("skew_sylvester", 0, p, gx))),)
