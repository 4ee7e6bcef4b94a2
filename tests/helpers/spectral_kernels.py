"""The kernels of eigh and the SVD, run by their rows of the table on fenced operands."""

import numpy as np
import tilework as tw
from kernels import Fenced, Kernel, in_each_part, one_triangle, to_host
from oracle import is_complex
from tilework import _batched
from tilework._libraries import library_of
from tilework._operations import OPERATIONS, PROPER, UPPER


class Decomposition(Kernel):
    def run(self, name, a, flags=0, layouts=("rows", "rows"), replaces=None):
        """All the outputs. That of number `replaces` overwrites the input."""
        operation, given = OPERATIONS[name], Fenced(self.xp, a, layouts[0])
        *shapes, batch = _batched.result_shapes(operation, flags, [a])
        unset = in_each_part(np.inf, a.dtype)
        fillers = [unset.real if x.is_real else unset for x in operation.outputs]
        outputs = [
            given
            if i == replaces
            else Fenced(self.xp, np.full((*shape, 1, 1)[:3], fillers[i]), layouts[1])
            for i, shape in enumerate(shapes)
        ]
        axes = [(..., *(0,) * (3 - len(shape))) for shape in shapes]
        views = [x.view[own] for x, own in zip(outputs, axes, strict=True)]
        info = self.xp.full(batch, -1, np.int32)
        settings = library_of(info), 0, operation.number, flags, -1.0, 0, False
        self.context.run(*settings, (*views, info), given.view)
        if replaces is None:
            given.assert_unchanged()
        return *(x.written()[own] for x, own in zip(outputs, axes, strict=True)), to_host(info)


class Eigh(Decomposition):
    family, probe = "eigh", staticmethod(tw.eigh)

    def eigh(self, a, name="eigh", *, upper=False, **options):
        """What may not be read is NaN, and so is the diagonal's imaginary part."""
        stored = np.array(one_triangle(a.conj() if upper else a, upper))
        if is_complex(a.dtype):
            stored.imag[..., *np.diag_indices(a.shape[-1])] = np.nan
        return self.run(name, stored, UPPER * upper, **options)


class Svd(Decomposition):
    family, probe = "svd", staticmethod(tw.svd)

    def shapes(self, shapes, dtype):
        """Those of a size that the kernel supports. It may still hand some on to the next."""
        covered = self.covered({min(shape) for shape in shapes}, dtype)
        return [shape for shape in shapes if min(shape) in covered]

    def sampled_shapes(self, shapes, dtype):
        return self._sample(self.shapes(shapes, dtype), dtype)

    def polar(self, a, *, proper=False, **options):
        return self.run("polar", a, PROPER * proper, **options)
