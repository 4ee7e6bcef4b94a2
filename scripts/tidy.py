"""Runs clang-tidy on every C, C++ and CUDA file, with the flags of the given build folder."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# A file that is built once for each vector type is checked in these builds.
VECTOR_BUILDS = (
    "vectors_f32_avx512",
    "vectors_f64_avx2",
    "vectors_c128_avx2",
    "vectors_f32_portable",
)
UNCHECKED_BUILD = "gpu_c64"  # it differs from gpu_c128 in its size classes
DX_CASE = "TYPE=float SIZE=8 PIVOTS=0 SVD=1 WORK=8 SYSTEMS=32 THREADS=32 PER_THREAD=1"


def cuda_flags(command: list[str]) -> list[str]:
    """Clang takes none of nvcc's options, and parses kernels in its host pass too."""
    toolkit = Path(command[0]).parent.parent
    shared = [word for word in command if word.startswith(("-I", "-D"))]
    own = ["-xcuda", "--cuda-host-only", "-nocudalib", "-std=c++17", "-Wno-unknown-cuda-version"]
    own += ["-isystem", f"{toolkit}/include/cccl"]
    return [*shared, *own, f"--cuda-path={toolkit}", "--cuda-gpu-arch=sm_90"]


def flags_by_file(build: Path) -> list[tuple[str, list[str]]]:
    jobs: dict[tuple[str, str], list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, command = entry["file"], shlex.split(entry["command"])
        target = Path(command[command.index("-o") + 1]).parts[1].removesuffix(".dir")
        if target == UNCHECKED_BUILD:
            continue
        if source.endswith(".cu"):
            jobs[source, target] = cuda_flags(command)
        elif target in VECTOR_BUILDS or not target.startswith("vectors_"):
            flags = [word for word in command[1 : command.index("-o")] if word != "-fopenmp"]
            jobs[source, target if target in VECTOR_BUILDS else ""] = flags
    # These are left out of most builds.
    plain = ["-std=c11", "-Iinclude", "-Isrc", "-I.", "-isystem", f"{sys.prefix}/include"]
    jobs.setdefault((str(Path("src/cuda/runtime_absent.c").resolve()), ""), plain)
    if kernel := next(
        (flags for (source, _), flags in jobs.items() if source.endswith(".cu")), None
    ):
        macros = [f"-DDX_{macro}" for macro in DX_CASE.split()]
        for peer in Path("bench/peers").glob("cusolverdx*.cu"):
            jobs[str(peer.resolve()), ""] = [*kernel, *macros]
    if Path(sys.prefix, "include", "mkl.h").exists():
        for peer in Path("bench/peers").glob("mkl*.c"):
            jobs.setdefault((str(peer.resolve()), ""), plain)
    return [(source, flags) for (source, _), flags in jobs.items()]


def passes(job: tuple[str, list[str]]) -> bool:
    command = ["clang-tidy", "--quiet", job[0], "--", *job[1]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    jobs = flags_by_file(Path(sys.argv[1]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = list(pool.map(passes, jobs)).count(False)
    print(f"clang-tidy: {len(jobs) - failed} of {len(jobs)} compilations are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
