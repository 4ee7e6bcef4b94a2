"""A fused function on Dask's arrays: one call for each chunk of the batch."""

import functools
import itertools
from typing import Any

import dask.array as da
import numpy as np

from .._fuse._arguments import Arguments, is_array
from .._fuse._function import run_flat
from .._fuse._program import parse
from .._fuse._templates import rebuilt
from .._fuse._tracer import Tracer
from ._chunks import as_dask, checked, joined, unwrapped


def _run(tracer: Tracer, given: list[Any], names: Any, places: Any, *chunks: Any) -> Any:
    own = dict(zip(places, map(unwrapped, chunks), strict=True))
    arguments = [own.get(i, x) for i, x in enumerate(given)]
    return run_flat(Arguments(tracer, arguments, names), True)[0]


def _part(parts: Any, which: int, added: int) -> Any:
    return parts[which][(None,) * added + (...,)]


def _sample(x: da.Array) -> Any:
    """It has the same pattern of batch axes, and no memory."""
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def map_fused(tracer: Tracer, given: list[Any], names: tuple[str, ...], return_info: bool) -> Any:
    places = [i for i, x in enumerate(given) if is_array(x)]
    arrays = {i: as_dask(given[i], f"argument {i}") for i in places}
    samples = [_sample(arrays[i]) if i in arrays else x for i, x in enumerate(given)]
    described = Arguments(tracer, samples, names)
    parts, can_fail, template = described.lay_out()
    # Batch axes count from the last, so that they broadcast, and item axes have labels below 0.
    operands: list[Any] = []
    for i, x in arrays.items():
        item = (-2 * i - 1, -2 * i - 2)[: x.ndim]
        operands += joined(x, -2, -1) if item else x, (*range(x.ndim - 2, 0, -1), *item)
    rank = max(0, *(x.ndim - 2 for x in arrays.values()))
    fixed = [None if i in arrays else x for i, x in enumerate(given)]
    call = functools.partial(_run, tracer, fixed, names, places)
    meta = da.utils.meta_from_array(next(x for x in given if isinstance(x, da.Array)), rank)
    found = da.blockwise(call, range(rank, 0, -1), *operands, token="tilework-fused", meta=meta)
    if can_fail and not return_info:
        starts = [tuple(itertools.accumulate(sizes, initial=0)) for sizes in found.chunks]
        failure = str(parse(parts[0][0]).failure)
        check = functools.partial(checked, starts=starts, failure=failure, hint="")
        found = found.map_blocks(check, meta=meta)

    def pick(which: int, places: Any, item: Any, dtype: Any) -> Any:
        batch = np.broadcast_shapes(*(arrays[i].shape[:-2] for i in places if i in arrays))
        padded = (1,) * (rank - len(batch)) + batch
        own = found.blocks[tuple(slice(1 if n == 1 else None) for n in padded)] if rank else found
        chunks = [(1,) if n == 1 else sizes for n, sizes in zip(padded, own.chunks, strict=True)]
        result = own.map_blocks(
            functools.partial(_part, which=which, added=rank - len(batch)),
            chunks=(*chunks, *((n,) for n in item)),
            new_axis=list(range(rank, rank + len(item))),
            meta=da.utils.meta_from_array(meta, rank + len(item), dtype),
        )
        return result[(0,) * (rank - len(batch))]

    results = {}
    for text, used, own, kinds in parts:
        for i, kind, item in zip(own, kinds, parse(text).output_shapes, strict=False):
            results[i] = pick(
                i, used, item, {"b": bool, "i": np.int32}.get(kind, parse(text).dtype)
            )
    result = rebuilt(template, [results[i] for i in sorted(results)], tracer.classes)
    return (result, pick(-1, parts[0][1], (), np.int32)) if return_info else result
