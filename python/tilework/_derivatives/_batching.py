"""vmap: the mapped axis becomes the first batch axis."""

from typing import Any

from .._operations import Call, operation_of
from ._rule import Arrays, Framework


def with_mapped_axis(framework: Framework, call: Call, inputs: Arrays, axes: Arrays) -> list[Any]:
    """`axes` has each input's mapped axis, or None. Every output then has it first."""
    given = list(zip(operation_of(call).inputs, inputs, axes, strict=False))
    for operand, x, axis in given:  # or the mapped axis would pass for one of a matrix
        if x.ndim - (axis is not None) < len(operand.axes):
            raise ValueError(f"within vmap, {operand.name} has too few axes to hold matrices")
    rank = max(x.ndim - len(operand.axes) - (axis is not None) for operand, x, axis in given)
    arrays = []
    for operand, x, axis in given:
        x = x[None] if axis is None else framework.move_axes(x, axis, 0)
        padding = (1,) * (1 + rank + len(operand.axes) - x.ndim)
        arrays.append(x.reshape((x.shape[0], *padding, *x.shape[1:])) if padding else x)
    # Permutations do not broadcast against their factors.
    if any(operand.is_index for operand, _, _ in given):
        tied = [i for i, (operand, _, _) in enumerate(given) if "k" not in operand.axes]
        for size in [arrays[i].shape[0] for i in tied if axes[i] is not None][:1]:
            for i in tied:
                arrays[i] = framework.xp.broadcast_to(arrays[i], (size, *arrays[i].shape[1:]))
    return arrays
