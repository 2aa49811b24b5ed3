//! STUCK_FOR.

use wasmill_sdk::{State, aggregate};

use crate::clock::{Clock, Tick};
use crate::reading::present;

/// For how many milliseconds the value has not moved: the time since the first of the latest run of
/// readings that are all within `tolerance` (0 by default) of that first one. A slow drift thus ends
/// a run, however small its steps. `time` is in milliseconds, as ROWTIME is.
///
/// The result is 0 for a reading that starts a run. A silence does not end one. Missing and late
/// readings give NULL and are passed over, as in RATE_OF_CHANGE.
#[derive(Default, State)]
struct StuckFor {
    clock: Clock,
    /// The value and time of the run's first reading.
    first: (f64, i64),
    duration: Option<i64>,
}

#[aggregate]
impl StuckFor {
    fn add(
        &mut self,
        value: Option<f64>,
        time: Option<i64>,
        #[default(0.0)] tolerance: f64,
    ) -> Result<(), &'static str> {
        if !tolerance.is_finite() || tolerance < 0.0 {
            return Err("tolerance must be finite, and 0 or more");
        }
        self.duration = None;
        let Some((value, time)) = present(value).zip(time) else { return Ok(()) };
        match self.clock.tick(time) {
            Tick::After(_) if (value - self.first.0).abs() <= tolerance => {}
            Tick::After(_) | Tick::First => self.first = (value, time),
            Tick::Stale => return Ok(()),
        }
        self.duration = Some(time.saturating_sub(self.first.1));
        Ok(())
    }

    fn result(&self) -> Option<i64> {
        self.duration
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In an expectation, -1 stands for NULL.
    #[test]
    fn measures_the_latest_run() {
        let steady = [10, 20, 30, 40, 50, 60];
        for (tolerance, values, times, expected) in [
            (0.0, [0.0, 0.0, 0.0, 2.0, 2.0, 0.0], steady, [0, 10, 20, 0, 10, 0]),
            (0.5, [1.0, 1.25, 1.5, 1.75, 1.25, 1.0], steady, [0, 10, 20, 0, 10, 0]),
            (
                0.0,
                [1.0, f64::NAN, 1.0, 9.0, 9.0, 1.0],
                [10, 20, 30, 25, 30, 90],
                [0, -1, 20, -1, -1, 80],
            ),
            (0.0, [1.0; 6], [900, 10, 20, 30, 40, 50], [0, -1, -1, -1, 0, 10]),
        ] {
            let mut state = StuckFor::default();
            let durations = values.into_iter().zip(times).map(|(value, time)| {
                state.add(Some(value), Some(time), tolerance).unwrap();
                state.result().unwrap_or(-1)
            });
            assert_eq!(Vec::from_iter(durations), expected);
        }
    }

    #[test]
    fn a_bad_tolerance_is_refused() {
        for tolerance in [-1.0, f64::NAN, f64::INFINITY] {
            assert!(StuckFor::default().add(None, None, tolerance).is_err());
        }
    }
}
