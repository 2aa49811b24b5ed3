"""Runs a script through `wasmill run`."""

import os
import subprocess
import time
from pathlib import Path

from bench.process import Cost
from rig.machine import WASMILL


def run(script: str, folder: Path, *options: str, cores: set[int] | None = None) -> Cost:
    """Returns what the whole process cost. Its rows go to rows.jsonl in `folder`."""
    path = folder / "script.sql"
    path.write_text(script)
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    command = [*pinned, str(WASMILL), "run", str(path), "--format=json", *options]
    before, start = os.times(), time.monotonic()
    with (folder / "rows.jsonl").open("w") as rows:
        subprocess.run(command, stdout=rows, check=True)
    return Cost(sum(os.times()[2:4]) - sum(before[2:4]), time.monotonic() - start)
