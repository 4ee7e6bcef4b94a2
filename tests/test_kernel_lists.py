"""Every listed kernel can be forced and is then reported, and no other name is taken."""

import itertools

import numpy as np
import pytest
import tilework as tw
from kernels import forcing, names_of
from tilework import _devices, _native


def matrices(xp, name, n):
    named = {"f64": np.float64, "c64": np.complex64, "c128": np.complex128}
    dtype = named.get(name.partition("_")[0], np.float32)
    return xp.asarray(np.tile(np.eye(n, dtype=dtype), (20, 1, 1)))


def sparse(xp, name, n):
    device, dense = "cpu" if xp is np else "cuda", name in ("packed", "mma", "wgmma")
    a = tw.BlockSparse.from_dense(
        np.ones((n, n), np.uint16 if dense else np.float32),
        block_size=3 if name == "gustavson" else 1,
    ).to(device)
    a.matmul(a, path="dense" if dense else "sparse")


def graph(xp, name, n):
    nodes = np.arange(50_000 * n if name == "forward_backward" else n)
    edges = np.tile(nodes, 8), np.random.default_rng(0).choice(nodes, 8 * len(nodes))
    if name == "trim_sources":
        edges = np.sort(edges, axis=0)
    made = tw.Graph.from_edges(*edges).to("cpu" if xp is np else "cuda")
    if name in ("search", "reach", "powers"):
        tw.closure(made, path={"reach": "sparse", "powers": "dense"}.get(name, "auto"))
    else:
        tw.strong_components(made)


def solve(method):
    def call(xp, name, n):
        a = matrices(xp, name, n)
        own = name if name == "unpivoted" else method
        tw.solve(a[0] if name == "shared" else a, a[..., :1], method=own)

    return call


def svd(xp, name, n):
    if name == "tsqr":
        return tw.svdvals(xp.ones((1000, 4)))
    columns = {"tall": n - 1, "narrow": n // 2}.get(name, n)  # these two hand squares on
    return tw.svdvals(matrices(xp, name, n)[..., :columns])


def rectangles(xp, name, n):
    shape = {"tsqr": (1000, n), "wide": (n, 1000)}.get(name)
    return xp.ones(shape) if shape else matrices(xp, name, n)


CALLS = {
    "cholesky": solve("cholesky"),
    "lu": solve("partial"),
    "lu_rank": lambda *case: tw.lu_factor(matrices(*case), pivot="complete").rank(),
    "lu_swaps": lambda *case: tw.lu_factor(matrices(*case)).swaps(),
    "triangular": lambda *case: tw.solve_triangular(matrices(*case), matrices(*case)[..., :1]),
    "eigh": lambda *case: tw.eigh(matrices(*case)),
    "svd": svd,
    "qr": lambda *case: tw.qr(rectangles(*case)),
    "lstsq": lambda *case: tw.lstsq(rectangles(*case), rectangles(*case)),
    "gemm": lambda *case: tw.matmul(matrices(*case), matrices(*case)[..., :1]),
    "boolean": lambda xp, _, n: tw.matmul(*[xp.ones((4 * n, 4 * n), bool)] * 2),
    "fuse": lambda *case: tw.fuse(lambda a: a @ a + a)(matrices(*case)),
    "sparse": sparse,
    "graph": graph,
}


def test_no_family_is_left_out():
    listed = (_native.kernel_at(_devices.CPU, index) for index in itertools.count())
    assert {family for family, _ in itertools.takewhile(bool, listed)} == set(CALLS)


def reports(context, family, case):
    try:
        CALLS[family](*case)
    except ValueError as error:
        if "does not support" not in str(error):
            raise
        return False
    return context.last_kernel() == (family, case[1])


@pytest.mark.parametrize("family", CALLS)
def test_each_kernel_runs_at_some_size(device, xp, family):
    is_hopper = device == "cuda" and tw.devices()[1].architecture == "sm_90"
    for name in names_of(device, family):
        if is_hopper or not name.startswith(("wgmma", "f16x3")):
            with forcing(device, family, name, None) as context:
                assert any(reports(context, family, (xp, name, n)) for n in (4, 20, 64)), name


@pytest.mark.parametrize("family", [*CALLS, "schur"])
def test_an_unknown_kernel_is_an_error(device, family):
    with forcing(device, None, None, None) as context:
        for name in ("absent", "bypass" if family != "graph" else "dots"):
            known, unknown = (
                f"'{family}' has no kernel '{name}'",
                f"no family of kernels '{family}'",
            )
            with pytest.raises(ValueError, match=known if family in CALLS else unknown):
                context.force_kernel(family, name)
