"""`wasmill apply`, and the history that it leaves."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from confluent_kafka import TopicPartition

from checks import eventually_holds
from deployment import Deployment, history
from rig.broker import TIMEOUT
from rig.server import Server
from service import explain

SCRIPT = """
SET 'auto.offset.reset' = 'earliest';
DEFINE least = '0';
CREATE TYPE cents AS BIGINT;
CREATE STREAM orders (shop STRING KEY, amount cents)
  WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON', PARTITIONS = 2);
CREATE STREAM paid AS SELECT * FROM orders WHERE amount > ${least};
CREATE TABLE totals AS SELECT shop, SUM(amount) AS total FROM paid GROUP BY shop;
CREATE STREAM IF NOT EXISTS audit (shop STRING KEY, amount BIGINT)
  WITH (KAFKA_TOPIC = 'audit', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
INSERT INTO audit SELECT shop, amount FROM orders WHERE amount < 0;
CREATE SOURCE TABLE shops (shop STRING PRIMARY KEY, town STRING)
  WITH (KAFKA_TOPIC = 'shops', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
"""
CREATIONS = [
    "+ create type CENTS",
    "+ create stream ORDERS",
    "+ create stream PAID",
    "+ create table TOTALS",
    "+ create stream AUDIT",
    "+ create query into AUDIT",
    "+ create table SHOPS",
]


@pytest.fixture
def server(request, tmp_path):
    if getattr(request, "param", None) == "kafka":
        yield request.getfixturevalue("service").add()
    else:
        with Server(tmp_path / "server", None) as server:
            yield server


on_both_logs = pytest.mark.parametrize("server", ["embedded", "kafka"], indirect=True)


@pytest.fixture
def deploy(server, tmp_path):
    return Deployment(server, tmp_path)


def order(server, *amounts):
    server.insert("orders", [{"shop": "a", "amount": amount} for amount in amounts])


def test_only_what_changed_is_done(server, deploy):
    assert deploy(SCRIPT, "--dry-run") == [*CREATIONS, "Would make 7 changes."]
    assert history(server) == []
    assert deploy(SCRIPT) == [*CREATIONS, "Made 7 changes."]

    restyled = SCRIPT.replace("CREATE STREAM paid", "create or replace\n/* a */ stream PAID -- b\n")
    restyled = restyled.replace("IF NOT EXISTS", "").replace("earliest", "latest")
    for script in [SCRIPT, restyled]:
        assert deploy(script) == ["Nothing to change."]
        server.kill()
        server.start()
    assert len(history(server)) == 7


@on_both_logs
def test_an_edit_keeps_state_and_position_where_it_can(server, deploy):
    deploy(SCRIPT)
    order(server, 5, 50, -1)
    eventually_holds(server, "SELECT * FROM totals;", [["a", 55]])
    eventually_holds(server, "SELECT amount FROM audit;", [[-1]])

    edited = SCRIPT.replace("'0'", "'10'").replace("< 0", "< 10")
    edited = edited.replace("amount cents", "amount cents, note STRING")
    assert deploy(edited) == [
        "~ update stream ORDERS",
        "~ update stream PAID",
        "~ update query INSERTQUERY_5 into AUDIT",
        "Made 3 changes.",
    ]
    server.kill()
    server.start()
    order(server, 7, 100)
    eventually_holds(server, "SELECT * FROM totals;", [["a", 155]])
    eventually_holds(server, "SELECT amount FROM audit;", [[-1], [7]])

    # Its own statement is the same, but `*` now means more.
    wider = edited.replace("note STRING", "note STRING, till INT")
    assert deploy(wider)[:-1] == ["~ update stream ORDERS", "~ update stream PAID"]
    slower = wider.replace("CREATE TABLE", "SET 'commit.interval.ms' = '200'; CREATE TABLE")
    assert deploy(slower)[0] == "~ update table TOTALS"


@on_both_logs
def test_another_number_of_tasks_keeps_state_and_position(server, deploy):
    deploy(SCRIPT)
    order(server, 5, 50)
    eventually_holds(server, "SELECT * FROM totals;", [["a", 55]])
    split = SCRIPT.replace("CREATE TABLE", "SET 'wasmill.query.tasks' = '2'; CREATE TABLE")
    split = split.replace("CREATE STREAM IF", "UNSET 'wasmill.query.tasks'; CREATE STREAM IF")
    assert deploy(split) == ["~ update table TOTALS", "Made 1 change."]
    assert deploy(split) == ["Nothing to change."]
    assert len(explain(server, "totals")["tasks"]) == (2 if server.broker else 1)
    order(server, 7)
    eventually_holds(server, "SELECT * FROM totals;", [["a", 62]])


@on_both_logs
def test_state_is_discarded_only_with_the_flag(server, deploy):
    deploy(SCRIPT)
    order(server, 5, 50)
    eventually_holds(server, "SELECT * FROM totals;", [["a", 55]])
    regrouped = SCRIPT.replace(
        "shop, SUM(amount) AS total FROM paid GROUP BY shop",
        "amount, COUNT(*) AS n FROM paid GROUP BY amount",
    )
    refused = deploy.refused(regrouped)
    assert "- drop table TOTALS  [--discard-state]" in refused
    assert "topic 'TOTALS' is deleted" in refused
    assert deploy(regrouped, "--dry-run")[-1] == "Would make 2 changes, with --discard-state."
    eventually_holds(server, "SELECT * FROM totals;", [["a", 55]])

    deploy(regrouped, "--discard-state")
    eventually_holds(server, "SELECT * FROM totals;", [[5, 1], [50, 1]])

    # All that follows from a source is rebuilt with it, and no row comes out twice.
    retyped = regrouped.replace("cents AS BIGINT", "cents AS INT").replace("t BIGINT", "t INT")
    drops = [line for line in deploy(retyped, "--discard-state") if line.startswith("-")]
    assert drops == [
        "- drop type CENTS",
        "- drop table TOTALS  [--discard-state]",
        "- drop stream PAID  [--discard-state]",
        "- drop query INSERTQUERY_5 into AUDIT  [--discard-state]",
        "- drop stream ORDERS",
        "- drop stream AUDIT",
    ]
    order(server, 6)
    eventually_holds(server, "SELECT * FROM totals;", [[5, 1], [6, 1], [50, 1]])


@on_both_logs
def test_an_edit_that_needs_other_state_is_rebuilt_with_no_flag(server, deploy):
    script = f"""{SCRIPT}
        CREATE STREAM flagged (shop STRING KEY, amount BIGINT)
          WITH (KAFKA_TOPIC = 'flagged', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
        INSERT INTO flagged SELECT shop, amount FROM orders;
        CREATE TABLE doubled AS SELECT shop, total * 2 AS total FROM totals;"""
    deploy(script)
    order(server, 5, 50)
    eventually_holds(server, "SELECT * FROM doubled;", [["a", 110]])
    eventually_holds(server, "SELECT amount FROM flagged;", [[5], [50]])

    once = "QUALIFY ROW_NUMBER() OVER (PARTITION BY shop, amount ORDER BY ROWTIME) = 1"
    edited = script.replace("SUM(amount)", "MAX(amount)").replace("orders;", f"orders {once};")
    assert deploy(edited) == [
        "~ update table TOTALS",
        "~ update query INSERTQUERY_8 into FLAGGED",
        "Made 2 changes.",
    ]
    eventually_holds(server, "SELECT * FROM doubled;", [["a", 100]])
    server.kill()
    server.start()
    assert deploy(edited) == ["Nothing to change."]
    # Only a query that has been through the history knows that 5 has come before.
    order(server, 5, 60)
    eventually_holds(server, "SELECT amount FROM flagged;", [[5], [50], [60]])
    eventually_holds(server, "SELECT * FROM doubled;", [["a", 120]])


@pytest.mark.parametrize("server", ["kafka"], indirect=True)
def test_a_rebuild_that_lacks_history_needs_the_flag(server, deploy, service):
    script = SCRIPT.replace("FROM paid", "FROM orders")
    deploy(script)
    order(server, 50)
    eventually_holds(server, "SELECT * FROM totals;", [["a", 50]])
    eventually_holds(server, "SELECT amount FROM paid;", [[50]])
    gone = [TopicPartition("orders", *end) for end in service.broker.end_offsets("orders").items()]
    order(server, 5)
    eventually_holds(server, "SELECT * FROM totals;", [["a", 55]])
    for deletion in service.admin.delete_records(gone).values():
        deletion.result(TIMEOUT)

    edited = script.replace("SUM(amount)", "MAX(amount)")
    refused = deploy.refused(edited)
    assert "~ update table TOTALS  [--discard-state]" in refused
    assert "its state loses what topic 'orders' had before" in refused
    deploy(edited, "--discard-state")
    eventually_holds(server, "SELECT * FROM totals;", [["a", 5]])


def test_a_script_that_asks_for_a_rebuild_gets_one_for_each_edit(server, deploy):
    script = SCRIPT.replace(
        "CREATE TABLE totals AS", "CREATE OR REPLACE TABLE totals WITH (REBUILD = TRUE) AS"
    ).replace("INTO audit", "INTO audit WITH (QUERY_ID = 'refunds', REBUILD = TRUE)")
    deploy(script)
    order(server, 5, 50, -1)
    eventually_holds(server, "SELECT * FROM totals;", [["a", 55]])
    eventually_holds(server, "SELECT amount FROM audit;", [[-1]])

    # Unasked, this edit would keep the sum so far.
    edited = script.replace("FROM paid", "FROM paid WHERE amount > 10").replace("< 0", "< 10")
    assert deploy(edited)[:-1] == ["~ update table TOTALS", "~ update query REFUNDS into AUDIT"]
    eventually_holds(server, "SELECT * FROM totals;", [["a", 50]])
    order(server, 7)
    eventually_holds(server, "SELECT amount FROM audit;", [[-1], [7]])
    unasked = edited.replace(" WITH (REBUILD = TRUE)", "").replace(", REBUILD = TRUE", "")
    assert deploy(unasked) == ["Nothing to change."]


def test_what_is_not_declared_stays_unless_it_is_pruned(server, deploy, rule_module):
    deploy(f"{SCRIPT} CREATE FUNCTION anomaly LANGUAGE WASM FROM '{rule_module}';")
    order(server, 5)
    eventually_holds(server, "SELECT * FROM totals;", [["a", 5]])
    orders = SCRIPT[: SCRIPT.index("CREATE STREAM paid")]
    *left, outcome = deploy(orders)
    assert outcome == "Nothing to change."
    assert len(left) == 6
    assert "? table TOTALS is not in the script, and stays" in left

    retyped = orders.replace("amount cents", "amount DOUBLE")
    assert "add --prune" in deploy.refused(retyped, "--discard-state")
    assert "is empty" in deploy.refused("-- nothing", "--prune")
    needy = "CREATE STREAM paid AS SELECT * FROM orders WHERE amount > 0;"
    assert "cannot drop ORDERS" in deploy.refused(needy, "--prune")

    assert deploy(orders, "--prune")[-1] == "Made 6 changes."
    assert deploy(orders) == ["Nothing to change."]
    deploy.file.write_text(SCRIPT)
    assert "adds to the records that topic 'TOTALS' has" in deploy.attempt("--dry-run").stdout


@pytest.mark.parametrize("server", ["kafka"], indirect=True)
def test_all_is_checked_before_anything_is_done(server, deploy, service):
    service.broker.create_topic("three", 3)
    topics, line = service.topics(), SCRIPT.count("\n") + 1
    on = "CREATE STREAM s (a INT) WITH (VALUE_FORMAT = 'JSON', KAFKA_TOPIC = "
    for last, cause in [
        ("CREATE STREAM s AS SELECT totl FROM orders;", "no column TOTL"),
        (f"{on}'absent');", "topic 'absent' does not exist"),
        (f"{on}'three', PARTITIONS = 2);", "already has 3 partitions"),
        ("CREATE OR REPLACE STREAM paid AS SELECT * FROM orders;", "declares this twice"),
        ("INSERT INTO orders VALUES ('a', 1);", "only declares what should exist"),
        ("DROP STREAM audit;", "only declares what should exist"),
        ("CREATE FUNCTION f LANGUAGE WASM FROM 'absent.wasm';", "cannot read"),
    ]:
        refused = deploy.refused(SCRIPT + last)
        assert cause in refused
        assert f"schema.sql:{line}:" in refused
    assert service.topics() == topics


def test_a_script_must_declare_things_before_it_uses_them(deploy):
    deploy(SCRIPT)
    *others, paid, totals = SCRIPT.split(";")[:6]
    assert "uses PAID, which the script declares later" in deploy.refused(
        ";".join([*others, totals, paid])
    )


def test_a_schema_that_the_script_registers_can_be_inferred(deploy):
    script = """
        CREATE STREAM a (k INT KEY, n INT) WITH (KAFKA_TOPIC = 'a', VALUE_FORMAT = 'AVRO');
        CREATE STREAM b AS SELECT * FROM a;
        CREATE STREAM c (k INT KEY) WITH (KAFKA_TOPIC = 'B', VALUE_FORMAT = 'AVRO');
        CREATE STREAM d AS SELECT k, n FROM c;"""
    assert deploy(script)[-1] == "Made 4 changes."
    assert deploy(script.replace("n INT", "n INT, m INT"))[-1] == "Made 2 changes."


def test_a_run_is_finished_wherever_the_last_one_stopped(server, deploy, tmp_path):
    retyped = SCRIPT.replace("cents AS BIGINT", "cents AS INT").replace("t BIGINT", "t INT")
    deploy(SCRIPT)
    deploy(retyped, "--discard-state")
    statements = [entry["statement"] for entry in history(server)]
    for stop in range(len(CREATIONS) + 1, len(statements)):
        with Server(tmp_path / f"stopped-{stop}", None) as other:
            earliest = "SET 'auto.offset.reset' = 'earliest';"
            other.ksql(earliest + "".join(statements[: len(CREATIONS)]))
            order(other, 5, 50)
            eventually_holds(other, "SELECT * FROM totals;", [["a", 55]])
            other.ksql(earliest + "".join(statements[len(CREATIONS) : stop]))

            Deployment(other, tmp_path)(retyped, "--discard-state")
            assert len(history(other)) == len(statements)
            order(other, 1)
            eventually_holds(other, "SELECT * FROM totals;", [["a", 56]])


def test_runs_at_once_make_each_thing_once(server, deploy):
    with ThreadPoolExecutor() as pool:
        deploy.file.write_text(SCRIPT)
        runs = list(pool.map(lambda _: deploy.attempt(), range(4)))
    assert all(run.returncode == 0 or "meanwhile" in run.stderr for run in runs)
    deploy(SCRIPT)
    assert len(history(server)) == len(CREATIONS)


def test_the_server_makes_only_the_changes_that_were_seen_and_allowed(server):
    def apply(**more):
        body = {"statements": ["CREATE TYPE t AS INT;"], **more}
        return httpx.post(f"{server.url}/apply", json=body, trust_env=False)

    seen = apply().json()["sequence"]
    server.ksql("CREATE SOURCE TABLE s (k INT PRIMARY KEY) WITH (KAFKA_TOPIC='s', FORMAT='JSON');")
    assert "meanwhile" in apply(sequence=seen, allow=["prune"]).json()["message"]
    rekeyed = "CREATE SOURCE TABLE s (k STRING PRIMARY KEY) WITH (KAFKA_TOPIC='s', FORMAT='JSON');"
    assert "not allowed" in apply(statements=[rekeyed], sequence=seen + 1).json()["message"]
    assert len(history(server)) == 1


@on_both_logs
def test_history_lists_the_changes_and_their_times(server):
    began = time.time_ns() // 1_000_000
    changes = ["CREATE TYPE t AS INT;", "DROP TYPE t;"]
    server.ksql(f"{changes[0]} SHOW TYPES; DROP TYPE IF EXISTS absent; {changes[1]}")
    entries = history(server)
    assert [(entry["sequence"], entry["statement"]) for entry in entries] == [*enumerate(changes)]
    assert began <= entries[0]["time"] <= entries[1]["time"] <= time.time() * 1000
    server.kill()
    server.start()
    assert history(server) == entries
