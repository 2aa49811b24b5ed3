"""A function's whole life, from an empty folder to upgrades of a query that is under load."""

import shutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest

from checks import eventually, eventually_holds, on_embedded_only, wasmill
from deployment import Deployment
from load import Load
from rig.server import EARLIEST, Refused
from rig.waiting import attempts
from service import await_rebuilt

FIRST = """
use wasmill_sdk::{State, aggregate, scalar};

#[derive(Default, State)]
struct Spent { cents: i64 }

#[aggregate]
impl Spent {
    fn add(&mut self, cents: i64) { self.cents += cents }
    fn result(&self) -> i64 { self.cents }
}

#[scalar]
fn edition(_id: i64) -> i32 { 1 }
"""

# It gives the same totals from other fields, so old bytes read as they stand would be wrong.
SECOND = """
use wasmill_sdk::{State, aggregate, scalar};

#[derive(Default, State)]
struct Spent { euros: i32, cents: i32 }

#[derive(State)]
struct InCents { cents: i64 }

impl From<InCents> for Spent {
    fn from(old: InCents) -> Self {
        Self { euros: (old.cents / 100) as i32, cents: (old.cents % 100) as i32 }
    }
}

#[aggregate(migrates = [InCents])]
impl Spent {
    fn add(&mut self, cents: i64) { *self = InCents { cents: self.result() + cents }.into() }
    fn result(&self) -> i64 { i64::from(self.euros) * 100 + i64::from(self.cents) }
}

#[scalar]
fn edition(_id: i64) -> i32 { 2 }
"""

FORGETFUL = SECOND.replace("(migrates = [InCents])", "")
BROKEN = FIRST.replace("{ 1 }", '{ panic!("not today") }')

SQL_TEST = """
--@test: amounts add up
CREATE FUNCTION spent LANGUAGE WASM FROM 'ledger.wasm';
CREATE STREAM s (k INT KEY, n BIGINT) WITH (KAFKA_TOPIC = 's', VALUE_FORMAT = 'JSON');
CREATE TABLE t AS SELECT k, spent(n) AS total FROM s GROUP BY k;
INSERT INTO s VALUES (1, 70);
INSERT INTO s VALUES (1, 50);
ASSERT ROWS (SELECT total FROM t) VALUES (120);
"""

QUERIES = """
CREATE STREAM payments (account INT KEY, id BIGINT, amount BIGINT)
  WITH (KAFKA_TOPIC = 'payments', VALUE_FORMAT = 'JSON', PARTITIONS = 2);
CREATE TABLE totals AS
  SELECT account, spent(amount) AS total, COUNT(*) AS n FROM payments GROUP BY account;
CREATE STREAM stamped AS SELECT account, id, edition(id) AS edition FROM payments;
"""


@dataclass
class Versions:
    first: Path
    forgetful: Path
    second: Path
    broken: Path


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Each version of one crate, built and tested as its author would."""
    crate = tmp_path_factory.mktemp("author") / "ledger"
    wasmill("new", crate)
    (crate / "test.sql").write_text(SQL_TEST)
    modules = []
    for number, source in enumerate([FIRST, FORGETFUL, SECOND, BROKEN]):
        (crate / "src/lib.rs").write_text(source)
        wasmill("build", crate)
        assert wasmill("test", crate / "test.sql").splitlines()[-1] == "1 passed, 0 failed"
        modules.append((crate / "ledger.wasm").rename(crate / f"{number}.wasm"))
    return Versions(*modules)


def publish(server, module):
    digest = server.upload(module)
    for name in ["spent", "edition"]:
        server.ksql(f"CREATE OR REPLACE FUNCTION {name} LANGUAGE WASM FROM '{digest}';")


def refusal(server, statement):
    with pytest.raises(Refused) as refused:
        server.ksql(statement)
    assert refused.value.status == 400
    return refused.value.body


def editions(server):
    """Each account's editions, in the order of its payments."""
    by_account = defaultdict(list)
    for account, _, edition in sorted(server.pull("SELECT account, id, edition FROM stamped;")):
        by_account[account].append(edition)
    return by_account.values()


def wait_for_more(server, edition):
    """Waits until both queries have committed more, and `stamped` has done so in this edition."""

    def counts():
        stamped = server.pull(f"SELECT id FROM stamped WHERE edition = {edition};")
        return len(stamped), sum(n for [n] in server.pull("SELECT n FROM totals;"))

    before = counts()
    for _ in attempts(f"edition {edition} to run"):
        if all(now >= then + 200 for now, then in zip(counts(), before, strict=True)):
            return


def check_exact(server, load):
    totals = defaultdict(list)
    for payment in load.sent:
        totals[payment.account].append(payment.amount)
    expected = [[account, sum(amounts), len(amounts)] for account, amounts in totals.items()]
    eventually_holds(server, "SELECT * FROM totals;", expected)
    eventually_holds(server, "SELECT id FROM stamped;", [[payment.id] for payment in load.sent])


def test_upgrade_and_rollback_under_load(server, versions):
    publish(server, versions.first)
    server.ksql(QUERIES, EARLIEST)

    with Load(server, seed=1) as load:
        wait_for_more(server, edition=1)
        assert "CTAS_TOTALS" in refusal(server, "DROP FUNCTION spent;")

        publish(server, versions.forgetful)
        assert "no migration" in refusal(server, "ALTER QUERY totals UPGRADE FUNCTIONS;")

        # A running query keeps its version until it is told otherwise.
        publish(server, versions.second)
        wait_for_more(server, edition=1)
        assert not server.pull("SELECT id FROM stamped WHERE edition = 2;")
        server.ksql("ALTER QUERY totals UPGRADE FUNCTIONS; ALTER QUERY stamped UPGRADE FUNCTIONS;")
        wait_for_more(server, edition=2)

    check_exact(server, load)
    assert all(seen == sorted(seen) for seen in editions(server))

    server.kill()
    server.start()
    assert "would have to be reset" in refusal(server, "ALTER QUERY totals ROLLBACK FUNCTIONS;")
    with load:
        wait_for_more(server, edition=2)
        server.ksql("ALTER QUERY stamped ROLLBACK FUNCTIONS;")
        wait_for_more(server, edition=1)
        server.ksql("ALTER QUERY totals ROLLBACK FUNCTIONS RESET STATE;")
        await_rebuilt(server, "totals")
        wait_for_more(server, edition=1)

    check_exact(server, load)
    assert "no upgrade to roll back" in refusal(server, "ALTER QUERY totals ROLLBACK FUNCTIONS;")


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
@pytest.mark.parametrize("remedy", ["UPGRADE", "ROLLBACK"])
def test_a_query_in_error_is_mended(server, versions, remedy):
    def state():
        [answer] = server.ksql("EXPLAIN stamped;")
        return answer["queryDescription"]["state"]

    publish(server, versions.first)
    server.ksql(QUERIES, EARLIEST)
    publish(server, versions.broken)
    server.ksql("ALTER QUERY stamped UPGRADE FUNCTIONS;")
    server.insert("payments", [{"account": 1, "id": n, "amount": 1} for n in range(300)])
    eventually(state, "ERROR")

    publish(server, versions.second)
    server.ksql(f"ALTER QUERY stamped {remedy} FUNCTIONS;")

    # What the broken version committed before it stopped has a NULL, and an entry in the log.
    eventually_holds(server, "SELECT id FROM stamped;", [[n] for n in range(300)])
    [seen] = editions(server)
    logged = server.pull("SELECT CAUSE FROM KSQL_PROCESSING_LOG;")
    assert seen == [None] * len(logged) + [2 if remedy == "UPGRADE" else 1] * (300 - len(logged))
    assert len(logged) < 100
    assert all("not today" in cause and "src/lib.rs" in cause for [cause] in logged)
    assert state() == "RUNNING"


def test_a_reset_leaves_no_group_of_the_old_code(server, versions):
    def check(edition):
        for table in ["by_edition", "downstream"]:
            eventually_holds(server, f"SELECT edition, total FROM {table};", [[edition, 70]])

    publish(server, versions.first)
    server.ksql(
        f"""{QUERIES}
        CREATE TABLE by_edition AS SELECT edition(id) AS edition, spent(amount) AS total
          FROM payments WINDOW TUMBLING (SIZE 1 DAY) GROUP BY edition(id);
        CREATE TABLE downstream AS SELECT * FROM by_edition;
        """,
        EARLIEST,
    )
    server.insert("payments", [{"account": 1, "id": 1, "amount": 70}])
    check(edition=1)

    publish(server, versions.forgetful)
    server.ksql("ALTER QUERY by_edition UPGRADE FUNCTIONS RESET STATE;")
    check(edition=2)


@on_embedded_only
def test_apply_takes_queries_through_the_versions_of_a_module(server, versions, tmp_path):
    deploy, module = Deployment(server, tmp_path), tmp_path / "ledger.wasm"
    script = f"""
        CREATE FUNCTION spent LANGUAGE WASM FROM 'ledger.wasm';
        CREATE FUNCTION edition LANGUAGE WASM FROM 'ledger.wasm'; {QUERIES}"""
    queries = ["~ update table TOTALS", "~ update stream STAMPED"]

    def pay(id, total):
        server.insert("payments", [{"account": 1, "id": id, "amount": 70}])
        eventually_holds(server, "SELECT total FROM totals;", [[total]])
        eventually(lambda: len(server.pull("SELECT id FROM stamped;")), id)

    shutil.copy(versions.first, module)
    deploy(script)
    pay(1, total=70)

    # As if a run had stopped after the functions, and before the queries that call them.
    shutil.copy(versions.second, module)
    publish(server, versions.second)
    assert deploy(script)[:-1] == queries
    pay(2, total=140)

    shutil.copy(versions.first, module)
    plan = deploy.attempt("--dry-run").stdout
    assert "no migration" in plan
    assert "it is rebuilt" in plan
    functions = ["~ update function SPENT", "~ update function EDITION"]
    assert deploy(script)[:-1] == functions + queries
    pay(3, total=210)
    assert server.pull("SELECT edition FROM stamped;") == [[1], [2], [1]]
