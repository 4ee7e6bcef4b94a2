"""The Galerkin product P^T A P of smoothed-aggregation multigrid, in f64, with CuPy and tilework.

A is a 27-point stencil of 3 x 3 blocks on 48^3 nodes. P comes from aggregates of 27 nodes with 6
coarse unknowns each, and is smoothed once.
"""

import importlib
from typing import Any

import tilework as tw
from suites.sparse_cases import matrix_of_pattern, stencil, uniform

from workloads.timing import measure, report

cupy, sparse = map(importlib.import_module, ("cupy", "cupyx.scipy.sparse"))
SIDE, FINE, COARSE = 48, 3, 6


def operands() -> tuple[Any, Any]:
    a = matrix_of_pattern(cupy, stencil(cupy, (SIDE,) * 3, is_box=True, unknowns=FINE), "f8")
    i, j, k = cupy.indices((SIDE,) * 3).reshape(3, -1) // 3
    aggregates = ((i * (SIDE // 3) + j) * (SIDE // 3) + k).repeat(FINE)
    cols = (COARSE * aggregates[:, None] + cupy.arange(COARSE)).ravel()
    arrays = uniform(cupy, len(cols), 1), cols, cupy.arange(0, len(cols) + 1, COARSE)
    tentative = sparse.csr_matrix(arrays, shape=(a.shape[0], COARSE * (SIDE // 3) ** 3))
    return a, tentative - (a @ tentative) / 200


def main() -> None:
    a, p = operands()
    own_a, own_p = (tw.BlockSparse.from_scipy(x, block_size=FINE) for x in (a, p))
    ways = {
        "CuPy": lambda: p.T.tocsr() @ (a @ p),
        "tilework": lambda: own_p.T @ (own_a @ own_p),
        "CuPy, transpose alone": p.tocsc,
        "tilework, transpose alone": lambda: own_p.T,
        "tilework, A from CSR": lambda: tw.BlockSparse.from_scipy(a, block_size=FINE),
    }
    rows, results = measure(
        "Galerkin product", ways, lambda _: cupy.cuda.runtime.deviceSynchronize(), 7
    )
    values, indices, _ = results["tilework"].to_csr()
    assert (indices == results["CuPy"].indices).all()
    assert cupy.allclose(values, results["CuPy"].data, 1e-9)
    report(rows)


if __name__ == "__main__":
    main()
