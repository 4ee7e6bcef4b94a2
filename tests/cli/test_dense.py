"""tilework matmul on dense numbers, and tilework bench matmul."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io


def test_scaled_products(cli, device, dtype, rng):
    a, b, c = (
        rng.integers(-9, 9, shape).astype(dtype)
        for shape in ((3, 700, 600), (600, 500), (3, 700, 500))
    )
    for name, array in zip("abc", (a, np.asfortranarray(b), c), strict=True):
        np.save(name, array)
    for options, expected in [
        (("--precision", "native"), a @ b),
        (("--precision", "tf32", "--add", "c.npy"), a @ b + c),
        (("--alpha", "-0.5", "--beta", 3, "--add", "c.npy"), 3 * c - a @ b / 2),
    ]:
        report = cli(
            "matmul", "a.npy", "b.npy", "-o", "d.npy", "--device", device, "--json", *options
        )
        assert json.loads(report.stdout)["device"].startswith(device)
        np.testing.assert_array_equal(np.load("d.npy"), expected, strict=True)


def test_text_operands(cli):
    Path("a.csv").write_text("1,2,3\n4,5,6\n")
    scipy.io.mmwrite("b.mtx", np.array([[1.0, 0], [0, 1], [0.5, 2]]))
    Path("c.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 100\n")
    assert cli("matmul", "a.csv", "b.mtx").stdout == "2.5,8\n7,17\n"
    cli("matmul", "a.csv", "b.mtx", "--add", "c.mtx", "-o", "c.mtx")
    assert scipy.io.mmread("c.mtx").tolist() == [[2.5, 108], [7, 17]]


def test_default_types(cli):
    for name, dtype in (("single", "f"), ("double", "d"), ("whole", "i"), ("narrow", "H")):
        np.save(name, np.ones((2, 2), dtype))
    for name in ("batch.txt", "table.csv"):
        cli("convert", "single.npy", name)
    for arguments, dtype in [
        ("single.npy single.npy", "f"),
        ("single.npy batch.txt", "f"),
        ("batch.txt double.npy", "d"),
        ("single.npy table.csv", "d"),
        ("whole.npy whole.npy", "d"),
        ("narrow.npy narrow.npy", "d"),
        ("single.npy single.npy --add double.npy --beta 0", "d"),
        ("table.csv double.npy --dtype f32", "f"),
    ]:
        cli("matmul", *arguments.split(), "-o", "c.npy")
        assert np.load("c.npy").dtype == dtype, arguments
        assert (np.load("c.npy") == 2).all()


def test_vectors(cli, rng):
    a, x = rng.integers(0, 9, (4, 4, 4)), rng.integers(0, 9, (4, 4))
    for name, array in (("a", a), ("x", x), ("v", x[0])):
        np.save(name, array)
    for arguments, expected in [
        ("a.npy x.npy", a @ x),
        ("a.npy x.npy --vectors", (a @ x[..., None])[..., 0]),
        ("a.npy v.npy", a @ x[0]),
        ("v.npy v.npy", x[0] @ x[0]),
    ]:
        cli("matmul", *arguments.split(), "-o", "c.npy")
        np.testing.assert_array_equal(np.load("c.npy"), expected.astype(float), strict=True)
        assert list(map(float, cli("matmul", *arguments.split()).stdout.split())) == list(
            np.ravel(expected)
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.npy a.npy", "a.npy has shape (2, 3) and a.npy has shape (2, 3)"),
        ("a.npy b.npy --add b.npy", "b.npy has shape (3, 3), but the product has shape (2, 3)"),
        ("a.npy b.npy --add absent.npy", "absent.npy"),
        ("a.npy b.npy --beta 2", "--add"),
        ("a.npy b.npy --alpha two", "'two'"),
        ("a.npy b.npy --precision half", "auto|native|tf32"),
        ("a.npy b.npy --blocks 2", "sparse"),
        ("bits.npy bits.npy --alpha 2", "Boolean"),
        ("- b.npy --add -", "standard input"),
    ],
)
def test_refusals(cli, arguments, cause):
    for name, array in (("a", np.ones((2, 3))), ("b", np.eye(3)), ("bits", np.eye(3) > 0)):
        np.save(name, array)
    assert cause in cli("matmul", *arguments.split(), "-o", "c.npy", status=2).stderr
    assert not Path("c.npy").exists()


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_benchmark(cli, device, precision):
    arguments = "bench", "matmul", "-n", 201, "--device", device, "--dtype", precision
    report, text = json.loads(cli(*arguments, "--json").stdout), cli(*arguments).stdout
    on_gpu = ["global", "shared", "native", *["auto", "tf32"] * (precision == "f32")]
    assert [row["kernel"] for row in report["results"]] == (
        ["loop", "tuned"] if device == "cpu" else on_gpu
    )
    for row in report["results"]:
        assert len(row["trials"]) == 10
        assert row["best_seconds"] == min(row["trials"])
        assert row["mean_seconds"] == pytest.approx(np.mean(row["trials"]), rel=1e-3)
        assert row["error"] < (
            1e-14 if precision == "f64" else 1e-3 if row["kernel"] == "tf32" else 2e-6
        )
    assert report["name"] in text
    assert "of memory" in text
    assert text.count("  right\n") == len(report["results"])


def test_benchmark_fills_with_park_miller(cli):
    """At n = 1 the error is that of rounding the product of the first two values."""
    a, b = (np.float32(123456789 * 16807**i % (2**31 - 1) * 4.656612875e-10) for i in (1, 2))
    rows = json.loads(cli("bench", "matmul", "-n", 1, "--device", "cpu", "--json").stdout)[
        "results"
    ]
    assert rows[0]["error"] == pytest.approx(
        abs(float(a * b) / (float(a) * float(b)) - 1), rel=1e-2
    )
    assert "-n must be 1 to" in cli("bench", "matmul", "-n", 0, status=2).stderr
