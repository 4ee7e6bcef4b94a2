"""Products of sparse matrices. Results and workspace come from the operands' own library."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arguments import check_out_fits
from ._batched import check_out, check_same_device
from ._conversions import check_together, matched
from ._gpu_array import OWN
from ._libraries import NUMPY, Shape, library_of
from ._placement import empty_like, export, workspace_like
from ._storage import (
    INDEX,
    INDPTR,
    U16,
    U32,
    Exported,
    Storage,
    adopt_made,
    context_at,
    number_of,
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


class Pattern(NamedTuple):
    """The outcome of the symbolic phase's count. `c` has room for its indices, and no data."""

    a: Storage
    b: Storage
    c: Storage
    products: int
    path: int
    rule: str
    findings: tuple[int, int, int]  # for the later phases
    workspace: Any


def path_number(path: str) -> int:
    if path not in PATHS:
        raise ValueError(f'path must be "auto", "sparse" or "dense", not {path!r}')
    return PATHS.index(path)


def _count(
    context: _native.Context, a: Storage, b: Storage, left: Exported, right: Exported, path: str
) -> Pattern:
    library, dtype, shape = library_of(a.indptr), result_dtype(a.dtype), (a.shape[0], b.shape[1])
    indptr = empty_like(a.indptr, a.indptr.shape, INDPTR)
    first_size = context.sparse_count_workspace(left, right)
    workspace = workspace_like(indptr, first_size)
    result = number_of(dtype), a.block_size, *shape, 0, library.export(indptr), None, None
    products, blocks, size, taken, rule, findings = context.sparse_count(
        (left, right, result, (0, 0, 0)), library.export(workspace), path_number(path)
    )
    try:
        workspace = workspace_like(indptr, size) if size > first_size else workspace
    except (MemoryError, RuntimeError):  # PyTorch's is the second kind
        if path != "auto" or PATHS[taken] != "dense":
            raise
        return _count(context, a, b, left, right, "sparse")
    c = Storage(
        a.library, dtype, a.block_size, shape, indptr, empty_like(indptr, (blocks,), INDEX), None
    )
    return Pattern(a, b, c, products, taken, rule, findings, workspace)


def _fill(
    context: _native.Context,
    pattern: Pattern,
    left: Exported,
    right: Exported,
    out: Any,
    lists: bool,
) -> int:
    result = pattern.c.export_with(out)
    return context.sparse_fill(
        (left, right, result, pattern.findings), export(pattern.workspace), pattern.path, lists
    )


def find_pattern(a: Storage, b: Storage, path: str) -> Pattern:
    a, b = a.with_data(None), b.with_data(None)
    context, left, right = context_at(a.place), a.export(), b.export()
    pattern = _count(context, a, b, left, right, path)
    _fill(context, pattern, left, right, None, lists=True)
    return pattern


def multiply_sparse(a: Storage, b: Storage, path: str) -> Storage:
    a, b = operands(a, b, may_reblock=True)
    library, context, left = a.library, context_at(a.place), a.export()
    right = left if b is a else b.export()
    if library is NUMPY:  # its allocator is no better than ours, and one call is quicker
        return adopt_made(context.sparse_multiply(left, right, path_number(path)))
    pattern = _count(context, a, b, left, right, path)
    out = empty_like(a.data, pattern.c.data_shape, pattern.c.dtype)
    kept = _fill(context, pattern, left, right, out, lists=True)
    library.keep_alive(
        context, a.data, b.data, a.indptr, a.indices, b.indptr, b.indices, left, right
    )
    c = pattern.c.with_data(library.finish(out, a.data))
    if kept == c.blocks:
        return c
    indices = library_of(c.indices).shorten(c.indices, kept)
    return replace(c, indices=indices, data=library.shorten(c.data, kept))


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
    context, left, right = (
        context_at(pattern.c.place),
        pattern.a.export_with(a_data),
        pattern.b.export_with(b_data),
    )
    _fill(context, pattern, left, right, out, lists=False)
    patterns = (x for matrix in pattern[:3] for x in (matrix.indptr, matrix.indices))
    library.keep_alive(context, a_data, b_data, out, *patterns, pattern.workspace, left, right)
    return pattern.c.with_data(library.finish(out, a_data))
