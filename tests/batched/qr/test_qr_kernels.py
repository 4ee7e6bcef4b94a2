"""Every kernel of QR against LAPACK's ratios and signs, in every layout and beside failures."""

import numpy as np
import pytest
import tilework as tw
from kernels import (
    COMPLEX_TYPES,
    LAYOUTS,
    REAL_TYPES,
    against_guard_pages,
    kernel_fixtures,
    same_bits,
    to_host,
    typed,
)
from oracle import all_nan, gaussian, uniform, wide_type, widened
from qr_kernels import Qr
from qr_oracle import assert_near, assert_qr, spoiled
from spectral_oracle import general_kinds

RECTANGLES = [(2, 1), (5, 1), (1, 4), (3, 2), (4, 7), (8, 4), (9, 4), (60, 3), (3, 70), (512, 4)]
RECTANGLES += [(17, 5), (64, 7), (257, 8), (13, 24), (25, 12), (385, 11), (32, 16), (300, 16)]
RECTANGLES += [(49, 24), (40, 17), (65, 32), (512, 32), (97, 48), (129, 33), (256, 64), (257, 50)]
RECTANGLES += [(513, 2), (1100, 9), (150, 70), (70, 150), (40, 300)]
SOME_SHAPES = [
    *((n, n) for n in (1, 2, 3, 4, 8, 9, 18, 40)),
    (3, 2),
    (4, 7),
    (33, 6),
    (530, 3),
    (3, 140),
]


variant, dtype, kernel = kernel_fixtures(Qr)


def names_for(shape):
    return ("qr", "qr_r", "qr_full")[: 2 + (shape[1] < shape[0] < 100)]


def check(kernel, a):
    q, r, info = kernel.run("qr", a)
    assert not info.any()
    assert_qr(a, q, r)
    assert same_bits(kernel.run("qr_r", a)[0], r)
    if "qr_full" in names_for(a.shape[1:]):
        assert_qr(a, *kernel.run("qr_full", a)[:2])
    return q, r


def test_every_size_has_lapacks_signs(kernel, dtype, rng):
    squares = [(n, n) for n in (*range(1, 34), 48, 49, 64, 65, 128, 129)]
    for shape in kernel.every_shape(squares + RECTANGLES, dtype):
        a = gaussian(
            rng,
            (37 if np.prod(shape) < 100 else 3, *shape),
            wide_type(dtype),
        )
        a = (a + np.eye(*shape) * rng.choice([-8, 8], shape[1]) * max(shape) ** 0.5).astype(dtype)
        for found, expected in zip(check(kernel, a), np.linalg.qr(widened(a)), strict=True):
            assert_near(found, expected)


def test_kinds_of_matrix(kernel, dtype, rng):
    for shape in *((n, n) for n in (1, 2, 3, 4, 8, 13, 26)), (4, 7), (20, 3), (40, 7), (520, 2):
        check(kernel, general_kinds(rng, *shape, dtype))


def test_known_results(kernel, dtype):
    a = np.array([[[0, 1], [0, 2]], [[2, 1], [0, -3]], [[0, 0], [0, 0]]], dtype)
    q, r = check(kernel, a)
    assert (q == np.eye(2)).all()
    assert (r == a).all()


def test_a_triangle_gets_a_real_diagonal(xp, complex_dtype):
    a = np.array([[3 + 4j, 5], [0, -6 + 8j]], complex_dtype)
    q, r = map(to_host, tw.qr(xp.asarray(a)))
    assert_near(q, np.diag([-0.6 - 0.8j, -0.6 + 0.8j]))
    assert_near(r, np.array([[-5, -3 + 4j], [0, 10]]))


def test_each_column_keeps_its_digits(kernel, dtype, rng):
    for shape in (3, 3), (8, 8), (20, 6), (30, 30), (530, 3):
        a = gaussian(rng, (3, *shape), dtype)
        scales = (2.0 ** rng.integers(-90, 90, shape[1])).astype(np.finfo(dtype).dtype)
        (q, r, _), (scaled_q, scaled_r, _) = kernel.run("qr", a), kernel.run("qr", a * scales)
        assert_near(scaled_q, q, 100)
        assert_near(scaled_r / scales, r)


def test_only_r_can_overflow(kernel, dtype, rng):
    for shape in (40, 6), (700, 3):
        a = uniform(rng, (2, *shape), dtype).astype(dtype)
        q, r, info = kernel.run("qr", a * 2.0 ** (np.finfo(dtype).maxexp - 1))
        assert not info.any()
        assert np.isinf(r.diagonal(0, 1, 2)).all()
        assert_near(q, kernel.run("qr", a)[0])


def test_layout_and_place_change_no_bit(kernel, dtype, rng):
    for shape in SOME_SHAPES:
        a = gaussian(rng, (131 if max(shape) < 4 else 18, *shape), dtype)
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
    for shape in *SOME_SHAPES, (5, 1), (1, 3), (200, 20):
        clean = gaussian(rng, (18, *shape), dtype)
        a, failed = spoiled(clean)
        for name in names_for(shape):
            *results, info = kernel.run(name, a)
            assert (info == failed).all()
            for found, expected in zip(results, kernel.run(name, clean), strict=False):
                assert all_nan(found[failed]), (name, shape)
                assert same_bits(found[~failed], expected[~failed])


@pytest.mark.parametrize("dtype", REAL_TYPES + COMPLEX_TYPES)
def test_nothing_is_read_outside(dtype, rng):
    for shape in *SOME_SHAPES, (49, 50):
        a = gaussian(rng, (17, *shape), dtype)
        for tight in against_guard_pages(a):
            assert same_bits(tw.qr(tight).Q, tw.qr(a).Q)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    typed(
        [
            (1, 300, 300),
            (2, 130, 260),
            (2, 700, 150),
            (1, 70, 3000),
            (1, 1_000_000, 3),
            (3, 5000, 70),
            (1, 2, 1_100_000),
        ],
        [
            (1, 200, 200),
            (2, 130, 150),
            (1, 70, 600),
            (1, 100_000, 3),
            (2, 1100, 70),
            (1, 2, 100_000),
        ],
    ),
)
def test_large_matrices(xp, dtype, rng, shape):
    a = gaussian(rng, shape, dtype)
    q, r = map(to_host, tw.qr(xp.asarray(a)))
    assert_qr(a, q, r)
    assert_near(r, np.linalg.qr(widened(a), "r"), 100)


@pytest.mark.large
@pytest.mark.parametrize(("dtype", "n"), typed([1, 2, 3, 4], [1, 2, 3, 4]))
def test_a_million_matrices(xp, dtype, rng, n):
    a = gaussian(rng, (1_000_000, n, n), dtype)
    assert_qr(a, *map(to_host, tw.qr(xp.asarray(a))))


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 0), (2, 3, 0), (2, 0, 3)])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_empty(xp, shape, mode):
    factors, info = tw.qr(xp.empty(shape), mode=mode, return_info=True)
    assert info.tolist() == [0] * shape[0]
    for found, expected in zip(factors, np.linalg.qr(np.empty(shape), mode), strict=True):
        assert same_bits(to_host(found), expected)
