//! A sum of doubles in which one that is taken back leaves no trace, as a sliding frame needs.

use std::ops::{AddAssign, SubAssign};

use wasmill_sdk::State;

/// A value of this size or more is kept apart, as even two doubles would lose a small one beside it.
const OUTLIER: f64 = 1e18;

#[derive(Clone, Copy, Default, State)]
pub(crate) struct Doubles {
    usual: Sum,
    outliers: Option<Outliers>,
}

#[derive(Clone, Copy, Default, State)]
struct Sum {
    rounded: f64,
    /// What rounding has taken. It is given back only when a value is, so that a sum which only
    /// grows has the same digits as in ksqlDB.
    lost: f64,
}

#[derive(Clone, Copy, Default, State)]
struct Outliers {
    count: i64,
    finite: Sum,
    /// How many are infinite in each direction. NaN counts as both.
    above: i64,
    below: i64,
}

impl Doubles {
    #[inline]
    pub(crate) fn of(value: f64) -> Self {
        if value.abs() < OUTLIER {
            return Self { usual: Sum::of(value), outliers: None };
        }
        let is = |infinity| i64::from(value == infinity || value.is_nan());
        let (above, below) = (is(f64::INFINITY), is(f64::NEG_INFINITY));
        let finite = Sum::of(if value.is_finite() { value } else { 0.0 });
        Self { outliers: Some(Outliers { count: 1, finite, above, below }), ..Self::default() }
    }

    #[inline]
    pub(crate) fn total(self) -> f64 {
        let Some(Outliers { finite, above, below, .. }) = self.outliers else {
            return self.usual.rounded;
        };
        match (above, below) {
            (0, 0) => self.usual.rounded + finite.rounded,
            (_, 0) => f64::INFINITY,
            (0, _) => f64::NEG_INFINITY,
            _ => f64::NAN,
        }
    }

    /// Adds `other` if `sign` is 1, and takes it back if that is -1.
    #[inline]
    fn update(&mut self, other: Self, sign: i64) {
        self.usual = self.usual.with(other.usual, sign);
        if let Some(other) = other.outliers {
            let own = self.outliers.unwrap_or_default();
            let all = Outliers {
                count: own.count + sign * other.count,
                finite: own.finite.with(other.finite, sign),
                above: own.above + sign * other.above,
                below: own.below + sign * other.below,
            };
            self.outliers = (all.count > 0).then_some(all);
        }
    }
}

impl Sum {
    #[inline]
    fn of(value: f64) -> Self {
        Self { rounded: value, lost: 0.0 }
    }

    #[inline]
    fn with(self, other: Self, sign: i64) -> Self {
        let (rounded, lost) = exact_sum(self.rounded, sign as f64 * other.rounded);
        let lost = self.lost + lost + sign as f64 * other.lost;
        // A sum that has overflowed has no finite error to give back.
        let is_due = sign < 0 && lost.is_finite();
        let (rounded, lost) = if is_due { exact_sum(rounded, lost) } else { (rounded, lost) };
        Self { rounded, lost }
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
    }
}

#[test]
fn a_huge_value_that_is_taken_back_leaves_the_smaller_ones() {
    for small in [0.5, 1e18] {
        let mut sum = Doubles::of(1e300);
        sum += Doubles::of(small);
        sum -= Doubles::of(1e300);
        sum += Doubles::of(small);
        assert_eq!(sum.total(), 2.0 * small);
    }
}
