"""On a machine with a GPU: runs the GPU tests and the benchmarks, and records the results.

It needs the build of `make GPU=all peers`, which has PTX, but no network and no compiler.
"""

import argparse
import csv
import datetime
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from checks import run_checks
from programs import BENCH, BUILD, Row, output_of, script
from suites import (
    batched,
    complex_calls,
    dask,
    files,
    gemm,
    graph,
    qr,
    scalar,
    sparse,
    spectral,
    sweep,
    workloads,
)

RESULTS = BENCH / "results"


def describe_machine(needs_gpu: bool) -> Row:
    devices = json.loads(output_of(BUILD / "tilework", "devices", "--json"))
    if needs_gpu and "no_gpu" in devices:
        sys.exit(f"there is no GPU: {devices['no_gpu']}")
    found = dict(zip(("cpu", "gpu"), devices["devices"], strict=False))
    return {"date": datetime.date.today().isoformat()} | found


# Each gives its table, and what else it has measured.
FAMILIES: dict[str, Callable[[], tuple[list[Row], Row]]] = {
    "cholesky": batched.measure_cholesky,
    "lu": batched.measure_lu,
    "variants": batched.measure_variants,
    "triangular": lambda: json.loads(output_of(*script("triangular"))),
    "spectral": spectral.measure_all,
    "qr": qr.measure_all,
    "complex": complex_calls.measure_all,
    "pointers": lambda: json.loads(output_of(*script("pointers"))),
    "sweep": sweep.measure_on_gpu,
    "sweep_cpu": sweep.measure_on_cpu,
    "calls": lambda: json.loads(output_of(*script("calls"))),
    "workloads": workloads.measure_all,
    "spectral_workloads": workloads.measure_spectral,
    "fused_workloads": workloads.measure_fused,
    "fused_steps": workloads.measure_fused_steps,
    "switch": workloads.measure_switch,
    "derivatives": lambda: json.loads(output_of(*script("derivatives"))),
    "sparse": sparse.measure_all,
    "scalar": scalar.measure_on_gpu,
    "scalar_cpu": scalar.measure_on_one_core,
    "graph": graph.measure_all,
    "graph_cliffs": graph.measure_cliffs,
    "gemm": gemm.measure_all,
    "files": files.measure_all,
    "dask": dask.measure_all,
}
WITHOUT_GPU = {"dask", "pointers", "scalar_cpu", "sweep_cpu"}


def write_json(path: Path, content: Row) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def write_table(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"of {', '.join(FAMILIES)}; by default, all")
    parser.add_argument("--only", choices=["tests", "benchmarks"])
    parser.add_argument("--out", type=Path, default=RESULTS, help="the results' folder")
    parser.add_argument("--no-cpu-tests", action="store_true", help="leave those to CI")
    parser.add_argument("--resume", action="store_true", help="keep the checks that have passed")
    options = parser.parse_args()
    if unknown := set(options.families) - set(FAMILIES):
        parser.error(f"there is no family {unknown.pop()}")
    needs_peers = set(options.families or FAMILIES) & {"cholesky", "lu", "variants", "sparse"}
    if options.only != "tests" and needs_peers and not (BUILD / "tilework-peers").exists():
        parser.error("the peers are not built; run `make peers` first")
    options.out.mkdir(parents=True, exist_ok=True)
    needs_gpu = options.only != "benchmarks" or set(options.families or FAMILIES) - WITHOUT_GPU
    machine = describe_machine(bool(needs_gpu))

    tests: Row = {}
    failures = []
    if options.only != "benchmarks":
        record = options.out / "tests.json"
        earlier = json.loads(record.read_text())["tests"] if options.resume else {}
        for tests in run_checks(earlier, with_cpu=not options.no_cpu_tests):
            write_json(record, machine | {"tests": tests})
        print(json.dumps(tests, indent=2), flush=True)
    if options.only != "tests":
        for family in options.families or FAMILIES:
            rows, extras = FAMILIES[family]()
            write_table(options.out / f"{family}.tsv", rows)
            write_json(options.out / f"{family}.json", machine | extras)
            failures += extras.get("failures", [])
    if failures:
        sys.exit(f"these cases failed, and the others are recorded: {', '.join(failures)}")
    if options.out == RESULTS:
        subprocess.run([sys.executable, BENCH / "report"], check=True)
    return 0 if all(test["passed"] for test in tests.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
