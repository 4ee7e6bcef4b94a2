"""Where our kernels beat PyTorch's, the host's time included, by bench/suites/switch.py."""

from bisect import bisect_left

SIZES = 2, 4, 8, 16, 32, 64, 128  # a size between two goes by the larger
MOST_COLUMNS = 128
K, NEVER = 1024, 1 << 62

# The fewest matrices of each of those sizes.
FEWEST_ON_CPU = {
    "cholesky": (K, K, 256, 256, 16, 4, 1),
    "cholesky_solve": (256, 256, 256, 64, 64, 256, 256),
    "solve_triangular": (256, 256, 256, 256, 256, 256, 256),
    "lu_factor": (16 * K, 16 * K, K, K, 256, 64, 16),
    "lu_solve": (4 * K, 4 * K, 256, 256, 256, 16, 16),
    "inv": (256, 256, 64, 64, 16, 16, 16),
    "slogdet": (4 * K, 4 * K, 4 * K, K, 256, 256, 256),
    "bmm": (4 * K, 4 * K, 4 * K, NEVER, NEVER, NEVER, NEVER),
}
FEWEST_ON_GPU = {
    "cholesky": (16, 16, 16, 16, 16, 16, 16),
    "cholesky_solve": (16, 16, 16, 16, 4 * K, 4 * K, 256),
    "solve_triangular": (16, 16, 16, 4 * K, 16, 16, 256),
    "lu_factor": (64 * K, 64 * K, 64 * K, 64 * K, 4 * K, 16, 16),
    "lu_solve": (16 * K, 16 * K, 16 * K, 16 * K, 16, 16, 16),
    "inv": (64 * K, 64 * K, 64 * K, 16 * K, 16, 16, 16),
    "slogdet": (1, 1, 1, 1, 1, 1, 1),
    "bmm": (16 * K, 16 * K, 16 * K, 16 * K, NEVER, NEVER, NEVER),
}


def is_faster(kind: str, on_gpu: bool, count: int, n: int, k: int) -> bool:
    """For `count` matrices of size n, and k columns."""
    fits = 0 < n <= SIZES[-1] and 0 < k <= MOST_COLUMNS
    return (
        fits and count >= (FEWEST_ON_GPU if on_gpu else FEWEST_ON_CPU)[kind][bisect_left(SIZES, n)]
    )


def multiplies_faster(on_gpu: bool, count: int, m: int, n: int, k: int) -> bool:
    return m * n * k > 0 and is_faster("bmm", on_gpu, count, max(m, n, k), 1)
