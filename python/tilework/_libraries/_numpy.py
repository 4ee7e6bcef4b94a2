"""NumPy's arrays, and whatever it can convert."""

import sys
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy import ma  # now, since a fork within a lazy import leaves its lock held
from numpy.typing import NDArray

from .._devices import CPU, Place
from .._native import has_whole_strides
from ._base import COMPLEX_TYPES, DTYPES, FLOAT32, FLOAT64, INT32, ON_CPU, Library, Shape

PLAIN = {bool, int, float, list, tuple, np.ndarray}
REAL_TYPES = {DTYPES[FLOAT32], DTYPES[FLOAT64]}
USUAL_TYPES = {DTYPES[number]: number for number in (FLOAT32, FLOAT64, *COMPLEX_TYPES)}
MOST_DEPTH = 8  # the axes that a call takes; a list may hold itself


def _refuse_containers(x: Any, name: str) -> None:
    """numpy.asarray would make a graph into its nodes, and a sparse matrix into one object."""
    if hasattr(type(x), "tocoo"):
        raise TypeError(
            f"{name} is a SciPy sparse matrix or one like it ({type(x).__name__}), but must be "
            "dense; pass its toarray(), or for products convert it with BlockSparse.from_scipy"
        )
    if isinstance(x, getattr(sys.modules.get("networkx"), "Graph", ())):
        raise TypeError(
            f"{name} is a networkx graph; use Graph.from_networkx, or for its matrix "
            "networkx.to_scipy_sparse_array"
        )


class NumPy(Library):
    name = "NumPy"
    frees_safely = True

    def __init__(self, library_of: Callable[[object], Library]) -> None:
        self.library_of = library_of

    def _check_item(self, item: Any, name: str) -> None:
        library = self.library_of(item)
        try:
            library.adopt(item, name)
        except (TypeError, ValueError) as error:
            if not library.is_transformed((item,)):
                raise
            raise type(error)(
                f"{name} is a list of {library.name} arrays that carry a gradient or a tangent, or "
                "are being traced; stack them into one array"
            ) from error

    def _check_items(self, items: Sequence[Any], name: str) -> None:
        """numpy.asarray drops the masks and the derivatives of what a list holds, at any depth."""
        for _ in range(MOST_DEPTH):
            kinds = set(map(type, items))
            if kinds - PLAIN:
                for item in items:
                    if not isinstance(item, list | tuple | np.generic):
                        self._check_item(item, name)
            if not kinds & {list, tuple}:
                return
            items = [*chain.from_iterable(x for x in items if isinstance(x, list | tuple))]

    def accept(self, x: Any, name: str) -> Any:
        if type(x) is np.ndarray:
            return x
        if isinstance(x, list | tuple):
            self._check_items(x, name)
        elif ma.is_masked(x):
            raise ValueError(f"{name} has masked entries; fill them first")
        _refuse_containers(x, name)
        return np.asarray(x)

    def check_out(self, out: Any) -> None:
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be an array, not {type(out).__name__}")
        if isinstance(out, ma.MaskedArray) and out.hardmask and ma.is_masked(out):
            raise ValueError("out has a hard mask, so its masked entries cannot be written")

    def cast(self, x: Any, dtype: Any) -> Any:
        """A field of a packed record array has strides that are not whole elements. NumPy aligns
        a complex number only as its parts."""
        if x.dtype != dtype:
            return x.astype(dtype)
        usable = (x.flags.aligned and x.dtype.kind != "c") or has_whole_strides(x)
        return x if usable else x.astype(dtype)

    def float_type(self, x: Any, name: str) -> int:
        return USUAL_TYPES.get(x.dtype) or super().float_type(x, name)

    def contiguous(self, x: Any) -> Any:
        return np.require(x, requirements=["C", "A"])

    def is_writable(self, x: Any) -> bool:
        return bool(x.flags.writeable)

    def is_by_columns(self, x: Any) -> bool:
        return bool(x.flags.f_contiguous)

    def from_numpy(self, array: NDArray[Any], device: int) -> Any:
        return array

    def dense_int32(self, x: Any, name: str) -> Any:
        return self.contiguous(super().dense_int32(x, name))

    def identity_permutation(self, like: Any) -> Any:
        shape = np.shape(like)
        return np.broadcast_to(np.arange(shape[-1], dtype=INT32), shape).copy()

    def plain_place(self, a: Any, b: Any) -> Place | None:
        if not (type(a) is type(b) is np.ndarray and a.dtype is b.dtype):
            return None
        if a.dtype in REAL_TYPES:
            return ON_CPU if a.flags.aligned and b.flags.aligned else None
        return (
            ON_CPU
            if a.dtype in USUAL_TYPES and has_whole_strides(a) and has_whole_strides(b)
            else None
        )

    def are_plain_indices(self, arrays: Sequence[Any]) -> bool:
        return all(type(x) is np.ndarray and x.dtype is INT32 and x.flags.carray for x in arrays)

    def place(self, x: Any) -> Place:
        return ON_CPU

    def device(self, x: Any) -> int:
        return CPU

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return np.empty(shape, dtype)

    new_result = empty

    def export(self, x: Any) -> object:
        return x

    def finish(self, result: Any, like: Any) -> Any:
        if type(result) is not np.ndarray and ma.is_masked(result):
            result[...] = result.data  # assigning unmasks, in the array that it is a view of too
        return result

    def scalar(self, x: Any) -> Any:
        return x[()]

    def to_numpy(self, x: Any) -> NDArray[Any]:
        array: NDArray[Any] = self.adopt(x, "the array")
        return array
