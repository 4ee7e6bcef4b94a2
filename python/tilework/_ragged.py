"""Square matrices of mixed sizes, in one flat array."""

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _devices
from ._arguments import integer
from ._cached import cached_property
from ._libraries import library_of
from ._pickling import Pickled
from ._types import ArrayLike

LARGEST_SIZE = 1 << 20


class Sizes:
    """A call's results share those of its input, so they are sorted only once."""

    def __init__(self, given: ArrayLike) -> None:
        each = library_of(given).to_numpy(given)
        if each.size and each.dtype.kind not in "iu":
            raise TypeError(f"sizes has dtype {each.dtype}, but must hold integers")
        if each.ndim != 1:
            raise ValueError(f"sizes has shape {each.shape}, but must have one axis")
        if (bad := np.flatnonzero((each < 0) | (each > LARGEST_SIZE))).size:
            raise ValueError(f"sizes[{bad[0]}] is {each[bad[0]]}, but must be from 0 to 2^20")
        self.each: NDArray[np.int32] = each.astype(np.int32)
        self.each.flags.writeable = False
        self.rows = int(self.each.sum(dtype=np.int64))
        self.entries = int(np.square(self.each, dtype=np.int64).sum())
        self._plans: dict[int, object] = {}

    @cached_property
    def ends(self) -> NDArray[np.int64]:
        return np.cumsum(np.square(self.each, dtype=np.int64))

    def plan_at(self, place: _devices.Place) -> object:
        if place[0] not in self._plans:
            self._plans[place[0]] = _devices.context_for(place).sizes_create(self.each)
        return self._plans[place[0]]

    def identity_permutation(self) -> NDArray[np.int32]:
        starts = np.cumsum(self.each, dtype=np.int64) - self.each
        return (np.arange(self.rows) - np.repeat(starts, self.each)).astype(np.int32)


class Ragged(Pickled):
    """Square matrices of mixed sizes, by rows, one after another in the flat array `data`.

    The batched calls take it in place of an array of matrices, on the CPU. It acts as the block
    diagonal matrix of that `shape`, so b and x are (sum of sizes,) or (sum of sizes, k).
    """

    __array_ufunc__ = None

    def __init__(self, data: ArrayLike, sizes: ArrayLike) -> None:
        self._sizes = sizes if isinstance(sizes, Sizes) else Sizes(sizes)
        self._data = library_of(data).adopt(data, "data")
        if tuple(self._data.shape) != (self._sizes.entries,):
            raise ValueError(
                f"data has shape {tuple(self._data.shape)}, but the sizes need "
                f"({self._sizes.entries},), the sum of their squares"
            )

    @classmethod
    def from_list(cls, matrices: Iterable[ArrayLike]) -> "Ragged":
        """Copy square matrices into one array, of the first one's library and device."""
        given = [library_of(x).adopt(x, "a matrix") for x in matrices]
        if not given:
            return cls(np.empty(0), [])
        arrays, library = [library_of(x).to_numpy(x) for x in given], library_of(given[0])
        for i, x in enumerate(arrays):
            if x.ndim != 2 or x.shape[0] != x.shape[1]:
                raise ValueError(f"matrix {i} has shape {x.shape}, but must be square")
        data = library.from_numpy(np.concatenate(arrays, axis=None), library.device(given[0]))
        return cls(data, [len(x) for x in arrays])

    @property
    def data(self) -> Any:
        return self._data

    @property
    def sizes(self) -> NDArray[np.int32]:
        return self._sizes.each.view()

    @property
    def shape(self) -> tuple[int, int]:
        return self._sizes.rows, self._sizes.rows

    @property
    def dtype(self) -> Any:
        return self._data.dtype

    def __len__(self) -> int:
        return len(self._sizes.each)

    def __getitem__(self, index: int) -> Any:
        """Return a view of one matrix."""
        if not -len(self) <= (i := integer(index, "the index of a Ragged")) < len(self):
            raise IndexError(f"index {i} is out of range for {len(self)} matrices")
        n, end = int(self._sizes.each[i]), int(self._sizes.ends[i])
        return self._data[end - n * n : end].reshape(n, n)

    def __matmul__(self, other: Any) -> Any:
        from ._matmul import matmul

        return matmul(self, other)

    def matvec(self, x: Any) -> Any:
        """With this, SciPy's iterative solvers take a Ragged as a matrix or a preconditioner."""
        return self @ x

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "a Ragged is no array, and must be the first operand of a batched call; use its data, "
            "or index it"
        )

    def _parts(self) -> dict[str, Any]:
        return {"data": self._data, "sizes": self.sizes}

    def __repr__(self) -> str:
        return f"Ragged(matrices={len(self)}, rows={self._sizes.rows}, dtype={self.dtype})"


def ragged_of(data: Any, sizes: Any) -> Ragged:
    """`sizes` is a Sizes, which the constructor's signature does not offer."""
    return Ragged(data, sizes)
