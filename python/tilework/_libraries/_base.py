"""What a call needs from an array library."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _keep_alive, _native
from .._devices import CPU, Place

if TYPE_CHECKING:
    from .._derivatives import Framework

Shape = tuple[int, ...]

# Classes of arrays that transforms may look into, each with its flatten and unflatten functions.
CONTAINERS: list[tuple[type, Any, Any]] = []

# The library's table of types, indexed by tw_dtype.
_CODES = takewhile(bool, map(_native.describe_type, count(1)))
DTYPES: Sequence[Any] = (None, *(np.dtype(code) for code in _CODES))
FLOAT32, FLOAT64, BOOLEAN = (DTYPES.index(np.dtype(name), 1) for name in "fd?")
COMPLEX64, COMPLEX128 = (DTYPES.index(np.dtype(name), 1) for name in "FD")
COMPLEX_TYPES = COMPLEX64, COMPLEX128
REAL_TYPE = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}
INT32 = np.dtype(np.int32)
ON_CPU = (CPU, 0)
WITHOUT_DERIVATIVES = "ragged and sparse matrices, graphs and Boolean products"
PAST_ANY_INDEX = 1 << 24  # float32 is exact up to here


def promoted(a: int, b: int) -> int:
    """Return the number of the least float or complex type that holds both, as in NumPy."""
    is_wide = a in (FLOAT64, COMPLEX128) or b in (FLOAT64, COMPLEX128)
    if a in COMPLEX_TYPES or b in COMPLEX_TYPES:
        return COMPLEX128 if is_wide else COMPLEX64
    return FLOAT64 if is_wide else FLOAT32


def is_complex_valued(x: Any) -> bool:
    """For a number, or an array of any library."""
    return isinstance(x, complex) or "complex" in str(getattr(x, "dtype", ""))


def not_real(name: str, dtype: object, calls: str) -> TypeError:
    return TypeError(f"{name} has dtype {dtype}, but {calls} take only real numbers")


def not_numbers(name: str, dtype: object) -> TypeError:
    hint = "; if it holds numbers, convert it with .astype(float)" if str(dtype) == "object" else ""
    return TypeError(f"{name} has dtype {dtype}, but must hold real or complex numbers{hint}")


def too_wide(name: str, dtype: object) -> TypeError:
    return TypeError(
        f"{name} has dtype {dtype}, a long double, but the widest types are float64 and "
        "complex128; convert it with astype"
    )


def not_integer(name: str, dtype: object) -> TypeError:
    return TypeError(f"{name} has dtype {dtype}, but must hold integers")


class Library(ABC):
    """The defaults suit libraries whose dtypes are NumPy's."""

    name: str
    dtypes: Sequence[Any] = DTYPES
    lends_workspace = False  # its GPU allocator follows streams and graph captures
    has_cpu_arrays = True
    frees_safely = False  # no array of its can be freed while a call is using it

    def plain_place(self, a: Any, b: Any) -> Place | None:
        """Return the place of a call that can take both as they are, and that nothing transforms.

        It spares small calls the steps below, which decide wherever it returns None.
        """
        return None

    def are_plain_indices(self, arrays: Sequence[Any]) -> bool:
        """Whether such a call can also take these permutations as they are."""
        return False

    def accept(self, x: Any, name: str) -> Any:
        """Return x as an array for a call that has derivatives and can be traced, or raise."""
        return x

    def unconjugated(self, x: Any) -> tuple[Any, bool]:
        """Return the array in x's memory, and whether x is a view that stands for its conjugate.

        `accept` would copy such a view, which a call that can conjugate has no need of.
        """
        return x, False

    def adopt(self, x: Any, name: str) -> Any:
        """The same for any other call, which has to read it now."""
        return self.accept(x, name)

    def is_transformed(self, inputs: Sequence[Any]) -> bool:
        """Whether a call on them is being differentiated, mapped or traced."""
        return False

    def is_traced(self, x: Any) -> bool:
        """Whether x itself has no values yet, or has or may get a derivative."""
        return False

    def may_be_varied(self, x: Any) -> bool:
        """Whether a gradient may be taken by x. torch.compile can follow this."""
        return self.is_traced(x)

    def framework(self) -> "Framework":
        """Return what makes such a call."""
        raise NotImplementedError

    def refuse_with_out(self, x: Any, name: str) -> None:
        """Raise if x may not be in such a call that has `out`."""
        raise NotImplementedError

    def takes_constants(self, x: Any) -> bool:
        """Whether NumPy's arrays may be in a call with x."""
        return False

    def is_constant(self, x: Any) -> bool:
        """Whether such a call takes x, which has been accepted, as a constant."""
        return isinstance(x, np.ndarray)

    def constant(self, x: NDArray[Any]) -> Any:
        raise NotImplementedError

    def check_out(self, out: Any) -> None:  # noqa: B027 (CuPy has nothing to check)
        """Raise unless a call may write to `out`."""

    def float_type(self, x: Any, name: str) -> int:
        """Return the number of the float or complex type that x is computed in."""
        dtype = x.dtype
        if dtype.kind == "c" and dtype.itemsize <= 16:
            return COMPLEX64 if dtype.itemsize == 8 else COMPLEX128
        if dtype.kind not in "cfiub":
            raise not_numbers(name, dtype)
        if dtype.itemsize > 8:
            raise too_wide(name, dtype)
        return FLOAT32 if dtype.kind == "f" and dtype.itemsize <= 4 else FLOAT64

    def real_type(self, x: Any, name: str, calls: str) -> int:
        """The same for calls that take no complex numbers."""
        number = self.float_type(x, name)
        if number in COMPLEX_TYPES:
            raise not_real(name, x.dtype, calls)
        return number

    def kind(self, x: Any) -> str:
        """Return NumPy's character for Booleans, int32 or int64 if x counts as one, or else "f"."""
        kind = x.dtype.kind
        return (
            "?"
            if kind == "b"
            else "f"
            if kind not in "iu"
            else "q"
            if x.dtype.itemsize == 8
            else "i"
        )

    def to_integers(self, x: Any, is_wide: bool, has_nan: bool) -> Any:
        """Return whole numbers as int64 or int32, with -1 for NaN."""
        return (np.nan_to_num(x, nan=-1) if has_nan else x).astype(np.int64 if is_wide else INT32)

    def cast(self, x: Any, dtype: Any) -> Any:
        return x if x.dtype == dtype else x.astype(dtype)

    def dtype_for(self, dtype: np.dtype[Any]) -> Any:
        """Return the library's own name for one of NumPy's types."""
        return dtype

    def is_boolean(self, x: Any) -> bool:
        return bool(x.dtype == self.dtypes[BOOLEAN])

    def keeps(self, dtype: np.dtype[Any]) -> bool:
        return True

    def contiguous(self, x: Any) -> Any:
        """Return x if it is dense in row-major order, and otherwise such a copy."""
        return x

    def is_by_columns(self, x: Any) -> bool:
        """Whether a matrix is dense in column-major order."""
        return False

    def is_writable(self, x: Any) -> bool:
        return True

    def flatten(self, x: Any) -> Any:
        return x.reshape(-1)

    def shorten(self, x: Any, count: int) -> Any:
        """Return the first items of an array that nothing else refers to."""
        return x[:count]

    @abstractmethod
    def from_numpy(self, array: NDArray[Any], device: int) -> Any: ...

    def dense_int32(self, x: Any, name: str) -> Any:
        """Return indices as a dense int32 array. One that int32 cannot hold stays out of range."""
        if x.dtype.kind not in "iu":
            raise not_integer(name, x.dtype)
        return (
            x if x.dtype == INT32 else x.astype(np.float32).clip(-1, PAST_ANY_INDEX).astype(INT32)
        )

    def extremes(self, x: Any) -> tuple[int, int]:
        """Return the least and the largest of some integers."""
        return int(x.min()), int(x.max())

    def exact_integers(self, x: Any, dtype: np.dtype[Any]) -> Any:
        """Return x as int32 or int64 if that is sure to change no value, and otherwise None."""
        wanted = self.dtype_for(dtype)
        if x.dtype == wanted:
            return x
        narrow, wide = self.dtype_for(INT32), self.dtype_for(np.dtype(np.int64))
        fits = x.dtype == narrow
        if x.dtype == wide and x.shape[0] > 0:
            least, most = self.extremes(x)
            fits = least >= 0 and most < 2**31
        return self.cast(x, wanted) if fits and self.keeps(dtype) else None

    @abstractmethod
    def identity_permutation(self, like: Any) -> Any:
        """Return int32 indices that count along the last axis, in the shape and place of `like`."""

    @abstractmethod
    def place(self, x: Any) -> Place: ...

    def device(self, x: Any) -> int:
        return self.place(x)[0]

    @abstractmethod
    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        """Return a dense array on the device of `like`."""

    def ones(self, like: Any, shape: Shape, dtype: np.dtype[Any]) -> Any:
        """Return ones of one of NumPy's types, on the device of `like`."""
        return self.from_numpy(np.ones(shape, dtype), self.device(like))

    def number(self, like: Any, value: Any, dtype: Any) -> Any:
        """Return an array of no axes on the device of `like`. A graph's capture can make it."""
        return self.from_numpy(np.array(value, dtype), self.device(like))

    def new_result(self, like: Any, shape: Shape, dtype: Any) -> Any:
        """The same for the extension module, whose calls are known not to be transformed."""
        return self.empty(like, shape, dtype)

    @abstractmethod
    def export(self, x: Any) -> object:
        """Return what the extension module reads a view from."""

    def finish(self, result: Any, like: Any) -> Any:
        """Turn what `empty` gave, now written, into what the caller gets."""
        return result

    def scalar(self, x: Any) -> Any:
        """Return an array of no axes as this library's own functions would."""
        return x

    def keep_alive(self, context: _native.Context, *things: object) -> None:
        """Keep a call's arrays, and then their exports, alive while the GPU uses them."""
        if not self.frees_safely:
            _keep_alive.keep_alive(context, things)

    def to_numpy(self, x: Any) -> NDArray[Any]:
        return np.asarray(x)
