//! `SHOW`, `DESCRIBE` and `EXPLAIN`.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmill_plan::{Plan, Planner, Settings, Source, SourceKind};
use wasmill_sql::ast::{Name, Statement, StatementKind, Subject};

use super::State;
use super::change::started;
use crate::error::Fault;
use crate::journal::Command;
use crate::query::{Definition, Query};
use crate::{Description, Engine, Error, FunctionInfo, QueryInfo, QueryState, Report, Session};

impl Engine {
    /// The persistent queries.
    pub fn queries(&self) -> Vec<QueryInfo> {
        self.state().queries.values().map(info).collect()
    }

    pub(super) fn show(
        &self,
        session: &Session,
        subject: Subject,
        extended: bool,
    ) -> Result<Report, Fault> {
        let state = self.state();
        Ok(match subject {
            Subject::Sources(kind) if extended => return self.describe_all(kind, extended),
            Subject::Sources(kind) => {
                Report::Sources(kind, sources(&state, kind).cloned().collect())
            }
            Subject::Queries if extended => Report::QueryDescriptions(self.queries()),
            Subject::Queries => Report::Queries(self.queries()),
            Subject::Functions => {
                let built_in = self.services.sandbox.builtins();
                let declared = state
                    .catalog
                    .functions
                    .iter()
                    .filter(|(key, function)| **key == function.name)
                    .map(|(name, function)| FunctionInfo {
                        is_built_in: built_in
                            .get(name)
                            .is_some_and(|it| it.module == function.module),
                        ..(&**function).into()
                    });
                let mut functions: Vec<_> = FunctionInfo::host_forms().chain(declared).collect();
                functions.sort_by(|a, b| a.name.cmp(&b.name));
                Report::Functions(functions)
            }
            Subject::Types => Report::Types(state.catalog.types.clone()),
            Subject::Variables => Report::Variables(without_secrets(session.variables.clone())),
            Subject::History => Report::History(self.history.lock().clone()),
            Subject::Topics { all } => {
                let mut topics = self.services.log.topics()?;
                topics.retain(|topic| all || !topic.name.starts_with('_'));
                Report::Topics(topics)
            }
            Subject::Properties => {
                let mut properties = session.settings.with_defaults();
                properties.insert("ksql.service.id".into(), self.config().service_id.clone());
                properties.extend(
                    self.config()
                        .bootstrap_servers
                        .clone()
                        .map(|s| ("bootstrap.servers".into(), s)),
                );
                Report::Properties(without_secrets(properties))
            }
        })
    }

    pub(super) fn describe(&self, name: &Name, extended: bool) -> Result<Report, Fault> {
        let state = self.state();
        Ok(Report::Source(Box::new(self.description(
            &state,
            state.catalog.source(name)?,
            extended,
        )?)))
    }

    pub(super) fn describe_all(&self, kind: SourceKind, extended: bool) -> Result<Report, Fault> {
        let state = self.state();
        let descriptions =
            sources(&state, kind).map(|source| self.description(&state, source, extended));
        Ok(Report::Descriptions(descriptions.collect::<Result<_, _>>()?))
    }

    pub(super) fn description(
        &self,
        state: &State,
        source: &Arc<Source>,
        extended: bool,
    ) -> Result<Description, Error> {
        let queries = state.readers(&source.name).chain(state.writers(&source.name));
        Ok(Description {
            figures: self.figures_of(queries.filter(|_| extended).map(|query| &**query)),
            statement: state
                .statements
                .get(&source.name)
                .map(ToString::to_string)
                .unwrap_or_default(),
            topic: self.services.log.topic(&source.topic)?,
            readers: state.readers(&source.name).map(info).collect(),
            writers: state.writers(&source.name).map(info).collect(),
            source: source.clone(),
            extended,
        })
    }

    pub(super) fn describe_function(&self, name: &Name) -> Result<Report, Fault> {
        let state = self.state();
        let function = match FunctionInfo::host_forms()
            .find(|form| form.name.eq_ignore_ascii_case(&name.text))
        {
            Some(form) => form,
            None => {
                let function = &**state.catalog.function(name)?;
                FunctionInfo { usage: self.services.sandbox.usage(function), ..function.into() }
            }
        };
        let callers = state.callers(|called| called.name == function.name);
        Ok(Report::Function(function, callers))
    }

    pub(super) fn explain_query(&self, name: &Name) -> Result<Report, Fault> {
        Ok(Report::Query(Box::new(info(self.state().query(name)?))))
    }

    pub(super) fn explain(
        &self,
        session: &Session,
        explained: &StatementKind,
        statement: &Statement,
    ) -> Result<Report, Fault> {
        let state = self.state();
        let info = match explained {
            StatementKind::Query(query) => {
                let planner = Planner { catalog: &state.catalog, settings: &session.settings };
                let planned = planner.transient(query)?;
                Some(QueryInfo {
                    fields: planned.fields,
                    key: planner.result_key(query)?,
                    ..unstarted(&planned.plan, &statement.text)
                })
            }
            StatementKind::Create(_) | StatementKind::InsertSelect { .. } => {
                let mut command = Command::new(&statement.text, session.settings.values());
                command.schemas = self.look_up_schemas(&state, session, explained)?;
                let change = self.draft(&state, &command, explained)?;
                started(&change.effects).map(defined)
            }
            _ => None,
        };
        let info = info.ok_or_else(|| {
            Error::Refused("only a statement that has a query can be explained".into())
        })?;
        Ok(Report::Query(Box::new(info)))
    }
}

fn without_secrets(mut values: BTreeMap<String, String>) -> BTreeMap<String, String> {
    for (name, value) in &mut values {
        *value = wasmill_sql::redact_value(name, value).into();
    }
    values
}

fn sources(state: &State, kind: SourceKind) -> impl Iterator<Item = &Arc<Source>> {
    state.catalog.sources.values().filter(move |source| source.kind == kind)
}

fn unstarted(plan: &Plan, statement: &str) -> QueryInfo {
    QueryInfo {
        id: String::new(),
        statement: statement.to_owned(),
        state: QueryState::Stopped,
        is_push: false,
        sources: plan.inputs.iter().map(|input| input.source.clone()).collect(),
        tasks: Vec::new(),
        sink: None,
        fields: Vec::new(),
        key: Vec::new(),
        plan: plan.to_string(),
        properties: BTreeMap::new(),
    }
}

fn defined(Definition { job, statement, sink, .. }: &Definition) -> QueryInfo {
    let fields = sink.as_ref().unwrap_or(&job.plan.inputs[0].source).schema.fields();
    let mut properties = job.settings.values().clone();
    properties.retain(|name, _| Settings::is_known(name));
    QueryInfo { sink: sink.clone(), fields, properties, ..unstarted(&job.plan, statement) }
}

fn info(query: &Arc<Query>) -> QueryInfo {
    let (id, state, tasks) = (query.id().to_owned(), query.state(), query.tasks());
    QueryInfo { id, state, tasks, ..defined(&query.definition) }
}
