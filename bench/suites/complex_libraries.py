"""Each library's form of the complex family's calls. Only PyTorch's eigh, SVD and least squares
wait for the GPU, to check for failures."""

from collections.abc import Callable
from functools import partial
from typing import Any

from peers import solve, spectral

from . import qr_libraries
from .complex_cases import DECOMPOSITIONS, MIMO, NOISE, PRODUCTS

Calls = dict[str, Callable[..., Any]]
MOST_PEER_BYTES, MOST_PEER_MATRICES = 128 << 20, 1 << 20
MOST_DECOMPOSED = {"eigh": 1 << 15, "svd": 1 << 13, "polar": 1 << 13}  # cuSOLVER refuses more
BY_CHOLESKY = "PyTorch, Cholesky"


def regularized(gram: Any) -> Any:
    gram.diagonal(0, -2, -1).add_(NOISE)
    return gram


def of_tilework() -> Calls:
    """Each gives its results, and their statuses if it has any."""
    import tilework as tw

    def detect(gram: Any, h: Any, y: Any) -> Any:
        return tw.solve(gram, tw.matmul(h.mH, y), method="cholesky", return_info=True)

    fused = tw.fuse(lambda h, y, noise: detect(tw.matmul(h.mH, h) + noise, h, y)[0])
    plain = ("solve", "cholesky", "inv", "solve_triangular", "qr", *DECOMPOSITIONS)
    return {name: partial(getattr(tw, name), return_info=True) for name in plain} | {
        "slogdet": lambda a: (tw.slogdet(a), None),
        "lstsq": partial(tw.lstsq, vectors=True, return_info=True),
        "matmul": lambda a, b: (tw.matmul(a, b), None),
        "AhA": lambda a: (tw.matmul(a.mH, a), None),
        "Ahy": lambda a, y: (tw.matmul(a.mH, y), None),
        "mimo": lambda h, y, _: detect(regularized(tw.matmul(h.mH, h)), h, y),
        "mimo_fused": partial(fused, return_info=True),
    }


class NumPy(qr_libraries.Peer):
    @staticmethod
    def supports(case: Any) -> bool:
        return bool(case.operation == "solve")

    def chunks(self, case: Any) -> list[int]:
        return [min((1 << 20) // case.n**2, case.batch)]


class PyTorch(qr_libraries.PyTorch):
    @staticmethod
    def supports(case: Any) -> bool:
        return bool(case.operation != "mimo_fused")

    def chunks(self, case: Any) -> list[int]:
        if case.operation in MIMO:
            return [case.batch]
        fitting = case.batch if case.operation in PRODUCTS else MOST_PEER_BYTES // case.matrix_bytes
        most = min(fitting, MOST_DECOMPOSED.get(case.operation, MOST_PEER_MATRICES))
        least = 2 if case.operation in DECOMPOSITIONS and case.n > 32 else 16
        return [*(least << shift for shift in range(0, 18, 3) if least << shift <= most / 4), most]

    def arrange(self, case: Any, operands: list[Any]) -> list[Any]:
        """Products take either layout, and the other calls would copy a matrix into columns."""
        return operands if case.operation in (*PRODUCTS, *MIMO) else super().arrange(case, operands)

    def polar(self, a: Any) -> Any:
        u, s, vh = self.linalg.svd(a)
        return u @ vh, (vh.mH * s[:, None]) @ vh

    def detect(self, gram: Any, b: Any) -> Any:
        return self.linalg.solve_ex(gram, b)[0]

    def function(self, case: Any, count: int) -> Callable[..., Any]:
        linalg = self.linalg
        calls: Calls = {
            "solve": lambda a, b: linalg.solve_ex(a, b)[0],
            "cholesky": lambda a: linalg.cholesky_ex(a)[0],
            "inv": lambda a: linalg.inv_ex(a)[0],
            "solve_triangular": partial(linalg.solve_triangular, upper=False),
            "lstsq": self.lstsq,
            "AhA": lambda a: a.mH @ a,
            "Ahy": lambda a, y: a.mH @ y,
            "polar": self.polar,
            "mimo": lambda h, y, _: self.detect(regularized(h.mH @ h), h.mH @ y),
        }
        return calls.get(case.operation) or getattr(linalg, case.operation)


class ByCholesky(PyTorch):
    @staticmethod
    def supports(case: Any) -> bool:
        return bool(case.operation == "mimo")

    def detect(self, gram: Any, b: Any) -> Any:
        return self.torch.cholesky_solve(b, self.linalg.cholesky_ex(gram)[0])


class Magma(qr_libraries.Magma):
    @staticmethod
    def supports(case: Any) -> bool:
        fits = case.operation == "solve" and case.n <= solve.LARGEST[case.dtype]
        return spectral.MAGMA is not None and fits

    def chunks(self, case: Any) -> list[int]:
        return [min(case.batch // 2, MOST_PEER_MATRICES)]


PEERS: dict[str, dict[str, type[qr_libraries.Peer]]] = {
    "cpu": {"NumPy": NumPy},
    "cuda": {"PyTorch": PyTorch, BY_CHOLESKY: ByCholesky, "MAGMA": Magma},
}
