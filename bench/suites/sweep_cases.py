"""The cases of the sweep: a seeded draw for each call and type, single large matrices, and shapes
that are known to be awkward."""

import math
import random
from typing import NamedTuple

FROM_FACTORS = ("cho_solve", "lu_solve", "solve_triangular")
WITH_COLUMNS = ("solve", "solve, cholesky", "solve, unpivoted", *FROM_FACTORS, "matmul")
SPECTRAL = ("eigh", "eigvalsh", "svd", "svdvals")
CALLS = ("cholesky", "lu_factor", "inv", "inv, cholesky", "slogdet", *WITH_COLUMNS, *SPECTRAL)
DTYPES = ("float32", "float64")
# "permuted" has two batch axes that are exchanged. In "broadcast", A lacks the second of two.
LAYOUTS = ("rows", "columns", "interleaved", "permuted", "shared", "broadcast")
LARGEST, LONGEST, WIDEST = 8192, 1_000_000, 20_000


class Case(NamedTuple):
    suite: str
    call: str
    dtype: str
    layout: str
    batch: int
    n: int
    k: int

    def axes(self) -> tuple[int, ...]:
        side = math.isqrt(self.batch)
        return (side, self.batch // side) if self.layout in LAYOUTS[3::2] else (self.batch,)


class Limits(NamedTuple):
    """What keeps a case short."""

    draws: int  # of each call and type
    entries: int
    multiply_adds: float
    decomposed_rows: int  # the peers decompose all but tiny matrices one at a time
    single: tuple[int, ...]  # the sizes of single matrices
    largest: dict[str, int]  # of those, for the calls that take seconds


LIMITS = {
    "cuda": Limits(
        48,
        1 << 27,
        2e11,
        1 << 11,
        (256, 512, 1024, 2048, 4096, 8192),
        {"svd": 2048, "svdvals": 2048},
    ),
    "cpu": Limits(16, 1 << 22, 4e9, 1 << 10, (256, 1024, 4096), dict.fromkeys(SPECTRAL, 1024)),
}

AWKWARD = [
    ("cho_solve", "float32", "rows", 1, 512, 2000),
    ("solve, cholesky", "float32", "shared", 2000, 512, 1),
    ("solve, cholesky", "float32", "rows", 1, 512, 20_000),
    ("solve", "float32", "broadcast", 250_000, 32, 1),
    ("solve", "float64", "rows", 1, 8192, 1),
    ("cholesky", "float32", "rows", 1, 8192, 0),
    ("matmul", "float32", "permuted", 131_072, 16, 16),
    ("matmul", "float32", "rows", 1_000_000, 3, 1),
]


def drawn(rng: random.Random, call: str, dtype: str, is_small: bool, limits: Limits) -> Case:
    """Sizes are uniform in their logarithms, and drawn again until they are within the limits."""

    def between(least: int, most: int) -> int:
        return int(least * ((most + 1) / least) ** rng.random())

    while True:
        n = between(2, 128) if is_small else between(129, LARGEST)
        k = rng.choice((1, between(1, WIDEST), between(1, WIDEST))) * (call in WITH_COLUMNS)
        layout = rng.choice(LAYOUTS if k else LAYOUTS[:4])
        case = Case("drawn", call, dtype, layout, between(1, LONGEST), n, k)
        batch = math.prod(case.axes())
        if (
            batch * n * (n + k) <= limits.entries
            and batch * n * n * (n + k) <= limits.multiply_adds
            and (
                call not in SPECTRAL or batch * n <= limits.decomposed_rows * (16 if n <= 32 else 1)
            )
        ):
            return case._replace(batch=batch)


def cases_for(device: str) -> list[Case]:
    limits, cases = LIMITS[device], [Case("awkward", *case) for case in AWKWARD]
    for call in CALLS:
        for dtype in DTYPES:
            rng = random.Random(f"{call} {dtype}")
            draws = limits.draws // (3 if call in SPECTRAL else 1)
            cases += [drawn(rng, call, dtype, i % 3 < 2, limits) for i in range(draws)]
            cases += [
                Case("single", call, dtype, "rows", 1, n, k)
                for n in limits.single
                for k in ((1, n) if call in FROM_FACTORS else (int(call in WITH_COLUMNS),))
                if n <= limits.largest.get(call, n)
            ]
    return cases
