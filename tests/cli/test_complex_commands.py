"""Complex numbers on the command line, against NumPy and SciPy."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse as sp


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


@pytest.fixture
def definite(normal):
    def make(*shape):
        a = normal(*shape)
        return a @ adjoint(a) + shape[-1] * np.eye(shape[-1])

    return make


@pytest.fixture
def result(cli, device):
    """Runs a command on arrays, and gives what it writes to -o."""

    def run(command, arrays, *options, status=0):
        for name, array in zip("ab", arrays, strict=False):
            np.save(name, array)
        names = ["a.npy", "b.npy"][: len(arrays)]
        cli(command, *names, "-o", "x.npy", "--device", device, *options, status=status)
        return np.load("x.npy")

    return run


def assert_close(found, expected, dtype):
    assert (found.dtype, found.shape) == (dtype, expected.shape)
    assert np.abs(found - expected).max() <= 200 * np.finfo(dtype).eps * np.abs(expected).max()


@pytest.mark.parametrize(
    "options", [[], ["--transpose"], ["--conjugate"], ["--transpose", "--conjugate"]], ids="".join
)
def test_every_solve(result, normal, definite, complex_dtype, options):
    general, hermitian = normal(3, 5, 5) + 9 * np.eye(5), definite(3, 5, 5)
    general, hermitian, b = (x.astype(complex_dtype) for x in (general, hermitian, normal(3, 5, 2)))

    def check(given, a, *how):
        a = a.mT if "--transpose" in options else a
        a = a.conj() if "--conjugate" in options else a
        found = result("solve", [given, b], *how, *options)
        assert_close(found, np.linalg.solve(a, b), complex_dtype)

    for method in ("partial", "complete", "unpivoted"):
        check(general, general, "--method", method)
    orders = ["--rows", "p.npy", "--cols", "q.npy"]
    check(result("lu", [general], "--pivot", "complete", *orders), general, "--factored", *orders)
    for triangle, side in ((np.tril, []), (np.triu, ["--upper"])):
        check(general, triangle(general), "--method", "triangular", *side)
        check(triangle(hermitian), hermitian, "--method", "cholesky", *side)
        factor = result("cholesky", [hermitian], *side)
        check(factor, hermitian, "--method", "cholesky", "--factored", *side)


def test_inverses_determinants_and_ranks(result, normal, definite, complex_dtype):
    real = np.finfo(complex_dtype).dtype
    a, h = (
        x.astype(complex_dtype) for x in (normal(2, 3, 4, 4) + 5 * np.eye(4), definite(3, 4, 4))
    )
    assert_close(result("cholesky", [h]), np.linalg.cholesky(h), complex_dtype)
    assert_close(result("inverse", [a]), np.linalg.inv(a), complex_dtype)
    assert_close(result("inverse", [h], "--method", "cholesky"), np.linalg.inv(h), complex_dtype)
    assert_close(result("det", [a]), np.linalg.det(a), complex_dtype)
    signs, logarithms = np.linalg.slogdet(a)
    assert_close(result("det", [a], "--log"), np.stack([signs, logarithms], -1), complex_dtype)
    assert_close(result("det", [a], "--log", "--sign", "s.npy"), logarithms, real)
    assert_close(np.load("s.npy"), signs, complex_dtype)
    result("lu", [np.array([[1, 1j], [1j, -1]], complex_dtype)], "--pivot=complete", "--rank=r.npy")
    assert np.load("r.npy") == 1


def test_spectral_commands(result, normal, definite, complex_dtype):
    real = np.finfo(complex_dtype).dtype
    h, a = definite(3, 4, 4).astype(complex_dtype), normal(3, 6, 3).astype(complex_dtype)
    assert_close(result("eigh", [h]), np.linalg.eigvalsh(h), real)
    w, v = result("eigh", [h], "--eigenvectors", "v.npy"), np.load("v.npy")
    assert w.dtype == real
    assert_close(v * w[:, None] @ adjoint(v), h, complex_dtype)
    s = result("svd", [a], "--left", "u.npy", "--right", "vh.npy")
    assert_close(s, np.linalg.svdvals(a), real)
    assert_close(np.load("u.npy") * s[:, None] @ np.load("vh.npy"), a, complex_dtype)
    assert_close(result("svd", [a]), s, real)
    assert_close(result("cond", [a]), np.linalg.cond(a), real)
    u, p = scipy.linalg.polar(a[0, :3] + 4j * np.eye(3))
    found = result("polar", [(u @ p).astype(complex_dtype)], "--stretch", "p.npy")
    assert_close(found, u, complex_dtype)
    assert_close(np.load("p.npy"), p, complex_dtype)


def test_qr_commands(result, normal, complex_dtype):
    a, b = normal(3, 7, 3).astype(complex_dtype), normal(3, 7).astype(complex_dtype)
    q, r = np.linalg.qr(a)
    assert_close(result("qr", [a], "--orthogonal", "q.npy"), r, complex_dtype)
    assert_close(np.load("q.npy"), q, complex_dtype)
    assert_close(result("pinv", [a]), np.linalg.pinv(a), complex_dtype)
    x = result("lstsq", [a, b], "--vectors", "--rank", "ranks.npy")
    assert_close(x, (np.linalg.pinv(a) @ b[..., None])[..., 0], complex_dtype)
    assert np.load("ranks.npy").tolist() == [3, 3, 3]


@pytest.mark.parametrize("command", ["solve", "matmul"])
@pytest.mark.parametrize(
    ("left", "right", "options", "expected"),
    [
        ("c8", "f4", [], "c8"),
        ("f2", "c8", [], "c8"),
        ("f8", "c8", [], "c16"),
        ("c8", "i2", [], "c16"),
        ("c8", "c16", [], "c16"),
        ("f8", "f8", ["--dtype", "c64"], "c8"),
        ("c16", "c8", ["--dtype", "c64"], "c8"),
    ],
)
def test_types_are_promoted(result, command, left, right, options, expected):
    a, b = (
        (x if code[0] == "c" else x.real).astype(code)
        for x, code in ((np.array([[4, 1j], [2, 5 - 1j]]), left), (np.array([1 + 2j, 3]), right))
    )
    exact = (np.linalg.solve if command == "solve" else np.matmul)(a.astype(complex), b)
    assert_close(result(command, [a, b], *options), exact, expected)


def test_products_with_complex_factors(result, normal, complex_dtype):
    a, b, c = (normal(*shape).astype(complex_dtype) for shape in ((2, 3, 4), (4, 5), (2, 3, 5)))
    np.save("c", c)
    found = result("matmul", [a, b], "--alpha", "1e-1-2j", "--beta", "3i", "--add", "c.npy")
    assert_close(found, (0.1 - 2j) * a @ b + 3j * c, complex_dtype)
    exact = a.real @ b.real
    assert_close(result("matmul", [a.real, b.real], "--alpha", "1j"), 1j * exact, complex_dtype)
    assert_close(result("matmul", [a.real, b.real], "--add", "c.npy"), exact + c, complex_dtype)


def test_a_failed_matrix_is_reported(cli, device):
    np.save("a", np.array([1j * np.eye(2), np.zeros((2, 2))]))
    run = cli("inverse", "a.npy", "-o", "x.npy", "--json", "--device", device, status=1)
    assert json.loads(run.stdout)["failed"] == 1
    assert "matrix 1 (pivot 1)" in run.stderr
    x = np.load("x.npy")
    assert (x[0] == -1j * np.eye(2)).all()
    assert np.isnan(x[1].view(float)).all()


def test_streams_of_other_types_and_orders(cli, rng, device):
    count = 600_000  # in c128, over a chunk of B and two of A
    a = rng.random((count, 2, 4), np.float32).view(np.complex64) + 4 * np.eye(2, dtype="f4")
    np.save("a", np.asarray(a, ">c8", "F"))
    Path("b.txt").write_text(f"{count}\n2\n" + "1 2\n3 -4\n" * (count // 2))
    cli("solve", "a.npy", "b.txt", "--dtype", "c128", "-o", "x.npy", "--device", device)
    b = np.tile([[1, 2], [3, -4]], (count // 2, 1))
    assert_close((a * np.load("x.npy")[:, None]).sum(-1), b, np.complex128)
    cli("convert", "a.npy", "wide.npy", "--dtype", "c128")
    assert (np.load("wide.npy") == a).all()


@pytest.mark.parametrize("layout", [np.asarray, sp.coo_array])
def test_matrix_market_whole_and_by_blocks(cli, normal, definite, layout):
    a, b = definite(5, 5), normal(5)
    a = a + adjoint(a)
    scipy.io.mmwrite("a.mtx", layout(a), symmetry="hermitian")
    np.save("b", b)
    printed = io.StringIO(cli("solve", "a.mtx", "b.npy").stdout)
    assert_close(scipy.io.mmread(printed, spmatrix=False)[:, 0], np.linalg.solve(a, b), complex)
    cli("solve", "a.mtx", "b.npy", "--blocks", 2, "--dtype", "c64", "-o", "x.npy")
    blocks = scipy.linalg.block_diag(a[:2, :2], a[2:4, 2:4], a[4:, 4:])
    assert_close(np.load("x.npy"), np.linalg.solve(blocks, b), np.complex64)
    cli("eigh", "a.mtx", "-o", "w.csv")
    assert_close(np.loadtxt("w.csv"), np.linalg.eigvalsh(a), float)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "hermitian"])
def test_convert_keeps_coordinates(cli, symmetry):
    a = np.array([[1, 0, 2 - 3j], [0, 0, 0], [2 + (3j if symmetry == "hermitian" else -3j), 0, 4]])
    scipy.io.mmwrite("a.mtx", sp.coo_array(a), symmetry=symmetry)
    cli("convert", "a.mtx", "b.mtx")
    written = (3, "hermitian") if symmetry == "hermitian" else (4, "general")
    assert scipy.io.mminfo("b.mtx")[2:] == (written[0], "coordinate", "complex", written[1])
    assert (scipy.io.mmread("b.mtx", spmatrix=False).toarray() == a).all()
    cli("convert", "b.mtx", "c.npy", "--dtype", "c64")
    np.testing.assert_array_equal(np.load("c.npy"), a.astype("c8"), strict=True)


@pytest.mark.parametrize("name", ["a.npy", "a.csv", "a.mtx", "a.blk"])
def test_convert_makes_real_files_complex(cli, name):
    a = np.array([[1.0, 0], [2, 3]])
    scipy.io.mmwrite("first.mtx", sp.coo_array(a))
    cli("convert", "first.mtx", name)
    cli("convert", name, "b.mtx", "--dtype", "c128")
    found = sp.coo_array(scipy.io.mmread("b.mtx", spmatrix=False)).toarray()
    np.testing.assert_array_equal(found, a + 0j, strict=True)


def test_printed_numbers_are_as_numpy_reads_them(cli, normal):
    np.save("a", np.array([[[2j]], [[-4j]], [[0]]], "c8"))
    printed = cli("inverse", "a.npy", "--digits", 2, status=1).stdout
    assert printed.replace("-0.00", "0.00").split() == ["0.00-0.50j", "0.00+0.25j", "nan+nanj"]
    np.save("a", normal(4, 4))
    cli("inverse", "a.npy", "-o", "x.npy")
    printed = cli("inverse", "a.npy").stdout
    assert (np.loadtxt(io.StringIO(printed), complex) == np.load("x.npy")).all()


def test_an_unnamed_format_that_cannot_hold_the_result_is_npy(cli):
    made = cli("generate", "spd", "--dtype", "c64", "-o", "-", text=False).stdout
    assert np.load(io.BytesIO(made)).dtype == np.complex64
    cli("det", "-", "--dtype", "c128", "-o", "d", input="1\n1\n2\n")
    np.testing.assert_array_equal(np.load("d"), [2 + 0j], strict=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("inverse z.npy -o x.csv", "x.csv: CSV cannot hold complex numbers"),
        ("det z.npy -o x.txt", "x.txt: batch text cannot hold complex numbers"),
        ("eigh z.npy -o w.npy --eigenvectors v.tsv", "v.tsv: TSV cannot hold complex numbers"),
        ("matmul r.npy z.npy -o x.csv", "CSV cannot hold complex numbers"),
        ("convert z.mtx x.blk", "x.blk: block binary cannot hold complex numbers"),
        ("convert r.npy x.csv --dtype c64", "CSV cannot hold complex numbers"),
        ("generate spd --dtype c64 -o x.txt", "batch text cannot hold complex numbers"),
        ("lu z.npy --dtype f32", "z.npy is complex, and --dtype f32 would drop"),
        ("solve r.npy z.mtx --dtype f64", "z.mtx is complex, and --dtype f64 would drop"),
        ("convert z.npy x.npy --dtype f64", "z.npy is complex, and --dtype f64 would drop"),
        ("matmul r.npy r.npy --add z.mtx --dtype f64", "z.mtx is complex, and --dtype f64"),
        ("matmul r.npy r.npy --alpha 1j --dtype f64", "--alpha is complex, and --dtype f64"),
        ("matmul r.npy r.npy --alpha infj", "--alpha must be a finite number"),
        ("matmul z.mtx r.npy", "z.mtx: the values are complex: complex sparse"),
        ("matmul r.mtx z.npy", "z.npy is complex, and the other operand is sparse"),
        ("matmul r.mtx r.mtx --dtype c64", "--dtype c64: complex sparse"),
        ("generate blocks --dtype c128", "--dtype c128: complex sparse"),
        ("bench sparse --dtype c64", "--dtype c64: complex sparse"),
        ("polar z.npy --proper", "--proper needs real matrices"),
        ("solve z.npy z.npy --factored --rows z.npy", "a permutation holds whole numbers"),
        ("det z.npy --sign s.npy", "--sign needs --log"),
        ("inverse z.npy --dtype c64", "the value 1e+300 is too large for c64"),
        ("inverse z.txt", "is a complex number"),
        ("show z.txt", "is a complex number"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(cli, line, cause):
    for name, a in (("z", np.diag([1, 1e300j])), ("r", np.eye(2))):
        np.save(name, a)
        np.savetxt(f"{name}.txt", a)
        scipy.io.mmwrite(f"{name}.mtx", sp.coo_array(a))
    before = set(Path().iterdir())
    run = cli(*line.split(), status=2)
    assert cause in run.stderr
    assert (run.stdout, set(Path().iterdir())) == ("", before)


@pytest.mark.parametrize(("name", "dtype"), [("a.npy", "c64"), ("a.mtx", "c128")])
def test_show_and_graphs(cli, name, dtype):
    a = np.array([[0, 2j, 0], [3 - 4j, 0, 0], [0, 0, 0]], "c8")
    np.save("a", a)
    scipy.io.mmwrite("a.mtx", sp.coo_array(a))
    shown = json.loads(cli("show", name, "--json").stdout)
    assert (shown["dtype"], shown["nonzeros"]) == (dtype, 2)
    assert "2, of magnitudes from 2 to 5" in cli("show", name).stdout
    found = json.loads(cli("scc", name, "--json").stdout)
    assert (found["edges"], found["components"]) == (2, 2)


@pytest.mark.parametrize(("name", "dtype"), [("c64", np.complex64), ("c128", np.complex128)])
def test_generate(cli, name, dtype):
    cli("generate", "spd", "-n", 9, "--batch", 20, "--dtype", name, "-o", "a.npy")
    a = np.load("a.npy")
    assert a.dtype == dtype
    assert (a == adjoint(a)).all()
    assert (2 * a.real.diagonal(0, 1, 2) > np.abs(a).sum(-1)).all()
    assert np.triu(a.imag, 1).std() > 0.3
    cli("generate", "vectors", "-n", 50, "--batch", 100, "--dtype", name, "-o", "b.npy")
    b = np.load("b.npy").ravel()
    for part in (b.real, b.imag):
        assert -1 <= part.min() < -0.99 < 0.99 < part.max() < 1
    assert abs(np.corrcoef(b.real, b.imag)[0, 1]) < 0.05


@pytest.mark.parametrize(
    "line",
    [
        "-n 5 --dtype c64",
        "solve -n 4 --method triangular --rhs 2 --layout interleaved --dtype c128",
        "lu -n 4 --method unpivoted --layout columns --dtype c128",
        "eigvalsh -n 4 --dtype c64",
        "cond -n 3 --dtype c128",
        "polar -n 3 --layout interleaved --dtype c64",
        "qr -n 6x3 --dtype c128",
        "qr_r -n 3 --dtype c64",
        "lstsq -n 6x3 --dtype c64",
    ],
)
def test_bench_checks_its_results(cli, device, line):
    common = ["--batch", 9, "--trials", 1, "--threads", 1, "--json", "--device", device]
    rows = json.loads(cli("bench", *line.split(), *common).stdout)["results"]
    assert rows
    for row in rows:
        assert row["dtype"] == line.split()[-1]
        assert 0 < row["residual"] < 30


@pytest.mark.parametrize("name", ["c64", "c128"])
def test_bench_matmul(cli, device, name):
    run = cli("bench", "matmul", "-n", 37, "--dtype", name, "--json", "--device", device)
    rows = json.loads(run.stdout)["results"]
    assert len(rows) >= 2
    assert all(row["right"] and row["dtype"] == name for row in rows)
