"""Divides a trace into parts, by the batch axes of its arguments. Most functions are one part.

A program runs over one batch, so its results have the same batch axes, and it treats each item
alone. Three things therefore get a part of their own:

- A result that lacks some axes, as it would undecorated. Its cotangent then counts once too.
- A factorization or product that serves many items, unless the library sees that all share it.
- A call in which a large matrix serves many small ones. An ordinary call takes those together, and
  sums the large one's gradient without storing it for each item.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._operations import OPERATIONS
from ._sources import HELD, LITERAL, TRANSPOSED, Source, places_in
from ._trace import Output, Trace

Pattern = tuple[int, ...]  # a batch's shape, with 2 for each length that is not 1
LARGE = 64  # entries


class Part(NamedTuple):
    call: tuple[Any, ...]  # a Call's name, flags and scalar, and any program's text
    sources: tuple[Source, ...]
    # The key that holds each, its item's shape, and whether it is complex.
    outputs: tuple[tuple[int, tuple[int, ...], bool], ...]
    pattern: Pattern
    reports: bool  # it gives the statuses


def part_of(whole: Sequence[int], pattern: Pattern) -> tuple[int, ...]:
    """Return the shape that a pattern has within the batch of all arguments."""
    return tuple(whole[i - len(pattern)] if size == 2 else 1 for i, size in enumerate(pattern))


def _serves_many(own: Pattern, within: Pattern) -> bool:
    return own.count(2) < within.count(2)


class Division:
    def __init__(
        self, trace: Trace, ends: Sequence[int], patterns: Sequence[Pattern], traced: Sequence[bool]
    ) -> None:
        """`traced` says of each argument whether it may be differentiated."""
        self.trace, self.steps, self.needed = trace, trace.steps, trace.needed_by(ends)
        self.parts: list[Part] = []
        self.held: dict[int, tuple[Source, int]] = {}  # with the axes of an item
        self.users: dict[int, set[int]] = defaultdict(set, {n: {-1} for n in ends})
        self.pattern: dict[int, Pattern] = {}
        self.is_traced: dict[int, bool] = {}
        for n in self.needed:
            step = self.steps[n]
            places = places_in(trace.sources[n]) if step.kind == "input" else []
            own = {*(patterns[i] for i in places), *(self.pattern[x] for x in step.operands)}
            self.pattern[n] = np.broadcast_shapes(*own) if len(own) != 1 else own.pop()
            self.is_traced[n] = any(
                [*(traced[i] for i in places), *map(self.is_traced.get, step.operands)]
            )
            for x in step.operands:
                self.users[x].add(n)
            if step.kind == "input":
                self.held[n] = trace.sources[n], step.details[0]
        self.whole = np.broadcast_shapes(*self.pattern.values())
        moved = {*self.held, *ends}
        self.item_entries = sum(
            self.entries(n) for n in moved if not _serves_many(self.pattern[n], self.whole)
        )

    def entries(self, n: int) -> int:
        return math.prod(self.steps[n].shape)

    def is_repeated(self, x: int, user: int) -> bool:
        """Whether a program would do x's work, or that of its gradient, again for each item."""
        return _serves_many(self.pattern[x], self.pattern[user]) and (
            2 in self.pattern[x] or self.is_traced[x]
        )

    def is_costly(self, n: int) -> bool:
        """Whether a call with its batch axes has yet to run for it."""
        needed = self.trace.needed_by([n], self.held)
        return any(
            self.steps[x].kind == "call" and self.pattern[x] == self.pattern[n] for x in needed
        )

    def runs_alone(self, n: int) -> bool:
        step = self.steps[n]
        if step.kind != "call" or len(step.operands) != 2 or step.details[3:] != (2, 2):
            return False
        most = max(LARGE, 2 * self.item_entries)
        return any(self.is_repeated(x, n) and self.entries(x) >= most for x in step.operands)

    def add_program(
        self, outputs: Sequence[Output], keys: Iterable[int], reports: bool = False
    ) -> None:
        """One that has only statuses to give still needs an output, and all the batch axes."""
        trace, axes = self.trace, {n: ndim for n, (_, ndim) in self.held.items()}
        checks = trace.checks if reports else ()
        kept = [] if outputs else [n for n in self.needed if self.steps[n].kind == "input"]
        own = outputs or [Output(trace.add("constant", (), (1, 1), 0.0), 0)]
        if not axes.keys() & trace.needed_by([*(x.number for x in own), *checks, *kept], axes):
            kept = [trace.input_for((LITERAL, 0))]  # which gives it a device
            self.held[kept[0]] = (LITERAL, 0), 0
        text, used = trace.text(own, checks, kept, axes)
        shapes = [self.steps[n].item_shape(ndim) for n, ndim in outputs]
        pattern = np.broadcast_shapes(*(self.pattern.get(n, ()) for n in used))
        sources = tuple(self.held[n][0] for n in used)
        held = tuple(zip(keys, shapes, (self.steps[n].is_complex for n, _ in outputs), strict=True))
        self.parts.append(Part(("fused", 0, -1.0, text), sources, held, pattern, reports))

    def matrix(self, n: int) -> Source:
        """The part that computes it also gives what later steps need of its other values."""
        if self.steps[n].kind == "transpose" and n not in self.held:
            return TRANSPOSED, self.matrix(self.steps[n].operands[0])
        if n not in self.held or self.held[n][1] != 2:
            inside = set(self.trace.needed_by([n], self.held))
            inside.update(*(self.users[x] for x in inside if self.steps[x].kind == "call"))
            others = [
                x for x in sorted(inside - {n}) if x not in self.held and self.users[x] - inside
            ]
            others = [
                x
                for x in others
                if self.pattern[x] == self.pattern[n]
                and self.steps[x].kind not in ("call", "constant")
            ]
            self.add_program([Output(x, 2) for x in (n, *others)], (n, *others))
            self.held.update({x: ((HELD, x), 2) for x in (n, *others)})
        return self.held[n][0]

    def add_call(self, n: int) -> None:
        step = self.steps[n]
        sources, rows = tuple(map(self.matrix, step.operands)), OPERATIONS[step.details[0]].outputs
        axes = {n + 1 + i: len(row.axes) for i, row in enumerate(rows)}
        outputs = tuple(
            (x, self.steps[x].item_shape(ndim), self.steps[x].is_complex)
            for x, ndim in axes.items()
        )
        self.parts.append(Part((*step.details[:3], ""), sources, outputs, self.pattern[n], False))
        self.held.update({x: ((HELD, x), ndim) for x, ndim in axes.items()})

    def add_shared_work(self) -> None:
        for n in self.needed:
            if self.runs_alone(n):
                self.add_call(n)
            for x in self.steps[n].operands:
                if self.is_repeated(x, n) and self.is_costly(x):
                    self.matrix(x)

    def add_results(self, outputs: Sequence[Output]) -> list[int]:
        """Return the key that holds each. Those that no step has are below 0."""
        keys = [-1 - i for i in range(len(outputs))]
        groups: dict[Pattern, list[int]] = {self.whole: []}
        for i, (n, ndim) in enumerate(outputs):
            is_filled = self.trace.checks and self.pattern[n] == self.whole
            if self.held.get(n) == ((HELD, n), ndim) and not is_filled and n not in keys:
                keys[i] = n
            else:
                groups.setdefault(self.pattern[n], []).append(i)
        for pattern, members in groups.items():
            self.add_program(
                [outputs[i] for i in members], [keys[i] for i in members], pattern == self.whole
            )
        return keys


def divide(
    trace: Trace, outputs: Sequence[Output], patterns: Sequence[Pattern], traced: Sequence[bool]
) -> tuple[list[Part], list[int]]:
    """Return the parts in their order, and the key that holds each result."""
    division = Division(trace, [*(x.number for x in outputs), *trace.checks], patterns, traced)
    division.add_shared_work()
    return division.parts, division.add_results(outputs)
