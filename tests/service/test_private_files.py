"""No other user of the machine can read a file that holds records or secrets."""

import os
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from api import TRIPS, add_login, add_trips
from checks import wasmill
from rig.machine import WASMILL
from rig.server import Server
from rig.waiting import attempts


@pytest.fixture(autouse=True)
def open_umask():
    usual = os.umask(0)
    yield
    os.umask(usual)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def exposed(folder):
    """Returns a folder, and what is in it, where others have any access."""
    return [path for path in [folder, *folder.rglob("*")] if mode(path) & 0o077]


def run(folder, statements=""):
    script = folder.with_suffix(".sql")
    script.write_text(statements)
    return wasmill("run", script, "--data-dir", folder, "--format", "json")


def test_a_new_data_folder_is_private(tmp_path):
    with Server(tmp_path, None) as server:
        server.ksql(TRIPS)
        add_trips(server, ("Oslo", 5))
        server.upload(Path(__file__), "resources")

    assert exposed(server.data_dir) == []


def test_an_existing_data_folder_becomes_private(tmp_path):
    folder = tmp_path / "data"
    run(folder, f"{TRIPS} INSERT INTO trips VALUES ('Oslo', 5);")
    # The same folder has also served with Kafka.
    run(tmp_path / "other")
    (tmp_path / "other/embedded").rename(folder / "kafka")
    subprocess.run(["chmod", "-R", "a+rwX", folder], check=True)

    assert '"TOTAL":5' in run(folder, "SELECT * FROM fares;")

    assert exposed(folder) == []


@pytest.mark.parametrize(("shared_mode", "neighbours"), [(0o755, ["kafka"]), (0o1777, [])])
def test_a_folder_that_others_use_keeps_its_permissions(tmp_path, shared_mode, neighbours):
    folder = tmp_path / "shared"
    folder.mkdir()
    folder.chmod(shared_mode)
    for name in neighbours:
        (folder / name).mkdir(0o755)
        (folder / f"{name}.txt").touch(0o644)
    before = {path: mode(path) for path in [folder, *folder.iterdir()]}

    run(folder, TRIPS)

    assert {path: mode(path) for path in before} == before
    assert exposed(folder / "embedded") == []


def test_a_temporary_database_is_private():
    with tempfile.TemporaryDirectory() as temporary:
        environment = os.environ | {"TMPDIR": temporary}
        with subprocess.Popen([WASMILL, "run", "-"], stdin=subprocess.PIPE, env=environment):
            for _ in attempts("the database to be made"):
                if list(Path(temporary).glob("*/db/CURRENT")):
                    break
            assert [mode(folder) for folder in Path(temporary).iterdir()] == [0o700]


def test_spools_and_captures_are_private(tmp_path):
    new, old, capture = (tmp_path / name for name in ["new.txt", "old.txt", "capture.json"])
    old.touch(0o666)
    script = tmp_path / "script.sql"
    script.write_text(f"SPOOL 'new.txt'; {TRIPS} SPOOL 'old.txt'; SHOW STREAMS; SPOOL OFF;")

    with Server(tmp_path / "server", None) as server, capture.open("w") as output:
        wasmill("shell", server.url, "--file", script)
        subprocess.run([WASMILL, "capture", "fares", server.url], stdout=output, check=True)

    for file in [new, old, capture]:
        assert "trips" in file.read_text()
        assert mode(file) == 0o600


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o640, 0o640)])
def test_a_file_of_logins_is_open_to_a_group_at_most(tmp_path, before, after):
    logins = tmp_path / "logins"
    logins.touch(before)

    add_login(logins, "sensors", "insert")

    assert mode(logins) == after
