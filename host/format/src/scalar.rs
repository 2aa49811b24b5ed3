//! Scalars as text, which JSON and DELIMITED spell alike.

use std::io::Write;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use wasmill_types::temporal::{self, MILLIS_PER_DAY};
use wasmill_types::{Cells, ColumnBuilder, Decimal, JavaDouble, Rounding, SqlType, parse_double};

use crate::fault::{Fault, Result};
use crate::file::Spelling;

/// Where text comes from or goes, which decides how a few values are spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// A topic: times are numbers, and an integer column drops a number's fraction.
    Topic,
    /// A person or a client: times are ISO text, and no digit is dropped.
    Client,
    /// A file, which has its own ways to write numbers and dates.
    File(Spelling),
}

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

const OUT_OF_RANGE: &str = "it is out of range";

pub(crate) fn is_temporal(ty: &SqlType) -> bool {
    matches!(ty, SqlType::Date | SqlType::Time | SqlType::Timestamp)
}

/// Adds `value` to an integer or time column. False, with nothing added, if it doesn't fit.
#[inline]
pub(crate) fn push_integer(value: i64, ty: &SqlType, column: &mut ColumnBuilder) -> bool {
    match (ty, i32::try_from(value)) {
        (SqlType::BigInt | SqlType::Timestamp, _) => column.push_i64(value),
        (SqlType::Int | SqlType::Date, Ok(value)) => column.push_i32(value),
        (SqlType::Time, Ok(time)) if (0..MILLIS_PER_DAY).contains(&value) => column.push_i32(time),
        _ => return false,
    }
    true
}

/// Adds the number that `text` spells in JSON's grammar.
pub(crate) fn push_number(
    text: &str,
    ty: &SqlType,
    dialect: Dialect,
    column: &mut ColumnBuilder,
) -> Result {
    let refuse = |reason| Fault::mismatch(text, ty, reason);
    match ty {
        SqlType::String | SqlType::Decimal { .. } => push_text(text, ty, dialect, column)?,
        SqlType::Double => {
            let value = text.parse().ok().filter(|value: &f64| value.is_finite());
            column.push_f64(value.ok_or_else(|| refuse(OUT_OF_RANGE))?);
        }
        SqlType::Int | SqlType::BigInt | SqlType::Date | SqlType::Time | SqlType::Timestamp => {
            if dialect == Dialect::Client {
                Decimal::parse_at(text, 0, Rounding::Exact)
                    .map_err(|error| Fault::mismatch(text, ty, error))?;
            }
            let whole = Decimal::parse_at(text, 0, Rounding::Down).ok().and_then(Decimal::to_i64);
            if !whole.is_some_and(|whole| push_integer(whole, ty, column)) {
                return Err(refuse(OUT_OF_RANGE));
            }
        }
        _ => return Err(refuse("it is a number")),
    }
    Ok(())
}

/// Adds the value that a JSON string or a DELIMITED field spells.
pub(crate) fn push_text(
    text: &str,
    ty: &SqlType,
    dialect: Dialect,
    column: &mut ColumnBuilder,
) -> Result {
    if let Dialect::File(spelling) = dialect {
        return spelling.push_text(text, ty, column);
    }
    let refuse = |reason| Fault::mismatch(text, ty, reason);
    match ty {
        SqlType::String => column.push_str(text),
        SqlType::Boolean if text.eq_ignore_ascii_case("true") => column.push_bool(true),
        SqlType::Boolean if text.eq_ignore_ascii_case("false") => column.push_bool(false),
        SqlType::Boolean => return Err(refuse("it is neither true nor false")),
        SqlType::Double => {
            column.push_f64(parse_double(text).ok_or_else(|| refuse("it is not a number"))?);
        }
        &SqlType::Decimal { precision, scale } => {
            let value = Decimal::parse_at(text, scale, Rounding::Exact)
                .map_err(|error| Fault::mismatch(text, ty, error))?;
            if !value.fits(precision) {
                return Err(refuse("it has too many digits before the point"));
            }
            column.push_i128(value.unscaled);
        }
        SqlType::Bytes => {
            // MIME encoders break their output into lines.
            let bytes = BASE64.decode(text).or_else(|_| BASE64.decode(text.replace("\r\n", "")));
            column.push_bytes(&bytes.map_err(|_| refuse("it is not base64"))?);
        }
        SqlType::Int | SqlType::BigInt | SqlType::Date | SqlType::Time | SqlType::Timestamp => {
            let value = integer(text, ty, dialect).map_err(refuse)?;
            if !push_integer(value, ty, column) {
                return Err(refuse(OUT_OF_RANGE));
            }
        }
        SqlType::Array(_) | SqlType::Map(..) | SqlType::Struct(_) => {
            return Err(refuse("it is a string"));
        }
    }
    Ok(())
}

/// The number that an integer or time column holds for `text`.
fn integer(text: &str, ty: &SqlType, dialect: Dialect) -> std::result::Result<i64, &'static str> {
    use Dialect::{Client, Topic};
    let number = |reason| text.parse().map_err(|_| reason);
    match (ty, dialect) {
        // Digits alone are not taken for days, as 20200526 would be a date in the year 57277.
        (SqlType::Date, Client) => {
            temporal::parse_date(text).map(i64::from).map_err(|_| "write yyyy-MM-dd")
        }
        (SqlType::Time, Client) => {
            temporal::parse_time(text).map(i64::from).or_else(|_| number("write HH:mm:ss.SSS"))
        }
        (SqlType::Timestamp, Client) => {
            temporal::parse_timestamp(text).or_else(|_| number("write yyyy-MM-ddTHH:mm:ss.SSS"))
        }
        (SqlType::Date, Topic) => number("a topic holds it as a number of days"),
        (SqlType::Time | SqlType::Timestamp, Topic) => {
            number("a topic holds it as a number of milliseconds")
        }
        _ => number("it is not a whole number of at most 64 bits"),
    }
}

/// Appends a scalar as a topic holds it, without quotes or escapes. Other cells have no such text.
#[inline]
pub(crate) fn write(cells: &Cells, ty: &SqlType, row: usize, out: &mut Vec<u8>) {
    let mut append = |text: &str| out.extend_from_slice(text.as_bytes());
    match (cells, ty) {
        (Cells::Bool(cells), _) => append(if cells.value(row) { "true" } else { "false" }),
        (Cells::I32(cells), _) => append(itoa::Buffer::new().format(cells[row])),
        (Cells::I64(cells), _) => append(itoa::Buffer::new().format(cells[row])),
        // Where neither uses an exponent, zmij and Java agree.
        (Cells::F64(cells), _) if JavaDouble::PLAIN.contains(&cells[row].abs()) => {
            append(zmij::Buffer::new().format_finite(cells[row]));
        }
        (Cells::F64(cells), _) => display(JavaDouble(cells[row]), out),
        (Cells::I128(cells), &SqlType::Decimal { scale, .. }) => {
            display(Decimal::new(cells[row], scale), out);
        }
        (Cells::Str(cells), _) => append(cells.value(row)),
        (Cells::Bytes(cells), _) => {
            display(base64::display::Base64Display::new(cells.value(row), &BASE64), out);
        }
        _ => unreachable!("a column that is not a scalar of type {ty}"),
    }
}

/// Appends what `value` displays.
pub(crate) fn display(value: impl std::fmt::Display, out: &mut Vec<u8>) {
    write!(out, "{value}").expect("a Vec takes any bytes");
}
