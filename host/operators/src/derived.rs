//! Works out a table's rows from the states of the operator that makes them, where they are not stored.

use std::sync::Mutex;

use arrow_array::new_null_array;
use wasmill_plan::expr::Expr;
use wasmill_plan::{Application, RowDerivation, StateColumns};
use wasmill_sandbox::{AggregateInstance, Op, Sandbox, Step, Steps};
use wasmill_state::Space;
use wasmill_types::row::{self, Packed};
use wasmill_types::{ArrayRef, ColumnBuilder, ColumnView, Origin, RowError, arrow_type};

use crate::Error;
use crate::aggregate::split_result;
use crate::rank::first_row;
use crate::results::encode_result;

/// How many lookups of one table can have kept instances at once. A lookup holds them only for its calls.
const MOST_KEPT: usize = 4;

/// The most groups, and bytes of their states, that kept instances are given. An instance's memory never
/// shrinks, and beside a larger page the set-up is nothing.
const LOOKUP_GROUPS: usize = 256;
const LOOKUP_BYTES: usize = 32 << 10;

/// The rows of a table that stores none.
#[derive(Clone, Copy)]
pub struct DerivedRows<'a> {
    /// How they follow from the states.
    pub derivation: &'a RowDerivation,
    /// Runs any aggregate functions.
    pub sandbox: &'a Sandbox,
    /// Where their instances stay for the next lookup, if one may follow.
    pub instances: Option<&'a LookupInstances>,
}

impl DerivedRows<'_> {
    /// Where the states are, each under the key of its row.
    pub fn space(self) -> Space {
        Space(self.derivation.states.0)
    }

    /// For each of these states, what would be stored for its row.
    pub fn of<'a>(self, stored: impl Iterator<Item = &'a [u8]>) -> Result<Packed, Error> {
        let (mut times, mut rows) = (Vec::new(), Packed::default());
        let columns = match &self.derivation.columns {
            StateColumns::Results(calls) => {
                let mut states = vec![Packed::default(); calls.len()];
                for group in stored {
                    times.push(split_result(group, &mut states)?);
                }
                if times.is_empty() {
                    return Ok(rows);
                }
                self.results(calls, &states, times.len())?
            }
            StateColumns::FirstRow(types) => {
                let mut builders = ColumnBuilder::all(types);
                for partition in stored {
                    let (time, mut columns) = first_row(partition)?;
                    row::decode(&mut columns, &mut builders)?;
                    times.push(time);
                }
                ColumnBuilder::finish_all(&mut builders)
            }
        };
        let values =
            ColumnView::all(self.derivation.values.iter().filter_map(|&at| columns.get(at)));
        for (row, time) in times.into_iter().enumerate() {
            rows.push_with(|out| encode_result(time, None, &values, row, out));
        }
        Ok(rows)
    }

    /// Each function's results for these many `groups`, given its states. A result that fails is NULL. The
    /// query logged that when it wrote the row.
    fn results(
        self,
        calls: &[Application],
        states: &[Packed],
        groups: usize,
    ) -> Result<Vec<ArrayRef>, Error> {
        let bytes = states.iter().map(Packed::bytes).sum::<usize>();
        let home = self.instances.filter(|_| groups <= LOOKUP_GROUPS && bytes <= LOOKUP_BYTES);
        // Kept instances are optional, so that they never cause a query to be refused.
        let start = || ResultCalls::new(calls, &self.sandbox.optional()).ok();
        let kept = home.and_then(|home| home.take().or_else(start));
        let home = home.filter(|_| kept.is_some());
        let mut functions = kept.map_or_else(|| ResultCalls::new(calls, self.sandbox), Ok)?;

        let mut errors = Vec::new();
        let results = functions.results(calls, states, groups, &mut errors)?;
        // An instance counts its traps, and those of one lookup must not stop a later one.
        if let Some(home) = home.filter(|_| errors.is_empty()) {
            home.keep(functions);
        }
        Ok(results)
    }
}

/// The instances of one table's aggregate functions, between its lookups. Even with an instance from the
/// sandbox's pool, setting up a call is more work than making it for one group.
#[derive(Default)]
pub struct LookupInstances(Mutex<Vec<ResultCalls>>);

impl LookupInstances {
    fn take(&self) -> Option<ResultCalls> {
        self.0.lock().ok()?.pop()
    }

    fn keep(&self, functions: ResultCalls) {
        if let Ok(mut idle) = self.0.lock()
            && idle.len() < MOST_KEPT
        {
            idle.push(functions);
        }
    }
}

/// An instance of each of a table's functions, with the input of their last calls.
struct ResultCalls {
    instances: Vec<AggregateInstance>,
    /// A step for each group, which asks for its result.
    steps: Steps,
    /// Each function's arguments, which those steps do not read.
    args: Vec<Vec<ArrayRef>>,
}

impl ResultCalls {
    fn new(calls: &[Application], sandbox: &Sandbox) -> Result<Self, Error> {
        let instances = calls.iter().map(|applied| sandbox.aggregate(&applied.call));
        let instances = instances.collect::<Result<_, _>>()?;
        Ok(Self { instances, steps: Steps::from_iter([]), args: Vec::new() })
    }

    fn results(
        &mut self,
        calls: &[Application],
        states: &[Packed],
        groups: usize,
        errors: &mut Vec<RowError>,
    ) -> Result<Vec<ArrayRef>, Error> {
        if self.steps.len() != groups {
            let report = |group| Step { group, op: Op::Keep, emit: true };
            let unused = |arg: &Expr| new_null_array(&arrow_type(&arg.ty), groups);
            self.steps = (0..groups as u32).map(report).collect();
            self.args = calls.iter().map(|it| it.args.iter().map(unused).collect()).collect();
        }
        let mut results = Vec::with_capacity(calls.len());
        for ((instance, states), args) in self.instances.iter_mut().zip(states).zip(&self.args) {
            let folded = instance.call(states, &self.steps, args, errors)?;
            let fatal = |failure: RowError| Error::Aggregate(failure.cause, Origin::UNKNOWN);
            results.push(folded.map_err(fatal)?.results);
        }
        Ok(results)
    }
}
