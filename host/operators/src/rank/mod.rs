//! `ROW_NUMBER` and `RANK` with a limit: keeps the first rows of each partition as a table.
//!
//! Under the key of a table's row are its partition, with that one's length, and its place. Rows that
//! are final are never taken back, so only those that have been among the first are noted.

mod top;

use foldhash::HashSet;
use wasmill_plan::physical::StateRole;
use wasmill_plan::{Node, SourceKind};
use wasmill_state::Space;
use wasmill_types::row::{self, Packed, decode_sized, encode_sized};
use wasmill_types::{Batch, ColumnBuilder, ColumnView, Damaged, RowKind, RowLayouts, RowMeta};

pub(crate) use self::top::first_row;
use self::top::{Entry, Rules, Top, Tops};
use crate::builder::Builder;
use crate::key_by::split_last;
use crate::keyed::Keyed;
use crate::order::Order;
use crate::output_order::Position;
use crate::refresh::Refresh;
use crate::{Collector, Context, Error, Operator, encode_rows, has_key};

pub(crate) struct Rank {
    /// How many columns the key of a partition has.
    key_width: usize,
    order: Order,
    rules: Rules,
    /// The columns that tell the input's rows apart, if that matters.
    key: Vec<usize>,
    tops: Space,
    /// Where each of a table's rows is.
    places: Option<Keyed>,
    refresh: Refresh,
    /// Whether the partition is all of the result's key, which therefore cannot be NULL.
    needs_partition: bool,
    every_update: bool,
    changes: Changes,
}

impl Rank {
    pub(crate) fn new(
        plan: &wasmill_plan::Rank,
        node: &Node,
        builder: &Builder,
    ) -> Result<Self, Error> {
        let (tops, is_table) =
            (builder.space(StateRole::Main), plan.input.kind == SourceKind::Table);
        let behind = builder.optional_space(StateRole::Behind).filter(|_| !plan.input.is_final());
        let keyed =
            |space| Keyed::new(&plan.input, plan.input.closes_after(&plan.partition), space);
        let places = builder.optional_space(StateRole::Contributions).map(keyed);
        Ok(Self {
            key_width: plan.partition.len(),
            order: Order::new(&plan.order, builder.sandbox)?,
            rules: Rules { limit: plan.limit, ties: plan.ties, behind },
            key: if is_table || plan.keeps_key { plan.input.key.clone() } else { Vec::new() },
            tops,
            places,
            refresh: Refresh {
                progress: builder.space(StateRole::Refresh),
                states: tops,
                revision: builder.renewal.revision,
            },
            needs_partition: !plan.keeps_key && node.key.len() == plan.partition.len(),
            every_update: plan.every_update,
            changes: Changes {
                keeps_key: plan.keeps_key,
                width: plan.input.types.len(),
                layouts: plan.input.layouts.clone(),
                columns: ColumnBuilder::all(&node.types),
                metas: Vec::new(),
            },
        })
    }

    fn take(
        &mut self,
        mut batch: Batch,
        tops: &mut Tops,
        context: &mut Context,
    ) -> Result<(), Error> {
        let (partition, mut errors) = (split_last(&mut batch, self.key_width), Vec::new());
        let batch = &batch;
        let order = self.order.encode(batch, &mut errors)?;
        context.reject_rows(&batch.metas, errors);
        let partitions = Packed::rows(&ColumnView::all(&partition), batch.len());
        let (columns, keys) = (ColumnView::all(&batch.columns), encode_rows(batch, &self.key));
        let slots = context.store.load(self.tops, partitions.iter())?;
        let places = self.places.as_mut().filter(|_| self.rules.behind.is_some());
        let places = places.map(|it| it.load(batch, 0..batch.len(), context.store)).transpose()?;

        let (mut touched, mut stored) = (Vec::new(), Vec::new());
        for (row, meta) in batch.metas.iter().enumerate() {
            let counts = meta.has_value() && (!self.needs_partition || has_key(&partition, row));
            if meta.has_value() && !counts {
                context.reject(meta, "the PARTITION BY key is NULL");
            }
            let (store, key) = (&mut *context.store, keys.get(row));
            touched.clear();
            let mut place = places.as_ref().map(|places| places[row]);
            if let Some(slot) = place {
                store.get(slot).unwrap_or_default().clone_into(&mut stored);
                store.delete(slot);
                if let mut place @ [_, ..] = stored.as_slice() {
                    let partition = store.load_one(self.tops, decode_sized(&mut place)?)?;
                    touched.push(tops.open(partition, store)?);
                    tops.remove(touched[0], [place, key], store)?;
                }
            } else if meta.kind == RowKind::Filtered && self.places.is_none() {
                touched.push(tops.open(slots[row], store)?);
                tops.clear(touched[0]);
            }
            if counts {
                let at = tops.open(slots[row], store)?;
                let encode = |out: &mut Vec<u8>| {
                    out.extend(self.changes.layouts.mark());
                    row::encode(&columns, row, out);
                };
                let is_kept = tops.add(at, [order.get(row), key], encode, store)?;
                if let Some(places) = self.places.as_mut().filter(|_| is_kept && place.is_none()) {
                    place = places.load(batch, row..row + 1, store)?.pop();
                }
                if let Some(slot) = place {
                    store.update(slot, |out| {
                        encode_sized(partitions.get(row), out);
                        out.extend_from_slice(order.get(row));
                    });
                }
                touched.extend((!touched.contains(&at)).then_some(at));
            }
            for &at in &touched {
                tops.settle(at, store)?;
                tops.all[at].meta = *meta;
                tops.all[at].first_sequence.get_or_insert(meta.sequence);
            }
            if self.every_update || context.round.conditions.is_joined {
                self.changes.add(tops, &touched, Some(meta.sequence), context)?;
            }
        }
        Ok(())
    }

    /// Deletes the partitions whose windows have closed. Their rows stay in the result.
    fn forget_closed(&mut self, context: &mut Context) -> Result<(), Error> {
        let Some(places) = &mut self.places else { return Ok(()) };
        for [key, stored] in places.close(context)? {
            let mut place = stored.as_slice();
            let partition = decode_sized(&mut place)?;
            let key = [partition, place, &key].concat();
            let behind = self.rules.behind.map(|behind| (behind, &key[..]));
            for (space, key) in [(self.tops, partition)].into_iter().chain(behind) {
                let slot = context.store.load_one(space, key)?;
                context.store.delete(slot);
            }
        }
        Ok(())
    }
}

impl Operator for Rank {
    fn push(
        &mut self,
        _: usize,
        batch: Batch,
        context: &mut Context,
        _: &mut Collector,
    ) -> Result<(), Error> {
        let mut tops = Tops::new(self.rules);
        self.take(batch, &mut tops, context)?;
        let touched = Vec::from_iter(0..tops.all.len());
        self.changes.add(&mut tops, &touched, None, context)?;
        tops.close(context.store);
        Ok(())
    }

    fn flush(&mut self, context: &mut Context, _: &mut Collector) -> Result<(), Error> {
        let mut tops = Tops::new(self.rules);
        for slot in self.refresh.next(context)? {
            let at = tops.open(slot, context.store)?;
            tops.all[at].given.clear();
            self.changes.add(&mut tops, &[at], Some(0), context)?;
        }
        Ok(())
    }

    fn watermark(&mut self, context: &mut Context, out: &mut Collector) -> Result<(), Error> {
        self.forget_closed(context)?;
        let columns = ColumnBuilder::finish_all(&mut self.changes.columns);
        out.emit(Batch { columns, metas: std::mem::take(&mut self.changes.metas) });
        Ok(())
    }
}

/// The result's changes under construction.
struct Changes {
    keeps_key: bool,
    /// How many columns the input has.
    width: usize,
    layouts: RowLayouts,
    columns: Vec<ColumnBuilder>,
    metas: Vec<RowMeta>,
}

impl Changes {
    /// Adds what has changed in these partitions. Deletions go first, as a key may have moved from
    /// one partition to another. Unless one row is the `cause`, they follow all of the round's rows.
    fn add(
        &mut self,
        tops: &mut Tops,
        touched: &[usize],
        cause: Option<u64>,
        context: &mut Context,
    ) -> Result<(), Damaged> {
        for kind in [RowKind::Filtered, RowKind::Value] {
            for top in touched.iter().map(|&at| &tops.all[at]).filter(|top| top.rows != top.given) {
                let sequence = cause.unwrap_or_else(|| {
                    let position = Position::AfterAll(context.round.last_sequence);
                    context.sequence_at(position, |_, key| {
                        key.push((kind == RowKind::Value).into());
                        key.extend(top.first_sequence.unwrap_or(0).to_be_bytes());
                    })
                });
                let meta = RowMeta { sequence, kind, ..top.meta };
                let changed = match kind {
                    RowKind::Value => self.new_rows(top, tops),
                    _ => self.lost_rows(top, tops),
                };
                for (place, (entry, rank)) in changed {
                    let (own, added) = self.columns.split_at_mut(self.width);
                    let (partition, numbers) = added.split_at_mut(added.len() - 2);
                    self.layouts.decode(tops.columns(entry), own)?;
                    row::decode(&mut context.store.key(top.slot), partition)?;
                    numbers[0].push_i64(place as i64 + 1);
                    numbers[1].push_i64(rank);
                    self.metas.push(meta);
                }
            }
        }
        for &at in touched {
            let Top { given, given_time, rows, meta, .. } = &mut tops.all[at];
            if given != rows {
                given.clone_from(rows);
                *given_time = meta.time;
            }
        }
        Ok(())
    }

    /// The rows that the result does not have as they are, each with its position and rank.
    fn new_rows(&self, top: &Top, tops: &Tops) -> Vec<(usize, (Entry, i64))> {
        let (mut given, rows) = (tops.ranked(&top.given), tops.ranked(&top.rows).enumerate());
        if !self.keeps_key {
            return rows.filter(|&(_, row)| given.next() != Some(row)).collect();
        }
        let given = HashSet::from_iter(given);
        rows.filter(|(_, row)| !given.contains(row)).collect()
    }

    /// The rows of the result that no row replaces.
    fn lost_rows(&self, top: &Top, tops: &Tops) -> Vec<(usize, (Entry, i64))> {
        let given = tops.ranked(&top.given).enumerate();
        if !self.keeps_key {
            return given.skip(top.rows.len()).collect();
        }
        let keys = HashSet::from_iter(top.rows.iter().map(|&row| tops.key(row)));
        given.filter(|&(_, (entry, _))| !keys.contains(tops.key(entry))).collect()
    }
}
