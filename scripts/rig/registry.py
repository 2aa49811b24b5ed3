"""A real OCI registry on loopback, which asks for a login."""

import json
import shutil
from pathlib import Path

from rig.daemon import HttpDaemon
from rig.machine import CACHE

ORAS = shutil.which("oras") or CACHE / "oras/bin/oras"
PROGRAM = shutil.which("docker-registry") or CACHE / "registry/usr/bin/docker-registry"

USER, PASSWORD = "tester", "correct-horse"
# The password's bcrypt hash at the lowest cost, since the registry checks it for every request.
HASH = "$2b$04$3h0EJ8JXsapKD3abka36H.gRDVaPiJGkYpQmHdkaZusf4gOo4T.sS"


class Registry(HttpDaemon):
    """Keeps its content in `storage`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.host = f"127.0.0.1:{self.port}"
        self.storage = folder / "storage"

        (folder / "htpasswd").write_text(f"{USER}:{HASH}\n")
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.storage)}},
            "http": {"addr": self.host},
            "auth": {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}},
        }
        (folder / "config.json").write_text(json.dumps(config))

    def command(self) -> list[str | Path]:
        return [PROGRAM, "serve", self.folder / "config.json"]
