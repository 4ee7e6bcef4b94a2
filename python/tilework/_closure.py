"""Transitive closures."""

import os
import sys
import threading
from collections.abc import Iterator
from typing import Any
from weakref import WeakSet

import numpy as np

from ._arguments import integer
from ._boolean import BitMatrix, blank_bits
from ._gpu_array import OWN
from ._graph import as_graph, steps_asked
from ._libraries import NUMPY, library_of
from ._names import Named
from ._pickling import Pickled
from ._placement import BOOL, export
from ._products import path_number
from ._sparse import Path
from ._storage import INDEX

_closures: "WeakSet[Closure]" = WeakSet()


def _recover_from_fork() -> None:
    """A question that another thread was asking never ends in the child. It leaves the lock held
    and may leave the closure's tables half written."""
    for own in _closures:
        # locked() is false until the thread that has won the lock gets the GIL back.
        if own._lock.acquire(blocking=False):
            own._lock.release()
        else:
            own._lock, own._made = threading.Lock(), None


os.register_at_fork(after_in_child=_recover_from_fork)


class Closure(Named, Pickled):
    """The pairs (u, v) for which a path leads from u to v, from `closure`."""

    def __init__(
        self, graph: Any, steps: int | None, reflexive: bool, path: Path, memory: int | None
    ) -> None:
        if memory is not None and integer(memory, "memory") <= 0:
            raise ValueError(f"memory must be a positive number of bytes, not {memory}")
        own = as_graph(graph)
        self._recipe: dict[str, Any] = {
            "graph": own,
            "steps": steps,
            "reflexive": reflexive,
            "path": path,
            "memory": memory,
        }
        self.node_count, self.device = own.node_count, own.device
        self._share_names(own)
        self._placement, self._lock = own._placement, threading.Lock()
        options = bool(reflexive), path_number(path), min(memory or 0, sys.maxsize)
        self._arguments = own._native, steps_asked(steps), *options
        self._made: Any = None
        self._native()
        _closures.add(self)

    def _native(self) -> Any:
        """It is made at once, and again under the lock if a fork has spoiled it."""
        if self._made is None:
            made = self._placement.context.closure_create(*self._arguments)
            self._made, self.is_whole, self._is_counted, self._bytes = made
        return self._made

    def _parts(self) -> dict[str, Any]:
        """The graph is far smaller than the pairs, and soon gives them again."""
        is_renamed = self.names is not self._recipe["graph"].names
        return self._recipe | ({"names": self.names} if is_renamed else {})

    def _restore(self, parts: dict[str, Any]) -> None:
        super()._restore({key: part for key, part in parts.items() if key != "names"})
        self.names = parts.get("names", self.names)

    def __sizeof__(self) -> int:
        return sys.getsizeof(self._recipe["graph"]) + self._bytes

    def __repr__(self) -> str:
        return f"<Closure of {self.node_count} nodes, on {self.device}>"

    def _span(self, sources: range | None) -> tuple[int, int]:
        if sources is None:
            return 0, self.node_count
        if not isinstance(sources, range) or sources.step != 1:
            raise TypeError(f"sources must be a range with a step of 1, not {sources!r}")
        if not 0 <= sources.start <= sources.stop <= self.node_count:
            raise ValueError(f"sources, {sources}, is not within the {self.node_count} nodes")
        return sources.start, sources.stop

    def count(self, sources: range | None = None) -> int:
        """Return the number of pairs, or of those whose u is in a range."""
        with self._lock:
            return self._placement.context.closure_count(self._native(), *self._span(sources))

    def _answer(self, u: Any, v: Any) -> Any:
        placement = self._placement
        ends = placement.indices(u, "u", INDEX), placement.indices(v, "v", INDEX)
        answers = placement.empty((ends[0].shape[0],), BOOL)
        with self._lock:
            placement.context.closure_reaches(
                self._native(),
                ends[0].shape[0],
                export(ends[0]),
                export(ends[1]),
                placement.export(answers),
            )
        return placement.finish(answers)

    def reaches(self, u: Any, v: Any, *, by_name: bool | None = None) -> Any:
        """Return whether (u, v) is a pair. Arrays of nodes broadcast, and give an array.

        An operand of integers alone holds node numbers, and any other holds names, unless
        `by_name` says which both hold.
        """
        placement, index = self._placement, self._name_index()
        if by_name is None:
            u, v = index.nodes_meant(u, "u"), index.nodes_meant(v, "v")
        elif by_name:
            u, v = index.nodes_named(u), index.nodes_named(v)
        given = [library_of(x).adopt(x, name) for x, name in ((u, "u"), (v, "v"))]
        if all(placement.holds(x) and x.ndim == 1 and x.shape == given[0].shape for x in given):
            return self._answer(*given)
        wide = np.broadcast_arrays(*(library_of(x).to_numpy(x) for x in given))
        answers = placement.library.to_numpy(self._answer(*(x.ravel() for x in wide)))
        if wide[0].ndim == 0:
            return bool(answers[0])
        like = next((x for x in given if library_of(x) is not NUMPY), given[0])
        library = library_of(like)
        return library.from_numpy(answers.reshape(wide[0].shape), library.place(like)[0])

    def pairs(self, chunk: int = 1 << 22) -> Iterator[Any]:
        """Yield the pairs in order, as int32 arrays of shape (count, 2), `chunk` at a time."""
        if integer(chunk, "chunk") < 1:
            raise ValueError(f"chunk must be at least 1, not {chunk}")
        return self._chunks(min(chunk, self.node_count**2))

    def _chunks(self, room: int) -> Iterator[Any]:
        placement, skipped, listed = self._placement, 0, room
        while listed == room > 0:
            out = placement.empty((2, room), INDEX)
            with self._lock:
                listed = placement.context.closure_pairs(
                    self._native(), skipped, room, placement.export(out)
                )
            skipped += listed
            if listed:
                both = np.asarray(out) if placement.library is OWN else placement.finish(out)
                yield both[:, :listed].T

    def to_dense(self, sources: range | None = None) -> Any:
        """Return the Boolean matrix, or a range of its rows."""
        placement, (first, end) = self._placement, self._span(sources)
        out = placement.empty((end - first, self.node_count), BOOL)
        with self._lock:
            placement.context.closure_rows(self._native(), first, False, placement.export(out))
        return placement.finish(out)

    def to_bits(self, sources: range | None = None) -> BitMatrix:
        """Return the same, packed."""
        first, end = self._span(sources)
        out = blank_bits(self._placement, end - first, self.node_count)
        with self._lock:
            self._placement.context.closure_rows(self._native(), first, True, out._export())
        return out


def closure(
    graph: Any,
    *,
    steps: int | None = None,
    reflexive: bool = False,
    memory: int | None = None,
    path: Path = "auto",
) -> Closure:
    """Return the pairs (u, v) for which a path of 1 to `steps` edges leads from u to v.

    So (u, u) is a pair only on a cycle, unless `reflexive`. A closure whose bits need more than
    `memory` bytes is worked out again, in parts, for each question. `path` forces it to
    follow edges or to take Boolean products, and changes no pair.
    """
    return Closure(graph, steps, reflexive, path, memory)
