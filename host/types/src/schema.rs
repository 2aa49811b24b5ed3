//! The columns of a stream or table.

use std::fmt;

use crate::{Field, SqlType};

/// Where in a record a column's data is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// In the key.
    Key,
    /// In the value.
    Value,
    /// All the headers, as `ARRAY<STRUCT<KEY STRING, VALUE BYTES>>`.
    Headers,
    /// The last header of this name, as `BYTES`.
    Header(String),
}

/// A column of a stream or table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The name, in the letter case that SQL resolved it to.
    pub name: String,
    /// The type.
    pub ty: SqlType,
    /// Where in a record it is.
    pub role: Role,
}

impl Column {
    /// The name and the type.
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.ty.clone())
    }
}

/// The kind of window that a key ends with. Sizes are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowKind {
    /// Windows of one size that do not overlap.
    Tumbling(i64),
    /// Windows of one size that may overlap.
    Hopping(i64),
    /// Windows that last as long as a key is active.
    Session,
}

/// The columns of a stream or table, in the order of their declaration.
///
/// A batch of its rows has one array for each column, followed by the window's start and end (both
/// `BIGINT`) when the key is windowed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    /// The declared columns.
    pub columns: Vec<Column>,
    /// The window in the key, if there is one.
    pub window: Option<WindowKind>,
}

impl Schema {
    /// The columns that have `role`, each with its position.
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = (usize, &Column)> {
        self.columns.iter().enumerate().filter(move |(_, column)| column.role == role)
    }

    /// The position of the column with exactly this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    /// The positions among the [`fields`](Self::fields) of the key columns and the window's bounds.
    pub fn key_fields(&self) -> Vec<usize> {
        let bounds = self.window.iter().flat_map(|_| self.columns.len()..self.columns.len() + 2);
        self.with_role(Role::Key).map(|(at, _)| at).chain(bounds).collect()
    }

    /// The fields that are not [`key_fields`](Self::key_fields).
    pub fn value_fields(&self) -> Vec<Field> {
        self.columns.iter().filter(|column| column.role != Role::Key).map(Column::field).collect()
    }

    /// The name and type of each array in a batch of these rows.
    pub fn fields(&self) -> Vec<Field> {
        let bounds = self.window.iter().flat_map(|_| ["WINDOWSTART", "WINDOWEND"]);
        let bounds = bounds.map(|name| Field::new(name, SqlType::BigInt));
        self.columns.iter().map(Column::field).chain(bounds).collect()
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.field())?;
        match &self.role {
            Role::Key => f.write_str(" KEY"),
            Role::Value => Ok(()),
            Role::Headers => f.write_str(" HEADERS"),
            Role::Header(name) => write!(f, " HEADER('{}')", name.replace('\'', "''")),
        }
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<String> = self.columns.iter().map(Column::to_string).collect();
        f.write_str(&columns.join(", "))
    }
}
