"""tilework solve --method triangular."""

import itertools
import json

import numpy as np
import pytest
from oracle import assert_solves, transposed

METHOD = ("--method", "triangular")


@pytest.mark.parametrize(("upper", "transpose", "unit"), [*itertools.product([0, 1], repeat=3)])
def test_options(cli, device, rng, upper, transpose, unit):
    a, b = rng.uniform(1, 2, (7, 5, 5)), rng.standard_normal((7, 5, 2))
    np.save("a.npy", a)
    np.save("b.npy", b)
    flags = ["--upper"] * upper + ["--transpose"] * transpose + ["--unit-diagonal"] * unit
    cli("solve", "a.npy", "b.npy", *METHOD, *flags, "-o", "x.npy", "--device", device)
    triangle = (np.triu(a, unit) if upper else np.tril(a, -unit)) + unit * np.eye(5)
    assert_solves(transposed(triangle) if transpose else triangle, b, np.load("x.npy"))


def test_a_zero_on_the_diagonal_fails_that_system(cli, device):
    np.save("a.npy", [[[2.0, 9], [1, 4]], [[2, 9], [1, 0]]])
    np.save("b.npy", [2.0, 9])
    options = "-o", "x.npy", "--info", "info.npy", "--device", device
    assert "singular" in cli("solve", "a.npy", "b.npy", *METHOD, *options, status=1).stderr
    np.testing.assert_array_equal(np.load("x.npy"), [[1, 2], [np.nan, np.nan]])
    assert np.load("info.npy").tolist() == [0, 2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("solve", "a.npy", "b.npy", "--unit-diagonal"), "needs --method triangular"),
        (("solve", "a.npy", "b.npy", *METHOD, "--factored"), "--factored does not go"),
        (("solve", "a.npy", "b.npy", *METHOD, "--rows", "p.npy"), "--rows and --cols go with"),
        (("inverse", "a.npy", *METHOD), "partial|complete|unpivoted|cholesky"),
        (("bench", "inverse", *METHOD), "inverse cannot use --method triangular"),
    ],
)
def test_bad_usage(cli, arguments, cause):
    assert cause in cli(*arguments, status=2).stderr


def test_bench_checks_it_and_names_the_kernel(cli, device):
    options = "-n", 6, "--batch", 500, "--trials", 1, "--device", device, "--json"
    (row,) = json.loads(cli("bench", "solve", *METHOD, *options).stdout)["results"]
    assert 0 < row["residual"] < 30
    assert row["kernel"] == ("compact" if device == "cpu" else "thread")
