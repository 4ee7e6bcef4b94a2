"""The benchmarks of run.py for sparse matrices as users have them, mostly with blocks of 1."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from programs import Row, environment, output_of, script, spare_cores

from suites.sparse_cases import CASES

SPGEMM_PEERS = {"MH-SpGEMM": "TILEWORK_MH_SPGEMM", "spECK": "TILEWORK_SPECK"}


def rounded(line: str) -> Row:
    return dict(json.loads(line, parse_float=lambda text: float(f"{float(text):.4g}")))


def beside_library(device: str, *cases: str) -> list[Row]:
    return list(map(rounded, output_of(*script("sparse_scalar"), device, *cases).splitlines()))


def spgemm_peer(name: str, path: str) -> list[Row]:
    """A case that ends the peer's process has no time, and a new process takes the rest."""
    rows: list[Row] = []
    while cases := list(CASES)[len(rows) :]:
        command = *script("spgemm_peer"), path, *cases
        run = subprocess.run(
            command, stdout=subprocess.PIPE, text=True, env=environment(), check=False
        )
        rows += [rounded(line) for line in run.stdout.splitlines() if line.startswith('{"case"')]
        if run.returncode and len(rows) < len(CASES):
            rows.append({"case": list(CASES)[len(rows)]})
    return [{"peer": name} | row for row in rows if "seconds" in row]


def measure_on_gpu() -> tuple[list[Row], Row]:
    rows = beside_library("cuda")
    peers = [
        row
        for name, variable in SPGEMM_PEERS.items()
        if variable in os.environ
        for row in spgemm_peer(name, os.environ[variable])
    ]
    blocks = json.loads(output_of(*script("block_spmv"), "cuda"))
    galerkin, _ = json.loads(output_of(*script("galerkin", "workloads")))
    return rows, {"spgemm_peers": peers, "block_spmv": blocks, "galerkin": galerkin}


def measure_on_one_core() -> tuple[list[Row], Row]:
    with ThreadPoolExecutor(spare_cores()) as pool:
        rows = [row for table in pool.map(partial(beside_library, "cpu"), CASES) for row in table]
    return rows, {"block_spmv": json.loads(output_of(*script("block_spmv"), "cpu"))}
