"""The Fortran module, compiled as its users compile it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MODULE = ROOT / "include" / "tilework.F90"
PAGE = (ROOT / "docs" / "fortran.md").read_text()
STRICT = "-std=f2018", "-pedantic", "-Wall", "-Wextra", "-Werror"


def output_of(*command, **options):
    """A preloaded sanitizer would only slow the compilers down."""
    if command[0] in ("gfortran", "cc"):
        options["env"] = {**os.environ, "LD_PRELOAD": ""}
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fortran")
    output_of("gfortran", *STRICT, "-O2", "-fcheck=bounds", "-c", MODULE, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def compiled(folder, build):
    def compile_program(source, *flags):
        libraries = "tilework.o", f"-L{build}", "-ltilework", f"-Wl,-rpath,{build}"
        output_of("gfortran", *STRICT, *flags, source, *libraries, "-o", source.stem, cwd=folder)
        return folder / source.stem

    return compile_program


@pytest.fixture(scope="module")
def edges(compiled):
    """Newer compilers warn of the array of assumed size that it passes on purpose."""
    return compiled(HERE / "edges.f90", "-fopenmp", "-Wno-error")


@pytest.mark.parametrize("kind", ["real32", "real64"])
@pytest.mark.parametrize("field", ["real", "complex"])
def test_answers(compiled, field, kind):
    """The program assigns complex numbers to whichever type it has."""
    flags = f"-DSCALAR={field}(WP)", f"-DWP={kind}", "-Wno-conversion"
    program = compiled(HERE / "answers.F90", *flags)
    for layout in ("block", "strided", "reversed"):
        assert output_of(program, layout) == "right\n"


def test_unusual_arrays_and_errors(edges):
    for case in ("bounds", "components", "batch_axes", "empty", "arguments", "failures"):
        assert output_of(edges, case) == "right\n"


def test_contexts(edges):
    assert output_of(edges, "contexts") == output_of(edges, "threads") == "right\n"


def test_an_error_without_stat_stops_the_program(edges):
    for case, message in {
        "bad_shape": "tw_lu_solve: a has shape (3, 2, 2) and b has shape (3, 1)",
        "bad_matrix": "tw_cholesky: 3 of 3 matrices failed (not positive definite)",
    }.items():
        result = subprocess.run([edges, case], capture_output=True, text=True, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert message in result.stderr


def test_mixed_kinds_do_not_compile(folder, tmp_path):
    source = tmp_path / "mixed.f90"
    source.write_text(
        "use tilework\ntype(tw_context) :: c\nreal :: a(2, 2)\ndouble precision :: b(2)\n"
        "call tw_lu_solve(c, a, b)\nend\n"
    )
    command = "gfortran", "-fsyntax-only", source
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert "no specific subroutine" in result.stderr


def test_the_example(compiled):
    program = compiled(ROOT / "examples" / "elements.f90", "-O2")
    assert output_of(program).startswith("projected onto 10000 elements")


def test_the_manuals_programs(compiled, tmp_path):
    programs = re.findall(r"```fortran\n(.*?)```", PAGE, re.DOTALL)
    assert programs
    for text in programs:
        assert "error stop" in text
        (tmp_path / "manual.f90").write_text(text)
        output_of(compiled(tmp_path / "manual.f90"))


def test_the_manual_has_each_calls_arguments():
    declared = re.findall(r"tw_(\w+); module procedure (\w+)", MODULE.read_text())
    assert declared
    for name, specific in declared:
        listed = re.search(rf"\| `tw_{name}` \| `(.*?)`", PAGE)[1]
        arguments = re.sub(r"[][]", "", listed)
        pattern = rf"subroutine {specific}\(context, {arguments}, (info, )?stat\)"
        assert re.search(pattern, MODULE.read_text())


def mirror():
    return re.search(r"module tilework_c\n(.*?)end module", MODULE.read_text(), re.DOTALL)[1]


def test_constants_and_structs_are_those_of_the_header(compiled, tmp_path):
    facts = [(name, name) for name in re.findall(r"\b(TW_\w+) = ", mirror())]
    variables = ""
    for struct, body in re.findall(r"bind\(c\) :: (\w+)\n(.*?)end type", mirror(), re.DOTALL):
        x = f"a_{struct}"
        variables += f"type({struct}), target :: {x}\n"
        facts.append((f"sizeof({struct})", f"c_sizeof({x})"))
        for field in re.findall(r":: (\w+)", body):
            offset = f"transfer(c_loc({x}%{field}), 0_8) - transfer(c_loc({x}), 0_8)"
            facts.append((f"offsetof({struct}, {field})", offset))
            facts.append((f"sizeof((({struct} *)0)->{field})", f"c_sizeof({x}%{field})"))
    assert len(facts) > 80
    prints = "".join(f"print '(i0)', &\nint({value})\n" for _, value in facts)
    (tmp_path / "facts.f90").write_text(f"use tilework_c\n{variables}{prints}end\n")
    values = output_of(compiled(tmp_path / "facts.f90")).split()
    prints = "".join(f'printf("%d\\n", (int){value});' for value, _ in facts)
    source = f"#include <stdio.h>\n#include <tilework.h>\nint main(void) {{{prints}}}"
    output_of("cc", f"-I{MODULE.parent}", "-xc", "-", "-o", tmp_path / "facts", input=source)
    wanted = output_of(tmp_path / "facts").split()
    assert dict(zip(facts, values, strict=True)) == dict(zip(facts, wanted, strict=True))


def test_interfaces_are_those_of_the_header(tmp_path):
    """gfortran prints them as C, in which all pointers are alike and an enum is an int."""

    def passed_as(declaration):
        kind = "pointer" if "*" in declaration else declaration.removeprefix("const ").split()[0]
        return {"tw_status": "int", "size_t": "long", "int64_t": "long"}.get(kind, kind)

    def prototypes(text):
        found = re.findall(r"^(?:TW_API )?([\w *]+?)(tw_\w+) ?\(([^)]*)\);", text, re.MULTILINE)
        return {
            name: [passed_as(each.strip()) for each in (result, *parameters.split(","))]
            for result, name, parameters in found
        }

    (tmp_path / "c.f90").write_text(f"module tilework_c\n{mirror()}end module\n")
    printed = output_of("gfortran", "-fc-prototypes", "-fsyntax-only", "c.f90", cwd=tmp_path)
    ours, header = prototypes(printed), prototypes(MODULE.with_suffix(".h").read_text())
    assert len(ours) == mirror().count("bind(c, name=")
    assert ours == {name: header[name] for name in ours}
