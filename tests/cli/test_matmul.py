"""tilework matmul, and block binary files in the other commands."""

import csv
import gzip
import json
import resource
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tilework as tw
from sparse_oracle import (
    MOST,
    arrays_of,
    block_file,
    block_file_of,
    expected_product,
    half_saturating,
    random_matrix,
)

ONES = np.ones((1, 4, 4))
GOOD = block_file(8, 4, [(0, 1), (1, 1)], ONES)


def write_operands(rng, n, m, share):
    """Writes a and b in shuffled order, and returns their product."""
    bound = half_saturating(m + n * share**2)
    a, b = (random_matrix(rng, n, n, m, share, bound=bound) for _ in range(2))
    a.data[::7] = 0
    for name, matrix in (("a", a), ("b", b)):
        Path(name).write_bytes(block_file_of(n, *arrays_of(matrix), rng.permutation(matrix.blocks)))
    return expected_product(a, b)


def test_the_sample_matches(cli, data, device):
    folder = data / "blocks"
    cli("matmul", folder / "A.mat", folder / "B.mat", "-o", "c", "--device", device)
    cli("convert", folder / "C_gold.mat", "sorted.blk")
    assert Path("c").read_bytes() == Path("sorted.blk").read_bytes()
    assert sorted(Path("c").read_bytes()) == sorted((folder / "C_gold.mat").read_bytes())


@pytest.mark.parametrize(("n", "m", "share"), [(1500, 4, 0.05), (1203, 8, 0.4), (700, 5, 0.1)])
def test_block_files_by_every_path_and_in_panels(cli, device, rng, n, m, share):
    product = write_operands(rng, n, m, share)
    for options in (("--path", "sparse"), ("--path", "dense", "--panel", 1), ("--panel", 1)):
        result = cli(
            "matmul", "a", "b", "-o", "c", "--json", "--explain", "--device", device, *options
        )
        assert Path("c").read_bytes() == block_file_of(n, *product)
        summary = json.loads(result.stdout)
        assert summary["blocks"] == len(product[0])
        assert summary["saturated"] == (product[0] == MOST).sum() > 0
        assert (result.stderr.count(" path for ") > 1) == ("--panel" in options)


def test_pipes_gzip_and_other_formats(cli, rng):
    product = write_operands(rng, 602, 4, 0.1)
    expected = block_file_of(602, *product)
    piped = gzip.compress(Path("a").read_bytes())
    assert (
        cli("matmul", "-", "b", "-o", "-", "--panel", 1, input=piped, text=False).stdout == expected
    )
    for name in ("c.blk.gz", "c.mtx", "c.npy"):
        cli("matmul", "a", "b", "-o", name, "--panel", 1)
    assert gzip.decompress(Path("c.blk.gz").read_bytes()) == expected
    dense = scipy.sparse.bsr_array(product, (604, 604)).toarray()[:602, :602]
    np.testing.assert_array_equal(np.load("c.npy"), dense, strict=True)
    assert (scipy.io.mmread("c.mtx", spmatrix=False).toarray() == dense).all()
    assert (np.loadtxt(cli("matmul", "a", "b").stdout.splitlines()) == dense).all()
    timed = cli("matmul", "a", "b", "-o", "a", "--time").stderr
    assert all(phase in timed for phase in ("read", "transfer", "compute", "write"))
    assert Path("a").read_bytes() == expected


def test_squares_of_the_sample_matrices(cli, data, device):
    with (data / "matrices" / "answers.tsv").open() as table:
        answers = list(csv.DictReader(table, delimiter="\t"))
    assert len(answers) == 14
    for answer in answers:
        path = data / "matrices" / answer["file"]
        cli("matmul", path, path, "-o", "c.mtx", "--device", device)
        entries = scipy.io.mmread("c.mtx", spmatrix=False)
        assert entries.nnz == int(answer["nnz_AA_structural"]), path
        blocked = tw.load(path).with_block_size().to(device)
        for values in (entries.data, arrays_of(blocked @ blocked)[0].ravel()):
            assert abs(values.sum() - float(answer["sum_AA"])) <= 1e-14 * float(
                answer["sum_absA_absA"]
            )
            assert np.linalg.norm(values) == pytest.approx(float(answer["frobenius_AA"]), rel=1e-12)


def test_sparse_and_dense_operands(cli, device, rng):
    a = scipy.sparse.random_array((30, 20), density=0.2, rng=rng)
    scipy.io.mmwrite("a.mtx", a)
    for shape in ((20,), (20, 7), (30,), (5, 30)):
        x = rng.random(shape)
        np.save("x.npy", x)
        on_right = shape[0] == 20
        operands = ("a.mtx", "x.npy")[:: 1 if on_right else -1]
        cli("matmul", *operands, "-o", "y.npy", "--blocks", 3, "--device", device)
        np.testing.assert_allclose(np.load("y.npy"), a @ x if on_right else x @ a, strict=True)
    Path("b").write_bytes(block_file(2, 2, [(0, 0)], [[[65535, 65535], [0, 1]]]))
    np.save("x.npy", np.uint16([65535, 3]))
    result = cli("matmul", "b", "x.npy", "-o", "y.npy", "--json", "--device", device)
    assert np.load("y.npy").tolist() == [MOST, 3]
    assert json.loads(result.stdout)["saturated"] == 1


def test_products_of_products_need_a_float_type(cli):
    Path("a").write_bytes(GOOD)
    cli("matmul", "a", "a", "-o", "c")
    assert "--dtype" in cli("matmul", "c", "c", "-o", "d", status=2).stderr
    cli("matmul", "c", "c", "-o", "d.npy", "--dtype", "f32")
    assert np.load("d.npy").dtype == np.float32
    assert np.load("d.npy")[0].tolist() == [0] * 4 + [64] * 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD[:-1], "truncated"),
        (GOOD[:30], "truncated"),
        (GOOD[:7], "truncated"),
        (gzip.compress(GOOD[:-2], mtime=0), "truncated"),
        (gzip.compress(GOOD, mtime=0)[:-12], "truncated"),
        (gzip.compress(GOOD * 3, mtime=0), "too long"),
        (GOOD + b"\0", "too long"),
        (np.int32([8, 4, 2**31 - 1]).tobytes(), "truncated"),
        (np.int32([8, 0, 1]).tobytes(), "damaged"),
        (block_file(66, 33, [(0, 0)], 1), "must be 1 to 32"),
        (block_file(8, 4, [(0, 2)], ONES), "(0, 2) is out of range"),
        (block_file(8, 4, [(-1, 0)], ONES), "(-1, 0) is out of range"),
        (block_file(8, 4, [(1, 0), (0, 0), (1, 0)], ONES), "block (1, 0) is repeated"),
        (block_file(7, 4, [(1, 0)], ONES), "padding must be zero"),
        (block_file(12, 4, [(0, 0)], ONES), "has shape (12, 12)"),
        (block_file(8, 2, [(0, 0)], 1), "has blocks of 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_leaves_no_output(cli, content, cause):
    Path("good").write_bytes(GOOD)
    Path("bad").write_bytes(content)
    Path("old").write_text("kept")
    for operands, output in ((("good", "bad"), "new"), (("bad", "good"), "old")):
        message = cli("matmul", *operands, "-o", output, status=2).stderr
        assert "bad" in message
        assert cause in message
    assert sorted(path.name for path in Path().iterdir()) == ["bad", "good", "old"]
    assert Path("old").read_text() == "kept"


def test_records_of_an_odd_size_are_read(cli):
    """The second one's indices are not aligned."""
    Path("a").write_bytes(block_file(2, 1, [(0, 1), (1, 0)], 3))
    assert cli("matmul", "a", "a").stdout == "9\t0\n0\t9\n"


def test_a_result_larger_than_memory_is_streamed(cli, cap_memory):
    n, limit = 16_384, 768 << 20  # the result has 1 GiB
    places = [(i, 0) for i in range(n // 8)]
    Path("a").write_bytes(block_file(n, 8, places, 1))
    Path("b").write_bytes(block_file(n, 8, np.fliplr(places), 1))

    cap = cap_memory(limit, resource.RLIMIT_DATA)
    options = ("--device", "cpu", "--threads", 2)
    result = cli("matmul", "a", "b", "-o", "/dev/null", "--json", *options, preexec_fn=cap)
    assert json.loads(result.stdout)["blocks"] == (n // 8) ** 2
    assert (
        "needs 1 GiB"
        in cli("matmul", "a", "b", "-o", "c.npy", *options, preexec_fn=cap, status=3).stderr
    )


def test_rows_that_cannot_fit_are_refused_at_once(cli):
    if tw.devices()[0].memory_bytes > 30 << 30:
        pytest.skip("this machine could hold them")
    Path("a").write_bytes(block_file(2**31 - 1, 1, [], 0))
    assert "needs 32 GiB" in cli("matmul", "a", "a", "-o", "c", status=3).stderr


def test_a_failed_write_leaves_nothing(cli, rng):
    write_operands(rng, 1000, 4, 0.1)

    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 21, 1 << 21))

    assert (
        "cannot write"
        in cli("matmul", "a", "b", "-o", "c", "--panel", 1, preexec_fn=cap, status=3).stderr
    )
    assert sorted(path.name for path in Path().iterdir()) == ["a", "b"]


def test_generate_and_convert(cli):
    cli("generate", "blocks", "-n", 402, "--blocks", 4, "--share", 0.2, "-o", "a")
    a = tw.load("a")
    assert (a.shape, a.block_size, a.dtype) == ((402, 402), 4, np.uint16)
    assert a.blocks == pytest.approx(0.2 * 101**2, rel=0.1)
    assert 0.02 < ((a @ a).data == MOST).mean() < 0.5
    for middle in ("b.mtx", "b.npy", "b.csv"):
        cli("convert", "a", middle)
        cli("convert", middle, "back.blk")
        assert Path("back.blk").read_bytes() == Path("a").read_bytes()
    cli("det", "a", "--blocks", 2, "-o", "d.npy")
    np.testing.assert_allclose(np.load("d.npy"), np.linalg.det(a.diagonal_blocks(2)), atol=1e-4)
    Path("half.csv").write_text("0.5,1\n1,1\n")
    assert "cannot hold the value 0.5" in cli("convert", "half.csv", "x.blk", status=2).stderr


def test_the_benchmark_checks_its_results(cli, device):
    printed = cli("bench", "sparse", "-n", 600, "--share", 0.1, "--device", device, "--json").stdout
    results = json.loads(printed)["results"]
    assert [row["library"] for row in results] == ["tilework", "kept plan"]
    assert all(row["error"] == 0 < row["seconds"] for row in results)
