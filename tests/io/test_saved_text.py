"""Tables, batch text and edge lists as spreadsheets, Windows and people save them."""

import gzip
import struct
import warnings
from pathlib import Path

import numpy as np
import pytest
import tilework as tw

MATRIX = [[4.5, -2.25], [1234.5, 7]]
EDGES = [["from", "to"], ["Zürich", "Genève"], ["Genève", "São Paulo"], ["São Paulo", "Zürich"]]
NUMBERS = [["4.5", "-2.25"], ["1234.5", "7"]]


def joined(rows, separator=",", end="\n", cell=str):
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def padded(rows):
    return [row + [""] * (3 - len(row)) for row in rows]


def with_commas(cell):
    return cell.replace(".", ",")


SAVED = {
    "commas": joined,
    "tabs": lambda rows: joined(rows, "\t"),
    "semicolons": lambda rows: joined(rows, ";"),
    "comma and space": lambda rows: joined(rows, ", "),
    "decimal commas": lambda rows: joined(rows, ";", cell=with_commas),
    "decimal commas and tabs": lambda rows: joined(rows, "\t", cell=with_commas),
    "quoted decimal commas": lambda rows: joined(rows, cell=lambda c: f'"{with_commas(c)}"'),
    "thousands": lambda rows: joined(rows).replace("1234.5", '"1,234.5"'),
    "thousands points": lambda rows: joined(rows, ";", cell=with_commas).replace("1234", "1.234"),
    "thousands spaces": lambda rows: joined(rows, ";").replace("1234", "1\u202f234"),
    "apostrophes": lambda rows: joined(rows, ";").replace("1234", "1'234"),
    "minus": lambda rows: joined(rows).replace("-", "\u2212"),
    "no-break padding": lambda rows: joined(rows, cell=lambda c: f"\u00a0{c}\u00a0"),
    "quotes": lambda rows: joined(rows, cell=lambda c: f'"{c}"'),
    "CRLF": lambda rows: joined(rows, end="\r\n"),
    "CR": lambda rows: joined(rows, end="\r"),
    "no last line end": lambda rows: joined(rows)[:-1],
    "blank rows": lambda rows: joined(rows, end='\n\n,,\n"",""\n \n'),
    "empty column": lambda rows: joined(padded(rows)),
    "title": lambda rows: "Results for 2024, final\n\n" + joined(rows),
    "padded title": lambda rows: joined(padded([["Results"], [], *rows]), ";"),
    "details": lambda rows: "# By hand\nYear:,2024\n" + joined(rows),
    "separator line": lambda rows: "sep=;\r\n" + joined(rows, ";"),
    "byte-order mark": lambda rows: joined(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: joined(rows, "\t", "\r\n").encode("utf-16"),
    "UTF-16BE": lambda rows: ("\ufeff" + joined(rows)).encode("utf-16-be"),
    "unmarked UTF-16": lambda rows: joined(rows).encode("utf-16-le"),
    "gzipped UTF-16": lambda rows: gzip.compress(joined(rows).encode("utf-16")),
    "gzip members": lambda rows: b"".join(gzip.compress(joined([r]).encode()) for r in rows),
}


@pytest.fixture
def load(tmp_path):
    def read(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with warnings.catch_warnings(action="error"):
            return tw.load(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a"])
@pytest.mark.parametrize("way", SAVED)
def test_tables_and_batch_text(load, way, name):
    assert load(SAVED[way](NUMBERS), name).tolist() == MATRIX
    assert load(SAVED[way]([["1"], ["2"], *NUMBERS]), name).tolist() == [MATRIX]


@pytest.mark.parametrize("way", SAVED)
def test_edge_lists(load, way):
    graph = load(SAVED[way](EDGES), kind="graph")
    assert graph.names.tolist() == ["Genève", "São Paulo", "Zürich"]
    assert graph.indices.tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "4.5 -2.25\n 1234.5   7\n", MATRIX),
        ("a.csv", "4,5 -2,25\n1234,5 7\n", MATRIX),
        ("a.csv", "x,y\nm,kg\n4.5,-2.25\n1234.5,7\n", MATRIX),
        ("a.csv", ",,\n,4.5,-2.25\n,1234.5,7\n", MATRIX),
        ("a.csv", ",0,1\n0,4.5,-2.25\n1,1234.5,7\n", MATRIX),
        ("a.csv", '"","V1","V2"\n"1",4.5,-2.25\n"2",1234.5,7\n', MATRIX),
        ("a.csv", "city,x,y\nNew York,4.5,-2.25\nBern,1234.5,7\n", MATRIX),
        ("a.csv", "Größe;b\n4,5;-2,25\n1\u00a0234,5;7\n".encode("cp1252"), MATRIX),
        ("a.csv", "1,234;2,500\n", [[1.234, 2.5]]),
        ("a.csv", "1.234;2.500\n", [[1.234, 2.5]]),
        ("a.csv", "1.234;2\n3;0,5\n", [[1234, 2], [3, 0.5]]),
        ("a.csv", "value\n1,5;\n2;\n", [1.5, 2]),
        ("a.csv", "1\n2\n3\n4\n", [1, 2, 3, 4]),
        ("a.txt", "1\n2\n4,5 -2,25\n1234,5 7\n", [MATRIX]),
        ("a.txt", '"1"\n"2"\n"4,5 -2,25"\n"1234,5 7"\n', [MATRIX]),
        ("a.txt", "1\n2\n4.5\u00a0-2.25\n1234.5\u00a07\n", [MATRIX]),
        ("a.txt", "4\t2\r\n2\t5\r\n".encode("utf-16"), [[4, 2], [2, 5]]),
        ("a.txt", "Title\n1\t2\t3\n4\t5\t6\n7\t8\t9\n", [[1, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("a.txt", "1\t2\n4\t2\n2\t5\n", [[[4, 2], [2, 5]]]),
        ("a.txt", "2\n1\n1,5\n2,5\n", [[[1.5]], [[2.5]]]),
        ("a", "%%MatrixMarket matrix array real general\n1 1\n7\n".encode("utf-16"), [[7]]),
    ],
)
def test_other_forms(load, name, content, expected):
    assert load(content, name).tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "1,234\t2\n3\t4\n", "line 1: the comma in '1,234' could mark decimals or thous"),
        ("a.txt", "1\n2\n1,234 2\n3 4\n", "line 3: the comma in '1,234' could mark"),
        ("a.csv", "1.5;2\n3,5;4\n", "line 2: '3,5' has a decimal comma, but other numbers have"),
        ("a.csv", "1,5;2\n3.5;4\n", "line 2: '3.5' has a decimal point"),
        ("a.csv", "1,5\n2\n", "line 2: .* if the commas mark decimals"),
        ("a.csv", "#N/A,2\n3,4\n", "line 1: '#N/A' is not a number"),
        ("a.csv", "1\n#DIV/0!\n3\n", "line 2: '#DIV/0!' is not a number"),
        ("a.csv", "n/a\n2\n3\n", "line 1: 'n/a' is not a number"),
        ("a.csv", "1.5x\n2\n3\n", "line 1: '1.5x' is not a number"),
        ("a.csv", "about 4,2\n3,4\n", "line 1: 'about 4' is not a number"),
        ("a.csv", ",2\n3,4\n", "line 2: .* column 1, which is missing in the first row"),
        ("a.csv", "1,,2\n", "line 1: the value in column 2 is missing"),
        ("a.csv", "x,y\n", "line 1: 'x' is not a number"),
        ("a.csv", "# nothing\n", "no values"),
        ("a.csv", ",x,y\na,1,2\nTotal,1,2\n", "line 3: the row 'Total' seems to add up"),
        ("a.csv", "1,2\n３,4\n", "line 2: '３' is not a number"),  # noqa: RUF001
        ("a.txt", "Title\n\n1\n2\n1 2\n3 \x01\n", r"line 6: '\?' is not a number"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(99), "Office document"),
        ("a.gz", gzip.compress(b"1 1 1", mtime=0) + b"and more", "gzip data is damaged"),
    ],
)
def test_doubt_and_damage_are_refused(load, name, content, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        load(content, name)


def test_edge_lists_with_more_above_the_header(load):
    graph = load("Ends,,Values\nfrom,to,weight\na,b,1\n", kind="graph")
    assert graph.names.tolist() == ["a", "b"]
    assert load("a,b\nsource,target\nb,a\n", kind="graph").node_count == 4


def test_doubtful_spellings_get_a_warning(tmp_path):
    path = tmp_path / "g.csv"
    path.write_bytes(joined(EDGES).encode("cp1252"))
    with pytest.warns(UserWarning, match="Windows-1252"):
        assert tw.load(path, kind="graph").names.tolist() == ["Genève", "São Paulo", "Zürich"]
    path.write_bytes("from,to\n\u00e9,e\u0301\n".encode())
    with pytest.warns(UserWarning, match="accents"):
        assert tw.load(path, kind="graph").node_count == 2


def test_the_command_says_what_it_passes_over(cli):
    Path("a.csv").write_text("Stiffness\n;x;y\nx;1.000;0,5\ny;0,5;1\n")
    result = cli("convert", "a.csv", "-")
    assert result.stdout == "1000,0.5\n0.5,1\n"
    for note in ("line 1, 'Stiffness', is", "'x', is taken for a row's name", "taken for 1000"):
        assert note in result.stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " "])
@pytest.mark.parametrize("way", ["plain", "commas", "UTF-16"])
def test_batch_text_of_several_blocks(load, rng, end, way):
    values = rng.integers(-9999, 9999, (400_000, 2)) / 8
    text = f"200000\n2\n{joined(values.tolist(), ' ', end)}"
    text = with_commas(text) if way == "commas" else text
    encoding = way if way == "UTF-16" else "ascii"
    assert (load(text.encode(encoding), "a.txt").reshape(-1, 2) == values).all()
    line = 3 if end == " " else 400_002
    with pytest.raises(ValueError, match=f"line {line}: '.*x' is not a number"):
        load((text.rstrip() + "x").encode(encoding), "a.txt")


def test_a_late_decimal_comma_contradicts_the_points(load):
    with pytest.raises(ValueError, match="line 1000002: '2,5' has a decimal comma"):
        load("1000000\n1\n" + "1.234\n" * 999_999 + "2,5\n", "a.txt")


@pytest.mark.parametrize("n", [35_615, 35_615 + 8 * 65_536])
def test_a_block_file_that_starts_like_gzip(cli, n):
    content = struct.pack("<5iH", n, 1, 1, 2, 3, 7)
    cli("convert", "-", "a.mtx", input=content, text=False)
    assert Path("a.mtx").read_text().splitlines()[1:] == [f"{n} {n} 1", "3 4 7"]
    assert cli("convert", "-", "-", input=gzip.compress(b"1 1 7", mtime=1), text=False).stdout


@pytest.mark.parametrize("digits", [0, 1, 2, 6, 8, 9, 17])
def test_decimals_round_as_printf_does(cli, rng, dtype, digits):
    ties = (rng.integers(-(10**6), 10**6, 5000) + 0.5) / 10**digits
    spread = rng.standard_normal(5000) * 10.0 ** rng.integers(-12, 12, 5000)
    values = np.array([*ties, *spread, -0.0, 0.999999999, 9999999.5, np.finfo(dtype).max], dtype)
    np.save("a.npy", values)
    printed = cli("convert", "a.npy", "a.tsv", "--digits", digits) and Path("a.tsv").read_text()
    assert printed.split() == [f"{value:.{digits}f}" for value in values.tolist()]


def test_f32_text_is_the_shortest_and_nearest(tmp_path, rng):
    values = (2 ** rng.uniform(-9, 16, 50_000)).astype(np.float32)
    values = np.concatenate([values, values.round(2), 2 ** np.arange(-9, 16, dtype=np.float32)])
    tw.save(tmp_path / "a.tsv", values)
    expected = [np.format_float_positional(value, trim="-") for value in values]
    assert (tmp_path / "a.tsv").read_text().split() == expected


def test_text_is_rounded_to_f32_once(load):
    """The first is just above the middle of two floats, and rounds to it in f64."""
    text = "3 1 1.000000059604644776 1.000000059604644775 16777217.0"
    assert load(text, "a.txt").ravel().tolist() == [1 + 2**-23, 1, 2**24]
