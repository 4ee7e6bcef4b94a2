"""The array functions of a fused function's values, under the array API's names and NumPy's. Axes
are those of one item."""

import builtins
import functools
import math
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._libraries import Shape
from .._matmul import matmul as _product
from ._numbers import among_numbers
from ._trace import MOST_OPERANDS, as_matrix
from ._value import BOOLEAN, INTEGER, Value, lift, lifted, numpy_dtype

Axes = int | Sequence[int] | None
MOST_MULTIPLIED = 64  # an exponent up to this is done by squaring

e, pi, inf, nan, newaxis = math.e, math.pi, math.inf, math.nan, None
float32, float64, int32, int64 = np.float32, np.float64, np.int32, np.int64
complex64, complex128 = np.complex64, np.complex128

FUNCTIONS: dict[str, Callable[..., Any]] = {}
# PyTorch's names for options.
OPTIONS = {"dim": "axis", "dims": "axis", "dim1": "axis1", "dim2": "axis2", "keepdim": "keepdims"}
OPTIONS |= {"diagonal": "k", "shifts": "shift"}


def offered(*aliases: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def offer(function: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys((function.__name__, *aliases), function))
        return function

    return offer


def call(name: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    if "out" in options:
        raise TypeError("a fused function cannot write into an array; write x = x + y for x += y")
    name = name if name in FUNCTIONS else name.removeprefix("torch.")
    if (number := among_numbers(name, arguments, name in FUNCTIONS)) is not None:
        return number
    if name not in FUNCTIONS:
        raise TypeError(_unsupported(name))
    return FUNCTIONS[name](*arguments, **{OPTIONS.get(k, k): x for k, x in options.items()})


def _unsupported(name: str) -> str:
    import tilework

    own = name.removeprefix("linalg_")
    hint = f"; use tilework.{own}" if own in tilework.__all__ else ""
    hint += ", or for torch.polar, r * exp(1j * angle)" if own == "polar" else ""
    return f"{name} is not supported in a fused function{hint}"


def __getattr__(name: str) -> Any:
    if name not in FUNCTIONS:
        raise AttributeError(_unsupported(name))
    return FUNCTIONS[name]


# Entry by entry.


def _entrywise(kind: str, *things: Any, dtype: Any = None) -> Value:
    """Without a dtype, the result has the widest of the operands' own."""
    first, *others = values = lifted(*things)
    try:
        shape = np.broadcast_shapes(*(x.shape for x in values))
    except ValueError:
        shapes = " and ".join(str(x.shape) for x in values)
        raise ValueError(f"{kind} cannot broadcast the shapes {shapes}") from None
    typed = values[1:] if kind == "where" else values
    dtype = np.dtype(dtype) if dtype else np.result_type(*(x.numpy_dtype for x in typed))
    return Value(first.trace, first.step(kind, shape, others=others).number, shape, dtype)


def _plain(kind: str, count: int, dtype: Any = None, *aliases: str) -> Callable[..., Any]:
    def function(*things: Any) -> Value:
        if len(things) != count:
            raise TypeError(f"in a fused function, {kind} takes {count} operands")
        return _entrywise(kind, *things, dtype=dtype)

    function.__name__ = kind
    return offered(*aliases)(function)


sqrt, exp, log, sin, cos = (_plain(name, 1, float) for name in ("sqrt", "exp", "log", "sin", "cos"))
negative, floor = _plain("negative", 1, None, "neg"), _plain("floor", 1)
absolute = _plain("abs", 1, None, "absolute", "fabs")
subtract, multiply = _plain("subtract", 2, None, "sub"), _plain("multiply", 2, None, "mul")
divide = _plain("divide", 2, float, "true_divide", "div")
minimum, maximum = _plain("minimum", 2), _plain("maximum", 2)
less, less_equal = _plain("less", 2, bool, "lt"), _plain("less_equal", 2, bool, "le")
equal = _plain("equal", 2, bool, "eq", "__eq__")


@offered()
def where(condition: Any, x: Any, y: Any) -> Value:
    mask, a, b = lifted(condition, x, y)
    return _entrywise("where", mask != 0 if mask.is_complex() else mask, a, b)


@offered("conjugate", "conj_physical")
def conj(x: Any) -> Value:
    (value,) = lifted(x)
    return value.step("conj", value.shape) if value.is_complex() else value


@offered()
def real(x: Any) -> Value:
    (value,) = lifted(x)
    return value.step("real", value.shape) if value.is_complex() else value


@offered()
def imag(x: Any) -> Any:
    (value,) = lifted(x)
    return value.step("imag", value.shape) if value.is_complex() else zeros_like(value)


@offered()
def angle(x: Any) -> Any:
    """At 0 it is a constant, as in PyTorch."""
    z = lifted(x)[0].astype(complex)
    return imag(log(where(z == 0, detach(z), z)))


@offered("sgn")
def sign(x: Any) -> Any:
    (value,) = lifted(x)
    if not value.is_complex():
        return where(value < 0, -1, where(value > 0, 1, detach(value)))
    return where(value == 0, 0, value / absolute(where(value == 0, 1, value)))


@offered()
def isfinite(x: Any) -> Any:
    (value,) = lifted(x)
    if value.is_complex():
        return isfinite(value.real) & isfinite(value.imag)
    return absolute(value) < math.inf


@offered()
def add(x: Any, y: Any) -> Value:
    """The sum of Booleans is their OR."""
    a, b = lifted(x, y)
    return _entrywise("maximum" if a.numpy_dtype == b.numpy_dtype == BOOLEAN else "add", a, b)


@offered("pow")
def power(x: Any, y: Any) -> Any:
    if (
        not isinstance(y, Value)
        and isinstance(y, int | float | np.integer | np.floating)
        and isinstance(x, Value)
    ):
        x = x.astype(int) if x.numpy_dtype == BOOLEAN else x
        if y == 0.5:
            return sqrt(x)
        if -MOST_MULTIPLIED <= y <= MOST_MULTIPLIED and y == int(y):
            if y <= 0:
                return 1 / power(x, -y) if y else ones_like(x)
            half = power(x * x, int(y) // 2) if y > 1 else None
            return x if half is None else half * x if int(y) % 2 else half
    return _entrywise("power", x, y, dtype=float)


@offered()
def floor_divide(x: Any, y: Any) -> Any:
    a, b = lifted(x, y)
    if {a.numpy_dtype.kind, b.numpy_dtype.kind} & {"f", "c"}:
        (a + b)._refuse("in a fused function, // and % are for integers")
    return _entrywise("floor", a / b, dtype=np.result_type(a.numpy_dtype, b.numpy_dtype, INTEGER))


def _logical(x: Any) -> Value:
    (value,) = lifted(x)
    if value.numpy_dtype != BOOLEAN:
        value._refuse("in a fused function, &, | and ~ are for Booleans")
    return value


def _define(name: str, function: Callable[..., Any], *aliases: str) -> None:
    FUNCTIONS.update(dict.fromkeys((name, *aliases), function))


_define("positive", lambda x: x, "resolve_conj")
_define("square", lambda x: x * x)
_define("reciprocal", lambda x: 1 / x)
_define("remainder", lambda x, y: x - floor_divide(x, y) * y)
_define("greater", lambda x, y: less(y, x), "gt")
_define("greater_equal", lambda x, y: less_equal(y, x), "ge")
_define("not_equal", lambda x, y: equal(equal(x, y), 0), "ne")
_define("isnan", lambda x: x != x)
_define("logical_not", lambda x: equal(x, 0))
_define("logical_and", lambda x, y: (x != 0) & (y != 0))
_define("logical_or", lambda x, y: (x != 0) | (y != 0))
_define("bitwise_invert", lambda x: equal(_logical(x), 0), "invert")
_define("bitwise_and", lambda x, y: _logical(x) * _logical(y), "__and__")
_define("bitwise_or", lambda x, y: maximum(_logical(x), _logical(y)), "__or__")
_define("matmul", lambda x, y: _product(*lifted(x, y)), "__matmul__")
_define("astype", lambda x, dtype, copy=True: x.astype(dtype))
_define("complex", lambda x, y: _entrywise("complex", x, y))
_define("iscomplexobj", lambda x: lifted(x)[0].is_complex(), "is_complex")
_define("adjoint", lambda x: conj(matrix_transpose(x)))


@offered("clone")
def copy(x: Any) -> Value:
    return Value(x.trace, x.number, x.shape, x.numpy_dtype)


@offered()
def detach(x: Any) -> Any:
    return x if x.trace.expands else x.step("detach", x.shape)


@offered()
def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


# Constants. They are NumPy's arrays until they meet a value.


def _constant(make: Callable[..., Any]) -> Callable[..., Any]:
    def function(*sizes: Any, dtype: Any = None, device: Any = None, **options: Any) -> Any:
        return make(*sizes, dtype=None if dtype is None else numpy_dtype(dtype), **options)

    return function


def finfo(dtype: Any) -> Any:
    return np.finfo(numpy_dtype(dtype))


def offsets_like(x: Value) -> Any:
    """Entry (i, j) is j - i. It is a constant that takes no more room than a row and a column."""
    rows, cols = x.shape
    return lift(x.trace, np.arange(cols)) - np.arange(rows)[:, None]


for _name in ("eye", "zeros", "ones", "full", "arange", "linspace"):
    _define(_name, _constant(getattr(np, _name)))


@offered("array")
def asarray(x: Any, dtype: Any = None, device: Any = None) -> Any:
    array = x if isinstance(x, Value) else np.asarray(x)
    return array if dtype is None else array.astype(numpy_dtype(dtype))


@offered()
def full_like(x: Any, fill_value: Any, dtype: Any = None) -> Any:
    """It depends on x, so that it has the batch axes that it would have undecorated."""
    like, fill = lifted(x, fill_value)
    wanted = like.numpy_dtype if dtype is None else numpy_dtype(dtype)
    return _entrywise("where", True, fill.astype(wanted), detach(real(like)), dtype=wanted)


@offered()
def zeros_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 0, dtype)


@offered()
def ones_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 1, dtype)


# Shapes.


def _axis(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise ValueError(f"axis {axis} is out of range: one item of this value has {ndim} axes")
    return axis % ndim


def _axes(axis: Axes, ndim: int) -> list[int]:
    given = range(ndim) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    return sorted({_axis(x, ndim) for x in given})


def _along(x: Value, axis: int, key: Any) -> Value:
    return x[(slice(None),) * _axis(axis, x.ndim) + (key,)]


@offered()
def matrix_transpose(x: Any) -> Any:
    (value,) = lifted(x)
    if value.ndim != 2:
        raise ValueError(f"only a matrix can be transposed, and this has the shape {value.shape}")
    return value.step("transpose", value.shape[::-1])


@offered()
def swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    return x if _axis(axis1, x.ndim) == _axis(axis2, x.ndim) else x.mT


@offered("unsqueeze")
def expand_dims(x: Any, axis: int = 0) -> Any:
    return x[(slice(None),) * _axis(axis, x.ndim + 1) + (None,)]


@offered()
def squeeze(x: Any, axis: Axes = None) -> Any:
    axes = None if axis is None else tuple(_axes(axis, x.ndim))
    return x.reshape(np.empty(x.shape, []).squeeze(axes).shape)


@offered()
def broadcast_to(x: Any, shape: Sequence[int]) -> Any:
    (value,), shape = lifted(x), tuple(shape)
    if np.broadcast_shapes(value.shape, shape) != shape:
        raise ValueError(f"cannot broadcast the shape {value.shape} to {shape}")
    if as_matrix(shape) == as_matrix(value.shape):
        return value.reshape(shape)
    return value.step("slice", shape, 0, 0, *(int(n > 1) for n in as_matrix(value.shape)))


@offered("concatenate", "cat")
def concat(arrays: Sequence[Any], axis: int = 0) -> Any:
    values = lifted(*arrays)
    axis = _axis(axis, values[0].ndim)
    if len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in values}) > 1:
        shapes = " and ".join(str(x.shape) for x in values)
        raise ValueError(f"cannot concatenate the shapes {shapes} along axis {axis}")
    dtype, values = (
        np.result_type(*(x.numpy_dtype for x in values)),
        [x for x in values if x.entries] or values[:1],
    )
    values = values if len(values) > 1 or dtype.kind != "c" else [values[0].astype(dtype)]
    while len(values) > 1:
        groups = [values[i : i + MOST_OPERANDS] for i in range(0, len(values), MOST_OPERANDS)]
        values = [_joined(group, axis) for group in groups]
    return Value(values[0].trace, values[0].number, values[0].shape, dtype)


def _joined(values: Sequence[Value], axis: int) -> Value:
    first, *others = values
    shape = list(first.shape)
    shape[axis] = builtins.sum(x.shape[axis] for x in values)
    return (
        first.step("concat", tuple(shape), axis + 2 - first.ndim, others=others)
        if others
        else first
    )


@offered()
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return concat([expand_dims(x, axis) for x in lifted(*arrays)], axis)


@offered()
def flip(x: Any, axis: Axes = None) -> Any:
    return functools.reduce(
        lambda y, own: _along(y, own, slice(None, None, -1)), _axes(axis, x.ndim), x
    )


@offered()
def roll(x: Any, shift: Any, axis: Any) -> Any:
    for steps, own in np.broadcast(shift, axis):
        cut = int(-steps % x.shape[_axis(own, x.ndim)])
        x = concat([_along(x, own, slice(cut, None)), _along(x, own, slice(cut))], int(own))
    return x


@offered("linalg_diagonal")
def diagonal(x: Any, offset: int = 0, axis1: int = -2, axis2: int = -1) -> Any:
    (value,) = lifted(x)
    if value.ndim != 2 or _axis(axis1, 2) == _axis(axis2, 2):
        raise ValueError(f"a diagonal needs both axes of a matrix, and the shape is {value.shape}")
    offset = -offset if _axis(axis1, 2) else offset
    part = value[:, offset:] if offset >= 0 else value[-offset:]
    return part.step("diagonal", (builtins.min(part.shape),))


@offered()
def tril(x: Any, k: int = 0) -> Any:
    return where(offsets_like(x) <= k, x, False)


@offered()
def triu(x: Any, k: int = 0) -> Any:
    return where(offsets_like(x) >= k, x, False)


# Reductions.


def _reduce(to: Callable[[Value, Shape], Value], x: Value, axis: Axes, keepdims: bool) -> Any:
    """`to` reduces a matrix to a shape that has 1 for those axes."""
    axes, matrix = _axes(axis, x.ndim), x.reshape(as_matrix(x.shape))
    kept = [1 if i in axes else n for i, n in enumerate(x.shape)]
    reduced = matrix if as_matrix(kept) == matrix.shape else to(matrix, as_matrix(kept))
    return reduced.reshape([n for i, n in enumerate(kept) if keepdims or i not in axes])


def _sums(x: Value, shape: Shape) -> Value:
    """The library drops the multiplications by 1."""
    kind = complex if x.is_complex() else float
    (rows, cols), one, sums = x.shape, lift(x.trace, kind(1)), x.astype(kind)
    sums = sums @ broadcast_to(one, (cols, 1)) if shape[1] < cols else sums
    sums = broadcast_to(one, (1, rows)) @ sums if shape[0] < rows else sums
    return Value(x.trace, sums.number, shape, x.numpy_dtype)


def largest(x: Value, shape: Sequence[int]) -> Value:
    """Halves may overlap."""
    if not x.trace.expands:
        return x.step("largest", tuple(shape))
    while (n := x.shape[0]) > shape[0]:
        x = maximum(x[: n - n // 2], x[n // 2 :])
    while (n := x.shape[1]) > shape[1]:
        x = maximum(x[:, : n - n // 2], x[:, n // 2 :])
    return x


@offered()
def sum(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    (value,) = lifted(x)
    return _reduce(
        _sums, value.astype(int) if value.numpy_dtype == BOOLEAN else value, axis, keepdims
    )


@offered("amax")
def max(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return _reduce(largest, lifted(x)[0], axis, keepdims)


@offered("amin")
def min(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return _entrywise("negative", max(-x, axis, keepdims=keepdims))


@offered()
def mean(x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    total = sum(x, axis, keepdims=keepdims)
    return total / (x.entries // total.entries)


_define("any", lambda x, axis=None, keepdims=False: sum(x != 0, axis, keepdims=keepdims) > 0)
_define("all", lambda x, axis=None, keepdims=False: sum(x == 0, axis, keepdims=keepdims) == 0)


@offered()
def trace(x: Any, offset: int = 0, axis1: int = -2, axis2: int = -1) -> Any:
    return sum(diagonal(x, offset, axis1, axis2))


@offered("cumulative_prod")
def cumprod(x: Any, axis: int) -> Any:
    """Each round doubles the number of factors."""
    span = 1
    while span < x.shape[_axis(axis, x.ndim)]:
        later = _along(x, axis, slice(span, None)) * _along(x, axis, slice(-span))
        x, span = concat([_along(x, axis, slice(span)), later], axis), 2 * span
    return x


@offered("linalg_cross")
def cross(x: Any, y: Any, *, axis: int = -1) -> Any:
    a, b = lifted(x, y)
    if a.shape[_axis(axis, a.ndim)] != 3 or b.shape[_axis(axis, b.ndim)] != 3:
        raise ValueError(f"cross needs an axis of 3, and the shapes are {a.shape} and {b.shape}")
    return roll(a, -1, axis) * roll(b, -2, axis) - roll(a, -2, axis) * roll(b, -1, axis)


# Where PyTorch's functions and methods mean something else.


def _clamp(x: Any, min: Any = None, max: Any = None) -> Any:
    """A value at a bound keeps its whole derivative."""
    x = x if min is None else where(x < min, min, x)
    return x if max is None else where(x > max, max, x)


def _of_all(name: str) -> Callable[..., Any]:
    def function(x: Any, *others: Any, **options: Any) -> Any:
        if others or options:
            raise TypeError(f"in a fused function, use a{name} along axes, or {name}imum of two")
        return FUNCTIONS[name](x)

    return function


_define("torch.clamp", _clamp, "torch.clip")
_define("torch.max", _of_all("max"))
_define("torch.min", _of_all("min"))
_define("torch.transpose", swapaxes)
_define("torch.cross", lambda x, y, axis: cross(x, y, axis=axis))
_define("torch.flip", lambda x, *axes, axis=None: flip(x, np.ravel(axes or axis).tolist()))

linalg = types.SimpleNamespace(
    cross=cross,
    diagonal=diagonal,
    trace=trace,
    matmul=FUNCTIONS["matmul"],
    matrix_transpose=matrix_transpose,
)
