"""The product of any two matrices, by their kinds."""

from typing import Any

import numpy as np

from . import _devices
from ._arguments import check_out_fits
from ._batched import check_out, mixed_devices, refuse_derivatives, with_constants
from ._boolean import BitMatrix
from ._libraries import NUMPY, ON_CPU, Library, library_of, promoted
from ._libraries._base import COMPLEX_TYPES, is_complex_valued
from ._operations import CONJUGATE_A, CONJUGATE_B, OPERATIONS, Call, is_true
from ._ragged import Ragged
from ._ragged_calls import copy_to, run_ragged
from ._sparse import BlockSparse

PRECISIONS = {"auto": 0, "native": 1, "tf32": 2}  # as tw_precision
MATMUL = OPERATIONS["matmul"]
OWN_TYPES, NUMBERS = (BlockSparse, BitMatrix), (int, float)
ONE, ZERO = 1, 0  # the defaults, which are quicker to recognise than to compare


def _refuse_scales(alpha: complex, beta: complex) -> None:
    if alpha != 1 or beta != 0:
        raise ValueError("alpha and beta are for dense numbers, not for Boolean or sparse operands")


def multiply(
    library: Library, a: Any, b: Any, out: Any, flags: int, alpha: complex, beta: complex
) -> Any:
    """Run a product of arrays of one type."""
    place, device = library.place(a), library.device(b)
    if device != place[0]:
        raise mixed_devices(place, device, "b", "a")
    if out is not None:
        check_out(library, place, out, "a")
    context = _devices.context_for(place)
    return context.multiply(library, _devices.thread_count, a, b, out, flags, alpha, beta)


def _multiply_transformed(
    library: Library, a: Any, b: Any, out: Any, flags: int, alpha: Any, beta: Any
) -> Any:
    """The frameworks see vectors as matrices, and `out` as a copy."""
    is_number = isinstance(alpha, (int, float, complex)) or library_of(alpha) is NUMPY
    is_real_number = is_number and not is_complex_valued(alpha)
    if out is not None:
        refuse_derivatives(library, MATMUL, (a, b), out)
        for name, scale in (("alpha", alpha), ("beta", beta)):
            if library_of(scale) is library:
                library.refuse_with_out(scale, name)
    matrices = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    call = Call("matmul", flags, float(alpha) if is_real_number else 1.0)
    (product,) = library.framework().run(call, matrices)
    product = product.squeeze(-2) if a.ndim == 1 else product
    product = product.squeeze(-1) if b.ndim == 1 else product
    if not is_real_number:
        scale = complex(alpha) if is_number else library.cast(alpha, product.dtype).reshape(())
        product = scale * product
    if out is None:
        return product
    check_out_fits(out, tuple(product.shape), product.dtype)
    return out.copy_(product + beta * out if beta != 0 else product)


def _multiply_ragged(a: Ragged, b: Any, out: Any, flags: int, alpha: Any, beta: Any) -> Any:
    if is_complex_valued(alpha) or is_complex_valued(beta):
        raise TypeError("with a Ragged, alpha and beta must be real")
    if out is None and beta != 0:
        raise ValueError("a beta that is not 0 needs out")
    alpha, beta = library_of(alpha).adopt(alpha, "alpha"), library_of(beta).adopt(beta, "beta")
    (product,) = run_ragged(MATMUL, flags, float(alpha), (a, b))
    return product if out is None else copy_to(out, product, float(beta))


def _multiply_arrays(a: Any, b: Any, out: Any, flags: int, alpha: Any, beta: Any) -> Any:
    library = library_of(a)
    if library_of(b) is not library:
        library, (a, b) = with_constants(MATMUL, (a, b))
    (a, is_a_lazy), (b, is_b_lazy) = library.unconjugated(a), library.unconjugated(b)
    flags ^= CONJUGATE_A * is_a_lazy | CONJUGATE_B * is_b_lazy
    a, b = library.accept(a, "a"), library.accept(b, "b")
    if library.is_boolean(a) and library.is_boolean(b):
        _refuse_scales(alpha, beta)
        a, b = library.adopt(a, "a"), library.adopt(b, "b")
        return multiply(library, a, b, out, flags, alpha, beta)
    number = promoted(library.float_type(a, "a"), library.float_type(b, "b"))
    dtype, is_complex = library.dtypes[number], number in COMPLEX_TYPES
    if not is_complex:
        flags &= ~(CONJUGATE_A | CONJUGATE_B)
    a, b = library.cast(a, dtype), library.cast(b, dtype)
    inputs: tuple[Any, ...] = (a, b)
    if out is None and beta != 0:
        raise ValueError("beta scales what out holds, so it needs out")
    if not (isinstance(alpha, NUMBERS) and isinstance(beta, NUMBERS)):
        for name, scale in (("alpha", alpha), ("beta", beta)):
            if not is_complex and is_complex_valued(scale):
                raise TypeError(f"{name} must be real, as a and b are, not {scale}")
            if library_of(scale) is library:
                inputs += (scale,)
            elif not isinstance(scale, (int, float, complex)):
                library_of(scale).adopt(scale, name)
    if library.is_transformed(inputs):
        return _multiply_transformed(library, a, b, out, flags, alpha, beta)
    if beta != 0 and library_of(out) is NUMPY:
        NUMPY.adopt(out, "out")  # it is read too
    if is_complex:
        alpha, beta = (complex(x) if is_complex_valued(x) else x for x in (alpha, beta))
    return multiply(library, a, b, out, flags, alpha, beta)


def matmul(
    a: Any,
    b: Any,
    *,
    precision: str = "auto",
    alpha: complex = 1,
    beta: complex = 0,
    out: Any = None,
    conjugate_a: bool = False,
    conjugate_b: bool = False,
) -> Any:
    """Return alpha * a @ b + beta * out. Vectors and leading axes are taken as in numpy.matmul.

    `precision` says how a GPU multiplies f32 and complex64: "auto" is as accurate as f32
    arithmetic, "native" is that arithmetic, and "tf32" may round the operands to 11 bits.
    With a beta of 0, `out` is not read. With `conjugate_a` or `conjugate_b`, that operand stands
    for its complex conjugate, so matmul(a.mT, b, conjugate_a=True) makes no copy of a.

    Two Boolean arrays or two BitMatrix give an OR of ANDs, and either operand may be a BlockSparse.
    These take no alpha or beta.
    """
    if precision not in PRECISIONS:
        raise ValueError(f"precision must be 'auto', 'native' or 'tf32', not {precision!r}")
    flags = PRECISIONS[precision]
    if conjugate_a is not False or conjugate_b is not False:
        flags |= CONJUGATE_A * is_true("conjugate_a", conjugate_a)
        flags |= CONJUGATE_B * is_true("conjugate_b", conjugate_b)
    if alpha is ONE and beta is ZERO:
        threads = _devices.thread_count
        if type(a) is type(b) is np.ndarray and (out is None or type(out) is np.ndarray):
            context = _devices.per_thread.contexts[ON_CPU]
            product = context.multiply(None, threads, a, b, out, flags, 1.0, 0.0)
            if product is not None:
                return product
        elif out is None and (place := (library := library_of(a)).plain_place(a, b)):
            context = _devices.per_thread.contexts[place]
            return context.multiply(library, threads, a, b, None, flags, 1.0, 0.0)
    if isinstance(a, Ragged):
        return _multiply_ragged(a, b, out, flags, alpha, beta)
    if not isinstance(a, OWN_TYPES) and not isinstance(b, OWN_TYPES):
        return _multiply_arrays(a, b, out, flags, alpha, beta)
    _refuse_scales(alpha, beta)
    if isinstance(a, BlockSparse):
        return a.matmul(b, out=out)
    if out is not None:
        raise ValueError(f"out cannot be used when b is a {type(b).__name__}")
    return b.__rmatmul__(a) if isinstance(b, BlockSparse) else a @ b
