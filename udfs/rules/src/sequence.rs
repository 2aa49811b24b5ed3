//! SEQUENCE_WITHIN.

use std::collections::VecDeque;

use wasmill_sdk::{Context, State, Timestamp, process};

use crate::later;

const MOST_STEPS: i32 = 1000;

/// Reports a row for which `is_end` holds, if `steps` rows for which `is_step` held came before it
/// within `seconds`. It gives the time of the first of those. Other rows may come between them, and
/// each step counts for one report. A NULL is FALSE.
#[derive(Default, State)]
struct SequenceWithin {
    /// The times of the latest steps, in order.
    steps: VecDeque<Timestamp>,
}

#[process]
impl SequenceWithin {
    fn row(
        &mut self,
        cx: &mut Context<Timestamp>,
        is_step: Option<bool>,
        steps: i32,
        is_end: Option<bool>,
        seconds: i64,
    ) -> Result<(), &'static str> {
        if !(1..=MOST_STEPS).contains(&steps) {
            return Err("steps must be from 1 to 1000");
        }
        let (now, before) = (cx.time(), self.steps.partition_point(|&step| step <= cx.time()));
        let first = before.checked_sub(steps as usize).map(|at| self.steps[at]);
        match first {
            Some(first) if is_end == Some(true) && now <= later(first, seconds)? => {
                self.steps.drain(..before);
                cx.emit(first);
            }
            _ if is_step == Some(true) => {
                self.steps.insert(before, now);
                self.steps.drain(..self.steps.len().saturating_sub(steps as usize));
            }
            _ => {}
        }
        match self.steps.back() {
            Some(&last) => cx.wake_at(Timestamp(later(last, seconds)?.0.saturating_add(1))),
            None => cx.forget(),
        }
        Ok(())
    }

    fn timer(&mut self, cx: &mut Context<Timestamp>) {
        cx.forget();
    }
}

#[test]
fn the_end_must_follow_enough_recent_steps() {
    // A row a second: `s` is a step, `e` an end and `.` neither. Three steps must be within five seconds.
    for (rows, expected) in [
        ("ssse", &[(3, 0)][..]),
        ("s.s.se", &[(5, 0)]),
        ("s.s.s.e", &[]),
        ("ssesee", &[(4, 0)]),
        ("sssssessse", &[(5, 2), (9, 6)]),
    ] {
        let mut key = wasmill_sdk::Harness::with_timer(SequenceWithin::timer);
        let emitted = (0..).zip(rows.chars()).flat_map(|(second, row)| {
            key.row(second * 1000, |it, cx| it.row(cx, Some(row == 's'), 3, Some(row == 'e'), 5))
        });
        let seconds = Vec::from_iter(emitted.map(|(at, first)| (at / 1000, first.0 / 1000)));
        assert_eq!(seconds, expected, "{rows}");
        key.advance_to(20_000);
        assert!(key.state().is_none());
    }
}
