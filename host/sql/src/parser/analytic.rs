//! `OVER` with its frame, and `ORDER BY`.

use super::{Parser, Result, parse_duration};
use crate::Error;
use crate::ast::{Frame, FrameUnit, Ordering, Over};

impl Parser<'_> {
    /// What follows `OVER (`.
    pub(super) fn over(&mut self) -> Result<Over> {
        let start = self.peek().span;
        let partition_by = self.after("PARTITION BY", |p| p.commas(Self::expr))?;
        let order_by = self.order_by()?;
        let unit = self.choose(&[("ROWS", FrameUnit::Rows), ("RANGE", FrameUnit::Milliseconds)]);
        let frame = unit.map(|unit| self.frame(unit)).transpose()?;
        self.expect(")")?;
        let (partition_by, span) = (partition_by.unwrap_or_default(), self.since(start));
        Ok(Over { partition_by, order_by, frame, span })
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
