"""Times each call together with its gradient, beside PyTorch's own, and prints JSON."""

import functools
import json
from collections.abc import Callable
from typing import Any

import tilework as tw
import torch
from programs import timed

SIZES, BYTES = (3, 4, 8, 16, 32, 64), 1 << 26
linalg = torch.linalg
Call = Callable[[Any, Any], Any]
CALLS: dict[str, tuple[Call, Call]] = {
    "cholesky": (lambda a, b: tw.cholesky(a), lambda a, b: linalg.cholesky(a)),
    "solve": (tw.solve, linalg.solve),
    "solve_triangular": (
        tw.solve_triangular,
        lambda a, b: linalg.solve_triangular(a, b, upper=False),
    ),
    "inv": (lambda a, b: tw.inv(a), lambda a, b: linalg.inv(a)),
    "det": (lambda a, b: tw.det(a), lambda a, b: linalg.det(a)),
    "slogdet": (lambda a, b: tw.slogdet(a)[1], lambda a, b: linalg.slogdet(a)[1]),
    "matmul": (lambda a, b: tw.matmul(a, a), lambda a, b: a @ a),
}


def gradient(call: Call, a: Any, b: Any, cotangent: Any) -> Any:
    return torch.autograd.grad(call(a, b), a, cotangent)[0]


def main() -> None:
    rows = []
    for n in SIZES:
        count = BYTES // (4 * n * n)
        noise, b = (torch.randn(count, n, k, device="cuda") for k in (n, 1))
        a = (torch.eye(n, device="cuda") + 0.1 / n * (noise + noise.mT)).requires_grad_()
        for name, calls in CALLS.items():
            cotangent = torch.randn_like(calls[0](a, b))
            for call in calls:  # the first loads its kernels
                gradient(call, a, b, cotangent)
            (ours, found), (theirs, expected) = (
                timed(functools.partial(gradient, f, a, b, cotangent), torch.cuda.synchronize, 5)
                for f in calls
            )
            torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
            seconds = {"seconds": float(f"{ours:.4g}"), "torch_seconds": float(f"{theirs:.4g}")}
            rows.append({"call": name, "n": n, "batch": count} | seconds)
    print(json.dumps([rows, {"torch": torch.__version__}]))


if __name__ == "__main__":
    main()
