"""Runs a batched call on each chunk of a batch.

The first layer of tasks gives a tuple for each chunk, the call's results and then its statuses,
if those were asked for or tell of a failure. Further layers pick from that, and Dask fuses them.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import handle_out
from dask.array.utils import meta_from_array
from numpy.typing import NDArray

from .._batched import check_out_fits, solution_shape, square_shape
from .._errors import LinAlgError, describe_failures
from .._libraries import Shape, library_of
from .._operations import Operation

Call = Callable[..., Any]
Labelled = tuple[da.Array, Shape]
ROW, COLUMN, INNER = -1, -2, -3  # labels of axes; those of the batch are positive


class ChunkError(LinAlgError):
    """Some matrices of one chunk failed. `info` has the whole batch's shape, and is 0 in the other
    chunks, which may not have been tried."""

    def __init__(self, message: str, statuses: Any, first: Shape, batch: Shape) -> None:
        Exception.__init__(self, message)
        self._chunk = statuses, first, batch

    @functools.cached_property
    def info(self) -> NDArray[np.int32]:
        """It is made on first use, since the batch may be far larger than this machine."""
        statuses, first, batch = self._chunk
        info = np.zeros(batch, np.int32)
        info[tuple(map(slice, first, map(operator.add, first, statuses.shape)))] = statuses
        return info

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self.args, *self._chunk)


def as_dask(x: Any, name: str) -> da.Array:
    array: da.Array = da.asanyarray(x)  # which keeps a mask, for the call to refuse
    if np.isnan(array.shape).any():
        raise ValueError(f"{name} has chunks of unknown size; call {name}.compute_chunk_sizes()")
    return array


def joined(x: da.Array, *axes: int) -> da.Array:
    """Return x with each of those axes in one chunk. The others shrink to make room."""
    if all(x.numblocks[axis] == 1 for axis in axes):
        return x
    whole = {axis % x.ndim for axis in axes}
    return x.rechunk({axis: -1 if axis in whole else "auto" for axis in range(x.ndim)})


def unwrapped(chunk: Any) -> Any:
    """Dask puts a chunk in a list for each of its axes that the result lacks."""
    while isinstance(chunk, list):
        (chunk,) = chunk
    return chunk


def _run(call: Call, *chunks: Any) -> tuple[Any, ...]:
    results, info = call(*map(unwrapped, chunks), return_info=True)
    return (*results, info) if isinstance(results, tuple) else (results, info)


def _attempt(call: Call, *chunks: Any) -> tuple[Any, Any]:
    """Give statuses only after a failure, which saves a pass over them."""
    try:
        return call(*map(unwrapped, chunks)), None
    except LinAlgError as error:
        return None, error.info


def _checked(parts: Any, starts: Sequence[Shape], fault: str, block_id: Shape = ()) -> Any:
    result, info = parts
    if info is not None:
        statuses = library_of(info).to_numpy(info)
        first = tuple(axis[block] for axis, block in zip(starts, block_id, strict=False))
        batch = tuple(axis[-1] for axis in starts)
        raise ChunkError(describe_failures(statuses, fault, first, batch), statuses, first, batch)
    return result


def _statuses(parts: Any, axes: int) -> Any:
    return parts[-1][(..., *(None,) * axes)]


def _labelled(x: da.Array, *own: int) -> Labelled:
    """Batch axes count from the last, so that they broadcast."""
    return x, (*range(x.ndim - len(own), 0, -1), *own)


def _paired(a: da.Array, b: da.Array, own: Shape) -> list[Labelled]:
    """Dask fuses a layer that drops no axis with those that make its operands, and then a chunk of
    a and its chunk of b cannot arise on different workers. But a chunk that serves several tasks
    would be made again by each, so then an axis of a is dropped."""
    one_to_one = b.numblocks == (*a.numblocks[:-2], *(1 for _ in own))
    return [_labelled(a, ROW, ROW if one_to_one else INNER), _labelled(b, *own)]


def _layer(run: Call, call: Call, own: Shape, *operands: Labelled, **options: Any) -> Any:
    """The layer has the results' shape and type. A call on empty arrays checks the options."""
    samples = (np.empty((0,) * x.ndim, x.dtype) for x, _ in operands)
    bound = functools.partial(call, **options)
    dtype = run(bound, *samples)[0].dtype
    rank = max(0, *(labels[0] for _, labels in operands))
    return da.blockwise(
        functools.partial(run, bound),
        (*range(rank, 0, -1), *own),
        *itertools.chain(*operands),
        token=f"tilework-{call.__name__}",
        meta=meta_from_array(operands[0][0], rank + len(own), dtype),
    )


def _part(parts: Any, which: int) -> Any:
    return unwrapped(parts)[which]


def _pick(parts: da.Array, which: int, dtype: Any, rank: int) -> Any:
    """The result has the first `rank` axes."""
    axes, meta = tuple(range(parts.ndim)), meta_from_array(parts, rank, dtype)
    return da.blockwise(_part, axes[:rank], parts, axes, which=which, meta=meta)


def _into(out: Any, result: da.Array) -> Any:
    if out is None:
        return result
    if not isinstance(out, da.Array):
        raise TypeError(f"out must be a Dask array, not {type(out).__name__}; see dask.array.store")
    check_out_fits(out, result.shape, result.dtype)
    return handle_out(out, result)


def _matrices(a: Any, name: str) -> da.Array:
    array = as_dask(a, name)
    square_shape(array, name)
    return joined(array, -2, -1)


def map_batched(
    call: Call, operation: Operation, a: Any, b: Any, out: Any, return_info: bool, **options: Any
) -> Any:
    """Lay out a call in which matrices can fail. The columns of b may stay in several chunks."""
    a = _matrices(a, operation.name)
    own: Shape = ROW, COLUMN
    operands = [_labelled(a, *own)]
    if operation.takes_b:
        b = as_dask(b, "b")
        options["vectors"] = options["vectors"] or b.ndim == 1
        solution_shape(a.shape, b.shape, options["vectors"], operation.name)
        own = own[:1] if options["vectors"] else own
        operands = _paired(a, joined(b, -len(own)), own)
    parts = _layer(_run if return_info else _attempt, call, own, *operands, **options)
    batch = parts.chunks[: -len(own)]
    if not return_info:
        starts = [tuple(itertools.accumulate(sizes, initial=0)) for sizes in batch]
        checked = functools.partial(_checked, starts=starts, fault=operation.fault)
        return _into(out, parts.map_blocks(checked, meta=meta_from_array(parts)))
    # Each chunk of columns has the same statuses, so the first serves.
    info = parts.map_blocks(
        functools.partial(_statuses, axes=len(own)),
        chunks=(*batch, *((1,) * count for count in parts.numblocks[-len(own) :])),
        meta=meta_from_array(parts, dtype=np.int32),
    )
    return _into(out, _pick(parts, 0, parts.dtype, parts.ndim)), info[(..., *(0,) * len(own))]


def map_listing(call: Call, a: Any, lists: int, **options: Any) -> list[da.Array]:
    """Lay out a call that gives numbers for each matrix. Return their lists, and then info."""
    parts = _layer(_run, call, (ROW,), _labelled(_matrices(a, "a"), ROW, ROW), **options)
    dtypes = [parts.dtype] * lists + [np.int32]
    return [_pick(parts, at, dtype, parts.ndim - 1) for at, dtype in enumerate(dtypes)]
