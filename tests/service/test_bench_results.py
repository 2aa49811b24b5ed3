"""The benchmark's comparison notices a wrong result, and allows what may vary in a right one."""

import duckdb
import pytest

from bench.results import compare
from bench.workload import WrongResults

RIGHT = "(1, 0.3, ['a', 'b']), (2, 1.5, ['c'])"


def check(actual):
    database = duckdb.connect()
    query = "SELECT id, mean::DOUBLE AS mean, names FROM (VALUES {}) AS t(id, mean, names)"
    return compare("query", *(database.sql(query.format(rows)) for rows in [RIGHT, actual]))


def test_order_and_rounding_may_differ():
    assert check("(2, 1.5, ['c']), (1, 0.1e0 + 0.2e0, ['b', 'a'])") == 2


@pytest.mark.parametrize(
    ("actual", "fault"),
    [
        ("(2, 1.5, ['c'])", "lacks 1 "),
        (f"{RIGHT}, (2, 1.5, ['c'])", "has 1 "),
        (RIGHT.replace("0.3", "0.300001"), "lacks 1 .* has 1 "),
    ],
)
def test_a_wrong_row_is_noticed(actual, fault):
    with pytest.raises(WrongResults, match=fault):
        check(actual)
