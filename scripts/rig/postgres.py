"""A PostgreSQL server of one's own."""

import shutil
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psycopg

from rig.daemon import UNPRIVILEGED, Daemon
from rig.machine import CACHE

OWNER = "owner"
# It may only read, and so cannot see what other users' sessions are doing.
READER = "reader"
PASSWORD = "reader-hunter2"


def program(name: str) -> Path:
    """Finds one of PostgreSQL's programs, where scripts/install looks for them or puts them."""
    on_path = shutil.which("initdb")
    folders = [Path(on_path).resolve().parent] if on_path else []
    folders += [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        CACHE / "postgres/bin",
    ]
    return next(folder / name for folder in folders if (folder / "initdb").exists())


class Postgres(Daemon):
    """Lets `OWNER` in with no password, and `READER` with `PASSWORD`."""

    last_signal = signal.SIGQUIT

    def __init__(self, folder: Path, settings: Mapping[str, object] | None = None) -> None:
        super().__init__(folder)
        self._data = folder / "data"
        self._settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "timezone": "UTC",
            **(settings or {}),
        }
        options = ["--username", OWNER, "--no-sync", "--encoding=UTF8", "--no-locale"]
        initdb: list[str | Path] = [*UNPRIVILEGED, program("initdb"), *options, "--auth=trust"]
        subprocess.run([*initdb, self._data], check=True, stdout=subprocess.DEVNULL)
        rules = f"host all {OWNER} samehost trust\nhost all all samehost scram-sha-256\n"
        (self._data / "pg_hba.conf").write_text(rules)

    def command(self) -> list[str | Path]:
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        return [*UNPRIVILEGED, program("postgres"), "-D", self._data, *settings]

    def is_ready(self) -> bool:
        with suppress(psycopg.OperationalError), self.connect():
            return True
        return False

    def address(self, database: str = "postgres") -> str:
        """Returns where `OWNER` reaches a database, for psql."""
        return f"postgresql://{OWNER}@127.0.0.1:{self.port}/{database}?sslmode=disable"

    def jdbc_url(self, database: str) -> str:
        return f"jdbc:postgresql://127.0.0.1:{self.port}/{database}"

    def connect(self, database: str = "postgres") -> psycopg.Connection:
        """Returns a session in which each statement commits, until one says BEGIN."""
        return psycopg.connect(self.address(database), autocommit=True)

    def create_database(self, name: str) -> None:
        """Makes a database, all of whose tables `READER` may read."""
        with self.connect() as session:
            with suppress(psycopg.errors.DuplicateObject):
                session.execute(
                    f"CREATE USER {READER} PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data"
                )
            session.execute(f"CREATE DATABASE {name}")
