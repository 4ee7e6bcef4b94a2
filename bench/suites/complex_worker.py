"""Times some libraries on some cases of the complex family, as worker_loop.py describes."""

import functools
from typing import Any

import numpy as np
from peers.solve import Gesv
from programs import Row
from tilework import _devices

from .complex_cases import Case, Inputs
from .complex_libraries import PEERS, Magma, NumPy, PyTorch, of_tilework
from .complex_ratios import ratio_of
from .rival import Rival, scaled
from .spectral_cases import TILEWORK
from .worker_loop import Timer, measure_copy, our_figures, seconds_of, serve


class Ours:
    def __init__(self, device: str, cases: list[Case]) -> None:
        self.library = (NumPy if device == "cpu" else PyTorch)(device, [])
        self.inputs, self.calls = Inputs(self.library.put(np.zeros(1)), cases), of_tilework()
        self.context = _devices.context_for((_devices.number(device), 0))

    @functools.cached_property
    def copy_rate(self) -> float:
        return measure_copy(self.library)

    def measure(self, case: Case) -> Row:
        rate, operands = self.copy_rate, self.inputs.operands(case, case.batch)
        call = functools.partial(self.calls[case.operation], *operands)
        seconds, (result, info) = seconds_of(call, self.library.wait)
        info = np.zeros(0) if info is None else info
        moved = (*operands, *(result if isinstance(result, tuple) else [result]), info)
        figures = our_figures(self.context, seconds, info, sum(x.nbytes for x in moved), rate)
        result = result.solution if case.operation == "lstsq" else result
        return figures | {"residual": ratio_of(self.library, case, operands, result)}


class InPlaceRival(Rival):
    """MAGMA. Each call follows a copy of its input, whose time is subtracted."""

    library: Magma

    def measure(self, case: Case) -> Row:
        count, wait = self.library.chunks(case)[0], self.library.wait
        operands = self.operands(case, count)
        gesv = Gesv(self.library.magma, *operands)
        restoring = seconds_of(gesv.restore, wait)[0]
        seconds, x = seconds_of(gesv.restore_and_solve, wait)
        residual = ratio_of(self.library, case, operands, x)
        return scaled(case, count, seconds - restoring) | {"residual": residual}


def timer_for(name: str, device: str, cases: list[Any], kernel: str | None) -> Timer:
    if name == TILEWORK:
        return Ours(device, cases)
    library = PEERS[device][name](device, [])
    longest = [case._replace(batch=library.chunks(case)[-1]) for case in cases]
    inputs = Inputs(library.put(np.zeros(1)), longest)
    return (InPlaceRival if name == "MAGMA" else Rival)(library, inputs.operands, ratio_of)


if __name__ == "__main__":
    serve(Case, timer_for)
