"""Times matrices with blocks of 1 beside cuSPARSE or SciPy, checks both results, and prints a line
of JSON for each. The arguments are "cuda" or "cpu", and the cases, which by default are all.
"""

import importlib
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from operator import matmul
from typing import Any

import numpy as np
import tilework as tw
from programs import Row, timed

from suites.sparse_cases import CASES, checksum, matrix_of, second_factor, uniform

COLUMNS = 16
Call = Callable[[], Any]


class Cpu:
    xp: Any = np
    name, patience = "cpu", 3.0

    def __init__(self) -> None:
        tw.set_threads(1)

    def race(self, calls: dict[str, Call]) -> tuple[dict[str, float], dict[str, Any]]:
        """The contenders take turns, since a shared host's speed drifts."""
        seconds, results = {name: list[float]() for name in calls}, dict[str, Any]()
        while len(seconds["tilework"]) < 5 and sum(map(sum, seconds.values())) < self.patience:
            for name, call in calls.items():
                results[name] = None
                time, results[name] = timed(call, self.wait, most=15, within=0.005)
                seconds[name].append(time)
        return {
            name: statistics.median(times[1:] or times) for name, times in seconds.items()
        }, results

    def wait(self) -> None:
        pass

    def peers(self, operation: str, a: Any, x: Any, reuses: bool) -> dict[str, Call]:
        return {"SciPy": partial(matmul, x, a) if operation == "x A" else partial(matmul, a, x)}

    def device_seconds(self, call: Call) -> float:
        return 0


class Gpu(Cpu):
    name, patience = "cuda", 1.0

    def __init__(self) -> None:
        self.xp, self.torch, self.cusparse = map(
            importlib.import_module, ("cupy", "torch", "cupyx.cusparse")
        )

    def wait(self) -> None:
        self.xp.cuda.runtime.deviceSynchronize()

    def peers(self, operation: str, a: Any, x: Any, reuses: bool) -> dict[str, Call]:
        """CuPy's wrappers, with X by columns, and PyTorch's with X by rows. One that `reuses` its
        result need not clear it."""
        if x.ndim == 1:
            y = self.xp.zeros(a.shape[operation == "x A"], a.dtype) if reuses else None
            return {"cuSPARSE": partial(self.cusparse.spmv, a, x, y, transa=operation == "x A")}
        y = self.xp.zeros((a.shape[0], x.shape[1]), a.dtype, "F") if reuses else None
        tensor = self.torch.sparse_csr_tensor(
            *map(self.torch.from_dlpack, (a.indptr, a.indices, a.data)), a.shape
        )
        rows = self.torch.from_dlpack(x)
        out = tensor @ rows
        return {
            "cuSPARSE": partial(self.cusparse.spmm, a, self.xp.asfortranarray(x), y),
            "cuSPARSE by rows": partial(out.addmm_, tensor, rows, beta=0)
            if reuses
            else partial(matmul, tensor, rows),
        }

    def device_seconds(self, call: Call) -> float:
        """The calls wait behind a kernel that sleeps, so the host's part of them is not counted."""
        repeats, seconds = 5, []
        for _ in range(3):
            start, end = self.xp.cuda.Event(), self.xp.cuda.Event()
            self.torch.cuda._sleep(4_000_000)
            start.record()
            for _ in range(repeats):
                call()
            end.record()
            end.synchronize()
            seconds.append(1e-3 * self.xp.cuda.get_elapsed_time(start, end) / repeats)
        return float(statistics.median(seconds))


def row_of(seconds: dict[str, float], on_device: dict[str, float]) -> Row:
    ours, own_device = seconds.pop("tilework"), on_device.pop("tilework", 0)
    return {
        "tilework": ours,
        "peer": min(seconds.values(), default=0),
        "tilework_on_device": own_device,
        "peer_on_device": min(on_device.values(), default=0),
    }


def dense_products(place: Cpu, a: Any, own: tw.BlockSparse) -> Iterator[tuple[str, Row]]:
    xp, (rows, cols) = place.xp, a.shape
    for operation, shape in (("A x", (cols,)), ("x A", (rows,)), ("A X", (cols, COLUMNS))):
        x = uniform(xp, int(np.prod(shape)), 3).astype(a.dtype).reshape(shape)
        calls: dict[str, Call] = {
            "tilework": partial(matmul, *((x, own) if operation == "x A" else (own, x)))
        }
        seconds, results = place.race(calls | place.peers(operation, a, x, reuses=False))
        calls |= place.peers(operation, a, x, reuses=True)
        for result in results.values():
            assert xp.allclose(xp.from_dlpack(result), results["tilework"], 1e-3, 0), operation
        yield (
            operation,
            row_of(seconds, {name: place.device_seconds(call) for name, call in calls.items()}),
        )


def transpose(place: Cpu, a: Any, own: tw.BlockSparse) -> Row:
    seconds, results = place.race({"tilework": lambda: own.T, "peer": a.tocsc})
    expected = results["peer"]
    for found, wanted in zip(
        results["tilework"].to_csr(),
        (expected.data, expected.indices, expected.indptr),
        strict=True,
    ):
        assert (found == wanted).all()
    return row_of(seconds, {})


def sparse_product(place: Cpu, a: Any, b: Any, own: tw.BlockSparse) -> Row:
    """cuSPARSE refuses some, and the peer's time is then 0."""
    calls: dict[str, Call] = {"tilework": partial(matmul, own, own if b is a else own.T)}
    try:
        if place.name == "cuda":
            place.xp.get_default_memory_pool().free_all_blocks()
            matmul(a, b)
        calls["peer"] = partial(matmul, a, b)
    except (RuntimeError, MemoryError):
        pass
    seconds, results = place.race(calls)
    c, expected = results["tilework"], results.get("peer")
    assert expected is None or (c.indptr == expected.indptr).all()
    wanted = float((a @ (b @ (1 + place.xp.arange(b.shape[1]) % 7).astype(a.dtype))).sum())
    assert np.isclose(checksum(place.xp, c.data, c.indices), wanted, 1e-9)
    return row_of(seconds, {})


def measure(place: Cpu, case: str) -> Iterator[Row]:
    wide = matrix_of(place.xp, case, "f8")
    for name, a in (("f32", wide.astype("f4")), ("f64", wide)):
        own = tw.BlockSparse.from_scipy(a, block_size=1)
        found = [*dense_products(place, a, own), ("transpose", transpose(place, a, own))]
        if a is wide and (b := second_factor(place.xp, a)) is not None:
            found.append(("A A", sparse_product(place, a, b, own)))
        for operation, row in found:
            sizes = {"rows": a.shape[0], "entries": a.nnz}
            yield {
                "device": place.name,
                "case": case,
                **sizes,
                "operation": operation,
                "dtype": name,
            } | row


if __name__ == "__main__":
    chosen = Gpu() if sys.argv[1] == "cuda" else Cpu()
    for each in sys.argv[2:] or CASES:
        for line in measure(chosen, each):
            print(json.dumps(line), flush=True)
