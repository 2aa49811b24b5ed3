//! Binds the calls with `OVER`: aggregates of a frame, process functions, `LAG`, and the numbering of rows.

use wasmill_sql::Error;
use wasmill_sql::ast::{self, BinaryOp, Comparison, Frame, FrameUnit, Span};
use wasmill_types::function::FunctionKind;
use wasmill_types::{SqlType, Value};

use super::columns::Columns;
use super::keys::sort_key;
use super::rows::constant_key;
use crate::expr::{Expr, Scope};
use crate::names::OVER_ONLY;
use crate::{Application, Planner, SortKey};

/// How many rows back `LAG` can look.
const MAX_LAG: i32 = 1_000;

/// All the rows so far.
const RUNNING: Frame = Frame { unit: FrameUnit::Rows, farthest: None, nearest: 0 };

pub(crate) struct OverCall {
    pub(crate) function: OverFunction,
    /// Whether every use of it has a `RANGE` frame.
    pub(crate) is_range: bool,
    pub(crate) partition: Vec<Expr>,
    pub(crate) order: Vec<SortKey>,
    /// How long rows wait to be put in the order of their times.
    pub(crate) grace: Option<i64>,
    /// How the partition's expressions are written.
    pub(crate) written: Vec<String>,
    pub(crate) span: Span,
    /// Its value, which is a placeholder until the call has been planned.
    pub(crate) result: Expr,
}

#[derive(PartialEq)]
pub(crate) enum OverFunction {
    Aggregate(Box<Application>, Frame),
    Process(Box<Application>),
    Lag(Expr, usize),
    RowNumber,
    Rank,
}

impl OverCall {
    pub(crate) fn shares_ranks(&self) -> bool {
        self.function == OverFunction::Rank
    }

    /// What it evaluates on each row.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let args = match &self.function {
            OverFunction::Aggregate(applied, _) | OverFunction::Process(applied) => {
                applied.expressions().collect()
            }
            OverFunction::Lag(value, _) => vec![value],
            OverFunction::RowNumber | OverFunction::Rank => Vec::new(),
        };
        args.into_iter().chain(&self.partition).chain(self.order.iter().map(|key| &key.expr))
    }

    pub(crate) fn is_ranking(&self) -> bool {
        matches!(self.function, OverFunction::RowNumber | OverFunction::Rank)
    }

    pub(crate) fn is_process(&self) -> bool {
        matches!(self.function, OverFunction::Process(_))
    }

    /// What makes a partition, which is a constant if all rows are in one.
    pub(crate) fn key(&self) -> Vec<Expr> {
        if self.partition.is_empty() { vec![constant_key()] } else { self.partition.clone() }
    }

    /// The frame of an aggregate.
    pub(crate) fn frame(&self) -> Option<Frame> {
        if let OverFunction::Aggregate(_, frame) = self.function { Some(frame) } else { None }
    }
}

/// A scope, and calls with `OVER` of what is in it.
pub(crate) struct OverScope<'a> {
    pub(crate) planner: &'a Planner<'a>,
    pub(crate) columns: &'a Columns,
    pub(crate) scope: &'a mut dyn Scope,
    pub(crate) calls: &'a mut Vec<OverCall>,
}

impl Scope for OverScope<'_> {
    fn resolve(&mut self, expr: &ast::Expr) -> Result<Option<Expr>, Error> {
        let ast::ExprKind::Analytic(call) = &expr.kind else { return self.scope.resolve(expr) };
        let Some(over) = &call.over else { return self.scope.resolve(expr) };
        let planner = self.planner;
        if let ("LAG", [_, offset, default]) = (&*call.name.text, &call.args[..]) {
            return planner.binder().bind(&with_default(call, offset, default), self).map(Some);
        }

        self.check_parts(expr)?;
        let (function, ty) = self.function(expr, call, over)?;
        let partition = planner.key_expressions(&over.partition_by, "PARTITION BY", self.scope)?;
        let order = over.order_by.iter();
        let order =
            order.map(|term| sort_key(planner.binder().bind(&term.expr, self.scope)?, term));
        let order: Vec<_> = order.collect::<Result<_, _>>()?;
        let is_range = over.frame.is_some_and(|frame| frame.unit == FrameUnit::Milliseconds);
        let is_same = |other: &&mut OverCall| {
            (&other.function, &other.partition, &other.order) == (&function, &partition, &order)
                && other.grace == over.grace
        };
        if let Some(known) = self.calls.iter_mut().find(is_same) {
            known.is_range &= is_range;
            return Ok(Some(known.result.clone()));
        }
        let result = Expr::column(usize::MAX - self.calls.len(), ty);
        let written = over.partition_by.iter().map(ast::Expr::to_string).collect();
        let span = expr.span;
        self.calls.push(OverCall {
            function,
            is_range,
            partition,
            order,
            grace: over.grace,
            written,
            span,
            result: result.clone(),
        });
        Ok(Some(result))
    }
}

impl OverScope<'_> {
    /// Refuses a call that takes in the result of another by its name in the select list.
    fn check_parts(&mut self, call: &ast::Expr) -> Result<(), Error> {
        let mut nested = None;
        call.walk(&mut |part| {
            if let ast::ExprKind::Column { .. } = part.kind
                && let Ok(Some(value)) = self.scope.resolve(part)
            {
                value.walk(&mut |it| {
                    nested = nested.or(self
                        .calls
                        .iter()
                        .any(|other| other.result == *it)
                        .then_some(part));
                });
            }
        });
        nested.map_or(Ok(()), |part| {
            Err(Error::new(part.span, format!("{part} has an OVER of its own"))
                .with_hint("put that in a subquery"))
        })
    }

    /// What a call computes, and the type of that.
    fn function(
        &mut self,
        expr: &ast::Expr,
        call: &ast::Analytic,
        over: &ast::Over,
    ) -> Result<(OverFunction, SqlType), Error> {
        let name = &call.name;
        let refuse = |why: &str| Err(Error::new(name.span, format!("{name} {why}")));
        let is_plain = !call.distinct && call.filter.is_none() && over.frame.is_none();
        match (&*name.text, &call.args[..]) {
            (own, _) if OVER_ONLY.contains(&own) && !is_plain => {
                refuse("takes no DISTINCT, FILTER or frame")
            }
            ("ROW_NUMBER", []) => Ok((OverFunction::RowNumber, SqlType::BigInt)),
            ("RANK", []) => Ok((OverFunction::Rank, SqlType::BigInt)),
            ("ROW_NUMBER" | "RANK", _) => refuse("takes no arguments"),
            ("LAG", [value] | [value, _]) => {
                let value = self.planner.binder().bind(value, self.scope)?;
                let (ty, offset) = (value.ty.clone(), call.args.get(1).map_or(Ok(1), offset)?);
                Ok((OverFunction::Lag(value, offset), ty))
            }
            ("LAG", _) => refuse("takes a value, and perhaps a number of rows and a default"),
            ("LEAD", _) => refuse("needs rows that have not arrived; use LAG on the later row"),
            _ if self.planner.catalog.function(name)?.kind == FunctionKind::Process => {
                if call.distinct || over.frame.is_some() {
                    return refuse("is a process function, which takes no DISTINCT or frame");
                }
                let applied = self.planner.application(expr, self.columns, self.scope)?;
                let ty = applied.call.returns.clone();
                Ok((OverFunction::Process(applied.into()), ty))
            }
            _ if self.planner.catalog.function(name)?.kind != FunctionKind::Aggregate => {
                refuse("is not an aggregate function, so it takes no OVER")
            }
            _ => {
                let applied = self.planner.application(expr, self.columns, self.scope)?;
                let frame = over.frame.filter(|frame| (frame.farthest, frame.nearest) != (None, 0));
                let ty = applied.call.returns.clone();
                Ok((OverFunction::Aggregate(applied.into(), frame.unwrap_or(RUNNING)), ty))
            }
        }
    }
}

fn offset(written: &ast::Expr) -> Result<usize, Error> {
    match written.kind {
        ast::ExprKind::Literal(Value::Int(rows @ 0..=MAX_LAG)) => Ok(rows as usize),
        _ => Err(Error::new(written.span, format!("this must be a number from 0 to {MAX_LAG}"))),
    }
}

/// `CASE WHEN ROW_NUMBER() OVER … > offset THEN LAG(value, offset) OVER … ELSE default END`.
fn with_default(lag: &ast::Analytic, offset: &ast::Expr, default: &ast::Expr) -> ast::Expr {
    let at = |kind| ast::Expr { kind, span: lag.name.span };
    let call = |name: &str, args: &[ast::Expr]| {
        let name = ast::Name { text: name.to_owned(), span: lag.name.span };
        at(ast::ExprKind::Analytic(ast::Analytic { name, args: args.into(), ..lag.clone() }.into()))
    };
    let greater = BinaryOp::Comparison(Comparison::Greater);
    let exists =
        ast::ExprKind::Binary(call("ROW_NUMBER", &[]).into(), greater, offset.clone().into());
    let branches = vec![(at(exists), call("LAG", &lag.args[..2]))];
    at(ast::ExprKind::Case { operand: None, branches, otherwise: Some(default.clone().into()) })
}
