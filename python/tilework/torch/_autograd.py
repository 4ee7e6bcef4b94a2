"""One node of PyTorch's graph for any call, which follows the operation's rule."""

from collections.abc import Callable, Sequence
from typing import Any

from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .._derivatives import RULES, Framework
from .._operations import Call

Evaluate = Callable[[Call, Sequence[Any]], Sequence[Any]]


class Tilework(_SingleLevelFunction):  # type: ignore[misc]
    """It serves one level of torch.func's transforms, as the node of a built-in operator does."""

    @staticmethod
    def forward(
        context: Any, how: tuple[Framework, Call, Evaluate, bool], *inputs: Any
    ) -> tuple[Any, ...]:
        context.framework, context.call, evaluate, may_have_tangents = how
        call = context.call
        rule, wanted = RULES[call.name], context.needs_input_grad[1:]
        outputs = evaluate(call, inputs)
        context.differentiable = rule.differentiable_outputs(inputs[0].is_complex())
        context.set_materialize_grads(False)
        context.shapes, saved = [], []
        for i, x in enumerate(inputs):  # what is not saved may be freed, or changed in place
            context.shapes.append(x.shape)
            saved.append(x if rule.reads_input(i, wanted) else None)
        context.save_for_backward(*saved, *(outputs if rule.reads_results(wanted) else ()))
        if may_have_tangents:
            context.save_for_forward(*inputs, *outputs)
        for x in outputs[context.differentiable :]:
            if x is not None and x.is_floating_point():
                context.mark_non_differentiable(x)
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        framework, call = context.framework, context.call
        rule, count, saved = RULES[call.name], len(context.shapes), context.saved_tensors
        given, are_zero = list(cotangents[: context.differentiable]), True
        for i, x in enumerate(given):
            if x is not None:  # a zero tensor has no memory, and a negated one the wrong sign there
                given[i], are_zero = x.clone() if x.is_neg() or x._is_zerotensor() else x, False
        at = rule(framework, call, saved[:count], saved[count:], context.shapes)
        found = () if are_zero else at.reverse(given, context.needs_input_grad[1:])
        return None, *found, *(None,) * (count - len(found))

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        """PyTorch turns the forward mode off here, which would drop the outer levels' tangents."""
        framework, call = context.framework, context.call
        count, saved = len(context.shapes), context.saved_tensors
        with forward_ad._set_fwd_grad_enabled(True):
            inputs = [forward_ad.unpack_dual(x, level=0).primal for x in saved[:count]]
            at = RULES[call.name](framework, call, inputs, saved[count:], context.shapes)
            found = at.forward(tangents)
        return *found, *(None,) * (len(saved) - count - len(found))
