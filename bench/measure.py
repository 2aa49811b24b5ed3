"""Takes an engine through a workload several times, and checks what it wrote."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.engines import Engines
from bench.process import MIB, Cost
from bench.results import check_topic
from bench.workload import Workload, scratch
from rig.broker import Broker

# The inputs' times are old, so either sweep would delete a window's output before its check.
SWEEPS = ["log.retention.check.interval.ms", "log.cleaner.backoff.ms"]
BROKER = dict.fromkeys(SWEEPS, "86400000") | {"log.segment.delete.delay.ms": "0"}

WARM_UP_RECORDS, MOST_WARM_UPS = 2_000_000, 10


class Outcome(NamedTuple):
    """The medians of several runs."""

    per_cpu_second: float
    per_second: float
    peak_mib: float

    @staticmethod
    def of(records: int, costs: list[Cost]) -> "Outcome":
        cpu_seconds, seconds, peak_bytes = map(median, zip(*costs, strict=True))
        return Outcome(records / cpu_seconds, records / seconds, peak_bytes / MIB)


@contextmanager
def fresh_broker() -> Iterator[tuple[Broker, Path]]:
    """Gives a broker, and a folder that is deleted with its topics."""
    with scratch() as folder, Broker(folder / "kafka", BROKER) as broker:
        yield broker, folder


def measure(engines: Engines, engine: str, workload: Workload, runs: int) -> Outcome:
    engines.inputs.load(workload, engines.broker)
    label = f"{workload.name} in {engine}"
    costs = []
    for _ in range(runs):
        with engines.start(engine, workload) as job:
            job.finish()
            costs.append(job.meter.read())
        print(f"{label}: {costs[-1]}", file=sys.stderr)
    check_topic(label, workload, engines.inputs, engines.broker, job.topic, job.is_table)
    return Outcome.of(engines.inputs.records(workload), costs)


def warm_up(engines: Engines, engine: str, workload: Workload) -> None:
    engines.inputs.load(workload, engines.broker)
    jobs = round(WARM_UP_RECORDS / engines.inputs.records(workload))
    for _ in range(min(max(jobs, 1), MOST_WARM_UPS)):
        with engines.start(engine, workload) as job:
            job.finish()
