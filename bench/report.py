"""Writes docs/performance.md from bench/performance.md.in and the results in bench/results."""

import csv
import json
import string
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
RESULTS = BENCH / "results"
PAGE = BENCH.parent / "docs" / "performance.md"
DTYPES = ("f32", "f64")
PEER_TARGET_FLOOR = 1.25  # a target against a peer is also met this close to the floor


@dataclass(frozen=True)
class Case:
    """Our time on one case, beside the floor and each peer's, in seconds."""

    suite: str
    operation: str
    dtype: str
    layout: str
    threads: int
    n: int
    floor: float
    copy_rate: float
    seconds: dict[str, float]

    @property
    def time(self) -> float:
        return self.seconds["tilework"]

    @property
    def over_floor(self) -> float:
        return self.time / self.floor

    def gain(self, peer: str) -> float:
        return self.seconds[peer] / self.time


class Results:
    def __init__(self, path: Path) -> None:
        self.cases: list[Case] = []
        self.worst_residual = 0.0
        with path.open() as file:
            for row in csv.DictReader(file, delimiter="\t"):
                if row["library"] == "tilework":  # its peers' rows follow it
                    labels = row["suite"], row["operation"], row["dtype"], row["layout"]
                    floor, rate = float(row["floor_seconds"]), float(row["copy_bytes_per_second"])
                    self.cases.append(
                        Case(*labels, int(row["threads"]), int(row["n"]), floor, rate, {})
                    )
                self.cases[-1].seconds[row["library"]] = float(row["seconds"])
                self.worst_residual = max(self.worst_residual, float(row["residual"] or "inf"))

    def by_size(
        self,
        suite: str,
        operation: str = "cholesky",
        dtype: str = "f32",
        layout: str = "rows",
        threads: int | None = None,
    ) -> dict[int, Case]:
        wanted = suite, operation, dtype, layout
        return {
            case.n: case
            for case in sorted(self.cases, key=lambda case: case.n)
            if (case.suite, case.operation, case.dtype, case.layout) == wanted
            and threads in (None, case.threads)
        }


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def verdict(
    goal: str,
    sizes: range,
    figure: Callable[[int], float],
    met: Callable[[int], bool],
    worst: Callable[..., int],
) -> list[str]:
    at = worst(sizes, key=figure)
    missed = [str(n) for n in sizes if not met(n)]
    return [
        goal,
        f"{sizes[0]}-{sizes[-1]}",
        f"{figure(at):.2f} at n = {at}",
        f"no: n = {', '.join(missed)}" if missed else "yes",
    ]


def at_most(goal: str, limit: float, sizes: range, figure: Callable[[int], float]) -> list[str]:
    return verdict(f"{goal}: at most {limit:g}", sizes, figure, lambda n: figure(n) <= limit, max)


def beats(goal: str, peer: str, factor: float, sizes: range, cases: dict[int, Case]) -> list[str]:
    return verdict(
        f"{goal}, speed over {peer}: at least {factor:g}",
        sizes,
        lambda n: cases[n].gain(peer),
        lambda n: cases[n].gain(peer) >= factor or cases[n].over_floor <= PEER_TARGET_FLOOR,
        min,
    )


def gpu_targets(results: Results, dtype: str) -> list[list[str]]:
    factor, solve = (results.by_size("gpu", op, dtype) for op in ("cholesky", "solve"))

    def allowed(n: int) -> float:
        against_peer = max(factor[n].seconds["cuSOLVER"] / 2, PEER_TARGET_FLOOR * factor[n].floor)
        return (
            against_peer if n > 32 else min(against_peer, (1.25 if n <= 8 else 2) * factor[n].floor)
        )

    name, solves = f"GPU {dtype} factor", f"GPU {dtype} solve"
    return [
        at_most(f"{name}, time over the floor", 1.25, range(1, 9), lambda n: factor[n].over_floor),
        at_most(f"{name}, time over the floor", 2, range(9, 33), lambda n: factor[n].over_floor),
        beats(name, "cuSOLVER", 2, range(1, 129), factor),
        at_most(
            f"{solves}, time over what a factorization is allowed",
            1.25,
            range(2, 129),
            lambda n: solve[n].time / allowed(n),
        ),
        beats(solves, "cuSOLVER", 3, range(2, 65), solve),
    ]


def cpu_targets(results: Results) -> list[list[str]]:
    cases, name = results.by_size("cpu"), "One core, f32 factor"
    return [
        at_most(f"{name}, time over the floor", 2, range(1, 17), lambda n: cases[n].over_floor),
        at_most(f"{name}, time over the floor", 3, range(17, 33), lambda n: cases[n].over_floor),
        beats(name, "MKL compact", 1, range(1, 65), cases),
        beats(name, "LAPACK loop", 1, range(1, 129), cases),
    ]


def cell(case: Case, *peers: str) -> str:
    return " / ".join(
        [
            f"{1e3 * case.time:.3g}",
            f"{case.over_floor:.2f}",
            *(f"{case.gain(peer):.1f}" for peer in peers),
        ]
    )


def columns_table(columns: dict[str, dict[int, Case]], *peers: str) -> str:
    sizes = next(iter(columns.values()))
    return table(
        ["n", *columns],
        ([n, *(cell(cases[n], *peers) for cases in columns.values())] for n in sizes),
    )


def largest_step(cases: dict[int, Case]) -> str:
    n = max(range(2, 129), key=lambda n: cases[n].over_floor / cases[n - 1].over_floor)
    return f"{cases[n].over_floor / cases[n - 1].over_floor:.2f} (n = {n - 1} to {n})"


def median_copy_rate(cases: dict[int, Case]) -> str:
    return f"{sorted(case.copy_rate for case in cases.values())[len(cases) // 2] / 1e9:,.1f}"


def render() -> str:
    results = Results(RESULTS / "cholesky.tsv")
    machine = json.loads((RESULTS / "cholesky.json").read_text())
    tests = json.loads((RESULTS / "tests.json").read_text())["tests"]
    by_size, call = results.by_size, machine["python_call"]
    gpu = {
        f"{label} {dtype}": by_size("gpu", operation, dtype)
        for label, operation in (("factor", "cholesky"), ("solve", "solve"))
        for dtype in DTYPES
    }
    threads = sorted({case.threads for case in results.cases if case.suite == "threads"})
    call_rows = [
        [
            label,
            f"{1e6 * times['tilework']:.1f}",
            f"{1e6 * times['PyTorch']:.1f}",
            f"{times['tilework'] / times['PyTorch']:.2f}",
        ]
        for label, times in (
            ("`cholesky(a)`", call["seconds"]["raising"]),
            ("`return_info=True`, against `cholesky_ex`", call["seconds"]["with_info"]),
        )
    ]
    return string.Template((BENCH / "performance.md.in").read_text()).substitute(
        date=machine["date"],
        gpu=machine["gpu"]["name"],
        cpu="{name} ({architecture}, {processors} threads)".format(**machine["cpu"]),
        torch=call["torch"],
        gpu_copy=median_copy_rate(by_size("gpu")),
        cpu_copy=median_copy_rate(by_size("cpu")),
        worst_residual=f"{results.worst_residual:.1f}",
        targets=table(
            ["Target", "n", "Worst", "Met"],
            [*gpu_targets(results, "f32"), *gpu_targets(results, "f64"), *cpu_targets(results)],
        ),
        steps=table(
            ["", "Largest step"], ([name, largest_step(cases)] for name, cases in gpu.items())
        ),
        python_call=table(["Call", "tilework, µs", "PyTorch, µs", "Ratio"], call_rows),
        layouts=columns_table(
            {
                "factor, column-major": by_size("layouts", layout="columns"),
                "factor, interleaved": by_size("layouts", layout="interleaved"),
                "solve, 16 right-hand sides": by_size("layouts", "solve"),
            }
        ),
        large=columns_table({f"factor {t}": by_size("large", dtype=t) for t in DTYPES}, "cuSOLVER"),
        threads=columns_table(
            {f"{t} thread{'s' * (t > 1)}": by_size("threads", threads=t) for t in threads}
        ),
        cpu_others=columns_table(
            {
                "factor f64": by_size("cpu", dtype="f64"),
                "solve f32": by_size("cpu", "solve"),
                "factor f32, interleaved": by_size("cpu", layout="interleaved"),
            }
        ),
        gpu_sweep=columns_table(gpu, "cuSOLVER"),
        cpu_sweep=columns_table({"factor f32": by_size("cpu")}, "MKL compact", "LAPACK loop"),
        tests=table(
            ["Check", "Result", "Seconds"],
            ([name, test["summary"], test["seconds"]] for name, test in tests.items()),
        ),
    )


def main() -> None:
    PAGE.write_text(render())


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        main()
    elif PAGE.read_text() != render():
        sys.exit("docs/performance.md is out of date; run python3 bench/report.py")
