//! Strings, numbers and durations.

use wasmill_types::Value;

use super::{Parser, Result};
use crate::Error;
use crate::ast::{Span, Text};
use crate::token::Kind;

const UNITS: [(&str, i64); 5] = [
    ("MILLISECONDS", 1),
    ("SECONDS", 1_000),
    ("MINUTES", 60_000),
    ("HOURS", 3_600_000),
    ("DAYS", 86_400_000),
];

/// The milliseconds in a duration such as `30 seconds`.
pub fn parse_duration(text: &str) -> Option<i64> {
    let mut parser = Parser::new(text).ok()?;
    parser.duration().ok().filter(|_| parser.peek().kind == Kind::End)
}

impl Parser<'_> {
    pub(super) fn text(&mut self) -> Result<Text> {
        if self.peek().kind != Kind::String {
            return Err(self.missing("a string in single quotes"));
        }
        let token = self.advance();
        Ok(Text { text: token.unquoted(), span: token.span })
    }

    /// A whole number that is not negative.
    pub(super) fn count(&mut self) -> Result<u64> {
        let token = self.peek();
        if token.kind != Kind::Number || !token.text.bytes().all(|b| b.is_ascii_digit()) {
            return Err(self.missing("a whole number"));
        }
        self.advance();
        token.text.parse().map_err(|_| Error::new(token.span, "this number is too large"))
    }

    /// A number and a unit of time, in milliseconds.
    pub(super) fn duration(&mut self) -> Result<i64> {
        let start = self.peek().span;
        let count = self.count()?;
        self.of_unit(count, start)
    }

    /// Reads a unit of time, and gives the milliseconds in `count` of it.
    pub(super) fn of_unit(&mut self, count: u64, start: Span) -> Result<i64> {
        let singular = UNITS.iter().find(|(plural, _)| self.skip(&plural[..plural.len() - 1]));
        let unit = singular.map(|&(_, unit)| unit).or_else(|| self.choose(&UNITS));
        let unit = unit.ok_or_else(|| self.unexpected())?;
        let millis = i64::try_from(count).ok().and_then(|count| count.checked_mul(unit));
        millis.ok_or_else(|| Error::new(self.since(start), "this duration is too long"))
    }

    pub(super) fn sees_negative_number(&self) -> bool {
        self.sees("-") && self.ahead(1).kind == Kind::Number
    }

    /// The literal that is next, if one is.
    pub(super) fn literal(&mut self) -> Result<Option<Value>> {
        let token = self.peek();
        let value = match token.kind {
            Kind::String => Value::String(token.unquoted()),
            Kind::Word if token.is("NULL") => Value::Null,
            Kind::Word if token.is("TRUE") || token.is("FALSE") => Value::Boolean(token.is("TRUE")),
            Kind::Number => number(token.text).map_err(|why| Error::new(token.span, why))?,
            _ if self.sees_negative_number() => {
                self.advance();
                let digits = self.peek();
                number(&format!("-{}", digits.text))
                    .map_err(|why| Error::new(token.span.to(digits.span), why))?
            }
            _ => return Ok(None),
        };
        self.advance();
        Ok(Some(value))
    }
}

fn number(text: &str) -> std::result::Result<Value, &'static str> {
    let Ok(double) = text.parse::<f64>() else { return Err("this is not a number") };
    if text.contains(['e', 'E']) {
        let finite = double.is_finite().then_some(Value::Double(double));
        finite.ok_or("this number is out of range for a DOUBLE")
    } else if text.contains('.') {
        let exact = text.parse().map(Value::Decimal);
        exact.map_err(|_| "a DECIMAL has at most 38 digits; add E0 to make this a DOUBLE")
    } else {
        let whole = text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::BigInt));
        whole.map_err(|_| "this number is out of range for a BIGINT")
    }
}
