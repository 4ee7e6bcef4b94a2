"""Shares out the spectral, qr or complex family's cases among processes, and gathers the rows."""

import importlib.metadata
import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from programs import Row, environment, script, spare_cores

from .spectral_cases import DIRECT, TILEWORK

RESIDUAL_LIMIT, MOST_PROCESSES = 30, 4
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OPENBLAS", "MKL", "OMP")}
Item = tuple[str, Any]  # a library, and a case of any of them


def run_worker(worker: str, settings: Row, work: list[Item]) -> dict[Item, Row]:
    """After a case that ends the process, another goes on, and leaves that operation until last."""
    found: dict[Item, Row] = {}
    for _ in range(MOST_PROCESSES):
        if not work:
            break
        printed = subprocess.run(
            script(worker),
            input=json.dumps(settings | {"work": work}),
            stdout=subprocess.PIPE,
            text=True,
            env=environment(**ONE_THREAD),
            check=False,
        ).stdout
        rows = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
        found |= zip(work, rows, strict=False)
        left = work[len(rows) :]
        work = sorted(left[1:], key=lambda item: item[1].operation == left[0][1].operation)
    return found


def measure_work(worker: str, device: str, work: list[Item], kernel: str | None) -> list[Row]:
    """On a GPU each library has a process: they start together, and take turns by a lock. On the
    CPU each spare core has a share of the cases, with all their libraries. A failure has 0 seconds.
    """
    places = {case: i for i, case in enumerate(dict.fromkeys(case for _, case in work))}
    shares: dict[object, list[Item]] = {}
    for library, case in work:
        owner = TILEWORK if library == DIRECT else library
        share = places[case] % spare_cores() if device == "cpu" else owner
        shares.setdefault(share, []).append((library, case))
    with tempfile.NamedTemporaryFile() as lock, ThreadPoolExecutor(len(shares)) as pool:
        settings = {"device": device, "kernel": kernel, "lock": device != "cpu" and lock.name}
        parts = pool.map(partial(run_worker, worker, settings), shares.values())
        found = {item: row for part in parts for item, row in part.items()}
    blank = {"kernel": "", "seconds": 0, "floor_seconds": "", "copy_bytes_per_second": ""}
    return [
        {"suite": "cpu" if device == "cpu" else "gpu", **case._asdict(), "chunk": case.batch}
        | {"library": library, **blank, "residual": float("nan"), **found.get((library, case), {})}
        for library, case in work
    ]


def label_of(row: Row, case_type: Any) -> str:
    return str(case_type(*(row[key] for key in case_type._fields)))


def failures_in(rows: list[Row], case_type: Any) -> list[str]:
    wrong = (x for x in rows if x["library"] == TILEWORK and not x["residual"] < RESIDUAL_LIMIT)
    return [f"{row['suite']} {label_of(row, case_type)}" for row in wrong]


def version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "absent"


def measure_devices(sweep: Callable[[str], list[Row]], case_type: Any) -> tuple[list[Row], Row]:
    """The one-core sweeps share the machine with the GPU's."""
    with ThreadPoolExecutor(2) as pool:
        rows = [row for table in pool.map(sweep, ("cuda", "cpu")) for row in table]
    versions = {name: version_of(name) for name in ("torch", "jax", "numpy")}
    return rows, versions | {"failures": failures_in(rows, case_type)}


def print_table(rows: Sequence[Row], case_type: Any) -> None:
    """Times are in nanoseconds a matrix. A peer's is followed by our speed over it."""
    width = max(len(label_of(row, case_type)) for row in rows)
    print(f"{'case':{width}} {'kernel':10} {'ns':>10} {'/floor':>7} {'ratio':>6}  peers", end="")
    ours = 0.0
    for row in rows:
        ns = 1e9 * row["seconds"] / row["batch"]
        if row["library"] == TILEWORK:
            ours, floor = ns, row["seconds"] / (row["floor_seconds"] or 1)
            figures = f"{ns:10.{3 if ns < 100 else 0}f} {floor:7.2f} {row['residual']:6.1f}"
            label = label_of(row, case_type)
            print(f"\n{label:{width}} {row['kernel'] or 'failed':10} {figures}", end="")
        else:
            name = f"{row['library']} {row['kernel']}".strip()
            speed = f"{ns:.{3 if ns < 10 else 1}f}" + (f" ({ns / ours:.2f}x)" if ours else "")
            wrong = f" ratio {row['residual']}" * (not row["residual"] < RESIDUAL_LIMIT)
            print(f"  {name} {speed + wrong if ns else 'failed'}", end="")
    print()
