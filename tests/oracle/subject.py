"""Reads a file of cases.

A case starts with `--@stream NAME`, `--@table NAME` or `--@pull NAME`, and is a query. After
`--@duckdb` comes the same for DuckDB, where that takes more than the reference's spellings. A case
can read an earlier stream or table by its name. What stands before the first case is run first.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from oracle.history import COLUMNS
from oracle.reference import in_duckdb

FOLDER = Path(__file__).with_name("cases")


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    sql: str
    duckdb: str

    @property
    def is_ordered(self) -> bool:
        """Whether it is a pull query that ends with an ORDER BY."""
        return self.kind == "pull" and bool(re.search(r"^ORDER BY", self.sql, re.MULTILINE))


@dataclass(frozen=True)
class Subject:
    preamble: str
    cases: list[Case]

    @classmethod
    def read(cls, name: str) -> "Subject":
        text = re.sub(r"(?m)^-- .*\n", "", (FOLDER / f"{name}.sql").read_text())
        preamble, *blocks = re.split(r"(?m)^--@(?!duckdb)", text)
        cases = []
        for block in blocks:
            title, queries = block.split("\n", 1)
            kind, name = title.split()
            sql, _, own = (part.strip().rstrip(";") for part in queries.partition("--@duckdb"))
            cases.append(Case(kind, name, sql, in_duckdb(own or sql)))
        return cls(preamble, cases)

    @property
    def sources(self) -> list[str]:
        words = {word for case in self.cases for word in re.findall(r"\w+", case.sql)}
        return [source for source in COLUMNS if source in words]
