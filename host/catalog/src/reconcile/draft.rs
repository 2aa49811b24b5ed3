//! What a rehearsal keeps of the statements that it has tried.

use std::sync::Arc;

use wasmill_plan::Source;
use wasmill_sql::ast::Statement;

use crate::definition::Definition;
use crate::effect::{Effect, started};
use crate::error::Fault;
use crate::journal::Command;

/// A statement, and what it would do.
pub(super) struct Draft {
    pub(super) statement: Statement,
    pub(super) command: Command,
    pub(super) effects: Vec<Effect>,
    /// What its answer would be.
    pub(super) message: String,
}

impl Draft {
    /// The query that it starts.
    pub(super) fn query(&self) -> Option<&Definition> {
        started(&self.effects)
    }
}

/// What a step drops.
pub(super) struct Dropped {
    pub(super) step: usize,
    pub(super) what: What,
}

pub(super) enum What {
    Source {
        source: Arc<Source>,
        has_query: bool,
        /// The step again, with `DELETE TOPIC`, if a query has filled that.
        with_topic: Option<Result<Box<Draft>, Fault>>,
    },
    Insert(Arc<Definition>),
}
