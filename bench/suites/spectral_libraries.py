"""tilework and its peers behind one interface. Each imports its library only when it is made."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from peers import spectral
from programs import spare_cores

from .spectral_cases import DTYPES, Case, chunks_for
from .spectral_ratios import Array


class Library:
    """NumPy, whose names the others share."""

    linalg: Any = np.linalg

    def __init__(self, device: str, cases: list[Case]) -> None:
        self.device = device

    @staticmethod
    def supports(case: Case) -> bool:
        return case.operation != "polar"

    def chunks(self, case: Case) -> list[int]:
        return chunks_for(self.device, case)

    def put(self, values: Array) -> Any:
        return values

    def get(self, x: Any, parts: list[slice]) -> Array:
        return np.concatenate([np.asarray(x)[part] for part in parts])

    def wait(self, result: Any) -> None:
        """Until that result and all earlier work is finished."""

    def function(self, case: Case, count: int) -> Callable[[Any], Any]:
        options = {"full_matrices": False} if case.operation == "svd" else {}
        return partial(getattr(self.linalg, case.operation), **options)


class PyTorch(Library):
    def __init__(self, device: str, cases: list[Case]) -> None:
        import torch

        self.device, self.torch, self.linalg = device, torch, torch.linalg
        self.wait(self.put(np.zeros(1)))  # starts the device

    def put(self, values: Array) -> Any:
        return self.torch.from_numpy(values).to(self.device)

    def get(self, x: Any, parts: list[slice]) -> Array:
        return np.concatenate([x[part].numpy(force=True) for part in parts])

    def wait(self, result: Any) -> None:
        if self.device != "cpu":
            self.torch.cuda.synchronize()


class Jax(Library):
    """Compiling takes longer than all the timings, so it is done first, on several cores."""

    def __init__(self, device: str, cases: list[Case]) -> None:
        os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_PLATFORMS": device}
        import jax

        jax.config.update("jax_enable_x64", True)
        self.device, self.jax, self.linalg = device, jax, jax.numpy.linalg
        self.wait(self.put(np.zeros(1)))
        calls = [(case, count) for case in cases for count in self.chunks(case)]
        with ThreadPoolExecutor(spare_cores() + 1) as pool:
            self.compiled = {call: pool.submit(self.compile, *call) for call in calls}

    def compile(self, case: Case, count: int) -> Any:
        a = self.jax.ShapeDtypeStruct((count, case.m, case.n), f"f{DTYPES[case.dtype]}")
        return self.jax.jit(self.traced(case, count)).lower(a).compile()

    def traced(self, case: Case, count: int) -> Callable[[Any], Any]:
        options = {"symmetrize_input": False} if case.operation.startswith("eig") else {}
        return partial(super().function(case, count), **options)

    def put(self, values: Array) -> Any:
        return self.jax.device_put(values)

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)

    def function(self, case: Case, count: int) -> Any:
        ready = self.compiled.get((case, count))
        return ready.result() if ready else self.compile(case, count)


class ByColumns(PyTorch):
    """A library of batched kernels, which takes a large batch in its own layout."""

    def chunks(self, case: Case) -> list[int]:
        return [max(case.batch // 2048, 1) * 1024]

    def put(self, values: Array) -> Any:
        x = super().put(values)
        return x.mT.contiguous().mT if x.ndim > 1 else x


class Magma(ByColumns):
    supports = staticmethod(spectral.Magma.supports)

    def __init__(self, device: str, cases: list[Case]) -> None:
        super().__init__(device, cases)
        self.magma = spectral.Magma()

    def chunks(self, case: Case) -> list[int]:
        return [min(super().chunks(case)[0], 1 << 15)]

    def function(self, case: Case, count: int) -> Callable[[Any], Any]:
        return self.magma.svd if case.operation == "svd" else self.magma.eigh


def dx(shape: str) -> type[Library]:
    class Dx(ByColumns):
        @staticmethod
        def supports(case: Case) -> bool:
            return spectral.DxKernel.supports(case, shape)

        def function(self, case: Case, count: int) -> Callable[[Any], Any]:
            return spectral.DxKernel(case, shape)

    return Dx


GPU_PEERS: dict[str, type[Library]] = {"PyTorch": PyTorch, "JAX": Jax, "MAGMA": Magma}
GPU_PEERS |= {f"Dx {shape}": dx(shape) for shape in spectral.DX_SHAPES}
PEERS = {"NumPy": Library} | GPU_PEERS
