"""The graph benchmarks of run.py. Each suite has a process, and the machine, to itself."""

import json
import sys

from programs import ROOT, Row, output_of

SUITES = ("components", "building", "closure", "steps", "product", "reading")


def measure_all() -> tuple[list[Row], Row]:
    script = ROOT / "bench" / "graph_python.py"
    lines = (
        line for suite in SUITES for line in output_of(sys.executable, script, suite).splitlines()
    )
    return list(map(json.loads, lines)), {}
