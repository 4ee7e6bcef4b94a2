"""--block-sizes against the package's Ragged."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tilework as tw
from oracle import adjoint, gaussian

SIZES = [3, 1, 0, 9, 3, 2]
MIXED = "--block-sizes", "sizes.npy"


def save_system(rng, dtype):
    """Entries outside the blocks must not count."""
    n, ends = sum(SIZES), np.cumsum(SIZES)
    a = gaussian(rng, (n, n), dtype)
    a = a + adjoint(a) + 40 * np.eye(n, dtype=dtype)
    b = gaussian(rng, (n, 2), dtype)
    np.save("sizes.npy", SIZES)
    np.save("a.npy", a)
    np.save("b.npy", b)
    return tw.Ragged.from_list(a[e - k : e, e - k : e] for e, k in zip(ends, SIZES, strict=True)), b


def check(path, expected):
    np.testing.assert_array_equal(np.load(path), expected, strict=True)


def test_factors_and_solves(cli, rng, any_dtype):
    a, b = save_system(rng, any_dtype)
    lu = tw.lu_factor(a, pivot="complete")
    lists = "--rows", "p.npy", "--cols", "q.npy"
    cli("lu", "a.npy", *MIXED, "--pivot", "complete", "-o", "lu.npy", *lists, "--rank", "r.npy")
    for path, expected in {"lu": lu.factors.data, "p": lu.rows, "q": lu.cols, "r": a.sizes}.items():
        check(f"{path}.npy", expected)
    cli(
        "solve",
        "lu.npy",
        "b.npy",
        *MIXED,
        "--factored",
        "--method",
        "complete",
        *lists,
        "-o",
        "x.npy",
    )
    check("x.npy", tw.lu_solve(lu, b))
    cli("solve", "a.npy", "b.npy", *MIXED, "--method", "cholesky", "--transpose", "-o", "x.npy")
    np.testing.assert_allclose(np.load("x.npy"), tw.solve(a, b.conj()).conj(), atol=1e-6)
    cli("solve", "lu.npy", "b.npy", *MIXED, "--method", "triangular", "--upper", "-o", "x.npy")
    check("x.npy", tw.solve_triangular(lu.factors, b, upper=True))
    cli("inverse", "a.npy", *MIXED, "-o", "x.npy")
    check("x.npy", tw.inv(a).data)
    cli("det", "a.npy", *MIXED, "--log", "-o", "x.npy")
    check("x.npy", np.stack(tw.slogdet(a), -1))


@pytest.mark.parametrize("factor", ["l.npy", "l.txt", "l.csv", "l.mtx"])
def test_a_sparse_matrix_and_text(cli, rng, factor):
    a, b = save_system(rng, np.float64)
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_array(np.load("a.npy")))
    np.save("b.npy", b[:, 0])
    cli("cholesky", "a.mtx", *MIXED, "-o", factor)
    cli("solve", factor, "b.npy", *MIXED, "--factored", "--method", "cholesky", "-o", "x.npy")
    np.testing.assert_allclose(np.load("x.npy"), tw.solve(a, b[:, 0]), rtol=1e-12)


@pytest.mark.parametrize("name", ["sizes.txt", "sizes.csv"])
@pytest.mark.parametrize("between", ["\n", " ", ","])
@pytest.mark.parametrize("sizes", [[2], [2, 3], [1, 1, 1], [1, 2, 3, 1], [2, 1, 1, 1], [3, 1, 4]])
def test_sizes_as_people_write_them(cli, name, between, sizes):
    Path(name).write_text(between.join(map(str, sizes)) + "\n")
    np.save("a.npy", 2 * np.eye(sum(sizes)))
    cli("det", "a.npy", "--block-sizes", name, "-o", "d.npy")
    check("d.npy", 2.0 ** np.array(sizes))


def test_a_failure_spoils_one_block(cli):
    np.save("sizes.npy", [1, 2, 1])
    np.save("a.npy", np.diag([4.0, 1, -1, 9]))
    said = cli("cholesky", "a.npy", *MIXED, "-o", "l.npy", "--info", "info.npy", status=1)
    assert "1 of 3 matrices is not positive definite: matrix 1 (pivot 2)" in said.stderr
    check("l.npy", np.array([2, *[np.nan] * 4, 3]))
    check("info.npy", np.int32([0, 2, 0]))


@pytest.mark.parametrize(
    ("sizes", "arguments", "cause"),
    [
        ([1, 1], ("lu", "a.npy"), "add up to 2"),
        ([4, -1], ("lu", "a.npy"), "block 1 is -1"),
        ([1.5, 1.5], ("lu", "a.npy"), "whole number"),
        ([[1, 1], [1, 0]], ("lu", "a.npy"), "one row or column"),
        ([1, 2], ("lu", "a.npy", "--blocks", 1), "exclude each other"),
        ([1, 2], ("solve", "a.npy", "flat.npy"), "with 3 rows"),
        ([1, 2], ("solve", "a.npy", "b.npy", "--factored", "--method", "cholesky"), "array of 5"),
        ([1, 2], ("solve", "flat.npy", "b.npy", "--factored", "--rows", "b.npy"), "no permutation"),
    ],
)
def test_refusals(cli, sizes, arguments, cause):
    for name, array in {
        "sizes": sizes,
        "a": np.eye(3),
        "b": np.zeros(3),
        "flat": np.ones(5),
    }.items():
        np.save(f"{name}.npy", array)
    assert cause in cli(*arguments, *MIXED, "-o", "x.npy", status=2).stderr
    assert not Path("x.npy").exists()


def test_the_abbreviation_of_blocks_stays(cli):
    np.save("a.npy", 2 * np.eye(4))
    cli("det", "a.npy", "--block", 2, "-o", "d.npy")
    check("d.npy", np.array([4.0, 4]))
