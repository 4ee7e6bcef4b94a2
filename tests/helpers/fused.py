"""What the tests of fused functions share."""

import numpy as np
import pytest
import tilework as tw
from tilework._fuse._function import explain
from tilework._libraries import library_of


def to_numpy(x):
    return library_of(x).to_numpy(x)


def assert_agree(found, expected, roundings=300):
    for x, y in zip(found, expected, strict=True):
        x, y = to_numpy(x), to_numpy(y)
        assert (x.shape, x.dtype) == (y.shape, y.dtype)
        assert np.isfinite(y).all()
        tolerance = roundings * np.finfo(y.dtype).eps if y.dtype.kind in "fc" else 0
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * max(abs(y).max(initial=0), 1))


def placed(arguments, convert):
    return [x if isinstance(x, float | complex) else convert(x) for x in arguments]


def compile_for(fused, arguments, capability=90):
    """Return what `explain` would say on such a GPU, whose kernels this compiles."""
    shared_bytes = {80: 163, 90: 227}.get(capability, 99) * 1024
    try:
        text = explain(fused.explain.args[0], (capability, shared_bytes), *arguments)
    except RuntimeError as error:
        if "CPU only" not in str(error):
            raise
        pytest.skip("this build is CPU only")
    if "NVRTC is absent" in text:
        pytest.skip("NVRTC is absent")
    return text


def kalman(x, p, z, f, h, q, r):
    x, p = tw.matmul(f, x), tw.matmul(tw.matmul(f, p), f.mT) + q
    hp = tw.matmul(h, p)
    gain = tw.solve(tw.matmul(hp, h.mT) + r, hp, method="cholesky").mT
    return x + tw.matmul(gain, z - tw.matmul(h, x)), p - tw.matmul(gain, hp)


def detect(h, y, sigma, identity):
    """MIMO detection by the least mean square error."""
    gram = tw.matmul(h.conj().mT, h) + sigma * identity
    return tw.solve(gram, tw.matmul(h.conj().mT, y), method="cholesky")


def complex_normal(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).standard_normal((*shape, 2))
    return (parts.view(complex)[..., 0] / 2**0.5).astype(dtype)


def channels(count, n, dtype):
    h, y = complex_normal((count, n, n), dtype) / n**0.5, complex_normal((count, n, 1), dtype, 1)
    return [h, y, 0.5, np.eye(n, dtype=h.real.dtype)]


def tracks(count, n, m, dtype=np.float64):
    normal = np.random.default_rng(n).standard_normal
    root = normal((count, n, n)) / n**0.5
    states = normal((count, n, 1)), root @ root.mT, normal((count, m, 1))
    model = np.eye(n) + normal((n, n)) / (3 * n), normal((m, n)) / n**0.5, np.eye(n) / 9, np.eye(m)
    return [x.astype(dtype) for x in (*states, *model)]
