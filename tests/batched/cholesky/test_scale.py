"""Large matrices, large batches and threads, through the usual choice of kernel."""

import itertools

import numpy as np
import pytest
import tilework as tw
from kernels import (
    Cholesky,
    against_guard_pages,
    forced,
    same_bits,
    to_host,
)
from oracle import (
    all_nan,
    assert_factors,
    assert_solves,
    gaussian,
    is_complex,
    random_spd,
)


@pytest.fixture
def dtype(any_dtype):
    return any_dtype


@pytest.fixture
def kernel(device):
    with forced(Cholesky, device, None, None) as chosen:
        yield chosen


def test_large_matrices(kernel, dtype):
    rng = np.random.default_rng(2)
    names = [kernel.name_for(n, dtype) for n in range(65, 500)]
    last_before_change = 64 + names.index(names[-1])
    for n in (last_before_change, last_before_change + 1, 517)[: 3 - is_complex(dtype)]:
        a, b = random_spd(rng, 3, n, dtype), gaussian(rng, (3, n, 5), dtype)
        a[1, n - 2, n - 2] = 0
        factor, info = kernel.cholesky(a, upper=True, in_place=True)
        x, solve_info = kernel.solve(a, b)
        assert info.tolist() == solve_info.tolist() == [0, n - 1, 0]
        assert all_nan(factor[1])
        assert all_nan(x[1])
        assert_factors(a[::2], factor[::2], n)
        assert_solves(a[::2], b[::2], x[::2], n)


@pytest.mark.gpu
def test_the_gpu_kernels_round_alike(dtype, rng):
    """The layout and the number of right-hand sides pick the kernel, which must change no bit."""
    for n in range(10, 129):
        a, b = random_spd(rng, 5, n, dtype), gaussian(rng, (5, n, 1), dtype)
        results = []
        for name in (None, "block", "square", "large"):
            with forced(Cholesky, "cuda", name, None) as kernel:
                if is_complex(dtype) and not kernel.name_for(n, dtype):
                    continue
                results.append(np.dstack([kernel.cholesky(a)[0], kernel.solve(a, b)[0]]))
        assert all(same_bits(result, results[0]) for result in results), n


@pytest.mark.parametrize(
    ("device", "n"),
    [("cpu", 16), *(pytest.param("cuda", n, marks=pytest.mark.gpu) for n in (1, 7, 16, 100))],
)
@pytest.mark.large
def test_more_than_two_to_the_31_elements(kernel, n):
    xp, needed = kernel.xp, 18 << 30
    on_gpu = xp is not np
    free = xp.cuda.Device().mem_info[0] if on_gpu else tw.devices()[0].memory_bytes
    if free < needed:
        pytest.skip("it needs 18 GiB of memory")
    count = 2**31 // (n * n) + 1001
    ends = random_spd(np.random.default_rng(3), 1000, n, np.float32)
    expected = kernel.cholesky(ends)[0]
    a = xp.zeros((count, n, n), np.float32)
    a[-1000:] = xp.array(ends)
    info = tw.cholesky(a, out=a, return_info=True)[1]
    assert (to_host(a[-1000:]) == expected).all()
    assert to_host(info[-1001:]).tolist() == [1] + [0] * 1000
    assert all_nan(to_host(a[0]))
    del a, info
    if on_gpu:
        xp.get_default_memory_pool().free_all_blocks()


@pytest.mark.parametrize(
    ("dtype", "n", "offset"),
    [
        *itertools.product([np.float32], [1, 2, 5, 16, 33, 128, 130], [0, 4, 7]),
        (np.complex64, 5, 4),
        (np.complex64, 100, 7),
        (np.complex128, 2, 7),
    ],
)
def test_threads_and_streamed_output_change_no_bit(dtype, n, offset):
    few = random_spd(np.random.default_rng(4), 13, n, dtype)
    chosen = np.arange((10 << 20) // few[0].nbytes) % 13
    a, expected = few[chosen], tw.cholesky(few)[chosen]
    try:
        for threads in (1, 2, 5):
            tw.set_threads(threads)
            memory = np.full(a.nbytes + 128, 0xAB, np.uint8)
            out = np.ndarray(a.shape, a.dtype, memory, 64 + offset)
            assert tw.cholesky(a, out=out).tobytes() == expected.tobytes()
            assert (memory[: 64 + offset] == 0xAB).all()
            assert (memory[64 + offset + a.nbytes :] == 0xAB).all()
    finally:
        tw.set_threads(None)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_nothing_is_read_past_a_buffer(dtype):
    for n in (*range(1, 20), 131):
        a = random_spd(np.random.default_rng(n), 32, n, dtype)
        for tight in against_guard_pages(a):
            assert_factors(a, tw.cholesky(tight, out=tight), n)


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
def test_the_cpu_kernels_round_alike(isa, dtype):
    """The choice between them depends on the batch and the layout, which must change no bit."""
    rng = np.random.default_rng(9)
    for n in (*range(1, 51), 64, 89, 127, 128):
        a, b = random_spd(rng, 3, n, dtype), gaussian(rng, (3, n, 18), dtype)
        results = []
        for name in ("compact", "blocked"):
            with forced(Cholesky, "cpu", name, isa) as kernel:
                factor = kernel.cholesky(a)[0]
                solutions = kernel.solve(a, b)[0], kernel.solve(factor, b, factored=True)[0]
                results.append([result.tobytes() for result in (factor, *solutions)])
        assert results[0] == results[1], n
