//! `wasmill apply`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;
use wasmill_engine::reconcile::{Action, Consent, Plan};
use wasmill_sql::ast::{Statement, StatementKind};

use crate::client::{Client, JSON, Refusal, ServerOptions, Session, placed};
use crate::output::printable;
use crate::script::Script;

/// Bring a server to what a script declares.
///
/// All of the script is checked before anything is changed, and the changes are shown. If the server
/// already has what the script declares, nothing is done.
#[derive(clap::Args)]
pub struct Apply {
    /// The script, or - for standard input.
    file: PathBuf,
    #[command(flatten)]
    server: ServerOptions,
    /// Only check the script and show the changes.
    #[arg(long)]
    dry_run: bool,
    /// Allow changes that discard a query's state, and delete the topic that it has filled.
    #[arg(long)]
    discard_state: bool,
    /// Drop all that the script does not declare. Topics stay.
    #[arg(long)]
    prune: bool,
}

/// A statement as a server takes it, and the name of the file that it is from.
type Declaration = (Statement, Option<String>);

impl Apply {
    pub fn run(self) -> Result<()> {
        let mut script = Script::default();
        script.enter(&self.file)?;
        let client = self.server.connect()?;
        let declarations = declarations(script, &client)?;
        if declarations.is_empty() && self.prune {
            bail!("{} is empty, so --prune would drop everything", self.file.display());
        }
        let given = [(self.discard_state, Consent::DiscardState), (self.prune, Consent::Prune)];
        let given = Vec::from_iter(given.into_iter().filter_map(|(flag, it)| flag.then_some(it)));
        let statements = Vec::from_iter(declarations.iter().map(|(statement, _)| &statement.text));
        let ask = |sequence: Option<u64>| {
            let request = json!({"statements": statements, "allow": given, "sequence": sequence});
            client.call::<Plan>("/apply", JSON, &request).map_err(|it| explain(it, &declarations))
        };

        let plan = ask(None)?;
        // A reader that has gone must not make a run that did nothing look like a success.
        let print = |text: &str| _ = writeln!(stdout(), "{text}");
        lines(&plan).for_each(|line| print(&printable(&line)));
        let flags = Vec::from_iter(plan.lacks(&given).into_iter().map(flag)).join(" and ");
        let changes = changes(plan.steps.len());
        match (self.dry_run, flags.is_empty()) {
            _ if plan.steps.is_empty() => print("Nothing to change."),
            (true, true) => print(&format!("Would make {changes}.")),
            (true, false) => print(&format!("Would make {changes}, with {flags}.")),
            (false, false) => bail!("nothing was changed: to allow the losses above, add {flags}"),
            (false, true) => {
                ask(Some(plan.sequence)).map(|_| print(&format!("Made {changes}.")))?
            }
        }
        Ok(())
    }
}

/// The statements of a script and of those that it runs, with their variables and files replaced.
fn declarations(mut script: Script, client: &Client) -> Result<Vec<Declaration>> {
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
fn explain(error: anyhow::Error, declarations: &[Declaration]) -> anyhow::Error {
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

fn lines(plan: &Plan) -> impl Iterator<Item = String> {
    let steps = plan.steps.iter().flat_map(|step| {
        let verb = match step.action {
            Action::Create => "+ create",
            Action::Update => "~ update",
            Action::Drop => "- drop",
        };
        let needs = step.needs.map(|needs| format!("  [{}]", flag(needs))).unwrap_or_default();
        let notes = step.notes.iter().map(|note| format!("    {note}"));
        [format!("{verb} {}{needs}", step.subject)].into_iter().chain(notes)
    });
    let undeclared =
        plan.undeclared.iter().map(|it| format!("? {it} is not in the script, and stays"));
    steps.chain(undeclared).chain(plan.warnings.iter().map(|warning| format!("! {warning}")))
}

fn flag(consent: Consent) -> &'static str {
    match consent {
        Consent::DiscardState => "--discard-state",
        Consent::Prune => "--prune",
    }
}

fn changes(count: usize) -> String {
    format!("{count} change{}", if count == 1 { "" } else { "s" })
}
