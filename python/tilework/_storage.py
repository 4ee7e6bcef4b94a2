"""The arrays of a sparse matrix, in any library, and their way to and from the extension module."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _devices, _native
from ._devices import CPU, Place
from ._gpu_array import OWN
from ._libraries import NUMPY, Jax, Library, library_of

F32, F64, U16, U32 = DTYPES = tuple(map(np.dtype, ("f4", "f8", "u2", "u4")))  # as tw_dtype, from 1
INDPTR, INDEX = np.dtype(np.int64), np.dtype(np.int32)
DETECT_BLOCKS = 0
Exported = tuple[Any, ...]  # a matrix as the extension module reads it


def number_of(dtype: np.dtype[Any]) -> int:
    return DTYPES.index(dtype) + 1


def context_at(place: Place) -> _native.Context:
    context = _devices.context_for(place)
    context.set_threads(_devices.thread_count)
    return context


def library_on(library: Library, device: int) -> Library:
    """Return the library that keeps on `device` what `library` kept elsewhere."""
    if device == CPU:
        return library if library.has_cpu_arrays else NUMPY
    return OWN if library is NUMPY else library


def pattern_library(library: Library, device: int) -> Library:
    """JAX has no int64 unless asked, so a pattern stays outside it."""
    return library_on(NUMPY, device) if isinstance(library, Jax) else library


def stored_dtype(library: Library, x: Any, name: str) -> np.dtype[Any]:
    """Return the type that values are kept in: their own if it is supported, or else a float."""
    number = library.real_type(x, name, "sparse matrices and their products")
    given = x.dtype.newbyteorder("=") if isinstance(x.dtype, np.dtype) else x.dtype
    own = (dtype for dtype in (U16, U32) if given == library.dtype_for(dtype))
    return next(own, DTYPES[number - 1])


def copied_to(x: Any, dtype: np.dtype[Any], library: Library, device: int) -> Any:
    """Return a dense array of that type in a library. On the host, the two may share memory."""
    own = library_of(x)
    if device == CPU or own.device(x) != device:
        return library.from_numpy(own.to_numpy(x), device)
    like = x if own is library else library.from_numpy(np.zeros(1, np.int32), device)
    copy = library.empty(like, tuple(x.shape), library.dtype_for(dtype))
    if library.place(like) != own.place(x):
        context_at(own.place(x)).synchronize()
    context_at(library.place(like)).copy(library.export(copy), own.export(x))
    return library.finish(copy, like)


@dataclass(slots=True)
class Storage:
    """Dense arrays that are known to make a matrix with sorted rows. A plan's have no data."""

    library: Library
    dtype: np.dtype[Any]
    block_size: int
    shape: tuple[int, int]
    indptr: Any
    indices: Any
    data: Any

    @property
    def place(self) -> Place:
        return library_of(self.indptr).place(self.indptr)

    @property
    def blocks(self) -> int:
        return int(self.indices.shape[0])

    @property
    def data_shape(self) -> tuple[int, int, int]:
        return self.blocks, self.block_size, self.block_size

    @property
    def pattern_bytes(self) -> int:
        return INDPTR.itemsize * int(self.indptr.shape[0]) + INDEX.itemsize * self.blocks

    def checked(self) -> "Storage":
        """The data is the caller's, and may have come to need a gradient since it was taken."""
        self.library.adopt(self.data, "data")
        return self

    def arrays(self) -> tuple[Any, Any, Any]:
        return self.indptr, self.indices, self.data

    def pattern_on_host(self) -> dict[str, Any]:
        """What the constructor of a BlockSparse takes besides the data."""
        indptr, indices = (library_of(x).to_numpy(x) for x in (self.indptr, self.indices))
        return {"indices": indices, "indptr": indptr, "shape": self.shape}

    def with_data(self, data: Any) -> "Storage":
        sizes = self.dtype, self.block_size, self.shape
        return Storage(self.library, *sizes, self.indptr, self.indices, data)

    def export_with(self, data: Any) -> Exported:
        export = library_of(self.indptr).export
        return (
            *(number_of(self.dtype), self.block_size, *self.shape, self.indices.shape[0]),
            export(self.indptr),
            export(self.indices),
            None if data is None else self.library.export(data),
        )

    def export(self) -> Exported:
        return self.export_with(self.data)

    def moved(self, library: Library, device: int) -> "Storage":
        library = library_on(library, device)
        if library is self.library and device == self.place[0]:
            return self
        if library is self.library:
            self.checked()
        if not library.keeps(self.dtype):
            raise TypeError(f"{library.name} does not keep {self.dtype} as it is set up")
        pattern = pattern_library(library, device)
        return replace(
            self,
            library=library,
            indptr=copied_to(self.indptr, INDPTR, pattern, device),
            indices=copied_to(self.indices, INDEX, pattern, device),
            data=copied_to(self.data, self.dtype, library, device),
        )

    def on_host(self) -> "Storage":
        return self.moved(NUMPY, CPU)


def adopt_made(made: tuple[Any, ...]) -> Storage:
    """Take over a matrix that the extension module has made."""
    number, m, rows, cols, indptr, indices, data = made
    dtype = DTYPES[number - 1]
    values = np.frombuffer(data, dtype).reshape(-1, m, m)
    pattern = np.frombuffer(indptr, INDPTR), np.frombuffer(indices, INDEX)
    return Storage(NUMPY, dtype, m, (rows, cols), *pattern, values)


def host_indices(x: Any, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return a copy, which later changes to `x` cannot reach."""
    library = library_of(x)
    array = library.to_numpy(library.adopt(x, name))
    if array.ndim != 1:
        raise ValueError(f"{name} must have one axis, but has shape {array.shape}")
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} has dtype {array.dtype}, but must hold integers")
    if array.size and not np.can_cast(array.dtype, dtype):
        for extreme in (int(array.min()), int(array.max())):
            if not 0 <= extreme <= np.iinfo(dtype).max:
                raise ValueError(f"{name} holds {extreme}, which is out of range")
    return array.astype(dtype)


def dense_values(x: Any, name: str) -> tuple[Library, np.dtype[Any], Any]:
    """Return values that are contiguous and of a supported type; `x` itself if it is."""
    library = library_of(x)
    x = library.adopt(x, name)
    dtype = stored_dtype(library, x, name)
    return library, dtype, library.contiguous(library.cast(x, library.dtype_for(dtype)))
