"""Seeded random functions that run both fused and undecorated, in any array library. Their values
stay near 1 and their matrices well conditioned, so that two orders of rounding agree."""

import numpy as np
import tilework as tw


def namespace(x):
    """PyTorch's functions take traced values too, and NumPy's take CuPy's arrays."""
    return x.__array_namespace__() if hasattr(x, "__array_namespace__") else np


class Steps:
    """Each method makes a matrix from `a`, and from others of the pool."""

    def __init__(self, rng, xp, pool, identity, ramp):
        self.rng, self.xp, self.pool, self.identity, self.ramp = rng, xp, pool, identity, ramp

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def flag(self):
        return bool(self.rng.integers(2))

    def size(self):
        return int(self.rng.integers(1, self.identity.shape[-1] + 1))

    def shaped(self, rows, cols):
        x = self.pick(self.pool)
        x = x.mT if self.flag() else x
        while x.shape[-2] < rows:
            x = self.xp.concat([x, 0.5 - x], axis=-2)
        while x.shape[-1] < cols:
            x = self.xp.concat([x, x * x], axis=-1)
        return x[..., :rows, -cols:]

    def like(self, a):
        return self.shaped(*(self.pick([n, n, 1]) for n in a.shape[-2:]))

    def eye(self, a):
        return self.identity[..., : a.shape[-2], : a.shape[-1]]

    def definite(self, a):
        square = a @ a.mT
        return square / a.shape[-1] + self.eye(square)

    def general(self, a):
        """Its pivots are off the diagonal, and its singular values well apart."""
        x = 0.1 * a + self.eye(a) * self.ramp[..., : a.shape[-1]]
        return self.xp.concat([x[..., 1:, :], x[..., :1, :]], axis=-2)

    def square(self, a):
        return self.general(self.shaped(a.shape[-2], a.shape[-2]))

    def step_product(self, a):
        return tw.matmul(a, self.shaped(a.shape[-1], self.size()), alpha=0.5)

    def step_operator(self, a):
        return self.shaped(self.size(), a.shape[-2]) @ a

    def step_arithmetic(self, a):
        b = self.like(a)
        return self.pick([lambda: a + b, lambda: b - a, lambda: a * b, lambda: a / (2 + b)])()

    def step_numbers(self, a):
        return self.pick([lambda: 0 * a + 1 * a, lambda: 1 - a / 2, lambda: -(a**3) + 0.25])()

    def step_power(self, a):
        return (2 + a) ** self.pick([0.5, -2, 1.7, self.like(a)])

    def step_function(self, a):
        xp = self.xp
        return self.pick([xp.exp, xp.log, xp.sqrt, xp.sin, xp.cos])(1.5 + a) * abs(a + 2)

    def step_choice(self, a):
        xp, b = self.xp, 0.37 * self.like(a) + 0.013
        chosen = [lambda: xp.minimum(a, b), lambda: xp.maximum(a, b)]
        chosen += [lambda: xp.where((a < b) | (b >= 0.3), a, b), lambda: a * ~(a > b)]
        return self.pick(chosen)()

    def step_slice(self, a):
        rows, cols = (int(self.rng.integers(n)) for n in a.shape[-2:])
        return self.pick([lambda: a[..., rows:, ::2], lambda: a[..., None, :, cols]])()

    def step_concat(self, a):
        b = self.shaped(a.shape[-2], 2) + a[..., :1]  # both need the same batch axes
        return self.xp.concat([a * b[..., :1], b, -b, b, b[..., 1:]], axis=-1)[..., ::3]

    def step_reduce(self, a):
        reduce, axis = self.pick([self.xp.sum, self.xp.amax]), self.pick([-1, -2, (-2, -1)])
        return reduce(a, axis=axis, keepdims=True)

    def step_diagonal(self, a):
        return a.diagonal(self.pick([0, min(a.shape[-1] - 1, 1)]), -2, -1)[..., None]

    def step_cholesky(self, a):
        upper = self.flag()
        factor = tw.cholesky(self.definite(a), upper=upper)
        return tw.cho_solve(factor, a, upper=upper) if self.flag() else factor

    def step_definite(self, a):
        options = {"method": "cholesky", "upper": self.flag()}
        matrix = self.definite(a)
        return tw.solve(matrix, a, **options) if self.flag() else tw.inv(matrix, **options)

    def step_solve(self, a):
        method = self.pick(["partial", "complete", "unpivoted"])
        matrix = self.definite(a) if method == "unpivoted" else self.square(a)
        if self.flag():
            return tw.solve(matrix, a[..., 0], method=method, vectors=True)[..., None]
        return tw.solve(matrix, a, method=method) if self.flag() else tw.inv(matrix, method=method)

    def step_lu(self, a):
        lu = tw.lu_factor(self.square(a), pivot=self.pick(["partial", "complete"]))
        return tw.lu_solve(lu, a, transpose=self.flag()) if self.flag() else lu.factors

    def step_triangular(self, a):
        options = {name: self.flag() for name in ("upper", "transpose", "unit_diagonal")}
        return tw.solve_triangular(self.definite(a), a, **options)

    def step_determinant(self, a):
        matrix = self.square(a)
        sign, logarithm = tw.slogdet(matrix)
        return (tw.det(matrix) / 50 if self.flag() else sign * logarithm)[..., None, None]

    def step_eigh(self, a):
        n = a.shape[-2]
        matrix = 0.1 * self.definite(a) + (self.identity * self.ramp)[..., :n, :n]
        if self.flag():
            return tw.eigvalsh(matrix, upper=self.flag())[..., None] / 4
        values, vectors = tw.eigh(matrix, upper=self.flag())
        return vectors * values[..., None, :]

    def step_svd(self, a):
        matrix = self.general(a)
        u, s, vh = tw.svd(matrix, full_matrices=False)
        values = [lambda: tw.svdvals(matrix)[..., None], lambda: tw.cond(matrix)[..., None, None]]
        return self.pick([lambda: u / s[..., None, :], lambda: vh, *values])()

    def step_polar(self, a):
        return tw.polar(self.square(a), proper=self.flag())[self.flag()]

    def step_qr(self, a):
        matrix = 0.1 * a + self.eye(a)
        return tw.qr(matrix, mode="r") if self.flag() else tw.qr(matrix)[self.flag()]

    def step_least_squares(self, a):
        matrix = self.general(a)
        if self.flag():
            return tw.pinv(matrix)
        solution, rank = tw.lstsq(matrix, self.shaped(a.shape[-2], 2))
        return solution * (rank > 0)[..., None, None]


class ComplexSteps(Steps):
    """The pool holds real and complex matrices, which PyTorch's @ and the derivative of its where
    would not mix."""

    def definite(self, a):
        square = tw.matmul(a, a.mT.conj())
        return square / a.shape[-1] + self.eye(square)

    def step_operator(self, a):
        b = self.shaped(a.shape[-2], self.size())
        return tw.matmul(b.conj().mT, a, conjugate_b=self.flag())

    def step_numbers(self, a):
        return self.pick([lambda: 1j * a + 0 * a, lambda: 0.5j - a / (2 - 1j), lambda: -(a**3)])()

    def step_power(self, a):
        return (2 + a) ** self.pick([0.5, -2, 1.7, 0.3 - 1j, self.like(a)])

    def step_choice(self, a):
        b = 0.37 * self.like(a) + 0.013
        return self.xp.where((a.real < b.real) | (a == b), a + 0 * b, b.conj() + 0 * a)

    def step_parts(self, a):
        z = (0.8 + 0.6j) * a + 0.01j
        return self.pick([lambda: z.real, lambda: z.mT.imag, lambda: abs(z), z.conj])()

    def step_reduce(self, a):
        return self.xp.sum(a, axis=self.pick([-1, -2, (-2, -1)]), keepdims=True)

    def step_conjugate_solve(self, a):
        options = {name: self.flag() for name in ("transpose", "conjugate")}
        if self.flag():
            return tw.lu_solve(tw.lu_factor(self.square(a)), a, **options)
        if self.flag():
            return tw.solve(self.square(a).conj().mT, a)
        factor = tw.cholesky(self.definite(a))
        return tw.solve_triangular(factor.conj().mT, a, upper=True, **options)

    def step_polar(self, a):
        return tw.polar(self.square(a))[self.flag()]


KINDS = sorted(name for name in vars(Steps) if name.startswith("step_"))
COMPLEX_KINDS = [name for name in dir(ComplexSteps) if name.startswith("step_")]


def make_function(seed, xp=None, length=6, is_complex=False):
    """Successive seeds start with each kind of step in turn."""
    maker, kinds = (ComplexSteps, COMPLEX_KINDS) if is_complex else (Steps, KINDS)

    def function(identity, ramp, scale, *matrices):
        rng = np.random.default_rng(seed)
        steps = maker(rng, xp or namespace(identity), [*matrices], identity, ramp)
        for i in range(length):
            kind = steps.pick(kinds) if i else kinds[seed % len(kinds)]
            x = getattr(steps, kind)(steps.pool[-1] if steps.flag() else steps.pick(steps.pool))
            steps.pool.append(x / (1 + x * x.conj()))
        return steps.pool[len(matrices)], scale * steps.pool[-2].mT, steps.pool[-1].sum(-1)

    return function


def make_arguments(seed, dtype, count=70, largest=5):
    """Some matrices are shared, and for some seeds others vary along one axis of two. For a
    complex type the first matrix and the number are complex, and each other matrix may be."""
    rng = np.random.default_rng([seed, 1])
    choices = [(count,), (count,), ()] if seed % 3 else [(3, count), (count,), (3, 1), ()]
    batches = [choices[0], *(choices[i] for i in rng.integers(len(choices), size=2))]
    matrices = [rng.uniform(-0.5, 0.5, (*x, *rng.integers(1, largest + 1, 2))) for x in batches]
    constants = np.eye(largest), np.arange(1, largest + 1)[None]
    arrays = [x.astype(np.finfo(dtype).dtype) for x in (*constants, *matrices)]
    if np.dtype(dtype).kind != "c":
        return [*arrays[:2], 0.75, *arrays[2:]]
    for i, x in enumerate(arrays[2:], 2):
        if i == 2 or rng.integers(4):
            arrays[i] = (x * np.exp(2j * np.pi * rng.uniform(size=x.shape))).astype(dtype)
    return [*arrays[:2], 0.75 - 0.25j, *arrays[2:]]
