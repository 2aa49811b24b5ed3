//! Merges a table's changes to one key within a commit.

use foldhash::{HashMap, HashMapExt};
use wasmill_plan::Merging;
use wasmill_types::Batch;

use crate::held::Held;
use crate::{Collector, Context, Error, Operator, encode_rows};

/// How many times its own size a change takes at the commit: as a stored row, as a record and on its way there.
const COPIES: usize = 3;

pub(crate) struct Coalesce {
    key: Vec<usize>,
    merging: Merging,
    held: Held,
}

impl Coalesce {
    pub(crate) fn new(key: Vec<usize>, merging: Merging) -> Self {
        Self { key, merging, held: Held::default() }
    }

    /// The changes that no later one stands in for.
    fn merge(&self, batch: Batch) -> Result<Batch, Error> {
        if batch.is_empty() {
            return Ok(batch);
        }
        let keys = encode_rows(&batch, &self.key);
        let mut kept = vec![true; batch.len()];
        let mut latest = HashMap::with_capacity(batch.len());
        for (row, meta) in batch.metas.iter().enumerate() {
            if let Some(last) = latest.insert(keys.get(row), row) {
                kept[last] =
                    self.merging == Merging::SameTime && !batch.metas[last].has_time_of(meta);
            }
        }
        Ok(batch.retain(|row, _| kept[row])?)
    }
}

impl Operator for Coalesce {
    fn push(
        &mut self,
        _: usize,
        batch: Batch,
        _: &mut Context,
        _: &mut Collector,
    ) -> Result<(), Error> {
        self.held.push(batch);
        Ok(())
    }

    fn flush(&mut self, _: &mut Context, out: &mut Collector) -> Result<(), Error> {
        let changes = self.held.take()?;
        out.emit(self.merge(changes)?);
        Ok(())
    }

    fn watermark(&mut self, context: &mut Context, out: &mut Collector) -> Result<(), Error> {
        if let (Merging::SameTime, Some(moves)) = (self.merging, context.round.time_moves) {
            let changes = self.held.take_before(moves.last, context.order)?;
            out.emit(self.merge(changes)?);
        }
        context.outcome.held_bytes += COPIES * self.held.bytes();
        Ok(())
    }
}
