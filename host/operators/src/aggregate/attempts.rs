//! Cuts a batch into the ranges of rows that the functions are called with.
//!
//! A row that fails is rejected, and the rows before it are tried again. The size then grows back, so
//! that many failures cost no more than a few passes over the batch. If those rows fail too, the
//! function is not repeatable, and only halving keeps to that bound.

use std::ops::Range;

pub(super) struct Attempts {
    rows: Range<usize>,
    most: usize,
    size: usize,
    is_retry: bool,
}

impl Attempts {
    /// For `len` rows, at `most` so many at a time.
    pub(super) fn new(len: usize, most: usize) -> Self {
        Self { rows: 0..len, most, size: most, is_retry: false }
    }

    /// The rows to try next, unless all are done.
    pub(super) fn range(&self) -> Option<Range<usize>> {
        let Range { start, end } = self.rows;
        (start < end).then(|| start..end.min(start + self.size))
    }

    pub(super) fn succeeded(&mut self) {
        self.rows.start += self.size;
        (self.size, self.is_retry) = (self.most.min(self.size * 2), false);
    }

    /// Has the next range end before `row`.
    pub(super) fn cut_at(&mut self, row: usize) {
        self.size = row - self.rows.start;
    }

    pub(super) fn failed_at(&mut self, row: usize) {
        let longest = if self.is_retry { self.size.div_ceil(2) } else { self.size };
        (self.size, self.is_retry) = (longest.min(row + 1 - self.rows.start), true);
    }
}
