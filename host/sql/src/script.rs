//! Cuts a script into statements. That takes only its quotes and comments, so a statement that is
//! malformed, or incomplete until its variables are replaced, fails when its turn comes.

use std::collections::BTreeMap;

use crate::ast::{Span, Statement};
use crate::error::advance;
use crate::limits::check_size;
use crate::pieces::{Piece, pieces};
use crate::{Diagnostic, Error, parser, variables};

/// One statement of a script, as it was written.
#[derive(Clone, Debug)]
pub struct Unparsed {
    /// The text, from its first token to its last.
    pub text: String,
    /// The line and column, from 1, at which it starts.
    pub position: (usize, usize),
}

impl Unparsed {
    /// Replaces each `${name}` with the variable of that name, in any letter case, and parses.
    /// With no variables, it leaves them as they stand.
    pub fn parse(
        &self,
        variables: Option<&BTreeMap<String, String>>,
    ) -> Result<Statement, Diagnostic> {
        let Some(variables) = variables else { return self.clone().parse_verbatim() };
        let text = variables::substitute(&self.text, variables)
            .map_err(|error| error.locate_quoting(&self.text, self.position))?;
        Self { text, ..*self }.parse_verbatim()
    }

    fn parse_verbatim(self) -> Result<Statement, Diagnostic> {
        let Self { text, position } = self;
        match check_size(text.len()).and_then(|()| parser::statement(&text)) {
            Ok(kind) => Ok(Statement { kind, text, position }),
            Err(error) => Err(error.locate_quoting(&text, position)),
        }
    }
}

/// Parses exactly one statement, leaving any `${name}` as it stands.
pub fn parse(text: &str) -> Result<Statement, Diagnostic> {
    let mut statements = split(text)?.into_iter();
    let refuse = |message| Error::new(Span::default(), message);
    match (statements.next(), statements.next()) {
        (Some(only), None) => only.parse_verbatim(),
        (None, _) => Err(refuse("expected a statement").locate_in(text, (1, 1))),
        (_, Some(next)) => {
            Err(refuse("expected only one statement").locate_in(&next.text, next.position))
        }
    }
}

/// The statements of a script, in order. The last needs no semicolon.
pub fn split(script: &str) -> Result<Vec<Unparsed>, Diagnostic> {
    let script = script.strip_prefix('\u{feff}').unwrap_or(script);
    let mut statements = Vec::new();
    let (mut counted, mut position) = (0, (1, 1));
    let mut cut = |Span { start, end }| {
        position = advance(position, &script[counted..start]);
        counted = start;
        Unparsed { text: script[start..end].to_owned(), position }
    };
    let mut current: Option<Span> = None;
    for (piece, span) in pieces(script) {
        let statement = current.unwrap_or(span).to(span);
        match piece {
            Piece::Blank => {}
            Piece::Code | Piece::Quoted(_) | Piece::Verbatim => current = Some(statement),
            Piece::Semicolon => statements.extend(current.take().map(|_| cut(statement))),
            Piece::Unclosed(what) => {
                let start = span.start - statement.start;
                let span = Span { start, end: start + 1 };
                let Unparsed { text, position } = cut(statement);
                let error = Error::new(span, format!("this {what} is never closed"));
                return Err(error.locate_in(&text, position));
            }
        }
    }
    statements.extend(current.map(cut));
    Ok(statements)
}

/// The place of each `--` comment in a script, without its line's end.
pub fn line_comments(script: &str) -> impl Iterator<Item = Span> {
    pieces(script).map(|(_, span)| span).filter(|span| script[span.start..].starts_with("--"))
}
