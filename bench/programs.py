"""The built programs and the sample data, as the benchmark's scripts use and time them."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
BUILD = Path(os.environ.get("TILEWORK_BUILD", ROOT / "build"))
DATA = Path(os.environ.get("TILEWORK_DATA", ROOT.parent / "shared" / "data"))

Row = dict[str, Any]


def environment(**variables: str) -> dict[str, str]:
    folders = str(BUILD / "python"), str(BENCH), os.environ.get("PYTHONPATH")
    return {**os.environ, **variables, "PYTHONPATH": os.pathsep.join(filter(None, folders))}


def output_of(*command: object, **variables: str) -> str:
    words = [str(word) for word in command]
    return subprocess.check_output(words, text=True, env=environment(**variables))


def script(name: str, folder: str = "suites") -> tuple[str, ...]:
    """The command, for `output_of`, that runs a module of bench in a process of its own."""
    return sys.executable, "-P", "-m", f"{folder}.{name}"


def thread_counts() -> list[int]:
    cores = len(os.sched_getaffinity(0))
    return sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)})


def spare_cores() -> int:
    """How many one-core runs may share the machine with the GPU's."""
    return max(len(os.sched_getaffinity(0)) // 3, 1)


def timed(
    call: Callable[[], Any], wait: Callable[[], object] = int, most: int = 9, within: float = 1
) -> tuple[float, Any]:
    """The median of the runs that start within so many seconds, and the last result."""
    seconds: list[float] = []
    while len(seconds) < most and sum(seconds) < within:
        result = None
        wait()
        start = time.perf_counter()
        result = call()
        wait()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result
