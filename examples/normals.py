"""The normals of a point cloud, from the eigenvectors of each point's neighbourhood.

The cloud is a noisy scan of a torus, whose true normals are known.
"""

from typing import Any

import numpy as np
import tilework as tw
from numpy.typing import NDArray

AROUND, ACROSS, MAJOR, MINOR, NOISE = 600, 200, 3, 1, 1e-3
Points = NDArray[np.floating[Any]]


def scan_torus(rng: np.random.Generator) -> tuple[Points, Points]:
    """Return the points and their true normals, on the scanner's grid."""
    u, v = 2 * np.pi * np.mgrid[:AROUND, :ACROSS] / [[[AROUND]], [[ACROSS]]]
    ring = np.stack([np.cos(u), np.sin(u), 0 * u], -1)
    normals = np.cos(v)[..., None] * ring + np.sin(v)[..., None] * [0, 0, 1]
    points = MAJOR * ring + MINOR * normals + rng.normal(0, NOISE, ring.shape)
    return points.astype(np.float32), normals


def neighbourhoods(points: Points) -> Points:
    """A scan's grid gives them. In an unordered cloud, a k-d tree would."""
    steps = range(-2, 3)
    return np.stack([np.roll(points, (i, j), (0, 1)) for i in steps for j in steps], -2)


def estimate_normals(neighbours: Points) -> tuple[Points, Points]:
    """A normal is the direction of least variance, up to its sign. That variance's share of the
    whole is 0 on a plane, and 1/3 where there is no surface."""
    centred = neighbours - neighbours.mean(-2, keepdims=True)
    variances, directions = tw.eigh(tw.matmul(centred.swapaxes(-1, -2), centred))
    return directions[..., 0], variances[..., 0] / variances.sum(-1)


def main() -> None:
    points, expected = scan_torus(np.random.default_rng(0))
    normals, variation = estimate_normals(neighbourhoods(points))
    degrees = np.degrees(np.arccos(np.minimum(abs((normals * expected).sum(-1)), 1)))
    print(f"{degrees.size:,} normals, off by {degrees.mean():.2f} degrees on average", end=" ")
    print(
        f"and {degrees.max():.2f} at most; the surface variation is at most {variation.max():.1e}"
    )
    assert degrees.max() < 3
    assert variation.max() < 0.01


if __name__ == "__main__":
    main()
