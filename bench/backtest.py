"""Each version of a query in a backtest, beside that query on the same backlog on Kafka."""

import argparse
import re
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from bench.figure import Figure
from bench.measure import fresh_broker
from bench.workload import Inputs, Size, Workload, WrongResults
from rig.broker import Broker
from rig.machine import WASMILL
from rig.server import EARLIEST, Server
from rig.waiting import attempts

# Only its input is used.
READINGS = Workload("sensors")
QUERIES = {
    "few results": "SELECT * FROM readings WHERE temperature > {}",
    "all rows": "SELECT sensor, taken_at, humidity, temperature > {} AS is_hot FROM readings",
}
DEPLOYED_LIMIT, NEW_LIMIT = 39.9, 39.8
# A part of the query's records a second on a backlog.
TARGET = 0.8


def backtest(arguments: argparse.Namespace) -> Iterator[Figure]:
    """A backtest runs two versions, so each is given half of the command's time."""
    records = arguments.records
    with fresh_broker() as (broker, folder):
        inputs = Inputs(Size(records), folder)
        inputs.load(READINGS, broker)
        between = f"temperature > {NEW_LIMIT} AND temperature <= {DEPLOYED_LIMIT}"
        added = len(inputs.table("readings").filter(between))
        for n, (name, select) in enumerate(QUERIES.items()):
            live, tested = [], []
            for run in range(arguments.runs):
                result = f"result_{n}_{run}"
                create = f"CREATE STREAM {result} AS {select};"
                with Server(folder / result, broker, {"ksql.service.id": result}) as server:
                    server.ksql(READINGS.sources())
                    live.append(catch_up(server, broker, result, create.format(DEPLOYED_LIMIT)))
                    tested.append(compare(server, create.format(NEW_LIMIT), added) / 2)
            on_backlog, in_backtest = (records / median(seconds) for seconds in [live, tested])
            label = f"Backtest, {name}"
            yield Figure(f"{label}: the query's records/second", round(on_backlog), "")
            yield Figure(f"{label}: each version's records/second", round(in_backtest), "")
            yield Figure(f"{label}: to the query's", in_backtest / on_backlog, "x", least=TARGET)


def catch_up(server: Server, broker: Broker, service: str, statement: str) -> float:
    """Returns the seconds that a new query takes for all the readings, once it has started.

    Creating its topics is left out: its speed is taken from its first commit on, if it has several.
    """
    total, counted_from = sum(broker.end_offsets("readings").values()), (time.monotonic(), 0)
    server.ksql(statement, EARLIEST)
    for _ in attempts("the query to catch up", seconds=600, pause=0.02):
        done = sum(broker.committed_offsets(f"_wasmill-{service}query_", "readings").values())
        if done == total:
            break
        if done and not counted_from[1]:
            counted_from = time.monotonic(), done
    began, done_before = counted_from
    return (time.monotonic() - began) * total / (total - done_before)


def compare(server: Server, script: str, added: int) -> float:
    """Returns the seconds that a backtest takes, which must find this many rows `added`."""
    command, began = [str(WASMILL), "backtest", "-", server.url], time.monotonic()
    printed = subprocess.check_output(command, input=script, text=True)
    seconds = time.monotonic() - began
    if re.findall(r": (\d+) added", printed) != [str(added)]:
        raise WrongResults(f"a backtest should add {added} rows, and gives:\n{printed}")
    return seconds
