//! Runs a process function: a state machine for each key, with a timer in event time.
//!
//! A round is cut into spans of event time, each of which is one [`Pass`]. A span is short enough that
//! its timers give about a batch of rows, so the operator can pause after it however far time has jumped.
//!
//! A key that has a timer also has an entry in an index by time, which is never later than the timer. An
//! entry that turns out to be early is set again, so moving a timer on costs nothing.

mod keys;
mod output;
mod pass;

use wasmill_plan::physical::StateRole;
use wasmill_sandbox::AggregateInstance;
use wasmill_state::{Space, Timers};
use wasmill_types::{Batch, SqlType};

use self::pass::Pass;
use crate::builder::Builder;
use crate::time::clocks;
use crate::{CLOSED_PER_ROUND, Collector, Context, Error, Operator};

/// The shortest span that a round starts with, in milliseconds, and the factor by which spans change.
const FIRST_SPAN: i64 = 1000;
const SPAN_FACTOR: i64 = 4;

/// The function, and where its rows and states are.
struct Function {
    instance: AggregateInstance,
    /// The types of the input's own columns. The arguments follow those, then any filter, then the key.
    input: Vec<SqlType>,
    arguments: Vec<SqlType>,
    is_filtered: bool,
    key: Vec<SqlType>,
    /// The column that tells a key's lives apart, if keys expire.
    life: Option<usize>,
    states: Space,
    timers: Timers,
}

pub(crate) struct Process {
    function: Function,
    /// The rows that it has yet to take.
    rows: Batch,
    /// How far time has come.
    reached: i64,
    span: i64,
}

impl Process {
    pub(crate) fn new(plan: &wasmill_plan::Process, builder: &Builder) -> Result<Self, Error> {
        let function = Function {
            instance: builder.sandbox.aggregate(&plan.call.call)?,
            input: plan.input.types.clone(),
            arguments: plan.call.call.params.clone(),
            is_filtered: plan.call.filter.is_some(),
            key: plan.partition.iter().map(|expr| expr.ty.clone()).collect(),
            life: plan.input.life(),
            states: builder.space(StateRole::Main),
            timers: Timers::new(builder.space(StateRole::Timers)),
        };
        Ok(Self { function, rows: Batch::default(), reached: i64::MIN, span: FIRST_SPAN })
    }
}

impl Operator for Process {
    fn push(
        &mut self,
        _: usize,
        batch: Batch,
        _: &mut Context,
        _: &mut Collector,
    ) -> Result<(), Error> {
        self.rows = batch;
        Ok(())
    }

    fn watermark(&mut self, context: &mut Context, out: &mut Collector) -> Result<(), Error> {
        let (rows, until) = (std::mem::take(&mut self.rows), context.watermarks.overall);
        let clocks = clocks(&rows.metas, [self.reached, until]);
        let (until, room) = (until.max(self.reached), context.round.conditions.batch_bytes);
        let (mut done, mut work) = (0, 0);
        self.span = FIRST_SPAN.max(self.span / SPAN_FACTOR);
        loop {
            let timers = &mut self.function.timers;
            let next_timer = timers.next_time().filter(|&time| time <= until);
            let Some(start) = next_timer.into_iter().chain(clocks.get(done).copied()).min() else {
                self.reached = until;
                return Ok(());
            };
            let next_row = rows.metas.get(done).map(|meta| meta.sequence);
            if context.stops_before(next_row.unwrap_or(0), work) {
                self.rows = rows.slice(done, rows.len() - done);
                context.outcome.paused_at = next_row;
                context.outcome.unfinished |= next_row.is_none();
                context.watermarks.hold_at(start.saturating_sub(1));
                return Ok(());
            }

            let mut end = start.saturating_add(self.span).min(until);
            let (is_cut, due) = (end < until, timers.due(context.store, end, CLOSED_PER_ROUND)?);
            // Rows must wait for the timers that the page has left out.
            let left_out = timers.next_time().filter(|&time| time <= end);
            end = left_out.unwrap_or(end);
            let count = clocks[done..]
                .partition_point(|&now| now < end || now == end && left_out.is_none());
            let next = match rows.metas.get(done + count) {
                Some(meta) => (meta.sequence, clocks[done + count]),
                None => (context.round.last_sequence, until),
            };
            let span = (rows.slice(done, count), &clocks[done..done + count]);
            let (output, weight) =
                Pass::new(&mut self.function, span, (end, next), due, context)?.run()?;
            out.emit(output);

            (done, work) = (done + count, work + weight);
            self.reached = clocks[..done].last().map_or(self.reached, |&now| now);
            if weight > room {
                self.span = (self.span / SPAN_FACTOR).max(1);
            } else if is_cut && weight < room / SPAN_FACTOR as usize {
                self.span = self.span.saturating_mul(SPAN_FACTOR);
            }
        }
    }
}
