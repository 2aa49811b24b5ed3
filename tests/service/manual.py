"""Reads the code in the manual's pages, and runs it as a reader would."""

import os
import re
import subprocess
from contextlib import contextmanager, suppress

import httpx

from rig.machine import ROOT, WASMILL, free_ports
from rig.waiting import attempts


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


class Guide:
    """Saves a page's files in `folder`, and runs its commands there in turn."""

    def __init__(self, page, folder, variables=None):
        self.folder = folder
        self.url = f"http://127.0.0.1:{free_ports(1)[0]}"
        self.commands = blocks(page, "sh")
        # A file starts with a comment that names it.
        for text in blocks(page, "(?:sql|properties)"):
            (folder / text.split()[1].rstrip(":")).write_text(text)
        (folder / "wasmill").symlink_to(WASMILL)
        self._env = os.environ | {
            "PATH": f"{folder}:{os.environ['PATH']}",
            "WASMILL_URL": self.url,
            "KSQL_LISTENERS": self.url,
            **(variables or {}),
        }

    def run(self, commands):
        command = ["bash", "-ec", commands]
        return subprocess.check_output(command, cwd=self.folder, env=self._env, text=True)

    @contextmanager
    def serving(self, command):
        server = subprocess.Popen(["bash", "-c", f"exec {command}"], cwd=self.folder, env=self._env)
        try:
            for _ in attempts("the server to answer"):
                assert server.poll() is None
                with suppress(httpx.TransportError):
                    httpx.get(f"{self.url}/info", trust_env=False).raise_for_status()
                    break
            yield
        finally:
            server.kill()
            server.wait()
