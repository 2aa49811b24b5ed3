//! The rows of an outer join of streams that have no partner yet.
//!
//! They are under the last time at which a partner could come, their side and their key. The value
//! has the origin and columns of each such row.
//!
//! A round fetches one page of the entries that fall due. If a row's time makes more than those due,
//! the join gives the page and pauses before that row. All workers have the same ticks and the same
//! end of the page, so they pause at the same row.

use std::collections::BTreeMap;

use wasmill_state::{Slot, Space, Store};
use wasmill_types::row::{decode_i64, decode_sized, encode_i64, encode_sized, fixed};
use wasmill_types::{Damaged, Origin, RowMeta};

use super::joiner::Arrival;
use super::{LEFT, Pairs, RIGHT, oriented};
use crate::output_order::Position;
use crate::time::PartitionTimers;
use crate::{Context, Error, Watermarks};

pub(super) struct Waiting {
    space: Space,
    timers: PartitionTimers,
    /// How long after its own time a row of each side waits.
    timeouts: [i64; 2],
    /// The entries that fall due within this round, as far as they have been fetched.
    due: BTreeMap<Vec<u8>, Slot>,
    /// Those of partitions that are catching up. The round's rows may still be their partners.
    due_at_end: BTreeMap<Vec<u8>, Slot>,
    /// The key before which every worker has fetched all that is due, unless they have fetched all.
    page_end: Option<Vec<u8>>,
    /// Whether any partition is catching up, before or after the round.
    has_behind: bool,
    /// Whether pages leave out those partitions until the rows are finished. Their entries cannot go
    /// before then, and so could fill every page.
    skips_behind: bool,
    /// How far time has come among the rows, and how many of the round's ticks that takes in.
    reached: (i64, usize),
}

impl Waiting {
    pub(super) fn new(space: Space, timeouts: [i64; 2]) -> Self {
        let (due, due_at_end) = Default::default();
        Self {
            space,
            timers: PartitionTimers::new(space),
            timeouts,
            due,
            due_at_end,
            page_end: None,
            has_behind: false,
            skips_behind: false,
            reached: (i64::MIN, 0),
        }
    }

    fn entry(&self, side: usize, time: i64, key: &[u8]) -> (i64, Vec<u8>) {
        let (deadline, mut entry) = (time.saturating_add(self.timeouts[side]), Vec::new());
        encode_i64(deadline, &mut entry);
        entry.push(side as u8);
        entry.extend_from_slice(key);
        (deadline, entry)
    }

    /// The latest deadlines to fetch, given the watermarks before and after the round.
    fn passed(&self, [before, after]: [&Watermarks; 2]) -> Watermarks {
        let mut passed = after.minus(1);
        if self.skips_behind {
            passed.behind.extend(&before.behind);
            passed.behind.iter_mut().for_each(|(_, time)| *time = i64::MIN);
            passed.behind.sort_unstable();
            passed.behind.dedup();
        }
        passed
    }

    /// As [`Operator::limit`](crate::Operator::limit), given the watermarks before the round's rows.
    pub(super) fn limit(
        &mut self,
        before: &Watermarks,
        context: &mut Context,
    ) -> Result<Option<Vec<u8>>, Error> {
        let passed = self.passed([before, &context.watermarks]);
        self.timers.set_page_bytes(context.round.conditions.batch_bytes);
        self.timers.limit(context.store, &passed, partition_of)
    }

    /// Starts a round with a page of what falls due, given the watermarks before its rows.
    pub(super) fn fetch_due(
        &mut self,
        before: &Watermarks,
        context: &mut Context,
    ) -> Result<(), Error> {
        self.page_end = match context.round.is_shared {
            true => context.limit.timer.clone(),
            false => self.limit(before, context)?,
        };
        let round = [before, &context.watermarks];
        self.has_behind = round.iter().any(|it| !it.behind.is_empty());
        self.reached = (before.overall, 0);
        let (passed, page_end) = (self.passed(round), self.page_end.as_deref());
        for slot in self.timers.due(context.store, &passed, page_end, partition_of)? {
            let due = self.due_for(partition_of(context.store, slot)?, round);
            due.insert(context.store.key(slot).to_vec(), slot);
        }
        Ok(())
    }

    pub(super) fn add(
        &mut self,
        Arrival { side, meta, .. }: Arrival,
        key: &[u8],
        row: &[u8],
        before: &Watermarks,
        context: &mut Context,
    ) -> Result<(), Error> {
        let (deadline, entry) = self.entry(side, meta.time, key);
        let slot = context.store.load_one(self.space, &entry)?;
        context.store.update(slot, |rows| {
            meta.origin.encode(rows);
            encode_sized(row, rows);
        });
        let partition = partition_of(context.store, slot)?;
        if deadline < context.watermarks.of(partition) {
            self.due_for(partition, [before, &context.watermarks]).insert(entry, slot);
        } else {
            self.timers.of(partition).expect(deadline);
        }
        Ok(())
    }

    /// Where a partition's entries go that fall due, given the watermarks before and after the round.
    fn due_for(&mut self, partition: i32, round: [&Watermarks; 2]) -> &mut BTreeMap<Vec<u8>, Slot> {
        let is_behind = round.iter().any(|it| it.if_behind(partition).is_some());
        if is_behind { &mut self.due_at_end } else { &mut self.due }
    }

    /// Ends the wait of the rows of this time and key: those that equal `row`, or else all.
    pub(super) fn cancel(
        &self,
        side: usize,
        time: i64,
        key: &[u8],
        row: Option<&[u8]>,
        store: &mut Store,
    ) -> Result<(), Error> {
        let slot = store.load_one(self.space, &self.entry(side, time, key).1)?;
        let (mut rows, mut others) = (row.and(store.get(slot)).unwrap_or_default(), Vec::new());
        while !rows.is_empty() {
            let whole = rows;
            if Some(read_row(&mut rows)?.1) != row {
                others.extend_from_slice(&whole[..whole.len() - rows.len()]);
            }
        }
        store.put(slot, (!others.is_empty()).then_some(&others));
        Ok(())
    }

    /// Gives what falls due by the rows up to the one of this sequence number, whichever worker has them.
    /// It says whether that was all, which it is not if the page ends first.
    pub(super) fn release_before(
        &mut self,
        sequence: u64,
        context: &mut Context,
        pairs: &mut Pairs,
    ) -> Result<bool, Error> {
        let round = context.round;
        for tick in round.ticks[self.reached.1..].iter().take_while(|it| it.sequence <= sequence) {
            let now = self.reached.0.max(tick.time.min(context.watermarks.overall));
            self.release(now, Position::Before(tick.sequence), context, pairs)?;
            if let Some(mut page_end) = self.page_end.as_deref()
                && decode_i64(&mut page_end)? < now
            {
                self.skips_behind |= self.has_behind;
                return Ok(false);
            }
            self.reached = (now, self.reached.1 + 1);
        }
        Ok(true)
    }

    /// Gives the row of this sequence number, which has just been added, if it is due already.
    pub(super) fn release_overdue(
        &mut self,
        sequence: u64,
        context: &mut Context,
        pairs: &mut Pairs,
    ) -> Result<(), Error> {
        self.release(self.reached.0, Position::After(sequence), context, pairs)
    }

    /// Leaves the entries that have not been given to be fetched again, as a commit may come first.
    pub(super) fn put_back(&mut self, store: &mut Store) -> Result<(), Error> {
        self.due.append(&mut self.due_at_end);
        for (entry, slot) in std::mem::take(&mut self.due) {
            if store.get(slot).is_some() {
                self.timers.of(partition_of(store, slot)?).put_back(&entry)?;
            }
        }
        Ok(())
    }

    /// Gives the rest of the page, once the round's rows are finished. For the operators after this one,
    /// time has come no further than the rows that still wait.
    pub(super) fn end_round(
        &mut self,
        context: &mut Context,
        pairs: &mut Pairs,
    ) -> Result<(), Error> {
        // What a page has left out may have to go first, so that takes another page.
        if !std::mem::take(&mut self.skips_behind) {
            self.due.append(&mut self.due_at_end);
            let position = Position::AfterAll(context.round.last_sequence);
            self.release(context.watermarks.overall, position, context, pairs)?;
        }
        self.put_back(context.store)?;

        let longest = self.timeouts[LEFT].max(self.timeouts[RIGHT]);
        let passed = context.watermarks.minus(1);
        if let Some(next) = self.timers.earliest_due(&passed) {
            context.outcome.unfinished = true;
            context.watermarks.hold_at(next);
        } else if context.round.conditions.flush
            && let Some(deadline) =
                self.timers.earliest_behind(context.store, &passed, partition_of)?
        {
            context.outcome.held_since =
                context.outcome.held_since.min(deadline.saturating_sub(longest));
        }
        context.watermarks = context.watermarks.minus(longest);
        Ok(())
    }

    /// Gives, without partners, the rows of the page whose time to wait has passed by `now`.
    fn release(
        &mut self,
        now: i64,
        position: Position,
        context: &mut Context,
        pairs: &mut Pairs,
    ) -> Result<(), Error> {
        while let Some(first) = self.due.first_entry() {
            let (mut key, slot) = (first.key().as_slice(), *first.get());
            let (deadline, [side]) = (decode_i64(&mut key)?, fixed(&mut key)?);
            if deadline >= now || self.page_end.as_ref().is_some_and(|end| first.key() >= end) {
                break;
            }
            let time = deadline - self.timeouts.get(side as usize).ok_or(Damaged)?;
            let sequence =
                context.sequence_at(position, |_, out| out.extend_from_slice(first.key()));
            let rows = &mut context.store.get(slot).unwrap_or_default();
            while !rows.is_empty() {
                let (origin, row) = read_row(rows)?;
                let meta =
                    RowMeta { time, partition_time: time, sequence, origin, ..RowMeta::default() };
                pairs.push(oriented(side.into(), Some(row), None), key, meta)?;
            }
            context.store.delete(slot);
            first.remove();
        }
        Ok(())
    }
}

/// The partition that an entry belongs to, which is that of its first row.
fn partition_of(store: &mut Store, entry: Slot) -> Result<i32, Error> {
    Ok(read_row(&mut store.get(entry).unwrap_or_default())?.0.partition)
}

/// Reads a waiting row's origin and columns from the front of `rows`.
fn read_row<'a>(rows: &mut &'a [u8]) -> Result<(Origin, &'a [u8]), Damaged> {
    Ok((Origin::decode(rows)?, decode_sized(rows)?))
}
