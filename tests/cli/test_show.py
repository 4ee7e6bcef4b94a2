"""tilework show, suggestions and the progress bar."""

import csv
import json
import os
import pty
import select
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tilework as tw

PLAIN = {**os.environ, "LC_ALL": "C"}


def test_a_small_matrix_is_drawn_entry_by_entry(cli):
    np.save("a.npy", np.array([[[2, 0, -1], [0, np.nan, 0]]] * 4, np.float32))
    assert cli("show", "a.npy", env=PLAIN).stdout.splitlines() == [
        "file:      a.npy",
        "format:    npy",
        "shape:     (4, 2, 3)",
        "type:      f32",
        "batch:     4 matrices, of which the first is shown",
        "non-zeros: 3, from -1 to 2, and 1 of them not finite",
        "+------+",
        "|##  ##|",
        "|  ##  |",
        "+------+",
    ]
    assert "│██  ██│" in cli("show", "a.npy", env={**PLAIN, "LC_ALL": "C.UTF-8"}).stdout


def test_a_large_matrix_is_scaled_down(cli):
    tw.save(
        "a.blk.gz", tw.BlockSparse(np.ones((800, 4, 4), "u2"), range(800), range(801), (3200,) * 2)
    )
    lines = cli("show", "a.blk.gz", env=PLAIN).stdout.splitlines()
    assert {"format:    block binary, gzipped", "blocks:    800 of size 4"} <= set(lines)
    assert [line.index("#") for line in lines if line.startswith("|")] == list(range(1, 65, 2))
    assert lines[-1] == "A cell is 100 by 100 entries. The darkest is 4% full."


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("2\n2\n1 0\n0 1\n1 1\n1 1\n", (), ("batch text", [2, 2, 2], 2)),
        ("3\n2\n1 0\n0 1\n1 1\n", (), ("batch text", [3, 2], 4)),
        ("2 2\n1 0\n0 1\n1 1\n1 1\n", (), ("batch text", [2, 2, 2], 2)),
        ("1 1 4", (), ("batch text", [1, 1, 1], 1)),
        ("0\n3\n", (), ("batch text", [0, 3, 3], 0)),
        ("x,y\n1,2\n3,0\n", (), ("CSV", [2, 2], 3)),
        ("1.5\t2\n3\t0\n1\t1\n", (), ("TSV", [3, 2], 5)),
        ("1,2\n2,3\n3,1\n", (), ("edge list", [3, 3], 3)),
        ("1,2\n2,3\n3,1\n", ("--input", "matrix"), ("CSV", [3, 2], 6)),
        ("1 2\n2 1\n", ("--input", "edges"), ("edge list", [2, 2], 2)),
        ("% sym\n1 2\n", (), ("edge list", [2, 2], 1)),
        ("from,to\nNew York,Bern\n", (), ("edge list", [2, 2], 1)),
        (",a,b,c\na,0,1,0\nb,0,0,1\nc,0,0,0\n", (), ("CSV", [3, 3], 2)),
    ],
)
def test_what_a_text_is_taken_for(cli, text, flags, expected):
    found = json.loads(cli("show", "-", "--json", *flags, input=text).stdout)
    assert (found["format"], found["shape"], found["nonzeros"]) == expected


def test_every_sample_is_shown_or_refused_by_name(cli, data):
    with (data / "formats" / "answers.tsv").open() as table:
        answers = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    for answer in answers:
        path = data / "formats" / answer["file"]
        if answer["sum"].startswith(("invalid", "n/a")):
            assert path.name in cli("show", path, status=2).stderr
        else:
            shape = json.loads(cli("show", path, "--json").stdout)["shape"]
            assert ("x".join(map(str, shape)) or "()") == answer["shape"]
    for path in (data / "graphs").iterdir():
        if path.name != "answers.tsv":
            shown, counted = (json.loads(cli(c, path, "--json").stdout) for c in ("show", "scc"))
            assert (shown["shape"][0], shown["nonzeros"]) == (counted["nodes"], counted["edges"])


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ("cholesy a", "cholesky"),
        ("slove a b", "solve"),
        ("inv a", "inverse"),
        ("determinant a", "det"),
        ("LU a", "lu"),
        ("version", "--version"),
        ("solve a b --metod complete", "--method"),
        ("solve a b --vecotrs", "--vectors"),
        ("cholesky a --devcie=cpu", "--device"),
        ("cholesky a -upper", "--upper"),
        ("lu a --pivot compelte", "complete"),
        ("generate sdp", "spd"),
        ("bench matmull", "matmul"),
    ],
)
def test_suggestions(cli, arguments, meant):
    assert cli(*arguments.split(), status=2).stderr.endswith(f"; did you mean {meant}?\n")


def test_nothing_far_fetched_is_suggested(cli):
    assert cli("eigenvalues", status=2).stderr.endswith("see tilework --help\n")
    assert cli("det", "a", "--zzz", status=2).stderr.endswith("see tilework det --help\n")
    assert "--log takes no value" in cli("det", "a", "--log=1", status=2).stderr


def test_long_work_shows_a_bar_on_a_terminal(cli, build):
    np.save("a.npy", np.ones((2**20, 4, 4), np.float32))
    content, (screen, terminal), shown = Path("a.npy").read_bytes(), pty.openpty(), b""
    command = [build / "tilework", "det", "-", "-o", "d.npy", "--time"]
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal, env=env) as process:
        process.stdin.write(content[: len(content) * 3 // 5])
        while b"% " not in shown.rpartition(b"###")[2] or b"###" not in shown:
            assert select.select([screen], [], [], 60)[0], shown
            shown += os.read(screen, 4096)
        process.communicate(content[len(content) * 3 // 5 :])
    while b"in all" not in shown:
        shown += os.read(screen, 4096)
    for descriptor in (screen, terminal):
        os.close(descriptor)
    assert b"\rworking [###" in shown
    assert shown.rpartition(b"\r\x1b[K")[2].startswith(b"cpu: read")
    assert cli("det", "a.npy", "-o", "d.npy").stderr == ""
