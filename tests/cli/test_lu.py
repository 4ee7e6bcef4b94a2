"""tilework lu, inverse and det, and solves by LU."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import tilework as tw
from oracle import assert_lu, assert_solves, diagonal_blocks, random_general, random_spd, transposed

TEXT = "2\n2\n0 2\n-4 0\n1 2\n2 4\n"
NOT_POSITIVE_DEFINITE = [
    "adder_dcop_05.mtx.gz",
    "bayer10.mtx.gz",
    "fs_183_1.mtx",
    "olm1000.mtx",
    "watt_2.mtx.gz",
    "west0479.mtx",
    "zenios.mtx.gz",
]


def test_every_other_sample_is_listed(data):
    with (data / "matrices" / "answers.tsv").open() as table:
        names = [row["file"] for row in csv.DictReader(table, delimiter="\t") if row["spd"] == "no"]
    assert sorted(names) == NOT_POSITIVE_DEFINITE


@pytest.mark.parametrize("pivot", ["partial", "complete"])
@pytest.mark.parametrize("name", NOT_POSITIVE_DEFINITE)
def test_blocks_of_real_matrices_are_solved_or_singular(cli, data, device, rng, name, pivot):
    path = data / "matrices" / name
    matrix = scipy.io.mmread(path, spmatrix=False).tocsr()
    size = matrix.shape[0]
    b = rng.standard_normal(size)
    np.save("b.npy", b)
    for m in (3, 6, 16, 32, 100):
        blocks, options = diagonal_blocks(matrix, m), ("--blocks", m, "--device", device)
        lists = ("--rows", "p.npy", "--cols", "q.npy", "--info", "info.npy")
        cli("lu", path, "--pivot", pivot, "-o", "lu.npy", *lists, *options)
        factors, rows, cols, info = (np.load(f"{x}.npy") for x in ("lu", "p", "q", "info"))
        lu = tw.LU(factors, rows, cols if pivot == "complete" else None)
        assert_lu(blocks, lu, m)
        assert (lu.cols == cols).all()
        solved = info == 0
        assert (np.linalg.cond(blocks[~solved]) > 1e15).all(), m
        cli(
            "solve",
            path,
            "b.npy",
            "--method",
            pivot,
            "-o",
            "x.npy",
            *options,
            status=int(info.any()),
        )
        padding = (0, len(blocks) * m - size)
        x, rhs = (np.pad(v, padding).reshape(-1, m, 1) for v in (np.load("x.npy"), b))
        assert np.isnan(x[~solved, 0]).all(), m
        assert_solves(blocks[solved], rhs[solved], x[solved], m)


def test_text_in_and_out(cli):
    assert (
        cli("lu", "-", "--rows", "p.txt", input=TEXT).stdout == "2\n2\n-4 0 \n0 2 \n2 4 \n0.5 0 \n"
    )
    assert Path("p.txt").read_text() == "2\n2\n1 0 \n1 0 \n"
    assert cli("det", "-", input=TEXT).stdout == "8\n0\n"
    assert cli("det", "-", "--log", "--digits", 2, input=TEXT).stdout == "1.00\t2.08\n0.00\t-inf\n"
    inverse = cli("inverse", "-", input=TEXT, status=1)
    assert inverse.stdout == "2\n2\n0 -0.25 \n0.5 0 \nnan nan \nnan nan \n"
    assert "1 of 2 matrices is singular or not finite: matrix 1 (pivot 2)" in inverse.stderr


def test_a_single_matrix_from_a_table(cli):
    Path("a.csv").write_text("1,3,-2\n3,5,6\n2,4,3\n")
    Path("b.csv").write_text("5\n7\n8\n")
    cli("lu", "a.csv", "--pivot", "complete", "-o", "lu.csv", "--rows", "p.csv", "--cols", "q.mtx")
    for operands in (("a.csv",), ("lu.csv", "--factored", "--rows", "p.csv", "--cols", "q.mtx")):
        printed = cli("solve", *operands, "b.csv", "--digits", 9).stdout
        assert list(map(float, printed.split())) == [-15, 8, 2]
    assert cli("det", "a.csv", "--digits", 9).stdout == "-4.000000000\n"
    cli("det", "a.csv", "-o", "d.npy")
    cli("det", "a.csv", "--log", "-o", "log.npy")
    assert (np.load("d.npy").shape, np.load("log.npy").shape) == ((), (2,))


@pytest.mark.parametrize("pivot", ["partial", "complete"])
@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((6,), (6,)), ((), (50,)), ((2, 1), (2, 3)), ((0,), ())]
)
def test_solves_from_saved_factors(cli, device, rng, pivot, a_batch, b_batch):
    a, b = random_general(rng, a_batch, 5, np.float32), random_general(rng, b_batch, 5, np.float32)
    np.save("a.npy", a)
    np.save("b.npy", b)
    lists = ("--rows", "p.npy", "--cols", "q.npy")[: 4 if pivot == "complete" else 2]
    options = ("b.npy", "-o", "x.npy", "--device", device, "--method", pivot)
    cli("lu", "a.npy", "--pivot", pivot, "-o", "lu.npy", *lists, "--device", device)
    for operands in (("a.npy",), ("lu.npy", "--factored", *lists)):
        cli("solve", *operands, *options)
        assert_solves(a, b, np.load("x.npy"))
        cli("solve", *operands, *options, "--transpose")
        assert_solves(transposed(a), b, np.load("x.npy"))


@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((), (50,)), ((2, 1), (2, 3)), ((0,), ()), ((200_000,), ())]
)
def test_solves_without_pivoting(cli, device, rng, a_batch, b_batch):
    a, b = rng.random((*a_batch, 4, 4)) + 4 * np.eye(4), rng.random((*b_batch, 4, 1))
    np.save("a.npy", a)
    np.save("b.npy", b)
    options = ("-o", "x.npy", "--device", device, "--method", "unpivoted")
    cli("lu", "a.npy", "--pivot", "none", "-o", "lu.npy", "--device", device)
    for operands in (("a.npy",), ("lu.npy", "--factored")):
        assert not cli("solve", *operands, "b.npy", *options).stderr
        assert_solves(a, b, np.load("x.npy"))


def test_a_zero_pivot_without_pivoting_suggests_it(cli):
    text = "2\n2\n4 0\n0 2\n2 1\n2 1\n"
    for command, status, start in [
        (("inverse", "--method", "unpivoted"), 1, "2\n2\n0.25 0 \n0 0.5 \nnan"),
        (("lu", "--pivot", "none"), 0, "2\n2\n4 0 \n0 2 \n"),
        (("det", "--pivot", "none"), 0, "8\n"),
    ]:
        result = cli(*command, "-", input=text, status=status)
        assert result.stdout.startswith(start)
        assert "matrix 1 (pivot 2); matrices count from 0; pivoting was turned off" in result.stderr


def test_bench_without_pivoting(cli, device):
    options = ("--method", "unpivoted", "-n", 9, "--batch", 50, "--trials", 1, "--json")
    (row,) = json.loads(cli("bench", "solve", *options, "--device", device).stdout)["results"]
    assert (row["method"], row["residual"] < 30) == ("unpivoted", True)


def test_block_solves_from_saved_factors(cli, device, rng):
    a, b = random_general(rng, (), 10, np.float64), rng.standard_normal((10, 2))
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_array(a))
    np.save("b.npy", b)
    options = ("--blocks", 4, "--rows", "p.npy", "--device", device)
    cli("lu", "a.mtx", "-o", "lu.npy", *options)
    cli("solve", "lu.npy", "b.npy", "--factored", "-o", "x.npy", *options)
    assert_solves(scipy.linalg.block_diag(*diagonal_blocks(a, 4))[:10, :10], b, np.load("x.npy"))


@pytest.mark.parametrize("method", ["partial", "complete", "cholesky"])
def test_inverses_name_a_singular_matrix(cli, device, rng, method):
    a = random_spd(rng, (2, 3), 7, np.float32)
    a[1, 1] = 0
    np.save("a.npy", a)
    options = ("--method", method, "-o", "a.npy", "--device", device, "--json")
    result = cli("inverse", "a.npy", *options, status=1)
    assert "matrix 4 (pivot 1)" in result.stderr
    assert json.loads(result.stdout)["failed"] == 1
    inverse = np.load("a.npy")
    assert np.isnan(inverse[1, 1]).all()
    assert_solves(a[:, ::2], np.eye(7), inverse[:, ::2])


def test_a_singular_matrix_is_no_failure_of_lu_or_det(cli, device, rng):
    a = random_general(rng, (2, 3), 4, np.float64)
    a[0, 1, 2] = a[0, 1, 0]
    np.save("a.npy", a)
    options = ("a.npy", "--info", "info.npy", "--device", device, "--json")
    for command in (
        ("lu", "--pivot", "complete", "--rank", "ranks.npy"),
        ("det", "-o", "d.npy"),
        ("det", "--log", "--pivot", "complete", "-o", "log.npy"),
    ):
        result = cli(*command, *options)
        report = json.loads(result.stdout)
        assert (report["failed"], report["singular"], result.stderr) == (0, 1, "")
        assert np.load("info.npy").tolist() == [0, 4, 0, 0, 0, 0]
    assert np.load("ranks.npy").tolist() == [[4, 3, 4], [4, 4, 4]]
    signs, logs = np.moveaxis(np.load("log.npy"), -1, 0)
    for found in (np.load("d.npy"), signs * np.exp(logs)):
        np.testing.assert_allclose(found, np.linalg.det(a), rtol=1e-12, atol=1e-14)
    cli("lu", *options, "--pivot", "complete", "--rank", "ranks.npy", "--tolerance", "1e3")
    assert not np.load("ranks.npy").any()


def test_lists_cross_several_gpu_chunks(cli, device, rng):
    few, chosen = random_general(rng, 101, 8, np.float32), np.arange(600_000) % 101
    np.save("a.npy", few[chosen])
    options = ("--rows", "p.npy", "--device", device)
    cli("lu", "a.npy", "-o", "lu.npy", *options)
    cli("solve", "lu.npy", "a.npy", "--factored", "-o", "x.npy", *options)
    x = np.load("x.npy")
    assert_solves(few, few, x[:101])
    assert (x == x[chosen]).all()


FACTORED = ("solve", "a.npy", "a.npy", "--factored")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("lu", "b.npy"), "b.npy has shape (2, 3): it must hold square"),
        (("lu", "a.npy", "--rank", "r.npy"), "--rank needs --pivot complete"),
        (("det", "a.npy", "--pivot", "unpivoted"), "partial|complete|none"),
        (("lu", "a.npy", "--tolerance", 1), "--tolerance needs --rank"),
        (("lu", "a.npy", "--pivot", "complete", "--rank", "r", "--tolerance", "-1"), "at least 0"),
        (("lu", "a.npy", "--rows", "same.npy", "--cols", "same.npy"), "both name"),
        (("inverse", "a.npy", "--upper"), "--upper needs --method cholesky"),
        (("solve", "a.npy", "b.npy"), "a.npy has shape (2, 3, 3) and b.npy has shape (2, 3)"),
        (("solve", "a.npy", "a.npy", "--rows", "p.npy"), "go with --factored"),
        (FACTORED, "needs --rows for the output of lu, or --method cholesky"),
        ((*FACTORED, "--rows", "p.npy", "--method", "complete"), "needs --cols"),
        ((*FACTORED, "--rows", "absent.npy"), "absent.npy: No such file"),
        ((*FACTORED, "--rows", "turned.npy"), "(3, 2) and the factors have shape (2, 3, 3)"),
        (
            (*FACTORED, "--rows", "swaps.npy"),
            "matrix 1 is no permutation of 0 to 2: it holds 2 twice",
        ),
        ((*FACTORED, "--rows", "p.npy", "--cols", "b.npy"), "it holds 0.5"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(cli, rng, arguments, cause):
    np.save("a.npy", random_general(rng, 2, 3, np.float32))
    np.save("b.npy", np.full((2, 3), 0.5))
    np.save("p.npy", [[0, 1, 2]] * 2)
    np.save("turned.npy", [[0, 1]] * 3)
    np.save("swaps.npy", [[0, 1, 2], [2, 1, 2]])
    before = sorted(Path().iterdir())
    assert cause in cli(*arguments, "-o", "out.npy", status=2).stderr
    assert sorted(Path().iterdir()) == before
