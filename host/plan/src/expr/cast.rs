//! Which casts exist and what they do to a value, for literals here and for columns at run time.

use std::collections::HashMap;
use std::fmt::{self, Display};

use wasmill_types::{Decimal, JavaDouble, Rounding, SqlType, Value, parse_double, temporal};

/// Whether `CAST` converts between these types.
pub fn exists(from: &SqlType, to: &SqlType) -> bool {
    use SqlType as T;
    match (from, to) {
        _ if from == to => true,
        (T::Bytes, _) | (_, T::Bytes) => false,
        (_, T::String) => !from.contains(&|part| *part == T::Bytes),
        (T::Array(from), T::Array(to)) => exists(from, to),
        (T::Map(from_key, from), T::Map(to_key, to)) => {
            exists(from_key, to_key) && exists(from, to)
        }
        (T::Struct(from), T::Struct(to)) => to.iter().all(|to| {
            from.iter()
                .find(|from| from.name == to.name)
                .is_none_or(|from| exists(&from.ty, &to.ty))
        }),
        (T::String, _) => !is_container(to),
        (T::Timestamp, T::Date | T::Time) | (T::Date, T::Timestamp) => true,
        _ => is_number(from) && is_number(to),
    }
}

pub(super) fn is_number(ty: &SqlType) -> bool {
    matches!(ty, SqlType::Int | SqlType::BigInt | SqlType::Double | SqlType::Decimal { .. })
}

pub(super) fn is_temporal(ty: &SqlType) -> bool {
    matches!(ty, SqlType::Date | SqlType::Time | SqlType::Timestamp)
}

pub(super) fn is_container(ty: &SqlType) -> bool {
    matches!(ty, SqlType::Array(_) | SqlType::Map(..) | SqlType::Struct(_))
}

/// A value that its new type has no equal for.
#[derive(Debug, thiserror::Error)]
#[error("cannot convert {value} to {to}")]
pub struct Unconvertible {
    value: String,
    to: SqlType,
}

/// A value of type `from` as type `to`, for a cast that [`exists`].
///
/// A whole number is cut towards zero, a DECIMAL is rounded half up, and a struct's fields are
/// matched by name.
pub fn convert(value: &Value, from: &SqlType, to: &SqlType) -> Result<Value, Unconvertible> {
    use SqlType as T;
    let converted = match (value, from, to) {
        _ if value.is_null() || from == to => Some(value.clone()),
        (_, _, T::String) => Some(Value::String(Text(value, from).to_string())),
        (Value::String(text), ..) => return parse(text, to),
        (Value::Array(items), T::Array(from), T::Array(to)) => {
            let items = items.iter().map(|item| convert(item, from, to));
            Some(Value::Array(items.collect::<Result<_, _>>()?))
        }
        (Value::Map(entries), T::Map(from_key, from), T::Map(to_key, to)) => {
            let entry = |(key, value): &(Value, Value)| {
                Ok((convert(key, from_key, to_key)?, convert(value, from, to)?))
            };
            let entries = entries.iter().map(entry).collect::<Result<_, _>>()?;
            Some(if from_key == to_key { Value::Map(entries) } else { map_of(entries) })
        }
        (Value::Struct(values), T::Struct(from), T::Struct(to)) => {
            let fields = to.iter().map(|to| match from.iter().position(|f| f.name == to.name) {
                Some(at) => convert(&values[at], &from[at].ty, &to.ty),
                None => Ok(Value::Null),
            });
            Some(Value::Struct(fields.collect::<Result<_, _>>()?))
        }
        (&Value::Date(days), ..) => {
            Some(Value::Timestamp(i64::from(days) * temporal::MILLIS_PER_DAY))
        }
        (&Value::Timestamp(millis), _, T::Date) => {
            millis.div_euclid(temporal::MILLIS_PER_DAY).try_into().ok().map(Value::Date)
        }
        (&Value::Timestamp(millis), ..) => {
            Some(Value::Time(millis.rem_euclid(temporal::MILLIS_PER_DAY) as i32))
        }
        (&Value::Int(number), ..) => from_exact(i64::from(number).into(), to),
        (&Value::BigInt(number), ..) => from_exact(number.into(), to),
        (&Value::Decimal(number), ..) => from_exact(number, to),
        (&Value::Double(number), ..) => from_double(number, to),
        _ => None,
    };
    converted.ok_or_else(|| Unconvertible { value: Text(value, from).to_string(), to: to.clone() })
}

fn from_exact(number: Decimal, to: &SqlType) -> Option<Value> {
    match *to {
        SqlType::Int => number.to_i64()?.try_into().ok().map(Value::Int),
        SqlType::BigInt => number.to_i64().map(Value::BigInt),
        SqlType::Decimal { precision, scale } => {
            let rounded = number.rescale(scale, Rounding::HalfUp)?;
            rounded.fits(precision).then_some(Value::Decimal(rounded))
        }
        _ => Some(Value::Double(number.to_f64())),
    }
}

fn from_double(number: f64, to: &SqlType) -> Option<Value> {
    let exact = match *to {
        SqlType::Decimal { scale, .. } => Decimal::from_f64_at(number, scale, Rounding::HalfUp)?,
        _ if number.is_nan() => return None,
        // This saturates, far beyond the range of a BIGINT.
        _ => i64::try_from(number as i128).ok()?.into(),
    };
    from_exact(exact, to)
}

/// A string as type `to`. Text that does not spell TRUE is FALSE, as in ksqlDB.
pub fn parse(text: &str, to: &SqlType) -> Result<Value, Unconvertible> {
    let trimmed = text.trim();
    let parsed = match *to {
        SqlType::Boolean => Some(Value::Boolean(parse_boolean(trimmed) == Some(true))),
        SqlType::Int => trimmed.parse().ok().map(Value::Int),
        SqlType::BigInt => trimmed.parse().ok().map(Value::BigInt),
        SqlType::Double => parse_double(trimmed).map(Value::Double),
        SqlType::Decimal { scale, .. } => {
            let number = Decimal::parse_at(trimmed, scale, Rounding::HalfUp).ok();
            number.and_then(|number| from_exact(number, to))
        }
        SqlType::Date => temporal::parse_date(trimmed).ok().map(Value::Date),
        SqlType::Time => temporal::parse_time(trimmed).ok().map(Value::Time),
        SqlType::Timestamp => temporal::parse_timestamp(trimmed).ok().map(Value::Timestamp),
        _ => None,
    };
    parsed.ok_or_else(|| {
        let shown = &text[..text.floor_char_boundary(100)];
        let more = if shown.len() < text.len() { "..." } else { "" };
        Unconvertible { value: format!("'{shown}{more}'"), to: to.clone() }
    })
}

/// Reads `true`, `yes`, `false` or `no`, or the start of one, in any letter case.
pub(super) fn parse_boolean(text: &str) -> Option<bool> {
    let starts = |word: &str| word.get(..text.len()).is_some_and(|s| s.eq_ignore_ascii_case(text));
    let words = [("true", true), ("yes", true), ("false", false), ("no", false)];
    words.into_iter().find(|(word, _)| !text.is_empty() && starts(word)).map(|(_, value)| value)
}

/// A map in which the last of equal keys gives the value.
pub(super) fn map_of(entries: Vec<(Value, Value)>) -> Value {
    let mut positions = HashMap::new();
    let mut distinct: Vec<(Value, Value)> = Vec::new();
    for (key, value) in entries {
        // A value has no hash, as it may hold a double.
        let position = *positions.entry(format!("{key:?}")).or_insert(distinct.len());
        match distinct.get_mut(position) {
            Some(entry) => entry.1 = value,
            None => distinct.push((key, value)),
        }
    }
    Value::Map(distinct)
}

/// Displays a value of a type as a cast to STRING spells it, which is the way of Java.
#[derive(Debug)]
pub struct Text<'a>(pub &'a Value, pub &'a SqlType);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0, self.1) {
            (Value::Boolean(value), _) => value.fmt(f),
            (Value::Int(value), _) => value.fmt(f),
            (Value::BigInt(value), _) => value.fmt(f),
            (&Value::Double(value), _) => JavaDouble(value).fmt(f),
            (Value::Decimal(value), _) => value.fmt(f),
            (Value::String(value), _) => value.fmt(f),
            (&Value::Date(days), _) => temporal::format_date(days).fmt(f),
            (&Value::Time(millis), _) => temporal::format_time(millis).fmt(f),
            (&Value::Timestamp(millis), _) => temporal::format_timestamp(millis).fmt(f),
            (Value::Array(items), SqlType::Array(ty)) => {
                let items: Vec<_> = items.iter().map(|item| Text(item, ty).to_string()).collect();
                write!(f, "[{}]", items.join(", "))
            }
            (Value::Map(entries), SqlType::Map(key, value)) => {
                let entry = |(k, v): &(_, _)| format!("{}={}", Text(k, key), Text(v, value));
                write!(f, "{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
            }
            (Value::Struct(values), SqlType::Struct(fields)) => {
                let present =
                    values.iter().zip(fields.iter()).filter(|(value, _)| !value.is_null());
                let fields =
                    present.map(|(v, field)| format!("{}={}", field.name, Text(v, &field.ty)));
                write!(f, "Struct{{{}}}", fields.collect::<Vec<_>>().join(","))
            }
            _ => f.write_str("null"),
        }
    }
}
