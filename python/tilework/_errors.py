"""The error for matrices that cannot be factored."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

NAMED_FAILURES = 5


class LinAlgError(np.linalg.LinAlgError):
    """Some matrices failed. `info` has the batch's shape and is non-zero for each of them."""

    def __init__(self, message: str, info: Any = None) -> None:
        super().__init__(message)
        self.info = info


def describe_failures(info: NDArray[np.int32], fault: str) -> str:
    if info.ndim == 0:
        return f"the matrix is {fault} (pivot {info})"
    failed = np.flatnonzero(info)
    named = []
    for flat in failed[:NAMED_FAILURES]:
        index = tuple(int(i) for i in np.unravel_index(flat, info.shape))
        named.append(f"matrix {index[0] if info.ndim == 1 else index} (pivot {info[index]})")
    rest = f" and {failed.size - len(named)} more" if failed.size > len(named) else ""
    verb = "is" if failed.size == 1 else "are"
    return f"{failed.size} of {info.size} matrices {verb} {fault}: {', '.join(named)}{rest}"
