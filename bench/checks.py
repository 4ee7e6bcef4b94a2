"""The tests and sanitizers that need a GPU."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed

from programs import BUILD, ROOT, Row

TEST_PROCESSES, TEST_THREADS = 12, 4
SLOW_TEST_SECONDS = 90  # a test that takes longer prints where it is, and goes on
RACECHECK_PARTS = 11  # it is slow, and uses one core
UNFINISHED = {"passed": False, "seconds": None, "summary": "not finished"}


def check(command: list[str]) -> Row:
    start = time.monotonic()
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        print(result.stdout, file=sys.stderr)
    last_line = (result.stdout.strip().splitlines() or [""])[-1]
    return {
        "passed": result.returncode == 0,
        "seconds": round(time.monotonic() - start, 1),
        "summary": re.sub(r"^=+ | in [\d.]+s.*", "", last_line),
    }


def stages(with_cpu: bool) -> list[dict[str, list[str]]]:
    """The commands of a stage run side by side."""
    python = ["env", "OMP_WAIT_POLICY=passive", f"OMP_NUM_THREADS={TEST_THREADS}", sys.executable]
    reports = ["--tb=short", "-o", f"faulthandler_timeout={SLOW_TEST_SECONDS}"]
    pytest = [*python, "-m", "pytest", "-n", str(TEST_PROCESSES), *reports, "-m"]
    sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--tool"]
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
    for part in range(RACECHECK_PARTS):
        share = [str(BUILD / "test_gpu"), str(part), str(RACECHECK_PARTS)]
        together[f"racecheck, part {part}"] = [*sanitizer, "racecheck", *share]
    return [
        {"GPU tests": [*pytest, "gpu and not alone"]},
        {"GPU tests, alone": [sys.executable, "-m", "pytest", *reports, "-m", "alone"]},
        {"Failed allocations": [str(BUILD / "test_faults")]},
        together,
    ]


def run_checks(earlier: Row, with_cpu: bool) -> Iterator[Row]:
    """Run those that did not pass earlier, and yield the record as each ends. The CPU tests usually
    run too, since this processor may have instructions that CI's lacks."""
    # Tests run side by side, and threads that spin while they wait would slow each other down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    every = stages(with_cpu)
    record = {name: earlier.get(name, UNFINISHED) for stage in every for name in stage}
    yield record
    for stage in every:
        with ThreadPoolExecutor(len(stage)) as pool:
            names = {pool.submit(check, stage[x]): x for x in stage if not record[x]["passed"]}
            for done in as_completed(names):
                record[names[done]] = done.result()
                print(names[done], done.result(), file=sys.stderr, flush=True)
                yield record
