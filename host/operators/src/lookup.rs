//! Reads ranges of a table's committed rows, in pages that can cross the network.

use std::ops::ControlFlow;

use wasmill_plan::KeyRange;
use wasmill_sandbox::Sandbox;
use wasmill_state::{Database, Family, Owner, Space, after};
use wasmill_types::row::{self, decode_i64, decode_sized, encode_sized};
use wasmill_types::{Batch, ColumnBuilder, ColumnView, Damaged, Origin, RowMeta, Schema};

use crate::eval::Evaluator;
use crate::results::value_columns;
use crate::{DerivedRows, Error, RESULTS};

/// How many rows, and how many bytes of them, a page holds.
const PAGE_ROWS: usize = 4096;
const PAGE_BYTES: usize = 1 << 20;

/// Ranges of stored keys, in order. Each is its first key and the key after its last, which is
/// empty for no bound, both with their lengths. A range of one key has that key twice.
#[derive(Clone, Debug, Default)]
pub struct Ranges(pub Vec<u8>);

impl Ranges {
    /// All the stored keys from this one on.
    pub fn starting_at(key: &[u8]) -> Self {
        let mut bytes = Vec::new();
        encode_pair(key, &[], &mut bytes);
        Self(bytes)
    }

    /// The stored keys that a plan's ranges cover, for each of a table's `tasks`. `owner` says which of
    /// them has all the keys that start with some bytes, if one has.
    pub fn by_task(
        ranges: &[KeyRange],
        sandbox: &Sandbox,
        tasks: usize,
        owner: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Vec<Self>, Error> {
        let encode = |prefix: &[u8], constants: &[wasmill_plan::expr::Expr]| {
            let mut key = prefix.to_vec();
            for constant in constants {
                // A constant that fails is NULL here, and the query's filter reports it.
                let value = Evaluator::new(constant, sandbox)?.evaluate(&[], 1, &mut Vec::new())?;
                row::encode(&ColumnView::all([&value]), 0, &mut key);
            }
            Ok::<_, Error>(key)
        };
        let mut bounds = vec![Vec::new(); tasks];
        for range in ranges {
            let prefix = encode(&[], &range.equal)?;
            let (from, last) =
                (encode(&prefix, range.low.as_slice())?, encode(&prefix, range.high.as_slice())?);
            let bound = (from, after(&last), range.is_one_key);
            match owner(&prefix) {
                Some(task) => bounds[task].push(bound),
                None => bounds.iter_mut().for_each(|of_task| of_task.push(bound.clone())),
            }
        }
        Ok(bounds.into_iter().map(Self::covering).collect())
    }

    /// Each key once, given the first of each range, the key after its last, and whether it is one key.
    fn covering(mut bounds: Vec<(Vec<u8>, Vec<u8>, bool)>) -> Self {
        bounds.sort();
        let mut merged = Vec::<(Vec<u8>, Vec<u8>, bool)>::new();
        bounds.retain(|(from, to, _)| to.is_empty() || from < to);
        for (from, to, is_one_key) in bounds {
            match merged.last_mut() {
                Some((_, end, _)) if end.is_empty() => {}
                Some((_, end, is_one_key)) if from <= *end => {
                    if to.is_empty() || to > *end {
                        (*end, *is_one_key) = (to, false);
                    }
                }
                _ => merged.push((from, to, is_one_key)),
            }
        }
        let mut bytes = Vec::new();
        for (from, to, is_one_key) in &merged {
            encode_pair(from, if *is_one_key { from } else { to }, &mut bytes);
        }
        Self(bytes)
    }
}

/// The first rows of some [`Ranges`].
#[derive(Debug, Default)]
pub struct Page {
    /// Each row's key and value as they are stored, with their lengths.
    pub rows: Vec<u8>,
    /// What is left to read.
    pub rest: Ranges,
}

impl Page {
    /// Reads from the rows that the task `owner` keeps.
    pub fn read(database: &Database, owner: Owner, ranges: &Ranges) -> Result<Self, Error> {
        Self::read_space(database, (owner, RESULTS), ranges)
    }

    /// Works out rows that the task `owner` does not keep.
    pub fn derive(
        database: &Database,
        owner: Owner,
        ranges: &Ranges,
        derived: DerivedRows,
    ) -> Result<Self, Error> {
        let states = Self::read_space(database, (owner, derived.space()), ranges)?;
        let (pairs, mut rows) = (states.entries()?, Vec::new());
        let values = derived.of(pairs.iter().map(|&[_, state]| state))?;
        pairs
            .iter()
            .zip(values.iter())
            .for_each(|([key, _], value)| encode_pair(key, value, &mut rows));
        Ok(Self { rows, ..states })
    }

    fn read_space(
        database: &Database,
        (owner, space): (Owner, Space),
        ranges: &Ranges,
    ) -> Result<Self, Error> {
        let (mut page, mut count, mut ranges) = (Self::default(), 0, ranges.0.as_slice());
        while !ranges.is_empty() && page.rest.0.is_empty() {
            let (from, to) = (decode_sized(&mut ranges)?, decode_sized(&mut ranges)?);
            let mut visit = |key: &[u8], value: &[u8]| {
                if count == PAGE_ROWS || page.rows.len() >= PAGE_BYTES {
                    encode_pair(key, to, &mut page.rest.0);
                    return ControlFlow::Break(());
                }
                count += 1;
                encode_pair(key, value, &mut page.rows);
                ControlFlow::Continue(())
            };
            // A scan seeks in every level of the database, where this skips most by their filters.
            if from != to || to.is_empty() {
                database.scan_space((owner, space), from, to, visit)?;
            } else if let Some(value) =
                database.get(Family::State, &owner.key(&[&[space.0], from]))?
            {
                let _ = visit(from, &value);
            }
        }
        page.rest.0.extend(ranges);
        Ok(page)
    }

    /// Each row's key and value.
    pub fn entries(&self) -> Result<Vec<[&[u8]; 2]>, Damaged> {
        let (mut entries, mut rows) = (Vec::new(), self.rows.as_slice());
        while !rows.is_empty() {
            entries.push([decode_sized(&mut rows)?, decode_sized(&mut rows)?]);
        }
        Ok(entries)
    }

    /// The same rows, with what `convert` makes of each one's value columns.
    pub fn converted(
        self,
        convert: impl Fn(&[u8], &mut Vec<u8>) -> Result<(), Damaged>,
    ) -> Result<Self, Damaged> {
        let (mut rows, mut value) = (Vec::new(), Vec::new());
        for [key, stored] in self.entries()? {
            let (time, columns) = stored.split_at_checked(size_of::<i64>()).ok_or(Damaged)?;
            time.clone_into(&mut value);
            convert(columns, &mut value)?;
            encode_pair(key, &value, &mut rows);
        }
        Ok(Self { rows, ..self })
    }

    /// The rows, with a column for each of the schema's fields.
    pub fn decode(&self, schema: &Schema) -> Result<Batch, Damaged> {
        let (fields, key) = (schema.fields(), schema.key_fields());
        let order = [key.clone(), value_columns(fields.len(), &key)].concat();
        let mut builders = ColumnBuilder::all(order.iter().map(|&at| &fields[at].ty));
        let (keys, values) = builders.split_at_mut(key.len());
        let (mut metas, mut rows) = (Vec::new(), self.rows.as_slice());
        while !rows.is_empty() {
            let (mut key, mut value) = (decode_sized(&mut rows)?, decode_sized(&mut rows)?);
            let time = decode_i64(&mut value)?;
            metas.push(RowMeta { time, origin: Origin::UNKNOWN, ..RowMeta::default() });
            row::decode(&mut key, keys)?;
            for column in values.chunks_mut(1) {
                // The query may have been given more columns since it stored the row.
                if value.is_empty() {
                    column[0].push_null()
                } else {
                    row::decode(&mut value, column)?
                }
            }
        }

        let mut columns: Vec<_> =
            order.into_iter().zip(ColumnBuilder::finish_all(&mut builders)).collect();
        columns.sort_by_key(|&(at, _)| at);
        Ok(Batch { columns: columns.into_iter().map(|(_, column)| column).collect(), metas })
    }
}

fn encode_pair(first: &[u8], second: &[u8], out: &mut Vec<u8>) {
    encode_sized(first, out);
    encode_sized(second, out);
}
