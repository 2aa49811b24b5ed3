//! What `CREATE OR REPLACE` may change, given that records and state stay.

use std::mem::discriminant;

use wasmill_types::Role;
use wasmill_types::function::Call;

use crate::expr::{Expr, ExprKind, Operation};
use crate::{Application, Input, Node, Op, Plan, SortKey, Source, SourceKind, Window};

impl Source {
    /// Refuses a definition that would misread the records written under this one.
    pub fn check_upgrade(&self, new: &Self) -> Result<(), &'static str> {
        let added = new.schema.columns.strip_prefix(&self.schema.columns[..]);
        if self.read_only || new.read_only {
            Err("a read-only source cannot change")
        } else if (&self.topic, &self.time) != (&new.topic, &new.time)
            || !new.encoding.continues(&self.encoding)
        {
            Err("its topic, formats and TIMESTAMP must stay the same")
        } else if self.encoding.time_unit != new.encoding.time_unit {
            Err("its TIME_UNIT must stay the same")
        } else if self.schema.window != new.schema.window {
            Err("its window must stay the same")
        } else if added.is_none_or(|added| added.iter().any(|column| column.role == Role::Key)) {
            Err("it must keep its columns in order, and can only add value columns after them")
        } else {
            Ok(())
        }
    }
}

impl Plan {
    /// The aggregate and process functions, each of which has a state in every group.
    pub fn aggregates(&self) -> Vec<&Application> {
        let folds =
            |node: &&Node| matches!(*node.op, Op::Aggregate(_) | Op::Over(_) | Op::Process(_));
        self.root.all().into_iter().filter(folds).flat_map(Node::applications).collect()
    }

    /// Refuses a plan that could not go on from this one's positions and state. It may call other
    /// versions of the functions: whether its aggregates can read their states is left to ask.
    pub fn check_upgrade(&self, new: &Self) -> Result<(), &'static str> {
        let topics = |plan: &'_ Self| {
            plan.inputs.iter().map(|input| input.source.topic.clone()).collect::<Vec<_>>()
        };
        if topics(self) != topics(new) {
            return Err("it must read the same streams and tables");
        }
        let names =
            [self, new].map(|plan| plan.inputs.iter().map(Input::names).collect::<Vec<_>>());
        let same_expressions = |a: &&Node, b: &&Node| {
            all(&a.expressions(), &b.expressions(), |a, b| is_same(a, b, &|a, b| a == b))
        };
        if !self.reads_only_tables()
            && !all(&of_tables(&self.root), &of_tables(&new.root), same_expressions)
        {
            return Err(
                "it reads a stream, so it cannot go over its tables' rows again to filter \
                        or select them in another way",
            );
        }
        let (old, new) = (shapes_state(&self.root), shapes_state(&new.root));
        // Only an aggregate of the input itself stores none of its columns by their positions.
        let is_plain = match old[..] {
            [only] => matches!(*only.op, Op::Aggregate(_)),
            _ => old.is_empty(),
        };
        if !is_plain && names[0] != names[1] {
            return Err("it stores rows, so it must use the same columns of each stream and table");
        }
        let same_column =
            |a, b| if is_plain { names[0][0].get(a) == names[1][0].get(b) } else { a == b };
        let keeps_state = |a: &&Node, b: &&Node| {
            let same_calls = |a: &Application, b: &Application| {
                is_version(&a.call, &b.call) && a.distinct == b.distinct
            };
            has_same_form(&a.op, &b.op)
                && all(a.applications(), b.applications(), same_calls)
                && all(&a.expressions(), &b.expressions(), |a, b| is_same(a, b, &same_column))
        };
        match all(&old, &new, keeps_state) {
            true => Ok(()),
            false => {
                Err("its joins, window, GROUP BY and aggregate functions must stay the same, \
                          as must OVER, what subqueries select, and whether it has a time to live")
            }
        }
    }
}

impl Input {
    /// The name of each column that it gives.
    pub(crate) fn names(&self) -> Vec<String> {
        let fields = self.source.schema.fields();
        let pseudocolumns = self.pseudocolumns.iter().map(|column| column.name().to_owned());
        self.columns.iter().map(|&at| fields[at].name.clone()).chain(pseudocolumns).collect()
    }
}

fn all<T>(a: &[T], b: &[T], same: impl Fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

/// The nodes that remember, and those below them but for scans and filters.
fn shapes_state(node: &Node) -> Vec<&Node> {
    if !node.remembers() {
        return node.children().into_iter().flat_map(shapes_state).collect();
    }
    let shapes = |node: &&Node| !matches!(*node.op, Op::Scan(_) | Op::Filter(..));
    node.all().into_iter().filter(shapes).collect()
}

/// The filters and select lists that a source table's rows pass before a stream meets them.
fn of_tables(root: &Node) -> Vec<&Node> {
    fn follows_source(node: &Node) -> bool {
        node.kind == SourceKind::Table
            && (matches!(*node.op, Op::Scan(_)) || node.children().into_iter().any(follows_source))
    }
    let computes = |node: &&Node| matches!(*node.op, Op::Filter(..) | Op::Project(..));
    root.all().into_iter().filter(computes).filter(|node| follows_source(node)).collect()
}

/// Whether two operations agree in what their state depends on, their expressions aside.
fn has_same_form(a: &Op, b: &Op) -> bool {
    match (a, b) {
        (Op::Aggregate(a), Op::Aggregate(b)) => {
            let cut = |window: &Window| (window.shape, window.zone.clone());
            (a.window.as_ref().map(cut), a.group.len(), a.empty)
                == (b.window.as_ref().map(cut), b.group.len(), b.empty)
        }
        (Op::Join(a), Op::Join(b)) => (a.kind, a.strategy) == (b.kind, b.strategy),
        (Op::Over(a), Op::Over(b)) => a.frame == b.frame,
        (Op::Lag(a), Op::Lag(b)) => all(&a.values, &b.values, |a, b| a.1 == b.1),
        (Op::Rank(a), Op::Rank(b)) => {
            let direction = |key: &SortKey| (key.descending, key.nulls_first);
            (a.limit, a.ties, a.keeps_key) == (b.limit, b.ties, b.keeps_key)
                && a.input.is_final() == b.input.is_final()
                && all(&a.order, &b.order, |a, b| direction(a) == direction(b))
        }
        _ => discriminant(a) == discriminant(b),
    }
}

/// Whether two calls are of one function, in whatever version, with the same types.
fn is_version(a: &Call, b: &Call) -> bool {
    (&a.function.name, &a.params) == (&b.function.name, &b.params)
}

/// Whether two expressions compute the same, where `same_column` compares their columns' positions.
fn is_same(a: &Expr, b: &Expr, same_column: &impl Fn(usize, usize) -> bool) -> bool {
    let alike = match (&a.kind, &b.kind) {
        (ExprKind::Column(a), ExprKind::Column(b)) => same_column(*a, *b),
        (ExprKind::Apply(Operation::Call(a), _), ExprKind::Apply(Operation::Call(b), _)) => {
            is_version(a, b)
        }
        // As with any function, another version may compute something else.
        (ExprKind::Apply(Operation::Inline(f), x), ExprKind::Apply(Operation::Inline(g), y)) => {
            let [x, y] = [x, y].map(|operands| &operands[..operands.len() - 1]);
            return (&f.name, &a.ty) == (&g.name, &b.ty)
                && all(x, y, |a, b| is_same(a, b, same_column));
        }
        (ExprKind::Apply(a, _), ExprKind::Apply(b, _)) => a == b,
        (ExprKind::Compare(_, a, _), ExprKind::Compare(_, b, _)) => a == b,
        (ExprKind::Literal(_) | ExprKind::Variable(_), _) => a == b,
        (a, b) => discriminant(a) == discriminant(b),
    };
    alike && a.ty == b.ty && all(&a.operands(), &b.operands(), |a, b| is_same(a, b, same_column))
}
