"""MAGMA's and cuSolverDx's eigenvalues and SVDs, on PyTorch's tensors. Matrices are by columns."""

import ctypes
import os
from pathlib import Path
from typing import Any

from programs import BUILD
from suites.spectral_cases import Case

MAGMA = os.environ.get("TILEWORK_MAGMA")
DX_SHAPES = ("block", "warp", "thread")
VECTORS, THIN_VECTORS, LOWER = 302, 305, 122  # as in magma_types.h


def by_columns(like: Any, rows: int, cols: int) -> Any:
    return like.new_empty(len(like), cols, rows).mT


def statuses_for(a: Any) -> Any:
    import torch

    return torch.empty(len(a), dtype=torch.int32, device=a.device)


class Magma:
    def __init__(self) -> None:
        self.library, self.queue = ctypes.CDLL(MAGMA), ctypes.c_void_p()
        self.library.magma_init()
        self.library.magma_queue_create_internal(0, ctypes.byref(self.queue), b"", b"", 0)

    @staticmethod
    def supports(case: Case) -> bool:
        """Its eigensolver keeps two matrices in shared memory."""
        fits = case.operation == "eigh" and case.n * case.n * int(case.dtype[1:]) < 900_000
        return MAGMA is not None and (fits or case.operation == "svd")

    def call(self, name: str, like: Any, *arguments: Any) -> None:
        """Matrices come with their leading dimension and stride, and vectors with their stride."""
        words: list[Any] = []
        for x in arguments:
            if hasattr(x, "data_ptr"):
                strides = {3: [*x.shape[1:2], x[0].numel()], 2: [x[0].numel()], 1: []}
                words += [ctypes.c_void_p(x.data_ptr()), *strides[x.ndim]]
            else:
                words.append(x)
        letters = {8: "c", 16: "z"} if like.is_complex() else {4: "s", 8: "d"}
        function = getattr(self.library, f"magma_{letters[like.itemsize]}{name}")
        if status := function(*words, len(like), self.queue):
            raise RuntimeError(f"{name} returned {status}")

    def eigh(self, a: Any) -> tuple[Any, ...]:
        """It works in place. The copy is about 1% of its time."""
        n, v, values = a.shape[1], a.clone(), a.new_empty(a.shape[:2])
        self.call(
            "syevj_batched_strided_small_sm", a, VECTORS, LOWER, n, v, values, statuses_for(a)
        )
        return values, v

    def svd(self, a: Any) -> tuple[Any, ...]:
        count, m, n = a.shape
        u, values, v = by_columns(a, m, n), a.new_empty(count, n), by_columns(a, n, n)
        operands = THIN_VECTORS, THIN_VECTORS, m, n, a, values, u, v, statuses_for(a)
        size = ctypes.c_int64(-1)
        self.call("gesvj_expert_batched_strided", a, *operands, None, ctypes.byref(size))
        work = a.new_empty(size.value // a.itemsize + 1)
        self.call("gesvj_expert_batched_strided", a, *operands, work, ctypes.byref(size))
        return u, values, v.mT


class DxKernel:
    """One of those that cusolverdx_cubins.py builds."""

    @staticmethod
    def path(case: Case, shape: str) -> Path:
        return BUILD / "cusolverdx" / f"{case.operation}_{case.dtype}_{case.n}_{shape}.cubin"

    @staticmethod
    def supports(case: Case, shape: str) -> bool:
        return case.m == case.n and DxKernel.path(case, shape).exists()

    def __init__(self, case: Case, shape: str) -> None:
        import cupy

        self.is_svd = case.operation == "svd"
        self.module = cupy.RawModule(path=str(self.path(case, shape)))
        launch = cupy.ndarray(3, cupy.int32, self.module.get_global("dx_launch"))
        self.systems, self.threads, self.shared_bytes = launch.tolist()
        self.kernel = self.module.get_function("dx_kernel")
        self.kernel.max_dynamic_shared_size_bytes = self.shared_bytes

    def __call__(self, a: Any) -> tuple[Any, ...]:
        count, n, _ = a.shape
        left, values, right = by_columns(a, n, n), a.new_empty(count, n), by_columns(a, n, n)
        tensors = a, left, values, right, statuses_for(a)
        addresses = tuple(x.data_ptr() for x in tensors)
        self.kernel(
            (count // self.systems,), (self.threads,), addresses, shared_mem=self.shared_bytes
        )
        return (left, values, right) if self.is_svd else (values, left)
