"""Where a program's input comes from at run time. A source is a plain tuple:

(ARGUMENT, place)    (HELD, step) for an earlier part's output    (LITERAL, number)
(name, sources...)   for one of the operators below
"""

import operator
from typing import Any

Source = tuple[Any, ...]
ARGUMENT, HELD, LITERAL, TRANSPOSED = "argument", "held", "literal", "transposed"

# Python does the arithmetic among numbers, in its own precision.
OPERATORS: dict[str, Any] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "negative": operator.neg,
    "abs": operator.abs,
    "real": lambda x: x.real,
    "imag": lambda x: x.imag,
    "conj": lambda x: x.conjugate(),
    "conjugate": lambda x: x.conjugate(),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}


def places_in(source: Source) -> list[int]:
    """Return the arguments that it reads, each as often as it does."""
    if source[0] in OPERATORS:
        return [place for part in source[1:] for place in places_in(part)]
    return [source[1]] if source[0] == ARGUMENT else []


def evaluate(source: Source, arguments: list[Any], held: dict[int, Any]) -> Any:
    kind, first = source[0], source[1]
    if kind in (ARGUMENT, HELD, LITERAL):
        return arguments[first] if kind == ARGUMENT else held[first] if kind == HELD else first
    parts = [evaluate(part, arguments, held) for part in source[1:]]
    return parts[0].swapaxes(-1, -2) if kind == TRANSPOSED else OPERATORS[kind](*parts)
