"""One item's matrix, vector or number, as a fused function sees it."""

import importlib
import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from .._libraries import Shape, library_of
from .._libraries._base import not_numbers
from ._sources import places_in
from ._trace import PYTORCH, NeedsNumbers, Trace, as_matrix, dtype_of

INTEGER, WIDE, BOOLEAN = np.dtype(np.int32), np.dtype(np.int64), np.dtype(bool)
EMPTY = -1  # the number of a value without entries, which can only be concatenated

# The steps that need real numbers, as a user knows them.
ORDERED = {"less": "< and >", "less_equal": "<= and >=", "largest": "max and min"}
ORDERED |= {name: name for name in ("minimum", "maximum", "floor", "complex")}


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    is_torch = type(dtype).__module__ == "torch"
    return np.dtype(str(dtype).removeprefix("torch.") if is_torch else dtype)


def matrix_at(trace: Trace, number: int, ndim: int = 2) -> "Value":
    return Value(trace, number, trace.steps[number].item_shape(ndim))


def lift(trace: Trace, x: Any) -> "Value":
    """Anything but a value becomes a constant of the program's precision."""
    if isinstance(x, Value):
        if x.trace is not trace:
            raise ValueError("a value has outlived the call of its fused function")
        return x
    library = library_of(x)
    if library.is_traced(x) or type(x).__name__ == "Parameter":  # which may be thawed later
        raise TypeError(
            f"a fused function cannot hold a {library.name} array that is traced or "
            "differentiated; pass it as an argument"
        )
    array = library.to_numpy(x)
    if array.dtype.kind not in "cfiub":
        raise not_numbers("a constant", array.dtype)
    if array.ndim > 2:
        raise ValueError(
            f"a constant of shape {array.shape} has batch axes; pass it as an argument"
        )
    is_complex, number = array.dtype.kind == "c", EMPTY
    if values := array.astype(complex if is_complex else float).ravel().view(float).tolist():
        number = trace.add("constant", (), as_matrix(array.shape), *values, is_complex=is_complex)
    return Value(trace, number, array.shape, INTEGER if type(x) is int else array.dtype)


def as_kind(x: "Value", is_complex: bool) -> "Value":
    """Return x as a complex value, or else its real part."""
    return x if x.is_complex() == is_complex else x.astype(complex) if is_complex else x.real


def lifted(*things: Any) -> list["Value"]:
    trace = next((x.trace for x in things if isinstance(x, Value)), None) or Trace.current()
    return [lift(trace, x) for x in things]


def _namespace() -> Any:
    """Its functions make values, and so it imports this module."""
    return importlib.import_module("._namespace", __package__)


def _method(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*arguments: Any, **options: Any) -> Any:
        return _namespace().call(name, arguments[::-1] if reflected else arguments, options)

    return method


def _in_place(name: str) -> Callable[..., Any]:
    """NumPy would change all the value's names and views, and JAX none, so they may not be used."""

    def method(x: "Value", y: Any) -> Any:
        result = _namespace().call(name, (x, y), {})
        result = _namespace().copy(result) if result is x else result
        x.overwritten()
        return result

    return method


class Value:
    __array_priority__ = 1000
    __hash__ = None  # type: ignore[assignment]

    def __init__(
        self, trace: Trace, number: int, shape: Sequence[int], dtype: np.dtype[Any] | None = None
    ) -> None:
        self.trace, self._number, self.shape = trace, number, tuple(shape)
        kind = "f" if dtype is None else dtype.kind
        is_complex = kind == "c" if number == EMPTY else trace.steps[number].is_complex
        self.numpy_dtype = dtype_of(trace.dtype, is_complex)
        if dtype is not None and kind not in "fc" and not is_complex:
            self.numpy_dtype = (
                BOOLEAN if dtype.kind == "b" else WIDE if dtype.itemsize == 8 else INTEGER
            )
        self.is_overwritten = [False]  # its views have the same list

    @property
    def number(self) -> int:
        if self.is_overwritten[0]:
            raise TypeError(
                "an operator such as += has changed this value under another name, or through a "
                "view; in a fused function, write x = x + y"
            )
        return self._number

    def overwritten(self) -> None:
        self.is_overwritten[0] = True

    def view(self, number: int, shape: Sequence[int]) -> "Value":
        made = Value(self.trace, number, shape, self.numpy_dtype)
        made.is_overwritten = self.is_overwritten
        return made

    def step(
        self, kind: str, shape: Shape, *details: Any, others: Sequence["Value"] = ()
    ) -> "Value":
        """Return the result of a step on this value, which keeps any integer or Boolean type."""
        numbers = [x.number for x in (self, *others)]
        if EMPTY in numbers:
            raise ValueError("a fused function's values cannot be empty")
        if kind in ORDERED and any(x.is_complex() for x in (self, *others)):
            raise TypeError(f"{ORDERED[kind]} cannot take complex values; use abs, real or imag")
        number = self.trace.add(kind, numbers, as_matrix(shape), *details)
        is_view = kind in ("slice", "transpose", "diagonal", "detach", "real", "imag")
        return (
            self.view(number, shape)
            if is_view
            else Value(self.trace, number, shape, self.numpy_dtype)
        )

    ndim = property(lambda self: len(self.shape))
    entries = property(lambda self: math.prod(self.shape))
    mT = property(_method("matrix_transpose"))
    T = property(lambda self: self.mT if self.ndim == 2 else self)
    mH = property(_method("adjoint"))
    H = property(lambda self: self.T.conj())
    real, imag = property(_method("real")), property(_method("imag"))
    device = None

    def is_complex(self) -> bool:
        return self.numpy_dtype.kind == "c"

    @property
    def dtype(self) -> Any:
        is_torch = self.trace.library == PYTORCH
        return (
            getattr(sys.modules["torch"], self.numpy_dtype.name) if is_torch else self.numpy_dtype
        )

    @property
    def size(self) -> Any:
        is_torch = self.trace.library == PYTORCH
        return (lambda dim=slice(None): self.shape[dim]) if is_torch else self.entries

    def astype(self, dtype: Any, copy: bool = True) -> "Value":
        """All floats have the program's precision."""
        wanted, own = numpy_dtype(dtype), self.numpy_dtype.kind
        if wanted.kind not in {"f": "fcb", "c": "cb"}.get(own, wanted.kind):
            self._refuse(f"a fused function cannot convert {self.numpy_dtype} to {wanted}")
        source = self != 0 if wanted.kind == "b" else self
        if wanted.kind == "c" and own != "c" and self.entries:
            step = self.trace.steps[self.number]
            if step.kind == "constant":  # its zeros can then be folded wherever it is used
                return lift(self.trace, np.array(step.details, complex).reshape(self.shape))
            source = self.step("complex", self.shape, others=[lift(self.trace, 0.0)])
        return Value(self.trace, source.number, self.shape, wanted)

    def reshape(self, *shape: Any) -> "Value":
        """It can only add and drop axes of length 1."""
        sizes = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
        sizes = np.empty(self.shape, []).reshape(sizes).shape
        if [n for n in sizes if n != 1] != [n for n in self.shape if n != 1]:
            raise ValueError(f"a fused function cannot reshape {self.shape} to {sizes}")
        if as_matrix(sizes) == as_matrix(self.shape) or not self.entries:
            return self.view(self.number, sizes)
        return self.step("transpose", sizes)

    def __getitem__(self, key: Any) -> "Value":
        keys = [*key] if isinstance(key, tuple) else [key]
        keys = [k if k is None or k is ... or isinstance(k, slice) else _index(k) for k in keys]
        shape = np.empty(self.shape, [])[(*keys, *([] if ... in keys else [...]))].shape
        as_matrix(shape)
        own = [k for k in keys if k is not None]
        at = own.index(...) if ... in own else len(own)
        own[at : at + 1] = [slice(None)] * (self.ndim - len(own) + (... in own))
        lines = [range(n)[k] for n, k in zip(self.shape, own, strict=True)]
        lines = [0] * (2 - self.ndim) + lines
        rows, cols = (range(x, x + 1) if isinstance(x, int) else x for x in lines)
        if not rows or not cols:
            return Value(self.trace, EMPTY, shape, self.numpy_dtype)
        if (rows, cols) == tuple(map(range, as_matrix(self.shape))):
            return self.reshape(shape)
        place = rows.start, cols.start, *(x.step if len(x) > 1 else 1 for x in (rows, cols))
        return self.step("slice", (len(rows), len(cols)), *place).reshape(shape)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError("a fused function's values cannot be changed; use concat or where")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a number has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Value"]:
        return (self[i] for i in range(len(self)))

    def _refuse(self, message: str) -> NoReturn:
        needed = self.trace.needed_by([self.number]) if self.entries else []
        places = [
            i for n in needed if n in self.trace.sources for i in places_in(self.trace.sources[n])
        ]
        if places and self.trace.numbers.issuperset(places):
            raise NeedsNumbers(*places)
        raise TypeError(message)

    def __bool__(self) -> NoReturn:
        self._refuse("a fused function cannot branch on a value; use where")

    def _as_number(self, *_: object, **__: object) -> NoReturn:
        self._refuse(
            "a fused function's value is not known while it is traced, so it cannot become a "
            "number or another library's array; use the functions of its __array_namespace__()"
        )

    __float__ = __int__ = __index__ = __complex__ = __round__ = __array__ = item = _as_number

    def __getattr__(self, name: str) -> Any:
        if name not in METHODS:
            raise AttributeError(f"a fused function's values have no attribute {name!r}")
        return _method(f"torch.{name}" if self.trace.library == PYTORCH else name).__get__(self)

    def __repr__(self) -> str:
        return f"Value(shape={self.shape}, dtype={self.dtype})"

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return _namespace()

    def __array_ufunc__(self, ufunc: Any, method: str, *arguments: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _namespace().call(name, arguments, options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _namespace().call(function.__name__, arguments, options)

    @classmethod
    def __torch_function__(
        cls, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        return _namespace().call(f"torch.{function.__name__}", arguments, options or {})

    __add__, __radd__ = _method("add"), _method("add", True)
    __sub__, __rsub__ = _method("subtract"), _method("subtract", True)
    __mul__, __rmul__ = _method("multiply"), _method("multiply", True)
    __truediv__, __rtruediv__ = _method("divide"), _method("divide", True)
    __floordiv__, __rfloordiv__ = _method("floor_divide"), _method("floor_divide", True)
    __mod__, __rmod__ = _method("remainder"), _method("remainder", True)
    __pow__, __rpow__ = _method("power"), _method("power", True)
    __matmul__, __rmatmul__ = _method("matmul"), _method("matmul", True)
    __and__ = __rand__ = _method("bitwise_and")
    __or__ = __ror__ = _method("bitwise_or")
    __lt__, __gt__ = _method("less"), _method("greater")
    __le__, __ge__ = _method("less_equal"), _method("greater_equal")
    __eq__, __ne__ = _method("equal"), _method("not_equal")
    __neg__, __pos__, __abs__ = _method("negative"), _method("positive"), _method("abs")
    __invert__ = _method("bitwise_invert")
    __iadd__, __isub__, __imul__ = map(_in_place, ("add", "subtract", "multiply"))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, ("divide", "floor_divide", "remainder"))
    __ipow__, __imatmul__ = map(_in_place, ("power", "matmul"))
    __iand__, __ior__ = map(_in_place, ("bitwise_and", "bitwise_or"))


# Those of NumPy's arrays and of PyTorch's.
METHODS = {"abs", "clip", "clamp", "cos", "exp", "log", "sin", "sqrt", "square"}
METHODS |= {"all", "amax", "amin", "any", "cumprod", "max", "mean", "min", "sum", "trace"}
METHODS |= {"diagonal", "flip", "roll", "squeeze", "swapaxes", "transpose", "tril", "triu"}
METHODS |= {"clone", "copy", "detach", "floor", "isfinite", "isnan", "pow", "sign", "unsqueeze"}
METHODS |= {"adjoint", "angle", "conj", "conj_physical", "conjugate", "resolve_conj", "sgn"}


def _index(key: Any) -> int:
    if isinstance(key, Value):
        key._refuse("a fused function's indices must be constants")
    if isinstance(key, bool) or np.ndim(key):
        raise TypeError("a fused function's indices must be integers or slices")
    return operator.index(key)
