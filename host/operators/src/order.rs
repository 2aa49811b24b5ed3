//! Rows as bytes that sort as an `ORDER BY` says.

use wasmill_plan::SortKey;
use wasmill_sandbox::Sandbox;
use wasmill_types::row::{self, Packed};
use wasmill_types::{Batch, ColumnView, RowError};

use crate::Error;
use crate::computed::Computed;

pub(crate) struct Order {
    keys: Vec<SortKey>,
    values: Computed,
}

impl Order {
    pub(crate) fn new(keys: &[SortKey], sandbox: &Sandbox) -> Result<Self, Error> {
        let values = Computed::new(keys.iter().map(|key| &key.expr), sandbox)?;
        Ok(Self { keys: keys.to_vec(), values })
    }

    /// Each row's place. None is a prefix of another.
    pub(crate) fn encode(
        &mut self,
        batch: &Batch,
        errors: &mut Vec<RowError>,
    ) -> Result<Packed, Error> {
        let values = self.values.evaluate(batch, errors)?;
        let (values, mut places) = (ColumnView::all(&values), Packed::default());
        for row in 0..batch.len() {
            places.push_with(|out| {
                for (key, value) in self.keys.iter().zip(values.chunks(1)) {
                    out.push((value[0].is_null(row) != key.nulls_first).into());
                    let start = out.len();
                    row::encode(value, row, out);
                    if key.descending {
                        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
                    }
                }
            });
        }
        Ok(places)
    }
}
