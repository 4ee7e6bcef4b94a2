"""The kernels of QR and least squares, run by their rows of the table on fenced operands."""

import numpy as np
import tilework as tw
from kernels import Fenced, Kernel, in_each_part, to_host
from spectral_kernels import Decomposition
from tilework._libraries import library_of
from tilework._operations import OPERATIONS


class OnRectangles(Kernel):
    def every_shape(self, shapes, dtype):
        """All the small ones, and a sample of the others."""
        small = [shape for shape in shapes if np.prod(shape) < 2000]
        return small + self._sample([shape for shape in shapes if shape not in small], dtype)


class Qr(Decomposition, OnRectangles):
    family, probe = "qr", staticmethod(tw.qr)


class LeastSquares(OnRectangles):
    family, probe = "lstsq", staticmethod(tw.pinv)

    def call(self, name, inputs, shape, rtol, layouts, replaces):
        given = [Fenced(self.xp, x, layouts[i > 0]) for i, x in enumerate(inputs)]
        unset = np.full(shape, in_each_part(np.inf, inputs[0].dtype))
        out = Fenced(self.xp, unset, layouts[2]) if replaces is None else given[replaces]
        integers = [self.xp.full(len(unset), -7, np.int32) for _ in inputs]
        settings = library_of(out.view), 0, OPERATIONS[name].number, 0, rtol, 0, False
        self.context.run(*settings, (out.view, *integers), *(x.view for x in given))
        for x in given:
            if x is not out:
                x.assert_unchanged()
        return out.written(), *map(to_host, integers)

    def lstsq(self, a, b, rtol=-1.0, layouts=("rows",) * 3, replaces=None):
        """The solutions, ranks and statuses. The first overwrites input number `replaces`."""
        shape = len(b), a.shape[2], b.shape[2]
        return self.call("lstsq", (a, b), shape, rtol, layouts, replaces)

    def pinv(self, a, rtol=-1.0, layouts=("rows",) * 3, replaces=None):
        return self.call("pinv", (a,), a.mT.shape, rtol, layouts, replaces)
