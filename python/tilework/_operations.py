"""The batched calls of the extension module."""

from dataclasses import dataclass

NOT_DEFINITE, SINGULAR = "not positive definite", "singular or not finite"


@dataclass(frozen=True, slots=True)
class Operation:
    """One of the library's calls."""

    number: int  # as in calls.c
    fault: str = SINGULAR  # what is wrong with a matrix whose status is not 0
    takes_b: bool = False
    name: str = "a"  # of the first argument
    largest_on_chip: int = 64  # on any GPU; larger matrices may need workspace


CHOLESKY = Operation(0, NOT_DEFINITE, largest_on_chip=128)
CHOLESKY_SOLVE = Operation(1, NOT_DEFINITE, takes_b=True, largest_on_chip=128)
CHOLESKY_SOLVE_FACTORED = Operation(2, "singular or NaN", True, "factor", largest_on_chip=128)
CHOLESKY_INVERSE = Operation(3, NOT_DEFINITE, largest_on_chip=128)
LU = Operation(4)
LU_SOLVE = Operation(5, takes_b=True)
LU_SOLVE_FACTORED = Operation(6, takes_b=True, name="lu.factors")
LU_INVERSE = Operation(7)
DETERMINANT = Operation(8)
LOG_DETERMINANT = Operation(9)
