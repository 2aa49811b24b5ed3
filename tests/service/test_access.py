"""Who can reach a server: addresses, web pages, logins, TLS and the cluster's other servers."""

import json
import os
import ssl
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import pexpect
import pytest
from websockets.exceptions import InvalidStatus

from api import PUSH, TRIPS, add_login, add_trips, curl, refusal_to_start, socket
from certificates import STORE_PASSWORD
from checks import eventually, eventually_holds
from rig.machine import WASMILL
from rig.server import Refused, Server
from service import bystander

PASSWORD = "pässword: hunter2"
SHOW = {"ksql": "SHOW TABLES;"}


@contextmanager
def container(folder, environment):
    """Runs a server on a network of its own, and yields what runs a command on that network."""
    script = 'ip link set lo up && echo ready && exec "$0" serve'
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", script, WASMILL]
    environment = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"} | environment
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as server:
        try:
            assert server.stdout.readline() == "ready\n"
            yield server, ["nsenter", "-t", str(server.pid), "-U", "-n", "--preserve-credentials"]
        finally:
            server.kill()


COMPOSE = {"KSQL_LISTENERS": "http://0.0.0.0:8088"}
BY_NAME = ["--resolve", "ksqldb-server:8088:127.0.0.1", "http://ksqldb-server:8088/ksql"]


def test_the_compose_set_up_needs_the_variable_that_its_refusal_names(tmp_path):
    with container(tmp_path, COMPOSE) as (server, _):
        assert server.wait(90) == 1
        assert "WASMILL_OPEN=true" in server.stdout.read()

    with container(tmp_path, COMPOSE | {"WASMILL_OPEN": "true"}) as (_, inside):

        def status(*options):
            return curl(*BY_NAME, "--data", json.dumps(SHOW), *options, inside=inside)[0]

        eventually(status, 200)
        assert status("--http2-prior-knowledge") == 200
        assert status("-H", "Origin: http://other.example") == 403
        # A site that has pointed its own name at the server passes for the same origin.
        assert (
            status("-H", "Origin: http://other.example:8088", "-H", "Host: other.example:8088")
            == 403
        )


def test_with_logins_any_address_will_do_and_by_default_there_is_only_loopback(tmp_path):
    add_login(tmp_path / "logins", "ada", "read", PASSWORD)
    with container(tmp_path, COMPOSE | {"KSQL_WASMILL_LOGINS_FILE": "logins"}) as (_, inside):
        eventually(lambda: curl(*BY_NAME, "--data", json.dumps(SHOW), inside=inside)[0], 401)
        login = ["--user", f"ada:{PASSWORD}"]
        assert curl(*BY_NAME, "--data", json.dumps(SHOW), *login, inside=inside)[0] == 200

    with container(tmp_path, {}) as (_, inside):
        eventually(lambda: curl("http://127.0.0.1:8088/info", inside=inside)[0], 200)
        assert curl("http://127.0.0.2:8088/info", inside=inside)[0] == 0


@pytest.mark.parametrize("version", [1, 2])
def test_a_page_from_another_site_is_refused(tmp_path, version):
    friend = "https://app.example"
    with (
        Server(tmp_path, None, {"access.control.allow.origin": friend}) as server,
        server.client(version) as client,
    ):
        server.ksql(TRIPS)
        for headers, status in [
            ({"origin": server.url}, 200),
            ({"host": "localhost:1"}, 200),
            ({"host": "[::1]:1"}, 200),
            ({"origin": "http://other.example"}, 403),
            ({"origin": "http://127.0.0.1:1"}, 403),
            ({"origin": "null"}, 403),
            ({"origin": f"{friend}.other.example"}, 403),
            ({"host": "other.example"}, 403),
            ({"host": "localhost.other.example", "origin": "http://localhost.other.example"}, 403),
        ]:
            answer = client.post("/ksql", json=SHOW, headers=headers)
            assert answer.status_code == status, headers
            assert "access-control-allow-origin" not in answer.headers
        for method in ["OPTIONS", "POST"]:
            answer = client.request(method, "/ksql", json=SHOW, headers={"origin": friend})
            assert answer.is_success
            assert answer.headers["access-control-allow-origin"] == friend

        for origin in [server.url, friend]:
            with socket(server, PUSH, origin=origin) as messages:
                assert "CITY" in messages.recv(90)
        with (
            pytest.raises(InvalidStatus, match="403"),
            socket(server, PUSH, origin="http://other.example"),
        ):
            pass
        upgrade = {"connection": "upgrade", "upgrade": "websocket", "host": "other.example"}
        with server.client(1) as plain:
            assert plain.get("/ws/query", headers=upgrade).status_code == 403


@pytest.fixture
def logins(tmp_path):
    add_login(tmp_path / "logins", "ada", "write", PASSWORD)
    return tmp_path / "logins"


@pytest.fixture
def server(tmp_path, logins):
    token = add_login(logins, "ci", "manage")
    properties = {"wasmill.logins.file": logins, "authentication.method": "BASIC"}
    properties["authentication.skip.paths"] = "/metrics"
    with Server(
        tmp_path, None, properties, token=token, options=["--log-level", "debug"]
    ) as server:
        server.token = token
        yield server


def test_passwords_and_tokens_let_in_and_are_never_shown(server, logins, ksql_python):
    ksql_python(server.url, api_key="ada", secret=PASSWORD).ksql(TRIPS)
    with server.client(1) as client:
        # A connection that has logged in lends that to no other request.
        for login, status in [
            (("ada", PASSWORD), 200),
            (("ada", PASSWORD + "2"), 401),
            (("ada", ""), 401),
            (("ci", PASSWORD), 401),
            ((PASSWORD, "ada"), 401),
            (("ada", PASSWORD), 200),
        ]:
            assert client.get("/info", auth=login).status_code == status, login
        del client.headers["authorization"]
        assert client.get("/info").headers["www-authenticate"].startswith("Basic")
        assert client.get("/info", params={"access_token": server.token}).status_code == 401
        assert client.get("/metrics").status_code == 200
    with socket(server, PUSH, parameters={"access_token": server.token}) as messages:
        assert "CITY" in messages.recv(90)

    assert stat.S_IMODE(logins.stat().st_mode) == 0o600
    log = server.log.read_text()
    assert "a login failed" in log
    assert 'user="ada"' in log
    for text in [log, logins.read_text(), json.dumps(server.ksql("SHOW PROPERTIES;"))]:
        assert "hunter2" not in text
        assert server.token not in text


def test_secrets_in_statements_are_not_shown(server):
    connector = "CREATE SINK CONNECTOR c WITH ('connection.password' = '${pw}' oops);"
    with server.client() as client:
        for request in [
            {"ksql": "DEFINE db_password = 'hunter2'; SHOW VARIABLES;"},
            {"ksql": "SET 'ksql.functions.f.secret' = 'hunter2'; SHOW PROPERTIES;"},
            {"ksql": "SET 'ssl.key.password' = 'hunter2';"},
            {"ksql": connector, "sessionVariables": {"pw": "hunter2"}},
            {"ksql": connector.replace(" oops", "").replace("${pw}", "hunter2")},
            {"ksql": "", "streamsProperties": "ssl.key.password=hunter2"},
        ]:
            answer = client.post("/ksql", json=request).text
            assert "[hidden]" in answer
            assert "hunter2" not in answer
    with pytest.raises(Refused, match="wasmill's own"):
        server.pull("PRINT '_wasmill-default_catalog' FROM BEGINNING LIMIT 1;")
    assert "hunter2" not in server.log.read_text()


def test_a_password_is_hashed_once_however_many_connections_show_it(server):
    def cpu_ticks_of(password, requests, status):
        def ticks():
            fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
            return int(fields[13]) + int(fields[14])

        def log_in(_):
            with server.client(1) as client:
                assert client.get("/info", auth=("ada", password)).status_code == status

        before = ticks()
        with ThreadPoolExecutor(10) as threads:
            list(threads.map(log_in, range(requests)))
        return ticks() - before

    # Each wrong password costs a hash, even once the right one is known.
    assert cpu_ticks_of(PASSWORD, 100, 200) * 3 < cpu_ticks_of("wrong", 100, 401)


def test_the_file_of_logins_is_followed(server, logins):
    with server.client(1) as client:

        def status(password):
            return client.get("/info", auth=("ada", password)).status_code

        assert status(PASSWORD) == 200
        add_login(logins, "ada", "read", "another password")
        eventually(lambda: status(PASSWORD), 401)
        assert status("another password") == 200

        kept = logins.read_text()
        # Not by writing it anew, or the server could catch it empty and keep that.
        with logins.open("a") as file:
            file.write("bob read hunter2\n")
        eventually(lambda: "line 3" in server.log.read_text(), True)
        assert status("another password") == client.get("/info").status_code == 200
        assert "hunter2" not in server.log.read_text()

        logins.write_text("".join(line for line in kept.splitlines(True) if line.startswith("ada")))
        eventually(lambda: client.get("/info").status_code, 401)


def test_a_password_is_asked_for_twice_and_not_shown(server, logins):
    terminal = pexpect.spawn(
        str(WASMILL), ["add-login", str(logins), "bob", "read"], encoding="utf-8", timeout=90
    )
    for prompt in ["Password: ", "Once more: "]:
        terminal.expect(prompt)
        assert "hunter2" not in terminal.before
        terminal.send(f"{PASSWORD}x\x7f\r")
    assert "hunter2" not in terminal.read()
    assert terminal.wait() == 0
    with server.client() as client:
        eventually(lambda: client.get("/info", auth=("bob", PASSWORD)).status_code, 200)


def trusting(certificates, identity=None):
    context = ssl.create_default_context(cafile=certificates["authority.crt"])
    if identity:
        context.load_cert_chain(certificates[f"{identity}.crt"], certificates[f"{identity}.key"])
    return context


def stores(certificates):
    """The broker's certificate is for 127.0.0.1, and so will do for a server."""
    return {
        "ssl.keystore.location": certificates["broker.pem"],
        "ssl.truststore.location": certificates["trust.p12"],
        "ssl.truststore.password": STORE_PASSWORD,
    }


def test_tls_carries_both_versions_and_the_websocket(tmp_path, certificates):
    properties = stores(certificates) | {"ssl.enabled.protocols": "TLSv1.3"}
    with Server(tmp_path, None, properties, tls=trusting(certificates)) as server:
        server.ksql(TRIPS)
        url, trust = f"{server.url}/info", ["--cacert", certificates["authority.crt"]]
        for version in ["1.1", "2"]:
            _, answer = curl(url, *trust, f"--http{version}", "--include")
            assert answer.startswith(f"HTTP/{version} 200")
        with socket(server, PUSH, ssl=trusting(certificates)) as messages:
            assert "CITY" in messages.recv(90)
        assert curl(url, *trust, "--tls-max", "1.2")[0] == 0
        assert curl(url.replace("https", "http"))[0] == 0


def test_tls_can_ask_for_a_certificate(tmp_path, certificates):
    properties = stores(certificates) | {"ssl.client.authentication": "REQUIRED"}
    with Server(tmp_path, None, properties, tls=trusting(certificates, "client")) as server:
        assert server.ksql("SHOW TABLES;")
        for identity in [None, "stranger"]:
            with pytest.raises(httpx.TransportError):
                httpx.get(
                    f"{server.url}/info", verify=trusting(certificates, identity), trust_env=False
                )


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"authentication.method": "BASIC"}, "wasmill add-login"),
        ({"authentication.method": "BEARER"}, "cannot honour"),
        ({"authentication.roles": "admin"}, "cannot honour"),
        ({"authentication.skip.paths": "/ksql"}, "can have only"),
        ({"ksql.security.extension.class": "hunter2"}, "cannot honour"),
        ({"ksql.access.validator.enable": "on"}, "cannot honour"),
        ({"ksql.udfs.enabled": "false"}, "cannot honour"),
        ({"ksql.internal.listener": "https://127.0.0.1:0"}, "cannot honour"),
        ({"wasmill.login.file": "logins"}, "cannot honour"),
        ({"wasmill.logins.file": "absent"}, "cannot read the logins"),
        ({"ssl.client.authentication": "REQUIRED"}, "https:// listener"),
        ({"ssl.keystore.password": "hunter2"}, "does nothing without"),
    ],
)
def test_a_security_setting_that_cannot_be_honoured_stops_the_start(tmp_path, properties, cause):
    refusal = refusal_to_start(tmp_path, properties)
    assert cause in refusal
    assert "hunter2" not in refusal


def test_a_listener_with_tls_is_never_served_without_it(tmp_path, certificates):
    https = {"KSQL_LISTENERS": "https://127.0.0.1:0"}
    assert "needs 'ssl.keystore" in refusal_to_start(
        tmp_path, {}, ["--listen", "127.0.0.1:0"], https
    )
    ciphers = stores(certificates) | {"ssl.cipher.suites": "TLS_AES_128_GCM_SHA256"}
    assert "cannot honour" in refusal_to_start(tmp_path, ciphers, (), https)
    jaas = {"KSQL_OPTS": "-Xmx1g -Djava.security.auth.login.config=jaas"}
    assert "cannot honour" in refusal_to_start(tmp_path, {}, (), jaas)


def test_servers_prove_themselves_to_each_other(service, logins, certificates):
    token = add_login(logins, "ci", "manage")
    properties = stores(certificates) | {"wasmill.logins.file": logins, "ssl.client.auth": "true"}
    secure = partial(Server, token=token, tls=trusting(certificates, "client"))
    servers = [service.add(secure, properties) for _ in range(2)]
    servers[0].ksql(TRIPS)
    add_trips(servers[1], ("Oslo", 1), ("Oslo", 2))
    other = bystander(servers, "fares")
    eventually_holds(other, "SELECT * FROM fares;", [["Oslo", 3]])

    [host] = [server for server in servers if server is not other]
    with host.client() as client, other.client() as watcher:
        assert 'path="/cluster/rows",status="2xx"' in client.get("/metrics").text
        # What a server announces in Kafka is not what it shows to the others.
        announced = next(iter(service.broker.read(f"_wasmill-{service.id}servers")))
        for key in [token, json.loads(announced.value())["key"]]:
            login = {"authorization": f"Bearer {key}"}
            assert client.post("/cluster/rows", headers=login).status_code == 403

        def statistics():
            return other.ksql("DESCRIBE fares EXTENDED;")[0]["sourceDescription"]["statistics"]

        eventually(
            lambda: "input-lag: 0 " in statistics() and "total-messages: 0" not in statistics(),
            True,
        )

        def alive():
            hosts = watcher.get("/clusterStatus").json()["clusterStatus"]
            return {f"https://{name}": status["hostAlive"] for name, status in hosts.items()}

        assert alive() == {host.url: True, other.url: True}
        host.kill()
        eventually(alive, {host.url: False, other.url: True})
