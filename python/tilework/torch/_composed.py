"""Those of PyTorch's operators that take us several steps, with its layouts and pivots.

_aten.py has checked their signatures. They raise Declined where the values or aliases forbid.
"""

import functools
from typing import Any

import torch
from torch._C._autograd import _top_saved_tensors_default_hooks

from .._devices import context_for
from .._libraries._torch import strides_of
from .._operations import (
    CONJUGATE,
    CONJUGATE_A,
    CONJUGATE_B,
    ONE_BASED,
    OPERATIONS,
    TRANSPOSE,
    UNIT_DIAGONAL,
    UPPER,
)
from ._kernels import WITHIN_OPERATOR as TENSORS
from ._prepared import Declined

REFUSALS = TypeError, ValueError  # the library's, of types, shapes and overlaps
NATIVE = 1  # the precision of products
LARGE = 1e38  # PyTorch refuses a scale that f32 cannot hold
MOST_FACTORED_TWICE = 16  # the largest n whose determinant a CPU finds by a second factorization
NEW = None, None  # a result that is yet to be made, and no statuses


def solution_shape(a: Any, b: Any) -> Any:
    if a.shape[:-2] == b.shape[:-2]:
        return b.shape
    try:
        return (*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:])
    except RuntimeError:
        raise Declined from None


def are_vectors(a: Any, b: Any) -> bool:
    """How torch.linalg.solve tells vectors from matrices."""
    return bool(b.ndim == 1 or b.shape == a.shape[:-1])


def _by_columns(like: Any, shape: Any) -> Any:
    return like.new_empty_strided(shape, strides_of(shape, by_columns=True))


def _statuses(a: Any) -> Any:
    return a.new_empty(a.shape[:-2], dtype=torch.int32)


def _identity(a: Any) -> Any:
    return torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)


def run(
    name: str,
    flags: int,
    out: Any,
    *inputs: Any,
    checks: bool = True,
    waits: bool = False,
    tolerance: float = -1.0,
) -> Any:
    """Return the outputs, which `out` has or are made. The statuses are made only to be checked,
    and on a GPU that is done only by a call that `waits`."""
    operation, checks = OPERATIONS[name], checks and (waits or not inputs[0].is_cuda)
    absent = operation.cols | (operation.info if out[-1] is None and not checks else 0)
    context, threads = context_for(TENSORS.place(inputs[0])), torch.get_num_threads()
    try:
        failures, *outputs = context.run(
            TENSORS, threads, operation.number, flags, tolerance, absent, checks, out, *inputs
        )
    except REFUSALS:
        raise Declined from None
    if failures:
        raise Declined
    return outputs


def product_flags(a: Any, b: Any) -> int:
    return int(NATIVE | CONJUGATE_A * a.is_conj() | CONJUGATE_B * b.is_conj())


def multiply(a: Any, b: Any, out: Any, alpha: complex, beta: complex) -> Any:
    context, threads = context_for(TENSORS.place(a)), torch.get_num_threads()
    try:
        return context.multiply(TENSORS, threads, a, b, out, product_flags(a, b), alpha, beta)
    except REFUSALS:
        raise Declined from None


def _solve(name: str, flags: int, a: Any, b: Any, out: Any, *rows: Any, left: bool = True) -> Any:
    """X A = B is A^T X^T = B^T."""
    if left:
        return run(name, flags, (out, None), a, b, *rows)[0]
    run(name, flags ^ TRANSPOSE, (out.mT, None), a, b.mT, *rows)
    return out


def _factor(a: Any, factors: Any, info: Any) -> Any:
    """Return the rows and the pivots. LAPACK's status ignores a pivot that is not finite."""
    rows = run("lu", 0, (factors, None, None, None), a)[1]
    return rows, run("lu_swaps", ONE_BASED, (None, info), factors, rows, checks=False)[0]


def _checked(info: Any, name: str, check_errors: bool) -> Any:
    if check_errors:
        torch._linalg_check_errors(info, name, is_matrix=info.ndim == 0)
    return info


def checked_cholesky(a: Any, *, upper: bool = False, check_errors: bool) -> Any:
    factor, info = run("cholesky", UPPER * upper, (_by_columns(a, a.shape), _statuses(a)), a)
    return factor, _checked(info, "linalg.cholesky_ex", check_errors)


def cholesky_inverse(factor: Any, upper: bool = False) -> Any:
    """PyTorch's result is exactly Hermitian, and programs check that."""
    x = _solve("cholesky_solve_factored", UPPER * upper, factor, _identity(factor), None)
    if x.is_complex():
        x.diagonal(0, -2, -1).imag.zero_()
    is_lower = torch.ones(x.shape[-2:], dtype=torch.bool, device=x.device).tril_()
    return torch.where(is_lower, x, x.mH, out=_by_columns(x, x.shape))


def solve_conjugate_triangular(
    a: Any, b: Any, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    """A is a lazy conjugate. If it is dense by columns, PyTorch's result is by rows."""
    shape = solution_shape(a, b)
    is_by_rows = a.expand(*shape[:-2], -1, -1).mT.is_contiguous()
    out = b.new_empty(shape) if is_by_rows else _by_columns(b, shape)
    flags = CONJUGATE | UPPER * upper | UNIT_DIAGONAL * unitriangular
    return _solve("solve_triangular", flags, a.conj(), b, out, left=left)


def lu_factor_ex(a: Any, *, pivot: bool = True, check_errors: bool = False) -> Any:
    factors, info = _by_columns(a, a.shape), _statuses(a)
    pivots = _factor(a, factors, info)[1]
    return factors, pivots, _checked(info, "torch.linalg.lu_factor_ex", check_errors)


def lu(a: Any, *, pivot: bool = True) -> Any:
    return tuple(torch.lu_unpack(*lu_factor_ex(a)[:2]))


def _new_solution(a: Any, b: Any, left: bool) -> Any:
    shape = solution_shape(a, b)
    return _by_columns(b, shape) if left else b.new_empty(shape)


def lu_solve(factors: Any, pivots: Any, b: Any, *, left: bool = True, adjoint: bool = False) -> Any:
    out = _new_solution(factors, b, left)
    rows = run("lu_from_swaps", ONE_BASED, NEW, factors, pivots.contiguous())[0]
    flags = (TRANSPOSE | CONJUGATE * factors.is_complex()) * adjoint
    return _solve("lu_solve_factored", flags, factors, b, out, rows, left=left)


def _solve_vectors(factors: Any, rows: Any, b: Any) -> Any:
    """In PyTorch's result the last batch axis has stride 1. It cannot merge with other batch axes,
    which would take a launch for each index, so then the solution is copied there."""
    shape = factors.shape[:-1]
    x = _by_columns(b, shape) if len(shape) > 1 else b.new_empty(shape)
    out = b.new_empty(shape) if len(shape) > 2 else x
    _solve("lu_solve_factored", 0, factors, b[..., None], out[..., None], rows)
    return x if out is x else x.copy_(out)


def solve_ex(a: Any, b: Any, *, left: bool = True, check_errors: bool = False) -> Any:
    """The gradient needs the factors."""
    factors, info = _by_columns(a, a.shape), _statuses(a)
    rows, pivots = _factor(a, factors, info)
    if are_vectors(a, b):
        x = _solve_vectors(factors, rows, b)
    else:
        x = _solve("lu_solve_factored", 0, factors, b, _new_solution(a, b, left), rows, left=left)
    return x, factors, pivots, _checked(info, "torch.linalg.solve_ex", check_errors)


def inv_ex(a: Any, *, check_errors: bool = False) -> Any:
    out, info = _by_columns(a, a.shape), _statuses(a)
    if a.is_cuda:  # only the factors tell LAPACK's status
        factors = a.new_empty(a.shape)
        rows = _factor(a, factors, info)[0]
        _solve("lu_solve_factored", 0, factors, _identity(a), out, rows)
    else:
        run("lu_inverse", 0, (out, info), a)
    return out, _checked(info, "linalg.inv_ex", check_errors)


@functools.cache
def factors_transposes() -> bool:
    """Whether PyTorch keeps the factors of A^T for a real determinant's gradient."""
    probe = torch.tensor([[1.0, 2], [3, 4]], dtype=torch.float64, device="cpu")
    return bool(torch._linalg_det(probe)[1][0, 0] == 2)


def _factors_for_determinant(a: Any) -> Any:
    if factors_transposes() and a.is_contiguous() and not a.is_complex():
        a = a.mT
    factors = _by_columns(a, a.shape)
    return a, factors, _factor(a, factors, None)[1]


def _factors_twice(a: Any) -> bool:
    """A second small factorization is quicker than PyTorch's steps from the factors."""
    return bool(a.is_cuda or a.shape[-1] <= MOST_FACTORED_TWICE)


def _signed_diagonal(factors: Any, pivots: Any) -> Any:
    """det A is the product of U's diagonal, with a change of sign for each swap."""
    diagonal = factors.diagonal(0, -2, -1)
    unswapped = torch.arange(1, pivots.shape[-1] + 1, dtype=pivots.dtype, device=pivots.device)
    return torch.where(pivots == unswapped, diagonal, -diagonal)


def det(a: Any) -> Any:
    a, factors, pivots = _factors_for_determinant(a)
    if _factors_twice(a):
        return run("determinant", 0, NEW, a)[0], factors, pivots
    return _signed_diagonal(factors, pivots).prod(-1), factors, pivots


def slogdet(a: Any) -> Any:
    a, factors, pivots = _factors_for_determinant(a)
    if _factors_twice(a):
        logarithms, signs, _ = run("log_determinant", 0, (None, None, None), a)
        return signs, logarithms, factors, pivots
    diagonal = _signed_diagonal(factors, pivots)
    return diagonal.sgn().prod(-1), diagonal.abs().log_().sum(-1), factors, pivots


def baddbmm(c: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1, out: Any = None) -> Any:
    numbers = (int, float, complex) if a.is_complex() else (int, float)
    are_numbers = isinstance(alpha, numbers) and isinstance(beta, numbers)
    if not (are_numbers and 0 < abs(alpha) < LARGE > abs(beta)):
        raise Declined
    if out is None:
        out = a.new_empty(*a.shape[:2], b.shape[2])
    elif torch._C._is_alias_of(out, a) or torch._C._is_alias_of(out, b):
        raise Declined
    if beta != 0:
        out.copy_(c)
    return multiply(a, b, out, alpha, beta)


def matmul(a: Any, b: Any) -> Any:
    """Modes and checkpoints see which operators run and what they save, and must find the same with
    the switch off. The gradient of a matrix that is repeated would be a batch."""
    if torch._C._len_torch_dispatch_stack() or _top_saved_tensors_default_hooks(True):
        raise Declined
    if a.ndim == b.ndim:
        return torch.bmm(a, b)
    if (a if a.ndim == 2 else b).requires_grad:
        raise Declined
    if a.ndim == 2:
        return torch.bmm(a.expand(b.shape[0], -1, -1), b)
    return torch.bmm(a, b.expand(a.shape[0], -1, -1))
