"""The structure of a function's results, as plain tuples that torch.compile can hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._libraries import CONTAINERS
from ._namespace import copy
from ._trace import Trace
from ._value import EMPTY, Value, lift


def template_of(x: Any, results: list[Value], classes: list[type], trace: Trace) -> Any:
    """Appends x's arrays to the results, and the classes of its named tuples to those."""
    if isinstance(x, Value) or (hasattr(x, "shape") and not isinstance(x, np.generic)):
        results.append(copy(lift(trace, x)))
        if results[-1].number == EMPTY:
            raise ValueError("a fused function's results cannot be empty")
        return "result", len(results) - 1, ()
    if x is None or isinstance(x, int | float | complex | str | np.generic):
        return "fixed", x, ()
    kind, about, parts = _opened(x, classes)
    return kind, about, tuple(template_of(y, results, classes, trace) for y in parts)


def _opened(x: Any, classes: list[type]) -> tuple[str, Any, Any]:
    if isinstance(x, dict):
        return "dict", tuple(x), x.values()
    if hasattr(x, "_fields"):
        classes += [] if type(x) in classes else [type(x)]
        return "named", classes.index(type(x)), x
    if isinstance(x, tuple | list):
        return "tuple" if isinstance(x, tuple) else "list", None, x
    for i, (container, flatten, _) in enumerate(CONTAINERS):
        if isinstance(x, container):
            parts, context = flatten(x)
            return "container", (i, context), parts
    raise TypeError(
        f"a fused function returns arrays, or tuples, lists and dicts of them: not {x!r}"
    )


def rebuilt(template: Any, results: Sequence[Any], classes: Sequence[type]) -> Any:
    kind, about, rest = template
    if kind in ("result", "fixed"):
        return results[about] if kind == "result" else about
    parts = [rebuilt(x, results, classes) for x in rest]
    if kind == "container":
        return CONTAINERS[about[0]][2](about[1], parts)
    if kind == "dict":
        return dict(zip(about, parts, strict=True))
    return classes[about](*parts) if kind == "named" else tuple(parts) if kind == "tuple" else parts
