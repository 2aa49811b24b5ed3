//! Which of a table's updates are merged.
//!
//! A merged update has the time of the last, so a stream's row from before that meets an older
//! version. One commit of a backlog can span hours. A table that a stream can join is therefore
//! merged only within an [`Interval`] of event time, and a key's first version is always given.

use wasmill_types::Stamp;

use crate::query::{Place, Use};
use crate::{Cadence, Node, Op, Planner, SourceKind};

/// The length in milliseconds of the intervals into which event time is cut, from 1970 on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval(pub(crate) i64);

impl Interval {
    /// Whether `later` is in a later interval than `earlier`. A row that is out of order counts at
    /// its partition's time, as it does when a join's inputs are merged.
    #[inline]
    pub fn ends_between(self, earlier: &Stamp, later: &Stamp) -> bool {
        let (from, to) = (earlier.partition_time, later.partition_time);
        from < to && from < to - to % self.0
    }
}

impl Planner<'_> {
    /// The interval of a result that a stream can join: what a commit spans when rows arrive live.
    pub(crate) fn interval(&self, usage: Use, is_windowed: bool) -> Option<Interval> {
        let length = self.settings.commit_interval().as_millis().max(1) as i64;
        (usage == Use::Topic && !is_windowed).then_some(Interval(length))
    }

    /// Whether a table that is made at `place` gives each of its updates. One that its own query
    /// joins or expires must, as neither the other side's rows nor the clock wait for a commit.
    pub(crate) fn gives_every_update(&self, place: Place) -> bool {
        place.usage != Use::Pull && (place.is_timed || !self.settings.merges_updates())
    }

    /// When an aggregate at `place` gives its rows, unless it is told to wait for its windows' ends.
    pub(crate) fn cadence(&self, place: Place, is_windowed: bool) -> Cadence {
        match self.gives_every_update(place) {
            true => Cadence::EveryUpdate,
            false => Cadence::EveryCommit(self.interval(place.usage, is_windowed)),
        }
    }

    /// Merges a table's updates, unless that is off or already done.
    pub(crate) fn merge_updates(&self, node: Node, interval: Option<Interval>) -> Node {
        let wanted = node.kind == SourceKind::Table && self.settings.merges_updates();
        match wanted && node.aggregate().is_none() {
            true => node.then(|input| Op::Coalesce(input, interval)),
            false => node,
        }
    }
}
