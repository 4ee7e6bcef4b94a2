"""Runs a function on values."""

import contextlib
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._numbers import Number
from ._sources import ARGUMENT
from ._templates import template_of
from ._trace import PYTORCH, NeedsNumbers, Trace
from ._value import Value

LIBRARIES = ("tilework", "numpy", "torch", "jax", "jaxlib", "cupy", "contextlib")
ARRAY, NUMBER, FIXED = "array", "number", "fixed"
COMPLEX = "F"  # the kind of a complex argument or result
NUMBER_CLASSES = {"i": int, "f": float, COMPLEX: complex}


class Argument(NamedTuple):
    """All that a trace depends on."""

    role: str
    about: Any  # an array's item shape, or the value of what is fixed
    kind: Any  # a character of NumPy's for a type, or the classes of what is fixed


class Traced(NamedTuple):
    trace: Trace
    results: list[Value]
    template: Any


@contextlib.contextmanager
def naming_the_line() -> Iterator[None]:
    """Adds the innermost line of the user's code to an error's message."""
    try:
        yield
    except Exception as error:
        lines = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES
        ]
        if lines and len(error.args) == 1 and isinstance(error.args[0], str):
            cause = f" ({error.__cause__})" if error.__cause__ else ""  # NumPy wraps some of ours
            source = linecache.getline(*lines[-1]).strip()
            where = "{}:{}".format(*lines[-1]) + ": " * bool(source) + source
            error.args = (f"{error.args[0]}{cause}\n  while tracing {where}",)
        raise


def _setting_for(library: str) -> Any:
    """The function's own no_grad then shows, and JAX's constants are not traced."""
    if library == PYTORCH:
        return sys.modules["torch"].enable_grad()
    return (
        sys.modules["jax"].ensure_compile_time_eval()
        if library == "JAX"
        else contextlib.nullcontext()
    )


def trace_function(
    function: Callable[..., Any],
    arguments: Sequence[Argument],
    names: Sequence[str],
    trace: Trace,
    classes: list[type],
) -> Traced | tuple[int, ...]:
    """The last arguments have those names. Where the function needs the values of some that are
    numbers, this returns their places instead."""
    given, results = list[Any](), list[Value]()
    for place, (role, about, kind) in enumerate(arguments):
        if role == ARRAY:
            number = trace.input_for((ARGUMENT, place), about, kind == COMPLEX)
            given.append(Value(trace, number, about, np.dtype(kind)))
        elif role == NUMBER:
            trace.numbers.add(place)
            given.append(Number(trace, (ARGUMENT, place), NUMBER_CLASSES[kind]))
        else:
            given.append(about)
    count = len(given) - len(names)
    try:
        with trace.as_current(), _setting_for(trace.library), naming_the_line():
            returned = function(*given[:count], **dict(zip(names, given[count:], strict=True)))
            template = template_of(returned, results, classes, trace)
    except NeedsNumbers as needed:
        return tuple(set(needed.args))
    return Traced(trace, results, template)
