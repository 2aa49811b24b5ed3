//! JavaScript's values as SQL's. One that would lose anything but a DECIMAL's last places is refused.

use rquickjs::{Array, Coerced, Function, Object, TypedArray};
use wasmill_sdk::{Decimal, Rounding, SqlType, Value};

use crate::arguments::DAY;

/// Up to here, a `number` tells every integer from the next.
const MAX_SAFE_INTEGER: f64 = ((1_u64 << 53) - 1) as f64;

/// Why a row has no result.
pub enum Failure {
    Thrown(rquickjs::Error),
    /// The function returned something that is not of its type.
    Unfit(String),
}

impl From<rquickjs::Error> for Failure {
    fn from(error: rquickjs::Error) -> Self {
        Self::Thrown(error)
    }
}

pub fn to_sql<'js>(
    value: rquickjs::Value<'js>,
    ty: &SqlType,
    prelude: &Object<'js>,
) -> Result<Value, Failure> {
    if value.is_null() || value.is_undefined() {
        return Ok(Value::Null);
    }
    let through = |name: &str| prelude.get::<_, Function>(name)?.call((value.clone(),));
    let small = |number: i64| i32::try_from(number).ok();
    let converted = match ty {
        SqlType::Boolean => value.as_bool().map(Value::Boolean),
        SqlType::Int => integer(&value)?.and_then(small).map(Value::Int),
        SqlType::BigInt => integer(&value)?.map(Value::BigInt),
        SqlType::Double if value.is_big_int() => text(&value)?.parse().ok().map(Value::Double),
        SqlType::Double => value.as_number().map(Value::Double),
        &SqlType::Decimal { scale, .. } if !value.is_object() => {
            Decimal::parse_at(&text(&value)?, scale, Rounding::HalfUp).ok().map(Value::Decimal)
        }
        SqlType::String => {
            value.as_string().map(|it| it.to_string()).transpose()?.map(Value::String)
        }
        SqlType::Bytes => match TypedArray::<u8>::from_value(value.clone()) {
            Ok(bytes) => {
                let byte = |at| bytes.as_object().get::<_, u8>(at as u32);
                Some(Value::Bytes((0..bytes.len()).map(byte).collect::<Result<_, _>>()?))
            }
            Err(_) => None,
        },
        SqlType::Date => {
            let millis = integer(&through("toMillis")?)?;
            millis.and_then(|millis| small(millis.div_euclid(DAY))).map(Value::Date)
        }
        SqlType::Time => integer(&value)?.and_then(small).map(Value::Time),
        SqlType::Timestamp => integer(&through("toMillis")?)?.map(Value::Timestamp),
        SqlType::Array(ty) if let Some(items) = value.as_array() => {
            let items = items.iter().map(|item| to_sql(item?, ty, prelude));
            Some(Value::Array(items.collect::<Result<_, _>>()?))
        }
        SqlType::Map(key_type, ty) if value.is_object() && !value.is_array() => {
            let entry = |entry: rquickjs::Result<Array<'js>>| {
                let entry = entry?;
                Ok((key(entry.get(0)?, key_type, prelude)?, to_sql(entry.get(1)?, ty, prelude)?))
            };
            let entries = Array::from_value(through("toEntries")?)?;
            Some(Value::Map(entries.iter().map(entry).collect::<Result<_, Failure>>()?))
        }
        SqlType::Struct(fields)
            if let Some(object) = value.as_object().filter(|it| !it.is_array()) =>
        {
            let values = fields.iter().map(|it| to_sql(field(object, &it.name)?, &it.ty, prelude));
            Some(Value::Struct(values.collect::<Result<_, _>>()?))
        }
        _ => None,
    };
    converted.ok_or_else(|| {
        let shown = if value.is_object() { Ok(value.type_name().into()) } else { text(&value) };
        let quote = if value.is_string() { "'" } else { "" };
        let shown = shown.unwrap_or_default();
        Failure::Unfit(format!(
            "it returned {quote}{shown:.100}{quote}, which is not of the type {ty}"
        ))
    })
}

fn text(value: &rquickjs::Value) -> rquickjs::Result<String> {
    value.get::<Coerced<String>>().map(|text| text.0)
}

/// A `BigInt` or a whole `number`, if it is exact in 64 bits.
fn integer(value: &rquickjs::Value) -> rquickjs::Result<Option<i64>> {
    if let Some(big) = value.as_big_int() {
        let low_bits = big.clone().to_i64()?;
        let is_exact =
            rquickjs::Value::new_big_int(value.ctx().clone(), low_bits)?.strict_eq(value);
        return Ok(is_exact.then_some(low_bits));
    }
    let is_exact = |number: &f64| number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER;
    Ok(value.as_number().filter(is_exact).map(|number| number as i64))
}

/// An object's keys are strings, whatever the type of a MAP's.
fn key<'js>(
    key: rquickjs::Value<'js>,
    ty: &SqlType,
    prelude: &Object<'js>,
) -> Result<Value, Failure> {
    let spelled = key.as_string().map(|it| it.to_string()).transpose()?.unwrap_or_default();
    let parsed = match ty {
        SqlType::Boolean => spelled.parse().ok().map(Value::Boolean),
        SqlType::Int => spelled.parse().ok().map(Value::Int),
        SqlType::BigInt => spelled.parse().ok().map(Value::BigInt),
        SqlType::Double => spelled.parse().ok().map(Value::Double),
        _ => None,
    };
    parsed.map_or_else(|| to_sql(key, ty, prelude), Ok)
}

/// The property that has a field's name, or else that name in another letter case.
fn field<'js>(object: &Object<'js>, name: &str) -> rquickjs::Result<rquickjs::Value<'js>> {
    if !object.contains_key(name)? {
        for key in object.keys::<String>() {
            let key = key?;
            if key.eq_ignore_ascii_case(name) {
                return object.get(key);
            }
        }
    }
    object.get(name)
}
