"""The way from a batched call's arguments to the extension module and back."""

import math
from typing import Any

import numpy as np

from . import _devices, _native
from ._errors import LinAlgError, describe_failures
from ._libraries import Library, Shape, library_of

LARGEST_WITHOUT_WORKSPACE = 128  # on a GPU


def _check_fellow(library: Library, place: _devices.Place, x: Any, name: str, first: str) -> None:
    other = library_of(x)
    if other is not library:
        raise TypeError(f"{first} is a {library.name} array, but {name} is a {type(x).__name__}")
    device = library.place(x)[0]
    if device != place[0]:
        where, other_where = _devices.label(place[0]), _devices.label(device)
        raise ValueError(f"{first} is on {where}, but {name} is on {other_where}")


def _solution_shape(a: Shape, b: Shape, vectors: bool, name: str) -> Shape:
    n, axes = a[-1], 1 if vectors else 2
    fault = "b must be (..., n)" if vectors else "b must be (..., n, k)"
    if len(b) >= axes and b[-axes] == n:
        if a[:-2] == b[:-axes]:
            return b
        try:
            return np.broadcast_shapes(a[:-2], b[:-axes]) + b[-axes:]
        except ValueError:
            fault = "their batch axes do not broadcast"
    if not vectors and b[-1:] == (n,):
        fault += "; if its last axis holds vectors, pass vectors=True"
    raise ValueError(f"{name} has shape {a} and b has shape {b}: {fault}")


def _check_out(library: Library, out: Any, shape: Shape, dtype: Any) -> None:
    library.check_out(out)
    if tuple(out.shape) != shape:
        raise ValueError(f"out has shape {tuple(out.shape)}, but the result has shape {shape}")
    if out.dtype != dtype:
        raise TypeError(f"out has dtype {out.dtype}, but the result has dtype {dtype}")


def run_cholesky(
    a: Any,
    b: Any,
    out: Any,
    upper: bool,
    return_info: bool,
    solves: bool = False,
    factored: bool = False,
    vectors: bool = False,
) -> Any:
    name = "factor" if factored else "a"
    library = library_of(a)
    a = library.adopt(a, name)
    size, place, shape = library.precision(a, name), library.place(a), tuple(a.shape)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ValueError(f"{name} must hold square matrices, (..., n, n), but has shape {shape}")
    n = shape[-1]
    if solves:
        b = library_of(b).adopt(b, "b")
        _check_fellow(library, place, b, "b", name)
        size = max(size, library.precision(b, "b"))
        vectors = vectors or b.ndim == 1
        shape = _solution_shape(shape, tuple(b.shape), vectors, name)
    batch = shape[:-1] if vectors else shape[:-2]

    dtype = library.floats[size]
    a = library.cast(a, dtype)
    b = library.cast(b, dtype) if solves else None
    if out is None:
        out = library.empty(a, shape, dtype)
    else:
        _check_fellow(library, place, out, "out", name)
        _check_out(library, out, shape, dtype)
    on_gpu = place[0] != _devices.CPU
    needs_info = return_info or not on_gpu or math.prod(batch) > _native.HOST_STATUSES
    info = library.empty(a, batch, None) if needs_info else None

    export, context = library.export, _devices.context_for(place)
    exports = (
        export(a),
        export(b) if solves else None,
        export(out),
        export(info) if needs_info else None,
    )
    lends = on_gpu and n > LARGEST_WITHOUT_WORKSPACE and library.lends_workspace
    try:
        if lends:
            needed = context.cholesky_workspace(size, math.prod(batch), n)
            workspace = library.empty(a, (needed // size,), dtype)
            context.set_workspace(export(workspace))
        failures = context.cholesky(
            *exports, upper, factored, vectors, not return_info, _devices.thread_count
        )
    finally:
        if lends:
            context.set_workspace(None)

    if return_info:
        library.hold(context, exports[:2])
        return library.finish(out, a), library.finish(info, a)
    if failures:
        if info is None:
            info = library.empty(a, batch, None)
            context.copy_host_statuses(export(info))
        info = library.finish(info, a)
        fault = "singular or NaN" if factored else "not positive definite"
        raise LinAlgError(describe_failures(library.to_numpy(info), fault), info)
    return library.finish(out, a)
