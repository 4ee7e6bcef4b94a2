"""The table on arrays of pointers and mixed sizes."""

from results import read_rows, table, times
from sections import Fields


def pointers() -> Fields:
    ratios: dict[str, list[str]] = {}
    for row in read_rows("pointers"):
        kind = "Mixed sizes" if row["n"] == "mixed" else f"Shuffled pointers, n = {row['n']}"
        ratio = times(float(row["seconds"]) / float(row["ordinary_seconds"]))
        ratios.setdefault(f"{kind}, `{row['call']}`", []).append(ratio)
    return {"pointers": table(["Call", "f32", "f64"], ([name, *x] for name, x in ratios.items()))}
