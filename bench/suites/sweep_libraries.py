"""Each library's form of the sweep's calls. None of them waits for a GPU to check for failures."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from suites.sweep_cases import FROM_FACTORS, Case

Calls = dict[str, Callable[[Any, Any], Any]]


class Library(NamedTuple):
    calls: Calls  # of A, or its factors, and B
    factors: dict[str, Callable[[Any], Any]]  # for the calls that start from them
    suits: Callable[[Case], bool] = lambda _: True


def of_tilework() -> Library:
    import tilework as tw

    def solve(method: Any) -> Callable[[Any, Any], Any]:
        return lambda a, b: tw.solve(a, b, method=method, return_info=True)[0]

    calls: Calls = {
        "cholesky": lambda a, _: tw.cholesky(a, return_info=True)[0],
        "lu_factor": lambda a, _: tw.lu_factor(a),
        "inv": lambda a, _: tw.inv(a, return_info=True)[0],
        "inv, cholesky": lambda a, _: tw.inv(a, method="cholesky", return_info=True)[0],
        "slogdet": lambda a, _: tw.slogdet(a)[1],
        "solve": solve("partial"),
        "solve, cholesky": solve("cholesky"),
        "solve, unpivoted": solve("unpivoted"),
        "cho_solve": lambda a, b: tw.cho_solve(a, b, return_info=True)[0],
        "lu_solve": lambda a, b: tw.lu_solve(a, b, return_info=True)[0],
        "solve_triangular": lambda a, b: tw.solve_triangular(a, b, return_info=True)[0],
        "matmul": tw.matmul,
        "eigh": lambda a, _: tw.eigh(a, return_info=True)[0][0],
        "eigvalsh": lambda a, _: tw.eigvalsh(a, return_info=True)[0],
        "svd": lambda a, _: tw.svd(a, return_info=True)[0][1],
        "svdvals": lambda a, _: tw.svdvals(a, return_info=True)[0],
    }
    return Library(calls, {"cho_solve": tw.cholesky, "lu_solve": tw.lu_factor})


def of_pytorch() -> Library:
    import torch
    from torch import linalg

    def cholesky(a: Any, _: Any = None) -> Any:
        return linalg.cholesky_ex(a)[0]

    def solve(a: Any, b: Any) -> Any:
        """One more axis keeps it from taking B for a batch of vectors."""
        return linalg.solve_ex(a, b[None] if b.shape == a.shape[:-1] else b)[0]

    calls: Calls = {
        "cholesky": cholesky,
        "lu_factor": lambda a, _: linalg.lu_factor_ex(a)[:2],
        "inv": lambda a, _: linalg.inv_ex(a)[0],
        "inv, cholesky": lambda a, _: torch.cholesky_inverse(cholesky(a)),
        "slogdet": lambda a, _: linalg.slogdet(a)[1],
        "solve": solve,
        "solve, cholesky": lambda a, b: torch.cholesky_solve(b, cholesky(a)),
        "solve, unpivoted": solve,
        "cho_solve": lambda a, b: torch.cholesky_solve(b, a),
        "lu_solve": lambda a, b: linalg.lu_solve(*a, b),
        "solve_triangular": lambda a, b: linalg.solve_triangular(a, b, upper=False),
        "matmul": torch.matmul,
        "eigh": lambda a, _: linalg.eigh(a)[0],
        "eigvalsh": lambda a, _: linalg.eigvalsh(a),
        "svd": lambda a, _: linalg.svd(a)[1],
        "svdvals": lambda a, _: linalg.svdvals(a),
    }
    return Library(
        calls, {"cho_solve": cholesky, "lu_solve": lambda a: calls["lu_factor"](a, None)}
    )


def of_numpy() -> Library:
    """It keeps no factors, so it solves from the matrices, where SciPy has no call for the case."""
    linalg = np.linalg
    solves = ("solve", "solve, cholesky", "solve, unpivoted", "cho_solve", "lu_solve")
    calls: Calls = {
        **dict.fromkeys((*solves, "solve_triangular"), linalg.solve),
        **dict.fromkeys(("inv", "inv, cholesky"), lambda a, _: linalg.inv(a)),
        **dict.fromkeys(("slogdet", "lu_factor"), lambda a, _: linalg.slogdet(a)[1]),
        "cholesky": lambda a, _: linalg.cholesky(a),
        "matmul": np.matmul,
        "eigh": lambda a, _: linalg.eigh(a)[0],
        "eigvalsh": lambda a, _: linalg.eigvalsh(a),
        "svd": lambda a, _: linalg.svd(a)[1],
        "svdvals": lambda a, _: linalg.svdvals(a),
    }
    return Library(calls, {}, lambda case: case.batch > 1 or case.call not in FROM_FACTORS)


def of_scipy() -> Library:
    """For single matrices. Unlike NumPy, it has the calls from factors, and works in f32 too."""
    from scipy import linalg

    def cholesky(a: Any, _: Any = None) -> Any:
        return linalg.cholesky(a, lower=True, check_finite=False)

    def lu_factor(a: Any, _: Any = None) -> Any:
        return linalg.lu_factor(a, check_finite=False)

    def cho_solve(a: Any, b: Any) -> Any:
        return linalg.cho_solve((a, True), b, check_finite=False)

    def lu_solve(a: Any, b: Any) -> Any:
        return linalg.lu_solve(a, b, check_finite=False)

    calls: Calls = {
        "cholesky": cholesky,
        "lu_factor": lu_factor,
        "solve": lambda a, b: lu_solve(lu_factor(a), b),
        "solve, cholesky": lambda a, b: cho_solve(cholesky(a), b),
        "cho_solve": cho_solve,
        "lu_solve": lu_solve,
        "solve_triangular": lambda a, b: linalg.solve_triangular(
            a, b, lower=True, check_finite=False
        ),
    }
    return Library(
        calls, {"cho_solve": cholesky, "lu_solve": lu_factor}, lambda case: case.batch == 1
    )


LIBRARIES = {"tilework": of_tilework, "PyTorch": of_pytorch, "NumPy": of_numpy, "SciPy": of_scipy}
