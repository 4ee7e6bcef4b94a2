"""The rules for A = L L^H and P A Q = L U."""

from collections.abc import Sequence
from typing import Any

from .._operations import TRANSPOSE, UNIT_DIAGONAL, UPPER
from ._complex import adjoint, adjoint_flags, hermitian_part, is_complex
from ._rule import Arrays, Framework, Rule


def two_sided_solve(framework: Framework, a: Any, left: int, x: Any, right: int) -> Any:
    """Return S^-1 X T^-1, where the flags pick the triangles S and T from A."""
    x = framework.result("solve_triangular", left, a, x)
    return framework.result("solve_triangular", right ^ TRANSPOSE, a, x.mT).mT


def hermitian_from_lower(framework: Framework, x: Any) -> Any:
    """Return the Hermitian matrix that has X's lower triangle, with a real diagonal."""
    tril = framework.xp.tril
    return hermitian_part(tril(x) + tril(x, -1)) if is_complex(x) else tril(x) + tril(x, -1).mT


class Pivoted:
    """The parts of P A Q = L U. `cols` is None except under complete pivoting."""

    def __init__(self, framework: Framework, factors: Any, rows: Any, cols: Any = None) -> None:
        self.framework, self.factors, self.rows, self.cols = framework, factors, rows, cols

    def lower(self) -> Any:
        return self.framework.xp.tril(self.factors, -1) + self.framework.identity(self.factors)

    def upper(self) -> Any:
        return self.framework.xp.triu(self.factors)

    def take(self, x: Any, indices: Any) -> Any:
        return x if indices is None else self.framework.take_rows(x, indices)

    def put(self, x: Any, indices: Any) -> Any:
        return x if indices is None else self.framework.put_rows(x, indices)

    def reduce(self, x: Any, upper: int = UPPER) -> Any:
        """Return L^-1 P X Q U^-1."""
        x = self.take(self.take(x, self.rows).mT, self.cols).mT
        return two_sided_solve(self.framework, self.factors, UNIT_DIAGONAL, x, upper)

    def restore(self, x: Any, upper: int = UPPER, flags: int = TRANSPOSE) -> Any:
        """Return P^T L^-T X U^-T Q^T, the transpose of `reduce`, or by flag its adjoint."""
        x = two_sided_solve(self.framework, self.factors, UNIT_DIAGONAL | flags, x, upper | flags)
        return self.put(self.put(x.mT, self.cols).mT, self.rows)


class Factorization(Rule):
    @staticmethod
    def reads_input(i: int, wanted: Sequence[bool]) -> bool:
        return False


class CholeskyFactor(Factorization):
    """dL = L F(L^-1 dA L^-H) for Hermitian dA, where F takes the lower triangle and half of the
    diagonal. An upper factor is L^H."""

    def lower(self, x: Any) -> Any:
        return adjoint(x) if self.call.flags & UPPER else x

    def forward(self, tangents: Arrays) -> Arrays:
        framework, xp, factor = self.framework, self.framework.xp, self.lower(self.results[0])
        x = two_sided_solve(
            framework, factor, 0, hermitian_part(tangents[0]), adjoint_flags(factor)
        )
        return (self.lower(framework.matmul(factor, xp.tril(x) + xp.tril(x, -1), 0.5)),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        framework, factor = self.framework, self.lower(self.results[0])
        x = framework.matmul(adjoint(factor), self.lower(cotangents[0]), 0.5)
        x = hermitian_from_lower(framework, x)
        return (two_sided_solve(framework, factor, adjoint_flags(factor), x, 0),)


class LuFactors(Factorization):
    """With E = L^-1 P dA Q U^-1, dL is L times the part of E below the diagonal, and dU is the rest
    times U."""

    def forward(self, tangents: Arrays) -> Arrays:
        matmul, xp = self.framework.matmul, self.framework.xp
        lu = Pivoted(self.framework, *self.results[:3])
        e = lu.reduce(tangents[0])
        return (matmul(lu.lower(), xp.tril(e, -1)) + matmul(xp.triu(e), lu.upper()),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        matmul, xp, (g,) = self.framework.matmul, self.framework.xp, cotangents
        lu = Pivoted(self.framework, *self.results[:3])
        ge = xp.tril(matmul(adjoint(lu.lower()), g), -1) + xp.triu(matmul(g, adjoint(lu.upper())))
        return (lu.restore(ge, UPPER, adjoint_flags(g)),)
