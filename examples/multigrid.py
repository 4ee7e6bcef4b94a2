"""Smoothed-aggregation multigrid for Poisson's equation on a square. The set-up and the cycles use
only sparse sums, multiples, diagonals, transposes and products, so with `--gpu` they stay in CuPy's
arrays on the GPU.
"""

import importlib
import sys
from typing import Any, NamedTuple

import tilework as tw

xp = importlib.import_module("cupy" if "--gpu" in sys.argv else "numpy")
SIDE, COARSEST, DAMPING = 243, 9, 2 / 3


class Level(NamedTuple):
    a: tw.BlockSparse
    weights: Any  # of damped Jacobi
    p: tw.BlockSparse  # from the next coarser level


def scalar_matrix(rows: Any, cols: Any, values: Any, shape: tuple[int, int]) -> tw.BlockSparse:
    return tw.BlockSparse.from_coordinates(rows, cols, values, shape, block_size=1)


def diagonal_matrix(values: Any) -> tw.BlockSparse:
    places = xp.arange(len(values))
    return scalar_matrix(places, places, values, (len(values),) * 2)


def laplacian(side: int) -> tw.BlockSparse:
    nodes = xp.arange(side**2).reshape(side, side)
    first = xp.concatenate([nodes[:-1].ravel(), nodes[:, :-1].ravel()])
    second = xp.concatenate([nodes[1:].ravel(), nodes[:, 1:].ravel()])
    upper = scalar_matrix(first, second, xp.ones(len(first)), (side**2,) * 2)
    return 4 * diagonal_matrix(xp.ones(side**2)) - upper - upper.T


def aggregates(side: int) -> tw.BlockSparse:
    """A column of ones for each square of 3 x 3 nodes."""
    nodes = xp.arange(side**2)
    coarse = nodes // side // 3 * (side // 3) + nodes % side // 3
    return scalar_matrix(nodes, coarse, xp.ones(side**2), (side**2, (side // 3) ** 2))


def set_up(a: tw.BlockSparse, side: int) -> tuple[list[Level], Any]:
    """Return the levels, and the Cholesky factor of the coarsest matrix."""
    levels = []
    while side > COARSEST:
        weights, tentative = DAMPING / a.diagonal(), aggregates(side)
        p = tentative - diagonal_matrix(weights) @ (a @ tentative)
        levels.append(Level(a, weights, p))
        a, side = p.T @ (a @ p), side // 3
    return levels, tw.cholesky(a.to_dense())


def v_cycle(levels: list[Level], factor: Any, b: Any) -> Any:
    if not levels:
        return tw.cho_solve(factor, b)
    a, weights, p = levels[0]
    x = weights * b
    x += p @ v_cycle(levels[1:], factor, (b - a @ x) @ p)
    return x + weights * (b - a @ x)


def main() -> None:
    a = laplacian(SIDE)
    levels, factor = set_up(a, SIDE)
    print("unknowns by level:", *(level.a.shape[0] for level in levels), len(factor))
    solution = xp.random.default_rng(0).random(SIDE**2)
    b = a @ solution

    # Conjugate gradients, with a cycle as the preconditioner.
    x, residual, direction, last, steps = 0 * b, b, 0 * b, 1.0, 0
    while xp.linalg.norm(residual) > 1e-10 * xp.linalg.norm(b):
        z = v_cycle(levels, factor, residual)
        direction, last = z + (residual @ z) / last * direction, residual @ z
        change = a @ direction
        length = last / (direction @ change)
        x, residual, steps = x + length * direction, residual - length * change, steps + 1
        assert steps <= 30, "plain conjugate gradients would take about 700"
    print(f"{steps} steps")
    assert xp.allclose(x, solution, atol=1e-7)


if __name__ == "__main__":
    main()
