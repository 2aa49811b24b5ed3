//! Rows that an operator keeps from one round to a later one.

use wasmill_types::{Batch, RowMeta};

use crate::{Error, OutputOrder};

#[derive(Default)]
pub(crate) struct Held {
    batches: Vec<Batch>,
    bytes: usize,
}

impl Held {
    pub(crate) fn push(&mut self, batch: Batch) {
        if !batch.is_empty() {
            self.bytes += batch.bytes();
            self.batches.push(batch);
        }
    }

    pub(crate) fn batches(&self) -> &[Batch] {
        &self.batches
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// All the rows, in the order in which they came.
    pub(crate) fn take(&mut self) -> Result<Batch, Error> {
        Ok(Batch::concat(self.take_batches())?)
    }

    /// The rows that came before any with this sequence number or a later one. A row that has an entry in
    /// `order` counts by the number that it will leave the stage with, as it does on a single worker.
    pub(crate) fn take_before(
        &mut self,
        sequence: u64,
        order: &OutputOrder,
    ) -> Result<Batch, Error> {
        // An entry's index is above every sequence number, so most rows need only the first test.
        let stays = |meta: &RowMeta| meta.sequence >= sequence && order.sequence(meta) >= sequence;
        let mut before = Self::default();
        for mut batch in self.take_batches() {
            match batch.metas.iter().position(stays) {
                _ if !self.batches.is_empty() => self.push(batch),
                Some(count) => {
                    self.push(batch.split_off(count)?);
                    before.push(batch);
                }
                None => before.push(batch),
            }
        }
        before.take()
    }

    pub(crate) fn take_batches(&mut self) -> Vec<Batch> {
        std::mem::take(self).batches
    }
}
