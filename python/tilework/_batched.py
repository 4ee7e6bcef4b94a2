"""Brings a batched call's arrays to one library, device and type. The extension does the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _devices, _native
from ._arguments import check_out_fits
from ._errors import LinAlgError, describe_failures, suggest_pivoting
from ._libraries import NUMPY, Library, Shape, library_of, promoted
from ._operations import (
    COMPLETE,
    CONJUGATE,
    IGNORE,
    OPERATIONS,
    RAISE,
    REPORT,
    UNPIVOTED,
    VECTORS,
    Call,
    Operation,
)
from ._ragged import Ragged
from ._ragged_calls import copy_to, run_ragged

BAD_PERMUTATION = -1


def _mixed_libraries(library: Library, x: Any, name: str, first: str) -> TypeError:
    other = library_of(x)
    is_array = other is not NUMPY or isinstance(x, np.ndarray)
    kind = f"{other.name} array" if is_array else type(x).__name__
    return TypeError(f"{first} is a {library.name} array, but {name} is a {kind}")


def check_same_device(
    library: Library, place: _devices.Place, x: Any, name: str, first: str
) -> None:
    if library_of(x) is not library:
        raise _mixed_libraries(library, x, name, first)
    device = library.device(x)
    if device != place[0]:
        raise mixed_devices(place, device, name, first)


def mixed_devices(place: _devices.Place, device: int, name: str, first: str) -> ValueError:
    where, other_where = _devices.label(place[0]), _devices.label(device)
    return ValueError(f"{first} is on {where}, but {name} is on {other_where}")


def check_out(library: Library, place: _devices.Place, out: Any, first: str) -> None:
    check_same_device(library, place, out, "out", first)
    library.check_out(out)


def refuse_derivatives(library: Library, operation: Operation, inputs: Any, out: Any) -> None:
    """A result that is written to `out` has none."""
    if library_of(out) is not library:
        raise _mixed_libraries(library, out, "out", operation.inputs[0].name)
    for operand, x in zip(operation.inputs, inputs, strict=False):
        library.refuse_with_out(x, operand.name)
    library.refuse_with_out(out, "out")


def with_constants(operation: Operation, given: Sequence[Any]) -> tuple[Library, list[Any]]:
    """For arrays of several libraries: beside traced JAX arrays, NumPy's are constants."""
    names = [operand.name for operand in operation.inputs]
    arrays = [library_of(x).accept(x, name) for x, name in zip(given, names, strict=False)]
    library = library_of(next((x for x in arrays if library_of(x).takes_constants(x)), arrays[0]))
    if any(library_of(x).takes_constants(x) for x in arrays):
        arrays = [library.constant(x) if library.is_constant(x) else x for x in arrays]
    for x, name in zip(arrays, names, strict=False):
        if library_of(x) is not library:
            raise _mixed_libraries(library, x, name, names[0])
    return library, arrays


def _fit_as_vectors(a: Shape, b: Shape) -> bool:
    batches = zip(a[-3::-1], b[-2::-1], strict=False)
    return len(b) > 1 and b[-1] == a[-2] and all(x == y or 1 in (x, y) for x, y in batches)


def _refined(
    error: ValueError, operation: Operation, flags: int, inputs: Sequence[Any]
) -> Exception:
    """Give a refusal of shapes NumPy's type, or a hint in Python's words."""
    a, b = inputs[0].shape, inputs[1].shape if len(inputs) > 1 else ()
    if len(a) == 1 and b and operation.inputs[1].axes == "mk":
        return LinAlgError(f"{error}; if it is one column, pass a[:, None]")
    if len(a) < 2 or (operation.inputs[0].axes == "nn" and a[-1] != a[-2]):
        return LinAlgError(str(error))
    if not flags & VECTORS and " and b has shape " in str(error) and _fit_as_vectors(a, b):
        return ValueError(f"{error}; if its last axis holds vectors, pass vectors=True")
    if flags & VECTORS and " and b has shape " in str(error) and _fit_as_vectors(a, (1, *b[:-1])):
        return ValueError(f"{error}; if its columns are the right-hand sides, drop vectors=True")
    return error


def result_shapes(operation: Operation, flags: int, inputs: Sequence[Any]) -> tuple[Shape, ...]:
    """The inputs need only have shapes."""
    shapes = tuple(tuple(x.shape) for x in inputs)
    try:
        return _devices.context_for((_devices.CPU, 0)).result_shapes(
            operation.number, flags, shapes
        )
    except ValueError as error:
        raise _refined(error, operation, flags, inputs) from None


def check_shapes(call: Call, inputs: Sequence[Any]) -> None:
    """Raise in a trace what the call would raise for its shapes, unless they have symbols."""
    if not all(isinstance(size, int) for x in inputs for size in x.shape):
        return
    if call.name == "matmul":
        _native.check_product(*(tuple(x.shape) for x in inputs))
    elif not call.program and OPERATIONS[call.name].number >= 0:
        result_shapes(OPERATIONS[call.name], call.flags, inputs)


def error_for(library: Library, info: Any, failure: str, flags: int) -> Exception:
    statuses = library.to_numpy(info)
    if (statuses == BAD_PERMUTATION).any():
        first = np.flatnonzero(statuses == BAD_PERMUTATION)[0]
        return ValueError(f"lu.rows or lu.cols is no permutation of 0 to n - 1 in system {first}")
    error = LinAlgError(describe_failures(statuses, failure), info)
    if flags & UNPIVOTED:
        suggest_pivoting(error)
    return error


def execute(
    library: Library,
    operation: Operation,
    inputs: Sequence[Any],
    out: Any,
    flags: int,
    tolerance: float,
    statuses: int,
    plain_place: _devices.Place | None = None,
) -> list[Any]:
    """Run a row of the table on arrays of one type. An output that is not wanted is None. The
    extension reads and makes plain NumPy arrays by itself."""
    place, i = plain_place or library.place(inputs[0]), 1
    while not plain_place and i < len(inputs):
        device = library.device(inputs[i])
        if device != place[0]:
            raise mixed_devices(place, device, operation.inputs[i].name, operation.inputs[0].name)
        i += 1
    if out is not None:
        check_out(library, place, out, operation.inputs[0].name)
    absent = (0 if flags & COMPLETE else operation.cols) | (0 if statuses else operation.info)
    try:
        outputs = _devices.per_thread.contexts[place].run(
            None if plain_place and library is NUMPY else library,
            _devices.thread_count,
            operation.number,
            flags,
            tolerance,
            absent,
            statuses == RAISE,
            out,
            *inputs,
        )
    except ValueError as error:
        raise _refined(error, operation, flags, inputs) from None
    if outputs.pop(0) and operation.failure:
        raise error_for(library, outputs[-1], operation.failure, flags)
    return outputs


def _run_transformed(library: Library, call: Call, inputs: list[Any], out: Any) -> list[Any]:
    """The frameworks see right-hand sides as matrices, and `out` as a copy."""
    operation = OPERATIONS[call.name]
    if out is not None:
        refuse_derivatives(library, operation, inputs, out)
    solves = operation.inputs[1:] and operation.inputs[1].axes in ("nk", "mk")
    are_vectors = solves and (call.flags & VECTORS or inputs[1].ndim == 1)
    if are_vectors:
        inputs[1] = inputs[1][..., None]
        call = Call(call.name, call.flags & ~VECTORS, call.scalar, call.statuses)
    outputs = list(library.framework().run(call, inputs))
    if are_vectors:
        outputs[0] = outputs[0].squeeze(-1)
    if out is not None:
        check_out_fits(out, tuple(outputs[0].shape), outputs[0].dtype)
        outputs[0] = out.copy_(outputs[0])
    return outputs


def _run_ragged(operation: Operation, call: Call, given: Sequence[Any], out: Any) -> list[Any]:
    outputs = run_ragged(operation, call.flags, call.scalar, given)
    if out is not None:
        outputs[0] = copy_to(out, outputs[0])
    if call.statuses == RAISE and operation.failure and outputs[-1].any():
        raise error_for(library_of(outputs[-1]), outputs[-1], operation.failure, call.flags)
    return outputs


def run(
    name: str,
    flags: int,
    given: Sequence[Any],
    out: Any = None,
    return_info: bool = False,
    tolerance: float = -1.0,
) -> list[Any]:
    """Return an operation's outputs, or raise if matrices fail. The statuses come last."""
    operation = OPERATIONS[name]
    statuses = REPORT if return_info else RAISE if operation.failure else IGNORE
    library = library_of(given[0])
    floats = 1 if len(given) == 1 or operation.inputs[1].is_index else 2
    are_plain = out is None and (len(given) == floats or library.are_plain_indices(given[floats:]))
    if are_plain and (place := library.plain_place(given[0], given[floats - 1])):
        return execute(library, operation, given, None, flags, tolerance, statuses, place)
    if isinstance(given[0], Ragged):
        return _run_ragged(operation, Call(name, flags, tolerance, statuses), given, out)
    inputs, number, floats, is_conjugate = [*given], 0, 0, False
    for i, x in enumerate(given):
        if i and library_of(x) is not library:
            given = with_constants(operation, given)[1]
            return run(name, flags, given, out, return_info, tolerance)
        operand = operation.inputs[i]
        if not i and operation.options & CONJUGATE:
            x, is_conjugate = library.unconjugated(x)
        inputs[i] = x = library.accept(x, operand.name)
        if operand.is_index:
            inputs[i] = library.dense_int32(x, operand.name)
        else:
            own = library.float_type(x, operand.name)
            number, floats = promoted(own, number) if i and own != number else own, i + 1
    dtype, flags = library.dtypes[number], flags ^ CONJUGATE * is_conjugate
    while floats:
        floats -= 1
        inputs[floats] = library.cast(inputs[floats], dtype)
    if library.is_transformed(inputs):
        return _run_transformed(library, Call(name, flags, tolerance, statuses), inputs, out)
    return execute(library, operation, inputs, out, flags, tolerance, statuses)


def run_one(name: str, flags: int, given: Sequence[Any], out: Any, return_info: bool) -> Any:
    """The same for an operation with one result, as the public functions return it."""
    result, info = run(name, flags, given, out, return_info)
    return (result, info) if return_info else result
