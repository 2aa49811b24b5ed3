"""Statements about connectors, Kafka Connect, whole pipelines under faults, and their examples."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import psycopg
import pytest

from checks import eventually, eventually_holds, on_embedded_only, wasmill
from connectors import SINK, SOURCE, create, logged, sink, task, trouble
from deployment import Deployment, history
from rig.connect import KafkaConnect
from rig.machine import ROOT, free_ports
from rig.postgres import PASSWORD
from rig.server import EARLIEST, Refused, Server
from rig.waiting import attempts
from service import outcome

ORDERS = "CREATE TABLE orders (id BIGSERIAL PRIMARY KEY, n INT UNIQUE);"


def listed(server, kind=""):
    [answer] = server.ksql(f"SHOW {kind} CONNECTORS;")
    return [tuple(each.values()) for each in answer["connectors"]]


def nowhere():
    return f"http://127.0.0.1:{free_ports(1)[0]}"


def load(database, first, last):
    """Adds the orders of these numbers that are missing, and goes on through a database's crash."""
    rows = f"INSERT INTO orders (n) SELECT generate_series({first}, {last}) ON CONFLICT DO NOTHING"
    for _ in attempts("the database to take rows", seconds=300):
        with suppress(psycopg.OperationalError):
            return database.run(rows)
    return None


def indexed_numbers(index):
    return sorted(document["n"] for document in index.documents("orders").values())


@on_embedded_only
def test_the_statements_answer_as_ksqldb_does(server, database, index):
    database.run(ORDERS)
    source = database.source(name="`my-source`")

    [created] = server.ksql(source)
    server.ksql("CREATE STREAM orders (n INT) WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON');")
    server.ksql(sink(index.url, "orders"))

    assert (created["@type"], created["warnings"]) == ("connector_info", [])
    assert created["info"]["config"]["connection.password"] == "[hidden]"
    assert created["info"]["tasks"] == [{"connector": "my-source", "task": 0}]
    running = "RUNNING (1/1 tasks RUNNING)"
    both = [("DST", "sink", SINK, running), ("my-source", "source", SOURCE, running)]
    eventually(lambda: listed(server), both)
    assert (listed(server, "SINK"), listed(server, "SOURCE")) == (both[:1], both[1:])
    [described] = server.ksql('DESCRIBE CONNECTOR "my-source";')
    assert (described["@type"], described["connectorClass"]) == ("connector_description", SOURCE)
    assert described["topics"] == ["orders"]
    assert [each["name"] for each in described["sources"]] == ["ORDERS"]

    assert "connector my-source already exists" in outcome(server, source)
    assert "connector DST uses topic 'orders'" in outcome(
        server, "DROP STREAM orders DELETE TOPIC;"
    )
    again = source.replace("CONNECTOR", "CONNECTOR IF NOT EXISTS", 1)
    answers = server.ksql(
        f"{again} DROP CONNECTOR `my-source`; DROP CONNECTOR IF EXISTS `my-source`;"
    )
    assert [each["@type"] for each in answers] == [
        "warning_entity",
        "drop_connector",
        "warning_entity",
    ]
    assert "does not exist" in outcome(server, "DROP CONNECTOR `my-source`;")
    with database.connect() as session:
        sessions = "SELECT FROM pg_stat_activity WHERE application_name = 'wasmill'"
        eventually(lambda: session.execute(sessions).fetchall(), [])
    server.kill()
    server.start()
    eventually(lambda: listed(server), both[:1])


def test_a_source_that_is_created_anew_goes_on_unless_its_topic_is_gone(server, database):
    def numbers():
        return sorted(n for [n] in server.pull("SELECT n FROM orders;", EARLIEST))

    stream = "CREATE STREAM orders (n INT) WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON');"
    database.run(ORDERS)
    load(database, 1, 2)
    server.ksql(database.source() + stream)
    eventually(numbers, [1, 2])

    server.ksql("DROP CONNECTOR src;")
    server.kill()
    server.start()
    load(database, 3, 3)
    server.ksql(database.source({"batch.max.rows": 1}))
    eventually(numbers, [1, 2, 3])

    server.ksql(
        f"DROP CONNECTOR src; DROP STREAM orders DELETE TOPIC; {database.source()} {stream}"
    )
    eventually(numbers, [1, 2, 3])


@on_embedded_only
def test_apply_changes_only_the_connectors_that_differ(server, database, tmp_path):
    def script(options=None, key="n"):
        return f"""
            SET 'auto.offset.reset' = 'earliest';
            {database.source(options)}
            CREATE STREAM orders (n INT) WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON');
            CREATE TABLE seen AS SELECT {key} AS n, COUNT(*) AS times FROM orders GROUP BY {key};
            {sink(url, "SEEN")}"""

    url, deploy = nowhere(), Deployment(server, tmp_path)
    database.run(ORDERS)
    load(database, 1, 2)
    assert deploy(script())[-1] == "Made 4 changes."
    eventually_holds(server, "SELECT * FROM seen;", [[1, 1], [2, 1]])

    renewed = ["- drop connector SRC", "+ create connector SRC", "Made 2 changes."]
    assert deploy(script({"connection.password": "wrong"})) == renewed
    load(database, 3, 3)
    assert deploy(script()) == renewed
    eventually_holds(server, "SELECT * FROM seen;", [[1, 1], [2, 1], [3, 1]])

    refused = deploy.refused(script({"incrementing.column.name": "n"}))
    assert "- drop connector SRC  [--discard-state]" in refused
    # A rebuild leaves the connectors alone. It cannot give the key another type.
    assert deploy(script(key="n % 3"))[:-1] == ["~ update table SEEN"]
    eventually_holds(server, "SELECT * FROM seen;", [[0, 1], [1, 1], [2, 1]])
    assert deploy(script(key="CAST(n % 2 AS STRING)"), "--discard-state")[:-1] == [
        "- drop connector DST  [--discard-state]",
        "- drop table SEEN  [--discard-state]",
        "+ create table SEEN",
        "+ create connector DST",
    ]
    eventually_holds(server, "SELECT * FROM seen;", [["0", 1], ["1", 2]])

    deploy(sink(url, "SEEN"), "--prune")
    assert [name for name, *_ in listed(server)] == ["DST"]
    assert "'connection.password' = '[hidden]'" in history(server)[0]["statement"]
    assert PASSWORD not in f"{history(server)} {refused}"


@on_embedded_only
def test_wrong_options_are_refused_by_name(server, database):
    url = nowhere()
    for statement, words in [
        (database.source({"table.whitelst": "t"}), "no option 'table.whitelst'"),
        (database.source({"mode": None}), "'mode' is required"),
        (database.source({"mode": "timestamp"}), "'timestamp.column.name' is required"),
        (
            database.source({"poll.interval.ms": "soon"}),
            "'poll.interval.ms' must be a whole number",
        ),
        (database.source({"query": "SELECT 1"}), "cannot go with 'query'"),
        (database.source({"connection.url": f"{database.url}?sslmod=require"}), "'sslmod'"),
        (database.source({"connection.url": "jdbc:mysql://db/shop"}), "ksql.connect.url"),
        (database.source().replace("SOURCE", "SINK", 1), "is for CREATE SOURCE CONNECTOR"),
        (sink(url, "t", {"transforms": "route"}), "no option 'transforms'"),
        (sink(url, "t", {"topic.index.map": "u:v"}), "names 'u', which 'topics' does not"),
        (sink(url, "t", {"elastic.security.protocol": "SSL"}), "must be https://"),
        (sink(url, "t").replace(");", ", 'topics' = 'u');"), "'topics' is given twice"),
    ]:
        assert words in outcome(server, statement)
    assert listed(server) == []


@on_embedded_only
def test_no_password_is_ever_shown(server, database):
    def answer(ask, *arguments):
        try:
            return ask(*arguments)
        except Refused as refusal:
            return refusal.body

    login = nowhere().replace("//", "//me:url-hunter2@")
    statements = [
        database.source({"connection.url": f"{database.url}?password=wrong-hunter2"}),
        sink(login, "t", {"connection.username": "me", "connection.password": "own-hunter2"}),
        sink(login, "t", {"wrong": 1}, "unknown"),
        sink(login, "t", name="unclosed").replace("'topics'", "'topics"),
        database.source(name="unquoted").replace(f"'{PASSWORD}'", PASSWORD),
        f"DEFINE password = '{PASSWORD}'; SHOW VARIABLES;",
        sink(nowhere(), "_wasmill-catalog", name="thief"),
        "DESCRIBE CONNECTOR src; DESCRIBE CONNECTOR dst; SHOW CONNECTORS; SHOW PROPERTIES;",
        "SHOW HISTORY;",
    ]
    answers = [answer(server.ksql, statement) for statement in statements]
    answers += [answer(server.pull, "PRINT '_wasmill-catalog' FROM BEGINNING LIMIT 1;")]

    assert trouble(server, "src", "password authentication failed") == "RETRYING"
    assert trouble(server, "dst", "is unavailable") == "RETRYING"
    assert [name for name, *_ in listed(server)] == ["DST", "SRC"]
    assert "hunter2" not in f"{answers} {server.log.read_text()}".lower()


def test_other_connectors_go_to_kafka_connect(service, tmp_path):
    counter = {"connector.class": "rig.Counter", "topic": "numbers", "count": 3}
    with KafkaConnect(tmp_path / "connect", service.broker) as connect:
        server = service.add(properties={"ksql.connect.url": connect.url})
        server.ksql(
            "CREATE STREAM numbers (n STRING)"
            " WITH (KAFKA_TOPIC = 'numbers', FORMAT = 'KAFKA', PARTITIONS = 1);"
        )

        [created] = server.ksql(create("SOURCE", "`count #1`", counter))
        answers = server.ksql(create("SOURCE", "locked", counter | {"password": "far-hunter2"}))
        server.ksql(sink(nowhere(), "numbers"))

        assert created["info"]["name"] == "count #1"
        eventually(
            lambda: [each.value() for each in service.broker.read("numbers")], [b"1", b"2", b"3"]
        )
        assert trouble(server, "locked", "cannot log in with [hidden]") == "FAILED"
        expected = [
            ("DST", "sink", SINK, "WARNING (0/1 tasks RUNNING)"),
            ("LOCKED", "source", "rig.Counter", "WARNING (0/1 tasks RUNNING)"),
            ("count #1", "source", "rig.Counter", "RUNNING (1/1 tasks RUNNING)"),
        ]
        eventually(lambda: listed(server), expected)
        eventually(lambda: server.ksql("DESCRIBE CONNECTOR `count #1`;")[0]["topics"], ["numbers"])
        assert "already exists" in outcome(server, sink(nowhere(), "t", name="locked"))
        assert '"count"' in outcome(server, create("SOURCE", "c", counter | {"count": None}))
        assert "Failed to find any class" in outcome(
            server, sink(nowhere(), "t", {"wasmill.built.in": "false"}, "c")
        )
        answers += server.ksql("DROP CONNECTOR locked;")
        eventually(lambda: connect.http.get("/connectors").json(), ["count #1"])
        assert "does not exist" in outcome(server, "DESCRIBE CONNECTOR locked;")

        deploy = Deployment(server, tmp_path)
        assert deploy(create("SOURCE", "c", counter))[0] == "+ create connector C"
        assert '"count"' in deploy.refused(create("SOURCE", "c", counter | {"count": None}))
        assert deploy(create("SOURCE", "c", counter | {"count": 4}))[0] == "~ update connector C"
        eventually(lambda: connect.http.get("/connectors/C/config").json().get("count"), "4")

    [answer] = server.ksql("SHOW CONNECTORS;")
    assert [each["name"] for each in answer["connectors"]] == ["DST"]
    assert "is unavailable" in answer["warnings"][0]["message"]
    assert "hunter2" not in f"{answers} {server.log.read_text()}"


@contextmanager
def scripted_worker(complaints=()):
    """Yields the URL of a worker with no connectors, and the list of what it is asked to create.

    It first answers each kind of request with `complaints`, which are statuses and messages.
    """
    created = []
    pending = {method: list(complaints) for method in ["GET", "POST"]}

    class Worker(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.complain():
                self.answer(404, {"message": "no such connector"})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not self.complain():
                created.append((self.headers["Authorization"], body["config"]))
                self.answer(201, body | {"type": "source"})

        def complain(self):
            if not pending[self.command]:
                return False
            status, message = pending[self.command].pop()
            self.answer(status, {"message": message})
            return True

        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Worker) as worker:
        threading.Thread(target=worker.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{worker.server_port}", created
        finally:
            worker.shutdown()


def test_kafka_connect_gets_the_login_and_a_key_as_transforms(tmp_path):
    (tmp_path / "login").write_text("username=a\npassword=b\n")
    options = {"connector.class": SOURCE, "connection.url": "jdbc:mysql://db/shop", "key": "id"}
    with scripted_worker() as (url, created):
        properties = {
            "ksql.connect.url": url,
            "ksql.connect.basic.auth.credentials.source": "FILE",
            "ksql.connect.basic.auth.credentials.file": tmp_path / "login",
        }
        with Server(tmp_path / "server", None, properties) as server:
            server.ksql(create("SOURCE", "mysql", options))

    [(login, config)] = created
    assert login == "Basic YTpi"
    assert ("key" in config, config["transforms"]) == (False, "copyKey,extractKey")
    assert config["transforms.copyKey.fields"] == config["transforms.extractKey.field"] == "id"


def test_a_statement_waits_for_kafka_connect_to_rebalance(tmp_path):
    complaints = [
        (500, "Request cannot be completed because a rebalance is expected"),
        (409, "Cannot complete request momentarily due to stale configuration"),
        (409, "Cannot complete request because of a conflicting operation"),
    ]
    with (
        scripted_worker(complaints) as (url, created),
        Server(tmp_path / "server", None, {"ksql.connect.url": url}) as server,
    ):
        server.ksql(create("SOURCE", "c", {"connector.class": "rig.Counter"}))

    assert [config["name"] for _, config in created] == ["C"]


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_the_index_ends_with_exactly_the_rows_whatever_is_killed(
    log, database, index, tmp_path, request
):
    rows, step = 200_000, 1000
    database.run(ORDERS)
    broker = request.getfixturevalue("service").broker if log == "kafka" else None
    with Server(tmp_path / "server", broker) as server, ThreadPoolExecutor(3) as writers:
        # A record's place is its id, so a row that the source repeated would be a second document.
        server.ksql(database.source({"topic.creation.default.partitions": 3}))
        server.ksql(sink(index.url, "orders", {"key.ignore": "true", "batch.size": 500}))

        quarters = [range(start, start + rows // 4, step) for start in range(0, rows, rows // 4)]
        for quarter, victim in zip(
            quarters, [server, database.postgres, index, server], strict=True
        ):
            before = index.count("orders")
            loads = [writers.submit(load, database, n, n + step - 1) for n in quarter]
            for _ in attempts("rows to be under way", seconds=300):
                if index.count("orders") > before:
                    break
            victim.kill()
            victim.start()
            for each in loads:
                each.result()

        for _ in attempts("the index to catch up", seconds=600, pause=1):
            if index.count("orders") >= rows:
                break
        # Anything that was sent twice comes before the last rows of the three partitions.
        load(database, rows, rows + 99)
        eventually(lambda: index.count("orders"), rows + 100)
        print(server.log.read_text())
    assert indexed_numbers(index) == list(range(rows + 100))


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_connectors_fail_over(service, database, index, blow):
    database.run(ORDERS)
    servers = [service.add(), service.add()]
    servers[0].ksql(database.source() + sink(index.url, "orders", {"key.ignore": "true"}))

    for turn, name in enumerate(["src", "dst"]):
        # A connector has no server for a moment whenever the group moves it.
        for _ in attempts(f"{name} to run"):
            shown = task(servers[0], name)
            if shown.get("state") == "RUNNING" and shown["worker_id"]:
                break
        [victim] = [each for each in servers if each.url == shown["worker_id"]]
        [survivor] = [each for each in servers if each is not victim]
        load(database, turn * 4000, turn * 4000 + 1999)
        victim.process.send_signal(blow)
        load(database, turn * 4000 + 2000, turn * 4000 + 3999)

        eventually(lambda: index.count("orders"), turn * 4000 + 4000)
        eventually(lambda on=survivor, name=name: task(on, name).get("worker_id"), survivor.url)
        if blow == signal.SIGSTOP:
            victim.process.send_signal(signal.SIGCONT)
        else:
            victim.start()

    load(database, 8000, 8000)
    eventually(lambda: indexed_numbers(index), list(range(8001)))
    assert len(list(service.broker.read("orders"))) == 8001
    servers[1].ksql("DROP CONNECTOR src; DROP CONNECTOR dst;")
    eventually(lambda: [name for name in service.topics() if "connector_DST" in name], [])


def test_a_sink_waits_for_its_topic_and_logs_a_gap(service, index):
    server = service.add()
    server.ksql(sink(index.url, "events"))
    # It misses the topic at once, but counts as running only when the index has answered.
    eventually(lambda: trouble(server, "dst", "topic 'events' does not exist"), "RUNNING")
    service.broker.create_topic("events", 2)
    service.produce("events", [(key, {}) for key in "abcdef"])
    eventually(lambda: index.count("events"), 6)
    group = f"_wasmill-{service.id}connector_DST"
    eventually(lambda: sum(service.broker.committed_offsets(group, "events").values()), 6)

    server.kill()
    service.delete("events")
    service.broker.create_topic("events", 1)
    service.produce("events", [(key, {}) for key in "ghijklm"])
    server.start()

    eventually(lambda: index.count("events"), 13)
    eventually(lambda: ["expired or were deleted" in cause for *_, cause in logged(server)], [True])


def example(name, tmp_path, module, replacements):
    """Copies an example, has it use the tests' services, and returns its script."""
    folder = shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    shutil.copy(module[1], folder / module[0])
    script = folder / f"{name}.sql"
    for usual, own in replacements.items():
        script.write_text(script.read_text().replace(usual, own))
    return script


def test_the_orders_example(database, index, risk_module, tmp_path):
    addresses = {
        "jdbc:postgresql://localhost:5432/shop": database.url,
        "change-me": PASSWORD,
        "http://localhost:9200": index.url,
    }
    script = example("orders", tmp_path, ("risk.wasm", risk_module), addresses)
    database.run(script.with_name("shop.sql").read_text())

    assert wasmill("run", script, "--format", "json") == ""

    assert index.documents("orders") == json.loads(script.with_name("expected.json").read_text())


def test_the_voltage_example(service, index, anomaly_module, tmp_path):
    addresses = {"http://localhost:9200": index.url}
    script = example("voltage", tmp_path, ("anomaly.wasm", anomaly_module), addresses)
    server = service.add()

    wasmill("shell", server.url, "--file", script)
    subprocess.run(
        [sys.executable, script.with_name("produce.py"), service.broker.address], check=True
    )

    def found(name):
        return sorted((each["machine"], each["minute"]) for each in index.documents(name).values())

    readings = [(f"machine-{number:03}", minute) for number in range(100) for minute in range(60)]
    eventually(lambda: found("voltage-reading"), readings)
    faults = [("machine-017", 41), ("machine-042", 50), ("machine-099", 59)]
    eventually(lambda: found("voltage-anomaly"), faults)
