"""A rebuild takes its query's place with no row twice and none missed, and so does a replay."""

import json
import random
import re
import shutil
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import accumulate

import pytest
from confluent_kafka import TopicPartition

from checks import an_hour_ago, attempt, eventually, eventually_holds
from load import Load, Payment
from rig.broker import TIMEOUT
from rig.server import EARLIEST, Server
from rig.waiting import attempts
from service import await_rebuilt, explain, hosts, outcome

SHARES_BROKER = True
SEED = 1
PATIENT = EARLIEST | {"wasmill.idle.timeout.ms": "600000"}
AFTER_WRITES = {"wasmill.pull.after.writes": "true"}
PAYMENTS = """
CREATE STREAM payments (account INT KEY, id BIGINT, region VARCHAR, amount BIGINT, paid_at BIGINT)
  WITH (KAFKA_TOPIC = 'payments', VALUE_FORMAT = 'JSON', PARTITIONS = 3, TIMESTAMP = 'paid_at');
"""
OLD, NEW = 0, 1
RANGES = [2000, 6000]
RECENT = [
    f"""SELECT account, id, {rule} AS rule, SUM(amount) OVER (
          PARTITION BY account ORDER BY ROWTIME RANGE {millis} MILLISECONDS PRECEDING) AS total
        FROM payments"""
    for rule, millis in enumerate(RANGES)
]
TOTALS = "SELECT account, SUM(amount) AS total FROM payments WHERE {} GROUP BY account"
FINALS = """SELECT region, SUM({}) AS total FROM payments
  WINDOW TUMBLING (SIZE 1 SECOND, RETENTION 1 DAY, GRACE PERIOD 0 SECONDS)
  GROUP BY region EMIT FINAL"""
DIGITS = "SELECT amount % 10 AS digit, {} AS n FROM payments GROUP BY amount % 10"
# Each query's kind, and its old and its new text.
QUERIES = {
    "recent": ("STREAM", RECENT),
    "totals": (
        "TABLE",
        [
            TOTALS.format("account % 5 <> 0"),
            TOTALS.format("account % 5 <> 1 AND (account % 5 <> 2 OR amount > 5000)"),
        ],
    ),
    "finals": (
        "TABLE",
        [FINALS.format("amount"), FINALS.format("CASE region WHEN 'north' THEN 1 ELSE amount END")],
    ),
    "split_recent": ("STREAM", RECENT),
    "split_digits": ("TABLE", [DIGITS.format("COUNT(*)"), DIGITS.format("SUM(amount)")]),
}
READERS = """
CREATE TABLE copied AS SELECT * FROM totals;
CREATE STREAM written_totals (account INT KEY, total BIGINT)
  WITH (KAFKA_TOPIC = 'TOTALS', VALUE_FORMAT = 'JSON');
CREATE STREAM written_finals (region STRING KEY, total BIGINT) WITH (KAFKA_TOPIC = 'FINALS',
  VALUE_FORMAT = 'JSON', WINDOW_TYPE = 'TUMBLING', WINDOW_SIZE = '1 SECOND');
"""
# What a server logs just before it is killed. With None, that is as the rebuild starts.
MOMENTS = [None, *["stops for its rebuild", "has been rebuilt"] * 2]


def grouped(rows):
    """Returns the last column's values, in their order, by the first column."""
    groups = defaultdict(list)
    for key, value in rows:
        groups[key].append(value)
    return groups


def is_subsequence(some, all_of_them):
    rest = iter(all_of_them)
    return all(each in rest for each in some)


def state_topics(server, query=""):
    """Returns the changelogs and repartition topics, or one query's. Only Kafka has any."""
    names = [name for name in server.broker.topics() if query in name] if server.broker else []
    return {name for name in names if "-changelog" in name or "-repartition-" in name}


def await_more(server, load, count):
    """Waits until each query has had `count` more payments."""
    enough = len(load.sent) + count
    for _ in attempts("more payments"):
        if len(load.sent) >= enough:
            break
    for name in QUERIES:
        server.pull(f"SELECT * FROM {name} LIMIT 1;", AFTER_WRITES)


def rebuild_with_a_kill(servers, name, moment):
    kind, texts = QUERIES[name]
    query = explain(servers[0], name)["id"]
    # The pause makes the statement answer before the rebuild is over.
    servers[0].ksql(
        f"""PAUSE {name}; CREATE OR REPLACE {kind} {name} WITH (REBUILD = TRUE) AS {texts[NEW]};
            RESUME {name};""",
        settings_of(name),
    )
    for _ in attempts(f"{query} to say that it {moment}", pause=0.01):
        said = [it for it in servers if not moment or f"{query} {moment}" in it.log.read_text()]
        if said:
            break
    said[-1].kill()
    said[-1].start()


def settings_of(name):
    return PATIENT | {"wasmill.query.tasks": "2" if name.startswith("split") else "1"}


def check_recent(server, name, payments):
    eventually_holds(server, f"SELECT id FROM {name};", [[it.id] for it in payments])
    rows = {id: rest for id, *rest in server.pull(f"SELECT id, rule, total FROM {name};")}
    assert {rule for rule, _ in rows.values()} == {OLD, NEW}
    for own in grouped((it.account, it) for it in payments).values():
        rules = [rows[it.id][0] for it in own]
        assert rules == sorted(rules)
        for rule, payment in zip(rules, own, strict=True):
            frame = (it for it in own if 0 <= payment.paid_at - it.paid_at <= RANGES[rule])
            assert rows[payment.id][1] == sum(it.amount for it in frame), (name, rule, payment)


def check_totals(server, payments):
    def sums(counts):
        amounts = grouped((it.account, it.amount) for it in payments if counts(it))
        return defaultdict(list, {key: list(accumulate(own)) for key, own in amounts.items()})

    old = sums(lambda it: it.account % 5 != 0)
    new = sums(lambda it: it.account % 5 != 1 and (it.account % 5 != 2 or it.amount > 5000))
    for table in ["totals", "copied"]:
        eventually_holds(server, f"SELECT * FROM {table};", [[k, v[-1]] for k, v in new.items()])

    # A commit may leave out a sum that a later one has replaced, but none is written twice.
    written = grouped(server.pull("SELECT account, total FROM written_totals;", AFTER_WRITES))
    assert any(account % 5 == 1 for account in written)
    for account, values in written.items():
        rewritten = old[account] if account % 5 in (1, 2) else []
        assert is_subsequence(values, rewritten + new[account]), account
    if server.broker:
        deleted = [it.key() for it in server.broker.read("TOTALS") if it.value() is None]
        assert 0 < len(deleted) == len(set(deleted))
        assert {int.from_bytes(key) % 5 for key in deleted} <= {1, 2}


def check_finals(server, payments):
    """A window that was closed at the swap is written again only if the new query's differs."""

    def written():
        rows = server.pull("SELECT WINDOWSTART, region, total FROM written_finals;")
        return grouped(((start, region), total) for start, region, total in rows if start < end)

    # Every partition has one of the last 200 payments, and so has passed these windows.
    end = payments[-200].paid_at // 1000 * 1000
    old, new = Counter(), Counter()
    for it in payments:
        if it.paid_at < end:
            window = (it.paid_at // 1000 * 1000, it.region)
            old[window] += it.amount
            new[window] += 1 if it.region == "north" else it.amount
    eventually(lambda: {key: values[-1] for key, values in written().items()}, dict(new))

    actual = written()
    swap = max(start for (start, _), values in actual.items() if len(values) > 1)
    assert swap < end - 1000
    for window, values in actual.items():
        is_corrected = window[0] <= swap and old[window] != new[window]
        assert values == [old[window]] * is_corrected + [new[window]], window


def check(server, load):
    payments = sorted(
        (Payment(*row) for row in server.pull("SELECT * FROM payments;")), key=lambda it: it.id
    )
    assert set(load.acknowledged) <= set(payments) <= set(load.sent)
    check_recent(server, "recent", payments)
    check_recent(server, "split_recent", payments)
    check_totals(server, payments)
    check_finals(server, payments)
    digits = grouped((it.amount % 10, it.amount) for it in payments)
    eventually_holds(
        server, "SELECT * FROM split_digits;", [[k, sum(v)] for k, v in digits.items()]
    )


@pytest.fixture(params=["embedded", "kafka"])
def servers(request, tmp_path):
    """One server on embedded topics, and then two on Kafka."""
    if request.param == "kafka":
        service = request.getfixturevalue("service")
        yield [service.add(), service.add()]
        return
    with Server(tmp_path / "server", None) as server:
        yield [server]
        print(server.log.read_text())


def test_the_output_is_the_old_querys_up_to_the_swap_and_then_the_new_ones(servers, monkeypatch):
    monkeypatch.setattr("load.BURST", 8)
    server, rng = servers[0], random.Random(SEED)
    server.ksql(PAYMENTS)
    for name, (kind, texts) in QUERIES.items():
        server.ksql(f"CREATE {kind} {name} AS {texts[OLD]};", settings_of(name))
    server.ksql(READERS, EARLIEST)
    tasks, old_topics = {name: len(hosts(server, name)) for name in QUERIES}, state_topics(server)
    kept = state_topics(server, "COPIED")
    assert tasks["split_digits"] == len(servers)

    with Load(server, SEED) as load:
        await_more(server, load, 600)
        for name, moment in zip(QUERIES, rng.sample(MOMENTS, len(MOMENTS)), strict=True):
            rebuild_with_a_kill(servers, name, moment)
        for name in QUERIES:
            await_rebuilt(server, name)
        eventually(lambda: {name: len(hosts(server, name)) for name in QUERIES}, tasks)
        await_more(server, load, 600)
    check(server, load)
    eventually(lambda: state_topics(server) & old_topics, kept)
    eventually(lambda: len(state_topics(server)), len(old_topics))

    for each in servers:
        each.kill()
    # Without a broker, the data folder has the topics too.
    if server.broker:
        shutil.rmtree(server.data_dir)
    server.start()
    with load:
        await_more(server, load, 200)
    check(server, load)


VISITS = """
CREATE STREAM visits (page STRING KEY, n INT)
  WITH (KAFKA_TOPIC = 'visits', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
"""
PAGES = "CREATE OR REPLACE TABLE pages {} AS SELECT page, {} AS n FROM visits {} GROUP BY page;"


def test_a_rebuild_shows_its_progress_can_be_cancelled_and_goes_on_after_a_kill(server):
    def progress():
        [query] = server.ksql("SHOW QUERIES;")[0]["queries"]
        shown = query["rebuild"]["progress"]
        return shown and (shown["stage"], 0 < shown["done"] < rows <= shown["total"])

    rows, one = 5000, {"page": "home", "n": 1}
    server.ksql(VISITS + PAGES.format("", "SUM(n)", ""), EARLIEST)
    server.insert("visits", [one] * rows)
    eventually_holds(server, "SELECT n FROM pages;", [[rows]])
    topics = state_topics(server)

    # It would take very long to get through them all.
    slow = PAGES.format("WITH (REBUILD = TRUE)", "MAX(slow(n, 300000))", "")
    server.ksql(
        f"""CREATE FUNCTION slow(n INT, rounds INT) RETURNS INT LANGUAGE JAVASCRIPT
              AS $$ for (let i = 0; i < rounds; i++); return n; $$;
            PAUSE pages; {slow} RESUME pages;"""
    )
    eventually(progress, ("reading", True))
    shown = attempt("shell", server.url, input="SHOW QUERIES;").stdout
    assert re.search(r"RUNNING \(rebuild: \d+%", shown), shown
    assert "MAX(slow" in explain(server, "pages")["rebuild"]["statement"]
    assert len(state_topics(server) - topics) == (1 if server.broker else 0)
    assert "is being rebuilt" in outcome(server, "ALTER QUERY pages RESET STATE;")
    server.insert("visits", [one])
    eventually_holds(server, "SELECT n FROM pages;", [[rows + 1]])

    server.ksql("ALTER QUERY pages CANCEL REBUILD;")
    assert explain(server, "pages")["rebuild"] is None
    eventually(lambda: state_topics(server), topics)
    server.insert("visits", [one])
    eventually_holds(server, "SELECT n FROM pages;", [[rows + 2]])

    quicker = PAGES.format("WITH (REBUILD = TRUE)", "SUM(slow(2 * n, 10000))", "")
    server.ksql(f"PAUSE pages; {quicker} RESUME pages;")
    for _ in attempts("the rebuild to read some of its input"):
        rebuild = explain(server, "pages")["rebuild"]
        if not rebuild or (rebuild["progress"] and rebuild["progress"]["done"] > rows / 2):
            break
    server.kill()
    server.start()
    eventually_holds(server, "SELECT n FROM pages;", [[2 * (rows + 2)]])


def test_a_rebuild_is_refused_if_records_that_it_needs_are_gone(service):
    def recent(options, minutes):
        return f"""CREATE OR REPLACE STREAM recent {options} AS SELECT page, n, COUNT(*) OVER (
          PARTITION BY page ORDER BY ROWTIME RANGE {minutes} MINUTES PRECEDING) AS seen
          FROM visits;"""

    def visit(minutes):
        for n in minutes:
            producer.produce("visits", json.dumps({"n": n}), "home", timestamp=start + n * 60_000)
        assert producer.flush(TIMEOUT) == 0

    server, producer, start = service.add(), service.broker.producer(), an_hour_ago()
    server.ksql(VISITS + PAGES.format("", "SUM(n)", "") + recent("", 1), EARLIEST)
    visit(range(50))
    eventually_holds(server, "SELECT n FROM pages;", [[sum(range(50))]])
    eventually_holds(server, "SELECT seen FROM recent WHERE n = 49;", [[2]])
    [deleted] = service.admin.delete_records([TopicPartition("visits", 0, 20)]).values()
    deleted.result(TIMEOUT)

    topics = state_topics(server)
    earliest = f"{datetime.fromtimestamp(start / 1000 + 20 * 60, UTC):%Y-%m-%dT%H:%M}"
    whole = "WITH (REBUILD = TRUE)"
    for statement in [PAGES.format(whole, "MIN(n)", ""), recent(whole, 40)]:
        assert f"whole only from {earliest}" in outcome(server, statement)
    assert state_topics(server) == topics

    server.ksql(PAGES.format("WITH (REBUILD = 'PARTIAL')", "MIN(n)", "") + recent(whole, 5))
    eventually_holds(server, "SELECT n FROM pages;", [[20]])
    await_rebuilt(server, "recent")
    visit([50])
    eventually_holds(server, "SELECT seen FROM recent WHERE n >= 49;", [[2], [6]])


def test_dead_letters_are_replayed_once_through_a_kill(service):
    def mended(sql):
        return sql.replace("CREATE", "CREATE OR REPLACE").replace("n INT", "n BIGINT")

    server, copies = service.add(), "CREATE STREAM copies AS SELECT page, n FROM visits;"
    settings = EARLIEST | {"wasmill.dead.letter.topic": "letters"}
    numbers = [n << 32 if n % 2 else n for n in range(4000)]
    server.ksql(VISITS + copies, settings)
    service.produce("visits", [("home", {"n": n}) for n in [*numbers, -1]])
    eventually_holds(server, "SELECT n FROM copies;", [[n] for n in [*numbers[::2], -1]])

    server.ksql(mended(VISITS + copies) + "ALTER QUERY copies REPLAY DEAD LETTERS;", settings)
    server.kill()
    server.start()
    eventually_holds(server, "SELECT n FROM copies;", [[n] for n in [*numbers, -1]])

    server.kill()
    shutil.rmtree(server.data_dir)
    server.start()
    server.ksql("ALTER QUERY copies REPLAY DEAD LETTERS;")
    # A rebuild waits for the replay to end.
    server.ksql("ALTER QUERY copies RESET STATE;")
    await_rebuilt(server, "copies")
    service.produce("visits", [("home", {"n": -2})])
    eventually_holds(server, "SELECT n FROM copies;", [[n] for n in [*numbers, -1, -2]])


def test_joins_of_what_other_queries_write_are_rebuilt_and_a_drop_ends_a_rebuild(service):
    def joined(options, factor):
        return f"""CREATE OR REPLACE STREAM joined {options} AS
          SELECT a.page, a.n AS n,
            COUNT(*) OVER (PARTITION BY a.page ORDER BY a.ROWTIME) * {factor} AS seen
          FROM copies a JOIN visits b WITHIN 1 HOUR GRACE PERIOD 1 HOUR ON a.n = b.n
          LEFT JOIN pages p ON a.page = p.page;"""

    def visit(numbers):
        with service.broker.transaction() as producer:
            for n in numbers:
                producer.produce("visits", json.dumps({"n": n}), "home")

    server, rebuild = service.add(), "WITH (REBUILD = TRUE)"
    server.ksql(VISITS + "CREATE STREAM copies AS SELECT * FROM visits;", EARLIEST)
    server.ksql(PAGES.format("", "SUM(n)", ""), EARLIEST)
    topics = state_topics(server)
    server.ksql(joined("", 1), EARLIEST)
    visit(range(1, 4))
    eventually_holds(server, "SELECT n, seen FROM joined;", [[1, 1], [2, 2], [3, 3]])

    server.ksql(joined(rebuild, 10))
    await_rebuilt(server, "joined")
    visit([4])
    eventually_holds(server, "SELECT n, seen FROM joined;", [[1, 1], [2, 2], [3, 3], [4, 40]])

    server.ksql(f"PAUSE joined; {joined(rebuild, 100)} DROP STREAM joined;")
    eventually(lambda: state_topics(server), topics)
