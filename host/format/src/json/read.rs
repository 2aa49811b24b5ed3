//! Reads a JSON value into a column, with ksqlDB's coercions.

use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};
use wasmill_types::{ColumnBuilder, Decimal, Field, Rounding, SqlType};

use super::cursor::ShortNumber;
use super::union::Union;
use super::{Cursor, Object};
use crate::Target;
use crate::fault::{Fault, Result, excerpt};
use crate::scalar::{self, Dialect, is_temporal};
use crate::target::{ENTRY, item_type};

/// Reads values of one type. Its depth is the type's, so no record can make it recurse further.
#[derive(Debug)]
pub(crate) struct Reader {
    field: Field,
    dialect: Dialect,
    /// Whether a number needs no unit to be the column's value.
    takes_numbers: bool,
    parts: Parts,
}

#[derive(Debug)]
enum Parts {
    Scalar,
    Array(Box<Reader>),
    Map(Box<Entries>),
    Struct(Box<Object>),
    Union(Box<Union>),
}

impl Reader {
    pub fn new(field: &Field, dialect: Dialect) -> Self {
        let nested = |ty: &SqlType| Self::new(&Field::new("", ty.clone()), dialect);
        let parts = match &field.ty {
            SqlType::Array(item) => Parts::Array(nested(item).into()),
            SqlType::Map(key, value) => {
                let (key, value) = ((**key).clone(), nested(value));
                Parts::Map(Entries { key, value, seen: HashSet::default(), listed: None }.into())
            }
            SqlType::Struct(fields) => {
                let targets = Target::all(fields);
                match Union::new(&targets, dialect) {
                    Some(union) => Parts::Union(union.into()),
                    None => Parts::Struct(Object::new(&targets, dialect).into()),
                }
            }
            _ => Parts::Scalar,
        };
        let takes_numbers = !matches!(dialect, Dialect::File(_)) || !is_temporal(&field.ty);
        Self { field: field.clone(), dialect, takes_numbers, parts }
    }

    /// Adds the next value to `column`. A fault names the field.
    #[inline(always)]
    pub fn read_field(&mut self, cursor: &mut Cursor, column: &mut ColumnBuilder) -> Result {
        self.read(cursor, column).map_err(|fault| fault.in_field(&self.field.name))
    }

    #[inline(always)]
    fn read(&mut self, cursor: &mut Cursor, column: &mut ColumnBuilder) -> Result {
        let (first, ty) = (cursor.peek(), &self.field.ty);
        let start = cursor.at;
        let pushed = match (first, ty) {
            (Some(b'"'), SqlType::String) => {
                cursor.plain_string::<true>().map(|ascii| column.push_utf8(ascii)).is_some()
            }
            (Some(b'-' | b'0'..=b'9'), _)
                if self.takes_numbers
                    && let Some(number) = cursor.short_number() =>
            {
                push_short(number, ty, column)
            }
            _ => false,
        };
        if pushed {
            return Ok(());
        }
        cursor.at = start;
        self.read_any(cursor, column)
    }

    /// Reads every kind of value. [`read`](Self::read) is a short cut for the commonest.
    #[inline(never)]
    fn read_any(&mut self, cursor: &mut Cursor, column: &mut ColumnBuilder) -> Result {
        let (ty, dialect) = (&self.field.ty, self.dialect);
        match (cursor.peek(), &mut self.parts) {
            _ if cursor.null() => column.push_null(),
            _ if matches!(ty, SqlType::Boolean) && cursor.eat("true") => column.push_bool(true),
            _ if matches!(ty, SqlType::Boolean) && cursor.eat("false") => column.push_bool(false),
            (_, Parts::Union(union)) => {
                let row = column.len();
                union.read(cursor, column.fields(), row)?;
                column.end_row();
            }
            (Some(b'"'), _) => scalar::push_text(&cursor.string()?, ty, dialect, column)?,
            (Some(b'-' | b'0'..=b'9'), _) => match dialect {
                Dialect::File(spelling) => spelling.push_number(cursor.raw()?, ty, column)?,
                _ => scalar::push_number(cursor.raw()?, ty, dialect, column)?,
            },
            (Some(b'['), Parts::Array(item)) => item.read_items(cursor, column)?,
            (Some(b'['), Parts::Map(entries)) if lists_entries(*cursor) => {
                let entry = || Self::new(&Field::new("", item_type(ty).expect("a MAP")), dialect);
                entries.listed.get_or_insert_with(entry).read_items(cursor, column)?;
            }
            (Some(b'{'), Parts::Map(entries)) => {
                entries.read(cursor, column.items())?;
                column.end_row();
            }
            (Some(b'{'), Parts::Struct(object)) => {
                let row = column.len();
                object.read(cursor, column.fields(), row)?;
                column.end_row();
            }
            _ if matches!(ty, SqlType::String) => column.push_str(&cursor.compact()?),
            (first, _) => {
                let reason = match first {
                    Some(b'[') => "it is an array",
                    Some(b'{') => "it is an object",
                    _ => "it is a boolean",
                };
                return Err(Fault::mismatch(cursor.raw()?, ty, reason));
            }
        }
        Ok(())
    }

    /// Reads an array, of values of this type, as a row of `list`.
    fn read_items(&mut self, cursor: &mut Cursor, list: &mut ColumnBuilder) -> Result {
        let mut count = 0;
        while cursor.next_item(count == 0, b']')? {
            count += 1;
            self.read(cursor, list.items()).map_err(|fault| fault.in_item(count))?;
        }
        list.end_row();
        Ok(())
    }
}

/// Whether the cursor is at an array of objects of a key and a value, as Kafka Connect writes a map.
#[cold]
fn lists_entries(mut cursor: Cursor) -> bool {
    let mut is_first = true;
    while let Ok(true) = cursor.next_item(std::mem::take(&mut is_first), b']') {
        let fields = (cursor.peek() == Some(b'{')).then(|| cursor.fields().ok()).flatten();
        if !fields.is_some_and(|fields| fields.iter().all(|(name, _)| ENTRY.contains(&&**name))) {
            return false;
        }
    }
    true
}

/// Adds a number if that takes no rounding. False, with nothing added, if it might.
#[inline(always)]
fn push_short(number: ShortNumber, ty: &SqlType, column: &mut ColumnBuilder) -> bool {
    static POWERS_OF_TEN: [f64; 18] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
        1e17,
    ];
    let ShortNumber { negative, digits, scale } = number;
    let signed = if negative { -digits } else { digits };
    match *ty {
        // Both operands are exact, so the quotient is the nearest double.
        SqlType::Double if digits < 1 << f64::MANTISSA_DIGITS => {
            let magnitude = digits as f64 / POWERS_OF_TEN[usize::from(scale)];
            column.push_f64(if negative { -magnitude } else { magnitude });
            true
        }
        SqlType::Decimal { precision, scale: wanted } => Decimal::new(signed.into(), scale)
            .rescale(wanted, Rounding::Exact)
            .filter(|value| value.fits(precision))
            .map(|value| column.push_i128(value.unscaled))
            .is_some(),
        _ => scale == 0 && scalar::push_integer(signed, ty, column),
    }
}

/// Reads an object as the entries of a map.
#[derive(Debug)]
struct Entries {
    key: SqlType,
    value: Reader,
    /// The hashes of the current object's keys.
    seen: HashSet<u64>,
    /// For entries that come as objects in an array, once some have.
    listed: Option<Reader>,
}

impl Entries {
    fn read(&mut self, cursor: &mut Cursor, entries: &mut ColumnBuilder) -> Result {
        let (start, before) = (cursor.at, entries.len());
        self.seen.clear();
        // Clearing costs as much as the capacity, which one huge map must not leave behind.
        self.seen.shrink_to(1024);
        while let Some(key) = cursor.next_field(self.seen.is_empty())? {
            if !self.seen.insert(self.seen.hasher().hash_one(&key)) {
                entries.truncate(before);
                cursor.at = start;
                return self.read_repeated(cursor, entries);
            }
            self.push(&key, cursor, entries)?;
        }
        Ok(())
    }

    /// Reads an object in which a key may come twice. It keeps its first place and its last value.
    #[cold]
    fn read_repeated(&mut self, cursor: &mut Cursor, entries: &mut ColumnBuilder) -> Result {
        let fields = cursor.fields()?;
        let mut last: HashMap<&str, Cursor> = fields.iter().map(|(k, v)| (&**k, *v)).collect();
        for (key, _) in &fields {
            if let Some(mut value) = last.remove(&**key) {
                self.push(key, &mut value, entries)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, key: &str, value: &mut Cursor, entries: &mut ColumnBuilder) -> Result {
        scalar::push_text(key, &self.key, self.value.dialect, &mut entries.fields()[0])
            .and_then(|()| self.value.read(value, &mut entries.fields()[1]))
            .map_err(|fault| fault.in_item(format_args!("'{}'", excerpt(key))))?;
        entries.end_row();
        Ok(())
    }
}
