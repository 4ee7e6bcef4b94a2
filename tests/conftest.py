import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TILEWORK_BUILD", ROOT / "build"))
sys.path.insert(0, str(BUILD / "python"))
os.environ.pop("TILEWORK_DEVICE", None)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leave the GPU to other tests


def pytest_runtest_setup(item):
    import tilework as tw

    if item.get_closest_marker("gpu") and len(tw.devices()) == 1:
        pytest.skip("there is no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("TILEWORK_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"the sample data is not in {folder}; set TILEWORK_DATA")
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **options):
        command = [BUILD / "tilework", *map(str, arguments)]
        options = {"capture_output": True, "text": True, **options}
        result = subprocess.run(command, check=False, timeout=120, **options)
        assert result.returncode == status, result.stderr
        return result

    return run
