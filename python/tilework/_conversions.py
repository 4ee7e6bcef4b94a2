"""New sparse matrices from others and from arrays, on the device that holds the data."""

from dataclasses import replace
from enum import IntEnum
from math import gcd
from typing import Any

import numpy as np

from ._batched import check_same_device
from ._devices import CPU
from ._gpu_array import OWN
from ._libraries import Library, library_of
from ._placement import Placement, empty_like, export
from ._ragged import Ragged, Sizes, ragged_of
from ._storage import (
    DTYPES,
    F32,
    F64,
    INDEX,
    INDPTR,
    U32,
    Storage,
    adopt_made,
    context_at,
    copied_to,
    dense_values,
    host_indices,
    number_of,
    pattern_library,
)

MOST_POSITIONS = 2**32 - 1  # blocks that can be transposed into a library's own arrays


class Source(IntEnum):
    """What the arrays of a conversion are, as in sparse.c."""

    BSR = 0
    CSR = 1
    COORDINATES = 2
    MATRIX = 3
    TRANSPOSE = 4


def _adopt(made: tuple[Any, ...], like: Any) -> Storage:
    """Give what the extension module has made the library and the device of the values `like`."""
    library = library_of(like)
    place = library.place(like)
    if place[0] == CPU:
        return adopt_made(made).moved(library, CPU)
    number, m, rows, cols, blocks, capsule = made
    dtype, in_pattern = DTYPES[number - 1], like
    if pattern_library(library, place[0]) is not library:
        in_pattern = Placement(library, place[0]).for_patterns().like
    indptr = empty_like(in_pattern, (-(-rows // m) + 1,), INDPTR)
    indices, data = (
        empty_like(in_pattern, (blocks,), INDEX),
        empty_like(like, (blocks, m, m), dtype),
    )
    matrix = Storage(library, dtype, m, (rows, cols), indptr, indices, data)
    context_at(place).sparse_move(capsule, matrix.export())
    return replace(matrix, data=library.finish(data, like))


def _check_kept(library: Library, dtype: np.dtype[Any]) -> None:
    if not library.keeps(dtype):
        raise TypeError(f"{library.name} does not keep {dtype} as it is set up")


def converted(matrix: Storage, source: Source, dtype: np.dtype[Any], block_size: int) -> Storage:
    _check_kept(matrix.library, dtype)
    made = context_at(matrix.place).sparse_convert(
        source, matrix.checked().export(), number_of(dtype), block_size
    )
    return _adopt(made, matrix.data)


def with_block_size(matrix: Storage, block_size: int) -> Storage:
    if matrix.block_size == block_size:
        return matrix
    return converted(matrix, Source.MATRIX, matrix.dtype, block_size)


def check_length(name: str, array: Any, length: int) -> None:
    if tuple(array.shape) != (length,):
        raise ValueError(f"{name} has shape {tuple(array.shape)}, but must have {length} entries")


def pattern_copy(library: Library, device: int, x: Any, name: str, dtype: np.dtype[Any]) -> Any:
    """Return indices for a matrix of that library, which later changes to x cannot reach."""
    own, pattern = library_of(x), pattern_library(library, device)
    if device != CPU and own in (library, pattern):
        x = own.adopt(x, name)
        exact = own.exact_integers(x, dtype) if x.ndim == 1 and own.device(x) == device else None
        if exact is not None:
            return copied_to(own.contiguous(exact), dtype, pattern, device)
    return pattern.from_numpy(host_indices(x, name, dtype), device)


def _last(array: Any) -> int:
    return int(np.asarray(array)[-1] if library_of(array) is OWN else array[-1])


def from_entries(
    source: Source, first: Any, second: Any, values: Any, shape: tuple[int, int], block_size: int
) -> Storage:
    """The index arrays are indptr and indices, or rows and columns."""
    given = library_of(values).adopt(values, "values")
    library, dtype, values = dense_values(given, "values")
    placement = Placement.of(values)
    if source is Source.CSR:
        first, second = (
            placement.indices(first, "indptr", INDPTR),
            placement.indices(second, "indices", INDEX),
        )
        check_length("indptr", first, shape[0] + 1)
        if (count := _last(first)) < 0:
            raise ValueError(f"indptr must rise from 0, but ends at {count}")
        if second.shape[0] != count:
            raise ValueError(f"indptr ends at {count}, but indices has {second.shape[0]} entries")
    else:
        first, second = (
            placement.indices(first, "rows", INDPTR),
            placement.indices(second, "cols", INDPTR),
        )
        check_length("cols", second, first.shape[0])
    check_length("values", values, second.shape[0])
    arrays = number_of(dtype), 1, *shape, second.shape[0], *map(export, (first, second, values))
    made = _adopt(
        placement.context.sparse_convert(source, arrays, number_of(dtype), block_size), values
    )
    if not library.is_boolean(given):
        return made
    ones = (
        OWN.from_numpy(np.minimum(made.data, 1), placement.device)
        if library is OWN
        else made.data.clip(None, 1)
    )
    return replace(made, data=ones)  # True + True is True


def from_dense(values: Any, dtype: np.dtype[Any], block_size: int) -> Storage:
    library = library_of(values)
    context = context_at(library.place(values))
    return _adopt(
        context.sparse_from_dense(library.export(values), number_of(dtype), block_size), values
    )


def row_indices(csr: Storage) -> Any:
    rows = empty_like(csr.indices, (csr.blocks,), INDEX)
    context_at(csr.place).sparse_rows(csr.export(), export(rows))
    return rows


def _room_for_transpose(matrix: Storage, data: Any) -> Storage:
    m, (rows, cols) = matrix.block_size, matrix.shape
    indptr = empty_like(matrix.indptr, (-(-cols // m) + 1,), INDPTR)
    indices = empty_like(matrix.indptr, (matrix.blocks,), INDEX)
    return Storage(matrix.library, matrix.dtype, m, (cols, rows), indptr, indices, data)


def transposed(matrix: Storage) -> Storage:
    library, place = matrix.checked().library, matrix.place
    if matrix.blocks > MOST_POSITIONS:
        return converted(matrix, Source.TRANSPOSE, matrix.dtype, matrix.block_size)
    result = _room_for_transpose(matrix, empty_like(matrix.data, matrix.data_shape, matrix.dtype))
    context, exports = context_at(place), (matrix.export(), result.export())
    context.sparse_transpose(*exports, None)
    library.keep_alive(context, matrix.data, matrix.indptr, matrix.indices, exports)
    return result.with_data(library.finish(result.data, matrix.data))


def transposed_pattern(matrix: Storage) -> tuple[Storage, Any]:
    """Return the transpose without data, and the place of each of its blocks in the matrix."""
    pattern = _room_for_transpose(matrix, None)
    positions = empty_like(matrix.indptr, (max(matrix.blocks, 1),), INDEX)
    context_at(matrix.place).sparse_transpose(matrix.export(), pattern.export(), export(positions))
    return pattern, positions


def scaled(matrix: Storage, scale: float, dtype: np.dtype[Any]) -> Storage:
    """The result shares the pattern, which nothing may write."""
    library, context = matrix.checked().library, context_at(matrix.place)
    _check_kept(library, dtype)
    data, exported = empty_like(matrix.data, matrix.data_shape, dtype), matrix.export()
    context.sparse_copy_values(exported, scale, number_of(dtype), library.export(data))
    library.keep_alive(context, matrix.data, matrix.indptr, matrix.indices, exported)
    return replace(matrix, dtype=dtype, data=library.finish(data, matrix.data))


def common_dtype(library: Library, a: np.dtype[Any], b: np.dtype[Any]) -> np.dtype[Any]:
    return a if a == b != U32 else F64 if library.keeps(F64) else F32


def as_operand(matrix: Storage, dtype: np.dtype[Any]) -> Storage:
    if matrix.dtype == U32:
        raise TypeError("only uint16 has an exact product; convert uint32 with astype first")
    return matrix if dtype == matrix.dtype else scaled(matrix, 1, dtype)


def check_together(a: Storage, b: Storage) -> None:
    check_same_device(a.checked().library, a.place, b.checked().data, "b.data", "a.data")


def matched(a: Storage, b: Storage) -> tuple[Storage, Storage]:
    """Give two operands one type, and the largest block size that adds no zeros to either."""
    if a.dtype == b.dtype != U32 and a.block_size == b.block_size:
        return a, b
    dtype, size = common_dtype(a.library, a.dtype, b.dtype), gcd(a.block_size, b.block_size)
    return as_operand(with_block_size(a, size), dtype), as_operand(with_block_size(b, size), dtype)


def check_float(matrix: Storage) -> Storage:
    if matrix.dtype.kind != "f":
        raise TypeError(
            f"sums and multiples are for floats; convert {matrix.dtype} with astype first"
        )
    return matrix


def added(a: Storage, beta: float, b: Storage) -> Storage:
    """Return a + beta b."""
    check_together(check_float(a), check_float(b))
    if a.shape != b.shape:
        raise ValueError(f"shapes {a.shape} and {b.shape} differ, but a sum needs one shape")
    a, b = matched(a, b)
    return _adopt(context_at(a.place).sparse_add(1, a.export(), beta, b.export()), a.data)


def write_dense(matrix: Storage, shape: tuple[int, ...]) -> Any:
    """Return the diagonal, the matrix or its diagonal blocks, for a shape of 1, 2 or 3 axes."""
    library, context = matrix.checked().library, context_at(matrix.place)
    out, exported = empty_like(matrix.data, shape, matrix.dtype), matrix.export()
    context.sparse_write_dense(exported, library.export(out))
    library.keep_alive(context, matrix.data, matrix.indptr, matrix.indices, exported)
    return library.finish(out, matrix.data)


def ragged_blocks(matrix: Storage, given: Any) -> Ragged:
    library, sizes = matrix.checked().library, Sizes(given)
    if sizes.rows != matrix.shape[0]:  # before room is made for them
        raise ValueError(
            f"the sizes add up to {sizes.rows}, but the matrix has {matrix.shape[0]} rows"
        )
    plan, out = sizes.plan_at(matrix.place), empty_like(matrix.data, (sizes.entries,), matrix.dtype)
    context_at(matrix.place).sparse_ragged_blocks(matrix.export(), plan, library.export(out))
    return ragged_of(library.finish(out, matrix.data), sizes)
