"""Runs each fuzzer of a build for some seconds. Their corpora and finds stay in its fuzz folder."""

import gzip
import io
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

BANNER = "%%MatrixMarket matrix "
OCTAVE = "# Created by Octave\n# name: a\n# type: "
WORDS = [
    '"',
    "\r\n",
    "\u00a0",
    "\u202f",
    "\u2212",
    "\ufeff",
    "#N/A",
    "1,234",
    "1.234",
    "1D+3",
    "nan",
]
WORDS += ["from", "to", "Total", "2147483647", "9223372036854775807", "skew-symmetric", "pattern"]
# A header may ask for much, and is then refused as it would be on a small machine.
CHECKS = {"ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=256"}


def npy(array: np.typing.NDArray[np.generic]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def npz(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def texts(*seeds: str) -> list[bytes]:
    return [*(seed.encode() for seed in seeds), seeds[0].encode("utf-16")]


SEEDS = {
    "npy": [npy(np.ones((2, 3, 2), t, "F")) for t in ("?", ">i2", "f2", "f4", ">c8", "c16")]
    + [npy(np.eye(2))],
    "batch_text": texts("2\n2\n4 2\n2 5\n9 3e1\n3 -.5\n", 'Title\n1;\n2;\n"1,5";1.234,5\n'),
    "table": texts(
        "1,2\n3,4.5\n", "1,(2+3j)\n", "Title\n\n;a;b\nx;1,5;2\ny;3;4\n", ",0,1\n0,1,2\n1,3,4\n"
    ),
    "matrix_market": texts(
        f"{BANNER}coordinate real symmetric\n% note\n3 3 2\n1 1 2.5\n3 2 -1\n",
        f"{BANNER}array integer general\n2 2\n1\n2\n3\n4\n",
        f"{BANNER}array complex hermitian\n2 2\n1 0\n2 -3\n4 0\n",
        f"{BANNER}coordinate complex skew-symmetric\n2 2 1\n2 1 0 1\n",
    ),
    "block_binary": [
        *(struct.pack(f"<5i4{t}", 3, 2, 1, 0, 0, 1, 2, 3, 4) for t in "HI"),
        struct.pack("<5iH2iH", 3, 1, 2, 0, 1, 7, 2, 0, 9),
    ],
    "npz": [
        npz(a=np.eye(2)),
        npz(format="coo", shape=[2, 2], data=[1j], row=[0], col=[1]),
        npz(format="coo", shape=[2, 2], data=[True], row=[0], col=[1]),
        npz(format="bsr", shape=[2, 2], data=[[[1.0]]], indices=[0], indptr=[0, 1, 1]),
        npz(format="dia", shape=[2, 2], data=[[1, 2]], offsets=[1]),
    ],
    "octave": texts(
        f"{OCTAVE}matrix\n# rows: 2\n# columns: 1\n 1\n 2\n",
        f"{OCTAVE}int8 matrix\n# ndims: 2\n 1 2\n 1\n 2\n",
        f"{OCTAVE}sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n1 2 3\n",
    ),
    "edge_list": texts(
        *(
            'Title\n\nfrom,to,x\n"a ""b""",é,"1\n2"\né,#c\n#c,é\n',
            "1 2\n2 3\n",
            ",a,b\na,0,1\nb,1,0\n",
        ),
        *("3 2\n2\n1 3\n2\n", "3\n2\n0 1\n1 2\n", "(0, 1) b {'w': 1}\n", '"u" "v"\n"1" 2 2.0\n'),
    ),
    "dimacs": texts("c x\np sp 3 2\na 1 2 7\ne 2 3\n"),
}


def survives(build: Path, name: str, seconds: int) -> bool:
    folder = build / "fuzz" / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate([*SEEDS[name], gzip.compress(SEEDS[name][0], mtime=0)]):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))
    limits = [f"-max_total_time={seconds}", "-timeout=5", "-malloc_limit_mb=2000000000"]
    command = [str(build / f"fuzz_{name}"), "corpus", "-dict=words", "-max_len=2048", *limits]
    result = subprocess.run(
        command, cwd=folder, env=os.environ | CHECKS, capture_output=True, check=False
    )
    lines = result.stderr.decode(errors="replace").splitlines()
    print(f"{name}:", *lines[-60 if result.returncode else -1 :], sep="\n  ", flush=True)
    return result.returncode == 0


def main() -> int:
    build, seconds = Path(sys.argv[1]).resolve(), int(sys.argv[2])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda name: survives(build, name, seconds), sys.argv[3:] or SEEDS))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
