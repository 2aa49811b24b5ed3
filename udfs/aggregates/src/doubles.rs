//! A sum of doubles in which one that is taken back leaves no trace, as a sliding frame needs.

use std::ops::{AddAssign, SubAssign};

use wasmill_sdk::State;

/// A value of this size or more is kept apart, as even two doubles would lose a small one beside it.
const OUTLIER: f64 = 1e18;

#[derive(Clone, Copy, Default, State)]
pub(crate) struct Doubles {
    sum: f64,
    /// What rounding has taken from `sum`. It is given back only when a value is, so that a sum
    /// which only grows has the same digits as in ksqlDB.
    lost: f64,
    outliers: Option<Outliers>,
}

#[derive(Clone, Copy, Default, State)]
struct Outliers {
    count: i64,
    /// The sum of those that are finite.
    sum: f64,
    /// How many are infinite in each direction. NaN counts as both.
    above: i64,
    below: i64,
}

impl Doubles {
    #[inline]
    pub(crate) fn of(value: f64) -> Self {
        if value.abs() < OUTLIER {
            return Self { sum: value, ..Self::default() };
        }
        let is = |infinity| i64::from(value == infinity || value.is_nan());
        let (above, below) = (is(f64::INFINITY), is(f64::NEG_INFINITY));
        let sum = if value.is_finite() { value } else { 0.0 };
        Self { outliers: Some(Outliers { count: 1, sum, above, below }), ..Self::default() }
    }

    #[inline]
    pub(crate) fn total(self) -> f64 {
        let Some(Outliers { sum, above, below, .. }) = self.outliers else { return self.sum };
        match (above, below) {
            (0, 0) => self.sum + sum,
            (_, 0) => f64::INFINITY,
            (0, _) => f64::NEG_INFINITY,
            _ => f64::NAN,
        }
    }

    /// Adds `other` if `sign` is 1, and takes it back if that is -1.
    #[inline]
    fn update(&mut self, other: Self, sign: i64) {
        let (sum, lost) = exact_sum(self.sum, sign as f64 * other.sum);
        (self.sum, self.lost) = (sum, self.lost + lost + sign as f64 * other.lost);
        if let Some(other) = other.outliers {
            let own = self.outliers.unwrap_or_default();
            let all = Outliers {
                count: own.count + sign * other.count,
                sum: own.sum + sign as f64 * other.sum,
                above: own.above + sign * other.above,
                below: own.below + sign * other.below,
            };
            self.outliers = (all.count > 0).then_some(all);
        }
    }
}

/// The rounded sum, and what it lacks.
#[inline]
fn exact_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let of_b = sum - a;
    (sum, (a - (sum - of_b)) + (b - of_b))
}

impl AddAssign for Doubles {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.update(other, 1);
    }
}

impl SubAssign for Doubles {
    fn sub_assign(&mut self, other: Self) {
        self.update(other, -1);
        (self.sum, self.lost) = exact_sum(self.sum, self.lost);
    }
}
