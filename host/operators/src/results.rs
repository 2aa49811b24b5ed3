//! The current rows of a table, which its query keeps and pull queries read.
//!
//! A row is stored under its key columns and window bounds, as its time and its other columns.

use foldhash::{HashSet, HashSetExt};
use wasmill_plan::Node;
use wasmill_plan::physical::StateRole;
use wasmill_state::{Store, Timers};
use wasmill_types::row::{self, decode_i64, encode_i64};
use wasmill_types::{Batch, ColumnBuilder, ColumnView, Damaged, Origin, RowKind, RowMeta};

use crate::builder::Builder;
use crate::spaces::RESULTS;
use crate::{CLOSED_PER_ROUND, Collector, Context, Error, Operator, decode_key, encode_rows};

pub(crate) fn value_columns(width: usize, key: &[usize]) -> Vec<usize> {
    (0..width).filter(|at| !key.contains(at)).collect()
}

/// Appends what is stored for one row of a table's value columns.
#[inline]
pub(crate) fn encode_result(
    time: i64,
    mark: Option<u8>,
    values: &[ColumnView],
    row: usize,
    out: &mut Vec<u8>,
) {
    encode_i64(time, out);
    out.extend(mark);
    row::encode(values, row, out);
}

/// Stores a table's changes, and passes on those that change it.
pub(crate) struct Materialize {
    key: Vec<usize>,
    values: Vec<usize>,
    /// What tells the present layout of those from earlier ones.
    mark: Option<u8>,
    /// How long after its end a window is kept.
    kept_for: Option<i64>,
    timers: Timers,
}

impl Materialize {
    pub(crate) fn new(node: &Node, kept_for: Option<i64>, builder: &Builder) -> Self {
        let (key, values) = (node.key.clone(), value_columns(node.types.len(), &node.key));
        let mark = node.children()[0].layouts.mark();
        Self { key, values, mark, kept_for, timers: Timers::new(builder.space(StateRole::Timers)) }
    }

    fn store(&mut self, batch: Batch, context: &mut Context) -> Result<Batch, Error> {
        let keys = encode_rows(&batch, &self.key);
        let values = ColumnView::all(self.values.iter().map(|&at| &batch.columns[at]));
        let set = |store: &mut Store, slot, row: usize| {
            store.update(slot, |stored| {
                stored.clear();
                encode_result(batch.metas[row].time, self.mark, &values, row, stored);
            });
        };
        if self.kept_for.is_none() && batch.metas.iter().all(RowMeta::has_value) {
            // Only each key's last row matters, and none of those that it had.
            let (slots, store) = (context.store.reserve(RESULTS, keys.iter()), &mut *context.store);
            let mut seen = HashSet::with_capacity(slots.len());
            let last = slots.into_iter().enumerate().rev().filter(|&(_, slot)| seen.insert(slot));
            last.for_each(|(row, slot)| set(store, slot, row));
            return Ok(batch);
        }

        let slots = context.store.load(RESULTS, keys.iter())?;
        let mut changes = vec![true; batch.len()];
        for (row, (&slot, meta)) in slots.iter().zip(&batch.metas).enumerate() {
            let existed = context.store.get(slot).is_some();
            if meta.has_value() {
                set(context.store, slot, row);
            } else {
                context.store.delete(slot);
                changes[row] = existed || meta.kind == RowKind::Tombstone;
            }
            if self.kept_for.is_some() && existed != meta.has_value() {
                let key = keys.get(row);
                let end = decode_i64(&mut &key[key.len() - size_of::<i64>()..])?;
                match existed {
                    true => self.timers.cancel(context.store, end, key)?,
                    false => self.timers.set(context.store, end, key)?,
                }
            }
        }
        Ok(batch.retain(|row, _| changes[row])?)
    }

    fn expire(&mut self, kept_for: i64, context: &mut Context) -> Result<(), Error> {
        let ended = context.watermarks.overall.saturating_sub(kept_for).saturating_sub(1);
        let timers = self.timers.due(context.store, ended, CLOSED_PER_ROUND)?;
        let rows = Timers::load(context.store, RESULTS, &timers)?;
        rows.into_iter().chain(timers).for_each(|slot| context.store.delete(slot));
        context.outcome.unfinished |= self.timers.is_due(ended);
        Ok(())
    }
}

impl Operator for Materialize {
    fn push(
        &mut self,
        _: usize,
        batch: Batch,
        context: &mut Context,
        out: &mut Collector,
    ) -> Result<(), Error> {
        out.emit(self.store(batch, context)?);
        Ok(())
    }

    fn watermark(&mut self, context: &mut Context, _: &mut Collector) -> Result<(), Error> {
        let kept_for = self.kept_for.filter(|_| context.round.conditions.flush);
        kept_for.map_or(Ok(()), |kept_for| self.expire(kept_for, context))
    }
}

/// The changes that give these keys their stored values, or delete them as of those values' times. They
/// are rows of `root`.
pub fn changes<'a>(
    root: &Node,
    stored: impl IntoIterator<Item = (RowKind, &'a [u8], &'a [u8])>,
) -> Result<Batch, Damaged> {
    let (mut builders, mut metas) = (ColumnBuilder::all(&root.types), Vec::new());
    let values = value_columns(root.types.len(), &root.key);
    for (kind, key, mut value) in stored {
        let (time, origin) = (decode_i64(&mut value)?, Origin::UNKNOWN);
        metas.push(RowMeta { time, origin, kind, ..RowMeta::default() });
        decode_key(key, &root.key, &mut builders)?;
        match kind {
            RowKind::Value => decode_key(value, &values, &mut builders)?,
            _ => values.iter().for_each(|&at| builders[at].push_null()),
        }
    }
    Ok(Batch { columns: ColumnBuilder::finish_all(&mut builders), metas })
}
