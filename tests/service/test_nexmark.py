"""Nexmark's queries give what DuckDB does."""

import pytest

from bench.nexmark.suite import QUERIES, Auctions
from bench.workload import WrongResults


@pytest.fixture(scope="module")
def auctions(tmp_path_factory):
    return Auctions(tmp_path_factory.mktemp("nexmark"), events=30_000, rate=500)


@pytest.mark.parametrize("query", QUERIES)
def test_query_gives_the_rows_that_duckdb_does(auctions, query):
    _, rows = auctions.measure(query)

    assert rows > 0


def test_a_missing_or_repeated_row_is_noticed(auctions, tmp_path):
    auctions.measure("q2")
    rows = (auctions.folder / "rows.jsonl").read_text().splitlines(keepends=True)
    wrong = tmp_path / "wrong.jsonl"

    for lines, fault in [(rows[1:], "lacks 1 "), (rows + rows[:1], "has 1 ")]:
        wrong.write_text("".join(lines))
        with pytest.raises(WrongResults, match=fault):
            auctions.check("q2", wrong)
