//! The conversions that a call makes unasked: INTEGER to BIGINT to DECIMAL to DOUBLE, and STRING to
//! DATE, TIME or TIMESTAMP.

use crate::{Decimal, Field, Rounding, SqlType, Value, temporal};

/// A numeric type's place on the ladder.
fn rung(ty: &SqlType) -> Option<usize> {
    match ty {
        SqlType::Int => Some(0),
        SqlType::BigInt => Some(1),
        SqlType::Decimal { .. } => Some(2),
        SqlType::Double => Some(3),
        _ => None,
    }
}

/// The precision and scale of the narrowest DECIMAL that holds every value of `ty`.
pub fn digits(ty: &SqlType) -> Option<(u8, u8)> {
    match *ty {
        SqlType::Int => Some((10, 0)),
        SqlType::BigInt => Some((19, 0)),
        SqlType::Decimal { precision, scale } => Some((precision, scale)),
        _ => None,
    }
}

/// The narrowest type to which both widen.
pub fn common(a: &SqlType, b: &SqlType) -> Option<SqlType> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (SqlType::Array(a), SqlType::Array(b)) => common(a, b).map(SqlType::array),
        (SqlType::Map(ak, av), SqlType::Map(bk, bv)) => {
            Some(SqlType::map(common(ak, bk)?, common(av, bv)?))
        }
        (SqlType::Struct(a), SqlType::Struct(b)) if a.len() == b.len() => {
            let field = |(a, b): (&Field, &Field)| {
                common(&a.ty, &b.ty).filter(|_| a.name == b.name).map(|ty| Field::new(&a.name, ty))
            };
            a.iter().zip(b.iter()).map(field).collect::<Option<_>>().map(SqlType::Struct)
        }
        _ => match if rung(a)? > rung(b)? { a } else { b } {
            SqlType::Decimal { .. } => {
                let ((ap, asc), (bp, bsc)) = (digits(a)?, digits(b)?);
                let whole = ap.saturating_sub(asc).max(bp.saturating_sub(bsc));
                let scale = asc.max(bsc);
                Some(SqlType::Decimal { precision: whole.saturating_add(scale), scale })
            }
            wider => Some(wider.clone()),
        },
    }
}

/// How many rungs `from` climbs to become `to`, if it can.
pub(super) fn distance(from: &SqlType, to: &SqlType) -> Option<usize> {
    match (from, to) {
        _ if from == to => Some(0),
        (SqlType::String, SqlType::Date | SqlType::Time | SqlType::Timestamp) => Some(1),
        (SqlType::Array(from), SqlType::Array(to)) => distance(from, to),
        (SqlType::Map(fk, fv), SqlType::Map(tk, tv)) => Some(distance(fk, tk)? + distance(fv, tv)?),
        (SqlType::Struct(from), SqlType::Struct(to)) if from.len() == to.len() => {
            let field =
                |(f, t): (&Field, &Field)| distance(&f.ty, &t.ty).filter(|_| f.name == t.name);
            from.iter().zip(to.iter()).map(field).sum()
        }
        _ => rung(to)?.checked_sub(rung(from)?),
    }
}

/// `value` as the wider type `to`, unless its digits don't fit or its text is not of that type.
pub(super) fn widen(value: &Value, to: &SqlType) -> Option<Value> {
    let exact = match (value, to) {
        (&Value::Int(n), SqlType::BigInt) => return Some(Value::BigInt(n.into())),
        (&Value::Int(n), _) => Decimal::new(n.into(), 0),
        (&Value::BigInt(n), _) => Decimal::new(n.into(), 0),
        (&Value::Decimal(n), _) => n,
        (Value::String(text), _) => {
            return match to {
                SqlType::Date => temporal::parse_date(text).ok().map(Value::Date),
                SqlType::Time => temporal::parse_time(text).ok().map(Value::Time),
                SqlType::Timestamp => temporal::parse_timestamp(text).ok().map(Value::Timestamp),
                _ => Some(value.clone()),
            };
        }
        (Value::Array(items), SqlType::Array(to)) => {
            return items
                .iter()
                .map(|item| widen(item, to))
                .collect::<Option<_>>()
                .map(Value::Array);
        }
        (Value::Map(entries), SqlType::Map(key, value)) => {
            let entries = entries.iter().map(|(k, v)| widen(k, key).zip(widen(v, value)));
            return entries.collect::<Option<_>>().map(Value::Map);
        }
        (Value::Struct(values), SqlType::Struct(fields)) => {
            let values =
                values.iter().zip(fields.iter()).map(|(value, field)| widen(value, &field.ty));
            return values.collect::<Option<_>>().map(Value::Struct);
        }
        _ => return Some(value.clone()),
    };
    match *to {
        SqlType::Decimal { scale, .. } => {
            exact.rescale(scale, Rounding::HalfUp).map(Value::Decimal)
        }
        SqlType::Double => Some(Value::Double(exact.to_f64())),
        _ => Some(value.clone()),
    }
}
