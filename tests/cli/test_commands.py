"""Usage, the choice of device, safe outputs, and the smaller commands."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io

COMMANDS = ["cholesky", "lu", "solve", "inverse", "det", "generate", "convert", "bench", "devices"]
COMMANDS += ["matmul", "scc", "closure", "show", "eigh", "svd", "cond", "polar"]
COMMANDS += ["qr", "lstsq", "pinv"]
NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"  {command} " in cli("--help").stdout
    assert f"example:\n  tilework {command}" in cli(command, "-h").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "usage"),
        (("factor",), "no command 'factor'"),
        (("cholesky",), "too few"),
        (("cholesky", "a", "b"), "too many"),
        (("cholesky", "a", "--lower"), "no option --lower"),
        (("cholesky", "a", "-n", 3), "no option -n"),
        (("cholesky", "a", "-o"), "-o needs a value"),
        (("cholesky", "a", "--blocks", 0), "--blocks must be a whole number from 1"),
        (("cholesky", "a", "--dtype", "f16"), "must be f32|f64"),
        (("cholesky", "a", "--device", "gpu"), "auto, cpu, cuda or cuda:N"),
        (("cholesky", "a", "--json", "-o", "-"), "standard output"),
        (("generate", "banded"), "spd|general|vectors"),
        (("bench", "-n", "8-3"), "-n must list"),
        (("bench", "determinant", "--method", "cholesky"), "determinant cannot use"),
        (("bench", "det"), "such as determinant"),
        (("bench", "lu", "--method", "cholesky"), "lu cannot use --method cholesky"),
    ],
)
def test_bad_usage(cli, arguments, cause):
    assert cause in cli(*arguments, status=2).stderr


def test_a_missing_gpu_is_an_error_only_when_asked_for(cli):
    asked = {**NO_GPU, "TILEWORK_DEVICE": "cuda"}
    assert "no GPU" in cli("cholesky", "-", input="1 1 4", env=asked, status=3).stderr
    assert cli("cholesky", "-", "--device", "auto", input="1 1 4", env=asked).stdout == "1\n1\n2 \n"
    assert "no GPU: " in cli("devices", env=NO_GPU).stdout
    listing = json.loads(cli("devices", "--json", env=NO_GPU).stdout)
    assert [device["device"] for device in listing["devices"]] == ["cpu"]


def test_a_failed_write_leaves_the_old_file(cli):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    Path("a.npy").write_text("old")
    result = cli("generate", "spd", "-n", 99, "-o", "a.npy", preexec_fn=limit_files, status=3)
    assert "a.npy: the result would take about 38.29 KiB, but there is room for" in result.stderr
    result = cli("generate", "spd", "-n", 15, "-o", "a.npy", preexec_fn=limit_files, status=3)
    assert "cannot write a.npy: File too large" in result.stderr
    result = cli("cholesky", "-", "-o", "a.npy", "--info", "absent/i.npy", input="1 1 4", status=3)
    assert "absent/i.npy" in result.stderr
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.npy", "old")]


def test_an_output_keeps_its_link_and_mode(cli):
    Path("real.txt").touch(0o600)
    Path("link.txt").symlink_to("real.txt")
    cli("cholesky", "-", "-o", "link.txt", input="1 1 4")
    assert Path("link.txt").is_symlink()
    assert Path("real.txt").read_text() == "1\n1\n2 \n"
    assert Path("real.txt").stat().st_mode & 0o777 == 0o600


def test_a_result_that_cannot_fit_is_refused_with_its_size(cli):
    assert "PiB" in cli("generate", "spd", "-n", 1000, "--batch", 10**9, status=3).stderr


def test_generate(cli):
    for name, seed in (("a.npy", 1), ("same.npy", 1), ("other.npy", 2)):
        cli("generate", "spd", "-n", 5, "--batch", 100, "--seed", seed, "-o", name)
    a = np.load("a.npy")
    assert (a.shape, a.dtype) == ((100, 5, 5), np.float32)
    assert (a == a.swapaxes(1, 2)).all()
    assert (np.linalg.eigvalsh(a) > 0.9).all()
    assert (a == np.load("same.npy")).all()
    assert (a != np.load("other.npy")).mean() > 0.99
    cli("generate", "vectors", "-n", 5, "--batch", 1000, "--dtype", "f64", "-o", "b.npy")
    b = np.load("b.npy")
    assert (b.shape, b.dtype) == ((1000, 5), np.float64)
    assert -1 <= b.min() < -0.99 < 0.99 < b.max() < 1


def test_convert(cli):
    sparse = scipy.sparse.random(7, 5, 0.4, random_state=1)
    scipy.io.mmwrite("a.mtx", sparse)
    for step in (("a.mtx", "b.mtx.gz"), ("b.mtx.gz", "c.csv"), ("c.csv", "d.npy")):
        cli("convert", *step)
    assert scipy.io.mmread("b.mtx.gz", spmatrix=False).nnz == sparse.nnz
    assert (np.load("d.npy") == sparse.toarray()).all()
    np.save("whole.npy", np.array([[2**63 - 1, -3]]))
    cli("convert", "whole.npy", "whole.csv")
    assert Path("whole.csv").read_text() == "9223372036854775807,-3\n"
    halves = np.array([2**-24, -65504, np.inf, 0.333], np.float16)
    np.save("halves.npy", halves)
    cli("convert", "halves.npy", "doubles.npy", "--dtype", "f64")
    assert np.load("doubles.npy").tolist() == halves.tolist()


@pytest.mark.parametrize(
    "options",
    [
        ("--layout", "rows", "--shared", "--rhs", 2),
        ("--layout", "columns", "--method", "complete"),
        ("--layout", "interleaved"),
        ("--method", "cholesky"),
    ],
)
def test_bench_checks_what_it_times(cli, device, options):
    common = ("-n", "3,9-10", "--batch", 5000, "--trials", 1, "--device", device, "--json")
    results = json.loads(cli("bench", *options, *common).stdout)["results"]
    operations = ["cholesky", *["lu"] * ("cholesky" not in options), "solve", "inverse"]
    assert [(row["operation"], row["n"]) for row in results] == [
        (operation, n) for operation in operations for n in (3, 9, 10)
    ]
    assert all(0 < row["residual"] < 30 and row["seconds"] > 0 for row in results)


@pytest.mark.parametrize("name", ["determinant", "lu_solve_factored", "solve_triangular"])
def test_bench_takes_any_row_of_the_table(cli, device, name):
    options = ("-n", 5, "--batch", 500, "--trials", 1, "--device", device, "--json")
    (row,) = json.loads(cli("bench", name, *options).stdout)["results"]
    assert row["operation"] == name
    assert row["seconds"] > 0


def test_bench_repeats_its_systems_over_a_standard_batch(cli, device):
    options = ("-n", 5, "--trials", 1, "--layout", "interleaved", "--device", device, "--json")
    (row,) = json.loads(cli("bench", "lu", *options).stdout)["results"]
    assert row["batch"] == (128 if device == "cpu" else 512) * 2**20 // 100
    assert 0 < row["residual"] < 30


def test_the_build_works_when_copied(build, tmp_path):
    for name in ("tilework", "libtilework.so.0"):
        shutil.copy(build / name, tmp_path)
    shutil.copytree(build / "python", tmp_path / "python")
    linked = subprocess.check_output(["ldd", tmp_path / "tilework"], text=True)
    assert str(tmp_path / "libtilework.so.0") in linked
    assert "cuda" not in linked
    script = "import tilework as tw; print(tw.cholesky([[9]]), open('/proc/self/maps').read())"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "python")
    assert printed.startswith(b"[[3.]]")
    assert bytes(build) not in printed


def test_only_our_own_symbols_are_exported(build):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", build / "libtilework.so"])
    names = [line.split()[-1] for line in listing.decode().splitlines()]
    assert "tw_cholesky" in names
    assert all(name.startswith("tw_") for name in names)


@pytest.mark.parametrize(
    ("command", "short", "full", "value"),
    [
        ("solve", "--u", "--upper", ()),
        ("solve", "--c", "--cols", ("cols.npy",)),
        ("solve", "--co", "--cols", ("cols.npy",)),
        *((name, "--no-", "--no-header", ()) for name in ("scc", "closure", "show")),
        ("scc", "--n", "--no-header", ()),
    ],
)
def test_abbreviations_keep_their_meaning(cli, command, short, full, value):
    np.save("a.npy", [[[4.0, 1], [2, 3]]])
    np.save("rows.npy", np.int32([[0, 1]]))
    np.save("cols.npy", np.int32([[1, 0]]))
    Path("edges.csv").write_text("source,target\na,b\n")
    first, *rest = ("a.npy", "a.npy") if command == "solve" else ("edges.csv",)
    if command == "solve":
        rest += ("--factored", "--rows", "rows.npy") if value else ("--method", "cholesky")
    said = [
        cli(command, first, *given, *rest).stdout for given in ((short, *value), (full, *value), ())
    ]
    assert said[0] == said[1] != said[2]
