//! TO_JSON_STRING and JSON_CONCAT, which make JSON.

use std::fmt::{self, Display, Formatter};
use std::iter;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use wasmill_sdk::{JavaDouble, SqlType, Typed, Value, scalar};
use wasmill_sdk::{format_date, format_time, format_timestamp};

use crate::read::{Json, Members, NotJson, Shape, members, quoted, walk};

/// Any value as compact JSON. NULL gives the text `null`.
///
/// A map or struct becomes an object, and a map's keys become strings. BYTES are a string in
/// base64, and a DATE, TIME or TIMESTAMP is the string that `CAST` gives. NaN and the infinities
/// are strings too.
#[scalar]
fn to_json_string(value: Typed<'_, Option<Value>>) -> String {
    Written(&value.value.unwrap_or_default(), value.ty).to_string()
}

/// A value and its type, which display as JSON.
struct Written<'a>(&'a Value, &'a SqlType);

impl Display for Written<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.0, self.1) {
            (Value::Boolean(value), _) => value.fmt(f),
            (Value::Int(value), _) => value.fmt(f),
            (Value::BigInt(value), _) => value.fmt(f),
            (Value::Decimal(value), _) => value.fmt(f),
            (&Value::Double(value), _) if value.is_finite() => JavaDouble(value).fmt(f),
            (&Value::Double(value), _) => write!(f, "\"{}\"", JavaDouble(value)),
            (Value::String(text), _) => quoted(text).fmt(f),
            (Value::Bytes(bytes), _) => {
                write!(f, "\"{}\"", Base64Display::new(bytes, &BASE64_STANDARD))
            }
            (&Value::Date(days), _) => write!(f, "\"{}\"", format_date(days)),
            (&Value::Time(millis), _) => write!(f, "\"{}\"", format_time(millis)),
            (&Value::Timestamp(millis), _) => write!(f, "\"{}\"", format_timestamp(millis)),
            (Value::Array(items), SqlType::Array(ty)) => {
                array(items.iter().map(|item| Self(item, ty))).fmt(f)
            }
            (Value::Map(entries), SqlType::Map(key_type, ty)) => {
                let name = |key| Json(&Self(key, key_type).to_string()).text().into_owned();
                object(entries.iter().map(|(key, value)| (name(key), Self(value, ty)))).fmt(f)
            }
            (Value::Struct(values), SqlType::Struct(fields)) => {
                let members = iter::zip(fields.iter(), values);
                object(members.map(|(field, value)| (&field.name, Self(value, &field.ty)))).fmt(f)
            }
            _ => f.write_str("null"),
        }
    }
}

/// JSON values joined into one, as compact JSON.
///
/// If all are objects, the result has all their members, and the last value of a name wins.
/// Otherwise it is an array of the items of each array and of the other values themselves. Nested
/// values are not merged. The result is NULL if any argument is. Invalid JSON is an error.
#[scalar]
fn json_concat(#[variadic] values: &[&str]) -> Result<String, NotJson> {
    if let Some(merged) = merge(values)? {
        return Ok(object(merged.iter().map(|(name, json)| (&**name, json.compact()))).to_string());
    }
    let mut items = Vec::new();
    for json in values {
        let before = items.len();
        if walk(json, |_, item| items.push(item))? != Shape::Array {
            items.splice(before.., [Json::first(json)?]);
        }
    }
    Ok(array(items.iter().map(|item| item.compact())).to_string())
}

/// The members of all the values, if all are objects.
fn merge<'a>(values: &[&'a str]) -> Result<Option<Members<'a>>, NotJson> {
    let mut merged = Members::new();
    for json in values {
        let Some(members) = members(json)? else { return Ok(None) };
        merged.extend(members);
    }
    Ok(Some(merged))
}

fn array(items: impl Iterator<Item: Display> + Clone) -> impl Display {
    list('[', items, ']')
}

fn object(members: impl Iterator<Item = (impl AsRef<str>, impl Display)> + Clone) -> impl Display {
    let member = |(name, value)| fmt::from_fn(move |f| write!(f, "{}:{value}", quoted(&name)));
    list('{', members.map(member), '}')
}

fn list(open: char, items: impl Iterator<Item: Display> + Clone, close: char) -> impl Display {
    fmt::from_fn(move |f| {
        open.fmt(f)?;
        for (at, item) in items.clone().enumerate() {
            f.write_str(if at == 0 { "" } else { "," })?;
            item.fmt(f)?;
        }
        close.fmt(f)
    })
}

#[cfg(test)]
mod tests {
    use wasmill_sdk::{Decimal, Field};

    use super::*;

    #[track_caller]
    fn check(value: Value, ty: SqlType, expected: &str) {
        assert_eq!(to_json_string(Typed { value: Some(value), ty: &ty }), expected);
    }

    #[test]
    fn what_json_lacks_becomes_a_string() {
        check(Value::Double(1e10), SqlType::Double, "1.0E10");
        check(Value::Double(f64::NEG_INFINITY), SqlType::Double, r#""-Infinity""#);
        check(Value::Bytes(vec![0xff]), SqlType::Bytes, r#""/w==""#);
        check(Value::Date(-1), SqlType::Date, r#""1969-12-31""#);
        check(Value::Time(3_600_000), SqlType::Time, r#""01:00""#);
        check(Value::Timestamp(5), SqlType::Timestamp, r#""1970-01-01T00:00:00.005""#);
        assert_eq!(to_json_string(Typed { value: None, ty: &SqlType::Int }), "null");
    }

    #[test]
    fn maps_and_structs_become_objects() {
        let prices = Value::Array(vec![Value::Decimal(Decimal::new(150, 2)), Value::Null]);
        let price = SqlType::Decimal { precision: 3, scale: 2 };
        let fields = [Field::new("a\"b", SqlType::map(SqlType::Int, SqlType::array(price)))];
        let value = Value::Struct(vec![Value::Map(vec![(Value::Int(7), prices)])]);
        check(value, SqlType::Struct(fields.into()), r#"{"a\"b":{"7":[1.50,null]}}"#);
        let entries = vec![(Value::String("\n".into()), Value::Boolean(true))];
        check(
            Value::Map(entries),
            SqlType::map(SqlType::String, SqlType::Boolean),
            r#"{"\n":true}"#,
        );
    }

    #[test]
    fn objects_merge_and_anything_else_makes_an_array() {
        for (values, expected) in [
            (&[r#"{"x": [1], "y": 0}"#, "{}", r#"{"x": [2]}"#][..], r#"{"x":[2],"y":0}"#),
            (&[r#"{"x": 1}"#, r#"{"x": 2}"#, "[[0.10], 3]"], r#"[{"x":1},{"x":2},[0.10],3]"#),
            (&[r#" "a" "#], r#"["a"]"#),
        ] {
            assert_eq!(json_concat(values).unwrap(), expected);
        }
        assert!(json_concat(&["[]", ""]).is_err());
    }
}
