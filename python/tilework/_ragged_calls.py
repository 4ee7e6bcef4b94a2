"""A batched call or a product whose first operand is a Ragged."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _devices
from ._arguments import check_out_fits
from ._libraries import Library, library_of, promoted
from ._libraries._base import DTYPES, INT32, REAL_TYPE
from ._operations import COMPLETE, VECTORS, Operand, Operation
from ._ragged import Ragged, ragged_of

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


def _inputs_of(operation: Operation, flags: int, given: Sequence[Any]) -> tuple[list[Any], int]:
    """Return the inputs as contiguous arrays, and the number of the type that the floats share."""
    library, operands = library_of(given[0].data), operation.inputs[: len(given)]
    pairs = [
        (_array_of(x, operand, given[0], library, flags), operand)
        for x, operand in zip(given, operands, strict=True)
    ]
    numbers = (library.float_type(x, operand.name) for x, operand in pairs if not operand.is_index)
    number = functools.reduce(promoted, numbers)
    return [
        library.dense_int32(x, operand.name)
        if operand.is_index
        else library.contiguous(library.cast(x, library.dtypes[number]))
        for x, operand in pairs
    ], number


def _type_of(operand: Operand, number: int) -> int:
    return (
        INDEX if operand.is_index else REAL_TYPE.get(number, number) if operand.is_real else number
    )


def run_ragged(operation: Operation, flags: int, scalar: float, given: Sequence[Any]) -> list[Any]:
    """Return every output, the statuses too. A product has none, and `scalar` is its alpha."""
    (inputs, number), sizes = _inputs_of(operation, flags, given), given[0]._sizes
    a, library = inputs[0], library_of(inputs[0])
    has_b = len(given) > 1 and not (operation.inputs[1].is_index or isinstance(given[1], Ragged))
    # An output is a number or a vector for each matrix, or else is laid out as b, or as a Ragged.
    shapes = (len(sizes.each),), (sizes.rows,), tuple(inputs[has_b].shape)
    columns = (*inputs[1].shape, 1)[1] if has_b else OWN_SIZE
    arrays = inputs + [None] * (len(operation.inputs) - len(inputs))
    for operand in operation.outputs:
        is_wanted = flags & COMPLETE or 1 << len(arrays) != operation.cols
        shape, dtype = shapes[len(operand.axes)], library.dtypes[_type_of(operand, number)]
        arrays.append(library.empty(a, shape, dtype) if is_wanted else None)
    exported = tuple(
        None if x is None else (library.export(x), number, OWN_SIZE if i == 0 else columns)
        for i, x in enumerate(arrays)
    )
    context = _devices.context_for(place := library.place(a))
    context.set_threads(_devices.thread_count)
    context.ragged_run(sizes.plan_at(place), operation.number, flags & ~VECTORS, scalar, exported)
    outputs = [None if x is None else library.finish(x, a) for x in arrays[len(operation.inputs) :]]
    return [
        ragged_of(x, sizes) if len(operand.axes) == 2 and not has_b else x
        for x, operand in zip(outputs, operation.outputs, strict=True)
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
    library.check_out(target)
    library.adopt(target, "out")
    check_out_fits(target, tuple(source.shape), source.dtype)
    if (
        isinstance(target, np.ndarray)
        and target.size
        and any(n > 1 and not step for n, step in zip(target.shape, target.strides, strict=True))
    ):
        raise ValueError("out overlaps itself")
    target[...] = source + beta * target if beta != 0 else source
    return out
