"""A fused function on whole batches: layouts, statuses, numbers and sizes."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilework as tw
from fused import assert_agree, kalman, to_numpy, tracks
from kernels import names_of

step = tw.fuse(kalman)


@pytest.fixture(params=[0, 1], ids=["fused", "calls"])
def each_way(request, device, force):
    force("fuse", names_of(device, "fuse")[request.param])


@tw.fuse
def whiten(a, b):
    return tw.solve_triangular(tw.cholesky(a), b), 2 * b


@pytest.mark.parametrize("n", [1, 2, 3, 4, 6, 9, 11, 13, 16, 17, 32, 33])
def test_kalman_steps(xp, dtype, n):
    arguments = [xp.asarray(x) for x in tracks(301, n, max(n // 2, 1), dtype)]
    assert_agree(step(*arguments), kalman(*arguments))


@pytest.mark.parametrize("count", [0, 1, 2, 11, 12, 31, 33, 64, 65, 1025, 70_001])
def test_batches_of_any_length(xp, each_way, count):
    arguments = [xp.asarray(x) for x in tracks(count, 3, 2, np.float32)]
    results, info = step(*arguments, return_info=True)
    assert_agree((*results, info), (*kalman(*arguments), np.zeros(count, np.int32)))


LAYOUTS = {
    "by columns": lambda xp, x: xp.ascontiguousarray(x.mT).mT,
    "interleaved": lambda xp, x: xp.asfortranarray(x),
    "reversed": lambda xp, x: xp.flip(xp.flip(x).copy()),
    "gaps": lambda xp, x: xp.repeat(xp.repeat(x, 2, 0), 3, -1)[::2, ..., ::3],
    "offset": lambda xp, x: xp.concatenate([x.ravel()[:1], x.ravel()])[1:].reshape(x.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_layout_changes_a_bit(xp, dtype, layout):
    arguments = [xp.asarray(x) for x in tracks(203, 4, 2, dtype)]
    assert_agree(step(*(LAYOUTS[layout](xp, x) for x in arguments)), step(*arguments), 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_in_ordinary_calls(xp, force, layout):
    force("fuse", "calls")
    arguments = [xp.asarray(x) for x in tracks(203, 4, 2)]
    assert_agree(step(*(LAYOUTS[layout](xp, x) for x in arguments)), kalman(*arguments))


def test_an_item_gets_the_same_bits_anywhere_in_a_batch(xp, dtype):
    arguments = [xp.asarray(x) for x in tracks(3000, 6, 3, dtype)]
    whole, part = step(*arguments), step(*(x[1001:1040] for x in arguments[:3]), *arguments[3:])
    assert_agree(part, [x[1001:1040] for x in whole], 0)


def test_batch_axes_broadcast_and_each_result_has_its_own(xp, each_way):
    x, p, z, *model = (xp.asarray(a) for a in tracks(40, 3, 2))
    for arguments in [
        (x, p[0], z),
        (x[:5, None], p[None], z[:3, None, None]),
        (x[0], p[0], z[0]),
        (x[:2, None, None, None, None, None], p[:3, None, None, None], z[:13]),
    ]:
        assert_agree(step(*arguments, *model), kalman(*arguments, *model))
    with pytest.raises(ValueError, match=r"do not broadcast: \(40,\), \(39,\)"):
        step(x, p[1:], z, *model)


def test_shared_steps_run_once(xp):
    def function(a, b):
        return tw.matmul(tw.inv(a), b) + b

    a, b = xp.eye(3) * 2, xp.ones((100, 3, 1))
    assert "once for all items" in tw.fuse(function).explain(a, b)
    assert_agree([tw.fuse(function)(a, b)], [1.5 * b])


def test_a_failed_item_spoils_no_other(xp, each_way, dtype):
    a, b = xp.tile(xp.eye(3, dtype=dtype), (100, 1, 1)), xp.ones((100, 3, 2), dtype)
    a[7, 1, 1], a[99, 2, 0] = -1, np.nan
    results, info = whiten(a, b, return_info=True)
    expected = np.zeros(100, np.int32)
    expected[[7, 99]] = 2, 3
    np.testing.assert_array_equal(to_numpy(info), expected)
    for x, value in zip(results, (1, 2), strict=True):
        assert np.isnan(to_numpy(x)[expected != 0]).all()
        assert (to_numpy(x)[expected == 0] == value).all()
    with pytest.raises(
        tw.LinAlgError, match=r"2 of 100 .*not positive definite.*matrix 7"
    ) as caught:
        whiten(a, b)
    np.testing.assert_array_equal(to_numpy(caught.value.info), expected)


def test_a_shared_matrix_that_fails_fails_every_item(xp, each_way):
    results, info = whiten(-xp.eye(2), xp.ones((50, 2, 1)), return_info=True)
    assert (to_numpy(info) == [1] * 50).all()
    assert all(np.isnan(to_numpy(x)).all() for x in results)


def test_a_call_whose_result_is_unused_is_still_checked(xp, each_way):
    @tw.fuse
    def check(a, b):
        tw.cholesky(a)
        return b + 1

    a = xp.stack([xp.eye(2), -xp.eye(2)] * 10)
    result, info = check(a, xp.eye(2), return_info=True)
    assert_agree([result, info], [np.eye(2) + 1, np.int32([0, 1] * 10)])


def test_a_function_can_handle_a_failure_itself(xp, each_way):
    def guarded(a):
        inverse, info = tw.inv(a, return_info=True)
        return np.where((info == 0)[..., None, None], inverse, a), info, info != 0

    a = xp.stack([2 * xp.eye(2), xp.ones((2, 2))] * 10)
    results, info = tw.fuse(guarded)(a, return_info=True)
    assert_agree([*results, info], [*guarded(a), np.zeros(20, np.int32)])


def test_nan_and_infinities_pass_as_in_numpy(xp, each_way, dtype):
    def function(a, b):
        larger = np.max(np.concatenate([a, b], axis=-1), axis=-1)
        return np.minimum(a, b), np.maximum(a, b), a < b, a >= b, a != b, a / b, abs(a), larger

    special = np.array([0, -1, 1e-40, np.inf, -np.inf, np.nan], dtype)
    a, b = (x.reshape(-1, 1, 1) for x in np.meshgrid(special, special))
    with np.errstate(all="ignore"):
        expected = function(a, b)
    for x, y in zip(tw.fuse(function)(xp.asarray(a), xp.asarray(b)), expected, strict=True):
        np.testing.assert_array_equal(to_numpy(x), y)


def test_constant_zeros_and_ones_cost_nothing(xp):
    """So the entries of p that they do not select are never read."""
    h, p = np.eye(2, 4), xp.full((50, 4, 4), np.nan)
    p[:, :2, :2] = 3
    assert_agree([tw.fuse(lambda a: h @ a @ h.T)(p)], [np.full((50, 2, 2), 3.0)])


def test_dead_and_repeated_steps_are_dropped(xp):
    def function(a):
        np.exp(a @ a.mT)
        return (a @ a + 1) * (a @ a + 1)

    assert "3 steps (matmul, add, multiply)" in tw.fuse(function).explain(xp.ones((50, 2, 2)))


def test_it_is_traced_once_for_each_set_of_shapes_and_types(xp):
    seen = []

    @tw.fuse
    def scale(a, factor, *, shift=0):
        seen.append((a.shape, a.dtype))
        return a * factor + shift

    for count, factor in [(20, 2.0), (31, 3.5), (1, -1.0)]:
        assert_agree([scale(xp.ones((count, 2, 3)), factor)], [np.full((count, 2, 3), factor)])
    assert_agree([scale(xp.ones((2, 3)), 0.5)], [np.full((2, 3), 0.5)])
    for shift in (1, 2):
        result = scale(xp.ones((4, 1, 1), np.float32), 2.0, shift=shift)
        assert_agree([result], [np.full((4, 1, 1), 2 + shift, np.float32)])
    assert seen == [((2, 3), np.float64), ((1, 1), np.float32)]


def test_a_number_is_fixed_where_python_needs_its_value(xp):
    def function(a, count, dt, method):
        for _ in range(count):
            a = a @ xp.asarray([[1, float(dt)], [0, 1]]) if dt > 0 else a + 1
        return tw.inv(a, method=method)

    a, fused = xp.tile(xp.eye(2), (20, 1, 1)), tw.fuse(function)
    for options in [
        (1, 0.5, "partial"),
        (3, 0.5, "complete"),
        (3, 0.25, "partial"),
        (2, -1, "partial"),
    ]:
        assert_agree([fused(a, *options)], [function(a, *options)])


def test_python_does_the_arithmetic_among_numbers(xp):
    traces = []

    def function(a, start, end, count, scale):
        traces.append(a)
        scale = scale * np.eye(2, dtype=np.float32) if isinstance(scale, float) else scale
        return a * (end - start) + count % 2 + (end > start) + scale

    a, fused = xp.ones((20, 2, 2), np.float32), tw.fuse(function)
    for numbers in [(1.7e9, 1.7e9 + 0.5, 2**24 + 1, 3.0), (1.8e9, 1.8e9 - 2, 2**40, 1.0)]:
        assert_agree([fused(a, *numbers)], [function(to_numpy(a), *numbers)])
    assert len(traces) == 3


def test_tuples_differ_by_their_types():
    fused = tw.fuse(lambda x, choices: np.where(x > 0, *choices))
    assert [fused(np.eye(2), x).dtype for x in [(True, False), (1.0, 0.0)]] == [bool, np.float64]


def test_integers_stay_exact_and_do_not_widen_the_results(xp):
    def function(a, keep, i, j):
        return np.where(~keep & (i == j), a, 0), i * j

    a, keep = xp.ones((20, 2, 2), np.float32), xp.eye(2, dtype=bool)
    arguments = a, keep, xp.asarray([[20_000_000, 20_000_001]]), xp.full((1, 1), 20_000_001)
    assert_agree(tw.fuse(function)(*arguments), function(*arguments), 0)


def density(x, mean, covariance):
    factor = tw.cholesky(covariance)
    w = tw.solve_triangular(factor, x - mean)
    return (w * w).sum((-2, -1)) + np.log(factor.diagonal(0, -2, -1)).sum(-1), w


@pytest.mark.parametrize("n", [3, 20])
def test_a_matrix_that_some_items_share_is_factored_once(xp, n):
    x, p, *_ = (xp.asarray(a) for a in tracks(50, n, 1))
    arguments, fused = (x[:, None], x[:4], p[:4] + xp.eye(n)), tw.fuse(density)
    assert_agree(fused(*arguments), density(*arguments))
    lines = fused.explain(*arguments).splitlines()
    assert "shape (4,)" in lines[0]
    assert sum("cholesky" in line for line in lines) == 1
    assert any("an ordinary call (solve_triangular)" in line for line in lines) == (n > 3)
    arguments[2][2] *= -1
    results, info = fused(*arguments, return_info=True)
    assert (to_numpy(info) == [[0, 0, 1, 0]] * 50).all()
    assert (np.isnan(to_numpy(results[1])).all((2, 3)) == to_numpy(info)).all()


def test_results_keep_their_structure(xp):
    def function(a):
        return {"eigh": tw.eigh(a), "lu": tw.lu_factor(a), "rest": [a, None, np.eye(2), 3]}

    a = xp.tile(xp.asarray([[1.0, 2], [2, 5]]), (20, 1, 1))
    found, expected = tw.fuse(function)(a), function(a)
    assert type(found["eigh"]) is tw.EighResult
    assert_agree(found["eigh"], expected["eigh"])
    assert_agree(
        [tw.lu_solve(found["lu"], a), found["lu"].rows], [tw.solve(a, a), expected["lu"].rows]
    )
    assert_agree(found["rest"][::2], [a, np.eye(2)])
    assert found["rest"][1::2] == [None, 3]


def test_one_fused_function_within_another(xp):
    def outer(a, b):
        (w, _), info = whiten(a, b, return_info=True)
        return np.where((info == 0)[..., None, None], w, b), info

    a, b = xp.stack([4 * xp.eye(2), -xp.eye(2)] * 10), xp.ones((20, 2, 1))
    assert_agree(tw.fuse(outer)(a, b), outer(a, b))


@pytest.mark.parametrize("shape", [(1, 700, 700), (2, 1, 300_001), (40, 3000, 2)])
def test_huge_items_and_long_rows(xp, shape):
    def function(a):
        centred = a - np.sum(a, axis=-1, keepdims=True) / a.shape[-1]
        return tw.matmul(centred[..., :2, :], centred.mT), np.max(np.exp(a[..., ::-2]), axis=-1)

    a = xp.asarray(np.random.default_rng(0).uniform(-1, 1, shape))
    assert_agree(tw.fuse(function)(a), function(a), 3000)


def test_a_long_loop_and_many_operands(xp):
    def function(*matrices):
        total = matrices[0]
        for _ in range(3):
            for x in matrices:
                total = np.sin(tw.matmul(total, x))
        return tw.inv(total + 9.0 * (x == x.mT)), *(x + 1 for x in matrices)

    matrices = xp.asarray(np.random.default_rng(0).uniform(0.3, 0.6, (50, 40, 2, 2)))
    assert_agree(tw.fuse(function)(*matrices), function(*matrices))


def test_threads_share_a_function():
    fused, arguments, start = tw.fuse(kalman), tracks(5000, 5, 2), threading.Barrier(4)

    def call(_):
        start.wait()
        return fused(*arguments)

    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(call, range(4)):
            assert_agree(results, kalman(*arguments))


def test_it_pickles_by_value():
    cloudpickle = pytest.importorskip("cloudpickle")
    fused, a = tw.fuse(lambda x: x @ x + 1), np.ones((20, 2, 2))
    fused(a)
    assert_agree([pickle.loads(cloudpickle.dumps(fused))(a)], [3 * a])
