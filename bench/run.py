"""On a machine with a GPU: runs the GPU tests and the benchmarks, and records the results.

It needs the build of `make GPU=all peers`, which has PTX, but no network and no compiler.
"""

import argparse
import csv
import datetime
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import BENCH, BUILD, ROOT, Row, output_of, script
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
TEST_PROCESSES, TEST_THREADS = 12, 4
SLOW_TEST_SECONDS = 90  # a test that takes longer prints where it is, and goes on
RACECHECK_PARTS = 11  # it is slow, and uses one core


def check(command: list[str]) -> Row:
    start = time.monotonic()
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        print(result.stdout, file=sys.stderr)
    last_line = (result.stdout.strip().splitlines() or [""])[-1]
    row = {
        "passed": result.returncode == 0,
        "seconds": round(time.monotonic() - start, 1),
        "summary": re.sub(r"^=+ | in [\d.]+s.*", "", last_line),
    }
    print(*command, row, file=sys.stderr, flush=True)  # a run that is cut short still tells
    return row


def run_tests(with_cpu: bool) -> Row:
    """The CPU tests usually run too, since this processor may have instructions that CI's lacks."""
    # Tests run side by side, and threads that spin while they wait would slow each other down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    python = ["env", "OMP_WAIT_POLICY=passive", f"OMP_NUM_THREADS={TEST_THREADS}", sys.executable]
    reports = ["--tb=short", "-o", f"faulthandler_timeout={SLOW_TEST_SECONDS}"]
    pytest = [*python, "-m", "pytest", "-n", str(TEST_PROCESSES), *reports, "-m"]
    sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--tool"]
    tests = {"GPU tests": check([*pytest, "gpu and not alone"])}
    tests["GPU tests, alone"] = check([sys.executable, "-m", "pytest", *reports, "-m", "alone"])
    tests["Failed allocations"] = check([str(BUILD / "test_faults")])
    together = {
        **({"CPU tests": [*pytest, "not gpu and not install"]} if with_cpu else {}),
        "C table": [str(BUILD / "test_table")],
        "C interface": [str(BUILD / "test_interface")],
        "Sparse, without pools": [str(BUILD / "test_sparse_without_pools")],
        "Graphs, without pools": [str(BUILD / "test_graph_without_pools")],
        **{
            f"From PTX, {name}": ["env", "CUDA_FORCE_PTX_JIT=1", str(BUILD / f"test_{name}")]
            for name in ("gemm", "sparse", "graph")
        },
        "Device functions": [str(BUILD / "test_device")],
        "Example": [str(BUILD / "reactions")],
        "memcheck": [*sanitizer, "memcheck", str(BUILD / "test_gpu")],
        "memcheck, spectral": [*sanitizer, "memcheck", str(BUILD / "test_gpu_spectral")],
        "racecheck, spectral": [*sanitizer, "racecheck", str(BUILD / "test_gpu_spectral")],
        "memcheck, fused": [*sanitizer, "memcheck", str(BUILD / "test_program")],
        "racecheck, fused": [*sanitizer, "racecheck", str(BUILD / "test_program")],
        "memcheck, sparse": [*sanitizer, "memcheck", str(BUILD / "test_sparse")],
        "memcheck, graphs": [*sanitizer, "memcheck", str(BUILD / "test_graph")],
        "memcheck, dense": [*sanitizer, "memcheck", str(BUILD / "test_gemm")],
        "racecheck, dense": [*sanitizer, "racecheck", str(BUILD / "test_gemm")],
        "racecheck, graphs": [*sanitizer, "racecheck", str(BUILD / "test_graph")],
        "racecheck, sparse": [*sanitizer, "racecheck", str(BUILD / "test_sparse")],
    }
    races = [
        [*sanitizer, "racecheck", str(BUILD / "test_gpu"), str(part), str(RACECHECK_PARTS)]
        for part in range(RACECHECK_PARTS)
    ]
    with ThreadPoolExecutor(len(together) + len(races)) as pool:
        others, parts = pool.map(check, together.values()), pool.map(check, races)
        tests |= dict(zip(together, others, strict=True))
        worst = max(parts, key=lambda part: (not part["passed"], part["seconds"]))
    return tests | {f"racecheck, the worst of {RACECHECK_PARTS} parts": worst}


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
WITHOUT_GPU = {"dask", "scalar_cpu", "sweep_cpu"}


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
    options = parser.parse_args()
    if unknown := set(options.families) - set(FAMILIES):
        parser.error(f"there is no family {unknown.pop()}")
    needs_peers = set(options.families or FAMILIES) & {"cholesky", "lu", "variants", "sparse"}
    if options.only != "tests" and needs_peers and not (BUILD / "tilework-peers").exists():
        parser.error("the peers are not built; run `make peers` first")
    options.out.mkdir(parents=True, exist_ok=True)
    needs_gpu = options.only != "benchmarks" or set(options.families or FAMILIES) - WITHOUT_GPU
    machine = describe_machine(bool(needs_gpu))

    tests, failures = {}, []
    if options.only != "benchmarks":
        tests = run_tests(not options.no_cpu_tests)
        write_json(options.out / "tests.json", machine | {"tests": tests})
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
