//! Runs a query on values that it holds itself, so that a function can be tried with no topic.

use std::sync::Arc;

use wasmill_format::{Encoding, Format};
use wasmill_operators::{Step, narrow};
use wasmill_plan::{Access, Catalog, Plan, Planner, Source, SourceKind};
use wasmill_sql::ast::{Query, Statement, StatementKind};
use wasmill_state::Store;
use wasmill_types::{Batch, Field, Schema, Stamp};

use crate::error::Fault;
use crate::journal::new_owner;
use crate::{Engine, Error, Session};

/// The one stream that a trial can read. It has one row, and no columns.
const DUAL: &str = "DUAL";

/// How many rows a trial may give, and in how many steps. Its state never leaves memory.
const MAX_ROWS: usize = 10_000;
const MAX_STEPS: usize = 16;

impl Engine {
    /// The columns and rows of a pull query on `DUAL`. What would make a value NULL in a running
    /// query, and go to the processing log, is an error here.
    pub fn trial(
        &self,
        session: &Session,
        statement: &Statement,
    ) -> Result<(Vec<Field>, Vec<Batch>), Error> {
        match &statement.kind {
            StatementKind::Query(query) => {
                self.try_query(session, query).map_err(|fault| fault.locate(statement))
            }
            _ => Err(Error::Refused(format!("only a SELECT from {DUAL} can be evaluated"))),
        }
    }

    fn try_query(
        &self,
        session: &Session,
        query: &Query,
    ) -> Result<(Vec<Field>, Vec<Batch>), Fault> {
        let sources = [(DUAL.to_owned(), Arc::new(dual()))].into();
        let catalog = Catalog { sources, ..self.state().catalog.clone() };
        let planned =
            Planner { catalog: &catalog, settings: &session.settings }.transient(query)?;
        if matches!(planned.access, Access::Follow) {
            return Err(Fault::at(query.span, format!("{DUAL} has no changes to emit")));
        }
        let stamp = Stamp { time: crate::now(), ..Stamp::default() };
        let row = |input| narrow(input, Batch { columns: Vec::new(), stamps: vec![stamp] });
        let rows = planned.plan.inputs.iter().map(row).collect();
        let mut batches = self.run_to_end(&planned.plan, vec![rows])?;
        if let Some(summary) = &planned.summary {
            batches = self.run_to_end(summary, batches.into_iter().map(|it| vec![it]).collect())?;
        }
        let mut allowed = planned.limit.unwrap_or(u64::MAX);
        let shown = batches.into_iter().map(|batch| {
            batch.retain(|_, stamp| {
                let wanted = stamp.has_value() && allowed > 0;
                allowed -= u64::from(wanted);
                wanted
            })
        });
        let shown = shown.collect::<Result<_, _>>().map_err(wasmill_operators::Error::from);
        Ok((planned.fields, shown.map_err(Error::from)?))
    }

    /// What a plan gives when it is fed each of `feeds`, which has a batch for each of its inputs.
    fn run_to_end(&self, plan: &Plan, feeds: Vec<Vec<Batch>>) -> Result<Vec<Batch>, Error> {
        let services = &self.services;
        let mut root = wasmill_operators::build(plan, &services.sandbox)?;
        let mut store =
            Store::open(services.database.clone(), new_owner(), services.budget.clone())?;
        let (mut feeds, mut outputs, mut rows) = (feeds.into_iter(), Vec::new(), 0);
        for _ in 0..MAX_STEPS {
            let (feed, mut rejections) = (feeds.next(), Vec::new());
            let ended = feed.is_none();
            let inputs = feed.unwrap_or_else(|| vec![Batch::default(); plan.inputs.len()]);
            let mut step = Step::new(&mut store, inputs, i64::MIN, ended, &mut rejections);
            step.ended = ended;
            let output = root.run(&mut step)?;
            let is_done = ended && !step.unfinished;
            rows += output.len();
            outputs.extend((!output.is_empty()).then_some(output));
            if let Some(rejection) = rejections.into_iter().next() {
                return Err(Error::Refused(rejection.cause));
            } else if rows > MAX_ROWS {
                break;
            } else if is_done {
                return Ok(outputs);
            }
        }
        Err(Error::Refused(format!("a query on {DUAL} may make at most {MAX_ROWS} rows")))
    }
}

fn dual() -> Source {
    Source {
        name: DUAL.to_owned(),
        kind: SourceKind::Stream,
        schema: Schema::default(),
        topic: DUAL.to_owned(),
        encoding: Encoding::new(Format::None, Format::Json),
        time: None,
        read_only: true,
    }
}
