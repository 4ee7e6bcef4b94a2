"""The tables on fused functions."""

from collections.abc import Iterator

from frameworks import program_table
from results import Row, milliseconds, read_rows, read_run, span, table, times
from sections import Fields

SHOWN = (2, 4, 6, 8, 9, 10, 11, 12, 13, 16, 17, 23, 32)
SMALL = 9  # states


def speed(row: Row) -> float:
    return float(row["separate_seconds"]) / float(row["seconds"])


def over_floor(row: Row) -> float:
    return float(row["seconds"]) / float(row["floor_seconds"])


def place_of(row: Row) -> str:
    return {"0": "GPU", "1": "one core"}.get(row["threads"], f"{row['threads']} cores")


def step_table(rows: list[Row]) -> str:
    """A cell has f32, and then f64."""
    places, lines = list(dict.fromkeys(map(place_of, rows))), []
    for n, m in sorted({(int(x["n"]), int(x["m"])) for x in rows if int(x["n"]) in SHOWN}):
        own = {
            p: [x for x in rows if (place_of(x), x["n"], x["m"]) == (p, str(n), str(m))]
            for p in places
        }
        floors = ", ".join(f"{over_floor(x):.2f}" for x in own["GPU"])
        lines.append(
            [f"{n}, {m}", floors, *(", ".join(times(speed(x)) for x in own[p]) for p in places)]
        )
    return table(
        ["States, measured", "GPU, time over the floor", *(f"Speed, {p}" for p in places)], lines
    )


def fused_races() -> Iterator[tuple[str, str, str, float]]:
    for row in read_rows("fused_steps"):
        case = f"{row['dtype']}, {row['n']} states"
        yield f"A fused Kalman step, {place_of(row)}", "Our separate calls", case, speed(row)


def fused() -> Fields:
    rows, run = read_rows("fused_steps"), read_run("fused_steps")
    small = [x for x in rows if int(x["n"]) <= SMALL]
    densities = [
        x for x in read_rows("fused_workloads") if x["way"] == "fused" and x["floor_seconds"]
    ]
    repeats = read_run("fused_workloads")["repeats"]
    return {
        "fused_steps": step_table(rows),
        "fused_floor": f"{max(over_floor(x) for x in small if x['device'] == 'cuda'):.2f}",
        "fused_cpu": span(speed(x) for x in small if x["device"] == "cpu"),
        "fused_least": times(min(map(speed, rows))),
        "fused_first": milliseconds(run["first_seconds"]),
        "fused_cached": milliseconds(run["cached_seconds"]),
        "fused_host": f"{1e6 * float(densities[0]['host_seconds']) / repeats:.0f}",
        "fused_workloads": program_table("fused_workloads"),
        "density_floor": " and ".join(f"{over_floor(x):.2f}" for x in densities),
        "density_calls": repeats,
    }
