//! A whole batch as bytes, for rows that wait in a store or go to another task. This is a stored format.
//!
//! It is the number of rows (`u32`), and then for each row its metadata and its [encoded](crate::row)
//! columns. The metadata's numbers are little-endian.

use crate::row::{self, fixed};
use crate::{Batch, ColumnBuilder, ColumnView, Damaged, Origin, RowKind, RowMeta, SqlType};

const KINDS: [RowKind; 3] = [RowKind::Value, RowKind::Tombstone, RowKind::Filtered];
/// The bits of the byte that has the row's kind in its lowest two.
const INTERLEAVED: u8 = 1 << 2;
const FUTURE: u8 = 1 << 3;

impl Batch {
    /// Appends the batch.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let columns = ColumnView::all(&self.columns);
        out.extend_from_slice(&(self.len() as u32).to_le_bytes());
        for (at, meta) in self.metas.iter().enumerate() {
            encode_meta(meta, out);
            row::encode(&columns, at, out);
        }
    }

    /// Reads what [`encode`](Self::encode) wrote from the front of `bytes`.
    pub fn decode(bytes: &mut &[u8], types: &[SqlType]) -> Result<Self, Damaged> {
        Self::decode_with(bytes, types, row::decode)
    }

    /// As [`decode`](Self::decode), given how to read one row's columns.
    pub fn decode_with(
        bytes: &mut &[u8],
        types: &[SqlType],
        read_row: impl Fn(&mut &[u8], &mut [ColumnBuilder]) -> Result<(), Damaged>,
    ) -> Result<Self, Damaged> {
        let (mut columns, mut metas) = (ColumnBuilder::all(types), Vec::new());
        for _ in 0..u32::from_le_bytes(fixed(bytes)?) {
            metas.push(decode_meta(bytes)?);
            read_row(bytes, &mut columns)?;
        }
        Ok(Self { columns: ColumnBuilder::finish_all(&mut columns), metas })
    }
}

fn encode_meta(meta: &RowMeta, out: &mut Vec<u8>) {
    let flag = |bit: u8, is_set: bool| if is_set { bit } else { 0 };
    out.push(
        meta.kind as u8 | flag(INTERLEAVED, meta.is_interleaved) | flag(FUTURE, meta.is_future),
    );
    out.extend_from_slice(&meta.time.to_le_bytes());
    out.extend_from_slice(&meta.partition_time.to_le_bytes());
    out.extend_from_slice(&meta.sequence.to_le_bytes());
    out.extend_from_slice(&meta.origin.input.to_le_bytes());
    out.extend_from_slice(&meta.origin.partition.to_le_bytes());
    out.extend_from_slice(&meta.origin.offset.to_le_bytes());
    if meta.is_future {
        out.extend_from_slice(&meta.likely_after.to_le_bytes());
    }
}

fn decode_meta(bytes: &mut &[u8]) -> Result<RowMeta, Damaged> {
    let [flags] = fixed(bytes)?;
    let is_future = flags & FUTURE != 0;
    Ok(RowMeta {
        kind: *KINDS.get(usize::from(flags % INTERLEAVED)).ok_or(Damaged)?,
        is_interleaved: flags & INTERLEAVED != 0,
        is_future,
        time: i64::from_le_bytes(fixed(bytes)?),
        partition_time: i64::from_le_bytes(fixed(bytes)?),
        sequence: u64::from_le_bytes(fixed(bytes)?),
        origin: Origin {
            input: u16::from_le_bytes(fixed(bytes)?),
            partition: i32::from_le_bytes(fixed(bytes)?),
            offset: i64::from_le_bytes(fixed(bytes)?),
        },
        likely_after: if is_future { u32::from_le_bytes(fixed(bytes)?) } else { 0 },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Value, column_of};

    #[test]
    fn a_batch_comes_back_whole_and_a_cut_one_is_damaged() {
        let origin = Origin { input: 1, partition: 2, offset: 3 };
        let plain =
            RowMeta { time: 4, partition_time: 5, sequence: 6, origin, ..RowMeta::default() };
        let metas = vec![
            RowMeta { is_future: true, likely_after: 7, ..plain },
            RowMeta { kind: RowKind::Tombstone, ..plain },
            RowMeta { kind: RowKind::Filtered, is_interleaved: true, ..plain },
        ];
        let values = [Value::String("a\0".into()), Value::Null, Value::String(String::new())];
        let batch = Batch { columns: vec![column_of(&SqlType::String, &values)], metas };
        let mut bytes = Vec::new();
        batch.encode(&mut bytes);

        let read = Batch::decode(&mut &bytes[..], &[SqlType::String]).unwrap();
        assert_eq!((read.columns, read.metas), (batch.columns, batch.metas));
        assert!(Batch::decode(&mut &bytes[..bytes.len() - 1], &[SqlType::String]).is_err());
    }
}
