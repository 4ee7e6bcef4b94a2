"""What a fused function may contain, and the errors for what it may not."""

import math
import types

import numpy as np
import pytest
import tilework as tw
from fused import assert_agree

A = np.random.default_rng(0).uniform(0.5, 1.5, (20, 3, 4))


def xp(a):
    return a.__array_namespace__()


EXPRESSIONS = [
    lambda a: xp(a).sum(a, axis=(-2, -1)),
    lambda a: xp(a).max(a, axis=-2, keepdims=True) - xp(a).min(a, axis=-1)[..., None],
    lambda a: xp(a).linalg.diagonal(a, offset=1),
    lambda a: xp(a).linalg.trace(a, offset=-1),
    lambda a: np.linalg.diagonal(a) + np.diagonal(a, 1, -1, -2)[..., :1],
    lambda a: np.trace(a, axis1=-2, axis2=-1) * np.linalg.trace(a),
    lambda a: xp(a).concat([a, a[..., :0, :], a[..., -1:, :]], axis=-2),
    lambda a: np.stack([a[..., 0], a[..., -1]], axis=-1),
    lambda a: xp(a).where(a > 1, 1.0, xp(a).sqrt(a)),
    lambda a: np.clip(a, 0.8, 1.2) + np.mean(a, axis=-1, keepdims=True),
    lambda a: a[..., ::-1, 3:0:-2] + a[..., 1, None, None, 2] * a[..., :, -1, None],
    lambda a: np.swapaxes(a, -1, -2) @ np.flip(a, -2) + a.swapaxes(-2, -1).sum(-1)[..., None],
    lambda a: np.tril(a, 1) - np.triu(a, -1) + np.zeros_like(a) + np.ones_like(a[..., :1]),
    lambda a: np.roll(a, (1, 2), (-2, -1)) * np.sign(a - 1) + np.cumprod(a, -1),
    lambda a: (a > 1).astype(np.int64) ** 2 + np.zeros_like(a, dtype=int) + (a > 1) ** 2,
    lambda a: np.cross(a[..., 0], a[..., 1]),
    lambda a: 2**a + a**0 + a**-3 + a**7 + np.square(a) + a**a,
    lambda a: np.all(a > 0.6, axis=-1) | np.any(np.isnan(a), axis=-1),
    lambda a: a @ np.arange(4) + (np.ones(3) @ a)[..., :3],
    lambda a: a[..., :3] + xp(a).eye(3, dtype=a.dtype) * np.float64(2),
    lambda a: tw.lu_factor(a[..., :3], pivot="complete").rank(),
    lambda a: tw.lu_factor(a[..., :3]).swaps(),
    lambda a: tw.svd(a).Vh[..., :3, :],
    lambda a: tw.qr(a.mT, mode="complete").R,
]


@pytest.mark.parametrize("function", EXPRESSIONS)
def test_it_equals_the_undecorated_function(device, function):
    a = A if device == "cpu" else pytest.importorskip("cupy").asarray(A)
    assert_agree([tw.fuse(function)(a)], [function(A)], 3000)


def test_the_function_sees_one_item():
    def function(a):
        assert (a.shape, a.ndim, a.dtype, len(a), tw.svdvals(a).shape) == (
            (3, 4),
            2,
            A.dtype,
            3,
            (3,),
        )
        return sum(row for row in a.T) / a.sum()

    assert_agree([tw.fuse(function)(A)], [A.sum(-1) / A.sum((1, 2))[:, None]])


def assign(a):
    a[0, 0] = 1


MISTAKES = [
    (lambda a: a if a[0, 0] > 0 else -a, TypeError, "cannot branch on a value"),
    (lambda a: max(a[0, 0], 1), TypeError, "cannot branch on a value"),
    (lambda a: math.exp(a[0, 0]), TypeError, "cannot become a number"),
    (lambda a: np.asarray(a), TypeError, "cannot become a number"),
    (lambda a: np.tanh(a), TypeError, "tanh is not supported"),
    (lambda a: np.add.reduce(a), TypeError, "add.reduce is not supported"),
    (lambda a: np.linalg.inv(a), TypeError, "use tilework.inv"),
    (lambda a: xp(a).sort(a), AttributeError, "sort is not supported"),
    (lambda a: a.cumsum(), AttributeError, "no attribute 'cumsum'"),
    (lambda a: a @ a, ValueError, r"\(3, 4\).*\(3, 4\)"),
    (lambda a: a + a.mT, ValueError, r"cannot broadcast the shapes \(3, 4\) and \(4, 3\)"),
    (lambda a: tw.cholesky(a), tw.LinAlgError, r"square matrices.*\(3, 4\)"),
    (lambda a: tw.solve(a[:, :3], a.mT), ValueError, r"\(3, 3\).*\(4, 3\)"),
    (lambda a: np.concat([a, a.mT], axis=-1), ValueError, "cannot concatenate"),
    (lambda a: a.sum(-3), ValueError, "axis -3 is out of range"),
    (lambda a: a[3], IndexError, "out of bounds"),
    (lambda a: a[a > 0], TypeError, "indices must be constants"),
    (lambda a: a[[0, 1]], TypeError, "integers or slices"),
    (lambda a: a[None], ValueError, "at most two axes"),
    (lambda a: a.reshape(4, 3), ValueError, "cannot reshape"),
    (lambda a: a[:0] + 1, ValueError, "cannot be empty"),
    (lambda a: a + A, ValueError, "has batch axes; pass it as an argument"),
    (lambda a: a * 1j < 1, TypeError, "< and > cannot take complex values"),
    (lambda a: a >= 1j, TypeError, "<= and >= cannot take complex values"),
    (lambda a: np.minimum(a, 1j), TypeError, "minimum cannot take complex values"),
    (lambda a: np.maximum(1j * a, 0), TypeError, "maximum cannot take complex values"),
    (lambda a: (1j * a).max(-1), TypeError, "max and min cannot take complex values"),
    (lambda a: np.floor(1j * a), TypeError, "floor cannot take complex values"),
    (lambda a: (1j * a).astype(float), TypeError, "cannot convert complex128 to float64"),
    (lambda a: (1j * a) // 2, TypeError, "for integers"),
    (lambda a: tw.lu_solve(tw.LU(a[:, :3], a[:, 0]), a), TypeError, "must hold integers"),
    (lambda a: a % 2, TypeError, "for integers"),
    (lambda a: tw.matmul(a, a.mT, out=a[:, :3]), TypeError, "cannot use out="),
    (lambda a: np.exp(a, out=a), TypeError, "cannot write into an array"),
    (lambda a: tw.strong_components(a[:, :3]), TypeError, "only tilework's batched calls"),
]


@pytest.mark.parametrize(("function", "kind", "message"), MISTAKES)
def test_a_mistake_names_its_line(function, kind, message):
    with pytest.raises(kind, match=message) as caught:
        tw.fuse(function)(A)
    assert f"{__file__}:{function.__code__.co_firstlineno}: (lambda a: " in str(caught.value)


def test_the_line_is_the_innermost_of_the_users():
    with pytest.raises(TypeError, match=r"cannot be changed.*\n.*: a\[0, 0\] = 1"):
        tw.fuse(lambda a: assign(a))(A)


@pytest.mark.parametrize(
    ("argument", "kind", "message"),
    [
        (np.ones(3), ValueError, r"b has shape \(3,\).*b\[..., None\]"),
        (np.ones((3, 0)), ValueError, "none is empty"),
        (np.ones((3, 4), object), TypeError, "b has dtype object"),
        ((A, A), TypeError, "b is or holds a ndarray"),
        (types.SimpleNamespace(scale=2), TypeError, "b is or holds a SimpleNamespace"),
        (np.ma.masked_greater(A, 1), ValueError, "b has masked entries"),
        (np.ones((2,) * 7 + (3, 4)), ValueError, "at most 6 batch axes"),
    ],
)
def test_a_bad_argument_is_named(argument, kind, message):
    with pytest.raises(kind, match=message):
        tw.fuse(lambda a, b: b + 1)(A, argument)


def test_operators_in_place_are_taken_unless_another_name_would_show_it():
    def summed(a, count):
        total, first = 0 * a, a[..., :1]
        for i in range(3):
            total += first * i
            total *= count
            count += 1
        return total

    def through_a_view(a):
        row = a[..., 0, :]
        row /= 2
        return a

    def under_another_name(a):
        old = a
        a += 1
        return a - old

    assert_agree([tw.fuse(summed)(A, 2)], [summed(A, 2)])
    for function in (through_a_view, under_another_name):
        with pytest.raises(TypeError, match=r"write x = x \+ y"):
            tw.fuse(function)(A)


def test_a_value_cannot_outlive_its_trace():
    kept = []
    tw.fuse(lambda a: kept.append(a) or a)(A)
    with pytest.raises(ValueError, match="outlived"):
        tw.fuse(lambda a: a + kept[0])(A)
