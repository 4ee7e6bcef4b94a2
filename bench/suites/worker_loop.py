"""What the workers of the spectral, qr and complex families share: the timing, and the loop.

A worker reads its task as JSON from standard input, and prints a line of JSON for each case. A case
that hangs or breaks the device ends it.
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
from typing import Any, Protocol

import numpy as np
import tilework as tw
from programs import Row

from .spectral_cases import DTYPES
from .spectral_libraries import Library
from .spectral_ratios import Array

ROUNDS, ROUND_SECONDS, CASE_SECONDS = 3, 0.004, 20
COPY_BYTES = {"cpu": 128 << 20, "cuda": 512 << 20}


class Timer(Protocol):
    @property
    def library(self) -> Library: ...
    def measure(self, case: Any) -> Row: ...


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


def measure_copy(library: Library) -> float:
    """In bytes a second, read and written."""
    size = COPY_BYTES[library.device]
    source, target = (library.put(np.ones(size // 4, np.float32)) for _ in range(2))
    copy = functools.partial(target.__setitem__, ..., source)
    return 2 * size / statistics.median(seconds_of(copy, library.wait)[0] for _ in range(3))


def our_figures(context: Any, seconds: float, info: Any, traffic: int, rate: float) -> Row:
    if info.any():
        raise ArithmeticError(f"{int((info != 0).sum())} matrices have a status")
    return {
        "kernel": context.last_kernel()[1],
        "seconds": float(f"{seconds:.5g}"),
        "floor_seconds": float(f"{traffic / rate:.5g}"),
        "copy_bytes_per_second": float(f"{rate:.5g}"),
    }


def complain(subject: str, error: Exception) -> None:
    print(f"{subject}: {str(error).strip()[:200]}", file=sys.stderr)


def serve(case_type: Any, timer_for: Callable[[str, str, list[Any], str | None], Timer]) -> None:
    """`timer_for` is given a library's name, the device, its cases and the kernel to force."""
    task = json.load(sys.stdin)
    work = [(name, case_type(*case)) for name, case in task["work"]]
    tw.set_threads(1)
    timers = {}
    for name in {name for name, _ in work}:
        cases = [case for own, case in work if own == name]
        try:
            timers[name] = timer_for(name, task["device"], cases, task["kernel"])
        except Exception as error:  # each library has its own kinds
            complain(name, error)
    if task["lock"]:  # held until the process ends
        fcntl.flock(os.open(task["lock"], os.O_RDWR), fcntl.LOCK_EX)
    for name, case in work:
        row: Row = {}
        signal.alarm(CASE_SECONDS)  # which ends the process, even inside a kernel
        if timer := timers.get(name):
            try:
                row = timer.measure(case)
            except Exception as error:
                complain(f"{name}, {case}", error)
                timer.library.wait(timer.library.put(np.zeros(1)))  # raises if the device is lost
        print(json.dumps(row), flush=True)
