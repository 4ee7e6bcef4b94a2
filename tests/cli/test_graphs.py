"""scc, closure, the Boolean matmul, and graphs in generate and bench."""

import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tilework as tw
from graph_oracle import SAMPLES, least_fellows, power_series, published, uniform


@pytest.fixture
def run(cli, device):
    return lambda *arguments, **options: cli(*arguments, "--device", device, **options)


def table(text):
    return np.loadtxt(io.StringIO(text), int, delimiter="\t", ndmin=2)


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(run, data, name):
    graph = data / "graphs" / name, "--json", *["--columns", "2,3"] * ("original" in name)
    scc, closure = (json.loads(run(command, *graph).stdout) for command in ("scc", "closure"))
    found = [scc[key] for key in ("nodes", "edges", "components", "largest")]
    assert [*found, closure["pairs"]] == published(data, name)
    assert [closure["nodes"], closure["edges"]] == found[:2]


def test_names_and_notices(run):
    text = "from,to\nb,a\na,b\n=1+1,a\nb,x y\n"
    result = run("scc", "-", input=text)
    assert result.stdout == "=1+1\t=1+1\na\ta\nb\ta\nx y\tx y\n"
    assert "line 1, 'from,to', is taken for a header" in result.stderr
    run("closure", "-", "--steps", 1, "-o", "p.csv", input=text)
    assert Path("p.csv").read_text() == '"\'=1+1",a\na,b\nb,a\nb,x y\n'
    assert "never recur" in run("scc", "-", input="x y\na b\n").stderr


def test_labels_keep_the_numbers_of_the_file(run):
    Path("g.txt").write_text("10 9\n9 10\n100 9\n")
    assert run("scc", "g.txt").stdout == "9\t9\n10\t9\n100\t100\n"
    run("scc", "g.txt", "-o", "labels.npy")
    assert np.load("labels.npy").tolist() == [9, 9, 100]
    scipy.io.mmwrite("g.mtx", np.array([[0, 1], [1, 0]]))
    run("scc", "g.mtx", "--matrix", "-o", "m.txt")
    assert tw.load("m.txt").tolist() == [[[1, 1], [1, 1]]]
    assert run("scc", "g.mtx").stdout == "1\t1\n2\t1\n"


def test_every_output_of_a_matrix(run, rng):
    n = 1100
    edges = uniform(rng, n)
    a = np.zeros((n, n), np.float32)
    a[*edges] = -2
    np.save("a.npy", a)
    reach, near = power_series(edges, n), power_series(edges, n, 9) | np.eye(n, dtype=bool)
    assert (table(run("scc", "a.npy").stdout)[:, 1] == least_fellows(edges, n)).all()
    assert (table(run("scc", "a.npy", "--matrix", "--steps", 9).stdout) == near & near.T).all()
    assert np.array_equal(table(run("closure", "a.npy", "--memory", 1).stdout), np.argwhere(reach))
    counted = run("closure", "a.npy", "--steps", 9, "--reflexive", "-o", "c.npy", "--json")
    assert np.load("c.npy").tobytes() == near.tobytes()
    assert json.loads(counted.stdout)["pairs"] == near.sum()
    run("closure", "a.npy", "--path", "dense", "-o", "c.mtx")
    assert (scipy.io.mmread("c.mtx", spmatrix=False).toarray() == reach).all()


def test_listing_goes_on_past_a_chunk(run, cli):
    cli("generate", "graph", "--shape", "cycle", "-n", 2048, "-o", "g.txt")
    printed = run("closure", "g.txt", "-o", "p.tsv", "--json").stdout
    pairs = np.array(Path("p.tsv").read_bytes().split(), int).reshape(-1, 2)
    assert (pairs @ [2048, 1] == np.arange(2048**2)).all()
    assert json.loads(printed)["pairs"] == 2048**2


@pytest.mark.parametrize(
    ("shape", "expected"),
    [("tree", "cpu"), ("chain", "cpu"), pytest.param("band", "cuda", marks=pytest.mark.gpu)],
)
def test_auto_takes_a_gpu_only_for_what_it_would_do_itself(cli, shape, expected):
    n = 2**20 - 1
    nodes = np.arange(1, n)
    tails, heads, pairs = {
        "tree": ((nodes - 1) // 2, nodes, sum(depth * 2**depth for depth in range(20))),
        "chain": (nodes - 1, nodes, n * (n - 1) // 2),
        "band": (np.r_[nodes - 1, nodes[1:] - 2], np.r_[nodes, nodes[1:]], n * (n - 1) // 2),
    }[shape]
    tw.save("g.mtx", tw.Graph.from_edges(tails, heads))
    printed = json.loads(cli("closure", "g.mtx", "--threads", 1, "--json").stdout)
    assert (printed["device"].split(":")[0], printed["pairs"]) == (expected, pairs)


def test_empty_graph(run):
    assert run("scc", "-", input="").stdout == run("closure", "-", input="").stdout == ""
    assert run("scc", "-", "--matrix", input="").stdout == ""
    assert json.loads(run("scc", "-", "--json", input="# none\n").stdout)["largest"] == 0


def test_drawing(run):
    drawing = run(
        "scc", "-", "--dot", "-", input='z\tsay "hi"\nsay "hi"\tC:\\\nC:\\\tsay "hi"\nz\t&lt;\n'
    )
    assert drawing.stdout.splitlines() == [
        "digraph components {",
        '  c0 [label="z"];',
        '  c1 [label="&amp;lt;"];',
        r'  c2 [label="C:\\\nsay \"hi\"", shape=box];',
        "  c0 -> c1;",
        "  c0 -> c2;",
        "}",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scc", "lonely.txt"], "lonely.txt: line 2: '3' has one name"),
        (["closure", "wide.npy"], "wide.npy: a graph's matrix must be square, not (2, 3)"),
        (["scc", "square.csv"], "--input matrix or --input edges"),
        (["scc", "g.txt", "--steps", 2], "--steps needs --matrix"),
        (["closure", "g.txt", "--steps", -1], "--steps must be"),
        (["scc", "g.txt", "--columns", "0,1"], "--columns must be"),
        (["scc", "g.txt", "--header", "--no-header"], "contradict"),
        (["scc", "g.txt", "--dot", "kept"], "two outputs both name kept"),
        (["scc", "g.txt", "--dot", "-", "--json"], "standard output"),
    ],
)
def test_bad_input_leaves_the_output(cli, arguments, cause):
    files = {"lonely.txt": "1 2\n3\n", "square.csv": "0,1,0\n" * 3, "g.txt": "1 2\n", "kept": "old"}
    for name, text in files.items():
        Path(name).write_text(text)
    np.save("wide.npy", np.ones((2, 3)))
    assert cause in cli(*arguments, "-o", "kept", status=2).stderr
    assert Path("kept").read_text() == "old"


def test_output_too_large_is_refused_beforehand(cli, build):
    cli("generate", "graph", "--shape", "cycle", "-n", 1_000_000, "-o", "g.txt")
    refused = cli("closure", "g.txt", status=3)
    assert "1000000000000 pairs would take about 12.53 TiB" in refused.stderr
    assert refused.stdout == ""

    cli("generate", "graph", "--shape", "path", "-n", 3_000_000, "-o", "g.txt")
    assert "pairs from only the first 4096 of 3000000" in cli("closure", "g.txt", status=3).stderr

    for command in ("closure", "scc --matrix"):
        limited = f'ulimit -f 1024; "$0" {command} g.txt -o m.npy'
        refused = subprocess.run(
            ["bash", "-c", limited, build / "tilework"], capture_output=True, check=False
        )
        assert refused.returncode == 3
        assert b"8.185 TiB, but there is room for 1 MiB" in refused.stderr
    assert [path.name for path in Path().iterdir()] == ["g.txt"]


@pytest.mark.parametrize(
    ("left", "right"),
    [((200, 300), (300, 100)), ((3, 1, 4, 9), (2, 9, 5)), ((9,), (9, 2)), ((2, 9), (9,))],
)
def test_boolean_matmul(run, rng, left, right):
    a, b = (rng.random(shape) < left[-1] ** -0.5 for shape in (left, right))
    np.save("a.npy", a)
    np.save("b.npy", b)
    assert "seconds" in json.loads(run("matmul", "a.npy", "b.npy", "-o", "c.npy", "--json").stdout)
    c = np.load("c.npy")
    assert c.dtype == bool
    assert np.array_equal(c, a @ b)


def test_boolean_matmul_as_text_and_mismatched(cli):
    np.save("a.npy", np.ones((1, 256), bool))
    np.save("b.npy", np.ones((256, 1), bool))
    assert cli("matmul", "a.npy", "b.npy").stdout == "1\n"
    assert (
        "(1, 256) and a.npy has shape (1, 256)" in cli("matmul", "a.npy", "a.npy", status=2).stderr
    )


@pytest.mark.parametrize(
    ("shape", "fewest", "most"),
    [("uniform", 1790, 1800), ("rmat", 9000, 14400), ("grid", 1740, 1740), ("path", 899, 899)],
)
def test_generate(cli, shape, fewest, most):
    texts = [
        cli("generate", "graph", "--shape", shape, "-n", 900, "--seed", s).stdout for s in (1, 1, 2)
    ]
    assert texts[0] == texts[1]
    assert (texts[0] == texts[2]) == (shape == "path")
    cli("generate", "graph", "--shape", shape, "-n", 900, "-o", "g.mtx")
    graph = tw.load("g.mtx", kind="graph")
    assert graph.node_count == 900
    assert fewest <= graph.edge_count <= most


def test_bench(run):
    rows = json.loads(run("bench", "graph", "-n", 200_000, "--trials", 1, "--json").stdout)[
        "results"
    ]
    assert [(row["case"], row["right"]) for row in rows] == [
        (case, True) for case in ("rmat", "uniform", "grid", "path")
    ]
