//! Joins the events of two streams that are near in time.

use std::collections::BTreeMap;

use wasmill_plan::Within;
use wasmill_state::{Slot, Space, Store, Timers};
use wasmill_types::row::{decode_i64, decode_sized, encode_i64, encode_sized, fixed};
use wasmill_types::{Damaged, Origin, Stamp};

use super::buffer::Buffer;
use super::condition::Condition;
use super::{Arrivals, KEYLESS, LEFT, Matcher, Pairs, RIGHT, in_order, oriented};
use crate::{Error, Step};

/// How long late rows are still joined when there is no `GRACE PERIOD`.
const DEFAULT_GRACE: i64 = 24 * 60 * 60 * 1000;

pub(super) struct StreamStream {
    buffers: [Buffer; 2],
    /// How far after its own time a row of each side finds partners.
    reach: [i64; 2],
    /// How long after its own time a row is kept.
    retention: i64,
    /// Whether each side's rows are kept when they find no partner.
    keeps: [bool; 2],
    condition: Option<Condition>,
    /// With a grace period, such rows wait until no partner can come. Without, they go at once.
    waiting: Option<Waiting>,
    /// The watermark as of the last step.
    watermark: i64,
    sequence: u64,
}

impl StreamStream {
    pub(super) fn new(
        within: Within,
        keeps: [bool; 2],
        condition: Option<Condition>,
        mut space: impl FnMut() -> Space,
    ) -> Self {
        let Within { before, after, grace } = within;
        let window = before.saturating_add(after);
        let buffers = [Buffer::new(window, &mut space), Buffer::new(window, &mut space)];
        let reach = [after, before];
        let waiting = grace.filter(|_| keeps.contains(&true)).map(|grace| {
            let (space, patience) = (space(), reach.map(|reach| reach.saturating_add(grace)));
            Waiting { space, timers: Timers::new(space), patience, due: BTreeMap::new() }
        });
        let retention = window.saturating_add(grace.unwrap_or(DEFAULT_GRACE));
        Self {
            buffers,
            reach,
            retention,
            keeps,
            condition,
            waiting,
            watermark: i64::MIN,
            sequence: 0,
        }
    }

    /// For each row of a side: the head that it goes to, and those of its first and last partners.
    fn load_heads(
        &self,
        side: usize,
        arrivals: &Arrivals,
        store: &mut Store,
    ) -> Result<[Vec<Slot>; 3], Error> {
        let other = 1 - side;
        let mut load = |buffer: usize, shift: i64| {
            let times = arrivals.batch.stamps.iter().map(|stamp| stamp.time.saturating_add(shift));
            self.buffers[buffer].load(store, times.zip(arrivals.keys.iter()))
        };
        Ok([load(side, 0)?, load(other, -self.reach[other])?, load(other, self.reach[side])?])
    }
}

impl Matcher for StreamStream {
    fn join(
        &mut self,
        sides: &[Arrivals; 2],
        step: &mut Step,
        pairs: &mut Pairs,
    ) -> Result<(), Error> {
        let [left, right] =
            [LEFT, RIGHT].map(|side| self.load_heads(side, &sides[side], step.store));
        let heads = [left?, right?];
        let has_rows = sides.iter().any(|side| !side.batch.is_empty());
        let fetched_to = match &mut self.waiting {
            Some(waiting) => waiting.fetch_due(step, has_rows)?,
            None => step.watermark,
        };

        let mut reached = self.watermark;
        for (side, at, stamp) in in_order(sides) {
            let (Some(row), key, other) = (sides[side].row(at), sides[side].keys.get(at), 1 - side)
            else {
                continue;
            };
            let now = stamp.now(self.watermark);
            let horizon = now.saturating_sub(self.retention);
            self.sequence = stamp.sequence;
            reached = reached.max(now.min(step.watermark));
            if let Some(waiting) = &mut self.waiting {
                waiting.release(reached, self.sequence, step.store, pairs)?;
            }

            let (keyless, mut partners) = (sides[side].is_keyless(at), Vec::new());
            if stamp.time < horizon {
                step.reject(&stamp, "the record is late: the join's window for it has closed");
                continue;
            } else if !keyless {
                let earliest = stamp.time.saturating_sub(self.reach[other]).max(horizon);
                let times = earliest..=stamp.time.saturating_add(self.reach[side]);
                let [own, first, last] = heads[side].each_ref().map(|heads| heads[at]);
                let mut found = self.buffers[other].find(step.store, [first, last], times)?;
                let (pair, mut errors) =
                    (|partner| oriented(side, Some(row), Some(partner)), Vec::new());
                if let Some(condition) = &mut self.condition {
                    condition.retain(
                        &mut found,
                        |&(_, partner)| pair(partner),
                        key,
                        &mut errors,
                    )?;
                }
                for (time, partner) in found {
                    pairs.push(
                        pair(partner),
                        key,
                        Stamp { time: time.max(stamp.time), ..stamp },
                    )?;
                    partners.push((time, self.condition.as_ref().map(|_| partner.to_vec())));
                }
                errors.into_iter().take(1).for_each(|error| step.reject(&stamp, error.cause));
                self.buffers[side].add(step.store, own, stamp.time, row)?;
            }

            match &mut self.waiting {
                Some(waiting) if !partners.is_empty() && self.keeps[other] => {
                    partners.dedup();
                    partners.iter().try_for_each(|(time, row)| {
                        waiting.cancel(other, *time, key, row.as_deref(), step.store)
                    })?;
                }
                _ if !partners.is_empty() => {}
                Some(waiting) if self.keeps[side] && !keyless => {
                    waiting.add(side, stamp, key, row, step)?;
                    waiting.release(reached, self.sequence, step.store, pairs)?;
                }
                _ if self.keeps[side] => pairs.push(oriented(side, Some(row), None), key, stamp)?,
                _ if keyless => step.reject(&stamp, KEYLESS),
                _ => {}
            }
        }

        self.watermark = step.watermark;
        if step.flush {
            let horizon = step.watermark.saturating_sub(self.retention);
            for buffer in &mut self.buffers {
                step.unfinished |= buffer.expire(step.store, horizon)?;
            }
        }
        if let Some(waiting) = &mut self.waiting {
            waiting.release(step.watermark, self.sequence, step.store, pairs)?;
            // For the operators after this one, time has come no further than the rows that wait.
            step.watermark =
                fetched_to.saturating_sub(waiting.patience[LEFT].max(waiting.patience[RIGHT]));
        }
        Ok(())
    }
}

/// The rows of an outer join that have no partner yet.
///
/// They are under the last time at which a partner could come, their side and their key. The value
/// has the origin and columns of each such row.
struct Waiting {
    space: Space,
    timers: Timers,
    /// How long after its own time a row of each side waits.
    patience: [i64; 2],
    /// The entries that fall due within this step.
    due: BTreeMap<Vec<u8>, Slot>,
}

impl Waiting {
    fn entry(&self, side: usize, time: i64, key: &[u8]) -> (i64, Vec<u8>) {
        let (deadline, mut entry) = (time.saturating_add(self.patience[side]), Vec::new());
        encode_i64(deadline, &mut entry);
        entry.push(side as u8);
        entry.extend_from_slice(key);
        (deadline, entry)
    }

    /// Returns the time before which it has fetched all. Unless the step `has_rows`, which must
    /// come in order with these, it leaves to later steps what is too much for one.
    fn fetch_due(&mut self, step: &mut Step, has_rows: bool) -> Result<i64, Error> {
        let passed = step.watermark.saturating_sub(1);
        while self.timers.is_due(passed) {
            let due = self.timers.due(step.store, passed, crate::CLOSED_PER_STEP)?;
            self.due.extend(due.into_iter().map(|slot| (step.store.key(slot).to_vec(), slot)));
            if let Some(last) = self.due.keys().next_back()
                && !has_rows
                && self.timers.is_due(passed)
            {
                step.unfinished = true;
                return Ok(decode_i64(&mut last.as_slice())?);
            }
        }
        Ok(step.watermark)
    }

    fn add(
        &mut self,
        side: usize,
        stamp: Stamp,
        key: &[u8],
        row: &[u8],
        step: &mut Step,
    ) -> Result<(), Error> {
        let (deadline, entry) = self.entry(side, stamp.time, key);
        let slot = step.store.load_one(self.space, &entry)?;
        step.store.update(slot, |rows| {
            let Origin { input, partition, offset } = stamp.origin;
            rows.extend_from_slice(&input.to_le_bytes());
            rows.extend_from_slice(&partition.to_le_bytes());
            rows.extend_from_slice(&offset.to_le_bytes());
            encode_sized(row, rows);
        });
        if deadline < step.watermark {
            self.due.insert(entry, slot);
        } else {
            self.timers.expect(deadline);
        }
        Ok(())
    }

    /// Ends the wait of the rows of this time and key: those that equal `row`, or else all.
    fn cancel(
        &mut self,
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

    /// Gives, without partners, the rows whose time to wait has passed by `now`.
    fn release(
        &mut self,
        now: i64,
        sequence: u64,
        store: &mut Store,
        pairs: &mut Pairs,
    ) -> Result<(), Damaged> {
        while let Some(first) = self.due.first_entry() {
            let (mut key, slot) = (first.key().as_slice(), *first.get());
            let (deadline, [side]) = (decode_i64(&mut key)?, fixed(&mut key)?);
            if deadline >= now {
                break;
            }
            let time = deadline - self.patience.get(side as usize).ok_or(Damaged)?;
            let rows = &mut store.get(slot).unwrap_or_default();
            while !rows.is_empty() {
                let (origin, row) = read_row(rows)?;
                let stamp =
                    Stamp { time, partition_time: time, sequence, origin, ..Stamp::default() };
                pairs.push(oriented(side.into(), Some(row), None), key, stamp)?;
            }
            store.delete(slot);
            first.remove();
        }
        Ok(())
    }
}

/// Reads a waiting row's origin and columns from the front of `rows`.
fn read_row<'a>(rows: &mut &'a [u8]) -> Result<(Origin, &'a [u8]), Damaged> {
    let origin = Origin {
        input: u16::from_le_bytes(fixed(rows)?),
        partition: i32::from_le_bytes(fixed(rows)?),
        offset: i64::from_le_bytes(fixed(rows)?),
    };
    Ok((origin, decode_sized(rows)?))
}
