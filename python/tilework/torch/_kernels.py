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
from .._operations import OPERATIONS, RAISE, Call, program_of
from ._prepared import BySignature, Declined, Function, Prepared, maker

MOST_PREPARED = 1 << 26  # entries of a result; beyond it the host's memory is checked


class WithinOperator(Torch):
    """As for a built-in operator, the caller answers for tensors from another stream."""

    frees_safely = True


WITHIN_OPERATOR = WithinOperator()


def _run(call: Call, *inputs: Any) -> Sequence[Any]:
    if call.name == "matmul":
        a, b = inputs
        return (multiply(WITHIN_OPERATOR, a, b, None, call.flags, call.scalar, 0),)
    operation = OPERATIONS[call.name]
    dense = [x if x.is_floating_point() else x.contiguous() for x in inputs]
    return execute(WITHIN_OPERATOR, operation, dense, None, call.flags, call.scalar, call.statuses)


def _prepare(call: Call, *inputs: Any) -> Prepared:
    """Whatever may raise is left to `_run`, which names the cause."""
    operation, first = OPERATIONS[call.name], inputs[0]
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
        maker(first, shape, torch.int32 if output.is_index else None) if gives else None
        for output, shape, gives in zip(operation.outputs, shapes, call.gives(), strict=True)
    ]
    count = len(operation.inputs)
    operands = *range(len(inputs)), *[None] * (count - len(inputs)), *outputs
    results = tuple(range(count, len(operands)))
    return Prepared(operation.number, call.flags, call.scalar, operands, 0, False, results)


@functools.lru_cache(256)
def kernel_for(call: Call) -> Function:
    """Return a function from the inputs to the outputs, with None for those not given."""
    if call.program:
        return functools.partial(program_of(call).compiled.run, WITHIN_OPERATOR, call.statuses)
    threads = functools.partial(getattr, _devices, "thread_count")
    run = functools.partial(_run, call)
    return BySignature(functools.partial(_prepare, call), run, run, threads, {}, []).function()
