//! The steps that drop things: to make them anew, or because the script does not declare them.
//!
//! A topic is deleted only where a query made it, and a new one is about to fill it again.

use std::cmp::Reverse;
use std::sync::Arc;

use wasmill_plan::{Planner, Source, SourceKind};
use wasmill_runtime::processing_log::PROCESSING_LOG;
use wasmill_sql::ast::StatementKind;
use wasmill_sql::{identifier, parse};
use wasmill_types::function::Language;

use super::definitions::trust_in;
use super::draft::{Draft, Dropped, What};
use super::plan::{Action, ApplyError, Consent};
use super::queries::rereads;
use super::rehearsal::{Rehearsal, Thing};
use crate::definition::Definition;
use crate::error::{Error, Fault};
use crate::state::noun;

const LOSS: &str = "its query's state and position are discarded";

impl Rehearsal<'_> {
    /// Drops a stream or table, after all that reads or writes it.
    pub(super) fn drop_source(&mut self, name: &str, why: &str) -> Result<(), Fault> {
        while let Some(user) = self.user_of(name) {
            let why = format!("it uses {name}");
            match &user.makes {
                Some(made) => self.drop_source(made, &why)?,
                None => self.terminate(&user, &why)?,
            }
        }
        let source = self.state.catalog.sources[name].clone();
        let subject = format!("{} {name}", noun(source.kind));
        let drop = |option| {
            self.draft(&parse(&format!("DROP {} {}{option};", source.kind, identifier(name)))?)
        };
        // Its query may have been terminated since.
        let written = self.state.statements.get(name).and_then(|text| parse(text).ok());
        let is_derived = written
            .is_some_and(|it| matches!(it.kind, StatementKind::Create(it) if it.query.is_some()));
        let with_topic = is_derived.then(|| drop(" DELETE TOPIC").map(Box::new));
        let (draft, has_query) = (drop("")?, self.state.maker(name).is_some());
        self.remove(draft, subject, why, What::Source { source, has_query, with_topic })
    }

    /// A query that keeps a stream or table from being dropped.
    fn user_of(&self, name: &str) -> Option<Arc<Definition>> {
        let mut users = self.state.readers(name).chain(self.state.writers(name));
        users.find(|query| query.makes.as_deref() != Some(name)).cloned()
    }

    pub(super) fn terminate(&mut self, query: &Arc<Definition>, why: &str) -> Result<(), Fault> {
        let draft = self.draft(&parse(&format!("TERMINATE {};", identifier(query.id())))?)?;
        self.remove(draft, insert_subject(query), why, What::Insert(query.clone()))
    }

    /// Takes a step that drops something, which is for good unless a later one makes it anew.
    fn remove(
        &mut self,
        draft: Draft,
        subject: String,
        why: &str,
        what: What,
    ) -> Result<(), Fault> {
        let step = self.take(draft, Action::Drop, subject)?;
        step.notes.push(why.to_owned());
        if !matches!(what, What::Source { has_query: false, .. }) {
            step.notes.push(LOSS.to_owned());
        }
        step.needs = Some(Consent::Prune);
        self.dropped.push(Dropped { step: self.plan.steps.len() - 1, what });
        Ok(())
    }

    /// Amends the step that dropped a stream or table, if one did, now that it is made anew.
    pub(super) fn make_anew(
        &mut self,
        new: &Source,
        query: Option<&Definition>,
    ) -> Result<(), Fault> {
        let is_it = |dropped: &mut Dropped| matches!(&dropped.what, What::Source { source, .. } if source.name == new.name);
        let Some(Dropped { step: at, what: What::Source { source, has_query, with_topic } }) =
            self.dropped.extract_if(.., is_it).next()
        else {
            return Ok(());
        };
        let step = &mut self.plan.steps[at];
        step.needs = has_query.then_some(Consent::DiscardState);
        // A table's old rows would pass for current ones, and a stream would have its rows twice.
        let refills = |query: &Definition| {
            query.sink.is_some() && (new.kind == SourceKind::Table || rereads(query))
        };
        if new.topic != source.topic || !query.is_some_and(refills) {
            return Ok(());
        }
        step.needs = Some(Consent::DiscardState);
        let Some(with_topic) = with_topic else { return Ok(()) };
        self.plan.orders[at].statement = with_topic?.statement;
        step.notes.push(format!("topic '{}' is deleted, with all its records", source.topic));
        self.new_topics.insert(source.topic.clone());

        // The topic's connectors have to go before it.
        let added = self.free_topic(&source.topic)?;
        self.plan.steps[at..].rotate_right(added);
        self.plan.orders[at..].rotate_right(added);
        self.dropped.iter_mut().filter(|it| it.step > at).for_each(|it| it.step += added);
        Ok(())
    }

    /// Amends the step that terminated an `INSERT INTO` query, if one did, now that it starts anew.
    pub(super) fn start_anew(&mut self, new: &Definition) {
        let Some(target) = &new.sink else { return };
        let is_it = |dropped: &mut Dropped| {
            matches!(&dropped.what, What::Insert(old)
                if old.id() == new.job.id || old.is_insert_into(&target.name))
        };
        if let Some(Dropped { step, .. }) = self.dropped.extract_if(.., is_it).next() {
            let step = &mut self.plan.steps[step];
            step.needs = Some(Consent::DiscardState);
            if rereads(new) && !self.new_topics.contains(&target.topic) {
                step.notes.push(format!("{} keeps its rows, and gets them again", target.name));
            }
        }
    }

    /// Drops all that the script does not declare, or else only lists it.
    pub(super) fn deal_with_the_rest(&mut self, prunes: bool) -> Result<(), ApplyError> {
        const WHY: &str = "the script does not declare it";
        let inserts = self.state.queries.values().filter(|query| !self.is_declared(query));
        let inserts = Vec::from_iter(inserts.filter(|it| it.makes.is_none()).cloned());
        let sources = self.state.catalog.sources.values().filter(|source| {
            source.name != PROCESSING_LOG && self.lacks(Thing::Source(source.name.clone()))
        });
        let sources = Vec::from_iter(sources.cloned());
        let definitions = self.undeclared_definitions();
        if !prunes {
            let sources = sources.iter().map(|it| format!("{} {}", noun(it.kind), it.name));
            let definitions = definitions.into_iter().map(|(subject, _)| subject);
            let inserts = inserts.iter().map(|query| insert_subject(query));
            self.plan.undeclared = sources.chain(inserts).chain(definitions).collect();
            return Ok(());
        }

        let refusal = |subject: &str, why: &dyn std::fmt::Display| {
            Error::Refused(format!(
                "cannot drop {subject}, which the script does not declare: {why}"
            ))
        };
        for query in &inserts {
            self.terminate(query, WHY).map_err(|fault| refusal(query.id(), &fault))?;
        }
        for Source { name, .. } in sources.iter().map(Arc::as_ref) {
            let mut users = self.state.readers(name).chain(self.state.writers(name));
            if let Some(user) = users.find(|query| self.is_declared(query)) {
                return Err(refusal(name, &format_args!("query {} uses it", user.id())).into());
            }
        }
        for Source { name, .. } in sources.iter().map(Arc::as_ref) {
            if self.state.catalog.sources.contains_key(name) {
                self.drop_source(name, WHY).map_err(|fault| refusal(name, &fault))?;
            }
        }
        for (subject, drop) in definitions {
            let draft = parse(&drop).map_err(Fault::from).and_then(|drop| self.draft(&drop));
            let step = draft.and_then(|draft| self.take(draft, Action::Drop, subject.clone()));
            let step = step.map_err(|fault| refusal(&subject, &fault))?;
            (step.notes, step.needs) = (vec![WHY.to_owned()], Some(Consent::Prune));
        }
        Ok(())
    }

    fn lacks(&self, thing: Thing) -> bool {
        !self.declared.contains_key(&thing)
    }

    fn is_declared(&self, query: &Definition) -> bool {
        match &query.makes {
            Some(made) => !self.lacks(Thing::Source(made.clone())),
            None => self.inserts.contains(query.id()),
        }
    }

    /// The connectors, functions, resources, packages, grants and types that the script does not declare, each
    /// with the statement that drops it.
    fn undeclared_definitions(&self) -> Vec<(String, String)> {
        let (state, builtins) = (&self.state, self.sandbox().builtins());
        let mut found = Vec::new();
        for name in state.connectors.keys().filter(|&it| self.lacks(Thing::Connector(it.clone()))) {
            found.push((
                format!("connector {name}"),
                format!("DROP CONNECTOR {};", identifier(name)),
            ));
        }
        // A function in SQL keeps those that it calls from being dropped, so it goes first.
        let binder = Planner { catalog: &state.catalog, settings: &self.session.settings }.binder();
        let mut functions = Vec::from_iter(&state.catalog.functions);
        functions.sort_by_cached_key(|(_, function)| {
            let if_unbound = function.source_in(Language::Sql).map_or(0, |_| usize::MAX);
            Reverse(binder.check_body(function).map_or(if_unbound, |call| call.functions().len()))
        });
        for (name, function) in functions {
            let is_packaged =
                state.packages.values().any(|it| it.release.digest == function.module)
                    && function.name.contains('.');
            let is_own = !is_packaged && builtins.get(name) != Some(function);
            if is_own && self.lacks(Thing::Function(name.clone())) {
                found.push((
                    format!("function {name}"),
                    format!("DROP FUNCTION {};", identifier(name)),
                ));
            }
        }
        for name in
            state.catalog.resources.keys().filter(|&it| self.lacks(Thing::Resource(it.clone())))
        {
            found
                .push((format!("resource {name}"), format!("DROP RESOURCE {};", identifier(name))));
        }
        for name in state.packages.keys().filter(|&it| self.lacks(Thing::Package(it.clone()))) {
            found.push((format!("package {name}"), format!("DROP PACKAGE '{name}';")));
        }
        for (team, key) in state.trust.iter() {
            if self.lacks(Thing::Trust(team.to_owned(), key)) {
                found.push((trust_in(team, key), format!("UNTRUST TEAM '{team}' KEY '{key}';")));
            }
        }
        for name in state.catalog.types.keys().filter(|&it| self.lacks(Thing::Type(it.clone()))) {
            // Nothing keeps a type in use from being dropped, and the next run would need it.
            if !self.spellings.iter().flatten().any(|word| word.trim_matches(['`', '"']) == name) {
                found.push((format!("type {name}"), format!("DROP TYPE {};", identifier(name))));
            }
        }
        found
    }
}

fn insert_subject(query: &Definition) -> String {
    let target = query.sink.as_ref().map_or("", |sink| &sink.name);
    format!("query {} into {target}", query.id())
}
