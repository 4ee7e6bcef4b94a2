"""A function's traces, which are made once for each set of shapes and types."""

import inspect
import itertools
import weakref
from collections.abc import Callable
from typing import Any

from .._libraries._base import DTYPES
from ._tracing import Argument, Traced, divide, trace_function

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
        self.layouts: dict[Any, Any] = {}
        self.classes: list[type] = []  # of the named tuples among its results
        _by_token[self.token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Tracer, (self.function,)


def _keep(kept: dict[Any, Any], key: Any, value: Any) -> Any:
    if len(kept) >= MOST_KEPT:
        kept.clear()
    kept[key] = value
    return value


def layout_of(token: str, *key: Any) -> Any:
    """Return the places of the numbers that must be fixed, or else none and the parts, whether
    items can fail, and the results' template. All are plain tuples, since torch.compile takes them
    as constants."""
    tracer = _by_token[token]
    if found := tracer.layouts.get(key):
        return found
    arguments, names, dtype, patterns = key
    traced = tracer.traces.get(key[:-1])
    if traced is None:
        described = [Argument(*x) for x in arguments]
        traced = trace_function(
            tracer.function, described, names, DTYPES[dtype].name, tracer.classes
        )
        _keep(tracer.traces, key[:-1], traced)
    if not isinstance(traced, Traced):
        return _keep(tracer.layouts, key, (traced, (), False, ()))
    parts = tuple(map(tuple, divide(traced, patterns)))
    return _keep(tracer.layouts, key, ((), parts, bool(traced.trace.checks), traced.template))


# As torch.compiler.assume_constant_result does, but without importing the compiler.
vars(layout_of)["_dynamo_marked_constant"] = True
