"""What each choice of target builds, on machines whose GPUs a script stands in for."""

import os
import platform
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).resolve().parents[2]
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")


@pytest.fixture
def configure(run, tmp_path):
    def with_gpus(capabilities, *words, status=0):
        script = tmp_path / "nvidia-smi"
        script.write_text(f"#!/bin/sh\nprintf '%s\\n' {capabilities}\n")
        script.chmod(0o755)
        command = "make", "-C", ROOT, "configure", f"BUILD={tmp_path}/built", *words
        path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
        return run(*command, status=status, PATH=path, MAKEFLAGS="", GPU="")

    return with_gpus


@pytest.mark.parametrize("capabilities", ["'No devices were found'", "7.5"])
def test_no_usable_gpu_means_no_cuda_and_one_instruction_set(configure, tmp_path, capabilities):
    assert "for this machine alone" in configure(capabilities)
    commands = (tmp_path / "built" / "compile_commands.json").read_text()
    assert ".cu" not in commands
    assert sum(f"TWI_ISA={isa}" in commands for isa in ("portable", "avx2", "avx512")) == 1


@needs_nvcc
def test_the_gpus_that_are_present_and_then_a_named_one(configure):
    assert "GPU code: sm_86, sm_90a." in configure("8.6 9.0 7.5 9.0")
    printed = configure("8.6", "GPU=h100")
    assert "for another machine. CPU code: " in printed
    assert ("avx2, avx512." if platform.machine() == "x86_64" else "portable.") in printed
    assert "GPU code: sm_90a." in printed


def test_named_architectures_do_not_overrule_none(configure):
    printed = configure("9.0", "GPU=none", "CMAKE_FLAGS=-DCMAKE_CUDA_ARCHITECTURES=80")
    assert "CPU only" in printed
    assert "CPU code: portable" in printed


@pytest.mark.parametrize(("name", "cause"), [("voodoo", "is unknown"), ("7.5", "8.0 or later")])
def test_a_wrong_name(configure, name, cause):
    assert cause in configure("", f"GPU={name}", status=2)
