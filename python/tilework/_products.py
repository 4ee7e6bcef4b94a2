"""Products of sparse matrices. Results and workspace come from the operands' own library."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _devices, _native
from ._batched import check_out, check_out_fits, check_same_device
from ._conversions import check_together, matched
from ._gpu_array import OWN
from ._libraries import NUMPY, Shape, library_of
from ._placement import empty_like, workspace_like
from ._storage import (
    INDEX,
    INDPTR,
    U16,
    U32,
    Storage,
    adopt_made,
    context_at,
    stored_dtype,
)

PATHS = ("auto", "sparse", "dense")  # as tw_sparse_path


def result_dtype(operands: np.dtype[Any]) -> np.dtype[Any]:
    return U32 if operands == U16 else operands


def mismatch(a: Shape, b: Shape) -> ValueError:
    return ValueError(f"shapes {a} and {b} do not fit: the second needs a row for each column")


def refuse_scipy(x: Any) -> None:
    if hasattr(type(x), "tocoo"):
        raise TypeError("convert a SciPy sparse array with BlockSparse.from_scipy first")


def operands(a: Storage, b: Storage, may_reblock: bool) -> tuple[Storage, Storage]:
    check_together(a, b)
    if a.shape[1] != b.shape[0]:
        raise mismatch(a.shape, b.shape)
    if a.block_size != b.block_size and not may_reblock:
        raise ValueError(f"the block sizes differ: {a.block_size} and {b.block_size}")
    return matched(a, b)


def _context_with(workspace: Any) -> AbstractContextManager[_native.Context]:
    library = library_of(workspace)
    return _devices.lending(context_at(library.place(workspace)), library.export(workspace))


@dataclass(frozen=True)
class Pattern:
    """The outcome of the pattern phase. None of its matrices has data."""

    a: Storage
    b: Storage
    c: Storage
    products: int
    path: int
    rule: str
    longest: tuple[int, int]  # rows of a and of c, for the later phases
    workspace: Any


def path_number(path: str) -> int:
    if path not in PATHS:
        raise ValueError(f'path must be "auto", "sparse" or "dense", not {path!r}')
    return PATHS.index(path)


def find_pattern(a: Storage, b: Storage, path: str) -> Pattern:
    a, b = replace(a, data=None), replace(b, data=None)
    left, right = a.export(), b.export()
    indptr = empty_like(a.indptr, a.indptr.shape, INDPTR)
    shape = a.shape[0], b.shape[1]
    c = Storage(a.library, result_dtype(a.dtype), a.block_size, shape, indptr, None, None)
    first_size = context_at(a.place).sparse_count_workspace(left, right)
    workspace = workspace_like(a.indptr, first_size)
    with _context_with(workspace) as context:
        products, blocks, size, taken, rule, longest = context.sparse_count(
            (left, right, c.export(), (0, 0)), path_number(path)
        )
    try:
        workspace = workspace_like(a.indptr, size) if size > first_size else workspace
    except (MemoryError, RuntimeError):  # PyTorch's is the second kind
        if path != "auto" or PATHS[taken] != "dense":
            raise
        return find_pattern(a, b, "sparse")
    c = replace(c, indices=empty_like(indptr, (blocks,), INDEX))
    return Pattern(a, b, c, products, taken, rule, longest, workspace)


def fill_indices(pattern: Pattern) -> None:
    with _context_with(pattern.workspace) as context:
        context.sparse_indices(
            (pattern.a.export(), pattern.b.export(), pattern.c.export(), pattern.longest)
        )


def fill_values(pattern: Pattern, a_data: Any, b_data: Any, out: Any, drops_zeros: bool) -> Storage:
    library, c = pattern.c.library, pattern.c
    exports = [
        replace(matrix, data=data).export()
        for matrix, data in ((pattern.a, a_data), (pattern.b, b_data), (c, out))
    ]
    with _context_with(pattern.workspace) as context:
        kept = context.sparse_values(
            (exports[0], exports[1], exports[2], pattern.longest), pattern.path, drops_zeros
        )
    patterns = *pattern.a.arrays(), *pattern.b.arrays(), *c.arrays(), pattern.workspace
    library.keep_alive(context, a_data, b_data, out, *patterns, exports)
    c = replace(c, data=library.finish(out, a_data))
    if kept == c.blocks:
        return c
    indices = library_of(c.indices).shorten(c.indices, kept)
    return replace(c, indices=indices, data=library.shorten(c.data, kept))


def multiply_sparse(a: Storage, b: Storage, path: str) -> Storage:
    a, b = operands(a, b, may_reblock=True)
    if a.library is NUMPY:  # its allocator is no better than ours, and one call is quicker
        return adopt_made(
            context_at(a.place).sparse_multiply(a.export(), b.export(), path_number(path))
        )
    pattern = find_pattern(a, b, path)
    # The values come first, since they are what may not fit.
    out = empty_like(a.data, pattern.c.data_shape, pattern.c.dtype)
    fill_indices(pattern)
    return fill_values(pattern, a.data, b.data, out, drops_zeros=True)


def _new_values(matrix: Storage, given: Any, name: str) -> Any:
    library = library_of(given)
    data = library.adopt(given, name)
    if tuple(data.shape) != matrix.data_shape:
        raise ValueError(f"{name} has shape {tuple(data.shape)}, not {matrix.data_shape}")
    if stored_dtype(library, data, name) != U16 and matrix.dtype == U16:
        raise TypeError(f"{name} has dtype {data.dtype}, but the plan is for uint16")
    data = library.contiguous(library.cast(data, library.dtype_for(matrix.dtype)))
    if library is NUMPY and matrix.library is OWN:
        return OWN.from_numpy(data, matrix.place[0])
    check_same_device(matrix.library, matrix.place, data, name, "the planned data")
    return data


def plan_values(pattern: Pattern, a_data: Any, b_data: Any, out: Any) -> Storage:
    library = pattern.c.library
    a_data, b_data = _new_values(pattern.a, a_data, "a"), _new_values(pattern.b, b_data, "b")
    if out is None:
        out = empty_like(a_data, pattern.c.data_shape, pattern.c.dtype)
    else:
        dtype = library.dtype_for(pattern.c.dtype)
        check_out(library, pattern.c.place, out, "a")
        check_out_fits(out, pattern.c.data_shape, dtype)
        if library.contiguous(out) is not out or not library.is_writable(out):
            raise ValueError("out must be contiguous and writable")
    return fill_values(pattern, a_data, b_data, out, drops_zeros=False)
