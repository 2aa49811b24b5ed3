//! All that makes a task but its state.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmill_log::Partition;
use wasmill_operators::WallClock;
use wasmill_plan::{PhysicalPlan, Plan, RowDerivation, Settings};
use wasmill_state::{Database, Owner};
use wasmill_types::Conversion;

use crate::Error;
use crate::generation::{Generation, Split};
use crate::obstacle::{InputOffset, Obstacle};
use crate::predecessor::Predecessor;
use crate::status::InputPoint;
use crate::topics::Topics;

/// What one task of a query is to do.
#[derive(Clone, Debug)]
pub struct Job {
    /// The id of its query.
    pub id: String,
    /// What it computes.
    pub plan: Plan,
    /// The properties that it runs with.
    pub settings: Settings,
    /// Where its state is in the database.
    pub owner: Owner,
    /// Where it starts. Partitions that are not listed are read from their beginning.
    pub starts: Vec<InputOffset>,
    /// Whether it ends at the end that its inputs have when it starts.
    pub bounded: bool,
    /// How many times it has gone back to its starts.
    pub reading: u32,
    /// The last of those readings that began with no state, or 0.
    pub reset: u32,
    /// The set of tasks that it is one of.
    pub generation: Generation,
    /// The set before that, whose state it takes over.
    pub predecessor: Option<Arc<Predecessor>>,
    /// Whether it built its state from history, and so takes none from its predecessor.
    pub is_rebuilt: bool,
    /// The table that its predecessor left, if it was rebuilt and writes one.
    pub replaced_table: Option<Arc<ReplacedTable>>,
    /// Why its plan would misread the state that its query has stored, if it would.
    pub layout_mismatch: Option<String>,
    /// How its table's rows follow from an operator's states, if its query's first plan did not store them.
    pub row_derivation: Option<Arc<RowDerivation>>,
    /// Which of its query's tasks this is.
    pub task: i32,
    /// What it has been told to go past.
    pub skips: Vec<Obstacle>,
    /// The last replay of dead letters that it has been asked for.
    pub replay: Option<Replay>,
    /// The owner of the rebuild for which it takes no more input, if there is one.
    pub stops_for: Option<Owner>,
    /// If it is a rebuild, the point up to which it now reads. It writes nothing.
    pub until: Option<InputPoint>,
}

/// The rows that a query's table had when a rebuild took its place.
#[derive(Debug)]
pub struct ReplacedTable {
    /// The job that kept them.
    pub job: Job,
    /// What their value columns are to the new query.
    pub conversion: Conversion,
    /// Whether their keys end with a window's end, which their records' keys do not have.
    pub has_fixed_windows: bool,
}

/// The dead letters that a query is to take again. A command stores this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replay {
    /// How many replays the query has been asked for, this one included.
    pub number: u32,
    /// Where the letters are.
    pub topic: String,
    /// Which of the topics that have had that name it is.
    pub incarnation: u64,
    /// For each partition, an offset before which they have been dealt with. The task's store can know more.
    pub from: Vec<i64>,
    /// For each partition, the offset after the last.
    pub to: Vec<i64>,
    /// How many of the job's skips came before it, and so do not apply to it.
    pub earlier_skips: usize,
}

impl Replay {
    /// The same, for tasks whose stores know nothing of it.
    pub fn finished(self) -> Self {
        Self { from: self.to.clone(), ..self }
    }
}

impl Job {
    /// A job that reads every partition from its beginning, without end.
    pub fn new(id: String, plan: Plan, settings: Settings, owner: Owner) -> Self {
        let (starts, bounded, reading, reset, task, skips) = Default::default();
        Self {
            id,
            plan,
            settings,
            owner,
            starts,
            bounded,
            reading,
            reset,
            generation: Generation::first(owner),
            predecessor: None,
            is_rebuilt: false,
            replaced_table: None,
            layout_mismatch: None,
            row_derivation: None,
            task,
            skips,
            replay: None,
            stops_for: None,
            until: None,
        }
    }

    /// Has a new query's table store no rows, if they follow from an operator's states.
    pub fn derive_rows(&mut self) {
        self.row_derivation = RowDerivation::of(&self.plan).map(Arc::new);
        self.plan.derives_rows = self.row_derivation.is_some();
    }

    /// The jobs of all the query's tasks, given that of its first.
    pub fn tasks(&self) -> impl Iterator<Item = Self> {
        (0..).zip(self.generation.owners()).map(|(task, owner)| Self {
            task,
            owner,
            ..self.clone()
        })
    }

    /// Makes it the first job of the next generation, whose state is at `first_owner`.
    pub fn start_generation(&mut self, first_owner: Owner, split: Split) {
        let (last, number) = (self.settled_generation(), self.generation.number + 1);
        self.generation = Generation { number, first_owner, split, is_marked: true };
        (self.owner, self.predecessor) = (first_owner, Some(Predecessor::new(last).into()));
        (self.is_rebuilt, self.replaced_table) = (false, None);
        self.replay = self.replay.take().map(Replay::finished);
    }

    /// Makes this rebuilt job take the place of `old`, which has one task.
    pub fn replace(&mut self, old: &Self, table: Option<ReplacedTable>) {
        self.predecessor = Some(Predecessor::new(old.settled_generation()).into());
        (self.is_rebuilt, self.replaced_table) = (true, table.map(Arc::new));
    }

    /// A single task is cut only until it has taken over, which comes before any further change.
    fn settled_generation(&self) -> Generation {
        let split = Some(self.generation.split).filter(|split| split.tasks > 1);
        Generation { split: split.unwrap_or(Split::NONE), ..self.generation }
    }

    /// Deletes what served only to take over from its predecessor. Every task must have done that.
    pub fn end_handover(&self, topics: &Topics, database: &Arc<Database>) -> Result<(), Error> {
        let Some(predecessor) = self.predecessor.as_ref().filter(|it| !it.is_removed()) else {
            return Ok(());
        };
        if self.generation.split.tasks == 1 {
            self.generation.delete_repartition_topics(topics, &self.id)?;
        }
        predecessor.remove(topics, database, &self.id)
    }

    /// Its generation, and the one before while that may still have topics and state.
    pub fn generations(&self) -> impl Iterator<Item = &Generation> {
        let last = self.predecessor.iter().filter(|it| !it.is_removed());
        last.map(|it| &it.generation).chain([&self.generation])
    }

    /// Whether its plan is cut into the fragments that its tasks were made for.
    pub fn fits_split(&self) -> bool {
        let Split { tasks, cuts, .. } = self.generation.split;
        tasks == 1 || PhysicalPlan::new(&self.plan).fragments().len() == cuts + 1
    }

    /// Fails if it would misread its state.
    pub(crate) fn check_state(&self) -> Result<(), Error> {
        let (id, tasks) = (&self.id, self.generation.split.tasks);
        match &self.layout_mismatch {
            Some(mismatch) => Err(Error::Refused(format!(
                "{mismatch}. Run it on the release that made it, or build its state anew with \
                 ALTER QUERY {id} RESET STATE"
            ))),
            None if self.fits_split() => Ok(()),
            None => Err(Error::Refused(format!(
                "another release shared out its state. ALTER QUERY {id} SET TASKS {tasks} converts it"
            ))),
        }
    }

    /// The wall clock now, with how far ahead of it the job lets a row be.
    pub fn wall_clock(&self) -> WallClock {
        WallClock { now: crate::now(), tolerance: self.settings.future_tolerance() }
    }

    /// Where it starts in a partition of the input at this position, unless at the beginning.
    pub fn start(&self, input: usize, partition: i32) -> Option<&InputOffset> {
        self.starts.iter().find(|start| (start.input, start.partition) == (input, partition))
    }

    pub(crate) fn has_partition(&self, number: i32) -> bool {
        self.generation.split.reader_of(number) == self.task
    }

    /// Its partitions of a topic, as that is now.
    pub(crate) fn partitions(&self, topic: &str, topics: &Topics) -> Result<Vec<Partition>, Error> {
        let mut partitions = topics.partitions(topic)?;
        partitions.retain(|partition| self.has_partition(partition.number));
        Ok(partitions)
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.generation.split.tasks > 1 {
            write!(f, "task {} of ", self.task)?;
        }
        write!(f, "query {}", self.id)
    }
}
