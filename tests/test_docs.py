"""The manual's examples run."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


def python_examples():
    """Each is named for the framework that it needs, since `make test-torch` selects by name."""
    for page in (
        "README",
        *(f"docs/{x}" for x in ("python", "fused", "pytorch", "jax", "scaling-out")),
    ):
        for number, example in enumerate(examples(f"{page}.md", "python")):
            needs = next((x for x in ("torch", "jax") if f"import {x}\n" in example), "numpy")
            yield pytest.param(example, needs, id=f"{page}-{number}-{needs}")


@pytest.mark.parametrize(("example", "needs"), [*python_examples()])
def test_python_examples(example, needs):
    pytest.importorskip(needs)
    assert "assert" in example
    exec(example, {"__name__": "__main__"})


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md"])
def test_command_line_examples(page, build, tmp_path):
    script = "".join(text for text in examples(page, "sh") if text.startswith("tilework"))
    environment = {**os.environ, "PATH": f"{build}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "l.npy").exists()


@pytest.mark.parametrize(("compiler", "suffix"), [("cc", "c"), ("c++", "cpp")])
@pytest.mark.parametrize("which", range(len(examples("docs/c.md", "c"))))
def test_c_example(build, tmp_path, compiler, suffix, which):
    source, program = tmp_path / f"example.{suffix}", tmp_path / "example"
    source.write_text(examples("docs/c.md", "c")[which])
    flags = ["-Wall", "-Werror", "-pedantic", f"-I{ROOT / 'include'}", f"-L{build}", "-ltilework"]
    subprocess.run([compiler, source, "-o", program, *flags, f"-Wl,-rpath,{build}"], check=True)
    assert subprocess.run([program], check=False).returncode == 0
