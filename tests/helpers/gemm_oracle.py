"""The kernels for dense products, and ways to check what they write."""

import numpy as np
import pytest
import tilework as tw
from kernels import ISAS, names_of, to_host

SPLITS = ("f16x3_128x128", "f16x3_64x64", "mma")
F32, F64, C64, C128 = (
    [x for x in names_of("cuda", "gemm") if x.startswith(type)]
    for type in ("f32", "f64", "c64", "c128")
)
NATIVE, COMPLEX_NATIVE = (*F32, *F64, "dots"), (*C64, *C128)
COMPLEX = np.complex64, np.complex128
ABSENT = {
    np.float32: F64,
    np.float64: (*F32, *SPLITS),
    np.complex64: (*F64, *C128),
    np.complex128: (*F32, *SPLITS, *C64),
}
LAYOUTS = ("rows", "columns", "padded", "padded columns", "unaligned", "scattered")
U = 2.0**-24
FENCE = 12345.0


def shapes(m, n, k, *batch):
    return (*batch, m, k), (*batch, k, n)


def through(on_cpu, on_gpu, dtypes=(np.float32, np.float64)):
    """Runs a test on each device, kernel, instruction set and type."""
    cases = [("cpu", name, isa, dtype) for name in on_cpu for isa in ISAS for dtype in dtypes]
    cases += [
        pytest.param("cuda", name, None, dtype, marks=pytest.mark.gpu)
        for name in on_gpu
        for dtype in dtypes
        if name not in ABSENT[dtype]
    ]
    return pytest.mark.parametrize(("device", "kernel", "isa", "dtype"), cases)


def every_kernel(dtypes=(np.float32, np.float64)):
    """Those that take any shape; None is the library's own choice."""
    return through([None, "packed"], [None, *NATIVE, *SPLITS], dtypes)


def laid_out(xp, x, layout, around=np.nan):
    """Return x in that layout, and the larger array that holds it."""
    axes = list(range(x.ndim))
    if layout in ("columns", "padded columns"):
        axes[-2:] = axes[:-3:-1]
    elif layout == "interleaved":
        axes = axes[-2:] + axes[:-2]
    stored = x.transpose(axes)
    if layout in ("rows", "columns", "interleaved", "unaligned"):
        first = 65 if layout == "unaligned" else 64
        whole = xp.full(x.size + 128, around, x.dtype)
        view = whole[first : first + x.size].reshape(stored.shape)
    else:
        rows, cols = stored.shape[-2:]
        whole = xp.full((*stored.shape[:-2], rows + 2, (2 * cols + 11) // 4 * 4), around, x.dtype)
        view = (
            whole[..., 1:-1, :][..., ::-1, 1 : 1 + 2 * cols : 2]
            if layout == "scattered"
            else whole[..., 1:-1, 4 : 4 + cols]
        )
    view[...] = xp.asarray(np.ascontiguousarray(stored))
    return view.transpose(np.argsort(axes).tolist()), whole


def small_integers(rng, shape, dtype):
    x = rng.integers(-4, 5, shape).astype(dtype)
    if x.dtype.kind == "c":
        x.imag = rng.integers(-4, 5, shape)
    return x


def check_exact(xp, rng, dtype, shapes, layouts=("rows",) * 3, alpha=1, beta=0, precision="auto"):
    """Small integers have exact products in every kernel. NaN surrounds the operands.

    Complex calls conjugate their operands, and turn alpha and beta, at random.
    """
    a, b = (small_integers(rng, shape, dtype) for shape in shapes)
    flips, options = (False, False), {"precision": precision}
    if a.dtype.kind == "c":
        *flips, turns_alpha, turns_beta = (rng.random(4) < 0.5).tolist()
        alpha, beta = alpha * (1, 2 - 1j)[turns_alpha], beta * (1, 1j)[turns_beta]
        options.update(conjugate_a=flips[0], conjugate_b=flips[1])
    expected = alpha * ((a.conj() if flips[0] else a) @ (b.conj() if flips[1] else b))
    old = small_integers(rng, expected.shape, dtype)
    out, whole = laid_out(xp, old if beta else old * np.nan, layouts[2], FENCE)
    left, right = laid_out(xp, a, layouts[0])[0], laid_out(xp, b, layouts[1])[0]
    assert tw.matmul(left, right, alpha=alpha, beta=beta, out=out, **options) is out
    np.testing.assert_array_equal(
        to_host(out), expected + beta * old, err_msg=f"{shapes} {layouts} {options} {alpha} {beta}"
    )
    out[...] = FENCE
    assert (to_host(whole) == FENCE).all()


def errors(xp, a, b, *products):
    """Each one's largest |C - exact| / (|A||B|), where |A||B| is a normal f32."""
    with np.errstate(all="ignore"):
        a, b = (xp.asarray(to_host(x).astype(float)) for x in (a, b))  # CuPy would flush subnormals
        exact, scale = to_host(a @ b), to_host(abs(a) @ abs(b))
        normal = (scale >= np.finfo(np.float32).tiny) & (scale <= np.finfo(np.float32).max)
        assert normal.any()
        return [(abs(to_host(c) - exact) / scale)[normal].max() for c in products]
