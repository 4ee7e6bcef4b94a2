"""Finds the cycles in a list of dependencies, an order to build in, and what a change affects.

Give it your own list, with a package and what it needs on each line, or it checks the one here.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import tilework as tw


def build_order(graph: tw.Graph) -> list[list[str]]:
    """Return groups of packages that need each other, each after all the others that it needs."""
    assert graph.names is not None
    groups = defaultdict(list)
    for name, component in zip(graph.names, tw.condensation(graph).components, strict=True):
        groups[component].append(str(name))
    return [groups[component] for component in sorted(groups, reverse=True)]


def cycles(graph: tw.Graph) -> list[list[str]]:
    """A package that needs itself is a cycle too, and reaches itself like the members of any."""
    assert graph.names is not None
    nodes = np.arange(graph.node_count)
    on_cycle = set(map(str, graph.names[tw.closure(graph).reaches(nodes, nodes)]))
    return sorted(group for group in build_order(graph) if group[0] in on_cycle)


def affected_by(graph: tw.Graph, package: str) -> list[str]:
    assert graph.names is not None
    needs_it = tw.closure(graph).reaches(np.arange(graph.node_count), graph.node(package))
    return list(graph.names[needs_it])


def main() -> None:
    path = sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("dependencies.csv")
    graph = tw.load(path, kind="graph")
    found = cycles(graph)
    for cycle in found:
        print("cycle:", ", ".join(cycle))
    if sys.argv[1:]:
        return

    assert found == [["auth", "sessions", "users"], ["compiler"], ["logging", "settings"]]
    assert affected_by(graph, "database") == ["auth", "reports", "sessions", "shop", "users"]
    place = {name: at for at, group in enumerate(build_order(graph)) for name in group}
    for line in Path(path).read_text().splitlines()[1:]:
        package, needed = line.split(",")
        assert place[needed] <= place[package]


if __name__ == "__main__":
    main()
