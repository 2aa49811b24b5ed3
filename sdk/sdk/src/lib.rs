//! Write wasmill's functions in plain Rust.
#![doc = include_str!("tutorial.md")]

mod column;
mod convert;
mod harness;
mod output;
mod process;
#[doc(hidden)]
pub mod runtime;
mod spelling;
mod state;
mod text;

pub use wasmill_abi::{Decimal, Field, JavaDouble, Rounding, SqlType, Value};
pub use wasmill_abi::{format_date, format_time, format_timestamp};
pub use wasmill_macros::{State, Struct, aggregate, process, scalar, table};

pub use crate::convert::{Date, FromSql, Sql, Time, Timestamp, ToSql, Typed, Unread};
pub use crate::harness::Harness;
pub use crate::process::Context;
pub use crate::runtime::host::{now, random};
pub use crate::state::State;
