"""Forked children, the pool of threads, containers' quotas, and jobs of several processes."""

import os
import socket
import subprocess
import sys

import pytest


@pytest.fixture
def python(build):
    def start(script, *arguments, before=(), **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
        env = {**inherited, "PYTHONPATH": str(build / "python"), **variables}
        command = [*before, sys.executable, "-c", script, *map(str, arguments)]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)

    return start


def output_of(process):
    with process:
        try:
            return process.communicate(timeout=100)[0].strip()
        finally:
            process.kill()


IMPORTS_AFTER_FORK = """
import ctypes, os, signal, sys
if sys.argv[1] == "True":
    work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(work, None, 4, 0)
if os.fork() == 0:
    signal.alarm(30)
    import numpy as np, tilework as tw
    a = np.tile(np.eye(8), (10**5, 1, 1))
    before = len(os.listdir("/proc/self/task"))
    assert (tw.inv(a) == a).all()
    print(len(os.listdir("/proc/self/task")) - before + 1, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.parametrize(("parent_used_openmp", "threads"), [(True, "1"), (False, "4")])
def test_a_child_that_first_imports_us_after_a_fork(python, parent_used_openmp, threads):
    assert output_of(python(IMPORTS_AFTER_FORK, parent_used_openmp, OMP_NUM_THREADS="4")) == threads


FORKS_WITHIN_A_COUNT = """
import os, signal, sys, threading, numpy as np, tilework as tw
n = int(sys.argv[1])
path = tw.Graph.from_edges(np.arange(n - 1), np.arange(1, n))
def keep_counting():
    while is_counting:
        closure.count()
for _ in range(5):
    closure, is_counting = tw.closure(path, path="sparse"), True
    threads = [threading.Thread(target=keep_counting) for _ in range(int(sys.argv[2]))]
    for thread in threads:
        thread.start()
    if os.fork() == 0:
        signal.alarm(60)
        os._exit(closure.count() != n * (n - 1) // 2)
    is_counting = False
    for thread in threads:
        thread.join()
    if os.wait()[1]:
        os._exit(1)
print(closure.is_whole)
"""


@pytest.mark.parametrize(
    ("nodes", "threads", "is_whole"), [(1000, 1, "True"), (1000, 4, "True"), (10**6, 1, "False")]
)
def test_a_child_counts_a_closure_that_other_threads_were_counting(
    python, nodes, threads, is_whole
):
    """The first count of the long path fills a table, and the fork leaves it part garbage."""
    process = python(FORKS_WITHIN_A_COUNT, nodes, threads, MALLOC_PERTURB_="200")
    assert output_of(process) == is_whole


FORKS_WITHIN_A_SEARCH_BY_NAME = """
import os, signal, threading, tilework as tw
has_begun, has_forked = threading.Event(), threading.Event()
class Name(str):
    def __hash__(self):
        if threading.current_thread() is thread:
            has_begun.set()
            has_forked.wait()
        return str.__hash__(self)
graph = tw.Graph.from_edges([0], [1])
graph.names = [Name("a"), Name("b")]
closure = tw.closure(graph)
thread = threading.Thread(target=closure.reaches, args=("a", "b"))
thread.start()
has_begun.wait()
if os.fork() == 0:
    signal.alarm(30)
    print(closure.reaches("a", "b"), closure.reaches("b", "a"), flush=True)
    os._exit(0)
has_forked.set()
os.wait()
"""


def test_a_child_finds_names_that_another_thread_was_indexing(python):
    assert output_of(python(FORKS_WITHIN_A_SEARCH_BY_NAME)) == "True False"


FIRST_CALLS = """
import sys, numpy as np, tilework as tw
before = set(sys.modules)
tw.closure(tw.Graph.from_edges([0, 1], [1, 2])).reaches(0, 2)
tw.closure(tw.Graph.from_edges(["a"], ["b"])).reaches(["a"], "b")
tw.solve([[2]], [1], out=np.empty(1)), tw.matmul([1], [1], alpha=np.float32(2))
tw.BlockSparse.from_dense(np.eye(2)) @ [1, 2]
print(sorted(set(sys.modules) - before))
"""


def test_first_calls_import_nothing(python):
    """A child that is forked within another thread's import hangs on that import's lock."""
    assert output_of(python(FIRST_CALLS)) == "[]"


MIXED_SIZES = """
import os, sys, numpy as np, tilework as tw
tw.set_threads(int(sys.argv[1]))
before, seen = set(os.listdir("/proc/self/task")), set()
for count in (4096, 128, 256) * 5:
    a = np.tile(2 * np.eye(16), (count, 1, 1))
    assert (tw.matmul(tw.inv(a), a) == np.eye(16)).all()
    seen |= set(os.listdir("/proc/self/task"))
print(len(seen - before) + 1)
"""


@pytest.mark.parametrize("threads", ["1", "3", "16"])
def test_calls_of_mixed_sizes_start_each_thread_once(python, threads):
    assert output_of(python(MIXED_SIZES, threads, OMP_NUM_THREADS="8")) == threads


SHORT_OF_THREADS = """
import numpy as np, tilework as tw
tw.set_threads(16)
for shape in ((20_000, 16, 16), (1, 600, 600)):
    a = np.broadcast_to(2 * np.eye(shape[-1]), shape).copy()
    print((tw.matmul(tw.inv(a), a) == a / 2).all())
"""


@pytest.mark.parametrize("limit", ["1", "3"])
def test_a_team_that_is_smaller_than_asked_does_all_the_work(python, limit):
    child = python(SHORT_OF_THREADS, OMP_THREAD_LIMIT=limit, OPENBLAS_NUM_THREADS="1")
    assert output_of(child).split() == ["True", "True"]


IN_CONTAINER = """
import subprocess, os, sys
for source, target in zip(sys.argv[1:], [f"/proc/{os.getpid()}/cgroup", "/sys/fs/cgroup"]):
    subprocess.run(["mount", "--bind", source, target], check=True)
import tilework as tw
print(tw.devices()[0].processors)
"""
VERSION_1 = "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/\n"


@pytest.mark.parametrize(
    ("groups", "files", "asked", "expected"),
    [
        ("0::/\n", {"cpu.max": "100000 100000"}, {}, 1),
        ("0::/\n", {"cpu.max": "150000 100000"}, {}, 2),
        ("0::/\n", {"cpu.max": "max 100000"}, {}, 1024),
        ("0::/a/b\n", {"a/cpu.max": "5000 10000", "a/b/cpu.max": "max 100000"}, {}, 1),
        ("0::/\n", {"cpu.max": "100000 100000"}, {"OMP_NUM_THREADS": "2"}, 2),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "50000"}, {}, 1),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "50000"}, {}, 1024),
    ],
)
def test_threads_follow_the_quota(python, tmp_path, groups, files, asked, expected):
    """The child alone sees these files in the place of the system's."""
    private = ["unshare", "--map-root-user", "--mount"]
    cores = len(os.sched_getaffinity(0))
    if cores < 2 or subprocess.run([*private, "true"], check=False).returncode:
        pytest.skip("it needs two processors and a mount namespace")
    for name, text in {
        "groups": groups,
        **{f"root/{k}": f"{v}\n" for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    child = python(IN_CONTAINER, tmp_path / "groups", tmp_path / "root", before=private, **asked)
    assert int(output_of(child)) == min(expected, cores)


IN_JOB = """
import sys, jax, numpy as np, tilework as tw
jax.distributed.initialize(f"127.0.0.1:{sys.argv[1]}", 2, int(sys.argv[2]),
                           cluster_detection_method="deactivate",
                           coordinator_bind_address=f"127.0.0.1:{sys.argv[1]}")
a = jax.numpy.array([[0.0, 2], [2, 0]])
sparse = tw.BlockSparse.from_dense(a)
results = tw.inv(a), (sparse @ sparse.T).to_dense(), tw.strong_components(a)
assert all(x.device == jax.local_devices()[0] for x in results)
print("results", *(x.tolist() for x in results))
"""


@pytest.mark.large
def test_each_process_of_a_jax_job_uses_its_own_device(python):
    pytest.importorskip("jax")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    job = [python(IN_JOB, port, rank, JAX_PLATFORMS="cpu") for rank in range(2)]
    for output in [*map(output_of, job)]:
        assert "results [[0.0, 0.5], [0.5, 0.0]] [[4.0, 0.0], [0.0, 4.0]] [0, 0]" in output


def test_no_framework_is_imported(build):
    script = (
        "import sys, tilework as tw; tw.lu_factor([[2.0]]).swaps(); tw.matmul([1], [1]);"
        "assert not {'torch', 'jax'} & sys.modules.keys()"
    )
    environment = {**os.environ, "PYTHONPATH": str(build / "python")}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0
