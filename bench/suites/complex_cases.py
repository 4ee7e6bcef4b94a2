"""The cases of the complex family, and their operands."""

from typing import Any, NamedTuple

import numpy as np

from .spectral_ratios import adjoint, module_of

DTYPES: dict[str, np.dtype[Any]] = {"c64": np.dtype(np.complex64), "c128": np.dtype(np.complex128)}
PRODUCTS = ("matmul", "AhA", "Ahy")  # h is the conjugate transpose
DECOMPOSITIONS = ("eigh", "svd", "polar")
MIMO = ("mimo", "mimo_fused")
FACTORIZATIONS = ("solve", "cholesky", "inv", "slogdet", "solve_triangular", "qr", "lstsq")
OPERATIONS = (*FACTORIZATIONS, *PRODUCTS, *DECOMPOSITIONS, *MIMO)
SIZES = (*range(2, 18), 20, 23, 24, 25, 28, 31, 32, 33, 47, 48, 64)
MIMO_SIZES, MIMO_ENTRIES, NOISE = (4, 8, 16), 1 << 24, 0.1
LARGEST_ON_CPU = 16


class Case(NamedTuple):
    operation: str
    dtype: str
    n: int
    batch: int

    def __str__(self) -> str:
        return f"{self.operation} {self.dtype} {self.n}"

    @property
    def m(self) -> int:
        return 2 * self.n if self.operation == "lstsq" else self.n

    @property
    def matrix_bytes(self) -> int:
        return self.m * self.n * DTYPES[self.dtype].itemsize


def case_for(device: str, operation: str, dtype: str, n: int) -> Case:
    case = Case(operation, dtype, n, MIMO_ENTRIES // n**2)
    if operation in MIMO:
        return case
    if device == "cpu":
        return case._replace(batch=min((128 << 20) // case.matrix_bytes, (1 << 26) // n**3))
    size = (256 if operation in DECOMPOSITIONS else 512) << 20
    return case._replace(batch=size // case.matrix_bytes)


def cases_for(device: str) -> list[Case]:
    def is_wanted(operation: str, dtype: str, n: int) -> bool:
        if device == "cpu":
            return operation == "solve" and n <= LARGEST_ON_CPU
        return operation not in MIMO or (dtype == "c64" and n in MIMO_SIZES)

    every = ((operation, dtype, n) for operation in OPERATIONS for dtype in DTYPES for n in SIZES)
    return [case_for(device, *case) for case in every if is_wanted(*case)]


class Inputs:
    """Operands are cut from one array of Gaussian numbers for each type, made on the device."""

    def __init__(self, like: Any, cases: list[Case]) -> None:
        self.xp, self.device, self.pools = module_of(like), like.device, {}
        for name, dtype in DTYPES.items():
            count = max((2 * x.batch * x.m * x.n for x in cases if x.dtype == name), default=0)
            if self.xp is np:
                parts = np.random.default_rng(0).standard_normal(2 * count, np.finfo(dtype).dtype)
                self.pools[name] = parts.view(dtype)
            else:
                self.xp.manual_seed(0)
                own = getattr(self.xp, dtype.name)
                self.pools[name] = self.xp.randn(count, dtype=own, device=self.device)

    def operands(self, case: Case, count: int) -> list[Any]:
        """Matrices are Gaussian, but for the diagonal of a triangular or positive definite one."""
        pool, operation, m, n = self.pools[case.dtype], case.operation, case.m, case.n
        k = n if operation == "matmul" else 1
        a = pool[: count * m * n].reshape(count, m, n)
        b = pool[len(pool) // 2 :][: count * m * k].reshape(count, m, k)
        identity = self.xp.eye(n, dtype=pool.dtype, device=self.device)
        if operation in ("cholesky", "eigh"):
            hermitian = self.xp.zeros_like(a)  # by rows, whatever the terms are
            hermitian += a + adjoint(a) + (operation == "cholesky") * (4 * n + 16) * identity
            return [hermitian]
        if operation == "solve_triangular":
            return [self.xp.tril(a) + (n + 8) * identity, b]
        if operation in MIMO:
            return [a, b, NOISE * identity]
        if operation == "lstsq":
            return [a, b[..., 0]]
        return [a, b] if operation in ("solve", "matmul", "Ahy") else [a]
