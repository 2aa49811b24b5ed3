//! Rows as bytes, for the keys and values of state stores. This is a stored format.
//!
//! Encoded rows sort as their values do, with NULL first, and none is a prefix of another of the
//! same types. So equal keys have equal bytes, and a range of keys is a range of bytes.

use std::borrow::Cow;
use std::ops::Range;

use crate::builder::Buffers;
use crate::{Cells, ColumnBuilder, ColumnView, Damaged, SqlType, scan};

pub(crate) const NULL: u8 = 0;
pub(crate) const PRESENT: u8 = 1;
/// Marks each item of a list, which [`END`] closes.
pub(crate) const ITEM: u8 = 1;
pub(crate) const END: u8 = 0;
/// Follows a zero byte within text. A zero followed by [`END`] closes the text.
const ESCAPE: u8 = 0xff;

/// Byte strings laid end to end, such as the encoded keys of a batch.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Packed {
    /// Every row of these columns, encoded.
    pub fn rows(columns: &[ColumnView], len: usize) -> Self {
        Self::marked_rows(columns, len, None)
    }

    /// Every row of these columns, encoded after any `mark`.
    #[inline]
    pub fn marked_rows(columns: &[ColumnView], len: usize, mark: Option<u8>) -> Self {
        let bytes = columns.iter().map(|column| column.bytes(0..len) + len).sum();
        let mut packed = Self::with_capacity(len, bytes);
        for row in 0..len {
            packed.push_with(|out| {
                out.extend(mark);
                encode(columns, row, out);
            });
        }
        packed
    }

    /// None yet, with room for `len` byte strings that have this many `bytes` in all.
    pub fn with_capacity(len: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(len) }
    }

    /// The byte strings that end at these positions of `bytes`, which never decrease.
    pub fn from_parts(bytes: Vec<u8>, ends: Vec<usize>) -> Self {
        Self { bytes, ends }
    }

    /// All the bytes, and the position at which each byte string ends.
    pub fn as_parts(&self) -> (&[u8], &[usize]) {
        (&self.bytes, &self.ends)
    }

    /// Adds what `write` appends.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len());
    }

    /// Adds a byte string.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.push_with(|out| out.extend_from_slice(bytes));
    }

    /// The byte string at this position.
    #[inline]
    pub fn get(&self, at: usize) -> &[u8] {
        &self.bytes[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]]
    }

    /// The byte strings, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|at| self.get(at))
    }

    /// The number of byte strings.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Their total length.
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }
}

/// Appends one row of these columns.
#[inline]
pub fn encode(columns: &[ColumnView], row: usize, out: &mut Vec<u8>) {
    columns.iter().for_each(|column| encode_cell(column, row, out));
}

/// Appends a number, such as a time, so that it sorts.
#[inline]
pub fn encode_i64(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(&(value ^ i64::MIN).to_be_bytes());
}

#[inline(always)]
fn encode_cell(column: &ColumnView, row: usize, out: &mut Vec<u8>) {
    if column.is_null(row) {
        return out.push(NULL);
    }
    out.push(PRESENT);
    match &column.cells {
        Cells::Bool(cells) => out.push(cells.value(row).into()),
        Cells::I32(cells) => out.extend_from_slice(&(cells[row] ^ i32::MIN).to_be_bytes()),
        Cells::I64(cells) => encode_i64(cells[row], out),
        Cells::F64(cells) => encode_i64(flip_negative(cells[row].to_bits() as i64), out),
        Cells::I128(cells) => out.extend_from_slice(&(cells[row] ^ i128::MIN).to_be_bytes()),
        Cells::Str(cells) => encode_text(cells.value(row).as_bytes(), out),
        Cells::Bytes(cells) => encode_text(cells.value(row), out),
        Cells::List(offsets, items) => encode_list(items, ColumnView::items(offsets, row), out),
        Cells::Struct(fields) => encode_struct(fields, row, out),
    }
}

#[inline(never)]
fn encode_list(items: &ColumnView, range: Range<usize>, out: &mut Vec<u8>) {
    for item in range {
        out.push(ITEM);
        encode_cell(items, item, out);
    }
    out.push(END);
}

#[inline(never)]
fn encode_struct(fields: &[ColumnView], row: usize, out: &mut Vec<u8>) {
    encode(fields, row, out);
}

fn encode_text(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(zero) = scan::zero(text) {
        out.extend_from_slice(&text[..=zero]);
        out.push(ESCAPE);
        text = &text[zero + 1..];
    }
    out.extend_from_slice(text);
    out.extend_from_slice(&[0, END]);
}

/// Makes a float's bits sort as the float does. It is its own inverse.
#[inline]
fn flip_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// Reads one row from the front of `bytes` into these columns.
pub fn decode(bytes: &mut &[u8], columns: &mut [ColumnBuilder]) -> Result<(), Damaged> {
    columns.iter_mut().try_for_each(|column| decode_cell(bytes, column))
}

/// Takes one encoded value of this type from the front of `bytes`.
pub fn split_cell<'a>(bytes: &mut &'a [u8], ty: &SqlType) -> Result<&'a [u8], Damaged> {
    let whole = *bytes;
    if fixed(bytes)? != [NULL] {
        match ty {
            SqlType::Boolean => _ = fixed::<1>(bytes)?,
            SqlType::Int | SqlType::Date | SqlType::Time => _ = fixed::<4>(bytes)?,
            SqlType::BigInt | SqlType::Timestamp | SqlType::Double => _ = fixed::<8>(bytes)?,
            SqlType::Decimal { .. } => _ = fixed::<16>(bytes)?,
            SqlType::String | SqlType::Bytes => _ = decode_text(bytes)?,
            SqlType::Array(item) => {
                while fixed(bytes)? == [ITEM] {
                    split_cell(bytes, item)?;
                }
            }
            SqlType::Map(key, value) => {
                while fixed(bytes)? == [ITEM] {
                    let [_entry_is_present] = fixed(bytes)?;
                    split_cell(bytes, key).and_then(|_| split_cell(bytes, value))?;
                }
            }
            SqlType::Struct(fields) => {
                fields.iter().try_for_each(|field| split_cell(bytes, &field.ty).map(drop))?;
            }
        }
    }
    Ok(&whole[..whole.len() - bytes.len()])
}

/// Reads what [`encode_i64`] wrote from the front of `bytes`.
#[inline]
pub fn decode_i64(bytes: &mut &[u8]) -> Result<i64, Damaged> {
    Ok(i64::from_be_bytes(fixed(bytes)?) ^ i64::MIN)
}

/// Takes `N` bytes from the front of `bytes`.
#[inline]
pub fn fixed<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Damaged> {
    let (head, rest) = bytes.split_first_chunk().ok_or(Damaged)?;
    *bytes = rest;
    Ok(*head)
}

/// Appends `bytes` with their length before them.
#[inline]
pub fn encode_sized(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// Reads what [`encode_sized`] wrote from the front of `bytes`.
#[inline]
pub fn decode_sized<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Damaged> {
    let len = u32::from_le_bytes(fixed(bytes)?) as usize;
    bytes.split_off(..len).ok_or(Damaged)
}

fn decode_cell(bytes: &mut &[u8], column: &mut ColumnBuilder) -> Result<(), Damaged> {
    if fixed(bytes)? == [NULL] {
        column.push_null();
        return Ok(());
    }
    match column.cells {
        Buffers::Bool(_) => column.push_bool(fixed(bytes)? != [0]),
        Buffers::I32(_) => column.push_i32(i32::from_be_bytes(fixed(bytes)?) ^ i32::MIN),
        Buffers::I64(_) => column.push_i64(decode_i64(bytes)?),
        Buffers::F64(_) => {
            column.push_f64(f64::from_bits(flip_negative(decode_i64(bytes)?) as u64));
        }
        Buffers::I128(_) => column.push_i128(i128::from_be_bytes(fixed(bytes)?) ^ i128::MIN),
        Buffers::Str(..) => {
            let text = decode_text(bytes)?;
            if !text.is_ascii() {
                str::from_utf8(&text).map_err(|_| Damaged)?;
            }
            column.push_utf8(&text);
        }
        Buffers::Bytes(..) => column.push_bytes(&decode_text(bytes)?),
        Buffers::List(..) => {
            while fixed(bytes)? == [ITEM] {
                decode_cell(bytes, column.items())?;
            }
            column.end_row();
        }
        Buffers::Struct(_) => {
            decode(bytes, column.fields())?;
            column.end_row();
        }
    }
    Ok(())
}

#[inline(always)]
fn decode_text<'a>(bytes: &mut &'a [u8]) -> Result<Cow<'a, [u8]>, Damaged> {
    let mut text = Cow::Borrowed(until_zero(bytes)?);
    while fixed(bytes)? != [0, END] {
        let text = text.to_mut();
        text.push(0);
        text.extend_from_slice(until_zero(bytes)?);
    }
    Ok(text)
}

#[inline(always)]
fn until_zero<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Damaged> {
    scan::zero(bytes).and_then(|zero| bytes.split_off(..zero)).ok_or(Damaged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Field, Value, column_of};

    /// Checks that values given in ascending order encode in that order and come back whole.
    fn check(ty: SqlType, ascending: &[Value]) {
        let column = column_of(&ty, ascending);
        let rows = Packed::rows(&ColumnView::all([&column]), ascending.len());
        assert!(rows.iter().is_sorted_by(|a, b| a < b && !b.starts_with(a)), "{ty}");

        let mut builders = ColumnBuilder::all([&ty]);
        for mut row in rows.iter() {
            assert_eq!(split_cell(&mut &[row, b"rest"].concat()[..], &ty).unwrap(), row);
            decode(&mut row, &mut builders).unwrap();
            assert!(row.is_empty());
        }
        assert_eq!(&builders[0].finish(), &column);
    }

    #[test]
    fn rows_sort_as_their_values_and_come_back_whole() {
        let text = |text: &str| Value::String(text.into());
        check(SqlType::Int, &[Value::Null, Value::Int(i32::MIN), Value::Int(-1), Value::Int(3)]);
        check(SqlType::Double, &[f64::NEG_INFINITY, -2.5, -1.0, 0.0, 1e300].map(Value::Double));
        check(SqlType::String, &["", "\0", "\0a", "a", "a\0", "a\0\0", "ab"].map(text));
        let lists = [vec![], vec![Value::Null], vec![text("a")], vec![text("a"), text("")]];
        check(SqlType::array(SqlType::String), &lists.map(Value::Array));
        let maps = [vec![], vec![(Value::Null, Value::Int(1))], vec![(text("k"), Value::Null)]];
        check(SqlType::map(SqlType::String, SqlType::Int), &maps.map(Value::Map));
        check(
            SqlType::Struct([Field::new("A", SqlType::Boolean)].into()),
            &[
                Value::Null,
                Value::Struct(vec![Value::Null]),
                Value::Struct(vec![Value::Boolean(true)]),
            ],
        );
    }

    #[test]
    fn a_cut_row_is_damaged() {
        let mut builders = ColumnBuilder::all([&SqlType::String]);
        assert!(decode(&mut &[PRESENT, b'a', 0][..], &mut builders).is_err());
    }
}
