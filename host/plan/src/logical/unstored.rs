//! The columns that are NULL in the rows that a query stored before it read them.
//!
//! They may fill new columns of its result. Anywhere else, they would cost results that were right.

use wasmill_types::Conversion;

use crate::expr::{Expr, ExprKind};
use crate::{Node, Op, Plan};

const NEEDS_COLUMN: &str = "it needs a column that the rows which it has stored do not have";

impl Plan {
    /// Refuses it if it filters by such a column, or fills with one a column that `old` gave in full.
    pub(super) fn check_unstored(
        &self,
        old: &Self,
        results: &Conversion,
    ) -> Result<(), &'static str> {
        let (had, has) = (unstored(&old.root)?, unstored(&self.root)?);
        match self.kept_columns(old, results).any(|[before, after]| has[after] && !had[before]) {
            true => Err(NEEDS_COLUMN),
            false => Ok(()),
        }
    }

    /// For each value column of its result that `old` had too, its positions there and here.
    pub(super) fn kept_columns(
        &self,
        old: &Self,
        results: &Conversion,
    ) -> impl Iterator<Item = [usize; 2]> {
        let [before, after] = [&old.root, &self.root]
            .map(|root| Vec::from_iter((0..root.types.len()).filter(|at| !root.key.contains(at))));
        after
            .into_iter()
            .zip(&results.places)
            .filter_map(move |(at, old)| Some([*before.get((*old)?)?, at]))
    }
}

/// For each of the node's columns, whether it depends on such a column.
fn unstored(node: &Node) -> Result<Vec<bool>, &'static str> {
    let (stores, mut below) =
        (matches!(*node.op, Op::Join(_) | Op::Rank(_) | Op::Reorder(_)), Vec::new());
    for child in node.children() {
        let columns = unstored(child)?.into_iter().enumerate();
        below.extend(
            columns.map(|(at, is_unstored)| is_unstored || stores && child.layouts.may_lack(at)),
        );
    }
    let uses = |expr: &Expr| {
        let mut found = false;
        expr.walk(&mut |part| {
            found |= matches!(part.kind, ExprKind::Column(at) if below.get(at) == Some(&true))
        });
        found
    };
    let width = node.types.len();
    Ok(match &*node.op {
        Op::Project(_, outputs) => outputs.iter().map(|output| uses(&output.expr)).collect(),
        Op::Filter(..) | Op::Explode(..) | Op::Retime(..)
            if node.expressions().into_iter().any(uses) =>
        {
            return Err(NEEDS_COLUMN);
        }
        Op::Union(_) => {
            (0..width).map(|at| below.iter().skip(at).step_by(width).any(|&it| it)).collect()
        }
        Op::Aggregate(_) => vec![false; width],
        _ => below.into_iter().chain(std::iter::repeat(false)).take(width).collect(),
    })
}
