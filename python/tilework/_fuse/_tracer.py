"""A function's traces, which are made once for each set of shapes and types."""

import inspect
import itertools
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from .._libraries._base import DTYPES
from ._parts import divide
from ._trace import Output, Trace
from ._tracing import COMPLEX, Argument, Traced, trace_function
from ._value import BOOLEAN, INTEGER, WIDE

KINDS = {BOOLEAN: "?", INTEGER: "i", WIDE: "q"}
MOST_KEPT = 256  # traces and layouts of one function

_tokens = itertools.count()
_by_token: "weakref.WeakValueDictionary[str, Tracer]" = weakref.WeakValueDictionary()


class Tracer:
    """A pickle has only the function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.token = function, f"fused {next(_tokens)}"
        parameters = inspect.signature(function).parameters.values()
        self.positional = tuple(x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD)
        if any(x.name == "return_info" for x in parameters):
            raise TypeError("a fused function gets return_info from the decorator; rename yours")
        self.traces: dict[Any, Traced | tuple[int, ...]] = {}
        self.layouts: dict[Any, tuple[Any, ...]] = {}
        self.classes: list[type] = []  # of the named tuples among its results
        _by_token[self.token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Tracer, (self.function,)


def _keep(kept: dict[Any, Any], key: Any, value: Any) -> None:
    if len(kept) >= MOST_KEPT:
        kept.clear()
    kept[key] = value


class Layout(NamedTuple):
    needed: tuple[int, ...]  # the places of numbers that must be fixed first; then that is all
    parts: tuple[Any, ...] = ()  # each has the fields of a Part
    results: tuple[tuple[int, str], ...] = ()  # the key that holds each, and its kind
    failure: str | None = None
    template: Any = ()


def layout_of(token: str, *key: Any) -> tuple[Any, ...]:
    """Return the fields of a Layout, in plain tuples, which torch.compile takes as constants."""
    tracer = _by_token[token]
    if found := tracer.layouts.get(key):
        return found
    arguments, names, dtype, library, patterns, are_traced = key
    traced = tracer.traces.get(key[:-2])
    if traced is None:
        described, trace = (
            [Argument(*x) for x in arguments],
            Trace(DTYPES[dtype].name, library=library),
        )
        traced = trace_function(tracer.function, described, names, trace, tracer.classes)
        _keep(tracer.traces, key[:-2], traced)
    layout = (
        _lay_out(traced, patterns, are_traced) if isinstance(traced, Traced) else Layout(traced)
    )
    _keep(tracer.layouts, key, tuple(layout))
    return tuple(layout)


def _lay_out(traced: Traced, patterns: Any, are_traced: Any) -> Layout:
    """It works on a copy, since other threads may be reading the trace."""
    trace = Trace(traced.trace.dtype, traced.trace.steps)
    trace.checks, trace.sources = traced.trace.checks, dict(traced.trace.sources)
    parts, keys = divide(
        trace, [Output(x.number, x.ndim) for x in traced.results], patterns, are_traced
    )
    kinds = [COMPLEX if x.is_complex() else KINDS.get(x.numpy_dtype, "f") for x in traced.results]
    return Layout(
        (),
        tuple(map(tuple, parts)),
        tuple(zip(keys, kinds, strict=True)),
        trace.failure(),
        traced.template,
    )


# As torch.compiler.assume_constant_result does, but without importing the compiler.
vars(layout_of)["_dynamo_marked_constant"] = True
