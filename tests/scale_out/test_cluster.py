"""A real cluster of two worker processes, on loopback.

Workers cannot import this file, so what they run is defined within the tests, and goes by value.
"""

import contextlib
import logging
import os
import re
import shutil
import signal
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import tilework as tw
import tilework.dask as twd
from distributed import Client, LocalCluster, WorkerPlugin
from graph_oracle import acyclic, graph_on
from oracle import random_spd
from sparse_oracle import arrays_of, random_matrix

pytestmark = pytest.mark.large
WORKERS, MIB = 2, 1 << 20


@contextlib.contextmanager
def cluster(folder, memory_limit=None):
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=folder,
            silence_logs=logging.CRITICAL,
        ) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        assert len({os.getpid(), *client.run(os.getpid).values()}) == WORKERS + 1
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("workers")) as connected:
        yield connected


def test_batches_and_failures_cross_processes(client, xp, host, rng):
    a = random_spd(rng, 1000, 4, np.float32)
    a[777, 2, 2] = -1
    chunks = da.from_array(a, (100, 4, 4)).map_blocks(xp.asarray)
    inverses = client.compute(twd.inv(chunks)).result()
    assert isinstance(inverses, xp.ndarray)
    np.testing.assert_array_equal(host(inverses), host(tw.inv(xp.asarray(a))))
    with pytest.raises(tw.LinAlgError, match=r"matrix 777 \(pivot 3\)") as caught:
        client.compute(twd.cholesky(chunks)).result()
    assert np.flatnonzero(caught.value.info).tolist() == [777]


def test_panels_and_graphs_made_on_workers(client, device, rng):
    a = random_matrix(rng, 400, 400, 4, 0.02)
    parts = [client.submit(tw.BlockSparse.from_dense, x) for x in np.split(a.to_dense(), 4)]
    panels = twd.RowPanels(parts, [100] * 4, 400, np.uint16)
    product = client.persist(twd.matmul(panels, panels, device=device))
    np.testing.assert_equal(arrays_of(client.compute(product).result()), arrays_of(a @ a))
    graph = client.submit(tw.Graph.from_matrix, a)
    count = twd.closure_count(graph, device=device)
    assert client.compute(count).result() == tw.closure(a).count()


def test_a_batch_from_zarr_that_no_workers_can_hold(tmp_path):
    zarr = pytest.importorskip("zarr")
    limit, n, count, chunks = 400 * MIB, 8, 1 << 15, 64
    root = tmp_path / "batch.zarr"
    a, b, x = (
        zarr.create_array(
            root / name,
            shape=(chunks * count, n, k),
            chunks=(count, n, k),
            dtype="f8",
            compressors=None,
        )
        for name, k in (("a", n), ("b", 1), ("x", 1))
    )
    assert a.nbytes > 1.25 * WORKERS * limit
    rng = np.random.default_rng(0)
    spans = [slice(first, first + count) for first in range(0, a.shape[0], count)]
    for span in spans:
        a[span], b[span] = rng.random((count, n, n)), rng.random((count, n, 1))

    with cluster(tmp_path, limit) as client:
        before = client.run(os.getpid)
        da.store(twd.solve(da.from_zarr(a), da.from_zarr(b)), x, lock=False, scheduler=client)
        assert client.run(os.getpid) == before  # none was restarted for its memory
        for status in client.run(Path("/proc/self/status").read_text).values():
            assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 < limit
    for span in spans:
        np.testing.assert_array_equal(x[span], tw.solve(a[span], b[span]))
    shutil.rmtree(root)


def solutions(rng):
    a = da.random.default_rng(0).random((16 * 20_000, 6, 6), chunks=(20_000, 6, 6))
    whole = a.compute(scheduler="synchronous")
    return twd.solve(a, a[..., :2] + 1), tw.solve(whole, whole[..., :2] + 1), np.asarray


def product(rng):
    a = random_matrix(rng, 2048, 2048, 4, 0.02)
    return twd.matmul(a, a), a @ a, arrays_of


def pairs(rng):
    graph = graph_on("cpu", acyclic(rng, 20_000), 20_000)
    return twd.closure_count(graph, memory=MIB), tw.closure(graph).count(), int


@pytest.mark.parametrize("work", [solutions, product, pairs])
def test_a_worker_is_killed_mid_run(tmp_path, rng, work):
    lazy, expected, contents = work(rng)
    victim = tmp_path / "victim"

    class KillsOneWorker(WorkerPlugin):
        """The first to start a fourth task dies in it, and takes its finished results along."""

        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started == 4:
                with contextlib.suppress(FileExistsError):
                    victim.symlink_to(str(os.getpid()))
                    os.kill(os.getpid(), signal.SIGKILL)

    with cluster(tmp_path) as client:
        client.register_plugin(KillsOneWorker())
        workers = client.run(os.getpid).values()
        found = lazy.compute(scheduler=client)
        assert int(victim.readlink().name) in workers
    np.testing.assert_equal(contents(found), contents(expected))
