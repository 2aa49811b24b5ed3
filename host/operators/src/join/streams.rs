//! Joins the events of two streams that are near in time.

use std::ops::RangeInclusive;

use wasmill_plan::Within;
use wasmill_plan::physical::StateRole;
use wasmill_state::Slot;
use wasmill_types::RowMeta;

use super::buffer::{Buffer, ROW_FRAMING};
use super::condition::Condition;
use super::cursors::Cursors;
use super::joiner::{Arrival, Joined, Matcher};
use super::partner_sizes::PartnerSizes;
use super::waiting::Waiting;
use super::{Arrivals, KEYLESS, LEFT, Pairs, RIGHT, oriented};
use crate::builder::Builder;
use crate::{Context, Error, Watermarks};

pub(super) struct StreamStream {
    buffers: [Buffer; 2],
    cursors: Cursors,
    /// How far after its own time a row of each side finds partners.
    reach: [i64; 2],
    /// How long after its own time a row is kept.
    retention: i64,
    /// Whether each side's rows are kept when they find no partner.
    keeps: [bool; 2],
    condition: Option<Condition>,
    /// With a grace period, such rows wait until no partner can come. Without, they go at once.
    waiting: Option<Waiting>,
    /// The watermarks before the rows that it has now.
    watermarks: Watermarks,
    /// How many bytes each side's rows have lately had when stored.
    row_bytes: [usize; 2],
    /// There are some while rows are being weighed.
    sizes: Option<PartnerSizes>,
}

/// For each row of a side: the head that it goes to, and those of its first and last partners.
type Heads = [Vec<Slot>; 3];

impl StreamStream {
    pub(super) fn new(
        within: Within,
        keeps: [bool; 2],
        condition: Option<Condition>,
        builder: &Builder,
    ) -> Self {
        use StateRole::{Left, LeftChunks, Right, RightChunks, Unmatched};
        let Within { before, after, grace } = within;
        let (window, reach) = (before.saturating_add(after), [after, before]);
        let buffer = |roles: [_; 2]| Buffer::new(window, roles.map(|role| builder.space(role)));
        let waiting =
            |(space, grace)| Waiting::new(space, reach.map(|it| it.saturating_add(grace)));
        Self {
            buffers: [[Left, LeftChunks], [Right, RightChunks]].map(buffer),
            cursors: Cursors::new(builder.space(LeftChunks)),
            reach,
            retention: window.saturating_add(grace.unwrap_or(wasmill_plan::DEFAULT_JOIN_GRACE)),
            keeps,
            condition,
            waiting: builder.optional_space(Unmatched).zip(grace).map(waiting),
            watermarks: Watermarks::default(),
            row_bytes: [ROW_FRAMING; 2],
            sizes: None,
        }
    }

    /// The times of a row's partners, unless it is too late to have any.
    fn partner_times(&self, Arrival { side, meta, .. }: Arrival) -> Option<RangeInclusive<i64>> {
        let now = meta.now(self.watermarks.of(meta.origin.partition));
        let horizon = now.saturating_sub(self.retention);
        let earliest = meta.time.saturating_sub(self.reach[1 - side]).max(horizon);
        (meta.time >= horizon).then(|| earliest..=meta.time.saturating_add(self.reach[side]))
    }

    /// Pairs a row with its partners, and says whether it has any, unless it pauses before the last.
    fn pair(
        &mut self,
        (Arrival { side, meta, .. }, row, key): (Arrival, &[u8], &[u8]),
        heads: [Slot; 2],
        times: RangeInclusive<i64>,
        context: &mut Context,
        pairs: &mut Pairs,
    ) -> Result<Option<bool>, Error> {
        let (other, room) = (1 - side, context.round.conditions.batch_bytes);
        let most = room.div_ceil(row.len() + size_of::<RowMeta>());
        let (mut cursor, mut errors) = (self.cursors.take(key, context.store)?, Vec::new());
        loop {
            let page = self.buffers[other].find(context.store, heads, &times, cursor.chunk)?;
            let (is_cut, mut found) = (page.rows.len() > cursor.row + most, page.rows);
            found.truncate(cursor.row + most);
            found.drain(..cursor.row.min(found.len()));

            let pair = |partner| oriented(side, Some(row), Some(partner));
            if let Some(condition) = &mut self.condition {
                condition.retain(&mut found, |&(_, partner)| pair(partner), key, &mut errors)?;
            }
            cursor.has_partners |= !found.is_empty();
            let (ends_waits, mut met) = (self.waiting.is_some() && self.keeps[other], Vec::new());
            for (time, partner) in found {
                pairs.push(pair(partner), key, RowMeta { time: time.max(meta.time), ..meta })?;
                met.extend(
                    ends_waits.then(|| (time, self.condition.as_ref().map(|_| partner.to_vec()))),
                );
            }
            let next_chunk = page.next_chunk;
            met.dedup();
            if let Some(waiting) = &self.waiting {
                for (time, row) in met {
                    waiting.cancel(other, time, key, row.as_deref(), context.store)?;
                }
            }

            let is_done = !is_cut && next_chunk.is_none();
            (cursor.chunk, cursor.row) = match next_chunk.filter(|_| !is_cut) {
                Some(next) => (next, 0),
                None => (cursor.chunk, cursor.row + most),
            };
            if is_done || context.may_pause_in(meta.sequence) {
                errors.into_iter().take(1).for_each(|error| context.reject(&meta, error.cause));
                if !is_done {
                    self.cursors.put(key, cursor, context.store)?;
                }
                return Ok(is_done.then_some(cursor.has_partners));
            }
        }
    }
}

impl Matcher for StreamStream {
    type Slots = [Heads; 2];

    fn load(&mut self, sides: &[Arrivals; 2], context: &mut Context) -> Result<[Heads; 2], Error> {
        if !context.round.conditions.is_by_partition {
            self.watermarks.behind.clear();
        }
        self.cursors.check(context.store)?;
        let mut load = |side: usize| {
            let (arrivals, other) = (&sides[side], 1 - side);
            if let Some(average) = arrivals.rows.bytes().checked_div(arrivals.rows.len()) {
                self.row_bytes[side] = ROW_FRAMING + average;
            }
            let mut load = |buffer: usize, shift: i64| {
                let times = arrivals.batch.metas.iter().map(|it| it.time.saturating_add(shift));
                self.buffers[buffer].load(context.store, times.zip(arrivals.keys.iter()))
            };
            Ok::<_, Error>([
                load(side, 0)?,
                load(other, -self.reach[other])?,
                load(other, self.reach[side])?,
            ])
        };
        Ok([load(LEFT)?, load(RIGHT)?])
    }

    fn weigh(
        &mut self,
        arrival: Arrival,
        sides: &[Arrivals; 2],
        heads: &[Heads; 2],
        context: &mut Context,
    ) -> Result<usize, Error> {
        let Arrival { side, at, .. } = arrival;
        let Some((row, times)) = sides[side].row(at).zip(self.partner_times(arrival)) else {
            return Ok(0);
        };
        let ([own, first, last], other) = (heads[side].each_ref().map(|it| it[at]), 1 - side);
        let sizes = self.sizes.get_or_insert_with(|| {
            let partners = heads.each_ref().map(|[_, first, last]| [&first[..], &last[..]]);
            PartnerSizes::new(context.store, partners)
        });
        let room = context.round.conditions.batch_bytes;
        let stored = match sizes.stored(side, at) {
            Some(bytes) => bytes,
            None => self.buffers[other].weigh(context.store, [first, last], &times, room)?,
        };
        let partners = stored + sizes.added([first, last]);
        sizes.add(own, ROW_FRAMING + row.len());
        Ok(partners + partners / self.row_bytes[other] * (row.len() + size_of::<RowMeta>()))
    }

    fn weighed(&mut self) {
        self.sizes = None;
    }

    fn timer_limit(&mut self, context: &mut Context) -> Result<Option<Vec<u8>>, Error> {
        self.waiting.as_mut().map_or(Ok(None), |waiting| waiting.limit(&self.watermarks, context))
    }

    fn begin_round(&mut self, context: &mut Context) -> Result<(), Error> {
        self.waiting.as_mut().map_or(Ok(()), |waiting| waiting.fetch_due(&self.watermarks, context))
    }

    fn join(
        &mut self,
        arrival: Arrival,
        sides: &[Arrivals; 2],
        heads: &[Heads; 2],
        context: &mut Context,
        pairs: &mut Pairs,
    ) -> Result<Joined, Error> {
        let Arrival { side, at, meta } = arrival;
        let Some(row) = sides[side].row(at) else { return Ok(Joined::Wholly) };
        let (key, keyless) = (sides[side].keys.get(at), sides[side].is_keyless(at));
        if let Some(waiting) = &mut self.waiting
            && !waiting.release_before(meta.sequence, context, pairs)?
        {
            return Ok(Joined::Partly);
        }
        let Some(times) = self.partner_times(arrival) else {
            context.reject(&meta, "the record is late: the join's window for it has closed");
            return Ok(Joined::Wholly);
        };

        if !keyless {
            let [own, first, last] = heads[side].each_ref().map(|heads| heads[at]);
            let paired = self.pair((arrival, row, key), [first, last], times, context, pairs)?;
            let Some(has_partners) = paired else { return Ok(Joined::Partly) };
            self.buffers[side].add(context.store, own, &meta, row)?;
            if has_partners {
                return Ok(Joined::Wholly);
            }
        }
        match &mut self.waiting {
            Some(waiting) if self.keeps[side] && !keyless => {
                waiting.add(arrival, key, row, &self.watermarks, context)?;
                waiting.release_overdue(meta.sequence, context, pairs)?;
            }
            _ if self.keeps[side] => pairs.push(oriented(side, Some(row), None), key, meta)?,
            _ if keyless => context.reject(&meta, KEYLESS),
            _ => {}
        }
        Ok(Joined::Wholly)
    }

    fn end_round(&mut self, context: &mut Context, pairs: &mut Pairs) -> Result<(), Error> {
        // Another worker may have paused where this one has no more rows.
        let last_row = context.outcome.paused_at.filter(|_| !context.round.is_shared);
        let last_row = last_row.map_or(context.limit.last_row, |paused_at| paused_at - 1);
        let is_released = match &mut self.waiting {
            Some(waiting) => waiting.release_before(last_row, context, pairs)?,
            None => true,
        };
        if last_row <= context.round.last_sequence || !is_released {
            context.outcome.is_cut_short = true;
            return self.waiting.as_mut().map_or(Ok(()), |it| it.put_back(context.store));
        }

        self.watermarks.clone_from(&context.watermarks);
        if context.round.conditions.flush {
            let horizon = context.watermarks.minus(self.retention);
            let room = context.round.conditions.batch_bytes;
            for buffer in &mut self.buffers {
                context.outcome.unfinished |= buffer.expire(context.store, &horizon, room)?;
            }
        }
        self.waiting.as_mut().map_or(Ok(()), |waiting| waiting.end_round(context, pairs))
    }
}
