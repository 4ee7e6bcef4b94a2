"""A fused function on Dask's arrays: one call for each chunk of the batch."""

import functools
from typing import Any

import dask.array as da
import numpy as np

from .._fuse._arguments import Arguments, is_array
from .._fuse._function import run_flat
from .._fuse._parts import Part, Pattern, part_of
from .._fuse._templates import rebuilt
from .._fuse._tracer import Layout, Tracer
from .._fuse._tracing import COMPLEX
from ._chunks import as_dask, joined, raising, unwrapped


def _run(tracer: Tracer, given: Any, names: Any, patterns: Any, places: Any, *chunks: Any) -> Any:
    own = dict(zip(places, map(unwrapped, chunks), strict=True))
    arguments = [own.get(i, x) for i, x in enumerate(given)]
    return run_flat(Arguments(tracer, arguments, names), True, patterns)[0]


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
    layout = Layout(*described.lay_out())
    parts = [Part(*x) for x in layout.parts]
    # Batch axes count from the last, so that they broadcast, and item axes have labels below 0.
    operands: list[Any] = []
    for i, x in arrays.items():
        item = (-2 * i - 1, -2 * i - 2)[: x.ndim]
        operands += joined(x, -2, -1) if item else x, (*range(x.ndim - 2, 0, -1), *item)
    rank = max(0, *(x.ndim - 2 for x in arrays.values()))
    fixed = [None if i in arrays else x for i, x in enumerate(given)]
    call = functools.partial(_run, tracer, fixed, names, described.patterns, places)
    meta = da.utils.meta_from_array(next(x for x in given if isinstance(x, da.Array)), rank)
    found = da.blockwise(call, range(rank, 0, -1), *operands, token="tilework-fused", meta=meta)
    if layout.failure and not return_info:
        found = raising(found, rank, layout.failure)

    def pick(which: int, pattern: Pattern, item: Any, dtype: Any) -> Any:
        batch = part_of(found.shape, pattern)
        padded = (1,) * (rank - len(batch)) + batch
        own = found.blocks[tuple(slice(1 if n == 1 else None) for n in padded)] if rank else found
        chunks = [(1,) if n == 1 else sizes for n, sizes in zip(padded, own.chunks, strict=True)]
        result = own.map_blocks(
            functools.partial(_part, which=which, added=rank - len(batch)),
            chunks=(*chunks, *((n,) for n in item)),
            new_axis=list(range(rank, rank + len(item))),
            meta=da.utils.meta_from_array(meta.real, rank + len(item), dtype),
        )
        return result[(0,) * (rank - len(batch))]

    held = {key: (part.pattern, item) for part in parts for key, item, _ in part.outputs}
    floats = {
        kind: described.dtype(described.result_type, kind == COMPLEX) for kind in ("f", COMPLEX)
    }
    results = [
        pick(i, *held[key], floats.get(kind, np.dtype(kind)))
        for i, (key, kind) in enumerate(layout.results)
    ]
    result, whole = (
        rebuilt(layout.template, results, tracer.classes),
        next(part.pattern for part in parts if part.reports),
    )
    return (result, pick(-1, whole, (), np.int32)) if return_info else result
