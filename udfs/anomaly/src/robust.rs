//! MAD_SCORE.

use std::collections::VecDeque;

use wasmill_sdk::{State, aggregate};

use crate::reading::{Floor, present};

/// The standard deviation of normal noise, over its median and over its mean absolute deviation.
const PER_MEDIAN_DEVIATION: f64 = 1.482_602_218_505_602;
const PER_MEAN_DEVIATION: f64 = 1.253_314_137_315_500_3;

/// How far the latest reading is above the median of the `size` readings before it, or below it if
/// negative. Outliers barely move a median, so one doesn't hide the next as it does in Z_SCORE.
///
/// The unit is the median absolute deviation (MAD), scaled to match a standard deviation. Where most
/// of the readings are identical that is 0, and the mean absolute deviation stands in. `size` is 30
/// by default, and from 3 to 1000. The score is NULL until that many readings have come before.
/// `min_spread` and missing readings are as in Z_SCORE.
#[derive(Default, State)]
struct MadScore {
    /// The readings before the latest, oldest first.
    window: VecDeque<f64>,
    latest: Option<f64>,
    floor: Floor,
}

#[aggregate]
impl MadScore {
    fn add(
        &mut self,
        value: Option<f64>,
        #[constant]
        #[default(30)]
        size: i32,
        #[default(0.0)] min_spread: f64,
    ) -> Result<(), &'static str> {
        let floor = Floor::new(min_spread)?;
        if !(3..=1000).contains(&size) {
            return Err("size must be from 3 to 1000");
        }
        self.window.extend(self.latest);
        self.window.drain(..self.window.len().saturating_sub(size as usize));
        (self.latest, self.floor) = (present(value), floor);
        Ok(())
    }

    // The medians are found here, so that a reading whose score nobody sees costs little.
    fn result(&self, size: i32) -> Option<f64> {
        let latest = self.latest.filter(|_| self.window.len() == size as usize)?;
        let mut values = Vec::from_iter(self.window.iter().copied());
        let centre = median(&mut values);
        values.iter_mut().for_each(|value| *value = (*value - centre).abs());
        let spread = match median(&mut values) {
            0.0 => PER_MEAN_DEVIATION * values.iter().sum::<f64>() / f64::from(size),
            deviation => PER_MEDIAN_DEVIATION * deviation,
        };
        Some(self.floor.score(latest - centre, spread))
    }
}

fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    let (below, &mut middle, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    match below.iter().copied().reduce(f64::max) {
        Some(lower) if count.is_multiple_of(2) => lower.midpoint(middle),
        _ => middle,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reading::check;

    fn mad_score(size: i32, min_spread: f64) -> impl FnMut(f64) -> Option<f64> {
        let mut state = MadScore::default();
        move |value| {
            state.add(Some(value), size, min_spread).unwrap();
            assert!(state.window.len() <= size as usize);
            state.result(size)
        }
    }

    /// From Python, with `w = x[i - size:i]` and `m = statistics.median(w)`:
    /// `(x[i] - m) / median(abs(v - m) for v in w) * NormalDist().inv_cdf(0.75)`.
    #[test]
    fn one_outlier_does_not_hide_the_next() {
        let readings = [20.5, 19.75, 20.25, 21.0, 19.5, 90.0, 85.0, 20.0];
        let even = [-1.57380941712, 125.90475337, 57.8937035585, -0.679638526915];
        check(&readings, &[&[None; 4], &even.map(Some)[..]].concat(), mad_score(4, 0.0));
        let odd = [94.0913201524, 58.2309484336, -0.449659833464];
        check(&readings, &[&[None; 5], &odd.map(Some)[..]].concat(), mad_score(5, 0.0));
    }

    /// The readings 5, 5 and 8 have a median of 5, a MAD of 0 and a mean absolute deviation of 1.
    #[test]
    fn identical_readings_and_missing_ones() {
        let readings = [5.0, 5.0, f64::NAN, 5.0, 5.0, 8.0, f64::NAN, 7.0];
        let last = 2.0 / std::f64::consts::FRAC_PI_2.sqrt();
        let scores = |step, last| [None, None, None, None, Some(0.0), Some(step), None, Some(last)];
        check(&readings, &scores(f64::INFINITY, last), mad_score(3, 0.0));
        check(&readings, &scores(1.5, 1.0), mad_score(3, 2.0));
    }

    #[test]
    fn bad_constants_are_refused() {
        for (size, min_spread) in [(2, 0.0), (-1, 0.0), (1001, 0.0), (3, -1.0)] {
            assert!(MadScore::default().add(None, size, min_spread).is_err());
        }
    }
}
