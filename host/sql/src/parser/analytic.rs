//! `OVER` with its frame, and `ORDER BY`.

use std::collections::HashMap;

use super::{Parser, Result, parse_duration};
use crate::Error;
use crate::ast::{Frame, FrameUnit, Name, Ordering, Over};
use crate::token::Kind;

/// The most tokens in a window that has a name, since each use reads them again.
const MAX_NAMED_TOKENS: usize = 1_000;

impl Parser<'_> {
    /// The `OVER` of a call, if one is next.
    pub(super) fn over(&mut self) -> Result<Option<Over>> {
        if self.skip("OVER (") {
            return self.window_rest().map(Some);
        } else if !self.sees("OVER") || !self.ahead(1).is_name() {
            return Ok(None);
        }
        self.advance();
        let Name { text, span } = self.name()?;
        let Some(&start) = self.windows.get(&text) else {
            return Err(Error::new(span, format!("no window {text}"))
                .with_hint(format!("add WINDOW {text} AS (…) before QUALIFY")));
        };
        let here = std::mem::replace(&mut self.at, start);
        let over = self.window_rest()?;
        if std::mem::replace(&mut self.at, here) - start > MAX_NAMED_TOKENS {
            return Err(Error::new(over.span, "this window is too long to have a name"));
        }
        Ok(Some(over))
    }

    /// Whether `WINDOW name AS (` is next.
    pub(super) fn sees_named_windows(&self) -> bool {
        self.sees("WINDOW") && self.ahead(2).is("AS")
    }

    /// Reads a `WINDOW` clause that names windows, and gives where each one's parts start.
    pub(super) fn named_windows(&mut self) -> Result<HashMap<String, usize>> {
        let mut windows = HashMap::new();
        while self.sees_named_windows() || !windows.is_empty() && self.sees(",") {
            self.advance();
            let Name { text, span } = self.name()?;
            self.expect("AS (")?;
            if windows.insert(text.clone(), self.at).is_some() {
                return Err(Error::new(span, format!("WINDOW has {text} twice")));
            }
            self.pass_until(|parser| parser.sees(")"));
            self.expect(")")?;
        }
        Ok(windows)
    }

    /// The windows that the `SELECT` which starts here names, though it does so after their uses.
    pub(super) fn windows_ahead(&mut self) -> Result<HashMap<String, usize>> {
        let here = self.at;
        self.pass_until(|parser| {
            parser.sees_named_windows() || parser.sees(")") || parser.sees("UNION ALL")
        });
        let windows = self.named_windows();
        self.at = here;
        windows
    }

    /// Goes on until `stop` holds outside all the parentheses on the way, or to the end.
    fn pass_until(&mut self, stop: impl Fn(&Self) -> bool) {
        let mut open = 0;
        while self.peek().kind != Kind::End && (open > 0 || !stop(self)) {
            let token = self.advance();
            open += i32::from(token.is("(")) - i32::from(token.is(")"));
        }
    }

    /// What follows the parenthesis that opens a window.
    fn window_rest(&mut self) -> Result<Over> {
        let start = self.peek().span;
        let partition_by = self.after("PARTITION BY", |p| p.commas(Self::expr))?;
        let order_by = self.order_by()?;
        let grace = self.after("GRACE PERIOD", Self::duration)?;
        let unit = self.choose(&[("ROWS", FrameUnit::Rows), ("RANGE", FrameUnit::Milliseconds)]);
        let frame = unit.map(|unit| self.frame(unit)).transpose()?;
        let grace =
            if grace.is_none() { self.after("GRACE PERIOD", Self::duration)? } else { grace };
        self.expect(")")?;
        let (partition_by, span) = (partition_by.unwrap_or_default(), self.since(start));
        Ok(Over { partition_by, order_by, grace, frame, span })
    }

    /// The terms of an `ORDER BY`, if one is next.
    pub(super) fn order_by(&mut self) -> Result<Vec<Ordering>> {
        Ok(self.after("ORDER BY", |p| p.commas(Self::ordering))?.unwrap_or_default())
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let expr = self.expr()?;
        let descending = self.choose(&[("ASC", false), ("DESC", true)]) == Some(true);
        let nulls_first =
            self.choose(&[("NULLS FIRST", true), ("NULLS LAST", false)]) == Some(true);
        Ok(Ordering { expr, descending, nulls_first })
    }

    fn frame(&mut self, unit: FrameUnit) -> Result<Frame> {
        let start = self.peek().span;
        let has_end = self.eat("BETWEEN");
        let farthest = if self.eat("UNBOUNDED PRECEDING") { None } else { Some(self.edge(unit)?) };
        let mut nearest = 0;
        if has_end {
            self.expect("AND")?;
            nearest = self.edge(unit)?;
        }
        if farthest.is_some_and(|farthest| farthest < nearest) {
            return Err(Error::new(self.since(start), "this frame ends before it starts"));
        }
        Ok(Frame { unit, farthest, nearest })
    }

    /// How far before the current row a frame starts or ends.
    fn edge(&mut self, unit: FrameUnit) -> Result<i64> {
        let start = self.peek().span;
        if self.eat("CURRENT ROW") {
            return Ok(0);
        }
        let distance = if self.skip("UNBOUNDED") { 0 } else { self.distance(unit)? };
        if self.skip("FOLLOWING") {
            let message = "a row's result is given at once, so its frame cannot hold later rows";
            return Err(Error::new(self.since(start), message));
        } else if self.tokens[self.at - 1].is("UNBOUNDED") {
            return Err(Error::new(start, "only a frame's start can be UNBOUNDED"));
        }
        self.expect("PRECEDING")?;
        Ok(distance)
    }

    /// A number of rows, or a time: `INTERVAL '5' MINUTE`, `INTERVAL '5 minutes'`, `5 MINUTES` or
    /// milliseconds.
    fn distance(&mut self, unit: FrameUnit) -> Result<i64> {
        let (start, is_time) = (self.peek().span, unit == FrameUnit::Milliseconds);
        if is_time && self.eat("INTERVAL") && self.peek().text.starts_with('\'') {
            let text = self.text()?;
            return match text.text.parse() {
                Ok(count) => self.of_unit(count, start),
                Err(_) => parse_duration(&text.text).ok_or_else(|| {
                    Error::new(text.span, "this is not a duration, such as '5 minutes'")
                }),
            };
        }
        let count = self.count()?;
        if is_time && !self.sees("PRECEDING") && !self.sees("FOLLOWING") {
            return self.of_unit(count, start);
        }
        i64::try_from(count).map_err(|_| Error::new(start, "this number is too large"))
    }
}
