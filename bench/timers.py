"""A process function beside the same rule in a KeyedProcessFunction, from Kafka to Kafka."""

import argparse
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from uuid import uuid4

from bench.cases import MILLION
from bench.engines import JOB, Engines, Job
from bench.figure import Figure
from bench.measure import Outcome, fresh_broker, measure, warm_up
from bench.process import Meter
from bench.workload import PARTITIONS, Inputs, Size, Workload
from rig.machine import ROOT, WASMILL
from rig.server import EARLIEST, Server

# Each visitor has a state and a timer, and about one view in seven is the last before a silence.
SILENCES = Workload("silences")
RECORDS = 5 * MILLION
# A multiple of Flink's records per CPU-second.
TARGET = 3


class Rules(Engines):
    """Starts SILENCE of udfs/rules, or the job in bench/peers/process."""

    def start(self, engine: str, workload: Workload) -> AbstractContextManager[Job]:
        start = self.wasmill if engine == "wasmill" else self.flink
        return start(workload, JOB + uuid4().hex[:8])

    @contextmanager
    def wasmill(self, workload: Workload, name: str) -> Iterator[Job]:
        properties = {"ksql.service.id": name, "commit.interval.ms": str(self.commit_ms)}
        with Server(self.inputs.folder / name, self.broker, properties) as server:
            module = server.upload(self.inputs.folder / "rules.wasm")
            server.ksql(f"CREATE FUNCTION silence LANGUAGE WASM FROM '{module}';")
            server.ksql(workload.sources())
            meter = Meter(server.process.pid)
            server.ksql(workload.sql("queries"), EARLIEST | {"ksql.output.topic.name.prefix": name})
            group = f"_wasmill-{name}query_"
            finish = partial(self._await_offsets, server.process, group, workload)
            yield Job(meter, finish, name + workload.name.upper(), is_table=False)

    @contextmanager
    def flink(self, workload: Workload, name: str) -> Iterator[Job]:
        self.broker.create_topic(name, PARTITIONS)
        [topic] = workload.topics()
        properties = {
            "bootstrap.servers": self.broker.address,
            "input": topic,
            "output": name,
            "end": self.inputs.end_ms(topic),
            "execution.checkpointing.interval": f"{self.commit_ms} ms",
            "execution.checkpointing.dir": (self.inputs.folder / "checkpoints").as_uri(),
        }
        java = self._jvm("process")
        with java.run("".join(f"{k}={v}\n" for k, v in properties.items())) as meter:
            yield Job(meter, partial(java.expect, "finished"), name, is_table=False)


def timers(arguments: argparse.Namespace) -> Iterator[Figure]:
    outcomes: dict[str, Outcome] = {}
    with fresh_broker() as (broker, folder):
        build = [WASMILL, "build", ROOT / "udfs/rules", "--out", folder / "rules.wasm"]
        subprocess.run(list(map(str, build)), check=True, stdout=subprocess.DEVNULL)
        inputs = Inputs(Size(round(RECORDS * arguments.scale)), folder)
        for engine in ["wasmill", "Flink"]:
            with ExitStack() as stack:
                engines = Rules(broker, inputs, stack)
                if engine != "wasmill":
                    warm_up(engines, engine, SILENCES)
                outcomes[engine] = measure(engines, engine, SILENCES, arguments.runs)
    for engine, outcome in outcomes.items():
        yield Figure(f"Timers: {engine}'s records/CPU-second", round(outcome.per_cpu_second), "")
        yield Figure(f"Timers: {engine}'s records/second", round(outcome.per_second), "")
        yield Figure(f"Timers: {engine}'s peak RSS", round(outcome.peak_mib), "MiB")
    ratio = outcomes["wasmill"].per_cpu_second / outcomes["Flink"].per_cpu_second
    yield Figure("Timers: records/CPU-second, to Flink's", ratio, "x", least=TARGET)
