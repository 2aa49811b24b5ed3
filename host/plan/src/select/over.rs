//! Plans the calls with `OVER`: in the order of arrival where that serves, or else as a ranking.

use wasmill_sql::Error;
use wasmill_sql::ast::{Frame, FrameUnit, SourceKind};
use wasmill_types::SqlType;

use super::context::QueryContext;
use super::outputs::Outputs;
use super::over_call::{OverCall, OverFunction};
use super::projection_input::among;
use super::rows::{Rows, constant_key};
use crate::expr::Expr;
use crate::{Application, Lag, Node, Op, Over, Planner, Reorder};

impl Planner<'_> {
    /// Computes `calls` on `rows`, whose event time is in the columns `times`, and sets their results.
    /// A process function is left to [`process`](Self::process).
    pub(crate) fn over(
        &self,
        mut rows: Rows,
        calls: &mut [OverCall],
        outputs: &Outputs,
        times: &[Expr],
        context: QueryContext,
    ) -> Result<Rows, Error> {
        let is_stream = rows.node.kind == SourceKind::Stream;
        let is_by_time = |call: &OverCall| matches!(&call.order[..], [only] if !only.descending && times.contains(&only.expr));
        let (mut by_arrival, mut ranking) = (Vec::new(), None);
        // A function that is not a ranking is refused first, as it may be why there is a ranking.
        calls.sort_by_key(OverCall::is_ranking);
        for call in calls {
            let limit =
                self.last_rank(&call.result, outputs, context).filter(|_| call.is_ranking());
            let makes_table = call.shares_ranks() || context.ranks_into_table && limit.is_some();
            if is_stream && is_by_time(call) && !makes_table {
                by_arrival.push(call);
            } else if !call.is_ranking() {
                let message = match is_stream {
                    true => "this function needs ORDER BY ROWTIME in its OVER",
                    false => "a table's rows have no order in time, which this function needs",
                };
                return Err(Error::new(call.span, message));
            } else if ranking.is_some() {
                return Err(Error::new(call.span, "a SELECT can rank its rows in only one way")
                    .with_hint("put the other in a subquery"));
            } else {
                ranking = Some((call, limit));
            }
        }

        if let Some((call, _)) = &ranking
            && (call.grace.is_some() || by_arrival.iter().any(|it| it.is_process()))
        {
            let message = "a ranking has no GRACE PERIOD, and no process function beside it";
            return Err(Error::new(call.span, message).with_hint("put those in a subquery"));
        }
        rows.node = in_time_order(rows.node, &by_arrival)?;
        by_arrival.retain(|call| !call.is_process());
        while let Some(first) = by_arrival.first() {
            let (partition, key, frame) = (first.partition.clone(), first.key(), first.frame());
            let alike =
                |call: &mut &mut OverCall| call.partition == partition && call.frame() == frame;
            let calls = Vec::from_iter(by_arrival.extract_if(.., alike));
            // Stored queries have one state for all the calls whose frames reach from the start to
            // the current row, so those go by time only if they all ask for it.
            let is_range = calls.iter().all(|call| call.is_range);
            let unit = if is_range { FrameUnit::Milliseconds } else { FrameUnit::Rows };
            let frame = frame.map(|frame| Frame { unit, ..frame });
            let (input, partition) = self.expiring_keys(rows.node, key, context);
            rows.node = look_back(input, partition, frame, calls);
        }
        match ranking {
            Some((call, limit)) => self.rank(rows, call, limit, times, context),
            None => Ok(rows),
        }
    }
}

/// The rows after the grace period of `calls`, if any has one. It holds for them all.
fn in_time_order(input: Node, calls: &[&mut OverCall]) -> Result<Node, Error> {
    let mut waiting = calls.iter().filter_map(|call| Some((call.grace?, call)));
    let Some((grace, first)) = waiting.next() else { return Ok(input) };
    if let Some((_, other)) = waiting.find(|(other, _)| *other != grace) {
        return Err(Error::new(other.span, "a SELECT can have only one GRACE PERIOD"));
    }
    let is_shared = calls.iter().all(|call| call.partition == first.partition);
    let partition = if is_shared { first.key() } else { vec![constant_key()] };
    Ok(input.then(|input| Op::Reorder(Reorder { input, partition, grace })))
}

/// The node that computes `calls`: aggregates of `frame` if there is one, and otherwise the others.
fn look_back(
    input: Node,
    partition: Vec<Expr>,
    frame: Option<Frame>,
    all: Vec<&mut OverCall>,
) -> Node {
    let (first, mut calls, mut values) = (input.types.len(), Vec::new(), Vec::new());
    for call in all {
        let at = match &call.function {
            OverFunction::Aggregate(applied, _) => among(Application::clone(applied), &mut calls),
            OverFunction::Lag(value, offset) => 1 + among((value.clone(), *offset), &mut values),
            OverFunction::RowNumber | OverFunction::Rank | OverFunction::Process(_) => 0,
        };
        call.result = Expr::column(first + at, call.result.ty.clone());
    }
    match frame {
        Some(frame) => {
            let types = Vec::from_iter(calls.iter().map(|applied| applied.call.returns.clone()));
            input.adding(types, |input| Op::Over(Over { input, partition, frame, calls }))
        }
        None => {
            let types = values.iter().map(|(value, _)| value.ty.clone());
            let types = Vec::from_iter([SqlType::BigInt].into_iter().chain(types));
            input.adding(types, |input| Op::Lag(Lag { input, partition, values }))
        }
    }
}
