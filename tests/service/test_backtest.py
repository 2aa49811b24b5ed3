"""`wasmill backtest`, against real runs of both versions and against a rule in Python."""

import json
import random
import re
import shutil
import signal
import subprocess
from collections import Counter
from copy import deepcopy
from datetime import UTC, datetime

import pytest
from confluent_kafka.admin import AdminClient

from api import add_login
from checks import an_hour_ago, attempt, eventually, wasmill
from deployment import Deployment, history
from rig.broker import TIMEOUT
from rig.machine import ROOT, WASMILL
from rig.server import Server
from schema_registry import LOGIN, SchemaRegistry
from service import explain

SECOND, MINUTE = 1000, 60_000

SOURCES = """
SET 'auto.offset.reset' = 'earliest';
CREATE STREAM orders (id INT KEY, shop STRING, amount INT, sent BIGINT)
  WITH (KAFKA_TOPIC = 'orders', FORMAT = 'JSON', PARTITIONS = 2, TIMESTAMP = 'sent');
CREATE STREAM parcels (id INT KEY, depot STRING, sent BIGINT)
  WITH (KAFKA_TOPIC = 'parcels', FORMAT = 'JSON', PARTITIONS = 2, TIMESTAMP = 'sent');
"""
# With a `tag`, a version runs beside the deployed one. The grace keeps any row from being late.
QUERIES = """
CREATE FUNCTION fee{tag}(amount INT) RETURNS INT RETURN LEAST(amount / 10, {cap});
CREATE STREAM large{tag} WITH (VALUE_FORMAT = 'AVRO') AS
  SELECT id, shop, amount FROM orders WHERE amount BETWEEN {least} AND {least} + 60;
CREATE TABLE takings{tag} WITH (VALUE_FORMAT = 'JSON') AS
  SELECT shop, SUM(amount) AS total FROM large{tag}
  WINDOW TUMBLING (SIZE 5 MINUTES, GRACE PERIOD 1 DAY) GROUP BY shop;
CREATE STREAM shipped{tag} AS SELECT o.id AS id, o.shop AS shop, p.depot AS depot
  FROM orders o JOIN parcels p WITHIN {within} SECONDS GRACE PERIOD 1 DAY ON o.id = p.id;
CREATE TABLE loads{tag} AS SELECT depot, COUNT(*) AS n FROM shipped{tag} GROUP BY depot;
CREATE STREAM fees{tag} AS SELECT id, fee{tag}(amount) AS fee FROM orders;
CREATE STREAM untouched{tag} AS SELECT id, depot FROM parcels;
"""
OLD, NEW = {"cap": 8, "least": 20, "within": 60}, {"cap": 7, "least": 25, "within": 45}
COLUMNS = {
    "LARGE": ["ID", "SHOP", "AMOUNT"],
    "TAKINGS": ["SHOP", "WINDOWSTART", "WINDOWEND", "TOTAL"],
    "SHIPPED": ["ID", "SHOP", "DEPOT"],
    "LOADS": ["DEPOT", "N"],
    "FEES": ["ID", "FEE"],
}

BURSTS = """
SET 'auto.offset.reset' = 'earliest';
CREATE STREAM logins (name STRING KEY, sent BIGINT)
  WITH (KAFKA_TOPIC = 'logins', FORMAT = 'JSON', PARTITIONS = 1, TIMESTAMP = 'sent');
CREATE STREAM bursts AS SELECT name, sent FROM logins
  QUALIFY COUNT(*) OVER (PARTITION BY name ORDER BY ROWTIME RANGE 1 MINUTE PRECEDING) = 3;
"""

on_both_logs = pytest.mark.parametrize("log", ["embedded", "kafka"])


@pytest.fixture
def start(request, tmp_path):
    def start(log, properties=None, **options):
        if log == "kafka":
            return request.getfixturevalue("service").add(properties=properties)
        server = Server(tmp_path / "server", None, properties, **options)
        request.addfinalizer(server.kill)
        server.start()
        return server

    return start


def backtest(server, file, *options):
    """Returns how often each row is printed, after its query and its change."""
    lines = wasmill("backtest", file, server.url, "--format", "json", *options).splitlines()
    rows = map(json.loads, lines)
    return Counter((it["query"], it["change"], *sorted(it["row"].items())) for it in rows)


def differences(query, columns, old, new):
    """Returns what `backtest` should, if two versions of a query give these rows."""
    old, new = (Counter(map(tuple, rows)) for rows in [old, new])
    return Counter(
        (query, change, *sorted(zip(columns, row, strict=True)))
        for change, rows in [("added", new - old), ("removed", old - new)]
        for row in rows.elements()
    )


def traces(server, registry):
    """Returns all that a backtest could have written to."""
    [answer] = server.ksql("SHOW ALL TOPICS;")
    topics = sorted(topic["name"] for topic in answer["topics"])
    sources = ["ORDERS", "PARCELS", "LARGE", "SHIPPED", "FEES", "KSQL_PROCESSING_LOG"]
    found = {source: len(server.pull(f"SELECT * FROM {source};")) for source in sources}
    if broker := server.broker:
        topics = [topic for topic in topics if not topic.startswith("__")]
        found["ends"] = [broker.end_offsets(topic) for topic in COLUMNS]
        admin = AdminClient({"bootstrap.servers": broker.address})
        groups = [it.group_id for it in admin.list_consumer_groups().result(TIMEOUT).valid]
        found["readers"] = {
            it for it in groups if any(broker.committed_offsets(it, "orders").values())
        }
    return topics, found, history(server), deepcopy([registry.schemas, registry.subjects])


@on_both_logs
def test_the_differences_are_those_of_two_real_runs_and_nothing_is_written(log, start, tmp_path):
    rng, began = random.Random(1), an_hour_ago()
    orders, parcels = [], []
    for n in range(500):
        sent, shop = began + n * 4 * SECOND, rng.choice("abcde")
        # An id comes again now and then, so some rows are given twice.
        orders.append({"id": n % 400, "shop": shop, "amount": rng.randrange(100), "sent": sent})
        sent += rng.randrange(90 * SECOND)
        parcels.append({"id": n % 400, "depot": rng.choice("xyz"), "sent": sent})

    with SchemaRegistry() as registry:
        prefix = "ksql.schema.registry"
        properties = {
            f"{prefix}.url": registry.url,
            f"{prefix}.basic.auth.credentials.source": "USER_INFO",
            f"{prefix}.basic.auth.user.info": LOGIN,
        }
        server = start(log, properties)
        deploy = Deployment(server, tmp_path)
        deploy(SOURCES + QUERIES.format(tag="", **OLD))

        def states():
            return {task["state"] for query in COLUMNS for task in explain(server, query)["tasks"]}

        eventually(states, {"RUNNING"})
        # Whatever is written before they are resumed is the backtest's doing.
        server.ksql("PAUSE ALL;")
        eventually(lambda: {explain(server, query)["state"] for query in COLUMNS}, {"PAUSED"})
        server.insert("orders", orders)
        server.insert("parcels", sorted(parcels, key=lambda parcel: parcel["sent"]))

        before = traces(server, registry)
        deploy.file.write_text(SOURCES + QUERIES.format(tag="", **NEW))
        found = backtest(server, deploy.file)
        assert traces(server, registry) == before
        assert {query for query, *_ in found} == set(COLUMNS)

        def of_real_runs(tag, queries):
            all_found = Counter()
            for query in queries:
                columns = COLUMNS[query]
                select = f"SELECT {', '.join(columns)} FROM {query}"
                old, new = (server.pull(f"{select}{it};") for it in ["", tag])
                all_found += differences(query, columns, old, new)
            return all_found

        earliest = "SET 'auto.offset.reset' = 'earliest';"
        server.ksql(f"RESUME ALL; {earliest} {QUERIES.format(tag='2', **NEW)}")
        eventually(lambda: of_real_runs("2", COLUMNS), found)

        # Changed alone, the tables read the topics that running queries have filled.
        edited = QUERIES.replace("SUM(amount)", "MAX(amount)").replace("COUNT(*)", "SUM(id)")
        deploy.file.write_text(SOURCES + edited.format(tag="", **OLD))
        found = backtest(server, deploy.file)
        assert {query for query, *_ in found} == {"TAKINGS", "LOADS"}
        tables = re.findall(r"CREATE TABLE (\w+)(.*?;)", edited.format(tag="", **OLD), re.DOTALL)
        server.ksql(earliest + "".join(f"CREATE TABLE {name}3{rest}" for name, rest in tables))
        eventually(lambda: of_real_runs("3", ["TAKINGS", "LOADS"]), found)


def test_a_stream_joins_a_changed_table_as_it_was_at_each_rows_time(start, tmp_path):
    script = """
        CREATE STREAM s (k INT KEY, n INT, sent BIGINT)
          WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON', PARTITIONS = 1, TIMESTAMP = 'sent');
        CREATE STREAM asked (k INT KEY, sent BIGINT)
          WITH (KAFKA_TOPIC = 'asked', FORMAT = 'JSON', PARTITIONS = 1, TIMESTAMP = 'sent');
        CREATE TABLE t AS SELECT k, SUM(n) AS n FROM s GROUP BY k HAVING SUM(n) < 5;
        CREATE STREAM told AS SELECT a.k AS k, t.n AS n FROM asked a JOIN t ON a.k = t.k;"""
    server = start("embedded")
    deploy = Deployment(server, tmp_path)
    deploy(script)
    # More keys than are read from the store at once.
    keys = range(5000)
    server.insert("s", [{"k": k, "n": n, "sent": 10 * n} for n in [1, 2, 3] for k in keys])
    server.insert("asked", [{"k": 0, "sent": sent} for sent in [15, 25, 35]])

    # The deployed table ends with no rows.
    deploy.file.write_text(script.replace("SUM(n)", "MAX(n)"))
    expected = differences("T", ["K", "N"], [], [(k, 3) for k in keys])
    expected += differences("TOLD", ["K", "N"], [(0, 1), (0, 3)], [(0, 1), (0, 2), (0, 3)])
    assert backtest(server, deploy.file) == expected


def log_in(server):
    rng, began = random.Random(2), an_hour_ago()
    logins = [(rng.choice("abcd"), began + n * 7 * SECOND) for n in range(300)]
    server.insert("logins", [{"name": name, "sent": sent} for name, sent in logins])
    return logins


def bursts(logins, count):
    def recent(name, time):
        return sum(other == name and time - MINUTE <= sent <= time for other, sent in logins)

    return [login for login in logins if recent(*login) == count]


@on_both_logs
def test_a_span_of_time_is_compared_with_the_state_that_earlier_rows_left(log, start, tmp_path):
    server = start(log)
    deploy = Deployment(server, tmp_path)
    deploy(BURSTS)
    logins = log_in(server)
    deploy.file.write_text(BURSTS.replace("= 3", "= 4"))

    def expected(logins, since=0, until=float("inf")):
        old, new = ([it for it in bursts(logins, n) if since <= it[1] < until] for n in [3, 4])
        return differences("BURSTS", ["NAME", "SENT"], old, new)

    # Both bounds are the times of rows that differ, and the first needs the rows before it.
    (_, since), (_, until) = bursts(logins, 4)[10], bursts(logins, 4)[-10]
    assert expected([it for it in logins if it[1] >= since]) != expected(logins, since)
    as_text = f"{datetime.fromtimestamp(since // SECOND, UTC):%Y-%m-%dT%H:%M:%S}"
    for options, bounds in [
        ([], {}),
        (["--since", as_text], {"since": since}),
        (["--until", str(until)], {"until": until}),
        (["--since", str(since), "--until", str(until)], {"since": since, "until": until}),
    ]:
        assert backtest(server, deploy.file, *options) == expected(logins, **bounds), options
    reversed_span = attempt("backtest", deploy.file, server.url, "--since", "2", "--until", "1")
    assert "--since must be before --until" in reversed_span.stderr


def test_a_table_has_counts_samples_and_cost(start, tmp_path):
    server = start("embedded")
    deploy = Deployment(server, tmp_path)
    deploy(BURSTS)
    logins = log_in(server)
    assert wasmill("backtest", deploy.file, server.url) == "The script changes no query.\n"

    shares = "CREATE STREAM shares AS SELECT name, 1 / (LEN(name) - 1) AS share FROM logins;"
    deploy.file.write_text(BURSTS.replace("= 3", "= 4") + shares)
    printed = wasmill("backtest", deploy.file, server.url, "--samples", "2")
    old, new = bursts(logins, 3), bursts(logins, 4)

    def samples(sign, rows):
        return [f'  {sign} {{"NAME":"{name}","SENT":{sent}}}' for name, sent in sorted(rows)[:2]]

    assert re.sub(r" in \d+\.\d\d s", "", printed).splitlines() == [
        f"BURSTS: {len(new)} added, {len(old)} removed",
        *samples("+", new),
        *samples("-", old),
        f"  deployed: read 300, wrote {len(old)} and rejected 0",
        f"  script:   read 300, wrote {len(new)} and rejected 0",
        "SHARES: 300 added, 0 removed",
        *['  + {"NAME":"a","SHARE":null}'] * 2,
        "  script:   read 300, wrote 300 and rejected 300",
    ]
    assert server.pull("SELECT * FROM KSQL_PROCESSING_LOG;") == []

    deploy.file.write_text(BURSTS.replace("name, sent FROM", "name, snet FROM"))
    mistaken = attempt("backtest", deploy.file, server.url)
    assert mistaken.returncode == 1
    assert "schema.sql:5:" in mistaken.stderr


def test_a_reader_may_backtest_all_but_new_code_and_files(start, tmp_path, monkeypatch):
    tokens = {role: add_login(tmp_path / "logins", role, role) for role in ["read", "manage"]}
    server = start("embedded", {"wasmill.logins.file": tmp_path / "logins"}, token=tokens["manage"])
    (tmp_path / "names.csv").write_text("a\n")
    script = f"""{BURSTS}
        CREATE RESOURCE names FROM 'names.csv';
        CREATE FUNCTION one() RETURNS INT LANGUAGE JAVASCRIPT AS $$ return 1; $$;"""
    deploy = Deployment(server, tmp_path)
    monkeypatch.setenv("WASMILL_TOKEN", tokens["manage"])
    deploy(script)
    logins = log_in(server)

    monkeypatch.setenv("WASMILL_TOKEN", tokens["read"])
    deploy.file.write_text(script.replace("= 3", "= 4"))
    expected = differences("BURSTS", ["NAME", "SENT"], bursts(logins, 3), bursts(logins, 4))
    assert backtest(server, deploy.file) == expected

    def refusal(script):
        deploy.file.write_text(script)
        done = attempt("backtest", deploy.file, server.url)
        assert done.returncode == 1, done.stdout
        return done.stderr

    assert "the role manage" in refusal(script.replace("return 1", "return 2"))
    (tmp_path / "names.csv").write_text("b\n")
    assert "upload" in refusal(script)


def test_a_backtest_stops_and_leaves_no_files_when_its_client_goes(start, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    server = start("embedded")
    server.ksql("CREATE STREAM s (n INT) WITH (KAFKA_TOPIC = 's', FORMAT = 'JSON');")
    server.insert("s", [{"n": 10_000}] * 1000)
    # Ten billion rows would take far longer than this test waits.
    script = tmp_path / "endless.sql"
    script.write_text("""
        CREATE STREAM a AS SELECT EXPLODE(GENERATE_SERIES(1, n / 10)) * 0 + n AS n FROM s;
        CREATE STREAM b AS SELECT EXPLODE(GENERATE_SERIES(1, n)) AS n FROM a;""")

    before = set(scratch.iterdir())
    with subprocess.Popen([WASMILL, "backtest", script, server.url]) as client:
        try:
            eventually(lambda: set(scratch.iterdir()) > before, True)
        finally:
            client.terminate()
    assert client.returncode == -signal.SIGTERM
    eventually(lambda: set(scratch.iterdir()), before)


def test_the_fraud_example_goes_from_a_threshold_to_a_roll_out(
    start, rules_module, ip_risk_module, tmp_path
):
    example = shutil.copytree(ROOT / "examples/fraud", tmp_path / "examples/fraud")
    shutil.copy(rules_module, example / "rules.wasm")
    shutil.copy(ip_risk_module, example / "ip_risk.wasm")
    server, script = start("embedded"), example / "fraud.sql"
    story = (example / "README.md").read_text().split("## Changing a rule")[1]
    blocks = re.findall(r"```(?:sh|text)\n(.*?)```", story, re.DOTALL)

    def follow(commands):
        commands = commands.replace("target/release/wasmill", str(WASMILL))
        command = ["bash", "-euc", commands.replace("http://localhost:8088", server.url)]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    def declines():
        return server.pull("SELECT subject, detail FROM alerts WHERE rule = 'many declines';")

    def pay(cards, approved, *minutes):
        """Adds payments, some minutes after the hour of data."""
        times = [1_767_229_200_000 + minute * MINUTE for minute in minutes]
        rows = [{"card": card, "paid_at": time} for time in times for card in cards]
        server.insert("payments", [row | {"approved": approved} for row in rows])

    def untimed(text):
        return re.sub(r" in \d+\.\d\d s", "", text)

    wasmill("apply", script, server.url)
    loading, backtesting, compared, applying, applied = blocks
    follow(loading)
    eventually(declines, [["bea", "five in ten minutes"]])
    assert untimed(follow(backtesting)) == untimed(compared)
    pay(["gil"], False, 1, 2)
    assert follow(applying) == applied
    assert follow(applying) == "Nothing to change.\n"

    # The rebuilt rule counts the declines from before the roll-out, and repeats no alert.
    pay(["gil"], False, 3)
    pay([f"card-{n}" for n in range(8)], True, 4)
    eventually(declines, [["bea", "five in ten minutes"], ["gil", "three in five minutes"]])

    # A resource is tried like a query's text.
    (example / "ranges.csv").write_text("first,last,risk\n")
    alert = {"SUBJECT": "caio", "RULE": "risky address", "DETAIL": "203.0.113.77"}
    assert backtest(server, script) == {("RISKY_ADDRESS", "removed", *sorted(alert.items())): 1}
