//! Aggregates' states as bytes, which the host keeps between batches. This is a stored format.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmill_abi::{Decimal, Value};

use crate::text::Text::{self, Join, Number, Plain};
use crate::{Date, Time, Timestamp};

/// What an aggregate remembers about one group. Derive it.
///
/// A saved state begins with a hash of its fields' names and types, so that code with other fields
/// never misreads it: it converts the state if it `migrates` that layout, and otherwise refuses it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be part of an aggregate's state",
    label = "if this is a type of yours, give it #[derive(State)]",
    note = "a state may also hold numbers, strings, the SDK's types, and collections of them; \
            mark a field #[state(serde)] to store it by its `Serialize` and `Deserialize`"
)]
pub trait State: Sized {
    /// The names and types of its fields.
    #[doc(hidden)]
    const LAYOUT: Text;

    /// Its doc comment.
    #[doc(hidden)]
    const DOCS: &'static str = "";

    /// Appends its bytes.
    fn save(&self, out: &mut Vec<u8>);

    /// Reads what [`save`](Self::save) wrote from the front of `bytes`.
    fn load(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl State for $ty {
            const LAYOUT: Text = Plain(stringify!($ty));

            #[inline]
            fn save(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            #[inline]
            fn load(bytes: &mut &[u8]) -> Option<Self> {
                let (number, rest) = bytes.split_first_chunk()?;
                *bytes = rest;
                Some(Self::from_le_bytes(*number))
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, u128, i8, i16, i32, i64, i128, f32, f64);

/// Types that are stored as another.
macro_rules! stored_as {
    ($($ty:ident as $stored:ty: $save:expr, $load:expr;)*) => {$(
        impl State for $ty {
            const LAYOUT: Text = Plain(stringify!($ty));

            #[inline]
            fn save(&self, out: &mut Vec<u8>) {
                let convert: fn(Self) -> $stored = $save;
                convert(*self).save(out);
            }

            #[inline]
            fn load(bytes: &mut &[u8]) -> Option<Self> {
                <$stored>::load(bytes).map($load)
            }
        }
    )*};
}

stored_as! {
    bool as u8: u8::from, |byte| byte != 0;
    // A guest's addresses have 32 bits.
    usize as u32: |n| n as u32, |n| n as usize;
    Date as i32: |date| date.0, Date;
    Time as i32: |time| time.0, Time;
    Timestamp as i64: |time| time.0, Timestamp;
    Decimal as (i128, u8): |n| (n.unscaled, n.scale), |(digits, scale)| Decimal::new(digits, scale);
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),+))*) => {$(
        impl<$($part: State),+> State for ($($part),+) {
            const LAYOUT: Text = Join(&[
                $(Plain(if $at == 0 { "(" } else { ", " }), $part::LAYOUT,)+
                Plain(")"),
            ]);

            #[inline]
            fn save(&self, out: &mut Vec<u8>) {
                $(self.$at.save(out);)+
            }

            #[inline]
            fn load(bytes: &mut &[u8]) -> Option<Self> {
                Some(($($part::load(bytes)?),+))
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2));

/// Collections, stored as their length and then their items.
macro_rules! collections {
    ($($ty:ident<$first:ident $(: $($bound:ident)+)? $(, $second:ident)?>: $item:ty;)*) => {$(
        impl<$first: State $($(+ $bound)+)? $(, $second: State)?> State
            for $ty<$first $(, $second)?>
        {
            const LAYOUT: Text = Join(&[
                Plain(concat!(stringify!($ty), "<")),
                $first::LAYOUT,
                $(Plain(", "), $second::LAYOUT,)?
                Plain(">"),
            ]);

            #[inline]
            fn save(&self, out: &mut Vec<u8>) {
                self.len().save(out);
                if !self.is_empty() {
                    out_of_line(|| {
                        self.iter().for_each(|item| collections!(@save item out $($second)?));
                    });
                }
            }

            #[inline]
            fn load(bytes: &mut &[u8]) -> Option<Self> {
                match usize::load(bytes)? {
                    0 => Some(Self::new()),
                    len => out_of_line(|| (0..len).map(|_| <$item>::load(bytes)).collect()),
                }
            }
        }
    )*};
    (@save $item:ident $out:ident) => { $item.save($out) };
    (@save $entry:ident $out:ident $value:ident) => {{
        $entry.0.save($out);
        $entry.1.save($out);
    }};
}

collections! {
    Vec<T>: T;
    VecDeque<T>: T;
    BTreeSet<T: Ord>: T;
    HashSet<T: Eq Hash>: T;
    BTreeMap<K: Ord, V>: (K, V);
    HashMap<K: Eq Hash, V>: (K, V);
}

/// Keeps the work on a collection's items apart, so that the rest of a state's code is inlined.
#[inline(never)]
fn out_of_line<T>(work: impl FnOnce() -> T) -> T {
    work()
}

impl<T: State, const N: usize> State for [T; N] {
    const LAYOUT: Text = Join(&[Plain("["), T::LAYOUT, Plain("; "), Number(N), Plain("]")]);

    fn save(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|item| item.save(out));
    }

    fn load(bytes: &mut &[u8]) -> Option<Self> {
        let items = [(); N].map(|()| T::load(bytes));
        items.iter().all(Option::is_some).then(|| items.map(Option::unwrap))
    }
}

impl<T: State> State for Option<T> {
    const LAYOUT: Text = Join(&[Plain("Option<"), T::LAYOUT, Plain(">")]);

    #[inline]
    fn save(&self, out: &mut Vec<u8>) {
        self.is_some().save(out);
        self.iter().for_each(|value| value.save(out));
    }

    #[inline]
    fn load(bytes: &mut &[u8]) -> Option<Self> {
        if bool::load(bytes)? { T::load(bytes).map(Some) } else { Some(None) }
    }
}

/// Lets an aggregate have overloads whose states are the same.
impl<T> State for PhantomData<T> {
    const LAYOUT: Text = Plain("()");

    fn save(&self, _: &mut Vec<u8>) {}

    fn load(_: &mut &[u8]) -> Option<Self> {
        Some(Self)
    }
}

impl State for String {
    const LAYOUT: Text = Plain("String");

    fn save(&self, out: &mut Vec<u8>) {
        self.len().save(out);
        out.extend_from_slice(self.as_bytes());
    }

    fn load(bytes: &mut &[u8]) -> Option<Self> {
        let len = usize::load(bytes)?;
        str::from_utf8(bytes.split_off(..len)?).map(str::to_owned).ok()
    }
}

/// Appends a `#[state(serde)]` field: its length, and then MessagePack with the names of its fields. So
/// a later version of the type reads it as it would JSON.
pub fn save_serde(field: &impl Serialize, out: &mut Vec<u8>) {
    let bytes = rmp_serde::to_vec_named(field)
        .unwrap_or_else(|cause| panic!("a #[state(serde)] field cannot be saved: {cause}"));
    bytes.len().save(out);
    out.extend_from_slice(&bytes);
}

/// Reads what [`save_serde`] wrote from the front of `bytes`.
pub fn load_serde<T: DeserializeOwned>(bytes: &mut &[u8]) -> Option<T> {
    let len = usize::load(bytes)?;
    rmp_serde::from_slice(bytes.split_off(..len)?).ok()
}

/// Stores a value as its [`rank`](Value::rank), followed by what it holds.
macro_rules! values {
    ($($rank:literal $variant:ident),*) => {
        impl State for Value {
            const LAYOUT: Text = Plain("Value");

            fn save(&self, out: &mut Vec<u8>) {
                self.rank().save(out);
                match self {
                    Self::Null => {}
                    $(Self::$variant(value) => value.save(out),)*
                }
            }

            fn load(bytes: &mut &[u8]) -> Option<Self> {
                match u8::load(bytes)? {
                    0 => Some(Self::Null),
                    $($rank => State::load(bytes).map(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

values! {
    1 Boolean, 2 Int, 3 BigInt, 4 Double, 5 Decimal, 6 String, 7 Bytes, 8 Date, 9 Time, 10 Timestamp,
    11 Array, 12 Map, 13 Struct
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use super::*;

    fn check<S: State + PartialEq + Debug>(state: S) {
        let mut bytes = Vec::new();
        state.save(&mut bytes);
        assert_eq!(S::load(&mut &bytes[..bytes.len() - 1]), None);
        assert_eq!(S::load(&mut &bytes[..]), Some(state));
    }

    #[test]
    fn states_come_back_whole() {
        check((Some(1.5), None::<String>, VecDeque::from([Date(3), Date(-4)])));
        check([(1_u8, true), (2, false)]);
        check(BTreeMap::from([("a".to_owned(), HashSet::from([1_usize, 2]))]));
        check(Value::Struct(vec![
            Value::Null,
            Value::Boolean(true),
            Value::Array(vec![Value::Int(1), Value::Date(2), Value::Time(3)]),
            Value::Map(vec![(Value::BigInt(4), Value::Timestamp(5))]),
            Value::Double(6.0),
            Value::Decimal(Decimal::new(-7, 1)),
            Value::String("é".into()),
            Value::Bytes(vec![8]),
        ]));
    }
}
