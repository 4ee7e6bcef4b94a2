"""tilework cholesky and solves by it, and what all batched commands share."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from oracle import assert_factors, assert_solves, diagonal_blocks, random_spd

RNG = np.random.default_rng(8)
METHOD = ("--method", "cholesky")
TEXT = "2\n2\n4 2\n2 5\n9 3\n3 17\n"
POSITIVE_DEFINITE = [
    "1138_bus.mtx",
    "bcsstk03.mtx",
    "bcsstk13.mtx.gz",
    "bcsstk14.mtx.gz",
    "bcsstk16.mtx.gz",
    "nos3.mtx.gz",
    "nos4.mtx",
]


def test_every_positive_definite_sample_is_listed(data):
    with (data / "matrices" / "answers.tsv").open() as table:
        names = [
            row["file"] for row in csv.DictReader(table, delimiter="\t") if row["spd"] == "yes"
        ]
    assert sorted(names) == POSITIVE_DEFINITE


@pytest.mark.parametrize("name", POSITIVE_DEFINITE)
def test_diagonal_blocks_of_real_matrices(cli, data, device, name):
    path = data / "matrices" / name
    dense = scipy.io.mmread(path, spmatrix=False).toarray()
    for m in (3, 6, 32, 100):
        cli("cholesky", path, "--blocks", m, "-o", "l.npy", "--device", device)
        factor = np.load("l.npy")
        assert factor.dtype == np.float64
        assert_factors(diagonal_blocks(dense, m), factor, m)


def test_block_solves_keep_the_matrixs_rows(cli, device):
    a, b = random_spd(RNG, (), 10, np.float64), RNG.standard_normal((10, 2))
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_array(a))
    np.save("b.npy", b)
    np.save("vector.npy", b[:, 0])
    options = (*METHOD, "--blocks", 4, "--device", device, "-o", "x.npy")
    cli("cholesky", "a.mtx", "--blocks", 4, "-o", "l.npy")
    blocks = scipy.linalg.block_diag(*diagonal_blocks(a, 4))[:10, :10]
    for operands in (("a.mtx", "b.npy"), ("l.npy", "b.npy", "--factored")):
        cli("solve", *operands, *options)
        assert_solves(blocks, b, np.load("x.npy"))
    cli("solve", "a.mtx", "vector.npy", *options)
    assert_solves(blocks, b[:, :1], np.load("x.npy")[:, None])


def test_batch_text_to_standard_output(cli):
    assert cli("cholesky", "-", input=TEXT).stdout == "2\n2\n2 0 \n1 2 \n3 0 \n1 4 \n"
    upper = cli("cholesky", "-", "--upper", "--digits", 2, input=TEXT).stdout
    assert upper == "2\n2\n2.00 1.00 \n0.00 2.00 \n3.00 1.00 \n0.00 4.00 \n"
    Path("b.txt").write_text("2 2\n6 7\n6 -14\n")
    assert cli("solve", "-", "b.txt", *METHOD, input=TEXT).stdout == "2\n2\n1 1 \n1 -1 \n"


def test_binary_input_prints_as_text_unless_asked(cli):
    np.save("a.npy", np.array([[[4.0]], [[9.0]]]))
    assert cli("cholesky", "a.npy").stdout == "2\n\n3\n"
    assert cli("cholesky", "a.npy", "-o", "-", text=False).stdout.startswith(b"\x93NUMPY")


@pytest.mark.parametrize(
    ("a_batch", "b_shape", "flags"),
    [
        ((5,), (5, 3, 2), ()),
        ((5,), (3,), ()),
        ((3,), (3, 3), ("--vectors",)),
        ((), (4, 3, 1), ()),
        ((2, 1), (4, 3, 2), ()),
        ((0,), (3, 2), ()),
    ],
)
def test_solve_shapes(cli, device, a_batch, b_shape, flags):
    a, b = random_spd(RNG, a_batch, 3, np.float32), RNG.standard_normal(b_shape)
    np.save("a.npy", a)
    np.save("b.npy", b)
    cli("solve", "a.npy", "b.npy", *METHOD, *flags, "-o", "x.npy", "--device", device)
    x = np.load("x.npy")
    assert x.dtype == np.float64
    assert_solves(*((a, b[..., None], x[..., None]) if flags or b.ndim == 1 else (a, b, x)))


def test_failed_matrices_are_named_and_spoil_no_other(cli, device):
    a = random_spd(RNG, 40, 5, np.float32)
    failed = np.arange(40) % 5 == 3
    a[failed, 1, 1] = -1
    np.save("a.npy", a)
    options = ("--info", "info.npy", "--json", "--time", "--device", device)
    result = cli("cholesky", "a.npy", "-o", "a.npy", *options, status=1)
    assert "8 of 40 matrices are not positive definite: matrix 3 (pivot 2)" in result.stderr
    assert "and 3 more" in result.stderr
    assert all(phase in result.stderr for phase in ("read", "transfer", "compute", "write"))
    report = json.loads(result.stdout)
    assert report.pop("seconds") > 0
    assert report.pop("device").startswith(device)
    assert report == {"batch": 40, "n": 5, "failed": 8}
    factor, info = np.load("a.npy"), np.load("info.npy")
    assert (info.dtype, info.tolist()) == (np.int32, (2 * failed).tolist())
    assert np.isnan(factor[failed]).all()
    assert_factors(a[~failed], factor[~failed])


def test_a_batch_of_several_gpu_chunks(cli, device):
    few = random_spd(RNG, 101, 8, np.float32)
    chosen = np.arange(600_000) % 101
    np.save("a.npy", few[chosen])
    cli("cholesky", "a.npy", "-o", "l.npy", "--device", device)
    factor = np.load("l.npy")
    assert_factors(few, factor[:101])
    assert (factor == factor[chosen]).all()


def test_precision_follows_the_file_or_the_flag(cli):
    Path("a.txt").write_text("1 1 0.1")
    for flags, dtype in (((), np.float32), (("--dtype", "f64"), np.float64)):
        cli("cholesky", "a.txt", "-o", "l.npy", *flags)
        assert np.load("l.npy").tobytes() == np.sqrt(dtype(0.1)).tobytes()


def test_batch_text_is_not_rounded_on_its_way_to_f64(cli):
    Path("tenth.txt").write_text("1 1 0.1")
    np.save("one.npy", [[1.0]])
    for operands, expected in ((("tenth.txt", "one.npy"), 10), (("one.npy", "tenth.txt"), 0.1)):
        cli("solve", *operands, *METHOD, "-o", "x.npy")
        assert np.load("x.npy").item() == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("cholesky", "absent.npy"), "absent.npy: No such file"),
        (("cholesky", "bad.txt"), "bad.txt: line 3: 'x' is not a number"),
        (("cholesky", "vectors.txt"), "vectors.txt: line 2: the file ends after 4 values"),
        (("cholesky", "b.npy"), "b.npy has shape (5, 3): it must hold square"),
        (("cholesky", "a.npy", "--blocks", 2), "single matrix"),
        (("cholesky", "huge.npy", "--dtype", "f32"), "1e+300 is too large for f32"),
        (("cholesky", "a.npy", "-o", "l.mtx"), "holds one matrix, not shape (5, 3, 3)"),
        (("cholesky", "a.npy", "--info", "./kept.npy"), "both name"),
        (("solve", "a.npy", "b.npy", *METHOD), "(5, 3, 3) and b.npy has shape (5, 3)"),
        (("solve", "a.npy", "b.npy", *METHOD), "add --vectors"),
        (("solve", "a.npy", "vectors.txt", *METHOD), "B must be (..., n)"),
        (("solve", "huge.npy", "b.npy", *METHOD, "--blocks", 1), "a row for each row"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(cli, arguments, cause):
    np.save("a.npy", random_spd(RNG, 5, 3, np.float32))
    np.save("b.npy", np.ones((5, 3)))
    np.save("huge.npy", [[1e300]])
    Path("bad.txt").write_text("1\n1\nx\n")
    Path("vectors.txt").write_text("2 2\n1 2 3 4\n")
    Path("kept.npy").write_text("old")
    before = sorted(Path().iterdir())
    result = cli(arguments[0], "-o", "kept.npy", *arguments[1:], status=2)
    assert cause in result.stderr
    assert (result.stdout, Path("kept.npy").read_text()) == ("", "old")
    assert sorted(Path().iterdir()) == before
