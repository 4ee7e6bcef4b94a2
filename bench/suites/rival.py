"""Times a peer on as many matrices as it needs to reach its speed, and scales that to the batch."""

import functools
import math
from collections.abc import Callable
from typing import Any

from programs import Row, timed

from .qr_libraries import Peer
from .worker_loop import complain, seconds_of

SHORT_SECONDS, LONG_SECONDS = 0.002, 0.05  # of a peer's call


def scaled(case: Any, count: int, seconds: float) -> Row:
    return {"chunk": count, "seconds": float(f"{seconds / count * case.batch:.5g}")}


class Rival:
    def __init__(
        self,
        library: Peer,
        operands: Callable[[Any, int], list[Any]],
        ratio_of: Callable[[Peer, Any, list[Any], Any], float],
    ) -> None:
        self.library, self.operands, self.ratio_of = library, operands, ratio_of

    def prepare(self, case: Any, count: int) -> tuple[Callable[[], Any], list[Any]]:
        operands = self.library.arrange(case, self.operands(case, count))
        return functools.partial(self.library.function(case, count), *operands), operands

    def probe(self, case: Any, count: int) -> float:
        """The faster of two calls, since the first may load a kernel."""
        call = self.prepare(case, count)[0]
        return min(timed(lambda: self.library.wait(call()), most=1)[0] for _ in range(2))

    def best_chunk(self, case: Any) -> int:
        """It grows until the time is proportional to it, so a peer that loops gets a small one."""
        chunks, each = self.library.chunks(case), dict[int, float]()
        if len(chunks) == 1:
            return chunks[0]
        for count in chunks:
            try:
                seconds = self.probe(case, count)
            except RuntimeError as error:  # a large batch may be refused
                if not each:
                    raise
                complain(f"{case}, {count} matrices", error)
                break
            is_proportional = seconds / count > 0.6 * min(each.values(), default=math.inf)
            each[count] = seconds / count
            if seconds > (SHORT_SECONDS if is_proportional else LONG_SECONDS):
                break
        return min(each, key=each.__getitem__)

    def measure(self, case: Any) -> Row:
        count = self.best_chunk(case)
        call, operands = self.prepare(case, count)
        seconds, result = seconds_of(call, self.library.wait)
        residual = self.ratio_of(self.library, case, operands, result)
        return scaled(case, count, seconds) | {"residual": residual}
