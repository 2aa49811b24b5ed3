//! Writes what a rebuilt table differs in from the one that it replaces.
//!
//! Both tables' committed rows are read in the order of their keys, a page in each step. The task's
//! [`HandoverStage`] says how far it has come, so each difference is committed once.

use std::collections::BTreeMap;

use wasmill_operators::{Page, Ranges, changes};
use wasmill_plan::Op;
use wasmill_state::{Store, after};
use wasmill_types::row::decode_i64;
use wasmill_types::{Batch, Damaged, RowKind};

use super::handover::HandoverStage;
use super::repartition::Stored;
use super::table_rows::page;
use crate::Error;
use crate::context::TaskContext;
use crate::job::{Job, ReplacedTable};

/// The size of a stored time, and that of a window's end as the last column of a key.
const TIME_BYTES: usize = size_of::<i64>();
const WINDOW_END_BYTES: usize = 1 + TIME_BYTES;

/// What a rebuilt job has yet to do before it takes input.
pub(super) struct Replacement {
    /// The first key that it has not compared.
    from: Vec<u8>,
}

impl Replacement {
    /// That of `job`, unless it is done.
    pub(super) fn pending(job: &Job, store: &mut Store) -> Result<Option<Self>, Error> {
        if !job.is_rebuilt {
            return Ok(None);
        }
        Ok(match HandoverStage::load(store, ())? {
            None => Some(Self { from: Vec::new() }),
            Some(HandoverStage::Copying { from, .. }) => Some(Self { from }),
            Some(_) => None,
        })
    }

    /// Compares a page as of `watermark`, and returns the output for that, and what is left to do.
    pub(super) fn advance(
        self,
        context: &TaskContext,
        job: &Job,
        watermark: i64,
        store: &mut Store,
    ) -> Result<(Batch, Option<Self>), Error> {
        let (output, from) = match &job.replaced_table {
            Some(table) => self.compare(context, job, table, watermark)?,
            None => Default::default(),
        };
        let copying = from.clone().map(|from| HandoverStage::Copying { old_task: 0, from });
        copying.unwrap_or(HandoverStage::Copied).save(store, ())?;
        Ok((output, from.map(|from| Self { from })))
    }

    fn compare(
        &self,
        context: &TaskContext,
        job: &Job,
        table: &ReplacedTable,
        watermark: i64,
    ) -> Result<(Batch, Option<Vec<u8>>), Error> {
        let ranges = Ranges::starting_at(&self.from);
        let pages: [Page; 2] = [
            page(context, &table.job, &Default::default(), &ranges)?
                .converted(|mut row, out| table.conversion.apply(&mut row, out))?,
            page(context, job, &Default::default(), &ranges)?,
        ];
        // By the key of their record, the old row and the new one.
        let (mut rows, mut last) = (BTreeMap::<_, [_; 2]>::new(), None::<&[u8]>);
        let unwritten = if table.has_fixed_windows { WINDOW_END_BYTES } else { 0 };
        for (side, page) in pages.iter().enumerate() {
            let mut record_key = &[][..];
            for [key, value] in page.entries()? {
                record_key = &key[..key.len().checked_sub(unwritten).ok_or(Damaged)?];
                rows.entry(record_key).or_default()[side] = Some((key, value));
            }
            if !page.rest.0.is_empty() {
                last = Some(last.map_or(record_key, |last| last.min(record_key)));
            }
        }

        // A window that the new query would no longer keep is not one that it lacks.
        let has_expired = |key: &[u8]| match *job.plan.root.op {
            Op::Materialize(_, Some(kept_for)) => decode_i64(&mut &key[key.len() - TIME_BYTES..])
                .is_ok_and(|end| end < watermark.saturating_sub(kept_for)),
            _ => false,
        };
        let known = rows.into_iter().take_while(|(key, _)| last.is_none_or(|last| *key <= last));
        let differences = known.filter_map(|(_, rows)| match rows {
            [Some((a, old)), Some((b, new))]
                if a == b && old[TIME_BYTES..] == new[TIME_BYTES..] =>
            {
                None
            }
            [_, Some((key, new))] => Some((RowKind::Value, key, new)),
            [old, None] => {
                let (key, old) = old.filter(|(key, _)| !has_expired(key))?;
                Some((RowKind::Tombstone, key, old))
            }
        });
        Ok((changes(&job.plan.root, differences)?, last.map(after)))
    }
}
