"""A Kalman step of every size, fused and as separate calls, and the time of its first call."""

import functools
import json
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tilework as tw
from programs import Row, output_of, script, timed

from .timing import report

SIZES = sorted([(9, 3), *((n, max(n // 2, 1)) for n in range(1, 33))])
CPU_SIZES = [(n, m) for n, m in SIZES if n <= 13 or n in (16, 17, 23, 31, 32)]
DTYPES: dict[str, Any] = {"f32": np.float32, "f64": np.float64}
GPU_BYTES, CPU_BYTES, CALLS = 1 << 29, 1 << 27, 4


def step(x: Any, p: Any, z: Any, f: Any, h: Any, q: Any, r: Any) -> tuple[Any, Any, Any]:
    x, p = tw.matmul(f, x), tw.matmul(tw.matmul(f, p), f.mT) + q
    hp = tw.matmul(h, p)
    gain, info = tw.solve(tw.matmul(hp, h.mT) + r, hp, method="cholesky", return_info=True)
    return x + tw.matmul(gain.mT, z - tw.matmul(h, x)), p - tw.matmul(gain.mT, hp), info


def checked_step(x: Any, p: Any, z: Any, f: Any, h: Any, q: Any, r: Any) -> tuple[Any, Any]:
    """Fused, with return_info=True, it gives what `step` does."""
    x, p = f @ x, f @ p @ f.mT + q
    hp = h @ p
    gain = tw.solve(hp @ h.mT + r, hp, method="cholesky").mT
    return x + gain @ (z - h @ x), p - gain @ hp


fused = tw.fuse(checked_step)


def make_tracks(xp: Any, count: int, n: int, m: int, dtype: Any) -> list[Any]:
    rng = xp.random.default_rng(0)
    normal, eye = functools.partial(rng.standard_normal, dtype=dtype), xp.eye(n, dtype=dtype)
    root = normal((count, n, n)) / n**0.5
    tracks = normal((count, n, 1)), tw.matmul(root, root.mT), normal((count, m, 1))
    return [*tracks, eye + normal((n, n)) / (3 * n), normal((m, n)) / n**0.5, eye / 9, eye[:m, :m]]


def seconds_of(
    call: Callable[[], Any], wait: Callable[[], object], calls: int
) -> tuple[float, Any]:
    """On a GPU several calls follow each other, as a filter's do, so the host runs ahead."""

    def repeated() -> Any:
        for _ in range(calls - 1):
            call()
        return call()

    call()
    seconds, result = timed(repeated, wait, 5, 0.5)
    return seconds / calls, result


def compare(inputs: list[Any], wait: Callable[[], object], calls: int, rate: float) -> Row:
    call = functools.partial(fused, *inputs, return_info=True)
    ours, (results, _) = seconds_of(call, wait, calls)
    separate, expected = seconds_of(functools.partial(step, *inputs), wait, calls)
    for x, y in zip(results, expected, strict=False):
        assert abs(x - y).max() < (1e-4 if x.itemsize == 4 else 1e-12) * abs(y).max()
    floor = sum(x.nbytes for x in (*inputs, *results)) / rate
    times = {"seconds": ours, "separate_seconds": separate, "floor_seconds": floor}
    return {name: f"{x:.4g}" for name, x in times.items()}


def sweep(xp: Any, wait: Callable[[], object], thread_counts: list[int]) -> list[Row]:
    """On a CPU, the floor is one core's."""
    on_gpu, rows = xp is not np, []
    size, calls = (GPU_BYTES, CALLS) if on_gpu else (CPU_BYTES, 1)
    source, target = xp.ones((2, size), np.uint8)
    rate = 2 * size / seconds_of(lambda: xp.copyto(target, source), wait, calls)[0]
    cases = [(name, n, m) for name in DTYPES for n, m in (SIZES if on_gpu else CPU_SIZES)]
    samples = [make_tracks(xp, 64, n, m, DTYPES[name]) for name, n, m in cases]
    with ThreadPoolExecutor() as pool:  # which compiles them side by side
        plans = list(pool.map(lambda sample: fused.explain(*sample), samples))
    for (name, n, m), plan, sample in zip(cases, plans, samples, strict=True):
        count = size // sum(x[0].nbytes for x in sample[:3])
        inputs = make_tracks(xp, count, n, m, DTYPES[name])
        if on_gpu:  # PyTorch's sums are faster than CuPy's
            inputs = [sys.modules["torch"].from_dlpack(x) for x in inputs]
        case = {
            "device": "cuda" if on_gpu else "cpu",
            "dtype": name,
            "n": n,
            "m": m,
            "count": count,
        }
        stages = {"fused": plan.count("fused in"), "ordinary": plan.count("ordinary calls")}
        for threads in thread_counts:
            tw.set_threads(threads)
            rows.append(case | {"threads": threads} | stages | compare(inputs, wait, calls, rate))
    return rows


def first_call() -> None:
    """CUDA and the arrays are ready, but nothing has been traced or compiled."""
    import cupy

    inputs = make_tracks(cupy, 1000, 6, 3, np.float32)
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    fused(*inputs)
    print(json.dumps(time.perf_counter() - start))


def main(device: str = "cuda") -> None:
    if device == "first":
        return first_call()
    if device == "cpu":
        return report(sweep(np, int, [1, tw.devices()[0].processors]))
    import cupy
    import torch

    with tempfile.TemporaryDirectory() as cache:
        command = (*script("fused_steps", "workloads"), "first")
        cold, cached = (float(output_of(*command, TILEWORK_CACHE=cache)) for _ in range(2))
    report(sweep(cupy, torch.cuda.synchronize, [0]), first_seconds=cold, cached_seconds=cached)


if __name__ == "__main__":
    main(*sys.argv[1:])
