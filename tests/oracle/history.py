"""Seeded input: rows, updates and deletes, as statements for wasmill and as tables for DuckDB."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

Row = dict[str, int | str | None]

SOURCES = """
CREATE STREAM sales (id INT, ms BIGINT, shop STRING, item STRING, amount INT)
  WITH (KAFKA_TOPIC = 'sales', FORMAT = 'JSON', TIMESTAMP = 'ms');
CREATE STREAM refunds (id INT, ms BIGINT, shop STRING, item STRING, amount INT)
  WITH (KAFKA_TOPIC = 'refunds', FORMAT = 'JSON', TIMESTAMP = 'ms');
CREATE TABLE parts (part INT PRIMARY KEY, id INT, ms BIGINT, shop STRING, item STRING, amount INT,
  spare INT) WITH (KAFKA_TOPIC = 'parts', PARTITIONS = 3, FORMAT = 'JSON', TIMESTAMP = 'ms');
CREATE TABLE stock (shop STRING PRIMARY KEY, item STRING PRIMARY KEY, id INT, ms BIGINT, amount INT)
  WITH (KAFKA_TOPIC = 'stock', FORMAT = 'JSON', TIMESTAMP = 'ms');
"""

COLUMNS = {
    "sales": ["id", "ms", "shop", "item", "amount"],
    "refunds": ["id", "ms", "shop", "item", "amount"],
    "parts": ["part", "id", "ms", "shop", "item", "amount", "spare"],
    "stock": ["shop", "item", "id", "ms", "amount"],
}
KEYS = {"parts": ["part"], "stock": ["shop", "item"]}

SHOPS = ["north", "south", "west"]
ITEMS = ["tea", "teapot", "jam", "oil", "rye", "salt"]


@dataclass(frozen=True)
class Pace:
    """How event time moves."""

    start: int = 0
    #: The milliseconds in a tick. Rows are a few ticks apart, with a long pause now and then.
    tick: int = 1
    #: By how many ticks a stream's row can be older than one before it.
    disorder: int = 0


@dataclass(frozen=True)
class Write:
    """What one statement writes."""

    source: str
    rows: list[Row]
    deletes: bool = False

    def statement(self, folder: Path) -> str:
        first = self.rows[0]
        if self.deletes:
            keys = (
                " AND ".join(equals(row, key) for key in KEYS[self.source]) for row in self.rows
            )
            return f"DELETE FROM {self.source} WHERE {' OR '.join(keys)};"
        if len(self.rows) == 1:
            values = ", ".join(literal(first[column]) for column in COLUMNS[self.source])
            return f"INSERT INTO {self.source} VALUES ({values});"
        file = folder / f"{first['id']}.jsonl"
        rows = ({column: row[column] for column in COLUMNS[self.source]} for row in self.rows)
        file.write_text("\n".join(map(json.dumps, rows)))
        return f"COPY {self.source} FROM '{file}';"


def literal(value: int | str | None) -> str:
    return "NULL" if value is None else repr(value)


def equals(row: Row, column: str) -> str:
    return f"{column} {'IS' if row[column] is None else '='} {literal(row[column])}"


class History:
    """Makes up writes. Each row's `id` is its place in the order of arrival."""

    def __init__(self, seed: int, sources: list[str], pace: Pace) -> None:
        self.random, self.sources, self.pace = Random(seed), sources, pace
        self.now = pace.start
        self.count = 0
        self.parts = self.random.choice([40, 300])

    def chapter(self) -> list[Write]:
        """Three writes to each source, from one row to many."""
        random, writes = self.random, []
        turns = [(source, size) for source in self.sources for size in self.sizes(source)]
        for source, size in random.sample(turns, len(turns)):
            writes.append(Write(source, list(self.rows(source, size))))
            # A tombstone counts at the time of its table's last row, so it follows one directly.
            if source in KEYS and random.random() < 0.8:
                keys = self.parts if source == "parts" else len(SHOPS) * len(ITEMS)
                count = random.choice([1, keys // 10, keys // 2])
                writes.append(Write(source, list(self.rows(source, count)), deletes=True))
        return writes

    def sizes(self, source: str) -> list[int]:
        large = self.random.randint(10, 30) if source == "stock" else self.random.randint(80, 250)
        return [1, self.random.randint(2, 20), large]

    def rows(self, source: str, count: int) -> Iterator[Row]:
        random, tick = self.random, self.pace.tick
        # Rows of two statements never tie, so a backlog is merged in the order of arrival.
        self.now += 1
        # A write has many ties, or few, or a trend that keeps changing the extremes of a frame.
        spread, trend = random.choice([(3, 0), (1000, 0), (3, 1), (3, -1)])
        nulls = random.choice([0.1, 0.1, 0.1, 0.9])
        for at in range(count):
            self.count += 1
            self.now += tick * (random.randint(10, 60) if random.random() < 0.04 else 0)
            self.now += tick * random.choice([0, 0, 1, 2, 3])
            lag = 0 if source in KEYS else tick * random.randint(0, self.pace.disorder)
            amount = random.randint(-spread, spread) + trend * at
            yield {
                "id": self.count,
                "ms": max(0, self.now - lag),
                "shop": random.choice(SHOPS),
                "item": random.choice([*ITEMS, None]),
                "amount": None if random.random() < nulls else amount,
                "part": random.randrange(self.parts),
                "spare": random.choice([None, *random.sample(range(self.parts), 4)]),
            }
