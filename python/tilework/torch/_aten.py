"""Chooses how each of PyTorch's operators is served, from the signature of a call.

Each function raises Declined for a call that PyTorch's own kernel should have. Those include every
call that is wrong, and on a CPU every one in which a matrix fails, so that the errors and the
values after a failure are PyTorch's. Its eigh and SVD wait for a GPU's statuses, so ours do too.

PyTorch's own solve, inverse and determinant call the `out` forms of LU's operators. Those stay
PyTorch's, or a declined call would come back here twice more, and might be served in part.
"""

import math
from typing import Any

import torch

from .._least_squares import QR_OPERATIONS
from .._libraries._torch import TORCH
from .._operations import OPERATIONS, TRANSPOSE, UNIT_DIAGONAL, UPPER
from . import _composed, _least_squares
from ._composed import are_vectors, product_flags, solution_shape
from ._limits import MOST_COMPLEX_ON_GPU, MOST_ROWS, SIZES, is_faster, multiplies_faster
from ._prepared import Declined, Function, Prepared, maker

REALS = torch.float32, torch.float64
B_AND_X = 0b110  # among the operands of a solve


def _check_alike(a: Any, b: Any, *others: Any) -> None:
    """PyTorch resolves a lazy conjugate before most operators, but leaves it to a few."""
    if a.dtype not in TORCH.floats or (b is not None and b.dtype is not a.dtype):
        raise Declined
    given = [x for x in (a, b, *others) if x is not None]
    if any(x.device != a.device or x.is_neg() or x.is_conj() for x in given):
        raise Declined


def _check_size(a: Any, n: int) -> None:
    if a.is_cuda and a.is_complex() and n > MOST_COMPLEX_ON_GPU:
        raise Declined


def _check(kind: str, a: Any, b: Any = None, *others: Any, left: bool = True) -> None:
    """Decline unless we are faster on these matrices and, if there are any, these columns."""
    columns = (a if b is None else b).shape
    if a.ndim < 2 or len(columns) < 2 or a.shape[-1] != a.shape[-2]:
        raise Declined
    count = max(a.shape[:-2].numel(), columns[:-2].numel())  # either may be the one that is shared
    if not is_faster(kind, a.is_cuda, count, a.shape[-1], columns[-1 if left else -2]):
        raise Declined
    _check_size(a, a.shape[-1])
    _check_alike(a, b, *others)


def cholesky_ex(a: Any, *, upper: bool = False, check_errors: bool = False) -> Prepared | Function:
    _check("cholesky", a)
    if check_errors:
        return _composed.checked_cholesky
    operands = 0, maker(a, a.shape, by_columns=True), maker(a, a.shape[:-2], torch.int32)
    return Prepared(OPERATIONS["cholesky"].number, UPPER * upper, -1, operands, 0, a.is_cpu, (1, 2))


def _solve(name: str, flags: int, a: Any, b: Any, places: tuple[int, int], left: bool) -> Prepared:
    """X A = B is A^T X^T = B^T."""
    shape = solution_shape(a, b)
    info = maker(a, shape[:-2], torch.int32) if a.is_cpu else None
    operands = *places, maker(b, shape, by_columns=True), info
    flags, transposed = (flags, 0) if left else (flags | TRANSPOSE, B_AND_X)
    return Prepared(OPERATIONS[name].number, flags, -1, operands, transposed, a.is_cpu, 2)


def cholesky_solve(b: Any, factor: Any, upper: bool = False) -> Prepared:
    _check("cholesky_solve", factor, b)
    return _solve("cholesky_solve_factored", UPPER * upper, factor, b, (1, 0), left=True)


def solve_triangular(
    a: Any, b: Any, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Prepared | Function:
    stored, is_conjugate = TORCH.unconjugated(a)
    _check("solve_triangular", stored, b, left=left)
    if is_conjugate:
        return _composed.solve_conjugate_triangular
    flags = UPPER * upper | UNIT_DIAGONAL * unitriangular
    return _solve("solve_triangular", flags, a, b, (0, 1), left)


def cholesky_inverse(factor: Any, upper: bool = False) -> Function:
    _check("cholesky_solve", factor)
    return _composed.cholesky_inverse


def lu_factor_ex(a: Any, *, pivot: bool = True, check_errors: bool = False) -> Function:
    _check("lu_factor", a)
    if not pivot:
        raise Declined
    return _composed.lu_factor_ex


def lu(a: Any, *, pivot: bool = True) -> Function:
    _check("lu", a)
    if not pivot:
        raise Declined
    return _composed.lu


def lu_solve(
    factors: Any, pivots: Any, b: Any, *, left: bool = True, adjoint: bool = False
) -> Function:
    _check("lu_solve", factors, b, pivots, left=left)
    if pivots.dtype is not torch.int32:
        raise Declined
    return _composed.lu_solve


def solve_ex(a: Any, b: Any, *, left: bool = True, check_errors: bool = False) -> Function:
    if not are_vectors(a, b):
        _check("solve", a, b, left=left)
    elif left:
        _check("solve", a, b[..., None])
    else:
        raise Declined
    return _composed.solve_ex


def inv_ex(a: Any, *, check_errors: bool = False) -> Function:
    _check("inv", a)
    return _composed.inv_ex


def det(a: Any) -> Function:
    _check("slogdet", a)
    return _composed.det


def slogdet(a: Any) -> Function:
    _check("slogdet", a)
    return _composed.slogdet


def _check_decomposition(kind: str, a: Any) -> None:
    if a.ndim < 2:
        raise Declined
    shorter, longer = sorted(a.shape[-2:])
    if not is_faster(kind, a.is_cuda, a.shape[:-2].numel(), longer, shorter):
        raise Declined
    _check_size(a, longer)
    _check_alike(a, None)


def _decomposition(
    name: str, flags: int, a: Any, outputs: tuple[Function, ...], results: tuple[int, ...]
) -> Prepared:
    """After A and the outputs come the statuses, and an empty tensor for each absent factor."""
    absent = [maker(a, (0,))] * (len(results) - len(outputs))
    made = *outputs, maker(a, a.shape[:-2], torch.int32), *absent
    return Prepared(OPERATIONS[name].number, flags, -1, (0, *made), 0, True, results)


def eigh(a: Any, triangle: str = "L", compute_v: bool = True) -> Prepared:
    _check_decomposition("eigh" if compute_v else "eigvalsh", a)
    if a.shape[-2] != a.shape[-1] or triangle not in ("L", "l", "U", "u"):
        raise Declined
    flags, values = UPPER * (triangle in "Uu"), maker(a, a.shape[:-1], a.dtype.to_real())
    if not compute_v:
        return _decomposition("eigvalsh", flags, a, (values,), (1, 3))
    return _decomposition("eigh", flags, a, (values, maker(a, a.shape, by_columns=True)), (1, 2))


def svd(
    a: Any, full_matrices: bool = False, compute_uv: bool = True, *, driver: str | None = None
) -> Prepared:
    """LAPACK leaves Vh by columns, and cuSOLVER leaves V so."""
    _check_decomposition("svd" if compute_uv else "svdvals", a)
    if driver is not None:
        raise Declined
    name = "svd_full" if full_matrices else "svd"
    u, s, vh, _ = OPERATIONS[name].shapes((a,), tuple)
    values = maker(a, s, a.dtype.to_real())
    if not compute_uv:
        return _decomposition("svdvals", 0, a, (values,), (3, 1, 4))
    outputs = maker(a, u, by_columns=True), values, maker(a, vh, by_columns=a.is_cpu)
    return _decomposition(name, 0, a, outputs, (1, 2, 3))


def _check_rectangle(kind: str, a: Any, b: Any = None) -> None:
    """The size of a QR factorization is the shorter side. B has as many axes as A."""
    if a.ndim < 2 or not a.numel() or max(a.shape[-2:]) > MOST_ROWS:
        raise Declined
    shorter, longer = sorted(a.shape[-2:])
    count, k = a.shape[:-2].numel(), shorter
    if b is not None:
        count, k = math.prod(solution_shape(a, b)[:-2]), b.shape[-1]
    is_long = longer > (MOST_COMPLEX_ON_GPU if a.is_cuda and a.is_complex() else SIZES[-1])
    if not is_faster(f"{kind}, long" if is_long else kind, a.is_cuda, count, shorter, k):
        raise Declined
    _check_size(a, shorter)
    _check_alike(a, b)


def qr(a: Any, mode: str = "reduced") -> Prepared:
    """Without Q, an empty tensor stands for it."""
    if mode not in QR_OPERATIONS:
        raise Declined
    is_full = mode == "complete" and a.ndim > 1 and a.shape[-2] > a.shape[-1]
    _check_rectangle("qr_full" if is_full else "qr", a)
    operation = OPERATIONS[QR_OPERATIONS[mode]]
    *shapes, batch = operation.shapes((a,), tuple)
    factors = [maker(a, shape, by_columns=True) for shape in shapes]
    operands = 0, *factors, maker(a, batch, torch.int32) if a.is_cpu else None
    if mode == "r":
        return Prepared(operation.number, 0, -1, (*operands, maker(a, (0,))), 0, a.is_cpu, (3, 1))
    return Prepared(operation.number, 0, -1, operands, 0, a.is_cpu, (1, 2))


def lstsq(a: Any, b: Any, rcond: float | None = None, *, driver: str | None = None) -> Function:
    if a.ndim < 2 or driver not in _least_squares.DRIVERS[a.device.type]:
        raise Declined
    columns = b[..., None] if b.shape == a.shape[:-1] else b
    if columns.ndim != a.ndim or columns.shape[-2] != a.shape[-2]:
        raise Declined
    _check_rectangle("lstsq_by_svd" if driver in _least_squares.BY_SVD else "lstsq", a, columns)
    return _least_squares.lstsq


def pinv(a: Any, *, atol: Any = None, rtol: Any = None, hermitian: bool = False) -> Function:
    _check_rectangle("pinv", a)
    given = [x for x in (atol, rtol) if x is not None]
    if hermitian or any(x.ndim or x.dtype not in REALS or x.device != a.device for x in given):
        raise Declined
    return _least_squares.pinv


def _product_shape(a: Any, b: Any, out: Any = None, c: Any = None) -> tuple[int, int, int]:
    """One of a and b may be a single matrix."""
    (m, k), n, count = a.shape[-2:], b.shape[-1], len(a if a.ndim == 3 else b)
    if not multiplies_faster(a.is_cuda, count, m, n, k) or b.shape not in ((k, n), (count, k, n)):
        raise Declined
    if out is not None and (out.shape, out.dtype) != ((count, m, n), a.dtype):
        raise Declined
    _check_alike(TORCH.unconjugated(a)[0], TORCH.unconjugated(b)[0], out, c)
    return count, m, n


def bmm(a: Any, b: Any, *, out: Any = None) -> Prepared:
    if a.ndim != 3 or b.ndim != 3:
        raise Declined
    shape = _product_shape(a, b, out)
    operands = 0, 1, maker(a, shape) if out is None else 2
    return Prepared(-1, product_flags(a, b), 1, operands, 0, False, 2)


def baddbmm(c: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1, out: Any = None) -> Function:
    if a.ndim != 3 or b.ndim != 3 or c.ndim > 3 or c.dtype is not a.dtype:
        raise Declined
    pairs = zip(c.shape[::-1], _product_shape(a, b, out, c)[::-1], strict=False)
    if any(x not in (1, y) for x, y in pairs):
        raise Declined
    return _composed.baddbmm


def matmul(a: Any, b: Any) -> Function:
    """This stands above autograd. PyTorch wraps its bmm in five views, whose nodes take the host
    longer than the product takes a GPU, and copies a batch to fold a shared matrix into it."""
    if (a.ndim, b.ndim) not in ((3, 3), (2, 3), (3, 2)):
        raise Declined
    _product_shape(a, b)
    return _composed.matmul


CHOICES: dict[str, Function] = {
    "linalg_cholesky_ex": cholesky_ex,
    "cholesky_solve": cholesky_solve,
    "cholesky_inverse": cholesky_inverse,
    "linalg_solve_triangular": solve_triangular,
    "linalg_lu_factor_ex": lu_factor_ex,
    "linalg_lu": lu,
    "linalg_lu_solve": lu_solve,
    "_linalg_solve_ex": solve_ex,
    "linalg_inv_ex": inv_ex,
    "_linalg_det": det,
    "_linalg_slogdet": slogdet,
    "_linalg_eigh": eigh,
    "_linalg_svd": svd,
    "linalg_qr": qr,
    "linalg_lstsq": lstsq,
    "linalg_pinv.atol_rtol_tensor": pinv,
    "bmm": bmm,
    "bmm.out": bmm,
    "baddbmm": baddbmm,
    "baddbmm.out": baddbmm,
}
