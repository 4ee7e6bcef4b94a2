"""Threads, streams, forks, and the life of a call's inputs."""

import contextlib
import gc
import os
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilework as tw
from graph_oracle import graph_on, uniform
from kernels import same_bits, to_host
from oracle import random_spd
from sparse_oracle import random_matrix


def calls_on(xp, device, rng, scale=1):
    """One call of each family, on inputs that any thread may share."""
    a = xp.asarray(random_spd(rng, 500 * scale, 24, np.float32))
    square = xp.asarray(rng.standard_normal((300 * min(scale, 4),) * 2, np.float32))
    sparse = random_matrix(rng, 600 * min(scale, 6), 600 * min(scale, 6), 4, 0.05)
    arrays = (xp.asarray(x) for x in (sparse.data, sparse.indices, sparse.indptr))
    sparse = tw.BlockSparse(*arrays, sparse.shape)
    graph = graph_on(device, uniform(rng, 4000 * scale), 4000 * scale)
    graph = tw.Graph(xp.asarray(graph.indices), xp.asarray(graph.indptr))
    return {
        "cholesky": lambda: tw.cholesky(a),
        "lu": lambda: tw.inv(a, method="complete"),
        "matmul": lambda: tw.matmul(square, square),
        "sparse": lambda: (sparse @ sparse).data,
        "components": lambda: tw.strong_components(graph),
        "closure": lambda: xp.asarray(tw.closure(graph, steps=3).count()),
    }


def test_threads_and_streams_get_the_same_results(xp, device, rng, tmp_path):
    calls = calls_on(xp, device, rng)
    expected = {name: to_host(call()) for name, call in calls.items()}

    def work(thread):
        if device == "cuda":
            xp.cuda.Stream(non_blocking=True).use()
        for name in np.random.default_rng(thread).permutation([*calls] * 3):
            tw.save(tmp_path / f"{name}.npy", calls[name]())
            assert same_bits(tw.load(tmp_path / f"{name}.npy"), expected[name])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


@pytest.mark.large
def test_the_gil_is_released(rng, tmp_path):
    """With no switch on a timer, this thread runs only while the other is in the library."""
    calls, values = calls_on(np, "cpu", rng, 30), rng.standard_normal((10**5, 3, 3))
    calls["save"] = lambda: tw.save(tmp_path / "a.txt", values)
    calls["load"] = lambda: tw.load(tmp_path / "a.txt")
    usual = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        for name, call in calls.items():
            thread, turns = threading.Thread(target=lambda call=call: [call() for _ in range(5)]), 0
            thread.start()
            while thread.is_alive():
                turns += 1
                time.sleep(1e-5)
            assert turns > 10, name
    finally:
        sys.setswitchinterval(usual)


FORKS = """
import faulthandler, os, sys, threading, numpy as np, tilework as tw
device, a = sys.argv[1], np.tile(np.eye(8), (10**5, 1, 1))
graph = tw.Graph.from_edges([0, 1], [1, 0]).to(device)
closure = tw.closure(graph)
sparse = tw.BlockSparse(np.ones((1, 2, 2)), [0], [0, 1], (2, 2)).to(device)
uses = [closure.count, lambda: sparse @ sparse, lambda: tw.strong_components(graph),
        lambda: tw.Graph.from_edges([0], [0]).to(device)]
def keep_busy():
    while is_busy:
        tw.inv(a), sparse @ sparse, closure.count()
is_busy, thread = True, threading.Thread(target=keep_busy)
thread.start()
for _ in range(10):
    if os.fork() == 0:
        faulthandler.dump_traceback_later(60, exit=True)
        assert (tw.cholesky(a) == a).all() and len(tw.devices()) >= 1
        for use in uses:
            try:
                use()
            except RuntimeError as error:
                assert device == "cuda" and "fork" in str(error), error
            else:
                assert device == "cpu"
        del graph, closure, sparse, uses
        os._exit(42)
    status = os.wait()[1]
    if status != 42 << 8:
        os._exit(1)
is_busy = False
thread.join()
print(closure.count())
"""


def test_a_forked_child_uses_the_cpu_and_is_refused_the_gpu(build, device):
    command, env = (
        [sys.executable, "-c", FORKS, device],
        {**os.environ, "PYTHONPATH": str(build / "python")},
    )
    result = subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=100, check=False
    )
    assert result.stdout == "4\n", result.stderr


@contextlib.contextmanager
def stalled(stream, what):
    """Holds a stream up, and checks that nothing waited for it."""
    is_over = threading.Event()
    stream.launch_host_func(is_over.wait, 3)
    try:
        yield
        assert not stream.done, f"{what} waited for the stalled stream"
    finally:
        is_over.set()
        stream.synchronize()


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.mark.gpu
@pytest.mark.alone
@pytest.mark.parametrize("name", ["cholesky", "lu", "matmul", "sparse", "components", "closure"])
def test_a_busy_stream_holds_up_no_other(cupy, rng, name):
    call = calls_on(cupy, "cuda", rng)[name]
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        expected = call().get()
        gc.collect()
        with stalled(cupy.cuda.Stream(non_blocking=True), name):
            result = call()
            stream.synchronize()
        assert same_bits(result.get(), expected)


@pytest.mark.gpu
@pytest.mark.alone
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_inputs_outlive_the_callers_references(cupy, library):
    """The input's memory belongs to another stream, which would take it again at once."""
    module, stream = pytest.importorskip(library), cupy.cuda.Stream(non_blocking=True)
    place = {"device": "cuda"} if library == "torch" else {}
    side = module.cuda.stream(module.cuda.ExternalStream(stream.ptr)) if place else stream

    def filled(value):
        return module.full((10**5, 1, 1), value, dtype=module.float32, **place)

    for call in (
        lambda a: tw.cholesky(a, return_info=True)[0],
        lambda a: tw.matmul(a, a) / 8,
        tw.det,
    ):
        a, spare = filled(4), [filled(0) for _ in range(9)]
        with side:
            warm = [call(a) for _ in range(2)]
            expected = float(warm[0].sum())
        del spare, warm
        cupy.cuda.Device().synchronize()
        with stalled(stream, library):
            with side:
                result = call(a)
            watched = weakref.ref(a)
            del a
            others = [filled(-1) for _ in range(4)]
            cupy.cuda.Stream.null.synchronize()
        assert float(result.sum()) == expected
        deadline = time.monotonic() + 10
        while watched() is not None:
            assert time.monotonic() < deadline, "the input is never let go"
            time.sleep(0.01)
        del others
