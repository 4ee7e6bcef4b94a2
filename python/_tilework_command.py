"""Starts the `tilework` program that a wheel holds. It stands outside the package, whose import of
NumPy would take longer than most commands do."""

import importlib.util
import os
import sys


def main() -> None:
    package = importlib.util.find_spec("tilework")
    for folder in (package and package.submodule_search_locations) or ():
        program = os.path.join(folder, "bin", "tilework")
        if os.path.exists(program):
            os.execv(program, ["tilework", *sys.argv[1:]])
    sys.exit("tilework: the package on Python's path has no program; is PYTHONPATH set?")
