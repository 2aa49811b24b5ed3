"""A service's process, which can be killed and started again on the same data."""

import os
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import httpx

from rig.machine import free_ports
from rig.waiting import attempts

# PostgreSQL and OpenSearch refuse to run as root. In this namespace, root's files are nobody's.
UNPRIVILEGED = ["unshare", "--map-user=nobody"] if os.geteuid() == 0 else []

# Starts fast and stays small, at the cost of slower code.
LIGHT_JVM = ["-XX:TieredStopAtLevel=1", "-Xms384m", "-Xmx384m"]


class Daemon(ABC):
    """Listens on loopback for the length of a `with` block, and keeps its files in `folder`."""

    # What ends it at once, and still lets it release what the kernel would not.
    last_signal = signal.SIGKILL

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.log = folder / "output.log"
        self.port, self.second_port = free_ports(2)
        self.environment: Mapping[str, str] = {}

    @abstractmethod
    def command(self) -> Sequence[str | Path]: ...

    @abstractmethod
    def is_ready(self) -> bool: ...

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(self.last_signal)
        self.process.wait()

    def start(self) -> None:
        name = type(self).__name__
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, env={**os.environ, **self.environment}
            )
        try:
            for _ in attempts(f"{name} to answer", seconds=400, pause=0.2):
                if self.process.poll() is not None:
                    raise RuntimeError(f"{name} stopped:\n{self.log.read_text()}")
                if self.is_ready():
                    return
        except BaseException:
            self.__exit__()
            raise

    def kill(self) -> None:
        """Ends the process and its children with SIGKILL, and waits for all of them."""
        pid = self.process.pid
        # So that it starts no more of them.
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)
        # PostgreSQL refuses to start while one is left, as it can be in the middle of a sync.
        for _ in attempts("the children to end"):
            if all(map(_has_ended, children)):
                break
        self.process.kill()
        self.process.wait()


def _has_ended(pid: str) -> bool:
    with suppress(FileNotFoundError, ProcessLookupError):
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    return True


class HttpDaemon(Daemon):
    """Is ready once its `health` path answers."""

    health = "/"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False, verify=False)

    def is_ready(self) -> bool:
        with suppress(httpx.TransportError):
            return self.http.get(self.health).is_success
        return False
