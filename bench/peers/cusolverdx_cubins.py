"""Builds the kernels of the cuSolverDx peer, for Hopper GPUs.

Usage: cusolverdx_cubins.py LIBMATHDX LIBNVJITLINK NVCC FOLDER

libmathdx generates each solve as code for link-time optimization, which nvJitLink inlines into
cusolverdx.cu or cusolverdx_spectral.cu. A case is built in up to three shapes, and the benchmark
counts the fastest.
"""

import ctypes
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from ctypes import byref, c_longlong, c_size_t
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

SOLVE_SIZES = (4, 8, 16, 32, 64)
SPECTRAL_SIZES = (*range(2, 18), 21, 25, 29, 32, 33, 40, 64, 96)
WARP, SM, LARGEST_IN_THREAD = 32, 900, 16

# The numbers are those of libcusolverdx.h, libcommondx.h and nvJitLink.h.
FUNCTIONS = {"cholesky": 11, "partial": 13, "eigh": 19, "svd": 22}
PRECISIONS = {"f32": 5, "f64": 6}
SYMBOL_NAME, TARGET_SM, ANY_INPUT = 0, 1, 10
SUGGESTED_THREADS, SUGGESTED_SYSTEMS, WORKSPACE = 5, 6, 12
OVERWRITING_VECTORS, THIN_VECTORS = 3, 4
REAL, THREAD, BLOCK, STATIC_STRIDES, LOWER = 0, 0, 1, 0, 1


class Operator(IntEnum):
    SIZE = 0
    TYPE = 1
    PRECISION = 2
    SM = 3
    EXECUTION = 4
    BLOCK_DIM = 5
    API = 6
    FUNCTION = 7
    FILL_MODE = 9
    BATCHES_PER_BLOCK = 14
    JOB = 15


@dataclass(frozen=True)
class Case:
    method: str
    dtype: str
    n: int

    @property
    def is_spectral(self) -> bool:
        return self.method in ("eigh", "svd")


@dataclass(frozen=True)
class Shape:
    name: str
    systems: int
    threads: int


class Generator:
    def __init__(self, library: str) -> None:
        self.library = ctypes.CDLL(library)

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, name)(*arguments):
            cause = ctypes.create_string_buffer(1 << 16)
            self.library.commondxGetLastErrorStr(byref(c_longlong()), c_size_t(len(cause)), cause)
            sys.exit(f"{name} failed with status {status}: {cause.value.decode()}")

    def read(self, name: str, handle: c_longlong) -> bytes:
        size = c_size_t()
        self.call(f"{name}Size", handle, byref(size))
        content = ctypes.create_string_buffer(size.value)
        self.call(name, handle, size, content)
        return content.raw

    def set(self, solve: c_longlong, operator: Operator, *values: int) -> None:
        array = (c_longlong * len(values))(*values)
        if len(values) > 1:
            self.call("cusolverdxSetOperatorInt64s", solve, operator, c_size_t(len(values)), array)
        else:
            self.call("cusolverdxSetOperatorInt64", solve, operator, c_longlong(*values))

    def describe(self, case: Case, execution: int) -> c_longlong:
        solve = c_longlong()
        self.call("cusolverdxCreateDescriptor", byref(solve))
        self.call("cusolverdxSetOptionStr", solve, SYMBOL_NAME, b"dx_solve")
        self.set(solve, Operator.SIZE, case.n, case.n, 1)
        self.set(solve, Operator.TYPE, REAL)
        self.set(solve, Operator.PRECISION, PRECISIONS[case.dtype])
        self.set(solve, Operator.SM, SM)
        self.set(solve, Operator.EXECUTION, execution)
        self.set(solve, Operator.API, STATIC_STRIDES)
        self.set(solve, Operator.FUNCTION, FUNCTIONS[case.method])
        if case.method in ("cholesky", "eigh"):
            self.set(solve, Operator.FILL_MODE, LOWER)
        if case.method == "eigh":
            self.set(solve, Operator.JOB, OVERWRITING_VECTORS)
        if case.method == "svd":
            self.set(solve, Operator.JOB, OVERWRITING_VECTORS, THIN_VECTORS)
        return solve

    def trait(self, solve: c_longlong, which: int) -> int:
        value = c_longlong()
        self.call("cusolverdxGetTraitInt64", solve, which, byref(value))
        return value.value

    def suggested_threads(self, case: Case, systems: int) -> int:
        solve, threads = self.describe(case, BLOCK), (c_longlong * 3)()
        self.set(solve, Operator.BATCHES_PER_BLOCK, systems)
        self.call("cusolverdxGetTraitInt64s", solve, SUGGESTED_THREADS, c_size_t(3), threads)
        return int(threads[0])

    def shapes(self, case: Case) -> Iterator[Shape]:
        """The block that the library suggests, a block of one warp, and a system to a thread."""
        systems = self.trait(self.describe(case, BLOCK), SUGGESTED_SYSTEMS)
        yield Shape("block", systems, self.suggested_threads(case, systems))
        if case.n <= WARP or not case.is_spectral:
            yield Shape("warp", max(WARP >> (case.n - 1).bit_length(), 1), WARP)
        if case.n <= LARGEST_IN_THREAD // (2 if case.is_spectral else 1):
            yield Shape("thread", WARP, WARP)

    def generate(self, case: Case, shape: Shape) -> tuple[int, bytes, bytes]:
        """The entries of workspace, the solve, and the library that it calls."""
        solve = self.describe(case, THREAD if shape.name == "thread" else BLOCK)
        if shape.name != "thread":
            self.set(solve, Operator.BATCHES_PER_BLOCK, shape.systems)
            self.set(solve, Operator.BLOCK_DIM, shape.threads, 1, 1)
        code = c_longlong()
        self.call("commondxCreateCode", byref(code))
        self.call("commondxSetCodeOptionInt64", code, TARGET_SM, c_longlong(SM))
        self.call("cusolverdxFinalizeCode", code, solve)
        return (
            self.trait(solve, WORKSPACE) if case.is_spectral else 0,
            self.read("commondxGetCodeLTOIR", code),
            self.read("cusolverdxGetUniversalFATBIN", solve),
        )


def compile_kernel(nvcc: str, case: Case, shape: Shape, workspace: int) -> bytes:
    kernel = Path(__file__).with_name(f"cusolverdx{'_spectral' * case.is_spectral}.cu")
    macros = {
        "TYPE": "float" if case.dtype == "f32" else "double",
        "SIZE": case.n,
        "PIVOTS": int(case.method == "partial"),
        "SVD": int(case.method == "svd"),
        "WORK": workspace,
        "SYSTEMS": shape.systems,
        "THREADS": shape.threads,
        "PER_THREAD": int(shape.name == "thread"),
    }
    defines = [f"-DDX_{name}={value}" for name, value in macros.items()]
    target = f"-gencode=arch=compute_{SM // 10},code=lto_{SM // 10}"
    with tempfile.NamedTemporaryFile(suffix=".fatbin") as out:
        subprocess.check_call([nvcc, target, "-dc", "-fatbin", *defines, kernel, "-o", out.name])
        return Path(out.name).read_bytes()


def link(library: str, parts: list[bytes]) -> bytes:
    linker, job = ctypes.CDLL(library), ctypes.c_void_p()

    def call(name: str, *arguments: object) -> None:
        if status := getattr(linker, f"nvJitLink{name}")(*arguments):
            sys.exit(f"nvJitLink{name} failed with status {status}")

    options = (ctypes.c_char_p * 2)(b"-lto", f"-arch=sm_{SM // 10}".encode())
    call("Create", byref(job), len(options), options)
    for part in parts:
        call("AddData", job, ANY_INPUT, part, c_size_t(len(part)), b"part")
    call("Complete", job)
    size = c_size_t()
    call("GetLinkedCubinSize", job, byref(size))
    cubin = ctypes.create_string_buffer(size.value)
    call("GetLinkedCubin", job, cubin)
    return cubin.raw


def main() -> None:
    libmathdx, linker, nvcc, folder = sys.argv[1:]
    generator = Generator(libmathdx)
    Path(folder).mkdir(parents=True, exist_ok=True)
    solves = itertools.product(("cholesky", "partial"), PRECISIONS, SOLVE_SIZES)
    spectra = itertools.product(("eigh", "svd"), PRECISIONS, SPECTRAL_SIZES)
    for case in itertools.starmap(Case, (*solves, *spectra)):
        for shape in generator.shapes(case):
            workspace, *parts = generator.generate(case, shape)
            name = f"{case.method}_{case.dtype}_{case.n}_{shape.name}.cubin"
            kernel = compile_kernel(nvcc, case, shape, workspace)
            Path(folder, name).write_bytes(link(linker, [kernel, *parts]))


if __name__ == "__main__":
    main()
