"""Reads what an engine wrote, and compares it with DuckDB's result."""

import json
from collections.abc import Iterable
from pathlib import Path

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from bench.workload import Inputs, Workload, WrongResults
from rig.broker import Broker


def columns(relation: DuckDBPyRelation) -> dict[str, str]:
    """Returns the types of the columns, by the names that they have in JSON."""
    types = [str(each).replace("HUGEINT", "BIGINT") for each in relation.types]
    return {name.upper(): kind for name, kind in zip(relation.columns, types, strict=True)}


def compare(name: str, expected: DuckDBPyRelation, actual: DuckDBPyRelation) -> int:
    """Returns the number of rows, if the two have the same ones."""
    # Sums of doubles vary with the order of their terms, and a collected list has no order.
    forms = {"DOUBLE": '"{}"::FLOAT', "VARCHAR[]": 'list_sort("{}")'}
    plain = ", ".join(
        forms.get(kind, f'"{{}}"::{kind}').format(column) + f' AS "{column}"'
        for column, kind in columns(expected).items()
    )
    expected, actual = expected.project(plain), actual.project(plain)
    digest = _digest(expected)
    if not digest[0]:
        raise WrongResults(f"{name} has no rows to check; it needs a larger input")
    if _digest(actual) != digest:
        # DuckDB's `except_` keeps duplicates, so a row that is given twice shows too.
        faults = {"lacks": expected.except_(actual), "has": actual.except_(expected)}
        found = [
            f"{fault} {len(rows):,} rows such as {rows.limit(1).fetchall()[0]}"
            for fault, rows in faults.items()
            if len(rows)
        ]
        raise WrongResults(f"{name} {', and '.join(found)}")
    return digest[0]


def _digest(rows: DuckDBPyRelation) -> tuple[int, int]:
    [(count, hashes)] = rows.aggregate("count(*), sum(hash(*COLUMNS(*)))").fetchall()
    return count, hashes


def check_file(name: str, database: DuckDBPyConnection, query: str, rows: Path) -> int:
    """Returns the number of JSON `rows`, if they are the result of `query`."""
    expected = database.sql(query)
    return compare(name, expected, database.read_json(str(rows), columns=columns(expected)))


def check_topic(
    name: str, workload: Workload, inputs: Inputs, broker: Broker, topic: str, is_table: bool
) -> None:
    """Raises unless the topic's committed records, or a table's last for each key, are right."""
    records: Iterable[tuple[bytes, bytes | None]]
    records = ((each.key() or b"", each.value()) for each in broker.read(topic))
    path = inputs.folder / "output.jsonl"
    sample = b"", b"{}"
    with path.open("wb") as file:
        for key, value in dict(records).items() if is_table else records:
            if value:
                file.write(b'{"k":"%s","v":%s}\n' % (key.hex().encode(), value))
                sample = key, value

    expected = inputs.expected(workload)
    types = columns(expected)
    fields = ", ".join(f'"{column}" {kind}' for column, kind in types.items())
    rows = inputs.database.read_json(str(path), columns={"k": "TEXT", "v": f"STRUCT({fields})"})
    in_key = {column: kind for column, kind in types.items() if column not in json.loads(sample[1])}
    places = {column: f'v."{column}"' for column in types} | _key_columns(in_key, sample[0])
    compare(name, expected, rows.project(", ".join(f'{p} AS "{c}"' for c, p in places.items())))


def _key_columns(types: dict[str, str], sample: bytes) -> dict[str, str]:
    """Returns how to get each of these columns from `k`, which has in hex a key like `sample`."""
    # A key ends with its window's start, after the end if it is a session's.
    bounds = [column for column in ["WINDOWSTART", "WINDOWEND"] if column in types]
    own = f"k[:{-16 * len(bounds) - 1}]"
    binary = {
        "VARCHAR": f"decode(unhex({own}))",
        "BIGINT": f"('0x' || {own})::BIGINT",
        "DOUBLE": f"unhex({own})::BIT::DOUBLE",
    }
    in_json = sample.startswith(b"{")
    places = {
        c: f"(decode(unhex({own})) ->> '{c}')" if in_json else binary[types[c]] for c in types
    }
    for n, column in enumerate(bounds):
        places[column] = f"('0x' || k[{-16 * n - 16}:{-16 * n - 1}])::BIGINT"
    return places
