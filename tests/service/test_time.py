"""Event time through chains of queries and quiet spells, where a query starts, and dead letters."""

import json
import time
from collections import Counter

import pytest

from checks import an_hour_ago, eventually, eventually_holds, on_embedded_only, register
from rig.server import EARLIEST, Server
from service import cause, explain, hosts, outcome

SHARES_BROKER = True


def declare(server, *names, partitions=3):
    for name in names:
        server.ksql(f"""
            CREATE STREAM {name} (id INT KEY, shop INT, ms BIGINT) WITH (
              KAFKA_TOPIC = '{name}', VALUE_FORMAT = 'JSON', PARTITIONS = {partitions},
              TIMESTAMP = 'ms');
        """)


def sales(count, step, start):
    return [{"id": n, "shop": n % 7, "ms": start + n * step} for n in range(count)]


def produce(service, topic, partition, rows):
    producer = service.broker.producer()
    for row in rows:
        value, key = json.dumps({"shop": row["shop"], "ms": row["ms"]}), row["id"].to_bytes(4)
        producer.produce(topic, value, key, partition=partition, timestamp=row["ms"])
    assert producer.flush(60) == 0


def counts(stream, name="counts", emit="CHANGES", size=10_000):
    return f"""
        CREATE TABLE {name} AS SELECT shop, COUNT(*) AS n FROM {stream}
          WINDOW TUMBLING (SIZE {size} MILLISECONDS, GRACE PERIOD 1 SECOND)
          GROUP BY shop EMIT {emit};
    """


def check_counts(server, rows, name="counts", ended_by=float("inf"), size=10_000):
    windows = Counter((row["shop"], row["ms"] - row["ms"] % size) for row in rows)
    expected = [[shop, at, n] for (shop, at), n in windows.items() if at + size + 1000 <= ended_by]
    eventually_holds(server, f"SELECT shop, WINDOWSTART, n FROM {name};", expected)


def rejected(server):
    return server.pull("SELECT topic, cause FROM ksql_processing_log;")


def test_two_queries_that_catch_up_into_one_stream_lose_no_row(server):
    rows = sales(10_000, 300, an_hour_ago())
    declare(server, "web", "app", "merged")
    server.insert("web", rows[0::2])
    server.insert("app", rows[1::2])
    server.ksql(counts("merged") + counts("merged", "finals", "FINAL"), EARLIEST)
    server.ksql("INSERT INTO merged SELECT * FROM web;", EARLIEST)
    server.ksql("INSERT INTO merged SELECT * FROM app;", EARLIEST)
    check_counts(server, rows)
    check_counts(server, rows, "finals", ended_by=rows[-1]["ms"])
    assert rejected(server) == []


def test_writer_that_is_behind_keeps_windows_open_across_a_crash(server):
    rows, settings = sales(4000, 300, an_hour_ago()), EARLIEST | {"wasmill.idle.timeout.ms": "500"}
    declare(server, "web", "app", "merged")
    server.ksql(
        f"""
        INSERT INTO merged SELECT * FROM web;
        INSERT INTO merged WITH (QUERY_ID = 'from_app') SELECT * FROM app;
        PAUSE from_app;
        {counts("merged")} {counts("merged", "finals", "FINAL")}
        """,
        settings,
    )
    server.insert("app", rows[1::2])
    server.insert("web", rows[0::2])
    check_counts(server, rows[0::2])
    server.kill()
    server.start()
    check_counts(server, rows[0::2])
    time.sleep(1.5)
    assert server.pull("SELECT * FROM finals;") == []

    server.ksql("RESUME from_app;")
    check_counts(server, rows)
    check_counts(server, rows, "finals", ended_by=rows[-1]["ms"])
    assert rejected(server) == []


@pytest.mark.parametrize("tasks", [1, 3])
def test_bulk_load_through_partition_by_loses_no_row(service, tasks):
    # With several tasks, some write from another server than the one that reads.
    server, *_ = [service.add() for _ in range(min(tasks, 2))]
    rows = sales(30_000, 100, an_hour_ago())
    declare(server, "sales")
    rekey = "CREATE STREAM by_shop AS SELECT * FROM sales PARTITION BY shop;"
    # However slowly the load goes, a partition that is yet to have its turn must not count as idle.
    patient = EARLIEST | {"wasmill.idle.timeout.ms": "600000"}
    server.ksql(rekey, patient | {"wasmill.query.tasks": f"{tasks}"})
    server.ksql(counts("by_shop") + counts("by_shop", "finals", "FINAL"), EARLIEST)
    eventually(lambda: all(hosts(server, "by_shop") + hosts(server, "counts")), True)
    for partition in range(3):
        produce(service, "sales", partition, rows[partition::3])
        time.sleep(0.5)
    check_counts(server, rows)
    check_counts(server, rows, "finals", ended_by=rows[-1]["ms"])
    assert rejected(server) == []


def test_quiet_stream_gives_its_last_window_once(server):
    start, settings = an_hour_ago(), EARLIEST | {"wasmill.idle.close.ms": "500"}
    declare(server, "sales")
    # The first window is due to close a second after the last of these. The next is so long that
    # the clock cannot close it too, however slow the restart.
    size = 600_000
    rows = [{"id": 1, "shop": 1, "ms": start + size + ms} for ms in [-1000, -500, 0]]
    server.insert("sales", rows)
    server.ksql(counts("sales", "waiting", "FINAL", size), EARLIEST)
    server.ksql(counts("sales", "finals", "FINAL", size), settings)
    check_counts(server, rows[:2], "finals", size=size)
    assert server.pull("SELECT * FROM waiting;") == []

    server.kill()
    server.start()
    more = [{"id": 1, "shop": 1, "ms": start + size + ms} for ms in [-100, size - 1000, size + 500]]
    server.insert("sales", more)
    check_counts(server, [*rows, more[1]], "finals", size=size)
    assert rejected(server) == [["sales", "the record is late: its window has closed"]]
    server.ksql("""
        CREATE STREAM written (shop INT KEY, n BIGINT) WITH (KAFKA_TOPIC = 'FINALS',
          VALUE_FORMAT = 'JSON', WINDOW_TYPE = 'TUMBLING', WINDOW_SIZE = '10 MINUTES');
    """)
    query = "SELECT WINDOWSTART, n FROM written;"
    eventually(lambda: server.pull(query)[:2], [[start, 2], [start + size, 2]])
    written = server.pull(query)
    assert len({window for window, _ in written}) == len(written)


def test_quiet_streams_release_a_joins_rows_to_the_next_query(server):
    start = an_hour_ago()
    declare(server, "orders", "payments")
    server.ksql(
        f"""
        CREATE STREAM unpaid AS SELECT o.id, o.shop AS shop FROM orders o
          LEFT JOIN payments p WITHIN 2 SECONDS GRACE PERIOD 1 SECOND ON o.id = p.id
          WHERE p.ms IS NULL OR o.id = 1;
        {counts("unpaid", "finals", "FINAL")}
        PAUSE unpaid;
        """,
        EARLIEST | {"wasmill.idle.close.ms": "200"},
    )
    rows = [{"id": n, "shop": 1, "ms": start + 9_990 + n} for n in [1, 2]]
    server.insert("orders", rows)
    server.insert("payments", rows[:1])
    server.ksql("RESUME unpaid;")
    check_counts(server, rows, "finals")
    assert rejected(server) == []


def test_timers_fire_once_on_a_quiet_stream(server, rules_module):
    def silences(name):
        return f"""CREATE STREAM {name} AS SELECT shop,
          SILENCE(1) OVER (PARTITION BY shop ORDER BY ROWTIME) AS last FROM sales;"""

    start, query = an_hour_ago(), "SELECT ROWTIME, shop FROM silences;"
    declare(server, "sales")
    register(server, "silence", rules_module)
    server.insert("sales", [{"id": n, "shop": n, "ms": start + 500 * n} for n in [1, 2]])
    server.ksql(silences("waiting"), EARLIEST)
    server.ksql(silences("silences"), EARLIEST | {"wasmill.idle.close.ms": "200"})
    first = [[start + 1500, 1], [start + 2000, 2]]
    eventually_holds(server, query, first)
    assert server.pull("SELECT * FROM waiting;") == []

    server.kill()
    server.start()
    server.insert("sales", [{"id": 1, "shop": 1, "ms": start + 600_000}])
    eventually_holds(server, query, [*first, [start + 601_000, 1]])
    assert rejected(server) == []
    assert "only `wasmill test`" in outcome(server, "ADVANCE TIME BY 1 SECOND;")


def test_stream_is_not_quiet_while_its_writer_is_behind(server):
    start = an_hour_ago()
    rows = [{"id": 1, "shop": 1, "ms": start + ms} for ms in [9_998, 9_999]]
    declare(server, "sales", partitions=1)
    server.insert("sales", rows[:1])
    server.ksql("CREATE STREAM copied AS SELECT * FROM sales;", EARLIEST)
    eventually_holds(server, "SELECT id FROM copied;", [[1]])
    server.ksql("PAUSE copied;")
    server.insert("sales", rows[1:])
    server.ksql(counts("copied", "finals", "FINAL"), EARLIEST | {"wasmill.idle.close.ms": "0"})
    eventually(lambda: explain(server, "finals")["tasks"][0]["state"], "RUNNING")
    time.sleep(2)
    server.ksql("RESUME copied;")
    check_counts(server, rows, "finals")


def test_stream_is_not_quiet_while_a_transaction_is_open(service):
    server, start = service.add(), an_hour_ago()
    rows = [{"id": 1, "shop": 1, "ms": start + ms} for ms in [9_998, 9_999]]
    declare(server, "sales")
    server.insert("sales", rows[:1])
    with service.broker.transaction() as producer:
        producer.produce("sales", json.dumps(rows[1]), (2).to_bytes(4))
        assert producer.flush(60) == 0
        server.ksql(counts("sales", "finals", "FINAL"), EARLIEST | {"wasmill.idle.close.ms": "0"})
        eventually(lambda: all(hosts(server, "finals")), True)
        time.sleep(2.5)
    check_counts(server, rows, "finals")


def test_stream_is_not_quiet_while_kafka_is_away(broker, tmp_path):
    start, size = an_hour_ago(), 600_000
    rows = [{"id": 1, "shop": 1, "ms": start + size + ms} for ms in [-9_000, -8_000]]
    with Server(tmp_path / "server", broker) as server:
        declare(server, "sales", partitions=1)
        server.ksql(counts("sales", size=size), EARLIEST | {"wasmill.idle.close.ms": "8000"})
        server.insert("sales", rows[:1])
        check_counts(server, rows[:1], size=size)
        # The window would close after 18 s of silence.
        broker.freeze(19)
        # A producer is back a little later than the server.
        time.sleep(3)
        server.insert("sales", rows[1:])
        check_counts(server, rows, size=size)


def test_query_starts_from_a_time_or_from_a_groups_offsets(service):
    server, rows = service.add(), sales(10, 1000, an_hour_ago())
    declare(server, "sales")
    produce(service, "sales", 0, rows[0::2])
    produce(service, "sales", 1, rows[1::2])
    group = f"_confluent-ksql-{service.id}query_CSAS_COPIED_1"

    def create(name, **start):
        settings = "".join(f"SET 'wasmill.start.{key}' = '{it}';" for key, it in start.items())
        return outcome(server, f"{settings} CREATE STREAM {name} AS SELECT * FROM sales;")

    assert "does not exist, or has no offsets in topic 'sales'" in create("copied", group=group)
    service.broker.commit_offsets(group, "sales", {0: 4})
    assert "has no offset in topic 'sales', partition 1" in create("copied", group=group)
    service.broker.commit_offsets(group, "sales", {1: 99})
    assert "offset 99 of topic 'sales', partition 1" in create("copied", group=group)
    assert "COPIED" not in service.topics()

    service.broker.commit_offsets(group, "sales", {1: 2})
    assert create("copied", group=group) is None
    assert create("recent", timestamp=rows[7]["ms"]) is None
    eventually_holds(server, "SELECT id FROM copied;", [[5], [7], [8], [9]])
    eventually_holds(server, "SELECT id FROM recent;", [[7], [8], [9]])
    assert service.broker.committed_offsets(group, "sales") == {0: 4, 1: 2}

    # The offsets were stored with the statement, so the group is never needed again.
    server.kill()
    service.admin.delete_consumer_groups([group])[group].result(60)
    server.start()
    produce(service, "sales", 2, rows[:1])
    eventually_holds(server, "SELECT id FROM copied;", [[0], [5], [7], [8], [9]])


def test_dead_letters_keep_their_bytes_and_come_once_despite_crashes(service):
    server, count = service.add(), 6000
    declare(server, "sales")
    producer = service.broker.producer({"message.max.bytes": 5_000_000, "compression.type": "lz4"})
    for n in range(count):
        value = b"\xff%d" % n if n % 2 else b'{"ms": 1}'
        producer.produce("sales", value, n.to_bytes(4), headers=[("a", b"\x00"), ("b", None)])
    producer.produce("sales", b"x" * 2_000_000, b"huge")
    assert producer.flush(60) == 0
    settings = EARLIEST | {"wasmill.dead.letter.topic": "letters"}
    server.ksql("CREATE STREAM copied AS SELECT * FROM sales;", settings)
    for pause in [0.2, 0.6]:
        time.sleep(pause)
        server.kill()
        server.start()
    eventually(lambda: len(rejected(server)), count // 2 + 1)
    eventually(lambda: len(list(service.broker.read("letters"))), count // 2 + 1)

    originals = {(it.partition(), it.offset()): it for it in service.broker.read("sales")}
    for letter in service.broker.read("letters"):
        added = {name: it.decode() for name, it in letter.headers() if name.startswith("wasmill.")}
        original = originals.pop((int(added["wasmill.partition"]), int(added["wasmill.offset"])))
        assert (added["wasmill.topic"], added["wasmill.stage"]) == ("sales", "decode")
        if original.key() == b"huge":
            assert (letter.value(), added["wasmill.omitted"]) == (None, "the record is too large")
        else:
            assert (letter.key(), letter.value()) == (original.key(), original.value())
            assert letter.headers()[:2] == original.headers()
            assert int(added["wasmill.timestamp"]) == original.timestamp()[1]


@on_embedded_only
def test_skipped_record_gets_a_dead_letter(server):
    declare(server, "sales")
    server.ksql(
        """
        CREATE STREAM shares AS SELECT id, 1 / shop FROM sales;
        CREATE STREAM letters (id INT KEY, shop INT, stage BYTES HEADER('wasmill.stage'))
          WITH (KAFKA_TOPIC = 'letters', VALUE_FORMAT = 'JSON');
        INSERT INTO sales VALUES (7, 0, 1000);
        """,
        {"wasmill.dead.letter.topic": "letters", "wasmill.fail.on.error": "true"},
    )
    assert "offset 0 of topic 'sales'" in cause(server, "shares")
    assert server.pull("SELECT * FROM letters;") == []
    server.ksql("RESUME shares SKIP;")
    query = "SELECT id, shop, FROM_BYTES(stage, 'utf8') FROM letters;"
    eventually_holds(server, query, [[7, 0, "skip"]])


@on_embedded_only
def test_cascade_says_what_it_dropped(server):
    declare(server, "sales")
    server.ksql(f"CREATE STREAM copied AS SELECT * FROM sales; {counts('copied')}")
    [answer] = server.ksql("DROP STREAM sales CASCADE;")
    assert answer["commandStatus"]["message"] == (
        "Source SALES (topic: sales) was dropped, and with it COPIED (topic: COPIED), "
        "COUNTS (topic: COUNTS). Terminated: CSAS_COPIED_1, CTAS_COUNTS_2"
    )
    assert server.ksql("SHOW QUERIES;")[0]["queries"] == []


def test_joins_take_topics_with_different_partition_counts(service):
    server, start, keys = service.add(), an_hour_ago(), range(60)
    declare(server, "orders", partitions=5)
    declare(server, "payments", partitions=2)
    for name, partitions in [("prices", 3), ("stock", 4)]:
        server.ksql(f"""
            CREATE TABLE {name} (id INT PRIMARY KEY, shop INT, ms BIGINT) WITH (
              KAFKA_TOPIC = '{name}', VALUE_FORMAT = 'JSON', PARTITIONS = {partitions},
              TIMESTAMP = 'ms');
        """)
    for at, name in enumerate(["prices", "stock", "orders", "payments"]):
        server.insert(name, [{"id": n, "shop": n + at, "ms": start + at} for n in keys])
    select = "AS SELECT a.id AS id, a.shop AS x, b.shop AS y FROM"
    server.ksql(
        f"""
        CREATE STREAM priced {select} orders a JOIN prices b ON a.id = b.id;
        CREATE STREAM paid {select} orders a JOIN payments b WITHIN 1 SECOND ON a.id = b.id;
        CREATE TABLE stocked {select} prices a JOIN stock b ON a.id = b.id;
        CREATE TABLE referred {select} stock a JOIN prices b ON a.shop = b.id;
        """,
        EARLIEST | {"wasmill.query.tasks": "2"},
    )
    eventually_holds(server, "SELECT * FROM priced;", [[n, n + 2, n] for n in keys])
    eventually_holds(server, "SELECT * FROM paid;", [[n, n + 2, n + 3] for n in keys])
    eventually_holds(server, "SELECT * FROM stocked;", [[n, n, n + 1] for n in keys])
    eventually_holds(server, "SELECT * FROM referred;", [[n, n + 1, n + 1] for n in keys[:-1]])

    server.ksql("DELETE FROM stock WHERE id IN (0, 1, 2, 3, 4);")
    eventually_holds(server, "SELECT * FROM stocked;", [[n, n, n + 1] for n in keys[5:]])
