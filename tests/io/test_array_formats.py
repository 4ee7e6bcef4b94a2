"""Archives, Octave's text, and tables that are easily misread."""

import io
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import tilework as tw
from graph_files import edges_of

OCTAVE = "# Created by Octave 8.4.0\n# name: A\n# type: "
SQUARE = [[4, 2], [1, 5]]


@pytest.fixture
def load(tmp_path):
    def read(content, name="a.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with warnings.catch_warnings(action="error"):
            return tw.load(tmp_path / name, **options)

    return read


def npz(save=np.savez, **arrays):
    save(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def csr(**changes):
    parts = {"format": b"csr", "shape": [2, 2], "data": [1.0], "indices": [0], "indptr": [0, 1, 1]}
    return npz(**parts | changes)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("kind", ["f4", ">f8", "u2", "?"])
@pytest.mark.parametrize("shape", [(), (0, 3), (300, 40, 40)])
def test_an_archive_of_one_array(load, rng, save, kind, shape):
    array = np.asarray(rng.integers(0, 3, shape), kind, order="F")
    found = load(npz(save, x=array))
    np.testing.assert_array_equal(found, array.astype(array.dtype.newbyteorder("=")), strict=True)


def test_an_archive_with_wide_sizes(load, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    content = csr()
    assert b"PK\6\6" in content
    assert load(content).to_dense().tolist() == [[1, 0], [0, 0]]


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize(("kind", "kept"), [("f8", "f8"), ("f4", "f4"), ("u2", "u2"), ("i8", "f8")])
@pytest.mark.parametrize("share", [0, 0.3])
def test_scipys_sparse_archives(tmp_path, rng, layout, kind, kept, share):
    dense = (rng.integers(1, 9, (12, 9)) * (rng.random((12, 9)) < share)).astype(kind)
    matrix = scipy.sparse.csr_array(dense)
    scipy.sparse.save_npz(
        tmp_path / "a.npz", matrix.tobsr((2, 3)) if layout == "bsr" else matrix.asformat(layout)
    )
    np.testing.assert_array_equal(
        tw.load(tmp_path / "a.npz").to_dense(), dense.astype(kept), strict=True
    )


def test_the_commands_take_archives(cli):
    a = np.array([[4097, 0], [1, 2]], np.uint16)
    scipy.sparse.save_npz("s.npz", scipy.sparse.csr_array(a))
    np.savez("d.npz", a)
    assert cli("matmul", "s.npz", "s.npz").stdout.splitlines()[2] == "1 1 16785409"
    assert cli("convert", "s.npz", "a.csv")
    assert Path("a.csv").read_text() == "4097,0\n1,2\n"
    assert cli("scc", "s.npz").stdout == "0\t0\n1\t1\n"
    piped = cli("inverse", "-", "-o", "-", input=Path("d.npz").read_bytes(), text=False).stdout
    np.testing.assert_allclose(np.load(io.BytesIO(piped)) @ a, np.eye(2), atol=1e-15)


def test_every_damaged_byte_of_an_archive_shows_or_is_harmless(load):
    content = npz(np.savez_compressed, x=np.array(SQUARE))
    for at in range(len(content)):
        for damaged in (
            content[:at],
            content[:at] + bytes([content[at] ^ 0x81]) + content[at + 1 :],
        ):
            try:
                found = load(damaged, "a.npz").tolist()
            except ValueError:
                continue
            assert found == SQUARE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (OCTAVE + "matrix\n# rows: 2\n# columns: 2\n 4 2\n 1 5\n\n\n", SQUARE),
        (OCTAVE + "matrix\n# rows: 2\n# columns: 2\n 2 1\n 1 3\n", [[2, 1], [1, 3]]),
        (OCTAVE + "int32 matrix\n# ndims: 2\n 2 2\n 4\n 1\n 2\n 5\n", SQUARE),
        (OCTAVE + "diagonal matrix\n# rows: 2\n# columns: 3\n4\n5\n", [[4, 0, 0], [0, 5, 0]]),
        (OCTAVE + "scalar\n-Inf\n", [[-np.inf]]),
        ("# name: A\n# type: matrix\n# rows: 1\n# columns: 2\n 4 2\n", [[4, 2]]),
        ("%%MatrixMarket matrix array unsigned-integer general\n1 1\n7\n", [[7]]),
        ("%%MatrixMarket matrix array float general\n1 1\n0.5\n", [[0.5]]),
        ("2 2 1\n1 3 0\n0 1 4\n", [[2, 2, 1], [1, 3, 0], [0, 1, 4]]),
        ("# x y\n4 3\n1 5\n7 7\n", [[4, 3], [1, 5], [7, 7]]),
        ("2\n4.5 2 1 5\n", [[[4.5, 2], [1, 5]]]),
        ("2\n4 2\n1 5\n", [SQUARE]),
        ("1,3\n1,2,3\n4,5,6\n7,8,9\n", [[[1, 2, 3], [4, 5, 6], [7, 8, 9]]]),
        ("1,2\n4,2\n1,5\n", [[1, 2], *SQUARE]),
        ("1 2\n4 2\n1 5\n", [SQUARE]),
        ('"V1" "V2"\n"1" 4 2\n"2" 1 5\n', SQUARE),
        ('"x" "y"\n"a" 4 2\n"b" 1 5\n', SQUARE),
        ("x,y\n1,4,2\n2,1,5\n", SQUARE),
        ("Stiffness,kN\n1,0,0\n2,1,0\n3,4,1\n", [[1, 0, 0], [2, 1, 0], [3, 4, 1]]),
        ('"","1","2"\n"1",4,2\n"2",1,5\n', SQUARE),
        ("1.5\n2.5\n", [1.5, 2.5]),
        ("Title\n1,2\n2,5\n", [[1, 2], [2, 5]]),
        (",x,y\n7,4,2\n3,1,5\n", SQUARE),
        (",0,1\n7,4,2\n3,1,5\n", SQUARE),
        (",x,y\n,1,2\n,2,5\n", [[1, 2], [2, 5]]),
        (",name,kind,x,y\n0,a,b,4,2\n1,c,d,1,5\n", SQUARE),
        ('"mass,\nin kg",y\n4,2\n1,5\n', SQUARE),
    ],
)
def test_texts(load, text, expected):
    assert load(text).tolist() == expected


def test_three_pairs_are_batch_text_where_a_square_matrix_is_needed(cli):
    assert float(cli("det", "-", input="1,2\n4,2\n2,5\n").stdout.split()[-1]) == 16


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("2 1\n1 3\n", "table of 2 by 2, .* taken for the table"),
        ("2 2 1\n1 3 0\n", "table of 2 by 3, .* taken for batch text"),
        ("x,y\n1,2\n,\n3,5\n", "line 3, ','"),
        ("x,y\r\n,\r\n1,2\r\n", "line 2, ','"),
        ("x\ty\n1.5\t2\n3\t4\n\t\n", "line 4, ' '"),
        ("1,2\n#3,4\n5,6\n", "line 2, '#3,4'"),
        ("x y\n1 3 2\n2 1 5\n3 1 5\n4 0 0\n", "one field short"),
        ("0,1\n4.0,1.5\n2.5,3.0\n", "header of pandas"),
    ],
)
def test_doubts(load, text, doubt):
    with pytest.raises(UserWarning, match=doubt):
        load(text)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y\n,2\n2,5\n", "line 2 has an empty cell"),
        (OCTAVE + "matrix\n# rows: 2\n# columns: 2\n 4 2\n", "promises 4 values"),
        (OCTAVE + "matrix\n# rows: 1\n# columns: 1\n 4 2\n", "more values"),
        (OCTAVE + "scalar\n1\n\n# name: B\n# type: scalar\n2\n", "second variable, 'B'"),
        (OCTAVE + "complex matrix\n", "Octave's type 'complex matrix'"),
        (OCTAVE + "matrix\n# ndims: 3\n 1 1 1\n 1\n", "3 axes"),
        (OCTAVE + "sparse matrix\n# nnz: 1\n# rows: 1\n# columns: 1\n1 2 1\n", "outside the shape"),
        (npz(a=[1], b=[2]), "2 arrays, starting with 'a.npy' and 'b.npy'"),
        (npz(a=["text"]), "a.npy: .*not supported"),
        (csr(indices=[2]), "outside the shape"),
        (csr(indptr=[0, 2, 1]), "indptr.npy"),
        (csr(indices=[0.0]), "indices.npy"),
        (csr(shape=[2]), "two axes"),
        (csr(format="lil"), "format 'lil'"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_refusals(load, content, cause):
    with pytest.raises(ValueError, match=rf"a\.txt: .*{cause}"):
        load(content)


def test_octave_holds_edges_or_a_matrix(load):
    edges = {(1, 2), (2, 3), (3, 1)}
    for text, expected in (
        ("matrix\n# rows: 3\n# columns: 2\n 1 2\n 2 3\n 3 1\n", edges),
        ("sparse matrix\n# nnz: 3\n# rows: 3\n# columns: 3\n3 1 1\n1 2 1\n2 3 1\n", edges),
        ("matrix\n# rows: 3\n# columns: 3\n 0 1 0\n 0 0 0\n 0 0 0\n", {(0, 1)}),
    ):
        assert edges_of(load(OCTAVE + text, kind="graph")) == expected
