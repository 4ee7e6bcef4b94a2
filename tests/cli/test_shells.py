"""Completion in real shells, and the man page in a real formatter."""

import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest

CASES = [
    ("so", ["solve"]),
    ("solve a.npy --me", ["--method"]),
    ("solve --method c", ["cholesky", "complete"]),
    ("lu --piv", ["--pivot"]),
    ("eigh a.npy --eig", ["--eigenvectors"]),
    ("det --device c", ["cpu", "cuda"]),
    ("generate g", ["general", "graph"]),
    ("bench sp", ["sparse"]),
]


@pytest.fixture(autouse=True)
def no_preloaded_sanitizer(monkeypatch):
    """It would report the other programs' leaks. Ours is linked with its own."""
    monkeypatch.delenv("LD_PRELOAD", raising=False)


def needs(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def script_for(cli, shell):
    Path("_tilework").write_text(cli("completion", shell).stdout)
    return needs(shell)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [*CASES, ("solve --method = p", ["partial"]), ("scc --piv", []), ("solve -o s", [])],
)
def test_bash(cli, typed, offered):
    """Where nothing is offered, bash goes on to files."""
    ask = f"COMP_WORDS=(tilework {typed}) COMP_CWORD={len(typed.split())}; _tilework"
    command = [script_for(cli, "bash"), "-c", f'. ./_tilework; {ask}; echo "${{COMPREPLY[@]}}"']
    assert sorted(subprocess.check_output(command, text=True).split()) == offered


@pytest.mark.parametrize(("typed", "offered"), [*CASES, ("solve -o _t", ["_tilework"])])
def test_fish(cli, typed, offered):
    ask = f"function tilework; end; source _tilework; complete -C 'tilework {typed}'"
    printed = subprocess.check_output([script_for(cli, "fish"), "-Nc", ask], text=True)
    assert sorted(line.split("\t")[0] for line in printed.splitlines()) == offered


@pytest.mark.parametrize(
    "loading", ["fpath=($PWD $fpath); compinit -uD", "compinit -uD; . ./_tilework"]
)
def test_zsh(cli, loading):
    """It completes only on a terminal. A function of the command's name shows the finished line."""
    zsh = script_for(cli, "zsh")
    Path(".zshrc").write_text(
        f'autoload compinit; {loading}; tilework() {{ print "got: $*." }}; PROMPT=ready'
    )
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = {**os.environ, "ZDOTDIR": os.getcwd(), "TERM": "vt100"}
    with subprocess.Popen(
        [zsh, "-di"], env=environment, start_new_session=True, **streams
    ) as shell:
        try:
            printed = b""
            for typed, awaited in (
                (b"", b"ready"),
                (
                    b"tilework so\t--met\tch\t-o _t\t\n",
                    b"got: solve --method=cholesky -o _tilework.",
                ),
                (b"tilework gen\tbl\t\n", b"got: generate blocks."),
            ):
                os.write(ours, typed)
                while awaited not in printed:
                    assert select.select([ours], [], [], 30)[0], printed
                    printed += os.read(ours, 4096)
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)


def test_an_unknown_shell(cli):
    assert "bash" in cli("completion", "bsah", status=2).stderr.rpartition("bsah")[2]


def test_the_man_page_has_all_the_help(cli):
    command = [needs("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n"]
    page = subprocess.run(command, input=cli("manual").stdout, capture_output=True, text=True)
    assert (page.returncode, page.stderr) == (0, "")
    words = " ".join(page.stdout.split())
    for name in re.findall(r"^  (\w+) ", cli("--help").stdout, re.MULTILINE):
        for line in cli(name, "--help").stdout.splitlines()[1:]:
            assert line.endswith(":") or " ".join(line.split()) in words
