//! A topic's latest records in memory, so that readers who keep up do not each go to the database.

use std::collections::VecDeque;

use wasmill_types::{Damaged, Records};

/// Readers who are further behind get enough from the database to be worth the visit.
const TAIL_BYTES: usize = 64 << 10;

/// Consecutive batches, each with the offset of its first record.
#[derive(Default)]
pub(super) struct Tail {
    batches: VecDeque<(i64, Records)>,
    bytes: usize,
}

impl Tail {
    /// Adds the batch that follows the last, and forgets what no longer fits.
    pub(super) fn push(&mut self, first: i64, batch: Records) {
        self.bytes += batch.as_bytes().len();
        self.batches.push_back((first, batch));
        while self.bytes > TAIL_BYTES
            && let Some((_, oldest)) = self.batches.pop_front()
        {
            self.bytes -= oldest.as_bytes().len();
        }
    }

    /// The records from the batch that starts at `from` up to the one at `end`, if it has them.
    pub(super) fn read(&self, from: i64, end: i64) -> Result<Option<Records>, Damaged> {
        let Ok(at) = self.batches.binary_search_by_key(&from, |&(first, _)| first) else {
            return Ok(None);
        };
        let mut records = Records::default();
        for (_, batch) in self.batches.range(at..).take_while(|&&(first, _)| first < end) {
            records.extend_from_bytes(batch.as_bytes())?;
        }
        Ok(Some(records))
    }
}
