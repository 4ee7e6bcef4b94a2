"""NumPy's arrays, and whatever it can convert."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._devices import Place
from ._base import INT32, ON_CPU, Library, Shape


class NumPy(Library):
    name = "NumPy"
    frees_safely = True

    def adopt(self, x: Any, name: str) -> Any:
        if type(x) is np.ndarray:
            return x
        if np.ma.is_masked(x):
            raise ValueError(f"{name} has masked entries; fill them first")
        return np.asarray(x)

    def check_out(self, out: Any) -> None:
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be an array, not {type(out).__name__}")

    def cast(self, x: Any, dtype: Any) -> Any:
        # A field of a packed record array has strides that are not whole elements.
        usable = x.flags.aligned or not any(stride % x.itemsize for stride in x.strides)
        return x if usable and x.dtype == dtype else x.astype(dtype)

    def contiguous(self, x: Any) -> Any:
        return np.require(x, requirements=["C", "A"])

    def is_writable(self, x: Any) -> bool:
        return bool(x.flags.writeable)

    def from_numpy(self, array: NDArray[Any], device: int) -> Any:
        return array

    def dense_int32(self, x: Any, name: str) -> Any:
        return self.contiguous(super().dense_int32(x, name))

    def identity_order(self, like: Any) -> Any:
        shape = np.shape(like)
        return np.broadcast_to(np.arange(shape[-1], dtype=INT32), shape).copy()

    def place(self, x: Any) -> Place:
        return ON_CPU

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return np.empty(shape, INT32 if dtype is None else dtype)

    def export(self, x: Any) -> object:
        return x
