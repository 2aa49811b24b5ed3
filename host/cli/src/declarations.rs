//! A script as `apply` and `backtest` send it to a server.

use anyhow::Result;
use wasmill_sql::ast::{Statement, StatementKind};

use crate::client::{Client, Refusal, Session, placed};
use crate::script::Script;

/// A statement as a server takes it, and the name of the file that it is from.
pub type Declaration = (Statement, Option<String>);

/// The statements of a script and of those that it runs, with their variables and files replaced.
pub fn declarations(mut script: Script, client: &Client) -> Result<Vec<Declaration>> {
    let (mut session, mut declarations) = (Session::default(), Vec::new());
    while let Some(written) = script.next_unparsed() {
        let mut statement = session.parse(&written, &script)?;
        session.note(&statement, &script)?;
        match &statement.kind {
            StatementKind::RunScript(file) => script.enter(&script.folder().join(&file.text))?,
            StatementKind::Define { .. } => {}
            _ => {
                if let Some(text) = client.upload_file(&statement, &script)? {
                    statement.text = text;
                }
                declarations.push((statement, script.name().map(str::to_owned)));
            }
        }
    }
    Ok(declarations)
}

/// A failure at its place in the script, with how far the server had come.
pub fn explain(error: anyhow::Error, declarations: &[Declaration]) -> anyhow::Error {
    let Some(&Refusal { statement_index, steps_taken, .. }) = error.downcast_ref() else {
        return error;
    };
    let error = match statement_index.and_then(|at| declarations.get(at)) {
        Some((statement, file)) => placed(error, statement, file.as_deref()),
        None => error,
    };
    match steps_taken {
        0 => error,
        _ => error.context(format!("stopped after {}", changes(steps_taken))),
    }
}

pub fn changes(count: usize) -> String {
    format!("{count} change{}", if count == 1 { "" } else { "s" })
}
