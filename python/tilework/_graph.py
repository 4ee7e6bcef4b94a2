"""Directed graphs and their strong components."""

import sys
from typing import Any, NamedTuple, NoReturn

from . import _devices
from ._arguments import integer
from ._boolean import BitMatrix
from ._libraries import library_of
from ._named_edges import Column, is_networkx, networkx_rows, number_columns, read_column
from ._names import Named, bytes_of
from ._pickling import Pickled
from ._placement import BOOL, Placement, as_booleans, export
from ._sparse import BlockSparse
from ._storage import INDEX, INDPTR, U16, context_at
from ._types import ArrayLike

ANY_STEPS = -1
Made = tuple[object, int, int]  # the extension module's graph, its nodes and its edges


class Graph(Named, Pickled):
    """A directed graph in compressed rows: v leads to indices[indptr[v] : indptr[v + 1]].

    It copies the arrays, and takes its library and device from `indices`. Edges may be in any order
    and repeated; it keeps each once.
    """

    def __init__(self, indices: ArrayLike, indptr: ArrayLike) -> None:
        self._build(Placement.of(indices), indices, indptr)

    def _build(self, placement: Placement, indices: ArrayLike, indptr: ArrayLike) -> None:
        heads, starts = (
            placement.indices(indices, "indices", INDEX),
            placement.indices(indptr, "indptr", INDPTR),
        )
        if starts.shape[0] == 0:
            raise ValueError("indptr is empty, but must have one entry more than there are nodes")
        sizes = starts.shape[0] - 1, heads.shape[0]
        self._adopt(
            placement,
            placement.context.graph_from_arrays(True, *sizes, export(starts), export(heads)),
        )

    def _adopt(self, placement: Placement, made: Made) -> None:
        self._placement = placement
        self._native, self._nodes, self._edges = made

    def _parts(self) -> dict[str, Any]:
        indices, indptr = (library_of(x).to_numpy(x) for x in (self.indices, self.indptr))
        return {
            "like": self._placement.like,
            "indices": indices,
            "indptr": indptr,
            "names": self.names,
        }

    def _restore(self, parts: dict[str, Any]) -> None:
        self._build(Placement.of(parts["like"]), parts["indices"], parts["indptr"])
        self.names = parts["names"]

    def __sizeof__(self) -> int:
        names = 0 if self.names is None else bytes_of(self.names)
        return INDPTR.itemsize * (self._nodes + 1) + INDEX.itemsize * self._edges + names

    @staticmethod
    def from_edges(tails: ArrayLike, heads: ArrayLike, node_count: int | None = None) -> "Graph":
        """Integers are nodes, which count from 0, and by default up to the largest that is given.

        Strings are names. The nodes are then those that occur, in the rising order of `names`.
        """
        tails, heads = read_column(tails, "tails"), read_column(heads, "heads")
        if isinstance(tails, Column) or isinstance(heads, Column):
            if node_count is not None:
                raise ValueError("node_count is for node numbers, but these edges have names")
            names, tails, heads = number_columns(tails, heads)
            graph = Graph.from_edges(tails, heads, len(names))
            graph.names = names
            return graph
        placement = Placement.of(tails)
        ends = placement.indices(tails, "tails", INDEX), placement.indices(heads, "heads", INDEX)
        count = ends[0].shape[0]
        if ends[1].shape[0] != count:
            raise ValueError(f"there are {count} tails, but {ends[1].shape[0]} heads")
        if node_count is None:
            node_count = max(library_of(x).extremes(x)[1] for x in ends) + 1 if count else 0
        sizes = integer(node_count, "node_count"), count
        return wrap(
            placement, placement.context.graph_from_arrays(False, *sizes, *map(export, ends))
        )

    @staticmethod
    def from_matrix(a: Any) -> "Graph":
        """Each entry (i, j) of a square matrix that is not zero is an edge from i to j.

        It takes dense arrays, SciPy's and PyTorch's sparse ones, BlockSparse and BitMatrix.
        """
        if isinstance(a, dict):
            raise TypeError("a dict is no matrix; give its edges to Graph.from_edges")
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(a, torch.Tensor) and a.layout is not torch.strided:
            a = BlockSparse.from_torch(a.abs() if a.is_complex() else a, block_size=1)
        if isinstance(a, BlockSparse):
            storage = a._storage
            made = context_at(storage.place).graph_from_sparse(storage.export())
            return wrap(Placement(storage.library, storage.place[0]), made)
        if hasattr(a, "tocsr"):
            return _from_scipy(a)
        library, dense = as_booleans(a.to_dense() if isinstance(a, BitMatrix) else a, "a")
        _check_square(dense.shape)
        placement = Placement.of(dense)
        return wrap(placement, placement.context.graph_from_dense(library.export(dense)))

    @staticmethod
    def from_networkx(graph: Any) -> "Graph":
        """Its nodes become the names, in their order. An undirected edge leads both ways.

        Weights and other attributes are left out.
        """
        if not is_networkx(graph):
            raise TypeError(f"graph must be a networkx graph, not {type(graph).__name__}")
        names, indices, indptr = networkx_rows(graph)
        made = Graph(indices, indptr)
        made.names = names
        return made

    @property
    def node_count(self) -> int:
        return self._nodes

    @property
    def edge_count(self) -> int:
        """The number of distinct edges."""
        return self._edges

    @property
    def device(self) -> str:
        return _devices.label(self._placement.device)

    def _array(self, is_indptr: bool) -> Any:
        placement = self._placement.for_patterns()
        out = (
            placement.empty((self._nodes + 1,), INDPTR)
            if is_indptr
            else placement.empty((self._edges,), INDEX)
        )
        placement.context.graph_arrays(self._native, is_indptr, placement.export(out))
        return out

    @property
    def indices(self) -> Any:
        """A copy of the heads, as int32, rising within each node's edges."""
        return self._array(False)

    @property
    def indptr(self) -> Any:
        """A copy of where each node's edges start, as int64."""
        return self._array(True)

    def __repr__(self) -> str:
        return f"<Graph of {self._nodes} nodes and {self._edges} edges, on {self.device}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("a Graph is no array; use its indices and indptr, or to_sparse()")

    def to(self, device: object) -> "Graph":
        """Return the graph on "cpu", "cuda" or "cuda:N"; itself if it is there."""
        number = _devices.number(str(device))
        if number == self._placement.device:
            return self
        placement = Placement(self._placement.library, number)
        moved = wrap(placement, placement.context.graph_copy(self._native))
        moved._share_names(self)
        return moved

    def to_sparse(self) -> BlockSparse:
        """Return the graph's matrix, with a uint16 1 for each edge."""
        placement = self._placement
        data = placement.library.ones(placement.like, (self._edges, 1, 1), U16)
        return BlockSparse(data, self.indices, self.indptr, (self._nodes, self._nodes))


def wrap(placement: Placement, made: Made) -> Graph:
    graph = object.__new__(Graph)
    graph._adopt(placement, made)
    return graph


def _check_square(shape: Any) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"a graph's matrix must be square, not {tuple(shape)}")


def _from_scipy(a: Any) -> Graph:
    """CuPy's sparse matrices have the same methods."""
    _check_square(a.shape)
    rows = a.tocsr()
    library_of(rows.data).float_type(rows.data, "a")
    if not rows.has_canonical_format or not rows.data.all():
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return Graph(rows.indices[: int(rows.indptr[-1])], rows.indptr)


def as_graph(graph: Any) -> Graph:
    if isinstance(graph, Graph):
        return graph
    return Graph.from_networkx(graph) if is_networkx(graph) else Graph.from_matrix(graph)


def steps_asked(steps: int | None) -> int:
    if steps is not None and integer(steps, "steps") < 0:
        raise ValueError(f"steps must be None or at least 0, not {steps}")
    return ANY_STEPS if steps is None else min(integer(steps, "steps"), sys.maxsize)


def strong_components(graph: Any) -> Any:
    """Return the least node of each node's strongly connected component, as int32.

    Like the other graph functions, it takes a Graph, a networkx graph, or anything that
    Graph.from_matrix does.
    """
    own = as_graph(graph)
    placement = own._placement
    labels = placement.empty((own.node_count,), INDEX)
    placement.context.graph_components(own._native, placement.export(labels))
    return placement.finish(labels)


class Condensation(NamedTuple):
    graph: Graph  # of the components; every edge leads to a higher number
    components: Any  # each node's


def condensation(graph: Any) -> Condensation:
    """Return the graph of the strong components in topological order, and each node's component.

    They are ordered by the longest path that leads to them, and then by their least nodes.
    """
    own = as_graph(graph)
    placement = own._placement
    components = placement.empty((own.node_count,), INDEX)
    made = placement.context.graph_condense(own._native, placement.export(components))
    return Condensation(wrap(placement, made), placement.finish(components))


def mutual_reach(graph: Any, *, steps: int | None = None) -> Any:
    """Return the Boolean matrix of the pairs that reach each other by at most `steps` edges.

    That is D & D.T, where D = I + A + ... + A^steps. Without a bound it marks the components.
    """
    own, most = as_graph(graph), steps_asked(steps)
    placement = own._placement
    out = placement.empty((own.node_count, own.node_count), BOOL)
    placement.context.graph_mutual(own._native, most, placement.export(out))
    return placement.finish(out)
