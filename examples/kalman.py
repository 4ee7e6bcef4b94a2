"""One step of a Kalman filter for each of a million tracks, on a GPU if CuPy finds one.

A track's state is its position and velocity in space, and its position is measured.
"""

import importlib
import importlib.util
import time
from typing import Any

import numpy as np
import tilework as tw

TRACKS, STATES, MEASURED, SECONDS = 1_000_000, 6, 3, 0.1
F = np.eye(STATES) + SECONDS * np.eye(STATES, k=MEASURED)  # the motion
H = np.eye(MEASURED, STATES)  # the measurement
Q, R = 0.01 * np.eye(STATES), 0.25 * np.eye(MEASURED)  # the noise of each


@tw.fuse
def step(x: Any, p: Any, z: Any, f: Any, h: Any, q: Any, r: Any) -> tuple[Any, Any]:
    """Take a track's state x and covariance p on to the measurement z."""
    x, p = f @ x, f @ p @ f.mT + q
    hp = h @ p
    gain = tw.solve(hp @ h.mT + r, hp, method="cholesky").mT
    return x + gain @ (z - h @ x), p - gain @ hp


def main() -> None:
    has_gpu = len(tw.devices()) > 1 and importlib.util.find_spec("cupy") is not None
    xp = importlib.import_module("cupy") if has_gpu else np
    rng = np.random.default_rng(0)

    # The truth is drawn from the filter's own model, so its errors must match its covariances.
    root = 0.2 * rng.standard_normal((TRACKS, STATES, STATES)) + np.eye(STATES)
    x, p = rng.standard_normal((TRACKS, STATES, 1)), tw.matmul(root, root.swapaxes(1, 2))
    truth = F @ (x + root @ rng.standard_normal(x.shape)) + Q**0.5 @ rng.standard_normal(x.shape)
    z = H @ truth + R**0.5 @ rng.standard_normal((TRACKS, MEASURED, 1))

    arguments = [xp.asarray(array) for array in (x, p, z, F, H, Q, R)]
    print(step.explain(*arguments))
    start = time.perf_counter()
    new_x, new_p = (array.get() if has_gpu else array for array in step(*arguments))
    seconds = time.perf_counter() - start

    error = truth - new_x
    squares = (error * tw.solve(new_p, error, method="cholesky")).sum(axis=(1, 2)).mean()
    print(f"{TRACKS:,} tracks in {seconds:.2f} s; the mean squared scaled error is {squares:.3f}")
    assert abs(squares - STATES) < 0.02  # six standard deviations

    # The information form of the update gives the same by other means.
    some = slice(None, None, 1000)
    prior = np.linalg.inv(F @ p[some] @ F.T + Q)
    weights = H.T @ np.linalg.inv(R)
    assert np.allclose(new_p[some], np.linalg.inv(prior + weights @ H))
    assert np.allclose(new_x[some], new_p[some] @ (prior @ F @ x[some] + weights @ z[some]))


if __name__ == "__main__":
    main()
