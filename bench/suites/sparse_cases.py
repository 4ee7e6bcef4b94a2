"""Sparse matrices as users have them, made with NumPy or CuPy."""

import importlib
import itertools
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from programs import DATA

MILLION = 10**6
MOST_PRODUCTS = 2 * 10**9  # a square with more is left out, as its result would fill the GPU


class Pattern(NamedTuple):
    indices: Any
    indptr: Any
    shape: tuple[int, int]


def from_pairs(xp: Any, rows: Any, cols: Any, shape: tuple[int, int]) -> Pattern:
    keys = xp.sort(rows.astype(np.int64) * shape[1] + cols)
    keys = keys[xp.concatenate([xp.ones(1, bool), keys[1:] != keys[:-1]])]
    indptr = xp.searchsorted(keys, xp.arange(shape[0] + 1) * shape[1])
    return Pattern((keys % shape[1]).astype(np.int32), indptr.astype(np.int32), shape)


def uniform(xp: Any, count: int, seed: int) -> Any:
    return xp.random.default_rng(seed).random(count)


def band_with_full_row(xp: Any, n: int, offsets: tuple[int, ...]) -> Pattern:
    every = xp.arange(n)
    rows = xp.concatenate([*[every] * len(offsets), xp.full(n, n // 2)])
    cols = xp.concatenate([*((every + offset).clip(0, n - 1) for offset in offsets), every])
    return from_pairs(xp, rows, cols, (n, n))


def scattered(xp: Any, shape: tuple[int, int], count: int, power: int = 0) -> Pattern:
    """The rows are equally long, or with a power each entry's is drawn as n u^power."""
    shares = uniform(xp, count, 1) ** power if power else (xp.arange(count) + 0.5) / count
    rows, cols = shares * shape[0], uniform(xp, count, 2) * shape[1]
    return from_pairs(xp, rows.astype(np.int64), cols.astype(np.int64), shape)


def rmat(xp: Any, scale: int) -> Pattern:
    """With the Graph 500's probabilities, and 16 edges a node."""
    rows = cols = xp.zeros(16 << scale, np.int32)
    for level in range(scale):
        u = uniform(xp, len(rows), level)
        rows, cols = 2 * rows + (u >= 0.76), 2 * cols + ((u >= 0.57) & (u < 0.76) | (u >= 0.95))
    return from_pairs(xp, rows, cols, (1 << scale,) * 2)


def stencil(xp: Any, sides: tuple[int, ...], is_box: bool, unknowns: int = 1) -> Pattern:
    """A node meets the whole box around it, or its neighbours along the axes."""
    steps = [
        s
        for s in itertools.product((-1, 0, 1), repeat=len(sides))
        if is_box or np.abs(s).sum() <= 1
    ]
    nodes = xp.arange(np.prod(sides), dtype=np.int32).reshape(sides)
    padded = xp.pad(nodes, 1, constant_values=-1)
    met = xp.stack(
        [
            padded[tuple(slice(1 + d, 1 + d + n) for d, n in zip(s, sides, strict=True))].ravel()
            for s in steps
        ],
        1,
    )
    cols = (
        (met[:, :, None] * unknowns + xp.arange(unknowns, dtype=np.int32))
        .reshape(len(met), -1)
        .repeat(unknowns, 0)
    )
    indptr = xp.concatenate([xp.zeros(1, np.int64), (cols >= 0).sum(1).cumsum()])
    return Pattern(cols[cols >= 0], indptr.astype(np.int32), (len(cols), len(cols)))


def from_file(xp: Any, path: Path) -> Pattern:
    if path.suffix == ".npz":
        entries = importlib.import_module("scipy.sparse").load_npz(path).tocoo()
    else:
        entries = importlib.import_module("scipy.io").mmread(path, spmatrix=False)
    return from_pairs(xp, xp.asarray(entries.row), xp.asarray(entries.col), entries.shape)


def real_files() -> list[Path]:
    """TILEWORK_MATRICES names a folder of further ones."""
    more = os.environ.get("TILEWORK_MATRICES")
    found = [*DATA.glob("matrices/*.mtx*"), *DATA.glob("graphs/rajat01*")]
    return sorted([*found, *(Path(more).iterdir() if more else ())])


GENERATED: dict[str, Callable[[Any], Pattern]] = {
    "diagonal, one full row": partial(band_with_full_row, n=2**20, offsets=(0,)),
    "tridiagonal, one full row": partial(band_with_full_row, n=MILLION, offsets=(-1, 0, 1)),
    "rows drawn as n u^4": partial(scattered, shape=(MILLION, MILLION), count=8 * MILLION, power=4),
    "R-MAT 20": partial(rmat, scale=20),
    "R-MAT 15": partial(rmat, scale=15),
    "100 rows of 50,000": partial(scattered, shape=(100, MILLION), count=5 * MILLION),
    "random rows of 16": partial(scattered, shape=(500_000, 500_000), count=8 * MILLION),
    "5-point stencil": partial(stencil, sides=(1000, 1000), is_box=False),
    "27-point stencil": partial(stencil, sides=(80, 80, 80), is_box=True),
    "27-point, 3 unknowns": partial(stencil, sides=(40, 40, 40), is_box=True, unknowns=3),
}
CASES = GENERATED | {
    path.name.split(".")[0]: partial(from_file, path=path) for path in real_files()
}


def matrix_of_pattern(xp: Any, pattern: Pattern, dtype: str) -> Any:
    """SciPy's or CuPy's CSR, with values from 1 to 2."""
    sparse = importlib.import_module("scipy.sparse" if xp is np else "cupyx.scipy.sparse")
    indices, indptr, shape = pattern
    values = (1 + uniform(xp, len(indices), 0)).astype(dtype)
    matrix = (sparse.csr_array if xp is np else sparse.csr_matrix)(
        (values, indices, indptr), shape=shape
    )
    matrix.has_canonical_format = True
    return matrix


def matrix_of(xp: Any, case: str, dtype: str) -> Any:
    return matrix_of_pattern(xp, CASES[case](xp), dtype)


def second_factor(xp: Any, a: Any) -> Any:
    """A if it is square, and otherwise its transpose; or None if that product is too large."""
    b = a if a.shape[0] == a.shape[1] else a.T.tocsr()
    return b if int(xp.diff(b.indptr)[a.indices].sum()) <= MOST_PRODUCTS else None


def checksum(xp: Any, values: Any, indices: Any) -> float:
    return float((values.reshape(-1) * (1 + indices % 7)).sum(dtype=xp.float64))
