"""Seeded queries: tables of the key `k` and the values `g` and `v`, made of others like them."""

from random import Random

from oracle.reference import in_duckdb
from oracle.subject import Case, Subject

SOURCES = [
    "SELECT part AS k, spare % 7 AS g, amount AS v FROM parts",
    """SELECT part % 30 AS k, MAX(spare) AS g, MIN(amount) AS v FROM parts
       GROUP BY part % 30 HAVING COUNT(*) > 0""",
    "SELECT id % 40 AS k, SUM(amount) % 5 AS g, MAX(amount) AS v FROM sales GROUP BY id % 40",
    """SELECT id % 25 AS k, LEN(item) AS g, amount AS v FROM sales
       QUALIFY ROW_NUMBER() OVER (PARTITION BY id % 25 ORDER BY ROWTIME DESC) = 1""",
]

# `{a}` and `{b}` are tables within. Emptied groups are left out, as which there are depends on
# which updates were merged.
STEPS = [
    "SELECT k, v % 4 AS g, g AS v FROM {a} WHERE k % 5 > 0 OR v > 0",
    """SELECT g AS k, CAST(COUNT(DISTINCT v) AS INT) AS g, MIN(v) AS v FROM {a}
       WHERE g IS NOT NULL GROUP BY g HAVING COUNT(*) > 0""",
    """SELECT k % 9 AS k, MAX(g) FILTER (WHERE v <> 0) AS g, SUM(v) AS v FROM {a}
       GROUP BY k % 9 HAVING COUNT(*) > 0""",
    """SELECT k, CAST(RANK() OVER (PARTITION BY g ORDER BY v DESC) AS INT) AS g, v FROM {a}
       QUALIFY RANK() OVER (PARTITION BY g ORDER BY v DESC) <= 3""",
    "SELECT k, g, v FROM {a} QUALIFY ROW_NUMBER() OVER (ORDER BY v, k) <= 12",
    """SELECT g AS k, k AS g, v FROM {a} WHERE g IS NOT NULL
       QUALIFY ROW_NUMBER() OVER (PARTITION BY g ORDER BY v, k) = 1""",
    """SELECT k, MIN(g) AS g, SUM(v) AS v
       FROM (SELECT k, g, v FROM {a} UNION ALL SELECT k, g, v FROM {b})
       GROUP BY k HAVING COUNT(*) > 0""",
]
JOINS = [
    "SELECT a.k AS k, a.g AS g, b.v AS v FROM {a} a JOIN {b} b ON a.k = b.k",
    "SELECT a.k AS k, a.g AS g, b.v AS v FROM {a} a LEFT JOIN {b} b ON a.k = b.k AND a.g <= b.g",
    "SELECT b.k AS k, a.g AS g, b.v AS v FROM {a} a RIGHT JOIN {b} b ON a.k = b.k AND b.k % 3 > 0",
    "SELECT a.k AS k, b.g AS g, a.v AS v FROM {a} a JOIN {b} b ON a.g = b.k",
    "SELECT a.k AS k, a.g AS g, b.v AS v FROM {a} a LEFT JOIN {b} b ON a.g = b.k AND a.k <> b.k",
]


def table(random: Random, steps: list[str], depth: int) -> str:
    if depth == 0:
        return random.choice(SOURCES)
    a, b = table(random, steps, depth - 1), table(random, steps, random.randrange(depth))
    return random.choice(steps).format(a=f"({a})", b=f"({b})")


def nestings(seed: int) -> Subject:
    random, cases = Random(seed), []
    for number, kind in enumerate(["table", "table", "pull"] * 3):
        # A pull query has no joins.
        sql = table(random, STEPS if kind == "pull" else STEPS + JOINS, random.randint(2, 4))
        cases.append(Case(kind, f"nesting_{number}", sql, in_duckdb(sql)))
    return Subject("", cases)
