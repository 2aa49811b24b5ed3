"""The fraud example on Kafka, through kills and an upgrade, against the same rules in Python."""

import json
import math
import random
import re
import shutil
from collections import Counter, defaultdict
from datetime import UTC, datetime
from ipaddress import ip_address
from itertools import groupby, pairwise
from typing import NamedTuple

from checks import an_hour_ago, eventually
from deployment import Deployment
from rig.broker import TIMEOUT
from rig.machine import ROOT
from rig.waiting import attempts
from service import explain

SECOND, MINUTE = 1000, 60_000
CARDS, TERMINALS, PARTITIONS = 60, 20, 2
# The input comes in parts, each of which has half an hour of event time.
PARTS, PART = 8, 30 * MINUTE
UPGRADED_IN, KILLED_IN, WIPED_IN = 3, {1, 3, 5, 6}, 5

CITIES = [(38.72, -9.14), (38.80, -9.38), (41.15, -8.61), (52.52, 13.40), (40.71, -74.01)]
DOMAINS = ["example.com", "tempmail.example", "eu.Trash-Mail.example", "contempmail.example"]
NEW_RANGES = "first,last,risk\n198.51.100.0,198.51.100.63,0.8\n203.0.113.96,203.0.113.255,1\n"
# The second version of the rules has another word, of the same length, for the end of an alert.
OLD_WORD, NEW_WORD = "RESOLVED", "ALLCLEAR"


class Alert(NamedTuple):
    time: int
    subject: str
    rule: str
    detail: str


class Row(NamedTuple):
    topic: str
    partition: int
    key: str
    time: int
    value: dict

    def alert(self, rule, detail):
        return Alert(self.time, self.key, rule, detail)


def payments(rng, start):
    for card in range(CARDS):
        time, city = start, CITIES[0]
        while (time := time + rng.randrange(SECOND, 3 * MINUTE)) < start + PARTS * PART:
            city = rng.choice(CITIES) if rng.random() < 0.05 else city
            network = rng.choices(["192.0.2", "198.51.100", "203.0.113"], [8, 1, 1])[0]
            value = {
                "amount": rng.choices([0.5, 4.99, 5.0, 80.0, 500.0, 2000.0], [3, 3, 1, 3, 1, 1])[0],
                "approved": rng.random() < 0.5,
                "email": f"tempmail.{card}@{rng.choice(DOMAINS)}",
                "ip": f"{network}.{rng.randrange(256)}",
                "latitude": city[0],
                "longitude": city[1],
                "paid_at": time,
            }
            yield Row("payments", card % PARTITIONS, f"card-{card}", time, value)


def beats(rng, start):
    def beat(terminal, time, is_open):
        value = {"is_open": is_open, "sent_at": time}
        return Row("beats", terminal % PARTITIONS, f"terminal-{terminal}", time, value)

    for terminal in range(TERMINALS):
        time, is_open = start + rng.randrange(MINUTE), False
        while time < start + PARTS * PART:
            is_open ^= rng.random() < 0.2
            yield beat(terminal, time, is_open)
            # Now and then a beat comes at the very time of a timer.
            time += rng.choices([60, 90, 299, 300, 700], [30, 10, 1, 1, 1])[0] * SECOND
    # These take every partition past the others' last timers.
    for terminal in range(TERMINALS, TERMINALS + PARTITIONS):
        yield beat(terminal, start + (PARTS + 1) * PART, False)


def histories(rows, topic):
    """Returns each key's rows, in order."""
    by_key = defaultdict(list)
    for row in rows:
        if row.topic == topic:
            by_key[row.key].append(row)
    return by_key.values()


def since(time):
    return f"since {datetime.fromtimestamp(time // SECOND, UTC):%H:%M:%S}"


def kilometres(*payments):
    """By the chord between the places, where the rule has the haversine formula."""
    places = [[math.radians(it.value[c]) for c in ["latitude", "longitude"]] for it in payments]
    ends = [[math.cos(a) * math.cos(b), math.cos(a) * math.sin(b), math.sin(a)] for a, b in places]
    return 2 * 6371 * math.asin(math.dist(*ends) / 2)


def card_alerts(history):
    declines, probes = [], []
    for row in history:
        amount, domain = row.value["amount"], row.value["email"].split("@")[1]
        if not row.value["approved"]:
            declines.append(row.time)
            probes += [row.time] * (amount < 5)
            if sum(time >= row.time - 10 * MINUTE for time in declines) == 5:
                yield row.alert("many declines", "five in ten minutes")
        elif amount >= 500 and len(probes) >= 3 and probes[-3] >= row.time - 10 * MINUTE:
            yield row.alert("card testing", since(probes[-3]))
            probes = []
        if amount >= 500 and domain in DOMAINS[1:3]:
            yield row.alert("throwaway email", row.value["email"])
    for before, row in pairwise(history):
        km, hours = kilometres(before, row), (row.time - before.time) / (60 * MINUTE)
        if km > 50 and km / hours > 900:
            yield row.alert("impossible travel", f"{round(km)} km")


def terminal_alerts(history, end):
    for row, following in pairwise([*(row.time for row in history), end]):
        if following - row >= 5 * MINUTE:
            yield Alert(row + 5 * MINUTE, history[0].key, "silent terminal", since(row))
    changes = [next(run) for _, run in groupby(history, lambda row: row.value["is_open"])]
    for opening, shutting in pairwise([*changes, None]):
        due = opening.time + 150 * SECOND
        if opening.value["is_open"] and due <= (shutting.time if shutting else end):
            yield Alert(due, opening.key, "open terminal", "FIRING")
            if shutting:
                yield shutting.alert("open terminal", OLD_WORD)


def risky_addresses(rows, csv):
    ranges = [line.split(",") for line in csv.splitlines()[1:]]
    risky = [(ip_address(a), ip_address(b)) for a, b, risk in ranges if float(risk) >= 0.8]
    for row in rows:
        ip = row.value.get("ip")
        if ip and any(first <= ip_address(ip) <= last for first, last in risky):
            yield row.alert("risky address", ip)


def across_the_upgrade(rows, old, new, written, upgraded_between):
    """Returns the `old` alerts of each partition's rows up to some place, and the `new` after it.

    The place is that of the first row at which `written` departs from `old`.
    """
    expected = set(old & new)
    for topic, partition in {(row.topic, row.partition) for row in rows}:
        keys = {row.key for row in rows if (row.topic, row.partition) == (topic, partition)}
        differing = {alert for alert in old ^ new if alert.subject in keys}
        departures = [alert.time for alert in differing if (alert in written) != (alert in old)]
        swap = min(departures, default=math.inf)
        swap = min(max(swap, upgraded_between[0]), upgraded_between[1])
        expected |= {alert for alert in differing if alert in (old if alert.time < swap else new)}
    return expected


def written_alerts(broker):
    def alert(record):
        value = json.loads(record.value())
        return Alert(record.timestamp()[1], record.key().decode(), value["RULE"], value["DETAIL"])

    return Counter(map(alert, broker.read("alerts")))


def produce(broker, rows):
    producer = broker.producer()
    for row in rows:
        producer.produce(row.topic, json.dumps(row.value), row.key, row.partition)
    assert producer.flush(TIMEOUT) == 0


def test_each_alert_is_raised_once_through_kills_and_an_upgrade(
    service, rules_module, ip_risk_module, tmp_path
):
    example = shutil.copytree(ROOT / "examples/fraud", tmp_path / "fraud")
    rules, ranges = shutil.copy(rules_module, example / "rules.wasm"), example / "ranges.csv"
    shutil.copy(ip_risk_module, example / "ip_risk.wasm")

    rng, start = random.Random(1), an_hour_ago() - (PARTS + 1) * PART
    rows = sorted([*payments(rng, start), *beats(rng, start)], key=lambda row: row.time)
    common = {alert for it in histories(rows, "payments") for alert in card_alerts(it)}
    common |= {a for it in histories(rows, "beats") for a in terminal_alerts(it, rows[-1].time)}
    old = common | set(risky_addresses(rows, ranges.read_text()))
    new = {it._replace(detail=it.detail.replace(OLD_WORD, NEW_WORD)) for it in common}
    new |= set(risky_addresses(rows, NEW_RANGES))
    counts = Counter(alert.rule for alert in old & new)
    assert len(counts) == 7
    assert min(counts.values()) >= 50, counts

    server, broker = service.add(), service.broker
    # Or a pause in the input could let one partition's time fire the other's timers.
    script = "SET 'wasmill.idle.timeout.ms' = '600000';" + (example / "fraud.sql").read_text()
    deploy, queries = Deployment(server, example), re.findall(r"QUERY_ID = '(\w+)'", script)
    deploy(script)

    # The upgrade comes after these alerts of the first versions, and before the next part's rows.
    upgraded_between = start + (UPGRADED_IN - 1) * PART, start + (UPGRADED_IN + 1) * PART
    earlier = {alert for alert in old - new if alert.time < upgraded_between[0]}
    for part, records in groupby(rows, lambda row: (row.time - start) // PART):
        if part == UPGRADED_IN:
            eventually(lambda: earlier - written_alerts(broker).keys(), set())
            rules.write_bytes(rules.read_bytes().replace(OLD_WORD.encode(), NEW_WORD.encode()))
            ranges.write_text(NEW_RANGES)
            module, resource = server.upload(rules), server.upload(ranges, "resources")
            for name in ["sequence_within", "impossible_travel", "silence", "alert_once"]:
                server.ksql(f"CREATE OR REPLACE FUNCTION {name} LANGUAGE WASM FROM '{module}';")
            server.ksql(f"CREATE OR REPLACE RESOURCE ranges FROM '{resource}';")
        end = broker.end_offsets("alerts")
        produce(broker, records)
        if part == UPGRADED_IN:
            server.ksql("".join(f"ALTER QUERY {query} UPGRADE FUNCTIONS;" for query in queries))
        if part in KILLED_IN:
            # This end counts what is not committed, so the kill is likely to cut a transaction.
            for _ in attempts("more alerts", pause=0.01):
                if broker.end_offsets("alerts") != end:
                    break
            server.kill()
            if part == WIPED_IN:
                shutil.rmtree(server.data_dir)
            server.start()

    def surplus_and_missing():
        written = written_alerts(broker)
        expected = Counter(across_the_upgrade(rows, old, new, written, upgraded_between))
        return written - expected, expected - written

    def unread(query):
        topic = "beats" if query.endswith("_terminal") else "payments"
        group = f"_wasmill-{service.id}query_{query.upper()}"
        done = broker.committed_offsets(group, topic)
        return sum(broker.end_offsets(topic).values()) - sum(done.values())

    eventually(lambda: sum(map(unread, queries)), 0)
    eventually(surplus_and_missing, ({}, {}))
    assert all(it["current"] for query in queries for it in explain(server, query)["versions"])
    assert deploy(script) == ["Nothing to change."]
    assert server.pull("SELECT cause FROM KSQL_PROCESSING_LOG;") == []
