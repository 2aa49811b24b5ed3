//! The optimizer's rules for a stateful operation: what is evaluated before its rows are exchanged,
//! and which rows must meet.
//!
//! Keys and arguments are evaluated upstream, where any worker can take any row. So a costly
//! argument is shared evenly however the keys are skewed, and a stream's aggregate is sent nothing
//! but its arguments and its key.

use super::{Distribution, KeyBy};
use crate::expr::Expr;
use crate::{Application, Empty, Node, Op, SourceKind, Strategy};

/// What is evaluated for each of the node's inputs, in their order. It is empty if the operator takes
/// rows as they are, and finds its key among their columns.
pub(super) fn push_down_keys(node: &Node) -> Vec<KeyBy> {
    let key_by = |values: Vec<Expr>, key: &[Expr]| KeyBy {
        keeps_input: true,
        values,
        key: key.to_vec(),
        filters_failed: None,
    };
    let arguments = |calls: &[Application]| {
        calls.iter().flat_map(Application::expressions).cloned().collect::<Vec<_>>()
    };
    match &*node.op {
        Op::Aggregate(it) => {
            let mut values = arguments(&it.calls);
            values.extend(it.input.life().map(|at| it.input.column(at)));
            vec![KeyBy {
                // A table's row is taken back by its primary key.
                keeps_input: it.input.kind == SourceKind::Table,
                filters_failed: Some(it.input.kind),
                ..key_by(values, &it.group)
            }]
        }
        Op::Over(it) => vec![key_by(arguments(&it.calls), &it.partition)],
        Op::Lag(it) => {
            vec![key_by(it.values.iter().map(|(value, _)| value.clone()).collect(), &it.partition)]
        }
        Op::Process(it) => vec![key_by(arguments(node.applications()), &it.partition)],
        Op::Reorder(it) => vec![key_by(Vec::new(), &it.partition)],
        Op::Rank(it) => vec![key_by(Vec::new(), &it.partition)],
        Op::Join(it) => [&it.left, &it.right].map(|side| key_by(Vec::new(), &side.key)).into(),
        _ => Vec::new(),
    }
}

/// Which of the node's rows must meet. Where a row can move from one key to another, as a table's
/// can between groups, all of them must: the two changes would otherwise overtake each other.
pub(super) fn distribution(node: &Node) -> Distribution {
    let is_keyed = match &*node.op {
        Op::Aggregate(it) => it.input.kind == SourceKind::Stream && it.empty != Empty::Given,
        Op::Rank(it) => it.input.kind == SourceKind::Stream && !it.keeps_key,
        Op::Join(it) => it.strategy != Strategy::ForeignKey,
        Op::Sort(_) => false,
        _ => true,
    };
    if is_keyed && !key_types(node).is_empty() { Distribution::ByKey } else { Distribution::Single }
}

/// The types of the key that the node's state is kept by.
pub(super) fn key_types(node: &Node) -> Vec<wasmill_types::SqlType> {
    let key = match &*node.op {
        Op::Aggregate(it) => &it.group,
        Op::Over(it) => &it.partition,
        Op::Lag(it) => &it.partition,
        Op::Process(it) => &it.partition,
        Op::Reorder(it) => &it.partition,
        Op::Rank(it) => &it.partition,
        Op::Join(it) => &it.left.key,
        _ => return node.key.iter().map(|&at| node.types[at].clone()).collect(),
    };
    key.iter().map(|expr| expr.ty.clone()).collect()
}

/// For each column of that key, the columns of the node's output that have its value.
pub(super) fn key_in_output(node: &Node) -> Vec<Vec<usize>> {
    let each = |columns: &mut dyn Iterator<Item = usize>| columns.map(|at| vec![at]).collect();
    match &*node.op {
        Op::Aggregate(it) => each(&mut (0..it.group.len())),
        Op::Rank(it) => each(&mut (it.input.types.len()..).take(it.partition.len())),
        Op::Process(it) => each(&mut (it.input.types.len()..).take(it.partition.len())),
        Op::Over(crate::Over { partition, .. })
        | Op::Lag(crate::Lag { partition, .. })
        | Op::Reorder(crate::Reorder { partition, .. }) => {
            partition.iter().map(|expr| Vec::from_iter(expr.as_column())).collect()
        }
        _ => each(&mut node.key.iter().copied()),
    }
}
