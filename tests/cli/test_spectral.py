"""tilework eigh, svd, cond and polar, and their benchmarks."""

import json
from pathlib import Path

import numpy as np
import pytest
import tilework as tw
from kernels import one_triangle, same_bits, to_host
from spectral_oracle import assert_eigh, assert_svd, assert_values, symmetrized

OUTPUTS = {
    "eigh": ("-o", "0.npy", "--eigenvectors", "1.npy"),
    "svd": ("--left", "0.npy", "-o", "1.npy", "--right", "2.npy"),
    "polar": ("-o", "0.npy", "--stretch", "1.npy"),
    "cond": ("-o", "0.npy"),
}


@pytest.fixture
def decompose(cli, device):
    def run(command, a, *options, status=0):
        np.save("a.npy", a)
        run.last = cli(
            command, "a.npy", *OUTPUTS[command], *options, "--device", device, status=status
        )
        return [np.load(name) for name in OUTPUTS[command][1::2]]

    return run


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("upper", [False, True])
def test_eigh_reads_one_triangle(decompose, rng, dtype, upper):
    a = symmetrized(rng.standard_normal((2, 3, 5, 5), dtype))
    w, v = decompose("eigh", one_triangle(a, upper), *["--upper"] * upper)
    assert (w.shape, v.shape, w.dtype, v.dtype) == ((2, 3, 5), a.shape, dtype, dtype)
    assert_eigh(a, w, v)


@pytest.mark.parametrize("shape", [(4, 4), (7, 60, 3), (2, 3, 2, 9), (5, 1, 4), (5, 4, 1)])
def test_thin_svd_of_any_shape(decompose, rng, shape):
    a, (*batch, m, n) = rng.standard_normal(shape, "f4"), shape
    u, s, vh = decompose("svd", a, "--json")
    p, summary = min(m, n), json.loads(decompose.last.stdout)
    assert (u.shape, s.shape, vh.shape) == ((*batch, m, p), (*batch, p), (*batch, p, n))
    assert_svd(a, u, s, vh)
    assert [summary[key] for key in ("batch", "m", "n", "failed")] == [np.prod(batch), m, n, 0]


@pytest.mark.parametrize("shape", [(9, 6, 3), (9, 3, 6)])
@pytest.mark.parametrize(("option", "place"), [("--left", 0), ("--right", 2)])
def test_one_factor_of_the_svd(cli, device, decompose, rng, shape, option, place):
    whole = decompose("svd", rng.standard_normal(shape))
    cli("svd", "a.npy", option, "factor.npy", "-o", "s.npy", "--device", device)
    assert same_bits(np.load("factor.npy"), whole[place])
    assert same_bits(np.load("s.npy"), whole[1])


@pytest.mark.parametrize(("command", "name"), [("eigh", "eigvalsh"), ("svd", "svdvals")])
def test_values_alone(cli, device, xp, rng, command, name):
    a = rng.standard_normal((40, 9, 9), "f4")
    np.save("a.npy", a)
    cli(command, "a.npy", "-o", "values.npy", "--device", device)
    assert_values(a, np.load("values.npy"), getattr(np.linalg, name)(a.astype("f8")))
    assert same_bits(np.load("values.npy"), to_host(getattr(tw, name)(xp.asarray(a))))


@pytest.mark.parametrize(("options", "last"), [((), -1), (("--proper",), 1)])
def test_polar_factors_of_a_reflection(decompose, options, last):
    u, p = decompose("polar", np.diag([3.0, 2, -1]), *options)
    np.testing.assert_allclose(u, np.diag([1, 1, last]), atol=1e-15)
    np.testing.assert_allclose(p, np.diag([3, 2, -last]), atol=1e-15)


def test_condition_numbers(decompose, rng):
    a = rng.standard_normal((2, 3, 7, 4))
    a[1, 2] = np.eye(7, 4) * [1, 1, 1, 0]
    np.testing.assert_allclose(*decompose("cond", a), np.linalg.cond(a), rtol=1e-12, strict=True)


@pytest.mark.parametrize("command", OUTPUTS)
def test_a_matrix_that_is_not_finite_fails_alone(decompose, rng, command):
    a = rng.standard_normal((4, 3, 3))
    clean = decompose(command, a)
    a[1, 2, 0], a[3, 1, 1] = np.nan, np.inf
    results = decompose(command, a, "--info", "info.npy", "--json", status=1)
    assert "matrix 1 (not finite), matrix 3 (not finite);" in decompose.last.stderr
    assert json.loads(decompose.last.stdout)["failed"] == 2
    assert np.load("info.npy").tolist() == [0, 1, 0, 1]
    for found, expected in zip(results, clean, strict=True):
        assert np.isnan(found[1::2]).all()
        assert same_bits(found[::2], expected[::2])


@pytest.mark.parametrize(("command", "m"), [("eigh", 3), ("svd", 5), ("svd", 2), ("polar", 3)])
def test_several_chunks_give_the_bits_of_one_call(decompose, xp, rng, command, m):
    a = rng.standard_normal((720_001, m, 3), "f4")
    options = {"full_matrices": False} if command == "svd" else {}
    expected = getattr(tw, command)(xp.asarray(a), **options)
    for found, part in zip(decompose(command, a), expected, strict=True):
        assert same_bits(found, to_host(part))


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 0, 3), (2, 3, 0)])
def test_empty_input(decompose, shape):
    expected = np.linalg.svd(np.zeros(shape), full_matrices=False)
    assert [x.shape for x in decompose("svd", np.zeros(shape))] == [x.shape for x in expected]


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("eigh", "1\n2\n1.0 3.0 \n"),
        ("svd", "1\n2\n3.0 1.0 \n"),
        ("cond", "3.0\n"),
        ("polar", "1\n2\n1.0 0.0 \n0.0 1.0 \n"),
    ],
)
def test_batch_text(cli, command, printed):
    result = cli(command, "-", "--digits", 1, input="1\n2\n2 1\n1 2\n")
    assert (result.stdout.replace("-0.0", "0.0"), result.stderr) == (printed, "")


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", " "), ("a", ";")])
def test_the_first_row_of_a_tall_table_is_no_header(cli, name, separator):
    a = np.arange(1, 7).reshape(3, 2)
    np.savetxt(name, a, "%d", separator)
    assert cli("svd", name, "-o", "s.npy").stderr == ""
    np.testing.assert_allclose(np.load("s.npy"), np.linalg.svdvals(a), rtol=1e-13)


def test_pairs_that_could_be_a_tall_table_get_a_warning(cli):
    assert "could be a table" in cli("svd", "-", input="1 2\n3 4\n5 6\n").stderr


def test_diagonal_blocks(decompose, rng):
    a = symmetrized(rng.standard_normal((6, 6)))
    assert_eigh(np.array([a[:3, :3], a[3:, 3:]]), *decompose("eigh", a, "--blocks", 3))


@pytest.mark.parametrize(
    ("shape", "arguments", "cause"),
    [
        ((2, 3), ("eigh",), "has shape (2, 3): it must hold square matrices"),
        ((2, 3), ("polar",), "it must hold square matrices"),
        ((3,), ("svd",), "it must hold matrices, (..., m, n)"),
        ((4, 2), ("svd", "--blocks", 2), "--blocks needs a square matrix"),
        *(((5, 5), (name, "--blocks", 2), "a size that divides n") for name in OUTPUTS),
        ((2, 3, 2), ("svd", "--left", "u.txt"), "batch text holds square matrices or vectors"),
        ((3, 3), ("svd", "--left", "x.npy", "--right", "x.npy"), "two outputs both name"),
        ((3, 3), ("eigh", "--eigenvectors", "-", "--json"), "standard output"),
        ((3, 3), ("svd", "--upper"), "--upper"),
    ],
)
def test_bad_input_writes_nothing(cli, shape, arguments, cause):
    np.save("a.npy", np.ones(shape))
    assert cause in cli(*arguments, "a.npy", "-o", "out.npy", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["a.npy"]


@pytest.mark.parametrize(
    "name", ["eigh", "eigvalsh", "svd", "svd_full", "svdvals", "cond", "polar"]
)
@pytest.mark.parametrize(
    "options", [(), ("--layout", "columns", "--dtype", "f64"), ("--layout", "interleaved")]
)
def test_bench_checks_what_it_times(cli, device, name, options):
    common = "-n", "3,10", "--batch", 301, "--trials", 1, "--device", device, "--json"
    rows = json.loads(cli("bench", name, *options, *common).stdout)["results"]
    assert [row["n"] for row in rows] == [3, 10]
    for row in rows:
        n, size = row["n"], int(row["dtype"][1:]) // 8
        written = {"eigh": n * n + n, "svd": 2 * n * n + n, "cond": 1, "polar": 2 * n * n}
        traffic = 301 * (size * (n * n + written.get(name.removesuffix("_full"), n)) + 4)
        assert row["floor_seconds"] * row["copy_bytes_per_second"] == pytest.approx(traffic, 1e-3)
        assert 0 < row["residual"] < 30
        assert row["kernel"]


def test_bench_repeats_its_matrices_over_a_standard_batch(cli, device):
    options = "-n", 5, "--trials", 1, "--device", device, "--json"
    (row,) = json.loads(cli("bench", "eigvalsh", *options).stdout)["results"]
    assert row["batch"] == (128 if device == "cpu" else 256) * 2**20 // 100
    assert 0 < row["residual"] < 30
