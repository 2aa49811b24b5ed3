"""DuckDB, holding the same input and told of the conventions that wasmill keeps from ksqlDB."""

import json
import re
from pathlib import Path
from typing import Any

import duckdb

from oracle.history import Write

# Parentheses with up to two more levels within.
CALL = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
CLAUSES = rf"(?:\s+FILTER {CALL})?(?:\s+OVER {CALL})?"
MS = r"(\d+) MILLISECONDS"
WINDOW = r"sales\s+WINDOW"
BY_WINDOW = "GROUP BY WINDOWSTART, WINDOWEND,"

#: What is written otherwise in DuckDB. A case that needs more has a query of its own for it.
SPELLINGS = [
    # The sum of nothing is 0, and a collection of nothing is empty.
    (rf"\bSUM{CALL}{CLAUSES}", r"COALESCE(\g<0>, 0)"),
    (rf"\bTOPK({CALL}{CLAUSES})", r"COALESCE(MAX\1, [])"),
    (rf"\bCOLLECT_LIST({CALL}{CLAUSES})", r"COALESCE(LIST\1, [])"),
    (rf"\bCOLLECT_SET\((\w+)\)({CLAUSES})", r"COALESCE(LIST(DISTINCT \1)\2, [])"),
    # OVER takes rows as they arrive. Of the latest rows, the last to arrive is first.
    (r"ORDER BY ROWTIME DESC", "ORDER BY ms DESC, id DESC"),
    (r"ORDER BY ROWTIME", "ORDER BY id"),
    # Windows are joined to the rows that they hold.
    (rf"{WINDOW} TUMBLING \(SIZE {MS}\)\s+GROUP BY", rf"hopping(\1, \1) {BY_WINDOW}"),
    (rf"{WINDOW} HOPPING \(SIZE {MS}, ADVANCE BY {MS}\) GROUP BY", rf"hopping(\1, \2) {BY_WINDOW}"),
    (rf"{WINDOW} SESSION \({MS}\)\s+GROUP BY", rf"sessions(\1) {BY_WINDOW}"),
    (rf"WITHIN {MS} GRACE PERIOD {MS}\s+ON", r"ON ABS(a.ms - b.ms) <= \1 AND"),
]


def in_duckdb(sql: str) -> str:
    for pattern, spelling in SPELLINGS:
        sql = re.sub(pattern, spelling, sql)
    return sql


class Reference:
    def __init__(self) -> None:
        self.database = duckdb.connect(config={"threads": 1})
        self.database.execute(Path(__file__).with_suffix(".sql").read_text())

    def write(self, write: Write) -> None:
        rows = [{**row, "source": write.source, "deleted": write.deletes} for row in write.rows]
        self.database.execute("INSERT INTO history BY NAME FROM rows_of(?)", [json.dumps(rows)])

    def define(self, name: str, query: str) -> None:
        self.database.execute(f"CREATE VIEW {name} AS {query}")

    def columns(self, query: str) -> list[str]:
        return self.database.sql(query).columns

    def rows(self, query: str) -> list[list[Any]]:
        return [list(row) for row in self.database.execute(query).fetchall()]
