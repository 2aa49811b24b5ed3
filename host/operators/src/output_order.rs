//! Merges the outputs of a stage's workers into the order in which one worker would emit them.
//!
//! Most rows go by the sequence number of the row that caused them. One that no row of its worker
//! caused has an entry in that worker's [`OutputOrder`], and in its sequence number the entry's index.

use wasmill_types::row::Packed;

use wasmill_types::{Batch, RowMeta};

/// The bit of a sequence number that makes the rest an index.
const INDEX: u64 = 1 << 63;
/// The rank of a worker that has no more rows.
const ENDED: u64 = u64::MAX;

/// Where a row goes among those that a stage's input rows cause.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Position {
    /// Before what the row of this sequence number causes.
    Before(u64),
    /// After it.
    After(u64),
    /// After all of a round, whose last row has this sequence number.
    AfterAll(u64),
    /// At the end of a flush.
    Last,
}

impl Position {
    /// The sequence number that a row at this position leaves its stage with.
    pub(crate) fn sequence(self) -> u64 {
        match self {
            Self::Before(sequence) | Self::After(sequence) | Self::AfterAll(sequence) => sequence,
            Self::Last => 0,
        }
    }

    /// A number that sorts as positions do. The rows that an input row causes have 4n + 1.
    fn rank(self) -> u64 {
        match self {
            Self::Before(sequence) => 4 * sequence,
            Self::After(sequence) => 4 * sequence + 2,
            Self::AfterAll(sequence) => 4 * sequence + 3,
            Self::Last => ENDED - 1,
        }
    }
}

/// The positions and keys of the rows that one worker has emitted since its last flush.
#[derive(Default)]
pub struct OutputOrder {
    positions: Vec<Position>,
    keys: Packed,
}

impl OutputOrder {
    pub(crate) fn note(&mut self, position: Position, key: impl FnOnce(&mut Vec<u8>)) -> u64 {
        self.positions.push(position);
        self.keys.push_with(key);
        INDEX | (self.positions.len() - 1) as u64
    }

    #[inline]
    fn sort_key(&self, sequence: u64) -> (u64, &[u8]) {
        match sequence.checked_sub(INDEX) {
            None => (4 * sequence + 1, &[]),
            Some(at) => (self.positions[at as usize].rank(), self.keys.get(at as usize)),
        }
    }

    /// The order of the rows that the workers have emitted, each as its worker and its position there.
    pub fn merge(outputs: &[(&Self, &Batch)]) -> Vec<(usize, usize)> {
        let count = outputs.iter().map(|(_, batch)| batch.len()).sum();
        let key = |worker: usize, row: usize| {
            let (order, batch) = outputs[worker];
            batch.metas.get(row).map(|meta| order.sort_key(meta.sequence))
        };
        // Each worker's next row, and the rank of its position. Keys are compared only on a tie.
        let rank = |worker, row| key(worker, row).map_or(ENDED, |(rank, _)| rank);
        let mut heads = Vec::from_iter((0..outputs.len()).map(|worker| (rank(worker, 0), 0)));
        let mut rows = Vec::with_capacity(count);
        for _ in 0..count {
            let mut first = 0;
            for (worker, &(rank, row)) in heads.iter().enumerate().skip(1) {
                let (least, least_row) = heads[first];
                let is_tie_won = rank == least && key(worker, row) < key(first, least_row);
                first = std::hint::select_unpredictable(rank < least || is_tie_won, worker, first);
            }
            let row = heads[first].1;
            rows.push((first, row));
            heads[first] = (rank(first, row + 1), row + 1);
        }
        rows
    }

    /// The sequence number that a row of this worker leaves its stage with.
    #[inline]
    pub(crate) fn sequence(&self, meta: &RowMeta) -> u64 {
        let entry = meta.sequence.checked_sub(INDEX);
        entry.map_or(meta.sequence, |at| self.positions[at as usize].sequence())
    }

    /// Gives a row that this worker has emitted the sequence number that it leaves its stage with.
    #[inline]
    pub fn restore(&self, meta: &mut RowMeta) {
        meta.sequence = self.sequence(meta);
    }
}
