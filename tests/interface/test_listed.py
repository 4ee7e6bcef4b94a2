"""A program that was written against a release keeps working."""

import importlib.util
import re
import tomllib
from pathlib import Path

import pytest
import tilework as tw

ROOT = Path(__file__).resolve().parents[2]
SPEC = importlib.util.spec_from_file_location("interface", ROOT / "scripts" / "interface.py")
interface = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(interface)
LISTED = set(interface.LIST.read_text().splitlines())
NEED_TORCH = {x for x in LISTED if " tilework.torch." in x}


@pytest.fixture(scope="module")
def facts(build):
    pytest.importorskip("dask")
    return interface.describe(build)


def test_nothing_is_removed_or_changed(facts):
    assert sorted(LISTED - NEED_TORCH - facts) == []


def test_everything_is_listed(facts):
    assert sorted(facts - LISTED) == [], (
        "if these are meant to last, run scripts/interface.py --add"
    )


def test_the_module_for_pytorch_is_as_listed(torch):
    assert {*interface.torch_module()} == NEED_TORCH


def test_just_the_header_is_exported(facts):
    declared = {re.search(r"(\w+)\(", x)[1] for x in facts if x.startswith("function ")}
    assert declared == {x.split()[1] for x in facts if x.startswith("symbol ")}


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("    int32_t rank;", "    int64_t rank;", True),
        ("int64_t nodes, edges;", "int64_t edges, nodes;", True),
        ("} tw_bits;", "int more; } tw_bits;", True),
        ("TW_UPPER = 1", "TW_UPPER = 2", True),
        ("tw_context *context, int threads", "tw_context *context, long threads", True),
        ("tw_context *context, int threads", "tw_context *context, int count", False),
        ("} tw_closure_options;", "int more; } tw_closure_options;", False),
        ("TW_BOOL = 5", "TW_BOOL = 5, TW_F16 = 6", False),
    ],
)
def test_which_changes_to_the_header_are_breaks(tmp_path, old, new, breaks):
    header, changed = ROOT / "include" / "tilework.h", tmp_path / "tilework.h"
    assert old in header.read_text()
    changed.write_text(header.read_text().replace(old, new))
    assert bool({*interface.c_header(header)} - {*interface.c_header(changed)}) == breaks


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda a, b=1, *, c=2, d=3: None, False),
        (lambda a, b=1, c=2: None, True),
        (lambda a, d=0, b=1, *, c=2: None, True),
        (lambda a, b=1, *, c=2, d: None, True),
        (lambda a, b=2, *, c=2: None, True),
        (lambda x, b=1, *, c=2: None, True),
    ],
)
def test_which_changes_to_a_signature_are_breaks(changed, breaks):
    before = {*interface.signature("f", lambda a, b=1, *, c=2: None)}
    assert bool(before - {*interface.signature("f", changed)}) == breaks


def test_the_versions_agree(cli):
    packaged = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    built = re.search(r"project\(tilework VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert packaged == built == tw.__version__ == cli("--version").stdout.split()[1]
