import pytest
from kernels import forcing

# Naming a kernel of the dense path also makes the sparse path always take inner products.
BACK_ENDS = [
    *(pytest.param(("cpu", None, isa), id=isa) for isa in ("portable", "avx2", "avx512")),
    *(
        pytest.param(("cuda", k, None), id=k or "cuda", marks=pytest.mark.gpu)
        for k in (None, "mma", "gustavson", "hash")
    ),
]


@pytest.fixture(params=BACK_ENDS)
def place(request):
    device, kernel, isa = request.param
    with forcing(device, "sparse", kernel, isa):
        yield device
