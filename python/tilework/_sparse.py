"""Block-sparse matrices, and plans for their products."""

import importlib
import sys
from collections.abc import Sequence
from typing import Any, Literal, NoReturn

import numpy as np

from . import _conversions, _devices, _products
from ._arguments import integer
from ._cached import cached_property
from ._conversions import Source, check_length, pattern_copy
from ._dense_products import DenseProduct
from ._libraries import library_of
from ._pickling import Pickled
from ._placement import Placement
from ._storage import DETECT_BLOCKS, DTYPES, INDEX, INDPTR, Storage, context_at, dense_values
from ._types import ArrayLike

Path = Literal["auto", "sparse", "dense"]
MOST_BLOCK_SIZE = 32


def _matrix_shape(shape: Sequence[int]) -> tuple[int, int]:
    if len(shape) != 2:
        raise ValueError(f"a sparse matrix has two axes, not shape {tuple(shape)}")
    rows, cols = (integer(side, "a side of the shape") for side in shape)
    if min(rows, cols) < 0 or max(rows, cols) > np.iinfo(INDEX).max:
        raise ValueError(f"a sparse matrix has 0 to 2^31 - 1 rows and columns, not {(rows, cols)}")
    return rows, cols


def _size_asked(block_size: int | None) -> int:
    if block_size is None:
        return DETECT_BLOCKS
    if not 1 <= integer(block_size, "block_size") <= MOST_BLOCK_SIZE:
        raise ValueError(f"the block size must be 1 to {MOST_BLOCK_SIZE}, not {block_size}")
    return integer(block_size, "block_size")


def _number(x: Any) -> float:
    is_sparse = isinstance(x, BlockSparse) or hasattr(type(x), "tocoo")
    library = library_of(x)
    number = None if is_sparse else library.adopt(x, "the factor")
    if number is None or number.ndim != 0:
        raise TypeError("* and / take a BlockSparse and a number; the matrix product is @")
    library.real_type(number, "the factor", "sparse matrices")
    return float(number)


class BlockSparse(Pickled):
    """A matrix of square blocks in compressed rows (BSR): uint16, uint32, float32 or float64.

    `data` is (blocks, m, m), and gives the matrix its library and device. It is used in place if it
    is contiguous, of one of those types, and each row's `indices` rise. Where m does not divide the
    shape, the last blocks are padded with zeros.
    """

    __array_ufunc__ = None  # so that NumPy leaves x @ a to us
    __array_priority__ = 1000

    def __init__(
        self, data: ArrayLike, indices: ArrayLike, indptr: ArrayLike, shape: Sequence[int]
    ) -> None:
        self._build(data, indices, indptr, shape, checks_padding=True)

    def _restore(self, parts: dict[str, Any]) -> None:
        """The padding may have been written since the matrix was made."""
        self._build(**parts, checks_padding=False)

    def _build(
        self, data: Any, indices: Any, indptr: Any, shape: Sequence[int], checks_padding: bool
    ) -> None:
        library, dtype, values = dense_values(data, "data")
        sizes, device = tuple(values.shape), library.place(values)[0]
        if len(sizes) != 3 or sizes[1] != sizes[2]:
            raise ValueError(f"data must hold square blocks, (blocks, m, m), but has shape {sizes}")
        m, (rows, cols) = _size_asked(sizes[1]), _matrix_shape(shape)
        indptr = pattern_copy(library, device, indptr, "indptr", INDPTR)
        indices = pattern_copy(library, device, indices, "indices", INDEX)
        check_length("indptr", indptr, -(-rows // m) + 1)
        check_length("indices", indices, sizes[0])
        storage = Storage(library, dtype, m, (rows, cols), indptr, indices, values)
        is_sorted = context_at(storage.place).sparse_check(storage.export(), checks_padding)
        self._storage = (
            storage if is_sorted else _conversions.converted(storage, Source.BSR, dtype, m)
        )

    def _parts(self) -> dict[str, Any]:
        return {"data": self.data, **self._storage.pattern_on_host()}

    def __sizeof__(self) -> int:
        """Dask goes by this when it moves and spills data."""
        values = self.blocks * self.block_size**2 * self.dtype.itemsize
        kept = self._transposed_product.bytes if "_transposed_product" in vars(self) else 0
        return values + self._storage.pattern_bytes + kept

    @cached_property
    def _product(self) -> DenseProduct:
        return DenseProduct(self._storage, transposes=False)

    @cached_property
    def _transposed_product(self) -> DenseProduct:
        return DenseProduct(self._storage, transposes=True)

    @staticmethod
    def from_coordinates(
        rows: ArrayLike,
        cols: ArrayLike,
        values: ArrayLike,
        shape: Sequence[int],
        *,
        block_size: int | None = None,
    ) -> "BlockSparse":
        """Repeated entries add up, and Boolean ones to 1. Here and below, a block size that is not
        given is the one that needs the least memory."""
        sizes = _matrix_shape(shape), _size_asked(block_size)
        return wrap(_conversions.from_entries(Source.COORDINATES, rows, cols, values, *sizes))

    @staticmethod
    def from_csr(
        data: ArrayLike,
        indices: ArrayLike,
        indptr: ArrayLike,
        shape: Sequence[int],
        *,
        block_size: int | None = None,
    ) -> "BlockSparse":
        sizes = _matrix_shape(shape), _size_asked(block_size)
        return wrap(_conversions.from_entries(Source.CSR, indptr, indices, data, *sizes))

    @staticmethod
    def from_dense(a: ArrayLike, *, block_size: int | None = None) -> "BlockSparse":
        """Store the blocks that are not all zero."""
        _, dtype, values = dense_values(a, "a")
        _matrix_shape(values.shape)
        return wrap(_conversions.from_dense(values, dtype, _size_asked(block_size)))

    @staticmethod
    def from_scipy(a: Any, *, block_size: int | None = None) -> "BlockSparse":
        """Take any sparse array of SciPy or CuPy. A BSR one with square blocks keeps them."""
        if not hasattr(a, "tocoo"):
            raise TypeError(
                f"a must be a SciPy sparse array or one of CuPy's, not {type(a).__name__}"
            )
        if a.format == "bsr" and a.has_canonical_format:
            height, width = a.blocksize
            if height == width <= MOST_BLOCK_SIZE and block_size in (None, height):
                count = a.indptr[-1]
                return BlockSparse(a.data[:count], a.indices[:count], a.indptr, a.shape)
        if a.format == "csr":
            count = int(a.indptr[-1])
            arrays = a.data[:count], a.indices[:count], a.indptr
            return BlockSparse.from_csr(*arrays, a.shape, block_size=block_size)
        entries = a.tocoo()
        return BlockSparse.from_coordinates(
            entries.row, entries.col, entries.data, a.shape, block_size=block_size
        )

    @staticmethod
    def from_torch(a: Any, *, block_size: int | None = None) -> "BlockSparse":
        """Take a tensor of any layout. A BSR one with square blocks keeps them."""
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(a, torch.Tensor):
            raise TypeError(f"a must be a tensor, not {type(a).__name__}")
        shape = _matrix_shape(a.shape)
        if a.layout is torch.strided:
            return BlockSparse.from_dense(a, block_size=block_size)
        if a.layout is torch.sparse_csr:
            arrays = a.values(), a.col_indices(), a.crow_indices()
            return BlockSparse.from_csr(*arrays, shape, block_size=block_size)
        if a.layout is torch.sparse_bsr:
            _, height, width = a.values().shape
            if height == width <= MOST_BLOCK_SIZE:
                own = BlockSparse(a.values(), a.col_indices(), a.crow_indices(), shape)
                return own if block_size is None else own.with_block_size(block_size)
        entries = a.to_sparse_coo().coalesce()
        rows, cols = entries.indices()
        return BlockSparse.from_coordinates(
            rows, cols, entries.values(), shape, block_size=block_size
        )

    @property
    def data(self) -> Any:
        """The blocks, (blocks, m, m). They may be written, and no result depends on the padding."""
        return self._storage.data

    @data.setter
    def data(self, values: Any) -> None:
        """`a.data *= 2` changes the values, and then assigns the same array."""
        if values is not self._storage.data:
            raise AttributeError("data cannot be replaced; write to data[...] instead")

    @property
    def indices(self) -> Any:
        """Each block's block column, as int32, rising within a row. They must not be written."""
        return _read_only(self._storage.indices)

    @property
    def indptr(self) -> Any:
        """Where each block row starts, as int64. It must not be written."""
        return _read_only(self._storage.indptr)

    @property
    def shape(self) -> tuple[int, int]:
        return self._storage.shape

    @property
    def block_size(self) -> int:
        return self._storage.block_size

    @property
    def blocks(self) -> int:
        return self._storage.blocks

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._storage.dtype

    @property
    def device(self) -> str:
        return _devices.label(self._storage.place[0])

    @property
    def T(self) -> "BlockSparse":
        """The transpose, as a copy."""
        return wrap(_conversions.transposed(self._storage))

    def __repr__(self) -> str:
        return (
            f"<BlockSparse {self.shape} of {self.dtype}, {self.blocks} blocks of "
            f"{self.block_size}, on {self.device}>"
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError(
            "a BlockSparse is no array; use to_dense(), to_scipy() or diagonal_blocks(m)"
        )

    def to(self, device: object) -> "BlockSparse":
        """Return the matrix on "cpu", "cuda" or "cuda:N"; itself if it is there."""
        moved = self._storage.moved(self._storage.library, _devices.number(str(device)))
        return self if moved is self._storage else wrap(moved)

    def astype(self, dtype: Any) -> "BlockSparse":
        """Return a copy. A value that an integer type cannot hold exactly raises ValueError."""
        wanted = np.dtype(str(dtype).removeprefix("torch.") if "torch." in str(dtype) else dtype)
        wanted = wanted.newbyteorder("=")
        if wanted not in DTYPES:
            raise TypeError(f"dtype must be uint16, uint32, float32 or float64, not {wanted}")
        return wrap(_conversions.scaled(self._storage, 1, wanted))

    def with_block_size(self, block_size: int | None = None) -> "BlockSparse":
        if block_size == self.block_size:
            return self
        return wrap(_conversions.with_block_size(self._storage, _size_asked(block_size)))

    def to_csr(self) -> tuple[Any, Any, Any]:
        """Return (data, indices, indptr) of every stored entry."""
        csr = self.with_block_size(1)
        library = csr._storage.library
        return library.flatten(csr.data), csr.indices, csr.indptr

    def to_coordinates(self) -> tuple[Any, Any, Any]:
        """Return (rows, cols, values) of every stored entry, by rows."""
        csr = self.with_block_size(1)
        values, cols, _ = csr.to_csr()
        return _conversions.row_indices(csr._storage), cols, values

    def to_dense(self) -> Any:
        return _conversions.write_dense(self._storage, self.shape)

    def diagonal(self) -> Any:
        """Return the main diagonal as a vector, with zeros where nothing is stored."""
        return _conversions.write_dense(self._storage, (min(self.shape),))

    def diagonal_blocks(self, m: int | ArrayLike) -> Any:
        """Return the m by m blocks on the diagonal, the last one padded with the identity.

        With a size for each block, which add up to the rows, it returns a Ragged.
        """
        if isinstance(m, list | tuple | range) or getattr(m, "shape", ()) != ():
            return _conversions.ragged_blocks(self._storage, m)
        if (m := integer(m, "m")) < 1:
            raise ValueError(f"m must be at least 1, not {m}")
        return _conversions.write_dense(self._storage, (-(-self.shape[0] // m), m, m))

    def _unpadded(self) -> Storage:
        """Other libraries have no padding."""
        is_whole = self.shape[0] % self.block_size == self.shape[1] % self.block_size == 0
        return (self if is_whole else self.with_block_size(1))._storage

    def to_scipy(self) -> Any:
        """Return a bsr_array, with blocks of 1 if the block size does not divide the shape.

        It may share the values, so copy it before changing it in place.
        """
        host = self._unpadded().on_host()
        arrays = host.data, host.indices.copy(), host.indptr.copy()
        return importlib.import_module("scipy.sparse").bsr_array(arrays, self.shape)

    def to_torch(self) -> Any:
        """Return a sparse BSR tensor on the same device, with blocks as in to_scipy."""
        torch = importlib.import_module("torch")
        own = self._unpadded()
        own = own.moved(library_of(torch.empty(0)), own.place[0])
        return torch.sparse_bsr_tensor(own.indptr.clone(), own.indices.long(), own.data, self.shape)

    def _plus(self, sign: int, other: Any) -> "BlockSparse":
        _products.refuse_scipy(other)
        if isinstance(other, int) and other == 0:  # the built-in sum starts from it
            return self * 1
        if not isinstance(other, BlockSparse):
            raise TypeError(
                f"a BlockSparse adds only to another, not to {type(other).__name__}; "
                "use to_dense() or BlockSparse.from_dense"
            )
        return wrap(_conversions.added(self._storage, sign, other._storage))

    def __add__(self, other: "BlockSparse") -> "BlockSparse":
        """The sum has every block that either has, even one that comes out as zeros."""
        return self._plus(1, other)

    __radd__ = __add__

    def __sub__(self, other: "BlockSparse") -> "BlockSparse":
        return self._plus(-1, other)

    def __rsub__(self, other: Any) -> "BlockSparse":
        return (-self).__radd__(other)

    def __mul__(self, factor: Any) -> "BlockSparse":
        matrix = _conversions.check_float(self._storage)
        return wrap(_conversions.scaled(matrix, _number(factor), self.dtype))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "BlockSparse":
        return self * (1 / _number(divisor))

    def __neg__(self) -> "BlockSparse":
        return self * -1

    def matmul(self, other: Any, *, path: Path = "auto", out: Any = None) -> Any:
        """Multiply by a BlockSparse, or by a dense matrix or vector.

        uint16 by uint16 gives uint32: the exact sums, or 2^32 - 1 where they are larger, without
        blocks of zeros. Its `path` can be forced, and changes no byte. Anything else is multiplied
        in floats. `out` is for a dense result.
        """
        if not isinstance(other, BlockSparse):
            if path != "auto":
                raise ValueError("path is for a product of two sparse matrices")
            return self._product.times(other, out)
        if out is not None:
            raise ValueError("out is for a dense result; a plan can write to kept values")
        return wrap(_products.multiply_sparse(self._storage, other._storage, path))

    def __matmul__(self, other: Any) -> Any:
        return self.matmul(other) if isinstance(other, BlockSparse) else self._product.times(other)

    def __rmatmul__(self, other: Any) -> Any:
        """The first such product makes the transposed pattern, and the matrix keeps it."""
        x = other if type(other) is np.ndarray else library_of(other).adopt(other, "x")
        if x.ndim not in (1, 2):
            raise ValueError(f"x must be a vector or a matrix, but has shape {tuple(x.shape)}")
        if x.shape[-1] != self.shape[0]:
            raise _products.mismatch(tuple(x.shape), self.shape)
        return self.rmatvec(x) if x.ndim == 1 else self.rmatvec(x.T).T

    def matvec(self, x: ArrayLike) -> Any:
        """Return A x, for a dense x. With `rmatvec`, it lets SciPy's solvers take the matrix."""
        return self._product.times(x)

    def rmatvec(self, x: ArrayLike) -> Any:
        """Return A^T x, for a dense x."""
        is_huge = self._storage.blocks > _conversions.MOST_POSITIONS
        return (self.T._product if is_huge else self._transposed_product).times(x)

    def plan(self, other: "BlockSparse", *, path: Path = "auto") -> "SparsePlan":
        """Find the pattern of self @ other, to be filled for any values."""
        if not isinstance(other, BlockSparse):
            raise TypeError(f"a plan needs two BlockSparse matrices, not {type(other).__name__}")
        a, b = _products.operands(self._storage, other._storage, may_reblock=False)
        return SparsePlan(_products.find_pattern(a, b, path), path)


class SparsePlan(Pickled):
    """The pattern of a product, from BlockSparse.plan. One thread runs it at a time."""

    def __init__(self, pattern: _products.Pattern, asked: Path) -> None:
        self._pattern, self._asked = pattern, asked
        self.products = pattern.products  # of one block by another
        self.blocks = pattern.c.blocks
        self.path = _products.PATHS[pattern.path]
        self.rule = pattern.rule  # why that path, in words

    def _parts(self) -> dict[str, Any]:
        a, b = self._pattern.a, self._pattern.b
        return {
            "like": Placement(a.library, a.place[0]).like,
            "block": np.zeros((a.block_size, a.block_size), a.dtype),
            "patterns": [a.pattern_on_host(), b.pattern_on_host()],
            "path": self._asked,
        }

    def _restore(self, parts: dict[str, Any]) -> None:
        """A plan holds a device's workspace, and so is made again."""
        placement, block, operands = Placement.of(parts["like"]), parts["block"], []
        for pattern in parts["patterns"]:
            zeros = np.zeros((len(pattern["indices"]), *block.shape), block.dtype)
            operands.append(
                BlockSparse(placement.library.from_numpy(zeros, placement.device), **pattern)
            )
        vars(self).update(vars(operands[0].plan(operands[1], path=parts["path"])))

    def __sizeof__(self) -> int:
        own = self._pattern
        return sum(x.pattern_bytes for x in (own.a, own.b, own.c)) + int(own.workspace.nbytes)

    def __repr__(self) -> str:
        return f"<SparsePlan: {self.rule}>"

    def run(self, a: ArrayLike, b: ArrayLike, *, out: Any = None) -> BlockSparse:
        """Multiply new values, each shaped like its matrix's `data`. The result keeps blocks of
        zeros. With `out`, such as an earlier result's `data`, no array is allocated."""
        return wrap(_products.plan_values(self._pattern, a, b, out))


def _read_only(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        array = array.view()
        array.flags.writeable = False
    return array


def wrap(storage: Storage) -> BlockSparse:
    matrix = object.__new__(BlockSparse)
    matrix._storage = storage
    return matrix
