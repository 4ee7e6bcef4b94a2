"""The rules for A = Q R. They hold the signs of R's real diagonal fixed, and divide by it."""

from collections.abc import Sequence
from typing import Any

from .._operations import TRANSPOSE, UPPER
from ._complex import adjoint, adjoint_flags, is_complex
from ._factors import Factorization, hermitian_from_lower
from ._rule import Arrays, plus
from ._spectral import FromDecomposition, is_arbitrary, over_null_gap


class Qr(Factorization):
    """For thin factors, with T the leading square of R, and M = Q^H dA. Q^H dQ is a skew-Hermitian
    W, and dR = M - W R is upper triangular with a real diagonal. So W equals M T^-1 below the
    diagonal, and in the imaginary part on it. Then

        dQ = Q W + (dA - Q M) T^-1,

    whose second term only a tall A has. The further columns N of a full Q stay orthogonal to A's,
    so dN = -Q dQ^H N. They may also turn among themselves, as those of a full SVD do.
    """

    differentiable = 2

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.m, self.n = self.shapes[0][-2:]
        self.q, self.null, self.r = self.split(*self.results[:2])
        if self.null is not None and is_arbitrary(self.null):
            self.null = self.framework.constant(self.null)

    def split(self, q: Any, r: Any) -> Arrays:
        """Return the thin Q, any further columns, and the thin R."""
        if self.call.name != "qr_full" or self.m <= self.n:
            return q, None, r
        thin, null = (None, None) if q is None else (q[..., : self.n], q[..., self.n :])
        return thin, null, None if r is None else r[..., : self.n, :]

    def leading(self, x: Any) -> Any:
        return x[..., : self.m] if self.m < self.n else x

    def over_triangle(self, x: Any, flags: int = 0) -> Any:
        """Return X T^-1, or by flag X T^-H."""
        flags = UPPER | (flags ^ TRANSPOSE)
        return self.framework.result("solve_triangular", flags, self.leading(self.r), x.mT).mT

    def lower_half(self, x: Any) -> Any:
        """Return the L for which L - L^H is that W, if X is M T^-1."""
        tril = self.framework.xp.tril
        return 0.5 * (tril(x) + tril(x, -1)) if is_complex(x) else tril(x, -1)

    def forward_r(self, tangent: Any) -> Arrays:
        """Return dR, W and M."""
        matmul, xp = self.framework.matmul, self.framework.xp
        m = matmul(adjoint(self.q), tangent)
        below = self.lower_half(self.over_triangle(self.leading(m)))
        w = below - adjoint(below)
        return xp.triu(m - matmul(w, self.r)), w, m

    def forward(self, tangents: Arrays) -> Arrays:
        framework, matmul, xp = self.framework, self.framework.matmul, self.framework.xp
        dr, w, m = self.forward_r(tangents[0])
        dq = matmul(self.q, w)
        if self.m > self.n:
            dq = dq + self.over_triangle(tangents[0] - matmul(self.q, m))
        if self.null is None:
            return dq, dr
        dn = over_null_gap(framework, matmul(self.q, matmul(adjoint(dq), self.null), -1.0))
        zeros = xp.zeros_like(self.null.mT[..., : self.n])
        return xp.concatenate((dq, dn), -1), xp.concatenate((dr, zeros), -2)

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        """With G = gR R^H - Q^H gQ, gA = (gQ + Q S) T^-H for the Hermitian S that has G's upper
        triangle. The further columns of a wide A only get Q gR."""
        framework, matmul, xp = self.framework, self.framework.matmul, self.framework.xp
        gq, gn, gr = self.split(*cotangents)
        if gn is not None:
            gq = gq - matmul(self.null, matmul(adjoint(over_null_gap(framework, gn)), self.q))
        gr = None if gr is None else xp.triu(gr)
        g = plus(
            None if gr is None else matmul(gr, adjoint(self.r)),
            None if gq is None else matmul(adjoint(self.q), gq, -1.0),
        )
        if self.m >= self.n:
            s = hermitian_from_lower(framework, adjoint(g))
            return (self.over_triangle(plus(gq, matmul(self.q, s)), adjoint_flags(g)),)
        gm = self.over_triangle(self.lower_half(adjoint(g) - g), adjoint_flags(g))
        gm = xp.concatenate((gm, xp.zeros_like(self.r[..., self.m :])), -1)
        return (matmul(self.q, plus(gr, gm)),)


class TriangularFactor(FromDecomposition):
    def forward(self, tangents: Arrays) -> Arrays:
        return Qr(*self.decomposed("qr")).forward_r(tangents[0])[:1]

    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        return Qr(*self.decomposed("qr")).reverse((None, cotangents[0]), wanted)
