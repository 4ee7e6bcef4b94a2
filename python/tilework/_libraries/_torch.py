"""PyTorch's tensors."""

import contextlib
import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch._C._dynamo import guards
from torch.compiler import is_dynamo_compiling
from torch.utils._pytree import register_pytree_node

from .. import _native
from .._cached import cached_property
from .._devices import MOST_CONTEXTS, Place, label
from ._base import (
    COMPLEX64,
    COMPLEX128,
    CONTAINERS,
    DTYPES,
    FLOAT32,
    FLOAT64,
    ON_CPU,
    PAST_ANY_INDEX,
    Library,
    Shape,
    not_integer,
)
from ._torch_transforms import (
    is_recorded,
    is_traced,
    needs_gradient,
    refuse,
    refuse_derivative,
    refuse_result,
)


@functools.cache
def _framework() -> Any:
    """An import statement takes a microsecond, even the second time."""
    return importlib.import_module("..torch._operators", __package__).PYTORCH


def strides_of(shape: Any, by_columns: bool = False) -> tuple[int, ...]:
    if by_columns:
        *batch, col, row = strides_of((*shape[:-2], shape[-1], shape[-2]))
        return *batch, row, col
    return tuple(math.prod(max(size, 1) for size in shape[i + 1 :]) for i in range(len(shape)))


_dense_strides = functools.lru_cache(strides_of)


class Torch(Library):
    name = "PyTorch"
    lends_workspace = True

    def __init__(self) -> None:
        self.dtypes = [None, *map(self.dtype_for, DTYPES[1:])]
        self.int32, self.strided = torch.int32, torch.strided
        self.floats = torch.float32, torch.float64, torch.complex64, torch.complex128
        self.streams: dict[_native.Context, Any] = {}
        table = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        self.exchange_table = table if _native.can_exchange(table) else None
        # The public way builds a Stream object, which takes longer than a small factorization.
        self.current_stream = getattr(
            torch._C,
            "_cuda_getCurrentRawStream",
            lambda device: torch.cuda.current_stream(device).cuda_stream,
        )

    def plain_place(self, a: Any, b: Any) -> Place | None:
        """A tensor that is not strided has no storage, and so counts as recorded."""
        if is_dynamo_compiling() or not type(a) is type(b) is torch.Tensor:
            return None
        inputs, dtype = (a,) if a is b else (a, b), a.dtype
        if dtype not in self.floats or needs_gradient(inputs) or is_recorded(inputs) or a.is_neg():
            return None
        if dtype.is_complex and (a.is_conj() or b.is_conj()):
            return None
        are_alike = a is b or (b.dtype is dtype and b.device == a.device and not b.is_neg())
        return self.place(a) if are_alike else None

    def accept(self, x: Any, name: str) -> Any:
        if x.layout is not self.strided:
            raise TypeError(f"{name} has layout {x.layout}; pass {name}.to_dense()")
        is_lazy = not is_dynamo_compiling() and (x.is_neg() or x.is_conj())
        return x.resolve_neg().resolve_conj() if is_lazy else x

    def unconjugated(self, x: Any) -> tuple[Any, bool]:
        """In a compiled graph, PyTorch resolves such a view for our operators."""
        return (x.conj(), True) if not is_dynamo_compiling() and x.is_conj() else (x, False)

    def adopt(self, x: Any, name: str) -> Any:
        if is_dynamo_compiling():  # it breaks its graph here, and the tensors are then real
            return torch.compiler.disable(self.adopt)(x, name)
        refuse(x, name)
        return self.accept(x, name)

    def is_transformed(self, inputs: Sequence[Any]) -> bool:
        return needs_gradient(inputs) or is_recorded(inputs)

    def is_traced(self, x: Any) -> bool:
        return is_traced(x)

    def may_be_varied(self, x: Any) -> bool:
        return needs_gradient((x,))

    def framework(self) -> Any:
        if is_dynamo_compiling():
            from ..torch._operators import PYTORCH

            return PYTORCH
        return _framework()

    def refuse_with_out(self, x: Any, name: str) -> None:
        refuse_derivative(x, name, "calls with out=")

    def check_out(self, out: Any) -> None:
        self.refuse_with_out(out, "out")
        if self.adopt(out, "out") is not out:
            kind = "negated" if out.is_neg() else "conjugated"
            raise ValueError(f"out is a {kind} view, which cannot be written in place")
        if not out.is_inference():  # lets autograd notice that a saved tensor was overwritten
            torch.autograd.graph.increment_version(out)

    def float_type(self, x: Any, name: str) -> int:
        dtype = x.dtype
        if dtype is self.dtypes[FLOAT32]:
            return FLOAT32
        if dtype.is_complex:
            return COMPLEX64 if dtype.itemsize <= 8 else COMPLEX128
        return FLOAT32 if dtype.is_floating_point and dtype.itemsize <= 4 else FLOAT64

    def kind(self, x: Any) -> str:
        dtype = x.dtype
        return (
            "f"
            if dtype.is_floating_point or dtype.is_complex
            else "?"
            if dtype is torch.bool
            else "q"
            if dtype.itemsize == 8
            else "i"
        )

    def to_integers(self, x: Any, is_wide: bool, has_nan: bool) -> Any:
        return (x.nan_to_num(-1) if has_nan else x).to(torch.int64 if is_wide else torch.int32)

    def cast(self, x: Any, dtype: Any) -> Any:
        return x if x.dtype is dtype else x.to(dtype)

    def dtype_for(self, dtype: np.dtype[Any]) -> Any:
        return getattr(torch, dtype.name, None)

    def keeps(self, dtype: np.dtype[Any]) -> bool:
        return self.dtype_for(dtype) is not None

    def contiguous(self, x: Any) -> Any:
        return x.contiguous()

    def is_by_columns(self, x: Any) -> bool:
        return bool(x.stride() == (1, x.shape[0]))

    def from_numpy(self, array: NDArray[Any], device: int) -> Any:
        return torch.from_numpy(np.require(array, requirements="W")).to(label(device))

    def dense_int32(self, x: Any, name: str) -> Any:
        if x.is_floating_point() or x.is_complex() or x.dtype is torch.bool:
            raise not_integer(name, x.dtype)
        if x.dtype is not self.int32:
            x = x.float().clamp(-1, PAST_ANY_INDEX).int()
        return x.contiguous()

    def identity_permutation(self, like: Any) -> Any:
        indices = torch.arange(like.shape[-1], dtype=self.int32, device=like.device)
        return indices.expand(like.shape).contiguous()

    def place(self, x: Any) -> Place:
        if x.is_cuda:
            device = x.get_device()
            return device, self.current_stream(device)
        if not x.is_cpu:
            raise ValueError(f"tensors must be on the CPU or a CUDA device, not on {x.device}")
        return ON_CPU

    def device(self, x: Any) -> int:
        return int(x.get_device()) if x.is_cuda else self.place(x)[0]

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        result = like.new_empty(shape, dtype=dtype)
        refuse_result(result)
        return result

    def new_result(self, like: Any, shape: Shape, dtype: Any) -> Any:
        """Inductor's allocator parses no options, but knows only the current device."""
        if type(like) is torch.Tensor and like.is_cuda and self.has_one_gpu:
            return guards._empty_strided_cuda(shape, _dense_strides(shape), dtype)
        if dtype is like.dtype and shape:  # PyTorch parses these arguments fastest
            return like.new_empty(*shape)
        return like.new_empty(*(shape or ((),)), dtype=dtype)

    @cached_property
    def has_one_gpu(self) -> bool:
        return bool(torch.cuda.device_count() == 1)

    def ones(self, like: Any, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return like.new_ones(shape, dtype=self.dtype_for(dtype))

    def number(self, like: Any, value: float, dtype: Any) -> Any:
        return torch.full((), value, dtype=dtype, device=like.device)

    def export(self, x: Any) -> object:
        if self.exchange_table is not None:
            return self.exchange_table, x
        size, dtype = x.element_size(), x.dtype
        kind = (
            "f"
            if dtype.is_floating_point
            else "c"
            if dtype.is_complex
            else "b"
            if dtype is torch.bool
            else "iu"[not dtype.is_signed]
        )
        return x.data_ptr(), kind, size, x.shape, x.stride(), size

    def keep_alive(self, context: _native.Context, *things: object) -> None:
        """Its allocator can do that, and still hand the memory to the same stream at once."""
        if torch.compiler.is_compiling():  # a graph cannot hold record_stream
            torch.compiler.disable(self.keep_alive)(context, *things)
            return
        stream = self.streams.get(context) or self._stream_of(context, things[0])
        thing: Any
        for thing in things:
            if stream is not None and hasattr(thing, "record_stream"):
                thing.record_stream(stream)

    def _stream_of(self, context: _native.Context, x: Any) -> Any:
        if not x.is_cuda:
            return None
        if len(self.streams) >= MOST_CONTEXTS:  # or they would never be freed
            self.streams.clear()
        stream = self.streams[context] = torch.cuda.current_stream(x.device)
        return stream

    def to_numpy(self, x: Any) -> NDArray[Any]:
        return np.asarray((x.float() if x.dtype is torch.bfloat16 else x).numpy(force=True))


def _register(container: type, flatten: Any, unflatten: Any) -> None:
    """None would be a leaf in PyTorch, which vmap refuses, so the context says where it stands."""

    def without_none(x: Any) -> tuple[list[Any], list[Any]]:
        parts, context = flatten(x)
        return [part for part in parts if part is not None], [context, [p is None for p in parts]]

    def with_none(parts: Any, context: list[Any]) -> Any:
        rest = iter(parts)
        return unflatten(context[0], [None if absent else next(rest) for absent in context[1]])

    with contextlib.suppress(ValueError):  # the program has registered it
        name = f"tilework.{container.__name__}"
        register_pytree_node(container, without_none, with_none, serialized_type_name=name)


TORCH = Torch()
for _container in CONTAINERS:
    _register(*_container)
