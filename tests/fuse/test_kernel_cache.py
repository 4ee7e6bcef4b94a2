"""The disk cache of generated kernels, and what runs without NVRTC. Each call is a new process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tilework as tw
from fused import compile_for, kalman, tracks

pytestmark = pytest.mark.large

SCRIPT = """
import sys
import tilework as tw
from fused import assert_agree, explain, kalman, tracks

step, arguments = tw.fuse(kalman), tracks(100, 2, 1)
if sys.argv[1] == "cpu":
    print(explain(step.explain.args[0], (int(sys.argv[2]), 100_000), *arguments))
else:
    import cupy

    arguments = [cupy.asarray(x) for x in arguments]
    assert_agree(step(*arguments), kalman(*arguments))
    print(step.explain(*arguments))
"""


@pytest.fixture
def start(device, build, tmp_path):
    compile_for(tw.fuse(lambda a: a + a * a), tracks(100, 1, 1)[:1])  # which may skip the test
    path = os.pathsep.join([str(build / "python"), str(Path(__file__).parents[1] / "helpers")])
    usual = {"PYTHONPATH": path, "TILEWORK_CACHE": str(tmp_path / "new" / "folder")}

    def start(capability=90, **variables):
        command = [sys.executable, "-c", SCRIPT, device, str(capability)]
        return subprocess.Popen(
            command, env=os.environ | usual | variables, stdout=subprocess.PIPE, text=True
        )

    return start


def text_of(process):
    text = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return text


def test_concurrent_writers_leave_one_whole_file(start, tmp_path):
    texts = [text_of(process) for process in [start() for _ in range(4)]]
    assert all("fused in one kernel" in text for text in texts)
    assert len(list(tmp_path.glob("new/folder/*"))) == 1
    assert "from the disk cache" in text_of(start(TILEWORK_NVRTC="/absent"))


def test_a_damaged_file_is_replaced(start, tmp_path):
    assert "compiled by NVRTC" in text_of(start())
    (file,) = tmp_path.glob("new/folder/*")
    whole = file.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 64]) + whole[at + 1 :]
        for at in (0, 21, 99, len(whole) - 99)
    ]
    for damaged in (b"", whole[: len(whole) // 2], *flipped):
        file.write_bytes(damaged)
        assert "compiled by NVRTC" in text_of(start())
    assert "from the disk cache" in text_of(start())


@pytest.mark.parametrize("device", ["cpu"])
def test_another_setting_has_its_own_file(start, tmp_path):
    """The release and the library's headers are in the same hash as the GPU."""
    assert all("compiled by NVRTC" in text_of(start(capability)) for capability in (80, 90))
    first, second = tmp_path.glob("new/folder/*")
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    assert "compiled by NVRTC" in text_of(start())


def test_a_folder_that_cannot_be_made_is_no_error(start, tmp_path):
    (tmp_path / "new").write_text("a file")
    assert "compiled by NVRTC" in text_of(start())


@pytest.mark.parametrize(
    ("library", "cause"), [("/absent", "is absent"), ("libm.so.6", "has no nvrtc")]
)
def test_without_nvrtc_there_are_ordinary_calls(start, library, cause):
    text = text_of(start(TILEWORK_NVRTC=library))
    assert "fused in" not in text
    assert "ordinary calls: 15 steps" in text
    assert cause in text


def test_what_is_too_large_is_split():
    text = compile_for(tw.fuse(kalman), tracks(100, 16, 3))
    assert "fused in one kernel" in text
    assert "since the matrices are too large for a thread's registers" in text


def test_a_long_loop_is_split_between_its_turns():
    def turns(x, samples):
        for _ in range(12):
            x = x + 0.01 * (samples.mT @ np.exp(samples @ x))
        return x

    lines = compile_for(tw.fuse(turns), [np.ones((50, 3, 1)), np.ones((40, 3))]).splitlines()[1:]
    assert 1 < len(lines) < 8
    assert all("fused in one kernel" in line for line in lines)
    assert "from the disk cache" in lines[2]
