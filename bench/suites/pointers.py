"""Times shuffled pointers and mixed sizes on one core, each beside an ordinary batch of as many
bytes, and prints JSON. The results must have the same bits as ordinary calls give."""

import ctypes
import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tilework as tw
from programs import BUILD, Row, timed

SIZES = 2, 4, 8, 13, 16, 24, 32, 47, 64, 100, 128
BATCH_BYTES, BLOCKS, LARGEST_BLOCK, UNIFORM = 128 << 20, 200_000, 32, 16
DTYPES: dict[str, Any] = {"f32": np.float32, "f64": np.float64}
CPU, BY_ROWS, PARTIAL = -1, 1, 0


class Matrices(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("pointers", "data")),
        *((name, ctypes.c_int) for name in ("dtype", "order")),
        *((name, ctypes.c_int64) for name in ("count", "rows", "cols", "leading")),
        *((name, ctypes.c_void_p) for name in ("leadings", "sizes")),
    )


def warm(call: Callable[[], Any]) -> tuple[float, Any]:
    call()
    seconds, result = timed(call, within=3)
    return float(f"{seconds:.4g}"), result


def shuffled(library: Any, context: Any, dtype: str, n: int) -> Row:
    rng, count = np.random.default_rng(n), BATCH_BYTES // (n * n * DTYPES[dtype]().itemsize)
    a, b = (rng.standard_normal((count, n, k), DTYPES[dtype]) for k in (n, 1))
    x, expected, order = np.empty_like(b), np.empty_like(b), rng.permutation(count)
    addresses = [y.ctypes.data + order * y.strides[0] for y in (a, b, x)]
    number = library.tw_dtype_find(ord("f"), ctypes.c_size_t(a.itemsize))
    operands = [
        Matrices(pointers.ctypes.data, None, number, BY_ROWS, *y.shape)
        for pointers, y in zip(addresses, (a, b, x), strict=True)
    ]
    seconds, status = warm(lambda: library.tw_lu_solve_pointers(context, *operands, PARTIAL, None))
    ordinary = warm(lambda: tw.solve(a, b, out=expected, return_info=True))[0]
    assert status == 0
    np.testing.assert_array_equal(x, expected)
    return {"call": "solve", "n": n, "seconds": seconds, "ordinary_seconds": ordinary}


def times_of(a: Any, b: Any) -> tuple[dict[str, float], Any]:
    factoring, lu = warm(lambda: tw.lu_factor(a))
    solving, (x, _) = warm(lambda: tw.lu_solve(lu, b, return_info=True))
    return {"lu_factor": factoring, "lu_solve": solving, "matmul": warm(lambda: a @ b)[0]}, x


def mixed(dtype: str) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    sizes = rng.integers(2, LARGEST_BLOCK + 1, BLOCKS)
    a = tw.Ragged(rng.standard_normal((sizes**2).sum(), DTYPES[dtype]), sizes)
    b, count = rng.standard_normal((a.shape[0], 1), DTYPES[dtype]), a.data.size // UNIFORM**2
    ours, x = times_of(a, b)
    last = tw.lu_solve(tw.lu_factor(a[-1]), b[-sizes[-1] :])
    np.testing.assert_array_equal(x[-sizes[-1] :], last)
    uniform = a.data[: count * UNIFORM**2].reshape(count, UNIFORM, UNIFORM)
    for call, seconds in times_of(uniform, uniform[..., :1].copy())[0].items():
        yield {"call": call, "n": "mixed", "seconds": ours[call], "ordinary_seconds": seconds}


def main() -> None:
    library, context = ctypes.CDLL(str(BUILD / "libtilework.so")), ctypes.c_void_p()
    library.tw_context_create(CPU, ctypes.byref(context))
    library.tw_context_set_threads(context, 1)
    tw.set_threads(1)
    rows = [
        {"dtype": dtype} | row
        for dtype in DTYPES
        for row in (*(shuffled(library, context, dtype, n) for n in SIZES), *mixed(dtype))
    ]
    print(json.dumps([rows, {}]))


if __name__ == "__main__":
    main()
