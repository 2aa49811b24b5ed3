"""Steps that several tests take, each of which fails the test if it goes wrong."""

import subprocess
import time

import pytest

from rig.machine import WASMILL
from rig.server import Refused
from rig.waiting import attempts

on_embedded_only = pytest.mark.parametrize("server", ["embedded"], indirect=True)
on_kafka_only = pytest.mark.parametrize("server", ["kafka"], indirect=True)


def attempt(*arguments, **options):
    """Runs a command that may fail."""
    return subprocess.run([WASMILL, *arguments], capture_output=True, text=True, **options)


def wasmill(*arguments):
    """Runs a command that must succeed, and returns its standard output."""
    done = attempt(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def register(server, name, module):
    server.ksql(f"CREATE FUNCTION {name} LANGUAGE WASM FROM '{server.upload(module)}';")


def eventually(read, expected):
    """Waits for `read()` to return `expected`: results follow their input by a commit or more."""
    actual = None
    try:
        for _ in attempts("the expected result", pause=0.2):
            try:
                actual = read()
            except Refused as refusal:
                # A table can't be read while it is being restored; a bad request stays bad.
                if refusal.status == 400:
                    raise
                actual = refusal
            if actual == expected:
                return
    except TimeoutError:
        pass
    assert actual == expected


def eventually_holds(server, query, rows):
    """Waits for a pull query to return exactly these rows, in any order."""
    eventually(lambda: sorted(server.pull(query)), sorted(rows))


def an_hour_ago():
    """A time, on the hour, for records that a broker must not delete as old or refuse as future."""
    return (int(time.time()) // 3600 - 1) * 3_600_000
