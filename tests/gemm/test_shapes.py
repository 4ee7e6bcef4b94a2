"""Every shape, layout and batch through every kernel, on integers, whose products are exact."""

import itertools

import numpy as np
import pytest
import tilework as tw
from gemm_oracle import LAYOUTS, NATIVE, SPLITS, check_exact, every_kernel, shapes, through
from kernels import to_host

SIZES = [(1, 1, 1), (1, 70, 33), (37, 1, 300), (5, 3, 2), (33, 17, 65), (128, 128, 64)]
SIZES += [(129, 257, 131), (256, 64, 448), (70, 1100, 9), (13, 21, 5000), (300, 6, 777)]


@every_kernel()
def test_sizes(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for size, layout in itertools.product(SIZES, ("rows", "columns")):
        check_exact(xp, rng, dtype, shapes(*size), ("rows", layout, "rows"))
        check_exact(xp, rng, dtype, shapes(*size), ("columns", layout, layout), 2, -3)


@every_kernel()
def test_layouts(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for (i, left), (j, right) in itertools.product(enumerate(LAYOUTS), repeat=2):
        layouts = left, right, LAYOUTS[(i + j) % len(LAYOUTS)]
        check_exact(xp, rng, dtype, shapes(150, 134 + i % 2 * 2, 75), layouts, -1, j % 2)


@every_kernel()
def test_batches(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for pair in [
        shapes(40, 50, 70, 7),
        shapes(9, 9, 3000, 3),
        shapes(65, 33, 20, 400),
        ((5, 40, 70), (70, 50)),
        ((40, 70), (5, 70, 50)),
        ((50, 1, 70), (70, 50)),
        ((40, 70), (50, 70, 1)),
        ((3, 1, 40, 20), (4, 20, 50)),
    ]:
        for layout in ("rows", "padded columns", "interleaved"):
            check_exact(xp, rng, dtype, pair, (layout,) * 3, 2, layout != "rows")


@through(["small"], ["small"])
def test_small_batches(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for n in range(1, 25):
        check_exact(xp, rng, dtype, shapes(n, n, n, 1501))
    for layout in (*LAYOUTS, "interleaved"):
        for m, n, k in [
            (3, 3, 3),
            (4, 4, 4),
            (6, 1, 6),
            (1, 7, 16),
            (2, 19, 5),
            (16, 9, 1),
            (1, 1, 9),
        ]:
            check_exact(xp, rng, dtype, shapes(m, n, k, 2203), (layout,) * 3, 3, 2)
            check_exact(
                xp,
                rng,
                dtype,
                ((99, m, k), (k, n)) if m > 1 < n else shapes(m, n, k, 2),
                (layout, "columns", "padded"),
            )
            check_exact(xp, rng, dtype, shapes(m, n, k, 9), ("rows", layout, "columns"))


@through(["small"], [])
def test_small_products_of_every_width(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for layout, n in itertools.product(LAYOUTS, range(1, 33)):
        check_exact(xp, rng, dtype, shapes(33 - n, n, n * 7 % 32 + 1, 3), (layout,) * 3, 2, n % 3)


@through(["small"], [])
def test_batches_larger_than_the_caches(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    tw.set_threads(1)
    for n, layout in [(1, "rows"), (3, "unaligned"), (7, "columns"), (32, "unaligned")]:
        check_exact(xp, rng, dtype, shapes(n, n, min(n, 7), 2**20 // n**2 + 3), (layout,) * 3, 2)
    tw.set_threads(None)


@through(["dots"], [])
def test_inner_products(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for size in SIZES:
        check_exact(
            xp, rng, dtype, shapes(*size, 2), ("padded", "columns", "scattered"), 2, size[0] % 2
        )


@through([None], [])
def test_matrices_times_a_few_columns(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for n, k, layout in itertools.product((2, 3, 4), (77, 531, 1024, 1025), LAYOUTS):
        check_exact(xp, rng, dtype, shapes(37, n, k, 2), ("rows", layout, layout), 2, n % 2)


@through([None], [])
def test_scattered_matrices_times_a_vector(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    sizes = [(1, 5001), (2, 40_001), (7, 33), (33, 1), (33, 3), (5003, 9), (131, 1027)]
    for (m, k), layout in itertools.product(sizes, ("rows", "scattered")):
        check_exact(xp, rng, dtype, shapes(m, 1, k), ("scattered", layout, layout), 2, m % 2)
        check_exact(xp, rng, dtype, shapes(1, m, k, 3), (layout, "scattered", layout), 2, k % 2)


@through([None], [])
def test_batches_of_vectors_and_rectangles(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    sides = [1, 2, 3, 4, 5, 8, 9, 16, 17, 33]
    for k, (m, n) in itertools.product([*range(1, 11), 16, 21], itertools.product(sides, repeat=2)):
        layouts = rng.choice(["rows", "rows", "columns", *LAYOUTS], 3)
        a, b = shapes(m, n, k, 19)
        pair = [(a, b), (a, b), (a[1:], b), (a, b[1:])][rng.integers(4)]
        check_exact(xp, rng, dtype, pair, layouts, 2, rng.integers(2))
        check_exact(xp, rng, dtype, (a, b))


@through(["small_m", "small_n"], [])
def test_few_rows_or_columns(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for i, (long, k) in enumerate([(1, 1), (7, 13), (31, 700), (45, 391), (4500, 23), (70, 9000)]):
        for few, layout in itertools.product((1, 2), LAYOUTS):
            size = (2 * few - i % 2, long) if kernel == "small_m" else (long, few)
            check_exact(xp, rng, dtype, shapes(*size, k, 2), (layout, "padded", layout), 2, i % 2)


@through([None], [])
def test_long_sums_are_split(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    sizes = [(1, 1, 200_003), (3, 2, 50_001, 3), (9, 1, 30_000), (1, 700, 1001), (40, 50, 4100)]
    for (i, size), layout in itertools.product(enumerate(sizes), LAYOUTS):
        check_exact(xp, rng, dtype, shapes(*size), ("rows", layout, layout), 2, i % 2)
        check_exact(xp, rng, dtype, shapes(*size), (layout, "rows", "padded"), -1, 1 - i % 2)


@through([None], [])
def test_special_values_in_thin_products(force, kernel, isa, dtype):
    """An infinity at the end of a line meets no padding, and is not counted twice."""
    force("gemm", kernel, isa)
    for k, order in itertools.product((3, 11, 21, 70_001), "CF"):
        a, b = np.ones((6, k), dtype, order), np.ones((k, 1), dtype)
        a[1, -1], a[3, -3], a[4, 0] = np.inf, -np.inf, np.nan
        np.testing.assert_array_equal(tw.matmul(a, b)[:, 0], [k, np.inf, k, -np.inf, np.nan, k])


@pytest.mark.parametrize("rows", [25, 36, 100_003])
def test_many_rows_times_a_tiny_matrix(xp, dtype, rng, rows):
    for layout, (n, k) in itertools.product(LAYOUTS, [(3, 3), (1, 4), (16, 16)]):
        check_exact(xp, rng, dtype, shapes(rows, n, k), (layout, "rows", layout), 1, n % 2)
        check_exact(xp, rng, dtype, shapes(n, rows, k), ("rows", layout, layout))


@through([None], [None, *NATIVE])
def test_empty_products(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for size in [(0, 3, 4), (3, 0, 4), (3, 4, 0), (200, 150, 0), (3, 4, 5, 0), (3, 4, 0, 5)]:
        for beta in (0, 2):
            check_exact(xp, rng, dtype, shapes(*size), beta=beta)


@through([], SPLITS)
def test_tf32_kernels(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for size in SIZES:
        check_exact(xp, rng, dtype, shapes(*size, 2), ("rows", "rows", "padded"), 2, 1, "tf32")


@pytest.mark.gpu
def test_large_problems():
    """More tiles than multiprocessors, more workspace than one round has, and over 2^31 entries."""
    cupy = pytest.importorskip("cupy")
    for pair in (
        shapes(3000, 2500, 1111),
        shapes(256, 256, 256, 700),
        shapes(3, 3, 3, 5_000_001),
        shapes(47_000, 47_000, 40),
    ):
        a, b = (cupy.random.randint(-4, 5, shape).astype("f") for shape in pair)
        expected = a @ b
        for precision in ("auto", "native", "tf32"):
            assert cupy.array_equal(tw.matmul(a, b, precision=precision), expected)


def test_threads_change_no_bit_of_a_long_sum(dtype, rng):
    for pair in (shapes(1, 1, 10**6), shapes(3, 2, 10**5, 2), shapes(70, 40, 9000)):
        a, b = (rng.standard_normal(shape).astype(dtype) for shape in pair)
        results = []
        for threads in (1, 2, 7, 16, None):
            tw.set_threads(threads)
            results.append(tw.matmul(a, b, alpha=0.3, beta=0.7, out=np.ones_like(a @ b)))
        assert all(np.array_equal(results[0], other) for other in results)
        np.testing.assert_allclose(results[0], 0.3 * (a.astype(float) @ b) + 0.7, atol=1e-2)


def test_threads_change_no_bit(dtype, rng):
    for pair in (
        shapes(501, 333, 900),
        shapes(3000, 1, 3000),
        shapes(70, 70, 70, 21),
        shapes(5, 5, 5, 99_999),
        shapes(3, 1, 3, 99_999),
        shapes(1, 1, 13, 99_999),
        shapes(1, 1500, 700),
        shapes(1029, 1, 301),
        shapes(1500, 2, 700),
    ):
        a, b = (rng.standard_normal(shape).astype(dtype) for shape in pair)
        results = []
        for threads in (1, 2, 7, 16, None):
            tw.set_threads(threads)
            results.append(tw.matmul(a, b, alpha=0.3))
        assert all(np.array_equal(results[0], other) for other in results)
        np.testing.assert_allclose(to_host(results[0]), 0.3 * (a @ b), atol=1e-3)
