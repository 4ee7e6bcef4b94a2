"""The rules for A = V diag(w) V^H and A = U diag(s) V^H.

A vector's derivative divides by the gaps between its value and the others, and is not finite where
one is 0. That holds for 0 / 0 too: V log(w) V^H gives V a cotangent of 0 at the identity, and yet
depends on it. Only vectors that have no cotangent at all leave the values' derivative finite.
"""

import math
from collections.abc import Sequence
from typing import Any

from .._operations import Call, Operand, Operation
from ._complex import adjoint, conj, hermitian_part, is_complex, over, real
from ._factors import Factorization
from ._phases import Phases, has_phases
from ._rule import Arrays, Framework, Rule, plus


def off_diagonal(framework: Framework, divisors: Any) -> Any:
    """Return divisors by which a quotient has a zero diagonal."""
    return framework.xp.where(framework.identity(divisors) != 0, math.inf, divisors)


def pair_sums(framework: Framework, values: Any) -> Any:
    return off_diagonal(framework, values[..., None, :] + values[..., :, None])


def _gaps(framework: Framework, values: Any) -> Any:
    """Entry (i, j) is value j less value i."""
    return off_diagonal(framework, values[..., None, :] - values[..., :, None])


def is_arbitrary(null: Any) -> bool:
    """Whether a full factor's further columns can turn: among themselves, or in phase."""
    return bool(null.shape[-1] > 1) or is_complex(null)


def over_null_gap(framework: Framework, x: Any) -> Any:
    """For a change of those columns, which then have no gap."""
    return framework.quotient(x, framework.xp.zeros_like(x)) if is_arbitrary(x) else x


class Quotient(Rule):
    """x / y entry by entry, where 0 / 0 is 0, for the further columns of a full factor that are not
    used. It is an operation so that JAX can transpose it."""

    composite = Operation(-1, None, (Operand("x", ""), Operand("y", "")), (Operand("x / y", ""),))

    @staticmethod
    def evaluate(framework: Framework, call: Call, inputs: Arrays) -> Arrays:
        x, y = inputs
        return (framework.xp.where(x == 0, x, x / y),)

    @staticmethod
    def reads_input(i: int, wanted: Sequence[bool]) -> bool:
        return i == 1

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return wanted[1]

    def forward(self, tangents: Arrays) -> Arrays:
        change = None if tangents[1] is None else -self.results[0] * tangents[1]
        return (self.framework.quotient(plus(tangents[0], change), self.inputs[1]),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        gx = self.framework.quotient(cotangents[0], conj(self.inputs[1]))
        return gx, -gx * conj(self.results[0]) if wanted[1] else None


class Eigh(Factorization):
    """With E = V^H dA V for Hermitian dA, dw is E's diagonal, and dV = V (E_ij / (w_j - w_i))."""

    differentiable = 2

    def forward_values(self, tangent: Any) -> Any:
        v = self.results[1]
        return real((conj(v) * self.framework.matmul(tangent, v)).sum(-2))

    def forward(self, tangents: Arrays) -> Arrays:
        framework, matmul, (w, v) = self.framework, self.framework.matmul, self.results[:2]
        e = matmul(adjoint(v), matmul(hermitian_part(tangents[0]), v))
        dv = matmul(v, over(e, _gaps(framework, w)))
        if has_phases(v):
            dv = dv + Phases(framework, v).turns(dv) * v
        return real(framework.xp.diagonal(e, 0, -2, -1)), dv

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        framework, matmul, (w, v) = self.framework, self.framework.matmul, self.results[:2]
        gw, gv = cotangents
        left = None if gw is None else v * gw[..., None, :]
        if gv is not None:
            gv = Phases(framework, v).reverse(gv) if has_phases(v) else gv
            ge = over(matmul(adjoint(v), gv), _gaps(framework, w))
            left = plus(left, matmul(v, ge + adjoint(ge), 0.5))
        return (matmul(left, adjoint(v)),)


class Svd(Factorization):
    """For m >= n, or else on the adjoint. With E = U^H dA V, E's diagonal is ds + i c. With X the
    Hermitian part of E over s_j - s_i, and Y the rest over s_j + s_i, both off the diagonal,

        dV = V (X - Y),  dU = U (X + Y) + (dA V - U E + i U c) / s.

    The further columns N of a full U stay orthogonal to A's, so dN = -U (N^H dA V / s)^H. They
    may also turn among themselves, as the vectors of a repeated value do.
    """

    differentiable = 3

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        m, n = self.shapes[0][-2:]
        self.is_wide, self.is_square = m < n, m == n
        u, self.s, self.v = self.as_tall(*self.results[:3])
        self.u, self.null = self.split(u)
        if self.null is not None and is_arbitrary(self.null):
            self.null = self.framework.constant(self.null)

    def as_tall(self, u: Any, s: Any, vh: Any) -> Arrays:
        v = None if vh is None else adjoint(vh)
        return (v, s, u) if self.is_wide else (u, s, v)

    def split(self, u: Any) -> Arrays:
        """Return the thin factor, and any further columns."""
        p = self.s.shape[-1]
        return (u, None) if u is None or u.shape[-1] == p else (u[..., :p], u[..., p:])

    def over_values(self, x: Any) -> Any:
        return over(x, self.s[..., None, :])

    def turned(self, e: Any) -> Any:
        """Return i U c / s."""
        turns = 1j * (self.framework.xp.diagonal(e, 0, -2, -1).imag / self.s)
        return self.u * turns[..., None, :]

    def forward_values(self, tangent: Any) -> Any:
        dav = self.framework.matmul(adjoint(tangent) if self.is_wide else tangent, self.v)
        return real((conj(self.u) * dav).sum(-2))

    def forward(self, tangents: Arrays) -> Arrays:
        framework, matmul, u, v = self.framework, self.framework.matmul, self.u, self.v
        dav = matmul(adjoint(tangents[0]) if self.is_wide else tangents[0], v)
        e = matmul(adjoint(u), dav)
        ds = real(framework.xp.diagonal(e, 0, -2, -1))
        x = over(e + adjoint(e), _gaps(framework, self.s))
        y = over(e - adjoint(e), pair_sums(framework, self.s))
        du, dv = matmul(u, x + y, 0.5), matmul(v, x - y, 0.5)
        if not self.is_square:
            du = du + self.over_values(dav - matmul(u, e))
        if has_phases(v):
            turns = Phases(framework, v).turns(dv)
            du, dv = du + self.turned(e) + turns * u, dv + turns * v
        if self.null is not None:
            dn = matmul(u, adjoint(self.over_values(matmul(adjoint(self.null), dav))), -1.0)
            du = framework.xp.concatenate((du, over_null_gap(framework, dn)), -1)
        return (dv, ds, adjoint(du)) if self.is_wide else (du, ds, adjoint(dv))

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        """gA = left V^H."""
        framework, matmul, u, v = self.framework, self.framework.matmul, self.u, self.v
        gu, gs, gv = self.as_tall(*cotangents)
        gu, gn = self.split(gu)
        left: Any = None if gs is None else u * gs[..., None, :]
        if has_phases(v) and (gu is not None or gv is not None):
            gv = Phases(framework, v).reverse(gv, u, gu)
        of_u = None if gu is None else matmul(adjoint(u), gu)
        of_v = None if gv is None else matmul(adjoint(v), gv)
        if gu is not None or gv is not None:
            difference = of_u if of_v is None else -of_v if of_u is None else of_u - of_v
            x = over(plus(of_u, of_v), _gaps(framework, self.s))
            y = over(difference, pair_sums(framework, self.s))
            left = plus(left, matmul(u, (x + adjoint(x)) + (y - adjoint(y)), 0.5))
        if gu is not None and has_phases(v):
            left = left + self.turned(of_u)
        if gu is not None and not self.is_square:
            left = left + self.over_values(gu - matmul(u, of_u))
        if gn is not None:
            gn = over_null_gap(framework, gn)
            left = left - matmul(self.null, self.over_values(matmul(adjoint(gn), u)))
        return (matmul(v, adjoint(left)) if self.is_wide else matmul(left, adjoint(v)),)


class FromDecomposition(Rule):
    """The result was found without the unitary factors, so its derivative decomposes A again."""

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return False

    def decomposed(self, name: str) -> tuple[Any, ...]:
        """Return the arguments of that operation's rule."""
        call = Call(name, self.call.flags)
        results = self.framework.apply(call, self.inputs)
        return self.framework, call, self.inputs, results, self.shapes


class Eigenvalues(FromDecomposition):
    def forward(self, tangents: Arrays) -> Arrays:
        return (Eigh(*self.decomposed("eigh")).forward_values(tangents[0]),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        return Eigh(*self.decomposed("eigh")).reverse((cotangents[0], None), wanted)


class SingularValues(FromDecomposition):
    def forward(self, tangents: Arrays) -> Arrays:
        return (Svd(*self.decomposed("svd")).forward_values(tangents[0]),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        return Svd(*self.decomposed("svd")).reverse((None, cotangents[0], None), wanted)


class ConditionNumber(FromDecomposition):
    """c = s_first / s_last, so dc = (ds_first - c ds_last) / s_last."""

    def by_values(self, s: Any) -> Any:
        identity, last = self.framework.identity(s), s[..., -1:]
        return (identity[0] - s[..., :1] / last * identity[-1]) / last

    def forward(self, tangents: Arrays) -> Arrays:
        svd = Svd(*self.decomposed("svd"))
        return ((self.by_values(svd.s) * svd.forward_values(tangents[0])).sum(-1),)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        svd = Svd(*self.decomposed("svd"))
        return svd.reverse((None, cotangents[0][..., None] * self.by_values(svd.s), None), wanted)
