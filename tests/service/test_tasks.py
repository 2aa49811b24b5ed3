"""Several tasks give what one would, and their number changes with the state kept."""

import json
import random
import shutil
from collections import Counter

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions, OffsetSpec

from checks import an_hour_ago, eventually, eventually_holds
from rig.broker import TIMEOUT
from rig.server import EARLIEST, Refused
from service import await_rebuilt, cause, explain, hosts, outcome

PARTITIONS = 3
WITH = f"VALUE_FORMAT = 'JSON', PARTITIONS = {PARTITIONS}, TIMESTAMP = 'ms'"
SOURCES = f"""
CREATE STREAM orders (till STRING KEY, id INT, buyer STRING, shop STRING, amount INT, ms BIGINT)
  WITH (KAFKA_TOPIC = 'orders', {WITH});
CREATE STREAM payments (bank STRING KEY, id INT, ms BIGINT) WITH (KAFKA_TOPIC = 'payments', {WITH});
CREATE TABLE buyers (buyer STRING PRIMARY KEY, shop STRING, ms BIGINT)
  WITH (KAFKA_TOPIC = 'buyers', {WITH});
CREATE TABLE shops (shop STRING PRIMARY KEY, staff INT, ms BIGINT)
  WITH (KAFKA_TOPIC = 'shops', {WITH});
"""
# None of them groups or joins by its source's key.
QUERIES = {
    "lists": ("TABLE", "SELECT shop, COLLECT_LIST(id) AS ids FROM orders GROUP BY shop"),
    "finals": (
        "TABLE",
        """SELECT shop, SUM(amount) AS total FROM orders
           WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 100 MILLISECONDS)
           GROUP BY shop EMIT FINAL""",
    ),
    "staffed": (
        "STREAM",
        """SELECT s.shop, o.id, staff FROM orders o
           JOIN buyers b ON o.buyer = b.buyer JOIN shops s ON b.shop = s.shop""",
    ),
    "paid": (
        "STREAM",
        """SELECT o.id, p.ms FROM orders o LEFT JOIN payments p
           WITHIN 1 SECOND GRACE PERIOD 1 SECOND ON o.id = p.id""",
    ),
    "running": (
        "STREAM",
        """SELECT till, id, LAG(id) OVER by_buyer AS earlier, SUM(amount) OVER by_buyer AS total
           FROM orders WINDOW by_buyer AS (PARTITION BY buyer ORDER BY ROWTIME)""",
    ),
    "regulars": ("TABLE", "SELECT shop, COUNT(*) AS n FROM buyers GROUP BY shop"),
    "spread": (
        "TABLE",
        """SELECT n, COUNT(*) AS buyers
           FROM (SELECT buyer, COUNT(*) AS n FROM orders GROUP BY buyer) GROUP BY n""",
    ),
}
PATIENT = EARLIEST | {"wasmill.idle.timeout.ms": "600000"}
AFTER_WRITES = {"wasmill.pull.after.writes": "true"}
TOTALS = "CREATE TABLE totals AS SELECT shop, SUM(amount) AS total FROM orders GROUP BY shop;"


def tasks(count):
    return PATIENT | {"wasmill.query.tasks": str(count)}


class Story:
    """Makes records that go on in event time, each as its topic, partition, key and value."""

    def __init__(self):
        self.rng, self.now, self.totals = random.Random(1), an_hour_ago(), Counter()

    def next(self, orders):
        rng, begun = self.rng, set()
        for _ in range(orders):
            self.now += rng.randrange(1, 20)
            id, buyer, shop = self.now % 10**9, rng.randrange(40), rng.randrange(12)
            if rng.random() < 0.2:
                yield "shops", shop % PARTITIONS, f"s{shop}", {"staff": id, "ms": self.now}
            if rng.random() < 0.3:
                yield (
                    "buyers",
                    buyer % PARTITIONS,
                    f"b{buyer}",
                    {"shop": f"s{shop}", "ms": self.now},
                )
            # Some are out of order, or even too late for their window. Not so a partition's first,
            # which in a backlog would go before rows that a live query has already had.
            partition = rng.randrange(PARTITIONS)
            ms = self.now - (rng.randrange(400) if rng.random() < 0.1 and partition in begun else 0)
            begun.add(partition)
            order = {"id": id, "buyer": f"b{buyer}", "shop": f"s{shop}", "amount": buyer, "ms": ms}
            self.totals[f"s{shop}"] += buyer
            yield "orders", partition, "till", order
            if rng.random() < 0.7:
                yield "payments", rng.randrange(PARTITIONS), "bank", {"id": id, "ms": self.now}

    def end(self):
        """Takes time past all the windows so far."""
        for partition in range(PARTITIONS):
            late = {"id": -partition, "ms": self.now + 60_000}
            yield "orders", partition, "till", late | {"buyer": "b0", "shop": "s0", "amount": 0}
            yield "payments", partition, "bank", late

    def total_rows(self):
        return [list(row) for row in self.totals.items()]


def send(producer, records):
    for topic, partition, key, value in records:
        producer.produce(topic, json.dumps(value), key, partition)
    assert producer.flush(TIMEOUT) == 0


def create(server, prefix, settings):
    created = (f"CREATE {kind} {prefix}{name} AS {sql};" for name, (kind, sql) in QUERIES.items())
    server.ksql("".join(created), settings)


def check_against_one_task(server):
    """Compares each query with a twin of one task, which has all the records as a backlog."""

    def rows(name):
        return sorted(server.pull(f"SELECT * FROM {name};", AFTER_WRITES), key=json.dumps)

    create(server, "whole_", PATIENT)
    for name in QUERIES:
        assert rows(f"whole_{name}"), name
        eventually(lambda name=name: rows(name), rows(f"whole_{name}"))


def own_topics(service, suffix=("-changelog", "-repartition-0", "-repartition-1")):
    return {topic for topic in service.topics() if topic.endswith(suffix)}


def test_several_tasks_give_the_results_of_one(service):
    a, b, story = service.add(), service.add(), Story()
    a.ksql(SOURCES)
    send(service.broker.producer(), story.next(1500))
    create(a, "", tasks(3))
    eventually(lambda: {host for name in QUERIES for host in hosts(a, name)}, {a.url, b.url})
    for _ in range(5):
        with service.broker.transaction() as producer:
            send(producer, story.next(60))
    with service.broker.transaction() as producer:
        send(producer, story.end())
    check_against_one_task(b)


def test_the_number_of_tasks_changes_with_rows_on_their_way_and_a_kill(service):
    server, story = service.add(), Story()

    def await_sending(name, partitions):
        group = f"_wasmill-{service.id}query_{explain(server, name)['id']}"
        ends = service.broker.end_offsets("orders")
        eventually(
            lambda: [service.broker.committed_offsets(group, "orders").get(n) for n in partitions],
            [ends[n] for n in partitions],
        )

    server.ksql(SOURCES)
    send(service.broker.producer(), story.next(300))
    create(server, "", tasks(1))
    await_sending("lists", range(PARTITIONS))
    for count, is_wiped in [(3, None), (4, False), (1, True)]:
        records = list(story.next(300))
        # While partition 0 has an open transaction, the others' rows wait in the channels.
        with service.broker.transaction() as held:
            send(held, [it for it in records if it[1] == 0 or is_wiped is None])
            if is_wiped is not None:
                with service.broker.transaction("others") as others:
                    send(others, [it for it in records if it[1] != 0])
                await_sending("lists", [1, 2])
            server.ksql("".join(f"ALTER QUERY {name} SET TASKS {count};" for name in QUERIES))
            if is_wiped is not None:
                server.kill()
                if is_wiped:
                    shutil.rmtree(server.data_dir)
                server.start()
            for name in QUERIES:
                eventually(lambda name=name: hosts(server, name), [server.url] * count)
        for name in QUERIES:
            server.pull(f"SELECT * FROM {name} LIMIT 1;", AFTER_WRITES)

    eventually(lambda: len(own_topics(service)), len(QUERIES))
    # A lone task takes live rows as they come, and a commit shows in one partition after another.
    server.ksql("PAUSE ALL;")
    send(service.broker.producer(), [*story.next(100), *story.end()])
    server.ksql("RESUME ALL;")
    check_against_one_task(server)


def test_the_answer_says_why_a_query_gets_fewer_tasks(service):
    def answer(statement, settings=None):
        return server.ksql(statement, settings)[0]["commandStatus"]["message"]

    server, story = service.add(), Story()
    server.ksql(SOURCES)
    send(service.broker.producer(), story.next(50))
    said = answer("CREATE STREAM copies AS SELECT * FROM orders;", tasks(5))
    assert "3 tasks, as it keeps no state" in said
    assert len(server.pull("SELECT * FROM copies;", AFTER_WRITES)) == 50
    assert answer("ALTER QUERY copies SET TASKS 2;").endswith("has 2 tasks")
    send(service.broker.producer(), story.next(50))
    assert len(server.pull("SELECT * FROM copies;", AFTER_WRITES)) == 100

    assert "runs as" not in answer(TOTALS, tasks(5))
    assert len(explain(server, "totals")["tasks"]) == 5
    assert sorted(server.pull("SELECT * FROM totals;", AFTER_WRITES)) == sorted(story.total_rows())
    assert "at least one task" in outcome(server, "ALTER QUERY totals SET TASKS 0;")
    assert own_topics(service, "-repartition-0")
    server.ksql("ALTER QUERY totals SET TASKS 2; DROP TABLE totals; DROP STREAM copies;")
    assert own_topics(service) == set()


def test_keys_may_be_in_any_partition_and_partitions_may_be_added(service):
    def order_from_each_till():
        orders = [(f"t{n}", {"amount": 1, "ms": an_hour_ago()}) for n in range(100)]
        service.produce("orders", orders, partitioner="consistent_random")

    server = service.add()
    server.ksql(SOURCES)
    server.ksql("CREATE TABLE tills AS SELECT till, COUNT(*) FROM orders GROUP BY till;", tasks(2))
    order_from_each_till()
    service.admin.create_partitions([NewPartitions("orders", 7)])["orders"].result(TIMEOUT)
    eventually(lambda: len(service.broker.end_offsets("orders")), 7)
    order_from_each_till()
    # A running query would notice within ten seconds.
    server.ksql("PAUSE tills; RESUME tills;")
    eventually_holds(server, "SELECT * FROM tills;", [[f"t{n}", 2] for n in range(100)])


def test_a_key_is_asked_of_its_owner_alone(service):
    def lookup(shop):
        try:
            sql = f"SELECT * FROM totals WHERE shop = '{shop}';"
            return a.pull(sql, {"wasmill.pull.wait.ms": "0"}) == [[shop, story.totals[shop]]]
        except Refused:
            return None

    patient = {"wasmill.cluster.session.timeout.ms": "300000"}
    a, b, story = service.add(properties=patient), service.add(properties=patient), Story()
    a.ksql(SOURCES)
    a.ksql(TOTALS, tasks(2))
    send(service.broker.producer(), story.next(200))
    eventually(lambda: set(hosts(a, "totals")), {a.url, b.url})
    eventually(lambda: {lookup(shop) for shop in story.totals}, {True})
    b.kill()
    assert {lookup(shop) for shop in story.totals} == {True, None}


@pytest.mark.parametrize(
    ("group", "settings", "closed"),
    [
        ("shop", {"wasmill.idle.timeout.ms": "300"}, [["a", 0], ["b", 0]]),
        # The windows of a key wait for its own partition.
        ("till", {"wasmill.idle.timeout.ms": "300"}, [["a", 0]]),
        ("till", {"wasmill.idle.close.ms": "300"}, [["a", 0], ["a", 1000], ["b", 0]]),
    ],
)
def test_time_passes_the_tasks_whose_partitions_are_silent(service, group, settings, closed):
    server, start = service.add(), an_hour_ago()
    server.ksql(SOURCES)
    orders = [(0, "a", 100), (1, "b", 200), (0, "a", 1500)]
    send(
        service.broker.producer(),
        [("orders", at, key, {"shop": key, "ms": start + ms}) for at, key, ms in orders],
    )
    server.ksql(
        f"""CREATE TABLE finals AS SELECT {group}, COUNT(*) FROM orders
            WINDOW TUMBLING (SIZE 1 SECOND, GRACE PERIOD 0 SECONDS) GROUP BY {group} EMIT FINAL;""",
        tasks(3) | settings,
    )
    eventually_holds(server, f"SELECT {group}, WINDOWSTART - {start} FROM finals;", closed)


def test_a_record_that_fails_after_a_cut_is_named_skipped_and_copied(service):
    server, start = service.add(), an_hour_ago()
    server.ksql(SOURCES)
    server.ksql(
        """CREATE STREAM shares AS
             SELECT till, 12 / MIN(amount) OVER (PARTITION BY id ORDER BY ROWTIME) AS share
             FROM orders;""",
        tasks(3) | {"wasmill.fail.on.error": "true", "wasmill.dead.letter.topic": "letters"},
    )
    producer = service.broker.producer()
    for amount in range(4):
        order = json.dumps({"id": amount, "amount": amount, "ms": start})
        producer.produce("orders", order, "till", 2, headers={"amount": str(amount)})
    assert producer.flush(TIMEOUT) == 0
    assert "offset 0 of topic 'orders', partition 2" in cause(server, "shares")

    server.ksql("RESUME shares SKIP;")
    eventually_holds(server, "SELECT share FROM shares;", [[12], [6], [4]])
    written = sorted(record.headers() for record in service.broker.read("SHARES"))
    assert written == [[("amount", amount)] for amount in [b"1", b"2", b"3"]]
    eventually(lambda: [json.loads(it.value())["id"] for it in service.broker.read("letters")], [0])


def test_a_split_query_is_reset_and_replaced_and_trims_its_channels(service):
    def firsts():
        asked = {TopicPartition(channels, n): OffsetSpec.earliest() for n in range(4)}
        return [it.result(TIMEOUT).offset for it in service.admin.list_offsets(asked).values()]

    server, story = service.add(), Story()
    server.ksql(SOURCES)
    server.ksql(TOTALS, tasks(2))
    send(service.broker.producer(), story.next(200))
    eventually_holds(server, "SELECT * FROM totals;", story.total_rows())
    send(service.broker.producer(), story.next(200))
    server.ksql("ALTER QUERY totals RESET STATE;")
    await_rebuilt(server, "totals")
    server.ksql("ALTER QUERY totals SET TASKS 3;")
    server.ksql("ALTER QUERY totals SET TASKS 2;")
    server.ksql(TOTALS.replace("CREATE", "CREATE OR REPLACE").replace("AS total", "+ 1 AS total"))
    send(service.broker.producer(), story.next(200))
    rows = [[shop, total + 1] for shop, total in story.total_rows()]
    eventually_holds(server, "SELECT * FROM totals;", rows)

    eventually(lambda: len(own_topics(service)), 2)
    [channels] = own_topics(service, "-repartition-0")
    assert service.broker.setting(channels, "retention.ms") == "-1"
    eventually(lambda: all(firsts()), True)


def test_state_of_another_layout_is_not_read(service):
    server, catalog = service.add(), f"_wasmill-{service.id}catalog"
    server.ksql(SOURCES + TOTALS + "PAUSE totals;")
    *_, created, paused = service.broker.read(catalog)
    # The same query, as a release would have stored it that keeps its sums elsewhere.
    command = json.loads(created.value())
    command["states"][0]["id"] += 1
    command |= {"sequence": json.loads(paused.value())["sequence"] + 1}
    command["sql"] = command["sql"].replace("CREATE", "CREATE OR REPLACE")
    service.produce(catalog, [(created.key(), command)])
    server.ksql("RESUME totals;")
    assert "where this release would look for" in cause(server, "totals")

    server.ksql("ALTER QUERY totals SET TASKS 2;")
    assert "where this release would look for" in cause(server, "totals")
    server.ksql("ALTER QUERY totals RESET STATE;")
    eventually(lambda: hosts(server, "totals"), [server.url] * 2)
