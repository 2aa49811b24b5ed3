//! The words that the shell takes itself. None needs a semicolon.

pub(super) const NAMES: [&str; 4] = ["SPOOL", "CLEAR", "HELP", "EXIT"];

pub(super) const HELP: &str = "\
A statement ends with a semicolon, and can take several lines.

  Tab             Completes a keyword, stream, table, column or function
  Up, Ctrl-R      Go back in the history, or search it
  Alt-Enter       Adds a line to a statement that is complete
  Ctrl-C          Stops a query, or discards what is typed

  SHOW STREAMS;   Likewise TABLES, QUERIES, FUNCTIONS, TOPICS and HISTORY
  DESCRIBE name;  Lists the columns of a stream or table
  RUN SCRIPT 'f'; Runs a file's statements
  SPOOL 'f'       Adds statements and their results to a file, until SPOOL OFF
  CLEAR           Clears the screen
  EXIT            Leaves, as does Ctrl-D";

pub(super) enum Command {
    Exit,
    Help,
    Clear,
    /// To a file, or off.
    Spool(Option<String>),
}

impl Command {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_end_matches(';').trim_end();
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let rest = rest.trim_start();
        Some(match (word.to_ascii_uppercase().as_str(), rest) {
            ("EXIT" | "QUIT", "") => Self::Exit,
            ("HELP", "") => Self::Help,
            ("CLEAR", "") => Self::Clear,
            ("SPOOL", _) if rest.eq_ignore_ascii_case("OFF") => Self::Spool(None),
            ("SPOOL", _) => Self::Spool(Some(file_name(rest)?)),
            _ => return None,
        })
    }
}

/// A string, or one bare word.
fn file_name(written: &str) -> Option<String> {
    match written.strip_prefix('\'') {
        Some(rest) => {
            let inside = rest.strip_suffix('\'')?;
            (!inside.replace("''", "").contains('\'')).then(|| inside.replace("''", "'"))
        }
        None => (written.split_whitespace().count() == 1).then(|| written.to_owned()),
    }
}
