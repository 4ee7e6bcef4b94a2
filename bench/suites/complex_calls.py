"""Times the calls on complex matrices, and checks the results. It is a family of run.py, and
`python3 -m suites.complex_calls` in bench prints a table of the cases that it is given."""

import argparse
import sys

from programs import Row

from .complex_cases import DTYPES, OPERATIONS, Case, cases_for
from .complex_libraries import PEERS
from .spectral import shapes
from .spectral_cases import TILEWORK
from .workers import failures_in, measure_devices, measure_work, print_table


def measure(device: str, cases: list[Case], with_peers: bool = True) -> list[Row]:
    work = []
    for case in cases:
        peers = (name for name, peer in PEERS[device].items() if with_peers and peer.supports(case))
        work += [(name, case) for name in (TILEWORK, *peers)]
    return measure_work("complex_worker", device, work, None)


def measure_all() -> tuple[list[Row], Row]:
    return measure_devices(lambda device: measure(device, cases_for(device)), Case)


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m suites.complex_calls", description=__doc__)
    parser.add_argument(
        "operations", nargs="*", help=f"of {', '.join(OPERATIONS)}; by default, all"
    )
    parser.add_argument("-n", type=shapes, help="those of the family's sizes, as in 2-8,16")
    parser.add_argument("--dtype", choices=DTYPES, help="by default, both")
    parser.add_argument("--device", choices=PEERS, default="cuda")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.operations) - set(OPERATIONS):
        parser.error(f"there is no operation {unknown.pop()}")
    cases = [
        case
        for case in cases_for(options.device)
        if case.operation in (options.operations or OPERATIONS)
        and options.dtype in (None, case.dtype)
        and (not options.n or (case.n, case.n) in options.n)
    ]
    if not cases:
        parser.error("there is no such case")
    rows = measure(options.device, cases, not options.no_peers)
    print_table(rows, Case)
    if failures := failures_in(rows, Case):
        sys.exit(f"these cases failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
