"""NumPy's own tests, from the installed package, with our functions in the place of its own."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import tilework as tw

# The classes and modules of numpy.linalg.tests, with the words that pick their tests.
CLASSES = {
    **{
        f"test_linalg.Test{name}": ""
        for name in (
            "Solve",
            "Inv",
            "Det",
            "Cholesky",
            "Eigh",
            "EighCases",
            "Eigvalsh",
            "EigvalshCases",
            "SVD",
            "SVDHermitian",
            "Cond",
            "Pinv",
            "PinvHermitian",
            "Lstsq",
        )
    },
    "test_linalg.TestQR": "empty economic stacked",
    "test_regression.TestRegression": "eigh svd endian lstsq cholesky",
    "test_linalg": "byteorder multiloop",
}
# The words leave out test_mode_raw, test_pinv_rtol_arg (for NumPy's rcond beside rtol) and
# test_unsupported_commontype (for its refusal of float16).
LEFT_OUT = {
    "test_invalid",  # NumPy's parsing of UPLO
    "test_basic_nonsvd",  # its other norms
    "test_incompatible_dims",  # the wording of its error
    "test_rcond",  # expects LAPACK's rounding to give rank 4 to a matrix of rank 3
    "test_nan",  # not run by NumPy either
}
# NumPy computes single precision in double, and these cases allow for little more than the last
# rounding, such as 1.5e-6 in a determinant of 18. They are held to one decimal less.
ROUNDED_FROM_DOUBLE = {
    "TestSolve": {"csingle_tile3"},
    "TestDet": {"single_tile3", "csingle_tile3"},
    "TestPinv": {"csingle_tile3"},
    "TestEighCases": {"hcsingle_tile3"},
}


def solve(a, b):
    """This and the next give NumPy's subclass back, which the tests of empty arrays ask for."""
    return tw.solve(a, b).view(type(np.asanyarray(b)))


def inv(a):
    return tw.inv(a).view(type(np.asanyarray(a)))


def eigh(a, UPLO="L"):
    return tw.eigh(a, upper=UPLO in "Uu")


def eigvalsh(a, UPLO="L"):
    return tw.eigvalsh(a, upper=UPLO in "Uu")


def svd(a, full_matrices=True, compute_uv=True, hermitian=False):
    return tw.svd(a, full_matrices=full_matrices) if compute_uv else tw.svdvals(a)


def cond(a, p=None):
    return tw.cond(a) if p in (None, 2) else NotImplemented


def qr(a, mode="reduced"):
    return NotImplemented if mode == "raw" else tw.qr(a, mode=mode)


def pinv(a, hermitian=False):
    return tw.pinv(a)


def lstsq(a, b, rcond=None):
    """NumPy also gives residuals and singular values, and solves in f64 whatever the type. Its
    negative rcond is LAPACK's epsilon."""
    rtol = np.finfo(np.float64).epsneg if rcond == -1 else rcond
    x, rank = tw.lstsq(
        a, np.asanyarray(b, np.promote_types(np.asarray(b).dtype, np.float64)), rtol=rtol
    )
    x = x.astype(tw.lstsq(a, b).solution.dtype)
    (m, n), residuals = np.shape(a), np.empty(0).view(type(x))
    if m > n == rank:
        residuals = np.atleast_1d(np.square(abs(b - np.dot(a, x))).sum(0))
    return x, residuals, rank, tw.svdvals(a)


@pytest.fixture
def served(monkeypatch):
    """Lists the calls that were ours. Other norms and raw QR stay NumPy's."""
    calls = []

    def replace(ours, theirs):
        def either(a, *arguments, **options):
            found = ours(a, *arguments, **options)
            if found is NotImplemented:
                return theirs(a, *arguments, **options)
            calls.append(ours.__name__)
            return found

        monkeypatch.setattr(np.linalg, ours.__name__, either)

    decompositions = eigh, eigvalsh, svd, tw.svdvals, cond, qr, pinv, lstsq
    for ours in (solve, inv, tw.det, tw.slogdet, tw.cholesky, *decompositions):
        replace(ours, getattr(np.linalg, ours.__name__))
    return calls


def to_one_decimal_less(a, b, decimal):
    np.testing.assert_almost_equal(a, b, decimal - 1)


def parameters_of(test):
    marks = [mark for mark in getattr(test, "pytestmark", ()) if mark.name == "parametrize"]
    for values in itertools.product(*(mark.args[1] for mark in marks)):
        parameters = {}
        for (names, _), value in zip((mark.args for mark in marks), values, strict=True):
            parameters |= (
                {names: value} if isinstance(names, str) else zip(names, value, strict=True)
            )
        yield parameters


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("path", CLASSES)
def test_numpys_own(pytestconfig, monkeypatch, served, path):
    for mark in ("slow", "thread_unsafe"):
        pytestconfig.addinivalue_line("markers", f"{mark}: NumPy's own mark")
    module, _, name = path.partition(".")
    tests = pytest.importorskip(f"numpy.linalg.tests.{module}")
    suite = getattr(tests, name)() if name else SimpleNamespace(**vars(tests))
    # The cases repeat each A for every layout of a B, which only solves take.
    cases = {
        (id(case.a), case.tags, name in ("TestSolve", "TestLstsq") and id(case.b)): case
        for case in getattr(suite, "TEST_CASES", ())
    }
    rounded = ROUNDED_FROM_DOUBLE.get(name, ())
    coarse = [x for x in cases.values() if x.name.split("_stride")[0] in rounded]
    suite.TEST_CASES = [x for x in cases.values() if x not in coarse]
    for method in sorted({*dir(suite)} - LEFT_OUT):
        if method.startswith("test_") and any(x in method for x in CLASSES[path].split(" ")):
            for parameters in parameters_of(getattr(suite, method)):
                getattr(suite, method)(**parameters)
    assert served
    for case in coarse:
        monkeypatch.setattr(tests, "old_assert_almost_equal", to_one_decimal_less)
        case.check(suite.do)
