//! `GROUP BY`, `HAVING` and the calls of aggregate functions.

use std::mem::discriminant;

use wasmill_sql::Error;
use wasmill_sql::ast::{self, BinaryOp, Comparison, Emit, Query, SourceKind};
use wasmill_types::function::FunctionKind;
use wasmill_types::{SqlType, Value};

use super::columns::Columns;
use super::context::{Destination, QueryContext};
use super::projection_input::{ProjectionInput, among};
use super::rows::{KeyColumn, ROWKEY, Rows, Windowed, constant_key};
use super::window::{WindowAssigner, Windows};
use crate::expr::types::holds_map;
use crate::expr::{Expr, Scope};
use crate::names::WINDOW_BOUNDS;
use crate::{Aggregate, Application, Cadence, Empty, Node, Op, Planner, Pseudocolumn};

impl<'a> Planner<'a> {
    /// The groups that `query` makes of `input`.
    pub(crate) fn grouped(
        &'a self,
        query: &'a Query,
        input: &Rows,
        columns: &'a Columns,
        context: QueryContext<'a>,
    ) -> Result<Grouped<'a>, Error> {
        let mut group = self.key_expressions(&query.group_by, "GROUP BY", &mut &*columns)?;
        if group.is_empty() || context.destination == Destination::Pull {
            group.push(constant_key());
        }
        let windows = query.window.as_ref().map(|w| Windows::new(w, query, input)).transpose()?;
        Ok(Grouped { planner: self, query, columns, context, group, windows, calls: Vec::new() })
    }

    /// Whether `expr` is a call, with no `OVER`, of a function of this kind.
    pub(crate) fn is_call(&self, expr: &ast::Expr, kind: FunctionKind) -> bool {
        let has_over = matches!(&expr.kind, ast::ExprKind::Analytic(call) if call.over.is_some());
        let Some((name, _)) = expr.call().filter(|_| !has_over) else { return false };
        self.catalog.functions.get(&name.text.to_uppercase()).is_some_and(|f| f.kind == kind)
    }

    /// Binds `call`, which is of an aggregate function.
    pub(crate) fn application(
        &self,
        call: &ast::Expr,
        columns: &Columns,
        scope: &mut dyn Scope,
    ) -> Result<Application, Error> {
        let (name, args) = call.call().expect("the caller has seen that it is a call");
        // In ksqlDB, `*` stands for ROWTIME, unless the function can do without an argument.
        let function = self.catalog.function(name)?;
        let counts =
            function.overloads.iter().any(|o| o.params.iter().all(|p| p.optional || p.variadic));
        let named = |text: &str| ast::Name { text: text.to_owned(), span: name.span };
        let (source, time) = (Some(named(&columns.aliases[0])), named(Pseudocolumn::Time.name()));
        let star =
            [ast::Expr { kind: ast::ExprKind::Column { source, name: time }, span: name.span }];
        let args = if args.is_empty() && !counts { &star } else { args };
        let mut applied = Application::new(self.binder().call(name, args, scope)?);
        if let ast::ExprKind::Analytic(call) = &call.kind {
            let filter = call.filter.as_ref().map(|filter| self.binder().predicate(filter, scope));
            (applied.distinct, applied.filter) = (call.distinct, filter.transpose()?);
        }
        if applied.distinct {
            applied.args = applied.args.into_iter().map(Expr::with_one_zero).collect();
        }
        if applied.distinct && applied.args.iter().any(|arg| holds_map(&arg.ty)) {
            return Err(Error::new(call.span, "DISTINCT cannot tell whether two MAPs are equal"));
        }
        Ok(applied)
    }
}

/// What the select list and `HAVING` can refer to: the group's columns, its window and aggregates.
pub(crate) struct Grouped<'a> {
    planner: &'a Planner<'a>,
    query: &'a Query,
    columns: &'a Columns,
    context: QueryContext<'a>,
    group: Vec<Expr>,
    windows: Option<Windows>,
    calls: Vec<Application>,
}

impl Grouped<'_> {
    /// How many columns identify a group.
    fn key_width(&self) -> usize {
        self.group.len() + if self.windows.is_some() { WINDOW_BOUNDS.len() } else { 0 }
    }

    fn aggregate(&mut self, call: &ast::Expr) -> Result<Expr, Error> {
        let applied = self.planner.application(call, self.columns, &mut self.columns)?;
        let merges = self.windows.as_ref().is_some_and(Windows::are_sessions) && !applied.distinct;
        if merges && !applied.call.can_merge() {
            let name = &applied.call.function.name;
            let message = format!("{name} cannot merge two groups, as session windows need");
            return Err(Error::new(call.span, message));
        }
        let ty = applied.call.returns.clone();
        Ok(Expr::column(self.key_width() + among(applied, &mut self.calls), ty))
    }

    /// The group's column that `expr` spells, if any.
    fn grouped(&mut self, expr: &ast::Expr) -> Option<Expr> {
        self.query.group_by.iter().find(|w| discriminant(&w.kind) == discriminant(&expr.kind))?;
        let bound = self.planner.binder().bind(expr, &mut self.columns).ok()?;
        let at = self.group.iter().position(|group| *group == bound && !bound.is_constant())?;
        Some(Expr::column(at, bound.ty))
    }

    fn key(&self) -> Vec<KeyColumn> {
        let column = |(at, expr): (usize, &Expr)| {
            let column = Expr::column(at, expr.ty.clone());
            let Some(written) = self.query.group_by.get(at) else {
                return KeyColumn::added(column, ROWKEY);
            };
            let mut key = KeyColumn::new(column, written.to_string());
            // A constant stays one within expressions, but on its own it can be the group's column.
            key.same.extend(expr.is_constant().then(|| expr.clone()));
            key
        };
        self.group.iter().enumerate().map(column).collect()
    }

    fn empty(&self, input: &Node) -> Empty {
        let is_all = self.query.group_by.is_empty() && self.windows.is_none();
        // A pull query is about the rows that there are, and not those that there were.
        let forgets = self.context.destination == Destination::Pull
            || self.planner.ttl(self.context).is_some();
        match (is_all, self.context.destination) {
            (true, Destination::Pull) => Empty::Given,
            (false, _) if forgets && input.kind == SourceKind::Table => Empty::Forgotten,
            _ => Empty::Stays,
        }
    }
}

impl Scope for Grouped<'_> {
    fn resolve(&mut self, expr: &ast::Expr) -> Result<Option<Expr>, Error> {
        if let Some(column) = self.grouped(expr) {
            return Ok(Some(column));
        } else if self.planner.is_call(expr, FunctionKind::Aggregate) {
            return self.aggregate(expr).map(Some);
        }
        let ast::ExprKind::Column { source, name } = &expr.kind else { return Ok(None) };
        let bound = WINDOW_BOUNDS.iter().position(|bound| *bound == name.text);
        if let Some(at) = bound.filter(|_| self.windows.is_some()) {
            source.as_ref().map(|source| self.columns.check_alias(source)).transpose()?;
            return Ok(Some(Expr::column(self.group.len() + at, SqlType::BigInt)));
        }
        self.columns.get(source.as_ref(), name)?;
        Err(Error::new(expr.span, format!("{} has no single value in a group", name.text))
            .with_hint("add it to GROUP BY, or aggregate it, as with LATEST_BY_OFFSET"))
    }
}

impl ProjectionInput for Grouped<'_> {
    fn apply(&mut self, input: Rows, _: &[&Expr]) -> Result<Rows, Error> {
        let Self { planner, query, context, .. } = *self;
        let (empty, input) = (self.empty(&input.node), input.node);
        let has_rows = (empty == Empty::Forgotten).then(|| has_rows(query.span));
        let conditions = query.having.iter().chain(&has_rows);
        let conditions = conditions.map(|condition| planner.binder().predicate(condition, self));
        let having = Expr::all(conditions.collect::<Result<_, _>>()?);

        let mut types: Vec<_> = self.group.iter().map(|expr| expr.ty.clone()).collect();
        types.resize(self.key_width(), SqlType::BigInt);
        types.extend(self.calls.iter().map(|applied| applied.call.returns.clone()));
        let cadence = match query.emit {
            Some(Emit::Final) => Cadence::Final,
            _ => planner.cadence(context, self.windows.is_some()),
        };
        let group = self.group.clone();
        let ((input, group), window) = match self.windows.as_ref().map(|windows| &windows.assigner)
        {
            None => (planner.expiring_keys(input, group, context), None),
            Some(WindowAssigner::ByTime(window)) => ((input, group), Some(window.clone())),
            Some(WindowAssigner::ByStart(bounds)) => {
                ((input, [&group, &bounds[..]].concat()), None)
            }
        };
        let (calls, key) = (self.calls.clone(), (0..self.key_width()).collect());
        let op = Op::Aggregate(Aggregate { input, group, calls, window, cadence, empty });
        let mut node = Node::new(op, SourceKind::Table, types, key);
        if let Some(having) = having {
            node = node.then(|input| Op::Filter(input, having));
        }

        let window = self.windows.as_ref().map(|&Windows { kind, kept_for, .. }| {
            let bounds = [0, 1].map(|at| node.column(self.group.len() + at));
            Windowed { kind, bounds, kept_for: Some(kept_for) }
        });
        Ok(Rows { node, key: self.key(), window })
    }
}

/// `COUNT(*) > 0`.
fn has_rows(span: ast::Span) -> ast::Expr {
    let at = |kind| Box::new(ast::Expr { kind, span });
    let name = ast::Name { text: "COUNT".to_owned(), span };
    let (count, zero) = (ast::ExprKind::Call { name, args: Vec::new() }, Value::Int(0));
    let greater = BinaryOp::Comparison(Comparison::Greater);
    *at(ast::ExprKind::Binary(at(count), greater, at(ast::ExprKind::Literal(zero))))
}
