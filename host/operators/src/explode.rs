//! Turns the outputs of table functions into rows.

use arrow_array::cast::AsArray;
use arrow_array::{ListArray, UInt32Array};
use arrow_select::take::take;
use wasmill_plan::Application;
use wasmill_sandbox::{Sandbox, TableInstance};
use wasmill_types::Batch;

use crate::computed::Computed;
use crate::{Error, Operator, Step, items_of};

pub(crate) struct Explode {
    input: Box<dyn Operator>,
    functions: Vec<(Computed, TableInstance)>,
}

impl Explode {
    pub(crate) fn new(
        input: Box<dyn Operator>,
        calls: &[Application],
        sandbox: &Sandbox,
    ) -> Result<Self, Error> {
        let start = |applied: &Application| {
            Ok::<_, Error>((Computed::new(&applied.args, sandbox)?, sandbox.table(&applied.call)?))
        };
        Ok(Self { input, functions: calls.iter().map(start).collect::<Result<_, _>>()? })
    }
}

impl Operator for Explode {
    fn run(&mut self, step: &mut Step) -> Result<Batch, Error> {
        let batch = self.input.run(step)?.retain(|_, stamp| stamp.has_value())?;
        if batch.is_empty() {
            return Ok(batch);
        }
        let (mut errors, mut outputs) = (Vec::new(), Vec::new());
        for (args, function) in &mut self.functions {
            let args = args.evaluate(&batch, &mut errors)?;
            outputs.push(function.call(&args, batch.len(), &mut errors)?);
        }
        step.reject_rows(&batch.stamps, errors);

        // Several functions go side by side, and the shorter ones are padded with NULL.
        let lists: Vec<&ListArray> = outputs.iter().map(|output| output.as_list()).collect();
        let longest = |row| lists.iter().map(|list| items_of(list, row).len()).max().unwrap_or(0);
        let places: Vec<_> =
            (0..batch.len()).flat_map(|row| (0..longest(row)).map(move |nth| (row, nth))).collect();

        let mut exploded = batch.take(places.iter().map(|&(row, _)| row as u32).collect())?;
        for list in &lists {
            let item =
                |&(row, nth): &(usize, usize)| items_of(list, row).nth(nth).map(|at| at as u32);
            let picked: UInt32Array = places.iter().map(item).collect();
            exploded.columns.push(take(list.values(), &picked, None)?);
        }
        Ok(exploded)
    }
}
