//! Puts what a process function has emitted in a pass into rows, in the order of its causes.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow_select::interleave::interleave;
use arrow_select::take::take;
use wasmill_state::{Slot, Store};
use wasmill_types::{Batch, ColumnBuilder, Origin, RowMeta, SqlType, arrow_type, row};

use super::Function;
use crate::Error;

/// What made the function run. Causes sort in the order in which they happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cause {
    /// The position of the row, or of the row that the timer fired before.
    pub(super) row: usize,
    pub(super) is_row: bool,
    pub(super) time: i64,
}

#[derive(Default)]
pub(super) struct Emitted {
    /// The values from each call that gave any.
    calls: Vec<ArrayRef>,
    /// For each step that gave any: its cause, its key, its call, and where they are in that.
    steps: Vec<(Cause, Slot, usize, Range<usize>)>,
}

impl Emitted {
    /// Adds what a step of the present call has emitted.
    pub(super) fn add(&mut self, cause: Cause, key: Slot, items: Range<usize>) {
        self.steps.extend((!items.is_empty()).then_some((cause, key, self.calls.len(), items)));
    }

    pub(super) fn end_call(&mut self, values: &ArrayRef) {
        self.calls.extend((!values.is_empty()).then(|| values.clone()));
    }

    /// The rows, given those of the input. A timer that fired after them all has `last_sequence`.
    pub(super) fn into_rows(
        mut self,
        function: &Function,
        (input, last_sequence): (&Batch, u64),
        store: &Store,
    ) -> Result<Batch, Error> {
        if self.steps.is_empty() {
            return Ok(Batch::default());
        }
        self.steps.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| store.key(a.1).cmp(store.key(b.1))));
        let (mut keys, mut metas) = (ColumnBuilder::all(&function.key), Vec::new());
        let (mut sources, mut values) = (Vec::new(), Vec::new());
        for (Cause { row, is_row, time }, key, call, items) in self.steps {
            let meta = match input.metas.get(row) {
                Some(&meta) if is_row => meta,
                next => RowMeta {
                    time: time.max(0),
                    partition_time: time,
                    sequence: next.map_or(last_sequence, |meta| meta.sequence),
                    origin: Origin::UNKNOWN,
                    ..RowMeta::default()
                },
            };
            for item in items {
                row::decode(&mut store.key(key), &mut keys)?;
                sources.push(is_row.then_some(row as u32));
                values.push((call, item));
                metas.push(meta);
            }
        }

        let sources = UInt32Array::from(sources);
        let own = |(at, ty): (usize, &SqlType)| match input.is_empty() {
            true => Ok(new_null_array(&arrow_type(ty), sources.len())),
            false => take(&input.columns[at], &sources, None),
        };
        let mut columns: Vec<_> =
            function.input.iter().enumerate().map(own).collect::<Result<_, _>>()?;
        columns.extend(ColumnBuilder::finish_all(&mut keys));
        columns.push(interleave(&Vec::from_iter(self.calls.iter().map(AsRef::as_ref)), &values)?);
        Ok(Batch { columns, metas })
    }
}
