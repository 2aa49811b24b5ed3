//! A query's rebuild with the runner of its task.

use std::sync::Arc;

use wasmill_catalog::{Rebuild, RebuildStep};
use wasmill_runtime::{Job, RebuildStage, RebuildTask, Runner, RunnerHost, TaskContext};

pub(crate) struct Rebuilder {
    pub(crate) rebuild: Arc<Rebuild>,
    pub(crate) runner: Arc<Runner>,
}

impl Rebuilder {
    pub(crate) fn new(
        rebuild: &Arc<Rebuild>,
        context: &Arc<TaskContext>,
        host: &RunnerHost,
    ) -> Arc<Self> {
        let job = rebuild.successor.job.clone();
        let identity = job.generation.identities(&context.topics, &job.id).remove(0);
        let task = RebuildTask::new(context.clone(), job);
        Arc::new(Self {
            rebuild: rebuild.clone(),
            runner: Runner::new(host, Arc::new(task), identity, None),
        })
    }

    /// The step that is due for the query whose job is `old`, if the rebuild runs on this server.
    pub(crate) fn due_step(&self, old: &Job) -> Option<RebuildStep> {
        match (self.runner.status()?.rebuild?.stage, old.stops_for) {
            (RebuildStage::CaughtUp, None) if old.generation.split.tasks > 1 => {
                Some(RebuildStep::JoinTasks)
            }
            (RebuildStage::CaughtUp, None) => Some(RebuildStep::Stop),
            (RebuildStage::Ready, Some(_)) => Some(RebuildStep::Swap),
            _ => None,
        }
    }
}
