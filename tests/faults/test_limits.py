"""Input past the limits, and headers that lie, are refused within a second in 2 GiB."""

import gzip
import io
import os
import struct
from pathlib import Path

import numpy as np
import pytest

COORDINATE, ARRAY = (f"%%MatrixMarket matrix {x} real general\n" for x in ("coordinate", "array"))
COMMANDS = ["cholesky a", "det a --blocks 4", "solve a a", "matmul a a", "scc a", "closure a"]
COMMANDS += ["convert a", "show a"]


def npy_header(shape, fortran_order=False):
    buffer = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": fortran_order, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue()


LIES = {
    "npy batch": npy_header((10**9, 8, 8)) + bytes(999),
    "npy matrix": npy_header((10**6, 10**6)) + bytes(999),
    "npy matrices": npy_header((2, 10**6, 10**6)) + bytes(999),
    "npy nearly fitting": npy_header((20_000, 20_000), True) + bytes(999),
    "npy overflow": npy_header((2**62, 2**62, 2**62)),
    "npy axes": npy_header((1,) * 33) + bytes(4),
    "npy header": b"\x93NUMPY\2\0\xff\xff\xff\x7f{",
    "text size": b"1\n2000000\n1 2 3\n",
    "text overflow": b"1\n9223372036854775807\n1 2 3\n",
    "entries": f"{COORDINATE}9 9 9000000000000\n1 1 1\n".encode(),
    "array": f"{ARRAY}2000000 2000000\n1\n".encode(),
    "blocks": struct.pack("<3i", 2**31 - 1, 32, 2**31 - 1) + bytes(999),
    "block size": struct.pack("<3i", 99, 2**30, 0),
}
TOO_LARGE = {
    "rows": f"{COORDINATE}2000000000 2000000000 1\n1 1 1\n".encode(),
    "indices": f"{COORDINATE}{2**62} {2**62} 1\n1 1 1\n".encode(),
    "block rows": struct.pack("<3i", 2**31 - 1, 1, 0),
}


@pytest.fixture
def refuse(build, cli, cap_memory):
    def run(command, status, **options):
        words = [
            *command.split(),
            *{"show": [], "convert": ["out.npy"]}.get(command.split()[0], ["-o", "out.npy"]),
        ]
        before = os.times()
        result = cli(*words, status=status, preexec_fn=cap_memory(2**31), text=False, **options)
        assert sum(os.times()[2:4]) - sum(before[2:4]) < 1  # a busy machine slows only the clock
        assert not Path("out.npy").exists()
        return result.stderr.decode()

    return run


@pytest.mark.parametrize("name", LIES)
def test_headers_that_lie(refuse, name):
    for content in (LIES[name], gzip.compress(LIES[name])):
        Path("a").write_bytes(content)
        for command in COMMANDS:
            assert refuse(command, 2).startswith("tilework: a: "), command
    for command in ("cholesky -", "convert -", "scc -", "show -"):
        assert refuse(command, 2, input=LIES[name]).startswith("tilework: standard input: ")


@pytest.mark.parametrize(
    "header", [npy_header((10**10, 8, 8)), b"10000000000\n8\n", LIES["entries"]]
)
def test_a_large_file_is_not_read_to_find_the_lie(refuse, header):
    with Path("a").open("wb") as file:
        file.write(header + b"1 1 1\n" * 20_000)
        file.truncate(2**34)
    for command in ("cholesky a", "convert a", "show a"):
        assert any(cause in refuse(command, 2) for cause in ("truncated", "too short"))


@pytest.mark.parametrize("name", TOO_LARGE)
def test_sizes_that_cannot_be_held(refuse, name):
    Path("a").write_bytes(TOO_LARGE[name])
    for command in COMMANDS:
        assert any(map(str.isdigit, refuse(command, (2, 3)))), command


@pytest.mark.parametrize(
    ("command", "content", "cause"),
    [
        ("cholesky a", b"1000000000000\n0\n", "empty systems is limited"),
        ("matmul a a", npy_header((10**6, 0, 0)) + b"!", "surplus"),
        ("cholesky a", f"{COORDINATE}30000 30000 0\n".encode(), "6.706 GiB"),
        ("closure a", f"{COORDINATE}3000000 3000000 0\n".encode(), "8.185 TiB"),
        ("generate spd -n 100000", b"", "37.25 GiB"),
        ("generate vectors -n 4000000000 --batch 4000000000", b"", "2^63"),
        ("generate blocks -n 2000000000", b"", ""),
        ("generate graph -n 2000000000", b"", ""),
    ],
)
def test_results_that_cannot_fit(refuse, command, content, cause):
    Path("a").write_bytes(content)
    assert cause in refuse(command, (2, 3))
