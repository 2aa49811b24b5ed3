"""Follows docs/migrating.md, on a broker that has what a ksqlDB server would have left there."""

import json

from checks import attempt, eventually
from manual import Guide

GROUP = "_confluent-ksql-shop_query_CSAS_BIG_ORDERS_3"
INTERNAL = [
    "_confluent-ksql-shop__command_topic",
    "_confluent-ksql-shop_query_CTAS_TOTALS_5-Aggregate-Aggregate-Materialize-changelog",
]


def test_the_guide(service, tmp_path):
    broker = service.broker
    guide = Guide("docs/migrating.md", tmp_path, {"KSQL_BOOTSTRAP_SERVERS": broker.address})
    serve, rebuild, compare, hand_over, tidy, go_back = guide.commands

    def produce(topic, ids):
        orders = [(f"shop-{id % 5}", {"ID": id, "AMOUNT": id * 50 % 200}) for id in ids]
        service.produce(topic, orders)

    def big(ids):
        return [id for id in ids if id * 50 % 200 >= 100]

    def totals(ids):
        sums = [sum(id * 50 % 200 for id in ids if id % 5 == shop) for shop in range(5)]
        return [{"SHOP": f"shop-{shop}", "TOTAL": total} for shop, total in enumerate(sums)]

    def pulled_totals():
        return [json.loads(line) for line in guide.run(compare).splitlines()]

    def big_orders():
        return sorted(json.loads(record.value())["ID"] for record in broker.read("big_orders"))

    def ksqldbs_own():
        topics = {name for name in service.topics() if name.startswith("_confluent")}
        records = {name: [each.value() for each in broker.read(name)] for name in topics}
        return records, broker.committed_offsets(GROUP, "orders")

    for topic in ["orders", "big_orders", *INTERNAL]:
        broker.create_topic(topic, 3)
    for topic in INTERNAL:
        service.produce(topic, [("key", b"ksqlDB's own")])
    produce("orders", range(40))
    produce("big_orders", big(range(40)))
    broker.commit_offsets(GROUP, "orders", broker.end_offsets("orders"))
    left_by_ksqldb = ksqldbs_own()
    assert sum(left_by_ksqldb[1].values()) == 40

    with guide.serving(serve):
        guide.run(rebuild)
        eventually(pulled_totals, totals(range(40)))

        produce("orders", range(40, 70))
        script = tmp_path / "shop.sql"
        misspelt = script.read_text().replace("ORDERS_3", "ORDERS_4")
        refused = attempt("apply", "-", guide.url, "--dry-run", input=misspelt, cwd=tmp_path)
        assert refused.returncode == 1
        assert "ORDERS_4" in refused.stderr

        assert guide.run(hand_over).endswith("Made 1 change.\n")
        assert guide.run(tidy) == "Nothing to change.\n"
        produce("orders", range(70, 100))
        eventually(big_orders, big(range(100)))
        eventually(pulled_totals, totals(range(100)))

        guide.run(go_back)
        claim = f"CREATE STREAM s (a INT) WITH (KAFKA_TOPIC='{INTERNAL[0]}', VALUE_FORMAT='JSON');"
        assert "ksqlDB's own" in attempt("shell", guide.url, "--execute", claim).stderr
        guide.run("wasmill shell --execute 'DROP TABLE totals DELETE TOPIC; TERMINATE ALL;'")
    assert ksqldbs_own() == left_by_ksqldb
