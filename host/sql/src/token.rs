//! Tokens with byte spans, from sqlparser's tokenizer under ksqlDB's rules for names.

use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{self, Location, Tokenizer};

use crate::Error;
use crate::ast::Span;
use crate::names::is_reserved;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword, or a name without quotes.
    Word,
    /// A name in backquotes or double quotes.
    Quoted,
    String,
    /// Text in dollar quotes.
    Verbatim,
    Number,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    /// As it was written, quotes included.
    pub text: &'a str,
    pub span: Span,
}

impl Token<'_> {
    pub fn is_name(&self) -> bool {
        self.kind == Kind::Quoted
            || self.kind == Kind::Word && !is_reserved(&self.text.to_ascii_uppercase())
    }

    /// Whether this is the given keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    /// The text, without the quotes of a string or a name.
    pub fn unquoted(&self) -> String {
        if !matches!(self.kind, Kind::String | Kind::Quoted) {
            return self.text.to_owned();
        }
        let quote = &self.text[..1];
        self.text[1..self.text.len() - 1].replace(&quote.repeat(2), quote)
    }
}

#[derive(Debug)]
struct Ksql;

impl Dialect for Ksql {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_ascii_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_ascii_alphanumeric() || c == '_' || c == '@'
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`' || c == '"'
    }

    fn supports_numeric_prefix(&self) -> bool {
        true
    }
}

/// The tokens of `text`, the last of which is [`Kind::End`].
pub(crate) fn tokenize(text: &str) -> Result<Vec<Token<'_>>, Error> {
    let mut offsets = Offsets { text, offset: 0, location: Location::new(1, 1) };
    let found = Tokenizer::new(&Ksql, text).tokenize_with_location().map_err(|error| {
        let start = offsets.of(error.location);
        Error::new(Span { start, end: start }, error.message.to_lowercase())
    })?;
    let mut tokens = Vec::with_capacity(found.len());
    let mut push = |kind, start, end| {
        tokens.push(Token { kind, text: &text[start..end], span: Span { start, end } });
    };
    for found in found {
        let (mut start, end) = (offsets.of(found.span.start), offsets.of(found.span.end));
        let kind = match found.token {
            tokenizer::Token::Whitespace(_) => continue,
            tokenizer::Token::Word(word) if word.quote_style.is_some() => Kind::Quoted,
            // `1.5x` is a word to the tokenizer. As a number, it earns the right error.
            tokenizer::Token::Word(word) if word.value.contains('.') => Kind::Number,
            tokenizer::Token::Word(_) => Kind::Word,
            tokenizer::Token::SingleQuotedString(_) => Kind::String,
            tokenizer::Token::DollarQuotedString(_) => Kind::Verbatim,
            tokenizer::Token::Number(..) => Kind::Number,
            // There are no shifts: this closes two types.
            tokenizer::Token::ShiftRight => {
                push(Kind::Symbol, start, start + 1);
                start += 1;
                Kind::Symbol
            }
            _ => Kind::Symbol,
        };
        push(kind, start, end);
    }
    push(Kind::End, text.len(), text.len());
    Ok(tokens)
}

/// What a statement says, whatever its comments, layout and letter case: its tokens, with the words
/// in upper case and no final semicolon.
pub fn spelling(statement: &str) -> Vec<String> {
    let Ok(tokens) = tokenize(statement) else { return vec![statement.to_owned()] };
    let spell = |token: &Token| match token.kind {
        Kind::Word => token.text.to_ascii_uppercase(),
        _ => token.text.to_owned(),
    };
    tokens.iter().filter(|token| token.kind != Kind::End && !token.is(";")).map(spell).collect()
}

/// Turns lines and columns, asked for in order, into byte offsets.
struct Offsets<'a> {
    text: &'a str,
    offset: usize,
    location: Location,
}

impl Offsets<'_> {
    fn of(&mut self, location: Location) -> usize {
        while self.location < location
            && let Some(c) = self.text[self.offset..].chars().next()
        {
            let Location { line, column } = self.location;
            self.offset += c.len_utf8();
            self.location = match c {
                '\n' => Location::new(line + 1, 1),
                _ => Location::new(line, column + 1),
            };
        }
        self.offset
    }
}
