//! `JOIN`: pairs the rows of two sides.

mod buffer;
mod condition;
mod cursors;
mod foreign_key;
mod joiner;
mod partner_sizes;
mod streams;
mod tables;
mod waiting;

use wasmill_plan::physical::StateRole;
use wasmill_plan::{Join, JoinKind, Node, Strategy};
use wasmill_state::{Slot, Store};
use wasmill_types::row::{self, Packed, decode_i64, encode_i64};
use wasmill_types::{
    ArrayRef, Batch, ColumnBuilder, ColumnView, Damaged, RowKind, RowLayouts, RowMeta,
};

use self::condition::Condition;
use self::joiner::Joiner;
use crate::builder::Builder;
use crate::{Error, Operator, encode_rows};

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub(crate) fn build(
    plan: &Join,
    node: &Node,
    builder: &Builder,
) -> Result<Box<dyn Operator>, Error> {
    let keeps = [JoinKind::Left, JoinKind::Right]
        .map(|kind| plan.kind == kind || plan.kind == JoinKind::Full);
    let condition = plan
        .condition
        .as_ref()
        .map(|it| Condition::new(it, Pairs::new(plan, node), builder.sandbox));
    let (condition, pairs) = (condition.transpose()?, Pairs::new(plan, node));
    let (keeps_left, largest) = (keeps[LEFT], tables::Largest::default());
    let tables = || [StateRole::Left, StateRole::Right].map(|role| builder.space(role));
    Ok(match plan.strategy {
        Strategy::StreamTable => {
            let table = builder.space(StateRole::Right);
            Box::new(Joiner::new(tables::StreamTable { table, keeps_left, largest }, plan, pairs))
        }
        Strategy::TableTable => {
            let matcher = tables::TableTable { tables: tables(), keeps, largest };
            Box::new(Joiner::new(matcher, plan, pairs))
        }
        Strategy::ForeignKey => {
            let referrers = builder.space(StateRole::Referrers);
            let matcher = foreign_key::ForeignKey { tables: tables(), referrers, keeps_left };
            Box::new(Joiner::new(matcher, plan, pairs))
        }
        Strategy::StreamStream(within) => {
            let matcher = streams::StreamStream::new(within, keeps, condition, builder);
            Box::new(Joiner::new(matcher, plan, pairs))
        }
    })
}

/// One side's rows, as they were pushed.
#[derive(Default)]
struct Arrivals {
    batch: Batch,
    joined_by: Vec<ArrayRef>,
    /// What each row is joined by, encoded.
    keys: Packed,
    /// Each row, encoded.
    rows: Packed,
    /// The columns of a table's primary key.
    identity: Vec<usize>,
}

impl Arrivals {
    fn new(batch: Batch, joined_by: Vec<ArrayRef>, identity: Vec<usize>, mark: Option<u8>) -> Self {
        let keys = Packed::rows(&ColumnView::all(&joined_by), batch.len());
        let rows = Packed::marked_rows(&ColumnView::all(&batch.columns), batch.len(), mark);
        Self { keys, rows, joined_by, identity, batch }
    }

    /// Whether the row is joined by a NULL, which equals nothing.
    fn is_keyless(&self, row: usize) -> bool {
        self.joined_by.iter().any(|column| column.is_null(row))
    }

    /// The row, unless it has no value.
    fn row(&self, row: usize) -> Option<&[u8]> {
        self.batch.metas[row].has_value().then(|| self.rows.get(row))
    }

    fn primary_keys(&self) -> Packed {
        if self.batch.is_empty() {
            Packed::default()
        } else {
            encode_rows(&self.batch, &self.identity)
        }
    }
}

/// A row of `side` and a row of the other side, as left and right.
fn oriented<T>(side: usize, own: T, other: T) -> [T; 2] {
    if side == LEFT { [own, other] } else { [other, own] }
}

/// A table's stored row: its time, then its columns.
fn stored_row(store: &Store, slot: Slot) -> Result<Option<(i64, &[u8])>, Damaged> {
    store.get(slot).map(|mut stored| Ok((decode_i64(&mut stored)?, stored))).transpose()
}

/// `meta`, for the pair of its row with a table's row that was stored with `time`.
fn paired(meta: RowMeta, time: i64, latest_possible: i64) -> RowMeta {
    if time > latest_possible { meta } else { RowMeta { time: time.max(meta.time), ..meta } }
}

/// Stores a table's row as [`stored_row`] reads it, or deletes it.
fn store_row(store: &mut Store, slot: Slot, time: i64, row: Option<&[u8]>) {
    let Some(row) = row else { return store.delete(slot) };
    store.update(slot, |stored| {
        stored.clear();
        encode_i64(time, stored);
        stored.extend_from_slice(row);
    });
}

/// The join's output under construction.
struct Pairs {
    builders: Vec<ColumnBuilder>,
    widths: [usize; 2],
    layouts: [RowLayouts; 2],
    metas: Vec<RowMeta>,
    /// About how large its rows are.
    bytes: usize,
}

impl Pairs {
    fn new(plan: &Join, node: &Node) -> Self {
        let widths = [plan.left.node.types.len(), plan.right.node.types.len()];
        let layouts = [&plan.left, &plan.right].map(|side| side.node.layouts.clone());
        Self {
            builders: ColumnBuilder::all(&node.types),
            widths,
            layouts,
            metas: Vec::new(),
            bytes: 0,
        }
    }

    fn take(&mut self) -> Batch {
        self.bytes = 0;
        let columns = ColumnBuilder::finish_all(&mut self.builders);
        Batch { columns, metas: std::mem::take(&mut self.metas) }
    }

    /// Adds a row. A side that is missing is all NULL.
    fn push(
        &mut self,
        rows: [Option<&[u8]>; 2],
        mut key: &[u8],
        meta: RowMeta,
    ) -> Result<(), Damaged> {
        self.bytes +=
            size_of::<RowMeta>() + rows.iter().flatten().map(|row| row.len()).sum::<usize>();
        let (left, rest) = self.builders.split_at_mut(self.widths[LEFT]);
        let (right, key_columns) = rest.split_at_mut(self.widths[RIGHT]);
        for ((columns, row), layouts) in [left, right].into_iter().zip(rows).zip(&self.layouts) {
            match row {
                Some(row) => layouts.decode(row, columns)?,
                None => columns.iter_mut().for_each(ColumnBuilder::push_null),
            }
        }
        self.metas.push(RowMeta { kind: RowKind::Value, ..meta });
        row::decode(&mut key, key_columns)
    }

    /// Adds the deletion of a key.
    fn delete(&mut self, key: &[u8], meta: RowMeta) -> Result<(), Damaged> {
        self.push([None, None], key, meta)?;
        self.metas.iter_mut().rev().take(1).for_each(|last| last.kind = RowKind::Tombstone);
        Ok(())
    }
}

const KEYLESS: &str = "the join's key is NULL";
