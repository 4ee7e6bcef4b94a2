"""The rules for X = A^-1 B and for inverses, however A is stored."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from .._errors import LinAlgError, suggest_pivoting
from .._operations import (
    COMPLETE,
    CONJUGATE,
    IGNORE,
    OPERATIONS,
    RAISE,
    TRANSPOSE,
    UNIT_DIAGONAL,
    UNPIVOTED,
    UPPER,
    Call,
    Operand,
    Operation,
)
from ._complex import adjoint, adjoint_flags, conj, hermitian_part
from ._factors import Pivoted
from ._products import summed_product
from ._rule import Arrays, Framework, Rule, plus


class Solve(Rule):
    """dX = A^-1 (dB - dA X), so gB = A^-H gX and gA = -gB X^H."""

    is_hermitian: ClassVar[bool] = False

    @abstractmethod
    def change(self, tangent: Any, x: Any) -> Any:
        """Return -dA X, from the tangent of what is stored."""

    @abstractmethod
    def gradient(self, left: Any, right: Any) -> Any:
        """Return the cotangent of what is stored, given that gA = -left right^H."""

    @staticmethod
    def reads_input(i: int, wanted: Sequence[bool]) -> bool:
        return i != 1

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return wanted[0]

    def solve(self, b: Any, flags: int) -> Any:
        return self.framework.result(self.call.name, flags, self.inputs[0], b, *self.inputs[2:])

    def outer(self, left: Any, right: Any) -> Any:
        return summed_product(
            self.framework, left, adjoint(right), left.shape[:-2], self.shapes[0], -1.0
        )

    def forward(self, tangents: Arrays) -> Arrays:
        change = None if tangents[0] is None else self.change(tangents[0], self.results[0])
        return (self.solve(plus(tangents[1], change), self.call.flags),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        (gx,), flags = cotangents, self.call.flags
        gb = self.solve(gx, flags if self.is_hermitian else flags ^ adjoint_flags(gx))
        if not wanted[0]:
            return None, gb
        left, right = (self.results[0], gb) if flags & TRANSPOSE else (gb, self.results[0])
        if bool(flags & TRANSPOSE) != bool(flags & CONJUGATE):
            left, right = conj(left), conj(right)
        return self.gradient(left, right), gb

    def transpose(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        if self.is_hermitian or wanted[0]:
            return super().transpose(cotangents, wanted)
        return None, self.solve(cotangents[0], self.call.flags ^ TRANSPOSE)

    def conjugated(self, x: Any) -> Any:
        return conj(x) if self.call.flags & CONJUGATE else x


class MatrixSolve(Solve):
    """A is stored as it is."""

    def read(self, a: Any) -> Any:
        """Project a change on those that the solve can see."""
        return a

    def change(self, tangent: Any, x: Any) -> Any:
        da = self.conjugated(self.read(tangent))
        return self.framework.matmul(da.mT if self.call.flags & TRANSPOSE else da, x, -1.0)

    def gradient(self, left: Any, right: Any) -> Any:
        return self.read(self.outer(left, right))


class TriangularSolve(MatrixSolve):
    def read(self, a: Any) -> Any:
        xp, offset = self.framework.xp, 1 if self.call.flags & UNIT_DIAGONAL else 0
        return xp.triu(a, offset) if self.call.flags & UPPER else xp.tril(a, -offset)


class FactoringSolve(MatrixSolve):
    """Factoring again costs arithmetic, and keeping the factors costs writing them."""

    family: ClassVar[str]

    @staticmethod
    @abstractmethod
    def least_kept(flags: int, on_gpu: bool) -> int:
        """The n from which keeping them makes a solve and its gradient faster."""

    @classmethod
    def keeping_factors(
        cls, framework: Framework, call: Call, inputs: Arrays
    ) -> tuple[Call, Arrays, Any] | None:
        a, b = inputs[:2]
        is_plain = len(inputs) == 2 and not call.flags & (TRANSPOSE | CONJUGATE)
        if not is_plain or a.ndim < 2 or a.shape[:-1] != b.shape[:-1]:
            return None
        least = cls.least_kept(call.flags, framework.on_gpu(a))
        if not isinstance(a.shape[-1], int) or a.shape[-1] < least:
            return None
        # Cholesky's factorization raises for a failed matrix, and LU's leaves that to the solve.
        raises = call.statuses == RAISE and OPERATIONS[cls.family].failure is None
        factoring = Call(cls.family, call.flags, statuses=IGNORE if raises else call.statuses)
        outputs = framework.apply(factoring, (framework.constant(a),))
        factors = [x for x in outputs[:-1] if x is not None]
        solving = Call(f"{cls.family}_solve_reusing", call.flags, -1.0, RAISE if raises else IGNORE)
        return solving, (a, b, *factors), outputs[-1]


class GeneralSolve(FactoringSolve):
    family = "lu"

    @staticmethod
    def least_kept(flags: int, on_gpu: bool) -> int:
        return (16 if on_gpu else 24) if flags & COMPLETE else (56 if on_gpu else 96)


class DefiniteSolve(FactoringSolve):
    family, is_hermitian = "cholesky", True

    @staticmethod
    def least_kept(flags: int, on_gpu: bool) -> int:
        return 129 if on_gpu else 256

    def read(self, a: Any) -> Any:
        return hermitian_part(a)


def _reusing(name: str) -> Operation:
    """A solve from constant factors, which also takes the A that they came from."""
    row = OPERATIONS[name]
    factors, b, *permutations = row.inputs
    return Operation(-1, row.failure, (Operand("a", "nn"), b, factors, *permutations), row.outputs)


class GeneralSolveWithFactors(GeneralSolve):
    composite = _reusing("lu_solve_factored")

    @staticmethod
    def evaluate(framework: Framework, call: Call, inputs: Arrays) -> Arrays:
        solve = call._replace(name="lu_solve_factored", flags=call.flags & ~(COMPLETE | UNPIVOTED))
        try:
            return framework.apply(solve, (inputs[2], inputs[1], *inputs[3:]))
        except LinAlgError as error:
            if call.flags & UNPIVOTED:
                suggest_pivoting(error)
            raise


class DefiniteSolveWithFactor(DefiniteSolve):
    composite = _reusing("cholesky_solve_factored")

    @staticmethod
    def evaluate(framework: Framework, call: Call, inputs: Arrays) -> Arrays:
        call = call._replace(name="cholesky_solve_factored")
        return framework.apply(call, (inputs[2], inputs[1]))


class SolveFromCholesky(Solve):
    """dA = dL L^H + L dL^H, so gL = (gA + gA^H) L, in the triangle that is read."""

    is_hermitian = True

    def lower(self, x: Any) -> Any:
        return self.framework.xp.tril(adjoint(x) if self.call.flags & UPPER else x)

    def change(self, tangent: Any, x: Any) -> Any:
        matmul, factor, dl = self.framework.matmul, self.lower(self.inputs[0]), self.lower(tangent)
        return matmul(dl, matmul(adjoint(factor), x), -1.0) + matmul(
            factor, matmul(adjoint(dl), x), -1.0
        )

    def gradient(self, left: Any, right: Any) -> Any:
        framework, factor = self.framework, self.lower(self.inputs[0])
        ga = self.outer(left, right)
        gl = framework.xp.tril(framework.matmul(ga + adjoint(ga), factor))
        return adjoint(gl) if self.call.flags & UPPER else gl


class SolveFromLu(Solve):
    """P dA Q = dL U + L dU."""

    def parts(self) -> Pivoted:
        return Pivoted(self.framework, self.inputs[0], *self.inputs[2:])

    def change(self, tangent: Any, x: Any) -> Any:
        matmul, xp, lu = self.framework.matmul, self.framework.xp, self.parts()
        terms = [(xp.tril(tangent, -1), lu.upper()), (lu.lower(), xp.triu(tangent))]
        terms = [(self.conjugated(u), self.conjugated(v)) for u, v in terms]
        before, after = lu.cols, lu.rows
        if self.call.flags & TRANSPOSE:
            terms, before, after = [(u.mT, v.mT) for v, u in terms], after, before
        x = lu.take(x, before)
        first, second = (matmul(u, matmul(v, x), -1.0) for u, v in terms)
        return lu.put(first + second, after)

    def gradient(self, left: Any, right: Any) -> Any:
        matmul, xp, lu = self.framework.matmul, self.framework.xp, self.parts()
        left, right = lu.take(left, lu.rows), lu.take(right, lu.cols)
        gl = self.outer(left, matmul(lu.upper(), right))
        return xp.tril(gl, -1) + xp.triu(self.outer(matmul(adjoint(lu.lower()), left), right))


class GeneralInverse(Rule):
    """dX = -X dA X."""

    @staticmethod
    def reads_input(i: int, wanted: Sequence[bool]) -> bool:
        return False

    def between(self, x: Any, change: Any) -> Any:
        return self.framework.matmul(self.framework.matmul(x, change), x, -1.0)

    def forward(self, tangents: Arrays) -> Arrays:
        return (self.between(self.results[0], tangents[0]),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        return (self.between(adjoint(self.results[0]), cotangents[0]),)


class DefiniteInverse(GeneralInverse):
    def between(self, x: Any, change: Any) -> Any:
        return super().between(x, hermitian_part(change))
