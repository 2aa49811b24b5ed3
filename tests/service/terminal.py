"""A program on a pseudo-terminal, and the screen that a person would see there."""

import os

import pexpect
import pyte

from rig.machine import WASMILL
from rig.waiting import attempts

PROMPT = "wasmill>"
ENTER, TAB, UP, CTRL_C, CTRL_D, CTRL_R = "\r", "\t", "\x1b[A", "\x03", "\x04", "\x12"


class Terminal:
    """Runs `wasmill shell` in `folder`, which is its home too, for the length of a `with` block."""

    def __init__(self, folder, *arguments, columns=80, env=None):
        self.screen = pyte.Screen(columns, 60)
        self.received = b""
        self._stream = pyte.ByteStream(self.screen)
        inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        self.process = pexpect.spawn(
            str(WASMILL),
            ["shell", *map(str, arguments)],
            cwd=folder,
            env=inherited | {"TERM": "xterm-256color", "WASMILL_HOME": str(folder)} | (env or {}),
            dimensions=(self.screen.lines, columns),
        )
        self.process.delaybeforesend = None
        # The editor asks where the cursor is.
        self.screen.write_process_input = self.process.send

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # pytest shows this only for a test that failed.
        print(self.text)
        self.process.close(force=True)

    @property
    def lines(self):
        return self.text.splitlines()

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait(self, what, holds):
        for _ in attempts(what, pause=0):
            try:
                output = self.process.read_nonblocking(1 << 16, timeout=0.05)
            except (pexpect.TIMEOUT, pexpect.EOF):
                output = b""
            self.received += output
            self._stream.feed(output)
            if holds():
                return

    def shows(self, text):
        self.wait(f"the screen to show {text!r}", lambda: text in self.text)

    def cursor_is_after(self, text):
        def before_cursor():
            *above, line = self.screen.display[: self.screen.cursor.y + 1]
            return "".join(above) + line[: self.screen.cursor.x]

        self.wait(f"the cursor to follow {text!r}", lambda: before_cursor().endswith(text))

    def is_ready(self):
        self.cursor_is_after(f"{PROMPT} ")

    def type(self, keys):
        self.process.send(keys)

    def start(self, statement):
        """Enters a line on an empty screen."""
        self.is_ready()
        self.type("\x0c")
        self.wait("an empty screen", lambda: self.text == PROMPT)
        self.type(statement)
        self.cursor_is_after(statement)
        self.type(ENTER)

    def run(self, statement):
        """Enters a line, and returns the lines that it prints."""
        self.start(statement)
        self.is_ready()
        typed = -(-len(f"{PROMPT} {statement}") // self.screen.columns)
        return self.lines[typed:-1]

    def discard(self):
        self.type(CTRL_C)
        self.is_ready()

    def colour_of(self, word):
        row = max(at for at, line in enumerate(self.screen.display) if word in line)
        return self.screen.buffer[row][self.screen.display[row].index(word)].fg

    def exit_status(self):
        self.wait("the shell to end", lambda: not self.process.isalive())
        return self.process.exitstatus
