"""Times another library's A A in f64 on a GPU, and prints a line of JSON for each case that it
gets right. A fault in it ends this process, so the arguments are its path and the cases left.

The library exports, for arrays in CSR on the device,

    int peer_multiply(int rows, int inner, int cols,
                      int a_count, int *a_indptr, int *a_indices, double *a_values,
                      int b_count, int *b_indptr, int *b_indices, double *b_values,
                      double seconds[2], long long *c_count, double *checksum);

The first time is the whole product's, and the second leaves out its allocations and whatever else
its authors do. The checksum is that of sparse_cases.py.
"""

import ctypes
import importlib
import json
import statistics
import sys
from typing import Any

import numpy as np

from suites.sparse_cases import matrix_of, second_factor

TRIALS = 5


def arguments_of(a: Any) -> list[Any]:
    return [a.nnz, *(ctypes.c_void_p(x.data.ptr) for x in (a.indptr, a.indices, a.data))]


def measure(library: ctypes.CDLL, case: str) -> dict[str, Any]:
    cupy = importlib.import_module("cupy")
    a = matrix_of(cupy, case, "f8")
    if (b := second_factor(cupy, a)) is None:
        return {}
    wanted = float((a @ (b @ (1.0 + cupy.arange(b.shape[1]) % 7))).sum())
    seconds, count, found, times = (
        (ctypes.c_double * 2)(),
        ctypes.c_longlong(),
        ctypes.c_double(),
        [],
    )
    for _ in range(1 + TRIALS):
        status = library.peer_multiply(
            *a.shape,
            b.shape[1],
            *arguments_of(a),
            *arguments_of(b),
            seconds,
            ctypes.byref(count),
            ctypes.byref(found),
        )
        if status != 0 or not np.isclose(found.value, wanted, 1e-9):
            return {}
        times.append(tuple(seconds))
    whole, net = (statistics.median(x) for x in zip(*times[1:], strict=True))
    return {"seconds": whole, "net_seconds": net}


if __name__ == "__main__":
    peer = ctypes.CDLL(sys.argv[1])
    for each in sys.argv[2:]:
        print(json.dumps({"case": each} | measure(peer, each)), flush=True)
