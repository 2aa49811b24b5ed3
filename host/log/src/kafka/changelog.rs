//! The compacted topic that backs a store.
//!
//! A value is cut into chunks that fit a Kafka record. A record's key is the format version, the
//! store's key and the chunk's number (`u16`, big-endian). Chunk 0 starts with the number of chunks
//! and is written last, so that whoever reads it has seen the others.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use wasmill_state::Change;
use wasmill_types::row::fixed;
use wasmill_types::{Damaged, Record};

use crate::Error;

const VERSION: u8 = 1;
const CHUNK_BYTES: usize = 512 << 10;

/// How long compaction keeps a deletion. A copy of the state that is older may have missed one.
pub(super) const TOMBSTONE_RETENTION: Duration = Duration::from_secs(24 * 3600);

pub(super) fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

/// Gives `send` the records for these changes.
pub(super) fn write<'a>(
    changes: impl IntoIterator<Item = Change<'a>>,
    mut send: impl FnMut(Record) -> Result<(), Error>,
) -> Result<(), Error> {
    let chunks = |len: usize| len.div_ceil(CHUNK_BYTES).max(1);
    let (mut key, mut first, timestamp) = (Vec::new(), Vec::new(), now());
    for change in changes {
        let count = change.value.map_or(0, |value| chunks(value.len()));
        for number in (0..count.max(chunks(change.replaced_len))).rev() {
            join(&mut key, [&[VERSION], change.key, &(number as u16).to_be_bytes()]);
            let chunk = |value: &'a [u8]| value.chunks(CHUNK_BYTES).nth(number).unwrap_or_default();
            let value = match change.value.filter(|_| number < count).map(chunk) {
                Some(chunk) if number == 0 => {
                    join(&mut first, [&(count as u16).to_be_bytes(), chunk]);
                    Some(&first[..])
                }
                other => other,
            };
            send(Record { key: Some(&key), value, timestamp, ..Record::default() })?;
        }
    }
    Ok(())
}

fn join<const N: usize>(buffer: &mut Vec<u8>, parts: [&[u8]; N]) {
    buffer.clear();
    parts.iter().for_each(|part| buffer.extend_from_slice(part));
}

/// Puts chunks together again.
#[derive(Default)]
pub(super) struct Assembler {
    later_chunks: HashMap<(Vec<u8>, u16), Vec<u8>>,
}

impl Assembler {
    /// Whether no value has been read in part.
    pub(super) fn is_between_values(&self) -> bool {
        self.later_chunks.is_empty()
    }

    /// Calls `set` with a key and its new value, if this record completes a change.
    pub(super) fn read(
        &mut self,
        record: Record,
        set: impl FnOnce(&[u8], Option<&[u8]>),
    ) -> Result<(), Error> {
        let (&version, key) = record.key.and_then(<[u8]>::split_first).ok_or(Damaged)?;
        if version != VERSION {
            return Err(wasmill_state::Error::Version(version.to_string()).into());
        }
        let (key, number) = key.split_last_chunk().ok_or(Damaged)?;
        match (u16::from_be_bytes(*number), record.value) {
            (0, None) => set(key, None),
            (0, Some(mut first)) => {
                let count = u16::from_be_bytes(fixed(&mut first)?);
                let later =
                    (1..count).map(|number| self.later_chunks.remove(&(key.to_vec(), number)));
                // A chunk is missing only if compaction has found a newer value, which is to come.
                match later.collect::<Option<Vec<_>>>() {
                    Some(later) if later.is_empty() => set(key, Some(first)),
                    Some(later) => set(key, Some(&[first, &later.concat()].concat())),
                    None => {}
                }
            }
            (number, Some(chunk)) => {
                _ = self.later_chunks.insert((key.to_vec(), number), chunk.to_vec())
            }
            (number, None) => _ = self.later_chunks.remove(&(key.to_vec(), number)),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use wasmill_types::Records;

    use super::*;

    #[test]
    fn values_of_any_size_come_back_and_leave_no_chunk_behind() {
        let sizes = [Some(0), Some(2 * CHUNK_BYTES + 1), Some(CHUNK_BYTES), Some(1 << 21), None];
        let (mut assembler, mut compacted) = (Assembler::default(), BTreeMap::new());
        let mut replaced_len = 0;
        for size in sizes {
            let value: Option<Vec<u8>> =
                size.map(|size| (0..size).map(|n| (n % 251) as u8).collect());
            let mut records = Records::default();
            let change = Change { key: b"k", value: value.as_deref(), replaced_len };
            let send = |record: Record| {
                records.push(record);
                Ok(())
            };
            write([change], send).unwrap();
            replaced_len = size.unwrap_or(0);

            let mut restored = Vec::new();
            for record in records.iter() {
                assert!(record.value.unwrap_or_default().len() <= CHUNK_BYTES + 2);
                compacted.insert(record.key.unwrap().to_vec(), record.value.is_some());
                let set = |key: &[u8], value: Option<&[u8]>| {
                    restored.push((key.to_vec(), value.map(<[u8]>::to_vec)));
                };
                assembler.read(record, set).unwrap();
            }
            assert!(restored == [(b"k".to_vec(), value)], "size {size:?}");
        }
        assert!(compacted.values().all(|present| !present));
    }
}
