"""PyTorch's lstsq and pinv, whose tolerances and ranks decide whether a call can be served.

_aten.py has checked their signatures. PyTorch's own wait for a GPU's statuses, so ours do too.
"""

import cmath
from typing import Any

import torch

from .._libraries._torch import strides_of
from ._composed import NEW, multiply, run, solution_shape
from ._prepared import Declined

DEFAULT_TOLERANCE = -1.0
BY_SVD = "gelsd", "gelss"
DRIVERS = {"cpu": (None, "gelsy", "gels", *BY_SVD), "cuda": (None, "gels")}


def _check_can_wait(a: Any) -> None:
    if a.is_cuda and torch.cuda.is_current_stream_capturing():
        raise Declined


def _tolerance(driver: str, rcond: float | None) -> float:
    """gels ignores rcond, and truncates nothing. The default finds the matrices for which it may
    raise; 0 would not, since rounding can give a column of zeros a positive singular value."""
    if driver == "gels" or rcond is None:
        return DEFAULT_TOLERANCE
    if not 0 < rcond < 1:  # each driver has its own meaning for those
        raise Declined
    return rcond


def _squared_residuals(a: Any, x: Any, b: Any) -> Any:
    residuals = b.new_empty(*x.shape[:-2], *b.shape[-2:]).copy_(b)
    residuals = multiply(a, x, residuals, -1, 1)
    return (residuals.abs() if b.is_complex() else residuals).square_().sum(-2)


def lstsq(a: Any, b: Any, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """gelsy estimates a condition number from below, so it finds full rank wherever we do. At a
    lower rank only the drivers that use the SVD are sure to agree with us."""
    _check_can_wait(a)
    if not a.is_cuda and not cmath.isfinite(b.sum().item()):  # whether that raises is up to LAPACK
        raise Declined
    driver, (m, n) = driver or ("gels" if a.is_cuda else "gelsy"), a.shape[-2:]
    columns = b if b.ndim == a.ndim else b[..., None]
    *batch, _, k = solution_shape(a, columns)
    # LAPACK leaves X in the place of B, which has room for both.
    x = b.new_empty_strided((*batch, n, k), strides_of((*batch, max(m, n), k), by_columns=True))
    tolerance = _tolerance(driver, rcond)
    ranks = run("lstsq", 0, (x, None, None), a, columns, checks=False, tolerance=tolerance)[1]
    least = ranks.min().item()  # -1 if a matrix failed
    if least < (0 if driver in BY_SVD else min(m, n)):
        raise Declined
    has_residuals, real = driver != "gelsy" and m > n == least, a.dtype.to_real()
    own_ranks = a.new_empty(0 if driver == "gels" else a.shape[:-2], dtype=torch.int64)
    if driver != "gels":  # one for each A, however many systems share it
        own_ranks.copy_(ranks[tuple(map(slice, a.shape[:-2]))])
    return (
        x if columns is b else x[..., 0].detach(),
        _squared_residuals(a, x, columns) if has_residuals else a.new_empty(0, dtype=real),
        own_ranks,
        run("svdvals", 0, NEW, a)[0] if driver in BY_SVD else a.new_empty(0, dtype=real),
    )


def pinv(a: Any, *, atol: Any = None, rtol: Any = None, hermitian: bool = False) -> Any:
    """Tolerances that were given as numbers have become tensors by now, with an atol of 0."""
    _check_can_wait(a)
    if torch.is_autocast_enabled(a.device.type):  # PyTorch's last product then narrows the result
        raise Declined
    if atol is not None and atol.item() != 0:
        raise Declined
    tolerance = DEFAULT_TOLERANCE if rtol is None else rtol.item()
    if rtol is not None and not tolerance >= 0:
        raise Declined
    return run("pinv", 0, NEW, a, waits=True, tolerance=tolerance)[0]
