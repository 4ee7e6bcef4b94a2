"""Calls that are checked once for each signature, and then run by the extension module alone."""

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch._C._dynamo import guards

from .. import _devices, _native
from .._libraries._torch import TORCH, strides_of

Function = Callable[..., Any]


class Declined(Exception):
    """A call is left to the function that can take any."""


class Prepared(NamedTuple):
    """One call of the library. It is declined if the library refuses its operands. Those
    after the operation's own are only made, to be among the results."""

    operation: int  # a row of the table, or -1 for a product
    flags: int
    scalar: float
    operands: tuple[int | Function | None, ...]  # a place among the tensors, or what makes one
    transposed: int  # a bit for each operand
    checks: bool  # whether it waits for the statuses, and is declined if a matrix fails
    results: int | tuple[int, ...]  # places among the operands


def maker(like: Any, shape: Any, dtype: Any = None, by_columns: bool = False) -> Function:
    """Inductor's allocators parse no options, but know only the current device."""
    layout, dtype = (tuple(shape), strides_of(shape, by_columns)), dtype or like.dtype
    if like.is_cuda and torch.cuda.device_count() > 1:
        return functools.partial(torch.empty_strided, *layout, dtype=dtype, device=like.device)
    allocate = guards._empty_strided_cuda if like.is_cuda else guards._empty_strided_cpu
    return functools.partial(allocate, *layout, dtype)


class BySignature(NamedTuple):
    """A function of tensors and options that asks `choose` once for each signature.

    `choose` gives a Prepared or a function, or raises Declined. It may look at Booleans and
    strings, and at the tensors' classes, devices, types, shapes, `is_neg` and `is_conj`. A
    function may decline a single call.
    """

    choose: Function
    otherwise: Function  # takes what is declined
    unreadable: Function  # takes tensors without plain memory
    threads: Callable[[], int]
    chosen: dict[bytes, Any]
    counters: list[Counter[str]]  # each counts what is served, under the label
    label: str = ""
    # The rest is what prepared.c needs of Python and PyTorch.
    table: object = TORCH.exchange_table
    has_storage: Function = torch._C._has_storage
    plain_dispatch: object = torch.Tensor.__torch_dispatch__
    per_thread: object = _devices.per_thread
    declined: type = Declined

    def function(self) -> Function:
        return self.unreadable if self.table is None else _native.by_signature(self)
