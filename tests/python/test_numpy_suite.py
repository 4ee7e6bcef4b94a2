"""NumPy's own tests, from the installed package, with our functions in the place of its own."""

import itertools

import numpy as np
import pytest
import tilework as tw

# The classes of numpy.linalg.tests, with the words that pick their tests.
CLASSES = {
    **{
        f"test_linalg.Test{name}": ""
        for name in (
            "Eigh",
            "EighCases",
            "Eigvalsh",
            "EigvalshCases",
            "SVD",
            "SVDHermitian",
            "Cond",
        )
    },
    "test_regression.TestRegression": "eigh svd",
}
# These test NumPy's parsing of UPLO, and its other norms. The last is not run by NumPy either.
LEFT_OUT = {"test_invalid", "test_basic_nonsvd", "test_nan"}


def eigh(a, UPLO="L"):
    return tw.eigh(a, upper=UPLO in "Uu")


def eigvalsh(a, UPLO="L"):
    return tw.eigvalsh(a, upper=UPLO in "Uu")


def svd(a, full_matrices=True, compute_uv=True, hermitian=False):
    return tw.svd(a, full_matrices=full_matrices) if compute_uv else tw.svdvals(a)


def cond(a, p=None):
    return tw.cond(a) if p in (None, 2) else NotImplemented


@pytest.fixture
def served(monkeypatch):
    """Lists the calls that were ours. Complex matrices and other norms stay NumPy's."""
    calls = []

    def replace(ours, theirs):
        def either(a, *arguments, **options):
            if not np.iscomplexobj(a):
                found = ours(a, *arguments, **options)
                if found is not NotImplemented:
                    calls.append(ours.__name__)
                    return found
            return theirs(a, *arguments, **options)

        monkeypatch.setattr(np.linalg, ours.__name__, either)

    for ours in (eigh, eigvalsh, svd, tw.svdvals, cond):
        replace(ours, getattr(np.linalg, ours.__name__))
    return calls


def parameters_of(test):
    marks = [mark for mark in getattr(test, "pytestmark", ()) if mark.name == "parametrize"]
    for values in itertools.product(*(mark.args[1] for mark in marks)):
        yield {mark.args[0]: value for mark, value in zip(marks, values, strict=True)}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("path", CLASSES)
def test_numpys_own(pytestconfig, served, path):
    for mark in ("slow", "thread_unsafe"):
        pytestconfig.addinivalue_line("markers", f"{mark}: NumPy's own mark")
    module, name = path.split(".")
    suite = getattr(pytest.importorskip(f"numpy.linalg.tests.{module}"), name)()
    # The cases repeat each A for every layout of a B, which these functions do not take.
    cases = {(id(case.a), case.tags): case for case in getattr(suite, "TEST_CASES", ())}
    suite.TEST_CASES = [case for case in cases.values() if not np.iscomplexobj(case.a)]
    for method in sorted({*dir(suite)} - LEFT_OUT):
        if method.startswith("test_") and any(x in method for x in CLASSES[path].split(" ")):
            for parameters in parameters_of(getattr(suite, method)):
                getattr(suite, method)(**parameters)
    assert served
