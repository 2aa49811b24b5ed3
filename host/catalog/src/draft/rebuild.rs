//! The changes that start a rebuild, take it through its last steps, or cancel it.

use std::mem::discriminant;
use std::sync::Arc;

use wasmill_plan::{Declared, Input, Plan, Source};
use wasmill_runtime::{Generation, Job, ReplacedTable};
use wasmill_sql::Error;
use wasmill_sql::ast::{History, Name, SourceKind, Span};
use wasmill_state::Owner;
use wasmill_types::{Conversion, Role, WindowKind};

use super::Drafter;
use crate::definition::{Definition, Lineage, Rebuild};
use crate::effect::{Change, Effect};
use crate::error::Fault;
use crate::journal::RebuildStep;

impl Definition {
    /// Refuses to change a query that has a rebuild under way.
    pub(super) fn check_not_rebuilding(&self, span: Span) -> Result<&Self, Error> {
        let id = self.id();
        let hint = format!("wait for that to end, or run ALTER QUERY {id} CANCEL REBUILD");
        match self.rebuild {
            Some(_) => {
                Err(Error::new(span, format!("query {id} is being rebuilt")).with_hint(hint))
            }
            None => Ok(self),
        }
    }
}

impl Rebuild {
    /// The effects by which it takes the place of `old`.
    pub(crate) fn swap(&self, old: &Definition) -> Vec<Effect> {
        let table = |(before, after): (&Arc<Source>, &Arc<Source>)| ReplacedTable {
            job: Job { predecessor: None, replaced_table: None, ..Job::clone(&old.job) },
            conversion: Conversion::by_name(
                &before.schema.value_fields(),
                &after.schema.value_fields(),
            ),
            has_fixed_windows: after.schema.window.is_some_and(|it| it != WindowKind::Session),
        };
        let mut successor = self.successor.clone();
        let sinks = old.sink.as_ref().zip(self.successor.sink.as_ref());
        let table = sinks.filter(|(sink, _)| sink.kind == SourceKind::Table).map(table);
        Arc::make_mut(&mut successor.job).replace(&old.job, table);
        successor.lineage.lacks_tasks = old.lineage.lacks_tasks;
        let declared = self.declared.clone().map(|(it, span)| Effect::Declare(it.into(), span));
        declared.into_iter().chain([Effect::Start(successor)]).collect()
    }
}

impl Drafter<'_> {
    /// The effect that starts to build `new` from history, to take the place of `old`.
    pub(super) fn rebuild(
        &self,
        old: &Definition,
        mut new: Definition,
        declared: Option<(Declared, Span)>,
    ) -> Effect {
        let Job { plan, mut settings, .. } = Arc::unwrap_or_clone(new.job);
        settings.set_tasks(old.job.settings.tasks());
        let mut job = Job::new(old.id().to_owned(), plan, settings, Owner(self.command.owner));
        job.plan.start_anew();
        // The query may need the next number to join its tasks.
        job.generation = Generation { number: old.job.generation.number + 2, ..job.generation };
        (job.starts, job.skips) = (self.command.starts.clone(), old.job.skips.clone());

        let topic = |input: usize| old.job.plan.inputs[input].source.topic.clone();
        let own_starts = || old.job.starts.iter().map(|it| (topic(it.input), *it)).collect();
        let first_starts = Some(old.lineage.first_starts.clone().unwrap_or_else(own_starts));
        new.lineage = Lineage { layouts: Vec::new(), first_starts, ..new.lineage };
        let (job, sequence, makes) = (job.into(), old.sequence, old.makes.clone());
        let successor = Definition { job, sequence, makes, ..new };
        Effect::Rebuild(Rebuild { successor, declared }.into())
    }

    /// The rows that wait in a stream's query at the swap are given once only if its successor holds the same.
    pub(super) fn check_delays(
        &self,
        old: &Definition,
        new: &Plan,
        span: Span,
    ) -> Result<(), Error> {
        let is_changed =
            new.root.kind == SourceKind::Stream && old.job.plan.delays() != new.delays();
        if !is_changed || self.command.rebuild == Some(History::Partial) {
            return Ok(());
        }
        let message = format!(
            "query {} would hold rows back for another time, so those that wait at the swap could be missed or repeated",
            old.id()
        );
        Err(Error::new(span, message).with_hint("REBUILD = 'PARTIAL' accepts that"))
    }

    /// Refuses a plan that reads what a rebuild is about to take from a stream or table.
    pub(super) fn check_inputs_stay(&self, plan: &Plan, span: Span) -> Result<(), Error> {
        for Input { source, columns, .. } in &plan.inputs {
            let Some(maker) = self.state.maker(&source.name) else { continue };
            let Some(next) = maker.rebuild.as_ref().and_then(|it| it.successor.sink.as_ref())
            else {
                continue;
            };
            let mut read = columns.iter().filter_map(|&at| source.schema.columns.get(at));
            if source.schema.window != next.schema.window
                || read.any(|it| next.schema.position(&it.name).is_none())
            {
                maker.check_not_rebuilding(span)?;
            }
        }
        Ok(())
    }

    /// What a rebuild must keep of the stream or table `old`. It may lose the columns that no query reads,
    /// and if none reads it at all, change the size of its windows.
    pub(super) fn kept_by_rebuild(&self, old: &Source, new: &Source) -> Source {
        let inputs = self
            .state
            .queries
            .values()
            .flat_map(|it| it.and_successor())
            .flat_map(|it| &it.job.plan.inputs);
        let readers = Vec::from_iter(inputs.filter(|input| input.source.topic == old.topic));
        let is_read = |name: &str| {
            readers.iter().any(|it| {
                it.source.schema.position(name).is_some_and(|at| it.columns.contains(&at))
            })
        };
        let mut kept = old.clone();
        kept.schema.columns.retain(|column| {
            let is_optional =
                column.role == Role::Value && old.has_named_values() && !is_read(&column.name);
            !is_optional || new.schema.position(&column.name).is_some()
        });
        let kind = |it: &Source| it.schema.window.as_ref().map(discriminant);
        if readers.is_empty() && kind(old) == kind(new) {
            kept.schema.window = new.schema.window;
        }
        kept
    }

    pub(super) fn cancel_rebuild(&self, name: &Name) -> Result<Change, Fault> {
        let mut query = Definition::clone(self.state.query(name)?);
        let id = query.id().to_owned();
        let none = || Fault::at(name.span, format!("query {id} is not being rebuilt"));
        let mut effects = vec![Effect::CancelRebuild(query.rebuild.take().ok_or_else(none)?)];
        if Arc::make_mut(&mut query.job).stops_for.take().is_some() {
            effects.push(Effect::Start(query));
        }
        let message = format!("Query {id} goes on as it was");
        Ok(Change::new("query", &id, "cancel", message, effects))
    }

    /// Takes the step that the command has found to be due.
    pub(super) fn continue_rebuild(&self, name: &Name) -> Result<Change, Fault> {
        let old = self.state.query(name)?;
        let (id, mut query) = (old.id(), Definition::clone(old));
        let (job, step) = (Arc::make_mut(&mut query.job), self.command.rebuild_step);
        let (done, effects) = match (step, &old.rebuild) {
            (Some(RebuildStep::JoinTasks | RebuildStep::SplitTasks), _) => {
                if let Some(split) = self.command.split {
                    job.start_generation(Owner(self.command.owner), split);
                }
                query.lineage.lacks_tasks = step == Some(RebuildStep::JoinTasks);
                ("changes its tasks", vec![Effect::Start(query)])
            }
            (Some(RebuildStep::Stop), Some(rebuild)) => {
                job.stops_for = Some(rebuild.successor.job.owner);
                ("stops for its rebuild", vec![Effect::Start(query)])
            }
            (Some(RebuildStep::Swap), Some(rebuild)) => {
                let mut effects = rebuild.swap(old);
                for successor in effects.iter_mut().filter_map(Effect::query_mut) {
                    Arc::make_mut(&mut successor.job).replay.clone_from(&self.command.replay);
                }
                ("has been rebuilt", effects)
            }
            _ => ("has no step of a rebuild that is due", Vec::new()),
        };
        Ok(Change::new("query", id, "rebuild", format!("Query {id} {done}"), effects))
    }
}
