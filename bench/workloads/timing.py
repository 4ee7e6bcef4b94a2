"""The wall clock of a workload's ways, which take turns since a shared host's speed drifts."""

import json
import statistics
import time
from collections.abc import Callable
from typing import Any

from programs import Row


def measure(
    workload: str, ways: dict[str, Callable[[], Any]], wait: Callable[[Any], object], rounds: int
) -> tuple[list[Row], dict[str, Any]]:
    """Return a row and the last result of each way. The host's time ends when the call returns."""
    results, times = {}, {way: list[tuple[float, float]]() for way in ways}
    for _ in range(1 + rounds):
        for way, call in ways.items():
            start = time.perf_counter()
            results[way] = call()
            returned = time.perf_counter()
            wait(results[way])
            times[way].append((time.perf_counter() - start, returned - start))
    rows = []
    for way, pairs in times.items():
        whole, host = (float(f"{statistics.median(x):.4g}") for x in zip(*pairs[1:], strict=True))
        rows.append({"workload": workload, "way": way, "seconds": whole, "host_seconds": host})
    return rows, results


def report(rows: list[Row], **extras: object) -> None:
    print(json.dumps([rows, extras]))
