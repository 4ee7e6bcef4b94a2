"""What a call needs from each array library. Only NumPy is imported here; the others are found
among the modules that the caller has loaded."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _holding, _native
from ._devices import CPU, MOST_CONTEXTS, Place, label

Shape = tuple[int, ...]

_FLOATS = {4: np.dtype(np.float32), 8: np.dtype(np.float64)}
_INT32 = np.dtype(np.int32)
_ON_CPU = (CPU, 0)
_PAST_ANY_INDEX = 1 << 24  # float32 is exact up to here


def _not_real(name: str, dtype: object) -> TypeError:
    return TypeError(f"{name} has dtype {dtype}, but only real numbers are supported")


def _not_integer(name: str, dtype: object) -> TypeError:
    return TypeError(f"{name} has dtype {dtype}, but must hold integers")


class Library(ABC):
    """The defaults suit libraries whose dtypes are NumPy's."""

    name: str
    floats: Mapping[int, Any] = _FLOATS  # by their bytes
    lends_workspace = False  # its GPU allocator follows streams and graph captures
    has_cpu_arrays = True
    frees_safely = False  # no array of its can be freed while a call is using it

    def adopt(self, x: Any, name: str) -> Any:
        """Return x as an array that a call can read, or raise."""
        return x

    def check_out(self, out: Any) -> None:  # noqa: B027 (CuPy has nothing to check)
        """Raise unless a call may write to `out`."""

    def precision(self, x: Any, name: str) -> int:
        """Return the bytes of the float type that x is computed in."""
        dtype = x.dtype
        if dtype.kind not in "fiub" or dtype.itemsize > 8:
            raise _not_real(name, dtype)
        return 4 if dtype.kind == "f" and dtype.itemsize <= 4 else 8

    def cast(self, x: Any, dtype: Any) -> Any:
        return x if x.dtype == dtype else x.astype(dtype)

    def dtype_for(self, dtype: np.dtype[Any]) -> Any:
        """Return the library's own name for one of NumPy's types."""
        return dtype

    def keeps(self, dtype: np.dtype[Any]) -> bool:
        return True

    def contiguous(self, x: Any) -> Any:
        """Return x if it is dense in row-major order, and otherwise such a copy."""
        return x

    def is_writable(self, x: Any) -> bool:
        return True

    def flatten(self, x: Any) -> Any:
        return x.reshape(-1)

    def shorten(self, x: Any, count: int) -> Any:
        """Return the first items of an array that nothing else refers to."""
        return x[:count]

    @abstractmethod
    def from_numpy(self, array: NDArray[Any], device: int) -> Any: ...

    def is_broadcast(self, x: Any) -> bool:
        return 0 in getattr(x, "strides", ())

    def dense_int32(self, x: Any, name: str) -> Any:
        """Return indices as a dense int32 array. One that int32 cannot hold stays out of range."""
        if x.dtype.kind not in "iu":
            raise _not_integer(name, x.dtype)
        return (
            x
            if x.dtype == _INT32
            else x.astype(np.float32).clip(-1, _PAST_ANY_INDEX).astype(_INT32)
        )

    def extremes(self, x: Any) -> tuple[int, int]:
        """Return the least and the largest of some integers."""
        return int(x.min()), int(x.max())

    def exact_integers(self, x: Any, dtype: np.dtype[Any]) -> Any:
        """Return x as int32 or int64 if that is sure to change no value, and otherwise None."""
        wanted = self.dtype_for(dtype)
        if x.dtype == wanted:
            return x
        narrow, wide = self.dtype_for(_INT32), self.dtype_for(np.dtype(np.int64))
        fits = x.dtype == narrow
        if x.dtype == wide and x.shape[0] > 0:
            least, most = self.extremes(x)
            fits = least >= 0 and most < 2**31
        return self.cast(x, wanted) if fits and self.keeps(dtype) else None

    @abstractmethod
    def identity_order(self, like: Any) -> Any:
        """Return int32 indices that count along the last axis, in the shape and place of `like`."""

    @abstractmethod
    def place(self, x: Any) -> Place: ...

    @abstractmethod
    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        """Return a dense array on the device of `like`. A dtype of None means int32."""

    @abstractmethod
    def export(self, x: Any) -> object:
        """Return what the extension module reads a view from."""

    def finish(self, result: Any, like: Any) -> Any:
        """Turn what `empty` gave, now written, into what the caller gets."""
        return result

    def hold(self, context: _native.Context, *things: object) -> None:
        """Keep a call's arrays, and then their exports, alive while the GPU uses them."""
        if not self.frees_safely:
            _holding.hold(context, things)

    def to_numpy(self, x: Any) -> NDArray[Any]:
        return np.asarray(x)


class NumPy(Library):
    name = "NumPy"
    frees_safely = True

    def adopt(self, x: Any, name: str) -> Any:
        if type(x) is np.ndarray:
            return x
        if np.ma.is_masked(x):
            raise ValueError(f"{name} has masked entries; fill them first")
        return np.asarray(x)

    def check_out(self, out: Any) -> None:
        if not isinstance(out, np.ndarray):
            raise TypeError(f"out must be an array, not {type(out).__name__}")

    def cast(self, x: Any, dtype: Any) -> Any:
        # A field of a packed record array has strides that are not whole elements.
        usable = x.flags.aligned or not any(stride % x.itemsize for stride in x.strides)
        return x if usable and x.dtype == dtype else x.astype(dtype)

    def contiguous(self, x: Any) -> Any:
        return np.require(x, requirements=["C", "A"])

    def is_writable(self, x: Any) -> bool:
        return bool(x.flags.writeable)

    def from_numpy(self, array: NDArray[Any], device: int) -> Any:
        return array

    def dense_int32(self, x: Any, name: str) -> Any:
        return self.contiguous(super().dense_int32(x, name))

    def identity_order(self, like: Any) -> Any:
        shape = np.shape(like)
        return np.broadcast_to(np.arange(shape[-1], dtype=_INT32), shape).copy()

    def place(self, x: Any) -> Place:
        return _ON_CPU

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return np.empty(shape, _INT32 if dtype is None else dtype)

    def export(self, x: Any) -> object:
        return x


class Torch(Library):
    name = "PyTorch"
    lends_workspace = True

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.floats = {4: torch.float32, 8: torch.float64}
        self.int32, self.strided = torch.int32, torch.strided
        self.streams: dict[_native.Context, Any] = {}
        table = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        self.exchange_table = table if _native.can_exchange(table) else None
        # The public way builds a Stream object, which takes longer than a small factorization.
        self.current_stream = getattr(
            torch._C,
            "_cuda_getCurrentRawStream",
            lambda device: torch.cuda.current_stream(device).cuda_stream,
        )

    def adopt(self, x: Any, name: str) -> Any:
        if x.requires_grad:
            raise ValueError(
                f"{name} requires a gradient, which tilework does not compute; pass {name}.detach()"
            )
        if x.layout is not self.strided:
            raise TypeError(f"{name} has layout {x.layout}; pass {name}.to_dense()")
        return x.resolve_neg() if x.is_neg() else x

    def check_out(self, out: Any) -> None:
        if self.adopt(out, "out") is not out:
            raise ValueError("out is a negated view, which cannot be written in place")
        if not out.is_inference():  # lets autograd notice that a saved tensor was overwritten
            self.torch.autograd.graph.increment_version(out)

    def precision(self, x: Any, name: str) -> int:
        dtype = x.dtype
        if dtype is self.floats[4]:
            return 4
        if dtype.is_complex:
            raise _not_real(name, dtype)
        return 4 if dtype.is_floating_point and dtype.itemsize <= 4 else 8

    def cast(self, x: Any, dtype: Any) -> Any:
        return x if x.dtype is dtype else x.to(dtype)

    def dtype_for(self, dtype: np.dtype[Any]) -> Any:
        return getattr(self.torch, dtype.name, None)

    def keeps(self, dtype: np.dtype[Any]) -> bool:
        return self.dtype_for(dtype) is not None

    def contiguous(self, x: Any) -> Any:
        return x.contiguous()

    def from_numpy(self, array: NDArray[Any], device: int) -> Any:
        return self.torch.from_numpy(np.require(array, requirements="W")).to(label(device))

    def is_broadcast(self, x: Any) -> bool:
        return 0 in x.stride()

    def dense_int32(self, x: Any, name: str) -> Any:
        if x.is_floating_point() or x.is_complex() or x.dtype is self.torch.bool:
            raise _not_integer(name, x.dtype)
        if x.dtype is not self.int32:
            x = x.float().clamp(-1, _PAST_ANY_INDEX).int()
        return x.contiguous()

    def identity_order(self, like: Any) -> Any:
        indices = self.torch.arange(like.shape[-1], dtype=self.int32, device=like.device)
        return indices.expand(like.shape).contiguous()

    def place(self, x: Any) -> Place:
        if x.is_cuda:
            device = x.get_device()
            return device, self.current_stream(device)
        if not x.is_cpu:
            raise ValueError(f"tensors must be on the CPU or a CUDA device, not on {x.device}")
        return _ON_CPU

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        sizes = shape or ((),)  # PyTorch parses loose sizes faster than a tuple
        return like.new_empty(*sizes, dtype=self.int32 if dtype is None else dtype)

    def export(self, x: Any) -> object:
        if self.exchange_table is not None:
            return self.exchange_table, x
        size = x.element_size()
        return x.data_ptr(), size, x.shape, x.stride(), size

    def hold(self, context: _native.Context, *things: object) -> None:
        """Its allocator can do that, and still hand the memory to the same stream at once."""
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
        stream = self.streams[context] = self.torch.cuda.current_stream(x.device)
        return stream

    def to_numpy(self, x: Any) -> NDArray[Any]:
        return np.asarray((x.float() if x.dtype is self.torch.bfloat16 else x).numpy(force=True))


class CuPy(Library):
    name = "CuPy"
    lends_workspace = True
    has_cpu_arrays = False

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def cast(self, x: Any, dtype: Any) -> Any:
        if x.dtype == dtype:
            return x
        with x.device:
            return x.astype(dtype)

    def contiguous(self, x: Any) -> Any:
        with x.device:
            return x if x.flags.c_contiguous else x.copy("C")

    def from_numpy(self, array: NDArray[Any], device: int) -> Any:
        with self.cupy.cuda.Device(device):
            return self.cupy.array(array, blocking=True)

    def dense_int32(self, x: Any, name: str) -> Any:
        with x.device:
            return self.contiguous(super().dense_int32(x, name))

    def identity_order(self, like: Any) -> Any:
        with like.device:
            indices = self.cupy.arange(like.shape[-1], dtype=_INT32)
            return self.cupy.broadcast_to(indices, like.shape).copy()

    def place(self, x: Any) -> Place:
        device = x.data.device_id
        return device, self.cupy.cuda.get_current_stream(device).ptr

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        with like.device:
            return self.cupy.empty(shape, _INT32 if dtype is None else dtype)

    def export(self, x: Any) -> object:
        return x.data.ptr, x.itemsize, x.shape, x.strides, 1

    def to_numpy(self, x: Any) -> NDArray[Any]:
        return np.asarray(x.get())


class Jax(Library):
    """JAX shows no stream, so GPU work runs on the legacy default one, ordered through DLPack."""

    name = "JAX"
    DLPACK_CUDA = 2
    DLPACK_LEGACY_STREAM = 1
    ALIGNMENT = 64  # of host memory that JAX takes without copying

    def __init__(self, jax: Any) -> None:
        self.jax = jax

    def adopt(self, x: Any, name: str) -> Any:
        if isinstance(x, self.jax.core.Tracer):
            raise TypeError(f"{name} is being traced; call tilework outside jit, vmap and grad")
        if len(x.devices()) != 1:
            raise ValueError(f"{name} is sharded over several devices; pass one shard at a time")
        return x

    def check_out(self, out: Any) -> None:
        raise TypeError("JAX arrays are immutable, so out cannot be one")

    def precision(self, x: Any, name: str) -> int:
        jnp = self.jax.numpy
        if jnp.issubdtype(x.dtype, jnp.floating):
            return max(int(x.dtype.itemsize), 4)
        super().precision(x, name)
        return int(self.jax.dtypes.canonicalize_dtype(np.float64).itemsize)

    def keeps(self, dtype: np.dtype[Any]) -> bool:
        return bool(self.jax.dtypes.canonicalize_dtype(dtype) == dtype)

    def from_numpy(self, array: NDArray[Any], device: int) -> Any:
        target = self.jax.devices("cpu")[0] if device == CPU else self.jax.devices("cuda")[device]
        return self.jax.device_put(array, target)

    def identity_order(self, like: Any) -> Any:
        jnp = self.jax.numpy
        return jnp.broadcast_to(
            jnp.arange(like.shape[-1], dtype=_INT32, device=like.device), like.shape
        )

    def place(self, x: Any) -> Place:
        if x.device.platform == "cpu":
            return _ON_CPU
        kind, device = x.__dlpack_device__()
        if kind != self.DLPACK_CUDA:
            raise ValueError(f"arrays must be on the CPU or a CUDA device, not on {x.device}")
        return device, 0

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        dtype = _INT32 if dtype is None else dtype
        device, _ = self.place(like)
        if device != CPU:
            return _native.DeviceArray(device, shape, dtype.itemsize, dtype.kind)
        memory = np.empty(int(np.prod(shape)) * dtype.itemsize + self.ALIGNMENT, np.uint8)
        return np.ndarray(shape, dtype, memory, -memory.ctypes.data % self.ALIGNMENT)

    def export(self, x: Any) -> object:
        if isinstance(x, np.ndarray):
            return x
        if isinstance(x, _native.DeviceArray):
            return x.lend()
        return x.__dlpack__(stream=None if self.place(x) == _ON_CPU else self.DLPACK_LEGACY_STREAM)

    def finish(self, result: Any, like: Any) -> Any:
        if isinstance(result, np.ndarray):
            return self.jax.device_put(result, like.device, may_alias=True)
        return self.jax.dlpack.from_dlpack(result)


NUMPY = NumPy()
_by_type: dict[type, Library] = {np.ndarray: NUMPY}
_by_module: dict[str, Library] = {}


def register(array_type: type, library: Library) -> None:
    _by_type[array_type] = library


def library_of(x: object) -> Library:
    """Return the library that x belongs to. Anything else is left to numpy.asarray."""
    library = _by_type.get(type(x))
    if library is not None:
        return library
    for name, array_type, adapter in (
        ("torch", "Tensor", Torch),
        ("cupy", "ndarray", CuPy),
        ("jax", "Array", Jax),
    ):
        module = sys.modules.get(name)
        if module is not None and isinstance(x, getattr(module, array_type, ())):
            library = _by_type[type(x)] = _by_module.setdefault(name, adapter(module))
            return library
    return NUMPY
