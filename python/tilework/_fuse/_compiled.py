"""A program within the library, and its calls on plain arrays."""

import functools
import importlib.util
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _devices, _native
from .._batched import mixed_devices
from .._errors import LinAlgError, describe_failures
from .._libraries import ON_CPU, Library, Shape
from .._libraries._base import DTYPES, INT32
from .._operations import RAISE

ALIGNMENT = 64  # of workspace


@functools.cache
def suggest_nvrtc() -> None:
    """The loader does not look in the pip package's folder."""
    nvidia = importlib.util.find_spec("nvidia")
    for folder in (nvidia and nvidia.submodule_search_locations) or ():
        for path in Path(folder).glob("*/lib/libnvrtc.so.*"):
            _native.suggest_nvrtc(os.fsencode(path))


@functools.lru_cache(1024)
def batch_of(batches: tuple[Shape, ...]) -> Shape:
    try:
        return np.broadcast_shapes(*batches)
    except ValueError:
        listed = ", ".join(str(tuple(shape)) for shape in dict.fromkeys(batches) if shape)
        raise ValueError(f"the arguments' batch axes do not broadcast: {listed}") from None


class Compiled:
    def __init__(
        self,
        words: NDArray[np.int64],
        dtypes: Sequence[np.dtype[Any]],
        inputs: Sequence[Shape],
        outputs: Sequence[Shape],
        failure: str | None,
    ) -> None:
        """The types are those of the inputs, and then of the outputs."""
        self.words, self.dtypes, self.failure = words, dtypes, failure
        self.inputs, self.outputs = inputs, list(zip(outputs, dtypes[len(inputs) :], strict=True))
        self.results = [(item, DTYPES.index(dtype, 1)) for item, dtype in self.outputs]
        self.item_bytes = sum(math.prod(item) * dtype.itemsize for item, dtype in self.outputs)
        self.handle = _devices.context_for(ON_CPU).program_create(words)
        suggest_nvrtc()

    def _batch(self, arrays: Sequence[Any]) -> Shape:
        pairs = zip(arrays, self.inputs, strict=True)
        return batch_of(tuple(x.shape[: x.ndim - len(item)] for x, item in pairs))

    def _described(self, shape: Shape, dtype: np.dtype[Any], by_columns: bool = False) -> object:
        """The export of a dense array that has no memory."""
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        if by_columns:
            strides[-2:] = 1, shape[-2]
        return 0, dtype.kind, dtype.itemsize, tuple(shape), tuple(strides), dtype.itemsize

    def workspace_for(
        self, context: _native.Context, shapes: Sequence[Any], by_columns: int
    ) -> int:
        """For dense arrays. The statuses' shape comes last, and by_columns has a bit for each."""
        operands = (
            self._described(x, self.dtypes[i], bool(by_columns >> i & 1))
            for i, x in enumerate(shapes[:-1])
        )
        return context.program_workspace(self.handle, 0, tuple(operands))

    def explain(self, library: Library, inputs: Sequence[Any], *gpu: int) -> str:
        """`gpu` is the capability and shared memory of a GPU to compile for instead."""
        batch, context = self._batch(inputs), _devices.context_for(library.place(inputs[0]))
        outputs = (self._described((*batch, *item), dtype) for item, dtype in self.outputs)
        operands = *map(library.export, inputs), *outputs
        return context.program_explain(self.handle, _devices.thread_count, operands, *gpu)

    def run(self, library: Library, statuses: int, *inputs: Any) -> list[Any]:
        """Return the outputs, and then the statuses or None."""
        like, batch, threads = inputs[0], self._batch(inputs), _devices.thread_count
        place = library.place(like)
        for x in inputs:
            if library.device(x) != place[0]:
                raise mixed_devices(place, library.device(x), "another", "one argument")
        on_gpu, context = place != ON_CPU, _devices.context_for(place)
        size = math.prod(batch) * self.item_bytes
        if not on_gpu and not _native.host_can_hold(size):
            raise MemoryError(f"the results for a batch of shape {batch} need {size:,} bytes")
        outputs = [
            library.new_result(like, (*batch, *item), library.dtypes[number])
            for item, number in self.results
        ]
        if statuses:
            outputs.append(library.new_result(like, batch, library.dtype_for(INT32)))
        operands = tuple(map(library.export, (*inputs, *outputs)))
        waits, borrows = statuses == RAISE, on_gpu and library.lends_workspace
        size = context.program_workspace(self.handle, threads, operands) if borrows else 0
        if size:
            count = (size + ALIGNMENT) // self.dtypes[0].itemsize + 1
            workspace = library.new_result(like, (count,), like.dtype)
            with _devices.lending(context, library.export(workspace)):
                failures = context.program_run(self.handle, threads, operands, waits)
        else:
            failures = context.program_run(self.handle, threads, operands, waits)
        if on_gpu and not waits:
            library.keep_alive(context, *inputs, operands[: len(inputs)])
        outputs = [library.finish(x, like) for x in outputs]
        if failures:
            message = describe_failures(library.to_numpy(outputs[-1]), str(self.failure))
            raise LinAlgError(message, outputs[-1])
        return [*outputs[: len(self.outputs)], outputs[-1] if statuses and not waits else None]
