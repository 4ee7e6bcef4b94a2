"""Products of a sparse matrix, or of its transpose, with dense vectors and matrices."""

from typing import Any

import numpy as np

from . import _devices, _native
from ._arguments import check_out_fits
from ._batched import check_out, check_same_device
from ._conversions import as_operand, common_dtype, transposed_pattern
from ._gpu_array import OWN
from ._libraries import NUMPY, ON_CPU, Shape, library_of
from ._placement import export
from ._products import mismatch, refuse_scipy
from ._storage import Storage, stored_dtype


def check_dense_shape(a: Shape, x: Shape) -> None:
    if len(x) not in (1, 2):
        raise ValueError(f"x must be a vector or a matrix, but has shape {x}")
    if x[0] != a[1]:
        raise mismatch(a, x)


class DenseProduct:
    """Keeps the addresses of a pattern. The values are read anew for each product."""

    def __init__(self, matrix: Storage, transposes: bool) -> None:
        self.matrix, self.device, self.shape = matrix, matrix.place[0], matrix.shape
        self.arrays: tuple[Any, ...] = matrix.indptr, matrix.indices
        self.bytes = 0  # beyond the matrix's own
        if transposes:
            pattern, positions = transposed_pattern(matrix.checked())
            self.shape, self.arrays = pattern.shape, (pattern.indptr, pattern.indices, positions)
            self.bytes = pattern.pattern_bytes + positions.nbytes
            self.patterns = _native.sparse_patterns(
                matrix.export(), pattern.export(), export(positions)
            )
        else:
            self.patterns = _native.sparse_patterns(matrix.export())
        self.host_values = matrix.data if matrix.library is NUMPY else None

    def times(self, x: Any, out: Any = None) -> Any:
        if (
            self.host_values is not None
            and type(x) is np.ndarray
            and out is None
            and (x.ndim == 1 or x.flags.c_contiguous)
        ):
            product = _devices.per_thread.contexts[ON_CPU].sparse_multiply_dense(
                None, _devices.thread_count, self.patterns, self.host_values, x
            )
            if product is not None:
                return product
        refuse_scipy(x)
        library, a = library_of(x), self.matrix.checked()
        x = library.adopt(x, "x")
        check_dense_shape(self.shape, tuple(x.shape))
        a = as_operand(
            a,
            a.dtype
            if x.dtype == library.dtype_for(a.dtype)
            else common_dtype(library, a.dtype, stored_dtype(library, x, "x")),
        )
        x = library.cast(x, library.dtype_for(a.dtype))
        if x.ndim == 2 and library.is_by_columns(x):  # a gather of whole rows pays for the copy
            x = library.contiguous(x)
        if a.library is OWN and library is NUMPY:
            return self._through_gpu(x, out)
        place = library.place(x)
        if library is not a.library or place[0] != self.device:
            # Our arrays and NumPy's follow no stream, and so serve any library on their device.
            check_same_device(
                library if a.library in (OWN, NUMPY) else a.library, a.place, x, "x", "a.data"
            )
        if out is not None:
            check_out(library, place, out, "x")
        values = a.library.export(a.data)
        return _devices.context_for(place).sparse_multiply_dense(
            library,
            _devices.thread_count,
            self.patterns,
            values,
            x,
            out,
            (a.data, values, *self.arrays),
        )

    def _through_gpu(self, x: Any, out: Any) -> Any:
        result = np.asarray(self.times(OWN.from_numpy(x, self.device)))
        if out is None:
            return result
        check_out(NUMPY, ON_CPU, out, "x")
        check_out_fits(out, result.shape, result.dtype)
        out[...] = result
        return out
