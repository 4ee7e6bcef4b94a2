"""tilework.fuse. A function is traced into a program, which the library simplifies and runs."""

from ._function import fuse

__all__ = ["fuse"]
