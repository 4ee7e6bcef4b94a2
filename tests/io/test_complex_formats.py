"""Complex files, against the writers and readers of NumPy and SciPy."""

import gzip
import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import tilework as tw

BANNER = "%%MatrixMarket matrix "
SYMMETRIES = {
    "general": lambda a: a,
    "symmetric": lambda a: a + a.T,
    "skew-symmetric": lambda a: a - a.T,
    "hermitian": lambda a: a + a.conj().T,
}


def normal(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def load_text(folder, text, name="a", **options):
    (folder / name).write_text(text)
    return tw.load(folder / name, **options)


def edges_of(graph):
    return np.argwhere(graph.to_sparse().to_dense()).tolist()


@pytest.mark.parametrize("code", ["<c8", ">c8", "<c16", ">c16"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(), (0, 2), (5,), (35, 3, 4)])
def test_npy_and_npz_agree_with_numpy(tmp_path, rng, code, order, shape):
    array = np.asarray(normal(rng, *shape), code, order)
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "a.npz", array)
    (tmp_path / "a.gz").write_bytes(gzip.compress((tmp_path / "a.npy").read_bytes()))
    tw.save(tmp_path / "saved.npy", array)
    loaded = [tw.load(tmp_path / name) for name in ("a.npy", "a.npz", "a.gz")]
    for found in [*loaded, np.load(tmp_path / "saved.npy")]:
        np.testing.assert_array_equal(found, array.astype(code[1:]), strict=True)


@pytest.mark.parametrize("symmetry", SYMMETRIES)
@pytest.mark.parametrize("layout", [np.asarray, sp.coo_array])
def test_matrix_market_agrees_with_scipy(tmp_path, rng, symmetry, layout):
    a = SYMMETRIES[symmetry](normal(rng, 6, 6) * (rng.random((6, 6)) < 0.4))
    scipy.io.mmwrite(tmp_path / "a.mtx", layout(a), symmetry=symmetry)
    assert scipy.io.mminfo(tmp_path / "a.mtx")[4:] == ("complex", symmetry)
    np.testing.assert_array_equal(tw.load(tmp_path / "a.mtx"), a, strict=True)


@pytest.mark.parametrize("symmetry", SYMMETRIES)
def test_scipy_reads_our_matrix_market(tmp_path, rng, symmetry, complex_dtype):
    a = SYMMETRIES[symmetry](normal(rng, 5, 5)).astype(complex_dtype)
    tw.save(tmp_path / "a.mtx", a)
    written = symmetry if symmetry == "hermitian" else "general"
    assert scipy.io.mminfo(tmp_path / "a.mtx")[3:] == ("array", "complex", written)
    assert (scipy.io.mmread(tmp_path / "a.mtx", spmatrix=False).astype(complex_dtype) == a).all()


@pytest.mark.parametrize(
    "a",
    [
        [[1, 2 - 1j], [2 + 1j, 3]],
        [[1, 0], [0, complex(3, -0.0)]],
        [[1 + 1j, 2 - 1j], [2 + 1j, 3]],  # Hermitian but for the diagonal
        [[1, complex(2, -0.0)], [2, 3]],  # but for the sign of a zero
        [[complex(np.inf, -np.inf), complex(-0.0, 5e-324), 1j]],
        [[1j]],
    ],
)
def test_matrix_market_keeps_every_bit(tmp_path, a):
    a = np.array(a, complex)
    tw.save(tmp_path / "a.mtx.gz", a)
    assert tw.load(tmp_path / "a.mtx.gz").tobytes() == a.tobytes()


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
def test_scipys_sparse_archives_load_dense(tmp_path, form, complex_dtype):
    a = np.array([[1j, 0, 0], [2 - 1j, 0, 3]], complex_dtype)
    sp.save_npz(tmp_path / "a.npz", sp.coo_array(a).asformat(form))
    np.testing.assert_array_equal(tw.load(tmp_path / "a.npz"), a, strict=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("coordinate complex general\n1 2 2\n1 2 1 2\n1 2 3 -5\n", [[0, 4 - 3j]]),
        ("coordinate Complex Hermitian\r\n2 2 1\r\n1 2 1D0 +2\r\n", [[0, 1 + 2j], [1 - 2j, 0]]),
        ("array complex hermitian\n1 1\n1 2\n", [[1 + 2j]]),
        ("array real hermitian\n2 2\n1\n2\n3\n", [[1, 2], [2, 3]]),
        ("coordinate complex general\n1 1 0\n", [[0]]),
    ],
)
def test_matrix_market_by_hand(tmp_path, text, expected):
    assert load_text(tmp_path, BANNER + text).tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("coordinate complex general\n2 2 1\n1 1 1.5\n", "line 3: the imaginary part is missing"),
        ("array complex general\n1 1\n1 2 3\n", "line 3: there is a surplus value"),
        ("array complex general\n1 1\n1 2j\n", "line 3: '2j' is not a number"),
        ("array complex hermitian\n2 3\n", "line 2: a Hermitian matrix must be square"),
        ("array complex hermitian\n2 2\n1 0\n2 0\n", "promises 3 entries"),
    ],
)
def test_bad_matrix_market_is_refused(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        load_text(tmp_path, BANNER + text)


def test_a_sparse_file_that_is_too_large_to_be_dense(tmp_path):
    with pytest.raises(MemoryError, match="loads as a dense array"):
        load_text(tmp_path, f"{BANNER}coordinate complex general\n9000000 9000000 0\n")


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.txt.gz", "a.blk"])
def test_real_formats_refuse_complex_arrays(tmp_path, name):
    with pytest.raises(ValueError, match=f"{name}: .* cannot hold complex numbers"):
        tw.save(tmp_path / name, np.eye(2, dtype=complex))
    assert not list(tmp_path.iterdir())


def test_long_double_is_refused(tmp_path):
    with pytest.raises(TypeError, match="long double"):
        tw.save(tmp_path / "a.npy", np.ones(2, np.clongdouble))


def saved_text(a, **options):
    text = io.StringIO()
    np.savetxt(text, a, **options)
    return text.getvalue()


@pytest.mark.parametrize("name", ["a", "a.txt", "a.csv"])
@pytest.mark.parametrize(
    "text",
    [
        saved_text([[1 + 2j, 3], [4, 5 - 1e-9j]]),
        saved_text([[1 + 2j, 3], [4, 5j]], delimiter=",", header="a,b"),
        saved_text([complex(np.nan, np.nan), 1]),
        '"","V1","V2"\n"1",1+2i,3+0i\n"2",4+0i,0-5i\n',  # R
        '"V1";"V2"\n1,5+2i;3+0i\n',
        "1+2i,3+0i\n4+0i,0-5i\n",  # Octave's csvwrite
        " (1,2) (3,0)\n (4,0) (0,-5)\n",
        "1.5 + 2i   3 + 0i\n4 + 0i   0 - 5i\n",
        "# name: a\n# type: complex matrix\n# rows: 1\n# columns: 1\n (1,2)\n",
        "name,u,v\nfirst,1+2i,3+4i\nsecond,5,6\n",  # the first row is no title
        "1,2\n" * 100 + "3,1+i\n",  # a spreadsheet leaves out parts of 0 and factors of 1
        "1\n2\n1 2\n3 4j\n",
    ],
)
def test_complex_text_is_refused_as_such(tmp_path, name, text):
    with pytest.raises(ValueError, match=r"line \d+: .*complex numbers are read only from \.npy"):
        load_text(tmp_path, text, name)


@pytest.mark.parametrize("top", ["Wigner 3-j", "i,j", "# 1+2j", "Load of 3+4j ohm"])
def test_titles_are_not_taken_for_complex_numbers(tmp_path, top):
    assert load_text(tmp_path, f"{top}\n1,2\n3,4\n", "a.csv").tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("name", ["a.npy", "a.mtx", "coordinates.mtx", "a.npz"])
def test_either_part_makes_an_edge(tmp_path, name, complex_dtype):
    a = np.array([[0, 1e-30j, 0], [-2, 0, 1 - 1j], [complex(-0.0, -0.0), 0, 0]], complex_dtype)
    tw.save(tmp_path / "a.npy", a)
    tw.save(tmp_path / "a.mtx", a)
    scipy.io.mmwrite(tmp_path / "coordinates.mtx", sp.coo_array(a))
    sp.save_npz(tmp_path / "a.npz", sp.csr_array(a))
    assert edges_of(tw.load(tmp_path / name, kind="graph")) == [[0, 1], [1, 0], [1, 2]]


def test_entries_that_are_or_add_up_to_zero_are_no_edges(tmp_path):
    entries = "1 1 0 0\n1 2 1 2\n1 2 -1 -2\n2 1 1 2\n2 1 -1 2\n"
    text = f"{BANNER}coordinate complex general\n2 2 5\n{entries}"
    assert edges_of(load_text(tmp_path, text, kind="graph")) == [[1, 0]]


def test_a_complex_table_is_not_taken_for_a_list_of_edges(tmp_path):
    text = saved_text(np.eye(3) * 1j)
    with pytest.raises(ValueError, match="could be a matrix"):
        load_text(tmp_path, text, kind="graph")
    with pytest.raises(ValueError, match="is a complex number"):
        load_text(tmp_path, text, kind="graph", input="matrix")
    assert edges_of(load_text(tmp_path, "0 1 1+2j\n1 0 3-1j\n", kind="graph")) == [[0, 1], [1, 0]]
