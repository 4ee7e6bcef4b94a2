"""The decorator."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast

from .._batched import run
from .._devices import label
from .._libraries import Library
from .._libraries._base import DTYPES, is_complex_valued
from .._matmul import PRECISIONS, matmul
from .._operations import IGNORE, RAISE, REPORT, Call
from . import _namespace as xp
from ._arguments import Arguments
from ._compiled import batch_of
from ._parts import part_of
from ._program import parse
from ._templates import rebuilt, template_of
from ._trace import Trace, dtype_of
from ._tracer import Tracer
from ._value import INTEGER, Value, lift

ALONE = "since a large matrix serves many small ones"


class FusedFunction(Protocol):
    def __call__(self, *arguments: Any, return_info: bool = ..., **named: Any) -> Any: ...
    def explain(self, *arguments: Any, **named: Any) -> str: ...


def _run_part(library: Library, call: Any, inputs: list[Any], statuses: int) -> Sequence[Any]:
    name, flags, scalar, text = call
    if name == "matmul":
        return [matmul(*inputs, precision=list(PRECISIONS)[flags])]
    if not text:
        return run(name, flags, inputs, None, True, scalar)
    if library.is_transformed(inputs):
        return library.framework().run(Call(name, flags, scalar, statuses, text), inputs)
    return parse(text).compiled.run(library, statuses, *inputs)


def run_flat(arguments: Arguments, return_info: bool, patterns: Any = None) -> tuple[Any, Any]:
    """Return the results and then the statuses or None, and the template."""
    _, parts, results, failure, template = arguments.lay_out(patterns)
    held: dict[int, Any] = {}
    info = None
    for call, sources, outputs, _, reports in parts:
        statuses = (
            IGNORE if not reports else REPORT if return_info else RAISE if failure else IGNORE
        )
        if outputs or statuses:
            found = _run_part(arguments.library, call, arguments.inputs(sources, held), statuses)
            for (key, _, _), x in zip(outputs, found, strict=False):
                held[key] = x
            info = found[-1] if reports else info
    return (
        *[arguments.result(held[key], kind, bool(failure)) for key, kind in results],
        info,
    ), template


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
    fills = {"f": xp.nan, "c": complex(xp.nan, xp.nan), "i": -1, "b": False}
    filled = [xp.where(info != 0, fills[x.numpy_dtype.kind], x) for x in results]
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
    library, lines, held = given.library, [], dict[int, Any]()
    _, parts, _, failure, _ = given.lay_out()
    arrays = [given.given[i] for i in given.arrays]
    if any(map(library.takes_constants, arrays)):
        raise TypeError("explain needs real arrays; call it outside jit, vmap and grad")
    whole = batch_of(tuple(x.shape[:-2] for x in arrays))
    for (name, _, _, text), sources, outputs, pattern, reports in parts:
        inputs, batch = given.inputs(sources, held), part_of(whole, pattern)
        if outputs or (reports and failure):
            is_complex = any(x[2] for x in outputs) or any(map(is_complex_valued, inputs))
            place = label(library.device(inputs[0]))
            dtype = dtype_of(DTYPES[given.program_type], is_complex)
            lines.append(f"a batch of shape {batch} on {place}, in {dtype}:")
            said = (
                parse(text).compiled.explain(library, inputs, *gpu)
                if text
                else f"an ordinary call ({name}), {ALONE}"
            )
            lines += [f"  {line}" for line in said.splitlines()]
        for key, item, is_complex in outputs:  # those of steps stand in for later parts' inputs
            if key >= 0:
                like, own = inputs[0], given.dtype(given.program_type, is_complex)
                held[key] = library.finish(library.empty(like, (*batch, *item), own), like)
    return "\n".join(lines)


def fuse(function: Callable[..., Any]) -> FusedFunction:
    """Run a function of small matrices over a batch in one pass, as one kernel on a GPU.

    Its arguments are arrays whose last two axes are a matrix, and numbers; a vector is a column.
    Leading axes broadcast. The function sees one item's matrices, and is traced once for each set
    of shapes and types. It may use tilework's batched calls, @, arithmetic, comparisons, .mT,
    .mH, constant slices, loops of a fixed length, and the functions of x.__array_namespace__().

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
