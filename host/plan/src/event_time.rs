//! The `TIMESTAMP` and `TIMESTAMP_FORMAT` properties, which take a row's event time from a column.

use wasmill_sql::ast::{self, Name, Span};
use wasmill_sql::{Error, identifier};
use wasmill_types::{Column, Role, Schema, SqlType, Value};

use crate::expr::{Expr, Scope};
use crate::{Output, Planner, Properties, Source, TimeColumn};

/// The column of `schema` that the properties name, if they name one.
pub(crate) fn time_column(with: Properties, schema: &Schema) -> Result<Option<TimeColumn>, Error> {
    let format = with.text("TIMESTAMP_FORMAT");
    let Some((written, span)) = with.text("TIMESTAMP") else {
        let stray = |(_, span)| Err(Error::new(span, "TIMESTAMP_FORMAT needs a TIMESTAMP column"));
        return format.map_or(Ok(None), stray);
    };
    let quoted = ['`', '"'].iter().find_map(|&q| written.strip_prefix(q)?.strip_suffix(q));
    let upper = written.to_uppercase();
    let candidates = quoted.map_or([upper.as_str(), written.as_str()], |name| [name; 2]);
    let Some(column) = candidates.iter().find_map(|name| schema.position(name)) else {
        let names = schema.columns.iter().map(|column| column.name.as_str());
        let message =
            format!("there is no column {} to take the time from", identifier(candidates[0]));
        return Err(Error::new(span, message).suggesting(candidates[0], names));
    };
    let Column { name, ty, .. } = &schema.columns[column];
    let message = match (ty, &format) {
        (SqlType::BigInt | SqlType::Timestamp, None) | (SqlType::String, Some(_)) => {
            return Ok(Some(TimeColumn {
                name: name.clone(),
                format: format.map(|(text, _)| text),
            }));
        }
        (SqlType::String, None) => "a STRING column needs a TIMESTAMP_FORMAT".to_owned(),
        (SqlType::BigInt | SqlType::Timestamp, _) => {
            format!("a {ty} column takes no TIMESTAMP_FORMAT")
        }
        _ => format!("the TIMESTAMP column must be BIGINT, TIMESTAMP or STRING, not {ty}"),
    };
    Err(Error::new(span, message))
}

impl Planner<'_> {
    /// The event time of a source's rows, where `place_of` says where a column is in them.
    pub(crate) fn event_time(
        &self,
        source: &Source,
        place_of: impl Fn(usize) -> usize,
        span: Span,
    ) -> Result<Option<Output>, Error> {
        struct Only(Expr);
        impl Scope for Only {
            fn resolve(&mut self, expr: &ast::Expr) -> Result<Option<Expr>, Error> {
                Ok(matches!(expr.kind, ast::ExprKind::Column { .. }).then(|| self.0.clone()))
            }
        }

        let Some(time) = &source.time else { return Ok(None) };
        let at = source.schema.position(&time.name).expect("the column was checked by CREATE");
        let column = &source.schema.columns[at];
        let mut expr = Expr::column(place_of(at), column.ty.clone());
        if let Some(format) = &time.format {
            let column = ast::ExprKind::Column {
                source: None,
                name: Name { text: time.name.clone(), span },
            };
            expr = self
                .binder()
                .bind(&with_pattern("STRINGTOTIMESTAMP", column, format, span), &mut Only(expr))?;
        }
        Ok(Some(Output { expr, from_key: column.role == Role::Key }))
    }

    /// A constant that fails if the source's `TIMESTAMP_FORMAT` is not a pattern.
    pub fn try_time_format(&self, source: &Source, span: Span) -> Result<Option<Expr>, Error> {
        let trial = |format| {
            with_pattern(
                "TIMESTAMPTOSTRING",
                ast::ExprKind::Literal(Value::BigInt(0)),
                format,
                span,
            )
        };
        let format = source.time.as_ref().and_then(|time| time.format.as_deref());
        format.map(|format| self.constant(&trial(format), &SqlType::String)).transpose()
    }
}

/// The call of a function that takes a value and a date pattern.
fn with_pattern(function: &str, value: ast::ExprKind, pattern: &str, span: Span) -> ast::Expr {
    let args = [value, ast::ExprKind::Literal(Value::String(pattern.to_owned()))];
    let (name, args) =
        (Name { text: function.to_owned(), span }, args.map(|kind| ast::Expr { kind, span }));
    ast::Expr { kind: ast::ExprKind::Call { name, args: args.into() }, span }
}
