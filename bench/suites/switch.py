"""Times PyTorch's operators with and without accelerate(), and prints JSON. With --everywhere the
switch ignores its limits, which shows where they should lie. With --rectangles only QR and least
squares are timed."""

import functools
import itertools
import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import tilework.torch
import torch
from tilework.torch import _aten

linalg = torch.linalg
SIZES, COUNTS = (2, 4, 8, 16, 32, 64, 128), (1, 16, 256, 4096, 16_384, 65_536, 262_144)
MOST_ENTRIES = {"cpu": 1 << 22, "cuda": 1 << 26}
MOST_DECOMPOSED_ROWS = 1 << 15  # PyTorch is slow beyond that, and on a GPU its eigh may fail
LONG_ROWS = 512, 2048
ROUNDS = 2  # first calls load kernels, and the speed of a shared host drifts
Call = Callable[[], Any]
Calls = dict[str, tuple[Call, int]]


def rectangle_cases(device: str, dtype: Any, count: int, m: int, n: int) -> Calls:
    """The diagonal dominates, so that rounding decides no sign and no rank."""
    generator = torch.Generator(device).manual_seed(0)
    b = torch.rand(count, m, n, dtype=dtype, device=device, generator=generator)
    a, x = b + m * torch.eye(m, n, dtype=dtype, device=device), b[..., :1].contiguous()
    calls: Calls = {
        "qr": (lambda: linalg.qr(a).R, n),
        "lstsq, one": (lambda: linalg.lstsq(a, x).solution, 1),
        "lstsq, n": (lambda: linalg.lstsq(a, b).solution, n),
        "pinv": (lambda: linalg.pinv(a), n),
    }
    if m > n and count * m * m <= MOST_ENTRIES[device]:
        calls["qr_full"] = (lambda: linalg.qr(a, "complete").R, n)
    if device == "cpu":
        calls["lstsq_by_svd"] = (lambda: linalg.lstsq(a, x, driver="gelsd").solution, 1)
    return calls


def cases(device: str, dtype: Any, count: int, n: int) -> Calls:
    """Each call, and its number of columns. `matmul` is of a batch by one matrix."""
    generator = torch.Generator(device).manual_seed(0)
    b = torch.rand(count, n, n, dtype=dtype, device=device, generator=generator)
    a = b + b.mH + 2 * n * torch.eye(n, dtype=dtype, device=device)
    factor, (factors, pivots) = linalg.cholesky(a), linalg.lu_factor(a)
    calls: Calls = {
        "cholesky": (lambda: linalg.cholesky_ex(a)[0], n),
        "lu_factor": (lambda: linalg.lu_factor_ex(a)[0], n),
        "lu": (lambda: linalg.lu(a)[2], n),
        "solve, one": (functools.partial(linalg.solve, a, b[..., 0].contiguous()), 1),
        "solve, n": (functools.partial(linalg.solve, a, b), n),
        "inv": (lambda: linalg.inv(a), n),
        "slogdet": (lambda: linalg.slogdet(a)[1], n),
    }
    if count * n <= MOST_DECOMPOSED_ROWS:  # the values are compared, since signs differ
        calls |= {
            "eigh": (lambda: linalg.eigh(a)[0], n),
            "eigvalsh": (lambda: linalg.eigvalsh(a), n),
            "svd": (lambda: linalg.svd(a)[1], n),
            "svdvals": (lambda: linalg.svdvals(a), n),
        }
    for k, x in (("one", b[..., :1].contiguous()), ("n", b)):
        solves = {
            "cholesky_solve": functools.partial(torch.cholesky_solve, x, factor),
            "lu_solve": functools.partial(linalg.lu_solve, factors, pivots, x),
            "solve_triangular": functools.partial(linalg.solve_triangular, factor, x, upper=False),
            "matmul": functools.partial(torch.matmul, x.mT, a[0]),
            "bmm": functools.partial(torch.bmm, a, x),
        }
        calls |= {f"{name}, {k}": (call, x.shape[-1]) for name, call in solves.items()}
    return calls


def best_time(call: Call, wait: Call) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 2 or (len(times) < 8 and sum(times) < 0.002):
        wait()
        start = time.perf_counter()
        result = call()
        wait()
        times.append(time.perf_counter() - start)
    return float(f"{min(times):.3g}"), result


def time_both(calls: Calls, wait: Call) -> dict[str, tuple[float, ...]]:
    """For each call: whether it is served, and its times with the switch and without."""
    plain = {name: best_time(call, wait) for name, (call, _) in calls.items()}
    found: dict[str, tuple[float, ...]] = {}
    with tilework.torch.accelerate() as taken:
        for name, (call, _) in calls.items():
            taken.calls.clear()
            seconds, result = best_time(call, wait)
            torch.testing.assert_close(result, plain[name][1], rtol=1e-3, atol=1e-5)
            found[name] = bool(taken.calls), seconds, plain[name][0]
    return found


def sweep(device: str, only_rectangles: bool) -> Iterator[tuple[dict[str, Any], Calls]]:
    for dtype, n, count in itertools.product((torch.float32, torch.float64), SIZES, COUNTS):
        case = {"dtype": str(dtype)[6:], "count": count, "m": n, "n": n}
        if count * n * n <= MOST_ENTRIES[device] and not only_rectangles:
            yield case, cases(device, dtype, count, n)
        for m in sorted({n, min(4 * n, SIZES[-1]), *LONG_ROWS}):
            if count * m <= MOST_DECOMPOSED_ROWS:
                yield case | {"m": m}, rectangle_cases(device, dtype, count, m, n)


def main(device: str, *options: str) -> None:
    if "--everywhere" in options:
        vars(_aten).update(is_faster=lambda *_: True, multiplies_faster=lambda *_: True)
    rows, wait = [], torch.cuda.synchronize if device == "cuda" else int
    for sizes, calls in sweep(device, "--rectangles" in options):
        rounds = [time_both(calls, wait) for _ in range(ROUNDS)]
        for name, (_, k) in calls.items():
            served, ours, theirs = map(min, zip(*(found[name] for found in rounds), strict=True))
            case: dict[str, Any] = {"device": device, "call": name.partition(",")[0]}
            case |= sizes | {"k": k, "served": int(served)}
            rows.append(case | {"seconds": ours, "torch_seconds": theirs})
    print(json.dumps([rows, {"torch": torch.__version__, "threads": torch.get_num_threads()}]))


if __name__ == "__main__":
    main(*sys.argv[1:])
