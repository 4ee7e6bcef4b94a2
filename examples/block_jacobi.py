"""SciPy's conjugate gradients on a finite-element matrix, with a block-Jacobi preconditioner.

The matrix is the stiffness of a clamped elastic plate of square bilinear elements, whose materials
differ up to a thousandfold. A node has two unknowns, and a block is a run of eight nodes.
"""

import itertools
from typing import Any

import numpy as np
import tilework as tw
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, cg

ELEMENTS, BLOCK, POISSON = 95, 16, 0.3
CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
Vector = NDArray[np.float64]


def element_stiffness() -> Vector:
    """Plane stress, integrated at the four Gauss points."""
    material = np.array([[1, POISSON, 0], [POISSON, 1, 0], [0, 0, (1 - POISSON) / 2]])
    stiffness = np.zeros((8, 8))
    for point in CORNERS / np.sqrt(3):
        along_x, along_y = (CORNERS * (1 + CORNERS * point)[:, ::-1] / 4).T
        strain = np.zeros((3, 8))
        strain[0, 0::2] = strain[2, 1::2] = along_x
        strain[1, 1::2] = strain[2, 0::2] = along_y
        stiffness += strain.T @ material @ strain
    return stiffness


def assemble(moduli: Vector) -> tw.BlockSparse:
    """The first row of nodes is clamped, and so has no unknowns."""
    nodes = np.arange(-ELEMENTS - 1, ELEMENTS * (ELEMENTS + 1)).reshape(ELEMENTS + 1, -1)
    corners = [nodes[i : i + ELEMENTS, j : j + ELEMENTS] for i, j in (CORNERS + 1) // 2]
    unknowns = (2 * np.stack(corners, axis=-1)[..., None] + [0, 1]).reshape(-1, 8)
    rows, cols = np.broadcast_arrays(unknowns[:, :, None], unknowns[:, None, :])
    values = moduli.reshape(-1, 1, 1) * element_stiffness()
    free, size = (rows >= 0) & (cols >= 0), unknowns.max() + 1
    return tw.BlockSparse.from_coordinates(rows[free], cols[free], values[free], (size, size))


def block_jacobi(a: tw.BlockSparse, size: int) -> Any:
    """The size must divide the matrix's; otherwise pad the residual, as the last block is."""
    factors = tw.cholesky(a.diagonal_blocks(size))

    def apply(residual: Vector) -> Vector:
        return np.ravel(tw.cho_solve(factors, residual.reshape(-1, size), vectors=True))

    return LinearOperator(a.shape, apply, dtype=a.dtype)


def solve(a: tw.BlockSparse, load: Vector, preconditioner: Any) -> tuple[Vector, int]:
    steps = itertools.count()
    x, status = cg(a, load, rtol=1e-10, M=preconditioner, callback=lambda _: next(steps))
    assert status == 0
    return x, next(steps)


def main() -> None:
    tw.set_threads(1)  # the calls are short, and their threads would compete with those of BLAS
    rng = np.random.default_rng(0)
    a = assemble(10 ** rng.uniform(0, 3, (ELEMENTS, ELEMENTS)))
    displacement = rng.standard_normal(a.shape[0])
    load = a.to_scipy() @ displacement

    steps = {}
    for size in (None, 1, BLOCK):
        x, steps[size] = solve(a, load, size and block_jacobi(a, size))
        print(f"{a.shape[0]} unknowns, blocks of {size}: {steps[size]} steps")
        assert np.allclose(x, displacement, atol=1e-4)
    assert steps[BLOCK] < steps[1] < steps[None]


if __name__ == "__main__":
    main()
