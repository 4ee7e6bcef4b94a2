"""The Cholesky and LU benchmarks of run.py."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from programs import BUILD, Row, output_of, script, spare_cores, thread_counts

DTYPES = ("f32", "f64")
SOME_SIZES = "3,8,16,23,32,47,64,100,128"
SPREAD_SIZES = "33,36,40,44,47,48,56,64,65,72,80,100,112,128"
LARGE_SIZES = "129,200,256,512"


@dataclass(frozen=True)
class Sweep:
    """One run of `tilework bench`, or in the suite "numpy" of numpy_solve.py."""

    suite: str
    operation: str
    sizes: str
    dtype: str = "f32"
    layout: str = "rows"
    rhs: int = 1
    threads: int = 0  # 0 for the GPU
    trials: int = 7
    peers: bool = False
    method: str = "cholesky"


def thread_sweeps(operation: str) -> list[Sweep]:
    return [
        Sweep("threads", operation, "3,8,16,32,64,128", threads=t, trials=5)
        for t in thread_counts()
    ]


def cholesky_sweeps() -> dict[str, list[Sweep]]:
    both = [(operation, dtype) for operation in ("cholesky", "solve") for dtype in ("f32", "f64")]
    return {
        "gpu": [Sweep("gpu", op, "1-128", dtype, trials=5, peers=True) for op, dtype in both],
        "one core": [
            *(
                Sweep("cpu", "cholesky", sizes, threads=1, trials=5, peers=True)
                for sizes in ("1-10", "11-35", "36-64", "65-96", "97-128")
            ),
            Sweep("cpu", "cholesky", SOME_SIZES, "f64", threads=1, trials=5),
            Sweep("cpu", "solve", SOME_SIZES, threads=1, trials=5),
            Sweep("cpu", "cholesky", SOME_SIZES, layout="interleaved", threads=1, trials=5),
        ],
        "threads": thread_sweeps("cholesky"),
    }


def lu_sweeps() -> dict[str, list[Sweep]]:
    def partial(sweeps: list[Sweep]) -> list[Sweep]:
        return [replace(sweep, method="partial") for sweep in sweeps]

    every = [
        Sweep("gpu", operation, "1-128", dtype, trials=3, peers=True)
        for dtype in DTYPES
        for operation in ("solve", "lu", "inverse")
    ]
    gpu = [*every, Sweep("shared", "solve", SOME_SIZES)]
    one_core = [
        *(
            Sweep(
                "numpy", "solve", ",".join(map(str, range(first, 129, 8))), t, threads=1, trials=3
            )
            for first in range(1, 9)
            for t in DTYPES
        ),
        *(Sweep("cpu", op, SOME_SIZES, threads=1, trials=3) for op in ("lu", "inverse")),
        Sweep("shared", "solve", SOME_SIZES, threads=1, trials=3),
    ]
    complete = [replace(sweep, method="complete") for sweep in every if sweep.operation == "solve"]
    return {
        "gpu": partial(gpu) + complete,
        "one core": [
            *partial(one_core),
            Sweep("cpu", "solve", SOME_SIZES, threads=1, trials=3, method="complete"),
        ],
        "threads": partial(thread_sweeps("solve")),
    }


def variant_sweeps() -> dict[str, list[Sweep]]:
    """Other layouts, methods and sizes, each beside the usual call that it is compared with."""
    gpu = [
        Sweep("layouts", "cholesky", SOME_SIZES, layout="columns"),
        Sweep("layouts", "cholesky", SOME_SIZES, layout="interleaved"),
        Sweep("layouts", "solve", SOME_SIZES, rhs=16),
        Sweep("layouts", "solve", SOME_SIZES, layout="interleaved", method="partial"),
        Sweep("layouts", "solve", SOME_SIZES, rhs=16, method="partial"),
    ]
    for dtype in DTYPES:
        usual = Sweep("methods", "solve", f"1-32,{SPREAD_SIZES}", dtype, trials=5, method="partial")
        inverse = replace(usual, operation="inverse", sizes=f"{usual.sizes},160,200", trials=3)
        large = Sweep("large", "cholesky", LARGE_SIZES, dtype, trials=3, peers=True)
        gpu += [usual, replace(usual, layout="columns"), replace(usual, method="unpivoted")]
        gpu += [inverse, replace(inverse, method="cholesky")]
        gpu += [large, replace(large, operation="lu", method="partial")]
    one_core = Sweep("cpu", "cholesky", LARGE_SIZES, threads=1, trials=5, peers=True)
    return {"gpu": gpu, "one core": [one_core], "threads": []}


def command_for(sweep: Sweep) -> tuple[object, ...]:
    if sweep.suite == "numpy":
        return (
            *script("numpy_solve"),
            sweep.dtype,
            sweep.method,
            sweep.trials,
            *sweep.sizes.split(","),
        )
    return (
        BUILD / ("tilework-peers" if sweep.peers else "tilework"),
        *("bench", sweep.operation, "-n", sweep.sizes, "--dtype", sweep.dtype, "--json"),
        *("--method", sweep.method, "--layout", sweep.layout, "--rhs", sweep.rhs),
        *("--trials", sweep.trials, *["--shared"] * (sweep.suite == "shared")),
        *("--device", *(("cpu", "--threads", sweep.threads) if sweep.threads else ("cuda",))),
    )


def measure(sweep: Sweep) -> list[Row]:
    printed = output_of(*command_for(sweep))
    labels = {"suite": sweep.suite, "layout": sweep.layout, "threads": sweep.threads}
    return [labels | row for row in json.loads(printed)["results"]]


def measure_family(sweeps: dict[str, list[Sweep]]) -> list[Row]:
    """The one-core sweeps share the machine with the GPU's; the threaded ones have it alone."""
    with ThreadPoolExecutor(spare_cores()) as pool:
        one_core = pool.map(measure, sweeps["one core"])
        tables = [*map(measure, sweeps["gpu"]), *one_core]
    return [row for table in [*tables, *map(measure, sweeps["threads"])] for row in table]


def measure_cholesky() -> tuple[list[Row], Row]:
    return measure_family(cholesky_sweeps()), {}


def measure_lu() -> tuple[list[Row], Row]:
    return measure_family(lu_sweeps()), {}


def measure_variants() -> tuple[list[Row], Row]:
    return measure_family(variant_sweeps()), {}
