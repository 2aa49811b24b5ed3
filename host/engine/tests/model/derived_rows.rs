//! A table whose rows are derived from an operator's states, before and after its query changes.

use crate::rig::{Event, Rig, Row, row};

/// More than two pages, of a pull query and of the rows that are stored at a change.
const KEYS: i64 = 9000;

const TOTALS: &str = "TABLE t WITH (FORMAT='JSON') AS SELECT k, MAX(v) AS most, COUNT(*) AS n";

/// Gives each of these keys a row whose value and time are the key plus `more`.
fn feed(rig: &Rig, keys: impl Iterator<Item = i64>, more: i64) {
    let event = |key| Event { topic: "A", key, value: Some((key + more, None)), time: key + more };
    rig.append(&Vec::from_iter(keys.map(event)));
    rig.engine().settle().unwrap();
}

/// A table `T` of the keys below [`KEYS`], of which the even ones have had a second row.
fn totals(seed: u64) -> Rig {
    let rig = Rig::new(seed);
    rig.declare("STREAM", "A");
    rig.rows(&format!("CREATE {TOTALS} FROM a GROUP BY k"));
    rig.rows(
        "CREATE TABLE written (k INT PRIMARY KEY, n INT) WITH (KAFKA_TOPIC='T', FORMAT='JSON')",
    );
    feed(&rig, 0..KEYS, 0);
    feed(&rig, (0..KEYS).step_by(2), KEYS);
    rig
}

fn total(key: i64) -> Row {
    if key % 2 == 0 { row([key, key + KEYS, 2]) } else { row([key, key, 1]) }
}

#[test]
fn a_pull_query_gets_the_rows_that_the_topic_has() {
    let mut rig = totals(0);
    for _ in 0..2 {
        assert_eq!(rig.rows("SELECT * FROM t"), Vec::from_iter((0..KEYS).map(total)));
        assert_eq!(rig.rows("SELECT * FROM t WHERE k IN (7, 8, -1)"), [total(7), total(8)]);
        assert_eq!(rig.rows("SELECT * FROM t WHERE k > 8997"), [total(8998), total(8999)]);
        let times = |table| rig.rows(&format!("SELECT k, n, ROWTIME FROM {table}"));
        assert_eq!(times("t"), times("written"));
        rig.restart(None);
    }
}

#[test]
fn lookups_at_the_same_time_each_get_their_own_rows() {
    let rig = &totals(0);
    std::thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                for first in (thread * 100..).take(20) {
                    let last = first + first % 3;
                    let sql = format!("SELECT * FROM t WHERE k BETWEEN {first} AND {last}");
                    assert_eq!(rig.rows(&sql), Vec::from_iter((first..=last).map(total)));
                }
            });
        }
    });
}

#[test]
fn a_filter_that_is_added_deletes_the_rows_that_fail_it_and_no_others() {
    for seed in 0..4 {
        let mut rig = totals(seed);
        rig.rows(&format!("CREATE OR REPLACE {TOTALS} FROM a GROUP BY k HAVING COUNT(*) > 1"));
        rig.restart(None);
        feed(&rig, [1, KEYS].into_iter(), 3 * KEYS);

        let mut expected = Vec::from_iter((0..KEYS).step_by(2).map(total));
        expected.insert(1, row([1, 1 + 3 * KEYS, 2]));
        assert_eq!(rig.rows("SELECT * FROM t"), expected, "seed {seed}");
        assert_eq!(rig.rows("SELECT k, n FROM written"), rig.rows("SELECT k, n FROM t"));
    }
}

#[test]
fn a_reset_deletes_the_rows_that_its_input_no_longer_gives() {
    let rig = totals(1);
    rig.rows(&format!("CREATE OR REPLACE {TOTALS} FROM a WHERE k < 3 GROUP BY k"));
    assert_eq!(rig.rows("SELECT * FROM t").len(), KEYS as usize);

    rig.rows("ALTER QUERY t RESET STATE");
    assert_eq!(rig.rows("SELECT * FROM t"), [0, 1, 2].map(total));
    assert_eq!(rig.rows("SELECT k, n FROM written"), rig.rows("SELECT k, n FROM t"));

    let rig = totals(2);
    rig.rows("ALTER QUERY t RESET STATE");
    assert_eq!(rig.rows("SELECT * FROM t"), Vec::from_iter((0..KEYS).map(total)));
}

#[test]
fn a_first_row_keeps_its_own_time_when_later_rows_lose_to_it() {
    let rig = Rig::new(3);
    let first = "TABLE t WITH (FORMAT='JSON') AS SELECT k, v FROM a \
                 QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) = 1";
    rig.declare("STREAM", "A");
    rig.rows(&format!("CREATE {first}"));
    let event = |(time, key, v)| Event { topic: "A", key, value: Some((v, None)), time };
    rig.append(&[(1, 1, 5), (2, 1, 9), (3, 2, 1), (4, 1, 7)].map(event));
    rig.engine().settle().unwrap();
    assert_eq!(rig.rows("SELECT k, v, ROWTIME FROM t"), [row([1, 9, 2]), row([2, 1, 3])]);

    rig.rows(&format!("CREATE OR REPLACE {first} AND v > 1"));
    assert_eq!(rig.rows("SELECT k, v, ROWTIME FROM t"), [row([1, 9, 2])]);
}
