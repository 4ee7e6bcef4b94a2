"""Complex products. check_exact conjugates their operands, and turns alpha and beta, at random."""

import itertools

import numpy as np
import pytest
import tilework as tw
from gemm_oracle import (
    COMPLEX,
    COMPLEX_NATIVE,
    LAYOUTS,
    SPLITS,
    check_exact,
    shapes,
    small_integers,
    through,
)
from kernels import forcing, to_host

SIZES = [(1, 1, 1), (1, 70, 33), (37, 1, 300), (5, 3, 2), (33, 17, 65), (64, 64, 64), (47, 48, 9)]
SIZES += [(129, 131, 200), (70, 600, 9), (13, 21, 3000), (300, 6, 401)]
AS_REAL = ("f32_64x64_k8", "f64_64x64", *SPLITS)
every_kernel = through([None, "packed"], [None, *COMPLEX_NATIVE, "dots", *AS_REAL], COMPLEX)


@pytest.fixture
def dtype(complex_dtype):
    return complex_dtype


def gaussian(rng, shape, dtype):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)


@every_kernel
def test_sizes(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for size, layout in itertools.product(SIZES, ("rows", "columns")):
        check_exact(xp, rng, dtype, shapes(*size), ("rows", layout, "rows"))
        check_exact(xp, rng, dtype, shapes(*size), ("columns", layout, layout), 2, -3)


@every_kernel
def test_layouts(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for (i, left), (j, right) in itertools.product(enumerate(LAYOUTS), repeat=2):
        layouts = left, right, LAYOUTS[(i + j) % len(LAYOUTS)]
        size = rng.permutation([70, 34 + i % 2, 19]).tolist()
        check_exact(xp, rng, dtype, shapes(*size), layouts, -1, j % 2)


@every_kernel
def test_batches(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    pairs = [shapes(40, 50, 37, 7), shapes(9, 9, 2100, 3), ((5, 40, 70), (70, 50))]
    pairs += [((40, 70), (5, 70, 50)), ((40, 70), (9, 70, 1)), ((3, 1, 40, 20), (4, 20, 50))]
    for pair, layout in itertools.product(pairs, ("rows", "padded columns", "interleaved")):
        check_exact(xp, rng, dtype, pair, (layout,) * 3, 2, layout != "rows")


@through(["small"], ["small"], COMPLEX)
def test_small_batches(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for n in range(1, 33):
        check_exact(xp, rng, dtype, shapes(n, n, n, 1 + 2000 // n))
        check_exact(xp, rng, dtype, shapes(n, n, n, 23), ("columns", "rows", "rows"), 2, n % 2)
        check_exact(xp, rng, dtype, shapes(n, 1, n, 301), ("columns", "rows", "rows"))
    sizes = [(2, 2, 2), (3, 3, 3), (6, 1, 6), (1, 7, 16), (2, 19, 5), (16, 9, 1), (1, 1, 9)]
    for layout, (m, n, k) in itertools.product((*LAYOUTS, "interleaved"), sizes):
        check_exact(xp, rng, dtype, shapes(m, n, k, 541), (layout,) * 3, 3, 2)
        check_exact(xp, rng, dtype, ((9, m, k), (9, k, n)), ("rows", layout, "columns"))


@through([None], [None], COMPLEX)
def test_batches_of_vectors_and_rectangles(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    sides = [1, 2, 3, 4, 5, 9, 17, 33]
    for k, m, n in itertools.product([1, 2, 3, 6, 8, 9, 21, 130], sides, sides):
        layouts = rng.choice(["rows", "rows", "columns", *LAYOUTS], 3)
        a, b = shapes(m, n, k, 7)
        pair = [(a, b), (a, b), (a[1:], b), (a, b[1:])][rng.integers(4)]
        check_exact(xp, rng, dtype, pair, layouts, 2, rng.integers(2))


@through(["small"], [], COMPLEX)
def test_batches_larger_than_the_caches(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    tw.set_threads(1)
    for n, layout in [(2, "rows"), (7, "unaligned")]:
        count = 2**22 // np.dtype(dtype).itemsize // n**2 + 3
        check_exact(xp, rng, dtype, shapes(n, n, 2, count), (layout,) * 3, 2)
    tw.set_threads(None)


@through(["small_m", "small_n", "dots"], [], COMPLEX)
def test_few_rows_or_columns(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    for i, (long, k) in enumerate([(1, 1), (7, 13), (1, 1700), (45, 391), (2500, 23)]):
        size = (1 + i % 4, long) if kernel == "small_m" else (long, 1)
        for layout in LAYOUTS:
            layouts = ("padded", "columns") if kernel == "dots" else (layout, "padded")
            check_exact(xp, rng, dtype, shapes(*size, k, 2), (*layouts, layout), 2, i % 2)


@through([None], [None], COMPLEX)
def test_long_sums_are_split(xp, force, kernel, isa, dtype, rng):
    force("gemm", kernel, isa)
    sizes = [(1, 1, 70_003), (3, 2, 20_001, 3), (1, 300, 1001), (40, 50, 2100)]
    for (i, size), layout in itertools.product(enumerate(sizes), ("rows", "columns", "scattered")):
        check_exact(xp, rng, dtype, shapes(*size), ("rows", layout, layout), 2, i % 2)
        check_exact(xp, rng, dtype, shapes(*size), (layout, "rows", "padded"), -1, 1 - i % 2)


def test_empty_products(xp, dtype, rng):
    for size in [(0, 3, 4), (3, 0, 4), (3, 4, 0), (200, 150, 0), (3, 4, 5, 0), (3, 4, 0, 5)]:
        for beta in (0, 2):
            check_exact(xp, rng, dtype, shapes(*size), beta=beta)


@every_kernel
def test_small_imaginary_parts_keep_their_accuracy(xp, force, kernel, isa, dtype, rng):
    """Three real products in place of four would lose them in the rounding of the real parts."""
    force("gemm", kernel, isa)
    a, b = (gaussian(rng, shape, dtype) for shape in shapes(70, 60, 150))
    a.imag *= 1e-6
    b.imag *= 1e-6
    error = to_host(tw.matmul(xp.asarray(a), xp.asarray(b))) - a.astype("G") @ b.astype("G")
    u = np.finfo(dtype).eps / 2
    assert (abs(error.real) <= 16 * u * (abs(a) @ abs(b))).all()
    assert (
        abs(error.imag) <= 16 * u * (abs(a.real) @ abs(b.imag) + abs(a.imag) @ abs(b.real))
    ).all()


@pytest.mark.parametrize("size", [(3, 3, 3), (40, 40, 40), (1, 1, 70_000), (300, 300, 300)])
def test_a_real_beta_keeps_the_parts_apart(xp, dtype, size):
    a, b = (xp.ones(shape, dtype) for shape in shapes(*size))
    out = xp.asarray(np.full(size[:2], complex(np.inf, 1), dtype))
    tw.matmul(a, b, beta=2, out=out)
    np.testing.assert_array_equal(to_host(out), complex(np.inf, 2))


def test_threads_change_no_bit(dtype, rng):
    for pair in (shapes(201, 133, 400), shapes(1, 1, 200_000), shapes(5, 5, 5, 9999)):
        a, b = (gaussian(rng, shape, dtype) for shape in pair)
        results = []
        for threads in (1, 2, 7, None):
            tw.set_threads(threads)
            results.append(tw.matmul(a, b, alpha=0.3 + 0.1j, conjugate_a=True))
        assert all(np.array_equal(results[0], other) for other in results)


@pytest.mark.parametrize("size", [(3, 3), (16, 16), (5, 24), (64, 2), (70, 40)])
def test_gram_matrices(xp, dtype, rng, size):
    a = small_integers(rng, (301, *size), dtype)
    x, adjoint = xp.asarray(a), a.conj().swapaxes(1, 2)
    assert np.array_equal(to_host(tw.matmul(x.swapaxes(1, 2), x, conjugate_a=True)), adjoint @ a)
    assert np.array_equal(to_host(tw.matmul(x, x.swapaxes(1, 2), conjugate_b=True)), a @ adjoint)


@pytest.mark.gpu
@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_real_forms_larger_than_a_round(layout):
    """Each of the batch, m, n and k is halved in some case."""
    cupy = pytest.importorskip("cupy")
    sizes = [(300, 310, 320, 500), (200, 70_001, 300), (70_001, 300, 200), (300, 200, 120_001)]
    for size in sizes:
        a, b = (
            cupy.random.randint(-2, 3, (*shape, 2), "i").astype("f").view("F")[..., 0]
            for shape in shapes(*size)
        )
        if layout == "columns":
            a = cupy.ascontiguousarray(a.swapaxes(-1, -2)).swapaxes(-1, -2)
        expected = a.conj() @ b
        out = cupy.ones_like(expected)
        for alpha in (3, 1j):
            out[...] = 1
            with forcing("cuda", "gemm", "f32_128x128", None):
                tw.matmul(a, b, alpha=alpha, beta=2j, out=out, conjugate_a=True)
            assert cupy.array_equal(out, alpha * expected + 2j)


@every_kernel
def test_alpha_scales_the_sums(xp, force, kernel, isa, dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp // 2 + 2)
    a, b = (xp.full((100, 100), value, dtype) for value in (big**-1.5, big))
    force("gemm", kernel, isa)
    assert (to_host(tw.matmul(a, b, alpha=1j * big)) == 100j * big**0.5).all()


@pytest.mark.gpu
@pytest.mark.parametrize("n", [4, 40, 1024])
def test_products_can_be_captured(torch, dtype, rng, n):
    a, b = (torch.tensor(small_integers(rng, (2, n, n), dtype), device="cuda") for _ in "ab")
    tw.matmul(a.mH, b)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        product = tw.matmul(a.mH, b)
    b *= 1j
    graph.replay()
    assert np.array_equal(product.cpu().numpy(), a.cpu().numpy().conj().mT @ b.cpu().numpy())


def test_lazy_conjugates(device, dtype, rng):
    torch = pytest.importorskip("torch")
    a, b = (torch.tensor(small_integers(rng, (5, 4, 4), dtype), device=device) for _ in "ab")
    for left, right, flips in itertools.product((a, a.mH), (b, b.conj()), (False, True)):
        expected = (left.conj() if flips else left).resolve_conj() @ right.resolve_conj()
        assert torch.equal(tw.matmul(left, right, conjugate_a=flips), expected)
    assert torch.equal(tw.matmul(a.mH, b.real), a.mH @ b.real.to(a.dtype))


def test_arrays_that_are_aligned_only_as_their_parts(dtype):
    a = np.arange(19, dtype=np.finfo(dtype).dtype)[1:].view(dtype).reshape(3, 3)
    assert np.array_equal(tw.matmul(a, a), a @ a)


def test_types_are_promoted(xp):
    for left, right in itertools.product("fdFD", "FD"):
        a, b = xp.ones((2, 3), left), xp.full((3, 2), 1j, right)
        product = tw.matmul(a, b, conjugate_b=True)
        assert product.dtype == np.result_type(left, right)
        np.testing.assert_array_equal(to_host(product), -3j)


def test_scales_may_be_of_numpy_types(dtype):
    a, out = np.full((2, 2), 1j, dtype), np.ones((2, 2), dtype)
    tw.matmul(a, a, alpha=np.complex64(1j), beta=np.array(2j), out=out)
    np.testing.assert_array_equal(out, 0)


def test_sparse_products_are_refused(dtype):
    sparse, x = tw.BlockSparse.from_dense(np.eye(4), block_size=2), np.ones((4, 4), dtype)
    for pair in ((sparse, x), (x, sparse)):
        with pytest.raises(TypeError, match="complex"):
            tw.matmul(*pair)


def test_real_operands(xp):
    a = xp.arange(4.0).reshape(2, 2)
    assert xp.array_equal(tw.matmul(a, a, conjugate_a=True, conjugate_b=True), a @ a)
    for scale in (1j, np.complex64(1j), np.array(1j)):
        with pytest.raises(TypeError, match="alpha must be real"):
            tw.matmul(a, a, alpha=scale)
    with pytest.raises(TypeError, match="conjugate_a must be True or False"):
        tw.matmul(a, a, conjugate_a="no")
