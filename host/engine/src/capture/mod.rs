//! Writes a persistent query and a range of its input as a file for `wasmill replay`.

mod merge;
mod notes;
mod range;
mod sample;
mod setup;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Serialize;
use wasmill_catalog::{Error, Replica, State};
use wasmill_format::{Registered, WireSchema};
use wasmill_plan::{Plan, Settings, SourceKind};
use wasmill_runtime::processing_log::{self, PROCESSING_LOG};
use wasmill_runtime::{Job, TaskContext};
use wasmill_sql::ast::{Name, Span};
use wasmill_types::function::Digest;

use self::merge::{Merge, Next};
pub use self::range::CaptureRange;
pub use self::sample::{Sample, SampleHeader, SampleWindow};
use self::setup::Setup;
use crate::config::Config;

/// How much of the file is made at a time.
const CHUNK_BYTES: usize = 64 << 10;

/// A file for `wasmill replay`, as a series of chunks that are made as they are asked for.
///
/// What is known only at the end is in its last members: `notes`, and a `failure` if there was one.
pub struct Capture {
    job: Arc<Job>,
    /// Gone once the file is complete.
    merge: Option<Merge>,
    modules: BTreeMap<Digest, Vec<u8>>,
    resources: BTreeMap<Digest, Vec<u8>>,
    /// Those that the query writes by, and those that the records so far have named.
    schemas: BTreeMap<u32, Arc<WireSchema>>,
    notes: Vec<String>,
    /// The processing log's topic here, which has another name in a replay.
    log_topic: String,
    /// The kind of record that counts towards the limit, and how many there have been.
    counted: (SourceKind, u64),
    limit: u64,
    has_inputs: bool,
    out: Vec<u8>,
}

impl Capture {
    /// Captures the query that has this id, or that makes the stream or table of this name.
    /// `server` has the properties that the configuration sets.
    pub(crate) fn open(
        context: &Arc<TaskContext>,
        replica: &Replica,
        state: &State,
        server: &Settings,
        query: &str,
        range: CaptureRange,
    ) -> Result<Capture, Error> {
        if range.since.zip(range.until).is_some_and(|(since, until)| since >= until) {
            return Err(Error::Refused("`since` must be earlier than `until`".into()));
        }

        let find = |text| state.query(&Name { text, span: Span::default() });
        let found = find(query.to_owned()).or_else(|_| find(query.to_uppercase()));
        let refusal = |error| Error::Refused(format!("{error}; SHOW QUERIES lists them"));
        let definition = found.map_err(refusal)?;
        let job = definition.job.clone();

        let inputs = one_for_each_topic(&job.plan);
        let readers = Vec::from_iter(inputs.iter().map(|&at| &*job.plan.inputs[at].source));
        let setup = Setup::of(definition, &readers, &context.sandbox, replica, server)?;
        let has_stream = readers.iter().any(|source| source.kind == SourceKind::Stream);
        let written = definition.sink.iter().flat_map(|sink| &sink.encoding.bindings);
        let mut capture = Capture {
            schemas: written.filter_map(|it| it.id.zip(it.schema.clone())).collect(),
            merge: Some(Merge::open(context, &job, &inputs, range)?),
            modules: setup.modules,
            resources: setup.resources,
            notes: notes::of_query(&job.plan, &setup.withheld),
            log_topic: state.catalog.sources[PROCESSING_LOG].topic.clone(),
            counted: (if has_stream { SourceKind::Stream } else { SourceKind::Table }, 0),
            limit: range.limit.unwrap_or(CaptureRange::DEFAULT_LIMIT).get(),
            has_inputs: false,
            out: Vec::new(),
            job: job.clone(),
        };
        capture.member("{\n\"query\": ", &job.id);
        capture.member(",\n\"wasmill\": ", &env!("CARGO_PKG_VERSION"));
        capture.member(",\n\"statements\": ", &setup.statements);
        capture.member(",\n\"properties\": ", &setup.properties);
        capture.out.extend(b",\n\"inputs\": [");
        Ok(capture)
    }
}

/// The positions of the inputs through which each topic is read once. Where several share a topic,
/// a table needs the most of it.
fn one_for_each_topic(plan: &Plan) -> Vec<usize> {
    let source = |at: usize| &plan.inputs[at].source;
    let mut inputs = Vec::from_iter(0..plan.inputs.len());
    inputs.sort_by_key(|&at| (&source(at).topic, source(at).kind == SourceKind::Stream));
    inputs.dedup_by_key(|&mut at| &source(at).topic);
    inputs.sort_unstable();
    inputs
}

impl Capture {
    fn member(&mut self, lead: &str, value: &impl Serialize) {
        self.out.extend(lead.bytes());
        serde_json::to_writer_pretty(&mut self.out, value).expect("it is plain data");
    }

    /// Adds the records that are at hand, a line each, and says whether there may be more.
    fn fill(&mut self, merge: &mut Merge) -> Result<bool, Error> {
        while self.out.len() < CHUNK_BYTES {
            let (mut sample, kind) = match merge.next()? {
                Next::Record(sample, kind) => (sample, kind),
                Next::Pending => break,
                Next::End => return Ok(false),
            };
            self.counted.1 += u64::from(kind == self.counted.0);
            if self.counted.1 > self.limit {
                self.notes.push(format!(
                    "the input is cut short at the limit of {} records; \
                     raise --limit, or start later with --since",
                    self.limit
                ));
                return Ok(false);
            }
            for (half, id) in sample.schema_ids() {
                let schema = merge.context.registry.by_id(&half.subject(&sample.topic), id)?;
                self.schemas.extend(schema.map(|schema| (id, schema)));
            }
            if sample.topic == self.log_topic {
                sample.topic = processing_log::topic(&Config::default().service_id);
            }
            self.out.extend(std::mem::replace(&mut self.has_inputs, true).then_some(b','));
            self.out.extend(b"\n  ");
            serde_json::to_writer(&mut self.out, &sample).expect("it is plain data");
        }
        Ok(true)
    }

    fn finish(&mut self, merge: &Merge, failure: Option<Error>) {
        let in_base64 = |files: &mut BTreeMap<Digest, Vec<u8>>| {
            let files = std::mem::take(files).into_iter();
            BTreeMap::from_iter(
                files.map(|(id, file)| (id.to_string(), BASE64_STANDARD.encode(file))),
            )
        };
        let [modules, resources] = [&mut self.modules, &mut self.resources].map(in_base64);
        self.member("\n],\n\"modules\": ", &modules);
        if !resources.is_empty() {
            self.member(",\n\"resources\": ", &resources);
        }
        let schemas = std::mem::take(&mut self.schemas).into_iter();
        let schemas = Vec::from_iter(schemas.map(|(id, schema)| Registered { id, schema }));
        if !schemas.is_empty() {
            self.member(",\n\"schemas\": ", &schemas);
        }
        let notes = [std::mem::take(&mut self.notes), notes::of_history(&self.job.plan, merge)];
        self.member(",\n\"notes\": ", &notes.concat());
        failure.inspect(|failure| self.member(",\n\"failure\": ", &failure.to_string()));
        self.out.extend(b"\n}\n");
    }
}

impl Iterator for Capture {
    type Item = Vec<u8>;

    /// A chunk may be empty, so that whoever asks can give up while records are being skipped.
    fn next(&mut self) -> Option<Vec<u8>> {
        let mut merge = self.merge.take()?;
        match self.fill(&mut merge) {
            Ok(true) => self.merge = Some(merge),
            ended => self.finish(&merge, ended.err()),
        }
        Some(std::mem::take(&mut self.out))
    }
}
