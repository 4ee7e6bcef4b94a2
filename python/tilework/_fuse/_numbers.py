"""A number among a fused function's arguments. It stays one of Python's until it meets an array."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ._sources import LITERAL, OPERATORS, Source, places_in
from ._trace import NeedsNumbers, Trace
from ._value import EMPTY, Value

LONGEST = 200  # characters of a formula; a longer one, as from a loop, goes on within the program


class Number(Value):
    def __init__(self, trace: Trace, source: Source, kind: type) -> None:
        super().__init__(trace, EMPTY, (), np.dtype(kind))
        self.source, self.kind = source, kind

    @property
    def number(self) -> int:
        return self.trace.input_for(self.source, (), self.is_complex())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that isinstance and numpy.isscalar answer as they would undecorated."""
        return self.kind

    def _refuse(self, message: str) -> NoReturn:
        raise NeedsNumbers(*places_in(self.source))

    def overwritten(self) -> None:
        """+= makes a new number."""


def among_numbers(name: str, arguments: Sequence[Any], is_supported: bool) -> Number | None:
    """Return the result of a function of numbers alone, if that is to be a number too."""
    numbers = [x for x in arguments if type(x) is Number]
    others = [x for x in arguments if type(x) is not Number]
    if not numbers or not all(x is None or np.isscalar(x) for x in others):
        return None
    if not is_supported or any(x is None or isinstance(x, str) for x in others):
        raise NeedsNumbers(*(place for x in numbers for place in places_in(x.source)))
    plain: list[Any] = [x if type(x) is Number else np.asarray(x).item() for x in arguments]
    source = name, *(x.source if type(x) is Number else (LITERAL, x) for x in plain)
    if name not in OPERATORS or len(str(source)) > LONGEST:
        return None
    sample = OPERATORS[name](*(getattr(x, "kind", type(x))(1) for x in plain))
    return Number(numbers[0].trace, source, type(sample * 1.0 if name == "power" else sample))
