//! The changes that give a query a new job: `CREATE OR REPLACE`, `ALTER QUERY` and `RESUME … SKIP`.
//!
//! The new query takes over the old one's id, state and positions at a commit, so no record is lost
//! or counted twice. An aggregate converts a group's state when it next touches it, so it must read
//! every layout that the query has written since its state was last empty.

use std::collections::BTreeSet;
use std::sync::Arc;

use wasmill_format::Binding;
use wasmill_plan::{Catalog, Plan, Planner, Source, plain_name};
use wasmill_runtime::{Job, Split};
use wasmill_sql::Error;
use wasmill_sql::ast::{FunctionChange, Name, Span, StatementKind};
use wasmill_state::Owner;
use wasmill_types::Conversion;

use super::Drafter;
use crate::definition::{Definition, is_distributed_alike};
use crate::effect::{Change, Effect};
use crate::error::Fault;
use crate::versions::Pins;

impl Definition {
    /// This query with another plan that writes to `sink`, or why that plan would misread its state. With it
    /// comes whether rows that it has stored lack any of the new plan's columns.
    fn succeeded_by(
        &self,
        mut plan: Plan,
        sink: Option<&Source>,
        resets_state: bool,
    ) -> Result<(Self, bool), Unfit> {
        let [old, new] = [self.sink.as_deref(), sink]
            .map(|it| it.map(|it| it.schema.value_fields()).unwrap_or_default());
        let lacks_columns =
            plan.succeed(&self.job.plan, &Conversion::by_name(&old, &new)).map_err(Unfit::Plan)?;
        let Split { tasks, cuts, .. } = self.job.generation.split;
        if tasks > 1 && cuts > 0 && !is_distributed_alike(&self.job.plan, &plan) {
            return Err(Unfit::Distribution);
        }
        let mut successor = self.clone();
        if resets_state {
            successor.reset();
        } else {
            let layouts = &mut successor.lineage.layouts;
            let (old, new) = (self.job.plan.aggregates(), plan.aggregates());
            layouts.resize(old.len(), BTreeSet::new());
            for ((layouts, old), new) in layouts.iter_mut().zip(old).zip(new) {
                layouts.insert(old.call.state_layout());
                if let Some(stored) = layouts.iter().find(|layout| !new.call.reads_state(layout)) {
                    let (name, layout) = (&new.call.function.name, new.call.state_layout());
                    return Err(Unfit::State(format!(
                        "the state of {name} is stored as {stored}, and this version, whose state is {layout}, has no migration from that"
                    )));
                }
            }
        }
        Arc::make_mut(&mut successor.job).plan = plan;
        Ok((successor, lacks_columns))
    }

    /// Makes it delete its state, and start a new reading of its inputs.
    fn reset(&mut self) {
        let job = Arc::make_mut(&mut self.job);
        job.reading += 1;
        (job.reset, job.layout_mismatch) = (job.reading, None);
        job.plan.derives_rows = false;
        self.lineage.layouts.clear();
    }

    /// The plan that its statement gives with these functions and resources, and with all else as it was.
    fn replanned(&self, Pins { mut functions, resources }: Pins) -> Result<Plan, String> {
        // A plain name goes on meaning the package that it meant, whatever has been installed since.
        let called = Pins::of(&self.job.plan).functions;
        for name in called.keys().filter(|name| !called.contains_key(plain_name(name))) {
            let gone = || format!("it calls {name}, which the installed version does not have");
            let function = functions.get(name).cloned().ok_or_else(gone)?;
            functions.insert(plain_name(name).to_owned(), function);
        }
        let inputs = self.job.plan.inputs.iter().map(|input| &input.source);
        let sources =
            self.sink.iter().chain(inputs).map(|source| (source.name.clone(), source.clone()));
        let catalog =
            Catalog { sources: sources.collect(), types: self.types.clone(), functions, resources };
        let planner = Planner { catalog: &catalog, settings: &self.job.settings };

        let statement = wasmill_sql::parse(&self.statement).map_err(|error| error.message)?;
        let planned = match (&statement.kind, &self.sink) {
            (StatementKind::InsertSelect { target, query, .. }, _) => {
                planner.insert_select(target, query)
            }
            (StatementKind::Create(create), Some(sink)) if let Some(query) = &create.query => {
                let resolved = sink.encoding.bindings.each_ref().map(Binding::registered);
                let (declared, plan) =
                    planner.derive(create, query, &resolved).map_err(|error| error.to_string())?;
                if declared.source.schema != sink.schema {
                    return Err(format!("{} would become ({})", sink.name, declared.source.schema));
                }
                Ok(plan)
            }
            _ => Ok(self.job.plan.clone()),
        };
        planned.map_err(|error| error.to_string())
    }
}

/// Why a plan cannot take over.
enum Unfit {
    Plan(String),
    /// The query has several tasks, and keys would belong to others than have them.
    Distribution,
    State(String),
}

const MIGRATE: &str =
    "add #[aggregate(migrates = [OldState])], or the same to #[process], and a From for it";

/// What a replacement's answer ends with if stored rows lack columns.
pub(crate) const LACKING_COLUMNS: &str = ". The rows that it has stored so far have NULL in the columns that it \
     did not read before, unless it is replaced WITH (REBUILD = TRUE)";

impl Drafter<'_> {
    /// The effect by which `new` replaces `old`, and any sentence to add to the statement's answer.
    pub(super) fn replace(
        &self,
        old: &Definition,
        new: Definition,
        span: Span,
    ) -> Result<(Effect, &'static str), Fault> {
        const REBUILD: &str = "add WITH (REBUILD = TRUE) to build its state anew from its input";
        let refusal = |cause: &str| {
            Error::new(span, format!("query {} cannot be replaced: {cause}", old.job.id))
        };
        let (mut successor, lacks_columns) = old
            .succeeded_by(new.job.plan.clone(), new.sink.as_deref(), false)
            .map_err(|unfit| match unfit {
                Unfit::Plan(cause) => refusal(&cause).with_hint(REBUILD),
                Unfit::Distribution => refusal("its tasks would share out its keys in another way")
                    .with_hint(format!("first run ALTER QUERY {} SET TASKS 1", old.job.id)),
                Unfit::State(cause) => refusal(&cause).with_hint(format!(
                    "{REBUILD}. For a function of your own, you can instead {MIGRATE}"
                )),
            })?;
        let job = Arc::make_mut(&mut successor.job);
        job.settings = new.job.settings.clone();
        job.settings.set_tasks(old.job.settings.tasks());
        job.plan.revision += 1;
        // A query of tables reads them again, so that it leaves no stale row.
        job.reading += u32::from(job.plan.reads_only_tables());
        (successor.lineage.upgraded_from, successor.lineage.is_rolled_back) = Default::default();
        let Definition { statement, sink, types, .. } = new;
        let note = if lacks_columns { LACKING_COLUMNS } else { "" };
        Ok((Effect::Start(Definition { statement, sink, types, ..successor }), note))
    }

    pub(super) fn skip(&self, name: &Name) -> Result<Change, Fault> {
        let mut successor = Definition::clone(self.state.query(name)?);
        let id = successor.job.id.clone();
        if self.command.skips.is_empty() {
            let error =
                Error::new(name.span, format!("query {id} has not stopped at a record or a gap"));
            return Err(error
                .with_hint("SHOW QUERIES says what it is doing, and RESUME tries again")
                .into());
        }
        let rebuilt = successor.rebuild.as_mut().map(|it| &mut Arc::make_mut(it).successor.job);
        for job in rebuilt.into_iter().chain([&mut successor.job]) {
            Arc::make_mut(job).skips.extend(self.command.skips.iter().cloned());
        }
        let message =
            format!("Query {id} resumed past what stopped it, which goes in the processing log");
        Ok(Change::new("resume", &id, "execute", message, vec![Effect::Start(successor)]))
    }

    /// The query of this name, unless it is being rebuilt.
    fn changeable(&self, name: &Name) -> Result<&Definition, Error> {
        self.state.query(name)?.check_not_rebuilding(name.span)
    }

    /// Has a query build its state anew from its inputs.
    pub(super) fn reset_query(&self, name: &Name) -> Result<Change, Fault> {
        let old = self.changeable(name)?;
        let (id, mut successor) = (old.id(), old.clone());
        let effect = match self.command.rebuild {
            Some(_) => self.rebuild(old, successor, None),
            None => {
                successor.reset();
                Effect::Start(successor)
            }
        };
        Ok(Change::new(
            "query",
            id,
            "reset",
            format!("Query {id} builds its state anew"),
            vec![effect],
        ))
    }

    /// Has a query take the dead letters that the command has found.
    pub(super) fn replay(&self, name: &Name) -> Result<Change, Fault> {
        let mut successor = self.changeable(name)?.clone();
        let job = Arc::make_mut(&mut successor.job);
        let (id, Split { tasks, cuts, .. }) = (job.id.clone(), job.generation.split);
        let refusal = |why: &str, hint: String| {
            Error::new(name.span, format!("query {id} {why}")).with_hint(hint)
        };
        let Some(replay) = &self.command.replay else {
            let hint = "SET 'wasmill.dead.letter.topic' before it is created or replaced";
            return Err(refusal("writes no dead letters", hint.into()).into());
        };
        if tasks > 1 && cuts > 0 {
            let hint = format!("first run ALTER QUERY {id} SET TASKS 1");
            return Err(refusal("exchanges rows between its tasks", hint).into());
        }
        job.replay = Some(replay.clone());
        let mut message =
            format!("Query {id} replays its dead letters from topic '{}'", replay.topic);
        if job.plan.lookbacks().iter().any(|&lookback| lookback != Some(0)) {
            message += ". It leaves out those of tables, and those whose rows its state may have counted: \
                        RESET STATE reads them again";
        }
        Ok(Change::new("query", &id, "replay", message, vec![Effect::Start(successor)]))
    }

    /// Gives a query the tasks that the command has decided on, which take over the old ones' state.
    pub(super) fn set_tasks(&self, name: &Name, asked: u64) -> Result<Change, Fault> {
        let mut successor = self.changeable(name)?.clone();
        let is_change = std::mem::take(&mut successor.lineage.lacks_tasks)
            || self.command.split.is_some()
            || asked != successor.job.settings.tasks();
        let job = Arc::make_mut(&mut successor.job);
        job.settings.set_tasks(asked);
        if let Some(split) = self.command.split {
            job.start_generation(Owner(self.command.owner), split);
        }
        let id = job.id.clone();
        let message = match job.generation.split.tasks {
            1 => format!("Query {id} has one task"),
            tasks => format!("Query {id} has {tasks} tasks"),
        };
        let effects = Vec::from_iter(is_change.then_some(Effect::Start(successor)));
        Ok(Change::new("query", &id, "tasks", message, effects))
    }

    pub(super) fn alter_query(
        &self,
        name: &Name,
        change: FunctionChange,
        reset_state: bool,
    ) -> Result<Change, Fault> {
        let old = self.changeable(name)?;
        let (id, had) = (&old.job.id, Pins::of(&old.job.plan));
        let Catalog { functions, resources, .. } = &self.state.catalog;
        let mut offered = Pins { functions: functions.clone(), resources: resources.clone() };
        let mut upgraded_from = old.lineage.upgraded_from.clone();
        let (verb, done) = match change {
            FunctionChange::Upgrade => {
                upgraded_from.push(had.clone());
                ("upgrade", "upgraded")
            }
            FunctionChange::Rollback => {
                let earlier = upgraded_from.pop().ok_or_else(|| {
                    Fault::at(name.span, format!("query {id} has no upgrade to roll back"))
                })?;
                offered.functions.extend(earlier.functions);
                // One that has come since would hide the one that a module carries.
                offered.resources.retain(|name, _| !had.resources.contains_key(name));
                offered.resources.extend(earlier.resources);
                ("rollback", "rolled back")
            }
        };
        let refusal =
            |cause: &str| Error::new(name.span, format!("query {id} cannot be {done}: {cause}"));
        let plan = old.replanned(offered).map_err(|cause| refusal(&cause))?;
        let changed = Pins::of(&plan).changed_since(&had);
        if changed.is_empty() && change == FunctionChange::Upgrade {
            return Ok(Change::new(
                "query",
                id,
                verb,
                format!("Query {id} has the latest functions"),
                Vec::new(),
            ));
        }

        // State is given up only where it has to be, even if the statement would allow it.
        let (sink, mut is_rebuilt) = (old.sink.as_deref(), false);
        let (successor, kept) = match old.succeeded_by(plan.clone(), sink, false) {
            Err(_) if reset_state && self.command.rebuild.is_some() => {
                let job = Job { plan, ..Job::clone(&old.job) }.into();
                is_rebuilt = true;
                (Ok((Definition { job, ..old.clone() }, false)), ", and builds its state anew")
            }
            Err(Unfit::State(_)) if reset_state => {
                (old.succeeded_by(plan, sink, true), ", and builds its state anew")
            }
            successor => (successor, ""),
        };
        let (mut successor, _) = successor.map_err(|unfit| match (unfit, change) {
            (Unfit::Plan(_) | Unfit::Distribution, _) => {
                refusal("a function that its state depends on has another signature")
                    .with_hint("add RESET STATE")
            }
            (Unfit::State(cause), FunctionChange::Upgrade) => {
                refusal(&cause).with_hint(format!("{MIGRATE}, or add RESET STATE"))
            }
            (Unfit::State(cause), FunctionChange::Rollback) => {
                refusal(&format!("its state would have to be reset, as {cause}"))
                    .with_hint("add RESET STATE to build it anew from what its topics still hold")
            }
        })?;
        successor.lineage.upgraded_from = upgraded_from;
        successor.lineage.is_rolled_back = change == FunctionChange::Rollback;
        let message = format!("Query {id} {done} {}{kept}", changed.join(", "));
        let effect =
            if is_rebuilt { self.rebuild(old, successor, None) } else { Effect::Start(successor) };
        Ok(Change::new("query", id, verb, message, vec![effect]))
    }
}
