"""Random functions agree with themselves undecorated, in values and in derivatives."""

import numpy as np
import pytest
import tilework as tw
from fused import assert_agree, compile_for
from kernels import names_of
from random_programs import KINDS, make_arguments, make_function

SEEDS = range(3 * len(KINDS))


def dtype_of(seed):
    return np.float64 if seed // len(KINDS) % 2 else np.float32


def placed(arguments, convert):
    return [x if isinstance(x, float) else convert(x) for x in arguments]


@pytest.mark.parametrize("seed", SEEDS)
def test_values(device, xp, force, seed):
    arguments = placed(make_arguments(seed, dtype_of(seed)), xp.asarray)
    function = make_function(seed, np if seed % 2 else None)
    expected, fused = function(*arguments), tw.fuse(function)
    for kernel in names_of(device, "fuse"):
        force("fuse", kernel)
        assert_agree(fused(*arguments), expected)


@pytest.mark.parametrize("seed", range(200, 200 + len(KINDS)))
def test_larger_matrices_and_longer_functions(xp, seed):
    """On a GPU these fill the registers, and are split."""
    made = make_arguments(seed, dtype_of(seed + seed % 2 * len(KINDS)), largest=8 + seed % 11)
    arguments, function = placed(made, xp.asarray), make_function(seed, length=10)
    assert_agree(tw.fuse(function)(*arguments), function(*arguments), 3000)


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
@pytest.mark.parametrize("device", ["cpu"])
def test_each_instruction_set(force, dtype, isa):
    for kernel in names_of("cpu", "fuse"):
        force("fuse", kernel, isa)
        for seed in range(100, 100 + len(KINDS)):
            arguments, function = make_arguments(seed, dtype), make_function(seed)
            assert_agree(tw.fuse(function)(*arguments), function(*arguments))


@pytest.mark.large
@pytest.mark.parametrize("seed", range(2 * len(KINDS)))
def test_the_generated_code_compiles(seed):
    fused, arguments = tw.fuse(make_function(seed, length=3)), make_arguments(seed, dtype_of(seed))
    text = compile_for(fused, arguments, capability=(80, 90, 120)[seed % 3])
    assert "fused in one kernel" in text
    assert "NVRTC failed" not in text


@pytest.mark.parametrize("seed", range(2 * len(KINDS)))
def test_gradients_in_torch(torch, device, seed):
    arguments = placed(
        make_arguments(seed, dtype_of(seed)), lambda x: torch.tensor(x, device=device)
    )
    varied = [x.requires_grad_() for x in arguments[3:]]
    function = make_function(seed, torch, length=4)

    def gradients(call):
        total = sum((x * (x + 1)).sum() for x in call(*arguments))
        return torch.autograd.grad(total, varied, materialize_grads=True)

    assert_agree(gradients(tw.fuse(function)), gradients(function))


@pytest.mark.parametrize("seed", range(2 * len(KINDS), 3 * len(KINDS)))
def test_both_modes_in_jax(device, seed):
    jax = pytest.importorskip("jax")
    function = make_function(seed, length=3)
    with jax.enable_x64(), jax.default_device(jax.devices(device)[0]):
        arguments = placed(make_arguments(seed, np.float64, 20), jax.numpy.asarray)
        constants, varied = arguments[:3], tuple(arguments[3:])

        def derivatives(call, *matrices):
            results, pull_back = jax.vjp(lambda *x: call(*constants, *x), *matrices)
            tangents = jax.jvp(lambda *x: call(*constants, *x), matrices, matrices)[1]
            return *pull_back(tuple(x + 1 for x in results)), *tangents

        compiled = jax.jit(derivatives, static_argnums=0)
        assert_agree(compiled(tw.fuse(function), *varied), compiled(function, *varied))
