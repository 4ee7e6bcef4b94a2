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


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/scaling-out.md"])
def test_python_examples(page):
    for example in examples(page, "python"):
        assert "assert" in example
        exec(example, {})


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
