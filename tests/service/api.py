"""A stream and a table for the tests of the HTTP API, and the clients that several of them use."""

import json
import os
import subprocess
from urllib.parse import urlencode

from websockets.sync.client import connect

from rig.machine import WASMILL
from rig.properties import write_properties

V1 = "application/vnd.ksql.v1+json"
DELIMITED = "application/vnd.ksqlapi.delimited.v1"

TRIPS = """
    CREATE STREAM trips (city STRING KEY, fare INT)
      WITH (KAFKA_TOPIC = 'trips', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
    CREATE TABLE fares AS SELECT city, SUM(fare) AS total FROM trips GROUP BY city;
"""
PUSH = "SELECT * FROM trips EMIT CHANGES;"


def add_trips(server, *trips):
    server.insert("trips", [{"city": city, "fare": fare} for city, fare in trips])


def socket(server, query, properties=None, parameters=None, **options):
    request = json.dumps({"ksql": query, "streamsProperties": properties or {}})
    parameters = urlencode({"request": request, **(parameters or {})})
    return connect(
        f"ws{server.url.removeprefix('http')}/ws/query?{parameters}", proxy=None, **options
    )


def curl(*arguments, inside=()):
    """Returns the status and the body of a response, or 0 and curl's complaint."""
    options = ["--silent", "--show-error", "--noproxy", "*", "--write-out", "\n%{http_code}"]
    command = [*inside, "curl", *options, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)
    body, status = done.stdout.rsplit("\n", 1)
    return int(status), body + done.stderr


def push_queries(server):
    [answer] = server.ksql("SHOW QUERIES;")
    return [query["id"] for query in answer["queries"] if query["queryType"] == "PUSH"]


def add_login(file, name, roles, password=None):
    """Gives a login this password, or else a token, which it returns."""
    command = [WASMILL, "add-login", file, name, roles, *([] if password else ["--token"])]
    return subprocess.check_output(command, input=f"{password}\n", text=True).strip()


def refusal_to_start(folder, properties=None, options=(), environment=None):
    """Returns what a server says as it refuses to start."""
    write_properties(folder / "refused.properties", properties or {})
    command = [WASMILL, "serve", "--data-dir", folder / "data", *options]
    command += ["--config", folder / "refused.properties"]
    environment = os.environ | {"KSQL_LISTENERS": "http://127.0.0.1:0"} | (environment or {})
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=90)
    assert done.returncode == 1, done.stderr
    return done.stderr
