"""Integrates Robertson's stiff reactions in many cells with an implicit diffrax solver whose Newton
steps use tilework's LU, and differentiates the result. It needs `pip install diffrax`."""

import sys
import time
from typing import Any

import diffrax
import equinox
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import tilework as tw


class TileworkLU(lineax.AbstractLinearSolver):  # type: ignore[misc]
    """For a state that is one vector. Under vmap, each call here serves every cell at once."""

    def init(self, operator: Any, options: Any) -> Any:
        return tw.lu_factor(operator.as_matrix()), equinox.internal.Static(False)

    def compute(self, state: Any, vector: Any, options: Any) -> Any:
        lu, transposed = state
        return tw.lu_solve(lu, vector, transpose=transposed.value), lineax.RESULTS.successful, {}

    def transpose(self, state: Any, options: Any) -> Any:
        return (state[0], equinox.internal.Static(not state[1].value)), options

    def conj(self, state: Any, options: Any) -> Any:
        return state, options

    def assume_full_rank(self) -> bool:
        return True


def reactions(t: Any, y: Any, rates: Any) -> Any:
    speeds = rates * jnp.array([y[0], y[1] ** 2, y[1] * y[2]])
    return jnp.array([speeds[2] - speeds[0], speeds[0] - speeds[1] - speeds[2], speeds[1]])


def product_made(linear_solver: Any, rates: Any) -> Any:
    newton = diffrax.with_stepsize_controller_tols(diffrax.VeryChord)(linear_solver=linear_solver)
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(reactions),
        diffrax.Kvaerno3(root_finder=newton),
        t0=0,
        t1=1,
        dt0=1e-4,
        y0=jnp.array([1.0, 0, 0]),
        args=rates,
        stepsize_controller=diffrax.PIDController(rtol=1e-5, atol=1e-9),
        max_steps=256,
    )
    return solution.ys[-1, 2]


def run(name: str, linear_solver: Any, rates: Any) -> Any:
    function = jax.jit(jax.vmap(jax.value_and_grad(lambda x: product_made(linear_solver, x))))
    jax.block_until_ready(function(rates))
    start = time.perf_counter()
    result = jax.block_until_ready(function(rates))
    print(
        f"{name}: {len(rates):,} cells and their gradients in {time.perf_counter() - start:.2f} s"
    )
    return result


def main(cells: str = "1000") -> None:
    jax.config.update("jax_enable_x64", True)
    rates = np.array([0.04, 3e7, 1e4]) * np.random.default_rng(0).uniform(0.5, 2, (int(cells), 3))
    ours, theirs = run("tilework", TileworkLU(), rates), run("lineax", lineax.LU(), rates)
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5)


if __name__ == "__main__":
    main(*sys.argv[1:])
