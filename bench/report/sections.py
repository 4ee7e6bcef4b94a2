"""The tables and figures of the page. Each function gives the template's fields for one section."""

import statistics
from collections import defaultdict
from dataclasses import replace

from results import (
    DX,
    TYPE_NAMES,
    Case,
    figure,
    milliseconds,
    read_calls,
    read_cases,
    read_rows,
    read_run,
    select,
    span,
    sweep,
    table,
    teraflops,
    times,
)

Fields = dict[str, object]
DTYPES = ("f32", "f64")
VERSUS = "Speed over the best peer"


def method() -> Fields:
    runs: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in (
        "lu",
        "cholesky",
        "variants",
        "sweep",
        "sweep_cpu",
        "triangular",
        "spectral",
        "qr",
        "complex",
        "pointers",
        "calls",
        "workloads",
        "spectral_workloads",
        "fused_steps",
        "fused_workloads",
        "derivatives",
        "switch",
        "gemm",
        "sparse",
        "scalar",
        "scalar_cpu",
        "graph",
        "graph_cliffs",
        "files",
        "dask",
    ):
        run = read_run(name)
        cpu = "{name}, {architecture}, {processors} threads".format(**run["cpu"])
        runs[run["date"], run.get("gpu", {"name": "None"})["name"], cpu].append(f"`{name}`")
    tests = read_run("tests")
    passed = sum(test["passed"] for test in tests["tests"].values())
    unfinished = sum(test["seconds"] is None for test in tests["tests"].values())
    ours = {suite: select("lu", suite=suite) for suite in ("gpu", "cpu")}
    return {
        "machines": table(
            ["Results", "Date", "GPU", "Host, a shared virtual machine"],
            ([", ".join(names), *machine] for machine, names in sorted(runs.items())),
        ),
        "tests": f"On {tests['date']}, {passed} of its {len(tests['tests'])} checks passed"
        + (f", and {unfinished} did not finish" if unfinished else ""),
        "torch": read_run("calls")["torch"],
        "numpy": read_run("files")["numpy"],
        "dask_version": read_run("dask")["dask"],
        "openblas_kernel": read_run("gemm")["openblas_kernel"],
    } | {
        f"{suite}_copy": figure(
            statistics.median(float(case.row["copy_bytes_per_second"]) for case in cases) / 1e9
        )
        for suite, cases in ours.items()
    }


def extremes(cases: dict[int, Case]) -> list[str]:
    if not cases or not all(case.speeds for case in cases.values()):
        return ["", ""]
    worst = min(cases.values(), key=lambda case: case.speed)
    median = statistics.median(case.speed for case in cases.values())
    return [times(median), f"{worst.versus}, {worst.shape}"]


def batched() -> Fields:
    lu, cholesky = sweep("lu", "gpu", "solve"), sweep("cholesky", "gpu", "solve")
    core = sweep("lu", "numpy", "solve")
    solves = (
        [n, *timing(lu[n]), *timing(cholesky[n]), core[n].versus] for n in (4, 8, 16, 32, 64, 128)
    )
    calls = {
        "GPU, LU solve": ("lu", "gpu", "solve", "partial"),
        "GPU, LU solve, complete pivoting": ("lu", "gpu", "solve", "complete"),
        "GPU, LU factor": ("lu", "gpu", "lu", "partial"),
        "GPU, LU factor, n = 129 to 512": ("variants", "large", "lu", "partial"),
        "GPU, LU inverse": ("lu", "gpu", "inverse", "partial"),
        "GPU, Cholesky solve": ("cholesky", "gpu", "solve", "cholesky"),
        "GPU, Cholesky factor": ("cholesky", "gpu", "cholesky", "cholesky"),
        "GPU, Cholesky factor, n = 129 to 512": ("variants", "large", "cholesky", "cholesky"),
        "One core, LU solve": ("lu", "numpy", "solve", "partial"),
        "One core, Cholesky factor": ("cholesky", "cpu", "cholesky", "cholesky"),
        "One core, Cholesky factor, n = 129 to 512": ("variants", "cpu", "cholesky", "cholesky"),
    }
    ranges = (
        [name, *(x for t in DTYPES for x in extremes(sweep(*call[:3], method=call[3], dtype=t)))]
        for name, call in calls.items()
    )
    variants = {
        "LU solve": sweep("variants", "methods", "solve"),
        "LU solve, without pivoting": sweep("variants", "methods", "solve", method="unpivoted"),
        "LU solve, column-major": sweep("variants", "methods", "solve", layout="columns"),
        "LU solve, interleaved": sweep("variants", "layouts", "solve", layout="interleaved"),
        "LU solve, complete pivoting": sweep("lu", "gpu", "solve", method="complete"),
        "LU solve, 16 right-hand sides": sweep("variants", "layouts", "solve"),
        "LU solve, one matrix for the batch": sweep("lu", "shared", "solve", threads=0),
        "Cholesky factor": sweep("cholesky", "gpu", "cholesky"),
        "Cholesky factor, interleaved": sweep(
            "variants", "layouts", "cholesky", method="cholesky", layout="interleaved"
        ),
        "LU inverse": sweep("variants", "methods", "inverse"),
        "Cholesky inverse": sweep("variants", "methods", "inverse", method="cholesky"),
    }
    sizes, cores = (3, 8, 16, 23, 32, 47, 64, 100, 128), read_run("lu")["cpu"]["processors"]
    one, every = (sweep("lu", "threads", "solve", threads=count) for count in (1, cores))
    return {
        "solves": table(
            [
                *("n", "LU, ms", "Over the floor", VERSUS),
                *("Cholesky, ms", "Over the floor", VERSUS, "LU on one core"),
            ],
            solves,
        ),
        "ranges": table(["Call", "f32, median", "f32, worst", "f64, median", "f64, worst"], ranges),
        "variants": table(
            ["n", *sizes],
            ([name, *(f"{x[n].over_floor:.1f}" for n in sizes)] for name, x in variants.items()),
        ),
        "dx_sizes": ", ".join(str(n) for n, case in lu.items() if DX in case.speeds),
        "gpu_intake": intake(lu),
        "cpu_intake": intake(core),
        "cores": cores,
        "lu_threads": span(one[n].seconds() / every[n].seconds() for n in one),
    }


def triangular() -> Fields:
    def line(dtype: str) -> list[str]:
        one = sweep("triangular", "gpu", "solve", dtype=dtype)
        floors = (max(one[n].over_floor for n in range(1, last + 1)) for last in (16, 64, 128))
        many = select("triangular", suite="columns", dtype=dtype)
        speeds = (span(case.speed for case in cases) for cases in (one.values(), many))
        return [dtype, *(f"{ratio:.2f}" for ratio in floors), *speeds]

    floors = "Most time over the floor, to n = 16", "To 64", "To 128"
    header = ["Type", *floors, "Speed over PyTorch", "With 2 to 512 columns"]
    return {"triangular": table(header, map(line, DTYPES))}


def calls() -> Fields:
    def line(call: str, seconds: dict[str, float]) -> list[str]:
        others = (f"{who} {figure(1e6 * x)}" for who, x in seconds.items() if who != "tilework")
        return [call, figure(1e6 * seconds["tilework"]), ", ".join(others)]

    lines = (line(*item) for item in read_calls().items())
    return {"calls": table(["Call", "tilework, µs", "Others, µs"], lines)}


def timing(case: Case) -> list[str]:
    return [milliseconds(case.seconds()), f"{case.over_floor:.2f}", case.versus]


def intake(cases: dict[int, Case]) -> str:
    """GB/s of f32 matrices."""
    rates = (4e-9 * n * n * int(cases[n].row["batch"]) / cases[n].seconds() for n in (4, 32, 128))
    return "{}, {} and {}".format(*map(figure, rates))


def dense() -> Fields:
    def line(m: int, n: int, k: int) -> list[str]:
        single, double = select("gemm", suite="gpu", layout="rows", m=m, n=n, k=k)
        errors = (float(single.libraries[who]["error"]) for who in ("auto", "cuBLAS"))
        cells = (x for case in (single, double) for x in (figure(teraflops(case)), case.versus))
        return [single.shape, *cells, "{:.1f} / {:.1f}".format(*errors)]

    shapes = [(n, n, n) for n in (512, 1025, 2048, 8192)]
    shapes += [(8192, 8192, 512), (512, 512, 65536), (8192, 64, 8192), (8192, 1, 8192)]
    cpu = select("gemm", suite="cpu")
    (eight,) = select("gemm", suite="batched", dtype="f32", n=8)
    return {
        "products": table(
            ["Shape", "f32, TFLOP/s", "Speed", "f64, TFLOP/s", "Speed", "f32 error, ours / cuBLAS"],
            (line(*shape) for shape in shapes),
        ),
        "batch_floor": f"{eight.over_floor:.2f}",
        "batch_speed": times(eight.speed),
        "gemm_core": span(case.speed for case in cpu if case.row["threads"] == "1"),
        "gemm_cores": span(case.speed for case in cpu if case.row["threads"] != "1"),
        "gemm_core_batches": span(case.speed for case in select("gemm", suite="cpu_batched")),
    }


def sparse() -> Fields:
    run = read_run("sparse")
    scipy = {(r["case"], TYPE_NAMES[r["dtype"]]): r["peer"] / r["tilework"] for r in run["scipy"]}

    def line(gpu: Case) -> list[str]:
        name, dtype = key = gpu.row["case"], gpu.row["dtype"]
        cells = [f"{name}, {dtype}", *(milliseconds(gpu.seconds(x)) for x in ("", "kept plan"))]
        cells += [f"{int(gpu.row['memory_bytes']) >> 20:,}", gpu.versus]
        for core in select("sparse", suite="peers", threads=1, case=name, dtype=dtype):
            speeds = core.speeds | ({"SciPy": scipy[key]} if key in scipy else {})
            return [*cells, milliseconds(core.seconds()), replace(core, speeds=speeds).versus]
        return [*cells, "", ""]

    files = {(row["case"], row["device"]): row["seconds"] for row in run["files"]}
    return {
        "sparse": table(
            ["Case", "GPU, ms", "With a plan", "Peak MiB", VERSUS, "One core, ms", VERSUS],
            map(line, select("sparse", suite="peers", threads=0)),
        ),
        **{f"file_{device}": f"{files['M2', device]:.2f}" for device in ("auto", "cuda")},
        **{
            f"spmm_{device}": span(
                r["peer"] / r["tilework"] for r in run["dense_operand"] if r["device"] == device
            )
            for device in ("cpu", "cuda")
        },
    }


def hard_graphs() -> str:
    found: dict[tuple[str, ...], dict[bool, str]] = defaultdict(dict)
    for row in read_rows("graph_cliffs"):
        key = row["case"], f"{int(row['nodes']):,}", row["task"]
        found[key][row["threads"] == "0"] = milliseconds(row["seconds"])
    lines = ([*key, on.get(True, ""), on.get(False, "")] for key, on in found.items())
    return table(["Graph", "Nodes", "Task", "GPU, ms", "CPU, ms"], lines)


def graphs() -> Fields:
    tasks = {"labels": "Components", "count": "Closure count", "read": "Reading"}
    groups: dict[tuple[str, ...], dict[int, Case]] = defaultdict(dict)
    for case in read_cases("graph"):
        if task := tasks.get(case.row["task"]):
            sizes = (f"{int(case.row[key]):,}" for key in ("nodes", "edges"))
            groups[f"{task}, {case.row['case']}", *sizes][int(case.row["threads"])] = case

    def cells(case: Case | None) -> list[str]:
        return [milliseconds(case.seconds()), case.versus] if case else ["", ""]

    def product(n: int) -> list[str]:
        ways = select("graph", suite="product", case="half of C", nodes=n)
        found = {(case.row["task"], case.row["threads"]): case for case in ways}
        packed, unpacked, core = found["packed", "0"], found["bytes", "0"], found["packed", "1"]
        return [f"{n:,}", cells(packed)[0], *cells(unpacked), cells(core)[0]]

    cores = read_run("graph")["cpu"]["processors"]
    return {
        "graphs": table(
            [
                *("Task and graph", "Nodes", "Edges", "GPU, ms", VERSUS),
                *("One core, ms", VERSUS, f"{cores} cores, ms"),
            ],
            (
                [*key, *cells(on.get(0)), *cells(on.get(1)), cells(on.get(cores))[0]]
                for key, on in groups.items()
            ),
        ),
        "hard_graphs": hard_graphs(),
        "boolean": table(
            ["n", "GPU, packed, ms", "GPU, bytes, ms", "Speed on bytes", "One core, packed, ms"],
            map(product, (4096, 16384)),
        ),
    }


def files() -> Fields:
    rows = read_rows("files")

    def speeds(suite: str) -> dict[str, float]:
        chosen = (row for row in rows if row["suite"] == suite and row["threads"] in ("", "1"))
        return {row["case"]: float(row["other_seconds"]) / float(row["seconds"]) for row in chosen}

    growth = {command: 1 / speed for command, speed in speeds("scaling").items()}
    return {
        "streaming": table(
            ["Command", "Device", "Seconds", "Of which reading", "Peak resident MiB"],
            (
                [
                    *(f"`{row['case']}`", row["device"]),
                    *(f"{float(x):.1f}" for x in (row["seconds"], row["phases"].split()[0])),
                    int(row["peak_bytes"]) >> 20,
                ]
                for row in rows
                if row["suite"] == "streaming"
            ),
        ),
        "parsing": span(speeds("parse").values()),
        "printing": span(speeds("print").values()),
        "growth_commands": len(growth),
        "growth": span(growth.values()),
        "growth_worst": max(growth, key=growth.__getitem__),
    }


def dask() -> Fields:
    clusters: dict[str, list[list[float]]] = defaultdict(list)
    for row in read_rows("dask"):
        name = f"{row['workers']} {'CPU' if row['device'] == 'cpu' else 'GPU'}"
        direct, whole, empty = (float(row[f"{x}seconds"]) for x in ("direct_", "", "empty_"))
        clusters[name].append([direct, whole, whole / direct, empty])
    lines = []
    for name, calls in clusters.items():
        directs, wholes, ratios, empties = zip(*calls, strict=True)
        spans = (f"{milliseconds(min(x))} to {milliseconds(max(x))}" for x in (directs, wholes))
        lines.append([name, *spans, span(ratios), milliseconds(statistics.median(empties))])
    header = ["Workers", "Direct, ms", "Through Dask, ms", "Time over direct", "Empty tasks, ms"]
    return {"dask": table(header, lines)}
