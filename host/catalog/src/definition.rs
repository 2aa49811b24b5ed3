//! What statements have decided about a persistent query.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wasmill_plan::{Declared, PhysicalPlan, Plan, Source, StateLayout};
use wasmill_runtime::{InputOffset, Job, Topics};
use wasmill_sql::ast::Span;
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
    /// What is being built from history to take its place.
    pub rebuild: Option<Arc<Rebuild>>,
    pub(crate) lineage: Lineage,
}

/// A query's next definition, whose state is being built from history.
#[derive(Clone)]
pub struct Rebuild {
    /// That definition. It has one task.
    pub successor: Definition,
    /// Its stream or table, if its statement declares that anew.
    pub(crate) declared: Option<(Declared, Span)>,
}

impl Rebuild {
    /// Deletes what the log has of one that will not take its query's place.
    pub(crate) fn retire(&self, topics: &Topics) {
        let (generation, id) = (self.successor.job.generation, self.successor.id());
        let retired = wasmill_state::retire(&*topics.log, &generation.identities(topics, id));
        if let Err(error) =
            retired.map_err(Into::into).and_then(|()| generation.delete_topics(topics, id))
        {
            tracing::warn!("the changelog of the rebuild of query {id} is left behind: {error}");
        }
    }
}

impl Definition {
    /// The query's id.
    pub fn id(&self) -> &str {
        &self.job.id
    }

    /// The stream or table that it was created with, or else its id.
    pub fn name(&self) -> &str {
        self.makes.as_deref().unwrap_or(self.id())
    }

    /// Whether one of its inputs is on this topic.
    pub fn reads_topic(&self, topic: &str) -> bool {
        self.job.plan.inputs.iter().any(|input| input.source.topic == topic)
    }

    /// It, and the definition that is being built to take its place.
    pub(crate) fn and_successor(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.rebuild.iter().map(|rebuild| &rebuild.successor))
    }

    /// Whether it is an `INSERT INTO` the stream of this name.
    pub(crate) fn is_insert_into(&self, target: &str) -> bool {
        self.makes.is_none() && self.sink.as_ref().is_some_and(|sink| sink.name == target)
    }

    /// Whether a rebuild has any step left to take.
    pub fn is_being_rebuilt(&self) -> bool {
        self.rebuild.is_some() || self.lineage.lacks_tasks
    }

    /// Each task's job and identity.
    pub fn tasks(&self, topics: &Topics) -> impl Iterator<Item = (Job, Identity)> {
        self.job.tasks().zip(self.job.generation.identities(topics, self.id()))
    }

    /// Deletes what the log has of it. A failure only leaves that behind until the next start.
    pub(crate) fn retire(&self, topics: &Topics) {
        self.rebuild.iter().for_each(|rebuild| rebuild.retire(topics));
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
    /// Where it first started in each topic, if a rebuild has since given its job later starts.
    pub(crate) first_starts: Option<Vec<(String, InputOffset)>>,
    /// Whether a rebuild has left it with one task, and has yet to give it back the others.
    pub(crate) lacks_tasks: bool,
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
