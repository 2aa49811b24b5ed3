//! The vocabulary of the engine: SQL types, schemas, raw records and the columnar batch.
//!
//! Columns are Arrow arrays of a few physical types (see [`arrow_type`]). What their values mean,
//! such as a decimal's scale or a field's name, is in the [`SqlType`] that the plan keeps.

mod batch;
mod batch_bytes;
mod builder;
mod column;
mod evolution;
pub mod function;
mod records;
pub mod row;
pub mod scan;
mod schema;
pub mod temporal;

pub use arrow_array::ArrayRef;
pub use batch::{Batch, Origin, RowError, RowKind, RowMeta, positions};
pub use builder::{ColumnBuilder, column_of};
pub use column::{Cells, ColumnView, arrow_type, list_column, struct_column};
pub use evolution::{Conversion, RowLayouts, widens};
pub use records::{Headers, Record, Records};
pub use schema::{Column, Role, Schema, WindowKind};
pub use wasmill_abi::{Decimal, Field, JavaDouble, Rounding, SqlType, Value, parse_double};

/// Bytes that wasmill stored do not have the form that it writes.
#[derive(Debug, thiserror::Error)]
#[error("stored data is damaged")]
pub struct Damaged;
