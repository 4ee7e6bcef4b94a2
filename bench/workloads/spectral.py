"""Three programs in PyTorch that spend their time on eigenvalues or the SVD of 3 by 3 matrices:
normals of a point cloud, Kabsch's rigid alignment, and the fitting of diffusion tensors."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import tilework as tw
import torch

from .timing import measure, report

POINTS, PAIRS, NEIGHBOURS, VOXELS, DIRECTIONS = 500_000, 500_000, 16, 200_000, 64
Program = Callable[..., Any]


@functools.cache
def largest_chunk(device: Any) -> int:
    """PyTorch's eigh refuses large batches on a GPU, from a size that depends on cuSOLVER."""
    for count in (32_768, 16_384):
        with contextlib.suppress(RuntimeError):
            torch.linalg.eigh(torch.eye(3, device=device).repeat(count, 1, 1))
            return count
    return 8192


def in_chunks(call: Program, a: Any) -> Any:
    return torch.cat([call(chunk) for chunk in a.split(largest_chunk(a.device))])


def centred(points: Any) -> Any:
    return points - points.mean(-2, keepdim=True)


def cloud(count: int) -> tuple[Any, ...]:
    """A wavy sheet on a jittered grid. A point's neighbours are a square of 4 by 4."""
    side = int(count**0.5)
    place, steps = torch.arange(count), torch.arange(4)
    x, y = (z + 0.3 * torch.rand(count) for z in (place // side, place % side))
    points = torch.stack([x, y, 5 * torch.sin(x / 20) * torch.cos(y / 30)], -1)
    corners = (place // side).clamp(max=count // side - 4) * side + (place % side).clamp(
        max=side - 4
    )
    return points, corners[:, None] + (side * steps[:, None] + steps).flatten()


def plain_normals(points: Any, neighbours: Any) -> Any:
    x = centred(points[neighbours])
    return in_chunks(lambda a: torch.linalg.eigh(a).eigenvectors[..., 0], x.mT @ x)


def our_normals(points: Any, neighbours: Any) -> Any:
    x = centred(points[neighbours])
    return tw.eigh(tw.matmul(x.mT, x), return_info=True)[0].eigenvectors[..., 0]


def pairs(count: int) -> tuple[Any, ...]:
    """Sets of points, and noisy copies that are turned, by Cayley's transform, and moved."""
    p, noise = torch.randn(2, count, NEIGHBOURS, 3)
    skew = torch.randn(count, 3, 3)
    skew = skew - skew.mT
    turn = tw.solve(torch.eye(3) + skew, torch.eye(3) - skew)
    return p, p @ turn.mT + torch.randn(count, 1, 3) + 0.05 * noise


def plain_kabsch(p: Any, q: Any) -> Any:
    u, _, vh = torch.linalg.svd(centred(q).mT @ centred(p))
    u[..., -1] *= torch.linalg.det(u @ vh).sign()[:, None]
    return u @ vh


def our_kabsch(p: Any, q: Any) -> Any:
    return tw.polar(tw.matmul(centred(q).mT, centred(p)), proper=True, return_info=True)[0].U


def scan(count: int) -> tuple[Any, ...]:
    """The design matrix of log S = log S0 - b g'Dg, of which four rows have b = 0, and signals."""
    g = torch.nn.functional.normalize(torch.randn(DIRECTIONS, 3), dim=-1)
    g[:4] = 0
    i, j = torch.tril_indices(3, 3)
    design = torch.cat([-g[:, i] * g[:, j] * (2 - 1 * (i == j)), torch.ones(DIRECTIONS, 1)], -1)
    root = 0.3 * torch.randn(count, 3, 3)
    tensors = root @ root.mT + 0.3 * torch.eye(3)
    logarithms = tensors[:, i, j] @ design[:, :6].T + 0.02 * torch.randn(count, DIRECTIONS)
    return design, logarithms.exp(), torch.tensor([[0, 1, 3], [1, 2, 4], [3, 4, 5]])


def normal_equations(design: Any, signals: Any) -> tuple[Any, Any]:
    """The weights are the signals' squares. All voxels share the design, so each side is one
    large product."""
    weights, products = signals * signals, design[:, :, None] * design[:, None]
    return (weights @ products.flatten(1)).view(-1, 7, 7), (weights * signals.log()) @ design


def plain_diffusivities(design: Any, signals: Any, places: Any) -> Any:
    fit = torch.linalg.solve_ex(*normal_equations(design, signals))[0]
    return in_chunks(torch.linalg.eigvalsh, fit[:, places])


def our_diffusivities(design: Any, signals: Any, places: Any) -> Any:
    a, b = normal_equations(design, signals)
    fit = tw.solve(a, b, method="cholesky", vectors=True, return_info=True)[0]
    return tw.eigvalsh(fit[:, places], return_info=True)[0]


def main(device: str = "cuda", fraction: str = "1") -> None:
    def wait(result: Any) -> None:
        if result.is_cuda:
            torch.cuda.synchronize()

    torch.manual_seed(0)
    rows = []
    for name, make, count, plain, ours in (
        ("Normals", cloud, POINTS, plain_normals, our_normals),
        ("Kabsch", pairs, PAIRS, plain_kabsch, our_kabsch),
        ("Diffusion tensors", scan, VOXELS, plain_diffusivities, our_diffusivities),
    ):
        with torch.device(device):
            inputs = make(int(count * float(fraction)))
        ways = {"PyTorch": functools.partial(plain, *inputs)}
        ways["tilework"] = functools.partial(ours, *inputs)
        found, results = measure(name, {**ways}, wait, 15)
        expected, result = results.values()
        if name == "Normals":  # their signs are arbitrary
            result = result * (result * expected).sum(-1, keepdim=True).sign()
        torch.testing.assert_close(result, expected, rtol=0, atol=1e-3)
        rows += found
    report(rows, torch=torch.__version__)


if __name__ == "__main__":
    main(*sys.argv[1:])
