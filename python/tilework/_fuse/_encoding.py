"""Writes a program as the records that python/native/program.c reads. Exported JAX functions hold
them."""

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._libraries._base import DTYPES
from .._operations import Call
from ._calls import TRACING, operands_of
from ._namespace import largest
from ._trace import MOST_OPERANDS, Output, Step, Trace, dtype_of
from ._value import Value, as_kind, matrix_at

RECORD = struct.Struct("=13i28sd")
REAL = 1  # as tw_element

# As tw_step_kind.
_SERIES = {
    0: "input output check constant matmul call result slice transpose diagonal concat",
    12: "real imag",
    32: "negative abs sqrt exp log sin cos floor conj",
    64: "add subtract multiply divide power minimum maximum less less_equal equal complex",
    96: "where",
}
KINDS = {name: i for first, names in _SERIES.items() for i, name in enumerate(names.split(), first)}


def _expanded(trace: Trace) -> tuple[Trace, list[int]]:
    """Return the same in the library's own steps, and each step's number there."""
    plain = Trace(trace.dtype, expands=True)
    numbers: list[int] = []
    results: dict[int, Sequence[Value]] = {}
    for old, step in enumerate(trace.steps):
        operands = [numbers[n] for n in step.operands]
        if step.kind == "call":
            call = Call(*step.details[:3])
            results[old] = TRACING.all_results(call, operands_of(plain, step, operands))
            numbers.append(-1)
        elif step.kind == "result":
            result = results[step.operands[0]][step.details[0]]
            numbers.append(as_kind(result, step.is_complex).number)
        elif step.kind == "largest":
            numbers.append(largest(matrix_at(plain, operands[0]), step.shape).number)
        elif step.kind == "detach":
            numbers.append(operands[0])
        else:
            numbers.append(
                plain.add(
                    step.kind, operands, step.shape, *step.details, is_complex=step.is_complex
                )
            )
    return plain, numbers


def _record(step: Step, has_complex: bool) -> bytes:
    kind, details = KINDS[step.kind], step.details
    name, flags, tolerance = details[:3] if step.kind == "call" else ("", 0, 0.0)
    flags = details[0] if step.kind == "matmul" else flags
    if has_complex and step.kind in ("input", "constant") and not step.is_complex:
        flags = REAL
    kind += details[0] if step.kind == "concat" else 0
    index = details[0] if step.kind in ("input", "output", "result") else 0
    place = details if step.kind == "slice" else (0, 0, 0, 0)
    operands = [n + 1 for n in step.operands] + [0] * (MOST_OPERANDS - len(step.operands))
    record = RECORD.pack(
        kind, *operands, *step.shape, *place, index, flags, name.encode(), tolerance
    )
    return record + (np.array(details, float).tobytes() if step.kind == "constant" else b"")


def encode(trace: Trace, outputs: Sequence[Output], checks: Sequence[int]) -> NDArray[np.int64]:
    """The first word is the type. All inputs come before the outputs."""
    plain, numbers = _expanded(trace)
    for n in checks:
        plain.add("check", [numbers[n]], (0, 0))
    for n, ndim in outputs:
        plain.add("output", [numbers[n]], (0, 0), ndim)
    has_complex = any(x.is_complex for x in plain.steps)
    head = struct.pack("=q", DTYPES.index(dtype_of(trace.dtype, has_complex), 1))
    return np.frombuffer(head + b"".join(_record(x, has_complex) for x in plain.steps), np.int64)
