//! COLLECT_LIST and COLLECT_SET.

use std::collections::BTreeMap;
use std::hash::Hash;

use wasmill_sdk::{State, aggregate};

use crate::list::List;

/// An array of the values, NULLs included, in the order in which they arrived. If
/// `ksql.functions.collect_list.limit` is set, values beyond that many are left out. When a row
/// leaves a table, the last value that equals its own is taken out.
#[derive(Default, State)]
struct CollectList<T>(List<Option<T>>);

#[aggregate]
impl<T: Eq + Hash> CollectList<T> {
    fn add(
        &mut self,
        value: Option<T>,
        #[setting("ksql.functions.collect_list.limit")] limit: Option<i64>,
    ) {
        if room(self.0.len(), limit) > 0 {
            self.0.push(value);
        }
    }

    fn remove(&mut self, value: Option<T>) {
        self.0.remove_last(&value);
    }

    fn merge(&mut self, other: Self, limit: Option<i64>) {
        other.0.into_values().for_each(|value| self.add(value, limit));
    }

    fn result(&self) -> Vec<Option<&T>> {
        self.0.iter().map(Option::as_ref).collect()
    }
}

/// An array of the distinct values, NULL included, in the order in which they first arrived. If
/// `ksql.functions.collect_set.limit` is set, values beyond that many are left out.
#[derive(Default, State)]
struct CollectSet<T> {
    positions: BTreeMap<Option<T>, usize>,
}

#[aggregate]
impl<T: Ord + Clone> CollectSet<T> {
    fn add(
        &mut self,
        value: Option<T>,
        #[setting("ksql.functions.collect_set.limit")] limit: Option<i64>,
    ) {
        let len = self.positions.len();
        if room(len, limit) > 0 {
            self.positions.entry(value).or_insert(len);
        }
    }

    fn merge(&mut self, other: Self, limit: Option<i64>) {
        other.result().into_iter().for_each(|value| self.add(value.cloned(), limit));
    }

    fn result(&self) -> Vec<Option<&T>> {
        let mut values = vec![None; self.positions.len()];
        self.positions.iter().for_each(|(value, &at)| values[at] = value.as_ref());
        values
    }
}

/// How many more values fit beside `len` others. A negative limit is none.
fn room(len: usize, limit: Option<i64>) -> usize {
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX).saturating_sub(len)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(values: &[Option<i32>], limit: Option<i64>) -> CollectList<i32> {
        let mut list = CollectList::default();
        values.iter().for_each(|&value| list.add(value, limit));
        list
    }

    #[test]
    fn a_removal_takes_the_last_equal_value() {
        let mut list = list(&[Some(1), None, Some(1), Some(2)], None);
        list.remove(Some(1));
        list.remove(Some(9));
        assert_eq!(list.result(), [Some(&1), None, Some(&2)]);
    }

    #[test]
    fn only_a_limit_cuts_it_short() {
        assert_eq!(list(&[None; 5000], Some(-1)).result().len(), 5000);
        let mut first = list(&[Some(1), Some(2), Some(3)], Some(2));
        first.merge(list(&[Some(4), Some(5)], None), Some(3));
        assert_eq!(first.result(), [Some(&1), Some(&2), Some(&4)]);
    }

    #[test]
    fn a_set_keeps_the_order_of_first_arrival() {
        let (mut set, mut other) = (CollectSet::default(), CollectSet::default());
        [Some(7), None, Some(7), Some(2)].into_iter().for_each(|value| set.add(value, None));
        [Some(2), Some(9), Some(1)].into_iter().for_each(|value| other.add(value, None));
        set.merge(other, Some(4));
        assert_eq!(set.result(), [Some(&7), None, Some(&2), Some(&9)]);
    }
}
