"""Puts our kernels in the place of PyTorch's, and takes them out again."""

import threading
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, Self

import torch

from ._aten import KERNELS, Declined, factors_transposes, matmul

_lock = threading.Lock()
_active: list["Acceleration"] = []
_kernels: list[Any] = []  # never freed, since another thread may be within one as it is taken out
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


def _override(library: Any, name: str, ours: Callable[..., Any], key: str, counts: bool) -> None:
    theirs = torch.library.get_kernel(f"aten::{name}", key)
    keys = torch.DispatchKeySet(getattr(torch.DispatchKey, key))
    label = name.partition(".")[0].lstrip("_")

    def kernel(*arguments: Any, **options: Any) -> Any:
        try:
            result = ours(*arguments, **options)
        except Declined:
            pass  # PyTorch's errors must not seem to come from this one
        else:
            for acceleration in _active if counts else ():
                acceleration.calls[label] += 1
            return result
        return theirs.call_boxed(keys, *arguments, **options)

    library.impl(name, torch.compiler.disable(kernel), key)
    _kernels.append(torch.library.get_kernel(f"aten::{name}", key))


def _install() -> Any:
    factors_transposes()  # asked while the kernel is still PyTorch's
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for device in ("CPU", "CUDA") if torch.version.cuda else ("CPU",):
            for name, ours in KERNELS.items():
                _override(library, name, ours, device, counts=True)
            _override(library, "matmul", matmul, f"Autograd{device}", counts=False)  # bmm counts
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
