"""C, C++ and Fortran programs against what `cmake --install` gives, after that has been moved."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.install
EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "minimal.c"
SOLVED = "tilework 0.1.0 solved 3 of 3 systems"
LANGUAGES = pytest.mark.parametrize(
    ("language", "compiler", "source"), [("C", "cc", "user.c"), ("CXX", "c++", "user.cpp")]
)


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", build, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def libraries(prefix):
    return next(prefix.glob("lib*/**/libtilework.so")).parent


def test_the_files_and_the_command(run, prefix, libraries):
    names = {path.name for path in libraries.iterdir()}
    assert {"libtilework.a", "libtilework.so.0", "cmake", "pkgconfig"} <= names
    assert sorted(path.name for path in prefix.glob("include/*")) == [
        "tilework",
        "tilework.F90",
        "tilework.h",
        "tilework_device.cuh",
    ]
    program = prefix / "bin" / "tilework"
    assert str(prefix) in run("ldd", program)
    for path, arguments in {
        "man/man1/tilework.1": "manual",
        "bash-completion/completions/tilework": "completion bash",
        "zsh/site-functions/_tilework": "completion zsh",
        "fish/vendor_completions.d/tilework.fish": "completion fish",
    }.items():
        assert (prefix / "share" / path).read_text() == run(program, *arguments.split())
    assert "MIT License" in (prefix / "share/doc/tilework/LICENSE").read_text()


def test_the_static_library_takes_no_other_names(run, libraries):
    """Mangled names are those of templates and kernels."""
    rows = map(
        str.split, run("nm", "-g", "--defined-only", libraries / "libtilework.a").splitlines()
    )
    names = [row[2] for row in rows if len(row) == 3 and row[1] not in "VW"]
    assert [name for name in names if not name.lower().startswith(("tw_", "twi_", "_"))] == []


@LANGUAGES
@pytest.mark.parametrize("target", ["tilework", "static"])
def test_find_package(run, prefix, tmp_path, language, compiler, source, target):
    shutil.copy(EXAMPLE, tmp_path / source)
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(user {language})\n"
        f"find_package(tilework 0.1 REQUIRED {'static' * (target == 'static')})\n"
        f"add_executable(user {source})\ntarget_link_libraries(user tilework::{target})\n"
    )
    run("cmake", "-S.", "-Bbuilt", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "built")
    assert SOLVED in run("built/user")
    assert ("libtilework" in run("ldd", "built/user")) == (target == "tilework")


@LANGUAGES
@pytest.mark.parametrize("is_static", [False, True])
def test_pkg_config(run, libraries, tmp_path, language, compiler, source, is_static):
    shutil.copy(EXAMPLE, tmp_path / source)
    question = "pkg-config", "--cflags", "--libs", *["--static"] * is_static, "tilework = 0.1.0"
    flags = run(*question, PKG_CONFIG_PATH=libraries / "pkgconfig")
    if is_static:
        flags = flags.replace("-ltilework", "-l:libtilework.a")
    run(compiler, "-Wall", "-Wextra", "-Werror", "-pedantic", source, "-o", "user", *flags.split())
    assert SOLVED in run("./user", LD_LIBRARY_PATH="" if is_static else libraries)


@pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")
def test_fortran_as_the_manual_builds_it(run, prefix, libraries, tmp_path):
    page = (EXAMPLE.parents[1] / "docs" / "fortran.md").read_text()
    first = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)))
    (tmp_path / "solve.f90").write_text(first["fortran"])
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(user Fortran)\n" + first["cmake"]
    )
    run("cmake", "-S.", "-Bbuilt", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "built")
    run("built/solve")
    run("sh", "-ec", first["sh"], PKG_CONFIG_PATH=libraries / "pkgconfig")
    run("./a.out", LD_LIBRARY_PATH=libraries)
