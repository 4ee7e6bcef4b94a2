"""The sweeps of run.py over batch, size, columns and layout, each case beside its best peer."""

import json
import math
import re
from collections import defaultdict

from programs import Row, output_of, script

from suites.sweep_cases import Case

RATIO_LIMIT = 30


def is_right(ours: Row, peer: Row) -> bool:
    if "residual" in ours:
        return bool(ours["residual"] < RATIO_LIMIT)
    return math.isclose(ours["value"], peer["value"], rel_tol=1e-3, abs_tol=1e-3)


def beside_peers(printed: str) -> tuple[list[Row], Row]:
    found: dict[Case, dict[str, Row]] = defaultdict(dict)
    for row in map(json.loads, re.findall(r"\{.*\}", printed)):  # MAGMA prints warnings too
        found[Case(*(row[field] for field in Case._fields))][row["library"]] = row
    rows, failures = [], []
    for case, libraries in found.items():
        ours = libraries.pop("tilework")
        peer = min(libraries.values(), key=lambda row: row["seconds"])
        figures = {"seconds": ours["seconds"], "residual": ours.get("residual")}
        figures |= {"peer": peer["library"], "peer_seconds": peer["seconds"]}
        rows.append(case._asdict() | figures | {"peer_residual": peer.get("residual")})
        if not is_right(ours, peer):
            failures.append(str(case))
    return rows, {"failures": failures}


def measure_on_gpu() -> tuple[list[Row], Row]:
    return beside_peers(output_of(*script("sweep_worker"), "cuda", "tilework", "PyTorch"))


def measure_on_cpu() -> tuple[list[Row], Row]:
    """Each library has a process of its own, since the idle threads of one would slow another."""
    worker = (*script("sweep_worker"), "cpu")
    ours = output_of(*worker, "tilework", OPENBLAS_NUM_THREADS="1")
    return beside_peers(ours + output_of(*worker, "NumPy") + output_of(*worker, "SciPy"))
