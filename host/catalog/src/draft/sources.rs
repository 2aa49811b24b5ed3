//! The changes that create and alter streams and tables, and start their queries.

use std::sync::Arc;

use wasmill_plan::{Declared, Plan, Properties, Registration, Source, SourceKind};
use wasmill_runtime::processing_log::PROCESSING_LOG;
use wasmill_runtime::{Job, Split};
use wasmill_sql::Error;
use wasmill_sql::ast::{self, ColumnDef, Create, Name, Property, Span};
use wasmill_state::Owner;

use super::Drafter;
use crate::constant::evaluate;
use crate::definition::Definition;
use crate::effect::{Change, Effect};
use crate::error::Fault;
use crate::journal::Command;
use crate::state::noun;

impl Drafter<'_> {
    pub(super) fn create(&self, create: &Create) -> Result<Change, Fault> {
        let (Name { text: name, span }, kind) = (&create.name, noun(create.kind));
        let change = |message, effects| Ok(Change::new(kind, name, "create", message, effects));
        let old = self.state.catalog.sources.get(name);
        if let Some(old) = old.filter(|old| !create.or_replace || old.kind != create.kind) {
            let message = format!("{} {name} already exists", noun(old.kind));
            return match create.if_not_exists {
                true => change(format!("The {message}"), Vec::new()),
                false => Err(Error::new(*span, message)
                    .with_hint("drop it first, or use OR REPLACE")
                    .into()),
            };
        }

        let resolved = &self.command.schemas;
        let (declared, plan) = match &create.query {
            Some(query) => self
                .planner
                .derive(create, query, resolved)
                .map(|(declared, plan)| (declared, Some(plan)))?,
            None => (self.planner.declare(create, resolved)?, None),
        };
        let (source, maker) = (Arc::new(declared.source.clone()), self.state.maker(name));
        if let Some(trial) = self.planner.try_time_format(&source, *span)? {
            let refusal = |error| Fault::at(*span, format!("TIMESTAMP_FORMAT is wrong: {error}"));
            evaluate(&trial, self.sandbox).map_err(refusal)?;
        }
        let is_rebuild = self.command.rebuild.is_some() && maker.is_some() && plan.is_some();
        if let Some(old) = old {
            maker.map(|maker| maker.check_not_rebuilding(*span)).transpose()?;
            let kept = self.kept_by_rebuild(old, &source);
            if is_rebuild { &kept } else { old }.check_upgrade(&source).map_err(|cause| {
                let hint = match maker.is_some() && kept.check_upgrade(&source).is_ok() {
                    true => "add WITH (REBUILD = TRUE)",
                    false => "create one of another name, or drop it and create it anew",
                };
                Error::new(*span, format!("{name} cannot be replaced: {cause}")).with_hint(hint)
            })?;
        }
        let start = match (plan, maker) {
            (Some(_), None) if old.is_some() && create.kind == SourceKind::Table => {
                let message = format!("{name} has no query to replace, so its old rows would stay");
                return Err(Error::new(*span, message)
                    .with_hint("drop it with DELETE TOPIC first")
                    .into());
            }
            (Some(plan), None) => {
                let prefix = if create.kind == SourceKind::Stream { "CSAS" } else { "CTAS" };
                Some(self.define(
                    self.numbered(&format!("{prefix}_{name}")),
                    plan,
                    Some(source),
                    *span,
                )?)
            }
            (Some(plan), Some(maker)) => {
                let new = self.define(maker.id().to_owned(), plan, Some(source), *span)?;
                if is_rebuild {
                    self.check_delays(maker, &new.job.plan, *span)?;
                    let effect = self.rebuild(maker, new, Some((declared, *span)));
                    return change(
                        format!("Query {} builds its state anew", maker.id()),
                        vec![effect],
                    );
                }
                let (start, note) = self.replace(maker, new, *span)?;
                let message = format!("Created query with ID {}{note}", maker.id());
                return change(message, vec![Effect::Declare(declared.into(), *span), start]);
            }
            (None, Some(maker)) => {
                let message = format!(
                    "query {} makes {name}, so only another query can replace it",
                    maker.id()
                );
                return Err(Fault::at(*span, message));
            }
            (None, None) if source.read_only && source.kind == SourceKind::Table => {
                let plan = self.planner.materialize(&source, *span)?;
                Some(self.define(self.numbered(&format!("CST_{name}")), plan, None, *span)?)
            }
            (None, None) => None,
        };

        let message = match &start {
            Some(start) if start.sink.is_some() => {
                format!("Created query with ID {}", start.job.id)
            }
            _ if create.kind == SourceKind::Stream => "Stream created".to_owned(),
            _ => "Table created".to_owned(),
        };
        let start =
            start.map(|start| Effect::Start(Definition { makes: Some(name.clone()), ..start }));
        change(
            message,
            [Effect::Declare(Box::new(declared), *span)].into_iter().chain(start).collect(),
        )
    }

    pub(super) fn insert_select(
        &self,
        target: &Name,
        with: &[Property],
        query: &ast::Query,
    ) -> Result<Change, Fault> {
        let plan = self.planner.insert_select(target, query)?;
        let sink = self.state.catalog.source(target)?.clone();
        let change = |message, effect| {
            Ok(Change::new("stream", &target.text, "create", message, vec![effect]))
        };
        let (named, is_rebuild) = (
            Properties::new(with, &["QUERY_ID"])?.text("QUERY_ID"),
            self.command.rebuild.is_some(),
        );
        let rebuilt = named.as_ref().filter(|_| is_rebuild).map(|(id, _)| id.to_uppercase());
        let old = self
            .command
            .replaces
            .as_ref()
            .or(rebuilt.as_ref())
            .and_then(|id| self.state.queries.get(id));
        if let Some(old) = old.filter(|old| old.is_insert_into(&target.text)) {
            let id = old.check_not_rebuilding(target.span)?.id();
            let new = self.define(id.to_owned(), plan, Some(sink), target.span)?;
            if is_rebuild {
                self.check_delays(old, &new.job.plan, target.span)?;
                return change(
                    format!("Query {id} builds its state anew"),
                    self.rebuild(old, new, None),
                );
            }
            let (start, note) = self.replace(old, new, target.span)?;
            return change(format!("Query {id} replaced{note}"), start);
        }
        let id = match named {
            None => self.numbered("INSERTQUERY"),
            Some((id, span)) => {
                let id = id.to_uppercase();
                let reserved = ["CSAS_", "CTAS_", "CST_", "INSERTQUERY_", "TRANSIENT_"];
                if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                    return Err(Fault::at(span, "a query's id is letters, digits and '_'"));
                } else if self.state.queries.contains_key(&id)
                    || reserved.iter().any(|start| id.starts_with(start))
                {
                    return Err(Fault::at(span, format!("the id {id} is taken, or reserved")));
                }
                id
            }
        };
        let message = format!("Created query with ID {id}");
        change(message, Effect::Start(self.define(id, plan, Some(sink), target.span)?))
    }

    fn numbered(&self, stem: &str) -> String {
        format!("{stem}_{}", self.state.sequence)
    }

    fn define(
        &self,
        id: String,
        plan: Plan,
        sink: Option<Arc<Source>>,
        span: Span,
    ) -> Result<Definition, Fault> {
        if let Some(sink) = &sink {
            self.check_acyclic(&plan, &sink.topic, span)?;
        }
        self.check_inputs_stay(&plan, span)?;
        let Command { owner, starts, split, marks_changelog, .. } = self.command;
        let mut job = Job::new(id, plan, self.planner.settings.clone(), Owner(*owner));
        job.starts.clone_from(starts);
        job.generation.split = split.unwrap_or(Split::NONE);
        job.generation.is_marked = *marks_changelog;
        Ok(Definition {
            job: Arc::new(job),
            statement: self.command.sql.clone(),
            sequence: self.state.sequence,
            sink,
            makes: None,
            rebuild: None,
            types: self.state.catalog.types.clone(),
            lineage: Default::default(),
        })
    }

    /// A query whose output came back to it would never rest.
    fn check_acyclic(&self, plan: &Plan, sink: &str, span: Span) -> Result<(), Error> {
        let topics = |plan: &Plan| {
            plan.inputs.iter().map(|input| input.source.topic.clone()).collect::<Vec<_>>()
        };
        let (mut upstream, mut at) = (topics(plan), 0);
        while let Some(topic) = upstream.get(at).cloned() {
            if topic == sink {
                return Err(Error::new(
                    span,
                    format!("what this query writes to topic '{sink}' would come back to it"),
                ));
            }
            let feeding = self.state.queries.values().flat_map(|query| query.and_successor());
            for feed in
                feeding.filter(|feed| feed.sink.as_ref().is_some_and(|sink| sink.topic == topic))
            {
                let new: Vec<_> =
                    topics(&feed.job.plan).into_iter().filter(|t| !upstream.contains(t)).collect();
                upstream.extend(new);
            }
            at += 1;
        }
        Ok(())
    }

    /// The stream or table of this name, which the statement takes to be of this kind.
    pub(super) fn existing(&self, kind: SourceKind, name: &Name) -> Result<&Arc<Source>, Error> {
        let source = self.state.catalog.source(name)?;
        if source.kind != kind {
            return Err(Error::new(
                name.span,
                format!("{} is a {}, not a {}", name.text, noun(source.kind), noun(kind)),
            ));
        } else if source.name == PROCESSING_LOG {
            return Err(Error::new(name.span, format!("{PROCESSING_LOG} is wasmill's own")));
        }
        Ok(source)
    }

    pub(super) fn alter(
        &self,
        kind: SourceKind,
        name: &Name,
        add: &[ColumnDef],
    ) -> Result<Change, Fault> {
        let old = self.existing(kind, name)?;
        self.planner.writable(name)?;
        if let Some(maker) = self.state.maker(&name.text) {
            let error = Error::new(
                name.span,
                format!("query {} decides the columns of {}", maker.id(), name.text),
            );
            return Err(error.with_hint("use CREATE OR REPLACE").into());
        }
        let source = self.planner.add_columns(old, add)?;
        let (partitions, replicas, retention, like) = Default::default();
        let registration = Registration::Never;
        let declared = Declared { source, partitions, replicas, retention, like, registration };
        let (message, effect) =
            (format!("{} altered", name.text), Effect::Declare(Box::new(declared), name.span));
        Ok(Change::new(noun(kind), &name.text, "alter", message, vec![effect]))
    }
}
