"""Describes the public interface of a build, a fact to a line, and with --add lists the new facts.

The lines are so fine that a compatible change only adds some. None may ever leave the list.
"""

import dis
import importlib.util
import inspect
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LIST = ROOT / "tests" / "interface" / "listed.txt"
# Only calls give these.
NOT_CONSTRUCTED = {"Acceleration", "ChunkError", "Closure", "GpuArray", "SparsePlan"}
OPERATORS = {"__array__", "__cuda_array_interface__", "__matmul__", "__rmatmul__"}


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def code_of(text: str) -> str:
    return " ".join(re.sub(r"/\*.*?\*/|//[^\n]*", " ", text, flags=re.S).split())


def symbols(library: Path) -> Iterator[str]:
    """Those that start with tw_internal_ serve only the project's own programs."""
    for line in output_of("nm", "--dynamic", "--defined-only", library).splitlines():
        if not line.split()[-1].startswith("tw_internal_"):
            yield f"symbol {line.split()[-1]}"


def measured(header: Path, facts: dict[str, str]) -> list[str]:
    """Return each text with the value that the compiler gives its expression."""
    prints = "".join(f'printf("{text} %g\\n", (double)({value}));' for text, value in facts.items())
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "facts.c"), Path(folder, "facts")
        source.write_text(f'#include <stdio.h>\n#include "{header}"\nint main(void) {{{prints}}}')
        output_of("cc", source, "-o", program)
        return output_of(program).splitlines()


def c_header(header: Path) -> Iterator[str]:
    code = code_of(header.read_text()).replace("TW_READS_NO_DATA ", "")
    for result, parameters in re.findall(r"TW_API ([\w *]+tw_\w+)\(([^)]*)\);", code):
        types = (
            re.sub(r"(?<=[ *])\w+$", "", each.strip()).strip() for each in parameters.split(",")
        )
        yield f"function {result}({', '.join(types)})"
    constants = re.findall(r"\b(TW_\w+)(?= = )|#define (TW_\w+) \(", code)
    facts = {f"constant {name} =": name for name in map("".join, constants)}
    for body, struct in re.findall(r"typedef struct \w+ \{(.*?)\} (\w+);", code):
        if not body.startswith(" size_t size;"):  # one that starts with its size may grow
            facts[f"struct {struct} has bytes"] = f"sizeof({struct})"
        for kind, declarators in re.findall(r"((?:const )?\w+) ([^;]+);", body):
            for stars, name, extent in re.findall(
                r"((?:\*(?:const )?)*)(\w+)(\[\w+\])?", declarators
            ):
                field = f"struct {struct}.{name}: {kind}{stars}{extent} at"
                facts[field] = f"offsetof({struct}, {name})"
    yield from measured(header, facts)


def device_header(header: Path) -> Iterator[str]:
    public = header.read_text().rpartition("// namespace detail")[2]
    code = code_of(public).replace("__device__ __forceinline__ ", "")
    for declaration in re.findall(r"template <[^>]*> [^{]*\)(?= \{)", code):
        yield f"device {declaration}"


def fortran_module(source: Path) -> Iterator[str]:
    """Callers may pass arguments by name or by place, so both must last."""
    code = re.sub(r"!.*", "", source.read_text())
    public = code.partition("\nmodule tilework\n")[2].partition("end module")[0]
    specifics = dict(re.findall(r"interface (\w+); module procedure (\w+)", code))
    for name in re.findall(r"\b(?:tw|TW)_\w+", public):
        procedure = rf"(subroutine|function) {specifics.get(name, name)}\((.*?)\)(.*?)end \1"
        found = re.search(procedure, code, re.S)
        if not found:
            yield f"fortran {name}"
            continue
        needed = []
        for place, argument in enumerate(re.findall(r"\w+", found[2]), 1):
            declaration = re.findall(rf"^ *(.*) ::.* {argument}\b", found[3], re.M)[0]
            kind = declaration.split(",")[0]
            yield f"fortran {name} takes {argument}: {kind}, as argument {place}"
            if "optional" not in declaration:
                needed.append(argument)
        yield f"fortran {found[1]} {name}({', '.join(needed)})"


def signature(name: str, function: Any) -> Iterator[str]:
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    needed = (p.name + "=" * (p.kind is p.KEYWORD_ONLY) for p in given if p.default is p.empty)
    yield f"python {name}({', '.join(needed)})"
    for place, parameter in enumerate(given, 1):
        if parameter.default is not parameter.empty:
            where = "" if parameter.kind is parameter.KEYWORD_ONLY else f", as argument {place}"
            yield f"python {name} takes {parameter.name}={parameter.default!r}{where}"


def python_class(name: str, cls: type) -> Iterator[str]:
    if cls.__name__ not in NOT_CONSTRUCTED:
        yield from signature(name, cls)
    yield f"python class {name}"
    for base in cls.__mro__:
        if not base.__module__.startswith("tilework"):
            if base is tuple or issubclass(base, Exception):
                yield f"python class {name} is a {base.__name__}"
            continue
        for key, member in vars(base).items():
            is_function = inspect.isfunction(getattr(member, "__func__", member))
            if not key.startswith("_") or key in OPERATORS:
                full = f"{name}.{key}"
                yield from signature(full, getattr(cls, key)) if is_function else [f"python {full}"]
            for step in dis.get_instructions(member) if is_function else ():
                if step.opname == "STORE_ATTR" and not step.argval.startswith("_"):
                    yield f"python {name}.{step.argval}"


def python_module(module: Any) -> Iterator[str]:
    for key in module.__all__:
        name, member = f"{module.__name__}.{key}", getattr(module, key)
        if isinstance(member, type):
            yield from python_class(name, member)
        else:
            yield from signature(name, member) if callable(member) else [f"python {name}"]


def torch_module() -> Iterator[str]:
    yield from python_module(importlib.import_module("tilework.torch"))


def command_line(program: Path) -> Iterator[str]:
    for name in re.findall(r"^  (\w+) ", output_of(program, "--help"), re.M):
        text = output_of(program, name, "--help")
        operands = text.splitlines()[0].removesuffix("[options]").split(maxsplit=3)[3:]
        for operand in "".join(operands).strip("[] ").split("|"):
            yield f"command {name} {operand}".strip()
        for letter, flag, value in re.findall(r"^  (?:(-\w),|   ) (--\S+) (\S*)", text, re.M):
            for choice in value.split("|"):
                for spelling in filter(None, (letter, flag)):
                    yield f"flag {name} {spelling} {choice}".strip()


def describe(build: Path) -> set[str]:
    sys.path.insert(0, str(build / "python"))
    return {
        *symbols(build / "libtilework.so"),
        *c_header(ROOT / "include" / "tilework.h"),
        *(fact for header in (ROOT / "include").rglob("*.cuh") for fact in device_header(header)),
        *fortran_module(ROOT / "include" / "tilework.F90"),
        *python_module(importlib.import_module("tilework")),
        *python_module(importlib.import_module("tilework.dask")),
        *command_line(build / "tilework"),
    }


def main() -> None:
    facts = describe(Path(os.environ.get("TILEWORK_BUILD", ROOT / "build")))
    if importlib.util.find_spec("torch"):
        facts.update(torch_module())
    if sys.argv[1:] == ["--add"]:
        LIST.write_text("\n".join(sorted(facts | set(LIST.read_text().splitlines()))) + "\n")
    else:
        print("\n".join(sorted(facts)))


if __name__ == "__main__":
    main()
