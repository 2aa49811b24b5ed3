//! What a client has set, and what it does to a statement before a server can run it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use wasmill_engine::Settings;
use wasmill_sql::ast::{Statement, StatementKind, Text};
use wasmill_sql::{Error, Unparsed};
use wasmill_types::function::Digest;

use super::{Client, Refusal};
use crate::script::Script;

/// A server keeps nothing between requests, so each carries all of this.
#[derive(Default)]
pub struct Session {
    settings: Settings,
    variables: BTreeMap<String, String>,
    has_written: bool,
}

impl Session {
    /// Parses the script's latest statement, with this session's variables.
    pub fn parse(&self, statement: &Unparsed, script: &Script) -> Result<Statement> {
        let variables = Some(&self.variables).filter(|_| self.settings.substitutes_variables());
        statement.parse(variables).map_err(|error| script.blame(error))
    }

    /// Keeps what a statement sets or defines, and whether it writes rows.
    pub fn note(&mut self, statement: &Statement, script: &Script) -> Result<()> {
        match &statement.kind {
            StatementKind::Set { name, value: Some(value) } => {
                let set = self.settings.set(&name.text, &value.text);
                set.map_err(|error| refusal(value, error, statement, script))?;
            }
            StatementKind::Set { name, .. } => {
                self.settings.reset(&name.text, &Settings::default())
            }
            StatementKind::Define { name, value: Some(value) } => {
                self.variables.insert(name.text.clone(), value.text.clone());
            }
            StatementKind::Define { name, .. } => _ = self.variables.remove(&name.text),
            StatementKind::InsertValues { .. }
            | StatementKind::Copy { .. }
            | StatementKind::Delete { .. } => self.has_written = true,
            _ => {}
        }
        Ok(())
    }

    /// The body of a request to run `sql`.
    pub fn request(&self, sql: &str) -> Value {
        self.request_with(sql, &self.settings)
    }

    /// The body of a request to run a query, which is to see the rows that this session has written.
    pub fn query_request(&self, sql: &str) -> Value {
        match self.has_written {
            true => self.request_with(sql, &self.settings.clone().after_a_write()),
            false => self.request(sql),
        }
    }

    fn request_with(&self, sql: &str, settings: &Settings) -> Value {
        json!({"sql": sql, "properties": settings.values(), "sessionVariables": self.variables})
    }
}

impl Client {
    /// If the statement names the file of a module or a resource, uploads that and gives the text that names its digest.
    pub fn upload_file(&self, statement: &Statement, script: &Script) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Uploaded {
            digest: String,
        }
        let file = statement.kind.file().filter(|(_, from)| !from.text.starts_with("sha256:"));
        let Some((kind, from)) = file else { return Ok(None) };
        let refuse = |cause: String| refusal(from, cause, statement, script);
        let (file, mut bytes) = (script.open(from, statement)?, Vec::new());
        let read = file.take(kind.max_bytes() as u64 + 1).read_to_end(&mut bytes);
        if read.map_err(|error| refuse(error.to_string()))? > kind.max_bytes() {
            return Err(refuse(format!("a {kind} may have {} MiB", kind.max_bytes() >> 20)));
        }
        let is_forbidden = |error: &anyhow::Error| {
            error.downcast_ref().is_some_and(|it: &Refusal| it.is_forbidden)
        };
        let digest = match self.upload(&format!("/{kind}s"), &bytes[..]) {
            Ok(Uploaded { digest }) => digest,
            Err(error) if self.names_unsent_files && is_forbidden(&error) => {
                Digest::of(&bytes).to_string()
            }
            Err(error) => return Err(refuse(error.to_string())),
        };
        let mut text = statement.text.clone();
        text.replace_range(from.span.start..from.span.end, &format!("'{digest}'"));
        Ok(Some(text))
    }
}

impl Script {
    /// Opens a file that its latest statement names.
    pub fn open(&self, name: &Text, statement: &Statement) -> Result<File> {
        let path = self.folder().join(&name.text);
        let opened = match path.is_dir() {
            true => Err(std::io::ErrorKind::IsADirectory.into()),
            false => File::open(&path),
        };
        opened.map_err(|error| {
            refusal(name, format_args!("cannot read {}: {error}", path.display()), statement, self)
        })
    }
}

fn refusal(
    at: &Text,
    cause: impl ToString,
    statement: &Statement,
    script: &Script,
) -> anyhow::Error {
    script.blame(Error::new(at.span, cause.to_string()).locate(statement))
}
