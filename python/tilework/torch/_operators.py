"""An operator torch.ops.tilework.NAME for each operation, and the choice of a call's way.

A call that only needs a gradient goes straight to its node, since the dispatcher takes longer than
a small kernel. One that is mapped, traced or compiled goes through its operator.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from .._batched import check_shapes
from .._derivatives import RULES, Framework, with_mapped_axis
from .._libraries._torch_transforms import is_recorded, needs_gradient
from .._operations import OPERATIONS, RAISE, REPORT, Call, Operation, operation_of
from ._autograd import Tilework
from ._kernels import dtype_of, kernel_for


class PyTorch(Framework):
    xp = torch

    def apply(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        if is_recorded(inputs):
            arguments = _arguments(call, inputs)
            return _given(call, getattr(torch.ops.tilework, call.name).default(*arguments))
        if needs_gradient(inputs) and call.name in RULES:
            outputs: Sequence[Any] = Tilework.apply((self, call, _evaluate, False), *inputs)
            return outputs
        return _evaluate(call, inputs)

    def run(self, call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        if call.statuses == RAISE and torch.compiler.is_dynamo_compiling() and _may_be_caught():
            torch._dynamo.graph_break()
        if call.name in RULES and needs_gradient(inputs):
            kept = RULES[call.name].keeping_factors(self, call, inputs)
            if kept is not None:
                return self.apply(kept[0], kept[1])[0], kept[2]
        return self.apply(call, inputs)

    def constant(self, x: Any) -> Any:
        return x.detach()

    def identity(self, like: Any) -> Any:
        return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)

    def move_axes(self, x: Any, source: Any, destination: Any) -> Any:
        return x.movedim(source, destination)

    def unless(self, is_bad: Any, usual: Any, other: Callable[[], Any]) -> Any:
        cannot_wait = usual.is_cuda and torch.cuda.is_current_stream_capturing()
        return torch.where(is_bad, other(), usual) if cannot_wait or is_bad.any() else usual

    def take_rows(self, x: Any, indices: Any) -> Any:
        return x.gather(-2, _along_rows(x, indices))

    def put_rows(self, x: Any, indices: Any) -> Any:
        return x.scatter(-2, _along_rows(x, indices), x)

    def on_gpu(self, x: Any) -> bool:
        return bool(x.is_cuda)

    def fuses(self) -> bool:
        return bool(torch.compiler.is_compiling())


PYTORCH = PyTorch()
COMPOSITES = {name for name, rule in RULES.items() if rule.composite}


def _may_be_caught() -> bool:
    """Whether the code being compiled is within a `try`, and may leave the graph for it. An error
    from within a graph would pass the handler by."""
    from torch._dynamo.symbolic_convert import InstructionTranslator

    root = InstructionTranslator.current_tx()
    frame = None if root.one_graph or root.export else root.output.current_tx
    while frame is not None:
        entry = frame.current_instruction.exn_tab_entry
        if entry and _handles_errors(frame.instructions[frame.indexof[entry.target] :]):
            return True
        frame = frame.parent
    return False


def _handles_errors(handler: Sequence[Any]) -> bool:
    """A generator has a handler too, which only passes the error on."""
    return bool(handler[0].opname == "PUSH_EXC_INFO")


# As torch.compiler.assume_constant_result does, but without importing the compiler.
vars(_may_be_caught)["_dynamo_marked_constant"] = True


def _along_rows(x: Any, indices: Any) -> Any:
    """What is no permutation has made its matrix NaN, and must not stop the GPU as well."""
    return indices.clamp(0, x.shape[-2] - 1).long()[..., None].expand(x.shape)


def _evaluate(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    if call.name in COMPOSITES:
        outputs = RULES[call.name].evaluate(PYTORCH, call, inputs)
        # A node may not return a view of something else.
        return [x if x is None else x.resolve_conj().contiguous().detach() for x in outputs]
    found: Sequence[Any] = kernel_for(call)(*inputs)
    return found


def _arguments(call: Call, inputs: Sequence[Any]) -> tuple[Any, ...]:
    if call.program:
        return list(inputs), call.program, call.statuses
    absent = (None,) * (len(OPERATIONS[call.name].inputs) - len(inputs))
    return *inputs, *absent, call.flags, call.scalar, call.statuses


def _parse(name: str, arguments: Sequence[Any]) -> tuple[Call, list[Any]]:
    if name == "fused":
        return Call(name, statuses=arguments[2], program=arguments[1]), list(arguments[0])
    return Call(name, *arguments[-3:]), [x for x in arguments[:-3] if x is not None]


def _given(call: Call, returned: Any) -> list[Any]:
    """An operator returns an empty tensor for an output that the call does not give."""
    if call.program:  # Dynamo cannot read one
        return [*returned[:-1], returned[-1] if call.statuses == REPORT else None]
    outputs = returned if isinstance(returned, tuple) else (returned,)
    return [x if gives else None for x, gives in zip(outputs, call.gives(), strict=True)]


def _returned(call: Call, outputs: Sequence[Any]) -> Any:
    filled = tuple(
        x if gives else outputs[0].new_empty(0, dtype=torch.int32)
        for x, gives in zip(outputs, call.gives(), strict=True)
    )
    return list(filled) if call.program else filled if len(filled) > 1 else filled[0]


@torch._disable_dynamo  # type: ignore[untyped-decorator]
def _kernel(name: str, *arguments: Any) -> Any:
    call, inputs = _parse(name, arguments)
    return _returned(call, _evaluate(call, inputs))


def _fake(name: str, *arguments: Any) -> Any:
    call, inputs = _parse(name, arguments)
    operation = operation_of(call)
    check_shapes(call, inputs)
    shapes, first = operation.shapes(inputs, torch.broadcast_shapes), inputs[0]
    outputs = [
        first.new_empty(shape, dtype=dtype_of(output, first.dtype))
        for shape, output in zip(shapes, operation.outputs, strict=True)
    ]
    return _returned(call, outputs)


def _mapped(name: str, _: Any, axes: Sequence[Any], *arguments: Any) -> Any:
    call, inputs = _parse(name, arguments)
    mapped = with_mapped_axis(PYTORCH, call, inputs, axes[0] if call.program else axes)
    out_axes = tuple(0 if gives else None for gives in call.gives())
    returned = _returned(call, PYTORCH.apply(call, mapped))
    return returned, list(out_axes) if call.program else out_axes if len(out_axes) > 1 else 0


@torch._disable_dynamo  # type: ignore[untyped-decorator]
def _differentiated(name: str, keys: Any, *arguments: Any) -> Any:
    call, inputs = _parse(name, arguments)
    operator, below = (
        getattr(torch.ops.tilework, name).default,
        keys & torch._C._after_autograd_keyset,
    )
    # A compiled graph enters the forward mode unseen by Python, so only a node can find tangents.
    has_gradients, has_tangents = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()
    if name not in RULES or not (has_tangents or needs_gradient(inputs)):
        with torch._C._AutoDispatchBelowAutograd():
            return operator.redispatch(below, *arguments)

    def evaluate(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        """A node turns both modes off, but the outer levels of torch.func still need them."""
        with (
            torch.set_grad_enabled(has_gradients),
            forward_ad._set_fwd_grad_enabled(has_tangents),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return _given(call, operator.redispatch(below, *_arguments(call, inputs)))

    with enable_single_level_autograd_function():
        return _returned(call, Tilework.apply((PYTORCH, call, evaluate, has_tangents), *inputs))


def _schema(operation: Operation) -> str:
    tensors = ", ".join(f"Tensor{'?' * x.is_optional} {x.name}" for x in operation.inputs)
    results = ", ".join(["Tensor"] * len(operation.outputs))
    return f"({tensors}, int flags, float scalar, int statuses) -> ({results})"


def _define(library: Any, name: str, schema: str) -> None:
    library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout))
    library.impl(name, functools.partial(_kernel, name), "CompositeExplicitAutograd")
    library.impl(name, functools.partial(_differentiated, name), "Autograd", with_keyset=True)
    torch.library.register_fake(f"tilework::{name}", functools.partial(_fake, name), lib=library)
    torch.library.register_vmap(f"tilework::{name}", functools.partial(_mapped, name), lib=library)


LIBRARY = torch.library.Library("tilework", "DEF")
for _name, _operation in OPERATIONS.items():
    _define(LIBRARY, _name, _schema(_operation))
_define(LIBRARY, "fused", "(Tensor[] inputs, str program, int statuses) -> Tensor[]")
