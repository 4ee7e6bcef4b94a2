"""What a rule is, and what it needs from a framework."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from .._operations import CONJUGATE_A, CONJUGATE_B, Call, Operation
from ._complex import conj

Arrays = Sequence[Any]


class Framework(ABC):
    xp: Any  # its module of array functions; rules use those that PyTorch and JAX name alike

    @abstractmethod
    def apply(self, call: Call, inputs: Arrays) -> Arrays:
        """Return an operation's outputs, with None for those that the call does not give."""

    def run(self, call: Call, inputs: Arrays) -> Arrays:
        """The same for a user's call."""
        return self.apply(call, inputs)

    @abstractmethod
    def constant(self, x: Any) -> Any:
        """Return x without its derivatives."""

    @abstractmethod
    def identity(self, like: Any) -> Any:
        """Return one identity of the type and device of an array, as wide as its last axis."""

    @abstractmethod
    def move_axes(self, x: Any, source: Any, destination: Any) -> Any: ...

    @abstractmethod
    def unless(self, is_bad: Any, usual: Any, other: Callable[[], Any]) -> Any:
        """Return `usual`, but `other()` where is_bad. That is worked out only if it must be."""

    @abstractmethod
    def take_rows(self, x: Any, indices: Any) -> Any:
        """Row i of the result is row indices[i] of x, which has every batch axis."""

    @abstractmethod
    def put_rows(self, x: Any, indices: Any) -> Any:
        """Row indices[i] of the result is row i of x."""

    @abstractmethod
    def on_gpu(self, x: Any) -> bool: ...

    @abstractmethod
    def fuses(self) -> bool:
        """Whether a compiler will join elementwise steps."""

    def result(self, name: str, flags: int, *inputs: Any) -> Any:
        return self.apply(Call(name, flags), inputs)[0]

    def quotient(self, x: Any, y: Any) -> Any:
        """Return x / y, where 0 / 0 is 0."""
        return self.result("quotient", 0, x, y)

    def matmul(self, a: Any, b: Any, alpha: float = 1.0, flags: int = 0) -> Any:
        if a.shape[-1] == 1 and self.fuses():
            a, b = conj(a) if flags & CONJUGATE_A else a, conj(b) if flags & CONJUGATE_B else b
            return (a if alpha == 1 else alpha * a) * b
        return self.apply(Call("matmul", flags, alpha), (a, b))[0]


class Rule(ABC):
    """The derivative of one call at its inputs. None stands for a zero tangent or cotangent, and at
    least one is not zero. Comments write dA for a tangent, and gA for a cotangent.

    `reverse` is the adjoint of `forward` under Re tr(X^H Y), which is PyTorch's convention."""

    differentiable: ClassVar[int] = 1  # how many of the outputs, from the first
    composite: ClassVar[Operation | None] = None  # the row of an operation that `evaluate` runs

    def __init__(
        self, framework: Framework, call: Call, inputs: Arrays, results: Arrays, shapes: Arrays
    ) -> None:
        self.framework, self.call = framework, call
        self.inputs, self.results, self.shapes = inputs, results, shapes

    @abstractmethod
    def forward(self, tangents: Arrays) -> Arrays:
        """Return the results' tangents. JAX transposes this, so it must be linear in them."""

    @abstractmethod
    def reverse(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        """Return the float inputs' cotangents. Broadcast axes may be left to be summed."""

    def transpose(self, cotangents: Arrays, wanted: Sequence[bool]) -> Arrays:
        """The same under Re tr(X^T Y), which is JAX's convention."""
        return [*map(conj, self.reverse([*map(conj, cotangents)], wanted))]

    @classmethod
    def differentiable_outputs(cls, of_complex: bool) -> int:
        return cls.differentiable

    @staticmethod
    def reads_input(i: int, wanted: Sequence[bool]) -> bool:
        """Whether `reverse` needs more of an input than its shape."""
        return True

    @staticmethod
    def reads_results(wanted: Sequence[bool]) -> bool:
        return True

    @classmethod
    def keeping_factors(
        cls, framework: Framework, call: Call, inputs: Arrays
    ) -> tuple[Call, Arrays, Any] | None:
        """Where derivatives are faster from kept factors: factor, and return the call and inputs
        that then give the same result, and the statuses."""
        return None

    @staticmethod
    def evaluate(framework: Framework, call: Call, inputs: Arrays) -> Arrays:
        raise NotImplementedError


def plus(x: Any, y: Any) -> Any:
    return y if x is None else x if y is None else x + y


def broadcast_axes(shape: Sequence[Any], within: Sequence[Any]) -> tuple[int, ...]:
    """Return the axes of `within` along which `shape` is repeated."""
    padded = (1,) * (len(within) - len(shape)) + tuple(shape)
    return tuple(i for i, size in enumerate(padded) if size == 1 and within[i] != 1)


def sum_to(x: Any, shape: Sequence[Any]) -> Any:
    axes = broadcast_axes(shape, x.shape)
    return (x.sum(axes) if axes else x).reshape(shape)
