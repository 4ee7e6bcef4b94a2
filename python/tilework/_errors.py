"""The error for matrices that cannot be factored."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._libraries import Shape
from ._operations import OPERATIONS

NAMED_FAILURES = 5
CAUSES = {1: "NaN or an infinity", 2: "no convergence"}  # the statuses of an iteration
PIVOTING_HINT = "; pivoting was turned off, and may be needed"


class LinAlgError(np.linalg.LinAlgError):
    """Some matrices failed. `info` has the batch's shape and is non-zero for each of them, or is
    None if their shape is at fault."""

    def __init__(self, message: str, info: Any = None) -> None:
        super().__init__(message)
        self.info = info


def suggest_pivoting(error: LinAlgError) -> None:
    """Without pivoting, a zero pivot does not show that a matrix is singular."""
    if error.info is not None:
        error.args = (f"{error}{PIVOTING_HINT}",)


def _cause(status: int, fault: str) -> str:
    return CAUSES[status] if fault == OPERATIONS["eigh"].failure else f"pivot {status}"


def describe_failures(
    info: NDArray[np.int32], fault: str, first: Shape | None = None, batch: Shape | None = None
) -> str:
    """`info` may be a chunk, which starts at the index `first` of a batch of that shape."""
    if info.ndim == 0:
        return f"the matrix is {fault} ({_cause(int(info), fault)})"
    failed = np.flatnonzero(info)
    named = []
    for flat in failed[:NAMED_FAILURES]:
        index = tuple(np.add(np.unravel_index(flat, info.shape), first or 0).tolist())
        cause = _cause(int(info.flat[flat]), fault)
        named.append(f"matrix {index[0] if info.ndim == 1 else index} ({cause})")
    rest = f" and {failed.size - len(named)} more" if failed.size > len(named) else ""
    among = f"{info.size} matrices{'' if batch in (None, info.shape) else ' in one chunk'}"
    verb = "is" if failed.size == 1 else "are"
    return f"{failed.size} of {among} {verb} {fault}: {', '.join(named)}{rest}"
