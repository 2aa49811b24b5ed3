"""Measures wasmill beside Kafka Streams, its functions beside native code, its formats and limits.

Exits with 1 if it misses a target.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench import limits
from bench.connectors import connectors
from bench.engines import ENGINES
from bench.measure import Outcome, measure
from bench.nexmark import suite
from bench.workload import Workload, WrongResults
from rig.machine import WASMILL

# wasmill's records per CPU-second, as a multiple of the peer's.
TARGET = 3.0
# Fewer records may take less CPU time than the kernel's clock can show.
FEWEST_RECORDS = 100_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--only", choices=PARTS, help="run this part alone, as limits must be")
    parser.add_argument("--records", type=int, default=10_000_000, help="records in each run")
    parser.add_argument("--warm-up", type=int, default=5_000_000, help="records before the runs")
    parser.add_argument("--runs", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--engine", choices=ENGINES, help="measure this engine alone")
    limits.add_arguments(parser)
    suite.add_arguments(parser)
    arguments = parser.parse_args()
    if min(arguments.records, arguments.warm_up) < FEWEST_RECORDS:
        parser.error(f"--records and --warm-up must be at least {FEWEST_RECORDS}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    return arguments


def figures(outcome: Outcome) -> list[float]:
    """Returns an engine's row of the table."""
    return [
        median(each.records / each.cpu_seconds for each in outcome.rounds),
        median(each.records / each.seconds for each in outcome.rounds),
        outcome.peak_rss_bytes / 2**20,
    ]


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:<14}" + "".join(f"{cell:>20}" for cell in cells))


def throughput(arguments: argparse.Namespace) -> bool:
    """Prints the engines' table, and returns whether the target is met."""
    rounds = [arguments.warm_up] + [arguments.records] * arguments.runs
    workload = Workload(rounds, end_ms=int(time.time()) * 1000)
    names = [arguments.engine] if arguments.engine else list(ENGINES)

    outcomes = {name: measure(name, workload) for name in names}
    workload.check({name: outcome.averages for name, outcome in outcomes.items()})

    print(f"\n{arguments.records:,} records a run, median of {arguments.runs}\n")
    print_row("", ["records/CPU-second", "records/second", "peak RSS (MiB)"])
    table = {name: figures(outcome) for name, outcome in outcomes.items()}
    for name, row in table.items():
        print_row(name, [f"{figure:,.0f}" for figure in row])
    if arguments.engine:
        return True

    ratios = [a / b for a, b in zip(table["wasmill"], table["kafka-streams"], strict=True)]
    print_row("ratio", [f"{ratio:.2f}" for ratio in ratios])
    print(f"\nThe engines agree on all {len(workload.windows()):,} windows.")
    if ratios[0] < TARGET:
        miss = f"error: the ratio of records per CPU-second is below the target of {TARGET}"
        print(miss, file=sys.stderr)
    return ratios[0] >= TARGET


def program(part: str, *arguments: Path) -> bool:
    """Prints the table of a part that is in Rust, and returns whether its targets are met."""
    sys.stdout.flush()
    # It is built from bench/PART, into the folder that the binary's link leads to.
    path = WASMILL.resolve().with_name(f"bench-{part}")
    return subprocess.run([path, *arguments], check=False).returncode == 0


PARTS: dict[str, Callable[[argparse.Namespace], bool]] = {
    "throughput": throughput,
    "functions": lambda _: program("functions", WASMILL),
    "formats": lambda _: program("formats"),
    "nexmark": suite.nexmark,
    "connectors": connectors,
    "limits": limits.limits,
}


def main() -> None:
    arguments = parse_arguments()
    # The limits take far longer than the rest, and gigabytes of disk.
    parts = [arguments.only] if arguments.only else ["throughput", "functions", "formats"]
    try:
        met = [PARTS[part](arguments) for part in parts]
    except WrongResults as wrong:
        sys.exit(f"error: {wrong}")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
