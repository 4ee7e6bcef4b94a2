"""The tables on the sweeps over shapes, and on other layouts and methods."""

import statistics

from results import Case, Row, figure, milliseconds, read_rows, speed_of, sweep, table, times
from sections import DTYPES, Fields

FAMILIES = {"sweep": "GPU", "sweep_cpu": "CPU"}
LARGEST_SMALL = 128


def shape_of(row: Row) -> str:
    batch, n, k = (int(row[key]) for key in ("batch", "n", "k"))
    layout = f", {row['layout']}" * (row["layout"] != "rows" and batch > 1)
    return f"{row['dtype']}, {batch:,} of n = {n:,}{f', k = {k:,}' * (k > 0)}{layout}"


def worst_cases(family: str) -> str:
    rows = read_rows(family)

    def cells(call: str, is_small: bool) -> list[str]:
        own = [x for x in rows if x["call"] == call and (int(x["n"]) <= LARGEST_SMALL) == is_small]
        worst, speeds = min(own, key=speed_of), [*map(speed_of, own)]
        both = " against ".join(figure(1e6 * float(worst[x])) for x in ("seconds", "peer_seconds"))
        lost = f"{sum(speed < 1 for speed in speeds)} of {len(own)}"
        median = times(statistics.median(speeds))
        return [median, lost, f"{times(speed_of(worst))}: {shape_of(worst)}; {both} µs"]

    calls = dict.fromkeys(row["call"] for row in rows if row["suite"] == "drawn")
    return table(
        ["Call", "To n = 128, median", "Lost", "Worst", "Above, median", "Lost", "Worst"],
        ([call, *cells(call, True), *cells(call, False)] for call in calls),
    )


def awkward_cases() -> str:
    def timing(row: Row) -> list[str]:
        return [milliseconds(row["seconds"]), f"{times(speed_of(row))} {row['peer']}"]

    on_gpu, on_cpu = ([x for x in read_rows(f) if x["suite"] == "awkward"] for f in FAMILIES)
    return table(
        ["Call", "Shape", "GPU, ms", "Speed", "CPU, ms", "Speed"],
        (
            [gpu["call"], shape_of(gpu), *timing(gpu), *timing(cpu)]
            for gpu, cpu in zip(on_gpu, on_cpu, strict=True)
        ),
    )


def methods() -> str:
    def worst(ratios: dict[int, float], first: int, last: int) -> str:
        n = max((n for n in ratios if first <= n <= last), key=ratios.__getitem__)
        return f"{ratios[n]:.2f} at {n}"

    def over_floor(cases: dict[int, Case]) -> dict[int, float]:
        return {n: case.over_floor for n, case in cases.items()}

    def over(cases: dict[int, Case], others: dict[int, Case]) -> dict[int, float]:
        return {n: case.seconds() / others[n].seconds() for n, case in cases.items()}

    def timed(dtype: str, operation: str, method: str, layout: str = "rows") -> dict[int, Case]:
        return sweep("variants", "methods", operation, method=method, layout=layout, dtype=dtype)

    def ratios_in(dtype: str) -> dict[str, dict[int, float]]:
        usual, by_columns = (timed(dtype, "solve", "partial", x) for x in ("rows", "columns"))
        inverses = (timed(dtype, "inverse", method) for method in ("cholesky", "partial"))
        return {
            "Solve with partial pivoting, over the floor": over_floor(usual),
            "Solve without pivoting, over the floor": over_floor(
                timed(dtype, "solve", "unpivoted")
            ),
            "Column-major LU solve, over row-major": over(by_columns, usual),
            "Inverse by Cholesky, over that by LU": over(*inverses),
        }

    found, ranges = {dtype: ratios_in(dtype) for dtype in DTYPES}, ((1, 16), (17, 32), (33, 128))
    lines = (
        [name, dtype, *(worst(found[dtype][name], *sizes) for sizes in ranges)]
        for name in found[DTYPES[0]]
        for dtype in DTYPES
    )
    return table(["Time of", "Type", "Most to n = 16", "17 to 32", "33 to 128"], lines)


def sweeps() -> Fields:
    return {family: worst_cases(family) for family in FAMILIES} | {
        "sweep_cases": f"{len(read_rows('sweep')):,}",
        "sweep_cpu_cases": f"{len(read_rows('sweep_cpu')):,}",
        "awkward": awkward_cases(),
        "methods": methods(),
    }
