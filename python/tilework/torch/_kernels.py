"""Runs a call on plain tensors, below PyTorch's dispatcher."""

from collections.abc import Sequence
from typing import Any

from .._batched import execute
from .._libraries._torch import Torch
from .._matmul import multiply
from .._operations import OPERATIONS, Call


class WithinOperator(Torch):
    """As for a built-in operator, the caller answers for tensors from another stream."""

    frees_safely = True


WITHIN_OPERATOR = WithinOperator()


def run_kernel(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    if call.name == "matmul":
        a, b = inputs
        return (multiply(WITHIN_OPERATOR, a, b, None, call.flags, call.scalar, 0),)
    operation = OPERATIONS[call.name]
    if operation.inputs[-1].is_index:
        inputs = [x if x.is_floating_point() else x.contiguous() for x in inputs]
    return execute(WITHIN_OPERATOR, operation, inputs, None, call.flags, call.scalar, call.statuses)
