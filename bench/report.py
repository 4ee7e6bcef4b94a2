"""Writes docs/performance.md and its chart, from bench/performance.md.in and bench/results."""

import string
import sys
from pathlib import Path

import chart
import report_cholesky
import report_dask
import report_files
import report_gemm
import report_graph
import report_losses
import report_lu
import report_sparse
from results import Results, median_copy_rate, read_run, table, where_measured

BENCH = Path(__file__).resolve().parent
DOCS = BENCH.parent / "docs"
FAMILIES = {"cholesky": ("cholesky", report_cholesky.tables), "lu": ("partial", report_lu.tables)}


def describe(results: Results) -> str:
    return (
        f"{where_measured(results.machine)} The copy ran at "
        f"{median_copy_rate(results.by_size('gpu'))} GB/s on the "
        f"GPU and {median_copy_rate(results.by_size('cpu'))} GB/s on one core. The worst of "
        f"LAPACK's ratios in any result, the peers' too, was {results.worst_residual:.1f}."
    )


def render_page(batched: dict[str, Results]) -> str:
    tests = read_run("tests")["tests"]
    rows = ([name, test["summary"], test["seconds"]] for name, test in tests.items())
    fields = {"tests": table(["Check", "Result", "Seconds"], rows)}
    losses = report_losses.tables(list(batched.values()))
    fields |= {f"losses_{name}": text for name, text in losses.items()}
    for family, results in batched.items():
        own = FAMILIES[family][1](results) | {"machine": describe(results)}
        fields |= {f"{family}_{name}": text for name, text in own.items()}
    for family, module in (
        ("sparse", report_sparse),
        ("graph", report_graph),
        ("gemm", report_gemm),
        ("files", report_files),
        ("dask", report_dask),
    ):
        fields |= {f"{family}_{name}": text for name, text in module.tables().items()}
    return string.Template((BENCH / "performance.md.in").read_text()).substitute(fields)


def render() -> dict[Path, str]:
    batched = {family: Results(family, method) for family, (method, _) in FAMILIES.items()}
    return {
        DOCS / "performance.md": render_page(batched),
        DOCS / "solves.svg": chart.draw(batched["lu"], batched["cholesky"]),
    }


def main() -> None:
    for path, text in render().items():
        path.write_text(text)


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        main()
    elif stale := [path.name for path, text in render().items() if path.read_text() != text]:
        sys.exit(f"docs/{stale[0]} is out of date; run python3 bench/report.py")
