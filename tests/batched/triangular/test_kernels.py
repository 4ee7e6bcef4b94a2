"""The one list of triangular cases. Every kernel runs each, at the sizes that it supports."""

import itertools

import numpy as np
import pytest
import scipy.linalg
import tilework as tw
from kernels import (
    COMPLEX_TYPES,
    LAYOUTS,
    Triangular,
    builds_of,
    forced,
    kernel_fixtures,
    names_of,
    same_bits,
    to_host,
    typed,
)
from oracle import (
    all_nan,
    assert_solves,
    gaussian,
    general_kinds,
    is_complex,
    transposed,
    uniform,
    units,
    widened,
)

BOUNDARIES = [47, 48, 49, 63, 64, 65, 100, 128, 129]
SOME_SIZES = [1, 2, 3, 5, 8, 9, 13, 16, 17, 31, 33, 49, 70]
WAYS = [
    dict(zip(("upper", "transpose", "unit_diagonal"), flags, strict=True))
    for flags in itertools.product([False, True], repeat=3)
]


variant, dtype, kernel = kernel_fixtures(Triangular)


def system(rng, batch, n, k, dtype):
    lower = np.tril(uniform(rng, (batch, n, n), dtype), -1) / max(n, 1) ** 0.5
    sizes = rng.uniform(1, 2, (batch, n, 1))
    lower += (
        np.eye(n)
        * sizes
        * units(rng, (batch, n, 1), dtype)
        * (1 + 0.6j if is_complex(dtype) else 1)
    )
    return lower.astype(dtype), gaussian(rng, (batch, n, k), dtype)


def matrix_of(lower, upper=False, transpose=False, unit_diagonal=False):
    if unit_diagonal:
        lower = np.tril(lower, -1) + np.eye(lower.shape[-1], dtype=lower.dtype)
    return transposed(lower) if upper != transpose else lower


def test_lapack_kinds_at_every_size(kernel, dtype, rng):
    for n, way in itertools.product(kernel.every_size(BOUNDARIES, dtype), WAYS[:4:2]):
        lower = transposed(np.linalg.qr(widened(general_kinds(rng, n, dtype)), "r")).astype(dtype)
        if is_complex(dtype):  # QR leaves the diagonal real
            lower *= np.exp(1j * rng.uniform(0, 7, n)).astype(dtype)
        a = matrix_of(lower, **way)
        b = (widened(a) @ uniform(rng, (len(a), n, 1), dtype)).astype(dtype)
        x, info = kernel.solve(lower, b, **way)
        assert not info.any(), n
        assert_solves(a, b, x, n)


def test_every_option_agrees_with_lapack(kernel, dtype, rng):
    for n, way in itertools.product(kernel.sampled(SOME_SIZES, dtype), WAYS):
        lower, b = system(rng, 5, n, 3, dtype)
        x, info = kernel.solve(lower, b, **way)
        expected = scipy.linalg.solve_triangular(
            widened(lower[4].T if way["upper"] else lower[4]),
            b[4],
            trans=int(way["transpose"]),
            lower=not way["upper"],
            unit_diagonal=way["unit_diagonal"],
        )
        assert not info.any(), (n, way)
        assert_solves(matrix_of(lower, **way), b, x, (n, way))
        assert abs(x[4] - expected).max() < 1000 * np.finfo(dtype).eps * abs(expected).max()


@pytest.mark.parametrize("variant", builds_of(Triangular, COMPLEX_TYPES))
def test_a_conjugate_solve_is_that_of_the_conjugated_matrix(kernel, dtype, rng):
    for n, way in zip(kernel.sampled(SOME_SIZES, dtype), itertools.cycle(WAYS[::-1])):
        for k in (1, 19):
            lower, b = system(rng, 5, n, k, dtype)
            x = kernel.solve(lower, b, conjugate=True, **way)[0]
            assert_solves(matrix_of(lower.conj(), **way), b, x, (n, way))
            assert same_bits(x, kernel.solve(lower.conj(), b, **way)[0]), (n, way)


@pytest.mark.parametrize("k", [0, 2, 7, 15, 200])
def test_right_hand_sides(kernel, dtype, rng, k):
    for n, way in zip(kernel.sampled([*SOME_SIZES, 128], dtype), itertools.cycle(WAYS)):
        lower, b = system(rng, 19 if n < 33 else 2, n, k, dtype)
        x, info = kernel.solve(lower, b, **way)
        assert not info.any(), n
        assert_solves(matrix_of(lower, **way), b, x, n)
        assert same_bits(kernel.solve(lower[-1:], b[-1:, :, -1:], **way)[0], x[-1:, :, -1:]), n


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_bits(kernel, dtype, rng, layout):
    others = itertools.cycle(LAYOUTS)
    for n, way in zip(kernel.sampled(SOME_SIZES, dtype), itertools.cycle(WAYS[::-1])):
        lower, b = system(rng, 531 if n < 4 else 67 if n < 18 else 9, n, 1 + n % 3, dtype)
        expected = kernel.solve(lower, b, **way)[0]
        for in_place in (False, True):
            layouts = layout, next(others), layout
            x = kernel.solve(lower, b, layouts=layouts, in_place=in_place, **way)[0]
            assert same_bits(x, expected), n


def test_a_failure_is_named_and_spoils_no_other(kernel, dtype, rng):
    infinite = complex(1, np.inf) if is_complex(dtype) else np.inf
    for n, way in zip(kernel.sampled(SOME_SIZES, dtype), itertools.cycle(WAYS[::2])):
        lower, b = system(rng, 37, n, 2, dtype)
        clean, expected = kernel.solve(lower, b, **way)[0], np.zeros(37, int)
        for m, (k, value) in enumerate(
            [(0, 0), (n // 2, np.nan), (n - 1, infinite), (n // 3, -0.0)]
        ):
            lower[9 * m, k, k], lower[9 * m, -1, -1], expected[9 * m] = value, value, k + 1
        x, info = kernel.solve(lower, b, **way)
        assert info.tolist() == expected.tolist(), n
        assert all_nan(x[expected != 0]), n
        assert same_bits(x[expected == 0], clean[expected == 0]), n
        assert kernel.solve(lower, b[..., :0], **way)[1].tolist() == expected.tolist(), n


@pytest.mark.parametrize(
    ("dtype", "n"), typed([0, 1, 7, 20, 60, 170, 245, 301], [0, 1, 7, 20, 60, 170])
)
def test_the_kernels_round_alike_and_as_lu_does(device, xp, dtype, rng, n):
    lower, b = system(rng, 4, n, 21, dtype)
    upper = xp.asarray(transposed(lower))
    identity = xp.broadcast_to(xp.arange(n, dtype=np.int32), (4, n))
    expected = to_host(tw.lu_solve(tw.LU(upper, identity), xp.asarray(b)))
    assert_solves(transposed(lower), b, expected)
    for name in names_of(device, "triangular"):
        with forced(Triangular, device, name, None) as kernel:
            if kernel.name_for(n, dtype):
                assert same_bits(kernel.solve(lower, b, upper=True)[0], expected), name


@pytest.mark.parametrize(("dtype", "n"), typed([3, 20, 70, 260], [3, 20, 70, 140]))
def test_the_solution_may_overwrite_the_matrix(xp, dtype, rng, n):
    lower, b = map(xp.asarray, system(rng, 2, n, n, dtype))
    expected = tw.solve_triangular(lower, b, transpose=True)
    assert tw.solve_triangular(lower, b, transpose=True, out=lower) is lower
    assert same_bits(to_host(lower), to_host(expected))


def test_a_known_system_and_the_error(transfers):
    there, back = transfers
    a, b = there(np.float32([[2, 1], [9, 4]])), there(np.float32([4, 8]))
    assert back(tw.solve_triangular(a, b, upper=True)).tolist() == [1, 2]
    assert back(tw.solve_triangular(a, b, unit_diagonal=True)).tolist() == [4, -28]
    with pytest.raises(TypeError, match="True or False"):
        tw.solve_triangular(a, b, transpose="N")
    with pytest.raises(tw.LinAlgError, match=r"singular or not finite \(pivot 2\)"):
        tw.solve_triangular(there(np.float32([[1, 0], [1, 0]])), b)
