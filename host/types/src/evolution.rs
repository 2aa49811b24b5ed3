//! Reads stored rows whose columns have changed since they were written. This is a stored format.
//!
//! An [encoded](crate::row) row starts with 0 or 1, if it has any column. One that a query stores after its
//! columns have changed starts with a byte more: the number of its layout, plus 1.

use std::borrow::Cow;
use std::sync::Arc;

use crate::row::{self, END, ITEM, NULL, PRESENT, encode_i64, fixed, split_cell};
use crate::{ColumnBuilder, Damaged, Field, SqlType};

/// Whether every value of the type `old` is one of `new`, which may have wider numbers and more fields.
pub fn widens(old: &SqlType, new: &SqlType) -> bool {
    use SqlType::{Array, BigInt, Decimal, Int, Map, Struct};
    match (old, new) {
        (Int, BigInt) => true,
        (Decimal { precision, scale }, Decimal { precision: wider, scale: same }) => {
            precision <= wider && scale == same
        }
        (Array(old), Array(new)) => widens(old, new),
        (Map(key, old), Map(same, new)) => key == same && widens(old, new),
        (Struct(old), Struct(new)) => {
            let mut rest = new.iter();
            old.iter().all(|old| rest.any(|new| new.name == old.name && widens(&old.ty, &new.ty)))
        }
        _ => old == new,
    }
}

/// Turns encoded rows of some columns into rows of others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversion {
    /// The types of the old columns.
    pub old: Vec<SqlType>,
    /// The types of the new ones, each of which [`widens`] that of its old column.
    pub new: Vec<SqlType>,
    /// For each new column, its position among the old ones. Without that, it is NULL.
    pub places: Vec<Option<usize>>,
}

impl Conversion {
    /// The one that matches columns by their names.
    pub fn by_name(old: &[Field], new: &[Field]) -> Self {
        let types = |fields: &[Field]| fields.iter().map(|field| field.ty.clone()).collect();
        let places = new.iter().map(|new| old.iter().position(|old| old.name == new.name));
        Self { old: types(old), new: types(new), places: places.collect() }
    }

    /// Whether the old columns are the first of the new ones, unchanged.
    pub fn only_appends(&self) -> bool {
        self.new.starts_with(&self.old) && (0..self.old.len()).all(|at| self.places[at] == Some(at))
    }

    /// Whether it changes nothing.
    pub fn is_identity(&self) -> bool {
        self.only_appends() && self.old.len() == self.new.len()
    }

    /// Converts the row at the front of `bytes`. Columns that it lacks at its end are NULL.
    pub fn apply(&self, bytes: &mut &[u8], out: &mut Vec<u8>) -> Result<(), Damaged> {
        let cell = |ty| if bytes.is_empty() { Ok(&[NULL][..]) } else { split_cell(bytes, ty) };
        let cells: Vec<&[u8]> = self.old.iter().map(cell).collect::<Result<_, _>>()?;
        for (place, new) in self.places.iter().zip(&self.new) {
            match *place {
                Some(at) => widen_cell(&mut { cells[at] }, &self.old[at], new, out)?,
                None => out.push(NULL),
            }
        }
        Ok(())
    }

    fn then(&self, next: &Self) -> Self {
        let places = next.places.iter().map(|&place| self.places[place?]);
        Self { old: self.old.clone(), new: next.new.clone(), places: places.collect() }
    }
}

fn widen_cell(
    bytes: &mut &[u8],
    old: &SqlType,
    new: &SqlType,
    out: &mut Vec<u8>,
) -> Result<(), Damaged> {
    let whole = split_cell(bytes, old)?;
    let Some(mut cell) = whole.strip_prefix(&[PRESENT]).filter(|_| old != new) else {
        out.extend_from_slice(whole);
        return Ok(());
    };
    out.push(PRESENT);
    match (old, new) {
        (SqlType::Int, _) => {
            encode_i64((i32::from_be_bytes(fixed(&mut cell)?) ^ i32::MIN).into(), out)
        }
        (SqlType::Array(old), SqlType::Array(new)) => {
            while fixed(&mut cell)? == [ITEM] {
                out.push(ITEM);
                widen_cell(&mut cell, old, new, out)?;
            }
            out.push(END);
        }
        (SqlType::Map(key, old), SqlType::Map(_, new)) => {
            while fixed(&mut cell)? == [ITEM] {
                let [entry_is_present] = fixed(&mut cell)?;
                out.extend([ITEM, entry_is_present]);
                out.extend_from_slice(split_cell(&mut cell, key)?);
                widen_cell(&mut cell, old, new, out)?;
            }
            out.push(END);
        }
        (SqlType::Struct(old), SqlType::Struct(new)) => {
            Conversion::by_name(old, new).apply(&mut cell, out)?
        }
        _ => out.extend_from_slice(cell),
    }
    Ok(())
}

/// The layouts that some stored rows have had before their present one, each as a conversion to that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RowLayouts(Option<Arc<[Conversion]>>);

impl RowLayouts {
    /// How many earlier layouts there can be.
    pub const MOST: usize = u8::MAX as usize - 1;

    fn earlier(&self) -> &[Conversion] {
        self.0.as_deref().unwrap_or_default()
    }

    /// The number of the present layout.
    pub fn present(&self) -> usize {
        self.earlier().len()
    }

    /// Whether any earlier layout has no value for the column at this position.
    pub fn may_lack(&self, column: usize) -> bool {
        self.earlier().iter().any(|conversion| conversion.places[column].is_none())
    }

    /// These layouts after a `change` of the columns. Unless that `is_new_layout`, the rows of the present
    /// one must be readable as they are.
    pub fn after(&self, change: &Conversion, is_new_layout: bool) -> Self {
        let earlier = self.earlier().iter().map(|conversion| conversion.then(change));
        let all: Arc<[_]> = earlier.chain(is_new_layout.then(|| change.clone())).collect();
        Self(Some(all).filter(|all| !all.is_empty()))
    }

    /// The byte that a row of the present layout starts with, unless that is the first.
    #[inline]
    pub fn mark(&self) -> Option<u8> {
        self.0.as_ref().map(|earlier| earlier.len() as u8 + 1)
    }

    /// The columns of a stored row, in the present layout.
    #[inline]
    pub fn read<'a>(&self, stored: &'a [u8]) -> Result<Cow<'a, [u8]>, Damaged> {
        if self.0.is_none() { Ok(stored.into()) } else { self.read_marked(stored) }
    }

    fn read_marked<'a>(&self, stored: &'a [u8]) -> Result<Cow<'a, [u8]>, Damaged> {
        let (layout, mut row) = match stored {
            [mark @ 2..=u8::MAX, row @ ..] => (usize::from(mark - 1), row),
            row => (0, row),
        };
        if layout == self.present() {
            return Ok(row.into());
        }
        let mut converted = Vec::new();
        self.earlier().get(layout).ok_or(Damaged)?.apply(&mut row, &mut converted)?;
        Ok(converted.into())
    }

    /// Adds a stored row to these columns.
    #[inline]
    pub fn decode(&self, mut stored: &[u8], columns: &mut [ColumnBuilder]) -> Result<(), Damaged> {
        match self.0 {
            None => row::decode(&mut stored, columns),
            Some(_) => row::decode(&mut &*self.read_marked(stored)?, columns),
        }
    }

    /// Reads from the front of `bytes` an unmarked row of this layout, and then any further columns.
    pub fn decode_unmarked(
        &self,
        layout: usize,
        bytes: &mut &[u8],
        mut columns: &mut [ColumnBuilder],
    ) -> Result<(), Damaged> {
        if let Some(conversion) = self.earlier().get(layout) {
            let mut converted = Vec::new();
            conversion.apply(bytes, &mut converted)?;
            let own = columns.split_off_mut(..conversion.new.len()).ok_or(Damaged)?;
            row::decode(&mut &converted[..], own)?;
        }
        row::decode(bytes, columns)
    }
}

#[test]
fn a_row_of_any_earlier_layout_is_read_in_the_present_one() {
    use crate::{ColumnView, Value, column_of};

    let record = |fields: &[(&str, SqlType)]| {
        Vec::from_iter(fields.iter().map(|(name, ty)| Field::new(*name, ty.clone())))
    };
    let nested = |fields| {
        SqlType::map(SqlType::String, SqlType::array(SqlType::Struct(record(fields).into())))
    };
    let nested_value = |fields| {
        let items = Value::Array(vec![Value::Struct(fields), Value::Null]);
        Value::Map(vec![(Value::String("k".into()), items)])
    };
    let (narrow, wide) = ([("N", SqlType::Int)], [("M", SqlType::Date), ("N", SqlType::BigInt)]);
    let layouts = [
        record(&[("A", SqlType::Int), ("B", nested(&narrow))]),
        record(&[("A", SqlType::BigInt), ("B", nested(&narrow))]),
        record(&[("A", SqlType::BigInt), ("C", SqlType::String), ("B", nested(&wide))]),
    ];
    let rows = [
        vec![Value::Int(-7), nested_value(vec![Value::Int(3)])],
        vec![Value::BigInt(-7), nested_value(vec![Value::Int(3)])],
        vec![Value::BigInt(-7), Value::Null, nested_value(vec![Value::Null, Value::BigInt(3)])],
    ];
    let encode = |at: usize, out: &mut Vec<u8>| {
        let column =
            |(field, value): (&Field, _)| column_of(&field.ty, std::slice::from_ref(value));
        let columns = Vec::from_iter(layouts[at].iter().zip(&rows[at]).map(column));
        row::encode(&ColumnView::all(&columns), 0, out);
    };
    let (mut history, mut stored, mut expected) =
        (RowLayouts::default(), vec![Vec::new(); 3], Vec::new());
    for at in 0..3 {
        if at > 0 {
            history = history.after(&Conversion::by_name(&layouts[at - 1], &layouts[at]), true);
        }
        stored[at].extend(history.mark());
        encode(at, &mut stored[at]);
    }
    encode(2, &mut expected);
    stored.iter().for_each(|row| assert_eq!(history.read(row).unwrap(), expected));
}
