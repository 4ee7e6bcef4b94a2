"""Times one suite of the graph benchmark, checks every timed result, and prints lines of JSON.

After the suite's name, "ours" leaves the peers out, and "gpu" the CPU too.
"""

import importlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from operator import matmul
from pathlib import Path
from typing import Any

import numpy as np
import tilework as tw
from peers import graph as graph_peers
from programs import BUILD, DATA, output_of, thread_counts, timed
from tilework import _devices

from suites.graph_edges import edges_of

sparse, csgraph = map(importlib.import_module, ("scipy.sparse", "scipy.sparse.csgraph"))

HAS_GPU = len(tw.devices()) > 1
WITH_PEERS, WITH_CPU = not sys.argv[2:], sys.argv[2:] != ["gpu"]
FOLDER = tempfile.TemporaryDirectory()
RNG = np.random.default_rng(1)
SAMPLES = ("p2p-Gnutella31", "wiki-Vote", "fe_sphere", "SF.cedge")
ONE_AND_ALL = sorted({1, thread_counts()[-1]})


def record(
    case: str, graph: tuple[int, int], task: str, who: str, threads: int, seconds: float
) -> None:
    """No threads stands for the GPU."""
    row = {"suite": sys.argv[1], "case": case, "nodes": graph[0], "edges": graph[1], "task": task}
    print(
        json.dumps(row | {"library": who, "threads": threads, "seconds": float(f"{seconds:.4g}")}),
        flush=True,
    )


def sizes(graph: tw.Graph) -> tuple[int, int]:
    return graph.node_count, graph.edge_count


def on_gpu(call: Callable[[], Any]) -> tuple[float, Any]:
    call()
    return timed(call, importlib.import_module("cupy").cuda.Device().synchronize)


def measure(
    case: str, graph: tw.Graph, task: str, call: Callable[[tw.Graph], Any], threads: list[int]
) -> Iterator[Any]:
    """Record a call on the GPU and on those numbers of threads, and yield each result."""
    if HAS_GPU:
        cupy = importlib.import_module("cupy")
        placed = tw.Graph(cupy.array(graph.indices), cupy.array(graph.indptr))
        seconds, result = on_gpu(partial(call, placed))
        record(case, sizes(graph), task, "tilework", 0, seconds)
        yield result.get() if hasattr(result, "get") else result
    for count in threads if WITH_CPU else []:
        tw.set_threads(count)
        seconds, result = timed(partial(call, graph))
        record(case, sizes(graph), task, "tilework", count, seconds)
        yield result
    tw.set_threads(None)


def edge_file(shape: str, nodes: int) -> Path:
    path = Path(FOLDER.name) / "graph.txt"
    output_of(BUILD / "tilework", "generate", "graph", "--shape", shape, "-n", nodes, "-o", path)
    return path


def generated(shape: str, nodes: int) -> tw.Graph:
    """An edge list lacks the isolated nodes, which are put back."""
    if shape.endswith("path"):
        order = np.arange(nodes) if shape == "path" else RNG.permutation(nodes)
        return tw.Graph.from_edges(order[:-1], order[1:])
    listed = tw.load(edge_file(shape, nodes), kind="graph", header=False)
    starts = listed.indptr[np.searchsorted(listed.names, np.arange(nodes + 1))]
    return tw.Graph(listed.names.astype(np.int32)[listed.indices], starts)


def matrix_of(graph: tw.Graph) -> Any:
    """In the types that SciPy would otherwise convert to."""
    arrays = np.ones(graph.edge_count), graph.indices, graph.indptr.astype(np.int32)
    return sparse.csr_array(arrays, (graph.node_count,) * 2)


def components() -> None:
    cases = [("rmat", 2**22), ("uniform", 2**22), ("grid", 2**22), ("path", 10**7)]
    for shape, nodes in [*cases, ("shuffled path", 10**7), ("cycle", 10**7), ("rmat", 2**23)][
        : None if WITH_PEERS else -1
    ]:
        graph, expected = generated(shape, nodes), None
        if WITH_PEERS:
            search = partial(csgraph.connected_components, matrix_of(graph), connection="strong")
            seconds, (count, numbers) = timed(search)
            record(shape, sizes(graph), "labels", "SciPy", 1, seconds)
            expected = np.full(count, nodes)
            np.minimum.at(expected, numbers, np.arange(nodes))
            expected = expected[numbers]
        if WITH_PEERS and HAS_GPU and graph_peers.ECL_SCC and (shape, nodes) in cases[:3]:
            seconds, found = graph_peers.ecl_scc(graph.indptr, graph.indices, Path(FOLDER.name))
            assert found == count
            record(shape, sizes(graph), "labels", "ECL-SCC", 0, seconds)
        expected = tw.strong_components(graph) if expected is None else expected
        threads = thread_counts() if (shape, nodes) in cases[:2] else ONE_AND_ALL
        for labels in measure(shape, graph, "labels", tw.strong_components, threads):
            assert (labels == expected).all()
        for condensed, _ in (
            measure(shape, graph, "condensation", tw.condensation, ONE_AND_ALL)
            if (shape, nodes) in cases[:2]
            else ()
        ):
            assert condensed.node_count == (expected == np.arange(nodes)).sum()


def building() -> None:
    for shape in ("rmat", "uniform"):
        graph = generated(shape, 2**22)
        shuffle = RNG.permutation(graph.edge_count)
        ends = [x.astype(np.int32)[shuffle] for x in edges_of(graph)]
        places = [(0, importlib.import_module("cupy").array)] * HAS_GPU
        for threads, send in places + [(count, np.asarray) for count in ONE_AND_ALL * WITH_CPU]:
            tw.set_threads(threads)
            build = partial(tw.Graph.from_edges, send(ends[0]), send(ends[1]), graph.node_count)
            seconds, built = (timed if threads else on_gpu)(build)
            assert all(map(np.array_equal, edges_of(built.to("cpu")), edges_of(graph)))
            record(shape, sizes(graph), "from shuffled edges", "tilework", threads, seconds)


def count_by_squaring(a: Any) -> int:
    """Reflexive pairs, by PyTorch's f16 products."""
    reach, before, count = a, -1, 0
    while count != before:
        reach = (reach @ reach).clamp_(max=1)
        before, count = count, int(reach.count_nonzero())
    return count


def count_pairs(graph: tw.Graph, **options: Any) -> int:
    return tw.closure(graph, reflexive=True, **options).count()


def closure() -> None:
    graphs = {"uniform": generated("uniform", 2**15)}
    graphs |= {name: tw.load(DATA / "graphs" / f"{name}.txt.gz", kind="graph") for name in SAMPLES}
    for name, graph in graphs.items():
        counts = set(measure(name, graph, "count", count_pairs, ONE_AND_ALL))
        if WITH_PEERS and graph_peers.IGRAPH:
            seconds, count = graph_peers.igraph_reach(*edges_of(graph), graph.node_count)
            record(name, sizes(graph), "count", "igraph", 1, seconds)
            counts.add(count)
        if WITH_PEERS and HAS_GPU and name == "uniform":
            a = importlib.import_module("torch").eye(graph.node_count, device="cuda").half()
            a[edges_of(graph)] = 1
            seconds, count = on_gpu(partial(count_by_squaring, a))
            record(name, sizes(graph), "count", "f16 squaring", 0, seconds)
            counts.add(count)
        for bits in (
            measure(
                name,
                graph,
                "matrix",
                lambda g: tw.closure(g, reflexive=True).to_bits(),
                ONE_AND_ALL,
            )
            if name in ("uniform", SAMPLES[0])
            else ()
        ):
            counts.add(int(np.bitwise_count(bits.to("cpu").words.view(np.uint64)).sum()))
        assert len(counts) == 1
    large = generated("uniform", 2**20)
    assert len(set(measure("uniform", large, "count", count_pairs, ONE_AND_ALL[-1:]))) == 1


def steps() -> None:
    cases: list[tuple[str, tw.Graph, int | None]] = [
        ("uniform", generated("uniform", 2**15), 8),
        ("1% dense", tw.Graph.from_matrix(RNG.random((8192, 8192), np.float32) < 0.01), 3),
        (
            "20% acyclic",
            tw.Graph.from_matrix(np.triu(RNG.random((8192, 8192), np.float32) < 0.2, 1)),
            None,
        ),
    ]
    for name, graph, most in cases:
        counts: set[int] = set()
        for path in ("auto", "sparse", "dense"):
            threads = [1] if path != "dense" or graph.node_count <= 8192 else []
            call = partial(count_pairs, steps=most, path=path)
            counts.update(measure(name, graph, f"{most or 'any'} steps, {path}", call, threads))
        assert len(counts) == 1


def product_on_gpu(a: Any, b: Any, case: str, expected: Any) -> None:
    torch, n = importlib.import_module("torch"), len(a)
    a, b = (torch.tensor(x, device="cuda") for x in (a, b))
    packed, context = (tw.BitMatrix(a), tw.BitMatrix(b)), _devices.context_for((0, 0))
    whole = (a.half() @ b.half()) > 0
    assert (whole[:: n // 8].cpu().numpy() == expected).all()
    for kernel in ("plain", "mma", None):
        context.force_kernel("boolean", kernel)
        seconds, c = on_gpu(partial(matmul, *packed))
        assert torch.equal(c.to_dense(), whole)
        record(case, (n, 0), "packed", kernel or "tilework", 0, seconds)
    seconds, c = on_gpu(partial(tw.matmul, a, b))
    assert torch.equal(c, whole)
    record(case, (n, 0), "bytes", "tilework", 0, seconds)
    for layout, right in (("rows", b), ("columns", b.T.contiguous().T)):
        seconds, c = on_gpu(partial(torch._int_mm, a.view(torch.int8), right.view(torch.int8)))
        assert torch.equal(c > 0, whole)
        record(case, (n, 0), f"B by {layout}", "cuBLAS int8", 0, seconds)


def product() -> None:
    for n, is_full in ((4096, False), (8192, False), (16384, False), (16384, True)):
        share = 0.5 if is_full else (0.7 / n) ** 0.5
        case = "half of A and B" if is_full else "half of C"
        a, b = (RNG.integers(0, 2**16, (n, n), np.uint16) < share * 2**16 for _ in range(2))
        expected = np.array([b[row].any(axis=0) for row in a[:: n // 8]])
        if HAS_GPU:
            product_on_gpu(a, b, case, expected)
        for count in ONE_AND_ALL if WITH_CPU else []:
            tw.set_threads(count)
            seconds, c = timed(partial(matmul, tw.BitMatrix(a), tw.BitMatrix(b)))
            assert (c.to_dense()[:: n // 8] == expected).all()
            record(case, (n, 0), "packed", "tilework", count, seconds)


def reading() -> None:
    """The lines are shuffled, which leaves us the most sorting to do."""
    pandas = importlib.import_module("pandas")
    for case, shape, nodes in (
        ("rmat", "rmat", 2**19),
        ("uniform", "uniform", 2**22),
        ("64-bit names", "uniform", 2**21),
    ):
        path = edge_file(shape, nodes)
        if case != shape:
            renamed = tw.load(path, kind="graph", header=False)
            renamed.names = RNG.integers(0, 2**63, renamed.node_count)
            tw.save(path, renamed)
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(map(lines.__getitem__, RNG.permutation(len(lines)).tolist())))
        for count in ONE_AND_ALL:
            tw.set_threads(count)
            seconds, graph = timed(partial(tw.load, path, kind="graph", header=False))
            record(case, sizes(graph), "read", "tilework", count, seconds)
        seconds, frame = timed(partial(pandas.read_csv, path, sep="\t", header=None))
        record(case, sizes(graph), "read", "pandas", 1, seconds)
        listed = [graph.names[ends] for ends in edges_of(graph)]
        assert len(frame) == graph.edge_count
        assert (listed[0] * listed[1] + listed[0]).sum() == (frame[0] * frame[1] + frame[0]).sum()


if __name__ == "__main__":
    {suite.__name__: suite for suite in (components, building, closure, steps, product, reading)}[
        sys.argv[1]
    ]()
