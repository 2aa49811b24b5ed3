"""Measures wasmill beside Kafka Streams and Flink SQL, from Kafka to Kafka."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from bench import chart, saved
from bench.engines import ENGINES, Engines
from bench.figure import Figure, report
from bench.measure import Outcome, fresh_broker, measure, warm_up
from bench.workload import EXAMPLES, NAMES, Inputs, Size, Workload, WrongResults
from rig.machine import ROOT

# Multiples of the faster peer's records per CPU-second, and a part of its peak memory.
EACH, MEAN, MEMORY = 2, 5, 0.2
GROUPS = {"examples": EXAMPLES, "nexmark": NAMES[len(EXAMPLES) :]}

# By workload and engine.
Outcomes = dict[str, dict[str, Outcome]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("throughput")
    group.add_argument("--workload", nargs="+", choices=[*GROUPS, *NAMES], help="run only these")
    group.add_argument("--engine", nargs="+", choices=ENGINES, help="run only these")
    group.add_argument("--fresh", action="store_true", help="measure what is saved again")
    chart_path = ROOT / "target/throughput.svg"
    group.add_argument("--chart", type=Path, default=chart_path, help="where to draw the ratios")


def throughput(arguments: argparse.Namespace) -> bool:
    """Prints the engines' table, and returns whether the targets are met."""
    names = [name for each in arguments.workload or NAMES for name in GROUPS.get(each, [each])]
    size = Size(records=arguments.records, events=arguments.events)
    files = {
        (engine, name): saved.path(engine, Workload(name), size, arguments.runs)
        for engine in ENGINES
        for name in names
        if engine != "kafka-streams" or name in EXAMPLES
    }
    lacking = {
        (engine, name): file
        for (engine, name), file in files.items()
        if engine in (arguments.engine or ENGINES) and (arguments.fresh or not file.exists())
    }
    right = not lacking or measure_all(lacking, size, arguments.runs)

    outcomes: Outcomes = {name: {} for name in names}
    for (engine, name), file in files.items():
        if outcome := saved.read(file):
            outcomes[name][engine] = outcome
    print_outcomes(outcomes)
    return judge(outcomes, arguments.chart) and right


def measure_all(files: dict[tuple[str, str], Path], size: Size, runs: int) -> bool:
    """Saves each outcome in its file at once, and returns whether all the results were right."""
    right = True
    with fresh_broker() as (broker, folder):
        inputs = Inputs(size, folder)
        for (engine, name), file in files.items():
            file.unlink(missing_ok=True)
            # A JVM keeps the memory of its earlier jobs, so each workload gets a new one.
            with ExitStack() as stack:
                engines = Engines(broker, inputs, stack)
                if engine != "wasmill":
                    warm_up(engines, engine, Workload(name))
                try:
                    saved.write(file, measure(engines, engine, Workload(name), runs))
                except WrongResults as wrong:
                    print(f"error: {wrong}", file=sys.stderr)
                    right = False
    return right


def print_outcomes(outcomes: Outcomes) -> None:
    print(f"\n{'':<27}{'records/CPU-second':>20}{'records/second':>20}{'peak RSS (MiB)':>20}")
    for name, by_engine in outcomes.items():
        for n, (engine, outcome) in enumerate(by_engine.items()):
            print(f"{'' if n else name:<13}{engine:<14}" + "".join(f"{x:>20,.0f}" for x in outcome))


def judge(outcomes: Outcomes, chart_path: Path) -> bool:
    """Prints and draws wasmill's figures as multiples of the faster peer's."""
    ratios: dict[str, float] = {}
    speeds, memories = [], []
    for name, by_engine in outcomes.items():
        peers = {engine: outcome for engine, outcome in by_engine.items() if engine != "wasmill"}
        if peers and (own := by_engine.get("wasmill")):
            peer = max(peers, key=lambda engine: peers[engine].per_cpu_second)
            ratios[name] = own.per_cpu_second / peers[peer].per_cpu_second
            memory = own.peak_mib / peers[peer].peak_mib
            speeds.append(
                Figure(f"{name}: records/CPU-second, to {peer}'s", ratios[name], "x", least=EACH)
            )
            memories.append(Figure(f"{name}: peak RSS, to {peer}'s", memory, "x", MEMORY))
    if not ratios:
        return True
    mean = geometric_mean(ratios.values())
    # The mean's target is for the whole set.
    target = MEAN if len(ratios) == len(NAMES) else None
    chart.draw(chart_path, ratios, mean, EACH)
    print(f"\nThe chart is in {chart_path}\n")
    return report([*memories, *speeds, Figure("Geometric mean", mean, "x", least=target)])
