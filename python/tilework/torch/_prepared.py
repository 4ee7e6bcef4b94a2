"""Calls that are checked once for each signature, and then run by the extension module alone."""

import functools
import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._C._dynamo import guards

from .. import _devices, _native
from .._libraries._torch import TORCH

Function = Callable[..., Any]


class Declined(Exception):
    """A call is left to the function that can take any."""


class Prepared(NamedTuple):
    """One call of the library. It is declined if the library refuses its operands."""

    operation: int  # a row of the table, or -1 for a product
    flags: int
    scalar: float
    operands: tuple[int | Function | None, ...]  # a place among the tensors, or what makes one
    transposed: int  # a bit for each operand
    checks: bool  # whether it waits for the statuses, and is declined if a matrix fails
    results: int | tuple[int, ...]  # places among the operands


def strides_of(shape: Any, by_columns: bool = False) -> tuple[int, ...]:
    if by_columns:
        *batch, col, row = strides_of((*shape[:-2], shape[-1], shape[-2]))
        return *batch, row, col
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def maker(like: Any, shape: Any, dtype: Any = None, by_columns: bool = False) -> Function:
    """Inductor's allocators parse no options, but know only the current device."""
    layout, dtype = (tuple(shape), strides_of(shape, by_columns)), dtype or like.dtype
    if like.is_cuda and torch.cuda.device_count() > 1:
        return functools.partial(torch.empty_strided, *layout, dtype=dtype, device=like.device)
    allocate = guards._empty_strided_cuda if like.is_cuda else guards._empty_strided_cpu
    return functools.partial(allocate, *layout, dtype)


def by_signature(
    choose: Function,
    otherwise: Function,
    threads: Callable[[], int],
    *,
    unreadable: Function | None = None,
    chosen: dict[bytes, Any] | None = None,
    counters: list[Counter[str]] | None = None,
    label: str = "",
) -> Function:
    """Return a function of tensors and options that asks `choose` once for each signature.

    `choose` gives a Prepared or a function, or raises Declined. It may look at Booleans, and at the
    tensors' devices, types, shapes and `is_neg`. A function may decline a single call. Tensors
    without plain memory go to `unreadable`. Each of `counters` counts what is served by `label`.
    """
    if TORCH.exchange_table is None:
        return unreadable or otherwise
    plain = TORCH.exchange_table, torch._C._has_storage, torch.Tensor.__torch_dispatch__
    ways = choose, {} if chosen is None else chosen, otherwise
    counting = [] if counters is None else counters, label
    return _native.by_signature(
        (*plain, _devices.per_thread, Declined, threads, *ways, unreadable or otherwise, *counting)
    )
