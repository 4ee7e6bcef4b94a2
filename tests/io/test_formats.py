"""Each format reads to the right values, or is refused with its name, place and cause."""

import csv
import gzip
import io

import numpy as np
import pytest
import scipy.io
import tilework as tw

RNG = np.random.default_rng(7)
BANNER = "%%MatrixMarket matrix "


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def load_dense(path):
    loaded = tw.load(path)
    return loaded.to_dense() if isinstance(loaded, tw.BlockSparse) else loaded


def load_bytes(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_dense(folder / name)


def test_sample_files_match_their_answers(data):
    with (data / "formats" / "answers.tsv").open() as table:
        answers = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(answers) > 50
    for answer in answers:
        name, total = answer["file"], answer["sum"]
        if total.startswith(("invalid", "n/a")):
            with pytest.raises(ValueError, match=rf"{name}: (line|byte) \d+: "):
                tw.load(data / "formats" / name)
            continue
        array = load_dense(data / "formats" / name)
        assert ("x".join(map(str, array.shape)) or "()") == answer["shape"], name
        values = array.astype(np.result_type(array, np.float64)).ravel()
        with np.errstate(invalid="ignore"):
            terms = values * np.arange(1, values.size + 1)
            found = [values.sum(), terms.sum()]
        expected = [complex(total), complex(answer["position_weighted_sum"])]
        tolerance = 1e-12 * np.abs(terms[np.isfinite(terms)]).sum()
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u4", "i8", "f2", ">f4", "f8"])
@pytest.mark.parametrize("order", "CF")
def test_npy_agrees_with_numpy(tmp_path, dtype, order):
    array = np.asarray(RNG.uniform(0, 100, (2, 3, 4)), dtype, order)
    loaded = load_bytes(tmp_path, "any name", gzip.compress(npy_bytes(array)))
    assert loaded.dtype == array.dtype.newbyteorder("=")
    assert (loaded == array).all()
    tw.save(tmp_path / "saved.npy", array)
    assert (np.load(tmp_path / "saved.npy") == array).all()


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("a.txt", (4000, 5, 5), "f4"),
        ("a.txt.gz", (7, 3), "f4"),
        ("a.txt", (0, 3, 3), "f4"),
        ("a.mtx", (3, 5), "f8"),
        ("a.csv", (2, 20000), "f8"),
        ("a.tsv.gz", (9,), "f8"),
        ("a.npy.gz", (), "f8"),
    ],
)
def test_round_trips_keep_every_bit(tmp_path, name, shape, dtype):
    array = np.frombuffer(RNG.bytes(int(np.prod(shape)) * int(dtype[1])), dtype).reshape(shape)
    array = np.where(np.isnan(array), np.dtype(dtype).type(-0.0), array)
    tw.save(tmp_path / name, array)
    loaded = tw.load(tmp_path / name)
    assert (loaded.shape, loaded.tobytes()) == (shape, array.tobytes())


def test_scipy_reads_our_matrix_market(tmp_path):
    array = RNG.standard_normal((3, 5))
    tw.save(tmp_path / "a.mtx", array)
    assert (scipy.io.mmread(tmp_path / "a.mtx", spmatrix=False) == array).all()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "\ufeff1\r\n2\r\n\r\n+1 1.5D+03\r\n-.5\t1e-60", [[[1, 1500], [-0.5, 0]]]),
        ("a", "1 1 7", [[[7]]]),
        ("a", '"1", 2\r3,4\r', [[1, 2], [3, 4]]),
        ("a", "1\t2\n\n3\t4\n", [[1, 2], [3, 4]]),
        ("a.csv", "1;2\n3;4", [[1, 2], [3, 4]]),
        ("a", f"  {BANNER}coordinate real general\n1 2 2\n1 2 3\n1 2 4\n", [[0, 7]]),
        ("a", f"{BANNER}array integer skew-symmetric\n%\n2 2\n5\n", [[0, -5], [5, 0]]),
        ("a", f"{BANNER}coordinate pattern symmetric\n2 2 1\n2 1\n", [[0, 1], [1, 0]]),
        ("a", f"{BANNER}coordinate real general\n1 1 0\n", [[0]]),
    ],
)
def test_text_as_people_save_it(tmp_path, name, content, expected):
    assert load_bytes(tmp_path, name, content).tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "", "empty"),
        ("a.txt", "2\n", "line 1: the file ends before the size"),
        ("a.txt", "2.5 2", "line 1: the count must be a whole number"),
        ("a.txt", "1\n-2\n", "line 2: the size must be"),
        ("a.txt", "1\r\n2\r\n1 2\r\n3 x\r\n", "line 4: 'x' is not a number"),
        ("a.txt", "1\n2\n1 2\n3\n", "line 4: the file ends after 3 values"),
        ("a.txt", "1\n1\n1\n2\n", "line 4: there are surplus values"),
        ("a.txt", "1\n1\n1e39\n", "line 3: 1e39 is too large for f32"),
        ("a.txt", "9000000000000 9000000000 1", "line 1: the file ends after 1 values"),
        ("a.csv", "1,2\n3\n", "line 2: this row has 1 values"),
        ("a.csv", "1,2\n\n3,\n", "line 3: the value in column 2 is missing"),
        ("a.csv", "1,2".encode("utf-16")[:-1], "byte 6: .*UTF-16"),
        ("a.mtx", f"{BANNER}coordinate real general\n9 9 50000\n1 1 1\n", "promises 50000"),
        ("a.mtx", f"{BANNER}coordinate real general\n2 2 1\n3 1 1\n", "line 3: the row index 3"),
        ("a.mtx", f"{BANNER}coordinate real general\n2 2 1\n1 1 1 0\n", "line 3: .*surplus"),
        ("a.mtx", f"{BANNER}array real symmetric\n2 3\n", "line 2: .*square"),
        ("a.mtx", f"{BANNER}array real general\n4000000000 4000000000\n1\n", "ends after 1"),
        ("a.mtx", f"{BANNER}array quaternion general\n", "line 1: .*'quaternion'"),
        ("a.npy", npy_bytes(np.ones(4))[:-1], "byte 159: the file is truncated"),
        ("a.npy", npy_bytes(np.ones(4))[:50], "byte 50: the file ends within its header"),
        ("a.npy", npy_bytes(np.ones(4)) + b"!", "byte 160: there is surplus data"),
        ("a.npy", npy_bytes(np.ones(4)).replace(b"(4,), }    ", b"(99999999,)}"), "truncated"),
        ("a.npy", npy_bytes(np.ones(2, "c16")).replace(b"c16", b"c32"), "long double"),
        ("a.npy", npy_bytes(np.ones(1, object)), "pickled"),
        ("a.npy", npy_bytes(np.zeros(1, "f4,f4")), "structured"),
        ("a.gz", gzip.compress(b"1 1 1", mtime=0)[:-3], "gzip data is truncated"),
        ("a.gz", gzip.compress(b"1 1 1", mtime=0)[:-8] + bytes(8), "gzip data is damaged"),
        ("a.bin", bytes(100), "neither text nor"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_files_are_refused(tmp_path, name, content, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        load_bytes(tmp_path, name, content)


def test_system_errors_keep_their_kind(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        tw.load(tmp_path / "absent")
    with pytest.raises(IsADirectoryError):
        tw.load(tmp_path)
    with pytest.raises(FileNotFoundError, match="cannot write"):
        tw.save(tmp_path / "absent" / "a.npy", [1])
    with pytest.raises(MemoryError, match="TiB"):
        load_bytes(tmp_path, "a.mtx", f"{BANNER}coordinate real general\n9000000 9000000 0\n")
    with pytest.raises(ValueError, match="holds one matrix"):
        tw.save(tmp_path / "a.csv", np.ones((2, 2, 2)))
