//! The physical plan: a query as stages that workers and tasks can share, with the state of each.
//!
//! A stage is a chain of operators. Only its first operator can need the rows of one key together,
//! or pause in a fan-out. Rows are exchanged between stages, and never within one.

mod builder;
mod derivation;
mod fragments;
mod optimize;
mod state;

use wasmill_types::SqlType;

pub use self::derivation::{RowDerivation, StateColumns};
pub use self::state::{KeyPosition, StateId, StateLayout, StateRole};
use crate::expr::Expr;
use crate::{Application, Merging, Node, Output, Plan, SourceKind};

/// How a plan, or a [fragment](Self::fragments) of one, is run.
#[derive(Clone, Debug, Default)]
pub struct PhysicalPlan {
    /// The stages, each after those that it reads.
    pub stages: Vec<Stage>,
    /// What it gives. A whole plan has one output, and so has its last fragment.
    pub outputs: Vec<Port>,
    /// The state that its stages keep.
    pub states: Vec<StateLayout>,
}

impl PhysicalPlan {
    /// The stages that compute `plan`.
    pub fn new(plan: &Plan) -> Self {
        builder::build(plan)
    }
}

/// Where rows come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// The input at this position.
    Input(usize),
    /// The stage at this position.
    Stage(usize),
}

/// One input of a stage, or one output of a plan.
#[derive(Clone, Debug)]
pub struct Port {
    /// Where its rows come from.
    pub from: Edge,
    /// The type of each column.
    pub types: Vec<SqlType>,
    /// The columns that decide a row's key group. With none, every row is in the first key group.
    pub key: Vec<usize>,
}

/// A chain of operators, each of which takes the rows of the one before.
#[derive(Clone, Debug)]
pub struct Stage {
    /// The inputs of its first operator.
    pub inputs: Vec<Port>,
    /// The operators, in order.
    pub operators: Vec<PhysicalOp>,
    /// Which rows must come to the same instance of it.
    pub distribution: Distribution,
    /// The stage upstream whose instances already have the rows that this one's need, if one has.
    colocated_with: Option<usize>,
}

/// Which rows must come to the same instance of a [`Stage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// None, as it keeps no state.
    Any,
    /// Those whose keys are equal.
    ByKey,
    /// All of them.
    Single,
}

impl Stage {
    /// Whether several workers of one task can each run an instance of it.
    pub fn is_parallel(&self) -> bool {
        // A union puts its inputs in one order, and the others have one clock for a task.
        let needs_one_worker = matches!(self.operators[0], PhysicalOp::Union)
            || matches!(&self.operators[0], PhysicalOp::Stateful(it) if it.follows_clock());
        self.distribution != Distribution::Single && !needs_one_worker
    }

    /// The stateful operator that it starts with, if it starts with one.
    pub fn head(&self) -> Option<&Stateful> {
        match &self.operators[0] {
            PhysicalOp::Stateful(stateful) => Some(stateful),
            _ => None,
        }
    }

    /// The ids of the state that its operators keep.
    pub fn state_ids(&self) -> impl Iterator<Item = StateId> {
        let states = self.operators.iter().filter_map(|operator| match operator {
            PhysicalOp::Stateful(stateful) => Some(&stateful.states),
            _ => None,
        });
        states.flatten().map(|&(_, id)| id)
    }
}

/// One operator of a [`Stage`]. Those that [`Op`](crate::Op) has too do as it says.
#[derive(Clone, Debug)]
pub enum PhysicalOp {
    /// Filters rows of this kind.
    Filter(Expr, SourceKind),
    /// Computes new columns.
    Project(Vec<Output>),
    /// Makes rows of what table functions give.
    Explode(Vec<Application>),
    /// Gives each row a new event time.
    Retime(Output),
    /// Adds the event time as a column.
    Time,
    /// Gives the rows of all its inputs.
    Union,
    /// Merges a table's changes to the key in these columns.
    Coalesce(Vec<usize>, Merging),
    /// Evaluates what the next stage's first operator needs of each row.
    KeyBy(KeyBy),
    /// Keeps state.
    Stateful(Stateful),
}

/// Evaluates a stateful operator's key and arguments before rows are exchanged. It gives the input's
/// columns if they are needed, then the values, and then the key.
#[derive(Clone, Debug)]
pub struct KeyBy {
    /// Whether the operator needs the input's own columns.
    pub keeps_input: bool,
    /// The arguments.
    pub values: Vec<Expr>,
    /// The key.
    pub key: Vec<Expr>,
    /// If a row whose key fails is left out, the kind of the rows. A table's row is then deleted.
    pub filters_failed: Option<SourceKind>,
}

/// An operation that keeps state.
#[derive(Clone, Debug)]
pub struct Stateful {
    /// The operation, with the shapes of its rows and of its inputs'.
    pub node: Node,
    /// Where it keeps each part of its state.
    pub states: Vec<(StateRole, StateId)>,
}

impl Stateful {
    /// Where it keeps this part of its state, if it has that part.
    pub fn state(&self, role: StateRole) -> Option<StateId> {
        self.states.iter().find(|(other, _)| *other == role).map(|&(_, id)| id)
    }

    /// Whether it is a process function.
    pub fn is_process(&self) -> bool {
        matches!(*self.node.op, crate::Op::Process(_))
    }

    /// Whether it gives rows of any key as time passes, between those that it takes.
    fn follows_clock(&self) -> bool {
        self.is_expiry() || self.is_process() || matches!(*self.node.op, crate::Op::Reorder(_))
    }

    /// Whether it is a time to live.
    pub fn is_expiry(&self) -> bool {
        matches!(*self.node.op, crate::Op::Expire(..))
    }
}
