"""The built programs, as the benchmark's scripts run them."""

import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TILEWORK_BUILD", ROOT / "build"))

Row = dict[str, Any]


def output_of(*command: object) -> str:
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    return subprocess.check_output([str(word) for word in command], text=True, env=environment)


def thread_counts() -> list[int]:
    cores = len(os.sched_getaffinity(0))
    return sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)})


def spare_cores() -> int:
    """How many one-core runs may share the machine with the GPU's."""
    return max(len(os.sched_getaffinity(0)) // 3, 1)
