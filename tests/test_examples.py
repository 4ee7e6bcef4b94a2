"""The examples check their own answers. CTest runs those in C and CUDA."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def output_of(build, script, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(build / "python")}
    command = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.check_output(command, env=environment, text=True)


@pytest.mark.large
@pytest.mark.parametrize("script", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_example(build, script):
    if script == "stiff_chemistry.py":
        pytest.importorskip("diffrax")
    assert output_of(build, script)


@pytest.mark.gpu
def test_multigrid_on_a_gpu(build):
    pytest.importorskip("cupy")
    assert output_of(build, "multigrid.py", "--gpu") == output_of(build, "multigrid.py")


def test_cycles_in_ones_own_list(build, tmp_path):
    (tmp_path / "needs.txt").write_text("3 1\n1 2\n2 1\n")
    assert output_of(build, "dependency_cycles.py", tmp_path / "needs.txt") == "cycle: 1, 2\n"
