//! Runs a script's declarations against a copy of the catalog, and notes the steps that they take.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use wasmill_format::Registered;
use wasmill_hub::{PackageName, PublicKey, Request};
use wasmill_plan::{Lookup, Planner, Registration, Resolved};
use wasmill_runtime::schemas;
use wasmill_sandbox::Sandbox;
use wasmill_sql::ast::{ConnectorStatement, PackageStatement, Span, Statement, StatementKind};
use wasmill_sql::spelling;

use super::difference::changed_queries;
use super::draft::{Draft, Dropped};
use super::plan::{Action, ApplyError, ApplyStep, Order, Plan, Route};
use crate::draft::draft;
use crate::effect::{Change, Effect, record};
use crate::error::{Fault, parse};
use crate::executor::StatementExecutor;
use crate::journal::Command;
use crate::session::Session;
use crate::state::State;

/// Something that a script declares by name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Thing {
    Source(String),
    Connector(String),
    Function(String),
    Resource(String),
    Type(String),
    Package(PackageName),
    Trust(String, PublicKey),
}

impl Thing {
    /// What a statement declares, and where it names it.
    fn of(statement: &Statement) -> Result<Option<(Self, Span)>, Fault> {
        use StatementKind as Kind;
        Ok(Some(match &statement.kind {
            Kind::Create(create) => (Self::Source(create.name.text.clone()), create.name.span),
            Kind::Connector(ConnectorStatement::Create { name, .. }) => {
                (Self::Connector(name.text.clone()), name.span)
            }
            Kind::CreateFunction(it) => (Self::Function(it.name.text.clone()), it.name.span),
            Kind::CreateResource { name, .. } => (Self::Resource(name.text.clone()), name.span),
            Kind::CreateType { name, .. } => (Self::Type(name.text.clone()), name.span),
            Kind::Package(PackageStatement::Install { package, .. }) => {
                (Self::Package(parse::<Request>(package)?.name), package.span)
            }
            Kind::Package(PackageStatement::Trust { team, key }) => {
                (Self::Trust(team.text.clone(), parse(key)?), key.span)
            }
            Kind::InsertSelect { .. } | Kind::Set { .. } | Kind::Define { .. } => return Ok(None),
            _ => {
                let end = statement.text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(0);
                let message = "a script that is applied only declares what should exist";
                let error = wasmill_sql::Error::new(Span { start: 0, end }, message);
                return Err(error.with_hint("run this with `wasmill shell`").into());
            }
        }))
    }
}

pub(super) struct Rehearsal<'a> {
    pub(super) executor: &'a StatementExecutor,
    pub(super) session: Session,
    /// The catalog after the steps so far.
    pub(super) state: State,
    pub(super) plan: Plan,
    /// Which of the script's statements it has come to.
    pub(super) at: usize,
    /// Which statement declares each thing.
    pub(super) declared: BTreeMap<Thing, usize>,
    /// The spellings of the script's statements.
    pub(super) spellings: HashSet<Vec<String>>,
    /// The ids of the `INSERT INTO` queries that the script has been found to declare.
    pub(super) inserts: BTreeSet<String>,
    /// What the steps drop, and have not made anew.
    pub(super) dropped: Vec<Dropped>,
    /// The topics that the steps make or delete, whatever they are like now.
    pub(super) new_topics: BTreeSet<String>,
    /// The schemas that the steps register, by subject.
    new_schemas: BTreeMap<String, Registered>,
}

impl<'a> Rehearsal<'a> {
    pub(super) fn new(
        executor: &'a StatementExecutor,
        state: &State,
        session: Session,
        script: &[Statement],
    ) -> Result<Self, ApplyError> {
        let mut declared = BTreeMap::new();
        for (at, statement) in script.iter().enumerate() {
            let blame = |fault| blame(fault, statement, at);
            if let Some((thing, span)) = Thing::of(statement).map_err(blame)?
                && declared.insert(thing, at).is_some()
            {
                return Err(blame(Fault::at(span, "the script declares this twice")));
            }
        }
        let state = state.clone();
        let (steps, undeclared, warnings, orders, changes) = Default::default();
        Ok(Self {
            executor,
            session,
            plan: Plan { sequence: state.sequence, steps, undeclared, warnings, orders, changes },
            state,
            at: 0,
            declared,
            spellings: script.iter().map(|statement| spelling(&statement.text)).collect(),
            inserts: BTreeSet::new(),
            dropped: Vec::new(),
            new_topics: BTreeSet::new(),
            new_schemas: BTreeMap::new(),
        })
    }

    pub(super) fn run(mut self, script: &[Statement], prunes: bool) -> Result<Plan, ApplyError> {
        let before = self.state.clone();
        for statement in script {
            self.declare(statement).map_err(|fault| blame(fault, statement, self.at))?;
            self.at += 1;
        }
        self.deal_with_the_rest(prunes)?;
        self.plan.changes = changed_queries(&before, &self.state);
        Ok(self.plan)
    }

    fn declare(&mut self, statement: &Statement) -> Result<(), Fault> {
        use StatementKind as Kind;
        match &statement.kind {
            Kind::Create(create) => self.source(statement, create),
            Kind::InsertSelect { target, with, .. } => self.insert(statement, target, with),
            Kind::Connector(ConnectorStatement::Create { kind, name, options, .. }) => {
                self.connector(statement, *kind, name, options)
            }
            Kind::CreateFunction(create) => self.function(statement, &create.name.text),
            Kind::CreateResource { name, .. } => self.resource(statement, &name.text),
            Kind::CreateType { name, .. } => self.named_type(statement, &name.text),
            Kind::Package(PackageStatement::Install { package, .. }) => {
                self.package(statement, parse(package)?)
            }
            Kind::Package(PackageStatement::Trust { team, key }) => {
                self.trust(statement, &team.text, parse(key)?)
            }
            Kind::Set { name, value } => {
                self.session.assign(&name.text, value.as_ref(), &self.executor.defaults)
            }
            Kind::Define { name, value } => {
                self.session.define(&name.text, value.as_ref());
                Ok(())
            }
            _ => unreachable!("a script with any other statement has been refused"),
        }
    }

    pub(super) fn sandbox(&self) -> &Sandbox {
        &self.executor.provisioner.sandbox
    }

    /// What a statement would do next.
    pub(super) fn draft(&self, statement: &Statement) -> Result<Draft, Fault> {
        self.draft_on(&self.state, statement, |_| {})
    }

    /// What a statement would do to `state`, once `amend` has had its say.
    pub(super) fn draft_on(
        &self,
        state: &State,
        statement: &Statement,
        amend: impl FnOnce(&mut Command),
    ) -> Result<Draft, Fault> {
        let mut command = self.executor.command(state, &self.session, statement)?;
        command.schemas = self.schemas(state, statement)?;
        amend(&mut command);
        let Change { effects, message, .. } =
            draft(self.sandbox(), state, &command, &statement.kind)?;
        Ok(Draft { statement: statement.clone(), command, effects, message })
    }

    /// The schemas that a statement would find in the registry, after the steps so far.
    fn schemas(&self, state: &State, statement: &Statement) -> Result<Resolved, Fault> {
        let mut resolved =
            self.executor.provisioner.look_up_schemas(state, &self.session, &statement.kind)?;
        if let StatementKind::Create(create) = &statement.kind {
            let planner = Planner { catalog: &state.catalog, settings: &self.session.settings };
            for (lookup, found) in planner.lookups(create)?.into_iter().zip(&mut resolved) {
                if let (Some(Lookup::Latest(subject)), None) = (lookup, &found) {
                    *found = self.new_schemas.get(&subject).cloned();
                }
            }
        }
        Ok(resolved)
    }

    /// Checks what only the log and the sandbox can tell of a draft, and makes it the next step.
    pub(super) fn take(
        &mut self,
        Draft { statement, command, effects, .. }: Draft,
        action: Action,
        subject: String,
    ) -> Result<&mut ApplyStep, Fault> {
        let effects = match &effects[..] {
            [Effect::Rebuild(rebuild)] => rebuild.swap(&self.state.queries[rebuild.successor.id()]),
            _ => effects,
        };
        effects.iter().try_for_each(|effect| self.check(effect))?;
        record(&mut self.state, &effects, &command, &self.executor.provisioner.sandbox);
        let is_of_script = Thing::of(&statement).is_ok();
        self.plan.orders.push(Order {
            statement,
            session: self.session.clone(),
            route: Route::Journal { replaces: command.replaces, rebuild: command.rebuild },
            origin: is_of_script.then_some(self.at),
        });
        Ok(self.plan.steps.push_mut(ApplyStep { action, subject, notes: Vec::new(), needs: None }))
    }

    fn check(&mut self, effect: &Effect) -> Result<(), Fault> {
        match effect {
            Effect::Declare(declared, span) => {
                let source = &declared.source;
                if !self.new_topics.contains(&source.topic)
                    && !self.executor.provisioner.check_topic(declared, *span)?
                {
                    self.new_topics.insert(source.topic.clone());
                }
                if !matches!(declared.registration, Registration::Never) {
                    for (half, schema) in schemas::to_register(&source.encoding) {
                        let unnumbered = Registered { id: 0, schema: Arc::clone(schema) };
                        self.new_schemas.insert(half.subject(&source.topic), unnumbered);
                    }
                }
            }
            Effect::Connect(definition) if definition.is_source() => {
                for topic in definition.built_in.topics() {
                    if self.executor.provisioner.topics.log.topic(&topic)?.is_none() {
                        self.new_topics.insert(topic);
                    }
                }
            }
            Effect::Start(definition) => {
                wasmill_operators::build(&definition.job.plan, self.sandbox())?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn blame(fault: Fault, statement: &Statement, at: usize) -> ApplyError {
    ApplyError::at(at, fault.locate(statement))
}

/// A `CREATE`, with `OR REPLACE`.
pub(super) fn replacing(create: &Statement) -> Result<Statement, Fault> {
    if spelling(&create.text).get(1).is_some_and(|word| word == "OR") {
        return Ok(create.clone());
    }
    Ok(wasmill_sql::parse(&format!("CREATE OR REPLACE{}", &create.text["CREATE".len()..]))?)
}
