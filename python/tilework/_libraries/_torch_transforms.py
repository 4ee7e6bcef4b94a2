"""Finds what differentiates, maps or records a call in PyTorch. A call that cannot follow is
refused, since it would drop a derivative, or give a graph that never writes its result."""

import importlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _get_tracing_state,
    _has_storage,
    _is_torch_function_mode_enabled,
    _len_torch_dispatch_stack,
)
from torch._C._functorch import is_batchedtensor, is_functorch_wrapped_tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from ._base import WITHOUT_DERIVATIVES


def _is_making_graph() -> bool:
    proxies = importlib.import_module("torch.fx.experimental.proxy_tensor")
    return proxies.get_proxy_mode() is not None


def _intercepts(x: Any) -> bool:
    return type(x).__torch_dispatch__ is not Tensor.__torch_dispatch__


def is_recorded(inputs: Sequence[Any]) -> bool:
    """Whether a call on these tensors must go through PyTorch's dispatcher."""
    if (
        is_dynamo_compiling()
        or _are_functorch_transforms_active()
        or _len_torch_dispatch_stack()
        or forward_ad._current_level >= 0
        or _get_tracing_state()
        or (_is_torch_function_mode_enabled() and _is_making_graph())
    ):
        return True
    for x in inputs:  # noqa: SIM110 (a generator takes longer)
        if not _has_storage(x) or (type(x) is not Tensor and _intercepts(x)):
            return True
    return False


def needs_gradient(inputs: Sequence[Any]) -> bool:
    for x in inputs:
        if x.requires_grad:
            return bool(is_grad_enabled())
    return False


def is_traced(x: Any) -> bool:
    is_dual = forward_ad._current_level >= 0 and forward_ad.unpack_dual(x).tangent is not None
    return bool(x.requires_grad or is_dual or is_functorch_wrapped_tensor(x) or _intercepts(x))


def _cannot(what: str) -> TypeError:
    return TypeError(f"{what}, which {WITHOUT_DERIVATIVES} cannot follow")


def refuse_result(x: Any, name: str = "the result") -> None:
    """A transform takes hold of a new tensor even where the operands are constants."""
    if _get_tracing_state():
        raise _cannot(f"{name} is within torch.jit.trace")
    if (_len_torch_dispatch_stack() or _is_torch_function_mode_enabled()) and _is_making_graph():
        raise _cannot(f"{name} is within make_fx or torch.export")
    if is_functorch_wrapped_tensor(x):
        transform = "vmap" if is_batchedtensor(x) else "torch.func's grad, jvp or the like"
        raise _cannot(f"{name} is within {transform}")
    if type(x) is not Tensor and _intercepts(x) and x.numel() and _has_no_memory(x):
        raise TypeError(f"{name} is a {type(x).__name__}, which has no memory of its own")


def _has_no_memory(x: Any) -> bool:
    return bool(x.untyped_storage().device.type == "meta" or not x.data_ptr())


def refuse_derivative(x: Any, name: str, calls: str = WITHOUT_DERIVATIVES) -> None:
    if x.requires_grad and is_grad_enabled():
        raise ValueError(
            f"{name} requires a gradient, but {calls} have no derivative; "
            f"pass {name}.detach(), or call it under torch.no_grad()"
        )
    may_be_dual = forward_ad._current_level >= 0 and x.layout is torch.strided
    if may_be_dual and forward_ad.unpack_dual(x).tangent is not None:
        raise ValueError(
            f"{name} has a forward-mode tangent, but {calls} have no derivative; "
            f"pass {name}.detach()"
        )


def refuse(x: Any, name: str) -> None:
    refuse_result(x, name)
    if _are_functorch_transforms_active() or _len_torch_dispatch_stack():
        refuse_result(torch.empty(1), name)  # as any copy of x would be
    refuse_derivative(x, name)
