"""Runs each query over embedded topics, and compares its result with DuckDB's."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import duckdb

from bench.workload import WrongResults
from rig.machine import WASMILL

FOLDER = Path(__file__).parent
QUERIES = sorted((path.stem for path in FOLDER.glob("queries/*.sql")), key=lambda q: int(q[1:]))
KINDS = ["person", "auction", "bid"]
# Ten seconds before 07:00 UTC, so that the events are of two parts of the day.
START_MS = 1_767_250_790_000


class Auctions:
    """A data folder and a DuckDB database that have the same events."""

    def __init__(self, folder: Path, events: int, rate: int) -> None:
        self.folder = folder
        # It is built from this folder, into the one that the binary's link leads to.
        generator = WASMILL.resolve().with_name("bench-nexmark")
        options = [f"--events={events}", f"--rate={rate}", f"--start={START_MS}"]
        subprocess.run([generator, folder, *options], check=True)
        copies = "".join(f"COPY {kind} FROM '{kind}.jsonl';" for kind in KINDS)
        self.run((FOLDER / "sources.sql").read_text() + copies)
        self.database = duckdb.connect()
        for kind in KINDS:
            self.database.read_json(str(folder / f"{kind}.jsonl")).to_table(kind)

    def run(self, script: str) -> float:
        """Runs a script, whose rows go to rows.jsonl, and returns the CPU seconds that it took."""
        path = self.folder / "script.sql"
        path.write_text(script)
        before = os.times()
        with (self.folder / "rows.jsonl").open("w") as rows:
            options = ["--format=json", f"--data-dir={self.folder / 'data'}"]
            subprocess.run([WASMILL, "run", path, *options], stdout=rows, check=True)
        after = os.times()
        return sum(after[2:4]) - sum(before[2:4])

    def measure(self, query: str) -> tuple[float, int]:
        """Runs a query and checks it. Returns its CPU seconds, and how many rows its result has."""
        seconds = self.run((FOLDER / "queries" / f"{query}.sql").read_text())
        kind = "TABLE" if "CREATE TABLE" in (self.folder / "script.sql").read_text() else "STREAM"
        self.run(f"SELECT * FROM {query}; DROP {kind} {query} DELETE TOPIC;")
        return seconds, self.check(query, self.folder / "rows.jsonl")

    def check(self, query: str, rows: Path) -> int:
        """Returns the number of `rows`, if they are the query's result."""
        expected = self.database.sql((FOLDER / "expected" / f"{query}.sql").read_text())
        columns = {n.upper(): str(t) for n, t in zip(expected.columns, expected.types, strict=True)}
        actual = self.database.read_json(str(rows), columns=columns)
        # DuckDB's `except_` keeps duplicates, so a row that is given twice shows too.
        for fault, wrong in [
            ("lacks", expected.except_(actual)),
            ("has", actual.except_(expected)),
        ]:
            if rows_at_fault := wrong.fetchall():
                first = rows_at_fault[0]
                raise WrongResults(f"{query} {fault} {len(rows_at_fault):,} rows such as {first}")
        [(count,)] = actual.count("*").fetchall()
        if not count:
            raise WrongResults(f"{query} has no rows to check; it needs more events")
        return int(count)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--events", type=int, default=1_000_000, help="Nexmark's events")
    parser.add_argument("--query", choices=QUERIES, action="append", help="run only this one")


def nexmark(arguments: argparse.Namespace) -> bool:
    """Prints what each query costs. There is no target but to be right."""
    with tempfile.TemporaryDirectory() as folder:
        auctions = Auctions(Path(folder), arguments.events, rate=10_000)
        print(f"\n{'Nexmark':<8}{'events/CPU-second':>20}{'rows checked':>16}")
        for query in arguments.query or QUERIES:
            seconds, rows = auctions.measure(query)
            print(f"{query:<8}{arguments.events / seconds:>20,.0f}{rows:>16,}", flush=True)
    return True
