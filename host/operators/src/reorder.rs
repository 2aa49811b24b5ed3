//! The `GRACE PERIOD` of an `OVER`: holds each row until time is that far past it, and then gives the rows
//! in the order of their times.
//!
//! A row that waits is stored under its time, its number in the order of arrival and its partition. The
//! value is its own time if it is from the future, its origin and its columns.

use wasmill_plan::physical::StateRole;
use wasmill_state::{Space, Store, Timers};
use wasmill_types::row::{self, decode_i64, encode_i64};
use wasmill_types::{Batch, ColumnBuilder, Origin, RowLayouts, RowMeta, SqlType};

use crate::builder::Builder;
use crate::key_by::split_last;
use crate::time::clocks;
use crate::{CLOSED_PER_ROUND, Collector, Conditions, Context, Error, Operator, encode_rows};

const LATE: &str = "the record is late: the GRACE PERIOD of its OVER has passed";

pub(crate) struct Reorder {
    types: Vec<SqlType>,
    layouts: RowLayouts,
    key_width: usize,
    grace: i64,
    space: Space,
    waiting: Timers,
    /// The watermark before the round's rows.
    reached: i64,
    /// Those rows, until the round's watermark.
    rows: Batch,
}

impl Reorder {
    pub(crate) fn new(plan: &wasmill_plan::Reorder, builder: &Builder) -> Self {
        let space = builder.space(StateRole::Timers);
        Self {
            types: plan.input.types.clone(),
            layouts: plan.input.layouts.clone(),
            key_width: plan.partition.len(),
            grace: plan.grace,
            space,
            waiting: Timers::new(space),
            reached: i64::MIN,
            rows: Batch::default(),
        }
    }

    /// Takes a page of the stored rows up to this time out of the store.
    fn take_due(&mut self, until: i64, context: &mut Context) -> Result<Batch, Error> {
        let (store, bytes) = (&mut *context.store, context.round.conditions.batch_bytes);
        let (mut columns, mut metas) = (ColumnBuilder::all(&self.types), Vec::new());
        for slot in self.waiting.due_within(store, until, 4 * CLOSED_PER_ROUND, bytes)? {
            let mut stored = store.get(slot).unwrap_or_default();
            let (partition_time, time) =
                (decode_i64(&mut store.key(slot))?, decode_i64(&mut stored)?);
            let origin = Origin::decode(&mut stored)?;
            self.layouts.decode(stored, &mut columns)?;
            let is_future = time != partition_time;
            metas.push(RowMeta { time, partition_time, origin, is_future, ..RowMeta::default() });
            store.delete(slot);
        }
        Ok(Batch { columns: ColumnBuilder::finish_all(&mut columns), metas })
    }

    /// Stores rows that end with their partition. The first has the number `arrival`.
    fn hold(&mut self, rows: &Batch, arrival: u64, store: &mut Store) -> Result<(), Error> {
        let all = Vec::from_iter(0..rows.columns.len());
        let (own, key) = all.split_at(self.types.len());
        let (values, partitions) = (encode_rows(rows, own), encode_rows(rows, key));
        let mut keys = row::Packed::default();
        for ((meta, partition), arrival) in rows.metas.iter().zip(partitions.iter()).zip(arrival..)
        {
            self.waiting.expect(meta.trusted_time());
            keys.push_with(|key| {
                encode_i64(meta.trusted_time(), key);
                key.extend_from_slice(&arrival.to_be_bytes());
                key.extend_from_slice(partition);
            });
        }
        for (at, slot) in store.load(self.space, keys.iter())?.into_iter().enumerate() {
            store.update(slot, |stored| {
                encode_i64(rows.metas[at].time, stored);
                rows.metas[at].origin.encode(stored);
                stored.extend(self.layouts.mark());
                stored.extend_from_slice(values.get(at));
            });
        }
        Ok(())
    }

    /// Whether a row is further behind its own partition than the grace period allows. One that is only
    /// behind other partitions, as after a silence, is given at once.
    fn is_late(&self, meta: &RowMeta) -> bool {
        let now = if meta.is_interleaved { self.reached } else { meta.partition_time };
        meta.trusted_time().saturating_add(self.grace) < now
    }
}

impl Operator for Reorder {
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
        let (mut rows, watermark) = (std::mem::take(&mut self.rows), context.watermarks.overall);
        let Conditions { ended, follows_unfinished, .. } = context.round.conditions;
        let has_all_rows = ended && !follows_unfinished;
        if !has_all_rows {
            context.watermarks = context.watermarks.minus(self.grace);
        }
        let mut until = if has_all_rows { i64::MAX } else { context.watermarks.overall };
        let stored = self.take_due(until, context)?;
        if let Some(next) = self.waiting.next_time().filter(|&next| next <= until) {
            (until, context.outcome.unfinished) = (next - 1, true);
            context.watermarks.hold_at(until);
        }

        // Each row that is given: its time, whether it is one of the round's, and its position there.
        let mut due =
            Vec::from_iter((0..).zip(&stored.metas).map(|(at, it)| (it.partition_time, 0, at)));
        let mut held = Vec::new();
        for (at, meta) in rows.metas.iter().enumerate().filter(|(_, meta)| meta.has_value()) {
            match meta.trusted_time() {
                _ if self.is_late(meta) => context.reject(meta, LATE),
                time if time <= until => due.push((time, 1, at)),
                _ => held.push(at as u32),
            }
        }
        if !held.is_empty() {
            let first = std::mem::replace(context.arrivals, *context.arrivals + held.len() as u64);
            self.hold(&rows.take(held)?, first, context.store)?;
        }
        let clocks = clocks(&rows.metas, [self.reached, watermark]);
        self.reached = watermark;
        if due.is_empty() {
            return Ok(());
        }

        due.sort_unstable();
        let mut given = stored;
        if !rows.is_empty() {
            split_last(&mut rows, self.key_width);
            let order = Vec::from_iter(due.iter().map(|&(_, batch, at)| (batch, at)));
            given = Batch::interleave(&[&given, &rows], &order)?;
        }
        // A row leaves with the first one that shows that its wait is over.
        let mut cause = 0;
        for (meta, (time, is_new, at)) in given.metas.iter_mut().zip(due) {
            cause = cause.max(is_new * at);
            cause += clocks[cause..].partition_point(|&now| now < time.saturating_add(self.grace));
            meta.sequence =
                rows.metas.get(cause).map_or(context.round.last_sequence, |it| it.sequence);
            (meta.partition_time, meta.likely_after, meta.is_interleaved) = (time, 0, false);
        }
        out.emit(given);
        Ok(())
    }
}
