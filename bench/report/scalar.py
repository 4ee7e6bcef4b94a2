"""The tables on sparse matrices with blocks of 1."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from statistics import geometric_mean
from typing import NamedTuple

from results import Row, figure, milliseconds, read_rows, read_run, span, table, times
from sections import Fields

OPERATIONS = ("A x", "x A", "A X", "transpose", "A A")
FAMILIES = {"cuda": "scalar", "cpu": "scalar_cpu"}
PEERS = ("MH-SpGEMM", "spECK")
SMALL = 400_000  # entries; matrices with fewer share a row
EVEN = ("random rows of 16", "5-point stencil", "27-point stencil", "27-point, 3 unknowns")


class Speed(NamedTuple):
    row: Row
    is_on_device: bool  # or else of the whole call
    value: float


def speeds() -> Iterator[Speed]:
    for row in chain(*map(read_rows, FAMILIES.values())):
        for suffix in ("", "_on_device"):
            if peer := float(row[f"peer{suffix}"]):
                yield Speed(row, bool(suffix), peer / float(row[f"tilework{suffix}"]))


def is_small(row: Row) -> bool:
    return int(row["entries"]) < SMALL


def beside_library(device: str) -> str:
    rows = {row["case"]: row for row in read_rows(FAMILIES[device])}
    small = f"{sum(map(is_small, rows.values()))} small real ones"
    names = {case: small if is_small(row) else case for case, row in rows.items()}
    found: dict[tuple[str, str, bool], list[float]] = defaultdict(list)
    for row, is_on_device, value in speeds():
        if row["device"] == device:
            found[names[row["case"]], row["operation"], is_on_device].append(value)

    def cell(name: str, operation: str) -> str:
        both = (found[name, operation, is_on_device] for is_on_device in (False, True))
        return " / ".join(span(x) if name == small else times(min(x)) for x in both if x)

    entries = {case: f"{int(row['entries']):,}" for case, row in rows.items() if not is_small(row)}
    return table(
        ["Matrix", "Entries", *OPERATIONS],
        (
            [name, count, *(cell(name, operation) for operation in OPERATIONS)]
            for name, count in (entries | {small: ""}).items()
        ),
    )


def squares() -> dict[str, Row]:
    return {row["case"]: row for row in read_rows("scalar") if row["operation"] == "A A"}


def peer_seconds(column: str = "seconds") -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for row in read_run("scalar")["spgemm_peers"]:
        found[row["case"]][row["peer"]] = row[column]
    return found


def leads(column: str = "seconds") -> dict[str, float]:
    """Our A A over the better of the two peers, wherever one of them is right."""
    ours = squares()
    return {
        case: min(seconds.values()) / float(ours[case]["tilework"])
        for case, seconds in peer_seconds(column).items()
    }


def products() -> Fields:
    peers, whole, net = peer_seconds(), leads(), leads("net_seconds")
    large = {case: row for case, row in squares().items() if not is_small(row)}
    lines = (
        [
            case,
            *(milliseconds(x) if float(x) else "" for x in (row["tilework"], row["peer"])),
            *(milliseconds(peers[case][x]) if x in peers[case] else "" for x in PEERS),
            times(whole[case]) if case in whole else "",
        ]
        for case, row in large.items()
    )
    return {
        "spgemm": table(
            ["Matrix", "tilework", "cuSPARSE", *PEERS, "Speed over the last two"], lines
        ),
        "spgemm_cases": len(whole),
        "spgemm_mean": times(geometric_mean(whole.values())),
        "spgemm_net": times(geometric_mean(net.values())),
        "spgemm_even": times(geometric_mean(whole[case] for case in EVEN)),
        "spgemm_small": times(geometric_mean(whole[x] for x in whole.keys() - large.keys())),
    }


def scalar() -> Fields:
    run = read_run("scalar")
    galerkin = {row["way"]: row["seconds"] for row in run["galerkin"]}
    fields: Fields = {
        "galerkin_ms": figure(1e3 * galerkin["tilework"]),
        "galerkin_speed": times(galerkin["CuPy"] / galerkin["tilework"]),
    }
    for device, family in FAMILIES.items():
        blocks = read_run(family)["block_spmv"]
        fields[f"block_spmv_{device}"] = span(x["seconds"] / x["floor_seconds"] for x in blocks)
        fields[f"scalar_{device}"] = beside_library(device)
    return fields | products()
