//! `wasmill replay`.

mod given;
mod printed;
mod schemas;

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use wasmill_engine::{Config, Engine, QueryInfo, Report, Sample, Session, Source};
use wasmill_sql::ast::{Statement, StatementKind};
use wasmill_types::Records;

use self::given::Given;
use self::printed::Printed;
use self::schemas::Unregistered;
use crate::defaults::{base_config, every_update, from_the_start};
use crate::input::{in_script, read_input};

/// Run statements over records given as JSON, and print every topic's records as JSON.
///
/// The results are those of each record passing through all the queries before the next.
#[derive(clap::Args)]
pub struct Replay {
    /// The JSON file, or - for standard input.
    file: PathBuf,
    /// The most records that go through the queries together.
    #[arg(long, value_name = "N", default_value = "4096")]
    batch_size: NonZeroUsize,
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let (text, folder) = read_input(&self.file)?;
        let given: Given = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .with_context(|| format!("{} is not a file for replay", self.file.display()))?;
        drop(text);
        let mut settings = from_the_start()?;
        for (name, value) in &given.properties {
            settings.set(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned))?;
        }

        let engine = Engine::open(Config { settings: every_update(settings)?, ..base_config() })?;
        let session = Session { bounded: true, folder: Some(folder), ..engine.session() };
        given.schemas.iter().try_for_each(|schema| engine.registry().import(None, schema))?;
        let mut replayer = Replayer {
            unregistered: Unregistered::new(&given.topics, engine.registry())?,
            engine: &engine,
            session,
            readers: BTreeMap::new(),
            printed: Printed::default(),
        };
        given.upload_files(&engine)?;
        given.topics.iter().try_for_each(|topic| engine.create_topic(&topic.name))?;
        replayer.statements(&given.statements)?;
        replayer.inputs(&given.inputs, self.batch_size.get())?;
        replayer.printed.add_topics(&engine, &replayer.readers)?;
        replayer.printed.queries.clear();
        replayer.statements(&given.queries)?;

        replayer.printed.rejected = engine.processing_log_len()?;
        Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string(&replayer.printed)?)?)
    }
}

struct Replayer<'a> {
    engine: &'a Engine,
    session: Session,
    unregistered: Unregistered<'a>,
    /// The first stream or table on each topic, in whose formats its records are spelled.
    readers: BTreeMap<String, Arc<Source>>,
    printed: Printed,
}

impl Replayer<'_> {
    fn statements(&mut self, scripts: &[String]) -> Result<()> {
        // Inserted rows wait for the queries that are created after them, so as to arrive in order.
        let mut inserts = Vec::new();
        for script in scripts {
            for statement in wasmill_sql::split(script).map_err(|error| in_script(error, None))? {
                let statement =
                    self.session.parse(&statement).map_err(|error| in_script(error, None))?;
                match &statement.kind {
                    StatementKind::InsertValues { target, .. }
                        if self.engine.catalog().source(target).is_ok() =>
                    {
                        inserts.push(statement);
                        continue;
                    }
                    StatementKind::Create(create) if !create.or_replace => {}
                    StatementKind::InsertSelect { .. } => {}
                    _ => inserts.drain(..).try_for_each(|insert| self.execute(&insert))?,
                }
                self.execute(&statement)?;
            }
        }
        inserts.iter().try_for_each(|insert| self.execute(insert))
    }

    fn execute(&mut self, statement: &Statement) -> Result<()> {
        if let StatementKind::Create(create) = &statement.kind {
            self.unregistered.register_for(create, &self.session.settings)?;
        }
        match self
            .engine
            .execute(&mut self.session, statement)
            .map_err(|error| in_script(error, None))?
        {
            Report::Rows(mut cursor) => self.printed.add_query(&mut cursor)?,
            Report::Script(file) => {
                anyhow::bail!("replay cannot run {}; list its statements", file.display())
            }
            Report::Done(_) => {
                let sources = self.engine.catalog().sources;
                self.readers.retain(|_, reader| sources.get(&reader.name) == Some(reader));
                for source in sources.into_values() {
                    self.readers.entry(source.topic.clone()).or_insert(source);
                }
            }
            _ => {}
        }
        Ok(self.engine.settle()?)
    }

    fn inputs(&mut self, inputs: &[Sample], batch_size: usize) -> Result<()> {
        let (queries, mut number) = (self.engine.queries(), 0);
        for run in inputs.chunk_by(|a, b| a.topic == b.topic) {
            let topic = &run[0].topic;
            let reader = self
                .readers
                .get(topic)
                .with_context(|| format!("no stream or table is on topic '{topic}'"))?;
            let rejoins = paths_meet(topic, &queries, &mut HashSet::new());
            for batch in run.chunks(if rejoins { 1 } else { batch_size }) {
                let mut records = Records::default();
                for input in batch {
                    number += 1;
                    input
                        .add_to(&mut records, reader, self.engine.registry())
                        .with_context(|| format!("input {number} cannot be written"))?;
                }
                self.engine.append(topic, records)?;
                self.engine.settle()?;
            }
        }
        Ok(())
    }
}

/// Whether a record of `topic` can reach some query or topic in two ways. If it can, the records of
/// a batch would overtake each other there.
fn paths_meet<'a>(
    topic: &'a str,
    queries: &'a [QueryInfo],
    reached: &mut HashSet<(bool, &'a str)>,
) -> bool {
    !reached.insert((false, topic))
        || queries.iter().any(|query| {
            query.sources.iter().filter(|source| source.topic == topic).any(|_| {
                !reached.insert((true, &query.id))
                    || query
                        .sink
                        .as_ref()
                        .is_some_and(|sink| paths_meet(&sink.topic, queries, reached))
            })
        })
}
