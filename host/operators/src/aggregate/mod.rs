//! `GROUP BY`: folds rows into groups whose states live in the store.
//!
//! A [`Grouping`] turns rows into [`Move`]s: which state each row is added to, taken from or merged
//! with. The [`Folder`] has each function make all those moves in one call.

mod changed;
mod fixed;
mod fold;
mod refresh;
mod session;
mod table;
mod versions;

use std::ops::Range;

use wasmill_plan::{Aggregate, Cadence, SourceKind, WindowShape};
use wasmill_state::{Slot, Store};
use wasmill_types::{ArrayRef, Batch, ColumnView, Origin, Stamp};

use self::changed::Changed;
use self::fold::{Action, Failure, Folder, Move};
use self::refresh::Refresh;
use self::versions::{Before, Versions};
use crate::computed::Computed;
use crate::held::Held;
use crate::operator::Builder;
use crate::{Error, Operator, Step, has_key};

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
    closed: i64,
}

/// What some rows do to the states.
#[derive(Default)]
struct Moves {
    moves: Vec<Move>,
    /// One row of arguments for each move.
    args: Vec<ArrayRef>,
    /// The rows that came too late for every window.
    late: Vec<usize>,
}

/// The bounds of a window.
type Bounds = [i64; 2];

/// A way to assign rows to states.
trait Grouping: Send {
    /// The moves of these rows. Nothing is changed, since a move may yet fail.
    fn plan(&mut self, rows: &Rows, range: Range<usize>, store: &mut Store)
    -> Result<Moves, Error>;

    /// Makes whatever changes go with the last plan, whose moves have succeeded.
    fn confirm(&mut self, _: &mut Store) -> Result<(), Error> {
        Ok(())
    }

    /// Forgets some of the windows that have closed by the step's watermark, and returns their
    /// states in the order of their ends.
    fn close(&mut self, _: &mut Step) -> Result<Vec<(Slot, Bounds)>, Error> {
        Ok(Vec::new())
    }

    /// The window of a state.
    fn bounds(&mut self, _: Slot, _: &mut Store) -> Result<Bounds, Error> {
        Ok(Bounds::default())
    }

    /// The most moves that a row usually makes.
    fn moves_per_row(&self) -> usize {
        1
    }
}

pub(crate) fn build(plan: &Aggregate, builder: &mut Builder) -> Result<Box<dyn Operator>, Error> {
    let input = builder.build(&plan.input)?;
    let args = || plan.calls.iter().flat_map(|applied| &applied.args);
    let states = builder.space();
    let (grouping, key_offset): (Box<dyn Grouping>, _) =
        match plan.window.map(|w| (w.shape, w.grace)) {
            None if plan.input.kind == SourceKind::Table => {
                let types = args().map(|arg| arg.ty.clone()).collect();
                (
                    Box::new(table::Retracting::new(
                        states,
                        builder.space(),
                        plan.input.key.clone(),
                        types,
                    )),
                    0,
                )
            }
            None => (Box::new(fixed::Unwindowed(states)), 0),
            Some((WindowShape::Tumbling { size }, grace)) => {
                (Box::new(fixed::Hopping::new(states, size, size, grace)), fixed::KEY_OFFSET)
            }
            Some((WindowShape::Hopping { size, advance }, grace)) => {
                (Box::new(fixed::Hopping::new(states, size, advance, grace)), fixed::KEY_OFFSET)
            }
            Some((WindowShape::Session { gap }, grace)) => (
                Box::new(session::Sessions::new(
                    [states, builder.space(), builder.space()],
                    gap,
                    grace,
                )),
                0,
            ),
        };
    Ok(Box::new(Aggregator {
        input,
        group: Computed::new(&plan.group, builder.sandbox)?,
        args: Computed::new(args(), builder.sandbox)?,
        grouping,
        folder: Folder::new(plan, key_offset, builder.sandbox)?,
        refresh: Refresh {
            progress: builder.space(),
            states,
            // A query of tables reads them again instead, and final results are final.
            revision: Some(builder.revision).filter(|_| {
                plan.input.kind == SourceKind::Stream && plan.cadence != Cadence::Final
            }),
        },
        cadence: plan.cadence,
        versions: match plan.cadence {
            Cadence::EveryCommit(Some(interval)) => Some(Versions::new(plan, interval)),
            _ => None,
        },
        waiting: Held::default(),
        output_per_row: 0,
        changed: Changed::default(),
        closed: i64::MIN,
    }))
}

struct Aggregator {
    input: Box<dyn Operator>,
    group: Computed,
    args: Computed,
    grouping: Box<dyn Grouping>,
    folder: Folder,
    refresh: Refresh,
    cadence: Cadence,
    versions: Option<Versions>,
    waiting: Held,
    /// How many bytes the last rows emitted for each. That adds to the weight of those that wait.
    output_per_row: usize,
    changed: Changed,
    /// The watermark by which windows were last closed.
    closed: i64,
}

impl Operator for Aggregator {
    fn run(&mut self, step: &mut Step) -> Result<Batch, Error> {
        self.waiting.push(self.input.run(step)?);
        let mut outputs = Vec::new();
        if !self.waiting.batches().is_empty() && (step.flush || !self.rows_can_wait()) {
            let batch = self.waiting.take()?;
            self.fold(&batch, step, &mut outputs)?;
            let bytes = outputs.iter().map(Batch::bytes).sum::<usize>();
            step.largest_bytes = step.largest_bytes.max(bytes);
            self.output_per_row = bytes / batch.len();
        }
        if step.flush {
            outputs.extend(self.folder.report(self.changed.take(), step)?);
        }
        if let Some(versions) = &mut self.versions {
            let ordered = versions.order(std::mem::take(&mut outputs), step)?;
            outputs.extend((!ordered.is_empty()).then_some(ordered));
        }
        if step.flush {
            let stamp = Stamp { origin: Origin::UNKNOWN, ..Stamp::default() };
            let report = |&(slot, window): &_| (Move::keep(slot, window), stamp);
            let mut stale = Vec::new();
            for slot in self.refresh.next(step)? {
                stale.push(report(&(slot, self.grouping.bounds(slot, step.store)?)));
            }
            outputs.extend(self.folder.report(stale, step)?);

            self.closed = step.watermark;
            let closed = self.grouping.close(step)?;
            if self.cadence == Cadence::Final {
                outputs.extend(self.folder.report(closed.iter().map(report).collect(), step)?);
            }
            closed.into_iter().for_each(|(slot, _)| step.store.delete(slot));
        }
        step.held_bytes += self.waiting.bytes() + self.changed.bytes();
        Ok(Batch::concat(outputs)?)
    }
}

impl Aggregator {
    fn rows_can_wait(&self) -> bool {
        let rows: usize = self.waiting.batches().iter().map(Batch::len).sum();
        self.cadence != Cadence::EveryUpdate
            && rows * (ROW_WEIGHT + self.output_per_row) < self.folder.bytes_copied()
    }

    fn fold(
        &mut self,
        batch: &Batch,
        step: &mut Step,
        outputs: &mut Vec<Batch>,
    ) -> Result<(), Error> {
        let mut counts: Vec<bool> = batch.stamps.iter().map(Stamp::has_value).collect();
        let mut errors = Vec::new();
        let group = self.group.evaluate(batch, &mut errors)?;
        errors.iter().for_each(|error| counts[error.row] = false);
        let args = self.args.evaluate(batch, &mut errors)?;
        step.reject_rows(&batch.stamps, errors);
        if group.iter().all(|column| column.null_count() > 0) {
            for (row, counts) in counts.iter_mut().enumerate() {
                if *counts && !has_key(&group, row) {
                    *counts = false;
                    step.reject(&batch.stamps[row], "the GROUP BY key is NULL");
                }
            }
        }
        let mut rows =
            Rows { batch, group: ColumnView::all(&group), args, counts, closed: self.closed };

        // A row that fails is rejected, and the rows before it are tried again. The size then grows
        // back, so that many failures cost no more than a few passes over the batch. If those rows
        // fail too, the function is not repeatable, and only halving keeps to that bound.
        let most = MOVES_PER_CALL.max(self.folder.bytes_copied() / ROW_WEIGHT);
        let most = most.div_ceil(self.grouping.moves_per_row());
        let (mut start, mut size, mut is_retry) = (0, most, false);
        while start < batch.len() {
            let end = batch.len().min(start + size);
            let mut planned = self.grouping.plan(&rows, start..end, step.store)?;
            if self.cadence == Cadence::EveryUpdate {
                planned.moves.iter_mut().for_each(|next| next.emit = next.shows.is_some());
            } else if let Some(versions) = &mut self.versions {
                match versions.mark(&mut planned.moves, &batch.stamps, &self.changed, step.store) {
                    Before::Report(groups) => {
                        let reports = groups.into_iter().filter_map(|at| self.changed.remove(at));
                        outputs.extend(self.folder.report(reports.collect(), step)?);
                    }
                    Before::CutAt(row) => {
                        size = row - start;
                        continue;
                    }
                }
            }
            match self.folder.fold(&planned.moves, &planned.args, &batch.stamps, step)? {
                Ok(emitted) => {
                    self.grouping.confirm(step.store)?;
                    outputs.extend(emitted);
                    if let Cadence::EveryCommit(_) = self.cadence {
                        self.changed.note(&planned.moves, &batch.stamps);
                    }
                    for row in planned.late {
                        step.reject(
                            &batch.stamps[row],
                            "the record is late: its window has closed",
                        );
                    }
                    (start, size, is_retry) = (end, most.min(size * 2), false);
                }
                Err(Failure { at, cause }) => {
                    let Move { row, action, .. } = planned.moves[at];
                    if action != Action::Add {
                        return Err(Error::Aggregate(cause, batch.stamps[row as usize].origin));
                    }
                    step.reject(&batch.stamps[row as usize], cause);
                    rows.counts[row as usize] = false;
                    let longest = if is_retry { size.div_ceil(2) } else { size };
                    (size, is_retry) = (longest.min(row as usize + 1 - start), true);
                }
            }
        }
        Ok(())
    }
}

impl Rows<'_> {
    /// The rows of `range` that count.
    fn counted(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        range.filter(|&row| self.counts[row])
    }

    /// The time against which a row's lateness is judged.
    fn now(&self, row: usize) -> i64 {
        self.batch.stamps[row].now(self.closed)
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
        Ok(Moves { moves, args, late })
    }
}
