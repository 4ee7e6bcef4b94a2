"""Devices, the thread count, and the context that each thread keeps for each stream."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from . import _native
from ._arguments import integer

CPU = -1
MOST_THREADS = 1024
MOST_CONTEXTS = 64  # per thread; a program that makes streams without end must not fill memory

Place = tuple[int, int]  # a device and a stream

thread_count = 0


@dataclass(frozen=True)
class Device:
    """A processor that tilework can use."""

    device: str  # "cpu" or "cuda:N"
    name: str
    architecture: str
    processors: int
    memory_bytes: int
    shared_memory_bytes: int


def label(device: int) -> str:
    return "cpu" if device == CPU else f"cuda:{device}"


def number(name: str) -> int:
    """Undo `label`. "cuda" is the first GPU."""
    if name == "cpu":
        return CPU
    if not re.fullmatch(r"cuda(:\d+)?", name):
        raise ValueError(f'the device must be "cpu", "cuda" or "cuda:N", not {name!r}')
    return int(name.partition(":")[2] or 0)


def devices() -> list[Device]:
    """Return the CPU, and then each GPU."""
    return [Device(label(i), *_native.describe_device(i)) for i in range(CPU, _native.gpu_count())]


def set_threads(n: int | None) -> None:
    """Set the most threads that a CPU call uses. None or 0 means the default."""
    global thread_count
    count = 0 if n is None else integer(n, "n")
    if not 0 <= count <= MOST_THREADS:
        raise ValueError(f"the thread count must be 0 to {MOST_THREADS}, not {count}")
    thread_count = count
    _native.set_xla_threads(count)


class _Contexts(dict[Place, _native.Context]):
    def __missing__(self, place: Place) -> _native.Context:
        if len(self) >= MOST_CONTEXTS:
            del self[next(iter(self))]
        return self.setdefault(place, _native.Context(*place))


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.contexts = _Contexts()


per_thread = _PerThread()
# A new context is refused with the cause, where an inherited one would reach the driver.
os.register_at_fork(after_in_child=lambda: per_thread.contexts.clear())


def context_for(place: Place) -> _native.Context:
    return per_thread.contexts[place]


@contextlib.contextmanager
def lending(context: _native.Context, workspace: object) -> Iterator[_native.Context]:
    """Let the context use an exported array as its workspace."""
    context.set_workspace(workspace)
    try:
        yield context
    finally:
        context.set_workspace(None)
