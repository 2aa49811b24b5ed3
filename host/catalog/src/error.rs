//! Why a statement or a query failed.

use std::path::PathBuf;

use wasmill_connect::ConnectError;
use wasmill_sql::Diagnostic;
use wasmill_sql::ast::{Statement, Text};

/// Why a statement could not be carried out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The statement is at fault, at a place in its text.
    #[error(transparent)]
    Sql(Box<Diagnostic>),
    /// The request is at fault, at no particular place.
    #[error("{0}")]
    Refused(String),
    /// A file that a statement names could not be read.
    #[error("cannot read {}: {cause}", .path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// The rows of a file could not be kept until all were read.
    #[error("cannot use a temporary file in {}: {cause}", .folder.display())]
    Spool {
        /// Where they were to be kept.
        folder: PathBuf,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// A persistent query stopped, or cannot answer yet.
    #[error("query {id} {trouble}")]
    Query {
        /// Its id.
        id: String,
        /// What is wrong with it.
        trouble: String,
    },
    /// A rebuild needs records that have been deleted.
    #[error(
        "query {id} needs records that topic '{topic}' no longer has: it is whole only from {since}Z on. \
         REBUILD = 'PARTIAL' builds its state from what is left"
    )]
    HistoryGone {
        /// The query's id.
        id: String,
        /// The topic that has lost the latest.
        topic: String,
        /// The earliest time that remains.
        since: String,
    },
    /// A statement in the journal cannot be run again.
    #[error("stored statement {sequence} cannot be restored: {cause}")]
    Journal {
        /// Its place in the journal.
        sequence: u64,
        /// What went wrong.
        cause: String,
    },
    /// A hub could not be used.
    #[error(transparent)]
    Hub(#[from] wasmill_hub::Error),
    /// Kafka Connect could not be used.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// A task failed, or something that tasks and statements both work with.
    #[error(transparent)]
    Runtime(#[from] wasmill_runtime::Error),
}

impl Error {
    /// Whether whoever asked is at fault, rather than wasmill or what it runs on.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Runtime(error) => error.is_refusal(),
            Self::Connect(error) => matches!(error, ConnectError::Refused(_)),
            other => matches!(
                other,
                Self::Sql(_) | Self::Refused(_) | Self::File { .. } | Self::HistoryGone { .. }
            ),
        }
    }

    /// Whether trying again later may succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Runtime(error) if error.is_transient())
            || matches!(self, Self::Connect(ConnectError::Unavailable { .. }))
    }
}

/// Lets `?` pass on the errors of the crates under the runtime.
macro_rules! from_runtime {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::Runtime(error.into())
            }
        }
    )*};
}

from_runtime!(
    wasmill_connect::Error,
    wasmill_log::Error,
    wasmill_operators::Error,
    wasmill_sandbox::Error,
    wasmill_state::Error,
    wasmill_types::Damaged
);

impl From<wasmill_plan::BadSetting> for Error {
    fn from(error: wasmill_plan::BadSetting) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Sql(Box::new(diagnostic))
    }
}

/// An error of a statement, which may yet have to be placed in its text.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// A part of the statement is at fault.
    #[error(transparent)]
    At(wasmill_sql::Error),
    /// No particular part of it is.
    #[error(transparent)]
    Other(Error),
}

impl Fault {
    /// The fault of the text at `span`.
    pub fn at(span: wasmill_sql::ast::Span, message: impl Into<String>) -> Self {
        Self::At(wasmill_sql::Error::new(span, message))
    }

    /// The fault of a statement that was made up for `statement`, as a fault of all of that.
    pub(crate) fn restated(self, statement: &Statement) -> Self {
        let whole = wasmill_sql::ast::Span { start: 0, end: statement.text.len() };
        match self {
            Self::At(error) => Self::at(whole, error.to_string()),
            other => other,
        }
    }

    /// The error, with its place in the text of `statement`.
    pub fn locate(self, statement: &Statement) -> Error {
        match self {
            Self::At(error) => error.locate(statement).into(),
            Self::Other(error) => error,
        }
    }
}

impl From<wasmill_sql::Error> for Fault {
    fn from(error: wasmill_sql::Error) -> Self {
        Self::At(error)
    }
}

impl<E: Into<Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Other(error.into())
    }
}

/// Parses a text of a statement, which is at fault if that fails.
pub(crate) fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(text: &Text) -> Result<T, Fault> {
    text.text.parse().map_err(|error: T::Err| Fault::at(text.span, error.to_string()))
}
