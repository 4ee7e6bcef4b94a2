"""The whole programs of run.py, and its sweep of PyTorch's operators under the switch."""

import json
from collections.abc import Iterable

from programs import Row, output_of, script


def joined(commands: Iterable[tuple[str, ...]]) -> tuple[list[Row], Row]:
    rows: list[Row] = []
    extras: Row = {}
    for command in commands:
        found, more = json.loads(output_of(*command))
        rows, extras = rows + found, extras | more
    return rows, extras


def measure_all() -> tuple[list[Row], Row]:
    return joined(script(name, "workloads") for name in ("kalman", "newton", "gaussian_processes"))


def measure_spectral() -> tuple[list[Row], Row]:
    return joined([script("spectral", "workloads")])


def measure_fused() -> tuple[list[Row], Row]:
    return joined([script("fused", "workloads")])


def measure_fused_steps() -> tuple[list[Row], Row]:
    return joined((*script("fused_steps", "workloads"), device) for device in ("cuda", "cpu"))


def measure_switch() -> tuple[list[Row], Row]:
    return joined((*script("switch"), device) for device in ("cuda", "cpu"))
