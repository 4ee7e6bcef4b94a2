"""Times some libraries on some cases of the spectral family, and prints a line of JSON for each.

It reads its task as JSON from standard input. A case that hangs or breaks the device ends it.
"""

import fcntl
import functools
import json
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tilework as tw
from programs import Row
from tilework import _devices

from .spectral_cases import DTYPES, TILEWORK, Case
from .spectral_libraries import PEERS, Library, PyTorch
from .spectral_ratios import Array, sample_of, worst_ratio

ROUNDS, ROUND_SECONDS, CASE_SECONDS = 3, 0.004, 20
COPY_BYTES = {"cpu": 128 << 20, "cuda": 512 << 20}


def seconds_of(call: Callable[[], Any], wait: Callable[[Any], None]) -> tuple[float, Any]:
    """The median after a warm-up, and the last result. Short calls are queued back to back, so
    that no library is charged for Python."""
    times: list[float] = []
    for _ in range(1 + ROUNDS):
        repeats = min(int(ROUND_SECONDS / min(times)) + 1, 32) if times else 1
        start = time.perf_counter()
        for _ in range(repeats):
            result = None  # its memory serves the next
            result = call()
        wait(result)
        times.append((time.perf_counter() - start) / repeats)
    return statistics.median(times[1:]), result


@functools.cache
def gaussians(dtype: str, count: int) -> Array:
    return np.random.default_rng(0).standard_normal(count, np.dtype(f"f{DTYPES[dtype]}"))


def matrices(values: Any, case: Case, count: int) -> Any:
    """They need not be symmetric, since every library reads only the lower triangle for eigh."""
    return values[: count * case.m * case.n].reshape(count, case.m, case.n)


def ratio_of(library: Library, case: Case, a: Any, result: Any) -> float:
    parts = sample_of(len(a), case.m * case.n)
    results = [library.get(x, parts) for x in (result if isinstance(result, tuple) else [result])]
    return float(f"{worst_ratio(case.operation, library.get(a, parts), results):.3g}")


class Ours:
    def __init__(self, device: str, cases: list[Case], kernel: str | None) -> None:
        self.library = (Library if device == "cpu" else PyTorch)(device, cases)
        self.context, self.kernel = _devices.context_for((_devices.number(device), 0)), kernel
        self.values = {
            dtype: self.library.put(
                gaussians(dtype, max(c.batch * c.m * c.n for c in cases if c.dtype == dtype))
            )
            for dtype in {case.dtype for case in cases}
        }

    @functools.cached_property
    def copy_rate(self) -> float:
        size = COPY_BYTES[self.library.device]
        source, target = (self.library.put(np.ones(size // 4, np.float32)) for _ in range(2))
        copy = functools.partial(target.__setitem__, ..., source)
        return (
            2 * size / statistics.median(seconds_of(copy, self.library.wait)[0] for _ in range(3))
        )

    def measure(self, case: Case) -> Row:
        rate, a = self.copy_rate, matrices(self.values[case.dtype], case, case.batch)
        if self.kernel:
            self.context.force_kernel("eigh" if "eig" in case.operation else "svd", self.kernel)
        options = {"full_matrices": False} if case.operation == "svd" else {}
        call = functools.partial(getattr(tw, case.operation), a, return_info=True, **options)
        seconds, (result, info) = seconds_of(call, self.library.wait)
        if info.any():
            raise ArithmeticError(f"{int((info != 0).sum())} matrices have a status")
        return {
            "kernel": self.context.last_kernel()[1],
            "seconds": float(f"{seconds:.5g}"),
            "floor_seconds": float(f"{case.traffic / rate:.5g}"),
            "copy_bytes_per_second": float(f"{rate:.5g}"),
            "residual": ratio_of(self.library, case, a, result),
        }


class Peer:
    def __init__(self, name: str, device: str, cases: list[Case]) -> None:
        self.library = PEERS[name](device, cases)
        count = max(self.library.chunks(c)[-1] * c.m * c.n for c in cases)
        self.values = {dtype: gaussians(dtype, count) for dtype in {case.dtype for case in cases}}

    def measure_chunk(self, case: Case, count: int) -> Row:
        """The time is scaled to the whole batch. A chunk that is refused is halved."""
        library = self.library
        a = library.put(matrices(self.values[case.dtype], case, count))
        call = functools.partial(library.function(case, count), a)
        try:
            seconds, result = seconds_of(call, library.wait)
        except RuntimeError:
            if count <= 1024:
                raise
            return self.measure_chunk(case, count // 2)
        whole = float(f"{seconds / count * case.batch:.5g}")
        return {"chunk": count, "seconds": whole, "residual": ratio_of(library, case, a, result)}

    def measure(self, case: Case) -> Row:
        rows: list[Row] = []
        for count in self.library.chunks(case):
            if len(rows) > 1 and rows[-1]["seconds"] > 0.7 * rows[-2]["seconds"]:
                break  # it takes the matrices one at a time
            rows.append(self.measure_chunk(case, count))
        return min(rows, key=lambda row: row["seconds"])


def main() -> None:
    task = json.load(sys.stdin)
    device, work = task["device"], [(name, Case(*case)) for name, case in task["work"]]
    tw.set_threads(1)
    timers: dict[str, Ours | Peer] = {}
    for name in {name for name, _ in work}:
        cases = [case for own, case in work if own == name]
        timers[name] = (
            Ours(device, cases, task["kernel"]) if name == TILEWORK else Peer(name, device, cases)
        )
    if task["lock"]:  # held until the process ends
        fcntl.flock(os.open(task["lock"], os.O_RDWR), fcntl.LOCK_EX)
    for name, case in work:
        timer = timers[name]
        signal.alarm(CASE_SECONDS)  # which ends the process, even inside a kernel
        try:
            print(json.dumps(timer.measure(case)), flush=True)
        except Exception as error:  # each library has its own kinds
            print(f"{name}, {case}: {str(error).strip()[:200]}", file=sys.stderr)
            timer.library.wait(timer.library.put(np.zeros(1)))  # raises if the device is lost
            print("{}", flush=True)


if __name__ == "__main__":
    main()
