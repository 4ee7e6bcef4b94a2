"""Times deep graphs, the count of a range and --device auto, checks every timed result, and prints
lines of JSON."""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tilework as tw
from programs import BUILD, output_of, thread_counts, timed

from suites.graph_edges import edges_of

HAS_GPU = len(tw.devices()) > 1
CORES = thread_counts()[-1]
PLACES = [("cuda", 0)] * HAS_GPU + [("cpu", CORES)]  # no threads stands for the GPU

# A closure takes time in the square of the nodes, so few cores get smaller graphs.
SIDE = 1000 if CORES >= 16 else 400


def record(case: str, graph: tw.Graph, task: str, threads: int, seconds: float) -> None:
    row = {"suite": "cliffs", "case": case, "nodes": graph.node_count, "edges": graph.edge_count}
    row |= {"task": task, "library": "tilework", "threads": threads}
    print(json.dumps(row | {"seconds": float(f"{seconds:.4g}")}), flush=True)


def measure(
    case: str, graph: tw.Graph, task: str, call: Callable[[tw.Graph], Any], expected: Any
) -> None:
    """Graph calls wait for the GPU. A first run, which allocates, counts only if it is long."""
    for device, threads in PLACES:
        placed = partial(call, graph.to(device))
        seconds, result = timed(placed, most=1)
        if seconds < 0.4:
            seconds, result = timed(placed, most=5, within=0.1)
        assert np.array_equal(result, expected), (case, task, device)
        record(case, graph, task, threads, seconds)


def band(n: int) -> tw.Graph:
    nodes = np.arange(n)
    return tw.Graph.from_edges(np.r_[nodes[:-1], nodes[:-2]], np.r_[nodes[1:], nodes[2:]])


def grid(length: int, width: int) -> tw.Graph:
    """Edges lead along and across it, one way."""
    nodes = np.arange(length * width).reshape(length, width)
    return tw.Graph.from_edges(
        np.r_[nodes[:-1].ravel(), nodes[:, :-1].ravel()],
        np.r_[nodes[1:].ravel(), nodes[:, 1:].ravel()],
    )


def renumbered(graph: tw.Graph) -> tw.Graph:
    names = np.random.default_rng(1).permutation(graph.node_count)
    return tw.Graph.from_edges(*(names[ends] for ends in edges_of(graph)))


def undirected(graph: tw.Graph) -> tw.Graph:
    tails, heads = edges_of(graph)
    return tw.Graph.from_edges(np.r_[tails, heads], np.r_[heads, tails])


def grid_pairs(length: int, width: int) -> int:
    return length * (length + 1) * width * (width + 1) // 4 - length * width


def count_pairs(graph: tw.Graph, steps: int | None = None) -> int:
    return tw.closure(graph, steps=steps).count()


def deep_graphs() -> None:
    n = SIDE**2
    cases = {"i + 1 and i + 2": (band(n), n * (n - 1) // 2)}
    for case, shape in (
        ("ladder", (n // 8, 2)),
        ("strip of 100", (n // 400, 100)),
        ("grid", (SIDE // 2, SIDE // 2)),
    ):
        cases[case] = grid(*shape), grid_pairs(*shape)
    for width in (10, 100):
        shape = n // 4 // width, width
        cases[f"strip of {width}, shuffled"] = renumbered(grid(*shape)), grid_pairs(*shape)
    for case, (graph, pairs) in cases.items():
        nodes, edges = graph.node_count, graph.edge_count
        measure(case, graph, "labels", tw.strong_components, np.arange(nodes))
        measure(case, graph, "condensation", lambda g: tw.condensation(g).graph.edge_count, edges)
        measure(case, graph, "count", count_pairs, pairs)
    for case in ("strip of 100", "strip of 100, shuffled", "grid"):
        graph = undirected(cases[case][0])
        labels = np.zeros(graph.node_count)
        measure(f"{case}, undirected", graph, "labels", tw.strong_components, labels)
    case, (graph, _) = next(iter(cases.items()))
    for steps in (100, 1000):
        pairs = int(np.minimum(np.arange(n), 2 * steps).sum())
        measure(case, graph, f"count, {steps} steps", partial(count_pairs, steps=steps), pairs)


def range_of_a_cycle() -> None:
    n = 400_000
    graph = tw.Graph.from_edges(np.arange(n), np.arange(1, n + 1) % n)
    tw.set_threads(1)
    for device, threads in PLACES:
        closure = tw.closure(graph.to(device))
        seconds, pairs = timed(partial(closure.count, range(1, n)), within=0.1)
        assert pairs == (n - 1) * n
        record("cycle", graph, "count of a range", min(threads, 1), seconds)
    tw.set_threads(None)


def command_on_a_tree() -> None:
    """The whole command, with its reading of the file."""
    levels = 22
    children = np.arange(1, 2**levels - 1)
    graph = tw.Graph.from_edges((children - 1) // 2, children)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tree.txt"
        tw.save(path, graph)
        for device in ("cpu", "auto"):
            command = BUILD / "tilework", "closure", path, "--json", "--device", device
            seconds, printed = timed(partial(output_of, *command), most=3)
            assert json.loads(printed)["pairs"] == sum(k * 2**k for k in range(levels))
            threads = CORES if json.loads(printed)["device"] == "cpu" else 0
            record("binary tree", graph, f"command, --device {device}", threads, seconds)


if __name__ == "__main__":
    deep_graphs()
    range_of_a_cycle()
    command_on_a_tree()
