"""The graph benchmarks of run.py. Each suite has a process, and the machine, to itself."""

import json

from programs import Row, output_of, script

SUITES = ("components", "building", "closure", "steps", "product", "reading")


def measure_all() -> tuple[list[Row], Row]:
    command = script("graph_python")
    lines = (line for suite in SUITES for line in output_of(*command, suite).splitlines())
    return list(map(json.loads, lines)), {}


def measure_cliffs() -> tuple[list[Row], Row]:
    return list(map(json.loads, output_of(*script("graph_cliffs")).splitlines())), {}
