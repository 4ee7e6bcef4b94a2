"""The decorator."""

import functools
import sys
from collections.abc import Callable
from typing import Any, Protocol, cast

from .._devices import label
from .._libraries import Library
from .._libraries._base import INDEX
from .._operations import IGNORE, RAISE, REPORT, Call
from . import _namespace as xp
from ._arguments import Arguments
from ._program import parse
from ._templates import rebuilt, template_of
from ._trace import Trace
from ._tracer import Tracer
from ._value import INTEGER, Value, lift


class FusedFunction(Protocol):
    def __call__(self, *arguments: Any, return_info: bool = ..., **named: Any) -> Any: ...
    def explain(self, *arguments: Any, **named: Any) -> str: ...


def _exact(library: Library, x: Any, kind: str, can_fail: bool) -> Any:
    """Programs give Booleans and integers as floats, which are NaN for an item that fails."""
    if kind == "b":
        return x == 1
    return library.cast(library.without_nan(x) if can_fail else x, library.dtypes[INDEX])


def run_flat(arguments: Arguments, return_info: bool) -> tuple[tuple[Any, ...], Any]:
    """Return the results and then the statuses or None, and the template."""
    parts, can_fail, template = arguments.lay_out()
    library, results, info = arguments.library, {}, None
    statuses = REPORT if return_info else RAISE if can_fail else IGNORE
    for text, places, own, kinds in parts:
        if own or statuses:
            inputs = arguments.inputs(places)
            if library.is_transformed(inputs):
                outputs = library.framework().run(Call("fused", 0, -1.0, statuses, text), inputs)
            else:
                outputs = parse(text).compiled.run(library, statuses, *inputs)
            for i, kind, x in zip(own, kinds, outputs, strict=False):
                results[i] = x if kind == "f" else _exact(library, x, kind, can_fail)
            info = outputs[-1] if statuses else info
        statuses = IGNORE
    return (*[results[i] for i in range(len(results))], info), template


def _inlined(tracer: Tracer, arguments: Any, named: Any, return_info: bool) -> Any:
    """Within another fused function."""
    trace, results = Trace.current(), list[Value]()
    before = len(trace.checks)
    result = tracer.function(*arguments, **named)
    if not return_info:
        return result
    info = lift(trace, 0)
    for number in trace.checks[before:]:
        info = xp.where(info != 0, info, Value(trace, number, (), INTEGER))
    del trace.checks[before:]
    template = template_of(result, results, tracer.classes, trace)
    fills = {"f": xp.nan, "i": -1, "b": False}
    filled = [xp.where(info != 0, fills[x.dtype.kind], x) for x in results]
    return rebuilt(template, filled, tracer.classes), info


def _call(tracer: Tracer, arguments: Any, named: Any, return_info: bool) -> Any:
    given = [*arguments, *named.values()]
    lazy = getattr(sys.modules.get("dask.array"), "Array", Value)
    for x in given:
        if isinstance(x, Value):
            return _inlined(tracer, arguments, named, return_info)
        if isinstance(x, lazy):
            from ..dask._fused import map_fused

            return map_fused(tracer, given, tuple(named), return_info)
    results, template = run_flat(Arguments(tracer, given, tuple(named)), return_info)
    result = rebuilt(template, results, tracer.classes)
    return (result, results[-1]) if return_info else result


def explain(tracer: Tracer, gpu: tuple[int, ...], /, *arguments: Any, **named: Any) -> str:
    """Say how a call with these arguments runs, and why. It compiles, but runs nothing."""
    named.pop("return_info", None)
    given = Arguments(tracer, [*arguments, *named.values()], tuple(named))
    library, lines = given.library, []
    for text, places, own, _ in given.lay_out()[0]:
        inputs, program = given.inputs(places), parse(text)
        if any(library.is_traced(x) and not hasattr(x, "data_ptr") for x in inputs):
            raise TypeError("explain needs real arrays; call it outside jit, vmap and grad")
        results = f"result{'s' * (len(own) > 1)} {', '.join(map(str, own))}" if own else "statuses"
        lines.append(f"{results} on {label(library.device(inputs[0]))}, in {program.dtype}:")
        lines += [f"  {x}" for x in program.compiled.explain(library, inputs, *gpu).splitlines()]
    return "\n".join(lines)


def fuse(function: Callable[..., Any]) -> FusedFunction:
    """Run a function of small matrices over a batch in one pass, as one kernel on a GPU.

    Its arguments are arrays whose last two axes are a matrix, and numbers; a vector is a column.
    Leading axes broadcast. The function sees one item's matrices, and is traced once for each set
    of shapes and types. It may use tilework's batched calls, @, arithmetic, comparisons, .mT,
    constant slices, loops of a fixed length, and the functions of x.__array_namespace__().

    An item fails if one of those calls would raise for it. With return_info=True the fused function
    returns (result, info) instead of raising, with NaN for each failed item. Its method `explain`
    takes the same arguments, and says how the call runs.
    """
    tracer = Tracer(function)

    @functools.wraps(function)
    def fused(*arguments: Any, return_info: bool = False, **named: Any) -> Any:
        return _call(tracer, arguments, named, return_info)

    vars(fused)["explain"] = functools.partial(explain, tracer, ())
    return cast(FusedFunction, fused)
