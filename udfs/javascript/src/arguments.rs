//! SQL's values as JavaScript's.

use rquickjs::object::Property;
use rquickjs::{Array, Coerced, Function, IntoJs, Object, Result, TypedArray};
use wasmill_sdk::{SqlType, Value};

pub const DAY: i64 = 86_400_000;

/// Every DECIMAL of this precision is a `number` of its own.
const EXACT_DIGITS: u8 = 15;

pub fn to_javascript<'js>(
    value: &Value,
    ty: &SqlType,
    prelude: &Object<'js>,
) -> Result<rquickjs::Value<'js>> {
    let ctx = prelude.ctx();
    let date = |millis: i64| prelude.get::<_, Function>("toDate")?.call((millis as f64,));
    match (value, ty) {
        (Value::Boolean(value), _) => value.into_js(ctx),
        (Value::Int(number) | Value::Time(number), _) => number.into_js(ctx),
        (&Value::BigInt(number), _) => rquickjs::Value::new_big_int(ctx.clone(), number),
        (&Value::Double(number), _) => Ok(rquickjs::Value::new_float(ctx.clone(), number)),
        (Value::Decimal(number), SqlType::Decimal { precision: ..=EXACT_DIGITS, .. }) => {
            number.to_f64().into_js(ctx)
        }
        (Value::Decimal(number), _) => number.to_string().into_js(ctx),
        (Value::String(text), _) => text.as_str().into_js(ctx),
        (Value::Bytes(bytes), _) => TypedArray::<u8>::new_copy(ctx.clone(), bytes)?.into_js(ctx),
        (&Value::Date(days), _) => date(i64::from(days) * DAY),
        (&Value::Timestamp(millis), _) => date(millis),
        (Value::Array(items), SqlType::Array(ty)) => {
            let array = Array::new(ctx.clone())?;
            for (at, item) in items.iter().enumerate() {
                array.set(at, to_javascript(item, ty, prelude)?)?;
            }
            array.into_js(ctx)
        }
        (Value::Map(entries), SqlType::Map(key_type, ty)) => {
            let entry = |(key, value): &(Value, Value)| {
                let key = to_javascript(key, key_type, prelude)?.get::<Coerced<String>>()?;
                Ok((key.0, to_javascript(value, ty, prelude)?))
            };
            object(entries.iter().map(entry), prelude)
        }
        (Value::Struct(values), SqlType::Struct(fields)) => {
            let fields = fields.iter().zip(values);
            let fields =
                fields.map(|(it, value)| Ok((&it.name, to_javascript(value, &it.ty, prelude)?)));
            object(fields, prelude)
        }
        _ => Ok(rquickjs::Value::new_null(ctx.clone())),
    }
}

/// The properties are defined and not assigned, so that `__proto__` is a name like any other.
fn object<'js>(
    properties: impl Iterator<Item = Result<(impl AsRef<str>, rquickjs::Value<'js>)>>,
    prelude: &Object<'js>,
) -> Result<rquickjs::Value<'js>> {
    let object = Object::new(prelude.ctx().clone())?;
    for property in properties {
        let (name, value) = property?;
        object.prop(name.as_ref(), Property::from(value).writable().enumerable().configurable())?;
    }
    Ok(object.into_value())
}
