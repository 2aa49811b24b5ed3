//! Decides a task's watermarks, from its partitions' progress and the clock. It does no I/O.
//!
//! The overall watermark is the minimum of the times of the streams' partitions. One that is idle
//! does not hold it back, and counts as keeping [`Pace`].
//!
//! Where a key's rows all come from partitions of one number, those partitions have a watermark of
//! their own, which is never later than the overall one. It is not left behind when they are idle,
//! so a producer that comes back finds its windows open.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use wasmill_operators::Watermarks;
use wasmill_plan::TimeScope;

use super::pace::Pace;

/// For how much event time an inner join keeps one stream's rows while the other is silent.
const INNER_JOIN_WAIT: i64 = 24 * 60 * 60 * 1000;

/// How far one partition of a stream has come. No row from the future counts in its times.
#[derive(Clone, Copy, Debug)]
pub(super) struct PartitionProgress {
    pub(super) number: i32,
    /// Its time as of the rows that the operators have had.
    pub(super) taken: i64,
    /// Its time as of the row after those, if that has been read, and otherwise `taken`.
    pub(super) next: i64,
    /// Its time as of all the rows that have been read.
    pub(super) read: i64,
    /// Since when it has had nothing more, if it has nothing.
    pub(super) silent_since: Option<Instant>,
}

impl PartitionProgress {
    fn is_silent_for(&self, duration: Duration, now: Instant) -> bool {
        self.silent_since.is_some_and(|since| now.saturating_duration_since(since) >= duration)
    }
}

/// The latest time among the rows that the operators have had.
pub(super) fn latest<'a>(partitions: impl IntoIterator<Item = &'a PartitionProgress>) -> i64 {
    partitions.into_iter().map(|partition| partition.taken).max().unwrap_or(i64::MIN)
}

/// The latest time among the rows that have been read.
pub(super) fn latest_read(partitions: &[PartitionProgress]) -> i64 {
    partitions.iter().map(|partition| partition.read).max().unwrap_or(i64::MIN)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    pub(super) scope: TimeScope,
    /// How long a partition is silent before it is idle.
    pub(super) idle_timeout: Duration,
    /// How long a partition is silent before even its own keys stop waiting for it, if they ever do.
    pub(super) idle_close: Option<Duration>,
}

/// What is known about time beside the partitions' own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// The queries that write the streams may yet write any row from this time on.
    pub(super) upstream: i64,
    /// The clock has taken time this far while all the streams were quiet.
    pub(super) quiet: i64,
}

pub(super) struct Watermark {
    pub(super) rules: Rules,
    pace: Pace,
    current: Watermarks,
    /// The watermark of each partition number, if they have their own. It can be after the overall one.
    own: Vec<(i32, i64)>,
    /// For each partition number: when one of its partitions last ended a spell in which all were
    /// idle, or `None` during such a spell.
    woke_at: BTreeMap<i32, Option<Instant>>,
    /// Whether a watermark will move by the passing of an idle timeout alone.
    is_waiting: bool,
}

impl Watermark {
    /// Goes on from the watermarks that were `stored`.
    pub(super) fn new(rules: Rules, stored: Watermarks, partitions: &[PartitionProgress]) -> Self {
        let pace = Pace::new(rules.idle_timeout, latest_read(partitions));
        let numbers =
            partitions.iter().map(|it| it.number).filter(|_| rules.scope != TimeScope::Task);
        let mut own = Vec::from_iter(numbers.map(|number| (number, stored.of(number))));
        own.dedup();
        Self { rules, pace, current: stored, own, woke_at: BTreeMap::new(), is_waiting: false }
    }

    pub(super) fn current(&self) -> &Watermarks {
        &self.current
    }

    pub(super) fn own_times(&self) -> &[(i32, i64)] {
        &self.own
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub(super) fn is_idle(&self, partition: &PartitionProgress, now: Instant) -> bool {
        partition.is_silent_for(self.rules.idle_timeout, now)
    }

    /// The time that an idle partition counts as having reached.
    pub(super) fn idle_time(&mut self, partitions: &[PartitionProgress], now: Instant) -> i64 {
        self.pace.idle_time(latest_read(partitions), now)
    }

    /// Moves the watermarks as far as they can go, and says whether any moved. `partitions` are in
    /// the order of their numbers.
    pub(super) fn advance(
        &mut self,
        partitions: &[PartitionProgress],
        limits: Limits,
        now: Instant,
    ) -> bool {
        let (idle_time, latest) = (self.idle_time(partitions, now), latest(partitions));
        let time = |partition: &PartitionProgress| match self.is_idle(partition, now) {
            true => partition.taken.max(idle_time),
            false => partition.next,
        };
        let reached = partitions.iter().map(time).fold(latest.min(limits.upstream), i64::min);
        let overall = reached.max(limits.quiet).max(self.current.overall);
        self.is_waiting = overall < latest;

        self.own.clear();
        if self.rules.scope != TimeScope::Task {
            for alike in partitions.chunk_by(|a, b| a.number == b.number) {
                let time = self.own_time(alike, now).max(self.current.of(alike[0].number));
                self.own.push((alike[0].number, time));
            }
        }
        self.set(overall)
    }

    /// Takes each watermark at least as far as `floor`, and says whether any moved.
    pub(super) fn raise(&mut self, floor: &Watermarks) -> bool {
        let overall = self.current.overall.max(floor.overall);
        self.own.iter_mut().for_each(|(number, time)| *time = floor.of(*number).max(*time));
        self.set(overall)
    }

    fn set(&mut self, overall: i64) -> bool {
        let behind = self.own.iter().copied().filter(|&(_, time)| time < overall).collect();
        let next = Watermarks { overall, behind };
        std::mem::replace(&mut self.current, next) != self.current
    }

    /// How far time has come for the keys of `partitions`, which have one number.
    fn own_time(&mut self, partitions: &[PartitionProgress], now: Instant) -> i64 {
        let Rules { scope, idle_timeout, idle_close } = self.rules;
        let is_closed =
            |it: &PartitionProgress| idle_close.is_some_and(|after| it.is_silent_for(after, now));
        let all_idle = partitions.iter().all(|partition| self.is_idle(partition, now));
        // Producers that were away together come back one after another.
        let woke_at = self.woke_at.entry(partitions[0].number).or_default();
        *woke_at = woke_at.or(Some(now)).filter(|_| !all_idle);
        let has_just_woken = woke_at.is_some_and(|at| now - at < idle_timeout);
        if partitions.iter().all(is_closed) {
            return i64::MAX;
        }

        let latest = latest(partitions);
        let time = |partition: &PartitionProgress| match scope {
            _ if has_just_woken || !self.is_idle(partition, now) => partition.next,
            TimeScope::InnerJoin if !is_closed(partition) => {
                partition.taken.max(latest.saturating_sub(INNER_JOIN_WAIT))
            }
            _ => latest,
        };
        let time = partitions.iter().map(time).min().unwrap_or(latest);
        self.is_waiting |= time < latest && scope == TimeScope::Partition;
        time
    }
}

#[cfg(test)]
mod tests;
