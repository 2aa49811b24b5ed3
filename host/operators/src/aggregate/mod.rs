//! `GROUP BY`: folds rows into groups whose states live in the store.
//!
//! A [`Grouping`] turns rows into [`Move`]s: which state each row is added to, taken from or merged
//! with. The [`Accumulators`] have each function make all those moves in one call.

mod accumulators;
mod attempts;
mod auxiliary;
mod changed;
mod cleanup;
mod distinct;
mod fixed;
mod frames;
mod function;
mod grid;
mod guest;
mod members;
mod over;
mod panes;
mod range_frames;
mod row_frames;
mod session;
mod step_list;
mod table;
mod tree;
mod versions;

use std::ops::Range;

use wasmill_plan::expr::Expr;
use wasmill_plan::physical::StateRole;
use wasmill_plan::{
    Aggregate, Application, Cadence, Empty, Merging, SourceKind, Window, WindowShape,
};
use wasmill_state::{Slot, Space, Store};
use wasmill_types::row::{Packed, encode_i64};
use wasmill_types::{ArrayRef, Batch, ColumnView, Origin, RowKind, RowMeta};

pub use self::accumulators::FIRST_ARRIVAL;
pub(crate) use self::accumulators::split_result;
use self::accumulators::{Accumulators, Move};
use self::attempts::Attempts;
use self::changed::Changed;
use self::function::Retracts;
use self::grid::EpochGrid;
use self::members::Members;
pub(crate) use self::over::Over;
use self::panes::Panes;
pub(crate) use self::range_frames::without_state_mark;
use self::versions::{Before, COSTLY_STATE_BYTES, Versions};
use crate::builder::Builder;
use crate::computed::Computed;
use crate::held::Held;
use crate::key_by::split_last;
use crate::keyed::Keyed;
use crate::output_order::Position;
use crate::refresh::Refresh;
use crate::{Collector, Context, Error, Limit, Operator, TimeMoves, Watermarks, has_key};

/// How many moves one call may carry, when a row makes many and the states are small.
const MOVES_PER_CALL: usize = 1 << 16;

/// Rows wait while they weigh less than the states that the last call copied, at this many bytes a
/// row. So a state that only grows costs a constant for each row, however large it is.
const ROW_WEIGHT: usize = 64;

/// A batch with its groups and arguments worked out.
struct Rows<'a> {
    batch: &'a Batch,
    group: Vec<ColumnView<'a>>,
    /// The arguments of all the functions, one function after another.
    args: Vec<ArrayRef>,
    /// Whether each row has a value and a group, and has not been rejected.
    counts: Vec<bool>,
    /// Windows that ended by this time, grace period included, are gone.
    closed: &'a Watermarks,
}

/// What some rows do to the states.
#[derive(Default)]
struct Moves {
    moves: Vec<Move>,
    /// One row of arguments for each move.
    args: Vec<ArrayRef>,
    /// For each move, its row's number in the group, if the functions need that.
    numbers: Vec<i64>,
    /// The rows that came too late for every window, or for the whole of their frame.
    late: Vec<usize>,
}

/// The bounds of a window.
type Bounds = [i64; 2];

/// A way to assign rows to states.
trait Grouping: Send {
    /// The moves of these rows. No state is changed, since a move may yet fail.
    fn plan(&mut self, rows: &Rows, range: Range<usize>, store: &mut Store)
    -> Result<Moves, Error>;

    /// Makes whatever changes go with the last plan, whose moves have succeeded.
    fn confirm(&mut self, _: &mut Store) -> Result<(), Error> {
        Ok(())
    }

    /// Forgets some of the groups that have ended, such as windows that have closed by the round's
    /// watermark, and returns their states in the order of their ends.
    fn close(&mut self, _: &Accumulators, _: &mut Context) -> Result<Vec<(Slot, Bounds)>, Error> {
        Ok(Vec::new())
    }

    /// The key of a timer before which the next [`close`](Self::close) can close all that is due, unless
    /// it can close all.
    fn limit(&mut self, _: &Accumulators, _: &mut Context) -> Result<Option<Vec<u8>>, Error> {
        Ok(None)
    }

    /// The window of a state.
    fn bounds(&mut self, _: Slot, _: &mut Store) -> Result<Bounds, Error> {
        Ok(Bounds::default())
    }

    /// Notes that a row of this partition is in a window with this end, though it may not be planned here.
    fn expect(&mut self, _partition: i32, _end: i64) {}

    /// The most moves that a row usually makes.
    fn moves_per_row(&self) -> usize {
        1
    }
}

/// What the functions are called with, one function after another.
fn arguments(calls: &[Application]) -> impl Iterator<Item = &Expr> {
    calls.iter().flat_map(Application::expressions)
}

/// How a stream is grouped, and where in a state's key the group's columns start.
fn of_stream(
    window: Option<&Window>,
    states: Space,
    builder: &Builder,
) -> (Box<dyn Grouping>, usize) {
    let Some(&Window { shape, ref zone, grace }) = window else {
        return (Box::new(fixed::Unwindowed::new(states)), 0);
    };
    match shape {
        WindowShape::Tumbling { size } => fixed::windows(states, [size, size], zone, grace),
        WindowShape::Hopping { size, advance } => {
            fixed::windows(states, [size, advance], zone, grace)
        }
        WindowShape::Session { gap } => {
            let spaces =
                [states, builder.space(StateRole::Sessions), builder.space(StateRole::Timers)];
            (Box::new(session::Sessions::new(spaces, gap, grace)), 0)
        }
    }
}

pub(crate) fn build(plan: &Aggregate, builder: &Builder) -> Result<Box<dyn Operator>, Error> {
    let states = builder.space(StateRole::Main);
    let is_table = plan.input.kind == SourceKind::Table;
    let retracts = match plan.window {
        _ if is_table => Retracts::Any,
        Some(Window { shape: WindowShape::Session { .. }, .. }) => Retracts::Merged,
        _ => Retracts::None,
    };
    let accumulators = Accumulators::new(&plan.calls, retracts, builder)?;
    let (grouping, key_offset) = if is_table {
        let forgets = plan.empty == Empty::Forgotten;
        let members =
            builder.optional_space(StateRole::Members).map(|space| Members::new(space, forgets));
        let types = arguments(&plan.calls).map(|arg| arg.ty.clone()).collect();
        let rows = Keyed::new(
            &plan.input,
            plan.input.closes_after(&plan.group),
            builder.space(StateRole::Contributions),
        );
        (Box::new(table::Retracting::new(states, rows, types, members)) as _, 0)
    } else {
        of_stream(plan.window.as_ref(), states, builder)
    };
    Ok(Box::new(Aggregator {
        key_width: plan.group.len(),
        has_lives: plan.input.life().is_some(),
        grouping,
        panes: panes(plan, states),
        accumulators: accumulators.with_keys(plan, key_offset),
        refresh: Refresh {
            progress: builder.space(StateRole::Refresh),
            states,
            revision: builder.renewal.revision.filter(|_| plan.cadence != Cadence::Final),
        },
        only_group: (plan.empty == Empty::Given).then(|| only_group(plan, builder)).transpose()?,
        cadence: plan.cadence,
        versions: match plan.cadence {
            Cadence::EveryCommit(Merging::SameTime) => Some(Versions::new(plan)),
            _ => None,
        },
        waiting: Held::default(),
        output_per_row: 0,
        window_bytes: 0,
        changed: Changed::default(),
        closed: Watermarks::default(),
    }))
}

/// The panes from which its windows can be built, if it has such windows and nothing needs each row's own step.
fn panes(plan: &Aggregate, states: Space) -> Option<Panes> {
    let Some(Window { shape: WindowShape::Hopping { size, advance }, zone: None, grace }) =
        plan.window
    else {
        return None;
    };
    let merges = plan.calls.iter().all(|applied| applied.call.can_merge() && !applied.distinct);
    let panes = Panes::new(states, EpochGrid { size, advance }, grace);
    panes.filter(|_| merges && plan.cadence != Cadence::EveryUpdate)
}

/// The key of the group, where that is made of constants.
fn only_group(plan: &Aggregate, builder: &Builder) -> Result<Vec<u8>, Error> {
    let row = Batch { columns: Vec::new(), metas: vec![RowMeta::default()] };
    let group = Computed::new(&plan.group, builder.sandbox)?.evaluate(&row, &mut Vec::new())?;
    Ok(Packed::rows(&ColumnView::all(&group), 1).get(0).to_vec())
}

/// Its rows end with the functions' arguments, the column that tells a group's lives apart if groups
/// expire, and the group.
struct Aggregator {
    key_width: usize,
    has_lives: bool,
    grouping: Box<dyn Grouping>,
    panes: Option<Panes>,
    /// How many bytes of windows' states the last panes went into.
    window_bytes: usize,
    accumulators: Accumulators,
    refresh: Refresh,
    /// The key of its only group, if that has yet to be given, rows or no rows.
    only_group: Option<Vec<u8>>,
    cadence: Cadence,
    versions: Option<Versions>,
    waiting: Held,
    /// How many bytes the last rows emitted for each. That adds to the weight of those that wait.
    output_per_row: usize,
    changed: Changed,
    /// The watermarks by which windows were last closed.
    closed: Watermarks,
}

/// What becomes of each group's last change among some rows, where updates are merged.
#[derive(Clone, Copy)]
enum LastChange {
    /// It is reported later, unless another stands in for it by then.
    Noted,
    /// It is a version, since no later row has its time.
    Emitted,
}

impl Operator for Aggregator {
    fn push(
        &mut self,
        _: usize,
        batch: Batch,
        context: &mut Context,
        out: &mut Collector,
    ) -> Result<(), Error> {
        self.waiting.push(batch);
        if self.rows_can_wait() || self.versions_due(context).is_some() {
            return Ok(());
        }
        self.fold_waiting(context, out)
    }

    fn flush(&mut self, context: &mut Context, out: &mut Collector) -> Result<(), Error> {
        self.fold_waiting(context, out)?;
        self.report_changed(context, out)?;

        let only =
            self.only_group.take().map(|key| context.store.load_one(self.refresh.states, &key));
        let mut stale = Vec::new();
        for slot in self.refresh.next(context)?.into_iter().chain(only.transpose()?) {
            stale.push(report(slot, self.grouping.bounds(slot, context.store)?, 0));
        }
        out.emit_all(self.accumulators.report(stale, context)?);
        Ok(())
    }

    fn limit(&mut self, context: &mut Context) -> Result<Limit, Error> {
        if !context.round.conditions.flush || self.cadence != Cadence::Final {
            return Ok(Limit::NONE);
        }
        Ok(Limit { timer: self.grouping.limit(&self.accumulators, context)?, ..Limit::NONE })
    }

    fn watermark(&mut self, context: &mut Context, out: &mut Collector) -> Result<(), Error> {
        if context.round.conditions.flush {
            self.close(context, out)?;
        } else if let Some(moves) = self.versions_due(context) {
            self.give_versions(moves, context, out)?;
        }
        context.outcome.has_large_states |=
            self.accumulators.mean_state_bytes() > COSTLY_STATE_BYTES;
        let versions = self.versions.as_ref().map_or(0, Versions::held_bytes);
        context.outcome.held_bytes += self.waiting.bytes() + self.changed.bytes() + versions;
        self.accumulators.clean_up(context)
    }
}

/// What gives a group's row as it is, though no row calls for that.
fn report(slot: Slot, window: Bounds, sequence: u64) -> (Move, RowMeta) {
    (Move::keep(slot, window), RowMeta { sequence, origin: Origin::UNKNOWN, ..RowMeta::default() })
}

impl Aggregator {
    fn close(&mut self, context: &mut Context, out: &mut Collector) -> Result<(), Error> {
        self.closed.clone_from(&context.watermarks);
        let closed = self.grouping.close(&self.accumulators, context)?;
        if self.cadence == Cadence::Final {
            let reports = closed.iter().map(|&(slot, window @ [_, end])| {
                let sequence = context.sequence_at(Position::Last, |store, key| {
                    encode_i64(end, key);
                    key.extend_from_slice(store.key(slot));
                });
                report(slot, window, sequence)
            });
            let reports = reports.collect();
            out.emit_all(self.accumulators.report(reports, context)?);
        }
        closed.into_iter().try_for_each(|(slot, _)| self.accumulators.forget(slot, context.store))
    }

    /// Emits rows, unless they are versions, which wait for the flush.
    fn give(&mut self, rows: Vec<Batch>, out: &mut Collector) {
        match &mut self.versions {
            Some(versions) => versions.hold(rows),
            None => out.emit_all(rows),
        }
    }

    fn versions_due(&self, context: &Context) -> Option<TimeMoves> {
        self.versions.as_ref()?.due(context)
    }

    /// Emits all versions but those of the round's last time, whose rows go on waiting.
    fn give_versions(
        &mut self,
        TimeMoves { first, last }: TimeMoves,
        context: &mut Context,
        out: &mut Collector,
    ) -> Result<(), Error> {
        if !self.changed.is_empty() {
            let rows = self.waiting.take_before(first, context.order)?;
            let versions = self.fold(rows, LastChange::Noted, context)?;
            self.give(versions, out);
            self.report_changed(context, out)?;
        }
        let rows = self.waiting.take_before(last, context.order)?;
        out.emit_all(self.fold(rows, LastChange::Emitted, context)?);
        Ok(())
    }

    /// Emits the rows of the groups that have changed, and the versions that it has held.
    fn report_changed(&mut self, context: &mut Context, out: &mut Collector) -> Result<(), Error> {
        let changed = self.accumulators.report(self.changed.take(), context)?;
        self.give(changed, out);
        out.emit_all(self.versions.as_mut().map(Versions::take).transpose()?);
        Ok(())
    }

    fn fold_waiting(&mut self, context: &mut Context, out: &mut Collector) -> Result<(), Error> {
        let rows = self.waiting.take()?;
        let outputs = self.fold(rows, LastChange::Noted, context)?;
        self.give(outputs, out);
        Ok(())
    }

    fn rows_can_wait(&self) -> bool {
        let rows: usize = self.waiting.batches().iter().map(Batch::len).sum();
        self.cadence != Cadence::EveryUpdate
            && rows * (ROW_WEIGHT + self.output_per_row)
                < self.accumulators.bytes_copied().max(self.window_bytes)
    }

    /// Folds rows into their groups, and returns what that emits.
    fn fold(
        &mut self,
        mut batch: Batch,
        last_change: LastChange,
        context: &mut Context,
    ) -> Result<Vec<Batch>, Error> {
        if batch.is_empty() {
            return Ok(Vec::new());
        } else if !context.round.conditions.is_by_partition {
            self.closed.behind.clear();
        }
        let (batch, mut outputs) = (&mut batch, Vec::new());
        let mut counts: Vec<bool> = batch.metas.iter().map(RowMeta::has_value).collect();
        let mut group = split_last(batch, self.key_width);
        let life = split_last(batch, self.has_lives.into());
        let args = split_last(batch, self.accumulators.argument_count());
        let batch = &*batch;
        if group.iter().all(|column| column.null_count() > 0) {
            for (row, counts) in counts.iter_mut().enumerate() {
                if *counts && !has_key(&group, row) {
                    *counts = false;
                    context.reject(&batch.metas[row], "the GROUP BY key is NULL");
                }
            }
        }
        group.extend(life);
        let mut rows =
            Rows { batch, group: ColumnView::all(&group), args, counts, closed: &self.closed };

        if let Some(panes) = &self.panes {
            self.window_bytes = 0;
            let ends = rows
                .counted(0..batch.len())
                .filter_map(|row| Some((row, panes.first_end(&rows, row)?)));
            ends.for_each(|(row, end)| self.grouping.expect(rows.partition(row), end));
            panes.fold(&mut rows, &mut self.accumulators, context, |moves, store| {
                let states = moves.iter().filter_map(|next| store.get(next.slot));
                self.window_bytes += states.map(<[u8]>::len).sum::<usize>();
                if let Cadence::EveryCommit(_) = self.cadence {
                    self.changed.note(moves, &batch.metas);
                }
            })?;
        }

        let most = MOVES_PER_CALL.max(self.accumulators.bytes_copied() / ROW_WEIGHT);
        let mut attempts = Attempts::new(batch.len(), most.div_ceil(self.grouping.moves_per_row()));
        while let Some(range) = attempts.range() {
            let mut planned = self.grouping.plan(&rows, range, context.store)?;
            if self.cadence == Cadence::EveryUpdate {
                planned.moves.iter_mut().for_each(|next| next.emit = next.shows.is_some());
            } else if let (Some(versions), LastChange::Emitted) = (&mut self.versions, last_change)
            {
                versions.mark_all(&mut planned.moves, &batch.metas);
            } else if let Some(versions) = &mut self.versions {
                match versions.mark(&mut planned.moves, &batch.metas, &self.changed, context) {
                    Before::Report(groups) => {
                        let reports = groups.into_iter().filter_map(|at| self.changed.remove(at));
                        outputs.extend(self.accumulators.report(reports.collect(), context)?);
                    }
                    Before::CutAt(row) => {
                        attempts.cut_at(row);
                        continue;
                    }
                }
            }
            match self.accumulators.fold(&planned, &batch.metas, context)? {
                Ok(emitted) => {
                    self.grouping.confirm(context.store)?;
                    outputs.extend(emitted);
                    if let (Cadence::EveryCommit(_), LastChange::Noted) =
                        (self.cadence, last_change)
                    {
                        self.changed.note(&planned.moves, &batch.metas);
                    }
                    for row in planned.late {
                        context
                            .reject(&batch.metas[row], "the record is late: its window has closed");
                    }
                    attempts.succeeded();
                }
                Err(failure) => {
                    let row = failure.reject(&planned.moves, &batch.metas, context)?;
                    rows.counts[row] = false;
                    attempts.failed_at(row);
                }
            }
        }
        let bytes = outputs.iter().map(Batch::bytes).sum::<usize>();
        context.outcome.largest_bytes = context.outcome.largest_bytes.max(bytes);
        self.output_per_row = bytes / batch.len();
        Ok(outputs)
    }
}

impl Rows<'_> {
    /// The rows of `range` that count.
    fn counted(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        range.filter(|&row| self.counts[row])
    }

    /// Whether a stream's row says that its key has expired.
    fn ends_life(&self, row: usize) -> bool {
        self.batch.metas[row].kind == RowKind::Filtered
    }

    /// The time against which a row's lateness is judged.
    fn now(&self, row: usize) -> i64 {
        self.batch.metas[row].now(self.closed.of(self.partition(row)))
    }

    fn partition(&self, row: usize) -> i32 {
        self.batch.metas[row].origin.partition
    }

    /// `moves`, each with the arguments of its row.
    fn with_args(&self, moves: Vec<Move>, late: Vec<usize>) -> Result<Moves, Error> {
        let first = moves.first().map_or(0, |first| first.row);
        let args = if moves.iter().zip(first..).all(|(next, row)| next.row == row) {
            self.args.iter().map(|arg| arg.slice(first as usize, moves.len())).collect()
        } else {
            let rows: arrow_array::UInt32Array = moves.iter().map(|next| next.row).collect();
            let take = |arg| arrow_select::take::take(arg, &rows, None);
            self.args.iter().map(|arg| take(arg)).collect::<Result<_, _>>()?
        };
        Ok(Moves { moves, args, numbers: Vec::new(), late })
    }
}
