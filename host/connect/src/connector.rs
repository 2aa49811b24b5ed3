//! Tells the built-in connectors from those that Kafka Connect runs.

use std::sync::Arc;

use wasmill_sql::Error;
use wasmill_sql::ast::ConnectorKind;

use crate::options::{BUILT_IN, CLASS};
use crate::{Declared, Options, elastic, postgres};

/// A connector that runs in wasmill, with its options checked.
#[derive(Clone)]
pub enum BuiltIn {
    /// From PostgreSQL's tables into topics.
    Postgres(Arc<postgres::Config>),
    /// From topics into the indexes of Elasticsearch or OpenSearch.
    Elastic(Arc<elastic::Config>),
}

/// Why a built-in connector cannot go on for now. It never holds a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Trouble(pub String);

impl Trouble {
    /// Its thread has ended without a word.
    pub(crate) fn panic() -> Self {
        Self("wasmill panicked, which is a bug".into())
    }

    /// Its certificates or keys cannot be used.
    pub(crate) fn tls(cause: impl std::fmt::Display) -> Self {
        Self(format!("cannot set up TLS: {cause}"))
    }
}

impl From<std::io::Error> for Trouble {
    fn from(error: std::io::Error) -> Self {
        Self(format!("cannot start a thread: {error}"))
    }
}

impl BuiltIn {
    /// The connector that the options describe, unless it is for Kafka Connect.
    pub fn new(
        kind: ConnectorKind,
        options: &Options,
        declared: Declared,
    ) -> Result<Option<Self>, Error> {
        let class = options.required(CLASS)?.rsplit('.').next().unwrap_or_default();
        let url = options.text("connection.url");
        let own_kind = match class {
            _ if !options.flag(BUILT_IN, true)? => return Ok(None),
            postgres::CLASS if url.is_none_or(postgres::is_address) => ConnectorKind::Source,
            _ if elastic::CLASSES.iter().any(|it| it.eq_ignore_ascii_case(class)) => {
                ConnectorKind::Sink
            }
            _ => return Ok(None),
        };
        Ok(Some(match (own_kind, own_kind == kind) {
            (ConnectorKind::Source, true) => {
                Self::Postgres(postgres::Config::new(options, declared)?.into())
            }
            (ConnectorKind::Sink, true) => {
                Self::Elastic(elastic::Config::new(options, declared)?.into())
            }
            (ConnectorKind::Source, false) => {
                return Err(options.refuse(CLASS, "is for CREATE SOURCE CONNECTOR"));
            }
            (ConnectorKind::Sink, false) => {
                return Err(options.refuse(CLASS, "is for CREATE SINK CONNECTOR"));
            }
        }))
    }

    /// Whether it writes topics or reads them.
    pub fn kind(&self) -> ConnectorKind {
        match self {
            Self::Postgres(_) => ConnectorKind::Source,
            Self::Elastic(_) => ConnectorKind::Sink,
        }
    }

    /// The topics that its options name.
    pub fn topics(&self) -> Vec<String> {
        match self {
            Self::Postgres(source) => source.topics(),
            Self::Elastic(sink) => sink.topics().map(str::to_owned).collect(),
        }
    }
}
