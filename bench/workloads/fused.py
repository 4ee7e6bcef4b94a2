"""Three programs in PyTorch whose steps are fused functions: Kalman training, a Gaussian density,
and curve fits."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import tilework as tw
import torch
from programs import Row, timed

from . import kalman
from .timing import measure, report

POINTS, DIMENSIONS = 1_000_000, 8
PEAKS, SAMPLES, ITERATIONS, DAMPING = 200_000, 64, 10, 0.01
REPEATS = 20  # of a density, which takes less time than one wait for the GPU
Forms = dict[str, Callable[..., Any]]
Ways = dict[str, Callable[[], Any]]


def training(device: str, fraction: float, dtype: Any) -> tuple[Ways, int]:
    inputs = kalman.make_inputs(device, int(kalman.TRACKS * fraction), dtype)

    def way(step: Callable[..., Any]) -> Callable[[], Any]:
        return functools.partial(kalman.gradient, step, *inputs)

    ways = {"PyTorch": way(kalman.plain_step), "fused": way(kalman.fused_step)}
    if device == "cuda":
        written_out = way(torch.compile(kalman.written_out_step, fullgraph=True))
        ways["formulas written out, compiled, in a CUDA graph"] = kalman.in_cuda_graph(written_out)
        ways["fused, in a CUDA graph"] = kalman.in_cuda_graph(ways["fused"])
    return ways, 0


def plain_density(x: Any, mean: Any, covariance: Any) -> Any:
    factor = torch.linalg.cholesky_ex(covariance)[0]
    w = torch.linalg.solve_triangular(factor, x - mean, upper=False)
    return -0.5 * (w * w).sum((-2, -1)) - factor.diagonal(0, -2, -1).log().sum(-1)


def our_density(x: Any, mean: Any, covariance: Any) -> Any:
    factor = tw.cholesky(covariance, return_info=True)[0]
    w = tw.solve_triangular(factor, x - mean, return_info=True)[0]
    return -0.5 * (w * w).sum((-2, -1)) - factor.diagonal(0, -2, -1).log().sum(-1)


def density(device: str, fraction: float, dtype: Any) -> tuple[Ways, int]:
    count = int(POINTS * fraction)
    x, mean = torch.randn(2, count, DIMENSIONS, 1, dtype=dtype, device=device)
    root = torch.randn(count, DIMENSIONS, DIMENSIONS, dtype=dtype, device=device)
    inputs = x, mean, root @ root.mT + torch.eye(DIMENSIONS, device=device)

    def repeated(function: Callable[..., Any]) -> Any:
        return [function(*inputs) for _ in range(REPEATS)][-1]

    forms: Forms = {
        "PyTorch": plain_density,
        "separate calls": our_density,
        "fused": tw.fuse(our_density),
    }
    ways: Ways = {name: functools.partial(repeated, form) for name, form in forms.items()}
    return ways, REPEATS * (sum(x.nbytes for x in inputs) + count * x.itemsize)


def peak(theta: Any, t: Any) -> tuple[Any, Any]:
    """A Gaussian on a sloping line, and its Jacobian by the five parameters."""
    height, centre, width, level, slope = (theta[..., i : i + 1, :] for i in range(5))
    u = (t - centre) / width
    bell = torch.exp(-0.5 * u * u)
    by_centre, ones = height / width * bell * u, torch.ones_like(u)
    jacobian = torch.cat([bell, by_centre, by_centre * u, ones, ones * t], -1)
    return height * bell + level + slope * t, jacobian


def plain_iteration(theta: Any, t: Any, y: Any, damping: Any) -> Any:
    values, j = peak(theta, t)
    return theta + torch.linalg.solve_ex((j.mT @ j) * damping, j.mT @ (y - values))[0]


def our_iteration(theta: Any, t: Any, y: Any, damping: Any) -> Any:
    values, j = peak(theta, t)
    a, b = tw.matmul(j.mT, j) * damping, tw.matmul(j.mT, y - values)
    return theta + tw.solve(a, b, method="cholesky", return_info=True)[0]


def fits(device: str, fraction: float, dtype: Any) -> tuple[Ways, int]:
    count = int(PEAKS * fraction)
    with torch.device(device):
        t = torch.linspace(-1, 1, SAMPLES, dtype=dtype)[:, None]
        guess = torch.tensor([1, 0, 0.25, 0, 0], dtype=dtype)[:, None].repeat(count, 1, 1)
        y = peak(guess + 0.1 * torch.rand_like(guess) - 0.05, t)[0]
        inputs = t, y + 0.02 * torch.randn_like(y), 1 + DAMPING * torch.eye(5, dtype=dtype)

    def fit(iteration: Callable[..., Any]) -> Any:
        return functools.reduce(
            lambda theta, _: iteration(theta, *inputs), range(ITERATIONS), guess
        )

    forms: Forms = {
        "PyTorch": plain_iteration,
        "separate calls": our_iteration,
        "fused": tw.fuse(our_iteration),
    }
    return {name: functools.partial(fit, form) for name, form in forms.items()}, 0


def main(device: str = "cuda", fraction: str = "1") -> None:
    def wait(_: object = None) -> None:
        if device == "cuda":
            torch.cuda.synchronize()

    source, target = torch.ones(2, 1 << 30, dtype=torch.uint8, device=device)
    rate = 10 * source.nbytes / timed(lambda: [target.copy_(source) for _ in range(5)], wait)[0]
    rows: list[Row] = []
    for name, make in (
        ("Kalman training", training),
        ("Gaussian density", density),
        ("Curve fits", fits),
    ):
        for label, dtype in (("f32", torch.float32), ("f64", torch.float64)):
            torch.manual_seed(0)
            ways, moved = make(device, float(fraction), dtype)
            found, results = measure(f"{name}, {label}", ways, wait, 5)
            for result in results.values():
                torch.testing.assert_close(result, results["PyTorch"], rtol=2e-3, atol=1e-3)
            rows += [
                row | {"floor_seconds": f"{moved / rate:.4g}" if moved else ""} for row in found
            ]
    report(rows, torch=torch.__version__, repeats=REPEATS)


if __name__ == "__main__":
    main(*sys.argv[1:])
