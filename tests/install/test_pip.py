"""pip installs a wheel, the source archive and a git URL, each into a new environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).resolve().parents[2]
SOLVE = """
import sys, numpy as np, tilework as tw
a, b, x = map(np.load, ("a.npy", "b.npy", "x.npy"))
assert tw.__file__.startswith(sys.prefix)
assert np.allclose(x, np.linalg.solve(a, b[..., None])[..., 0], atol=1e-5)
assert np.allclose(x, tw.solve(a, b, vectors=True), atol=1e-5)
"""


@pytest.fixture
def source(tmp_path):
    """A copy of the files that git knows or would add."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "source" / name)
    return tmp_path / "source"


@pytest.fixture
def pip(run, tmp_path):
    """It builds where `make` does, relative to the sources, so that ccache can serve it."""
    run(sys.executable, "-m", "venv", "env")
    (tmp_path / "tmp").mkdir()
    usual = {"TMPDIR": tmp_path / "tmp", "CCACHE_BASEDIR": tmp_path, "SKBUILD_BUILD_DIR": "build"}
    usual |= {"CC": os.environ.get("CC", "cc"), "CXX": os.environ.get("CXX", "c++")}
    return lambda *words, **variables: run("env/bin/pip", *words, "-v", **usual, **variables)


def without_nvcc():
    folders = os.environ["PATH"].split(os.pathsep)
    kept = [folder for folder in folders if not Path(folder, "nvcc").exists()]
    if not shutil.which("cc", path=os.pathsep.join(kept)):
        return {"CMAKE_ARGS": "-DTILEWORK_CUDA=OFF"}  # they share a folder
    return {"PATH": os.pathsep.join(kept), "CUDACXX": "", "CUDA_PATH": ""}


def check_main_job(run, tmp_path, has_kernels):
    for folder in ("source", "tmp"):
        shutil.rmtree(tmp_path / folder)
    tilework = "env/bin/tilework"
    assert run(tilework, "--version") == f"tilework 0.1.0{'' if has_kernels else ' (CPU only)'}\n"
    devices = run(tilework, "devices")
    assert ("CPU only" not in devices) == has_kernels
    run(tilework, "generate", "spd", "--batch", 1000, "-o", "a.npy")
    run(tilework, "generate", "vectors", "--batch", 1000, "-o", "b.npy")
    device = "cuda" if "cuda:0" in devices else "cpu"
    run(tilework, "solve", "a.npy", "b.npy", "--vectors", "-o", "x.npy", "--device", device)
    run("env/bin/python", "-c", SOLVE)
    assert "missing.npy" in run(tilework, "det", "missing.npy", status=2)
    assert (tmp_path / "env/share/man/man1/tilework.1").read_text() == run(tilework, "manual")


def test_a_wheel(run, pip, source, tmp_path):
    pip("wheel", source, "--no-deps")
    (wheel,) = tmp_path.glob("tilework-0.1.0-cp311-abi3-linux_*.whl")
    pip("install", wheel)
    has_kernels = shutil.which("nvcc") is not None
    check_main_job(run, tmp_path, has_kernels)
    if has_kernels:
        (library,) = tmp_path.glob("env/lib/*/site-packages/tilework/lib/*")
        assert ".nv_fatbin" in run("readelf", "--sections", "--wide", library)

    assert "tilework[dask]" in run("env/bin/python", "-c", "import tilework.dask", status=1)
    pip("install", f"{wheel}[dask]")
    lazily = "import distributed, tilework.dask as twd; print(twd.det([[3]]).compute())"
    assert run("env/bin/python", "-c", lazily) == "3.0\n"
    pip("uninstall", "--yes", "tilework")
    assert list(tmp_path.glob("env/**/*tilework*")) == []


def test_the_source_archive_without_nvcc(run, pip, source, tmp_path):
    run(sys.executable, "-m", "build", "--sdist", "--outdir", ".", source)
    printed = pip("install", "--no-cache-dir", "tilework-0.1.0.tar.gz", **without_nvcc())
    assert "This build is CPU only" in printed
    check_main_job(run, tmp_path, has_kernels=False)
    on_gpu = "import tilework; tilework.Graph([], [0]).to('cuda')"
    assert "CPU only" in run("env/bin/python", "-c", on_gpu, status=1)


def test_a_git_url(run, pip, source, tmp_path):
    author = "-c user.name=test -c user.email= -c commit.gpgsign=false"
    for words in ("init", "add .", f"{author} commit -m Everything"):
        run("git", "-C", source, *words.split())
    pip("install", f"git+{source.as_uri()}", "-Ccmake.define.TILEWORK_CUDA=OFF")
    check_main_job(run, tmp_path, has_kernels=False)
