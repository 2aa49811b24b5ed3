//! Rows in columns, with what the engine knows about each row.

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_schema::ArrowError;

use crate::row::fixed;
use crate::{ColumnBuilder, ColumnView, Damaged, SqlType};

/// The record that a row came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The position of its source among the query's inputs.
    pub input: u16,
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
}

impl Origin {
    /// The origin of a row that stands for no one record, such as a closed window's.
    pub const UNKNOWN: Self = Self { input: 0, partition: -1, offset: -1 };

    /// Appends its fields in their order, little-endian.
    #[inline]
    pub fn encode(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.input.to_le_bytes());
        out.extend_from_slice(&self.partition.to_le_bytes());
        out.extend_from_slice(&self.offset.to_le_bytes());
    }

    /// Reads what [`encode`](Self::encode) wrote from the front of `bytes`.
    #[inline]
    pub fn decode(bytes: &mut &[u8]) -> Result<Self, Damaged> {
        Ok(Self {
            input: u16::from_le_bytes(fixed(bytes)?),
            partition: i32::from_le_bytes(fixed(bytes)?),
            offset: i64::from_le_bytes(fixed(bytes)?),
        })
    }
}

/// Whether a row has a value, or only a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RowKind {
    /// An ordinary row.
    #[default]
    Value,
    /// The record's value is null. In a table, that deletes the key.
    Tombstone,
    /// A table's row that a filter turned away: a tombstone if the key was in the result before,
    /// and nothing otherwise. In a stream, it says that its key has expired.
    Filtered,
}

/// What a row carries beside its columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowMeta {
    /// The event time: `ROWTIME`.
    pub time: i64,
    /// The latest event time that its source partition had shown, this row included.
    pub partition_time: i64,
    /// Its place in the order of all of a query's inputs. Never decreases within a batch.
    pub sequence: u64,
    /// The record that it came from.
    pub origin: Origin,
    /// Whether it has a value.
    pub kind: RowKind,
    /// Whether queries have interleaved rows of several partitions in its own, whose time then says
    /// nothing of how late it is.
    pub is_interleaved: bool,
    /// Whether it is from the future, so that its time has not moved `partition_time`.
    pub is_future: bool,
    /// If so, how many milliseconds after `partition_time` it seems to have happened.
    pub likely_after: u32,
}

impl RowMeta {
    /// The time against which the row's lateness is judged, if time had reached `watermark` before it.
    #[inline]
    pub fn now(&self, watermark: i64) -> i64 {
        if self.is_interleaved { watermark } else { self.partition_time.max(watermark) }
    }

    /// Whether no row of another input can come between this row and `other` when inputs are merged
    /// by time. A row that is out of order is merged at its partition's time.
    #[inline]
    pub fn has_time_of(&self, other: &Self) -> bool {
        (self.time, self.partition_time) == (other.time, other.partition_time)
    }

    /// Its own time, or if it is from the future, the time at which it seems to have happened.
    #[inline]
    pub fn trusted_time(&self) -> i64 {
        if self.is_future {
            self.partition_time.max(0) + i64::from(self.likely_after)
        } else {
            self.time
        }
    }

    /// What puts rows in order. A key expires before the row that shows that its time is up.
    #[inline]
    pub fn turn(&self) -> (u64, bool) {
        (self.sequence, self.has_value())
    }

    /// Whether the row has a value.
    #[inline]
    pub fn has_value(&self) -> bool {
        self.kind == RowKind::Value
    }
}

/// Why one row of a batch failed. The other rows are unaffected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowError {
    /// The row's position.
    pub row: usize,
    /// The cause, for a person to read.
    pub cause: String,
}

/// Rows in columns: the unit of work of every operator.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The columns, each as long as `metas`.
    pub columns: Vec<ArrayRef>,
    /// The metadata of each row.
    pub metas: Vec<RowMeta>,
}

impl Batch {
    /// A batch of no rows with columns of these types.
    pub fn empty<'a>(types: impl IntoIterator<Item = &'a SqlType>) -> Self {
        let columns = types.into_iter().map(|ty| ColumnBuilder::new(ty).finish()).collect();
        Self { columns, metas: Vec::new() }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.metas.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.metas.is_empty()
    }

    /// Roughly how much memory the rows take.
    pub fn bytes(&self) -> usize {
        let bytes = |column: &ArrayRef| ColumnView::new(column).bytes(0..column.len());
        let columns: usize = self.columns.iter().map(bytes).sum();
        columns + size_of_val(self.metas.as_slice())
    }

    /// `len` rows from `start` on, sharing the columns' memory.
    pub fn slice(&self, start: usize, len: usize) -> Self {
        Self {
            columns: self.columns.iter().map(|column| column.slice(start, len)).collect(),
            metas: self.metas[start..start + len].to_vec(),
        }
    }

    /// Takes out a copy of the rows from `start` on, which keeps none of the others' memory in use.
    pub fn split_off(&mut self, start: usize) -> Result<Self, ArrowError> {
        let rest = self.take(Vec::from_iter(start as u32..self.len() as u32))?;
        self.columns.iter_mut().for_each(|column| *column = column.slice(0, start));
        self.metas.truncate(start);
        Ok(rest)
    }

    /// The rows at these positions, in this order.
    pub fn take(&self, rows: Vec<u32>) -> Result<Self, ArrowError> {
        let metas = rows.iter().map(|&row| self.metas[row as usize]).collect();
        let rows = UInt32Array::from(rows);
        let columns = self.columns.iter().map(|c| arrow_select::take::take(c, &rows, None));
        Ok(Self { columns: columns.collect::<Result<_, _>>()?, metas })
    }

    /// The rows for which `keep` holds, which is called once for each row, in order.
    pub fn retain(self, mut keep: impl FnMut(usize, &RowMeta) -> bool) -> Result<Self, ArrowError> {
        let rows = positions(self.metas.iter().enumerate().map(|(row, meta)| keep(row, meta)));
        if rows.len() == self.len() { Ok(self) } else { self.take(rows) }
    }

    /// The rows named by `(batch, row)` pairs, from batches with the same columns.
    pub fn interleave(batches: &[&Self], rows: &[(usize, usize)]) -> Result<Self, ArrowError> {
        let metas = rows.iter().map(|&(batch, row)| batches[batch].metas[row]).collect();
        let columns =
            combine(batches, |arrays| arrow_select::interleave::interleave(arrays, rows))?;
        Ok(Self { columns, metas })
    }

    /// The rows of batches with the same columns, in the order of their `key`. A tie keeps its order.
    pub fn merge<K: Ord + Copy>(
        batches: Vec<Self>,
        key: impl Fn(&RowMeta) -> K,
    ) -> Result<Self, ArrowError> {
        let mut rows = Vec::with_capacity(batches.iter().map(Self::len).sum());
        for (at, batch) in (0_u32..).zip(&batches) {
            rows.extend((0_u32..).zip(&batch.metas).map(|(row, meta)| (key(meta), at, row)));
        }
        if rows.is_sorted() {
            return Self::concat(batches);
        }
        rows.sort_by_key(|&(key, ..)| key);
        let rows = Vec::from_iter(rows.into_iter().map(|(_, at, row)| (at as usize, row as usize)));
        Self::interleave(&Vec::from_iter(&batches), &rows)
    }

    /// The rows of batches with the same columns, one batch after another.
    pub fn concat(mut batches: Vec<Self>) -> Result<Self, ArrowError> {
        if batches.len() == 1 {
            return Ok(batches.swap_remove(0));
        }
        let columns = combine(&batches.iter().collect::<Vec<_>>(), arrow_select::concat::concat)?;
        let metas = Vec::from_iter(batches.iter().map(|batch| batch.metas.as_slice())).concat();
        Ok(Self { columns, metas })
    }
}

/// The positions of the flags that are set. It has no branch that a processor could guess wrong.
#[inline]
pub fn positions(flags: impl ExactSizeIterator<Item = bool>) -> Vec<u32> {
    let (mut positions, mut count) = (vec![0; flags.len()], 0);
    for (at, is_set) in flags.enumerate() {
        positions[count] = at as u32;
        count += usize::from(is_set);
    }
    positions.truncate(count);
    positions
}

/// Makes each column from that column of all the batches.
fn combine(
    batches: &[&Batch],
    kernel: impl Fn(&[&dyn Array]) -> Result<ArrayRef, ArrowError>,
) -> Result<Vec<ArrayRef>, ArrowError> {
    let width = batches.first().map_or(0, |batch| batch.columns.len());
    (0..width)
        .map(|at| kernel(&batches.iter().map(|b| b.columns[at].as_ref()).collect::<Vec<_>>()))
        .collect()
}
