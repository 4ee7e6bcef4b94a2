"""Complex arrays of every library: types, views, refusals and known values."""

import itertools
import pickle

import numpy as np
import pytest
import tilework as tw

RNG = np.random.default_rng(4)
A = RNG.standard_normal((6, 4, 4, 2)) @ [1, 1j] + 5 * np.eye(4)
B = RNG.standard_normal((6, 4, 2, 2)) @ [1, 1j]
A64, B64 = A.astype(np.complex64), B.astype(np.complex64)
DEFINITE = A64 @ A64.conj().mT


def assert_close(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert (
        np.abs(found - expected).max() <= 200 * np.finfo(found.dtype).eps * np.abs(expected).max()
    )


def every_call(linalg, a, definite, b):
    """Of eigenvectors and singular vectors, only the magnitudes are sure to be NumPy's."""
    (w, v), (u, s, vh) = linalg.eigh(definite), linalg.svd(a)
    found = [linalg.cholesky(definite), linalg.solve(a, b), linalg.inv(a), linalg.det(a)]
    found += [*linalg.slogdet(a), w, abs(v), linalg.eigvalsh(definite), abs(u), s, abs(vh)]
    return [*found, linalg.svdvals(a), linalg.cond(a), *linalg.qr(b), linalg.pinv(b)]


def test_results_and_their_types(transfers):
    send, fetch = transfers
    inputs = A64, DEFINITE, B64
    expected = every_call(np.linalg, *inputs)
    for found, right in zip(every_call(tw, *map(send, inputs)), expected, strict=True):
        assert_close(fetch(found), right)
    assert_close(fetch(tw.solve(send(A64.real.copy()), send(B64))), np.linalg.solve(A64.real, B64))


def test_traced_in_jax(device):
    jax = pytest.importorskip("jax")
    inputs = A64, DEFINITE, B64
    with jax.default_device(jax.devices(device)[0]):
        found = jax.jit(jax.vmap(lambda *x: every_call(tw, *x)))(*inputs)
    for x, right in zip(found, every_call(np.linalg, *inputs), strict=True):
        assert_close(np.asarray(x), right)


def test_dask_knows_the_types():
    twd = pytest.importorskip("tilework.dask")
    inputs = A64, DEFINITE, B64
    found = [*every_call(twd, *inputs), twd.solve_triangular(A64, B64, conjugate=True)]
    expected = [*every_call(np.linalg, *inputs), np.linalg.solve(np.tril(A64).conj(), B64)]
    for x, right in zip(found, expected, strict=True):
        assert x.dtype == right.dtype
        assert_close(x.compute(scheduler="synchronous"), right)


@pytest.mark.gpu
def test_our_own_gpu_arrays():
    from tilework._gpu_array import OWN

    x = tw.solve(OWN.from_numpy(A.real, 0), OWN.from_numpy(B, 0))
    assert_close(np.asarray(pickle.loads(pickle.dumps(x))), np.linalg.solve(A.real, B))


@pytest.mark.parametrize(("left", "right"), [*itertools.product("fdFDq", "FD")])
def test_promotion_is_numpys(left, right):
    a, b = np.array([[2, 1], [1, 3]], left), np.array([[1j, 0], [1, 2]], right)
    for x, y in ((a, b), (b, a)):
        assert_close(tw.solve(x, y), np.linalg.solve(x, y))
        assert_close(tw.matmul(x, y), x @ y)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("conjugate", [False, True])
def test_transpose_and_conjugate(transpose, conjugate):
    def expected(a):
        a = a.mT if transpose else a
        return np.linalg.solve(a.conj() if conjugate else a, B)

    options = {"transpose": transpose, "conjugate": conjugate}
    lu = pickle.loads(pickle.dumps(tw.lu_factor(A[:, ::-1], pivot="complete")))
    assert_close(tw.lu_solve(lu, B, **options), expected(A[:, ::-1]))
    assert_close(tw.solve_triangular(A, B, **options), expected(np.tril(A)))
    assert_close(tw.solve_triangular(A.real, B.real, **options), expected(np.tril(A.real)).real)


def test_factors_have_lapacks_swaps_and_a_rank():
    from scipy.linalg import lu_factor

    a = A[0, ::-1]
    factors, swaps = lu_factor(a)
    assert tw.lu_factor(a).swaps().tolist() == swaps.tolist()
    assert_close(tw.lu_solve(tw.LU.from_swaps(factors, swaps), B[0]), np.linalg.solve(a, B[0]))
    assert tw.lu_factor(B[0] @ B[1].T, pivot="complete").rank(1e-10) == 2


def test_arrays_that_are_aligned_only_as_their_parts():
    shifted = np.zeros(2 * A.size + 1)[1:].view(complex).reshape(A.shape)
    field = np.zeros(A.shape, [("z", "c16"), ("x", "f8")])["z"]
    for a in (shifted, field, A.astype(">c16")):
        a[...] = A
        assert (tw.inv(a) == tw.inv(A)).all()
        assert (tw.matmul(a, B) == tw.matmul(A, B)).all()


@pytest.mark.parametrize(("count", "n"), [(70, 3), (70, 12), (3, 40), (1, 260)])
def test_a_cpu_needs_no_alignment(complex_dtype, rng, count, n):
    def shifted(x):
        own = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
        own[...] = x
        return own

    a = rng.standard_normal((count, n, 2 * n)).view(complex) + 4 * n * np.eye(n)
    a = a.astype(complex_dtype)
    for call in (tw.solve, tw.solve_triangular, tw.cho_solve, tw.matmul):
        assert (call(shifted(a), shifted(a), out=shifted(a)) == call(a, a)).all()
    for call in (tw.cholesky, tw.det, tw.pinv, tw.eigvalsh, tw.svdvals):
        assert (call(shifted(a)) == call(a)).all()


def test_lazy_conjugates_and_negations(torch, device):
    a, b = (torch.tensor(x, device=device) for x in (A, B))
    calls = [tw.solve, tw.solve_triangular, tw.cho_solve, tw.matmul, lambda a, b: tw.inv(a)]
    calls += [
        lambda a, b: tw.solve_triangular(a, b, conjugate=True),
        lambda a, b: tw.lstsq(a, b)[0],
    ]
    views = torch.conj, torch._neg_view, lambda x: torch._neg_view(x.conj())
    for call, view, has_gradient in itertools.product(calls, views, (False, True)):
        x, y = view(a.requires_grad_(has_gradient)), view(b)
        torch.testing.assert_close(call(x, y), call(x.clone(), y.clone()))
    out = torch.zeros_like(b)
    with pytest.raises(ValueError, match="out is a conjugated view"):
        tw.solve(a.detach(), b, out=out.conj())
    assert not out.any()


@pytest.mark.parametrize("call", [tw.solve, tw.solve_triangular, tw.matmul])
def test_a_lazy_adjoint_is_not_copied(torch, call):
    a, b = torch.tensor(A), torch.tensor(B)
    with torch.profiler.profile() as profile:
        call(a.mH, b)
    assert "aten::copy_" not in {event.name for event in profile.events()}


def test_known_values(complex_dtype):
    info = tw.cholesky(np.diag([-41000, 5, 5, 5]).astype(complex_dtype), return_info=True)[1]
    assert info == 1
    j, k = np.indices((3, 3))
    a = ((j + 1j * k) * np.where(j == k, 1000, 1)).astype(complex_dtype)
    assert tw.inv(a)[0, 0] == pytest.approx(-333.66658 + 333.66658j, rel=1e-5)
    assert abs(tw.slogdet(a).sign) == pytest.approx(1)
    for scale in (1e30, 1e-30):
        assert_close(tw.solve(A64 * scale, B64 * scale), np.linalg.solve(A64, B64))


SPARSE = tw.BlockSparse.from_dense(np.eye(4))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: tw.solve(A, B, out=np.empty(B.shape)), TypeError, "result has dtype complex128"),
        (lambda: tw.polar(A, proper=True), ValueError, "proper=True is for real matrices"),
        (lambda: tw.pinv(A, rtol=np.complex64(0.1)), TypeError, "rtol must be a real number"),
        (lambda: tw.lu_factor(A, pivot="complete").rank(1j), TypeError, "tol must be a real"),
        (lambda: tw.solve_triangular(A, B, conjugate="N"), TypeError, "True or False"),
        (lambda: tw.BlockSparse.from_dense(A[0]), TypeError, "sparse matrices .* only real"),
        (lambda: SPARSE @ B[0], TypeError, "sparse matrices .* only real"),
        (lambda: B[0].T @ SPARSE, TypeError, "sparse matrices .* only real"),
        (lambda: SPARSE.plan(SPARSE).run(SPARSE.data * 1j, SPARSE.data), TypeError, "only real"),
        (lambda: SPARSE.astype(complex), TypeError, "complex128"),
        (lambda: tw.BitMatrix(A[0]), TypeError, "Boolean matrices take only real"),
    ],
)
def test_what_stays_real_says_so(call, error, words):
    with pytest.raises(error, match=words):
        call()


EDGES = np.array([[0, 1j, 0], [0, 0, 1], [0, 0, 0]], np.complex64)


def test_an_imaginary_entry_is_an_edge(transfers):
    send, fetch = transfers
    assert fetch(tw.Graph.from_matrix(send(EDGES)).indices).tolist() == [1, 2]


def test_an_imaginary_entry_of_scipys_sparse_matrix_is_an_edge():
    from scipy.sparse import coo_array

    assert tw.Graph.from_matrix(coo_array(EDGES)).indices.tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_imaginary_entry_of_a_sparse_tensor_is_an_edge(torch):
    for a in (torch.tensor(EDGES).to_sparse(), torch.tensor(EDGES).to_sparse_csr()):
        assert tw.Graph.from_matrix(a).indices.tolist() == [1, 2]
