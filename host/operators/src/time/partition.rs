//! How far event time has come in one partition, which no row from the future decides.
//!
//! A row is from the future if its time is more than a tolerance after its *arrival*: its record's
//! timestamp or the wall clock, whichever is earlier. The timestamp is what makes a later replay
//! agree with the live run.
//!
//! Its *likely time* is its arrival, less the lag with which the last timely row arrived. It is merged
//! with other partitions' rows at that time.
//!
//! Such rows can be all that there is, as from a producer with the wrong time zone. So once the likely
//! times reach the earliest of an unbroken run of them, the partition's time follows the likely times.

use wasmill_types::row::{decode_i64, encode_i64};
use wasmill_types::{Damaged, RowMeta};

/// A record timestamp from before September 2001 is a placeholder, such as 0, or is in seconds.
const EARLIEST_PLAUSIBLE: i64 = 1_000_000_000_000;

/// How far apart two time zones can be.
const WIDEST_ZONE_GAP: i64 = 26 * 60 * 60 * 1000;

/// How far apart two clocks can be that are merely inexact.
const DRIFT: i64 = 5 * 60 * 1000;

/// The least that the wall clock moves a partition's time by, since each move costs a commit.
const LEAST_STEP: i64 = 1000;

/// A reading of the wall clock, with how far ahead of it a row may be.
#[derive(Clone, Copy, Debug)]
pub struct WallClock {
    /// Milliseconds since 1970.
    pub now: i64,
    /// In milliseconds.
    pub tolerance: i64,
}

impl WallClock {
    /// When a record with this timestamp arrived.
    #[inline]
    pub fn arrival(self, timestamp: i64) -> i64 {
        if Self::is_plausible(timestamp) { timestamp.min(self.now) } else { self.now }
    }

    /// Whether a record's timestamp can be taken to say when it arrived.
    pub fn is_plausible(timestamp: i64) -> bool {
        timestamp >= EARLIEST_PLAUSIBLE
    }

    /// Whether a row of this time is from the future, given when it arrived.
    #[inline]
    pub fn is_future(self, time: i64, arrival: i64) -> bool {
        time > arrival.saturating_add(self.tolerance)
    }

    /// The latest that event time can have reached, on any server, but by a wrong clock.
    pub fn latest_possible(self) -> i64 {
        (self.now + DRIFT).saturating_add(self.tolerance)
    }
}

/// What a record says about when its row really happened.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Evidence {
    /// It arrived at this time.
    Arrival(i64),
    /// The query that wrote it found it to be from the future, with this likely time.
    LikelyTime(i64),
}

/// The time of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartitionTime {
    time: i64,
    /// How long after its own time the last timely row arrived, if there has been such a row.
    lag: Option<i64>,
    /// The rows from the future since that row.
    run: Option<FutureRun>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct FutureRun {
    earliest: i64,
    latest: i64,
    /// The likely time of its last row, and the wall clock when that was read.
    likely_time: i64,
    read_at: i64,
}

impl Default for PartitionTime {
    fn default() -> Self {
        Self { time: i64::MIN, lag: None, run: None }
    }
}

impl PartitionTime {
    /// How far time has come.
    pub fn time(&self) -> i64 {
        self.time
    }

    /// Whether it has had a row that was not from the future.
    pub fn has_timely_rows(&self) -> bool {
        self.lag.is_some()
    }

    /// Whether its last row was from the future.
    pub fn is_ahead(&self) -> bool {
        self.run.is_some()
    }

    /// Moves on by a row, and notes the outcome in its metadata.
    #[inline]
    pub(crate) fn observe(&mut self, meta: &mut RowMeta, evidence: Evidence, clock: WallClock) {
        let (arrival, likely_time) = match evidence {
            Evidence::Arrival(arrival) => (arrival, arrival - self.lag.unwrap_or(0)),
            Evidence::LikelyTime(time) => (time, time),
        };
        meta.is_future = clock.is_future(meta.time, arrival);
        if meta.is_future {
            let [earliest, latest] = self.run.map_or([meta.time; 2], |run| {
                [run.earliest.min(meta.time), run.latest.max(meta.time)]
            });
            let run = FutureRun { earliest, latest, likely_time, read_at: clock.now };
            (self.time, self.run) = (self.time.max(run.reached_at(likely_time)), Some(run));
            meta.likely_after = if self.time < 0 { 0 } else { gap(self.time, likely_time) };
        } else {
            let lag = Some((arrival - meta.time).max(0));
            *self = Self { time: self.time.max(meta.time), lag, run: None };
        }
        meta.partition_time = self.time;
    }

    /// Brings the likely time of each row from the future back to that of the next timely row, if
    /// it is later. It would hold that row up when partitions are merged.
    pub(crate) fn keep_in_order(metas: &mut [RowMeta]) {
        let mut next = i64::MAX;
        for meta in metas.iter_mut().rev() {
            match meta.is_future {
                true => meta.likely_after = meta.likely_after.min(gap(meta.partition_time, next)),
                false => next = meta.time,
            }
        }
    }

    /// Lets the wall clock catch up with the last rows, for a partition that has no more, and says
    /// whether that moved its time.
    ///
    /// A load of old records is as far behind the wall clock after a pause as before, so only the
    /// time since the last row counts, unless the partition `is_up_to_date`.
    pub fn catch_up(&mut self, clock: WallClock, is_up_to_date: bool) -> bool {
        // Timely rows may yet follow a stray one that is far ahead, however long the pause.
        let is_stray = |run: &FutureRun| {
            self.has_timely_rows()
                && self.time < run.earliest
                && run.latest - DRIFT > run.likely_time
        };
        let Some(run) = self.run.filter(|run| !is_stray(run)) else { return false };
        let lag = if is_up_to_date { 0 } else { run.read_at - run.likely_time };
        let time = run.reached_at(clock.now - lag);
        let moves = time > self.time && (time >= run.latest || time - LEAST_STEP >= self.time);
        if moves {
            self.time = time;
        }
        moves
    }

    /// The time by which one of its rows is merged with those of other partitions.
    ///
    /// A row from the future takes its likely time, or it would hold up the rows behind it. In a
    /// partition that has only ever been a time zone ahead, the rows' own times are the best there is.
    #[inline]
    pub fn merge_time(&self, meta: &RowMeta) -> i64 {
        let is_zone_ahead = || {
            let limit = self.run.map_or(i64::MIN, |run| run.read_at + WIDEST_ZONE_GAP);
            !self.has_timely_rows() && meta.time <= limit
        };
        if meta.is_future && is_zone_ahead() { meta.time } else { meta.trusted_time() }
    }

    /// Appends what [`decode`](Self::decode) needs beside the time: the lag or -1, and then the run.
    pub fn encode(&self, out: &mut Vec<u8>) {
        encode_i64(self.lag.unwrap_or(-1), out);
        if let Some(FutureRun { earliest, latest, likely_time, read_at }) = self.run {
            [earliest, latest, likely_time, read_at].into_iter().for_each(|it| encode_i64(it, out));
        }
    }

    /// The partition that had come to `time`. Release 0.1 stored nothing beside that.
    pub fn decode(time: i64, mut stored: &[u8]) -> Result<Self, Damaged> {
        if stored.is_empty() {
            return Ok(Self { time, lag: (time > i64::MIN).then_some(0), run: None });
        }
        let lag = Some(decode_i64(&mut stored)?).filter(|&lag| lag >= 0);
        if stored.is_empty() {
            return Ok(Self { time, lag, run: None });
        }
        let mut next = || decode_i64(&mut stored);
        let (earliest, latest, likely_time, read_at) = (next()?, next()?, next()?, next()?);
        Ok(Self { time, lag, run: Some(FutureRun { earliest, latest, likely_time, read_at }) })
    }
}

impl FutureRun {
    /// How far its rows have brought time when the likely time is `now`.
    fn reached_at(self, now: i64) -> i64 {
        if now < self.earliest { i64::MIN } else { now.min(self.latest) }
    }
}

/// How many milliseconds `to` is after `from`, as far as a row's metadata can hold that.
fn gap(from: i64, to: i64) -> u32 {
    to.saturating_sub(from).clamp(0, u32::MAX.into()) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_800_000_000_000;
    const MINUTE: i64 = 60_000;

    fn clock(minutes: i64) -> WallClock {
        WallClock { now: NOW + minutes * MINUTE, tolerance: 10_000 }
    }

    /// The partition's time after a row, with the times of both in minutes from `NOW`.
    fn after(partition: &mut PartitionTime, time: i64, timestamp: i64) -> Option<i64> {
        let mut meta = RowMeta { time: NOW + time * MINUTE, ..RowMeta::default() };
        let arrival = clock(0).arrival(NOW + timestamp * MINUTE);
        partition.observe(&mut meta, Evidence::Arrival(arrival), clock(0));
        (meta.partition_time > i64::MIN).then(|| (meta.partition_time - NOW) / MINUTE)
    }

    #[test]
    fn a_row_ahead_of_the_clock_or_of_its_record_moves_no_time() {
        let mut partition = PartitionTime::default();
        let rows = [(50, 50), (-600, -600), (50, 50), (-549, -599), (-598, -598)];
        let times = rows.map(|(time, timestamp)| after(&mut partition, time, timestamp));
        assert_eq!(times, [None, Some(-600), Some(-600), Some(-600), Some(-598)]);
    }

    #[test]
    fn a_placeholder_timestamp_makes_no_row_one_from_the_future() {
        assert_eq!(after(&mut PartitionTime::default(), -600, -NOW / MINUTE), Some(-600));
    }

    #[test]
    fn time_follows_the_arrivals_of_rows_that_are_all_ahead() {
        let mut partition = PartitionTime::default();
        let times = [-300, -240, -180, -120].map(|at| after(&mut partition, at + 120, at));
        assert_eq!(times, [None, None, Some(-180), Some(-120)]);
        assert!(!partition.catch_up(clock(0), false));
        assert!(partition.catch_up(clock(30), false));
        assert_eq!(partition.time(), NOW - 90 * MINUTE);
        assert!(partition.catch_up(clock(30), true));
        assert_eq!(partition.time(), NOW, "time stops at the latest row");
        assert!(!partition.catch_up(clock(60), true));
    }

    #[test]
    fn the_clock_reaches_a_row_slightly_ahead_as_late_as_timely_rows_come_and_never_a_stray_one() {
        for (ahead, moves) in [(1, [false, true]), (50, [false, false])] {
            let mut partition = PartitionTime::default();
            after(&mut partition, -2, 0);
            after(&mut partition, ahead, 0);
            assert_eq!([2, 600].map(|minutes| partition.catch_up(clock(minutes), false)), moves);
        }
    }

    #[test]
    fn a_run_of_rows_from_the_future_outlasts_a_restart() {
        let (mut partition, mut stored) = (PartitionTime::default(), Vec::new());
        after(&mut partition, -5, -5);
        after(&mut partition, 50, -4);
        partition.encode(&mut stored);
        assert_eq!(PartitionTime::decode(partition.time(), &stored).unwrap(), partition);
    }
}
