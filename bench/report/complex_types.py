"""The tables on complex matrices."""

from collections.abc import Iterator

from results import Case, milliseconds, read_cases, select, span, table, times
from sections import Fields
from spectral import refuse_failures

DTYPES = ("c64", "c128")
BANDS = ((2, 6), (7, 8), (9, 16), (17, 32), (33, 64))
LABELS = {"AhA": "AᴴA", "Ahy": "Aᴴy", "mimo": "MIMO detection"}


def label_of(case: Case) -> str:
    operation, place = case.row["operation"], "GPU" if case.row["suite"] == "gpu" else "One core"
    return f"{place}, {LABELS.get(operation, f'`{operation}`')}"


def by_band(ratios: dict[int, float]) -> list[str]:
    bands = ([x for n, x in ratios.items() if low <= n <= high] for low, high in BANDS)
    return [span(band) if band else "" for band in bands]


def ranges() -> Iterator[list[str]]:
    swept = [case for case in read_cases("complex") if "mimo" not in case.row["operation"]]
    for label in dict.fromkeys(map(label_of, swept)):
        own = [case for case in swept if label_of(case) == label]
        by_type = [[case for case in own if case.row["dtype"] == dtype] for dtype in DTYPES]
        lines = {
            "Time over the floor": [{x.n: x.over_floor for x in cases} for cases in by_type],
            **{
                f"Speed over {peer}": [
                    {x.n: x.speeds[peer] for x in cases if peer in x.speeds} for cases in by_type
                ]
                for peer in dict.fromkeys(peer for case in own for peer in case.speeds)
            },
        }
        for name, types in lines.items():
            yield [label, name, *map("; ".join, zip(*map(by_band, types), strict=True))]


def detection() -> Iterator[list[str]]:
    separate, fused = (select("complex", operation=name) for name in ("mimo", "mimo_fused"))
    for calls, whole in zip(separate, fused, strict=True):
        plain = calls.speed * calls.seconds()
        ours = ((milliseconds(x.seconds()), times(plain / x.seconds())) for x in (calls, whole))
        yield [str(calls.n), milliseconds(plain), *(cell for pair in ours for cell in pair)]


def complex_races() -> Iterator[tuple[str, str, str, float]]:
    for case in read_cases("complex"):
        call = f"{label_of(case)}, {case.row['dtype']}"
        yield from ((call, peer, case.shape, speed) for peer, speed in case.speeds.items())


def complex_types() -> Fields:
    refuse_failures("complex")
    return {
        "complex_sizes": ", ".join(dict.fromkeys(x.row["n"] for x in read_cases("complex"))),
        "complex_ranges": table(
            ["Call", "n", *(f"{low} to {high}" for low, high in BANDS)],
            ([cell.strip("; ") for cell in line] for line in ranges()),
        ),
        "mimo": table(
            ["n", "PyTorch, ms", "Separate calls, ms", "Speed", "Fused, ms", "Speed"], detection()
        ),
    }
