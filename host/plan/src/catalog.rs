//! The names that SQL can refer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmill_format::{Encoding, Format};
use wasmill_sql::Error;
use wasmill_sql::ast::{Name, SourceKind};
use wasmill_types::function::{Function, Functions, Resources};
use wasmill_types::{Schema, SqlType};

use crate::expr::HOST_FORMS;
use crate::names::plain_name;

/// All streams, tables, types, functions and resources, by name.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// The streams and tables.
    pub sources: BTreeMap<String, Arc<Source>>,
    /// The types named by `CREATE TYPE`.
    pub types: BTreeMap<String, SqlType>,
    /// The built-in functions and those added by `CREATE FUNCTION` or a package.
    pub functions: Functions,
    /// The files added by `CREATE RESOURCE`.
    pub resources: Resources,
}

impl Catalog {
    /// The stream or table that `name` refers to.
    pub fn source(&self, name: &Name) -> Result<&Arc<Source>, Error> {
        self.sources.get(&name.text).ok_or_else(|| {
            Error::new(name.span, format!("no stream or table {}", name.text))
                .suggesting(&name.text, self.sources.keys().map(String::as_str))
        })
    }

    /// The full names of all that has this plain name: in the host, on its own, or in a package.
    pub fn rivals<'a>(&'a self, plain: &'a str) -> impl Iterator<Item = &'a str> {
        let own = self.functions.iter().filter(|(key, function)| **key == function.name);
        let names = HOST_FORMS.iter().map(|form| form.name).chain(own.map(|(key, _)| key.as_str()));
        names.filter(move |name| plain_name(name) == plain)
    }

    /// Lists each function of a package under its plain name too, unless that name has a rival.
    pub fn link_plain_names(&mut self) {
        self.functions.retain(|key, function| *key == function.name);
        let packaged = self.functions.values().filter(|function| function.name.contains('.'));
        let alone =
            packaged.filter(|function| self.rivals(plain_name(&function.name)).count() == 1);
        let links: Vec<_> = alone
            .map(|function| (plain_name(&function.name).to_owned(), function.clone()))
            .collect();
        self.functions.extend(links);
    }

    /// The function that `name` refers to.
    pub fn function(&self, name: &Name) -> Result<&Arc<Function>, Error> {
        let upper = name.text.to_uppercase();
        self.functions.get(&upper).ok_or_else(|| {
            Error::new(name.span, format!("no function {upper}"))
                .suggesting(&upper, self.functions.keys().map(String::as_str))
        })
    }
}

/// A stream or a table: a meaning given to a topic.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// Its name.
    pub name: String,
    /// Whether it is a stream or a table.
    pub kind: SourceKind,
    /// Its columns.
    pub schema: Schema,
    /// The topic that holds its records.
    pub topic: String,
    /// How its rows are written in records.
    pub encoding: Encoding,
    /// Where a row's event time is, if not in the record's timestamp.
    pub time: Option<TimeColumn>,
    /// Whether it was made by `CREATE SOURCE`, so that nothing may write to it.
    pub read_only: bool,
}

/// The `TIMESTAMP` and `TIMESTAMP_FORMAT` properties.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeColumn {
    /// The column's name.
    pub name: String,
    /// The fields that lead to the time, if the column is a STRUCT.
    pub fields: Vec<String>,
    /// The pattern by which the time is read, if it is a STRING.
    pub format: Option<String>,
}

impl TimeColumn {
    /// The column and its fields, each between two of `quote`, as in `META->SENT`.
    pub fn path(&self, quote: &str) -> String {
        let names = std::iter::once(&self.name).chain(&self.fields);
        Vec::from_iter(names.map(|name| format!("{quote}{name}{quote}"))).join("->")
    }
}

/// A new source, with what its statement asks of its topic.
#[derive(Clone, Debug)]
pub struct Declared {
    /// The source.
    pub source: Source,
    /// The `PARTITIONS` property.
    pub partitions: Option<i32>,
    /// The `REPLICAS` property.
    pub replicas: Option<i32>,
    /// The `RETENTION_MS` property, or how long a windowed table's query keeps its windows.
    pub retention: Option<i64>,
    /// The topic whose partitions, replicas and retention a new topic gets, if those are not given.
    pub like: Option<String>,
    /// When its schemas become versions of its topic's subjects.
    pub registration: Registration,
}

/// When a new source's schemas are registered under its topic's subjects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registration {
    /// Its query writes the topic.
    Always,
    /// Only under a subject that has no version, since a topic that has one is someone else's to evolve.
    First,
    /// Not by this statement.
    Never,
}

impl Source {
    /// The stream that a `SELECT` with no `FROM` reads. It has one row, no columns and no topic.
    pub fn single_row() -> Self {
        Self {
            name: "DUAL".to_owned(),
            kind: SourceKind::Stream,
            schema: Schema::default(),
            topic: String::new(),
            encoding: Encoding::new(Format::None, Format::Json),
            time: None,
            read_only: true,
        }
    }

    /// Whether it is the [`single_row`](Self::single_row).
    pub fn is_single_row(&self) -> bool {
        self.topic.is_empty()
    }
}
