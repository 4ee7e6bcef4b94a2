"""A GPyTorch model of many small Gaussian processes, trained with and without the switch."""

import functools
import sys
from typing import Any

import gpytorch
import tilework.torch
import torch

from .timing import measure, report

PROCESSES, POINTS, ITERATIONS = 50_000, 16, 20


class Model(gpytorch.models.ExactGP):  # type: ignore[misc]
    def __init__(self, x: Any, y: Any) -> None:
        batch, kernels = x.shape[:1], gpytorch.kernels
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood(batch_shape=batch))
        self.mean = gpytorch.means.ConstantMean(batch_shape=batch)
        self.kernel = kernels.ScaleKernel(kernels.RBFKernel(batch_shape=batch), batch_shape=batch)

    def forward(self, x: Any) -> Any:
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))


def train(x: Any, y: Any) -> float:
    """Return the last loss."""
    model = Model(x, y).to(x.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    for _ in range(ITERATIONS):
        optimizer.zero_grad()
        loss = -likelihood(model(x), y).mean()
        loss.backward()
        optimizer.step()
    return float(loss.detach())


def main(device: str = "cuda", processes: str = str(PROCESSES)) -> None:
    torch.manual_seed(0)
    x = torch.rand(int(processes), POINTS, 2, device=device)
    y = torch.sin(6 * x.sum(-1)) + 0.1 * torch.randn_like(x[..., 0])
    name, call = "Gaussian processes", functools.partial(train, x, y)
    rows, losses = measure(name, {"PyTorch": call}, float, 3)
    with tilework.torch.accelerate() as taken:
        more, others = measure(name, {"accelerate": call}, float, 3)
    torch.testing.assert_close(others["accelerate"], losses["PyTorch"], rtol=1e-4, atol=0)
    served = {operator: count // 4 for operator, count in taken.calls.items()}
    report(rows + more, gpytorch=gpytorch.__version__, losses=losses | others, served=served)


if __name__ == "__main__":
    main(*sys.argv[1:])
