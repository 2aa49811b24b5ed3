"""Reads the code in the manual's pages, and runs it as a reader would."""

import os
import re
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pexpect

from rig.machine import ROOT, WASMILL, free_ports
from rig.waiting import attempts


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def adapted(text, replacements):
    """Puts a test's own addresses and passwords in place of those shown, which must be there."""
    for shown, own in replacements.items():
        assert shown in text
        text = text.replace(shown, str(own))
    return text


class Guide:
    """Saves a page's files in `folder`, and runs its commands there in turn.

    Commands that name no server mean the one at `url`. With `tls`, that is https.
    """

    def __init__(self, page, folder, variables=None, tls=None):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.address = f"127.0.0.1:{free_ports(1)[0]}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self.commands = blocks(page, "sh")
        for text in blocks(page, "(?:sql|properties)"):
            # A file starts with a comment that names it.
            if name := re.match(r"(?:--|#) ([\w-]+\.\w+)", text):
                (folder / name[1]).write_text(text)
        (folder / "wasmill").symlink_to(WASMILL)
        self._tls = tls
        self.variables = {
            "PATH": f"{folder}:{os.environ['PATH']}",
            "WASMILL_URL": self.url,
            "KSQL_LISTENERS": self.url,
            "no_proxy": "*",
            **(variables or {}),
        }

    def run(self, commands):
        return subprocess.check_output(_bash(commands), **self._place(), text=True)

    def run_typing(self, commands, answers):
        """Runs commands on a terminal, answers each prompt in turn, and returns what follows."""
        program, *arguments = _bash(commands)
        options = {"encoding": "utf-8", "timeout": 90}
        with pexpect.spawn(program, arguments, **self._place(), **options) as terminal:
            for prompt, answer in answers.items():
                terminal.expect_exact(prompt)
                terminal.sendline(answer)
            printed = terminal.read()
            assert terminal.wait() == 0, printed
        return printed

    @contextmanager
    def running(self, command, **options):
        """Gives the process of a command that goes on until the end of a `with` block."""
        with subprocess.Popen(_bash(f"exec {command}"), **self._place(), **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def serving(self, command):
        with self.running(command) as server:
            for _ in attempts("the server to answer"):
                assert server.poll() is None
                with suppress(httpx.TransportError):
                    health = f"{self.url}/healthcheck"
                    if httpx.get(health, verify=self._tls or False, trust_env=False).is_success:
                        break
            yield

    def _place(self):
        return {"cwd": self.folder, "env": os.environ | self.variables}


def _bash(commands):
    return ["bash", "-o", "pipefail", "-ec", commands]
