//! The headers of the records that are on their way through a task.
//!
//! An output record has the headers of the input record that caused it. Operators carry only that
//! record's sequence number, so headers cost nothing where there are none.

use wasmill_operators::{Decoded, FUTURE_HEADER};
use wasmill_state::Store;
use wasmill_types::row::Packed;
use wasmill_types::{Headers, Origin, Records, RowMeta};

use super::in_flight::RowDetail;
use crate::Error;

/// The headers of each of `rows`, which were decoded from `records`, or nothing if none has any.
/// The mark of a row from the future is left out, as it is about that one record.
pub(super) fn of_rows(records: &Records, rows: &Decoded) -> Packed {
    let mut headers = Packed::default();
    if rows.has_headers {
        let mut offsets = rows.metas().iter().map(|meta| meta.origin.offset).peekable();
        let decoded = records.iter().filter(|record| offsets.next_if_eq(&record.offset).is_some());
        let mut buffer = Vec::new();
        for record in decoded {
            let passed_on = record.headers.iter().filter(|(name, _)| *name != FUTURE_HEADER);
            headers.push(Headers::pack(passed_on, &mut buffer).as_bytes());
        }
    }
    headers
}

/// The headers of the rows that the operators have had since they were last flushed.
#[derive(Default)]
pub struct HeadersInFlight {
    sequences: Vec<u64>,
    headers: Packed,
}

impl HeadersInFlight {
    pub(super) fn add(&mut self, sequence: u64, headers: &[u8]) {
        self.sequences.push(sequence);
        self.headers.push(headers);
    }

    /// The headers of a row. One that stands for no one record has none.
    pub fn of(&self, meta: &RowMeta) -> Headers<'_> {
        let at = self.sequences.binary_search(&meta.sequence).ok();
        let at = at.filter(|_| meta.origin != Origin::UNKNOWN);
        at.map(|at| Headers::from_bytes(self.headers.get(at))).unwrap_or_default()
    }

    /// A copy that has what these rows need.
    pub(crate) fn only(&self, rows: &[RowMeta]) -> Self {
        let mut only = Self::default();
        if !self.sequences.is_empty() {
            let mut needed = Vec::from_iter(
                rows.iter().filter_map(|it| self.sequences.binary_search(&it.sequence).ok()),
            );
            needed.sort_unstable();
            needed.dedup();
            needed.into_iter().for_each(|at| only.add(self.sequences[at], self.headers.get(at)));
        }
        only
    }

    /// Stores those of a fragment if it `has_rows_in_flight` across a commit.
    pub(super) fn save(
        &self,
        store: &mut Store,
        fragment: usize,
        has_rows_in_flight: bool,
    ) -> Result<(), Error> {
        let entries = self.sequences.iter().copied().zip(self.headers.iter());
        RowDetail::Headers.save(store, fragment, entries.take_while(|_| has_rows_in_flight))
    }

    pub(super) fn load(store: &mut Store, fragment: usize) -> Result<Self, Error> {
        let (entries, mut all) = (RowDetail::Headers.load(store, fragment)?, Self::default());
        entries.into_iter().for_each(|(sequence, headers)| all.add(sequence, headers));
        Ok(all)
    }

    pub(super) fn bytes(&self) -> usize {
        self.headers.bytes() + 2 * size_of_val(self.sequences.as_slice())
    }
}
