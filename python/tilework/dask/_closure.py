"""Closure counts by source ranges: each task counts the pairs whose source is in its range."""

from typing import Any

from dask.delayed import Delayed, delayed

from .. import _devices
from .._arguments import integer
from .._closure import closure
from .._graph import Graph, as_graph
from .._sparse import Path
from ._panels import RowPanels


def _count_or_graph(graph: Any, device: str | None, options: dict[str, Any]) -> int | Graph:
    """A closure that one worker can hold is counted as it is made, and needs no source ranges."""
    own = as_graph(graph) if device is None else as_graph(graph).to(device)
    made = closure(own, **options)
    return made.count() if made._is_counted else own


def _count_strip(work: int | Graph, strip: int, strips: int, options: dict[str, Any]) -> int:
    if isinstance(work, int):
        return 0 if strip else work
    first, end = (work.node_count * edge // strips for edge in (strip, strip + 1))
    options = {**options, "path": "sparse"}
    return closure(work, **options).count(range(first, end))


def closure_count(
    graph: Any,
    *,
    steps: int | None = None,
    reflexive: bool = False,
    memory: int | None = None,
    path: Path = "auto",
    strips: int = 16,
    device: str | None = None,
) -> Delayed:
    """Return tilework.closure(graph, ...).count() as a Delayed, shared among `strips` tasks.

    `graph` may also be RowPanels, or a Delayed or a Future. Each task needs the whole graph, and
    `memory` is its budget. With a `device` such as "cuda", each worker counts there.
    """
    if integer(strips, "strips") < 1:
        raise ValueError(f"strips must be at least 1, not {strips}")
    if device is not None:
        _devices.number(device)
    options: dict[str, Any] = {
        "steps": steps,
        "reflexive": reflexive,
        "memory": memory,
        "path": path,
    }
    closure(Graph([], [0]), **options)  # checks them now
    whole = graph._whole() if isinstance(graph, RowPanels) else graph
    work = delayed(_count_or_graph)(whole, device, options)
    counts = [delayed(_count_strip)(work, strip, strips, options) for strip in range(strips)]
    return delayed(sum)(counts)
