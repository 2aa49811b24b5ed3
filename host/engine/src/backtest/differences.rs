//! Finds the rows that one version of a query gives more often than the other, in bounded memory.
//!
//! Each row is a key of a store, as JSON. Its value counts how often the new version has given it, less how
//! often the old one has. The two run abreast, so most keys go again before they reach the disk. A table's
//! changes are first applied to a space for each version, and only its last rows are counted.

use std::sync::Arc;

use wasmill_format::{write_api_value, write_json_string};
use wasmill_runtime::{Job, TaskContext};
use wasmill_state::{Space, Store, after};
use wasmill_types::row::{self, Packed, decode_i64, encode_i64};
use wasmill_types::{Batch, ColumnBuilder, ColumnView, Damaged, Field, RowMeta};

use crate::Error;
use crate::cursor::Scratch;

const COUNTS: Space = Space(0);
/// The old version's table, and the new one's.
const TABLES: [Space; 2] = [Space(1), Space(2)];

const PAGE_KEYS: usize = 4096;

/// After this many keys have changed, the store forgets those that have come and gone.
const CHANGES_KEPT: usize = 1 << 16;

pub(super) struct Differences {
    store: Store,
    scratch: Scratch,
    /// The event time before which a row is no difference worth telling.
    since: i64,
    /// The first key that the scan under way has not had.
    from: Vec<u8>,
}

impl Differences {
    /// `job` gives the store its owner.
    pub(super) fn new(context: &Arc<TaskContext>, job: Job, since: i64) -> Self {
        let store = Store::empty(context.database.clone(), job.owner, &context.budget);
        Self { store, scratch: Scratch::new(context, job.into()), since, from: Vec::new() }
    }

    /// Counts rows of the version at position `side`, which is 0 for the old one.
    pub(super) fn count(
        &mut self,
        side: usize,
        fields: &[Field],
        rows: &Batch,
    ) -> Result<(), Error> {
        let names = Vec::from_iter(fields.iter().enumerate().map(|(at, field)| {
            let mut name = vec![if at == 0 { b'{' } else { b',' }];
            write_json_string(&field.name, &mut name);
            [&name[..], b":"].concat()
        }));
        let (columns, mut keys) = (ColumnView::all(&rows.columns), Packed::default());
        for row in 0..rows.len() {
            keys.push_with(|out| {
                for ((name, field), column) in names.iter().zip(fields).zip(&columns) {
                    out.extend_from_slice(name);
                    write_api_value(column, &field.ty, row, out);
                }
                out.push(b'}');
            });
        }
        for (slot, meta) in self.store.load(COUNTS, keys.iter())?.into_iter().zip(&rows.metas) {
            let [count, latest] = self.store.get(slot).map_or(Ok([0, i64::MIN]), decode)?;
            let value = [count + [-1, 1][side], latest.max(meta.time)];
            self.store
                .put(slot, (value[0] != 0).then_some(value.map(i64::to_le_bytes).as_flattened()));
        }
        self.make_room()
    }

    /// Applies changes to a version's table, whose key is in these columns.
    pub(super) fn apply(
        &mut self,
        side: usize,
        key: &[usize],
        changes: &Batch,
    ) -> Result<(), Error> {
        let keys = Packed::rows(
            &ColumnView::all(key.iter().map(|&at| &changes.columns[at])),
            changes.len(),
        );
        let (columns, slots) =
            (ColumnView::all(&changes.columns), self.store.reserve(TABLES[side], keys.iter()));
        for (at, (slot, meta)) in slots.into_iter().zip(&changes.metas).enumerate() {
            self.store.update(slot, |stored| {
                stored.clear();
                encode_i64(meta.time, stored);
                row::encode(&columns, at, stored);
            });
            if !meta.has_value() {
                self.store.delete(slot);
            }
        }
        self.make_room()
    }

    /// Counts the next of the rows that a version's table has ended with, and says whether there are more.
    pub(super) fn count_table(&mut self, side: usize, fields: &[Field]) -> Result<bool, Error> {
        let (mut columns, mut metas) =
            (ColumnBuilder::all(fields.iter().map(|it| &it.ty)), Vec::new());
        let has_more = self.scan(TABLES[side], |_, mut stored| {
            metas.push(RowMeta { time: decode_i64(&mut stored)?, ..RowMeta::default() });
            row::decode(&mut stored, &mut columns)
        })?;
        self.count(
            side,
            fields,
            &Batch { columns: ColumnBuilder::finish_all(&mut columns), metas },
        )?;
        Ok(has_more)
    }

    /// Visits the next rows that differ, each with its count, and says whether there are more.
    pub(super) fn visit(&mut self, mut visit: impl FnMut(&[u8], i64)) -> Result<bool, Error> {
        let since = self.since;
        let has_more = self.scan(COUNTS, |row, value| {
            let [count, latest] = decode(value)?;
            if latest >= since {
                visit(row, count);
            }
            Ok(())
        })?;
        self.make_room().map(|()| has_more)
    }

    fn scan(
        &mut self,
        space: Space,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), Damaged>,
    ) -> Result<bool, Error> {
        let slots = self.store.scan(space, &std::mem::take(&mut self.from), &[], PAGE_KEYS)?;
        for &slot in &slots {
            visit(self.store.key(slot), self.store.get(slot).unwrap_or_default())?;
        }
        self.from =
            slots.get(PAGE_KEYS - 1).map(|&last| after(self.store.key(last))).unwrap_or_default();
        Ok(!self.from.is_empty())
    }

    fn make_room(&mut self) -> Result<(), Error> {
        match self.store.touched() > CHANGES_KEPT || self.store.is_over_budget() {
            true => self.scratch.spill([&mut self.store].into_iter()),
            false => Ok(()),
        }
    }
}

/// A row's count, and the latest event time at which it was given.
fn decode(mut value: &[u8]) -> Result<[i64; 2], Damaged> {
    Ok([row::fixed(&mut value)?, row::fixed(&mut value)?].map(i64::from_le_bytes))
}
