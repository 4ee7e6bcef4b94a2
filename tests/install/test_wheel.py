"""The wheel that `make wheel` left in dist, installed into a new environment."""

import re
import shutil
import sys
from pathlib import Path

import pytest

WHEELS = sorted(Path(__file__).resolve().parents[2].glob("dist/*manylinux*.whl"))
pytestmark = [
    pytest.mark.install,
    pytest.mark.skipif(not WHEELS, reason="`make wheel` has not been run"),
]
PRINT_OPENMP = """
import ctypes, sys
for name in sys.argv[1:]:
    __import__(name) if name == "tilework" else ctypes.CDLL(name)
import numpy as np, tilework as tw
assert np.allclose(tw.det(np.full((100_000, 1, 1), 2) * np.eye(3)), 8)
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line})
"""


@pytest.fixture
def package(run, tmp_path):
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", WHEELS[-1])
    (folder,) = tmp_path.glob("env/lib/*/site-packages/tilework")
    return folder


def test_nothing_is_sought_on_the_builders_machine(run, package):
    for name in ("bin/tilework", "lib/libtilework.so", "_native.abi3.so"):
        (paths,) = re.findall(r"Library r\w*path: \[(.*)\]", run("readelf", "-d", package / name))
        assert all(path.startswith("$ORIGIN") for path in paths.split(":"))
    assert "spd" in run("env/bin/tilework", "generate", "--help")


def test_a_process_has_one_openmp(run, package, tmp_path):
    def openmp_after(*names):
        return run("env/bin/python", "-c", PRINT_OPENMP, *names).split()

    ours = package / "lib/libgomp.so.1"
    theirs = shutil.copy(ours, tmp_path)
    assert openmp_after("tilework", "libgomp.so.1") == [str(ours)]
    assert openmp_after(theirs, "tilework") == [theirs]

    in_prefix = shutil.copy(ours, tmp_path / "env/lib")
    assert openmp_after("tilework") == [str(ours)]
    (tmp_path / "env/conda-meta").mkdir()
    assert openmp_after("tilework") == [in_prefix]
