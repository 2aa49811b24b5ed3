"""Where things are on this machine: the checkout, the installed tools and free ports."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wasmill"
BUILT = ROOT / "target/release/wasmill"
WASMILL = Path(os.environ.get("WASMILL_BIN") or BUILT).absolute()


def program(part: str) -> Path:
    """Returns what is built from bench/PART, into the folder that the binary's link leads to."""
    return BUILT.resolve().with_name(f"bench-{part}")


def free_ports(count: int) -> list[int]:
    """Returns distinct loopback ports that nothing listens on."""
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]
