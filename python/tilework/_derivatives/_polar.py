"""The rule for A = U P. It divides by sums of singular values and not by their gaps, so the
derivatives of every order are finite at the identity."""

from collections.abc import Sequence
from typing import Any

from .._operations import Call, Operand, Operation
from ._complex import adjoint, hermitian_part, is_complex, over
from ._factors import Factorization
from ._rule import Arrays, Framework, Rule, plus
from ._spectral import pair_sums


class SkewSylvester(Rule):
    """The skew-Hermitian X with P X + X P = M - M^H, for Hermitian P. That map of M is its own
    adjoint, and dX is its value at dM - dP X."""

    composite = Operation(-1, None, (Operand("p", "nn"), Operand("m", "nn")), (Operand("x", "nn"),))

    @staticmethod
    def evaluate(framework: Framework, call: Call, inputs: Arrays) -> Arrays:
        """In P's eigenvectors, entry (i, j) is divided by w_i + w_j. A real diagonal is 0, so
        then one eigenvalue may be 0 too, as when points in a plane are aligned."""
        matmul, (p, m) = framework.matmul, inputs
        w, v, _ = framework.apply(Call("eigh"), (p,))
        e = matmul(adjoint(v), matmul(m, v))
        sums = w[..., None, :] + w[..., :, None] if is_complex(m) else pair_sums(framework, w)
        x = over(e - adjoint(e), sums)
        return (matmul(matmul(v, x), adjoint(v)),)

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
        change = None if dp is None else matmul(hermitian_part(dp), self.results[0], -1.0)
        return (self.solve(plus(dm, change)),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        matmul, gm = self.framework.matmul, self.solve(cotangents[0])
        return hermitian_part(matmul(gm, self.results[0])) if wanted[0] else None, gm


class Polar(Factorization):
    """With M = U^H dA, dU = U X and dP = M - X P, where P X + X P = M - M^H."""

    differentiable = 2

    def forward(self, tangents: Arrays) -> Arrays:
        matmul, (u, p) = self.framework.matmul, self.results[:2]
        m = matmul(adjoint(u), tangents[0])
        x = self.framework.result("skew_sylvester", 0, p, m)
        return matmul(u, x), hermitian_part(m - matmul(x, p))

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        matmul, (u, p), (gu, gp) = self.framework.matmul, self.results[:2], cotangents
        gx = None if gu is None else matmul(adjoint(u), gu)
        if gp is not None:
            gp = hermitian_part(gp)
            gx = plus(gx, matmul(gp, p, -1.0))
        return (matmul(u, plus(gp, self.framework.result("skew_sylvester", 0, p, gx))),)
