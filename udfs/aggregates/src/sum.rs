//! SUM and SUM_LIST.

use wasmill_sdk::{Decimal, State, aggregate};

use crate::doubles::Doubles;

/// A number with a wider type to add it up in, so that taking one back can never overflow.
pub(crate) trait Summand: Copy {
    type Total: Default + State;

    /// Adds it if `sign` is 1, and takes it back if that is -1.
    fn update(self, total: &mut Self::Total, sign: i64);
    fn merge(total: &mut Self::Total, other: Self::Total);
    fn narrow(total: &Self::Total) -> Result<Self, &'static str>;
    fn to_f64(total: &Self::Total) -> f64;
}

macro_rules! integers {
    ($($ty:ty: $overflow:literal,)*) => {$(
        impl Summand for $ty {
            type Total = i128;

            fn update(self, total: &mut i128, sign: i64) {
                *total += i128::from(sign) * i128::from(self);
            }

            fn merge(total: &mut i128, other: i128) {
                *total += other;
            }

            fn narrow(&total: &i128) -> Result<Self, &'static str> {
                total.try_into().map_err(|_| $overflow)
            }

            fn to_f64(&total: &i128) -> f64 {
                total as f64
            }
        }
    )*};
}

integers! {
    i32: "the sum is too large for an INTEGER; cast the values to BIGINT",
    i64: "the sum is too large for a BIGINT; cast the values to DECIMAL",
}

impl Summand for f64 {
    type Total = Doubles;

    #[inline]
    fn update(self, total: &mut Doubles, sign: i64) {
        total.update(self, sign);
    }

    fn merge(total: &mut Doubles, other: Doubles) {
        total.merge(other);
    }

    fn narrow(total: &Doubles) -> Result<Self, &'static str> {
        Ok(total.total())
    }

    fn to_f64(total: &Doubles) -> Self {
        total.total()
    }
}

/// The sum of the values that are not NULL, or 0 if there are none. A row that would take an
/// INTEGER or BIGINT sum out of range is rejected.
#[derive(Default, State)]
struct Sum<N: Summand>(N::Total);

#[aggregate(N = [i32, i64, f64])]
impl<N: Summand> Sum<N> {
    fn add(&mut self, value: N) -> Result<(), &'static str> {
        value.update(&mut self.0, 1);
        self.result().map(drop)
    }

    fn remove(&mut self, value: N) {
        value.update(&mut self.0, -1);
    }

    fn merge(&mut self, other: Self) {
        N::merge(&mut self.0, other.0);
    }

    fn result(&self) -> Result<N, &'static str> {
        N::narrow(&self.0)
    }
}

/// The exact sum of the values that are not NULL, or 0 if there are none. It may grow to 38 digits
/// whatever the values' precision, and a row that would take it further is rejected.
#[derive(Default, State)]
struct DecimalSum(Decimal);

#[aggregate(name = "SUM", returns = "DECIMAL(max(precision(value), 38), scale(value))")]
impl DecimalSum {
    fn add(&mut self, value: Decimal) -> Result<(), &'static str> {
        self.0 = self.0.checked_add(value).ok_or("the sum has more than 38 digits")?;
        Ok(())
    }

    fn remove(&mut self, value: Decimal) -> Result<(), &'static str> {
        self.add(Decimal::new(-value.unscaled, value.scale))
    }

    fn merge(&mut self, other: Self) -> Result<(), &'static str> {
        self.add(other.0)
    }

    fn result(&self) -> Decimal {
        self.0
    }
}

/// The sum of the elements of all the arrays, or 0 if there are none. NULL arrays and elements are
/// passed over. A row that would take an INTEGER or BIGINT sum out of range is rejected.
#[derive(Default, State)]
struct SumList<N: Summand>(Sum<N>);

#[aggregate(N = [i32, i64, f64])]
impl<N: Summand> SumList<N> {
    fn add(&mut self, array: Vec<Option<N>>) -> Result<(), &'static str> {
        // Only the sum after the last element has to be in range.
        array.into_iter().flatten().for_each(|value| value.update(&mut self.0.0, 1));
        self.result().map(drop)
    }

    fn remove(&mut self, array: Vec<Option<N>>) {
        array.into_iter().flatten().for_each(|value| self.0.remove(value));
    }

    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    fn result(&self) -> Result<N, &'static str> {
        self.0.result()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sum_of_nothing_is_zero() {
        assert_eq!(Sum::<f64>::default().result(), Ok(0.0));
    }

    #[test]
    fn integers_never_wrap() {
        assert!(Sum::<i32>(i32::MAX.into()).add(1).is_err());
        assert!(Sum::<i64>(i64::MIN.into()).add(-1).is_err());
    }

    #[test]
    fn a_removal_may_leave_the_range_for_a_while() {
        let mut sum = Sum::default();
        [-5, i32::MAX, 5].into_iter().try_for_each(|value| sum.add(value)).unwrap();
        sum.remove(-5);
        assert!(sum.result().is_err());
        sum.remove(5);
        assert_eq!(sum.result(), Ok(i32::MAX));
    }

    #[test]
    fn an_array_is_added_and_removed_whole() {
        let mut sum = SumList::default();
        sum.add(vec![Some(i32::MAX), None, Some(7), Some(-10)]).unwrap();
        sum.add(vec![Some(1), Some(2)]).unwrap();
        sum.remove(vec![Some(1), Some(2)]);
        assert_eq!(sum.result(), Ok(i32::MAX - 3));
        assert!(sum.add(vec![Some(4)]).is_err());
    }

    #[test]
    fn decimals_are_exact_up_to_38_digits() {
        let mut sum = DecimalSum(Decimal::new(9999, 2));
        sum.merge(DecimalSum(Decimal::new(11, 2))).unwrap();
        sum.remove(Decimal::new(5, 2)).unwrap();
        assert_eq!(sum.result().to_string(), "100.05");
        assert!(sum.add(Decimal::new(10_i128.pow(38) - 1, 2)).is_err());
    }
}
