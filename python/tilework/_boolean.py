"""Packed Boolean matrices."""

from math import prod
from typing import Any, NoReturn

from . import _devices
from ._batched import check_same_device
from ._libraries import NUMPY, library_of
from ._pickling import Pickled
from ._placement import BOOL, Placement, as_booleans, borrowing
from ._products import mismatch
from ._storage import INDPTR
from ._types import ArrayLike


class BitMatrix(Pickled):
    """The entries of a matrix that are not zero, packed 64 to a word. `a @ b` is an OR of ANDs."""

    __array_ufunc__ = None

    def __init__(self, a: ArrayLike) -> None:
        a = library_of(a).adopt(a, "a")
        library_of(a).real_type(a, "a", "Boolean matrices")
        library, dense = as_booleans(a, "a")
        if dense.ndim != 2:
            raise ValueError(f"a must be a matrix, but has shape {tuple(dense.shape)}")
        self._allocate(Placement.of(dense), *dense.shape)
        context, exported = self._placement.context, library.export(dense)
        context.bits_convert(exported, self._export(), True)
        library.keep_alive(context, dense, exported)

    def _allocate(self, placement: Placement, rows: int, cols: int) -> None:
        self._placement, self.shape = placement, (rows, cols)
        self._words = placement.for_patterns().empty((rows, -(-cols // 64)), INDPTR)

    def _take(self, placement: Placement, shape: tuple[int, int], words: Any) -> None:
        """Take words that are on the host."""
        if words.dtype != INDPTR or words.shape != (shape[0], -(-shape[1] // 64)):
            raise ValueError(f"{words.dtype} of shape {words.shape} are not the words of {shape}")
        self._placement, self.shape = placement, shape
        self._words = placement.for_patterns().library.from_numpy(
            NUMPY.contiguous(words), placement.device
        )

    def _host_words(self) -> Any:
        return library_of(self._words).to_numpy(self.words)

    def _parts(self) -> dict[str, Any]:
        return {"like": self._placement.like, "shape": self.shape, "words": self._host_words()}

    def _restore(self, parts: dict[str, Any]) -> None:
        self._take(Placement.of(parts["like"]), parts["shape"], parts["words"])

    def __sizeof__(self) -> int:
        return INDPTR.itemsize * prod(map(int, self._words.shape))

    def _export(self) -> tuple[object, int, int]:
        return library_of(self._words).export(self._words), *self.shape

    @property
    def words(self) -> Any:
        """Entry (i, j) is bit j % 64 of words[i, j // 64], an int64."""
        return library_of(self._words).finish(self._words, self._words)

    @property
    def device(self) -> str:
        return _devices.label(self._placement.device)

    def __repr__(self) -> str:
        return f"<BitMatrix {self.shape} on {self.device}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("a BitMatrix is no array; use to_dense()")

    def to(self, device: object) -> "BitMatrix":
        """Return the matrix on "cpu", "cuda" or "cuda:N"; itself if it is there."""
        number = _devices.number(str(device))
        if number == self._placement.device:
            return self
        moved = object.__new__(BitMatrix)
        moved._take(Placement(self._placement.library, number), self.shape, self._host_words())
        return moved

    def _keep_alive(self, *others: object) -> None:
        library_of(self._words).keep_alive(self._placement.context, self._words, *others)

    def to_dense(self) -> Any:
        out = self._placement.empty(self.shape, BOOL)
        self._placement.context.bits_convert(self._placement.export(out), self._export(), False)
        self._keep_alive()
        return self._placement.finish(out)

    def __matmul__(self, other: "BitMatrix") -> "BitMatrix":
        if not isinstance(other, BitMatrix):
            raise TypeError(f"a BitMatrix multiplies another, not a {type(other).__name__}")
        placement, (m, k), n = self._placement, self.shape, other.shape[1]
        check_same_device(placement.library, (placement.device, 0), other._placement.like, "b", "a")
        if other.shape[0] != k:
            raise mismatch(self.shape, other.shape)
        product = blank_bits(placement, m, n)
        with borrowing(
            placement.like, lambda context: context.boolean_workspace(m, n, k)
        ) as context:
            context.bits_multiply(self._export(), other._export(), product._export())
        self._keep_alive(other._words)
        return product


def blank_bits(placement: Placement, rows: int, cols: int) -> BitMatrix:
    matrix = object.__new__(BitMatrix)
    matrix._allocate(placement, rows, cols)
    return matrix
