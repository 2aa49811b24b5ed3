"""Nexmark's events, and the names of its queries."""

import subprocess
from pathlib import Path

import duckdb

from rig.machine import program

FOLDER = Path(__file__).parent
QUERIES = sorted((path.stem for path in FOLDER.glob("queries/*.sql")), key=lambda q: int(q[1:]))
KINDS = ["person", "auction", "bid"]
# Ten seconds before 07:00 UTC, so that the events are of two parts of the day.
START_MS = 1_767_250_790_000


def generate(database: duckdb.DuckDBPyConnection, folder: Path, events: int, rate: int) -> None:
    """Makes a file in `folder` and a table in `database` for each kind."""
    # It is built from this folder, into the one that the binary's link leads to.
    generator = program("nexmark")
    options = [f"--events={events}", f"--rate={rate}", f"--start={START_MS}"]
    subprocess.run([generator, folder, *options], check=True)
    for kind in KINDS:
        database.read_json(str(folder / f"{kind}.jsonl")).to_table(kind)
