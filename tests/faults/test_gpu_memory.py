"""With the GPU's memory all but taken, calls succeed or say so, and work again afterwards."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
import tilework as tw
from graph_oracle import graph_on, uniform
from sparse_oracle import random_matrix

pytestmark = [pytest.mark.gpu, pytest.mark.alone]


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@contextlib.contextmanager
def leaving(cupy, spare):
    runtime, taken, size = cupy.cuda.runtime, [], 2**37
    cupy.get_default_memory_pool().free_all_blocks()
    kept = runtime.malloc(spare)
    while size >= 2**12:
        try:
            taken.append(runtime.malloc(size))
        except runtime.CUDARuntimeError:
            size //= 2
    runtime.free(kept)
    try:
        yield
    finally:
        for address in taken:
            runtime.free(address)


def test_python_calls(cupy, rng):
    sparse = random_matrix(rng, 8192, 8192, 4, 0.02).to("cuda")
    graph = graph_on("cuda", uniform(rng, 60_000), 60_000)
    a = cupy.asarray(rng.standard_normal((3000, 3000), np.float32))
    calls = [
        lambda: (sparse @ sparse).to("cpu").data,
        lambda: tw.closure(graph).count(),
        lambda: tw.condensation(graph)[0].node_count,
        lambda: tw.matmul(a, a).get(),
        lambda: tw.inv(a.reshape(-1, 200, 200)).get(),
    ]
    failures, first = [], []
    for spare in (0, 2**22, 2**26, 2**28):
        with leaving(cupy, spare):
            for number, call in enumerate(calls):
                try:
                    first.append((number, call()))
                except MemoryError as error:
                    failures.append(str(error))
    assert any("cannot allocate" in message for message in failures)
    expected = [call() for call in calls]
    assert all(np.array_equal(found, expected[number]) for number, found in first)
    assert abs(expected[3] - (a @ a).get()).max() < 0.01


@pytest.mark.parametrize("spare", [0, 2**30])
def test_commands(cli, cupy, spare):
    np.lib.format.open_memmap("a.npy", "w+", np.float32, (18_000, 18_000))
    Path("out.npy").write_text("old")
    with leaving(cupy, spare):
        for run in ("cholesky a.npy", "matmul a.npy a.npy"):
            result = cli(*run.split(), "-o", "out.npy", "--device", "cuda", status=3)
            assert "out of memory" in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["a.npy", "out.npy"]
    assert Path("out.npy").read_text() == "old"
