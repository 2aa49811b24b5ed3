//! The steps for streams, tables and `INSERT INTO` queries.
//!
//! What has changed takes the gentlest way that is open to it: an upgrade of its functions, then a
//! replacement that keeps its state, then a rebuild from history, and last a drop and a new start.

use std::sync::Arc;

use wasmill_format::Binding;
use wasmill_plan::{Properties, Source, SourceKind, Start};
use wasmill_runtime::Job;
use wasmill_sql::ast::{Create, History, Name, Property, Span, Statement};
use wasmill_sql::{identifier, parse, spelling};
use wasmill_types::temporal::format_timestamp;

use super::difference::{Difference, compare_queries, gist, is_alike};
use super::draft::Draft;
use super::plan::{Action, Consent};
use super::rehearsal::{Rehearsal, Thing, replacing};
use crate::definition::Definition;
use crate::draft::LACKING_COLUMNS;
use crate::effect::Effect;
use crate::error::{Error, Fault};
use crate::state::noun;
use crate::versions::Pins;

impl Rehearsal<'_> {
    pub(super) fn source(&mut self, statement: &Statement, create: &Create) -> Result<(), Fault> {
        let Name { text: name, span } = &create.name;
        let subject = format!("{} {name}", noun(create.kind));
        if let Some(old) = self.state.catalog.sources.get(name).cloned() {
            let maker = self.state.maker(name).cloned();
            let difference = self.compare_source(statement, create, &old, maker.as_deref())?;
            let replace = |this: &Self, rebuild| {
                this.draft_on(&this.state, &replacing(statement)?, |it| {
                    it.rebuild = it.rebuild.max(rebuild)
                })
            };
            let update = |difference| self.update(&subject, maker.as_deref(), difference, replace);
            let Some(obstacle) = difference.map(update).transpose()?.flatten() else {
                return maker.map_or(Ok(()), |query| self.set_tasks(subject, &query));
            };
            self.drop_source(name, &obstacle).map_err(|fault| fault.restated(statement))?;
        }
        let draft = self.draft(statement)?;
        self.check_order(&draft, *span)?;
        if let Some(source) = declared(&draft) {
            self.make_anew(source, draft.query()).map_err(|fault| fault.restated(statement))?;
        }
        self.start(draft, subject)
    }

    fn compare_source(
        &self,
        statement: &Statement,
        create: &Create,
        old: &Source,
        maker: Option<&Definition>,
    ) -> Result<Option<Difference>, Fault> {
        let written = self.state.statements.get(&old.name);
        let is_same_text = written.is_some_and(|text| gist(text) == gist(&statement.text));
        let mut without = self.state.clone();
        without.catalog.sources.remove(&old.name);
        maker.inspect(|maker| _ = without.queries.remove(maker.id()));
        let new = self.draft_on(&without, statement, |command| {
            // A schema that has evolved in the registry is no change of the script's.
            if is_same_text && create.query.is_none() {
                command.schemas = old.encoding.bindings.each_ref().map(Binding::registered);
            }
        })?;
        self.check_order(&new, create.name.span)?;

        let of_query = match (maker, new.query()) {
            _ if old.kind != create.kind => Some(Difference::Nature("its kind has changed")),
            // The query of a `SOURCE` table only mirrors its topic, whatever its properties are.
            (Some(_), Some(_)) if old.read_only && create.read_only => None,
            (Some(old), Some(new)) => compare_queries(old, new),
            (None, Some(_)) => Some(Difference::Nature("no query makes it now")),
            (Some(_), None) => Some(Difference::Nature("a query makes it now")),
            (None, None) => None,
        };
        Ok(match of_query {
            Some(Difference::Nature(_)) => of_query,
            _ if !is_same_text => Some(Difference::Definition("its statement has changed")),
            _ if declared(&new).is_some_and(|new| !is_alike(old, new)) => {
                Some(Difference::Definition("its columns, topic or formats have changed"))
            }
            _ => of_query,
        })
    }

    pub(super) fn insert(
        &mut self,
        statement: &Statement,
        target: &Name,
        with: &[Property],
    ) -> Result<(), Fault> {
        let subject = format!("query into {}", target.text);
        let named = Properties::new(with, &["QUERY_ID"])?.text("QUERY_ID");
        let named = named.map(|(id, _)| id.to_uppercase()).filter(|id| !self.inserts.contains(id));
        let mut without = self.state.clone();
        let namesake = named.and_then(|id| without.queries.remove(&id));
        let new = self.draft_on(&without, statement, |_| {})?;
        self.check_order(&new, target.span)?;
        let new = new.query().expect("INSERT INTO starts a query");

        if let Some(old) = namesake.or_else(|| self.forerunner(new)) {
            let difference = match compare_queries(&old, new) {
                _ if !old.is_insert_into(&target.text) => {
                    Some(Difference::Nature("its target has changed"))
                }
                _ if is_numbered(old.id()) != is_numbered(&new.job.id) => {
                    Some(Difference::Nature("a query keeps its id for life"))
                }
                difference => difference,
            };
            let replace = |this: &Self, rebuild| {
                this.draft_on(&this.state, statement, |it| {
                    (it.replaces, it.rebuild) = (Some(old.id().into()), it.rebuild.max(rebuild));
                })
            };
            let subject = format!("query {} into {}", old.id(), target.text);
            let update = |difference| self.update(&subject, Some(&old), difference, replace);
            let Some(obstacle) = difference.map(update).transpose()?.flatten() else {
                self.inserts.insert(old.id().to_owned());
                return self.set_tasks(subject, &old);
            };
            self.terminate(&old, &obstacle)?;
        }
        let draft = self.draft(statement)?;
        if let Some(new) = draft.query() {
            self.inserts.insert(new.job.id.clone());
            self.start_anew(new);
        }
        self.start(draft, subject)
    }

    /// The query with no id of its own that `new` stands for: one with its very words, or else one
    /// between the same streams and tables that no other statement has the words of.
    fn forerunner(&self, new: &Definition) -> Option<Arc<Definition>> {
        let target = &new.sink.as_ref()?.name;
        let candidates = Vec::from_iter(
            self.state
                .writers(target)
                .filter(|old| is_numbered(old.id()) && !self.inserts.contains(old.id())),
        );
        let words = spelling(&new.statement);
        let same = candidates.iter().find(|old| spelling(&old.statement) == words);
        let edited = candidates.iter().find(|old| {
            inputs(old).eq(inputs(new)) && !self.spellings.contains(&spelling(&old.statement))
        });
        same.or(edited).map(|&old| old.clone())
    }

    /// Changes something in place, or says why it cannot be.
    fn update(
        &mut self,
        subject: &str,
        query: Option<&Definition>,
        difference: Difference,
        replace: impl Fn(&Self, Option<History>) -> Result<Draft, Fault>,
    ) -> Result<Option<String>, Fault> {
        let (why, keeping) = match difference {
            Difference::Nature(why) => return Ok(Some(why.to_owned())),
            Difference::Definition(why) => (why, replace(self, None)),
            Difference::Functions => {
                let id = identifier(query.map_or("", Definition::id));
                let upgraded = self.draft(&parse(&format!("ALTER QUERY {id} UPGRADE FUNCTIONS;"))?);
                // An upgrade finds nothing to do where a name has come to mean another function.
                let upgraded = upgraded.ok().filter(|draft| !draft.effects.is_empty());
                ("its functions have changed", upgraded.map_or_else(|| replace(self, None), Ok))
            }
        };
        let mut needs = None;
        let (why, mut draft) = match keeping {
            Ok(draft) => (why.to_owned(), draft),
            Err(Fault::At(refusal)) if query.is_some_and(|it| it.rebuild.is_none()) => {
                match replace(self, Some(History::Whole)) {
                    Ok(draft) => (what_changed(&refusal.to_string()).to_owned(), draft),
                    Err(Fault::At(refusal)) => match replace(self, Some(History::Partial)) {
                        Ok(draft) => {
                            needs = Some(Consent::DiscardState);
                            (refusal.to_string(), draft)
                        }
                        Err(_) => return Ok(Some(refusal.to_string())),
                    },
                    Err(failure) => return Err(failure),
                }
            }
            Err(Fault::At(refusal)) if query.is_none() => return Ok(Some(refusal.to_string())),
            Err(failure) => return Err(failure),
        };

        let undone = query.zip(draft.query()).and_then(|(old, new)| undone_rollback(old, new));
        let mut notes = vec![undone.unwrap_or(why)];
        if let ([Effect::Rebuild(rebuild)], Some(history)) =
            (&draft.effects[..], draft.command.rebuild)
        {
            notes.push("it is rebuilt from its input while it runs, and repeats no result".into());
            let Job { plan, .. } = &*rebuild.successor.job;
            let is_known = plan.inputs.iter().all(|it| !self.new_topics.contains(&it.source.topic));
            match is_known
                .then(|| self.executor.provisioner.find_history(&rebuild.successor, history))
            {
                Some(Err(Error::HistoryGone { topic, since, .. })) => {
                    notes.push(format!("its state loses what topic '{topic}' had before {since}Z"));
                    (needs, draft.command.rebuild) =
                        (Some(Consent::DiscardState), Some(History::Partial));
                }
                found => _ = found.transpose()?,
            }
        } else if query.is_some() {
            notes.push("it keeps its state and its position".into());
            let lacks_columns = draft.message.ends_with(LACKING_COLUMNS);
            notes.extend(
                lacks_columns.then(|| "its stored rows have NULL in the new columns".into()),
            );
        }
        let step = self.take(draft, Action::Update, subject.to_owned())?;
        (step.notes, step.needs) = (notes, needs);
        Ok(None)
    }

    /// Gives a query that stays the number of tasks that the script asks for.
    fn set_tasks(&mut self, subject: String, query: &Definition) -> Result<(), Fault> {
        let (from, to) = (query.job.settings.tasks(), self.session.settings.tasks());
        if from != to {
            let id = identifier(query.id());
            let draft = self.draft(&parse(&format!("ALTER QUERY {id} SET TASKS {to};"))?)?;
            self.take(draft, Action::Update, subject)?.notes = vec![
                format!("its number of tasks goes from {from} to {to}"),
                "it keeps its state and its position".into(),
            ];
        }
        Ok(())
    }

    /// Takes the step that creates something, and notes where its query begins.
    fn start(&mut self, draft: Draft, subject: String) -> Result<(), Fault> {
        let note = draft.query().map(|query| self.beginning(query)).transpose()?;
        let leftovers = self.leftovers(&draft)?;
        self.take(draft, Action::Create, subject)?.notes.extend(note.into_iter().chain(leftovers));
        Ok(())
    }

    /// A warning if a new query makes its stream or table on a topic that is not empty.
    fn leftovers(&self, draft: &Draft) -> Result<Option<String>, Error> {
        let (topics, query) = (&self.executor.provisioner.topics, draft.query());
        let made = query.filter(|query| query.makes.is_some()).and_then(|it| it.sink.as_ref());
        let Some(topic) = made.map(|sink| &sink.topic) else { return Ok(None) };
        if self.new_topics.contains(topic) || topics.log.topic(topic)?.is_none() {
            return Ok(None);
        }
        let partitions = topics.partitions(topic)?;
        let has_records = topics.log.starts(&partitions)? != topics.log.ends(&partitions)?;
        Ok(has_records.then(|| format!("it adds to the records that topic '{topic}' has")))
    }

    fn beginning(&self, query: &Definition) -> Result<String, Error> {
        let (Job { plan, settings, .. }, new_topics) = (&*query.job, &self.new_topics);
        let start = settings.start()?;
        if plan.inputs.iter().all(|input| !new_topics.contains(&input.source.topic)) {
            self.executor.provisioner.find_starts(&mut Job::clone(&query.job))?;
        }
        Ok(match start {
            Start::Group(group) if !rereads(query) => format!("it goes on from group '{group}'"),
            Start::Time(time) if !rereads(query) => {
                format!("it reads its streams from {}Z", format_timestamp(time))
            }
            Start::Latest if !rereads(query) => {
                "it reads only what its streams get from now".into()
            }
            _ => "it reads its input from the start".into(),
        })
    }

    /// A later step could otherwise undo this one, where an empty catalog would refuse the script.
    fn check_order(&self, draft: &Draft, span: Span) -> Result<(), Fault> {
        let Some(query) = draft.query() else { return Ok(()) };
        let target = query.sink.iter().map(|sink| &sink.name);
        let sources = inputs(query).chain(target).map(|it| (it.clone(), Thing::Source(it.clone())));
        let Pins { functions, resources } = Pins::of(&query.job.plan);
        let resources = resources.into_keys().map(|name| (name.clone(), Thing::Resource(name)));
        let functions = functions.into_iter().map(|(name, function)| {
            match self.state.releases.get(&function.module).filter(|_| name.contains('.')) {
                Some(release) => (name, Thing::Package(release.name.clone())),
                None => (name.clone(), Thing::Function(name)),
            }
        });
        let is_later = |thing: &Thing| self.declared.get(thing).is_some_and(|&at| at > self.at);
        match Vec::from_iter(sources.chain(functions).chain(resources))
            .iter()
            .find(|(_, thing)| is_later(thing))
        {
            Some((name, _)) => {
                Err(Fault::at(span, format!("this uses {name}, which the script declares later")))
            }
            None => Ok(()),
        }
    }
}

/// The cause in the refusal of a replacement, whose verdict does not hold for a rebuild.
fn what_changed(refusal: &str) -> &str {
    refusal.split_once(" cannot be replaced: ").map_or(refusal, |(_, cause)| cause)
}

/// What to say if `new` would take `old` off the versions that it was rolled back to.
fn undone_rollback(old: &Definition, new: &Definition) -> Option<String> {
    let changed = Pins::of(&new.job.plan).changed_since(&Pins::of(&old.job.plan)).join(", ");
    (old.lineage.is_rolled_back && !changed.is_empty()).then(|| {
        format!("this undoes a rollback: the query gets the script's version of {changed} again")
    })
}

/// Whether a new query reads all that its topics hold.
pub(super) fn rereads(query: &Definition) -> bool {
    matches!(query.job.settings.start(), Ok(Start::Earliest))
        || query.job.plan.inputs.iter().all(|input| input.source.kind == SourceKind::Table)
}

/// Whether the id of an `INSERT INTO` query is one that its statement did not choose.
fn is_numbered(id: &str) -> bool {
    id.starts_with("INSERTQUERY_")
}

fn inputs(query: &Definition) -> impl Iterator<Item = &String> {
    query.job.plan.inputs.iter().map(|input| &input.source.name)
}

fn declared(draft: &Draft) -> Option<&Source> {
    draft.effects.iter().find_map(|effect| match effect {
        Effect::Declare(declared, _) => Some(&declared.source),
        _ => None,
    })
}
