//! A sum of doubles in which one that is taken back leaves no trace, as a sliding frame needs.

use wasmill_sdk::State;

/// Even two doubles would lose a small value beside a huge one. So each band of this many binary
/// digits above 1 is summed on its own.
const BAND_BITS: u32 = 60;

/// A number that no band of finite values has.
const NOT_FINITE: u32 = f64::MAX_EXP as u32;

#[derive(Clone, Default, State)]
pub(crate) struct Doubles {
    /// The first band, and all below it.
    usual: Sum,
    /// The others that have any values, from the smallest up.
    bands: Vec<Band>,
}

#[derive(Clone, Copy, Default, State)]
struct Sum {
    rounded: f64,
    /// What rounding has taken. It is given back only when a value is, so that a sum which only
    /// grows has the same digits as in ksqlDB.
    lost: f64,
}

#[derive(Clone, Copy, Default, State)]
struct Band {
    /// Infinities and NaN have bands of their own, after the others.
    number: u32,
    count: i64,
    sum: Sum,
}

impl Doubles {
    #[inline]
    pub(crate) fn total(&self) -> f64 {
        self.bands.iter().fold(self.usual.rounded, |total, band| total + band.sum.rounded)
    }

    /// Adds `value` if `sign` is 1, and takes it back if that is -1.
    #[inline]
    pub(crate) fn update(&mut self, value: f64, sign: i64) {
        if value.abs() < (1_u64 << BAND_BITS) as f64 {
            self.usual = self.usual.with(Sum::of(value), sign);
        } else {
            self.update_band(value, sign);
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.usual = self.usual.with(other.usual, 1);
        other.bands.into_iter().for_each(|band| self.absorb(band, 1));
    }

    #[cold]
    fn update_band(&mut self, value: f64, sign: i64) {
        let number = match value {
            f64::INFINITY => NOT_FINITE,
            f64::NEG_INFINITY => NOT_FINITE + 1,
            _ if value.is_nan() => NOT_FINITE + 2,
            _ => {
                ((value.abs().to_bits() - 1_f64.to_bits()) >> (f64::MANTISSA_DIGITS - 1)) as u32
                    / BAND_BITS
            }
        };
        self.absorb(Band { number, count: 1, sum: Sum::of(value) }, sign);
    }

    fn absorb(&mut self, other: Band, sign: i64) {
        let at = self.bands.partition_point(|band| band.number < other.number);
        if self.bands.get(at).is_none_or(|band| band.number != other.number) {
            self.bands.insert(at, Band { number: other.number, ..Band::default() });
        }
        let band = &mut self.bands[at];
        band.count += sign * other.count;
        band.sum =
            if band.number < NOT_FINITE { band.sum.with(other.sum, sign) } else { other.sum };
        if band.count <= 0 {
            self.bands.remove(at);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn total(added: &[f64], removed: &[f64]) -> f64 {
        let (mut sum, mut other) = (Doubles::default(), Doubles::default());
        let (first, rest) = added.split_at(added.len() / 2);
        first.iter().for_each(|&value| sum.update(value, 1));
        rest.iter().for_each(|&value| other.update(value, 1));
        sum.merge(other);
        removed.iter().for_each(|&value| sum.update(value, -1));
        sum.total()
    }

    #[test]
    fn huge_values_that_are_taken_back_leave_the_smaller_ones() {
        for small in [0.5, 2e18, 1e100] {
            let huge = [1e300, -3e250, 1e200, 7e150];
            assert_eq!(total(&[&[small][..], &huge, &[small]].concat(), &huge), 2.0 * small);
        }
    }

    #[test]
    fn a_sum_is_not_finite_for_as_long_as_one_of_its_values_is_not() {
        let (above, below) = (f64::INFINITY, f64::NEG_INFINITY);
        assert_eq!(total(&[above, 1.0, above], &[above]), above);
        assert!(total(&[above, below], &[]).is_nan());
        assert_eq!(total(&[above, f64::NAN, below], &[f64::NAN, above]), below);
        assert_eq!(total(&[f64::NAN, 1.0, below], &[below, f64::NAN]), 1.0);
    }
}
