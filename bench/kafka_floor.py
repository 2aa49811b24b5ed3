"""What the Kafka client alone costs for each of Nexmark's bids: no query can cost less."""

import argparse
import os
import subprocess
from collections.abc import Iterator
from statistics import median

from bench.figure import Figure
from bench.measure import fresh_broker
from bench.workload import Inputs, Size, Workload, WrongResults
from rig.machine import program


def floor(arguments: argparse.Namespace) -> Iterator[Figure]:
    bids = Workload("q0")
    with fresh_broker() as (broker, folder):
        inputs = Inputs(Size(events=arguments.events), folder)
        inputs.load(bids, broker)
        count = inputs.records(bids)

        def cpu_seconds(*copy: str) -> float:
            before = os.times()
            read = subprocess.check_output([program("floor"), broker.address, "bid", *copy])
            seconds = sum(os.times()[2:4]) - sum(before[2:4])
            written = [sum(1 for _ in broker.read(topic)) for topic in copy]
            if {int(read), *written} != {count}:
                raise WrongResults(f"the client read {int(read)} bids and wrote {written}")
            return seconds

        reading = median(cpu_seconds() for _ in range(arguments.runs))
        yield Figure("The Kafka client: reading a record", reading / count * 1e6, "µs")
        copying = median(cpu_seconds(f"copy-{run}") for run in range(arguments.runs))
        yield Figure("The Kafka client: reading and writing it", copying / count * 1e6, "µs")
