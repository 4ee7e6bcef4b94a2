"""Every kernel of the SVD against LAPACK's ratios, in every layout and beside failures."""

import numpy as np
import pytest
import tilework as tw
from kernels import (
    LAYOUTS,
    against_guard_pages,
    kernel_fixtures,
    same_bits,
    to_host,
    typed,
)
from oracle import adjoint, all_nan, gaussian, is_complex, uniform, wide_type, widened
from spectral_kernels import Svd
from spectral_oracle import (
    assert_ratios,
    assert_svd,
    assert_values,
    general_kinds,
    orthogonality,
    residual,
    wide,
)

RECTANGLES = [(5, 1), (1, 4), (3, 2), (4, 7), (60, 3), (3, 60), (70, 9), (21, 16), (700, 2)]
RECTANGLES += [(8, 5), (13, 24), (32, 16), (300, 16), (48, 25), (40, 17)]
SOME_SHAPES = [*((n, n) for n in (1, 2, 3, 4, 8, 9, 18)), (3, 2), (4, 7), (60, 3), (33, 6)]


variant, dtype, kernel = kernel_fixtures(Svd)


def names_for(shape):
    return "svd", "svdvals", "cond", "polar" if shape[0] == shape[1] else "svd_full"


def assert_polar(a, u, p, proper):
    """U is the nearest where the trace of U^H A is as large as it can be."""
    assert_ratios([residual(a, wide(u) @ wide(p)), orthogonality(u, a.shape[-1])])
    assert (p == adjoint(p)).all() if is_complex(p.dtype) else same_bits(p, p.mT.copy())
    left, values, right = np.linalg.svd(widened(a))
    if proper:
        assert (np.linalg.det(u) > 0).all()
        values[:, -1] *= np.sign(np.linalg.det(left @ right))
    assert_values(a, np.linalg.eigvalsh(widened(p))[:, ::-1], values)


def check(kernel, a):
    m, n = a.shape[1:]
    for name in ("svd", "svd_full")[: 1 + (m != n and max(m, n) < 100)]:
        *factors, info = kernel.run(name, a)
        assert not info.any()
        assert_svd(a, *factors)
    assert_values(a, kernel.run("svdvals", a)[0], np.linalg.svdvals(widened(a)))
    for proper in (False, True)[: (m == n) * (1 if is_complex(a.dtype) else 2)]:
        assert_polar(a, *kernel.polar(a, proper=proper)[:2], proper)


def test_every_size(kernel, dtype, rng):
    squares = [(n, n) for n in kernel.every_size([48, 49, 64, 65], dtype)]
    for shape in squares + kernel.sampled_shapes(RECTANGLES, dtype):
        count = 37 if np.prod(shape) < 100 else 2
        check(kernel, gaussian(rng, (count, *shape), dtype))


def test_kinds_of_matrix(kernel, dtype, rng):
    for shape in kernel.sampled_shapes(
        [*((n, n) for n in (1, 2, 3, 4, 8, 13, 26)), (4, 7), (20, 3), (40, 7)], dtype
    ):
        check(kernel, general_kinds(rng, *shape, dtype))


def test_known_results(kernel, dtype):
    turn, eye = [[0, -1], [1, 0]], np.eye(2)
    a = np.array([turn, -eye, np.diag([1, -1]), 2 * eye, [[1, 1], [2, 2]]], dtype)
    *factors, _ = kernel.run("svd", a)
    assert_svd(a, *factors)
    assert factors[1][:4].tolist() == [[1, 1], [1, 1], [1, 1], [2, 2]]
    assert factors[1][4] == pytest.approx([10**0.5, 0], abs=1e-6)
    a = np.array([np.diag([3, 2, -1])], dtype)
    assert (kernel.polar(a)[0] == np.sign(a)).all()
    if is_complex(dtype):
        u, p, _ = kernel.polar(np.array([[[0, 3 + 4j], [-2j, 0]]], dtype))
        assert u[0] == pytest.approx(np.array([[0, 0.6 + 0.8j], [-1j, 0]]), abs=1e-6)
        assert p[0] == pytest.approx(np.diag([2, 5]), abs=3e-6)
    else:
        u, p, _ = kernel.polar(a, proper=True)
        assert (u == np.eye(3)).all()
        assert (p == a).all()


def test_complex_matrices_have_no_proper_polar_factor(xp, complex_dtype):
    with pytest.raises(ValueError, match="proper"):
        tw.polar(xp.eye(3, dtype=complex_dtype), proper=True)


def test_condition_numbers(kernel, dtype, rng):
    a = np.array([np.diag(x) for x in ([1, -4], [2.0**-70, 1], [1, 0], [0, 0])], dtype)
    assert kernel.run("cond", a)[0].tolist() == [4, 2.0**70, np.inf, np.inf]
    for shape in kernel.shapes(SOME_SHAPES, dtype):
        a = (gaussian(rng, (5, *shape), wide_type(dtype)) + 10 * np.eye(*shape)).astype(dtype)
        expected = np.linalg.cond(widened(a))
        assert kernel.run("cond", a)[0] == pytest.approx(expected, 1e3 * float(np.finfo(dtype).eps))


def test_only_a_value_that_is_too_large_overflows(kernel, dtype, rng):
    for shape in kernel.shapes([(40, 6), (700, 4)], dtype):
        a = uniform(rng, (2, *shape), dtype).astype(dtype)
        huge = a * 2.0 ** (np.finfo(dtype).maxexp - 1)
        assert kernel.run("cond", huge)[0] == pytest.approx(np.linalg.cond(a).real, 1e-5)
        u, values, _, info = kernel.run("svd", huge)
        assert np.isinf(values).all()
        assert not info.any()
        assert_ratios([orthogonality(u, shape[0])])


def test_layout_and_place_change_no_bit(kernel, dtype, rng):
    for shape in kernel.sampled_shapes(SOME_SHAPES, dtype):
        a = gaussian(rng, (131 if max(shape) < 4 else 18, *shape), dtype)
        a[1::3] *= np.eye(*shape, dtype=dtype)  # these wait for their neighbours
        for turn, name in enumerate(names_for(shape)):
            expected = kernel.run(name, a)
            for i, layout in enumerate(LAYOUTS):
                layouts = (layout, "rows") if (i + turn) % 3 == 0 else (layout, layout)
                assert all(map(same_bits, kernel.run(name, a, layouts=layouts), expected)), layouts
            for i, result in enumerate(expected):
                if result.shape == a.shape:
                    assert all(map(same_bits, kernel.run(name, a, replaces=i), expected))
            for part in slice(1, 2), slice(None, None, -1):
                assert all(map(same_bits, kernel.run(name, a[part]), (x[part] for x in expected)))


def test_a_matrix_that_is_not_finite_fails_alone(kernel, dtype, rng):
    for shape in kernel.sampled_shapes([*SOME_SHAPES, (5, 1)], dtype):
        clean = gaussian(rng, (18, *shape), dtype)
        a, failed = clean.copy(), np.isin(np.arange(18), [0, 3, 4, 9])
        a[0], a[3, 0, 0], a[4, -1, 0], a[9, -1, -1] = np.nan, np.inf, -np.inf, np.nan
        if is_complex(dtype):
            a[4, -1, 0] = complex(1, -np.inf)
        for name in names_for(shape):
            *results, info = kernel.run(name, a)
            assert (info == failed).all()
            for found, expected in zip(results, kernel.run(name, clean), strict=False):
                assert all_nan(found[failed]), (name, shape)
                assert same_bits(found[~failed], expected[~failed])
            assert all(map(same_bits, kernel.run(name, a[9:10]), (x[9:10] for x in results)))


def test_nothing_is_read_outside(any_dtype, rng):
    for shape in *SOME_SHAPES, (49, 50):
        a = gaussian(rng, (17, *shape), any_dtype)
        for tight in against_guard_pages(a):
            assert same_bits(tw.svd(tight)[0], tw.svd(a)[0])


def test_entries_of_every_magnitude_converge(xp, any_dtype, rng):
    """Zeros and tiny entries on the diagonal are where the bulge can vanish."""
    for n in 2, 3, 4, 6, 11:
        exponents = rng.uniform(np.finfo(any_dtype).minexp / 2, 0, (40_000 // n**2, n, n))
        pattern = (np.eye(n) + np.eye(n, k=1)) * (rng.random(exponents.shape) > 0.1)
        a = (gaussian(rng, exponents.shape, wide_type(any_dtype)) * 2**exponents * pattern).astype(
            any_dtype
        )
        assert_svd(a, *map(to_host, tw.svd(xp.asarray(a))))


@pytest.mark.parametrize(
    ("dtype", "shape"),
    typed([(128, 128), (130, 260), (2_000_000, 3), (2, 100_000)], [(128, 128), (2, 100_000)]),
)
def test_large_matrices(xp, dtype, rng, shape):
    a = gaussian(rng, (1, *shape), dtype)
    assert_svd(a, *map(to_host, tw.svd(xp.asarray(a), full_matrices=False)))


@pytest.mark.parametrize("rows", [2304, 1_000_000])
def test_long_sums_keep_their_digits(xp, rows):
    """The ratios are over the number of rows, and would not show this."""
    values = to_host(tw.svdvals(xp.full((rows, 1), 1.1, np.float32)))
    assert values[0] == pytest.approx(float(np.float32(1.1)) * rows**0.5, 64 * 2**-24)


@pytest.mark.large
@pytest.mark.parametrize(("dtype", "n"), typed([1, 2, 3, 4], [1, 2, 3, 4]))
def test_a_million_matrices(xp, dtype, rng, n):
    a = gaussian(rng, (1_000_000, n, n), dtype)
    assert_svd(a, *map(to_host, tw.svd(xp.asarray(a))))


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 0), (2, 3, 0), (2, 0, 3)])
@pytest.mark.parametrize("full", [False, True])
def test_empty(xp, any_dtype, shape, full):
    factors, info = tw.svd(xp.empty(shape, any_dtype), full_matrices=full, return_info=True)
    assert info.tolist() == [0] * shape[0]
    for found, expected in zip(
        factors, np.linalg.svd(np.empty(shape, any_dtype), full), strict=True
    ):
        assert same_bits(to_host(found), expected)
