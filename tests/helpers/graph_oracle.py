"""Seeded graphs, and their answers from SciPy and from the power series."""

import csv

import numpy as np
import tilework as tw
from scipy import sparse
from scipy.sparse import csgraph

SAMPLES = [
    *("wiki-Vote.txt.gz", "p2p-Gnutella04.txt.gz", "p2p-Gnutella31.txt.gz", "email-Eu-core.txt.gz"),
    *("OL.cedge.txt", "cal.cedge.txt.gz", "SF.cedge.txt.gz", "fe_sphere.txt.gz"),
    *("OL.cedge.original.txt.gz", "flights-airport.csv", "GD98_a.mtx", "rajat01.mtx.gz"),
    "GD96_a.mtx",
]


def published(data, name):
    with (data / "graphs" / "answers.tsv").open() as file:
        rows = {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}
    assert set(rows) == set(SAMPLES)
    keys = ("nodes", "distinct_edges", "sccs", "largest_scc", "closure_pairs")
    return [int(rows[name][key]) for key in keys]


def uniform(rng, n, degree=2):
    return rng.integers(0, max(n, 1), (2, int(n * degree)))


def skewed(rng, n):
    return rng.permutation(n)[(n * rng.random((2, 8 * n)) ** 4).astype(int)]


def acyclic(rng, n, degree=3):
    edges = np.sort(uniform(rng, n, degree), axis=0)
    return rng.permutation(n)[edges[:, edges[0] != edges[1]]]


def grid(rng, n, both_ways=False):
    nodes = np.arange(int(n**0.5) ** 2).reshape(int(n**0.5), -1)
    edges = np.hstack([[x[:-1].ravel(), x[1:].ravel()] for x in (nodes, nodes.T)])
    if both_ways:
        return np.hstack([edges, edges[::-1]])
    return np.where(rng.random(edges.shape[1]) < 0.5, edges, edges[::-1])


def path(order):
    return np.stack([order[:-1], order[1:]])


def rings(rng, n, size, links):
    """Cycles of one size, and edges from earlier ones to later ones."""
    nodes = np.arange(n // size * size).reshape(-1, size)
    around = [nodes.ravel(), np.roll(nodes, 1, axis=1).ravel()]
    return rng.permutation(n)[np.hstack([around, np.sort(uniform(rng, n, links), axis=0)])]


def fan_into_giant(rng, n):
    """The node with the most edges leads to the giant component, but is not in it."""
    edges = uniform(rng, n - 1, 3)
    return np.hstack([edges, [np.full(n // 2, n - 1), np.arange(n // 2)]])


def star(rng, n):
    leaves = np.arange(1, n)
    back = leaves[rng.random(n - 1) < 0.3]
    return np.hstack([[0 * leaves, leaves], [back, 0 * back]])


def chains(rng, n):
    """A path with a few branches, loops and short cycles."""
    some = rng.integers(0, n, n // 12)
    steps = rng.choice([-3, -1, 0, 70], len(some), p=[0.3, 0.3, 0.3, 0.1])
    extra = [some, np.clip(some + steps, 0, n - 1)]
    return rng.permutation(n)[np.hstack([path(np.arange(n)), extra])]


def layers(rng, widths, far):
    """Levels of those widths, with some edges that skip any number of them, and some loops."""
    starts = np.cumsum([0, *widths])
    level = np.repeat(np.arange(len(widths)), widths)
    heads = np.tile(np.arange(widths[0], starts[-1]), 2)
    tails = rng.integers(starts[level[heads] - 1], starts[level[heads]])
    skipping = np.sort(uniform(rng, starts[-1], far), axis=0)
    return np.hstack([[tails, heads], skipping, [heads[::50], heads[::50]]])


SHAPES = {
    "uniform": uniform,
    "critical": lambda rng, n: uniform(rng, n, 1.05),
    "thick": lambda rng, n: uniform(rng, n, 12),
    "skewed": skewed,
    "acyclic": acyclic,
    "grid": grid,
    "mesh": lambda rng, n: grid(rng, n, both_ways=True),
    "path": lambda rng, n: path(rng.permutation(n)),
    "cycle": lambda rng, n: rings(rng, n, n, 0),
    "small rings": lambda rng, n: rings(rng, n, 3, 0.5),
    "large rings": lambda rng, n: rings(rng, n, min(70, n), 0.02),
    "chains": chains,
    "fan": fan_into_giant,
    "star": star,
}


def graph_on(device, edges, n):
    return tw.Graph.from_edges(*edges, node_count=n).to(device)


def matrix_of(edges, n):
    return sparse.csr_array((np.ones(edges.shape[1]), tuple(edges)), (n, n))


def least_fellows(edges, n):
    _, components = csgraph.connected_components(matrix_of(edges, n), connection="strong")
    return np.unique(components, return_index=True)[1][components]


def power_series(edges, n, steps=None):
    """A + A^2 + ... + A^steps, a term at a time."""
    a = matrix_of(edges, n)
    total, term = np.zeros((n, n), bool), sparse.eye_array(n, format="csr")
    for _ in range(n if steps is None else min(steps, n)):
        term = (term @ a).tocoo()
        fresh = ~total[term.row, term.col]
        if not fresh.any():
            break
        total[term.row, term.col] = True
        term = matrix_of(np.stack([term.row[fresh], term.col[fresh]]), n)
    return total
