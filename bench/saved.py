"""Measurements kept outside the checkout, for as long as what they measured is the same."""

import hashlib
import json
from pathlib import Path

from bench.measure import Outcome
from bench.workload import FOLDER, Size, Workload
from rig.machine import CACHE, WASMILL

SAVED = CACHE / "measurements"
METHOD = [
    *(f"{module}.py" for module in ["engines", "measure", "process", "workload"]),
    *["examples/inputs/*.sql", "*/sources.sql", "nexmark/events.py", "nexmark/src/*.rs"],
]


def path(engine: str, workload: Workload, size: Size, runs: int) -> Path:
    """Returns a file whose name changes with the engine, its query, the input and the method."""
    files = [file for pattern in METHOD for file in FOLDER.glob(pattern)]
    if engine == "wasmill":
        own = [workload.sql("queries"), WASMILL.stat().st_size, WASMILL.stat().st_mtime]
    else:
        own = [workload.sql("flink")] if engine == "flink" else []
        files += [FOLDER / "java.py", FOLDER / "flink.py"]
        for part in ["shared", engine.removeprefix("kafka-")]:
            files += FOLDER.glob(f"peers/{part}/**/*.*")
    count = size.events if workload.folder.name == "nexmark" else size.records
    sources = repr([own, [file.read_bytes() for file in sorted(files)]])
    digest = hashlib.sha256(sources.encode()).hexdigest()[:12]
    return SAVED / f"{engine}-{workload.name}-{count}x{runs}-{digest}.json"


def read(file: Path) -> Outcome | None:
    return Outcome(**json.loads(file.read_text())) if file.exists() else None


def write(file: Path, outcome: Outcome) -> None:
    SAVED.mkdir(exist_ok=True)
    file.write_text(json.dumps(outcome._asdict()))
