"""Our kernels behind the signatures of PyTorch's operators, with its layouts and pivots.

Each raises Declined for a call that PyTorch's own kernel should have. Those include every call
that is wrong, and on a CPU every one in which a matrix fails, so that the errors and the values
after a failure are PyTorch's. torch.linalg.solve and linalg.lu reach the two operators of LU.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .._devices import context_for
from .._libraries._torch_transforms import is_recorded
from .._operations import ONE_BASED, OPERATIONS, TRANSPOSE, UNIT_DIAGONAL, UPPER
from ._kernels import WITHIN_OPERATOR as TENSORS
from ._limits import is_faster, multiplies_faster

FLOATS = torch.float32, torch.float64
REFUSALS = TypeError, ValueError  # the library's, of types, shapes and overlaps
NATIVE = 1  # the precision of products
LARGE = 1e38  # PyTorch refuses a scale that f32 cannot hold
NEW = None, None  # a result that is yet to be made, and no statuses


class Declined(Exception):
    """A call is left to PyTorch."""


def _check(kind: str, a: Any, b: Any = None, *others: Any) -> None:
    """Decline unless we are faster on these matrices and, if there are any, these columns."""
    shape = a.shape
    columns = shape if b is None else b.shape
    if len(shape) < 2 or len(columns) < 2 or a.dtype not in FLOATS:
        raise Declined
    n, k = shape[-1], columns[-1]
    count = max(shape[:-2].numel(), columns[:-2].numel())  # either may be the one that is shared
    if not is_faster(kind, a.is_cuda, count, n, k) or a.is_neg():
        raise Declined
    for x in (b, *others):
        if x is not None and (x.get_device() != a.get_device() or x.is_neg()):
            raise Declined
    if b is not None and b.dtype is not a.dtype:
        raise Declined


def _by_columns(like: Any, shape: Any) -> Any:
    strides, step = [1, shape[-2]], shape[-2] * shape[-1]
    for size in shape[-3::-1]:
        strides, step = [step, *strides], step * size
    return like.new_empty_strided(shape, strides)


def _solution_shape(a: Any, b: Any) -> Any:
    if a.shape[:-2] == b.shape[:-2]:
        return b.shape
    try:
        return (*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:])
    except RuntimeError:
        raise Declined from None


def _statuses(a: Any) -> Any:
    return a.new_empty(a.shape[:-2], dtype=torch.int32)


def _identity(a: Any) -> Any:
    return torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)


def _run(name: str, flags: int, out: Any, *inputs: Any, checks: bool = True) -> Any:
    """Return the outputs, which `out` has or are made. The statuses are made only to be checked."""
    operation, checks = OPERATIONS[name], checks and not inputs[0].is_cuda
    absent = operation.cols | (operation.info if out[-1] is None and not checks else 0)
    context, threads = context_for(TENSORS.place(inputs[0])), torch.get_num_threads()
    try:
        failures, *outputs = context.run(
            TENSORS, threads, operation.number, flags, -1.0, absent, checks, out, *inputs
        )
    except REFUSALS:
        raise Declined from None
    if failures:
        raise Declined
    return outputs


def _solve(name: str, flags: int, a: Any, b: Any, out: Any, *rows: Any, left: bool = True) -> Any:
    """X A = B is A^T X^T = B^T."""
    if left:
        return _run(name, flags, (out, None), a, b, *rows)[0]
    _run(name, flags ^ TRANSPOSE, (out.mT, None), a, b.mT, *rows)
    return out


def _factor(a: Any, factors: Any, pivots: Any, info: Any) -> Any:
    """Return the rows and the pivots. LAPACK's status ignores a pivot that is not finite."""
    rows = _run("lu", 0, (factors, None, None, None), a)[1]
    return rows, _run("lu_swaps", ONE_BASED, (pivots, info), factors, rows, checks=False)[0]


def _checked(info: Any, name: str, check_errors: bool) -> Any:
    if check_errors:
        torch._linalg_check_errors(info, name, is_matrix=info.ndim == 0)
    return info


def cholesky_ex(a: Any, *, upper: bool = False, check_errors: bool = False) -> Any:
    _check("cholesky", a)
    factor, info = _run("cholesky", UPPER * upper, (_by_columns(a, a.shape), _statuses(a)), a)
    return factor, _checked(info, "linalg.cholesky_ex", check_errors)


def cholesky_solve(b: Any, factor: Any, upper: bool = False) -> Any:
    _check("cholesky_solve", factor, b)
    out = _by_columns(b, _solution_shape(factor, b))
    return _solve("cholesky_solve_factored", UPPER * upper, factor, b, out)


def cholesky_inverse(factor: Any, upper: bool = False) -> Any:
    """PyTorch's result is exactly symmetric, and programs check that."""
    _check("cholesky_solve", factor)
    x = _solve("cholesky_solve_factored", UPPER * upper, factor, _identity(factor), None)
    is_lower = torch.ones(x.shape[-2:], dtype=torch.bool, device=x.device).tril_()
    return torch.where(is_lower, x, x.mT, out=_by_columns(x, x.shape))


def solve_triangular(
    a: Any, b: Any, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    _check("solve_triangular", a, b if left or b.ndim < 2 else b.mT)
    flags, shape = UPPER * upper | UNIT_DIAGONAL * unitriangular, _solution_shape(a, b)
    return _solve("solve_triangular", flags, a, b, _by_columns(b, shape), left=left)


def lu_factor_ex(
    a: Any,
    *,
    pivot: bool = True,
    check_errors: bool = False,
    LU: Any = None,
    pivots: Any = None,
    info: Any = None,
) -> Any:
    _check("lu_factor", a, None, LU, pivots, info)
    if not pivot or a.shape[-1] != a.shape[-2]:
        raise Declined
    if LU is None:
        LU, info = _by_columns(a, a.shape), _statuses(a)
    elif torch._C._is_alias_of(LU, a):  # PyTorch may yet need a
        raise Declined
    elif info.shape == (0,):
        info.resize_(a.shape[:-2])
    pivots = _factor(a, LU, pivots, info)[1]
    return LU, pivots, _checked(info, "torch.linalg.lu_factor_ex", check_errors)


def lu_solve(
    factors: Any, pivots: Any, b: Any, *, left: bool = True, adjoint: bool = False, out: Any = None
) -> Any:
    _check("lu_solve", factors, b if left or b.ndim < 2 else b.mT, pivots, out)
    if pivots.dtype is not torch.int32:
        raise Declined
    if out is None:
        shape = _solution_shape(factors, b)
        out = _by_columns(b, shape) if left else b.new_empty(shape)
    elif not out.is_cuda and torch._C._is_alias_of(out, b):
        # PyTorch would need b after a failure, so try any other column first.
        _run("lu_solve_factored", 0, NEW, factors, factors[..., :1])
    rows = _run("lu_from_swaps", ONE_BASED, NEW, factors, pivots.contiguous())[0]
    return _solve("lu_solve_factored", TRANSPOSE * adjoint, factors, b, out, rows, left=left)


def inv_ex(a: Any, *, check_errors: bool = False) -> Any:
    _check("inv", a)
    out, info = _by_columns(a, a.shape), _statuses(a)
    if a.is_cuda:  # only the factors tell LAPACK's status
        factors = a.new_empty(a.shape)
        rows = _factor(a, factors, None, info)[0]
        _solve("lu_solve_factored", 0, factors, _identity(a), out, rows)
    else:
        _run("lu_inverse", 0, (out, info), a)
    return out, _checked(info, "linalg.inv_ex", check_errors)


@functools.cache
def factors_transposes() -> bool:
    """Whether the factors that PyTorch keeps for a determinant's gradient are those of A^T."""
    probe = torch.tensor([[1.0, 2], [3, 4]], dtype=torch.float64, device="cpu")
    return bool(torch._linalg_det(probe)[1][0, 0] == 2)


def _factors_for_determinant(a: Any) -> Any:
    """PyTorch's way from the factors to the number is slower than a second small factorization."""
    _check("slogdet", a)
    if factors_transposes() and a.is_contiguous():
        a = a.mT
    factors = _by_columns(a, a.shape)
    return a, factors, _factor(a, factors, None, None)[1]


def det(a: Any) -> Any:
    a, factors, pivots = _factors_for_determinant(a)
    return _run("determinant", 0, NEW, a)[0], factors, pivots


def slogdet(a: Any) -> Any:
    a, factors, pivots = _factors_for_determinant(a)
    logarithms, signs, _ = _run("log_determinant", 0, (None, None, None), a)
    return signs, logarithms, factors, pivots


def _multiply(a: Any, b: Any, out: Any, alpha: float, beta: float) -> Any:
    context, threads = context_for(TENSORS.place(a)), torch.get_num_threads()
    try:
        return context.multiply(TENSORS, threads, a, b, out, NATIVE, alpha, beta)
    except REFUSALS:
        raise Declined from None


def _check_product(a: Any, b: Any, *others: Any) -> None:
    """PyTorch has resolved any negated view by now."""
    if a.ndim != 3 or b.ndim != 3:
        raise Declined
    (count, m, k), (other_count, _, n) = a.shape, b.shape
    if not multiplies_faster(a.is_cuda, count, m, n, k) or count != other_count:
        raise Declined
    if a.dtype not in FLOATS or b.dtype is not a.dtype:
        raise Declined
    for x in (b, *others):
        if x is not None and x.get_device() != a.get_device():
            raise Declined


def bmm(a: Any, b: Any, *, out: Any = None) -> Any:
    _check_product(a, b, out)
    return _multiply(a, b, out, 1, 0)


def baddbmm(c: Any, a: Any, b: Any, *, beta: Any = 1, alpha: Any = 1, out: Any = None) -> Any:
    _check_product(a, b, c, out)
    shape = (*a.shape[:2], b.shape[2])
    pairs = zip(c.shape[::-1], shape[::-1], strict=False)
    fits = c.ndim <= 3 and all(x in (1, y) for x, y in pairs) and a.shape[2] == b.shape[1]
    are_real = isinstance(alpha, int | float) and isinstance(beta, int | float)
    if not (fits and are_real and 0 < abs(alpha) < LARGE > abs(beta) and c.dtype is a.dtype):
        raise Declined
    if out is None:
        out = a.new_empty(shape)
    elif (out.shape, out.dtype) != (shape, a.dtype) or any(
        torch._C._is_alias_of(out, x) for x in (a, b)
    ):
        raise Declined
    return _multiply(a, b, out.copy_(c) if beta != 0 else out, alpha, beta)


def matmul(a: Any, b: Any) -> Any:
    """This stands above autograd. PyTorch wraps its bmm in five views, whose nodes take the host
    longer than the product takes a GPU, and copies a batch to fold a shared matrix into it."""
    if a._has_symbolic_sizes_strides or b._has_symbolic_sizes_strides:
        # A compiler would have used the form in Python, since the one in C++ fixes the sizes.
        return torch.ops.aten.matmul.default.decompose(a, b)
    ranks = a.ndim, b.ndim
    if ranks not in ((3, 3), (2, 3), (3, 2)) or is_recorded((a, b)):
        raise Declined
    if ranks != (3, 3):
        shared, batch = (a, b) if a.ndim == 2 else (b, a)
        if shared.requires_grad:  # its gradient would be a batch
            raise Declined
        repeated = shared.expand(batch.shape[0], -1, -1)
        a, b = (repeated, b) if a.ndim == 2 else (a, repeated)
    _check_product(a, b)
    if a.shape[2] != b.shape[1]:
        raise Declined
    return torch.bmm(a, b)


KERNELS: dict[str, Callable[..., Any]] = {
    "linalg_cholesky_ex": cholesky_ex,
    "cholesky_solve": cholesky_solve,
    "cholesky_inverse": cholesky_inverse,
    "linalg_solve_triangular": solve_triangular,
    "linalg_lu_factor_ex": lu_factor_ex,
    "linalg_lu_factor_ex.out": lu_factor_ex,
    "linalg_lu_solve": lu_solve,
    "linalg_lu_solve.out": lu_solve,
    "linalg_inv_ex": inv_ex,
    "_linalg_det": det,
    "_linalg_slogdet": slogdet,
    "bmm": bmm,
    "bmm.out": bmm,
    "baddbmm": baddbmm,
    "baddbmm.out": baddbmm,
}
