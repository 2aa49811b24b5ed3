"""Gives wasmill and DuckDB one history, and compares their results along the way."""

import json
import math
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from oracle.history import SOURCES, Write
from oracle.reference import Reference
from oracle.subject import Subject
from rig.machine import WASMILL

Rows = list[list[Any]]

# `wasmill run` prints nothing between two results, so this query's one row ends each.
END = "SELECT COUNT(*) AS end_of_result FROM no_rows;"
NO_ROWS = "CREATE STREAM no_rows (n INT) WITH (KAFKA_TOPIC = 'no_rows', FORMAT = 'JSON');"


class Trial:
    def __init__(self, subject: Subject, settings: str, folder: Path) -> None:
        self.subject, self.folder = subject, folder
        self.settings = settings + subject.preamble
        self.reference = Reference()
        #: The statements that wasmill has yet to be given.
        self.script = [SOURCES, NO_ROWS]
        self.runs = 0
        #: The queries that are compared, each with the case that says what it should give.
        self.reads = [(case.sql, case) for case in subject.cases if case.kind == "pull"]
        self.persistent = [case for case in subject.cases if case.kind != "pull"]
        for case in self.persistent:
            self.reference.define(case.name, case.duckdb)
        #: The names of the cases that have had a row to compare.
        self.fruitful: set[str] = set()

    def create(self, suffix: str = "") -> None:
        """Adds a persistent query for each case."""
        for case in self.persistent:
            self.script.append(f"CREATE {case.kind} {case.name}{suffix} AS {case.sql};")
            # wasmill has more columns where it adds a key.
            columns = ", ".join(self.reference.columns(case.duckdb))
            self.reads.append((f"SELECT {columns} FROM {case.name}{suffix}", case))

    def write(self, write: Write) -> None:
        self.script.append(write.statement(self.folder))
        self.reference.write(write)

    def take_script(self) -> Path:
        """Moves the statements to a file."""
        self.runs += 1
        file = self.folder / f"run-{self.runs}.sql"
        file.write_text("\n".join([self.settings, *self.script]))
        self.script.clear()
        return file

    def run(self) -> list[Rows]:
        """Runs the script in a process of its own, and returns the result of each read."""
        self.script += [f"{sql};\n{END}" for sql, _ in self.reads]
        file = self.take_script()
        options = ["--format", "json", "--data-dir", str(self.folder / "data")]
        done = subprocess.run([WASMILL, "run", file, *options], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        *results, _ = done.stdout.split('{"END_OF_RESULT":0}\n')
        return [[[*json.loads(row).values()] for row in rows.splitlines()] for rows in results]

    def differences(self, results: list[Rows]) -> dict[str, str]:
        """How the results of the reads differ from DuckDB's, by the name of the case."""
        expected = {case.name: self.reference.rows(case.duckdb) for case in self.subject.cases}
        self.fruitful.update(name for name, rows in expected.items() if rows)
        return {
            case.name: f"{case.name}, after run {self.runs}: {sql}\n{found}"
            for (sql, case), rows in zip(self.reads, results, strict=True)
            if (found := difference(rows, expected[case.name], case.is_ordered))
        }


def difference(actual: Rows, expected: Rows, is_ordered: bool) -> str:
    """Some of the rows that only one side has, or nothing if there are none."""
    ours, theirs = (
        Counter(f"{at if is_ordered else ''} {[*map(rounded, row)]}" for at, row in enumerate(rows))
        for rows in (actual, expected)
    )
    lines = []
    for side, rows, others in [("wasmill", ours, theirs), ("DuckDB", theirs, ours)]:
        if alone := list((rows - others).elements()):
            lines += [f"{len(alone)} of {rows.total()} rows are only in {side}:", *alone[:4]]
    return "\n".join(lines)


def rounded(value: Any) -> Any:
    # The offset keeps a ratio of small integers away from the edge between two roundings.
    return math.floor(value * 1e6 + 1 / math.pi) / 1e6 if isinstance(value, float) else value
