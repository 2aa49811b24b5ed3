//! RATE_OF_CHANGE.

use wasmill_sdk::{State, aggregate};

use crate::clock::{Clock, Tick};
use crate::reading::present;

/// How fast the value changed between the reading before and the latest, for each `per`
/// milliseconds: 1000 by default, which gives units a second. `time` is in milliseconds, as ROWTIME is.
///
/// The rate is NULL for the first reading. It is also NULL for one that is missing (NULL, NaN or
/// infinite) or no later than the newest, and such a reading is passed over. A fourth late reading in
/// a row means that the clock was set back, and counts as a first.
#[derive(Default, State)]
struct RateOfChange {
    clock: Clock,
    newest: f64,
    rate: Option<f64>,
}

#[aggregate]
impl RateOfChange {
    fn add(
        &mut self,
        value: Option<f64>,
        time: Option<i64>,
        #[constant]
        #[default(1000)]
        per: i64,
    ) -> Result<(), &'static str> {
        if per < 1 {
            return Err("per must be at least 1 millisecond");
        }
        self.rate = None;
        let Some((value, time)) = present(value).zip(time) else { return Ok(()) };
        self.rate = match self.clock.tick(time) {
            Tick::First => None,
            Tick::After(elapsed) => Some((value - self.newest) * per as f64 / elapsed as f64),
            Tick::Stale => return Ok(()),
        };
        self.newest = value;
        Ok(())
    }

    fn result(&self) -> Option<f64> {
        self.rate
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reading::check;

    fn rate(per: i64) -> impl FnMut((f64, i64)) -> Option<f64> {
        let mut state = RateOfChange::default();
        move |(value, time)| state.add(Some(value), Some(time), per).map(|()| state.rate).unwrap()
    }

    #[test]
    fn divides_by_the_time_that_passed() {
        let readings = [(10.0, 0), (13.0, 2000), (f64::NAN, 2250), (12.0, 2500)];
        check(&readings, &[None, Some(1.5), None, Some(-2.0)], rate(1000));
        check(&readings, &[None, Some(90.0), None, Some(-120.0)], rate(60_000));
        check(&[(1.0, i64::MIN), (1.0, i64::MAX)], &[None, Some(0.0)], rate(1));
        assert!(RateOfChange::default().add(None, None, 0).is_err());
    }

    #[test]
    fn passes_over_late_and_repeated_times() {
        let readings = [(10.0, 5), (99.0, 5), (99.0, 4), (16.0, 7)];
        check(&readings, &[None, None, None, Some(3.0)], rate(1));
    }

    #[test]
    fn recovers_from_a_time_in_the_far_future() {
        let readings = [(0.0, i64::MAX), (1.0, 1), (2.0, 2), (3.0, 3), (4.0, 4), (9.0, 5)];
        check(&readings, &[None, None, None, None, None, Some(5.0)], rate(1));
    }
}
