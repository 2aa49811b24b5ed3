//! Windows and joins over a stream that several queries write, each at its own pace.

use std::collections::BTreeMap;

use rand::Rng;

use crate::rig::{Event, Rig, row, sorted};

const LAG: i64 = 12;
const END: i64 = 1_000_000;

/// `merged` has the events of `a`, and those of `b` by way of another query.
fn merge(rig: &Rig) {
    ["A", "B", "C", "MERGED"].into_iter().for_each(|name| rig.declare("STREAM", name));
    rig.rows("CREATE STREAM copied AS SELECT * FROM b");
    rig.rows("INSERT INTO merged WITH (QUERY_ID = 'from_a') SELECT * FROM a");
    rig.rows("INSERT INTO merged WITH (QUERY_ID = 'from_b') SELECT * FROM copied");
}

/// Feeds the events in turns, in each of which some of the writers are paused. `reader` is created
/// before one of the turns. A last event of each topic, of a key of its own, closes every window.
fn feed_unevenly(rig: &mut Rig, events: &[Event], reader: &str) {
    let turns = events.chunks(rig.random.random_range(20..80));
    let created_at = rig.random.random_range(0..turns.len());
    for (at, turn) in turns.enumerate() {
        for writer in ["copied", "from_a", "from_b"] {
            let verb = if rig.random.random() { "PAUSE" } else { "RESUME" };
            rig.rows(&format!("{verb} {writer}"));
        }
        if at == created_at {
            rig.rows(reader);
        }
        rig.backlog(turn);
        if rig.random.random_ratio(1, 4) {
            rig.restart(None);
        }
        rig.engine().settle().unwrap();
    }
    rig.backlog(&["A", "B", "C"].map(|topic| Event {
        topic,
        key: 9,
        value: Some((0, None)),
        time: END,
    }));
    rig.rows("RESUME ALL");
}

#[test]
fn windows_wait_for_every_writer() {
    for seed in 0..12 {
        let mut rig = Rig::new(seed);
        merge(&rig);
        let events = rig.events(200, &["A", "B"], LAG, &[]);
        let reader = format!(
            "CREATE TABLE sums AS SELECT k, SUM(v) AS total FROM merged WINDOW TUMBLING \
             (SIZE 20 MILLISECONDS, GRACE PERIOD {LAG} MILLISECONDS) GROUP BY k EMIT FINAL"
        );
        feed_unevenly(&mut rig, &events, &reader);

        let mut sums = BTreeMap::new();
        for event in &events {
            *sums.entry([event.key, event.time / 20 * 20]).or_insert(0) += event.v();
        }
        let expected = sorted(sums.into_iter().map(|([key, start], sum)| row([key, start, sum])));
        assert_eq!(rig.rows("SELECT k, WINDOWSTART, total FROM sums"), expected, "seed {seed}");
        assert_eq!(rig.rejected(), 0, "seed {seed}");
    }
}

#[test]
fn an_outer_join_waits_for_every_writer() {
    for seed in 0..12 {
        let mut rig = Rig::new(seed);
        merge(&rig);
        let events = rig.events(200, &["A", "B", "C"], LAG, &[]);
        let reader = format!(
            "CREATE STREAM pairs AS SELECT c.k AS k, c.v AS own, m.v AS other FROM c LEFT JOIN merged m \
             WITHIN 10 MILLISECONDS GRACE PERIOD {LAG} MILLISECONDS ON c.k = m.k"
        );
        feed_unevenly(&mut rig, &events, &reader);

        let (own, others): (Vec<&Event>, Vec<_>) = events.iter().partition(|it| it.topic == "C");
        let pairs = own.iter().flat_map(|own| {
            let is_near = |it: &&&Event| it.key == own.key && (it.time - own.time).abs() <= 10;
            let near = Vec::from_iter(others.iter().filter(is_near).map(|it| Some(it.v())));
            let partners = if near.is_empty() { vec![None] } else { near };
            partners.into_iter().map(|other| vec![Some(own.v()), other])
        });
        let found = rig.rows("SELECT own, other FROM pairs WHERE k < 9");
        assert_eq!(found, sorted(pairs), "seed {seed}");
        assert_eq!(rig.rejected(), 0, "seed {seed}");
    }
}

#[test]
fn a_backlogs_unmatched_rows_all_come_before_their_windows_close() {
    let mut rig = Rig::new(0);
    rig.restart(Some(1 << 30));
    merge(&rig);
    let event = |time| Event { topic: "A", key: 1, value: Some((1, None)), time };
    rig.append(&Vec::from_iter((0..40_000).chain([END]).map(event)));
    rig.engine().settle().unwrap();
    rig.rows(
        "CREATE TABLE counts AS SELECT m.k AS k, COUNT(*) AS n FROM merged m LEFT JOIN c \
         WITHIN 1 MILLISECOND GRACE PERIOD 0 MILLISECONDS ON m.k = c.k \
         WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY m.k EMIT FINAL",
    );
    assert_eq!(rig.rows("SELECT n FROM counts"), vec![row([10_000]); 4]);
}
