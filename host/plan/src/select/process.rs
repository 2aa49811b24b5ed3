//! Plans the call of a process function, whose rows take the place of its input's.

use wasmill_sql::Error;
use wasmill_types::SqlType;

use super::columns::Columns;
use super::context::QueryContext;
use super::outputs::Outputs;
use super::over_call::{OverCall, OverFunction};
use super::rows::Rows;
use crate::expr::Expr;
use crate::{Application, Op, Planner, Process, Pseudocolumn};

/// Expressions of the input that a timer's row has a value for, each with the column that holds that.
#[derive(Default)]
pub(crate) struct Restored(Vec<(Expr, Expr)>);

impl Restored {
    fn apply(&self, expr: &mut Expr) {
        self.0.iter().for_each(|(old, new)| expr.replace(old, new));
    }

    pub(crate) fn apply_to_outputs(&self, Outputs { selected, qualify, order }: &mut Outputs) {
        let selected = selected.iter_mut().map(|item| &mut item.expr);
        let all = selected.chain(qualify).chain(order.iter_mut().map(|key| &mut key.expr));
        all.for_each(|expr| self.apply(expr));
    }
}

impl Planner<'_> {
    /// Runs the process function among `calls` on `rows`, if there is one, and sets its result. `times`
    /// are the columns that hold the event time.
    pub(crate) fn process(
        &self,
        mut rows: Rows,
        calls: &mut [OverCall],
        (columns, times): (&Columns, &mut Vec<Expr>),
        context: QueryContext,
    ) -> Result<(Rows, Restored), Error> {
        let mut processes = calls.iter_mut().filter(|call| call.is_process());
        let (Some(only), second) = (processes.next(), processes.next()) else {
            return Ok((rows, Restored::default()));
        };
        if let Some(second) = second {
            return Err(Error::new(second.span, "a SELECT can call only one process function")
                .with_hint("give each a SELECT of its own, and combine them with UNION ALL"));
        }
        let OverFunction::Process(call) = &only.function else { unreachable!("it was picked so") };
        let (input, partition) = self.expiring_keys(rows.node, only.key(), context);
        let (first, call) = (input.types.len(), Application::clone(call));
        let added = partition.iter().map(|it| it.ty.clone()).chain([call.call.returns.clone()]);
        let added = Vec::from_iter(added);
        rows.node = input.adding(added, |input| Op::Process(Process { input, partition, call }));
        only.result = rows.node.column(rows.node.types.len() - 1);

        let keys = only.partition.iter().cloned().zip(rows.node.columns(first));
        let mut restored = Vec::from_iter(keys.filter(|(key, _)| !key.is_constant()));
        // A join's key has a column of its own, and one for each side.
        for key in &rows.key {
            let sure = key.same.iter().filter(|expr| !key.unsure.contains(expr));
            let known = restored.iter().find(|(old, _)| sure.clone().any(|expr| expr == old));
            if let Some((_, new)) = known.cloned() {
                let equals = sure.chain([&key.value.expr]).filter(|expr| expr.ty == new.ty);
                restored.extend(equals.map(|expr| (expr.clone(), new.clone())));
            }
        }
        // Or `a` would be replaced within `a + b`, which would then not be found.
        restored.sort_by_key(|(key, _)| key.as_column().is_some());
        let row_time = columns.visible.iter().find(|it| it.name == Pseudocolumn::Time.name());
        times.clear();
        if let Some(time) = row_time.filter(|_| !columns.is_join()).and_then(|it| it.expr.clone()) {
            rows.node = rows.node.adding([SqlType::BigInt], Op::Time);
            times.push(rows.node.column(rows.node.types.len() - 1));
            restored.push((time, times[0].clone()));
        }
        let restored = Restored(restored);
        for key in &mut rows.key {
            let all = [&mut key.value.expr].into_iter().chain(&mut key.same).chain(&mut key.unsure);
            all.for_each(|expr| restored.apply(expr));
        }
        Ok((rows, restored))
    }
}
