//! How far back in each input the rows go that a plan's state and later results depend on.

use wasmill_types::temporal::MILLIS_PER_DAY;

use crate::{FrameUnit, Join, JoinKind, Node, Op, Plan, SourceKind, Strategy, Window, WindowShape};

/// How late a row can be for a join of streams that has no `GRACE PERIOD`.
pub const DEFAULT_JOIN_GRACE: i64 = MILLIS_PER_DAY;

impl Plan {
    /// For each input, how many milliseconds before the watermark a row can be and still matter, unless
    /// there is no bound. It is 0 for a stream whose rows leave no trace in the state.
    pub fn lookbacks(&self) -> Vec<Option<i64>> {
        let mut lookbacks = vec![None; self.inputs.len()];
        self.root.pass_down(Some(0), &mut lookbacks);
        lookbacks
    }

    /// The times, in milliseconds, that decide how long its operators hold rows back.
    pub fn delays(&self) -> Vec<i64> {
        let delays = |node: &Node| match &*node.op {
            Op::Reorder(reorder) => vec![reorder.grace],
            Op::Join(Join { strategy: Strategy::StreamStream(within), kind, .. })
                if *kind != JoinKind::Inner =>
            {
                within
                    .grace
                    .map(|grace| vec![within.before, within.after, grace])
                    .unwrap_or_default()
            }
            _ => Vec::new(),
        };
        self.root.all().into_iter().flat_map(delays).collect()
    }
}

impl Node {
    /// Fills in the lookbacks of the inputs below it, given how far back its own rows matter.
    fn pass_down(&self, above: Option<i64>, lookbacks: &mut [Option<i64>]) {
        let own = match &*self.op {
            Op::Scan(input) => {
                lookbacks[*input] = above.filter(|_| self.kind == SourceKind::Stream);
                return;
            }
            Op::Materialize(_, kept_for) => *kept_for,
            Op::Aggregate(aggregate) => aggregate.window.as_ref().and_then(reach),
            // A frame is kept for as long again, for the rows that come late.
            Op::Over(over) if over.frame.unit == FrameUnit::Milliseconds => {
                over.frame.farthest.map(|it| it.saturating_mul(2).max(1))
            }
            Op::Reorder(reorder) => Some(reorder.grace.max(1)),
            Op::Join(join) => match join.strategy {
                Strategy::StreamStream(within) => {
                    let grace = within.grace.unwrap_or(DEFAULT_JOIN_GRACE);
                    Some(
                        [within.before, within.after, 1]
                            .into_iter()
                            .fold(grace, i64::saturating_add),
                    )
                }
                Strategy::StreamTable => {
                    join.right.node.pass_down(None, lookbacks);
                    return join.left.node.pass_down(above, lookbacks);
                }
                Strategy::TableTable | Strategy::ForeignKey => None,
            },
            _ => Some(0).filter(|_| !self.remembers()),
        };
        let sum = above.zip(own).map(|(above, own)| above.saturating_add(own));
        self.children().into_iter().for_each(|child| child.pass_down(sum, lookbacks));
    }
}

/// For how long after its start a window takes rows. A session can be of any length.
fn reach(Window { shape, zone, grace }: &Window) -> Option<i64> {
    let (WindowShape::Tumbling { size } | WindowShape::Hopping { size, .. }) = *shape else {
        return None;
    };
    let clock_change = if zone.is_some() { MILLIS_PER_DAY } else { 0 };
    Some(size.saturating_add(*grace).saturating_add(clock_change))
}
