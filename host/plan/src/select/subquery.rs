//! Queries in a `FROM` clause: a subquery, and the queries of a `UNION ALL`.

use wasmill_sql::Error;
use wasmill_sql::ast::{Name, Query, SourceKind};
use wasmill_types::function::common_type;
use wasmill_types::{SqlType, Value};

use super::Selection;
use super::columns::{ColumnKind, Columns, VisibleColumn};
use super::context::QueryContext;
use super::list::{Selected, check_names, named};
use super::references::ColumnReferences;
use super::rows::{KeyColumn, Rows, Unselected, Windowed};
use crate::column_checks::check_width;
use crate::expr::Expr;
use crate::names::WINDOW_BOUNDS;
use crate::{Input, Node, Op, Output, Planner, Pseudocolumn};

impl Planner<'_> {
    /// The rows of `query`, which keep its key and window whether or not it selects them.
    pub(crate) fn subquery(
        &self,
        query: &Query,
        alias: &Name,
        references: &ColumnReferences,
        context: QueryContext,
        inputs: &mut Vec<Input>,
    ) -> Result<(Rows, Columns), Error> {
        let expires = query.window.is_some() && self.ttl(context).is_some();
        let context = QueryContext { is_timed: context.is_timed || expires, ..context };
        let Selection { rows: Rows { node, mut key, window }, selected, times, .. } =
            self.inner(query, context, inputs)?;
        check_names(&selected, |_| false)?;
        window.as_ref().map_or(Ok(()), |window| check_bounds(&selected, window))?;
        let mut outputs =
            Vec::from_iter(selected.iter().map(|item| Output::from(item.expr.clone())));
        let mut visible = Vec::from_iter(selected.iter().enumerate().map(|(at, item)| {
            let column = Expr::column(at, item.expr.ty.clone());
            VisibleColumn {
                is_time: times.contains(&item.expr),
                ..shown(alias, &item.name, ColumnKind::Value, column)
            }
        }));
        // Carries a part of the key along, in the column that selects it or else in one of its own.
        let mut carry = |value: Output| {
            let at = outputs.iter().position(|output| output.expr == value.expr);
            let (at, ty) = (at.unwrap_or(outputs.len()), value.expr.ty.clone());
            outputs.splice(at..outputs.len().min(at + 1), [value]);
            Expr::column(at, ty)
        };

        let selecting = |expr: &Expr| {
            let places = selected.iter().enumerate().filter(|(_, item)| item.expr == *expr);
            Vec::from_iter(places.map(|(at, _)| Expr::column(at, expr.ty.clone())))
        };
        for column in &mut key {
            let unsure = std::mem::take(&mut column.unsure);
            let same = column.same.iter().filter(|expr| !unsure.contains(expr));
            column.same = same.flat_map(selecting).collect();
        }
        if node.kind == SourceKind::Stream && window.is_none() {
            key = key.into_iter().filter(|c| !c.same.is_empty()).map(KeyColumn::optional).collect();
        }
        for column in &mut key {
            column.value.expr = carry(column.value.clone());
        }
        let window = window.map(|window| Windowed {
            bounds: window.bounds.map(|expr| carry(Output { expr, from_key: true })),
            ..window
        });
        let bounds = window.iter().flat_map(|window| &window.bounds);
        for (name, bound) in WINDOW_BOUNDS.into_iter().zip(bounds.clone()) {
            if named(name, &selected).is_none() {
                visible.push(shown(alias, name, ColumnKind::WindowBound, bound.clone()));
            }
        }

        let identity = key.iter().map(|column| &column.value.expr).chain(bounds);
        let mut node = node.project(outputs, identity.filter_map(Expr::as_column).collect());
        if expires {
            node = self.expiring_rows(node, context);
        }
        let time = Pseudocolumn::Time.name();
        if references.has(time, ColumnKind::Pseudo)
            && visible.iter().all(|column| column.name != time)
        {
            node = node.adding([SqlType::BigInt], Op::Time);
            let column = shown(alias, time, ColumnKind::Pseudo, node.column(node.types.len() - 1));
            visible.push(VisibleColumn { is_time: node.kind == SourceKind::Stream, ..column });
        }
        Ok((Rows { node, key, window }, Columns { aliases: vec![alias.text.clone()], visible }))
    }

    /// The rows of all the `queries`, under the first one's names. A stream has that one's key too.
    pub(crate) fn union(
        &self,
        queries: &[Query],
        alias: &Name,
        context: QueryContext,
        inputs: &mut Vec<Input>,
    ) -> Result<(Rows, Columns), Error> {
        let context = QueryContext { is_timed: true, ..context };
        let branches = queries.iter().map(|query| self.inner(query, context, inputs));
        let branches: Vec<_> = branches.collect::<Result<_, _>>()?;
        let (first, mut types) = (&branches[0], common_types(&branches, queries)?);
        check_names(&first.selected, |_| false)?;
        let (kind, width) = (first.rows.node.kind, types.len());

        let column = |at: usize| Expr::column(at, types[at].clone());
        let visible = Vec::from_iter(first.selected.iter().enumerate().map(|(at, item)| {
            let is_time = branches.iter().all(|b| b.times.contains(&b.selected[at].expr));
            VisibleColumn { is_time, ..shown(alias, &item.name, ColumnKind::Value, column(at)) }
        }));
        let mut key = Vec::new();
        if kind == SourceKind::Stream {
            for own in &first.rows.key {
                let selected = first.selected.iter().position(|item| own.same.contains(&item.expr));
                let Some(at) = selected else { continue };
                key.push(KeyColumn::new(column(at), visible[at].name.clone()).optional());
            }
        } else {
            // Two tables may have equal keys, so a row is identified by its branch and that one's key.
            let nodes = branches.iter().map(|branch| &branch.rows.node);
            types.push(SqlType::BigInt);
            types.extend(nodes.flat_map(|node| node.key.iter().map(|&at| node.types[at].clone())));
            check_width(types.len(), alias.span)?;
            key.extend((width..types.len()).map(|at| KeyColumn {
                unselected: Unselected::Refused(
                    "a UNION ALL of tables has none: add GROUP BY".into(),
                ),
                ..KeyColumn::new(Expr::column(at, types[at].clone()), String::new())
            }));
        }

        let identity = Vec::from_iter(width..types.len());
        let mut next_key = width + 1;
        let project = |(number, Selection { rows: Rows { node, .. }, selected, .. }): (i64, _)| {
            let widened =
                selected.into_iter().zip(&types).filter_map(|(item, ty)| item.expr.cast(ty));
            let nulls = types[width..].iter().map(|ty| Expr::literal(Value::Null, ty.clone()));
            let mut values = Vec::from_iter(widened.chain(nulls));
            if kind == SourceKind::Table {
                values[width] = Expr::big_int(number);
                values.splice(
                    next_key..next_key + node.key.len(),
                    node.key.iter().map(|&at| node.column(at)),
                );
                next_key += node.key.len();
            }
            let output = |(at, expr)| Output { expr, from_key: at >= width };
            node.project(values.into_iter().enumerate().map(output).collect(), identity.clone())
        };
        let op = Op::Union((0..).zip(branches).map(project).collect());
        let rows = Rows { node: Node::new(op, kind, types, identity), key, window: None };
        Ok((rows, Columns { aliases: vec![alias.text.clone()], visible }))
    }

    fn inner(
        &self,
        query: &Query,
        context: QueryContext,
        inputs: &mut Vec<Input>,
    ) -> Result<Selection, Error> {
        let first = inputs.len();
        let selection = self.selection(query, context, inputs)?;
        let is_table = selection.rows.node.kind == SourceKind::Table;
        inputs[first..].iter_mut().for_each(|input| input.feeds_table |= is_table);
        Ok(selection)
    }
}

/// Refuses a column that has the name of a window's bound, and another value.
fn check_bounds(selected: &[Selected], window: &Windowed) -> Result<(), Error> {
    let mut bounds = WINDOW_BOUNDS.into_iter().zip(&window.bounds);
    let other =
        bounds.find_map(|(name, bound)| named(name, selected).filter(|it| it.expr != *bound));
    other.map_or(Ok(()), |Selected { name, span, .. }| {
        Err(Error::new(*span, format!("{name} names a bound of these rows' window"))
            .with_hint("give it another name with AS"))
    })
}

fn shown(alias: &Name, name: &str, kind: ColumnKind, column: Expr) -> VisibleColumn {
    let (source, name) = (Some(alias.text.clone()), name.to_owned());
    VisibleColumn { source, name, kind, expr: Some(column), is_time: false }
}

/// The type that holds each column of all the branches of a union.
fn common_types(branches: &[Selection], queries: &[Query]) -> Result<Vec<SqlType>, Error> {
    let first = &branches[0];
    let mut types = Vec::from_iter(first.selected.iter().map(|item| item.expr.ty.clone()));
    for (branch, query) in branches.iter().zip(queries) {
        if branch.rows.node.kind != first.rows.node.kind {
            return Err(Error::new(query.span, "UNION ALL cannot mix a stream and a table"));
        } else if branch.selected.len() != types.len() {
            let (own, before) = (branch.selected.len(), types.len());
            let message = format!("this query has {own} columns, and the one before it {before}");
            return Err(Error::new(query.span, message));
        }
        for (ty, item) in types.iter_mut().zip(&branch.selected) {
            *ty = common_type(ty, &item.expr.ty).ok_or_else(|| {
                let message = format!("this {} does not fit with the {ty} before it", item.expr.ty);
                Error::new(item.span, message).with_hint("CAST one of them")
            })?;
        }
    }
    Ok(types)
}
