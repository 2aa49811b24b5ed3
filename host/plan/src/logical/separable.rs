//! Whether a plan's rows meet only those of their own key, and so of their own partition.

use wasmill_sql::ast::{JoinKind, SourceKind};
use wasmill_types::Role;

use crate::expr::Expr;
use crate::{Aggregate, Input, Join, Lag, Node, Op, Over, Plan, Rank, Strategy};

/// For each column of the inputs' key, the columns of a node that hold its value.
type Key = Vec<Vec<usize>>;

/// Whose time closes a key's windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeScope {
    /// That of all the task's partitions, as a key's rows can come from any.
    Task,
    /// That of the key's own partition, in each stream.
    Partition,
    /// That of the key's own partition, in a query whose results never wait for time. So it can wait
    /// far longer for one of its streams.
    InnerJoin,
}

impl Plan {
    /// Whether one record's result can depend on another record.
    pub fn is_stateful(&self) -> bool {
        self.inputs.len() > 1
            || self.root.kind == SourceKind::Table
            || self.root.all().into_iter().any(Node::remembers)
    }

    /// Whose time closes its windows.
    pub fn time_scope(&self) -> TimeScope {
        let streams = || self.inputs.iter().filter(|input| input.source.kind == SourceKind::Stream);
        let key_format = |input: &Input| input.source.encoding.key.name();
        let is_windowed =
            |node: &Node| matches!(&*node.op, Op::Aggregate(it) if it.window.is_some());
        // The rows of closed windows come from no partition.
        let reads_windows = |node: &Node| {
            node.remembers() && node.children().into_iter().flat_map(Node::all).any(is_windowed)
        };
        let stream_join = |node: &Node| match &*node.op {
            Op::Join(Join { strategy: Strategy::StreamStream(_), kind, .. }) => Some(*kind),
            _ => None,
        };
        let nodes = self.root.all();
        let joins = Vec::from_iter(nodes.iter().copied().filter_map(stream_join));
        let has_windows = nodes.iter().copied().any(is_windowed);
        if !has_windows && joins.is_empty()
            || nodes.iter().copied().any(reads_windows)
            || streams().zip(streams().skip(1)).any(|(a, b)| key_format(a) != key_format(b))
            || self.key_of(&self.root).is_none_or(|key| key.is_empty())
        {
            TimeScope::Task
        } else if !has_windows && joins.iter().all(|kind| *kind == JoinKind::Inner) {
            TimeScope::InnerJoin
        } else {
            TimeScope::Partition
        }
    }

    /// Where the key is, unless rows of different keys meet in this node or below it.
    fn key_of(&self, node: &Node) -> Option<Key> {
        match &*node.op {
            Op::Scan(at) => {
                let input = &self.inputs[*at];
                let read = |(field, _)| Vec::from_iter(input.columns.binary_search(&field).ok());
                Some(input.source.schema.with_role(Role::Key).map(read).collect())
            }
            Op::Project(input, outputs) => {
                Some(copies(&self.key_of(input)?, outputs.iter().map(|output| &output.expr)))
            }
            Op::Aggregate(Aggregate { input, group, .. }) => self.grouped_by(input, group),
            Op::Over(Over { input, partition, .. }) | Op::Lag(Lag { input, partition, .. }) => {
                self.grouped_by(input, partition).and(self.key_of(input))
            }
            Op::Rank(Rank { input, partition, .. }) => {
                let key = self.grouped_by(input, partition)?.into_iter();
                Some(key.map(|all| all.iter().map(|at| input.types.len() + at).collect()).collect())
            }
            // A timer is there to notice that its partition is silent.
            Op::Process(_) | Op::Reorder(_) => None,
            Op::Union(_) | Op::Join(Join { strategy: Strategy::ForeignKey, .. }) => None,
            Op::Join(Join { left, .. }) if left.key.len() > 1 => None,
            Op::Join(Join { kind, left, right, .. }) => {
                let sides = [left, right].map(|side| {
                    self.grouped_by(&side.node, &side.key).and(self.key_of(&side.node)?.pop())
                });
                let [Some(in_left), Some(in_right)] = sides else { return None };
                // A side that can be missing has NULL for its key then.
                let mut columns = node.key.clone();
                if matches!(kind, JoinKind::Inner | JoinKind::Left) {
                    columns.extend(in_left);
                }
                if matches!(kind, JoinKind::Inner | JoinKind::Right) {
                    columns.extend(in_right.iter().map(|at| left.node.types.len() + at));
                }
                Some(vec![columns])
            }
            _ => self.key_of(node.children()[0]),
        }
    }

    /// Where the key is among `exprs`, if they group `input` by all of it.
    fn grouped_by(&self, input: &Node, exprs: &[Expr]) -> Option<Key> {
        let key = copies(&self.key_of(input)?, exprs.iter());
        key.iter().all(|columns| !columns.is_empty()).then_some(key)
    }
}

/// Which of `exprs` are plain copies of each column of the key.
pub(crate) fn copies<'a>(key: &Key, exprs: impl Iterator<Item = &'a Expr> + Clone) -> Key {
    let copies_of = |columns: &Vec<usize>| {
        let is_copy =
            |(_, expr): &(usize, &Expr)| expr.as_column().is_some_and(|at| columns.contains(&at));
        exprs.clone().enumerate().filter(is_copy).map(|(at, _)| at).collect()
    };
    key.iter().map(copies_of).collect()
}
