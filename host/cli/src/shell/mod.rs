//! `wasmill shell`.

mod command;
mod completion;
mod editor;
mod history;
mod interpreter;
mod interrupt;

use std::io::{IsTerminal, stdin, stdout};
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::editor::Editor;
use self::interpreter::{Flow, Interpreter};
use self::interrupt::Interrupt;
use crate::client::ServerOptions;
use crate::output::{Output, Style, complaint};
use crate::script::Script;

/// Run statements on a server: those that you type, or those of a file or of standard input.
///
/// Without a terminal, or with --file or --execute, it stops at the first statement that fails.
#[derive(clap::Args)]
pub struct Shell {
    #[command(flatten)]
    server: ServerOptions,
    /// Run this script, and exit.
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Run these statements, after any --file, and exit.
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    execute: Option<String>,
    /// How to print rows [default: table on a terminal, json elsewhere]
    #[arg(long, value_enum)]
    format: Option<Style>,
}

impl Shell {
    pub fn run(self) -> Result<()> {
        let usual = if stdout().is_terminal() { Style::Table } else { Style::Json };
        let output = Output::new(self.format.unwrap_or(usual));
        let mut interpreter = Interpreter::new(self.server.connect()?, output);
        let mut script = Script::default();
        if let Some(text) = &self.execute {
            script.enter_text(text, None, PathBuf::new())?;
        }
        match (&self.file, &self.execute) {
            (Some(file), _) => script.enter(file)?,
            (None, Some(_)) => {}
            (None, None) if stdin().is_terminal() => return converse(interpreter),
            (None, None) => script.enter(Path::new("-"))?,
        }
        interpreter.run(script).map(drop)
    }
}

fn converse(mut interpreter: Interpreter) -> Result<()> {
    let client = interpreter.client.clone();
    // A server that is not there, or a wrong login, is better found before anything is typed.
    let mut editor = Editor::new(&client)?;
    interpreter.interrupt = Interrupt::watch(client.clone())?;
    eprintln!("wasmill {} at {}. Type help, or exit.", env!("CARGO_PKG_VERSION"), client.url);

    while let Some(typed) = editor.read()? {
        interpreter.interrupt.reset();
        let mut script = Script::default();
        let entered = script.enter_text(&typed, None, PathBuf::new());
        match entered.and_then(|()| interpreter.run(script)) {
            Ok(Flow::Exit) => break,
            Ok(Flow::Continue) => {}
            Err(error) => {
                let complaint = complaint(&error);
                eprintln!("{complaint}");
                if interpreter.output.spool_line(|| complaint).is_err() {
                    eprintln!("warning: the spool cannot be written, and is now off");
                    interpreter.output.spool_to(None);
                }
            }
        }
    }
    Ok(())
}
