"""Checks of scalar arguments."""

import operator
from typing import Any


def integer(x: Any, name: str) -> int:
    try:
        return operator.index(x)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {x!r}") from None
