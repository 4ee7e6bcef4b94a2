"""Turns a call into one of XLA's custom calls, as python/native/xla.c expects it."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir

from .. import _devices, _native
from .._libraries._base import DTYPES
from .._operations import Call, operation_of, program_of

TARGET = "tilework"
MOST_BY_COLUMNS = 63  # operands, which have a bit each

for _platform in ("cpu", "CUDA"):
    jax.ffi.register_ffi_target(TARGET, _native.xla_handler(), platform=_platform)


def _is_transposed(operand: Any) -> bool:
    """Such matrices are asked for by columns, which saves XLA a copy."""
    made_by = getattr(operand.owner, "operation", None)
    if made_by is None or made_by.name != "stablehlo.transpose":
        return False
    order = list(ir.DenseI64ArrayAttr(made_by.attributes["permutation"]))
    return order == [*range(len(order) - 2), len(order) - 1, len(order) - 2]


def _layout(rank: int, by_columns: bool) -> tuple[int, ...]:
    """From the axis that varies fastest."""
    axes = tuple(reversed(range(rank)))
    return (axes[1], axes[0], *axes[2:]) if by_columns else axes


def _gpu_workspace(call: Call, by_columns: int, dtype: Any, shapes: Sequence[Any]) -> int:
    if not all(isinstance(size, int) for shape in shapes for size in shape or ()):
        raise NotImplementedError("on a GPU, tilework needs shapes without symbols")
    gpu = jax.local_devices(backend="cuda")[0].local_hardware_id
    context, number = _devices.context_for((gpu, 0)), DTYPES.index(dtype, 1)
    if call.program:
        return int(program_of(call).compiled.workspace_for(context, shapes, by_columns))
    return _native.xla_workspace(context, call.name, call.flags, by_columns, number, tuple(shapes))


def lower(context: Any, operands: Sequence[Any], call: Call, on_gpu: bool) -> Sequence[Any]:
    operation, inputs, results = operation_of(call), context.avals_in, iter(context.avals_out)
    shapes = [x.shape for x in inputs] + [None] * (len(operation.inputs) - len(inputs))
    shapes += [next(results).shape if gives else None for gives in call.gives()]
    transposed = [
        len(operand.axes) == 2 and i < MOST_BY_COLUMNS and _is_transposed(x)
        for i, (operand, x) in enumerate(zip(operation.inputs, operands, strict=False))
    ]
    by_columns = sum(bit << i for i, bit in enumerate(transposed))
    workspace = _gpu_workspace(call, by_columns, inputs[0].dtype, shapes) if on_gpu else 0
    extra = [jax.core.ShapedArray((workspace,), np.uint8)] if workspace else []
    layouts = [_layout(x.ndim, bit) for x, bit in zip(inputs, transposed, strict=True)]
    absent = sum((shape is None) << i for i, shape in enumerate(shapes))
    program = {"program": program_of(call).compiled.words} if call.program else {}
    made = jax.ffi.ffi_lowering(TARGET, operand_layouts=layouts)(
        context.replace(avals_out=[*context.avals_out, *extra]),
        *operands,
        operation=call.name,
        flags=np.int64(call.flags),
        scalar=np.float64(call.scalar),
        absent=np.int64(bool(absent) if program else absent),
        by_columns=np.int64(by_columns),
        on_gpu=np.int64(on_gpu),
        **program,
    )
    return list(made)[: len(context.avals_out)]
