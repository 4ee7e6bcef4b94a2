"""Times the sweep's cases on one device with the named libraries, checks them, and prints a line of
JSON for each."""

import argparse
import functools
import json
import math
from typing import Any

import numpy as np
from programs import Row, timed

from suites.sweep_cases import SPECTRAL, Case, cases_for
from suites.sweep_libraries import LIBRARIES, Library

SECONDS = 0.01  # of runs of a case, after the first
POOL = 1 << 24  # random numbers, which arrays on the host repeat


class Arrays:
    """NumPy's on the CPU, and PyTorch's on the GPU."""

    def __init__(self, device: str) -> None:
        self.xp: Any = np
        self.wait: Any = int
        self.device = device
        if device == "cuda":
            import torch

            self.xp, self.wait = torch, torch.cuda.synchronize
            torch.manual_seed(0)
        self.pool = np.random.default_rng(0).random(POOL + 43, np.float32) * 2 - 1

    def random(self, dtype: str, start: int, *shape: int) -> Any:
        if self.xp is np:
            return np.resize(self.pool[start : start + math.prod(shape)], shape).astype(
                dtype, copy=False
            )
        return self.xp.rand(shape, dtype=getattr(self.xp, dtype), device=self.device) * 2 - 1

    def laid_out(self, x: Any, layout: str) -> Any:
        """A copy whose axes lie in another order."""
        last = x.ndim - 1
        source, place = {
            "columns": (last, last - 1),
            "interleaved": (0, last),
            "permuted": (0, 1),
        }.get(layout, (0, 0))
        moved = self.xp.moveaxis(x, source, place)
        moved = np.ascontiguousarray(moved) if self.xp is np else moved.contiguous()
        return self.xp.moveaxis(moved, place, source)

    def system(self, case: Case) -> tuple[Any, Any]:
        n, axes = case.n, case.axes() if case.batch > 1 else ()
        layout = case.layout if axes or case.layout == "columns" else "rows"
        own = {"shared": (), "broadcast": (*axes[:1], 1)}.get(layout, axes)
        a = self.random(case.dtype, 0, *own, n, n)
        if "cho" in case.call or "eig" in case.call or "unpivoted" in case.call:
            a = a + a.mT
            a.reshape(-1, n * n)[:, :: n + 1] += 2 * n
        if case.call == "solve_triangular":
            a = self.xp.tril(a)
            a.reshape(-1, n * n)[:, :: n + 1] += n
        b = self.random(case.dtype, POOL // 3, *axes, n, max(case.k, 1))
        return self.laid_out(a, layout), self.laid_out(b, layout)

    def last(self, x: Any) -> Any:
        """The last matrix, in f64."""
        return self.xp.asarray(x[(-1,) * (x.ndim - 2)], dtype=self.xp.float64)


def check(arrays: Arrays, case: Case, library: Library, a: Any, b: Any, result: Any) -> Row:
    """LAPACK's ratio for the last column of the last matrix, or else a value to compare."""
    if case.call in (*SPECTRAL, "slogdet") or (case.call == "lu_factor" and not library.factors):
        return {"value": float(result.max())}
    if case.call == "lu_factor":
        result = library.calls["lu_solve"](result, b)
    matrix, column, roundoff = (
        arrays.last(a),
        arrays.last(b[..., -1:]),
        np.finfo(case.dtype).eps / 2,
    )
    x = arrays.last(result if case.call == "cholesky" else result[..., -1:])
    if case.call.startswith("inv"):
        column = column * 0
        column[-1] = 1
    elif case.call == "cholesky":
        x, column, roundoff = column, x @ (x.mT @ column), roundoff * case.n
    elif case.call == "matmul":
        x, column = column, x
    scale = abs(matrix).sum(0).max() * abs(x).sum() * roundoff
    return {"residual": round(float(abs(column - matrix @ x).sum() / scale), 2)}


def measure(arrays: Arrays, case: Case, library: Library, a: Any, b: Any) -> Row:
    given = library.factors.get(case.call, lambda x: x)(a)
    call = functools.partial(library.calls[case.call], given, b)
    seconds, result = timed(call, arrays.wait, most=1)
    if seconds < 50 * SECONDS:  # or else warming up is a small part of it
        seconds, result = timed(call, arrays.wait, within=SECONDS)
    return {"seconds": float(f"{seconds:.3g}")} | check(arrays, case, library, a, b, result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("libraries", nargs="+", choices=LIBRARIES)
    parser.add_argument("--calls", nargs="+", help="by default, all")
    parser.add_argument("--sizes", nargs=2, type=int, default=(0, math.inf), help="least and most")
    options = parser.parse_args()
    arrays, libraries = Arrays(options.device), {x: LIBRARIES[x]() for x in options.libraries}
    for case in cases_for(options.device):
        able = {
            name: library
            for name, library in libraries.items()
            if case.call in library.calls and library.suits(case)
        }
        is_wanted = case.call in (options.calls or [case.call])
        if able and is_wanted and options.sizes[0] <= case.n <= options.sizes[1]:
            a, b = arrays.system(case)
            for name, library in able.items():
                row = case._asdict() | {"library": name} | measure(arrays, case, library, a, b)
                print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
