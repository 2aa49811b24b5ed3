//! The pieces of state that a plan keeps: their ids, and how their keys and rows are laid out.
//!
//! Ids are given in the order of the plan's operations, inputs first, and within an operation in the
//! order of [`parts`]. That order is a stored format. A command stores the layouts that it was planned
//! with, so a later planner that would give others is noticed before it reads anything.

use serde::{Deserialize, Serialize};
use wasmill_types::SqlType;

use super::optimize::key_types;
use crate::{Empty, JoinKind, Node, Op, SourceKind, Strategy, Window, WindowShape};

/// The number that a piece of state has in its task's store. 0 is the task's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateId(pub u8);

impl StateId {
    /// A table's current rows.
    pub const RESULTS: Self = Self(1);
    const RESULT_TIMERS: Self = Self(2);
    /// The first of those that are given in turn.
    pub(super) const FIRST: Self = Self(3);
}

/// What a piece of state is to its operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateRole {
    /// What it keeps under each key: a group's state, a partition's first rows, a table's row.
    Main,
    /// What aggregate functions keep beside their states, for `DISTINCT` and to take rows back.
    Auxiliary,
    /// Keys in the order in which they fall due.
    Timers,
    /// Each group's open sessions.
    Sessions,
    /// How many rows each group of a table has.
    Members,
    /// What each row of a table has added, so that it can be taken back.
    Contributions,
    /// The rows that have yet to enter or leave a frame.
    Frames,
    /// The rows of a table that rank behind the first.
    Behind,
    /// How far the result has been given again after `CREATE OR REPLACE`.
    Refresh,
    /// The rows of a join's left side.
    Left,
    /// The rows of a join's right side.
    Right,
    /// The full chunks of the left stream's rows.
    LeftChunks,
    /// The full chunks of the right stream's rows.
    RightChunks,
    /// The rows of an outer join that have no partner yet.
    Unmatched,
    /// The left rows that name each foreign key.
    Referrers,
}

/// One piece of a query's state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateLayout {
    /// Where it is.
    pub id: StateId,
    /// The kind of operation that keeps it.
    pub operation: String,
    /// What it is to that operation.
    pub role: StateRole,
    /// The types of the operation's key.
    pub key: Vec<String>,
    /// The types of the rows or arguments that the operation stores.
    pub columns: Vec<String>,
    /// Which columns of the key decide the key group. With none, it is all in the first key group.
    pub distributed_by: Vec<usize>,
    /// How to find those columns in a stored key.
    #[serde(skip)]
    pub position: KeyPosition,
}

/// Where in a stored key its operation's key is.
#[derive(Clone, Debug, Default)]
pub struct KeyPosition {
    /// How many bytes come before it.
    pub offset: usize,
    /// The types of its columns.
    pub types: Vec<SqlType>,
}

impl StateLayout {
    /// Refuses state that was `stored` under other layouts than those now `planned`.
    pub fn check(stored: &[Self], planned: &[Self]) -> Result<(), String> {
        let describe = |layout: Option<&Self>| layout.map_or("nothing".into(), Self::describe);
        for at in 0..stored.len().max(planned.len()) {
            let [stored, planned] = [stored, planned].map(|all| describe(all.get(at)));
            if stored != planned {
                return Err(format!(
                    "its state holds {stored}, where this release would look for {planned}"
                ));
            }
        }
        Ok(())
    }

    /// Whether each key is in the same key group under both sets of layouts.
    pub fn are_distributed_alike(old: &[Self], new: &[Self]) -> bool {
        let rule = |it: &Self| (it.id, it.distributed_by.clone());
        old.iter().map(rule).eq(new.iter().map(rule))
    }

    fn describe(&self) -> String {
        let Self { id: StateId(id), operation, role, distributed_by, .. } = self;
        let [key, columns] = [&self.key, &self.columns].map(|types| types.join(", "));
        format!(
            "the {role:?} state {id} of {operation} with key ({key}) and columns ({columns}), \
             distributed by {distributed_by:?}"
        )
    }
}

/// The layouts of the node's state, which take their ids from `next`. They are not yet distributed.
pub(super) fn layouts(node: &Node, next: &mut StateId) -> Vec<StateLayout> {
    let names = |types: &[SqlType]| Vec::from_iter(types.iter().map(SqlType::to_string));
    let (types, (operation, columns)) = (key_types(node), stored_columns(node));
    let layout = |(role, offset)| {
        let id = match (&*node.op, role) {
            (Op::Materialize(..), StateRole::Main) => StateId::RESULTS,
            (Op::Materialize(..), _) => StateId::RESULT_TIMERS,
            _ => std::mem::replace(next, StateId(next.0 + 1)),
        };
        StateLayout {
            id,
            operation: operation.to_owned(),
            role,
            key: names(&types),
            columns: names(&columns),
            distributed_by: Vec::new(),
            position: KeyPosition { offset, types: types.clone() },
        }
    };
    parts(node).into_iter().map(layout).collect()
}

fn stored_columns(node: &Node) -> (&'static str, Vec<SqlType>) {
    let arguments = || {
        let all = node.applications().iter().flat_map(|applied| applied.expressions());
        all.map(|argument| argument.ty.clone()).collect()
    };
    match &*node.op {
        Op::Aggregate(_) => ("an aggregate", arguments()),
        Op::Over(_) => ("an OVER", arguments()),
        Op::Lag(it) => ("a LAG", it.values.iter().map(|(value, _)| value.ty.clone()).collect()),
        Op::Process(_) => ("a process function", arguments()),
        Op::Reorder(it) => ("a grace period", it.input.types.clone()),
        Op::Rank(it) => ("a ranking", it.input.types.clone()),
        Op::Join(it) => ("a join", [&it.left.node.types[..], &it.right.node.types].concat()),
        Op::Expire(..) => ("a time to live", Vec::new()),
        Op::Sort(_) => ("a sort", node.types.clone()),
        _ => ("a table", node.types.clone()),
    }
}

/// Each part of the node's state, with how many bytes its keys have before the node's own key.
fn parts(node: &Node) -> Vec<(StateRole, usize)> {
    use StateRole::*;
    const TIME: usize = size_of::<i64>();
    /// The number of an aggregate function among its query's.
    const FUNCTION: usize = size_of::<u16>();

    let is_table = |input: &Node| input.kind == SourceKind::Table;
    let when = |condition: bool, role, offset| condition.then_some((role, offset));
    let parts: &[Option<(StateRole, usize)>] = match &*node.op {
        Op::Aggregate(it) => {
            let (window, is_session) = match &it.window {
                None => (0, false),
                Some(Window { shape: WindowShape::Session { .. }, .. }) => (0, true),
                Some(Window { zone: None, .. }) => (TIME, false),
                Some(_) => (2 * TIME, false),
            };
            let counts_members = it.empty == Empty::Forgotten
                || it.calls.iter().any(|applied| !applied.call.can_remove());
            &[
                Some((Main, window)),
                Some((Auxiliary, FUNCTION + window)),
                when(is_table(&it.input) && counts_members, Members, 0),
                when(is_table(&it.input), Contributions, 0),
                when(is_session, Sessions, 0),
                when(is_session, Timers, TIME),
                Some((Refresh, 0)),
            ]
        }
        Op::Over(it) => {
            let slides = it.frame.farthest.is_some() || it.frame.nearest > 0;
            &[Some((Main, 0)), when(slides, Frames, 0), Some((Auxiliary, FUNCTION))]
        }
        Op::Rank(it) => &[
            Some((Main, 0)),
            when(is_table(&it.input), Behind, 0),
            when(is_table(&it.input), Contributions, 0),
            Some((Refresh, 0)),
        ],
        Op::Sort(it) => &[Some((Main, 0)), when(is_table(&it.input), Contributions, 0)],
        Op::Join(it) => match it.strategy {
            Strategy::StreamTable => &[Some((Right, 0))],
            Strategy::TableTable => &[Some((Left, 0)), Some((Right, 0))],
            Strategy::ForeignKey => &[Some((Left, 0)), Some((Right, 0)), Some((Referrers, 0))],
            Strategy::StreamStream(within) => &[
                Some((Left, TIME)),
                Some((LeftChunks, TIME)),
                Some((Right, TIME)),
                Some((RightChunks, TIME)),
                // The deadline is followed by the row's side.
                when(within.grace.is_some() && it.kind != JoinKind::Inner, Unmatched, TIME + 1),
            ],
        },
        // A row's time is followed by its number in the order of arrival.
        Op::Reorder(_) => &[Some((Timers, TIME + size_of::<u64>()))],
        Op::Expire(..) | Op::Materialize(..) | Op::Process(_) => {
            &[Some((Main, 0)), Some((Timers, TIME))]
        }
        _ => &[Some((Main, 0))],
    };
    parts.iter().flatten().copied().collect()
}
