"""How the time for each record grows with ten times the records, or the keys."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack

from bench.engines import Engines
from bench.figure import Figure
from bench.measure import fresh_broker, measure
from bench.workload import Inputs, Size, Workload

TOTALS = Workload("totals")
# With this budget, state that is well beyond it takes seconds to make, and not minutes.
SMALL_BUDGET = {"wasmill.memory.bytes": str(16 << 20)}


def growth(arguments: argparse.Namespace) -> Iterator[Figure]:
    n = arguments.records
    cases: dict[str, tuple[list[Size], dict[str, str]]] = {
        "records": ([Size(n // 2, keys=1000), Size(5 * n, keys=1000)], {}),
        "keys, within the budget": ([Size(n, keys=n // 40), Size(n, keys=n // 4)], {}),
        "keys, beyond the budget": (
            [Size(n // 5, keys=n // 10), Size(2 * n, keys=n)],
            SMALL_BUDGET,
        ),
    }
    with fresh_broker() as (broker, folder), ExitStack() as stack:
        for name, (sizes, properties) in cases.items():
            micros = []
            for size in sizes:
                engines = Engines(broker, Inputs(size, folder), stack, properties=properties)
                micros.append(
                    1e6 / measure(engines, "wasmill", TOTALS, arguments.runs).per_cpu_second
                )
                broker.delete_topics(TOTALS.topics())
                yield Figure(
                    f"CPU time for each of {size.records:,} records, {size.keys:,} keys",
                    micros[-1],
                    "µs",
                )
            yield Figure(f"Ten times the {name}", micros[1] / micros[0], "x", 2)
