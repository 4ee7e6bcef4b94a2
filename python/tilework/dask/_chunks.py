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
from dask.array.core import handle_out, unify_chunks
from dask.array.utils import meta_from_array
from numpy.typing import NDArray

from .._arguments import check_out_fits
from .._batched import result_shapes
from .._cached import cached_property
from .._errors import PIVOTING_HINT, LinAlgError, describe_failures
from .._libraries import Shape, library_of
from .._operations import OPERATIONS, VECTORS

Call = Callable[..., Any]
Labelled = tuple[da.Array, Shape]
ROW, COLUMN, INNER = -1, -2, -3  # labels of axes; those of the batch are positive


class ChunkError(LinAlgError):
    """Some matrices of one chunk failed. `info` has the whole batch's shape, and is 0 in the other
    chunks, which may not have been tried."""

    def __init__(self, message: str, statuses: Any, first: Shape, batch: Shape) -> None:
        Exception.__init__(self, message)
        self._chunk = statuses, first, batch

    @cached_property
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
    other = "auto" if x.size else None  # Dask would divide by the size
    return x.rechunk({axis: -1 if axis in whole else other for axis in range(x.ndim)})


def unwrapped(chunk: Any) -> Any:
    """Dask puts a chunk in a list for each of its axes that the result lacks."""
    while isinstance(chunk, list):
        (chunk,) = chunk
    return chunk


def _outputs(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple) else (results,)


def _run(call: Call, *chunks: Any) -> tuple[Any, ...]:
    results, info = call(*map(unwrapped, chunks), return_info=True)
    return *_outputs(results), info


def _attempt(call: Call, *chunks: Any) -> tuple[Any, ...]:
    """Give statuses only after a failure, which saves a pass over them."""
    try:
        return *_outputs(call(*map(unwrapped, chunks))), None
    except LinAlgError as error:
        return (error.info,)


def _checked(
    parts: Any, starts: Sequence[Shape], failure: str, hint: str, block_id: Shape = ()
) -> Any:
    if parts[-1] is not None and parts[-1].any():
        statuses = library_of(parts[-1]).to_numpy(parts[-1])
        first = tuple(axis[block] for axis, block in zip(starts, block_id, strict=False))
        batch = tuple(axis[-1] for axis in starts)
        message = describe_failures(statuses, failure, first, batch) + hint
        raise ChunkError(message, statuses, first, batch)
    return parts


def raising(parts: da.Array, rank: int, failure: str, hint: str = "") -> Any:
    """Return chunks that raise if an item has failed. The first `rank` axes are the batch's."""
    starts = [tuple(itertools.accumulate(sizes, initial=0)) for sizes in parts.chunks[:rank]]
    checked = functools.partial(_checked, starts=starts, failure=failure, hint=hint)
    return parts.map_blocks(checked, meta=meta_from_array(parts))


def _labelled(x: da.Array, *own: int) -> Labelled:
    """Batch axes count from the last, so that they broadcast."""
    return x, (*range(x.ndim - len(own), 0, -1), *own)


def _paired(a: da.Array, b: da.Array, own: Shape) -> list[Labelled]:
    """Dask fuses a layer that drops no axis with those that make its operands, and then a chunk of
    a and its chunk of b cannot arise on different workers. But a chunk that serves several tasks
    would be made again by each, so then an axis of a is dropped."""
    one_to_one = b.numblocks == (*a.numblocks[:-2], *(1 for _ in own))
    return [_labelled(a, ROW, ROW if one_to_one else INNER), _labelled(b, *own)]


def _layer(run: Call, own: Shape, name: str, operands: Sequence[Labelled], dtype: Any) -> Any:
    """Each task gives a tuple, but the layer has the axes of a result. Chunks are aligned first,
    since beside a B, a rectangular A may have one label for two sizes."""
    arrays, labels = zip(*operands, strict=True)
    rank = max(0, *(x[0] for x in labels))
    apart = labels if len(arrays) == 1 else ((*labels[0][:-1], INNER), labels[1])
    chunks, arrays = unify_chunks(*itertools.chain(*zip(arrays, apart, strict=True)))
    return da.blockwise(
        run,
        (*range(rank, 0, -1), *own),
        *itertools.chain(*zip(arrays, labels, strict=True)),
        align_arrays=False,
        adjust_chunks=chunks,
        token=f"tilework-{name}",
        meta=meta_from_array(operands[0][0], rank + len(own), dtype),
    )


def _part(parts: Any, which: int) -> Any:
    return unwrapped(parts)[which]


def _pick(parts: da.Array, which: int, dtype: Any, shape: Shape) -> Any:
    """The result has the first axes of the layer, with the sizes of `shape`."""
    axes, meta = tuple(range(parts.ndim)), meta_from_array(parts, len(shape), dtype)
    sizes = {axis: size for axis, size in enumerate(shape) if size != parts.shape[axis]}
    return da.blockwise(
        _part, axes[: len(shape)], parts, axes, which=which, meta=meta, adjust_chunks=sizes
    )


def _padded_part(parts: Any, which: int, axes: int) -> Any:
    return parts[which][(..., *(None,) * axes)]


def _pick_integers(parts: da.Array, which: int, axes: int) -> Any:
    """For statuses or ranks. Each chunk of columns has the same ones, so the first serves."""
    padded = parts.map_blocks(
        functools.partial(_padded_part, which=which, axes=axes),
        chunks=(*parts.chunks[:-axes], *((1,) * n for n in parts.numblocks[-axes:])),
        meta=meta_from_array(parts, dtype=np.int32),
    )
    return padded[(..., *(0,) * axes)]


def _sample(x: da.Array, axes: int) -> NDArray[Any]:
    """It has no batch, and its last axes are empty only if those of x are."""
    return np.zeros((0,) * (x.ndim - axes) + tuple(min(n, 1) for n in x.shape[-axes:]), x.dtype)


def _into(out: Any, result: da.Array) -> Any:
    if out is None:
        return result
    if not isinstance(out, da.Array):
        raise TypeError(f"out must be a Dask array, not {type(out).__name__}; see dask.array.store")
    check_out_fits(out, result.shape, result.dtype)
    return handle_out(out, result)


def map_operation(
    call: Call, name: str, inputs: Sequence[Any], out: Any, return_info: bool, **options: Any
) -> Any:
    """Lay out a call of an operation in the table, on A or on A and B. The columns of B may stay
    in several chunks. Several results come as a tuple, in the order in which `call` gives them."""
    operation = OPERATIONS[name]
    arrays = [as_dask(x, operand.name) for x, operand in zip(inputs, operation.inputs, strict=True)]
    *shapes, batch = result_shapes(operation, VECTORS * bool(options.get("vectors")), arrays)
    own: Shape = (ROW, COLUMN)[: max(1, *(len(shape) - len(batch) for shape in shapes))]
    a = joined(arrays[0], -2, -1)
    if len(arrays) > 1:
        options["vectors"] = len(own) == 1
        operands = _paired(a, joined(arrays[1], -len(own)), own)
    else:
        own = own if a.shape[-2] == a.shape[-1] else (ROW, COLUMN)  # a label has one size
        operands = [_labelled(a, ROW, own[-1])]
    bound, failure = functools.partial(call, **options), None if return_info else operation.failure
    # A call on tiny arrays checks the options, and gives the types.
    samples = _run(bound, *map(_sample, arrays, (2, len(own))))
    run = functools.partial(_attempt if failure else _run, bound)
    parts = _layer(run, own, call.__name__, operands, samples[0].dtype)
    if failure:
        hint = PIVOTING_HINT if options.get("method") == "unpivoted" else ""
        parts = raising(parts, len(batch), failure, hint)
    results = [
        _pick_integers(parts, i, len(own))
        if operation.outputs[i].is_index
        else _pick(parts, i, samples[i].dtype, shape)
        for i, shape in enumerate(shapes)
    ]
    result = _into(out, results[0]) if len(results) == 1 else tuple(results)
    return (result, _pick_integers(parts, -1, len(own))) if return_info else result


def named(kind: Any, found: Any, return_info: bool) -> Any:
    """Put the results of `map_operation` in their named tuple."""
    return (kind(*found[0]), found[1]) if return_info else kind(*found)
