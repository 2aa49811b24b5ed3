//! Z_SCORE and EWMA_DEVIATION, which differ only in how fast they forget.

use wasmill_sdk::{State, aggregate};

use crate::reading::{Floor, present};

/// How many standard deviations the latest reading is above the mean of all those before it, or
/// below it if negative. It suits a quantity whose normal level never moves.
///
/// The score is NULL until `warm_up` readings (30 by default, and at least 2) have come before, and
/// for a missing reading (NULL, NaN or infinite), which is not learned from. The standard deviation
/// is the sample's, or `min_spread` if that is more: set it to the sensor's resolution. Without it,
/// the first change after identical readings scores an infinity.
#[derive(Default, State)]
struct ZScore(Moments);

#[aggregate(name = "Z_SCORE")]
impl ZScore {
    fn add(
        &mut self,
        value: Option<f64>,
        #[constant]
        #[default(30)]
        warm_up: i32,
        #[default(0.0)] min_spread: f64,
    ) -> Result<(), &'static str> {
        self.0.add(value, 1.0, warm_up, min_spread)
    }

    fn result(&self) -> Option<f64> {
        self.0.score
    }
}

/// How many standard deviations the latest reading is above the exponentially weighted mean of
/// those before it, or below it if negative. It follows a slow drift and finds a sudden shift.
///
/// Each reading weighs `1 - alpha` times as much as the next, so about the last `2 / alpha` count.
/// `alpha` is above 0 and below 1. The standard deviation has the same weights, corrected so that it
/// is not too small at the start. `warm_up`, `min_spread` and missing readings are as in Z_SCORE.
#[derive(Default, State)]
struct EwmaDeviation(Moments);

#[aggregate]
impl EwmaDeviation {
    fn add(
        &mut self,
        value: Option<f64>,
        #[constant] alpha: f64,
        #[constant]
        #[default(30)]
        warm_up: i32,
        #[default(0.0)] min_spread: f64,
    ) -> Result<(), &'static str> {
        match alpha > 0.0 && alpha < 1.0 {
            true => self.0.add(value, 1.0 - alpha, warm_up, min_spread),
            false => Err("alpha must be above 0 and below 1"),
        }
    }

    fn result(&self) -> Option<f64> {
        self.0.score
    }
}

/// A weighted mean and variance, updated from each reading's deviation as in Welford's method, so
/// that a small spread around a large mean keeps its digits.
#[derive(Default, State)]
struct Moments {
    count: i64,
    /// The sum of the readings' weights.
    weight: f64,
    /// The sum of the products of each two readings' weights.
    pairs: f64,
    mean: f64,
    /// The weighted sum of the squared deviations from the mean.
    squares: f64,
    score: Option<f64>,
}

impl Moments {
    /// Scores a reading, and then gives it a weight of 1 and the others `decay` times what they had.
    fn add(
        &mut self,
        value: Option<f64>,
        decay: f64,
        warm_up: i32,
        min_spread: f64,
    ) -> Result<(), &'static str> {
        let floor = Floor::new(min_spread)?;
        if warm_up < 2 {
            return Err("warm_up must be at least 2");
        }
        self.score = None;
        let Some(value) = present(value) else { return Ok(()) };

        let deviation = value - self.mean;
        if self.count >= warm_up.into() {
            // With equal weights, this is the familiar n - 1.
            let freedom = 2.0 * self.pairs / self.weight;
            self.score = Some(floor.score(deviation, (self.squares / freedom).sqrt()));
        }
        let earlier = self.weight * decay;
        self.count += 1;
        self.weight = earlier + 1.0;
        self.pairs = self.pairs * decay * decay + earlier;
        self.mean += deviation / self.weight;
        self.squares = self.squares * decay + deviation * deviation * (earlier / self.weight);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reading::check;

    const READINGS: [f64; 8] = [20.5, 19.75, 20.25, 21.0, 19.5, 26.0, 20.0, 14.25];

    fn z_score(warm_up: i32, min_spread: f64) -> impl FnMut(f64) -> Option<f64> {
        let mut state = ZScore::default();
        move |value| state.add(Some(value), warm_up, min_spread).map(|()| state.result()).unwrap()
    }

    /// From Python: `(x[i] - statistics.mean(x[:i])) / statistics.stdev(x[:i])`.
    #[test]
    fn z_score_leaves_the_reading_out_of_its_own_baseline() {
        let expected =
            [2.18217890236, -1.68134561495, 9.71741067237, -0.48064862666, -2.98773000993];
        let expected = [&[None; 3], &expected.map(Some)[..]].concat();
        check(&READINGS, &expected, z_score(3, 0.0));
    }

    /// From Python's fractions, with no recurrence: for the weights `w = 0.75 ** age`, the mean is
    /// `Σwx / Σw` and the variance `Σw(x - mean)² / (Σw - Σw² / Σw)`.
    #[test]
    fn ewma_deviation_weighs_readings_by_their_age() {
        let expected = [
            0.336717514851,
            2.33794803896,
            -1.73206223644,
            8.63998950154,
            -0.627150546517,
            -2.60019315357,
        ];
        let mut state = EwmaDeviation::default();
        check(&READINGS, &[&[None; 2], &expected.map(Some)[..]].concat(), |value| {
            state.add(Some(value), 0.25, 2, 0.0).unwrap();
            state.result()
        });
    }

    /// The readings 1, 2 and 3 have a mean of 2 and a standard deviation of 1.
    #[test]
    fn neither_missing_readings_nor_a_large_mean_disturb_it() {
        let gaps = [1.0, f64::NAN, 2.0, f64::MAX, 3.0, 7.0, f64::INFINITY];
        check(&gaps, &[None, None, None, None, None, Some(5.0), None], z_score(3, 0.0));
        let high = [1.0, 2.0, 3.0, 7.0].map(|value| value + 1e12);
        check(&high, &[None, None, None, Some(5.0)], z_score(3, 0.0));
    }

    #[test]
    fn a_change_after_identical_readings_is_infinite_unless_there_is_a_floor() {
        let flat = [0.1, 0.1, 0.1, -0.9];
        check(&flat, &[None, None, Some(0.0), Some(f64::NEG_INFINITY)], z_score(2, 0.0));
        check(&flat, &[None, None, Some(0.0), Some(-2.0)], z_score(2, 0.5));
    }

    #[test]
    fn bad_constants_are_named() {
        for (alpha, warm_up, min_spread, name) in [
            (0.0, 2, 0.0, "alpha"),
            (1.0, 2, 0.0, "alpha"),
            (f64::NAN, 2, 0.0, "alpha"),
            (0.5, 1, 0.0, "warm_up"),
            (0.5, 2, -1.0, "min_spread"),
            (0.5, 2, f64::NAN, "min_spread"),
        ] {
            let refusal = EwmaDeviation::default().add(None, alpha, warm_up, min_spread);
            assert!(refusal.unwrap_err().starts_with(name));
        }
    }
}
