//! Takes groups' states from the store to the aggregate functions and back.
//!
//! A group's stored value is its latest event time, then each function's state with its length. That
//! of a window ends with the partition of its first row, where that is known. In any other, a row from
//! the future counts at its likely time. While such a row is the group's last, the value ends with that
//! row's own time, which the result has too.

use wasmill_plan::physical::StateRole;
use wasmill_plan::{Aggregate, Application};
use wasmill_sandbox as sandbox;
use wasmill_state::{Slot, Space, Store};
use wasmill_types::row::{self, Packed, decode_i64, decode_sized, encode_i64, encode_sized};
use wasmill_types::{
    ArrayRef, Batch, ColumnBuilder, Damaged, RowKind, RowMeta, SqlType, arrow_type,
};

use super::cleanup::AuxiliaryCleanup;
use super::function::{Function, Retracts, Work};
use super::{Bounds, MOVES_PER_CALL, Moves};
use crate::builder::Builder;
use crate::time::decode_partition;
use crate::undo::Undo;
use crate::{Context, Error};

/// The number of the first row in the order of arrival. Release 0.1.0 numbered rows by the nanoseconds
/// since 1970, which stay below this until 2116.
pub const FIRST_ARRIVAL: u64 = 1 << 62;

/// The most room that is made for a group's states before they have been read.
const USUAL_STATE_BYTES: usize = 256;

/// One thing done to one group's state.
#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    pub(super) slot: Slot,
    pub(super) action: Action,
    /// The row that causes it.
    pub(super) row: u32,
    /// The group's window, if it has one.
    pub(super) window: Bounds,
    /// The change to the result table that follows it, if any.
    pub(super) shows: Option<RowKind>,
    /// Whether that change is to be given now.
    pub(super) emit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Add,
    Remove,
    /// Folds in another group, which is then deleted.
    Merge(Slot),
    /// Folds in a copy of another group, as that was before the call.
    Include(Slot),
    Keep,
}

impl Move {
    /// A move that changes the group's row.
    pub(super) fn new(slot: Slot, action: Action, row: usize, window: Bounds) -> Self {
        Self { slot, action, row: row as u32, window, shows: Some(RowKind::Value), emit: false }
    }

    /// A move that gives the group's row as it is.
    pub(super) fn keep(slot: Slot, window: Bounds) -> Self {
        Self { emit: true, ..Self::new(slot, Action::Keep, 0, window) }
    }
}

/// The first move that failed.
pub(super) struct Failure {
    pub(super) at: usize,
    pub(super) cause: String,
}

impl Failure {
    /// Rejects the row whose move it is, and returns its position. If the move does anything but add
    /// that row, the query cannot go on.
    pub(super) fn reject(
        self,
        moves: &[Move],
        metas: &[RowMeta],
        context: &mut Context,
    ) -> Result<usize, Error> {
        let Move { row, action, .. } = moves[self.at];
        let meta = &metas[row as usize];
        if action != Action::Add {
            return Err(Error::Aggregate(self.cause, meta.origin));
        }
        context.reject(meta, self.cause);
        Ok(row as usize)
    }
}

pub(super) struct Accumulators {
    functions: Vec<Function>,
    /// What the functions keep beside the states.
    auxiliary: Space,
    cleanup: AuxiliaryCleanup,
    arg_types: Vec<SqlType>,
    group_types: Vec<SqlType>,
    /// Where in a state's key the group's columns start.
    key_offset: usize,
    windowed: bool,
    /// For each slot, its position among the groups of the call that is being made.
    positions: Vec<u32>,
    bytes_copied: usize,
    mean_state_bytes: usize,
}

/// A group that a call touches.
struct Group {
    slot: Slot,
    time: i64,
    /// The own time of the row that last changed it in the call.
    last_row_time: i64,
    partition: Option<i32>,
    status: GroupStatus,
}

/// What a call has done to a group's state.
#[derive(Clone, Copy, PartialEq)]
enum GroupStatus {
    Unchanged,
    Changed,
    Merged,
}

impl Accumulators {
    /// Accumulators whose rows are the results of `calls`.
    pub(super) fn new(
        calls: &[Application],
        retracts: Retracts,
        builder: &Builder,
    ) -> Result<Self, Error> {
        let (mut functions, mut arg_types) = (Vec::new(), Vec::new());
        for (number, applied) in calls.iter().enumerate() {
            functions.push(Function::new(
                calls,
                (number, arg_types.len()),
                retracts,
                builder.sandbox,
            )?);
            arg_types.extend(applied.expressions().map(|arg| arg.ty.clone()));
        }
        let auxiliary = builder.space(StateRole::Auxiliary);
        let owners = functions.iter().filter_map(Function::auxiliary_owner);
        Ok(Self {
            cleanup: AuxiliaryCleanup::new(auxiliary, owners),
            functions,
            auxiliary,
            arg_types,
            group_types: Vec::new(),
            key_offset: 0,
            windowed: false,
            positions: Vec::new(),
            bytes_copied: 0,
            mean_state_bytes: 0,
        })
    }

    /// Has its rows start with their group and window.
    pub(super) fn with_keys(self, plan: &Aggregate, key_offset: usize) -> Self {
        let group_types = plan.group.iter().map(|expr| expr.ty.clone()).collect();
        Self { group_types, key_offset, windowed: plan.window.is_some(), ..self }
    }

    /// How many arguments the functions have together, their filters included.
    pub(super) fn argument_count(&self) -> usize {
        self.arg_types.len()
    }

    /// Deletes a group. Some of its auxiliary state may be left for [`clean_up`](Self::clean_up).
    pub(super) fn forget(&mut self, slot: Slot, store: &mut Store) -> Result<(), Error> {
        store.delete(slot);
        self.cleanup.delete(slot, store)
    }

    /// Ends a round, and at a flush deletes some more of what forgotten groups have left.
    pub(super) fn clean_up(&mut self, context: &mut Context) -> Result<(), Error> {
        self.cleanup.end_round(context)
    }

    /// Makes the group `to` a copy of the group `from`.
    pub(super) fn copy(
        &self,
        from: Slot,
        to: Slot,
        store: &mut Store,
        undo: &mut Undo,
    ) -> Result<(), Error> {
        let mut copy = |from, to, store: &mut Store| {
            let value = Option::and_then(from, |from| store.get(from)).map(<[u8]>::to_vec);
            undo.set(store, to, value.as_deref());
        };
        copy(Some(from), to, store);
        for function in &self.functions {
            function
                .auxiliary(to, store, self.auxiliary)?
                .into_iter()
                .for_each(|old| copy(None, old, store));
            let [old_prefix, prefix] =
                [from, to].map(|slot| function.auxiliary_prefix(slot, store));
            for original in function.auxiliary(from, store, self.auxiliary)? {
                let key = [&prefix, &store.key(original)[old_prefix.len()..]].concat();
                copy(Some(original), store.load_one(self.auxiliary, &key)?, store);
            }
        }
        Ok(())
    }

    /// The partition that a window belongs to, or -1 if that is not known.
    pub(super) fn partition(&self, window: Slot, store: &Store) -> Result<i32, Error> {
        let Some(mut stored) = store.get(window) else { return Ok(-1) };
        decode_i64(&mut stored)?;
        self.functions.iter().try_for_each(|_| decode_sized(&mut stored).map(drop))?;
        Ok(decode_partition(stored))
    }

    /// How many bytes of state the last call took to the functions.
    pub(super) fn bytes_copied(&self) -> usize {
        self.bytes_copied
    }

    /// How many of those a group had, on average.
    pub(super) fn mean_state_bytes(&self) -> usize {
        self.mean_state_bytes
    }

    /// The rows of moves that keep their groups, each with its metadata.
    pub(super) fn report(
        &mut self,
        reports: Vec<(Move, RowMeta)>,
        context: &mut Context,
    ) -> Result<Vec<Batch>, Error> {
        let (mut batches, bytes_copied) = (Vec::new(), self.bytes_copied);
        for reports in reports.chunks(MOVES_PER_CALL) {
            let numbered =
                (0..).zip(reports).map(|(row, &(report, meta))| (Move { row, ..report }, meta));
            let (moves, metas): (Vec<_>, Vec<_>) = numbered.unzip();
            let rows = self.fold(&self.without_args(moves), &metas, context)?;
            let fatal = |Failure { at, cause }| Error::Aggregate(cause, metas[at].origin);
            batches.extend(rows.map_err(fatal)?);
        }
        self.bytes_copied = bytes_copied;
        Ok(batches)
    }

    /// Moves that neither add nor remove a row.
    pub(super) fn without_args(&self, moves: Vec<Move>) -> Moves {
        let unused = |ty| arrow_array::new_null_array(&arrow_type(ty), moves.len());
        Moves { args: self.arg_types.iter().map(unused).collect(), moves, ..Moves::default() }
    }

    /// Makes all the moves and returns the rows that they emit, or makes none.
    pub(super) fn fold(
        &mut self,
        Moves { moves, args, numbers, .. }: &Moves,
        metas: &[RowMeta],
        context: &mut Context,
    ) -> Result<Result<Option<Batch>, Failure>, Error> {
        if moves.is_empty() {
            return Ok(Ok(None));
        }
        let (mut groups, steps) = self.number(moves);
        let slots = Vec::from_iter(groups.iter().map(|group| group.slot));
        context.store.prefetch(&slots);
        let room = self.mean_state_bytes.min(USUAL_STATE_BYTES) * groups.len();
        let new = |_| Packed::with_capacity(groups.len(), room / self.functions.len());
        let mut states = Vec::from_iter(self.functions.iter().map(new));
        for group in &mut groups {
            let Some(mut stored) = context.store.get(group.slot) else {
                states.iter_mut().for_each(|states| states.push(&[]));
                continue;
            };
            group.time = split_group(&mut stored, &mut states)?;
            if !self.windowed && group.time > context.round.conditions.latest_possible {
                group.time = 0;
            }
            group.partition = Some(decode_partition(stored));
        }
        self.bytes_copied = states.iter().map(Packed::bytes).sum();
        self.mean_state_bytes = self.bytes_copied / groups.len();

        let (mut folded, mut failures, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        let mut undo = Undo::default();
        for function in self.functions.iter_mut().filter(|function| function.takes_sequence) {
            function.guest.instance.sequence = *context.arrivals;
        }
        let mut work =
            Work { slots: &slots, steps: &steps, args, numbers, marks: Default::default() };
        for (function, states) in self.functions.iter_mut().zip(&states) {
            match function.call(
                &mut work,
                states,
                (context.store, self.auxiliary, &mut undo),
                &mut errors,
            )? {
                Ok(done) => folded.push(done),
                Err(failure) => failures.push(failure),
            }
        }
        // Only the earliest failure is sure: the later ones may be due to that row.
        if let Some(first) = failures.into_iter().min_by_key(|failure| failure.row) {
            undo.take_back(context.store);
            return Ok(Err(Failure { at: first.row, cause: first.cause }));
        }
        for error in
            errors.into_iter().filter(|error| moves[error.row].shows == Some(RowKind::Value))
        {
            context.reject(&metas[moves[error.row].row as usize], error.cause);
        }

        if moves.iter().any(|next| next.action != Action::Keep) {
            let numbered = self.functions.iter().filter(|function| function.takes_sequence);
            let next = numbered.map(|function| function.guest.instance.sequence).max();
            *context.arrivals = next.unwrap_or(*context.arrivals);
        }
        let emitted = advance(&mut groups, moves, &steps, metas, self.windowed);
        for (at, group) in groups.iter().enumerate() {
            match group.status {
                GroupStatus::Unchanged => {}
                GroupStatus::Merged => context.store.delete(group.slot),
                GroupStatus::Changed => context.store.update(group.slot, |stored| {
                    stored.clear();
                    encode_i64(group.time, stored);
                    folded.iter().for_each(|done| encode_sized(done.states.get(at), stored));
                    if let Some(partition) = group.partition.filter(|_| self.windowed) {
                        stored.extend_from_slice(&partition.to_le_bytes());
                    } else if group.last_row_time > group.time {
                        encode_i64(group.last_row_time, stored);
                    }
                }),
            }
        }
        if emitted.is_empty() {
            return Ok(Ok(None));
        }
        let mut columns = self.keys(moves.iter().filter(|next| next.emit), context)?;
        columns.extend(folded.into_iter().map(|done| done.results));
        Ok(Ok(Some(Batch { columns, metas: emitted })))
    }

    /// The groups that `moves` touch, and the moves in terms of positions among those.
    fn number(&mut self, moves: &[Move]) -> (Vec<Group>, sandbox::Steps) {
        let mut groups: Vec<Group> = Vec::new();
        let add = |slot, groups: &mut Vec<Group>| {
            groups.push(Group {
                slot,
                time: i64::MIN,
                last_row_time: i64::MIN,
                partition: None,
                status: GroupStatus::Unchanged,
            });
            groups.len() as u32 - 1
        };
        let mut position = |slot: Slot, groups: &mut Vec<Group>| {
            if slot.index() >= self.positions.len() {
                self.positions.resize(slot.index() + 1, 0);
            }
            // Positions are never cleared: one from an earlier call leads to another slot or none.
            let position = &mut self.positions[slot.index()];
            if groups.get(*position as usize).is_none_or(|group| group.slot != slot) {
                *position = add(slot, groups);
            }
            *position
        };
        let steps = moves.iter().map(|next| {
            let op = match next.action {
                Action::Add => sandbox::Op::Add,
                Action::Remove => sandbox::Op::Remove,
                Action::Merge(from) => sandbox::Op::Merge { from: position(from, &mut groups) },
                Action::Include(from) => sandbox::Op::Merge { from: add(from, &mut groups) },
                Action::Keep => sandbox::Op::Keep,
            };
            sandbox::Step { group: position(next.slot, &mut groups), op, emit: next.emit }
        });
        let steps = steps.collect();
        (groups, steps)
    }

    /// The group columns and window bounds of each move.
    fn keys<'a>(
        &self,
        moves: impl Iterator<Item = &'a Move>,
        context: &Context,
    ) -> Result<Vec<ArrayRef>, Error> {
        let bounds = if self.windowed { &[SqlType::BigInt, SqlType::BigInt][..] } else { &[] };
        let mut builders = ColumnBuilder::all(self.group_types.iter().chain(bounds));
        let (group, bounds) = builders.split_at_mut(self.group_types.len());
        for next in moves {
            row::decode(&mut &context.store.key(next.slot)[self.key_offset..], group)?;
            bounds.iter_mut().zip(next.window).for_each(|(column, bound)| column.push_i64(bound));
        }
        Ok(ColumnBuilder::finish_all(&mut builders))
    }
}

/// Reads a group's time from the front of its stored value, and adds to each function's `states` its own.
#[inline]
fn split_group(stored: &mut &[u8], states: &mut [Packed]) -> Result<i64, Damaged> {
    let time = decode_i64(stored)?;
    states
        .iter_mut()
        .try_for_each(|states| decode_sized(stored).map(|state| states.push(state)))?;
    Ok(time)
}

/// Adds to each function's `states` its own, from the stored value of a group that has no window.
/// Returns the time with which the group's row was last emitted.
pub(crate) fn split_result(mut stored: &[u8], states: &mut [Packed]) -> Result<i64, Damaged> {
    let time = split_group(&mut stored, states)?;
    if stored.len() == size_of::<i64>() { decode_i64(&mut stored) } else { Ok(time) }
}

/// Follows the groups' times through the moves, and returns the metadata of each row that is emitted.
fn advance(
    groups: &mut [Group],
    moves: &[Move],
    steps: &sandbox::Steps,
    metas: &[RowMeta],
    windowed: bool,
) -> Vec<RowMeta> {
    let mut emitted = Vec::new();
    for (next, step) in moves.iter().zip(steps.iter()) {
        let meta = &metas[next.row as usize];
        let mut partition = meta.origin.partition;
        let time = match step.op {
            sandbox::Op::Keep => None,
            sandbox::Op::Add | sandbox::Op::Remove if windowed => Some(meta.time),
            // Or one wrong clock would date all the group's later versions in the future.
            sandbox::Op::Add | sandbox::Op::Remove => Some(meta.trusted_time()),
            sandbox::Op::Merge { from } => {
                let from = &mut groups[from as usize];
                match next.action {
                    Action::Include(_) => partition = from.partition.unwrap_or(partition),
                    _ => from.status = GroupStatus::Merged,
                }
                Some(std::mem::replace(&mut from.time, i64::MIN))
            }
        };
        let group = &mut groups[step.group as usize];
        if let Some(time) = time {
            (group.time, group.status) = (group.time.max(time), GroupStatus::Changed);
            group.last_row_time = meta.time;
            group.partition.get_or_insert(partition);
        }
        if let Some(kind) = next.shows.filter(|_| next.emit) {
            // A group that has expired or been merged away has no time left but its end.
            let time = match kind {
                RowKind::Value if meta.is_future => group.time.max(meta.time),
                RowKind::Value => group.time,
                _ => next.window[1],
            };
            emitted.push(RowMeta { time, kind, ..*meta });
        }
    }
    emitted
}
