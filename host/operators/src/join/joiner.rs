//! Takes the rows of a join's two sides in the order of their sequence numbers, and pauses when they
//! have made enough pairs for one round.

use wasmill_types::{Batch, RowMeta};

use super::{Arrivals, LEFT, Pairs, RIGHT};
use crate::key_by::split_last;
use crate::{Collector, Context, Error, Limit, Operator};

/// One row that has come to a join.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) side: usize,
    /// Its position among that side's [`Arrivals`].
    pub(super) at: usize,
    pub(super) meta: RowMeta,
}

/// Whether a row has made all its pairs. If not, the matcher has stored how far it has come, if it
/// has begun, and is given the row again: in the next round, or after a restart.
#[derive(PartialEq)]
pub(super) enum Joined {
    Wholly,
    Partly,
}

/// What is particular to one [`Strategy`](wasmill_plan::Strategy).
pub(super) trait Matcher: Send {
    /// The slots of the state that some rows need. They are valid until the next flush.
    type Slots: Send;

    fn load(&mut self, sides: &[Arrivals; 2], context: &mut Context) -> Result<Self::Slots, Error>;

    /// About how many bytes of pairs a row will make. It is called for the waiting rows in order, and
    /// then [`weighed`](Self::weighed).
    fn weigh(
        &mut self,
        row: Arrival,
        sides: &[Arrivals; 2],
        slots: &Self::Slots,
        context: &mut Context,
    ) -> Result<usize, Error>;

    fn weighed(&mut self) {}

    /// As [`Operator::limit`], for its timers.
    fn timer_limit(&mut self, _: &mut Context) -> Result<Option<Vec<u8>>, Error> {
        Ok(None)
    }

    fn begin_round(&mut self, _: &mut Context) -> Result<(), Error> {
        Ok(())
    }

    /// Adds to `pairs` what follows from one row.
    fn join(
        &mut self,
        row: Arrival,
        sides: &[Arrivals; 2],
        slots: &Self::Slots,
        context: &mut Context,
        pairs: &mut Pairs,
    ) -> Result<Joined, Error>;

    fn end_round(&mut self, _: &mut Context, _: &mut Pairs) -> Result<(), Error> {
        Ok(())
    }
}

pub(super) struct Joiner<M: Matcher> {
    matcher: M,
    /// How many columns at the end of each row are what it is joined by.
    key_width: usize,
    /// The columns of each side's primary key.
    primary_keys: [Vec<usize>; 2],
    sides: [Arrivals; 2],
    /// The position of each side's first row that has not been joined.
    next: [usize; 2],
    slots: Option<M::Slots>,
    pairs: Pairs,
}

impl<M: Matcher> Joiner<M> {
    pub(super) fn new(matcher: M, plan: &wasmill_plan::Join, pairs: Pairs) -> Self {
        Self {
            matcher,
            key_width: plan.left.key.len(),
            primary_keys: [&plan.left, &plan.right].map(|side| side.node.key.clone()),
            sides: Default::default(),
            next: [0; 2],
            slots: None,
            pairs,
        }
    }

    fn take_slots(&mut self, context: &mut Context) -> Result<M::Slots, Error> {
        self.slots.take().map_or_else(|| self.matcher.load(&self.sides, context), Ok)
    }
}

/// The rows from these positions on, in order.
fn in_order(sides: &[Arrivals; 2], mut next: [usize; 2]) -> impl Iterator<Item = Arrival> {
    std::iter::from_fn(move || {
        let head = |side: usize| Some((sides[side].batch.metas.get(next[side])?, side));
        let heads = head(LEFT).into_iter().chain(head(RIGHT));
        let (&meta, side) = heads.min_by_key(|(meta, _)| meta.sequence)?;
        next[side] += 1;
        Some(Arrival { side, at: next[side] - 1, meta })
    })
}

impl<M: Matcher> Operator for Joiner<M> {
    fn push(
        &mut self,
        side: usize,
        mut batch: Batch,
        _: &mut Context,
        _: &mut Collector,
    ) -> Result<(), Error> {
        let key = split_last(&mut batch, self.key_width);
        self.sides[side] = Arrivals::new(
            batch,
            key,
            self.primary_keys[side].clone(),
            self.pairs.layouts[side].mark(),
        );
        Ok(())
    }

    fn limit(&mut self, context: &mut Context) -> Result<Limit, Error> {
        let (slots, room) = (self.take_slots(context)?, context.round.conditions.batch_bytes);
        let weigh = |row: Arrival| {
            Ok((row.meta.sequence, self.matcher.weigh(row, &self.sides, &slots, context)?))
        };
        let limit = Limit::of_rows(in_order(&self.sides, self.next).map(weigh), room)?;
        self.matcher.weighed();
        self.slots = Some(slots);
        Ok(Limit { timer: self.matcher.timer_limit(context)?, ..limit })
    }

    fn watermark(&mut self, context: &mut Context, out: &mut Collector) -> Result<(), Error> {
        let slots = self.take_slots(context)?;
        let Self { matcher, sides, next, pairs, .. } = self;
        matcher.begin_round(context)?;
        for row in in_order(sides, *next) {
            if context.stops_before(row.meta.sequence, pairs.bytes)
                || matcher.join(row, sides, &slots, context, pairs)? == Joined::Partly
            {
                context.outcome.paused_at = Some(row.meta.sequence);
                break;
            }
            next[row.side] += 1;
        }
        matcher.end_round(context, pairs)?;

        if context.outcome.paused_at.is_none() {
            (self.sides, self.next) = Default::default();
        } else if !context.round.conditions.flush {
            self.slots = Some(slots);
        }
        if !self.pairs.metas.is_empty() {
            out.emit(self.pairs.take());
        }
        Ok(())
    }
}
