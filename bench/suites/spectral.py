"""Times eigenvalues, the SVD and polar factors, and checks the results. It is a family of run.py,
and `python3 -m suites.spectral` in bench prints a table of the cases that it is given."""

import argparse
import importlib.metadata
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from programs import Row, environment, script, spare_cores

from .spectral_cases import DTYPES, OPERATIONS, TILEWORK, Case, cases_for
from .spectral_libraries import GPU_PEERS, PEERS

PEERS_ON = {"cuda": [*GPU_PEERS], "cpu": ["NumPy"]}
RESIDUAL_LIMIT, MOST_PROCESSES = 30, 3
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OPENBLAS", "MKL", "OMP")}
Work = list[tuple[str, Case]]  # each is a library and a case


def run_worker(device: str, kernel: str | None, lock: str | None, work: Work) -> list[Row]:
    """After a case that ends the process, another goes on. One that fails has 0 seconds."""
    found: list[Row] = []
    for _ in range(MOST_PROCESSES):
        if len(found) < len(work):
            task = {"device": device, "kernel": kernel, "lock": lock, "work": work[len(found) :]}
            printed = subprocess.run(
                script("spectral_worker"),
                input=json.dumps(task),
                stdout=subprocess.PIPE,
                text=True,
                env=environment(**ONE_THREAD),
                check=False,
            ).stdout
            found += [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
            found.append({})
    found += [{}] * len(work)
    blank = {"kernel": "", "seconds": 0, "floor_seconds": "", "copy_bytes_per_second": ""}
    return [
        {"suite": "cpu" if device == "cpu" else "gpu", **case._asdict(), "chunk": case.batch}
        | {"library": library, **blank, "residual": float("nan"), **figures}
        for (library, case), figures in zip(work, found, strict=False)
    ]


def measure(
    device: str, cases: list[Case], peers: list[str], kernel: str | None = None
) -> list[Row]:
    """On a GPU each library has a process: they start together, and take turns by a lock. On the
    CPU each spare core has a share of the cases, with all their libraries."""
    libraries = [TILEWORK, *peers]
    work = [(x, c) for c in cases for x in libraries if x == TILEWORK or PEERS[x].supports(c)]
    if device == "cpu":
        cores = spare_cores()
        shares = [[x for x in work if cases.index(x[1]) % cores == i] for i in range(cores)]
    else:
        shares = [[x for x in work if x[0] == library] for library in libraries]
    with tempfile.NamedTemporaryFile() as lock, ThreadPoolExecutor(len(shares)) as pool:
        run = partial(run_worker, device, kernel, None if device == "cpu" else lock.name)
        rows = {
            item: row
            for share, found in zip(shares, pool.map(run, shares), strict=True)
            for item, row in zip(share, found, strict=True)
        }
    return [rows[item] for item in work]


def case_of(row: Row) -> Case:
    return Case(*(row[key] for key in Case._fields))


def failures_in(rows: list[Row]) -> list[str]:
    ours = (row for row in rows if row["library"] == TILEWORK)
    return [f"{x['suite']} {case_of(x)}" for x in ours if not x["residual"] < RESIDUAL_LIMIT]


def measure_all() -> tuple[list[Row], Row]:
    """The one-core sweeps share the machine with the GPU's."""

    def sweep(device: str) -> list[Row]:
        return measure(device, cases_for(device, [*OPERATIONS], [*DTYPES], None), PEERS_ON[device])

    with ThreadPoolExecutor(len(PEERS_ON)) as pool:
        rows = [row for table in pool.map(sweep, PEERS_ON) for row in table]
    versions = {name: importlib.metadata.version(name) for name in ("torch", "jax", "numpy")}
    return rows, versions | {"failures": failures_in(rows)}


def print_table(rows: list[Row]) -> None:
    """Times are in nanoseconds a matrix. A peer's is followed by our speed over it."""
    print(f"{'case':20} {'kernel':10} {'ns':>10} {'/floor':>7} {'ratio':>6}  peers", end="")
    ours = 0.0
    for row in rows:
        ns = 1e9 * row["seconds"] / row["batch"]
        if row["library"] == TILEWORK:
            ours, floor = ns, row["seconds"] / (row["floor_seconds"] or 1)
            figures = f"{ns:10.{3 if ns < 100 else 0}f} {floor:7.2f} {row['residual']:6.1f}"
            print(f"\n{case_of(row)!s:20} {row['kernel'] or 'failed':10} {figures}", end="")
        else:
            speed = f"{ns:.1f}" + (f" ({ns / ours:.2f}x)" if ours else "") if ns else "failed"
            wrong = f" ratio {row['residual']}" * (ns > 0 and not row["residual"] < RESIDUAL_LIMIT)
            print(f"  {row['library']} {speed}{wrong}", end="")
    print()


def shapes(text: str) -> list[tuple[int, int]]:
    found = []
    for item in text.split(","):
        if "x" in item:
            m, n = map(int, item.split("x"))
            found.append((m, n))
        else:
            first, _, last = item.partition("-")
            found += [(n, n) for n in range(int(first), int(last or first) + 1)]
    if not found or min(map(min, found)) < 1:
        raise ValueError(text)
    return list(dict.fromkeys(found))


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m suites.spectral", description=__doc__)
    parser.add_argument("operations", nargs="*", help=f"of {', '.join(OPERATIONS)}; the first two")
    parser.add_argument("-n", type=shapes, help="as in 2-8,16,60x3; by default, the family's")
    parser.add_argument("--dtype", choices=DTYPES, help="by default, both")
    parser.add_argument("--device", choices=PEERS_ON, default="cuda")
    parser.add_argument("--peers", nargs="+", choices=PEERS)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--kernel", help="force the kernel of this name")
    options = parser.parse_args()
    if unknown := set(options.operations) - set(OPERATIONS):
        parser.error(f"there is no operation {unknown.pop()}")
    device, dtypes = options.device, [options.dtype] if options.dtype else [*DTYPES]
    cases = cases_for(device, options.operations or ["eigh", "svd"], dtypes, options.n)
    if not cases:
        parser.error("only svd and svdvals take matrices that are not square")
    peers = [] if options.no_peers else options.peers or PEERS_ON[device]
    rows = measure(device, cases, peers, options.kernel)
    print_table(rows)
    if failures := failures_in(rows):
        sys.exit(f"these cases failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
