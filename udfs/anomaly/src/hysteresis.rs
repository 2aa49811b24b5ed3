//! HYSTERESIS.

use wasmill_sdk::{State, aggregate};

use crate::reading::present;

/// Whether an alarm is on. It comes on when a reading reaches `raise_at`, and stays on until one
/// reaches `clear_at`, so a value that hovers at a limit raises one alarm rather than many.
///
/// With `raise_at` above `clear_at` it watches for high values, and with `raise_at` below for low
/// ones. The two must differ, and may come from a column. A missing reading (NULL, NaN or infinite)
/// leaves the alarm as it is. The result is NULL until there has been a reading.
#[derive(Default, State)]
struct Hysteresis {
    is_on: Option<bool>,
}

#[aggregate]
impl Hysteresis {
    fn add(
        &mut self,
        value: Option<f64>,
        raise_at: f64,
        clear_at: f64,
    ) -> Result<(), &'static str> {
        if !raise_at.is_finite() || !clear_at.is_finite() || raise_at == clear_at {
            return Err("raise_at and clear_at must be finite, and must differ");
        }
        if let Some(value) = present(value) {
            let (raises, clears) = match raise_at > clear_at {
                true => (value >= raise_at, value <= clear_at),
                false => (value <= raise_at, value >= clear_at),
            };
            self.is_on = Some(raises || self.is_on == Some(true) && !clears);
        }
        Ok(())
    }

    fn result(&self) -> Option<bool> {
        self.is_on
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In an expectation, `#` is on, `.` is off and `?` is NULL.
    #[test]
    fn the_alarm_holds_between_its_limits() {
        let nan = f64::NAN;
        for (raise_at, clear_at, values, expected) in [
            (80.0, 75.0, [78.0, 80.0, 79.0, 81.0, 75.1, 75.0, 79.9], ".####.."),
            (2.0, 4.0, [3.0, 2.0, 3.9, 4.0, 2.1, -7.0, 9.0], ".##..#."),
            (80.0, 75.0, [nan, 90.0, nan, f64::NEG_INFINITY, 0.0, f64::INFINITY, nan], "?###..."),
        ] {
            let mut alarm = Hysteresis::default();
            let states = values.map(|value| {
                alarm.add(Some(value), raise_at, clear_at).unwrap();
                alarm.result().map_or('?', |is_on| if is_on { '#' } else { '.' })
            });
            assert_eq!(String::from_iter(states), expected);
        }
    }

    #[test]
    fn limits_that_give_no_direction_are_refused() {
        for (raise_at, clear_at) in [(1.0, 1.0), (f64::NAN, 1.0), (1.0, f64::INFINITY)] {
            assert!(Hysteresis::default().add(None, raise_at, clear_at).is_err());
        }
    }
}
