"""Every kernel of every back end behind one interface, with fenced operands in any layout."""

import contextlib
import ctypes
import importlib.util
import itertools
import mmap
import zlib

import numpy as np
import pytest
import tilework as tw
from oracle import adjoint, is_complex
from tilework import _devices, _native
from tilework._batched import run_one
from tilework._operations import COMPLETE, UNPIVOTED

FENCE, FENCE_VALUE = 64, np.int64(-777)  # unlike an int, it wraps in unsigned types

# Each gives the size of a buffer, and the view of it, for a batch of b matrices of r by c.
LAYOUTS = {
    "rows": lambda b, r, c: (b * r * c, lambda m: m.reshape(b, r, c)),
    "columns": lambda b, r, c: (b * r * c, lambda m: m.reshape(b, c, r).transpose(0, 2, 1)),
    "interleaved": lambda b, r, c: (b * r * c, lambda m: m.reshape(r, c, b).transpose(2, 0, 1)),
    "unaligned": lambda b, r, c: (b * r * c + 1, lambda m: m[1:].reshape(b, r, c)),
    "padded": lambda b, r, c: (
        b * (r + 1) * (c + 3),
        lambda m: m.reshape(b, r + 1, c + 3)[:, 1:, 1:-2],
    ),
    "stepped": lambda b, r, c: (b * r * c * 2, lambda m: m.reshape(b, r, c, 2)[..., 1]),
    "reversed": lambda b, r, c: (b * r * c, lambda m: m.reshape(b, r, c)[::-1, ::-1, ::-1]),
}


def names_of(device, family):
    listed = (_native.kernel_at(_devices.number(device), index) for index in itertools.count())
    return [name for own, name in itertools.takewhile(bool, listed) if own == family]


def kernel_list(family):
    """Cholesky's `shared` does nothing but the second step of test_factor_once.py."""
    cpu, gpu = (
        [x for x in names_of(device, family) if x != "shared"] for device in ("cpu", "cuda")
    )
    return [
        *(pytest.param(("cpu", name, isa), id=f"{name}-{isa}") for name in cpu for isa in ISAS),
        *(pytest.param(("cuda", name, None), id=name, marks=pytest.mark.gpu) for name in gpu),
    ]


ISAS = ("portable", "avx2", "avx512")
CHOLESKY_KERNELS, LU_KERNELS = map(kernel_list, ("cholesky", "lu"))
REAL_TYPES, COMPLEX_TYPES = (np.float32, np.float64), (np.complex64, np.complex128)
ROWS = ("rows",) * 3  # the layouts of A, B and the result


class Fenced:
    """A batch inside a buffer whose every other element must keep its value."""

    def __init__(self, xp, values, layout):
        size, view = LAYOUTS[layout](*values.shape)
        self.select = lambda memory: view(memory[FENCE : FENCE + size])
        self.before = np.full(size + 2 * FENCE, FENCE_VALUE, values.dtype)
        self.select(self.before)[...] = values
        self.memory = xp.array(self.before)
        self.view = self.select(self.memory)

    def assert_unchanged(self):
        assert same_bits(to_host(self.memory), self.before)

    def written(self):
        after = to_host(self.memory).copy()
        values = self.select(after).copy()
        self.select(after)[...] = self.select(self.before)
        assert same_bits(after, self.before), "something outside the view was written"
        return values


def against_guard_pages(values):
    """Copies of an array with an unreadable page just before, and just after."""
    size = (-(-values.nbytes // mmap.PAGESIZE) + 2) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size), np.uint8)
    for edge in (0, size - mmap.PAGESIZE):
        address = ctypes.c_void_p(memory.ctypes.data + edge)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    for start in (mmap.PAGESIZE, size - mmap.PAGESIZE - values.nbytes):
        tight = np.ndarray(values.shape, values.dtype, memory, start)
        tight[...] = values
        yield tight


def to_host(array):
    return array.get() if hasattr(array, "get") else array


def same_bits(x, y):
    """Compares in place, since the copies of tobytes are slow under the sanitizers."""
    if is_complex(x.dtype) or is_complex(y.dtype):
        return x.dtype == y.dtype and same_bits(x.real, y.real) and same_bits(x.imag, y.imag)
    bits = f"u{x.itemsize}"
    return x.itemsize == y.itemsize and np.array_equal(x.view(bits), y.view(bits))


def in_each_part(value, dtype):
    return np.dtype(dtype).type(complex(value, value) if is_complex(dtype) else value)


def one_triangle(a, upper):
    """The triangle that a call may read, with NaN in the other."""
    kept = np.where(np.tri(a.shape[-1], dtype=bool), a, in_each_part(np.nan, a.dtype))
    return kept.swapaxes(-1, -2) if upper else kept


class Kernel:
    turn = 0  # which part of the sizes `sampled` gives

    def __init__(self, xp, context):
        self.xp, self.context = xp, context

    def name_for(self, n, dtype):
        """The kernel for an empty batch, or None if a forced one does not support the size."""
        try:
            self.probe(self.xp.empty((0, n, n), dtype))
        except ValueError as error:
            if "does not support" not in str(error):
                raise
            return None
        return self.context.last_kernel()[1]

    def covered(self, sizes, dtype):
        found = [n for n in sizes if self.name_for(n, dtype)]
        assert found, "no size of this case reaches the kernel"
        return found

    def is_sampled(self, dtype):
        """A CPU's kernels are one source for all types, so the complex ones share sizes out."""
        return self.xp is np and is_complex(dtype)

    def sampled(self, sizes, dtype):
        return self._sample(self.covered(sizes, dtype), dtype)

    def every_size(self, larger, dtype):
        """All to 33, and a sample of the larger ones."""
        found = self.covered([*range(1, 34), *larger], dtype)
        return [n for n in found if n <= 33] + self._sample([n for n in found if n > 33], dtype)

    def _sample(self, sizes, dtype):
        step = min(5, len(sizes)) if self.is_sampled(dtype) and sizes else 1
        return sizes[self.turn % step :: step]

    def _run(self, function, inputs, layouts, in_place, **options):
        fenced = [Fenced(self.xp, x, layouts[i > 0]) for i, x in enumerate(inputs)]
        out = (
            fenced.pop()
            if in_place
            else Fenced(
                self.xp,
                np.full_like(inputs[-1], in_each_part(np.inf, inputs[-1].dtype)),
                layouts[2],
            )
        )
        views = [operand.view for operand in fenced] + [out.view] * in_place
        result, info = function(*views, out=out.view, return_info=True, **options)
        assert result is out.view
        for operand in fenced:
            operand.assert_unchanged()
        return out.written(), to_host(info)


class Cholesky(Kernel):
    """Takes and gives lower triangles, whichever the call itself uses."""

    family, probe = "cholesky", staticmethod(tw.cholesky)

    @staticmethod
    def stored(a, upper):
        return one_triangle(a.conj() if upper else a, upper)

    def cholesky(self, a, *, layouts=ROWS, upper=False, in_place=False):
        inputs = [self.stored(a, upper)]
        factor, info = self._run(tw.cholesky, inputs, layouts, in_place, upper=upper)
        if upper and is_complex(a.dtype):
            return adjoint(factor) + 0, info  # conjugating a zero gives it a sign
        return factor.swapaxes(-1, -2) if upper else factor, info

    def solve(self, a, b, *, factored=False, layouts=ROWS, upper=False, in_place=False):
        inputs = [self.stored(a, upper), b]
        if factored:
            return self._run(tw.cho_solve, inputs, layouts, in_place, upper=upper)
        return self._run(tw.solve, inputs, layouts, in_place, upper=upper, method="cholesky")

    def inverse(self, a, *, layouts=ROWS, upper=False, in_place=False):
        inputs = [self.stored(a, upper)]
        return self._run(tw.inv, inputs, layouts, in_place, upper=upper, method="cholesky")


class Lu(Kernel):
    """Gives NumPy arrays, and pivots as `pivot` says."""

    family, probe = "lu", staticmethod(tw.lu_factor)
    pivot = "partial"

    def method(self):
        return "unpivoted" if self.pivot == "none" else self.pivot

    def factor(self, a, *, layouts=ROWS, in_place=False):
        made = []

        def call(a, **options):
            made.extend(tw.lu_factor(a, pivot=self.pivot, **options))
            return made[0].factors, made[1]

        factors, info = self._run(call, [a], layouts, in_place)
        cols = to_host(made[0].cols) if self.pivot == "complete" else None
        return tw.LU(factors, to_host(made[0].rows), cols, info)

    def solve(self, a, b, *, layouts=ROWS, in_place=False):
        return self._run(tw.solve, [a, b], layouts, in_place, method=self.method())

    def solve_with(self, flags, a, b):
        """For the options that only the table of operations offers."""
        flags |= {"partial": 0, "complete": COMPLETE, "none": UNPIVOTED}[self.pivot]

        def call(a, b, out, return_info):
            return run_one("lu_solve", flags, (a, b), out, return_info)

        return self._run(call, [a, b], ROWS, False)

    def solve_factored(self, lu, b, *, layouts=ROWS, in_place=False, **options):
        orders = [self.xp.array(x) for x in (lu.rows, lu.cols)[: 1 + (lu.pivot == "complete")]]

        def call(factors, b, **options):
            return tw.lu_solve(tw.LU(factors, *orders), b, **options)

        return self._run(call, [lu.factors, b], layouts, in_place, **options)

    def inverse(self, a, *, layouts=ROWS, in_place=False):
        return self._run(tw.inv, [a], layouts, in_place, method=self.method())

    def determinants(self, a, *, layout="rows"):
        """The determinants, their signs, their logarithms and the statuses."""
        fenced = Fenced(self.xp, a, layout)
        values, info = tw.det(fenced.view, pivot=self.pivot, return_info=True)
        results = values, *tw.slogdet(fenced.view, pivot=self.pivot), info
        fenced.assert_unchanged()
        return [to_host(x) for x in results]


class Triangular(Kernel):
    """Stores lower triangles as the options say, with NaN in what may not be read."""

    family = "triangular"

    def probe(self, a):
        return tw.solve_triangular(a, a)

    def solve(self, lower, b, *, layouts=ROWS, in_place=False, **options):
        """With just one of `upper` and `transpose`, the matrix is the transpose of `lower`."""
        a = np.array(one_triangle(lower, options.get("upper")))
        if options.get("unit_diagonal"):
            a[..., *np.diag_indices(a.shape[-1])] = in_each_part(np.nan, a.dtype)
        return self._run(tw.solve_triangular, [a, b], layouts, in_place, **options)


@contextlib.contextmanager
def forcing(device, family, name, isa):
    context = _devices.context_for((_devices.number(device), 0))
    try:
        context.force_isa(isa)
    except RuntimeError as error:
        pytest.skip(str(error))
    try:
        context.force_kernel(family, name)
        yield context
    finally:
        context.force_kernel(None, None)
        context.force_isa(None)


@contextlib.contextmanager
def forced(kind, device, name, isa):
    xp = np if device == "cpu" else pytest.importorskip("cupy")
    with forcing(device, kind.family, name, isa) as context:
        yield kind(xp, context)


def is_built(kind, device, name, dtype):
    """Whether a kernel has the type. Every build takes n = 0. What cannot be asked is assumed."""
    if not is_complex(dtype):
        return True
    if device == "cuda" and (len(tw.devices()) == 1 or not importlib.util.find_spec("cupy")):
        return True
    with forced(kind, device, name, None) as kernel:
        return kernel.name_for(0, dtype) is not None


def builds_of(kind, dtypes=REAL_TYPES + COMPLEX_TYPES):
    """A family's kernels, each with every type that it has, as ((device, name, isa), dtype)."""
    return [
        pytest.param(
            ((device, name, isa), dtype),
            id=f"{name}-{isa or device}-{dtype.__name__}",
            marks=listed.marks,
        )
        for listed in kernel_list(kind.family)
        for device, name, isa in listed.values
        for dtype in dtypes
        if is_built(kind, device, name, dtype)
    ]


def kernel_fixtures(kind):
    """The fixtures `variant`, `dtype` and a forced kernel, which run a case on every build."""

    @pytest.fixture(params=builds_of(kind))
    def variant(request):
        return request.param

    @pytest.fixture
    def dtype(variant):
        return variant[1]

    @pytest.fixture
    def kernel(request, variant):
        with forced(kind, *variant[0]) as made:
            made.turn = zlib.crc32(request.node.name.encode())  # it samples the sizes
            yield made

    return variant, dtype, kernel


def typed(cases, complex_cases):
    """Pairs of a type and a case. The complex types have fewer cases."""
    return [*itertools.product(REAL_TYPES, cases), *itertools.product(COMPLEX_TYPES, complex_cases)]
