"""Whatever fails, a command gives a status and a message, and leaves the folder as it was."""

import contextlib
import io
import itertools
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tilework as tw
from oracle import random_spd
from sparse_oracle import random_matrix

RUNS = [
    "cholesky a.txt.gz -o out.txt.gz --info info.npy",
    "lu a.npy --pivot complete -o out.npy --rows info.npy --rank ranks.tsv",
    "solve a.npy b.npy --factored --rows p.npy -o out.npy",
    "solve s.mtx t.csv --blocks 3 -o out.mtx",
    "inverse large.npy -o out.npy",
    "det a.npy --log -o out.mtx",
    "svd a.npy -o out.npy --left u.npy --right vh.npy",
    "matmul t.csv t.csv --add t.csv -o out.csv",
    "matmul s.blk s.blk -o out.blk",
    "matmul s.mtx s.blk -o out.mtx",
    "matmul s.mtx s.mtx -o out.npy",
    "matmul t.csv s.mtx -o out.npy",
    "scc names.csv -o out.csv --dot out.dot",
    "scc s.mtx --matrix --steps 2 -o out.npy",
    "closure numbers.txt -o out.tsv",
    "closure t.csv --input matrix --steps 2 -o out.mtx",
    "convert s.mtx out.blk",
    "convert s.blk out.csv",
    "convert large.npy out.npy --dtype f64",
    "generate spd -n 20 -o out.txt",
    "generate blocks -o out.blk",
    "generate graph --shape rmat -o out.txt",
]


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if not path.is_symlink()}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(2)
    a, sparse = random_spd(rng, 50, 3, np.float32), random_matrix(rng, 12, 12, 3, 1)
    arrays = {"a.txt.gz": a, "b.npy": a, "p.npy": np.tile([2, 0, 1], (50, 1)), "s.blk": sparse}
    arrays |= {"s.mtx": sparse, "t.csv": sparse, "large.npy": np.tile(a, (10_000, 1, 1))}
    for name, array in arrays.items():
        tw.save(folder / name, array)
    np.save(folder / "a.npy", np.asfortranarray(a))
    (folder / "names.csv").write_text(
        "from,to\n" + "".join(f"é{i},é{i * i % 50}\n" for i in range(50)), "utf-16"
    )
    (folder / "numbers.txt").write_text("".join(f"{i} {i * i % 50}\n" for i in range(50)))
    return folder


@pytest.fixture
def prepare(cli, inputs):
    """Links the inputs into the folder, and puts old files in the place of a run's outputs."""
    for path in inputs.iterdir():
        Path(path.name).symlink_to(path)

    def write_old_files(run):
        for name in re.findall(r"(?:out|info|ranks)\.\S+", run):
            Path(name).write_text("old")
        return files()

    return write_old_files


@pytest.mark.parametrize("run", [*RUNS, "show s.blk", "show names.csv", "show a.npy"])
def test_each_allocation_fails_in_turn(cli, build, prepare, run):
    preloaded = f"{build / 'libfailing_allocator.so'} {os.environ.get('LD_PRELOAD', '')}"
    command, printed = [build / "tilework", *run.split()], cli(*run.split()).stdout
    expected = files()
    for which in itertools.count(1):
        before = prepare(run)
        env = {**os.environ, "LD_PRELOAD": preloaded, "FAIL_ALLOCATION": str(which)}
        env["LSAN_OPTIONS"] = "detect_leaks=0"  # it would take the loader's blocks for ours
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        said = f"allocation {which}: {result}"
        assert result.stderr.endswith(" 0 live\n"), said
        if result.returncode == 0:
            assert (files(), result.stdout) == (expected, printed), said
        else:
            assert (result.returncode, result.stdout, files()) == (3, "", before), said
            assert re.search("tilework: .*(memory|allocate)", result.stderr), said
        if ": 0 to go" not in result.stderr:
            break
    assert which > 2


@pytest.mark.parametrize("run", RUNS)
def test_the_disk_fills(cli, prepare, run):
    cli(*run.split())
    largest = max(map(len, files().values()))
    before = prepare(run)
    for room in (0, largest // 2, largest - 1):

        def limit_files(room=room):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        assert "cannot write" in cli(*run.split(), preexec_fn=limit_files, status=3).stderr
        assert files() == before
    full = re.sub(r"out\.\S+", "/dev/full", run, count=1)
    assert "/dev/full: No space left on device" in cli(*full.split(), status=3).stderr
    assert files() == before


@pytest.mark.parametrize("run", [*RUNS, "show s.blk", "devices", "bench lu -n 2 --batch 9", "-h"])
def test_the_pipe_closes(cli, prepare, run):
    before, (reader, writer) = prepare(run), os.pipe()
    os.close(reader)
    piped = re.sub(r"out\.\S+", "-", run, count=1).split()
    result = cli(*piped, capture_output=False, stdout=writer, stderr=subprocess.PIPE, status=3)
    os.close(writer)
    assert result.stderr.count("cannot write standard output: Broken pipe") == 1
    assert files() == before


def bytes_written(process):
    sizes = [0]
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            sizes += [link.stat().st_size] * (link.readlink().parent == Path.cwd())
    return max(sizes)


def has_unnamed_files():
    with contextlib.suppress(OSError):
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
        return True
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_comes_in_the_middle_of_writing(build, device, prepare, number):
    before, content = prepare("out.npy info.npy"), io.BytesIO()
    np.save(content, np.tile(np.eye(4, dtype=np.float32), (600_000, 1, 1)))
    command = [
        build / "tilework",
        *["inverse", "-", "-o", "out.npy", "--info", "info.npy", "--device"],
        device,
    ]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}

    def expect_signals():
        for ending in (signal.SIGINT, signal.SIGHUP):
            signal.signal(ending, signal.SIG_DFL)

    with subprocess.Popen(command, **pipes, preexec_fn=expect_signals) as process:
        process.stdin.write(content.getvalue()[:-1])
        deadline = time.monotonic() + 60
        while bytes_written(process) < 2**20:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait() == -number
        assert process.stderr.read() == b"tilework: interrupted\n" * (number != signal.SIGKILL)
    may_stay = number == signal.SIGKILL and not has_unnamed_files()
    assert {k: v for k, v in files().items() if not (may_stay and k.startswith("."))} == before
