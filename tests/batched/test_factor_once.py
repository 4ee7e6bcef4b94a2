"""Few matrices against many columns take two steps, which must change no bit."""

import numpy as np
import pytest
import tilework as tw
from kernels import (
    forcing,
    same_bits,
    to_host,
    typed,
)
from oracle import (
    adjoint,
    all_nan,
    assert_solves,
    gaussian,
    random_spd,
    widened,
)

CALLS = {
    "cholesky": lambda a, b: tw.solve(a, b, method="cholesky", return_info=True),
    "upper": lambda a, b: tw.solve(a, b, method="cholesky", upper=True, return_info=True),
    "cho_solve": lambda a, b: tw.cho_solve(a, b, upper=True, return_info=True),
    "partial": lambda a, b: tw.solve(a, b, return_info=True),
    "adjoint": lambda a, b: tw.lu_solve(
        tw.lu_factor(a), b, transpose=True, conjugate=True, return_info=True
    ),
    "triangular": lambda a, b: tw.solve_triangular(a, b, transpose=True, return_info=True),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("dtype", "n"), typed([1, 4, 8, 9, 20, 47, 128, 250], [1, 4, 9, 47, 130]))
def test_one_matrix_for_many_systems(xp, force, dtype, rng, name, n):
    if 9 < n <= 128 and xp is not np:
        force("cholesky", "shared")  # which a GPU does not prefer for so few
    for k, fails in ((1, False), (3, True), (19, False)):
        a, b = random_spd(rng, 1, n, dtype), gaussian(rng, (41, n, k), dtype)
        if fails:
            a[0, n // 2] = a[0, :, n // 2] = 0
        x, info = map(to_host, CALLS[name](xp.asarray(a), xp.asarray(b)))
        copies, statuses = map(to_host, CALLS[name](xp.asarray(a.repeat(41, 0)), xp.asarray(b)))
        assert info.tolist() == statuses.tolist() == [fails * info[0]] * 41
        assert bool(info[0]) == fails
        assert all_nan(x) if fails else same_bits(x, copies)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("dtype", "n"), typed([6, 33, 180], [6, 33, 130]))
def test_few_matrices_with_many_columns(xp, dtype, rng, name, n):
    a, b = random_spd(rng, 3, n, dtype), gaussian(rng, (3, n, 300), dtype)
    a[1, -1] = a[1, :, -1] = 0
    x, info = map(to_host, CALLS[name](xp.asarray(a), xp.asarray(b)))
    halves = [to_host(CALLS[name](xp.asarray(a), xp.asarray(h))[0]) for h in np.split(b, 2, -1)]
    assert info.tolist() == [0, n, 0]
    assert all_nan(x[1])
    assert same_bits(x[::2], np.concatenate(halves, -1)[::2])


@pytest.mark.parametrize("method", ["partial", "complete", "cholesky"])
@pytest.mark.parametrize(("dtype", "n"), typed([1, 2, 3, 4, 5, 9, 20, 47, 260], [1, 3, 9, 47, 130]))
def test_inverses_of_a_repeated_matrix(xp, dtype, rng, method, n):
    a = xp.asarray(random_spd(rng, 1, n, dtype))
    inverses = to_host(tw.inv(xp.broadcast_to(a, (17, n, n)), method=method))
    assert_solves(to_host(a), np.eye(n, dtype=dtype), inverses[-1:])
    assert same_bits(inverses, to_host(tw.inv(a.repeat(17, 0), method=method)))


@pytest.mark.parametrize("n", [3, 20, 47, 260])
def test_a_shared_factor_with_a_complex_diagonal(xp, complex_dtype, rng, n):
    a, b = random_spd(rng, (), n, complex_dtype), gaussian(rng, (41, n, 1), complex_dtype)
    factor = np.linalg.cholesky(widened(a)) * rng.choice([1, 1j, 0.6 - 0.8j], n)
    x = tw.cho_solve(xp.asarray(adjoint(factor).astype(complex_dtype)), xp.asarray(b), upper=True)
    assert_solves(a, b, to_host(x))


@pytest.mark.parametrize("in_place", [False, True])
def test_a_large_inverse(xp, any_dtype, rng, in_place):
    a = random_spd(rng, 2, 260, any_dtype)
    given = xp.array(a)
    inverse = tw.inv(given, method="cholesky", out=given if in_place else None)
    assert_solves(a, np.eye(260, dtype=any_dtype), to_host(inverse))


@pytest.mark.large
def test_reciprocals_come_from_the_pivots(xp, rng):
    """On a GPU about one pivot in a million has a reciprocal that 1 / L[i, i] would miss."""
    count, n = (24_000, 12) if xp is not np else (100, 12)
    for _ in range(12):
        a = xp.asarray(np.float32(np.eye(n) * rng.uniform(1, 4, (count, n, 1))))
        b = xp.ones((n, 256), np.float32)
        x = tw.solve(a, b, method="cholesky")[..., :1]
        assert same_bits(to_host(x), to_host(tw.solve(a, b[:, :1], method="cholesky")))


def test_a_cpu_factors_once_for_two_large_systems(force, device, xp, rng):
    context = force()
    tw.solve(xp.eye(128), xp.ones((2, 128)), method="cholesky", vectors=True)
    assert (context.last_kernel()[1] == "shared") == (device == "cpu")


def test_cholesky_takes_the_two_steps(device, xp, rng):
    a, b = xp.asarray(random_spd(rng, (), 128, np.float32)), xp.ones((2000, 128), np.float32)
    with forcing(device, None, None, None) as context:
        tw.solve(a, b, method="cholesky", vectors=True)
        assert context.last_kernel() == ("cholesky", "shared")
