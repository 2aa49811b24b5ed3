//! The syntax tree. Names are already in the letter case that SQL resolves them to.

#![expect(missing_docs, reason = "most nodes are named after the syntax that they stand for")]

mod expr;
mod query;
mod statement;

pub use expr::*;
pub use query::*;
pub use statement::*;

/// A range of bytes in the text that was parsed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of a later one.
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }
}

/// An identifier: in upper case, unless it was quoted.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// A type as it was written.
#[derive(Clone, Debug)]
pub enum Type {
    /// A built-in type that holds no other type.
    Plain(wasmill_types::SqlType),
    Array(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Struct(Vec<(Name, Type)>),
    /// A name given by `CREATE TYPE`.
    Named(Name),
}
