//! `wasmill apply`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::json;
use wasmill_engine::reconcile::{Action, Consent, Plan};

use crate::client::{JSON, ServerOptions};
use crate::declarations::{changes, declarations, explain};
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
    /// Allow changes that lose state: a rebuild whose history is partly gone, or a new start that deletes
    /// the topic that a query has filled.
    #[arg(long)]
    discard_state: bool,
    /// Drop all that the script does not declare. Topics stay.
    #[arg(long)]
    prune: bool,
}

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
