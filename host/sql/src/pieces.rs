//! Tells code from quotes and comments, in text that need not be valid SQL.

use std::iter;

use crate::ast::Span;

/// A stretch of a script.
#[derive(Clone, Copy)]
pub(crate) enum Piece {
    /// White space or a comment.
    Blank,
    Code,
    /// A string or a name, with the quote around it. A doubled quote starts a new piece.
    Quoted(char),
    /// Text between `$$` and `$$`, or `$tag$` and `$tag$`, in which nothing is special.
    Verbatim,
    Semicolon,
    /// A quote or a comment that runs to the end.
    Unclosed(&'static str),
}

pub(crate) fn pieces(text: &str) -> impl Iterator<Item = (Piece, Span)> {
    let mut end = 0;
    iter::from_fn(move || {
        let (piece, len) = first_piece(&text[end..])?;
        let start = end;
        end += len;
        Some((piece, Span { start, end }))
    })
}

fn first_piece(text: &str) -> Option<(Piece, usize)> {
    let first = text.chars().next()?;
    let enclosed = |piece, close: &str, what| match text[close.len()..].find(close) {
        Some(inside) => (piece, inside + 2 * close.len()),
        None => (Piece::Unclosed(what), text.len()),
    };
    Some(match first {
        ';' => (Piece::Semicolon, 1),
        '\'' => enclosed(Piece::Quoted(first), "'", "string"),
        '`' | '"' => enclosed(Piece::Quoted(first), &text[..1], "quoted name"),
        '$' if let Some(quote) = dollar_quote(text) => enclosed(Piece::Verbatim, quote, "body"),
        '/' if text.starts_with("/*") => enclosed(Piece::Blank, "*/", "comment"),
        '-' if text.starts_with("--") => (Piece::Blank, text.find('\n').unwrap_or(text.len())),
        _ if first.is_whitespace() => (Piece::Blank, text.len() - text.trim_start().len()),
        _ => {
            let ends = |&(_, c): &(_, char)| c.is_whitespace() || ";'`\"/-$".contains(c);
            (Piece::Code, text.char_indices().skip(1).find(ends).map_or(text.len(), |(at, _)| at))
        }
    })
}

/// The `$$` or `$tag$` that `text` starts with, if it starts with one.
pub(crate) fn dollar_quote(text: &str) -> Option<&str> {
    let tag = text.strip_prefix('$')?.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    tag.starts_with('$').then(|| &text[..=text.len() - tag.len()])
}
