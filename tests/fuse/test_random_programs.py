"""Random functions agree with themselves undecorated, in values and in derivatives."""

import numpy as np
import pytest
import tilework as tw
from fused import assert_agree, compile_for, placed
from kernels import names_of
from random_programs import COMPLEX_KINDS, KINDS, make_arguments, make_function


def cases(real_seeds, complex_seeds):
    both = [(seed, False) for seed in real_seeds] + [(seed, True) for seed in complex_seeds]
    names = [f"{seed}{'-complex' * is_complex}" for seed, is_complex in both]
    return pytest.mark.parametrize(("seed", "is_complex"), both, ids=names)


def dtype_of(seed, is_complex=False):
    if is_complex:
        return np.complex128 if (seed + seed // len(COMPLEX_KINDS)) % 2 else np.complex64
    return np.float64 if seed // len(KINDS) % 2 else np.float32


@cases(range(3 * len(KINDS)), range(3 * len(COMPLEX_KINDS)))
def test_values(device, xp, force, seed, is_complex):
    arguments = placed(make_arguments(seed, dtype_of(seed, is_complex)), xp.asarray)
    function = make_function(seed, np if seed % 2 else None, is_complex=is_complex)
    expected, fused = function(*arguments), tw.fuse(function)
    for kernel in names_of(device, "fuse"):
        force("fuse", kernel)
        assert_agree(fused(*arguments), expected)


@cases(range(200, 200 + len(KINDS)), range(200, 200 + len(COMPLEX_KINDS)))
def test_larger_matrices_and_longer_functions(xp, seed, is_complex):
    """On a GPU these fill the registers, and are split."""
    made = make_arguments(
        seed, dtype_of(seed + seed % 2 * len(KINDS), is_complex), largest=8 + seed % 11
    )
    arguments, function = (
        placed(made, xp.asarray),
        make_function(seed, length=10, is_complex=is_complex),
    )
    assert_agree(tw.fuse(function)(*arguments), function(*arguments), 3000)


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
@pytest.mark.parametrize("device", ["cpu"])
def test_each_instruction_set(force, any_dtype, isa):
    dtype, is_complex = any_dtype, np.dtype(any_dtype).kind == "c"
    for kernel in names_of("cpu", "fuse"):
        force("fuse", kernel, isa)
        for seed in range(100, 100 + len(KINDS)):
            arguments, function = (
                make_arguments(seed, dtype),
                make_function(seed, is_complex=is_complex),
            )
            assert_agree(tw.fuse(function)(*arguments), function(*arguments))


@pytest.mark.large
@cases(range(2 * len(KINDS)), range(len(COMPLEX_KINDS)))
def test_the_generated_code_compiles(seed, is_complex):
    fused, arguments = (
        tw.fuse(make_function(seed, length=3, is_complex=is_complex)),
        make_arguments(seed, dtype_of(seed, is_complex)),
    )
    text = compile_for(fused, arguments, capability=(80, 90, 120)[seed % 3])
    assert "fused in one kernel" in text
    assert "NVRTC failed" not in text


@cases(range(2 * len(KINDS)), range(len(COMPLEX_KINDS)))
def test_gradients_in_torch(torch, device, seed, is_complex):
    arguments = placed(
        make_arguments(seed, dtype_of(seed, is_complex)), lambda x: torch.tensor(x, device=device)
    )
    varied = [x.requires_grad_() for x in arguments[3:]]
    function = make_function(seed, torch, length=4, is_complex=is_complex)

    def gradients(call):
        total = sum((x * (x + 1)).real.sum() for x in call(*arguments))
        return torch.autograd.grad(total, varied, materialize_grads=True)

    assert_agree(gradients(tw.fuse(function)), gradients(function))


@cases(range(2 * len(KINDS), 3 * len(KINDS)), range(1, 2 * len(COMPLEX_KINDS), 10))
def test_both_modes_in_jax(device, seed, is_complex):
    jax = pytest.importorskip("jax")
    function = make_function(seed, length=3, is_complex=is_complex)
    with jax.enable_x64(), jax.default_device(jax.devices(device)[0]):
        arguments = placed(
            make_arguments(seed, complex if is_complex else float, 20), jax.numpy.asarray
        )
        constants, varied = arguments[:3], tuple(arguments[3:])

        def derivatives(call, *matrices):
            results, pull_back = jax.vjp(lambda *x: call(*constants, *x), *matrices)
            tangents = jax.jvp(lambda *x: call(*constants, *x), matrices, matrices)[1]
            return *pull_back(tuple(x + 1 for x in results)), *tangents

        compiled = jax.jit(derivatives, static_argnums=0)
        assert_agree(compiled(tw.fuse(function), *varied), compiled(function, *varied))
