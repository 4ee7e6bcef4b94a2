"""Times A x with blocks of 3 to 8 against the floor, on "cuda" or "cpu", and prints JSON.

The pattern is a 27-point stencil, with 512 MiB of values on a GPU and 128 MiB on one core.
"""

import importlib
import json
import sys
from functools import partial
from operator import matmul
from typing import Any

import numpy as np
import tilework as tw
from programs import Row, timed

from suites.sparse_cases import stencil, uniform

REPEATS = 10  # between waits, as in an iteration


def repeated(call: Any, repeats: int) -> Any:
    return [call() for _ in range(repeats)][-1]


def measure(xp: Any, m: int, dtype: str) -> Row:
    wait, size, repeats = (
        (int, 1 << 27, 1) if xp is np else (xp.cuda.runtime.deviceSynchronize, 1 << 29, REPEATS)
    )
    side = round((size / (27 * m * m * np.dtype(dtype).itemsize)) ** (1 / 3))
    indices, indptr, (nodes, _) = stencil(xp, (side,) * 3, is_box=True)
    data = uniform(xp, len(indices) * m * m, 0).astype(dtype).reshape(-1, m, m)
    a, x = (
        tw.BlockSparse(data, indices, indptr, (nodes * m,) * 2),
        uniform(xp, nodes * m, 1).astype(dtype),
    )
    copy = data.copy()
    copy_seconds, _ = timed(partial(repeated, partial(xp.copyto, copy, data), repeats), wait)
    seconds, y = timed(partial(repeated, partial(matmul, a, x), repeats), wait)
    terms = (data * x.reshape(-1, 1, m)[indices]).sum(2, dtype=np.float64).cumsum(0)
    expected = xp.diff(xp.concatenate([xp.zeros((1, m)), terms])[indptr], axis=0)
    assert xp.allclose(y, expected.ravel(), 1e-5)
    moved = data.nbytes + a.indices.nbytes + a.indptr.nbytes + 2 * x.nbytes
    floor = copy_seconds * moved / (2 * data.nbytes)
    return {
        "block_size": m,
        "dtype": dtype,
        "seconds": seconds / repeats,
        "floor_seconds": floor / repeats,
    }


if __name__ == "__main__":
    tw.set_threads(1)
    library = importlib.import_module("cupy" if sys.argv[1] == "cuda" else "numpy")
    rows = [
        {"device": sys.argv[1]} | measure(library, m, t) for t in ("f4", "f8") for m in range(3, 9)
    ]
    print(json.dumps(rows))
