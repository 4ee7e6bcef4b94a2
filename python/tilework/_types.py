"""The types and choices that the public functions share."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeVar


class Shaped(Protocol):
    @property
    def shape(self) -> Any: ...


Array = TypeVar("Array", bound=Shaped)
ArrayLike = Shaped | Sequence[Any]
Pivot = Literal["partial", "complete", "none"]
Method = Literal["partial", "complete", "unpivoted", "cholesky"]
