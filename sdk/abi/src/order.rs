//! Equality, hashing and a total order for values, so that generic code can compare and index them.
//!
//! NULL comes first. Doubles compare as Java's boxed ones do: `-0.0` is below `0.0`, and NaN equals
//! itself and is above all else. Maps compare without regard to the order of their entries.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use crate::Value;

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b))
            | (Self::Date(a), Self::Date(b))
            | (Self::Time(a), Self::Time(b)) => a.cmp(b),
            (Self::BigInt(a), Self::BigInt(b)) | (Self::Timestamp(a), Self::Timestamp(b)) => {
                a.cmp(b)
            }
            (Self::Double(a), Self::Double(b)) => one_nan(*a).total_cmp(&one_nan(*b)),
            (Self::Decimal(a), Self::Decimal(b)) => a.compare(*b).then(a.scale.cmp(&b.scale)),
            (Self::String(a), Self::String(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) | (Self::Struct(a), Self::Struct(b)) => a.cmp(b),
            (Self::Map(a), Self::Map(b)) => sorted(a).cmp(&sorted(b)),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    /// A search of a list calls this for each item. In WebAssembly the general way takes a call, and
    /// then a byte at a time from the start, where names and ids are most alike.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::BigInt(a), Self::BigInt(b)) => a == b,
            (Self::String(a), Self::String(b)) => {
                a.as_bytes().last_chunk::<4>() == b.as_bytes().last_chunk() && a == b
            }
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u8(self.rank());
        match self {
            Self::Null => {}
            Self::Boolean(value) => value.hash(state),
            Self::Int(value) | Self::Date(value) | Self::Time(value) => value.hash(state),
            Self::BigInt(value) | Self::Timestamp(value) => value.hash(state),
            Self::Double(value) => one_nan(*value).to_bits().hash(state),
            Self::Decimal(value) => value.hash(state),
            Self::String(value) => value.hash(state),
            Self::Bytes(value) => value.hash(state),
            Self::Array(values) | Self::Struct(values) => values.hash(state),
            Self::Map(entries) => sorted(entries).hash(state),
        }
    }
}

impl Value {
    /// The number of its variant. Aggregates store it, so a variant keeps its number.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Boolean(_) => 1,
            Self::Int(_) => 2,
            Self::BigInt(_) => 3,
            Self::Double(_) => 4,
            Self::Decimal(_) => 5,
            Self::String(_) => 6,
            Self::Bytes(_) => 7,
            Self::Date(_) => 8,
            Self::Time(_) => 9,
            Self::Timestamp(_) => 10,
            Self::Array(_) => 11,
            Self::Map(_) => 12,
            Self::Struct(_) => 13,
        }
    }
}

fn one_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN.abs() } else { value }
}

fn sorted(entries: &[(Value, Value)]) -> Vec<&(Value, Value)> {
    let mut sorted: Vec<_> = entries.iter().collect();
    sorted.sort_unstable();
    sorted
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn doubles_have_a_total_order() {
        let ascending = [f64::NEG_INFINITY, -0.0, 0.0, f64::INFINITY, -f64::NAN].map(Value::Double);
        assert!(Value::Null < ascending[0] && ascending.is_sorted_by(|a, b| a < b));
        assert!(HashSet::from(ascending).contains(&Value::Double(f64::NAN)));
    }

    #[test]
    fn the_order_of_a_maps_entries_does_not_matter() {
        let map =
            |keys: [i32; 2]| Value::Map(keys.map(|key| (Value::Int(key), Value::Null)).into());
        assert_eq!(HashSet::from([map([1, 2]), map([2, 1]), map([1, 3])]).len(), 2);
    }
}
