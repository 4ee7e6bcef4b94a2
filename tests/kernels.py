"""Every kernel of every back end behind one interface, with fenced operands in any layout."""

import contextlib

import numpy as np
import pytest
import tilework as tw
from tilework import _devices

FENCE, FENCE_VALUE = 64, -777.0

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

KERNELS = [
    *(
        pytest.param(("cpu", name, isa), id=f"{name}-{isa}")
        for name in ("lanes", "strips")
        for isa in ("portable", "avx2", "avx512")
    ),
    *(
        pytest.param(("cuda", name, None), id=name, marks=pytest.mark.gpu)
        for name in ("thread", "warp", "block", "global")
    ),
]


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
        assert to_host(self.memory).tobytes() == self.before.tobytes()

    def written(self):
        after = to_host(self.memory).copy()
        values = self.select(after).copy()
        self.select(after)[...] = self.select(self.before)
        assert after.tobytes() == self.before.tobytes(), "something outside the view was written"
        return values


def to_host(array):
    return array if isinstance(array, np.ndarray) else array.get()


def one_triangle(a, upper):
    """The triangle that a call may read, with NaN in the other."""
    kept = np.where(np.tri(a.shape[-1], dtype=bool), a, a.dtype.type(np.nan))
    return kept.swapaxes(-1, -2) if upper else kept


class Kernel:
    """Takes and gives lower triangles, whichever the call itself uses."""

    def __init__(self, xp, context):
        self.xp, self.context = xp, context

    def covered(self, sizes, dtype):
        found = [n for n in sizes if self.context.cholesky_kernel(np.dtype(dtype).itemsize, n)]
        assert found, "no size of this case reaches the kernel"
        return found

    def _run(self, function, inputs, layouts, in_place, **options):
        fenced = [Fenced(self.xp, x, layouts[i > 0]) for i, x in enumerate(inputs)]
        out = (
            fenced.pop()
            if in_place
            else Fenced(self.xp, np.full_like(inputs[-1], np.inf), layouts[2])
        )
        views = [operand.view for operand in fenced] + [out.view] * in_place
        result, info = function(*views, out=out.view, return_info=True, **options)
        assert result is out.view
        for operand in fenced:
            operand.assert_unchanged()
        return out.written(), to_host(info)

    def cholesky(self, a, *, layouts=("rows",) * 3, upper=False, in_place=False):
        inputs = [one_triangle(a, upper)]
        factor, info = self._run(tw.cholesky, inputs, layouts, in_place, upper=upper)
        return factor.swapaxes(-1, -2) if upper else factor, info

    def solve(self, a, b, *, factored=False, layouts=("rows",) * 3, upper=False, in_place=False):
        inputs = [one_triangle(a, upper), b]
        if factored:
            return self._run(tw.cho_solve, inputs, layouts, in_place, upper=upper)
        return self._run(tw.solve, inputs, layouts, in_place, upper=upper, method="cholesky")


@contextlib.contextmanager
def forced(device, name, isa):
    xp = np if device == "cpu" else pytest.importorskip("cupy")
    context = _devices.context_for((_devices.CPU if device == "cpu" else 0, 0))
    try:
        context.force_kernel(name, isa)
    except RuntimeError as error:
        pytest.skip(str(error))
    try:
        yield Kernel(xp, context)
    finally:
        context.force_kernel(None, None)
