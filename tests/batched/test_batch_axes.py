"""Batch axes that do not merge are gathered into one run, which must change no bit."""

import numpy as np
import pytest
import tilework as tw
from kernels import (
    same_bits,
    to_host,
)
from oracle import (
    gaussian,
    random_spd,
    whole_numbers,
)


@pytest.fixture
def dtype(any_dtype):
    return any_dtype


def lu_and_back(a, b):
    lu = tw.lu_factor(a)
    rebuilt = tw.LU.from_swaps(lu.factors, lu.swaps())
    return tw.lu_solve(rebuilt, b, transpose=True, return_info=True)


SOLVES = {
    "partial": lambda a, b: tw.solve(a, b, return_info=True),
    "cholesky": lambda a, b: tw.solve(a, b, method="cholesky", upper=True, return_info=True),
    "triangular": lambda a, b: tw.solve_triangular(a, b, return_info=True),
    "from factors": lu_and_back,
}
OF_A_ALONE = {
    "cholesky": lambda a: tw.cholesky(a, return_info=True),
    "lu": lambda a: (lambda lu: (lu.factors, lu.rows, lu.cols))(tw.lu_factor(a, pivot="complete")),
    "inverse": lambda a: tw.inv(a, return_info=True),
    "slogdet": tw.slogdet,
    "eigh": tw.eigh,
    "svd": lambda a: tw.svd(a[..., 1:], full_matrices=False),
}
# The batch axes of A and of B.
SHAPES = [
    ((5, 1), (5, 7)),
    ((1, 7), (5, 7)),
    ((5, 7), (7,)),
    ((5, 1), (1, 7)),
    ((), (5, 3, 4)),
    ((2, 1, 3, 1, 2, 3), (2, 3, 1, 2, 2, 3)),
]


def scrambled(xp, x, rng):
    """The same values, with all axes lying in a random order."""
    order = rng.permutation(x.ndim)
    return xp.asarray(np.ascontiguousarray(x.transpose(order))).transpose(
        *np.argsort(order).tolist()
    )


def expanded(xp, x, batch):
    return xp.asarray(np.ascontiguousarray(np.broadcast_to(x, batch + x.shape[-2:])))


def assert_same(results, expected, label):
    for result, other in zip(results, expected, strict=True):
        assert np.array_equal(to_host(result), to_host(other), equal_nan=True), label


@pytest.mark.parametrize("name", SOLVES)
@pytest.mark.parametrize(("n", "k"), [(3, 1), (3, 0), (0, 2), (12, 2), (40, 1)])
def test_solves(xp, dtype, rng, name, n, k):
    for of_a, of_b in SHAPES:
        a, b = random_spd(rng, of_a, n, dtype), gaussian(rng, (*of_b, n, k), dtype)
        if of_a:
            a[(-1,) * len(of_a)] = 0
        batch = np.broadcast_shapes(of_a, of_b)
        expected = SOLVES[name](expanded(xp, a, batch), expanded(xp, b, batch))
        assert to_host(expected[1]).any() == bool(of_a and n)
        assert_same(SOLVES[name](xp.asarray(a), xp.asarray(b)), expected, of_a)
        assert_same(SOLVES[name](scrambled(xp, a, rng), scrambled(xp, b, rng)), expected, of_a)


@pytest.mark.parametrize("name", OF_A_ALONE)
def test_calls_of_one_operand(xp, dtype, rng, name):
    for batch in ((5, 7), (3, 2, 2, 3, 2, 3)):
        a = random_spd(rng, batch, 5, dtype)
        assert_same(OF_A_ALONE[name](scrambled(xp, a, rng)), OF_A_ALONE[name](xp.asarray(a)), batch)


def test_in_place_with_gaps(xp, dtype, rng):
    a, whole = random_spd(rng, (6, 1), 4, dtype), gaussian(rng, (6, 9, 4, 3), dtype)
    given = xp.array(whole)
    b = given[:, :7, :, :2]
    whole[:, :7, :, :2] = to_host(tw.solve(expanded(xp, a, (6, 7)), b.copy()))
    tw.solve(xp.asarray(a), b, out=b)
    assert same_bits(to_host(given), whole)


@pytest.mark.parametrize("beta", [0, 2])
@pytest.mark.parametrize(("m", "n", "k"), [(3, 1, 3), (1, 5, 4), (4, 6, 0), (17, 40, 9)])
def test_products(xp, dtype, rng, beta, m, n, k):
    for of_a, of_b in [*SHAPES, *(shapes[::-1] for shapes in SHAPES)]:
        batch = np.broadcast_shapes(of_a, of_b)
        shapes = (*of_a, m, k), (*of_b, k, n), (*batch, m, n)
        a, b, c = (whole_numbers(rng, -9, 9, shape, dtype) for shape in shapes)
        for place in (xp.array, lambda x: scrambled(xp, x.copy(), rng)):
            product = tw.matmul(place(a), place(b), beta=beta, out=place(c), precision="native")
            assert (to_host(product) == a @ b + beta * c).all(), (of_a, of_b)


def test_threads_change_no_bit_of_a_product(rng):
    a, b = rng.standard_normal((6, 1, 64, 300)), rng.standard_normal((6, 8, 300, 2))
    products = set()
    try:
        for threads in (1, 2, 16):
            tw.set_threads(threads)
            products.add(tw.matmul(a, b).tobytes())
    finally:
        tw.set_threads(None)
    assert len(products) == 1


@pytest.mark.parametrize("n", [2, 3, 8])
def test_a_long_row_by_a_narrow_matrix(dtype, rng, n):
    a, b, c = (whole_numbers(rng, -9, 9, x, dtype) for x in ((2, 1, 5003), (2, 5003, n), (2, 1, n)))
    assert (tw.matmul(a, b, alpha=2, beta=3, out=c.copy()) == 2 * a @ b + 3 * c).all()


@pytest.mark.large
def test_copies_too_large_for_one_round(xp):
    count = 301 if xp is np else 1201
    b = xp.arange(count * 300 * 256, dtype=np.float32).reshape(count, 300, 4, 64).swapaxes(0, 1)
    a = xp.tile(2 * xp.eye(4, dtype=np.float32), (count, 300, 1, 1)).swapaxes(0, 1)
    assert (tw.solve(a, b) == b / 2).all()
    assert (tw.matmul(a, b) == b * 2).all()


@pytest.mark.gpu
def test_launches_are_few(torch):
    a = torch.rand(6, 1, 5, 1, 4, 3, 8, 8, device="cuda") + 8 * torch.eye(8, device="cuda")
    b = torch.rand(3, 4, 7, 5, 6, 6, 8, 2, device="cuda").permute(5, 4, 3, 2, 1, 0, 6, 7)
    for call in (lambda: tw.solve(a, b, return_info=True), lambda: tw.matmul(a, b)):
        with torch.profiler.profile() as profile:
            call()
            torch.cuda.synchronize()
        assert 0 < sum(event.device_type.name == "CUDA" for event in profile.events()) <= 5
