//! SQL text to statements, and errors that point at their place in it.
//!
//! A script is read in two steps, because `DEFINE` changes the statements after it: [`split`] cuts
//! it up, and [`Unparsed::parse`] reads each piece when its turn comes.
//!
//! A statement has at most [`MAX_STATEMENT_BYTES`] and no expression is taller than
//! [`MAX_HEIGHT`], so code that walks the tree may recurse freely.

pub mod ast;
pub mod editing;
mod error;
mod parser;
mod print;
mod script;
mod secrets;
mod token;
mod variables;

pub use error::{Diagnostic, Error, suggest};
pub use parser::parse_duration;
pub use print::identifier;
pub use script::{Unparsed, line_comments, parse, split};
pub use secrets::{HIDDEN, conceal, redact, redact_text, redact_value};
pub use token::spelling;

/// The longest statement, once its variables are replaced.
pub const MAX_STATEMENT_BYTES: usize = 1 << 20;

/// The most function calls in a statement. Each gets an instance of its module.
pub const MAX_CALLS: usize = 2_000;

/// The most `SELECT`s in a statement, where one that `WITH` names counts again for each use.
pub const MAX_SELECTS: usize = 64;

/// The most columns in a stream, a table, a result or a key.
pub const MAX_COLUMNS: usize = 5_000;

/// How deep parentheses, calls, types and the like may nest.
pub const MAX_NESTING: usize = 64;

/// The most operators and other nodes from the top of an expression to a leaf. Each `+` of
/// `a + b + c` is one, but chains of `AND`, `OR` and `||` are balanced, so they may be of any length.
pub const MAX_HEIGHT: usize = 128;
