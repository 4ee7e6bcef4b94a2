"""Kalman training in PyTorch: the gradient of the log-likelihood of many tracks by the variances of
the noise. Each track has its own motion matrix."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import tilework as tw
import tilework.torch
import torch

from .timing import measure, report

TRACKS, STATES, MEASURED, STEPS = 100_000, 6, 3, 50


def plain_step(x: Any, p: Any, z: Any, f: Any, h: Any, q: Any, r: Any) -> Any:
    x, p = f @ x, f @ p @ f.mT + q
    y, ph = z - h @ x, p @ h.mT
    factor = torch.linalg.cholesky_ex(h @ ph + r)[0]
    w = torch.linalg.solve_triangular(factor, y, upper=False)
    v = torch.linalg.solve_triangular(factor, ph.mT, upper=False)
    likelihood = -0.5 * (w * w).sum() - factor.diagonal(0, -2, -1).log().sum()
    return x + v.mT @ w, p - v.mT @ v, likelihood


def our_step(x: Any, p: Any, z: Any, f: Any, h: Any, q: Any, r: Any) -> Any:
    x, p = tw.matmul(f, x), tw.matmul(tw.matmul(f, p), f.mT) + q
    y, ph = z - tw.matmul(h, x), tw.matmul(p, h.mT)
    factor = tw.cholesky(tw.matmul(h, ph) + r, return_info=True)[0]
    w = tw.solve_triangular(factor, y, return_info=True)[0]
    v = tw.solve_triangular(factor, ph.mT, return_info=True)[0]
    likelihood = -0.5 * (w * w).sum() - factor.diagonal(0, -2, -1).log().sum()
    return x + tw.matmul(v.mT, w), p - tw.matmul(v.mT, v), likelihood


@tw.fuse
def fused_step(x: Any, p: Any, z: Any, f: Any, h: Any, q: Any, r: Any) -> Any:
    x, p = f @ x, f @ p @ f.mT + q
    y, ph = z - h @ x, p @ h.mT
    factor = tw.cholesky(h @ ph + r, return_info=True)[0]
    w = tw.solve_triangular(factor, y, return_info=True)[0]
    v = tw.solve_triangular(factor, ph.mT, return_info=True)[0]
    likelihood = -0.5 * (w * w).sum((-2, -1)) - factor.diagonal(0, -2, -1).log().sum(-1)
    return x + v.mT @ w, p - v.mT @ v, likelihood


def times(a: Any, b: Any) -> Any:
    """A product that the compiler can join with its neighbours."""
    return (a[..., None] * b[..., None, :, :]).sum(-2)


def written_out_step(x: Any, p: Any, z: Any, f: Any, h: Any, q: Any, r: Any) -> Any:
    """With the formulas of a Cholesky factor of 3 by 3, and of its solves."""
    x, p = times(f, x), times(times(f, p), f.mT) + q
    y, ph = z - times(h, x), times(p, h.mT)
    s = (times(h, ph) + r)[..., None]
    l00 = s[:, 0, 0].sqrt()
    l10, l20 = s[:, 1, 0] / l00, s[:, 2, 0] / l00
    l11 = (s[:, 1, 1] - l10 * l10).sqrt()
    l21 = (s[:, 2, 1] - l20 * l10) / l11
    l22 = (s[:, 2, 2] - l20 * l20 - l21 * l21).sqrt()

    def solve(b: Any) -> Any:
        first = b[:, 0] / l00
        second = (b[:, 1] - l10 * first) / l11
        return torch.stack([first, second, (b[:, 2] - l20 * first - l21 * second) / l22], 1)

    w, v = solve(y), solve(ph.mT)
    likelihood = -0.5 * (w * w).sum() - (l00 * l11 * l22).log().sum()
    return x + times(v.mT, w), p - times(v.mT, v), likelihood


def gradient(step: Callable[..., Any], f: Any, h: Any, observed: Any, variances: Any) -> Any:
    variances = variances.detach().requires_grad_()
    q, r = variances[:STATES].diag(), variances[STATES:].diag()
    # Both start from the variances, so that every step compiles to the same code.
    x, p = (0 * q[:, :1]).repeat(len(f), 1, 1), (10 * q).repeat(len(f), 1, 1)
    total: Any = 0
    for z in observed:
        x, p, likelihood = step(x, p, z, f, h, q, r)
        total += likelihood
    return torch.autograd.grad(total.sum(), variances)[0]


def in_cuda_graph(call: Callable[[], Any]) -> Callable[[], Any]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        call()
    with torch.cuda.graph(graph):
        result = call()

    def replay() -> Any:
        graph.replay()
        return result

    return replay


def make_inputs(device: str, tracks: int, dtype: Any) -> list[Any]:
    torch.manual_seed(0)
    f = 0.9 * torch.eye(STATES) + 0.03 * torch.randn(tracks, STATES, STATES)
    model = f, torch.randn(MEASURED, STATES), torch.randn(STEPS, len(f), MEASURED, 1)
    return [x.to(device, dtype) for x in (*model, 0.1 + torch.rand(STATES + MEASURED))]


def wait(result: Any) -> None:
    result.cpu()


def main(device: str = "cuda", tracks: str = str(TRACKS)) -> None:
    inputs = make_inputs(device, int(tracks), torch.float32)

    def way(step: Callable[..., Any]) -> Callable[[], Any]:
        return functools.partial(gradient, step, *inputs)

    ways = {"PyTorch": way(plain_step), "tilework": way(our_step)}
    if device == "cuda":
        ways["PyTorch, compiled"] = way(torch.compile(plain_step, fullgraph=True))
        compiled = way(torch.compile(our_step, fullgraph=True))
        ways["tilework, compiled, in a CUDA graph"] = in_cuda_graph(compiled)
    rows, results = measure("Kalman training", ways, wait, 7)
    with tilework.torch.accelerate():
        more, others = measure("Kalman training", {"accelerate": ways["PyTorch"]}, wait, 7)
    for result in (results | others).values():
        torch.testing.assert_close(result, results["PyTorch"], rtol=2e-3, atol=0)
    report(rows + more, torch=torch.__version__)


if __name__ == "__main__":
    main(*sys.argv[1:])
