//! Plans one `SELECT`, from its `FROM` clause to its select list.

mod aggregate;
mod columns;
mod condition;
mod context;
mod expiry;
mod from;
mod join;
mod keys;
mod list;
mod merging;
mod outputs;
mod over;
mod over_call;
mod process;
mod projection_input;
mod rank;
mod references;
mod rows;
mod subquery;
mod ungrouped;
mod window;

use wasmill_sql::Error;
use wasmill_sql::ast::{Emit, Query, Span};
use wasmill_types::function::FunctionKind;

pub(crate) use self::context::{Destination, QueryContext};
pub(crate) use self::list::{Selected, check_names};
use self::outputs::Outputs;
use self::over_call::OverCall;
use self::projection_input::ProjectionInput;
pub(crate) use self::references::ColumnReferences;
use self::rows::KeyColumn;
pub(crate) use self::rows::{Rows, Unselected, Windowed};
use self::ungrouped::Ungrouped;
use crate::expr::Expr;
use crate::{Input, Planner, SortKey};

/// How many operations of a query may keep state. Each has up to five of a store's 256 spaces.
const MAX_STATEFUL: usize = 50;

/// Each call gets an instance of its own.
const MAX_PLANNED_CALLS: usize = 2 * wasmill_sql::MAX_CALLS;

/// A query, planned up to its select list.
pub(crate) struct Selection {
    pub(crate) rows: Rows,
    pub(crate) selected: Vec<Selected>,
    pub(crate) order: Vec<SortKey>,
    /// The columns that hold a stream's event time.
    pub(crate) times: Vec<Expr>,
}

impl Planner<'_> {
    /// Plans the query of a statement, and lists what it reads.
    pub(crate) fn outermost(
        &self,
        query: &Query,
        context: QueryContext,
    ) -> Result<(Vec<Input>, Selection), Error> {
        let mut inputs = Vec::new();
        let selection = self.selection(query, context, &mut inputs)?;
        check_single_rows(query, context, &inputs)?;
        if selection.rows.node.all().into_iter().filter(|n| n.remembers()).count() > MAX_STATEFUL {
            let message = format!("a query can have at most {MAX_STATEFUL} steps that keep state");
            return Err(Error::new(query.span, message).with_hint("split it in two"));
        }
        // The parser has counted those that are written, but an alias repeats its calls.
        let shown = selection.selected.iter().map(|item| &item.expr);
        let own = shown.chain(selection.order.iter().map(|key| &key.expr)).flat_map(Expr::calls);
        if own.count() + selection.rows.node.calls().len() > MAX_PLANNED_CALLS {
            let message =
                format!("with its aliases spelled out, this has over {MAX_PLANNED_CALLS} calls");
            return Err(Error::new(query.span, message));
        }
        Ok((inputs, selection))
    }

    pub(crate) fn selection(
        &self,
        query: &Query,
        context: QueryContext,
        inputs: &mut Vec<Input>,
    ) -> Result<Selection, Error> {
        let is_grouped = self.is_grouped(query);
        check_clauses(query, is_grouped)?;
        check_context(query, context)?;
        let (mut rows, columns) = self.from(query, context, inputs)?;
        if let Some(filter) = &query.filter {
            let predicate = self.binder().predicate(filter, &mut &columns)?;
            rows.node = rows.node.filtered(predicate);
        }

        let (mut step, rekeyed): (Box<dyn ProjectionInput>, _) = if is_grouped {
            (Box::new(self.grouped(query, &rows, &columns, context)?), false)
        } else {
            let mut step = Ungrouped::new(self, &columns, &rows.node);
            step.key = self.partition_key(query, &rows, &mut step)?;
            if !query.partition_by.is_empty() {
                rows.key = rows.key.into_iter().map(KeyColumn::required).collect();
            }
            let rekeyed = step.key.is_some();
            (Box::new(step), rekeyed)
        };

        // Binding the outputs tells this step and `OVER` what to compute. Only then is it known where
        // the results of `OVER` are, so a query that has it is bound again.
        let mut calls = Vec::new();
        let bind = |step: &mut dyn ProjectionInput, calls: &mut _| {
            self.outputs(query, &columns, step, calls, context, rekeyed)
        };
        let mut outputs = bind(&mut *step, &mut calls)?;
        let uses = outputs.expressions().chain(calls.iter().flat_map(OverCall::expressions));
        let mut rows = step.apply(rows, &Vec::from_iter(uses))?;
        let mut times = if is_grouped { Vec::new() } else { columns.times() };
        if !calls.is_empty() {
            rows = self.over(rows, &mut calls, &outputs, &times, context)?;
            let (processed, restored) =
                self.process(rows, &mut calls, (&columns, &mut times), context)?;
            (rows, outputs) = (processed, bind(&mut *step, &mut calls)?);
            restored.apply_to_outputs(&mut outputs);
        } else if let Some(qualify) = &query.qualify {
            return Err(Error::new(qualify.span, "QUALIFY needs a function with OVER")
                .with_hint("use WHERE or HAVING"));
        }
        let Outputs { selected, qualify, order } = outputs;
        if let Some(predicate) = qualify {
            rows.node = rows.node.filtered(predicate);
        }
        Ok(Selection { rows, selected, order, times })
    }

    /// Whether the query has `GROUP BY`, or an aggregate that makes one group of all its rows.
    fn is_grouped(&self, query: &Query) -> bool {
        let mut aggregates = false;
        // One in `WHERE` or `ON` is refused as those are bound, whatever this says.
        for expr in query.expressions() {
            expr.walk(&mut |part| aggregates |= self.is_call(part, FunctionKind::Aggregate));
        }
        aggregates || !query.group_by.is_empty()
    }
}

/// Refuses clauses that make no sense together.
fn check_clauses(query: &Query, is_grouped: bool) -> Result<(), Error> {
    let Query { window, having, partition_by, .. } = query;
    let (span, message) = match (window, having, partition_by.first()) {
        (None, ..) if query.emit == Some(Emit::Final) => (query.span, "EMIT FINAL needs a WINDOW"),
        (.., Some(key)) if is_grouped => (key.span, "GROUP BY already decides the key"),
        (Some(window), ..) if !is_grouped => (window.span, "a WINDOW needs a GROUP BY"),
        (_, Some(having), _) if !is_grouped => (having.span, "HAVING needs a GROUP BY"),
        _ => return Ok(()),
    };
    Err(Error::new(span, message))
}

/// Refuses clauses that make no sense where the query stands.
fn check_context(query: &Query, context: QueryContext) -> Result<(), Error> {
    let refuse = |span: Span, message: &str, hint| Err(Error::new(span, message).with_hint(hint));
    let (is_pull, rank) =
        (context.destination == Destination::Pull, "keep the first rows with QUALIFY ROW_NUMBER()");
    let is_ordered = !query.order_by.is_empty() || query.offset.is_some();
    if context.outer.is_some() && (is_ordered || query.limit.is_some()) {
        refuse(query.span, "a subquery has no ORDER BY, LIMIT or OFFSET", rank)
    } else if is_ordered && !is_pull {
        let span = query.order_by.first().map_or(query.span, |first| first.expr.span);
        refuse(span, "only a pull query can have ORDER BY or OFFSET, as others never end", rank)
    } else if context.destination == Destination::Topic && query.limit.is_some() {
        Err(Error::new(query.span, "a query that writes to a topic has no LIMIT"))
    } else if is_pull
        && (!query.joins.is_empty() || query.window.is_some() || !query.partition_by.is_empty())
    {
        let message = "a pull query cannot have JOIN, WINDOW or PARTITION BY";
        refuse(query.span, message, "add EMIT CHANGES")
    } else {
        Ok(())
    }
}

/// Refuses a `SELECT` with no `FROM` in a query that needs topics.
fn check_single_rows(query: &Query, context: QueryContext, inputs: &[Input]) -> Result<(), Error> {
    let single_rows = inputs.iter().filter(|input| input.source.is_single_row()).count();
    let (fault, hint) = match context.destination {
        _ if single_rows == 0 => return Ok(()),
        _ if single_rows < inputs.len() => (
            "cannot be combined with a stream or table",
            "put its values in that one's select list",
        ),
        Destination::Topic => {
            ("cannot keep a stream or table up to date", "add rows with INSERT … VALUES")
        }
        Destination::Push => ("has no changes to emit", "leave out EMIT"),
        Destination::Pull => return Ok(()),
    };
    Err(Error::new(query.span, format!("a SELECT with no FROM {fault}")).with_hint(hint))
}
