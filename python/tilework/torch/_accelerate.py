"""Puts our kernels in the place of PyTorch's, and takes them out again."""

import threading
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, Self

import torch

from ._aten import KERNELS, factors_transposes

_lock = threading.Lock()
_active: list["Acceleration"] = []
_installed: list[Any] = []  # the library that holds the overrides, while any is active


class Acceleration:
    """`calls` counts, by operator, the calls that tilework has served while this was active."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()

    def restore(self) -> None:
        """Give PyTorch its own kernels back, once no other `accelerate` is active."""
        with _lock:
            if self in _active:
                _active.remove(self)
                if not _active:
                    _installed.pop()._destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()

    def __repr__(self) -> str:
        return f"Acceleration(active={self in _active}, calls={dict(self.calls)})"


def _override(name: str, ours: Callable[..., Any], key: str) -> Any:
    theirs = torch.library.get_kernel(f"aten::{name}", key)
    keys = torch.DispatchKeySet(getattr(torch.DispatchKey, key))
    name = name.partition(".")[0].lstrip("_")

    def kernel(*arguments: Any, **options: Any) -> Any:
        try:
            result = ours(*arguments, **options)
        except ValueError:
            pass
        else:
            for acceleration in _active:
                acceleration.calls[name] += 1
            return result
        return theirs.call_boxed(keys, *arguments, **options)

    return torch.compiler.disable(kernel)


def _install() -> Any:
    factors_transposes()  # asked while the kernel is still PyTorch's
    library = torch.library.Library("aten", "IMPL")
    keys = ("CPU", "CUDA") if torch.version.cuda else ("CPU",)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, ours in KERNELS.items():
            for key in keys:
                library.impl(name, _override(name, ours, key), key)
    return library


def accelerate() -> Acceleration:
    """Make PyTorch use tilework's kernels where they are faster, in every thread of this process.

    That is for torch.linalg's Cholesky, LU, solves, inverses and determinants, and for batched
    products of small matrices. It lasts until the `with` block ends, or until `restore()`.
    """
    acceleration = Acceleration()
    with _lock:
        if not _active:
            _installed.append(_install())
        _active.append(acceleration)
    return acceleration
