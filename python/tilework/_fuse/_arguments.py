"""The arguments of a fused call. torch.compile can follow all that is done here."""

import enum
import sys
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._batched import with_constants
from .._libraries import library_of
from .._libraries._base import COMPLEX64, REAL_TYPE, promoted
from .._operations import Operand, Operation
from ._parts import Pattern
from ._sources import Source, evaluate
from ._tracer import Tracer, layout_of
from ._tracing import ARRAY, COMPLEX, FIXED, NUMBER

COMPLEX_NUMBERS = (complex, np.complexfloating)
NUMBERS = (int, float, np.integer, np.floating)
SCALARS = (int, float, complex, np.generic)
UNCHANGING = (*SCALARS, str, enum.Enum, types.FunctionType, types.BuiltinFunctionType, np.ufunc)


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

    def describe(self) -> tuple[list[Any], tuple[Pattern, ...], tuple[bool, ...]]:
        """Return what a trace depends on, the patterns of the batch axes, and whether each argument
        may be differentiated. Only float and complex matrices decide the results' precision, unless
        there are none. Integers may widen that of the arithmetic, in which they must be exact."""
        library, patterns, traced, is_compiling = self.library, [], [], _is_compiling()
        described: list[Any] = []
        floats, integers, others = 0, 0, 0
        for i, x in enumerate(self.given):
            pattern: Pattern = ()
            if i in self.arrays:
                name = self.name(i)
                x = self.given[i] = library.accept(x, name)
                shape, kind, number = x.shape, library.kind(x), library.float_type(x, name)
                if number in REAL_TYPE:
                    kind, number = COMPLEX, REAL_TYPE[number]
                floats = max(floats, number) if kind in ("f", COMPLEX) and shape else floats
                integers = max(integers, number) if kind in "iq" and shape else integers
                others = max(others, number)
                item = tuple([_known(n) for n in shape[-2:]] if is_compiling else shape[-2:])
                if len(item) == 1 or 0 in item:
                    raise _not_matrices(name, shape)
                described.append((ARRAY, item, kind))
                pattern = tuple([1 if size == 1 else 2 for size in shape[:-2]])
            elif isinstance(x, NUMBERS) and not isinstance(x, bool):
                described.append((NUMBER, (), "i" if isinstance(x, (int, np.integer)) else "f"))
            elif isinstance(x, COMPLEX_NUMBERS):
                described.append((NUMBER, (), COMPLEX))
            else:
                described.append((FIXED, x, _classes_of(x, self.name(i))))
            patterns.append(pattern)
            traced.append(i in self.arrays and library.may_be_varied(x))
        self.result_type = floats or others
        self.program_type = max(self.result_type, integers)
        return described, tuple(patterns), tuple(traced)

    def lay_out(self, patterns: Any = None) -> tuple[Any, ...]:
        """Return the fields of a Layout. A chunk is given the patterns of its whole arrays."""
        described, self.patterns, traced = self.describe()
        while True:
            key = tuple(described), self.names, self.program_type, self.library.name
            layout = layout_of(self.tracer.token, *key, patterns or self.patterns, traced)
            if not layout[0]:
                return layout
            for i in layout[0]:
                described[i] = FIXED, _known(self.given[i]), described[i][2]

    def inputs(self, sources: Sequence[Source], held: dict[int, Any]) -> list[Any]:
        library, like = self.library, self.given[self.arrays[0]]
        real, inputs = library.dtypes[self.program_type], []
        for source in sources:
            x = evaluate(source, self.given, held)
            if isinstance(x, SCALARS):
                dtype = self.dtype(self.program_type, isinstance(x, COMPLEX_NUMBERS))
                inputs.append(library.number(like, x, dtype))
            else:
                is_complex = (
                    x.dtype is not real and library.float_type(x, "an argument") in REAL_TYPE
                )
                dtype = self.dtype(self.program_type, True) if is_complex else real
                inputs.append(library.cast(x, dtype))
        return inputs

    def dtype(self, real_type: int, is_complex: bool) -> Any:
        return self.library.dtypes[promoted(real_type, COMPLEX64) if is_complex else real_type]

    def result(self, x: Any, kind: str, can_fail: bool) -> Any:
        """Programs give Booleans and integers as floats, which are NaN for an item that fails."""
        if kind in ("f", COMPLEX):
            return self.library.cast(x, self.dtype(self.result_type, kind == COMPLEX))
        return x == 1 if kind == "?" else self.library.to_integers(x, kind == "q", can_fail)


def _not_matrices(name: str, shape: Any) -> ValueError:
    cause = (
        f"a vector is a column, so pass {name}[..., None]" if len(shape) == 1 else "none is empty"
    )
    return ValueError(
        f"{name} has shape {tuple(shape)}, but a fused function takes matrices: {cause}"
    )


def _classes_of(x: Any, name: str) -> Any:
    """For what becomes part of a trace, and so must not change. 1, 1.0 and True differ."""
    if isinstance(x, tuple):
        return tuple([_classes_of(item, name) for item in x])
    if x is not None and not isinstance(x, UNCHANGING):
        raise TypeError(
            f"{name} is or holds a {type(x).__name__}, which a fused function cannot follow; "
            "pass each array or number by itself, and make a method static"
        )
    return type(x).__name__
