"""Runs a call on plain tensors, below PyTorch's dispatcher."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .. import _devices
from .._batched import execute
from .._libraries._torch import Torch
from .._matmul import multiply
from .._operations import (
    CONJUGATE,
    CONJUGATE_A,
    CONJUGATE_B,
    OPERATIONS,
    RAISE,
    Call,
    Operand,
    program_of,
)
from ._prepared import BySignature, Declined, Function, Prepared, maker

MOST_PREPARED = 1 << 26  # entries of a result; beyond it the host's memory is checked


class WithinOperator(Torch):
    """As for a built-in operator, the caller answers for tensors from another stream."""

    frees_safely = True


WITHIN_OPERATOR = WithinOperator()


def dtype_of(output: Operand, scalar: Any) -> Any:
    if output.is_index or output.dtype:
        return torch.int32 if output.is_index else getattr(torch, output.dtype)
    return scalar.to_real() if output.is_real else scalar


def _as_stored(call: Call, inputs: Sequence[Any]) -> tuple[Call, list[Any]]:
    """A view that stands for a conjugate becomes a flag where the call has one, or else a copy."""
    conjugating = [0] * len(inputs)
    if call.name == "matmul":
        conjugating = [CONJUGATE_A, CONJUGATE_B]
    elif not call.program:
        conjugating[0] = OPERATIONS[call.name].options & CONJUGATE
    flags, stored = call.flags, []
    for x, flag in zip(inputs, conjugating, strict=True):
        flags ^= flag * x.is_conj()
        stored.append((x.conj() if flag and x.is_conj() else x.resolve_conj()).resolve_neg())
    return call._replace(flags=flags), stored


def _are_lazy(inputs: Sequence[Any]) -> bool:
    for x in inputs:  # noqa: SIM110 (a generator takes longer)
        if x.is_conj() or x.is_neg():
            return True
    return False


def _run_as_stored(call: Call, *inputs: Any) -> Any:
    call, stored = _as_stored(call, inputs)
    return kernel_for(call)(*stored)


def _run(call: Call, *inputs: Any) -> Any:
    if _are_lazy(inputs):
        return _run_as_stored(call, *inputs)
    if call.program:
        return program_of(call).compiled.run(WITHIN_OPERATOR, call.statuses, *inputs)
    if call.name == "matmul":
        a, b = inputs
        return (multiply(WITHIN_OPERATOR, a, b, None, call.flags, call.scalar, 0),)
    operation = OPERATIONS[call.name]
    dense = [x.contiguous() if x.dtype is torch.int32 else x for x in inputs]
    return execute(WITHIN_OPERATOR, operation, dense, None, call.flags, call.scalar, call.statuses)


def _prepare(call: Call, *inputs: Any) -> Prepared | Function:
    """Whatever may raise is left to `_run`, which names the cause."""
    operation, first = OPERATIONS[call.name], inputs[0]
    if _are_lazy(inputs):
        return functools.partial(_run_as_stored, call)
    if call.statuses == RAISE or any(x.device != first.device for x in inputs):
        raise Declined
    if type(first) not in (torch.Tensor, torch.nn.Parameter):  # the results would be of its class
        raise Declined
    try:
        shapes = operation.shapes(inputs, np.broadcast_shapes)
    except ValueError:
        raise Declined from None
    if not math.prod(shapes[0]) or max(map(math.prod, shapes)) > MOST_PREPARED:
        raise Declined
    outputs = [
        maker(first, shape, dtype_of(output, first.dtype)) if gives else None
        for output, shape, gives in zip(operation.outputs, shapes, call.gives(), strict=True)
    ]
    count = len(operation.inputs)
    operands = *range(len(inputs)), *[None] * (count - len(inputs)), *outputs
    results = tuple(range(count, len(operands)))
    return Prepared(operation.number, call.flags, call.scalar, operands, 0, False, results)


@functools.lru_cache(256)
def kernel_for(call: Call) -> Function:
    """Return a function from the inputs to the outputs, with None for those not given."""
    run = functools.partial(_run, call)
    if call.program:
        return run
    threads = functools.partial(getattr, _devices, "thread_count")
    return BySignature(functools.partial(_prepare, call), run, run, threads, {}, []).function()
