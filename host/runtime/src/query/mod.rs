//! One task of a persistent query, as a runner runs it.

mod commits;
mod encoding;
mod running;

use std::fmt;
use std::sync::Arc;
use std::task::Waker;

use wasmill_format::window_bytes;
use wasmill_log::Sink;
use wasmill_operators::{LookupInstances, Page, Ranges};
use wasmill_plan::Source;
use wasmill_sandbox::Deadline;
use wasmill_state::{Committer, Identity, Restored};

pub(crate) use self::running::Running;
use crate::context::TaskContext;
use crate::job::Job;
use crate::spec::{RunningTask, TaskSpec};
use crate::task::{Handover, Task, table_rows};
use crate::upstream::UpstreamProgress;
use crate::{Error, schemas};

/// One of a query's tasks.
pub struct QueryTask {
    /// What it runs on.
    pub context: Arc<TaskContext>,
    /// What it does.
    pub job: Arc<Job>,
    /// What it writes. A query that only keeps a source table's rows writes nothing.
    pub sink: Option<Arc<Source>>,
    /// What derives its table's rows for pull queries.
    lookup_instances: LookupInstances,
}

impl QueryTask {
    /// The task that does `job`.
    pub fn new(context: Arc<TaskContext>, job: Job, sink: Option<Arc<Source>>) -> Self {
        Self { context, job: job.into(), sink, lookup_instances: LookupInstances::default() }
    }

    /// Makes it known to the queries that read its sink, for as long as the result is kept.
    /// `is_insert` says whether its query is an `INSERT INTO`.
    pub fn register(&self, is_insert: bool) -> Arc<UpstreamProgress> {
        self.context.upstreams.register(&self.job, self.sink.as_ref(), is_insert)
    }
}

impl fmt::Display for QueryTask {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.job.fmt(f)
    }
}

impl TaskSpec for QueryTask {
    fn committer(&self, identity: &Identity) -> Result<Committer, Error> {
        self.job.check_state()?;
        let sink = self.sink.as_ref().map(|sink| Sink {
            topic: &sink.topic,
            window_bytes: sink.schema.window.map_or(0, window_bytes),
        });
        Ok(Committer::open(&self.context.topics.log, &self.context.database, identity, sink)?)
    }

    fn take_over(&self, committer: &mut Committer) -> Result<Option<Restored>, Error> {
        Handover::of(&self.context, &self.job).map_or(Ok(None), |it| it.advance(committer))
    }

    fn row_layout(&self) -> Option<u8> {
        self.job.plan.result_layouts().map(|layouts| layouts.present() as u8)
    }

    fn page(&self, ranges: &Ranges) -> Result<Page, Error> {
        table_rows::page(&self.context, &self.job, &self.lookup_instances, ranges)
    }

    fn open(
        &self,
        committer: Committer,
        waker: Waker,
        deadline: &Deadline,
    ) -> Result<Box<dyn RunningTask>, Error> {
        let task = Task::open(&self.context, &self.job, waker, deadline)?;
        let encoding =
            self.sink.as_ref().map(|sink| schemas::writable_encoding(&self.context.registry, sink));
        let sink = self.sink.clone().zip(encoding.transpose()?);
        Ok(Box::new(Running::new(
            self.context.topics.log.clone(),
            self.job.clone(),
            task,
            committer,
            sink,
        )))
    }
}
