"""The tables on PyTorch and JAX."""

import math
import statistics
from collections import defaultdict

from results import milliseconds, read_rows, read_run, span, speed_of, table, times
from sections import Fields

DEVICES = {"cuda": "GPU", "cpu": "CPU"}


def program_table(family: str) -> str:
    """A program's first row is the plain framework's."""
    plain, lines = dict[str, str](), []
    for row in read_rows(family):
        name, seconds = row["workload"], row["seconds"]
        if name in plain:
            ours = milliseconds(seconds), milliseconds(row["host_seconds"])
            speed = times(float(plain[name]) / float(seconds))
            lines.append([name, row["way"], milliseconds(plain[name]), *ours, speed])
        plain.setdefault(name, seconds)
    return table(["Program", "Form", "Plain, ms", "ms", "Host, ms", "Speed"], lines)


def workloads() -> Fields:
    run = read_run("workloads")
    first, second = run["losses"].values()
    return {
        "workloads": program_table("workloads"),
        "jax": run["jax"],
        "gpytorch": run["gpytorch"],
        "loss_digits": int(-math.log10(max(abs(second / first - 1), 2e-7))),
    }


def derivatives() -> Fields:
    speeds: dict[str, dict[str, str]] = defaultdict(dict)
    for row in read_rows("derivatives"):
        speeds[f"`{row['call']}`"][f"n = {row['n']}"] = times(speed_of(row))
    lines = ([call, *by_size.values()] for call, by_size in speeds.items())
    return {"derivatives": table(["Call", *speeds["`solve`"]], lines)}


def switch() -> Fields:
    speeds: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in read_rows("switch"):
        if row["served"] == "1":
            speeds[row["call"]][row["device"]].append(speed_of(row))

    def cells(found: list[float]) -> list[str]:
        return [times(statistics.median(found)), span(found)]

    header = [f"{name}, {what}" for name in DEVICES.values() for what in ("median", "range")]
    lines = (
        [f"`{call}`", *(cell for device in DEVICES for cell in cells(by_device[device]))]
        for call, by_device in speeds.items()
    )
    return {
        "switch": table(["Call", *header], lines),
        "switch_threads": read_run("switch")["threads"],
    }
