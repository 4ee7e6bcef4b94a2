"""Reads bench/results as cases, each of which is one of our timings beside its peers'."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parents[1] / "results"
# Rows that agree in these columns are one case.
KEYS = {
    "lu": "suite layout threads operation method dtype n rhs",
    "cholesky": "suite layout threads operation method dtype n rhs",
    "variants": "suite layout threads operation method dtype n rhs",
    "triangular": "suite layout threads operation method dtype n rhs",
    "spectral": "suite operation dtype m n",
    "qr": "suite operation dtype m n kind",
    "complex": "suite operation dtype n",
    "gemm": "suite batch m n k dtype layout threads",
    "sparse": "suite threads case dtype n block_size products",
    "graph": "suite case nodes task threads",
}
OURS = {"tilework", "auto", "native", "tf32", "mma", "plain", "kept plan", "direct", "floor"}
DX = "cuSolverDx"
# Where a peer has several ways, the fastest counts.
PEER_OF = {"matinv": "cuBLAS", "cuSPARSE ALG2": "cuSPARSE", "cuSPARSE ALG3": "cuSPARSE"}
PEER_OF |= {f"Dx {shape}": DX for shape in ("block", "warp", "thread")}
PEER_OF["PyTorch, Cholesky"] = "PyTorch"
TYPE_NAMES = {"float32": "f32", "float64": "f64", "f4": "f32", "u2": "u16"}

Row = dict[str, str]


@dataclass
class Case:
    row: Row  # that of our default
    libraries: dict[str, Row]
    speeds: dict[str, float]  # ours over each peer's

    def seconds(self, library: str = "") -> float:
        return float((self.libraries[library] if library else self.row)["seconds"])

    @property
    def n(self) -> int:
        return int(self.row["n"])

    @property
    def over_floor(self) -> float:
        return self.seconds() / float(self.row.get("floor_seconds") or self.seconds("floor"))

    @property
    def speed(self) -> float:
        """Over the best peer."""
        return min(self.speeds.values())

    @property
    def best_peer(self) -> str:
        return min(self.speeds, key=self.speeds.__getitem__)

    @property
    def versus(self) -> str:
        return f"{times(self.speed)} {self.best_peer}" if self.speeds else ""

    @property
    def shape(self) -> str:
        sides = [f"{int(self.row.get(side, self.n)):,}" for side in "mnk"]
        sides = sides if "k" in self.row else sides[:2]
        return (
            f"n = {sides[0]}" if len(set(sides)) == 1 else " \N{MULTIPLICATION SIGN} ".join(sides)
        )


def read_run(name: str) -> Any:
    """The machine of a run, and what it measured besides its table."""
    return json.loads((FOLDER / f"{name}.json").read_text())


def read_rows(family: str) -> list[Row]:
    with (FOLDER / f"{family}.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for row in rows:
        if row.get("dtype") in TYPE_NAMES:
            row["dtype"] = TYPE_NAMES[row["dtype"]]
        if row.get("task") == "B by columns":  # cuBLAS's best layout for a product of bytes
            row["task"] = "bytes"
    return rows


def is_right(family: str, row: Row) -> bool:
    """Only four suites record peers that fail; the others stop."""
    if family in ("spectral", "qr", "complex"):  # a peer that is merely less accurate counts
        return float(row["seconds"]) > 0 and math.isfinite(float(row["residual"]))
    return family != "sparse" or (float(row["seconds"]) > 0 and float(row["error"]) <= 1)


@cache
def read_cases(family: str) -> list[Case]:
    groups: dict[tuple[str, ...], dict[str, Row]] = defaultdict(dict)
    for row in read_rows(family):
        groups[tuple(row[key] for key in KEYS[family].split())][row["library"]] = row
    cases = []
    for libraries in groups.values():
        if ours := libraries.get("tilework") or libraries.get("auto"):
            case = Case(ours, libraries, {})
            for way, row in libraries.items():
                if way not in OURS and is_right(family, row):
                    peer, speed = PEER_OF.get(way, way), case.seconds(way) / case.seconds()
                    case.speeds[peer] = min(speed, case.speeds.get(peer, speed))
            cases.append(case)
    return cases


def select(family: str, **wanted: object) -> list[Case]:
    return [
        case
        for case in read_cases(family)
        if all(case.row[key] == str(value) for key, value in wanted.items())
    ]


def sweep(family: str, suite: str, operation: str, **others: object) -> dict[int, Case]:
    """A batched call by size: by default in f32, row-major, and for LU with partial pivoting."""
    method = "partial" if family in ("lu", "variants") else family
    usual = {"dtype": "f32", "layout": "rows", "method": method}
    cases = select(family, suite=suite, operation=operation, **(usual | others))
    return {case.n: case for case in sorted(cases, key=lambda case: case.n)}


def read_calls() -> dict[str, dict[str, float]]:
    """The seconds of each whole Python call, by library."""
    calls: dict[str, dict[str, float]] = defaultdict(dict)
    for row in read_rows("calls"):
        calls[row["call"]][row["library"]] = float(row["seconds"])
    return calls


def speed_of(row: Row) -> float:
    """For a row that has its peer's time too."""
    return float(row.get("peer_seconds") or row["torch_seconds"]) / float(row["seconds"])


def teraflops(case: Case, library: str = "") -> float:
    return 2e-12 * int(case.row["m"]) * case.n * int(case.row["k"]) / case.seconds(library)


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def figure(value: float) -> str:
    return f"{value:.3g}" if value < 999 else f"{value:,.0f}"


def milliseconds(seconds: float | str) -> str:
    return figure(1e3 * float(seconds))


def times(ratio: float) -> str:
    """A ratio near 1 has two decimals, so that a small loss shows."""
    return f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 10 else 0}f}\N{MULTIPLICATION SIGN}"


def span(ratios: Iterable[float]) -> str:
    ordered = sorted(ratios)
    return " to ".join(dict.fromkeys(map(times, (ordered[0], ordered[-1]))))
