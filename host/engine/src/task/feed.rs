//! What the tasks that write to topics tell the tasks that read them.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wasmill_log::Partition;
use wasmill_plan::{Source, SourceKind};
use wasmill_state::Owner;

use super::Job;
use crate::query::Status;

/// How far event time had come in a task's output at its last commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// Any earlier row that it writes from now on was already that far behind when it read it.
    pub(crate) time: i64,
    /// How far that is behind the latest time in its input.
    pub(crate) delay: i64,
    /// Whether all the partitions of its streams are idle.
    pub(crate) is_idle: bool,
}

impl Default for Clock {
    fn default() -> Self {
        Self { time: i64::MIN, delay: 0, is_idle: false }
    }
}

/// What a task that writes to a topic has committed. It lasts through changes to the task's job.
#[derive(Debug)]
pub(crate) struct Feed {
    pub(super) id: String,
    owner: Owner,
    pub(super) inputs: Vec<String>,
    pub(super) sink: Arc<Source>,
    /// Whether its rows leave with the event time that they came with.
    keeps_time: bool,
    /// When this server learned of it, if it is an `INSERT INTO`.
    inserts_since: Option<Instant>,
    committed: Mutex<Committed>,
}

#[derive(Debug, Default)]
struct Committed {
    /// Which reading of its inputs the task is at.
    reading: u32,
    /// Unknown until the task has recovered.
    positions: Option<BTreeMap<Partition, i64>>,
    clock: Clock,
}

impl Feed {
    /// Notes a commit, unless it is of an earlier reading.
    pub(crate) fn publish(&self, status: &Status) {
        let mut committed = self.committed.lock();
        if let Some(positions) = &status.positions
            && committed.reading == status.reading
        {
            committed.positions = Some(positions.iter().cloned().collect());
            committed.clock = status.clock;
        }
    }

    pub(super) fn positions(&self) -> Option<BTreeMap<Partition, i64>> {
        self.committed.lock().positions.clone()
    }

    /// Its clock, unless that tells another time than the one that `reader` gives the same rows.
    pub(super) fn clock(&self, reader: &Source) -> Option<Clock> {
        let is_alike = self.keeps_time && has_time_of(reader, &self.sink);
        is_alike.then(|| self.committed.lock().clock)
    }

    /// Whether it is an `INSERT INTO` that began within `timeout`. Those seldom come alone.
    pub(super) fn expects_company(&self, timeout: Duration) -> bool {
        self.inserts_since.is_some_and(|since| since.elapsed() < timeout)
    }
}

/// Whether a row that goes from `from` to `to` can be taken to keep its time.
fn has_time_of(to: &Source, from: &Source) -> bool {
    to.time.is_none() || to.time == from.time
}

#[derive(Debug, Default)]
pub(crate) struct Feeds {
    /// Those of all the queries that have not been terminated.
    live: Mutex<Vec<Weak<Feed>>>,
    history: Mutex<History>,
}

/// The tasks that have ever written each topic. Every server learns this from the journal.
#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// It changes whenever the rest does.
    pub(super) version: u64,
    /// By the topic that they write: for each task, the topics of the streams that it reads.
    pub(super) writers: BTreeMap<String, Vec<Vec<String>>>,
}

impl Feeds {
    /// The feed of a job, for as long as the caller or the job's successor keeps it.
    pub(crate) fn of(&self, job: &Job, sink: &Arc<Source>, is_insert: bool) -> Arc<Feed> {
        let mut live = self.live.lock();
        live.retain(|feed| feed.strong_count() > 0);
        let inherited = live.iter().filter_map(Weak::upgrade).find(|feed| feed.owner == job.owner);
        let feed = inherited.unwrap_or_else(|| {
            let sources = || job.plan.inputs.iter().map(|input| &*input.source);
            let streams = || sources().filter(|source| source.kind == SourceKind::Stream);
            let mut history = self.history.lock();
            history.version += 1;
            let writers = history.writers.entry(sink.topic.clone()).or_default();
            writers.push(streams().map(|stream| stream.topic.clone()).collect());

            let feed = Arc::new(Feed {
                id: job.id.clone(),
                owner: job.owner,
                inputs: sources().map(|source| source.topic.clone()).collect(),
                sink: sink.clone(),
                keeps_time: sink.kind == SourceKind::Stream
                    && streams().all(|stream| has_time_of(sink, stream)),
                inserts_since: is_insert.then(Instant::now),
                committed: Mutex::default(),
            });
            live.push(Arc::downgrade(&feed));
            feed
        });
        if feed.committed.lock().reading != job.reading {
            *feed.committed.lock() = Committed { reading: job.reading, ..Committed::default() };
        }
        feed
    }

    /// Forgets who wrote a topic that has been deleted.
    pub(crate) fn forget(&self, topic: &str) {
        let mut history = self.history.lock();
        history.version += 1;
        history.writers.remove(topic);
    }

    /// The history, if its version is another than this.
    pub(super) fn history_after(&self, version: u64) -> Option<History> {
        Some(self.history.lock()).filter(|it| it.version != version).map(|it| it.clone())
    }

    pub(super) fn any(&self, test: impl Fn(&Feed) -> bool) -> bool {
        self.live.lock().iter().filter_map(Weak::upgrade).any(|feed| test(&feed))
    }

    pub(super) fn those(&self, test: impl Fn(&Feed) -> bool) -> Vec<Arc<Feed>> {
        self.live.lock().iter().filter_map(Weak::upgrade).filter(|feed| test(feed)).collect()
    }
}
