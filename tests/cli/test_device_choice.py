"""The rule of --device auto for arrays, which only shows where there is a GPU to choose."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("command", "a_shape", "b_shape", "expected"),
    [
        (("solve", "--vectors"), (512, 512), (2000, 512), "cpu"),  # one factorization
        (("solve",), (3500, 3500), (3500, 1), "cuda"),  # one matrix fills the GPU
        (("matmul", "--vectors"), (512, 512), (2000, 512), "cpu"),
        (("matmul", "--vectors"), (4, 2048, 2048), (4, 2048), "cpu"),  # one column each
        (("matmul",), (40, 1, 64, 4096), (40, 4096, 64), "cuda"),  # 1,600 products
    ],
)
def test_broadcast_operands_count_as_they_are_used(cli, rng, command, a_shape, b_shape, expected):
    np.save("a.npy", rng.random(a_shape))
    np.save("b.npy", rng.random(b_shape))
    printed = cli(*command, "a.npy", "b.npy", "--device", "auto", "--threads", 1, "--json").stdout
    assert json.loads(printed)["device"].split(":")[0] == expected
