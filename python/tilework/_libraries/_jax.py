"""JAX's arrays."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._devices import CPU, Place
from ._base import (
    COMPLEX_TYPES,
    CONTAINERS,
    FLOAT32,
    FLOAT64,
    INT32,
    ON_CPU,
    WITHOUT_DERIVATIVES,
    Library,
    Shape,
)


class Jax(Library):
    """Outside a trace JAX shows no stream, so GPU work runs on the legacy default one, ordered
    through DLPack."""

    name = "JAX"
    DLPACK_CUDA = 2
    DLPACK_LEGACY_STREAM = 1
    ALIGNMENT = 64  # of host memory that JAX takes without copying

    def __init__(self, jax: Any) -> None:
        self.jax, self.tracer = jax, jax.core.Tracer
        for container in CONTAINERS:
            with contextlib.suppress(ValueError):  # the program has registered it
                jax.tree_util.register_pytree_node(*container)

    def adopt(self, x: Any, name: str) -> Any:
        if isinstance(x, self.tracer):
            raise TypeError(
                f"{name} is being traced, but {WITHOUT_DERIVATIVES} cannot be traced or "
                "differentiated; use them outside jit, vmap and grad"
            )
        if len(x.devices()) != 1:
            raise ValueError(f"{name} is sharded over several devices; pass one shard at a time")
        return x

    def is_transformed(self, inputs: Sequence[Any]) -> bool:
        if any(isinstance(x, self.tracer) for x in inputs):
            return True
        # Within jit or a loop, a call on constants is traced too, as JAX's own are.
        return not self.jax._src.core.trace_state_clean() and isinstance(
            self.jax.device_put(np.zeros(1)), self.tracer
        )

    def is_traced(self, x: Any) -> bool:
        return isinstance(x, self.tracer)

    def framework(self) -> Any:
        from ..jax._primitive import JAX

        return JAX

    def refuse_with_out(self, x: Any, name: str) -> None:
        self.check_out(x)

    def takes_constants(self, x: Any) -> bool:
        return self.is_transformed((x,))

    def constant(self, x: NDArray[Any]) -> Any:
        return self.jax.numpy.asarray(x)

    def check_out(self, out: Any) -> None:
        raise TypeError("JAX arrays are immutable, so out cannot be one")

    def float_type(self, x: Any, name: str) -> int:
        jnp = self.jax.numpy
        if jnp.issubdtype(x.dtype, jnp.floating):
            return FLOAT64 if x.dtype == np.float64 else FLOAT32
        number = super().float_type(x, name)
        return number if number in COMPLEX_TYPES or self.keeps(np.dtype(np.float64)) else FLOAT32

    def cast(self, x: Any, dtype: Any) -> Any:
        """A conversion to Booleans would look at the real part alone."""
        return x != 0 if x.dtype.kind == "c" and dtype.kind == "b" else super().cast(x, dtype)

    def to_integers(self, x: Any, is_wide: bool, has_nan: bool) -> Any:
        return (self.jax.numpy.nan_to_num(x, nan=-1) if has_nan else x).astype(
            int if is_wide else INT32
        )

    def keeps(self, dtype: np.dtype[Any]) -> bool:
        return bool(self.jax.dtypes.canonicalize_dtype(dtype) == dtype)

    def from_numpy(self, array: NDArray[Any], device: int) -> Any:
        """A job of several processes numbers all their devices, and each may have only some."""
        if device == CPU:
            return self.jax.device_put(array, self.jax.local_devices(backend="cpu")[0])
        for own in self.jax.local_devices(backend="cuda"):
            if own.local_hardware_id == device:
                return self.jax.device_put(array, own)
        raise ValueError(f"JAX does not have cuda:{device} in this process")

    def identity_permutation(self, like: Any) -> Any:
        jnp = self.jax.numpy
        return jnp.zeros_like(like, INT32) + np.arange(like.shape[-1], dtype=INT32)

    def place(self, x: Any) -> Place:
        if len(x.devices()) != 1:
            raise ValueError(
                "an array is sharded over several devices; call under shard_map or jit"
            )
        if x.device.platform == "cpu":
            return ON_CPU
        kind, device = x.__dlpack_device__()
        if kind != self.DLPACK_CUDA:
            raise ValueError(f"arrays must be on the CPU or a CUDA device, not on {x.device}")
        return device, 0

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        device, _ = self.place(like)
        if device != CPU:
            return _native.DeviceArray(device, shape, dtype.itemsize, dtype.kind)
        memory = np.empty(int(np.prod(shape)) * dtype.itemsize + self.ALIGNMENT, np.uint8)
        return np.ndarray(shape, dtype, memory, -memory.ctypes.data % self.ALIGNMENT)

    def number(self, like: Any, value: float, dtype: Any) -> Any:
        if self.is_transformed((like,)):
            return self.jax.numpy.full((), value, dtype)
        return super().number(like, value, dtype)

    def export(self, x: Any) -> object:
        if isinstance(x, np.ndarray):
            return x
        if isinstance(x, _native.DeviceArray):
            return x.lend()
        return x.__dlpack__(stream=None if self.place(x) == ON_CPU else self.DLPACK_LEGACY_STREAM)

    def finish(self, result: Any, like: Any) -> Any:
        if isinstance(result, np.ndarray):
            return self.jax.device_put(result, like.device, may_alias=True)
        return self.jax.dlpack.from_dlpack(result)
