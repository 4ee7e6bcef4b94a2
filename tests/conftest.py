import contextlib
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TILEWORK_BUILD", ROOT / "build"))
sys.path.insert(0, str(BUILD / "python"))
os.environ.pop("TILEWORK_DEVICE", None)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leave the GPU to other tests
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
IS_SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(tmp_path_factory):
    """Generated kernels are compiled anew, and are not left in the user's cache."""
    os.environ["TILEWORK_CACHE"] = str(tmp_path_factory.mktemp("kernels"))


def pytest_itemcollected(item):
    if "torch" in item.fixturenames:  # so that `-k torch` finds it
        item.extra_keyword_matches.add("torch")


def pytest_runtest_setup(item):
    import tilework as tw

    if item.get_closest_marker("gpu") and len(tw.devices()) == 1:
        pytest.skip("there is no GPU")
    if item.get_closest_marker("alone") and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("it needs the GPU to itself; run pytest -m alone")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture(params=[np.complex64, np.complex128])
def complex_dtype(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64, np.complex64, np.complex128])
def any_dtype(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jit_trace(torch):
    """PyTorch 2.16 has only the private name."""
    return torch.jit._trace.trace


@pytest.fixture(
    params=[
        ("torch", "cpu"),
        ("jax", "cpu"),
        *(pytest.param((name, "cuda"), marks=pytest.mark.gpu) for name in ("torch", "cupy", "jax")),
    ],
    ids="-".join,
)
def transfers(request):
    """Functions to take a NumPy array to the library and back."""
    name, device = request.param
    module = pytest.importorskip(name)
    if name == "torch":
        return lambda x: module.tensor(x, device=device), lambda x: x.cpu().numpy()
    if name == "cupy":
        return module.array, module.asnumpy
    return lambda x: module.device_put(x, module.devices(device)[0]), np.asarray


@pytest.fixture
def xp(device):
    return np if device == "cpu" else pytest.importorskip("cupy")


@pytest.fixture
def force(device):
    """Names a family's kernel or an instruction set for the rest of the test."""
    from kernels import forcing

    with contextlib.ExitStack() as stack:
        yield lambda family=None, kernel=None, isa=None: stack.enter_context(
            forcing(device, family, kernel, isa)
        )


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
def cap_memory():
    """Gives a function for a child process to call."""
    if IS_SANITIZED:
        pytest.skip("the address sanitizer needs terabytes of addresses")
    return lambda size, kind=resource.RLIMIT_AS: lambda: resource.setrlimit(kind, (size, size))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    checks = "exitcode=99:allocator_may_return_null=1:verify_asan_link_order=0"
    monkeypatch.setenv("ASAN_OPTIONS", checks)  # with leaks, unlike in Python
    monkeypatch.setenv("UBSAN_OPTIONS", "exitcode=99")

    def run(*arguments, status=0, **options):
        command = [BUILD / "tilework", *map(str, arguments)]
        options = {"capture_output": True, "text": True, **options}
        result = subprocess.run(command, check=False, timeout=120, **options)
        assert result.returncode in np.atleast_1d(status), (arguments, result.stderr)
        return result

    return run
