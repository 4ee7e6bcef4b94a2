"""Runs a function on values, and lays its results out as programs."""

import contextlib
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._templates import template_of
from ._trace import NeedsNumbers, Output, Trace
from ._value import Value, as_matrix, lift

LIBRARIES = ("tilework", "numpy", "torch", "jax", "jaxlib", "cupy", "contextlib")
ARRAY, NUMBER, FIXED = "array", "number", "fixed"
SPARE = -1  # the place of a number that gives a program its device, if it has no other input


class Argument(NamedTuple):
    """All that a trace depends on."""

    role: str
    about: Any  # an array's item shape, or the value of what is fixed
    kind: str = "f"  # as in NumPy


class Traced(NamedTuple):
    trace: Trace
    places: tuple[int, ...]  # each input's among the arguments
    results: list[Value]
    template: Any


class Part(NamedTuple):
    """A program for the results that have the same batch axes."""

    text: str
    places: tuple[int, ...]  # of its inputs among the arguments
    results: tuple[int, ...]  # of its outputs among the results
    kinds: str  # of those, as in NumPy


@contextlib.contextmanager
def naming_the_line() -> Iterator[None]:
    """Adds the innermost line of the user's code to an error's message."""
    try:
        yield
    except Exception as error:
        lines = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(sys.exc_info()[2])
            if frame.f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES
        ]
        if lines and len(error.args) == 1 and isinstance(error.args[0], str):
            source = linecache.getline(*lines[-1]).strip()
            where = "{}:{}".format(*lines[-1])
            error.args = (f"{error.args[0]}\n  while tracing {where}{': ' * bool(source)}{source}",)
        raise


def trace_function(
    function: Callable[..., Any],
    arguments: Sequence[Argument],
    names: Sequence[str],
    dtype: str,
    classes: list[type],
) -> Traced | tuple[int, ...]:
    """The last arguments have those names. Where the function needs the values of some that are
    numbers, this returns their places instead."""
    trace, given = Trace(dtype), []
    places = tuple(i for i, x in enumerate(arguments) if x.role != FIXED)
    for role, about, kind in arguments:
        if role == FIXED:
            given.append(about)
            continue
        number = trace.add("input", (), as_matrix(about), len(about))
        given.append(Value(trace, number, about, np.dtype("?" if kind == "b" else kind)))
        trace.numbers.update([number] if role == NUMBER else [])
    trace.add("input", (), (1, 1), 0)  # the spare one
    count, results = len(given) - len(names), list[Value]()
    try:
        with trace.as_current(), naming_the_line():
            returned = function(*given[:count], **dict(zip(names, given[count:], strict=True)))
    except NeedsNumbers as needed:
        return tuple(places[n] for n in needed.args)
    template = template_of(returned, results, classes, trace)
    return Traced(trace, places, results, template)


Pattern = tuple[int, ...]  # a batch's shape, with 2 for each length that is not 1


def divide(traced: Traced, patterns: Sequence[Pattern]) -> tuple[Part, ...]:
    """A result has the batch axes of the arguments that it depends on, as it would undecorated. The
    first part has them all, and the statuses."""
    trace, places = traced.trace, traced.places
    outputs = [Output(x.number, x.ndim) for x in traced.results]

    def pattern_of(numbers: Sequence[int]) -> Pattern:
        return np.broadcast_shapes(*{patterns[places[n]] for n in trace.inputs_of(numbers)})

    numbers = [*(x.number for x in outputs), *trace.checks]
    groups: dict[Pattern, list[int]] = {pattern_of(numbers): []}
    for i, output in enumerate(outputs):
        groups.setdefault(pattern_of([output.number]), []).append(i)
    parts: list[Part] = []
    for members in groups.values():
        own, checks = [outputs[i] for i in members], () if parts else trace.checks
        kept = [] if members else trace.inputs_of(numbers)  # for the statuses' batch axes
        if not trace.inputs_of([*(x.number for x in own), *checks, *kept]):
            kept = [len(places)]
        text, used = trace.text(own or [Output(lift(trace, 0.0).number, 0)], checks, kept)
        kinds = "".join(traced.results[i].dtype.kind for i in members)
        parts.append(Part(text, tuple((*places, SPARE)[n] for n in used), tuple(members), kinds))
    return tuple(parts)
