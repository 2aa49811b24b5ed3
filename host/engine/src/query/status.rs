//! What a persistent query and each of its tasks are doing.

use std::fmt;

use serde::{Deserialize, Serialize};
use wasmill_log::Partition;

use super::Figures;
use crate::obstacle::Obstacle;
use crate::task::Clock;

/// What a persistent query is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QueryState {
    /// It is at work, getting ready for that, or waiting for input.
    Running,
    /// It was paused.
    Paused,
    /// A task stopped at its last commit for this cause, and `RESUME` tries again.
    Error(String),
    /// It was never started, or has ended.
    Stopped,
}

impl QueryState {
    /// The state as ksqlDB names it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Running => "RUNNING",
            Self::Paused => "PAUSED",
            Self::Error(_) => "ERROR",
            Self::Stopped => "NOT_RUNNING",
        }
    }
}

/// One task of a query.
#[derive(Clone, Debug)]
pub struct TaskInfo {
    /// The address of the server in the cluster that has it.
    pub server: Option<String>,
    /// What it is doing.
    pub state: TaskState,
    /// The last thing that went wrong on that server, with its time, even if it has passed.
    pub last_error: Option<String>,
}

/// What a task is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskState {
    /// It is waiting for a server, or fencing the last one.
    #[default]
    Starting,
    /// It is reading its changelog.
    Restoring {
        /// How many offsets it has read.
        done: i64,
        /// How many there are to read.
        total: i64,
    },
    /// It is at work, or waiting for input.
    Running,
    /// It is about to start again from its last commit, after this trouble.
    Retrying(String),
    /// Its query was paused.
    Paused,
    /// It stopped at its last commit for this cause.
    Error(String),
}

impl TaskState {
    /// The state in one word.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Starting => "STARTING",
            Self::Restoring { .. } => "RESTORING",
            Self::Running => "RUNNING",
            Self::Retrying(_) => "RETRYING",
            Self::Paused => "PAUSED",
            Self::Error(_) => "ERROR",
        }
    }

    /// What there is to say besides the name.
    pub fn detail(&self) -> Option<String> {
        match self {
            Self::Restoring { done, total } => Some(format!("{done} of {total} changes")),
            Self::Retrying(cause) | Self::Error(cause) => Some(cause.clone()),
            _ => None,
        }
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())?;
        self.detail().map_or(Ok(()), |detail| write!(f, ": {detail}"))
    }
}

/// What a server tells the others about a task that it has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) state: TaskState,
    /// When something last went wrong, and what.
    pub(crate) last_error: Option<(i64, String)>,
    /// In an error, what would have to be skipped.
    pub(crate) obstacles: Vec<Obstacle>,
    /// Which reading of its inputs it is at.
    pub(crate) reading: u32,
    /// How far it has committed in each partition, once it knows.
    pub(crate) positions: Option<Vec<(Partition, i64)>>,
    pub(crate) figures: Figures,
    /// How far time has come in what it has committed.
    pub(crate) clock: Clock,
}
