"""CuPy's arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._devices import Place
from ._base import INT32, Library, Shape


class CuPy(Library):
    name = "CuPy"
    lends_workspace = True
    has_cpu_arrays = False

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def cast(self, x: Any, dtype: Any) -> Any:
        if x.dtype == dtype:
            return x
        with x.device:
            return x.astype(dtype)

    def contiguous(self, x: Any) -> Any:
        with x.device:
            return x if x.flags.c_contiguous else x.copy("C")

    def is_by_columns(self, x: Any) -> bool:
        return bool(x.flags.f_contiguous)

    def from_numpy(self, array: NDArray[Any], device: int) -> Any:
        with self.cupy.cuda.Device(device):
            return self.cupy.array(array, blocking=True)

    def dense_int32(self, x: Any, name: str) -> Any:
        with x.device:
            return self.contiguous(super().dense_int32(x, name))

    def identity_permutation(self, like: Any) -> Any:
        with like.device:
            indices = self.cupy.arange(like.shape[-1], dtype=INT32)
            return self.cupy.broadcast_to(indices, like.shape).copy()

    def place(self, x: Any) -> Place:
        device = x.data.device_id
        return device, self.cupy.cuda.get_current_stream(device).ptr

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        if like.data.device_id == self.cupy.cuda.runtime.getDevice():  # a switch takes microseconds
            return self.cupy.ndarray(shape, dtype)
        with like.device:
            return self.cupy.ndarray(shape, dtype)

    new_result = empty

    def ones(self, like: Any, shape: Shape, dtype: np.dtype[Any]) -> Any:
        with like.device:
            return self.cupy.ones(shape, dtype)

    def number(self, like: Any, value: float, dtype: Any) -> Any:
        with like.device:
            return self.cupy.full((), value, dtype)

    def export(self, x: Any) -> object:
        return x.data.ptr, x.dtype.kind, x.itemsize, x.shape, x.strides, 1

    def to_numpy(self, x: Any) -> NDArray[Any]:
        return np.asarray(x.get())
