"""MAGMA's solve of small systems, on PyTorch's tensors."""

from typing import Any

from .qr import pointers_to
from .spectral import Magma, statuses_for

LARGEST = {"c64": 60, "c128": 53}


class Gesv:
    """It overwrites a copy of the matrices, by columns, and one of the right-hand sides."""

    def __init__(self, magma: Magma, a: Any, b: Any) -> None:
        self.magma, self.sources = magma, (a.mT.contiguous(), b)
        self.factors, self.x, self.statuses = a.new_empty(a.shape), b.clone(), statuses_for(a)
        self.swaps = self.statuses.new_empty(a.shape[:2])
        self.pointers = [pointers_to(x) for x in (self.factors, self.swaps, self.x)]

    def restore(self) -> None:
        self.factors.copy_(self.sources[0])
        self.x.copy_(self.sources[1])

    def restore_and_solve(self) -> Any:
        n, (a, swaps, x) = self.x.shape[1], self.pointers
        self.restore()
        self.magma.call("gesv_batched_small", self.x, n, 1, a, n, swaps, x, n, self.statuses)
        return self.x
