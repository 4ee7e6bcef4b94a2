"""Newton steps in JAX: one step of backward Euler on mass-action chemistry in every cell, and its
gradient by the cells' rate constants. There are two reactions A + B -> C for each species."""

import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tilework as tw

from .timing import measure, report

CELLS = {10: 200_000, 50: 20_000}  # by the number of species
ITERATIONS, TIME_STEP = 4, 0.1


def stepper(n: int, solve: Callable[[Any, Any], Any], by_hand: bool) -> Any:
    """The Jacobian is written out, as chemistry codes do, or comes from jacfwd."""
    first, second, product = np.random.default_rng(0).integers(0, n, (3, 2 * n))
    species = np.eye(n)
    change = species[product] - species[first] - species[second]
    # What the derivative of each reaction's speed by each of its two reactants adds to it.
    parts = [change[:, :, None] * species[x][:, None] for x in (first, second)]
    # With the identity, for I - h df/dy. In quarters, since XLA's product wants a multiple of 4.
    entries = np.concatenate([*parts, [species] * 4])

    def step(start: Any, rates: Any) -> Any:
        def residual(y: Any) -> Any:
            return y - start - TIME_STEP * (rates * y[first] * y[second]) @ change

        def jacobian(y: Any) -> Any:
            slopes = jnp.concatenate([rates * y[second], rates * y[first]])
            return jnp.tensordot(jnp.append(-TIME_STEP * slopes, jnp.ones(4) / 4), entries, 1)

        y = start
        for _ in range(ITERATIONS):
            y = y - solve((jacobian if by_hand else jax.jacfwd(residual))(y), residual(y))
        return y

    return jax.vmap(step)


def gradient_of(step: Callable[[Any, Any], Any]) -> Any:
    return jax.grad(lambda start, rates: (step(start, rates) ** 2).sum(), 1)


def main(fraction: str = "1") -> None:
    jax.config.update("jax_enable_x64", True)
    rows, rng = [], np.random.default_rng(1)
    for by_hand, (n, cells) in itertools.product((True, False), CELLS.items()):
        inputs = [jnp.asarray(rng.random((int(cells * float(fraction)), k))) for k in (n, 2 * n)]
        solves = {"JAX": jnp.linalg.solve, "tilework": tw.solve}
        steps = {way: stepper(n, solve, by_hand) for way, solve in solves.items()}
        gradients = {way: gradient_of(step) for way, step in steps.items()}
        for name, functions in (("Newton steps", steps), ("Their gradient", gradients)):
            ways = {way: functools.partial(jax.jit(f), *inputs) for way, f in functions.items()}
            label = f"{name}, n = {n}{'' if by_hand else ', with jacfwd'}"
            found, results = measure(label, {**ways}, jax.block_until_ready, 15)
            np.testing.assert_allclose(results["tilework"], results["JAX"], atol=1e-10)
            rows += found
    report(rows, jax=jax.__version__)


if __name__ == "__main__":
    main(*sys.argv[1:])
