"""The names of a graph's nodes, and the way from a name to its node."""

import sys
from contextlib import suppress
from numbers import Integral
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ._cached import cached_property
from ._libraries import NUMPY, library_of
from ._storage import INDEX

SIZE_SAMPLES = 64


def objects(items: Any) -> NDArray[Any]:
    """numpy.array would take tuples apart, and turn numbers among strings into strings."""
    return np.fromiter(items, object, len(items))


def bytes_of(names: Any) -> int:
    """With the objects that they point to, as estimated from a few."""
    array = np.asarray(names)
    if array.dtype != object or array.size == 0:
        return array.nbytes
    some = array.ravel()[:: max(array.size // SIZE_SAMPLES, 1)]
    return array.nbytes + sum(map(sys.getsizeof, some)) * array.size // len(some)


def _no_such_name(name: Any) -> NoReturn:
    raise KeyError(f"no node is named {name!r}") from None


def _holds_integers(array: NDArray[Any]) -> bool:
    if array.dtype != object:
        return array.dtype.kind in "iu" or array.size == 0
    return all(hasattr(kind, "__index__") for kind in set(map(type, array.flat)))


class NameIndex:
    """Finds nodes by name. Each of its tables is made by the first question that needs it."""

    def __init__(self, names: Any) -> None:
        self.names = names

    @cached_property
    def _array(self) -> NDArray[Any]:
        names = [] if self.names is None else self.names
        return objects(names) if isinstance(names, list | tuple) else np.asarray(names)

    @cached_property
    def _kinds(self) -> set[type]:
        return set(map(type, self._array)) if self._array.dtype == object else set()

    @cached_property
    def _has_tuples(self) -> bool:
        return any(issubclass(kind, tuple) for kind in self._kinds)

    @cached_property
    def _confuses_integers(self) -> bool:
        """Whether some name is an integer object other than its node's number, as from networkx."""
        if not isinstance(self.names, np.ndarray):
            return False
        return any(issubclass(kind, Integral) for kind in self._kinds) and any(
            isinstance(name, Integral) and name != node for node, name in enumerate(self._array)
        )

    @cached_property
    def _nodes(self) -> dict[Any, int]:
        """Of nodes with one name, the first."""
        return dict(zip(self._array[::-1].tolist(), range(len(self._array))[::-1], strict=True))

    @cached_property
    def _sorted(self) -> tuple[NDArray[Any], NDArray[Any]]:
        order = np.argsort(self._array, kind="stable")
        return self._array[order], order.astype(INDEX)

    def _as_array(self, x: Any) -> NDArray[Any]:
        """A tuple is one name if the graph has such names, and otherwise like a list."""
        nested = (list, range, np.ndarray) + (() if self._has_tuples else (tuple,))
        if hasattr(x, "__array__"):
            return library_of(x).to_numpy(x)
        if not isinstance(x, nested):
            return objects([x]).reshape(())
        if any(issubclass(kind, nested) for kind in set(map(type, x))):
            return np.stack([self._as_array(item).astype(object) for item in x])
        return objects(x)

    def _find_integers(self, asked: NDArray[Any]) -> NDArray[Any]:
        names, nodes = self._sorted
        places = np.minimum(np.searchsorted(names, asked), len(names) - 1)
        if len(absent := asked[names[places] != asked]):
            _no_such_name(absent[0].item())
        found: NDArray[Any] = nodes[places]
        return found

    def _find(self, asked: NDArray[Any]) -> NDArray[Any]:
        flat = asked.ravel()
        if self._array.dtype.kind == "i" and len(self._array):
            is_boxed = flat.dtype == object and _holds_integers(flat)
            numbers = np.array(flat.tolist()) if is_boxed else flat
            if numbers.dtype.kind == "i":
                return self._find_integers(numbers).reshape(asked.shape)
        try:
            found = np.fromiter(map(self._nodes.__getitem__, flat.tolist()), INDEX, len(flat))
        except KeyError as error:
            _no_such_name(error.args[0])
        return found.reshape(asked.shape)

    def nodes_named(self, x: Any) -> NDArray[Any]:
        """Return the nodes of a name or of an array of names, in the same shape."""
        asked = self._as_array(x)
        if self.names is None and asked.size:
            raise KeyError(f"no node is named {asked.item(0)!r}, since the graph has no names")
        return self._find(asked)

    def nodes_meant(self, x: Any, name: str) -> Any:
        """Return integers as they are, since they are node numbers, and the nodes of any others."""
        if self.names is None and not isinstance(x, str):
            return x
        if library_of(x) is NUMPY:  # the other libraries hold only numbers
            asked = self._as_array(x)
            # A float would find an integer name, and so another node than the integer itself does.
            is_number = self._array.dtype.kind in "iu" and np.asarray(x).dtype.kind == "f"
            if not (_holds_integers(asked) or is_number):
                return self.nodes_named(asked)
        if self._confuses_integers:
            raise ValueError(
                f"{name} holds integers, which may be node numbers or this graph's names; "
                "pass by_name=True for names, or by_name=False for numbers"
            )
        return x


class Named:
    """What has nodes with names."""

    names: NDArray[Any] | None = None  # of each node
    _index: NameIndex | None = None

    def _name_index(self) -> NameIndex:
        if self._index is None or self._index.names is not self.names:
            self._index = NameIndex(self.names)
        return self._index

    def _share_names(self, other: "Named") -> None:
        self.names, self._index = other.names, other._name_index()

    def node(self, name: Any) -> Any:
        """Return the node that has this name, or for a list or an array of names an int32 array."""
        if isinstance(name, str | Integral) and isinstance(self.names, np.ndarray):
            with suppress(KeyError):
                node = int(self._name_index().nodes_named(name))
                if self.names[node] == name:
                    return node
            if not np.any(self.names == name):
                _no_such_name(name)
            self._index = None  # the names were written since it was made
        nodes = self._name_index().nodes_named(name)
        return nodes if nodes.ndim else int(nodes)
