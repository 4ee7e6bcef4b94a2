"""The phases of complex eigenvectors and singular vectors."""

from typing import Any

from ._complex import conj, is_complex
from ._rule import Framework, plus

NEARLY = 1 - 1 / 1024


def has_phases(v: Any) -> bool:
    return is_complex(v) and v.shape[-2] != 0


class Phases:
    """In each column v of V, the first entry that is nearly the largest, v_k, stays real. So a
    change dv is followed by the turn i t v, with t = -Im(dv_k) / v_k. A function that does not
    depend on the phases has the same derivative without that."""

    def __init__(self, framework: Framework, v: Any) -> None:
        self.xp = xp = framework.xp
        magnitudes = abs(framework.constant(v))
        is_large = magnitudes >= NEARLY * xp.amax(magnitudes, -2)[..., None, :]
        self.is_kept_real = is_large & (xp.cumprod(xp.where(is_large, 0.5, 1.0), -2) == 0.5)
        self.v, self.entries = v, self.pick(v.real)

    def pick(self, x: Any) -> Any:
        return self.xp.where(self.is_kept_real, x, 0).sum(-2)[..., None, :]

    def turns(self, dv: Any) -> Any:
        """Return i t, as a row."""
        return -1j * (self.pick(dv.imag) / self.entries)

    def reverse(self, gv: Any, u: Any = None, gu: Any = None) -> Any:
        """Return the cotangent of V before the turn, which the columns of U may make too."""
        pairs = [(x, g) for x, g in ((self.v, gv), (u, gu)) if g is not None]
        gt = sum((conj(x) * g).imag.sum(-2)[..., None, :] for x, g in pairs)
        return plus(gv, -1j * self.xp.where(self.is_kept_real, gt / self.entries, 0))
