"""Where our kernels beat PyTorch's, the host's time included, by bench/suites/switch.py."""

from bisect import bisect_left

SIZES = 2, 4, 8, 16, 32, 64, 128
FEW_COLUMNS, MOST_COLUMNS = 4, 128
MOST_ROWS = 2048  # the longer side in QR and least squares, which is "long" beyond those sizes
MOST_COMPLEX_ON_GPU = 64  # up to that size, complex matrices have the limits of real ones
K, NEVER = 1024, 1 << 62

# The fewest matrices of each of those sizes.
FEWEST_ON_CPU = {
    "cholesky": (256, 256, 256, 16, 16, 1, 1),
    "cholesky_solve": (1, 1, 1, 1, 1, 64, 256),
    "solve_triangular": (256, 256, 256, 256, 256, 256, 256),
    "lu_factor": (NEVER, NEVER, 4 * K, K, K, 256, 256),
    "lu": (NEVER, NEVER, NEVER, 4 * K, NEVER, 256, 256),
    "lu_solve": (4 * K, 4 * K, 256, 256, 256, 256, 16),
    "solve": (4 * K, 4 * K, 256, 256, 256, 256, 256),
    "inv": (256, 256, 16, 16, 16, 1, 1),
    "slogdet": (4 * K, 4 * K, 4 * K, K, 256, 256, 256),
    "eigh": (1, 1, 1, 4, 4, 16, 16),
    "eigvalsh": (1, 1, 1, 4, 4, 16, 16),
    "svd": (1, 1, 1, 4, 4, 16, 16),
    "svdvals": (1, 1, 1, 4, 4, 16, 16),
    "qr": (256, 16, 16, 16, 16, 16, 16),
    "qr, long": (NEVER, NEVER, 16, 16, 16, NEVER, NEVER),
    "qr_full": (16, 16, 16, 16, 16, 16, 16),
    "qr_full, long": (NEVER, NEVER, NEVER, 16, 16, 16, NEVER),
    "lstsq": (16, 16, 16, 16, 16, 16, 16),
    "lstsq, long": (16, 16, 16, 16, 16, 16, 16),
    "lstsq_by_svd": (16, 16, 16, 16, 16, 16, 16),
    "lstsq_by_svd, long": (NEVER, NEVER, NEVER, 16, 16, 16, NEVER),
    "pinv": (1, 1, 1, 1, 1, 16, 16),
    "pinv, long": (16, 16, 16, 16, 16, 16, 16),
    "bmm": (4 * K, 4 * K, 16 * K, NEVER, NEVER, NEVER, NEVER),
    "bmm, one column": (4 * K, NEVER, K, K, 4 * K, NEVER, NEVER),
}
FEWEST_ON_GPU = {
    "cholesky": (1, 1, 1, 1, 1, 1, 1),
    "cholesky_solve": (1, 1, 1, 1, 1, 1, 1),
    "cholesky_solve, many columns": (1, 1, 1, 1, 4 * K, NEVER, 256),
    "solve_triangular": (1, 1, 1, 1, 1, 16, 16),
    "solve_triangular, many columns": (1, 1, 1, 4 * K, 1, 16, 256),
    "lu_factor": (NEVER, NEVER, 256 * K, 16 * K, 4 * K, 1, 1),
    "lu": (NEVER, NEVER, 256 * K, 16 * K, 16 * K, 256, 1),
    "lu_solve": (64 * K, 64 * K, 64 * K, 16 * K, 256, 1, 1),
    "lu_solve, many columns": (64 * K, 64 * K, 64 * K, 16 * K, 1, 1, 1),
    "solve": (256 * K, 256 * K, 64 * K, 16 * K, 256, 1, 1),
    "inv": (256 * K, 64 * K, 64 * K, 16 * K, 1, 1, 1),
    "slogdet": (1, 1, 1, 1, 1, 1, 1),
    "eigh": (1, 1, 1, 1, 1, 16, 16),
    "eigvalsh": (1, 1, 1, 1, 1, 16, 16),
    "svd": (1, 1, 1, 1, 1, 16, 16),
    "svdvals": (1, 1, 1, 1, 1, 16, 16),
    "qr": (1, 1, 1, 1, 1, 1, 16),
    "qr, long": (1, 1, 1, 1, 1, 1, 16),
    "qr_full": (1, 1, 1, 1, 1, 1, 16),
    "qr_full, long": (16, 16, 16, 16, 16, 16, 16),
    "lstsq": (16, 16, 16, 16, 16, 16, 16),
    "lstsq, long": (16, 16, 16, 16, 16, 16, 16),
    "pinv": (16, 16, 16, 16, 16, 16, 16),
    "pinv, long": (16, 16, 16, 16, 16, 16, 16),
    "bmm": (16, 16, 16, 16, NEVER, NEVER, NEVER),
    "bmm, one column": (64 * K, 64 * K, 64 * K, 16 * K, NEVER, NEVER, NEVER),
}


def _fewest(kind: str, on_gpu: bool, n: int, k: int) -> int:
    """A size between two that were measured must do as well as both."""
    rows = FEWEST_ON_GPU if on_gpu else FEWEST_ON_CPU
    columns = "one column" if k == 1 else "many columns" if k > FEW_COLUMNS else ""
    row, above = rows.get(f"{kind}, {columns}", rows[kind]), bisect_left(SIZES, n)
    fewest = max(row[above], row[above - (above > 0 and n < SIZES[above])])
    # The sweep has at most n columns. Many more are known to gain only on long batches.
    return fewest if k <= 2 * max(n, FEW_COLUMNS) else max(fewest, 4 * K)


def is_faster(kind: str, on_gpu: bool, count: int, n: int, k: int) -> bool:
    """For `count` matrices of size n, and k columns. A rectangle's n is its longer side, or in QR
    and least squares its shorter one."""
    return 0 < n <= SIZES[-1] and 0 < k <= MOST_COLUMNS and count >= _fewest(kind, on_gpu, n, k)


def multiplies_faster(on_gpu: bool, count: int, m: int, n: int, k: int) -> bool:
    return k > 0 and is_faster("bmm", on_gpu, count, max(m, n, k), min(m, n))
