"""Exactly-once: a server is killed again and again under load, and every result is still exact."""

import random
import shutil
import time
from collections import defaultdict
from contextlib import suppress

from checks import eventually, eventually_holds, register
from load import Load, Payment
from rig.server import EARLIEST, Refused
from rig.waiting import attempts

SEED = 1
KILLS = 5
WIPE_AFTER_KILL = 2
WINDOW = 10_000

STATEMENTS = """
CREATE STREAM payments (account INT KEY, id BIGINT, region VARCHAR, amount BIGINT, paid_at BIGINT)
  WITH (KAFKA_TOPIC = 'payments', VALUE_FORMAT = 'JSON', PARTITIONS = 4, TIMESTAMP = 'paid_at');

CREATE TABLE accounts AS
  SELECT account, COUNT(*) AS n, SUM(amount) AS total FROM payments GROUP BY account;

-- Not grouped by the key, so each group has records in every partition.
CREATE TABLE regions AS
  SELECT region, COUNT(*) AS n, SUM(amount) AS total
  FROM payments WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY region;

-- Most payments move their account to another group, so this retracts all the time.
CREATE TABLE digits AS
  SELECT total % 10 AS digit, COUNT(*) AS n, SUM(total) AS grand_total
  FROM accounts GROUP BY total % 10;

CREATE STREAM thirds AS SELECT account, id, per_head(amount, 3) AS third FROM payments;

CREATE TABLE leaders AS
  SELECT account, SUM(amount) AS total FROM payments GROUP BY account
  QUALIFY ROW_NUMBER() OVER (ORDER BY total DESC) <= 3;

CREATE STREAM peaks AS
  SELECT id, MAX(amount) OVER (PARTITION BY account ORDER BY ROWTIME ROWS 2 PRECEDING) AS peak
  FROM payments;
"""


def wait_until_busy(server, counted):
    """Waits to see the queries commit twice beyond `counted` payments, and returns their count."""
    counts = {counted}
    for _ in attempts("the queries to make progress"):
        with suppress(Refused):
            counts.add(max(counted, sum(n for [n] in server.pull("SELECT n FROM regions;"))))
        # The first count after a restart may only be what was restored.
        if len(counts) > 3:
            break
    return max(counts)


def count_and_sum(pairs):
    """Turns (group, value) pairs into rows of the group's columns, its count and its sum."""
    groups = defaultdict(list)
    for group, value in pairs:
        groups[group].append(value)
    return [[*group, len(values), sum(values)] for group, values in groups.items()]


def stored_payments(server, load):
    """Returns the source's contents: all that was acknowledged, and perhaps more that was sent."""
    stored = [Payment(*row) for row in server.pull("SELECT * FROM payments;")]
    assert len(set(stored)) == len(stored), "a payment was stored twice"
    assert not set(load.acknowledged) - set(stored), "acknowledged payments were lost"
    assert not set(stored) - set(load.sent), "payments were made up"
    return stored


def test_results_are_exact_after_kills(server, per_head_module):
    rng = random.Random(SEED)
    register(server, "per_head", per_head_module)
    server.ksql(STATEMENTS, EARLIEST)

    counted = 0
    with Load(server, SEED) as load:
        for kill in range(1, KILLS + 1):
            counted = wait_until_busy(server, counted)
            # Up to three commit intervals, so that the kills land in different phases of a commit.
            time.sleep(rng.uniform(0, 0.3))
            server.kill()
            if server.broker and kill == WIPE_AFTER_KILL:
                shutil.rmtree(server.data_dir)
            server.start()
        wait_until_busy(server, counted)

    payments = stored_payments(server, load)
    accounts = count_and_sum(((p.account,), p.amount) for p in payments)
    regions = count_and_sum(((p.region, p.paid_at // WINDOW * WINDOW), p.amount) for p in payments)
    digits = count_and_sum(((total % 10,), total) for _, _, total in accounts)
    eventually_holds(server, "SELECT * FROM accounts;", accounts)
    eventually_holds(server, "SELECT region, WINDOWSTART, n, total FROM regions;", regions)
    # A group that has emptied stays, with nothing in it.
    eventually(
        lambda: sorted(row for row in server.pull("SELECT * FROM digits;") if row[1:] != [0, 0]),
        sorted(digits),
    )
    thirds = [[p.account, p.id, p.amount // 3] for p in payments]
    eventually_holds(server, "SELECT * FROM thirds;", thirds)
    ranked = sorted(accounts, key=lambda account: (-account[2], account[0]))
    eventually_holds(server, "SELECT * FROM leaders;", [[a, total] for a, _, total in ranked[:3]])
    amounts, peaks = defaultdict(list), []
    for p in sorted(payments):
        amounts[p.account].append(p.amount)
        peaks.append([p.id, max(amounts[p.account][-3:])])
    eventually_holds(server, "SELECT * FROM peaks;", peaks)

    # A running query has its own hold on the module, so it takes a new one to test the name.
    eventually_holds(
        server,
        "SELECT per_head(total, n) FROM accounts;",
        [[total // n] for _, n, total in accounts],
    )
