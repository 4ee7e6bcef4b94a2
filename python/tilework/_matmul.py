"""The product of any two matrices, by their kinds."""

from typing import Any

from ._boolean import BitMatrix, multiply_booleans
from ._home import BOOL
from ._libraries import library_of
from ._sparse import BlockSparse


def matmul(a: Any, b: Any, *, out: Any = None) -> Any:
    """Multiply Boolean arrays, two BitMatrix, or a BlockSparse and a matrix.

    The Boolean product is an OR of ANDs. Vectors and leading axes are taken as in numpy.matmul.
    """
    if isinstance(a, BlockSparse):
        return a.matmul(b, out=out)
    if isinstance(a, BitMatrix) or isinstance(b, BlockSparse | BitMatrix):
        if out is not None:
            raise ValueError(f"out cannot be used when b is a {type(b).__name__}")
        return b.__rmatmul__(a) if isinstance(b, BlockSparse) else a @ b
    a, b = library_of(a).adopt(a, "a"), library_of(b).adopt(b, "b")
    if any(x.dtype != library_of(x).dtype_for(BOOL) for x in (a, b)):
        raise TypeError(f"two dense operands must both be Boolean, not {a.dtype} and {b.dtype}")
    return multiply_booleans(a, b, out)
