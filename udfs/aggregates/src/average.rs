//! AVG.

use wasmill_sdk::{State, aggregate};

use crate::sum::Summand;

/// The mean of the values that are not NULL, or NULL if there are none.
#[derive(State)]
pub(crate) struct Avg<N: Summand> {
    total: N::Total,
    count: i64,
}

impl<N: Summand> Default for Avg<N> {
    fn default() -> Self {
        Self { total: Default::default(), count: 0 }
    }
}

#[aggregate(N = [i32, i64, f64])]
impl<N: Summand> Avg<N> {
    pub fn add(&mut self, value: N) {
        value.update(&mut self.total, 1);
        self.count += 1;
    }

    fn remove(&mut self, value: N) {
        value.update(&mut self.total, -1);
        self.count -= 1;
        if self.count == 0 {
            // Rounding errors must not outlast the rows that caused them.
            *self = Self::default();
        }
    }

    fn merge(&mut self, other: Self) {
        N::merge(&mut self.total, other.total);
        self.count += other.count;
    }

    pub fn result(&self) -> Option<f64> {
        (self.count > 0).then(|| N::to_f64(&self.total) / self.count as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_integers_do_not_overflow() {
        let mut average = Avg { total: i64::MAX.into(), count: 1 };
        average.add(i64::MAX);
        average.merge(Avg { total: i64::MAX.into(), count: 1 });
        assert_eq!(average.result(), Some(i64::MAX as f64));
    }

    #[test]
    fn an_emptied_group_is_null_and_starts_afresh() {
        let mut average = Avg::default();
        average.add(f64::INFINITY);
        average.remove(f64::INFINITY);
        assert_eq!(average.result(), None);
        average.add(1.0);
        average.add(2.0);
        assert_eq!(average.result(), Some(1.5));
    }
}
