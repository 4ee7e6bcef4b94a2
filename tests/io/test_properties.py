"""Any array, sparse matrix or graph comes back from every format that holds it."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import tilework as tw
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sparse_oracle import random_matrix

SIDES, GZIP = st.integers(1, 6), st.sampled_from(["", ".gz"])
TYPES = st.sampled_from(["?", "i1", "u2", "i4", "u8", "f2", "f4", ">f8"])
LETTERS = st.sampled_from("ab 1,;\"'=#é") | st.characters(exclude_categories=("C", "Z", "M"))


def round_trip(x, name, **options):
    with tempfile.TemporaryDirectory() as folder:
        tw.save(Path(folder, name), x)
        return tw.load(Path(folder, name), **options)


def assert_same(found, expected):
    np.testing.assert_array_equal(found.reshape(expected.shape), expected)


@given(arrays(TYPES, array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4)), GZIP)
def test_npy(array, suffix):
    found = round_trip(array, "a.npy" + suffix)
    assert (found.shape, found.dtype) == (array.shape, array.dtype.newbyteorder("="))
    assert_same(found, array)


@given(st.data(), st.integers(0, 5), SIDES, st.booleans(), GZIP)
def test_batch_text(data, batch, n, vectors, suffix):
    array = data.draw(arrays("f4", (batch, n) if vectors else (batch, n, n)))
    assert_same(round_trip(array, "a.txt" + suffix), array)


@given(arrays("f8", st.tuples(SIDES, SIDES)), st.sampled_from(["csv", "tsv", "mtx"]), GZIP)
def test_one_matrix(array, extension, suffix):
    found = round_trip(array, f"a.{extension}{suffix}")
    assert found.shape[0] == array.shape[0]
    assert_same(found, array)


@given(st.integers(1, 40), st.integers(1, 9), st.sampled_from(["blk", "mtx", "npy", "csv"]), GZIP)
def test_sparse(n, m, extension, suffix):
    matrix = random_matrix(np.random.default_rng([n, m]), n, n, m, 0.3)
    found = round_trip(matrix, f"a.{extension}{suffix}")
    assert_same(found if isinstance(found, np.ndarray) else found.to_dense(), matrix.to_dense())


@given(st.lists(st.text(LETTERS, min_size=1).map(str.strip).filter(bool), min_size=1, unique=True))
def test_names_stay_text(names):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        quoted = (name.replace('"', '""') for name in names)
        Path(folder, "g.tsv").write_text("".join(f'"<>"\t"{name}"\n' for name in quoted), "utf-8")
        graph = tw.load(Path(folder, "g.tsv"), kind="graph", header=False)
        assert set(graph.names) == {"<>", *names}
        tw.save(Path(folder, "out.tsv"), graph)
        lines = Path(folder, "out.tsv").read_text("utf-8").splitlines()
        assert sorted(lines) == sorted(f"<>\t{name}" for name in names)
        again = round_trip(graph, "g.csv", kind="graph", header=False)
    is_formula = {n: n[0] in "=+-@" and not (n[1:].isascii() and n[1:].isdigit()) for n in names}
    assert all(("'" + name if is_formula[name] else name) in again.names for name in names)
