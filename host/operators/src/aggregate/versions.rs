//! The versions of its groups that an aggregate gives for joins to meet, beside the last of each
//! commit: a group's first, and its last in each [`Interval`] of event time.

use wasmill_plan::{Aggregate, Application, Interval};
use wasmill_state::{Slot, Store};
use wasmill_types::{Batch, Stamp};

use super::changed::Changed;
use super::fold::Move;
use crate::held::Held;
use crate::{Error, Step};

/// A result that can grow is given only at commits once its group's state is larger than this.
/// All the versions of a list would otherwise take the square of its length.
const LARGEST_STATE_BYTES: usize = 8 << 10;

/// How many versions of such a result one call gives before its state is measured again.
const VERSIONS_PER_CALL: u32 = 64;

pub(super) struct Versions {
    interval: Interval,
    can_grow: bool,
    /// By slot. They are never cleared: one from an earlier call leads to another slot or none.
    latest: Vec<Latest>,
    /// They wait for the commit, as a group that has not changed since may have an earlier row.
    held: Held,
}

/// A group's latest move among those of one call.
#[derive(Clone, Copy, Default)]
struct Latest {
    at: u32,
    versions: u32,
}

/// What must happen before some moves are made.
pub(super) enum Before {
    /// These groups are reported as they are.
    Report(Vec<Slot>),
    /// The moves are planned again, for only the rows before this one.
    CutAt(usize),
}

impl Versions {
    pub(super) fn new(plan: &Aggregate, interval: Interval) -> Self {
        let can_grow = plan.calls.iter().any(Application::can_grow);
        Self { interval, can_grow, latest: Vec::new(), held: Held::default() }
    }

    /// Sets `emit` on the moves whose results are versions.
    pub(super) fn mark(
        &mut self,
        moves: &mut [Move],
        stamps: &[Stamp],
        changed: &Changed,
        store: &Store,
    ) -> Before {
        let mut outdated = Vec::new();
        for at in 0..moves.len() {
            let Move { slot, row, .. } = moves[at];
            let is_version = |before: &Stamp| {
                self.interval.ends_between(before, &stamps[row as usize])
                    && !(self.can_grow && store.get(slot).is_some_and(is_large))
            };
            if slot.index() >= self.latest.len() {
                self.latest.resize(slot.index() + 1, Latest::default());
            }
            let latest = &mut self.latest[slot.index()];
            match moves[..at].get_mut(latest.at as usize).filter(|last| last.slot == slot) {
                Some(last) if is_version(&stamps[last.row as usize]) => {
                    last.emit = true;
                    latest.versions += 1;
                    if self.can_grow && latest.versions == VERSIONS_PER_CALL {
                        return Before::CutAt(row as usize);
                    }
                }
                Some(_) => {}
                None => {
                    latest.versions = 0;
                    match changed.stamp(slot) {
                        Some(before) => outdated.extend(is_version(before).then_some(slot)),
                        None => moves[at].emit = store.get(slot).is_none(),
                    }
                }
            }
            latest.at = at as u32;
        }
        Before::Report(outdated)
    }

    /// Holds `rows`, and at a flush gives all that it has held, in the order of their causes.
    pub(super) fn order(&mut self, rows: Vec<Batch>, step: &mut Step) -> Result<Batch, Error> {
        rows.into_iter().for_each(|batch| self.held.push(batch));
        if !step.flush {
            step.held_bytes += self.held.bytes();
            return Ok(Batch::default());
        }
        let rows = self.held.take()?;
        if rows.stamps.is_sorted_by_key(Stamp::turn) {
            return Ok(rows);
        }
        let mut order = Vec::from_iter(0..rows.len() as u32);
        order.sort_by_key(|&row| rows.stamps[row as usize].turn());
        Ok(rows.take(order)?)
    }
}

fn is_large(state: &[u8]) -> bool {
    state.len() > LARGEST_STATE_BYTES
}
