"""The library's table of batched operations, and the description of a call."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _native

# The flags of tw_options.
UPPER, TRANSPOSE, UNIT_DIAGONAL, COMPLETE, VECTORS, ONE_BASED, PROPER = 1, 2, 4, 8, 16, 64, 128
UNPIVOTED, CONJUGATE = 256, 512

# A product's flags are these and its precision.
CONJUGATE_A, CONJUGATE_B = 4, 8

# What becomes of the statuses. Exported PyTorch programs hold these numbers, and the flags.
IGNORE, REPORT, RAISE = 0, 1, 2


@dataclass(frozen=True, slots=True)
class Operand:
    name: str
    axes: str  # after the batch, as in "nk"; p is min(m, n)
    is_index: bool = False
    is_optional: bool = False
    is_real: bool = False  # even for complex matrices
    dtype: str = ""  # NumPy's name for it, where the first input does not decide it


@dataclass(frozen=True, slots=True)
class Operation:
    number: int  # its row in the library's table, or -1
    failure: str | None  # what a matrix with a non-zero status is, if that is a failure
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    cols: int = 0  # the bit of the output of that name, among the operands, or 0
    info: int = 0
    sizes: tuple[tuple[str, int], ...] = ()  # of the axes that are fixed, by their letters
    options: int = 0  # the flags that it takes

    def shapes(self, inputs: Sequence[Any], broadcast: Callable[..., Any]) -> list[tuple[Any, ...]]:
        """Return the outputs' shapes for inputs that fit, even if their sizes are symbols."""
        sizes: dict[str, Any] = dict(self.sizes)
        batches = []
        for operand, x in zip(self.inputs, inputs, strict=False):
            rank = len(x.shape) - len(operand.axes)
            batches.append(x.shape[:rank])
            sizes.update(zip(operand.axes, x.shape[rank:], strict=True))
        if any("p" in output.axes for output in self.outputs):  # comparing symbols constrains them
            sizes["p"] = min(sizes["m"], sizes["n"])
        batch = broadcast(*batches)
        return [(*batch, *map(sizes.get, output.axes)) for output in self.outputs]


class Call(NamedTuple):
    """All of a call but its arrays."""

    name: str
    flags: int = 0
    scalar: float = -1.0  # the tolerance of a rank, or the alpha of a product
    statuses: int = IGNORE
    program: str = ""  # the text of a fused call's

    def gives(self) -> list[bool]:
        """Return whether the caller gets each output."""
        optional = {"info": self.statuses == REPORT, "cols": bool(self.flags & COMPLETE)}
        return [optional.get(output.name, True) for output in operation_of(self).outputs]


def _row(
    number: int, failure: str | None, options: int, inputs: int, described: Sequence[Any]
) -> Operation:
    operands = tuple(itertools.starmap(Operand, described))
    bits = {operands[i].name: 1 << i for i in range(inputs, len(operands))}
    optional = bits.get("cols", 0), bits.get("info", 0)
    return Operation(
        number, failure, operands[:inputs], operands[inputs:], *optional, options=options
    )


OPERATIONS = {row[0]: _row(i, *row[1:]) for i, row in enumerate(_native.operations())}
OPERATIONS["matmul"] = Operation(
    -1, None, (Operand("a", "mk"), Operand("b", "kn")), (Operand("the product", "mn"),)
)


def program_of(call: Call) -> Any:
    from ._fuse._program import parse

    return parse(call.program)


def operation_of(call: Call) -> Operation:
    operation: Operation = program_of(call).operation if call.program else OPERATIONS[call.name]
    return operation


def is_set(name: str, value: object) -> bool:
    """LAPACK's "L" and "N" are true in Python, and would select the opposite."""
    if isinstance(value, str) and value[:1].upper() in ("L", "N"):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def is_true(name: str, value: object) -> bool:
    """For a flag that no string names, though any would be true."""
    if isinstance(value, str):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)
