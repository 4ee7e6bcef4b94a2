"""The arguments of a fused call. torch.compile can follow all that is done here."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._batched import with_constants
from .._libraries import library_of
from .._operations import Operand, Operation
from ._tracer import Tracer, layout_of
from ._tracing import ARRAY, FIXED, NUMBER, SPARE, Pattern

NUMBERS = (int, float, np.integer, np.floating)
SCALARS = (int, float, np.generic)


def _is_compiling() -> bool:
    return "torch._dynamo" in sys.modules and bool(
        sys.modules["torch"].compiler.is_dynamo_compiling()
    )


def _known(number: Any) -> Any:
    """torch.compile may have made a symbol of it."""
    if _is_compiling():
        return sys.modules["torch"].fx.experimental.symbolic_shapes.guard_scalar(number)
    return number


def is_array(x: Any) -> bool:
    return not isinstance(x, SCALARS) and (hasattr(x, "shape") or isinstance(x, list))


class Arguments:
    """A call's arguments, in one library."""

    def __init__(self, tracer: Tracer, given: list[Any], names: tuple[str, ...]) -> None:
        self.tracer, self.given, self.names = tracer, given, names
        self.arrays = [i for i, x in enumerate(given) if is_array(x)]
        if not self.arrays:
            raise TypeError("a fused function needs an array among its arguments")
        self.library = library = library_of(given[self.arrays[0]])
        if any(library_of(given[i]) is not library for i in self.arrays):
            operands = tuple(Operand(self.name(i), "") for i in self.arrays)
            arrays = [given[i] for i in self.arrays]
            self.library, arrays = with_constants(Operation(-1, None, operands, ()), arrays)
            for i, x in zip(self.arrays, arrays, strict=True):
                given[i] = x

    def name(self, place: int) -> str:
        if place >= len(self.given) - len(self.names):
            return self.names[place - len(self.given)]
        positional = self.tracer.positional
        return positional[place] if place < len(positional) else f"argument {place}"

    def describe(self) -> tuple[list[Any], int, tuple[Any, ...]]:
        """Return what a trace depends on, the float type, and the patterns of the batch axes. Only
        matrices of floats decide the type, unless there are none."""
        library, patterns, floats, others = self.library, [], [0], [0]
        described: list[Any] = []
        is_compiling = _is_compiling()
        for i, x in enumerate(self.given):
            pattern: Pattern = ()
            if i in self.arrays:
                name = self.name(i)
                x = self.given[i] = library.accept(x, name)
                shape, kind = x.shape, library.kind(x)
                (floats if kind == "f" and shape else others).append(library.float_type(x, name))
                item = tuple([_known(n) for n in shape[-2:]] if is_compiling else shape[-2:])
                if len(item) == 1 or 0 in item:
                    raise _not_matrices(name, shape)
                described.append((ARRAY, item, kind))
                pattern = tuple([1 if size == 1 else 2 for size in shape[:-2]])
            elif isinstance(x, NUMBERS) and not isinstance(x, bool):
                described.append((NUMBER, (), "i" if isinstance(x, int | np.integer) else "f"))
            else:
                _check_fixed(x, self.name(i))
                described.append((FIXED, x, type(x).__name__))
            patterns.append(pattern)
        return described, max(floats) or max(others), tuple(patterns)

    def lay_out(self) -> tuple[Any, bool, Any]:
        """Return the parts, whether items can fail, and the results' template."""
        described, self.number, patterns = self.describe()
        while True:
            key = tuple(described), self.names, self.number, patterns
            needed, parts, can_fail, template = layout_of(self.tracer.token, *key)
            if not needed:
                return parts, can_fail, template
            for i in needed:
                described[i] = FIXED, _known(self.given[i]), described[i][2]

    def inputs(self, places: Sequence[int]) -> list[Any]:
        library, like = self.library, self.given[self.arrays[0]]
        dtype = library.dtypes[self.number]
        return [
            library.cast(self.given[i], dtype)
            if i in self.arrays
            else library.number(like, 0 if i == SPARE else self.given[i], dtype)
            for i in places
        ]


def _not_matrices(name: str, shape: Any) -> ValueError:
    cause = (
        f"a vector is a column, so pass {name}[..., None]" if len(shape) == 1 else "none is empty"
    )
    return ValueError(
        f"{name} has shape {tuple(shape)}, but a fused function takes matrices: {cause}"
    )


def _check_fixed(x: Any, name: str) -> None:
    """It becomes part of a trace, so it must not change."""
    if isinstance(x, complex | np.complexfloating):
        raise TypeError(f"{name} is complex, but only real numbers are supported")
    if isinstance(x, tuple):
        for item in x:
            _check_fixed(item, name)
    elif is_array(x) or isinstance(x, dict | set):
        raise TypeError(f"{name} holds a {type(x).__name__}; pass each array or number by itself")
