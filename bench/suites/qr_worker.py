"""Times some libraries on some cases of the qr family, as worker_loop.py describes."""

import functools
import math
from collections.abc import Callable
from typing import Any

import tilework as tw
from peers import qr
from programs import Row
from tilework import _devices

from .qr_cases import Case, direct_kernel
from .qr_inputs import Inputs
from .qr_libraries import PEERS, Magma, Peer, PyTorch
from .qr_ratios import worst_ratio
from .rival import Rival, scaled
from .spectral_cases import DIRECT, TILEWORK
from .spectral_ratios import sample_of
from .worker_loop import Timer, complain, measure_copy, our_figures, seconds_of, serve

# Each with the family of its kernels, and its options.
CALLS: dict[str, tuple[Callable[..., Any], str, Row]] = {
    "qr": (tw.qr, "qr", {}),
    "qr_r": (tw.qr, "qr", {"mode": "r"}),
    "lstsq": (tw.lstsq, "lstsq", {"vectors": True}),
    "pinv": (tw.pinv, "lstsq", {}),
    "svd": (tw.svd, "svd", {"full_matrices": False}),
    "svdvals": (tw.svdvals, "svd", {}),
}


def ratio_of(library: Peer, case: Case, operands: list[Any], result: Any) -> float:
    """A batch is sampled and checked on the host, and one large matrix where it is."""
    arrays = [*operands, *(result if isinstance(result, tuple) else [result])]
    if case.kind != "single":
        parts = sample_of(len(arrays[-1]), case.m * case.n)
        first = [slice(None)] if case.kind == "shared" else parts
        arrays = [library.get(x, parts if i else first) for i, x in enumerate(arrays)]
    return float(f"{worst_ratio(case, arrays):.3g}")


class Ours:
    def __init__(self, name: str, device: str, cases: list[Case], kernel: str | None) -> None:
        self.library = (Peer if device == "cpu" else PyTorch)(device, [])
        self.inputs = Inputs(self.library, [(case, case.batch) for case in cases])
        self.context = _devices.context_for((_devices.number(device), 0))
        self.is_direct, self.kernel = name == DIRECT, kernel

    @functools.cached_property
    def copy_rate(self) -> float:
        return measure_copy(self.library)

    def measure(self, case: Case) -> Row:
        rate, operands = self.copy_rate, self.inputs.operands(case, case.batch)
        function, family, options = CALLS[case.operation]
        kernel = direct_kernel(self.library.device, case) if self.is_direct else self.kernel
        self.context.force_kernel(family if kernel else None, kernel)
        call = functools.partial(function, *operands, return_info=True, **options)
        seconds, (result, info) = seconds_of(call, self.library.wait)
        figures = our_figures(self.context, seconds, info, case.traffic, rate)
        result = result.solution if case.operation == "lstsq" else result
        return figures | {"residual": ratio_of(self.library, case, operands, result)}


class InPlaceRival(Rival):
    """MAGMA. Each call follows a copy of its input, whose time is subtracted."""

    library: Magma

    def measure(self, case: Case) -> Row:
        count, wait = self.library.chunks(case)[0], self.library.wait
        rows: list[Row] = []
        operands = self.operands(case, count)
        geqrf = qr.Geqrf(self.library.magma, *operands)
        restoring = seconds_of(geqrf.restore, wait)[0]
        for kernel in (name for name, largest in qr.LARGEST.items() if case.n <= largest):
            try:
                seconds, packed = seconds_of(
                    functools.partial(geqrf.restore_and_factor, kernel), wait
                )
            except RuntimeError as error:
                complain(f"MAGMA, {case}", error)
                continue
            residual = ratio_of(self.library, case, operands, packed.triu())
            figures = {"kernel": kernel, "residual": residual}
            rows.append(scaled(case, count, seconds - restoring) | figures)
        return min(rows, key=lambda row: (not math.isfinite(row["residual"]), row["seconds"]))


def timer_for(name: str, device: str, cases: list[Any], kernel: str | None) -> Timer:
    if name in (TILEWORK, DIRECT):
        return Ours(name, device, cases, kernel)
    library = PEERS[name](device, cases)
    inputs = Inputs(library, [(case, library.chunks(case)[-1]) for case in cases])
    return (InPlaceRival if name == "MAGMA" else Rival)(library, inputs.operands, ratio_of)


if __name__ == "__main__":
    serve(Case, timer_for)
