//! What statements have decided about a persistent query.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wasmill_plan::{PhysicalPlan, Plan, Source, StateLayout};
use wasmill_runtime::{Job, Topics};
use wasmill_state::Identity;
use wasmill_types::SqlType;

use crate::versions::Pins;

/// What a statement decided about a persistent query.
#[derive(Clone)]
pub struct Definition {
    /// The job of its first task.
    pub job: Arc<Job>,
    /// The statement that it now runs.
    pub statement: String,
    /// The place in the journal of the statement that first made it.
    pub sequence: u64,
    /// What it writes. A query that only keeps a source table's rows writes nothing.
    pub sink: Option<Arc<Source>>,
    /// The stream or table that it was created with, and is dropped with.
    pub makes: Option<String>,
    /// The named types as they were when its statement ran.
    pub types: BTreeMap<String, SqlType>,
    pub(crate) lineage: Lineage,
}

impl Definition {
    /// The query's id.
    pub fn id(&self) -> &str {
        &self.job.id
    }

    /// Each task's job and identity.
    pub fn tasks(&self, topics: &Topics) -> impl Iterator<Item = (Job, Identity)> {
        self.job.tasks().zip(self.job.generation.identities(topics, self.id()))
    }

    /// Deletes what the log has of it. A failure only leaves that behind until the next start.
    pub(crate) fn retire(&self, topics: &Topics) {
        for generation in self.job.generations() {
            let tasks = generation.identities(topics, self.id());
            let retired = topics.retire(&tasks, &topics.group(self.id()));
            if let Err(error) = retired.and_then(|()| generation.delete_topics(topics, self.id())) {
                tracing::warn!("the topics of query {} are left behind: {error}", self.id());
            }
        }
    }
}

/// What a query has been, as far as its future depends on that.
#[derive(Clone, Default)]
pub(crate) struct Lineage {
    /// For each of its aggregate functions, the earlier layouts that its state may hold.
    pub(crate) layouts: Vec<BTreeSet<String>>,
    /// The functions and resources that it had before each upgrade.
    pub(crate) upgraded_from: Vec<Pins>,
    /// Whether it has its present ones from a rollback.
    pub(crate) is_rolled_back: bool,
}

/// Whether tasks that run either plan have the same keys, and the same rows cross between them.
pub(crate) fn is_distributed_alike(old: &Plan, new: &Plan) -> bool {
    let [old_stages, new_stages] = [old, new].map(PhysicalPlan::new);
    // A query of tables reads them again, and drops the rows that were on their way.
    let crossing = |stages: &PhysicalPlan| {
        let ports = |fragment: &PhysicalPlan| {
            let ports = fragment.outputs.iter().filter(|_| !new.reads_only_tables());
            Vec::from_iter(ports.map(|port| (port.types.clone(), port.key.clone())))
        };
        Vec::from_iter(stages.fragments().iter().rev().skip(1).map(ports))
    };
    StateLayout::are_distributed_alike(&old_stages.states, &new_stages.states)
        && crossing(&old_stages) == crossing(&new_stages)
}
