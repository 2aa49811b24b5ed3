"""The time from a reading's production until its anomaly can be read, beside Kafka Streams'."""

import argparse
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from statistics import median, quantiles

from bench.engines import Engines
from bench.figure import Figure
from bench.measure import fresh_broker
from bench.results import check_topic
from bench.workload import PARTITIONS, Inputs, Size, Workload
from rig.broker import TIMEOUT, Broker
from rig.waiting import attempts

ANOMALIES = Workload("anomalies")
RATE, COMMIT_MS = 20_000, 100
WARM_UP_SECONDS, RUN_SECONDS = 15, 5
# The readings that are sent at once.
BURST = 40


def latency(arguments: argparse.Namespace) -> Iterator[Figure]:
    p99 = {}
    with fresh_broker() as (broker, folder):
        inputs = Inputs(Size(RATE * (WARM_UP_SECONDS + RUN_SECONDS * arguments.runs)), folder)
        for engine in ["kafka-streams", "wasmill"]:
            broker.create_topic("readings", PARTITIONS)
            with ExitStack() as stack:
                engines = Engines(broker, inputs, stack, COMMIT_MS)
                job = stack.enter_context(engines.start(engine, ANOMALIES))
                runs = _delays(broker, inputs, job.topic)
                check_topic(engine, ANOMALIES, inputs, broker, job.topic, is_table=False)
            broker.delete_topics(["readings"])
            p99[engine] = median(quantiles(run, n=100)[98] for run in runs)
            yield Figure(f"Latency: {engine}'s median", median(map(median, runs)), "ms")
            yield Figure(f"Latency: {engine}'s p99", p99[engine], "ms")
    yield Figure("Latency: p99, to kafka-streams'", p99["wasmill"] / p99["kafka-streams"], "x", 1)


def _delays(broker: Broker, inputs: Inputs, topic: str) -> list[list[float]]:
    """Sends the readings, and returns each run's milliseconds from reading to anomaly."""
    # A reading's time, which its anomaly will have too, becomes that at which it is due to be sent.
    readings = [
        (key, *value.split(b"%d" % taken_at))
        for key, value, taken_at in chain.from_iterable(inputs.encoded("readings"))
    ]
    remaining = len(inputs.expected(ANOMALIES))
    start_ms = int(time.time() + 2) * 1000
    runs: dict[int, list[float]] = {}
    with ThreadPoolExecutor() as pool, broker.follow(topic) as consumer:
        sending = pool.submit(_send, broker, readings, start_ms)
        for _ in attempts("the anomalies", seconds=len(readings) / RATE + TIMEOUT, pause=0):
            message = consumer.poll(1)
            if message is None or message.error():
                continue
            sent_ms = message.timestamp()[1]
            run = ((sent_ms - start_ms) // 1000 - WARM_UP_SECONDS) // RUN_SECONDS
            runs.setdefault(run, []).append(time.time() * 1000 - sent_ms)
            remaining -= 1
            if not remaining:
                break
        sending.result()
    return [delays for run, delays in runs.items() if run >= 0]


def _send(broker: Broker, readings: list[tuple[bytes, ...]], start_ms: int) -> None:
    producer = broker.producer({"linger.ms": 1})
    for first in range(0, len(readings), BURST):
        due_ms = start_ms + first * 1000 // RATE
        time.sleep(max(0, due_ms / 1000 - time.time()))
        for key, before, after in readings[first : first + BURST]:
            producer.produce("readings", b"%s%d%s" % (before, due_ms, after), key, timestamp=due_ms)
        producer.poll(0)
    producer.flush(TIMEOUT)
