"""Gathers every recorded case that a peer wins."""

from collections import defaultdict
from collections.abc import Iterator

from complex_types import complex_races
from frameworks import DEVICES
from fused import fused_races
from qr import CALLS, label_of
from results import TYPE_NAMES, read_calls, read_cases, read_rows, read_run, speed_of, table
from scalar import leads, speeds
from sweeps import FAMILIES, shape_of

Race = tuple[str, str, str, float]  # the call, the peer, the case, and our speed over the peer's

DENSE_CALLS = {
    "gpu": "GPU, one product",
    "calls": "GPU, one product with launch overhead",
    "batched": "GPU, batched products",
    "cpu": "CPU, one product",
    "cpu_batched": "CPU, batched products",
}


def dense_races() -> Iterator[Race]:
    names = {"cholesky": "Cholesky", "triangular": "triangular"}
    for family in ("cholesky", "lu", "variants", "triangular"):
        for case in read_cases(family):
            row = case.row
            name = names.get(row["method"], "LU")
            task = "factor" if row["operation"] == name.lower() else row["operation"]
            call = f"{'GPU' if row['threads'] == '0' else 'CPU'}, {name} {task}, {row['dtype']}"
            call += ", complete pivoting" * (row["method"] == "complete")
            yield from ((call, peer, case.shape, speed) for peer, speed in case.speeds.items())
    for case in read_cases("spectral"):
        call = f"{case.row['suite'].upper()}, `{case.row['operation']}`, {case.row['dtype']}"
        yield from ((call, peer, case.shape, speed) for peer, speed in case.speeds.items())
    for case in read_cases("qr"):
        call = f"{case.row['suite'].upper()}, {CALLS[case.row['operation']]}, {case.row['dtype']}"
        yield from ((call, peer, label_of(case), speed) for peer, speed in case.speeds.items())
    for case in read_cases("gemm"):
        call = f"{DENSE_CALLS[case.row['suite']]}, {case.row['dtype']}"
        for peer, speed in case.speeds.items():
            yield call, peer, case.shape, speed
            for way in sorted(case.libraries.keys() & {"native", "tf32"}):
                yield f"{call}, `{way}`", peer, case.shape, case.seconds(peer) / case.seconds(way)
    for call, seconds in read_calls().items():
        for peer in seconds.keys() & {"PyTorch", "NumPy"}:
            yield "A single Python call", peer, call, seconds[peer] / seconds["tilework"]


def sweep_races() -> Iterator[Race]:
    for family, device in FAMILIES.items():
        peer = "PyTorch" if device == "GPU" else "NumPy or SciPy"
        for row in read_rows(family):
            yield f"{device}, any shape, {row['call']}", peer, shape_of(row), speed_of(row)


def framework_races() -> Iterator[Race]:
    for row in read_rows("derivatives"):
        yield f"GPU, {row['call']} with its gradient", "PyTorch", f"n = {row['n']}", speed_of(row)
    programs = read_rows("spectral_workloads")
    for plain, ours in zip(programs[::2], programs[1::2], strict=True):
        speed = float(plain["seconds"]) / float(ours["seconds"])
        yield "GPU, a whole program", plain["way"], ours["workload"], speed
    for row in read_rows("switch"):
        if row["served"] == "1":
            shape = f"n = {row['n']}" if row.get("m", row["n"]) == row["n"] else "{m} by {n}"
            case = f"{{call}}, {{dtype}}, {{count}} of {shape}, columns: {{k}}".format(**row)
            yield f"{DEVICES[row['device']]}, `accelerate()`", "PyTorch", case, speed_of(row)


def other_races() -> Iterator[Race]:
    for family, name, detail in (("sparse", "sparse product", "dtype"), ("graph", "graph", "task")):
        for case in read_cases(family):
            call = f"{'GPU' if case.row['threads'] == '0' else 'CPU'}, {name}"
            label = f"{case.row['case']}, {case.row[detail]}"
            yield from ((call, peer, label, speed) for peer, speed in case.speeds.items())
    run = read_run("sparse")
    for row in run["scipy"]:
        label = f"{row['case']}, {TYPE_NAMES[row['dtype']]}"
        yield "CPU, sparse product", "SciPy", label, row["peer"] / row["tilework"]
    for row in run["dense_operand"]:
        device, peer = ("CPU", "SciPy") if row["device"] == "cpu" else ("GPU", "CuPy")
        label = f"{row['case']}, columns: {row['cols']}"
        yield f"{device}, SpMV and SpMM", peer, label, row["peer"] / row["tilework"]
    for row in read_rows("files"):
        if row["suite"] in ("parse", "print"):
            speed = float(row["other_seconds"]) / float(row["seconds"])
            yield f"Batch text, {row['suite']}", "NumPy", row["case"], speed


def scalar_races() -> Iterator[Race]:
    for row, is_on_device, speed in speeds():
        device, peer = ("CPU", "SciPy") if row["device"] == "cpu" else ("GPU", "cuSPARSE")
        call = f"{device}, blocks of 1, {row['operation']}" + ", on the device alone" * is_on_device
        yield call, peer, f"{row['case']}, {row['dtype']}", speed
    for case, speed in leads().items():
        yield "GPU, blocks of 1, A A", "MH-SpGEMM or spECK", case, speed


def losses() -> str:
    groups: dict[tuple[str, str], list[tuple[float, str]]] = defaultdict(list)
    for call, peer, case, speed in (
        *dense_races(),
        *complex_races(),
        *sweep_races(),
        *framework_races(),
        *fused_races(),
        *other_races(),
        *scalar_races(),
    ):
        groups[call, peer].append((speed, case))
    lines = []
    for (call, peer), races in sorted(groups.items(), key=lambda group: min(group[1])):
        if lost := sum(speed < 1 for speed, _ in races):
            speed, case = min(races)
            lines.append([call, peer, f"{lost} of {len(races)}", f"{speed:.2f}", case])
    return table(["Call", "Peer", "Cases lost", "Worst speed over it", "At"], lines)
