"""Writes docs/performance.md and its charts, from performance.md.in and bench/results."""

import argparse
import string
import sys
from pathlib import Path

from complex_types import complex_types
from figures import charts
from frameworks import derivatives, switch, workloads
from fused import fused
from losses import losses
from qr import qr
from scalar import scalar
from sections import Fields, batched, calls, dask, dense, files, graphs, method, sparse, triangular
from spectral import spectral
from sweeps import sweeps

from pointers import pointers

HERE = Path(__file__).resolve().parent
DOCS = HERE.parents[1] / "docs"


def page() -> str:
    fields: Fields = spectral() | qr() | complex_types() | {"losses": losses()}
    families = batched, sweeps, triangular, calls, dense, sparse, scalar, graphs, files, dask
    for section in (method, workloads, fused, derivatives, switch, pointers, *families):
        fields |= section()
    return string.Template((HERE / "performance.md.in").read_text("utf-8")).substitute(fields)


def main() -> None:
    parser = argparse.ArgumentParser("python3 bench/report", description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if a file is out of date")
    only_checks = parser.parse_args().check
    for name, text in ({"performance.md": page()} | charts()).items():
        path = DOCS / name
        if not only_checks:
            path.write_text(text, "utf-8")
        elif not path.exists() or path.read_text("utf-8") != text:
            sys.exit(f"docs/{name} is out of date; run python3 bench/report")


if __name__ == "__main__":
    main()
