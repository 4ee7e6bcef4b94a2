"""A batched call or a product whose first operand is a Ragged."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _devices
from ._arguments import check_out_fits
from ._libraries import Library, Shape, library_of, promoted
from ._libraries._base import DTYPES, INT32, REAL_TYPE
from ._operations import COMPLETE, VECTORS, Operand, Operation
from ._ragged import Ragged, Sizes, ragged_of

OWN_SIZE = -1  # as TW_OWN_SIZE
INDEX = DTYPES.index(INT32, 1)


def _array_of(x: Any, operand: Operand, a: Ragged, library: Library, flags: int) -> Any:
    """Check an input against the first, and return its array."""
    name, rows = operand.name, a.shape[0]
    array = x.data if isinstance(x, Ragged) else x
    if library_of(array) is not library:
        raise TypeError(f"the Ragged holds a {library.name} array, but {name} is not one")
    array = library.adopt(array, name)
    if library.device(array) != library.device(a.data):
        raise ValueError(f"{name} is on another device than the Ragged")
    if isinstance(x, Ragged):
        if operand.is_index or not (x._sizes is a._sizes or np.array_equal(x.sizes, a.sizes)):
            raise ValueError(f"{name} is a Ragged with other sizes than the first")
        return array
    is_vector = operand.is_index or flags & VECTORS
    if array.ndim not in ((1,) if is_vector else (1, 2)) or array.shape[0] != rows:
        raise ValueError(
            f"{name} has shape {tuple(array.shape)}, but the sizes add up to {rows}, so it must be "
            f"({rows},){'' if is_vector else f' or ({rows}, k)'}"
        )
    return array


def _shape_of(operand: Operand, sizes: Sizes, b: Any) -> Shape | None:
    """None stands for a Ragged."""
    if len(operand.axes) < 2:
        return (sizes.rows if operand.axes else len(sizes.each),)
    return None if b is None or isinstance(b, Ragged) else tuple(b.shape)


def _columns(shape: Shape | None) -> int:
    return OWN_SIZE if shape is None else (*shape, 1)[1]


def run_ragged(operation: Operation, flags: int, scalar: float, given: Sequence[Any]) -> list[Any]:
    """Return every output, the statuses too. A product has none, and `scalar` is its alpha."""
    a = given[0]
    library, sizes, pairs = (
        library_of(a.data),
        a._sizes,
        [*zip(given, operation.inputs, strict=False)],
    )
    arrays = [_array_of(x, operand, a, library, flags) for x, operand in pairs]
    floats = [(x, y.name) for x, y in zip(arrays, operation.inputs, strict=False) if not y.is_index]
    number = functools.reduce(promoted, (library.float_type(*pair) for pair in floats))
    operands: list[Any] = [None] * len(operation.inputs)
    b = None
    for i, (x, operand) in enumerate(pairs):
        if operand.is_index:
            arrays[i] = library.dense_int32(arrays[i], operand.name)
        else:
            arrays[i] = library.contiguous(library.cast(arrays[i], library.dtypes[number]))
        x = x if isinstance(x, Ragged) else arrays[i]
        b = x if i and not operand.is_index else b
        operands[i] = library.export(arrays[i]), number, _columns(_shape_of(operand, sizes, x))
    made: list[Any] = []
    for operand in operation.outputs:
        own = (
            INDEX
            if operand.is_index
            else REAL_TYPE.get(number, number)
            if operand.is_real
            else number
        )
        shape = _shape_of(operand, sizes, b)
        if operand.name == "cols" and not flags & COMPLETE:
            made.append(None)
            operands.append(None)
            continue
        array = library.empty(arrays[0], shape or (sizes.entries,), library.dtypes[own])
        made.append((array, shape))
        operands.append((library.export(array), own, _columns(shape)))
    place = library.place(arrays[0])
    context = _devices.context_for(place)
    context.set_threads(_devices.thread_count)
    call = operation.number, flags & ~VECTORS, scalar
    context.ragged_run(sizes.plan_at(place), *call, tuple(operands))
    results = [x and library.finish(x[0], arrays[0]) for x in made]
    return [
        ragged_of(result, sizes) if x and x[1] is None else result
        for result, x in zip(results, made, strict=True)
    ]


def copy_to(out: Any, result: Any, beta: complex = 0) -> Any:
    """out = result + beta out, for arrays or for two Ragged."""
    if isinstance(out, Ragged) != isinstance(result, Ragged):
        kind = "a Ragged" if isinstance(result, Ragged) else "an array"
        raise TypeError(f"out must be {kind}, as the result is")
    if isinstance(out, Ragged) and not np.array_equal(out.sizes, result.sizes):
        raise ValueError("out is a Ragged with other sizes than the result")
    target, source = (out.data, result.data) if isinstance(out, Ragged) else (out, result)
    library = library_of(source)
    if library_of(target) is not library:
        raise TypeError(f"the Ragged holds a {library.name} array, but out is not one")
    library.check_out(library.adopt(target, "out"))
    check_out_fits(target, tuple(source.shape), source.dtype)
    target[...] = source + beta * target if beta != 0 else source
    return out
