"""The peers of the qr family. They take and give arrays as tilework does with vectors=True."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from peers import qr, spectral

from . import spectral_libraries as base
from .qr_cases import DEFICIENT_EVERY, JAX_SHAPES, chunks_for

LARGEST_IN_WHOLE_BATCHES = 8


class Peer(base.Library):
    """NumPy, whose names the others share."""

    @staticmethod
    def supports(case: Any) -> bool:
        return case.operation in ("qr", "lstsq", "pinv")

    def chunks(self, case: Any) -> list[int]:
        if self.device == "cpu" and case.operation == "qr" and case.n <= LARGEST_IN_WHOLE_BATCHES:
            return [case.batch]  # fresh pages for the results are much of the time
        return chunks_for(self.device, case, [16 << 3 * power for power in range(6)])

    def arrange(self, case: Any, operands: list[Any]) -> list[Any]:
        """In its best layout, and on its device."""
        return operands

    def function(self, case: Any, count: int) -> Callable[..., Any]:
        if case.operation == "lstsq":
            return self.lstsq
        return partial(getattr(self.linalg, case.operation))

    def lstsq(self, a: Any, b: Any) -> Any:
        if a.ndim == 2:
            return np.linalg.lstsq(a, b.T)[0].T
        return np.stack([np.linalg.lstsq(*system)[0] for system in zip(a, b, strict=True)])


class PyTorch(Peer, base.PyTorch):
    @staticmethod
    def supports(case: Any) -> bool:
        return Peer.supports(case) and case.kind not in DEFICIENT_EVERY

    def arrange(self, case: Any, operands: list[Any]) -> list[Any]:
        return [operands[0].mT.contiguous().mT, *operands[1:]]

    def lstsq(self, a: Any, b: Any) -> Any:
        """gels is its fastest driver, and the only one on a GPU."""
        if a.ndim == 2:
            return self.linalg.lstsq(a, b.mT, driver="gels").solution.mT
        return self.linalg.lstsq(a, b[..., None], driver="gels").solution[..., 0]


class Jax(base.Jax, Peer):
    @staticmethod
    def supports(case: Any) -> bool:
        is_listed = (case.m, case.n) in JAX_SHAPES
        return is_listed and (case.operation, case.kind) == ("qr", "gaussian")

    def chunks(self, case: Any) -> list[int]:
        """Each is compiled. The small ones show whether it takes the matrices one at a time."""
        return chunks_for(self.device, case, [32, 256])

    def arrange(self, case: Any, operands: list[Any]) -> list[Any]:
        return [self.put(x) for x in operands]

    def traced(self, case: Any, count: int) -> Any:
        return self.linalg.qr


class Magma(Peer, base.PyTorch):
    def __init__(self, device: str, cases: list[Any]) -> None:
        super().__init__(device, cases)
        self.magma = spectral.Magma()

    @staticmethod
    def supports(case: Any) -> bool:
        fits = case.m == case.n <= max(qr.LARGEST.values())
        return spectral.MAGMA is not None and case.operation == "qr_r" and fits

    def chunks(self, case: Any) -> list[int]:
        return [max(case.batch // 2, 1)]


PEERS: dict[str, type[Peer]] = {"NumPy": Peer, "PyTorch": PyTorch, "JAX": Jax, "MAGMA": Magma}
